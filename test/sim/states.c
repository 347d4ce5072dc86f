/*
 * The model of an endpoint's states, with their markers and events. An endpoint may suspend
 * itself or lose its connection in any turn, so the model asks it how it stands, and then holds
 * it to what that state promises.
 */
#include "scenario.h"

static enum wharf_event_kind
error_event_of(const struct endpoint *endpoint)
{
	return is_kind(endpoint, WHARF_KIND_RECEIVE_QUEUE) ? WHARF_EVENT_RECEIVE_QUEUE_ERROR :
							     WHARF_EVENT_ENDPOINT_ERROR;
}

static bool
is_pending_send(const struct request *request, const struct endpoint *endpoint)
{
	return request->endpoint == endpoint && !request->is_done && !is_receiving(request->op);
}

static void
enter(struct endpoint *endpoint, enum wharf_state state)
{
	static const char *const names[] = {"", "reset", "ready", "suspended", "in error"};

	trace("endpoint %td is %s", endpoint - sim.endpoints, names[state]);
	observe_target(endpoint);
	if (endpoint->state == WHARF_STATE_RESET)
		endpoint->opened_ns = now_ns();
	endpoint->state = state;
	endpoint->awaits_marker = state == WHARF_STATE_SUSPENDED || state == WHARF_STATE_ERROR;
	endpoint->markers_allowed += state == WHARF_STATE_SUSPENDED;
	if (state == WHARF_STATE_ERROR) {
		endpoint->closed_ns = now_ns();
		endpoint->events_due[error_event_of(endpoint)]++;
		/* This disarms it, but it may have fired in the same turn. */
		endpoint->may_hear_watermark |= endpoint->watermark != 0;
		endpoint->watermark = 0;
		endpoint->first = NULL;
	} else if (state == WHARF_STATE_READY) {
		endpoint->resumed_at = next_moment();
		ARRAY_EACH(request, sim.requests, sim.request_count)
			request->is_barred &= request->endpoint != endpoint;
	}
}

static void
observe_watermark(struct endpoint *endpoint, const struct wharf_endpoint_info *info)
{
	bool has_fired = info->watermark == 0;

	/* Only a post adds receives, and this is called before each. */
	CHECK(has_fired == (info->receives_waiting < endpoint->watermark), "event",
	      "endpoint %td has %u receives waiting, and its watermark of %u has%s fired",
	      endpoint - sim.endpoints, info->receives_waiting, endpoint->watermark,
	      has_fired ? "" : " not");
	endpoint->events_due[WHARF_EVENT_WATERMARK] += has_fired;
	endpoint->watermark = info->watermark;
}

struct wharf_endpoint_info
state_observe(struct endpoint *endpoint)
{
	struct wharf_endpoint_info info = {.size = sizeof(info)};

	MUST(wharf_endpoint_query(endpoint->handle, NULL, &info));
	if (info.state != endpoint->state) {
		bool suspends = endpoint->options.flags & WHARF_ENDPOINT_SUSPEND_ON_ERROR;
		bool has_suspended = suspends && info.state == WHARF_STATE_SUSPENDED;
		bool may_fail = endpoint->connection.stage != STAGE_NONE ||
				endpoint->queue->state == WHARF_STATE_ERROR;

		CHECK(has_suspended || (info.state == WHARF_STATE_ERROR && may_fail), "state",
		      "endpoint %td went to state %u by itself", endpoint - sim.endpoints,
		      info.state);
		/* It may have been suspended on the way, within one turn. */
		endpoint->markers_allowed +=
			suspends && !has_suspended && endpoint->state == WHARF_STATE_READY;
		sim.coverage->automatic_suspensions += has_suspended;
		enter(endpoint, info.state);
	}
	if (endpoint->watermark != 0)
		observe_watermark(endpoint, &info);
	return info;
}

void
state_forget(struct endpoint *endpoint)
{
	endpoint->state = endpoint->options.flags & WHARF_ENDPOINT_RESET ? WHARF_STATE_RESET :
									   WHARF_STATE_READY;
	endpoint->awaits_marker = false;
	endpoint->markers_allowed = 0;
	endpoint->watermark = 0;
	endpoint->first = NULL;
	endpoint->claims = NULL;
	endpoint->connection.stage = STAGE_NONE;
	memset(endpoint->events_due, 0, sizeof(endpoint->events_due));
}

