/* Connected endpoints. The fixture's server is the listener, and its client does not listen. */
#include "kinds.h"

#define START_LISTENING(...)                                                                       \
	START(.server.endpoint.kind = WHARF_KIND_LISTENER,                                         \
	      .client.endpoint.kind = WHARF_KIND_CONNECTED, __VA_ARGS__)

SUITE(connections);

static void
check_data(const struct wharf_event *event, const void *data, size_t length)
{
	cr_assert_eq(event->status, WHARF_STATUS_OK);
	cr_assert_eq(event->data_length, length);
	SAME(event->data, data, length);
}

Test(connections, each_step_is_an_event_with_its_data)
{
	static const size_t lengths[] = {0, 1, 99, WHARF_EVENT_DATA_MAX};

	START_LISTENING(.client_keys = "mtu=576");
	for (size_t i = 0; i < RTE_DIM(lengths); i++) {
		size_t out = lengths[i];
		size_t back = lengths[RTE_DIM(lengths) - 1 - i];
		struct side *caller = BESIDE(client, CONNECTED);
		struct side *acceptor = BESIDE(server, CONNECTED);
		uint8_t *data = noise(WHARF_EVENT_DATA_MAX + 3);
		struct wharf_event event;

		side_call(caller, server, data, out);
		event = OWN_EVENT(server, CALL);
		check_data(&event, data, out);
		cr_assert(side_knows(server, event.peer, caller));
		OK(wharf_reject(server->endpoint, event.call, data + 1, back));
		event = OWN_EVENT(caller, REJECTED);
		check_data(&event, data + 1, back);
		cr_assert_eq(side_info(caller).peer, WHARF_PEER_ANY);

		side_call(caller, server, data + 2, out);
		event = OWN_EVENT(server, CALL);
		check_data(&event, data + 2, out);
		OK(wharf_accept(acceptor->endpoint, event.call, data + 3, back));
		event = OWN_EVENT(caller, CONNECTED);
		check_data(&event, data + 3, back);
		cr_assert(side_knows(caller, event.peer, acceptor));
		cr_assert_eq(side_info(caller).peer, event.peer);
		event = OWN_EVENT(acceptor, CONNECTED);
		cr_assert(side_knows(acceptor, event.peer, caller));
		cr_assert_eq(side_info(acceptor).peer, event.peer);
	}
	NO_EVENT(client);
	NO_EVENT(server);
}

static void
check_messages(struct side *from, struct side *to)
{
	uint8_t *message = noise(100);
	struct job *receive = ASK(to, RECEIVE, .flags = WHARF_TAGGED, .match.tag = 7,
				  .buffer = blank(100), .length = 100);

	cr_assert_eq(EXCHANGE(from, to, 8).peer, side_info(to).peer);
	EXCHANGE(from, to, PULLED_BYTES);
	/* The other end may be named, too. */
	SUCCEEDS(ASK(from, SEND, .peer = side_info(from).peer, .buffer = message, .length = 100,
		     .flags = WHARF_TAGGED | WHARF_IMMEDIATE, .match.tag = 7, .value = 8));
	cr_assert_eq(RECEIVES(receive, message, 100).immediate, 8);
	cr_assert_eq(SUCCEEDS(ASK(from, NOP)).peer, side_info(from).peer);
}

static void
check_memory(struct side *from, struct side *to)
{
	uint64_t *words = zeroed(5000);
	uint8_t *source = noise(4000);
	uint8_t *copy = blank(4000);
	struct wharf_remote remote = side_share(to, words, 5000, READ_WRITE | WHARF_ACCESS_ATOMIC);
	uint64_t addend = 5;
	uint64_t old = 0;

	ASK(from, WRITE, .buffer = source, .length = 4000, .remote = remote_plus(remote, 8),
	    .flags = WHARF_NOTIFY, .notify = remote, .value = 30);
	ASK(from, WRITE, .remote = remote, .flags = WHARF_IMMEDIATE, .value = 9);
	SUCCEEDS(post_read(from, copy, 4000, remote_plus(remote, 8)));
	SAME(copy, source, 4000);
	cr_assert_eq(UNASKED(to, WRITTEN).immediate, 9);
	SUCCEEDS(ASK(from, ATOMIC, .buffer = &old, .length = 8, .remote = remote,
		     .atomic = {&addend, NULL, WHARF_ATOMIC_ADD, WHARF_TYPE_UINT64}));
	cr_assert(old == 30 && words[0] == 35);
}

