#include "core/capture/tap.h"

#include <stdio.h>

#include "base/address.h"
#include "core/loop.h"

static uint64_t
time_of_day(const struct wharf_loop *loop)
{
	struct timespec now;

	if (loop->world != NULL)
		return wf_loop_raw_clock(loop);
	clock_gettime(CLOCK_REALTIME, &now);
	return now.tv_sec * SECOND + now.tv_nsec;
}

static void
set_tapped(struct wharf_loop *loop, bool tapped)
{
	loop->tapped = tapped;
	loop->intercepts = tapped || loop->impair.active;
}

void
wf_tap_open(struct wharf_loop *loop)
{
	const struct capture *capture = &loop->device->capture;
	struct tap *tap = &loop->tap;

	set_tapped(loop, capture->spool != NULL);
	if (!loop->tapped)
		return;
	*tap = (struct tap){.source = {.spool = capture->spool, .waits = loop->world != NULL},
			    .snap_bytes = capture->snap_bytes};
	(void)snprintf(tap->source.name, sizeof(tap->source.name), "%s %s",
		       loop->device->driver->name, wf_address_text(&loop->queue->address).text);
	wf_spool_join(&tap->source);
}

void
wf_tap_close(struct wharf_loop *loop)
{
	if (loop->tapped)
		wf_spool_leave(&loop->tap.source, time_of_day(loop));
	set_tapped(loop, false);
}

static void
record(struct wharf_loop *loop, struct sighting *sighting)
{
	sighting->kept = RTE_MIN(sighting->length, loop->tap.snap_bytes);
	wf_spool_add(&loop->tap.source, time_of_day(loop), sighting);
}

/* The loop's end of a route, which must be the same both ways for Wireshark to pair them. */
static struct wharf_address
near_end(struct wharf_loop *loop, const struct route *route, const struct wharf_address *there)
{
	struct queue *queue = loop->queue;
	struct wharf_address here =
		queue->has_every_address ? queue->ops->origin(route) : queue->address;
	struct tap *tap = &loop->tap;

	if (wf_address_is_wildcard(&here) && queue->ops->source_for != NULL) {
		if (memcmp(tap->asked.ip, there->ip, sizeof(there->ip)) != 0)
			tap->answer = queue->ops->source_for(queue, there);
		tap->asked = *there;
		here = tap->answer;
	}
	here.port = queue->address.port;
	return here;
}

void
wf_tap_received(struct wharf_loop *loop, struct rte_mbuf *const *mbufs, uint16_t count)
{
	for (uint16_t i = 0; i < count; i++) {
		struct sighting sighting = {.bytes = rte_pktmbuf_mtod(mbufs[i], const void *),
					    .length = mbufs[i]->data_len,
					    .congested = wf_stamp_of(mbufs[i]) & STAMP_CONGESTED};
		struct route route;

		loop->queue->ops->route_back(loop->queue, mbufs[i], &sighting.there, &route);
		sighting.here = near_end(loop, &route, &sighting.there);
		record(loop, &sighting);
	}
}

void
wf_tap_sent(struct wharf_loop *loop, const struct rte_mbuf *mbuf, const struct route *route)
{
	struct sighting sighting = {.bytes = rte_pktmbuf_mtod(mbuf, const void *),
				    .length = mbuf->data_len,
				    .outbound = true};

	if (loop->queue->ops->destination == NULL)
		return;
	sighting.there = loop->queue->ops->destination(loop->queue, route);
	sighting.here = near_end(loop, route, &sighting.there);
	record(loop, &sighting);
}

static void
record_piped(struct wharf_loop *loop, const struct pipe *pipe, const void *bytes, size_t length,
	     bool outbound)
{
	record(loop, &(struct sighting){.bytes = bytes,
					.length = length,
					.here = pipe->here,
					.there = pipe->there,
					.outbound = outbound,
					.piped = true});
}

void
wf_tap_pipe_in(struct wharf_loop *loop, const struct pipe *pipe, size_t length)
{
	record_piped(loop, pipe, wf_ring_datagram(&pipe->in), length, false);
}

void
wf_tap_pipe_out(struct wharf_loop *loop, const struct pipe *pipe, size_t length)
{
	record_piped(loop, pipe, wf_ring_claimed(&pipe->out), length, true);
}
