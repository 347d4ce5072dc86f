/*
 * Connections. CALL, ACCEPT, REJECT and READY are requests on flows, so each is carried out
 * once and in order. A side admits the other's requests from its ACCEPT or READY on, which
 * keeps out what was left of an earlier connection. HANG_UP is a note, so that it can outlive
 * the endpoint that sent it.
 */
#include <wharf/connection.h>

#include "base/address.h"
#include "base/error.h"
#include "core/circuit/path.h"
#include "core/flow/outbound.h"
#include "core/operation/operation.h"
#include "core/peer/name.h"

/* A connection's channels watch for the peer's silence. */
static void
hold(struct flow **place, struct flow *flow)
{
	if (*place != NULL)
		(*place)->circuit->channel.awaited--;
	*place = flow;
	if (flow != NULL) {
		flow->circuit->channel.awaited++;
		wf_circuit_touch(flow->circuit);
	}
}

void
wf_connection_redirect(struct wharf_endpoint *endpoint, struct flow *flow)
{
	hold(&endpoint->connection.out, flow);
}

static void
enter(struct wharf_endpoint *endpoint, enum phase phase)
{
	struct connection *connection = &endpoint->connection;
	bool usable = phase == PHASE_ACCEPTING || phase == PHASE_CONNECTED;

	connection->phase = phase;
	connection->is_handed_over = false;
	if (!usable && phase != PHASE_CALLING) {
		if (connection->in != NULL)
			wf_flow_dismiss(connection->in);
		hold(&connection->in, NULL);
		hold(&connection->out, NULL);
		endpoint->last_flow = NULL;
		endpoint->demand.protection = wf_policy_protection(endpoint->options.policy);
	}
	atomic_store_explicit(&endpoint->connected_to,
			      usable ? connection->out->peer : WHARF_PEER_ANY,
			      memory_order_relaxed);
	wf_state_refresh(endpoint);
}

/* The flow on which an acceptor's caller is waiting, if that is still there. */
static struct flow *
flow_of_call(const struct connection *connection)
{
	const struct circuit *out = connection->out->circuit;
	struct circuit *circuit = wf_circuit_find(out->loop, &out->address, connection->call_class);

	return circuit == NULL ? NULL : wf_flow_find(circuit, connection->call_flow);
}

/* With two priorities, the peer may be watching only the channel that `out` is not on. */
static void
hang_up(const struct connection *connection)
{
	bool connected = connection->phase == PHASE_CONNECTED;
	enum wire_parting parting = connected ? HANG_UP_CONNECTED : HANG_UP_UNCONNECTED;
	struct flow *other;

	if (!connected && connection->phase != PHASE_ACCEPTING)
		return;
	wf_flow_note(connection->out, wf_note_hang_up(connection->name, parting), true);
	other = connected ? connection->in : flow_of_call(connection);
	if (other != NULL && other->circuit != connection->out->circuit)
		wf_flow_note(other, wf_note_hang_up(connection->name, parting), true);
}

void
wf_connection_leave(struct wharf_endpoint *endpoint)
{
	hang_up(&endpoint->connection);
	enter(endpoint, PHASE_IDLE);
	wf_listener_drop(endpoint, NULL);
}

/* The call or the connection is over, and not by this side's choice. */
static void
end(struct wharf_endpoint *endpoint, struct wharf_event *event)
{
	const struct connection *connection = &endpoint->connection;
	bool calling = connection->phase == PHASE_CALLING;

	event->kind = calling ? WHARF_EVENT_REJECTED : WHARF_EVENT_DISCONNECTED;
	event->peer =
		connection->out != NULL ? wf_flow_peer(connection->out) : connection->listener;
	/* An endpoint that has gone from a connection has ended it, whichever news comes first. */
	if (!calling && event->status == WHARF_STATUS_NO_ENDPOINT)
		event->status = WHARF_STATUS_OK;
	enter(endpoint, calling ? PHASE_IDLE : PHASE_ENDED);
	wf_endpoint_raise(endpoint, event);
	if (!calling)
		wf_timers_no_later(&endpoint->loop->timers, &endpoint->timer, 0);
}

void
wf_connection_lose(struct flow *flow, enum wharf_status status)
{
	struct wharf_endpoint *endpoint = flow->endpoint;
	struct connection *connection = &endpoint->connection;

	wf_listener_drop(endpoint, flow);
	if (flow != connection->in && flow != connection->out)
		return;
	/* The acceptor outlives a loop that is closed, but not a process that falls silent. */
	if (connection->is_handed_over &&
	    (status == WHARF_STATUS_PEER_CLOSED || status == WHARF_STATUS_PEER_RESTARTED)) {
		connection->listener = wf_flow_peer(flow);
		hold(&connection->out, NULL);
		return;
	}
	hang_up(connection);
	end(endpoint, &(struct wharf_event){.status = status});
}

