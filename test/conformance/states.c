/* An endpoint's states: suspending, going into error, flushing and resetting. */
#include "mail.h"

#define START_FREEZABLE(...) START(.server.loop.flags = WHARF_LOOP_MANUAL, __VA_ARGS__)

SUITE(states);

static bool
is_arrow(enum wharf_state from, enum wharf_state to)
{
	switch (to) {
	case WHARF_STATE_RESET:
		return from == WHARF_STATE_ERROR;
	case WHARF_STATE_READY:
		return from == WHARF_STATE_RESET || from == WHARF_STATE_SUSPENDED;
	case WHARF_STATE_SUSPENDED:
		return from == WHARF_STATE_READY;
	default:
		return from == WHARF_STATE_READY || from == WHARF_STATE_SUSPENDED;
	}
}

/* Checks what entering the state reports. */
static void
enter(struct side *side, enum wharf_state state)
{
	OK(wharf_endpoint_set_state(side->endpoint, state));
	if (state == WHARF_STATE_ERROR) {
		IN_ERROR(side);
	} else if (state == WHARF_STATE_SUSPENDED) {
		UNASKED(side, SUSPENDED);
		OWN_EVENT(side, SUSPENDED);
	}
}

Test(states, only_the_arrows_can_be_taken)
{
	START();
	cr_assert_eq(side_info(client).state, WHARF_STATE_READY);
	for (enum wharf_state from = WHARF_STATE_RESET; from <= WHARF_STATE_ERROR; from++) {
		for (enum wharf_state to = WHARF_STATE_RESET; to <= WHARF_STATE_ERROR; to++) {
			struct side *side = BESIDE(client, RELIABLE, .flags = WHARF_ENDPOINT_RESET);

			for (enum wharf_state next = WHARF_STATE_READY; next <= from; next++)
				enter(side, next);
			if (is_arrow(from, to))
				enter(side, to);
			else if (from == to)
				OK(wharf_endpoint_set_state(side->endpoint, to));
			else
				REFUSED(wharf_endpoint_set_state(side->endpoint, to), EINVAL,
					"cannot become");
			cr_assert_eq(side_info(side).state, is_arrow(from, to) ? to : from);
			sides_turn();
			cr_assert_eq(side->unasked.count, side->unasked_seen);
		}
	}
	NO_EVENT(client);
}

Test(states, reset_takes_receives_and_nothing_else)
{
	uint8_t *memory = blank(8);
	struct job *receive;

	START(.server.endpoint.flags = WHARF_ENDPOINT_RESET);
	receive = post_receive(server, blank(8), 8);
	ENDS(post_send(client, noise(8), 8), NO_ENDPOINT);
	ENDS(post_write(client, noise(8), 8, side_share(server, memory, 8, READ_WRITE)),
	     NO_ENDPOINT);
	UNTOUCHED(memory, 8);
	side_aim(server, client);
	REFUSED(wharf_send(server->endpoint, server->peer, NULL, 0, NULL), EPIPE, "reset");

	SET_STATE(server, READY);
	RECEIVES(receive, post_send(client, noise(8), 8)->request.buffer, 8);
	EXCHANGE(server, client, 8);
}

/* Posts a request that has certainly started, and cannot complete until the server thaws. */
static struct job *
post_stuck(struct wharf_request request)
{
	uint64_t sent = side_stats(client).packets_sent;
	struct job *job;

	side_freeze(server);
	job = post(client, request);
	EVENTUALLY(side_stats(client).packets_sent > sent);
	sides_run_for(A_WHILE_US);
	return job;
}

