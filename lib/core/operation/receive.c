/* Receives and peeks: what each does when it starts, and when it meets its message. */
#include "core/operation/operation.h"

void
wf_receive_fill(const struct request *receive, uint64_t offset, const void *bytes, size_t length)
{
	const struct buffer *buffer = &receive->work.buffer;

	if (likely(offset < buffer->length))
		wf_buffer_write(buffer, offset, bytes, RTE_MIN(length, buffer->length - offset));
}

void
wf_receive_meet(struct request *receive, const struct origin *origin,
		const struct envelope *envelope)
{
	wf_request_promote(receive);
	receive->work.peer = origin->peer;
	receive->flow = origin->flow;
	receive->number = origin->number;
	receive->envelope = *envelope;
	if (receive->parent != NULL)
		receive->envelope.flags |= WHARF_COMPLETION_MORE;
}

void
wf_receive_complete(struct request *receive)
{
	bool truncated = receive->envelope.length > receive->work.buffer.length;

	wf_delivery_end(receive, (struct ending){.status = truncated ? WHARF_STATUS_TRUNCATED :
								       WHARF_STATUS_OK});
}

void
wf_receive_whole(struct request *receive, const struct origin *origin,
		 const struct envelope *envelope, const void *bytes)
{
	wf_receive_fill(receive, 0, bytes, envelope->length);
	if (likely(!wf_work_is_special(&receive->work) && !envelope->ordered &&
		   (envelope->flags & ~(WHARF_COMPLETION_TAGGED | WHARF_COMPLETION_IMMEDIATE)) ==
			   0 &&
		   envelope->length <= receive->work.buffer.length)) {
		wf_reap_one(receive, SIDE_RECEIVE, envelope->endpoint, origin->peer, envelope);
		return;
	}
	wf_receive_meet(receive, origin, envelope);
	wf_receive_complete(receive);
}

/* If the program has removed that peer since, it still learns who sent this. */
static wharf_peer_t
sender_of(const struct held *held)
{
	return held->flow != NULL ? wf_flow_peer(held->flow) : held->peer;
}

void
wf_receive_held(struct request *receive, struct held *held)
{
	const struct origin origin = {held->flow, held->number, sender_of(held)};

	if (held->bodiless) {
		wf_receive_meet(receive, &origin, &held->envelope);
		wf_sink_pull(receive);
	} else {
		wf_receive_whole(receive, &origin, &held->envelope, wf_held_bytes(held));
	}
	wf_held_drop(held);
}

void
wf_receive_fail(struct request *receive, enum wharf_status status)
{
	if (wf_work_flags(&receive->work) & WHARF_MULTI)
		wf_multi_retire(receive, wf_failure(status, false));
	else
		wf_request_end(receive, wf_failure(status, false));
}

struct request *
wf_receive_take(struct receive_queue *queue, uint64_t source, const struct envelope *envelope)
{
	struct request *receive;

	while ((receive = wf_posted_find(queue, source, envelope)) != NULL) {
		if (likely(!(wf_work_flags(&receive->work) & WHARF_MULTI))) {
			wf_posted_remove(queue, receive);
			break;
		}
		receive = wf_multi_slice(receive, envelope->length);
		if (receive != NULL)
			break;
	}
	return receive;
}

/* A peek, or a receive that discards: it reports the message, and takes none of its bytes. */
static void
look_at(struct request *request, struct held *held)
{
	uint32_t flags = request->work.flags;

	request->work.peer = sender_of(held);
	request->envelope = held->envelope;
	request->envelope.ordered = false;
	if (flags & WHARF_DISCARD)
		wf_held_dismiss(held, RESULT_OK);
	else if (flags & WHARF_CLAIM)
		request->work.match.claim = wf_held_claim(held);
	wf_request_end(request, ENDED_WELL);
}

