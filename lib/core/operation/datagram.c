/* A peer's unreliable messages. */
#include "core/operation/operation.h"

static bool
takes_datagrams(struct flow *flow)
{
	const struct wharf_endpoint *endpoint = wf_flow_endpoint(flow);
	enum wire_result result;

	if (endpoint == NULL || endpoint->options.kind != WHARF_KIND_UNRELIABLE)
		return false;
	result = wf_flow_judge(flow);
	wf_count_result(endpoint->loop, result);
	/* No credit holds these back, so they must not lengthen a line for slots. */
	return result == RESULT_OK &&
	       wf_list_empty(&endpoint->queue->owner->cq[SIDE_RECEIVE]->slots.line);
}

/* It has spent no credit, so it is held as a message is whose flow has ended. */
static bool
hold_datagram(struct flow *flow, const struct envelope *envelope, const void *bytes)
{
	struct receive_queue *queue = flow->endpoint->queue;
	struct held *held;

	if (!(flow->endpoint->options.flags & WHARF_ENDPOINT_SOCKETLIKE) ||
	    queue->held_count >= queue->owner->depth[SIDE_RECEIVE])
		return false;
	held = wf_held_create(flow, 0, envelope, true);
	if (held == NULL)
		return false;
	if (held->bodiless) {
		wf_held_drop(held);
		return false;
	}
	wf_copy(wf_held_bytes(held), bytes, envelope->length);
	wf_held_shelve(held);
	wf_held_orphan(flow);
	return true;
}

/* False if it is dropped. */
static bool
land_datagram(struct flow *flow, const struct head *head)
{
	const struct envelope envelope = wf_envelope_of(flow, &head->ask);
	struct request *receive = wf_receive_take(flow->endpoint->queue, flow->source, &envelope);

	if (receive == NULL)
		return hold_datagram(flow, &envelope, head->bytes);
	wf_receive_whole(receive, &(struct origin){.peer = wf_flow_peer(flow)}, &envelope,
			 head->bytes);
	return true;
}

enum verdict
wf_datagram_take(struct flow *flow, const struct wire_request *frame)
{
	struct head head = {0};

	if (frame->frame.code == WIRE_OP_SEND &&
	    (le16(frame->options) & ~(REQUEST_IMMEDIATE | REQUEST_SOLICITED)) == 0 &&
	    /* One that a TOKEN has overtaken was sent under another. */
	    wf_widen(le32(frame->number), flow->in.next) > flow->in.token_at &&
	    takes_datagrams(flow)) {
		if (!wf_head_read(frame, 0, &head))
			return FRAME_MALFORMED;
		if (land_datagram(flow, &head))
			return FRAME_TAKEN;
	}
	wf_flow_loop(flow)->stats.dropped_unreceived++;
	return FRAME_TAKEN;
}
