/* What flags make our requests wait for: before they start, and before they complete. */
#include "core/flow/outbound.h"

void
wf_dependency_begin(struct request *request)
{
	struct wharf_endpoint *endpoint = request->work.endpoint;
	struct work *work = &request->work;

	if (work->flags & WHARF_DEPENDENT) {
		if (endpoint->prerequisite != NULL)
			wf_list_insert_before(&endpoint->prerequisite->dependents,
					      &request->second_link);
		else if (endpoint->prerequisite_failed)
			work->doom = WHARF_STATUS_DEPENDENCY;
	}
	if (work->flags & WHARF_FIRST)
		endpoint->prerequisite = request;
}

void
wf_dependency_end(struct request *request)
{
	struct wharf_endpoint *endpoint = request->work.endpoint;
	bool failed = request->ending.status != WHARF_STATUS_OK;

	wf_list_remove(&request->second_link);
	if (endpoint->prerequisite == request) {
		endpoint->prerequisite = NULL;
		endpoint->prerequisite_failed = failed;
	}
	LIST_EACH(link, &request->dependents) {
		struct request *dependent = OWNER(link, struct request, second_link);

		wf_list_remove(link);
		if (failed)
			dependent->work.doom = WHARF_STATUS_DEPENDENCY;
		if (dependent->flow != NULL)
			wf_flow_wake(dependent->flow);
	}
}

static bool
is_drained(const struct outbound *out)
{
	return out->base == out->next && out->offset == 0 && wf_list_empty(&out->late);
}

bool
wf_order_allows(const struct outbound *out, const struct request *request)
{
	uint32_t flags = request->work.flags;

	return wf_list_empty(&request->second_link) &&
	       /* Revoking a token would cut short the reads that are using it. */
	       (!(flags & (WHARF_FENCE | WHARF_INVALIDATE)) || out->unfenced == 0) &&
	       (!(flags & WHARF_BARRIER) || is_drained(out)) &&
	       /* A datagram has no number, so it can leave the window only from the front. */
	       (!(flags & WORK_DATAGRAM) || out->base == out->next);
}

static bool
is_loose(const struct work *work)
{
	/* An ordered completion at the peer needs all before it to have come. */
	if ((work->flags & WHARF_ORDERED_COMPLETION) && wf_work_is_message(work))
		return false;
	return work->flags & (WHARF_RELAXED | WHARF_UNORDERED);
}

uint16_t
wf_order_follows(const struct outbound *out, const struct work *work)
{
	uint64_t after = out->barrier;

	if (!is_loose(work))
		return 1;
	if (work->flags & WHARF_RELAXED)
		after = RTE_MAX(after,
				(out->loose_end == out->next ? out->loose_from : out->next) - 1);
	return out->next - after > WIRE_FLOW_WINDOW ? 0 : (uint16_t)(out->next - after);
}

void
wf_order_started(struct outbound *out, const struct work *work)
{
	if (work->op >= OP_CONTROL)
		out->barrier = out->next;
	if (!is_loose(work))
		return;
	if (out->loose_end != out->next)
		out->loose_from = out->next;
	out->loose_end = out->next + 1;
}

bool
wf_order_pause(struct flow *flow, bool paused)
{
	flow->out.paused = paused;
	flow->out.draining = paused && !is_drained(&flow->out);
	if (!paused)
		wf_flow_wake(flow);
	return flow->out.draining;
}

void
wf_order_review(struct flow *flow)
{
	struct outbound *out = &flow->out;

	while (!wf_list_empty(&out->late)) {
		struct request *request = LIST_FRONT(&out->late, struct request, link);

		if (!request->ended || request->number > out->base)
			break;
		wf_list_remove(&request->link);
		wf_request_end(request, request->ending);
	}
	if (out->draining && is_drained(out)) {
		out->draining = false;
		wf_state_flow_drained(flow->endpoint);
	}
}

void
wf_order_end(struct flow *flow, uint64_t number, struct request *request, struct ending ending)
{
	if (likely(request->work.sort == SORT_PLAIN && ending.status == WHARF_STATUS_OK)) {
		wf_reap_one(request, SIDE_SEND, wf_flow_local(flow), request->work.peer,
			    &(struct envelope){.length = request->work.buffer.length});
	} else if ((wf_request_promote(request)->work.flags & WHARF_ORDERED_COMPLETION) &&
		   ending.status != WHARF_STATUS_CANCELLED) {
		request->number = number;
		request->ending = ending;
		request->ended = true;
		if (wf_list_empty(&request->link))
			wf_request_enlist(&flow->out.late, request);
	} else {
		wf_list_remove(&request->link);
		wf_request_end(request, ending);
	}
	wf_order_moved(flow);
}