/* Those that never wait. */
static void
peek_or_claim(struct receive_queue *queue, struct request *request)
{
	const struct work *work = &request->work;
	struct held *held = work->op == WHARF_OP_PEEK ?
				    wf_held_find(queue, request) :
				    wf_held_find_claim(queue, work->match.claim);

	if (held == NULL)
		wf_receive_fail(request, WHARF_STATUS_NO_MESSAGE);
	else if (work->op == WHARF_OP_PEEK || (work->flags & WHARF_DISCARD))
		look_at(request, held);
	else
		wf_receive_held(request, held);
}

/* A multi-receive that has just been posted takes what is held, for as long as it lasts. */
static void
fill_multi(struct receive_queue *queue, struct request *multi)
{
	struct held *held;

	/* As if it had one more slice, so that it is still there to be asked whether it has ended.
	 */
	multi->slices++;
	while (!multi->ended && (held = wf_held_find(queue, multi)) != NULL) {
		struct request *slice = wf_multi_slice(multi, held->envelope.length);

		if (slice != NULL)
			wf_receive_held(slice, held);
	}
	wf_multi_slice_ended(multi);
}

void
wf_receive_redirect(struct request *receive, const struct peer *peer)
{
	struct receive_queue *queue = receive->work.endpoint->queue;
	struct held *held;

	wf_posted_set_source(queue, receive, wf_source_of(peer->by_address.key));
	if (receive->work.flags & WHARF_MULTI) {
		fill_multi(queue, receive);
	} else if ((held = wf_held_find(queue, receive)) != NULL) {
		wf_posted_remove(queue, receive);
		wf_receive_held(receive, held);
	}
}

/* Why it cannot even be tried, if there is a reason. */
static enum wharf_status
refusal(struct request *receive)
{
	const struct work *work = &receive->work;
	const struct peer *peer;

	if (wf_endpoint_state(work->endpoint) == WHARF_STATE_ERROR &&
	    !wf_endpoint_keeps(work->endpoint))
		return WHARF_STATUS_FLUSHED;
	if (work->sort == SORT_PLAIN)
		return WHARF_STATUS_OK;
	if (work->peer != WHARF_PEER_ANY) {
		peer = wf_peer_find(&work->endpoint->loop->peer_slots, work->peer);
		/* A guest, long gone, that was dropped while the request crossed the ring. */
		if (peer == NULL)
			return WHARF_STATUS_PEER_CLOSED;
		receive->work.source = wf_source_of(peer->by_address.key);
	}
	return work->doom;
}

/* In error no more can come, so a receive that finds nothing does not wait. */
static void
take_leftovers(struct receive_queue *queue, struct request *receive)
{
	if (wf_held_find(queue, receive) == NULL) {
		wf_receive_fail(receive, WHARF_STATUS_FLUSHED);
	} else if (!wf_posted_add(queue, receive)) {
		wf_receive_fail(receive, WHARF_STATUS_LOCAL_OPERATION);
	} else {
		fill_multi(queue, receive);
		wf_posted_flush(queue);
	}
}

void
wf_receive_start(struct request *receive)
{
	struct receive_queue *queue = receive->work.endpoint->queue;
	uint32_t flags = wf_work_flags(&receive->work);
	enum wharf_status status = refusal(receive);
	struct held *held;

	if (status != WHARF_STATUS_OK)
		wf_receive_fail(receive, status);
	else if (receive->work.op == WHARF_OP_PEEK || (flags & WHARF_CLAIM))
		peek_or_claim(queue, receive);
	else if (!(flags & WHARF_MULTI) && (held = wf_held_find(queue, receive)) != NULL)
		wf_receive_held(receive, held);
	else if (unlikely(wf_endpoint_state(queue->owner) == WHARF_STATE_ERROR))
		take_leftovers(queue, receive);
	else if (!wf_posted_add(queue, receive))
		wf_receive_fail(receive, WHARF_STATUS_LOCAL_OPERATION);
	else if (flags & WHARF_MULTI)
		fill_multi(queue, receive);
}

void
wf_receives_start(struct request *first, struct request **last, uint32_t count)
{
	for (; unlikely(!wf_receives_wait(first, last, count)); count--) {
		struct request *next = first->next;

		wf_receive_start(first);
		if (next == NULL)
			return;
		first = next;
	}
}
