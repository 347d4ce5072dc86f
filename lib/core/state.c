/* An endpoint's states, and what becomes of its requests as it moves between them. */
#include "base/error.h"
#include "core/flow/outbound.h"
#include "core/operation/operation.h"

void
wf_state_refresh(struct wharf_endpoint *endpoint)
{
	enum wharf_kind kind = endpoint->options.kind;
	bool sends = kind == WHARF_KIND_RELIABLE || endpoint->connected_to != WHARF_PEER_ANY;
	bool receives = endpoint->depth[SIDE_RECEIVE] > 0;
	bool up = wf_endpoint_is_up(endpoint);

	atomic_store_explicit(&endpoint->takes_plain[SIDE_SEND],
			      up && sends && !wf_endpoint_counts(endpoint, SIDE_SEND),
			      memory_order_relaxed);
	atomic_store_explicit(&endpoint->takes_plain[SIDE_RECEIVE],
			      up && receives && !wf_endpoint_counts(endpoint, SIDE_RECEIVE),
			      memory_order_relaxed);
}

static void
enter(struct wharf_endpoint *endpoint, enum wharf_state state)
{
	atomic_store_explicit(&endpoint->state, state, memory_order_relaxed);
	wf_state_refresh(endpoint);
}

static void
mark(struct wharf_endpoint *endpoint, enum wharf_op op, enum wharf_event_kind kind)
{
	wf_endpoint_mark(endpoint, op);
	wf_endpoint_raise(endpoint, &(struct wharf_event){.kind = kind});
}

static void
pause_flows(struct wharf_endpoint *endpoint, bool paused)
{
	endpoint->draining = 0;
	LIST_EACH(link, &endpoint->flows)
		endpoint->draining +=
			wf_order_pause(OWNER(link, struct flow, endpoint_link), paused);
}

static void
suspend(struct wharf_endpoint *endpoint)
{
	enter(endpoint, WHARF_STATE_SUSPENDED);
	pause_flows(endpoint, true);
	if (endpoint->draining == 0)
		mark(endpoint, WHARF_OP_SUSPENDED, WHARF_EVENT_SUSPENDED);
}

void
wf_state_flow_drained(struct wharf_endpoint *endpoint)
{
	if (--endpoint->draining == 0 && wf_endpoint_state(endpoint) == WHARF_STATE_SUSPENDED)
		mark(endpoint, WHARF_OP_SUSPENDED, WHARF_EVENT_SUSPENDED);
}

void
wf_state_request_failed(struct wharf_endpoint *endpoint)
{
	if (endpoint->suspends && wf_endpoint_state(endpoint) == WHARF_STATE_READY)
		suspend(endpoint);
}

/* Leaves it with nothing but the requests that it never started. */
static void
stop(struct wharf_endpoint *endpoint)
{
	struct list crossed;

	enter(endpoint, WHARF_STATE_ERROR);
	wf_connection_leave(endpoint);
	/* Any that are there already were posted after those that the flows have. */
	wf_list_init(&crossed);
	wf_list_append(&crossed, &endpoint->unhandled);
	LIST_EACH(link, &endpoint->flows)
		wf_flow_detach(OWNER(link, struct flow, endpoint_link));
	wf_list_append(&endpoint->unhandled, &crossed);
	wf_posted_flush(&endpoint->own_queue);
	if (!wf_endpoint_keeps(endpoint))
		wf_held_flush(&endpoint->own_queue);
}

static void
fail_alone(struct wharf_endpoint *endpoint)
{
	enum wharf_kind kind = endpoint->options.kind;

	stop(endpoint);
	mark(endpoint, WHARF_OP_FLUSHED,
	     kind == WHARF_KIND_RECEIVE_QUEUE ? WHARF_EVENT_RECEIVE_QUEUE_ERROR :
	     kind == WHARF_KIND_GROUP	      ? WHARF_EVENT_GROUP_ERROR :
						WHARF_EVENT_ENDPOINT_ERROR);
	wf_group_member_failed(endpoint);
}

void
wf_state_fail(struct wharf_endpoint *endpoint)
{
	if (endpoint->sharers > 0) {
		TABLE_EACH(link, &endpoint->loop->endpoints) {
			struct wharf_endpoint *other = OWNER(link, struct wharf_endpoint, link);

			if (other->options.receive_queue == endpoint && wf_endpoint_is_up(other))
				fail_alone(other);
		}
	}
	fail_alone(endpoint);
}

