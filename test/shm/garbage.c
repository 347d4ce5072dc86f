/* A peer that has attached, and then writes what it should not in the memory that it shares. */
#include <sys/mman.h>

#include "base/random.h"
#include "speech.h"
#include "stage.h"

#define REGION_BYTES (4 * RING_BYTES)
#define GUARD_BYTES  (64 * KIB)

SHM_SUITE(garbage);

/* Between two guards. */
static uint8_t *memory;
static struct wharf_remote remote;

static void
start(void)
{
	START(BOTH_MANUAL, .server.loop.peer_timeout_us = SHORT_TIMEOUT_US);
	server->is_lied_to = true;
	memory = blank(REGION_BYTES + 2 * GUARD_BYTES) + GUARD_BYTES;
	remote = side_share(server, memory, REGION_BYTES, READ_WRITE);
	check_still_serving();
}

static void
check_unharmed(void)
{
	check_still_serving();
	UNTOUCHED(memory - GUARD_BYTES, GUARD_BYTES);
	UNTOUCHED(memory + REGION_BYTES, GUARD_BYTES);
	cr_assert_eq(side_stats(client).channels_opened, 1);
}

static void
check_write_lands(struct mock *mock, size_t length)
{
	const uint8_t *bytes = noise(length);

	speech_write(mock, remote, bytes, length);
	cr_assert_eq(HEAR(mock, OUTCOME, outcome)->frame.code, RESULT_OK);
	SAME(memory, bytes, length);
}

/* A request of the server's own, which the mock will never answer. */
static struct job *
ask_mock(const struct mock *mock)
{
	OK(wharf_peer_insert_address(server->loop, &mock->hello.from, NULL, &server->peer));
	return post_write(server, memory, REGION_BYTES, remote);
}

Test(garbage, record_that_is_too_long_cuts_the_pipe)
{
	static const uint32_t lengths[] = {RING_DATAGRAM_MAX + 1, UINT16_MAX};

	start();
	for (size_t i = 0; i < RTE_DIM(lengths); i++) {
		struct mock *mock = speech_open(server->loop);

		check_write_lands(mock, 100);
		wf_ring_commit(&mock->out, lengths[i]);
		EVENTUALLY(mock_is_cut(mock->socket));
		cr_assert_eq(side_stats(server).pipes_refused, i + 1);
		mock_leave(mock);
		check_unharmed();
	}
}

Test(garbage, datagrams_of_every_type_and_length_are_dropped)
{
	const uint64_t count = 3000;
	uint64_t chance = 1;
	uint64_t received;
	struct mock *mock;

	start();
	mock = speech_open(server->loop);
	received = side_stats(server).packets_received;
	for (uint64_t i = 0; i < count; i++) {
		size_t length = 1 + wf_random(&chance) % (i % 8 == 0 ? RING_DATAGRAM_MAX : 100);

		bytes_fill(mock->draft, length, i);
		mock->draft[0] = PACKET_FRAMES + wf_random(&chance) % 16;
		if (length > WIRE_CHECKSUM_SIZE && i % 2 == 0)
			wf_packet_seal(mock->draft, length - WIRE_CHECKSUM_SIZE);
		mock_put(mock, mock->draft, length);
	}
	check_write_lands(mock, 5000);
	cr_assert_gt(side_stats(server).packets_received, received + count);
	mock_leave(mock);
	check_unharmed();
}

enum mistake {
	GAP,
	REPEAT,
	FRAME_PAST_THE_END,
	UNKNOWN_FRAME,
	ACKNOWLEDGEMENT,
	MISTAKES,
};

