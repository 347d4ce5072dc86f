/* Calls that a listener has had, and the program has not yet answered. */
#include <inttypes.h>

#include "base/error.h"
#include "core/operation/operation.h"

struct call {
	struct table_link link; /* Keyed by its number, whose top half is the listener's id. */
	struct caller_card card;
	bool is_aside;
};

enum wire_result
wf_listener_called(struct flow *flow, const struct head *head, struct wharf_event *event)
{
	struct wharf_endpoint *listener = flow->endpoint;
	enum wire_result result = wf_flow_judge(flow);
	struct call *call;

	if (listener->options.kind != WHARF_KIND_LISTENER)
		return RESULT_WRONG_KIND;
	if (result != RESULT_OK)
		return result;
	if (!wf_is_within_share(listener->options.receive_depth, listener->calls.count,
				flow->circuit->account->calls, 1))
		return RESULT_NOT_READY;
	call = wf_store_get(&listener->loop->store, sizeof(*call));
	if (call == NULL)
		return RESULT_FAILED;
	call->card = (struct caller_card){.name = le64(head->ask.extras.tag), .flow = flow};
	call->is_aside = false;
	event->kind = WHARF_EVENT_CALL;
	event->call = (uint64_t)listener->id << 32 | ++listener->last_call;
	/* Nobody would ever answer a call that had no event. */
	if (!wf_endpoint_raise(listener, event)) {
		wf_store_put(&listener->loop->store, call, sizeof(*call));
		return RESULT_FAILED;
	}
	wf_table_insert(&listener->calls, &call->link, event->call);
	flow->circuit->account->calls++;
	flow->circuit->channel.awaited++;
	return RESULT_OK;
}

static struct call *
find(const struct wharf_loop *loop, uint64_t number)
{
	const struct wharf_endpoint *listener = wf_endpoint_find(loop, number >> 32);
	struct table_link *link = listener == NULL ? NULL : wf_table_find(&listener->calls, number);

	return link == NULL ? NULL : OWNER(link, struct call, link);
}

int
wf_listener_find(struct wharf_loop *loop, uint64_t call, struct caller_card *card)
{
	const struct call *found = find(loop, call);

	if (found == NULL || found->is_aside)
		return wf_fail(
			ENOENT,
			"call %#" PRIx64
			" is not waiting on this loop: it has been answered, or its caller or listener has gone",
			call);
	*card = found->card;
	return 0;
}

static void
forget(struct call *call)
{
	struct flow *flow = call->card.flow;

	wf_table_remove(&flow->endpoint->calls, &call->link);
	flow->circuit->account->calls--;
	flow->circuit->channel.awaited--;
	wf_store_put(&wf_flow_loop(flow)->store, call, sizeof(*call));
}

void
wf_listener_answered(struct wharf_loop *loop, uint64_t call)
{
	forget(find(loop, call));
}

void
wf_listener_set_aside(struct wharf_loop *loop, uint64_t call)
{
	find(loop, call)->is_aside = true;
}

void
wf_listener_settle(struct wharf_loop *loop, uint64_t call, bool was_accepted)
{
	struct call *found = find(loop, call);

	if (found == NULL)
		return;
	found->is_aside = false;
	if (!was_accepted)
		return;
	wf_flow_note(found->card.flow, wf_note_hang_up(found->card.name, HANG_UP_HANDED_OVER),
		     true);
	found->card.flow->circuit->has_handed_over = true;
	forget(found);
}

void
wf_listener_drop(struct wharf_endpoint *listener, const struct flow *flow)
{
	TABLE_EACH(link, &listener->calls) {
		struct call *call = OWNER(link, struct call, link);

		if (flow != NULL && call->card.flow != flow)
			continue;
		wf_flow_note(call->card.flow, wf_note_hang_up(call->card.name, HANG_UP_UNCONNECTED),
			     true);
		forget(call);
	}
}
