/* What waits for what: nop, ordered completion, fences, dependencies and relaxed order. */
#include "mail.h"

#define MEMORY_BYTES (512 * KIB)

SUITE(order);

static const enum wharf_op ops[] = {WHARF_OP_SEND, WHARF_OP_WRITE, WHARF_OP_READ, WHARF_OP_ATOMIC,
				    WHARF_OP_NOP};

static uint8_t *memory;
static struct wharf_remote remote;

static void
share_memory(void)
{
	memory = blank(MEMORY_BYTES);
	remote = side_share(server, memory, MEMORY_BYTES, READ_WRITE | WHARF_ACCESS_ATOMIC);
}

/* Any operation, on 8 bytes. A send is untagged, and an atomic swaps in noise. */
static struct job *
post_op(enum wharf_op op, uint32_t flags, size_t offset)
{
	struct wharf_request request = {.op = op, .flags = flags};

	if (op != WHARF_OP_NOP) {
		request.buffer = noise(8);
		request.length = 8;
	}
	if (op != WHARF_OP_NOP && op != WHARF_OP_SEND)
		request.remote = remote_plus(remote, offset);
	if (op == WHARF_OP_ATOMIC)
		request.atomic =
			(struct wharf_atomic){noise(8), NULL, WHARF_ATOMIC_SWAP, WHARF_TYPE_UINT64};
	return post(client, request);
}

static struct job *
post_doomed(uint32_t flags)
{
	return post_op(WHARF_OP_WRITE, flags, MEMORY_BYTES);
}

/* A send that has taken effect, and cannot complete until it is let go. */
static struct job *
post_stuck(uint32_t flags)
{
	return SEND(client, PULLED_BYTES, .flags = WHARF_TAGGED | flags, .match.tag = 1);
}

static void
let_go(const struct job *stuck)
{
	PAIRED(RECEIVE(server, PULLED_BYTES, TAG(1)), stuck);
}

Test(order, nop_moves_nothing_and_is_a_barrier)
{
	uint8_t *source = noise(MEMORY_BYTES);
	struct job *receive;
	struct job *nop;

	START(.server.loop.flags = WHARF_LOOP_MANUAL);
	share_memory();
	receive = RECEIVE(server, 8);
	for (size_t at = 0; at < MEMORY_BYTES; at += 8 * KIB)
		ASK(client, WRITE, .flags = WHARF_RELAXED | WHARF_UNSIGNALLED,
		    .buffer = source + at, .length = 8 * KIB, .remote = remote_plus(remote, at));
	SUCCEEDS(ASK(client, NOP));
	SAME(memory, source, MEMORY_BYTES);

	side_freeze(server);
	nop = ASK(client, NOP);
	WAITS(nop);
	side_thaw(server);
	SUCCEEDS(nop);
	PAIRED(receive, SEND(client, 8));
	cr_assert_eq(server->unasked.count, 0);

	side_close_endpoint(server);
	ENDS(ASK(client, NOP), NO_ENDPOINT);
}

Test(order, ordered_completion_follows_earlier_ones_at_the_sender)
{
	struct job *jobs[RTE_DIM(ops) + 3];
	struct job *cancelled;
	struct side *neighbour;

	START();
	share_memory();
	jobs[0] = post_stuck(0);
	for (size_t i = 0; i < RTE_DIM(ops); i++)
		jobs[1 + i] = post_op(ops[i], WHARF_ORDERED_COMPLETION, 8 * i);
	jobs[RTE_DIM(ops) + 1] = post_doomed(WHARF_ORDERED_COMPLETION);
	post_doomed(WHARF_FIRST);
	jobs[RTE_DIM(ops) + 2] =
		post_op(WHARF_OP_NOP, WHARF_ORDERED_COMPLETION | WHARF_DEPENDENT, 0);

	/* Only their completions wait: they take effect, and later requests complete. */
	SUCCEEDS(post_op(WHARF_OP_READ, 0, 0));
	SAME(memory + 8, jobs[2]->request.buffer, 8);
	cr_assert_eq(side_info(server).held_messages, 2);
	cr_assert_eq(client->pending, RTE_DIM(jobs));

	/* Nor does one wait that is cancelled, or is for another peer. */
	side_freeze(client);
	cancelled = post_stuck(WHARF_ORDERED_COMPLETION);
	OK(wharf_cancel(client->endpoint, cancelled));
	side_thaw(client);
	ENDS(cancelled, CANCELLED);
	neighbour = BESIDE(server, RELIABLE);
	side_aim(client, neighbour);
	SUCCEEDS(post_op(WHARF_OP_NOP, WHARF_ORDERED_COMPLETION, 0));
	cr_assert_eq(client->pending, RTE_DIM(jobs));

	let_go(jobs[0]);
	ENDS(jobs[RTE_DIM(ops) + 1], REMOTE_ACCESS);
	ENDS(jobs[RTE_DIM(ops) + 2], DEPENDENCY);
	for (size_t i = 0; i <= RTE_DIM(ops); i++)
		SUCCEEDS(jobs[i]);
	for (size_t i = 1; i < RTE_DIM(jobs); i++)
		cr_assert_lt(jobs[i - 1]->turn, jobs[i]->turn);
}