void
state_set(struct endpoint *endpoint, enum wharf_state state)
{
	MUST(IN_SHORTAGE(endpoint->node, wharf_endpoint_set_state(endpoint->handle, state)));
	enter(endpoint, state);
	ARRAY_EACH(sharer, endpoint->node->endpoints, endpoint->node->endpoint_count)
		if (sharer->queue == endpoint && sharer->handle != NULL)
			state_observe(sharer);
	collect(endpoint->node);
	/* Any marker of an earlier suspension has been read. */
	if (endpoint->markers_allowed > 0)
		endpoint->markers_allowed = endpoint->state == WHARF_STATE_SUSPENDED;
}

void
state_disturb(struct endpoint *endpoint, enum wharf_state state)
{
	if (!is_running(endpoint))
		return;
	state_observe(endpoint);
	if (endpoint->state != WHARF_STATE_READY &&
	    (endpoint->state != WHARF_STATE_SUSPENDED || state != WHARF_STATE_ERROR))
		return;
	if (state == WHARF_STATE_ERROR || !is_kind(endpoint, WHARF_KIND_RECEIVE_QUEUE))
		state_set(endpoint, state);
}

static void
hand_back(struct endpoint *endpoint)
{
	struct wharf_completion completions[32];
	int count = wharf_endpoint_flush(endpoint->handle, completions,
					 between(1, RTE_DIM(completions)));

	MUST(count);
	sim.coverage->handed_back += count;
	ARRAY_EACH(completion, completions, count) {
		struct request *request = completion->context;

		CHECK(completion->status == WHARF_STATUS_UNHANDLED, "state",
		      "%s was handed back, as something else", describe(request));
		ARRAY_EACH(earlier, completions, completion - completions)
			CHECK(earlier->peer != completion->peer ||
				      earlier->context < completion->context,
			      "state", "%s was handed back out of turn", describe(request));
		request->is_handed_back = true;
		judge(completion);
	}
}

static void
reset(struct endpoint *endpoint)
{
	collect(endpoint->node);
	CHECK(!endpoint->awaits_marker && endpoint->pending_receives == 0, "state",
	      "endpoint %td is in error, and is not flushed", endpoint - sim.endpoints);
	while (chance(0.5))
		hand_back(endpoint);
	state_set(endpoint, WHARF_STATE_RESET);
	CHECK(endpoint->pending_sends == 0, "exactly once",
	      "endpoint %td is reset, and some of its requests did not complete",
	      endpoint - sim.endpoints);
	endpoint->claims = NULL;
	endpoint->connection.stage = STAGE_NONE;
}

void
state_tend(struct endpoint *endpoint)
{
	if (endpoint->handle == NULL)
		return;
	state_observe(endpoint);
	switch (endpoint->state) {
	case WHARF_STATE_SUSPENDED:
		if (!sim.is_healed && chance(0.3))
			hand_back(endpoint);
		else if (!endpoint->awaits_marker || (!sim.is_healed && chance(0.3)))
			state_set(endpoint, WHARF_STATE_READY);
		break;
	case WHARF_STATE_ERROR:
		reset(endpoint);
		break;
	case WHARF_STATE_RESET:
		if (endpoint->queue == endpoint || endpoint->queue->state == WHARF_STATE_READY)
			state_set(endpoint, WHARF_STATE_READY);
		break;
	default:
		if (is_kind(endpoint, WHARF_KIND_CONNECTED))
			connection_tend(endpoint);
		break;
	}
}

bool
state_is_settled(struct endpoint *endpoint)
{
	state_observe(endpoint);
	ARRAY_EACH(due, endpoint->events_due, RTE_DIM(endpoint->events_due))
		if (*due != 0)
			return false;
	return endpoint->state == WHARF_STATE_READY &&
	       (endpoint->connection.partner == NULL ||
		endpoint->connection.stage == STAGE_CONNECTED);
}

