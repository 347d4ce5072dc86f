/* Taking requests back: one, or all that name a peer. */
#include "mail.h"

#define CANCEL(job, effect) cancel(HERE, job, WHARF_EFFECT_##effect)

SUITE(cancel);

/* Only the job's own queue is polled, so the completion cannot have waited for the peer. */
static void
check_cancelled(const char *where, const struct job *job, enum wharf_effect effect)
{
	while (jobs_collect(job->side->cq) > 0)
		continue;
	if (!job->done)
		check_fail(where, "op %u was cancelled, and has not ended", job->request.op);
	if (job_check_status(where, job, WHARF_STATUS_CANCELLED).effect != effect)
		check_fail(where, "op %u has effect %u, not %u", job->request.op,
			   job->completion.effect, effect);
}

static void
cancel(const char *where, struct job *job, enum wharf_effect effect)
{
	OK(wharf_cancel(job->side->endpoint, job));
	check_cancelled(where, job, effect);
	REFUSED(wharf_cancel(job->side->endpoint, job), ENOENT, "context");
}

/* The middle one of three alike goes, and its neighbours take the messages. */
static void
cancel_receive(struct wharf_request request)
{
	struct job *receives[3];

	request.op = WHARF_OP_RECEIVE;
	request.length = 8;
	for (size_t i = 0; i < RTE_DIM(receives); i++) {
		request.buffer = blank(8);
		receives[i] = post(server, request);
	}
	CANCEL(receives[1], NONE);
	for (size_t i = 0; i < RTE_DIM(receives); i += 2)
		PAIRED(receives[i], SEND(client, 8, .flags = request.flags & WHARF_TAGGED,
					 .match.tag = request.match.tag));
	UNTOUCHED(receives[1]->request.buffer, 8);
}

Test(cancel, receive_of_any_sort_until_a_message_has_matched_it)
{
	struct wharf_completion completion;
	struct job *receive;
	struct job *send;

	START(.client.loop.flags = WHARF_LOOP_MANUAL);
	for (int directed = 0; directed < 2; directed++) {
		wharf_peer_t peer = directed ? mail_handle(client) : WHARF_PEER_ANY;

		cancel_receive((struct wharf_request){.peer = peer});
		cancel_receive((struct wharf_request){.peer = peer, TAG(7)});
		cancel_receive((struct wharf_request){.peer = peer, TAG(7), .match.ignore = 3});
		cancel_receive((struct wharf_request){.peer = peer, .flags = WHARF_MULTI});
	}
	CANCEL(RECEIVE(server, 8, .flags = WHARF_UNSIGNALLED), NONE);

	/* Of two with one context, each call takes one. */
	for (int i = 0; i < 2; i++)
		OK(wharf_receive(server->endpoint, NULL, 0, NULL));
	for (int left = 1; left >= 0; left--) {
		OK(wharf_cancel(server->endpoint, NULL));
		cr_assert_eq(wharf_cq_poll(server->cq, &completion, 1), 1);
		cr_assert_eq(side_info(server).receives_waiting, (uint32_t)left);
	}

	send = SEND(client, PULLED_BYTES);
	SETTLE(client);
	side_freeze(client);
	receive = RECEIVE(server, PULLED_BYTES);
	REFUSED(wharf_cancel(server->endpoint, receive), ENOENT, "context");
	side_thaw(client);
	PAIRED(receive, send);
}

