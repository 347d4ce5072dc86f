/* Frames that came before their turn. They are copied, so that a stalled flow holds no mbufs. */
#include "core/flow/flow.h"

struct parked {
	struct list link;
	uint64_t number;
	uint64_t offset;
	uint8_t frame[];
};

static size_t
size_for(const void *frame)
{
	return sizeof(struct parked) + le16(((const struct wire_frame *)frame)->length);
}

static bool
before(const struct parked *parked, const struct list *link)
{
	const struct parked *other = OWNER(link, struct parked, link);

	return parked->number != other->number ? parked->number < other->number :
						 parked->offset < other->offset;
}

/* New frames go at the back, and those that were sent again near the front: search from both. */
static struct list *
place_for(struct list *head, const struct parked *parked)
{
	struct list *front = head->next;

	for (struct list *back = head->previous;; back = back->previous, front = front->next) {
		if (back == head || !before(parked, back))
			return back->next;
		if (before(parked, front))
			return front;
	}
}

enum verdict
wf_park(struct flow *flow, const struct wire_frame *frame, uint64_t number, uint64_t offset)
{
	struct wharf_loop *loop = wf_flow_loop(flow);
	size_t cost = wf_store_cost(size_for(frame));
	struct parked *parked;

	if (!wf_circuit_affords(flow->circuit, RESOURCE_PARKED, cost))
		return FRAME_NO_ROOM;
	parked = wf_store_get(&loop->store, size_for(frame));
	if (parked == NULL)
		return FRAME_NO_ROOM;
	parked->number = number;
	parked->offset = offset;
	memcpy(parked->frame, frame, le16(frame->length));
	wf_list_insert_before(place_for(&flow->in.parked, parked), &parked->link);
	flow->circuit->channel.awaited++;
	wf_account_charge(flow->circuit->account, RESOURCE_PARKED, cost);
	loop->stats.frames_parked++;
	return FRAME_TAKEN;
}

const struct wire_frame *
wf_parked_first(const struct flow *flow, uint64_t number)
{
	const struct parked *parked;

	if (wf_list_empty(&flow->in.parked))
		return NULL;
	parked = LIST_FRONT(&flow->in.parked, struct parked, link);
	return parked->number <= number ? (const void *)parked->frame : NULL;
}

void
wf_parked_drop_first(struct flow *flow)
{
	struct parked *parked = LIST_FRONT(&flow->in.parked, struct parked, link);
	struct wharf_loop *loop = wf_flow_loop(flow);
	size_t size = size_for(parked->frame);

	wf_list_remove(&parked->link);
	flow->circuit->channel.awaited--;
	wf_account_refund(flow->circuit->account, RESOURCE_PARKED, wf_store_cost(size));
	wf_store_put(&loop->store, parked, size);
}