Test(connections, carry_every_operation_each_way_at_any_priorities)
{
	static const uint32_t priorities[][3] = {{0, 0, 0}, {7, 0, 0}, {0, 0, 5}, {3, 15, 9}};

	START_LISTENING();
	for (size_t i = 0; i < RTE_DIM(priorities); i++) {
		struct side *caller = BESIDE(client, CONNECTED, .priority = priorities[i][0]);
		struct side *listener = BESIDE(server, LISTENER, .priority = priorities[i][1]);
		struct side *acceptor = BESIDE(server, CONNECTED, .priority = priorities[i][2]);

		side_connect(caller, listener, acceptor);
		check_messages(caller, acceptor);
		check_messages(acceptor, caller);
		check_memory(caller, acceptor);
		check_memory(acceptor, caller);
		OK(wharf_shutdown(acceptor->endpoint));
		IN_ERROR(acceptor);
		OWN_EVENT(caller, DISCONNECTED);
		IN_ERROR(caller);
	}
}

Test(connections, acceptor_may_send_before_its_caller_has_heard)
{
	START_LISTENING(.client.loop.flags = WHARF_LOOP_MANUAL);
	/* With a priority of its own, its messages and its answer may take different ways. */
	for (uint32_t priority = 0; priority < 8; priority++) {
		struct side *caller = BESIDE(client, CONNECTED);
		struct side *acceptor = BESIDE(server, CONNECTED, .priority = priority / 2);
		struct job *early = post_receive(caller, blank(KIB), KIB);
		struct job *sends[3];
		uint64_t call;

		side_call(caller, server, NULL, 0);
		call = EVENT(server, CALL).call;
		side_freeze(client);
		OK(wharf_accept(acceptor->endpoint, call, NULL, 0));
		for (size_t i = 0; i < RTE_DIM(sends); i++)
			sends[i] = post_send(acceptor, noise(KIB), KIB);
		side_thaw(client);

		OWN_EVENT(caller, CONNECTED);
		OWN_EVENT(acceptor, CONNECTED);
		for (size_t i = 0; i < RTE_DIM(sends); i++) {
			SUCCEEDS(sends[i]);
			RECEIVES(i == 0 ? early : post_receive(caller, blank(KIB), KIB),
				 sends[i]->request.buffer, KIB);
		}
	}
}

enum ending {
	BY_SHUTDOWN,
	BY_ERROR,
	BY_CLOSE,
	ENDINGS
};

/* Leaves both ready for another connection. */
static void
end_connection(struct side *ender, struct side *other, enum ending ending)
{
	struct job *receives[] = {post_receive(ender, blank(8), 8),
				  post_receive(other, blank(8), 8)};
	wharf_peer_t peer = side_info(other).peer;
	struct wharf_event event;

	if (ending == BY_CLOSE) {
		side_close_endpoint(ender);
		side_open_endpoint(ender,
				   (struct wharf_endpoint_options){.kind = WHARF_KIND_CONNECTED});
	} else {
		OK(ending == BY_SHUTDOWN ?
			   wharf_shutdown(ender->endpoint) :
			   wharf_endpoint_set_state(ender->endpoint, WHARF_STATE_ERROR));
		IN_ERROR(ender);
		side_revive(ender);
	}
	event = OWN_EVENT(other, DISCONNECTED);
	cr_assert(event.status == WHARF_STATUS_OK && event.peer == peer);
	IN_ERROR(other);
	ENDS(receives[0], FLUSHED);
	ENDS(receives[1], FLUSHED);
	REFUSED(wharf_shutdown(other->endpoint), ENOTCONN, "connection");
	side_revive(other);
	cr_assert_eq(side_info(other).peer, WHARF_PEER_ANY);
	REFUSED(wharf_send(other->endpoint, WHARF_PEER_ANY, NULL, 0, NULL), ENOTCONN, "connect");
}

Test(connections, either_side_ends_one_and_both_can_be_used_again)
{
	struct side *ends[2];

	START_LISTENING();
	ends[0] = client;
	ends[1] = BESIDE(server, CONNECTED);
	for (enum ending ending = 0; ending < ENDINGS; ending++) {
		for (int who = 0; who < 2; who++) {
			side_connect(client, server, ends[1]);
			EXCHANGE(ends[0], ends[1], 100);
			EXCHANGE(ends[1], ends[0], 100);
			/* It is held, and must not turn up on the next connection. */
			SUCCEEDS(ASK(ends[who], SEND, .flags = WHARF_TAGGED));
			end_connection(ends[who], ends[!who], ending);
			cr_assert_eq(side_info(ends[!who]).held_messages, 0);
		}
	}
	NO_EVENT(client);
	NO_EVENT(server);
}