static void
make_mistake(struct mock *mock, enum mistake mistake, size_t length)
{
	mock->next_packet += (mistake == GAP) - (mistake == REPEAT);
	speech_begin(mock);
	if (mistake == UNKNOWN_FRAME)
		speech_add(mock, FRAME_TYPE_END, 0, sizeof(struct wire_frame));
	if (mistake == ACKNOWLEDGEMENT)
		speech_add(mock, FRAME_ACK, 0,
			   sizeof(struct wire_ack) + sizeof(struct wire_ack_range));
	speech_ask(mock, WIRE_OP_WRITE, remote_plus(remote, MIB), length, length);
	mock->writer.at -= mistake == FRAME_PAST_THE_END;
	speech_say(mock);
}

/* A long packet's payload is left in the pipe, so it goes another way. */
Test(garbage, mistake_ends_the_channel_with_no_effect_and_another_can_open)
{
	struct mock *mock;

	start();
	mock = mock_attach(server->loop);
	for (unsigned int i = 0; i < 2 * MISTAKES; i++) {
		const size_t length = i < MISTAKES ? 8 : 8000;

		speech_greet(mock);
		check_write_lands(mock, length);
		make_mistake(mock, i % MISTAKES, length);
		speech_hear_packet(mock, PACKET_RESET);
		cr_assert_eq(side_stats(server).dropped_malformed, i + 1);
		cr_assert_eq(side_stats(server).channels, 1);
		UNTOUCHED(memory + MIB, length);
	}
	mock_leave(mock);
	check_unharmed();
}

Test(garbage, wrong_tail_spoils_only_its_own_channel)
{
	static const uint64_t tails[] = {0, 1, -RING_BYTES, -RING_BYTES - 1, UINT64_MAX, INT64_MAX};
	struct mock *mocks[RTE_DIM(tails)];
	struct job *jobs[RTE_DIM(tails)];

	start();
	for (size_t i = 0; i < RTE_DIM(tails); i++) {
		mocks[i] = speech_open(server->loop);
		mocks[i]->in.signals->tail = tails[i];
		speech_begin(mocks[i]);
		speech_ask(mocks[i], WIRE_OP_READ, remote, REGION_BYTES, 0);
		speech_say(mocks[i]);
		jobs[i] = ask_mock(mocks[i]);
		check_unharmed();
	}
	for (size_t i = 0; i < RTE_DIM(tails); i++) {
		ENDS(jobs[i], TIMEOUT);
		mock_leave(mocks[i]);
	}
	REACHED(side_stats(server).bytes_sent, 2 * RING_BYTES);
	UNTOUCHED(memory, REGION_BYTES);
	check_unharmed();
}

/* Each line of the server's ring is a record of the lap that it expects, as far as it can be. */
static void
fill_with_records(struct mock *mock, uint64_t seed)
{
	bytes_fill(mock->memory, sizeof(*mock->memory), seed);
	for (uint64_t place = 0; place < RING_BYTES; place += RING_LINE)
		*wf_record_word(mock->out.bytes, place) = 1 + wf_random(&seed) % RING_DATAGRAM_MAX;
}

Test(garbage, memory_that_is_overwritten_or_dropped_fails_only_its_own_requests)
{
	struct mock *mocks[4];
	struct job *jobs[RTE_DIM(mocks)];

	start();
	for (size_t i = 0; i < RTE_DIM(mocks); i++) {
		mocks[i] = speech_open(server->loop);
		jobs[i] = ask_mock(mocks[i]);
	}
	cr_assert_eq(madvise(mocks[0]->memory, sizeof(struct pipe_memory), MADV_REMOVE), 0);
	memset(mocks[1]->memory, UINT8_MAX, sizeof(struct pipe_memory));
	bytes_fill(mocks[2]->memory, sizeof(struct pipe_memory), 1);
	fill_with_records(mocks[3], 2);
	check_unharmed();
	for (size_t i = 0; i < RTE_DIM(mocks); i++) {
		ENDS(jobs[i], TIMEOUT);
		mock_leave(mocks[i]);
	}
	REACHED(side_stats(server).dropped_foreign, 10);
	EVENTUALLY(side_stats(server).pipes == 1);
	UNTOUCHED(memory, REGION_BYTES);
	check_unharmed();
}