static bool
is_calling_by(const struct flow *flow)
{
	return flow->endpoint != NULL && flow->endpoint->connection.phase == PHASE_CALLING &&
	       flow->endpoint->connection.out == flow;
}

/* The caller is never told where the acceptor is, so no listener can aim it at anyone. */
static void
await_other(const struct flow *flow)
{
	struct wharf_endpoint *endpoint = flow->endpoint;
	struct connection *connection = &endpoint->connection;
	struct wharf_loop *loop = endpoint->loop;

	if (!is_calling_by(flow) || connection->is_handed_over || !loop->listening)
		return;
	connection->is_handed_over = true;
	connection->gives_up_at =
		loop->now + RTE_MIN(loop->transport.timeout_ns, NEVER - loop->now);
	endpoint->demand.protection = RTE_MAX(endpoint->demand.protection, flow->out.protection);
	wf_timers_no_later(&loop->timers, &endpoint->timer, connection->gives_up_at);
}

void
wf_connections_await_others(struct circuit *circuit)
{
	TABLE_EACH(link, &circuit->flows) {
		const struct flow *flow = OWNER(link, struct flow, link);

		if (flow->endpoint != NULL)
			await_other(flow);
	}
}

uint64_t
wf_connection_expire(struct wharf_endpoint *endpoint)
{
	const struct connection *connection = &endpoint->connection;

	if (connection->phase == PHASE_ENDED)
		wf_state_fail(endpoint);
	else if (connection->is_handed_over && endpoint->loop->now >= connection->gives_up_at)
		end(endpoint, &(struct wharf_event){.status = WHARF_STATUS_TIMEOUT});
	return connection->is_handed_over ? connection->gives_up_at : NEVER;
}

void
wf_connections_give_up(struct circuit *circuit)
{
	circuit->loop->ending_cause = WHARF_CAUSE_REFUSED;
	TABLE_EACH(link, &circuit->flows) {
		struct flow *flow = OWNER(link, struct flow, link);
		const struct wharf_endpoint *endpoint = flow->endpoint;

		/* A new call waits its own time: the peer may have just started. */
		if (endpoint != NULL && (endpoint->options.flags & WHARF_ENDPOINT_IMPATIENT) &&
		    circuit->loop->now >=
			    endpoint->connection.called_at + DESERTED_FOR_MS * MILLISECOND)
			wf_connection_lose(flow, WHARF_STATUS_TIMEOUT);
	}
	circuit->loop->ending_cause = WHARF_CAUSE_NONE;
}

static bool
is_engaged(const struct connection *connection)
{
	return connection->phase != PHASE_IDLE && connection->phase != PHASE_ENDED;
}

static bool
is_named(const struct wharf_endpoint *endpoint, uint64_t name)
{
	return endpoint != NULL && is_engaged(&endpoint->connection) &&
	       endpoint->connection.name == name;
}

void
wf_connection_step_ended(const struct request *step)
{
	struct wharf_endpoint *endpoint = step->work.endpoint;
	uint8_t op = step->work.op - OP_CONTROL;
	uint64_t name = step->work.match.tag;

	if (step->ending.status == WHARF_STATUS_OK || op == WIRE_OP_TOKEN)
		return;
	/* One that has been answered may still lack its outcome when the listener's loop goes. */
	if (op == WIRE_OP_CALL &&
	    (endpoint->connection.phase != PHASE_CALLING || endpoint->connection.is_handed_over))
		return;
	if (op == WIRE_OP_REJECT) {
		wf_flow_note(step->flow, wf_note_hang_up(name, HANG_UP_UNCONNECTED), true);
	} else if (is_named(endpoint, name)) {
		hang_up(&endpoint->connection);
		end(endpoint, &(struct wharf_event){.status = step->ending.status,
						    .cause = step->ending.cause});
	}
}

static void
establish(struct flow *flow, struct wharf_event *event)
{
	hold(&flow->endpoint->connection.in, flow);
	enter(flow->endpoint, PHASE_CONNECTED);
	event->kind = WHARF_EVENT_CONNECTED;
	event->peer = wf_flow_peer(flow);
	wf_endpoint_raise(flow->endpoint, event);
}

