/*
 * A multi-receive gives each message a slice of its buffer, which from then on is a receive
 * like any other. Its own envelope counts the bytes that it has given away.
 */
#include "core/operation/operation.h"

void
wf_multi_retire(struct request *multi, struct ending ending)
{
	multi->ending = ending;
	multi->ended = true;
	if (multi->slices == 0)
		wf_request_end(multi, ending);
}

void
wf_multi_slice_ended(struct request *multi)
{
	if (--multi->slices == 0 && multi->ended)
		wf_request_end(multi, multi->ending);
}

static void
retire_posted(struct request *multi, struct ending ending)
{
	wf_posted_remove(multi->work.endpoint->queue, multi);
	wf_multi_retire(multi, ending);
}

struct request *
wf_multi_slice(struct request *multi, uint64_t length)
{
	const struct work *work = &multi->work;
	uint64_t used = multi->envelope.length;
	uint64_t left = work->buffer.length - used;
	struct request *slice;

	if (length > left && used > 0) {
		retire_posted(multi, ENDED_WELL);
		return NULL;
	}
	slice = wf_request_create(work->endpoint, WHARF_OP_RECEIVE,
				  WORK_UNPOSTED | (work->flags & WHARF_UNSIGNALLED));
	if (slice == NULL) {
		retire_posted(multi, wf_failure(WHARF_STATUS_LOCAL_OPERATION, false));
		return NULL;
	}
	length = RTE_MIN(length, left);
	slice->work.context = work->context;
	slice->work.buffer = (struct buffer){.base = work->buffer.base + used, .length = length};
	slice->parent = multi;
	multi->slices++;
	multi->envelope.length += length;
	if (left == length || left - length < work->value)
		retire_posted(multi, ENDED_WELL);
	return slice;
}