static void
check_call_fails(const struct side *listener, enum wharf_status status)
{
	side_call(client, listener, NULL, 0);
	cr_assert_eq(OWN_EVENT(client, REJECTED).status, status);
}

Test(connections, call_fails_without_a_listener_that_has_room)
{
	struct side *waiting[2];
	struct side *acceptor;
	struct side *doomed;
	wharf_peer_t nobody;
	uint64_t calls[2];

	/* One host may have two of its calls. */
	START_LISTENING(.server.endpoint.receive_depth = 4);
	acceptor = BESIDE(server, CONNECTED);
	OK(wharf_peer_insert(client->loop, network_server(99, WHARF_DEFAULT_PORT), NULL, &nobody));
	OK(wharf_connect(client->endpoint, nobody, NULL, 0));
	cr_assert_eq(OWN_EVENT(client, REJECTED).status, WHARF_STATUS_NO_ENDPOINT);
	check_call_fails(BESIDE(server, RELIABLE), WHARF_STATUS_NO_ENDPOINT);
	check_call_fails(acceptor, WHARF_STATUS_NO_ENDPOINT);
	check_call_fails(BESIDE(server, LISTENER, .flags = WHARF_ENDPOINT_RESET),
			 WHARF_STATUS_NO_ENDPOINT);

	doomed = BESIDE(server, LISTENER);
	side_call(client, doomed, NULL, 0);
	calls[0] = OWN_EVENT(doomed, CALL).call;
	side_close_endpoint(doomed);
	cr_assert_eq(OWN_EVENT(client, REJECTED).status, WHARF_STATUS_NO_ENDPOINT);
	REFUSED(wharf_accept(acceptor->endpoint, calls[0], NULL, 0), ENOENT, "call");

	for (int i = 0; i < 2; i++) {
		waiting[i] = BESIDE(client, CONNECTED);
		side_call(waiting[i], server, NULL, 0);
		calls[i] = OWN_EVENT(server, CALL).call;
	}
	check_call_fails(server, WHARF_STATUS_NOT_READY);
	OK(wharf_reject(server->endpoint, calls[1], NULL, 0));
	OWN_EVENT(waiting[1], REJECTED);
	side_connect(client, server, acceptor);

	/* A connection outlives its listener. */
	side_close_endpoint(server);
	OWN_EVENT(waiting[0], REJECTED);
	EXCHANGE(client, acceptor, 8);
}

/* An answer that comes too late finds out that its caller has given up, and disturbs nobody. */
static void
accept_in_vain(uint64_t call)
{
	struct side *acceptor = BESIDE(server, CONNECTED);

	OK(wharf_accept(acceptor->endpoint, call, NULL, 0));
	cr_assert_eq(OWN_EVENT(acceptor, DISCONNECTED).status, WHARF_STATUS_OK);
	IN_ERROR(acceptor);
}

Test(connections, caller_may_give_up)
{
	struct side *acceptor;
	struct side *closing;
	uint64_t calls[3];

	START_LISTENING();
	acceptor = BESIDE(server, CONNECTED);
	for (size_t i = 0; i < RTE_DIM(calls); i++) {
		if (i > 0)
			OK(wharf_shutdown(client->endpoint));
		side_call(client, server, NULL, 0);
		calls[i] = EVENT(server, CALL).call;
	}
	OK(wharf_reject(server->endpoint, calls[0], NULL, 0));
	accept_in_vain(calls[1]);
	NO_EVENT(client);
	OK(wharf_accept(acceptor->endpoint, calls[2], NULL, 0));
	OWN_EVENT(client, CONNECTED);
	OWN_EVENT(acceptor, CONNECTED);
	EXCHANGE(client, acceptor, 8);

	closing = BESIDE(client, CONNECTED);
	side_call(closing, server, NULL, 0);
	calls[0] = EVENT(server, CALL).call;
	side_close_endpoint(closing);
	accept_in_vain(calls[0]);

	side_call(BESIDE(client, CONNECTED), server, NULL, 0);
	calls[0] = EVENT(server, CALL).call;
	side_close(client);
	OWN_EVENT(acceptor, DISCONNECTED);
	EVENTUALLY(side_stats(server).channels == 0);
	REFUSED(wharf_accept(BESIDE(server, CONNECTED)->endpoint, calls[0], NULL, 0), ENOENT,
		"call");
}