#define STUCK(operation, ...)                                                                      \
	post_stuck((struct wharf_request){.op = WHARF_OP_##operation, __VA_ARGS__})

static void
check_suspends_after(const struct job *last)
{
	NO_EVENT(client);
	cr_assert_eq(client->unasked.count, client->unasked_seen);
	side_thaw(server);
	UNASKED(client, SUSPENDED);
	cr_assert(last->done && last->turn < client->unasked_turn);
	OWN_EVENT(client, SUSPENDED);
	cr_assert_eq(side_info(client).state, WHARF_STATE_SUSPENDED);
}

Test(states, suspended_drains_then_waits_and_resumes_in_order)
{
	uint8_t *memory = blank(PULLED_BYTES);
	uint8_t *source = noise(PULLED_BYTES);
	struct job *waiting[3];
	struct job *started;

	START_FREEZABLE();
	server->peer = EXCHANGE(client, server, 8).peer;
	started = STUCK(WRITE, .buffer = source, .length = PULLED_BYTES,
			.remote = side_share(server, memory, PULLED_BYTES, READ_WRITE));
	SET_STATE(client, SUSPENDED);
	for (size_t i = 0; i < RTE_DIM(waiting); i++)
		waiting[i] = post_send(client, noise(100), 100);
	check_suspends_after(started);
	SUCCEEDS(started);
	SAME(memory, source, PULLED_BYTES);

	EXCHANGE(server, client, PULLED_BYTES);
	SUCCEEDS(post_write(server, source, 8, side_share(client, blank(8), 8, READ_WRITE)));
	cr_assert(client->pending == RTE_DIM(waiting) && side_stats(server).messages_held == 0);

	SET_STATE(client, READY);
	for (size_t i = 0; i < RTE_DIM(waiting); i++) {
		RECEIVES(post_receive(server, blank(100), 100), waiting[i]->request.buffer, 100);
		SUCCEEDS(waiting[i]);
	}
}

static void
flush(struct side *side, unsigned int most, int expected)
{
	struct wharf_completion completions[8];

	cr_assert_eq(wharf_endpoint_flush(side->endpoint, completions, most), expected);
	for (int i = 0; i < expected; i++) {
		cr_assert(completions[i].status == WHARF_STATUS_UNHANDLED &&
			  completions[i].effect == WHARF_EFFECT_NONE);
		job_file(&completions[i]);
	}
}

Test(states, failure_suspends_only_an_endpoint_that_asked)
{
	struct wharf_remote wrong = {.key = 1};
	struct side *neighbour;
	struct side *usual;
	struct job *waiting[2];
	struct job *started;

	START_FREEZABLE(.client.endpoint.flags = WHARF_ENDPOINT_SUSPEND_ON_ERROR);
	usual = BESIDE(client, RELIABLE);
	ENDS(post_write(usual, noise(8), 8, wrong), REMOTE_ACCESS);
	EXCHANGE(usual, server, 8);

	/* Neither a cancelled request nor a failed receive counts. */
	started = post_send(client, noise(PULLED_BYTES), PULLED_BYTES);
	OK(wharf_cancel(client->endpoint, started));
	ENDS(started, CANCELLED);
	side_aim(server, client);
	post_send(server, noise(8), 8);
	ENDS(post_receive(client, blank(4), 4), TRUNCATED);
	cr_assert_eq(side_info(client).state, WHARF_STATE_READY);

	/* This one stays in flight until it is received. */
	neighbour = BESIDE(server, RELIABLE);
	side_aim(client, neighbour);
	started = post_send(client, noise(PULLED_BYTES), PULLED_BYTES);
	ENDS(post_write(client, noise(8), 8, wrong), REMOTE_ACCESS);
	waiting[0] = post_send(client, noise(8), 8);
	waiting[1] = post_send(client, noise(8), 8);
	side_freeze(server);
	post_receive(neighbour, blank(PULLED_BYTES), PULLED_BYTES);
	check_suspends_after(started);
	SUCCEEDS(started);
	cr_assert_eq(side_info(neighbour).held_messages, 0);

	flush(client, 1, 1);
	cr_assert(waiting[0]->done && !waiting[1]->done);
	SET_STATE(client, READY);
	RECEIVES(post_receive(neighbour, blank(8), 8), waiting[1]->request.buffer, 8);
}

Test(states, error_flushes_what_started_and_hands_back_the_rest)
{
	uint8_t *copy = blank(8);
	struct job *unstarted[7];
	struct job *flushed[2];

	START_FREEZABLE();
	server->peer = EXCHANGE(client, server, 8).peer;
	SUCCEEDS(post_send(server, noise(8), 8));
	flushed[0] = ASK(client, RECEIVE, .flags = WHARF_TAGGED);
	flushed[1] = STUCK(READ, .buffer = copy, .length = 8,
			   .remote = side_share(server, noise(8), 8, READ_WRITE));
	for (size_t i = 0; i < RTE_DIM(unstarted); i++)
		unstarted[i] = ASK(client, SEND, .buffer = noise(100), .length = 100,
				   .flags = i == 0 ? WHARF_FENCE : 0);
	SET_STATE(client, ERROR);
	IN_ERROR(client);
	for (size_t i = 0; i < RTE_DIM(flushed); i++) {
		cr_assert(flushed[i]->done && flushed[i]->turn < client->unasked_turn);
		ENDS(flushed[i], FLUSHED);
	}
	cr_assert_eq(side_info(client).held_messages, 0);
	REFUSED(wharf_send(client->endpoint, client->peer, NULL, 0, NULL), EPIPE, "error");
	REFUSED(wharf_receive(client->endpoint, NULL, 0, NULL), EPIPE, "error");
	side_thaw(server);
	ENDS(post_send(server, NULL, 0), NO_ENDPOINT);
	cr_assert_eq(client->pending, RTE_DIM(unstarted));

	flush(client, 0, 0);
	flush(client, 2, 2);
	flush(client, 3, 3);
	cr_assert_eq(client->pending, 2);
	side_revive(client);
	for (size_t i = 0; i < RTE_DIM(unstarted); i++) {
		cr_assert_eq(ENDS(unstarted[i], UNHANDLED).effect, WHARF_EFFECT_NONE);
		cr_assert(i == 0 || unstarted[i - 1]->turn < unstarted[i]->turn);
		post(client, unstarted[i]->request);
	}
	for (size_t i = 0; i < RTE_DIM(unstarted); i++)
		RECEIVES(post_receive(server, blank(100), 100), unstarted[i]->request.buffer, 100);
	EXCHANGE(client, server, 8);
	EXCHANGE(server, client, 8);
	UNTOUCHED(copy, 8);
}

Test(states, flush_takes_each_peers_requests_in_order_and_frees_their_room)
{
	struct side *targets[2];
	struct job *jobs[6];

	START(.client = {.cq.depth = RTE_DIM(jobs), .endpoint.send_depth = RTE_DIM(jobs)});
	targets[0] = server;
	targets[1] = BESIDE(server, RELIABLE);
	for (int round = 0; round < 2; round++) {
		enter(client, WHARF_STATE_SUSPENDED);
		for (size_t i = 0; i < RTE_DIM(jobs); i++) {
			side_aim(client, targets[i % 2]);
			jobs[i] = ASK(client, SEND, .flags = i == 3 ? WHARF_UNSIGNALLED : 0);
		}
		if (round == 1)
			enter(client, WHARF_STATE_ERROR);
		flush(client, 8, RTE_DIM(jobs));
		flush(client, 8, 0);
		for (size_t i = 2; i < RTE_DIM(jobs); i++)
			cr_assert_lt(jobs[i - 2]->turn, jobs[i]->turn);
		if (round == 1)
			enter(client, WHARF_STATE_RESET);
		enter(client, WHARF_STATE_READY);
		EXCHANGE(client, targets[1], 8);
	}
	cr_assert_eq(side_stats(server).messages_held, 0);
}

Test(states, error_stops_a_peers_write_or_read_under_way)
{
	const size_t length = 16 * MIB;
	uint8_t *source = noise(length);

	START(.server.loop.flags = WHARF_LOOP_MANUAL, .client.loop.flags = WHARF_LOOP_MANUAL);
	/* Off their lcores, so that bytes move only when the test runs them. */
	OK(wharf_loop_move(server->loop, NULL));
	OK(wharf_loop_move(client->loop, NULL));
	for (int read = 0; read <= 1; read++) {
		uint8_t *target = blank(length);
		struct wharf_remote remote =
			side_share(server, read ? source : target, length, READ_WRITE);
		struct job *job;

		job = read ? post_read(client, target, length, remote) :
			     post_write(client, source, length, remote);
		EVENTUALLY(memcmp(target, source, 8) == 0);
		SET_STATE(server, ERROR);
		IN_ERROR(server);
		cr_assert_eq(ENDS(job, NO_ENDPOINT).effect, WHARF_EFFECT_UNKNOWN);
		UNTOUCHED(target + length - 8, 8);
		side_revive(server);
	}
}
