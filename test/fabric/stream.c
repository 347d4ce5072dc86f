/* Bulk traffic. */
#include "fabric.h"

struct streams streams;

void
streams_aim(struct process *target, uint64_t size)
{
	struct wharf_region *region;

	/* The first half is written to, and the second from. */
	streams = (struct streams){.size = size, .bytes = zeroed(2 * size), .target = target};
	OK(wharf_region_register(fabric.hosts[0].device, streams.bytes, size, WHARF_ACCESS_WRITE,
				 NULL, &region));
	streams.remote = wharf_region_remote(region);
}

static void
post(struct stream *stream)
{
	OK(wharf_write(stream->process->endpoint, stream->peer,
		       (const uint8_t *)streams.bytes + streams.size, streams.size, streams.remote,
		       &stream->handler));
	stream->unposted--;
	stream->in_flight++;
}

static void
written(struct handler *handler, const struct wharf_completion *completion)
{
	struct stream *stream = container_of(handler, struct stream, handler);

	streams.written_bytes += completion->length;
	stream->in_flight--;
	if (stream->unposted > 0)
		post(stream);
	streams.finished += stream->in_flight == 0;
}

void
stream_start(struct stream *stream, struct process *process, uint64_t count, uint64_t depth)
{
	*stream = (struct stream){
		.handler.completed = written,
		.process = process,
		.peer = process_meet(process, streams.target->endpoint),
		.unposted = count,
	};
	while (stream->unposted > 0 && stream->in_flight < depth)
		post(stream);
	process_wake(process);
}