Test(connections, end_when_the_peer_is_lost_and_not_when_it_is_idle)
{
	struct side *unanswered;
	struct side *acceptor;
	struct job *receive;

	START_LISTENING(.client.loop.peer_timeout_us = SHORT_TIMEOUT_US,
			.server.loop.flags = WHARF_LOOP_MANUAL);
	acceptor = BESIDE(server, CONNECTED);
	side_connect(client, server, acceptor);
	sides_run_for(SHORT_TIMEOUT_US * 3 / 2);
	NO_EVENT(client);

	side_freeze(server);
	cr_assert_eq(OWN_EVENT(client, DISCONNECTED).status, WHARF_STATUS_TIMEOUT);
	IN_ERROR(client);
	side_thaw(server);
	cr_assert_neq(OWN_EVENT(acceptor, DISCONNECTED).status, WHARF_STATUS_OK);
	IN_ERROR(acceptor);

	side_revive(client);
	side_revive(acceptor);
	unanswered = BESIDE(client, CONNECTED);
	receive = post_receive(unanswered, blank(8), 8);
	side_call(unanswered, server, NULL, 0);
	EVENT(server, CALL);
	side_close(server);
	cr_assert_neq(OWN_EVENT(unanswered, REJECTED).status, WHARF_STATUS_OK);
	cr_assert_not(receive->done);
}

Test(connections, strangers_are_refused)
{
	uint8_t *memory = blank(8);
	struct wharf_remote remote;
	struct side *targets[3];
	struct side *stranger;
	struct job *receive;

	START_LISTENING();
	remote = side_share(server, memory, 8, READ_WRITE);
	stranger = BESIDE(client, RELIABLE);
	targets[0] = BESIDE(server, CONNECTED);
	targets[1] = BESIDE(server, CONNECTED);
	targets[2] = server;
	side_connect(client, server, targets[0]);
	receive = post_receive(targets[0], blank(8), 8);

	for (size_t i = 0; i < RTE_DIM(targets); i++) {
		side_aim(stranger, targets[i]);
		WRONG_KIND(post_send(stranger, noise(8), 8));
		WRONG_KIND(post_send(stranger, noise(PULLED_BYTES), PULLED_BYTES));
		WRONG_KIND(post_write(stranger, noise(8), 8, remote));
		WRONG_KIND(post_read(stranger, blank(8), 8, remote));
	}
	UNTOUCHED(memory, 8);
	RECEIVES(receive, post_send(client, noise(8), 8)->request.buffer, 8);
}

Test(connections, one_listener_takes_many_callers_at_once)
{
	enum {
		CALLERS = 24
	};
	struct side *acceptors[CALLERS] = {0};
	struct side *callers[CALLERS];
	struct side *loops[2];

	START_LISTENING(.spare_loops = 1);
	loops[0] = client;
	loops[1] = side_open(client->device, (struct side_options){0});
	for (uint32_t i = 0; i < CALLERS; i++) {
		callers[i] = BESIDE(loops[i % 2], CONNECTED);
		side_call(callers[i], server, &i, sizeof(i));
	}
	for (uint32_t i = 0; i < 2 * CALLERS; i++) {
		struct wharf_event event;
		uint32_t who;

		EVENTUALLY(side_take_event(server, false, &event));
		if (event.kind == WHARF_EVENT_CONNECTED)
			continue;
		memcpy(&who, event.data, sizeof(who));
		cr_assert(event.kind == WHARF_EVENT_CALL && who < CALLERS && !acceptors[who]);
		acceptors[who] = BESIDE(server, CONNECTED);
		OK(wharf_accept(acceptors[who]->endpoint, event.call, NULL, 0));
	}
	for (uint32_t i = 0; i < CALLERS; i++) {
		EVENT(loops[i % 2], CONNECTED);
		EXCHANGE(callers[i], acceptors[i], 8);
		EXCHANGE(acceptors[i], callers[i], 8);
	}
	cr_assert_eq(side_stats(server).channels, 2);
}