Test(order, ordered_completion_follows_matched_messages_at_the_receiver)
{
	struct job *receives[3];
	struct job *sends[3];

	START(.client.loop.flags = WHARF_LOOP_MANUAL);
	share_memory();
	sends[0] = post_stuck(0);
	/* One that is not matched holds nothing back. */
	receives[1] = RECEIVE(server, 8);
	post_op(WHARF_OP_SEND, WHARF_ORDERED_COMPLETION, 0);
	SUCCEEDS(receives[1]);

	/* A frozen sender leaves the first matched, and waiting for its bytes. */
	sends[1] = post_op(WHARF_OP_SEND, WHARF_ORDERED_COMPLETION, 0);
	sends[2] = post_op(WHARF_OP_SEND, 0, 0);
	SETTLE(client);
	side_freeze(client);
	receives[0] = RECEIVE(server, PULLED_BYTES, TAG(1));
	receives[1] = RECEIVE(server, 8);
	receives[2] = RECEIVE(server, 8);
	SUCCEEDS(receives[2]);
	WAITS(receives[1]);
	side_thaw(client);
	for (size_t i = 0; i < RTE_DIM(sends); i++)
		PAIRED(receives[i], sends[i]);
	cr_assert_lt(receives[0]->turn, receives[1]->turn);

	/* The same when the receives came first, and for a write's immediate. */
	receives[0] = RECEIVE(server, MIB);
	receives[1] = RECEIVE(server, 8);
	SEND(client, MIB);
	post_op(WHARF_OP_WRITE, WHARF_IMMEDIATE | WHARF_ORDERED_COMPLETION, 0);
	post_op(WHARF_OP_SEND, WHARF_ORDERED_COMPLETION, 0);
	UNASKED(server, WRITTEN);
	cr_assert(receives[0]->done);
	SUCCEEDS(receives[1]);
	cr_assert_lt(receives[0]->turn, receives[1]->turn);
}

/* Writes on what `op` fetches. Were they not held back, they would leave before it has come. */
static void
forward(enum wharf_op op)
{
	uint8_t *original = noise(8);
	struct job *fetch;
	struct job *later;

	SUCCEEDS(post_write(client, original, 8, remote));
	side_freeze(server);
	fetch = post_op(op, 0, 0);
	ASK(client, WRITE, .flags = WHARF_FENCE, .buffer = fetch->request.buffer, .length = 8,
	    .remote = remote_plus(remote, 8));
	later = post_write(client, fetch->request.buffer, 8, remote_plus(remote, 16));
	WAITS(later);
	side_thaw(server);
	SUCCEEDS(later);
	SAME(memory + 8, original, 8);
	SAME(memory + 16, original, 8);
}

Test(order, fence_waits_for_reads_and_atomics_alone)
{
	uint8_t *copy = zeroed(MEMORY_BYTES);
	struct job *write;
	struct job *stuck;

	START(.server.loop.flags = WHARF_LOOP_MANUAL);
	share_memory();
	stuck = post_stuck(0);

	/* A read does not see a later write that is fenced. */
	post_read(client, copy, MEMORY_BYTES, remote);
	write = post_op(WHARF_OP_WRITE, WHARF_FENCE, MEMORY_BYTES - 8);
	SUCCEEDS(write);
	UNTOUCHED(copy, MEMORY_BYTES);
	SAME(memory + MEMORY_BYTES - 8, write->request.buffer, 8);

	forward(WHARF_OP_READ);
	forward(WHARF_OP_ATOMIC);

	/* A read that fails has ended too. */
	post_op(WHARF_OP_READ, 0, MEMORY_BYTES);
	SUCCEEDS(post_op(WHARF_OP_NOP, WHARF_FENCE, 0));
	let_go(stuck);
}

Test(order, barrier_waits_for_all_that_is_earlier_however_it_ends)
{
	START();
	share_memory();
	for (size_t cancels = 0; cancels <= 1; cancels++) {
		const size_t offset = 16 * cancels;
		struct job *stuck = post_stuck(0);
		struct job *barrier = post_op(WHARF_OP_WRITE, WHARF_BARRIER, offset);
		struct job *later = post_op(WHARF_OP_WRITE, WHARF_UNORDERED, offset + 8);

		EVENTUALLY(side_info(server).held_messages == 1);
		WAITS(barrier);
		UNTOUCHED(memory + offset, 16);
		if (cancels)
			OK(wharf_cancel(client->endpoint, stuck));
		else
			let_go(stuck);
		SUCCEEDS(barrier);
		SUCCEEDS(later);
		cr_assert_lt(stuck->turn, barrier->turn);
	}
}