/* All that it had started has completed, so the rest must turn out never to have left. */
static void
bar_the_rest(const struct endpoint *endpoint)
{
	ARRAY_EACH(request, sim.requests, sim.request_count) {
		if (!is_pending_send(request, endpoint) ||
		    ((request->flags & WHARF_UNSIGNALLED) &&
		     (!request->has_word || request->word != 0)))
			continue;
		request->is_barred = true;
		outcome_check(request);
	}
}

void
marker_check(struct endpoint *endpoint, enum wharf_op op)
{
	enum wharf_state state = op == WHARF_OP_FLUSHED ? WHARF_STATE_ERROR : WHARF_STATE_SUSPENDED;
	bool is_current;

	trace("endpoint %td has a marker", endpoint - sim.endpoints);
	if (endpoint->handle == NULL)
		return;
	state_observe(endpoint);
	is_current = endpoint->state == state && endpoint->awaits_marker;
	CHECK(op == WHARF_OP_FLUSHED ? is_current : endpoint->markers_allowed > 0, "state",
	      "endpoint %td has a marker too many", endpoint - sim.endpoints);
	if (op == WHARF_OP_SUSPENDED) {
		endpoint->events_due[WHARF_EVENT_SUSPENDED]++;
		is_current &= endpoint->markers_allowed-- == 1;
	}
	if (is_current)
		bar_the_rest(endpoint);
	if (endpoint->state == state)
		endpoint->awaits_marker = false;
}

void
event_check(struct node *node, const struct wharf_event *event)
{
	struct endpoint *endpoint = event->context;

	CHECK(event->kind >= WHARF_EVENT_PEER_LOST && event->kind <= WHARF_EVENT_PIN_LIMIT, "event",
	      "node %td has one of kind %u", node - sim.nodes, event->kind);
	sim.coverage->events[event->kind]++;
	digest(event->kind);
	if (event->kind == WHARF_EVENT_PIN_LIMIT) {
		CHECK(!node->knows_pin_limit && (may_lack_pins(node->host) || node->short_ns != 0),
		      "event", "node %td has a \"pin limit\" too many", node - sim.nodes);
		node->knows_pin_limit = true;
		return;
	}
	if (event->kind == WHARF_EVENT_PEER_LOST) {
		trace("node %td loses a peer: %s", node - sim.nodes,
		      wharf_status_name(event->status));
		peer_lost(node, event);
		return;
	}
	CHECK(endpoint != NULL && event->endpoint != NULL && endpoint->handle == event->endpoint,
	      "event", "\"%s\" is for no endpoint", wharf_event_name(event->kind));
	trace("endpoint %td hears \"%s\": %s", endpoint - sim.endpoints,
	      wharf_event_name(event->kind), wharf_status_name(event->status));
	state_observe(endpoint);
	if (event->kind >= WHARF_EVENT_CALL) {
		connection_event(endpoint, event);
	} else if (event->kind == WHARF_EVENT_GROUP_ERROR) {
		CHECK(endpoint == sim.group, "event", "a group's error names something else");
	} else if (event->kind == WHARF_EVENT_WATERMARK && endpoint->events_due[event->kind] == 0 &&
		   endpoint->may_hear_watermark) {
		endpoint->may_hear_watermark = false;
	} else {
		/* It may be read before the marker that it goes with. */
		CHECK(endpoint->events_due[event->kind]-- > 0 ||
			      (event->kind == WHARF_EVENT_SUSPENDED &&
			       endpoint->markers_allowed > 0),
		      "event", "endpoint %td has a \"%s\" too many", endpoint - sim.endpoints,
		      wharf_event_name(event->kind));
	}
}

void
arm_watermark(struct endpoint *queue)
{
	if (!can_post(queue, true))
		return;
	queue->watermark = between(0, state_observe(queue).receives_waiting + 1);
	trace("endpoint %td arms a watermark of %u", queue - sim.endpoints, queue->watermark);
	MUST(wharf_endpoint_arm_watermark(queue->handle, queue->watermark));
	state_observe(queue);
}