enum verdict
wf_connection_hung_up(struct flow *flow, const struct wire_hang_up *frame)
{
	struct wharf_endpoint *endpoint = wf_flow_endpoint(flow);

	if (!is_named(endpoint, le64(frame->name)) || wf_flow_is_barred(flow))
		return FRAME_TAKEN;
	if (frame->frame.code == HANG_UP_HANDED_OVER) {
		await_other(flow);
		return FRAME_TAKEN;
	}
	/* It has passed the READY, and the program should see what the peer's did. */
	if (frame->frame.code != HANG_UP_UNCONNECTED &&
	    endpoint->connection.phase == PHASE_ACCEPTING)
		establish(flow, &(struct wharf_event){0});
	end(endpoint, &(struct wharf_event){.status = WHARF_STATUS_NO_ENDPOINT});
	return FRAME_TAKEN;
}

/* Sends a step to that peer. False if there is no memory. */
static bool
answer(struct wharf_endpoint *endpoint, wharf_peer_t to, enum wire_op op, uint64_t name,
       struct buffer data)
{
	struct peer *peer = wf_peer_find(&endpoint->loop->peer_slots, to);
	struct flow *out = peer == NULL ? NULL : wf_route_lookup(endpoint, peer);

	if (out == NULL || !wf_route_control(out, op, name, data))
		return false;
	hold(&endpoint->connection.out, out);
	return true;
}

/* Another loop's ACCEPT may pass the listener's word, and is held to the same policy. */
static bool
admit_step(const struct flow *flow)
{
	struct demand *demand = &flow->endpoint->demand;
	const struct flow *out = flow->endpoint->connection.out;

	if (out != NULL && !wf_address_equal(&out->circuit->address, &flow->circuit->address))
		demand->protection = RTE_MAX(demand->protection, out->out.protection);
	return !wf_flow_is_barred(flow);
}

enum wire_result
wf_connection_step(struct flow *flow, const struct head *head)
{
	struct wharf_event event = {.peer = wf_flow_peer(flow), .data_length = head->size};
	struct wharf_endpoint *endpoint = flow->endpoint;
	uint64_t name = le64(head->ask.extras.tag);
	uint8_t op = head->ask.op;

	wf_copy(event.data, head->bytes, head->size);
	if (op == WIRE_OP_CALL)
		return wf_listener_called(flow, head, &event);
	if (!is_named(endpoint, name) ||
	    endpoint->connection.phase != (op == WIRE_OP_READY ? PHASE_ACCEPTING : PHASE_CALLING))
		return RESULT_WRONG_KIND;
	if (!admit_step(flow))
		return RESULT_BAD_POLICY;
	if (op == WIRE_OP_REJECT) {
		end(endpoint, &event);
	} else if (op == WIRE_OP_READY ||
		   answer(endpoint, event.peer, WIRE_OP_READY, name, (struct buffer){0})) {
		establish(flow, &event);
	} else {
		end(endpoint, &(struct wharf_event){.status = WHARF_STATUS_LOCAL_OPERATION});
		return RESULT_FAILED;
	}
	return RESULT_OK;
}

struct step {
	struct wharf_endpoint *endpoint;
	uint64_t to; /* A peer or a call. */
	struct buffer data;
};

int
wf_connection_check_idle(const struct wharf_endpoint *endpoint)
{
	if (wf_endpoint_state(endpoint) != WHARF_STATE_READY ||
	    endpoint->connection.phase == PHASE_ENDED)
		return wf_fail(EPIPE, "the endpoint is not ready: use wharf_endpoint_set_state()");
	if (endpoint->connection.phase != PHASE_IDLE)
		return wf_fail(
			EISCONN,
			"the endpoint has a connection, or is making one: use another endpoint");
	return 0;
}

static int
call_listener(struct wharf_loop *loop, void *argument)
{
	const struct step *step = argument;
	struct connection *connection = &step->endpoint->connection;
	struct peer *peer = wf_peer_find(&loop->peer_slots, step->to);
	uint64_t name = (wf_device_random(loop->device) & ~NAME_LISTENS) |
			(loop->listening ? NAME_LISTENS : 0);
	int error =
		peer == NULL ? wf_fail_no_peer(step->to) : wf_connection_check_idle(step->endpoint);
	struct flow *flow;

	if (error != 0)
		return error;
	if (!wf_events_reserve(&step->endpoint->events))
		return wf_fail_memory();
	flow = wf_route_flow(step->endpoint, peer, peer);
	if (flow == NULL || !wf_route_control(flow, WIRE_OP_CALL, name, step->data))
		return wf_fail_memory();
	connection->name = name;
	connection->called_at = wf_loop_clock(loop);
	hold(&connection->out, flow);
	enter(step->endpoint, PHASE_CALLING);
	return 0;
}

