/*
 * The model of connections. Each call has a number, its session, which the data of every step
 * carries. A request belongs to a session too, and may take effect in no other.
 */
#include "scenario.h"

struct greeting {
	uint32_t caller;
	uint32_t session;
	uint8_t padding[WHARF_EVENT_DATA_MAX - 2 * sizeof(uint32_t)];
};

/* The data of each step of a session. Returns its length. */
static size_t
greet(struct greeting *greeting, const struct endpoint *caller, uint32_t session)
{
	size_t padding = wf_mix(session) % (sizeof(greeting->padding) + 1);

	greeting->caller = caller - sim.endpoints;
	greeting->session = session;
	memcpy(greeting->padding, noise + session % NOISE_SALTS, padding);
	return offsetof(struct greeting, padding) + padding;
}

static void
check_greeting(const struct wharf_event *event, const struct endpoint *caller, uint32_t session)
{
	struct greeting greeting;
	size_t length = greet(&greeting, caller, session);

	CHECK(event->data_length == length && memcmp(event->data, &greeting, length) == 0,
	      "connection", "\"%s\" has data that is not of call %u", wharf_event_name(event->kind),
	      session);
}

static void
begin_session(struct endpoint *endpoint, uint32_t session, enum stage stage)
{
	/* Whatever has landed so far came by the last one. */
	observe_target(endpoint);
	endpoint->connection.session = session;
	endpoint->connection.stage = stage;
	endpoint->connection.called_ns = now_ns();
}

static bool
lacked_memory(const struct node *node, int result)
{
	return result == -ENOMEM && node->short_ns == now_ns();
}

static void
call(struct endpoint *caller)
{
	const struct endpoint *listener = caller->connection.partner->connection.listener;
	struct greeting greeting;
	size_t length = greet(&greeting, caller, ++sim.sessions);
	wharf_peer_t peer = peer_of(caller->node, listener);
	int result =
		IN_SHORTAGE(caller->node, wharf_connect(caller->handle, peer, &greeting, length));

	trace("endpoint %td makes call %u: %d", caller - sim.endpoints, sim.sessions, result);
	if (!lacked_memory(caller->node, result)) {
		MUST(result);
		begin_session(caller, sim.sessions, STAGE_CALLING);
	}
}

static void
answer(struct endpoint *callee, bool accepts)
{
	struct connection *connection = &callee->connection;
	uint32_t session = connection->call_session;
	struct greeting greeting;
	size_t length = greet(&greeting, connection->partner, session);
	int result;

	connection->call_session = 0;
	if (connection->listener->handle == NULL)
		return;
	if (accepts)
		result = IN_SHORTAGE(callee->node, wharf_accept(callee->handle, connection->call,
								&greeting, length));
	else
		result = wharf_reject(connection->listener->handle, connection->call, &greeting,
				      length);
	trace("endpoint %td %s call %u: %d", callee - sim.endpoints,
	      accepts ? "accepts" : "rejects", session, result);
	if (lacked_memory(callee->node, result))
		connection->call_session = session;
	else
		CHECK(result == 0 || result == -ENOENT, "call", "answering: %s", wharf_error());
	if (accepts && result == 0)
		begin_session(callee, session, STAGE_ACCEPTED);
}

void
connection_tend(struct endpoint *endpoint)
{
	const struct connection *connection = &endpoint->connection;

	if (connection->stage != STAGE_NONE)
		return;
	if (connection->listener == NULL)
		call(endpoint);
	else if (connection->call_session != 0)
		answer(endpoint, sim.is_healed || chance(0.8));
}

void
connection_shut_down(struct endpoint *endpoint)
{
	int result;

	if (!is_running(endpoint) || endpoint->connection.stage == STAGE_NONE)
		return;
	state_observe(endpoint);
	result = IN_SHORTAGE(endpoint->node, wharf_shutdown(endpoint->handle));
	trace("endpoint %td shuts down: %d", endpoint - sim.endpoints, result);
	/* It may have ended already, with the event unread. */
	CHECK(result == 0 || result == -ENOTCONN, "call", "wharf_shutdown: %s", wharf_error());
	collect(endpoint->node);
	state_observe(endpoint);
	CHECK(endpoint->state == WHARF_STATE_ERROR || endpoint->connection.stage <= STAGE_CALLING,
	      "connection", "endpoint %td outlived its connection", endpoint - sim.endpoints);
	endpoint->connection.stage = STAGE_NONE;
}