Test(cancel, request_that_has_not_left_has_no_effect)
{
	uint8_t *memory = blank(8);
	uint8_t *copy = blank(8);
	struct wharf_remote remote;
	struct job *victims[6];
	struct job *kept[2];

	/* Nothing leaves until there is a channel, and a frozen peer opens none. */
	START(.server.loop.flags = WHARF_LOOP_MANUAL);
	remote = side_share(server, memory, 8, READ_WRITE | WHARF_ACCESS_ATOMIC);
	side_freeze(server);
	victims[0] = SEND(client, 8);
	kept[0] = SEND(client, 8);
	victims[1] = SEND(client, PULLED_BYTES);
	victims[2] = post_write(client, noise(8), 8, remote);
	victims[3] = post_read(client, copy, 8, remote);
	victims[4] = ASK(client, ATOMIC, .length = 8, .remote = remote,
			 .atomic = {noise(8), NULL, WHARF_ATOMIC_SWAP, WHARF_TYPE_UINT64});
	kept[1] = SEND(client, 8);
	victims[5] = ASK(client, NOP);
	for (size_t i = 0; i < RTE_DIM(victims); i++)
		CANCEL(victims[i], NONE);

	side_thaw(server);
	PAIRED(RECEIVE(server, 8), kept[0]);
	PAIRED(RECEIVE(server, 8), kept[1]);
	SETTLE(client);
	cr_assert_eq(side_info(server).held_messages, 0);
	UNTOUCHED(memory, 8);
	UNTOUCHED(copy, 8);
}

/* Cancels a request whose first packets have gone to a peer that is not listening. */
static void
cancel_in_flight(struct wharf_request request)
{
	struct job *job;
	struct job *later;

	SETTLE(client);
	side_freeze(server);
	side_freeze(client);
	job = post(client, request);
	OK(wharf_loop_flush(client->loop));
	side_thaw(client);
	later = SEND(client, 8, TAG(7));
	/* A read has no effect until some of its bytes have come. */
	cancel(HERE, job, request.op == WHARF_OP_READ ? WHARF_EFFECT_NONE : WHARF_EFFECT_UNKNOWN);

	/* The buffer is the caller's again: neither filled, nor sent from. */
	memset(request.buffer, BLANK, request.length);
	side_thaw(server);
	PAIRED(RECEIVE(server, 8, TAG(7)), later);
	EVENTUALLY(side_stats(server).transfers + side_stats(client).transfers == 0);
	UNTOUCHED(request.buffer, request.length);
}

Test(cancel, request_that_has_left_gives_its_buffer_back_and_later_ones_go_on)
{
	/* The longer is more than a channel has in flight at once. */
	static const size_t lengths[] = {8, 2 * MIB};
	uint8_t *memory = zeroed(2 * MIB);
	struct wharf_remote remote;
	struct job *receive;
	struct job *send;

	START(.server.loop.flags = WHARF_LOOP_MANUAL, .client.loop.flags = WHARF_LOOP_MANUAL);
	remote = side_share(server, memory, 2 * MIB, READ_WRITE);
	for (size_t i = 0; i < 2 * RTE_DIM(lengths); i++)
		cancel_in_flight(
			(struct wharf_request){.op = i % 2 ? WHARF_OP_READ : WHARF_OP_WRITE,
					       .buffer = zeroed(lengths[i / 2]),
					       .length = lengths[i / 2],
					       .remote = remote});
	cr_assert_null(memchr(memory, BLANK, 2 * MIB));

	/* An envelope is withdrawn, whether it is on its way or held. */
	cancel_in_flight((struct wharf_request){
		.op = WHARF_OP_SEND, .buffer = noise(PULLED_BYTES), .length = PULLED_BYTES});
	send = SEND(client, PULLED_BYTES);
	SETTLE(client);
	CANCEL(send, UNKNOWN);
	EVENTUALLY(side_info(server).held_messages == 0);

	/* A receive that has begun to pull it learns of that. */
	send = SEND(client, 2 * MIB);
	SETTLE(client);
	side_freeze(client);
	receive = RECEIVE(server, 2 * MIB);
	cr_assert_eq(side_info(server).receives_waiting, 0);
	CANCEL(send, UNKNOWN);
	side_thaw(client);
	ENDS(receive, CANCELLED);

	cancel_in_flight((struct wharf_request){
		.op = WHARF_OP_SEND, .buffer = noise(EAGER_BYTES), .length = EAGER_BYTES});
}