static void
end_unhandled(struct wharf_endpoint *endpoint, enum wharf_status status)
{
	LIST_EACH(link, &endpoint->unhandled) {
		wf_list_remove(link);
		wf_request_end(OWNER(link, struct request, link), wf_failure(status, false));
	}
}

void
wf_state_close(struct wharf_endpoint *endpoint)
{
	stop(endpoint);
	wf_held_drop_leftovers(endpoint);
	end_unhandled(endpoint, WHARF_STATUS_FLUSHED);
	for (enum side side = 0; side < SIDES && endpoint->cq[side] != NULL; side++)
		wf_slots_forget(endpoint->cq[side], endpoint);
}

static const char *const state_names[] = {
	[WHARF_STATE_RESET] = "reset",
	[WHARF_STATE_READY] = "ready",
	[WHARF_STATE_SUSPENDED] = "suspended",
	[WHARF_STATE_ERROR] = "in error",
};

struct change {
	struct wharf_endpoint *endpoint;
	enum wharf_state to;
};

static int
change_state(struct wharf_loop *loop, void *argument)
{
	const struct change *change = argument;
	struct wharf_endpoint *endpoint = change->endpoint;
	const struct wharf_endpoint *shared = endpoint->options.receive_queue;
	enum wharf_state from = wf_endpoint_state(endpoint);

	RTE_SET_USED(loop);
	if (change->to == from)
		return 0;
	if (change->to == WHARF_STATE_READY && from != WHARF_STATE_ERROR) {
		if (shared != NULL && !wf_endpoint_is_up(shared))
			return wf_fail(EINVAL,
				       "the endpoint's receive queue is %s: make that ready first",
				       state_names[wf_endpoint_state(shared)]);
		enter(endpoint, WHARF_STATE_READY);
		pause_flows(endpoint, false);
	} else if (change->to == WHARF_STATE_SUSPENDED && from == WHARF_STATE_READY) {
		suspend(endpoint);
	} else if (change->to == WHARF_STATE_ERROR && from != WHARF_STATE_RESET) {
		wf_state_fail(endpoint);
	} else if (change->to == WHARF_STATE_RESET && from == WHARF_STATE_ERROR) {
		end_unhandled(endpoint, WHARF_STATUS_UNHANDLED);
		endpoint->prerequisite_failed = false;
		wf_held_drop_leftovers(endpoint);
		enter(endpoint, WHARF_STATE_RESET);
	} else {
		return wf_fail(
			EINVAL,
			"an endpoint whose state is %s cannot become %s: go by error, reset and ready, in that order",
			state_names[from], state_names[change->to]);
	}
	return 0;
}

int
wharf_endpoint_set_state(struct wharf_endpoint *endpoint, enum wharf_state state)
{
	WF_REQUIRE(endpoint);
	if (state < WHARF_STATE_RESET || state > WHARF_STATE_ERROR)
		return wf_fail(EINVAL, "there is no state %d: give a WHARF_STATE_* one", state);
	return wf_loop_call(endpoint->loop, change_state, &(struct change){endpoint, state});
}

struct flush {
	struct wharf_endpoint *endpoint;
	struct wharf_completion *completions;
	unsigned int count;
};

static int
hand_back(struct wharf_loop *loop, void *argument)
{
	const struct flush *flush = argument;
	struct wharf_endpoint *endpoint = flush->endpoint;
	enum wharf_state state = wf_endpoint_state(endpoint);
	struct choice choice = {.most = flush->count};
	unsigned int count = 0;

	RTE_SET_USED(loop);
	if (state != WHARF_STATE_ERROR && state != WHARF_STATE_SUSPENDED)
		return wf_fail(EINVAL,
			       "the endpoint is %s: flush one that is suspended or in error",
			       state_names[state]);
	/* A suspended one may go on, so its flows keep those that there is no room for. */
	LIST_EACH(link, &endpoint->flows) {
		if (choice.most > 0)
			wf_outbound_take_unstarted(OWNER(link, struct flow, endpoint_link), &choice,
						   &endpoint->unhandled);
	}
	LIST_EACH(link, &endpoint->unhandled) {
		if (count == flush->count)
			break;
		wf_list_remove(link);
		flush->completions[count++] =
			wf_request_hand_back(OWNER(link, struct request, link));
	}
	return (int)count;
}

int
wharf_endpoint_flush(struct wharf_endpoint *endpoint, struct wharf_completion *completions,
		     unsigned int count)
{
	WF_REQUIRE(endpoint);
	WF_REQUIRE(completions);
	return wf_loop_call(endpoint->loop, hand_back,
			    &(struct flush){endpoint, completions, count});
}
