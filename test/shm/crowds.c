/* Many processes, and more pipes than a loop polls. */
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "speech.h"
#include "stage.h"

#define CROWD	24
#define MEMBERS 20

SHM_SUITE(crowds);

static const size_t lengths[] = {64, 5000, PULLED_BYTES};

static uint64_t
tag_of(size_t from, size_t to, size_t kind)
{
	return from << 16 | to << 8 | kind;
}

static struct job *
post_tagged(enum wharf_op op, wharf_peer_t peer, uint64_t tag, size_t length)
{
	uint8_t *buffer = blank(length);

	if (op == WHARF_OP_SEND)
		bytes_fill(buffer, length, tag);
	return post(server, (struct wharf_request){.op = op,
						   .flags = WHARF_TAGGED,
						   .peer = peer,
						   .buffer = buffer,
						   .length = length,
						   .match.tag = tag});
}

static void
exchange_with_all(size_t self, const wharf_peer_t *peers, size_t kind)
{
	const size_t length = lengths[kind];
	uint8_t *expected = zeroed(length);
	struct job *receives[MEMBERS];
	struct job *sends[MEMBERS];

	for (size_t i = 0; i < MEMBERS; i++) {
		receives[i] =
			post_tagged(WHARF_OP_RECEIVE, peers[i], tag_of(i, self, kind), length);
		sends[i] = post_tagged(WHARF_OP_SEND, peers[i], tag_of(self, i, kind), length);
	}
	for (size_t i = 0; i < MEMBERS; i++) {
		bytes_fill(expected, length, tag_of(i, self, kind));
		RECEIVES(receives[i], expected, length);
		SUCCEEDS(sends[i]);
	}
}

/* Some call before others listen, and some pairs call each other at once. */
static _Noreturn void
be_member(size_t self, atomic_uint *finished)
{
	wharf_peer_t peers[MEMBERS];
	struct wharf_loop_stats stats;

	prctl(PR_SET_PDEATHSIG, SIGKILL);
	fixture_open_server((struct setup){
		.server.loop = {.listen = strchr(network_server(0, SERVICE_PORT + self), ':'),
				.peer_timeout_us = PATIENCE_US}});
	for (size_t i = 0; i < MEMBERS; i++)
		OK(wharf_peer_insert(server->loop, network_server(0, SERVICE_PORT + i), NULL,
				     &peers[i]));
	for (size_t kind = 0; kind < RTE_DIM(lengths); kind++)
		exchange_with_all(self, peers, kind);
	stats = side_stats(server);
	CHECK(stats.channels_lossless == stats.channels_opened && stats.channels_failed == 0 &&
		      stats.retransmits == 0 && stats.pipes_refused == 0,
	      "member %zu did not have a lossless channel to each", self);
	++*finished;
	EVENTUALLY(usleep(MILLISECOND_US) == 0 && *finished == MEMBERS);
	fixture_stop();
	_exit(EXIT_SUCCESS);
}

Test(crowds, processes_all_talk_to_each_other_at_once)
{
	atomic_uint *finished = mmap(NULL, sizeof(*finished), PROT_READ | PROT_WRITE,
				     MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	pid_t members[MEMBERS];

	network_create(1, true);
	for (size_t i = 0; i < MEMBERS; i++) {
		members[i] = fork();
		if (members[i] == 0)
			be_member(i, finished);
		cr_assert_gt(members[i], 0);
	}
	for (size_t i = 0; i < MEMBERS; i++) {
		int status;

		cr_assert_eq(waitpid(members[i], &status, 0), members[i]);
		cr_assert_eq(status, 0);
	}
}

static struct mock *
find_dormant(struct mock *const *mocks)
{
	for (size_t i = 0; i < CROWD; i++)
		if (mocks[i]->out.signals->asleep)
			return mocks[i];
	return NULL;
}

Test(crowds, quiet_pipe_is_not_polled_until_it_rings)
{
	struct mock *mocks[CROWD];
	struct mock *dormant;
	uint64_t received;

	START(BOTH_MANUAL);
	for (size_t i = 0; i < CROWD; i++)
		mocks[i] = mock_attach(server->loop);
	EVENTUALLY((dormant = find_dormant(mocks)) != NULL);
	received = side_stats(server).packets_received;
	mock_put(dormant, "?", 1);
	sides_run_for(A_WHILE_US);
	cr_assert_eq(side_stats(server).packets_received, received);
	mock_ring(dormant);
	EVENTUALLY(side_stats(server).packets_received > received);
	for (size_t i = 0; i < CROWD; i++)
		mock_leave(mocks[i]);
	EVENTUALLY(side_stats(server).pipes == 0);
}

/* Each pause lets the server put pipes to rest, so the next message may have to ring. */
Test(crowds, each_of_many_is_heard_after_its_silence)
{
	struct side *clients[CROWD];

	START(BOTH_MANUAL);
	for (size_t i = 0; i < CROWD; i++)
		clients[i] = stage_another_client();
	for (size_t turn = 0; turn < 6 * (size_t)CROWD; turn++) {
		EXCHANGE(clients[turn % CROWD], server, lengths[turn / CROWD % RTE_DIM(lengths)]);
		sides_run_for(turn % 4 * MILLISECOND_US);
	}
	cr_assert_eq(side_stats(server).channels_lossless, CROWD);
	cr_assert_eq(side_stats(server).pipes, CROWD);
}