static void
check_dependents_fail(void)
{
	struct job *jobs[RTE_DIM(ops)];

	for (size_t i = 0; i < RTE_DIM(ops); i++)
		jobs[i] = post_op(ops[i], WHARF_DEPENDENT, 0);
	SETTLE(client);
	for (size_t i = 0; i < RTE_DIM(ops); i++)
		cr_assert_eq(ENDS(jobs[i], DEPENDENCY).effect, WHARF_EFFECT_NONE);
	UNTOUCHED(memory, 8);
	cr_assert_eq(side_info(server).held_messages, 0);
}

/* Each link of a chain depends on the one before. Number `broken` fails, if there is one. */
static void
run_chain(size_t broken)
{
	struct job *links[4];

	for (size_t i = 0; i < RTE_DIM(links); i++)
		links[i] = post_op(WHARF_OP_WRITE, WHARF_FIRST | (i > 0 ? WHARF_DEPENDENT : 0),
				   i == broken ? MEMORY_BYTES : 8);
	for (size_t i = 0; i < RTE_DIM(links); i++)
		job_check_status(HERE, links[i],
				 i < broken  ? WHARF_STATUS_OK :
				 i == broken ? WHARF_STATUS_REMOTE_ACCESS :
					       WHARF_STATUS_DEPENDENCY);
	SAME(memory + 8, links[broken - 1]->request.buffer, 8);
}

Test(order, dependent_runs_only_if_its_prerequisite_succeeded)
{
	struct job *jobs[RTE_DIM(ops)];
	struct job *first;
	struct job *later;

	START();
	share_memory();

	/* The prerequisite fails after they are posted, or did so before. */
	first = post_doomed(WHARF_FIRST);
	check_dependents_fail();
	ENDS(first, REMOTE_ACCESS);
	check_dependents_fail();
	for (size_t broken = 1; broken <= 4; broken++)
		run_chain(broken);

	/* Only the last that is marked counts, whatever becomes of others. */
	post_doomed(WHARF_FIRST);
	first = post_stuck(WHARF_FIRST);
	ENDS(post_doomed(0), REMOTE_ACCESS);
	for (size_t i = 0; i < RTE_DIM(ops); i++)
		jobs[i] = post_op(ops[i], WHARF_DEPENDENT, 0);
	later = post_op(WHARF_OP_WRITE, 0, 0);
	/* They keep the prerequisite that they had when they were posted. */
	post_doomed(WHARF_FIRST);
	WAITS(later);
	cr_assert_eq(side_info(server).held_messages, 1);
	UNTOUCHED(memory, 8);

	let_go(first);
	for (size_t i = 0; i < RTE_DIM(ops); i++)
		SUCCEEDS(jobs[i]);
	SUCCEEDS(later);
	SAME(memory, later->request.buffer, 8);
}

Test(order, prerequisite_may_be_to_another_peer)
{
	struct side *other;
	struct job *dependent;
	struct job *first;
	wharf_peer_t far;

	START(.spare_loops = 1, .client.loop.peer_timeout_us = SHORT_TIMEOUT_US);
	share_memory();
	other = side_open(server->device, (struct side_options){.loop.listen = ":7500"});
	OK(wharf_peer_insert(client->loop, network_server(0, 7500), NULL, &far));

	first = SEND(client, PULLED_BYTES, .flags = WHARF_FIRST, .peer = far);
	dependent = post_op(WHARF_OP_WRITE, WHARF_DEPENDENT, 8);
	WAITS(dependent);
	PAIRED(RECEIVE(other, PULLED_BYTES), first);
	SUCCEEDS(dependent);

	first = SEND(client, PULLED_BYTES, .flags = WHARF_FIRST, .peer = far);
	dependent = post_op(WHARF_OP_WRITE, WHARF_DEPENDENT, 0);
	OK(wharf_cancel(client->endpoint, first));
	ENDS(dependent, DEPENDENCY);

	/* Nobody listens there. */
	OK(wharf_peer_insert(client->loop, network_server(0, 7501), NULL, &far));
	first = SEND(client, 8, .flags = WHARF_FIRST, .peer = far);
	check_dependents_fail();
	ENDS(first, TIMEOUT);
}