Test(cancel, cancelled_write_never_lands_after_a_later_one)
{
	static const uint32_t orders[] = {0, WHARF_RELAXED, WHARF_UNORDERED};
	const size_t rounds = 60;
	const size_t length = 4 * KIB;
	uint8_t *memory = blank(rounds * length);
	uint8_t *wanted = noise(rounds * length);
	struct wharf_remote remote;

	START(.server_keys = "loss=5%,dup=20%,reorder=30%,seed=5",
	      .server.loop.flags = WHARF_LOOP_MANUAL);
	remote = side_share(server, memory, rounds * length, READ_WRITE);
	for (size_t i = 0; i < rounds; i++) {
		struct wharf_request write = {.op = WHARF_OP_WRITE,
					      .flags = orders[i % RTE_DIM(orders)],
					      .buffer = noise(length),
					      .length = length,
					      .remote = remote_plus(remote, i * length)};
		struct job *victim;
		struct job *later;

		SETTLE(client);
		/* Its answer must not come before the cancel does. */
		side_freeze(server);
		victim = post(client, write);
		OK(wharf_loop_flush(client->loop));
		OK(wharf_cancel(client->endpoint, victim));
		write.buffer = wanted + i * length;
		later = post(client, write);
		side_thaw(server);
		SUCCEEDS(later);
	}
	sides_run_for(A_WHILE_US);
	SETTLE(client);
	SAME(memory, wanted, rounds * length);
}

Test(cancel, all_that_name_one_peer_and_no_others)
{
	struct wharf_remote remote;
	struct job *victims[5];
	struct job *spared[4];
	struct side *neighbour;
	struct side *twin;
	wharf_peer_t target;

	START(.server.loop.flags = WHARF_LOOP_MANUAL);
	remote = side_share(server, blank(8), 8, READ_WRITE);
	neighbour = BESIDE(server, RELIABLE);
	twin = BESIDE(client, RELIABLE);
	target = client->peer;
	cr_assert_eq(wharf_cancel_peer(client->endpoint, target), 0);

	side_freeze(server);
	victims[0] = SEND(client, PULLED_BYTES);
	victims[1] = post_write(client, noise(8), 8, remote);
	victims[2] = post_read(client, blank(8), 8, remote);
	victims[3] = RECEIVE(client, 8, .peer = target);
	victims[4] = RECEIVE(client, 8, .peer = target, TAG(7));
	side_aim(client, neighbour);
	spared[0] = SEND(client, 8);
	spared[1] = SEND(twin, 8);
	spared[2] = RECEIVE(client, 8, .peer = client->peer);
	spared[3] = RECEIVE(client, 8);

	cr_assert_eq(wharf_cancel_peer(client->endpoint, target), RTE_DIM(victims));
	for (size_t i = 0; i < RTE_DIM(victims); i++)
		check_cancelled(HERE, victims[i], WHARF_EFFECT_NONE);

	side_thaw(server);
	neighbour->peer = PAIRED(RECEIVE(neighbour, 8), spared[0]).peer;
	PAIRED(RECEIVE(server, 8), spared[1]);
	PAIRED(spared[2], SEND(neighbour, 8));
	PAIRED(spared[3], SEND(neighbour, 8));
	side_aim(client, server);
	EXCHANGE(client, server, 8);
}

Test(cancel, cancel_peer_any_on_a_connection)
{
	struct side *listener;
	struct side *caller;
	struct side *acceptor;

	START();
	listener = BESIDE(server, LISTENER);
	acceptor = BESIDE(server, CONNECTED);
	caller = BESIDE(client, CONNECTED);
	side_connect(caller, listener, acceptor);
	SEND(caller, PULLED_BYTES);
	cr_assert_eq(wharf_cancel_peer(caller->endpoint, WHARF_PEER_ANY), 1);
}