int
wf_connection_accept(struct wharf_endpoint *endpoint, wharf_peer_t caller, uint64_t name,
		     uint8_t protection, struct buffer data)
{
	struct connection *connection = &endpoint->connection;
	uint8_t own = endpoint->demand.protection;

	if (!wf_events_reserve(&endpoint->events))
		return wf_fail_memory();
	endpoint->demand.protection = RTE_MAX(own, protection);
	if (!answer(endpoint, caller, WIRE_OP_ACCEPT, name, data)) {
		endpoint->demand.protection = own;
		return wf_fail_memory();
	}
	connection->name = name;
	connection->call_class = connection->out->circuit->channel.traffic_class;
	connection->call_flow = connection->out->link.key;
	enter(endpoint, PHASE_ACCEPTING);
	return 0;
}

static int
accept_call(struct wharf_loop *loop, void *argument)
{
	const struct step *step = argument;
	struct caller_card card;
	int error = wf_connection_check_idle(step->endpoint);

	if (error == 0)
		error = wf_listener_find(loop, step->to, &card);
	if (error == 0)
		error = wf_connection_accept(step->endpoint, wf_flow_peer(card.flow), card.name,
					     card.flow->endpoint->demand.protection, step->data);
	if (error != 0)
		return error;
	wf_listener_answered(loop, step->to);
	step->endpoint->connection.call_class = card.flow->circuit->channel.traffic_class;
	step->endpoint->connection.call_flow = card.flow->link.key;
	return 0;
}

static int
reject_call(struct wharf_loop *loop, void *argument)
{
	const struct step *step = argument;
	struct caller_card card;

	if (wf_listener_find(loop, step->to, &card) != 0)
		return -ENOENT;
	if (card.flow->endpoint != step->endpoint)
		return wf_fail(ENOENT, "that call is another listener's: reject it there");
	/* A program rejects calls when it is short of memory, so that must not need any. */
	if (!wf_route_control(card.flow, WIRE_OP_REJECT, card.name, step->data))
		wf_flow_note(card.flow, wf_note_hang_up(card.name, HANG_UP_UNCONNECTED), true);
	wf_listener_answered(loop, step->to);
	return 0;
}

static int
shut_down(struct wharf_loop *loop, void *argument)
{
	struct wharf_endpoint *endpoint = ((const struct step *)argument)->endpoint;

	RTE_SET_USED(loop);
	if (!is_engaged(&endpoint->connection))
		return wf_fail(ENOTCONN, "the endpoint has no connection: there is nothing to end");
	if (endpoint->connection.phase == PHASE_CALLING)
		enter(endpoint, PHASE_IDLE);
	else
		wf_state_fail(endpoint);
	return 0;
}

static int
check_data(const void *data, size_t length)
{
	if (length > WHARF_EVENT_DATA_MAX)
		return wf_fail(EMSGSIZE, "%zu bytes of data are too many: the most is %d", length,
			       WHARF_EVENT_DATA_MAX);
	return wf_buffer_check(data, length);
}

int
wf_connection_check(const struct wharf_endpoint *endpoint, const void *data, size_t length)
{
	if (endpoint->options.kind != WHARF_KIND_CONNECTED)
		return wf_fail(
			EOPNOTSUPP,
			"this kind of endpoint has no connection: open one of WHARF_KIND_CONNECTED");
	return check_data(data, length);
}

static int
take_step(struct wharf_endpoint *endpoint, loop_action *action, uint64_t to, const void *data,
	  size_t length)
{
	struct step step = {endpoint, to, {.base = (char *)data, .length = length}};
	int error;

	if (action == reject_call && endpoint->options.kind != WHARF_KIND_LISTENER)
		return wf_fail(EOPNOTSUPP,
			       "only a listener rejects calls: give the one that had it");
	error = action == reject_call ? check_data(data, length) :
					wf_connection_check(endpoint, data, length);
	return error < 0 ? error : wf_loop_call(endpoint->loop, action, &step);
}

int
wharf_connect(struct wharf_endpoint *endpoint, wharf_peer_t listener, const void *data,
	      size_t length)
{
	WF_REQUIRE(endpoint);
	return take_step(endpoint, call_listener, listener, data, length);
}

int
wharf_accept(struct wharf_endpoint *endpoint, uint64_t call, const void *data, size_t length)
{
	WF_REQUIRE(endpoint);
	return take_step(endpoint, accept_call, call, data, length);
}

int
wharf_reject(struct wharf_endpoint *listener, uint64_t call, const void *data, size_t length)
{
	WF_REQUIRE(listener);
	return take_step(listener, reject_call, call, data, length);
}

int
wharf_shutdown(struct wharf_endpoint *endpoint)
{
	WF_REQUIRE(endpoint);
	return take_step(endpoint, shut_down, 0, NULL, 0);
}