static void
hear_call(const struct endpoint *listener, const struct wharf_event *event)
{
	struct endpoint *caller = endpoint_named(listener->node, event->peer);
	struct endpoint *callee = caller->connection.partner;
	struct greeting greeting;

	memcpy(&greeting, event->data, sizeof(greeting));
	CHECK(callee != NULL && callee->connection.listener == listener &&
		      greeting.session <= caller->connection.session,
	      "connection", "endpoint %td has a call that nobody made", listener - sim.endpoints);
	check_greeting(event, caller, greeting.session);
	CHECK(greeting.session != callee->connection.session &&
		      greeting.session != callee->connection.call_session,
	      "exactly once", "call %u came again", greeting.session);
	if (callee->connection.call_session != 0)
		answer(callee, false);
	callee->connection.call = event->call;
	callee->connection.call_session = greeting.session;
}

static bool
rejection_has_cause(const struct endpoint *caller, const struct wharf_event *event)
{
	struct endpoint *callee = caller->connection.partner;
	const struct endpoint *listener = callee->connection.listener;

	if (callee->handle != NULL)
		state_observe(callee);
	switch (event->status) {
	case WHARF_STATUS_OK:
		check_greeting(event, caller, caller->connection.session);
		return true;
	case WHARF_STATUS_NOT_READY:
		return listener->options.receive_depth < MAX_PAIRS;
	case WHARF_STATUS_NO_ENDPOINT:
		/* The endpoint that accepted may have gone before the caller heard. */
		return listener->handle == NULL ||
		       listener->opened_ns >= caller->connection.called_ns ||
		       callee->closed_ns >= caller->connection.called_ns;
	default:
		return trouble_explains(caller->node, listener->node, event->status, 0);
	}
}

static bool
ending_has_cause(const struct endpoint *endpoint, enum wharf_status status)
{
	struct endpoint *partner = endpoint->connection.partner;

	if (status != WHARF_STATUS_OK)
		return trouble_explains(endpoint->node, partner->node, status, 0);
	if (partner->handle != NULL)
		state_observe(partner);
	return partner->handle == NULL || partner->state == WHARF_STATE_ERROR ||
	       partner->connection.stage == STAGE_NONE ||
	       partner->connection.session != endpoint->connection.session;
}

void
connection_event(struct endpoint *endpoint, const struct wharf_event *event)
{
	struct connection *connection = &endpoint->connection;
	enum stage stage = connection->stage;
	bool is_expected = true;

	switch (event->kind) {
	case WHARF_EVENT_CALL:
		hear_call(endpoint, event);
		break;
	case WHARF_EVENT_CONNECTED:
		is_expected = (stage == STAGE_CALLING || stage == STAGE_ACCEPTED) &&
			      endpoint_named(endpoint->node, event->peer) == connection->partner;
		if (stage == STAGE_CALLING)
			check_greeting(event, endpoint, connection->session);
		connection->stage = STAGE_CONNECTED;
		break;
	case WHARF_EVENT_REJECTED:
		is_expected = stage == STAGE_CALLING && rejection_has_cause(endpoint, event);
		connection->stage = STAGE_NONE;
		break;
	default:
		is_expected = stage >= STAGE_ACCEPTED && endpoint->state == WHARF_STATE_ERROR &&
			      ending_has_cause(endpoint, event->status);
		connection->stage = STAGE_NONE;
		break;
	}
	CHECK(is_expected, "connection", "nothing explains \"%s\" (%s) at endpoint %td",
	      wharf_event_name(event->kind), wharf_status_name(event->status),
	      endpoint - sim.endpoints);
}