/* Sends, writes and adds, which take the two orders in turn. Returns how many passed another. */
static uint64_t
run_mixture(uint32_t even, uint32_t odd)
{
	static const uint64_t one = 1;
	const size_t length = 2 * KIB;
	const uint64_t passed = side_stats(server).passed;
	uint64_t *sum = memset(memory, 0, sizeof(*sum));
	struct job *writes[40];
	struct job *sends[RTE_DIM(writes)];
	size_t posted = 0;

	for (size_t i = 0; i < RTE_DIM(writes); i++) {
		writes[i] = ASK(client, WRITE, .flags = posted++ % 2 ? odd : even,
				.buffer = noise(length), .length = length,
				.remote = remote_plus(remote, (i + 1) * length));
		sends[i] = SEND(client, length, .match.tag = i,
				.flags = WHARF_TAGGED | (posted++ % 2 ? odd : even));
		ASK(client, ATOMIC, .flags = posted++ % 2 ? odd : even, .length = sizeof(one),
		    .remote = remote, .atomic = {&one, NULL, WHARF_ATOMIC_ADD, WHARF_TYPE_UINT64});
	}
	EVENTUALLY(client->pending == 0);
	for (size_t i = 0; i < RTE_DIM(writes); i++) {
		SUCCEEDS(writes[i]);
		SAME(memory + (i + 1) * length, writes[i]->request.buffer, length);
		PAIRED(RECEIVE(server, length, TAG(i)), sends[i]);
	}
	cr_assert_eq(side_info(server).held_messages, 0);
	cr_assert_eq(*sum, RTE_DIM(writes));
	return side_stats(server).passed - passed;
}

/* Every fourth message asks for an ordered completion, and gets it at both ends. */
static void
complete_in_order(uint32_t order)
{
	struct job *receives[60];
	struct job *sends[RTE_DIM(receives)];

	for (size_t i = 0; i < RTE_DIM(receives); i++)
		receives[i] = RECEIVE(server, KIB, TAG(i));
	cr_assert_eq(side_info(server).receives_waiting, RTE_DIM(receives));
	for (size_t i = 0; i < RTE_DIM(sends); i++)
		sends[i] = SEND(client, KIB, .match.tag = i,
				.flags = WHARF_TAGGED | order |
					 (i % 4 == 3 ? WHARF_ORDERED_COMPLETION : 0));
	for (size_t i = 0; i < RTE_DIM(sends); i++) {
		PAIRED(receives[i], sends[i]);
		for (size_t earlier = 0; earlier < i && i % 4 == 3; earlier++) {
			cr_assert_lt(sends[earlier]->turn, sends[i]->turn);
			cr_assert_lt(receives[earlier]->turn, receives[i]->turn);
		}
	}
}

Test(order, only_relaxed_and_unordered_requests_pass_a_lost_one)
{
	START(.server_keys = "loss=10%,dup=10%,reorder=10%,seed=3");
	share_memory();
	cr_assert_eq(run_mixture(0, 0), 0);
	cr_assert_eq(run_mixture(0, WHARF_RELAXED), 0);
	cr_assert_gt(run_mixture(WHARF_RELAXED, WHARF_RELAXED), 0);
	cr_assert_gt(run_mixture(0, WHARF_UNORDERED), 0);
	cr_assert_gt(run_mixture(WHARF_UNORDERED, WHARF_UNORDERED), 0);
	complete_in_order(WHARF_RELAXED);
	complete_in_order(WHARF_UNORDERED);
}

Test(order, invalidation_does_not_break_an_earlier_read)
{
	const size_t length = MIB;
	uint8_t *bytes = noise(length);
	struct wharf_remote shared;
	struct job *read;
	struct job *send;

	START();
	shared = side_share(server, bytes, length, WHARF_ACCESS_READ | WHARF_ACCESS_INVALIDATE);
	read = post_read(client, blank(length), length, shared);
	send = SEND(client, 8, .flags = WHARF_INVALIDATE, .remote = shared);
	PAIRED(RECEIVE(server, 8), send);
	RECEIVES(read, bytes, length);
}

Test(order, dependent_fails_without_waiting_for_its_peer)
{
	struct wharf_address nobody;
	struct job *dependent;
	struct job *first;

	START(.client.loop.peer_timeout_us = WHARF_FOREVER);
	first = SEND(client, PULLED_BYTES, .flags = WHARF_FIRST);
	nobody = wharf_endpoint_address(server->endpoint);
	nobody.port++;
	OK(wharf_peer_insert_address(client->loop, &nobody, NULL, &client->peer));
	dependent = SEND(client, 8, .flags = WHARF_DEPENDENT);
	WAITS(dependent);
	OK(wharf_cancel(client->endpoint, first));
	ENDS(dependent, DEPENDENCY);
}
