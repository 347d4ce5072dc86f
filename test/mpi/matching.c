/* The parts of two-sided MPI that lean on a provider, and that benchmarks do not reach. */
#include <string.h>
#include <unistd.h>

#include "rank.h"

#define WORLD	   MPI_COMM_WORLD
#define UNEXPECTED 3000
#define GUARD	   0xa5

enum tag {
	DATA_TAG = 1,
	MARK_TAG,
	UNUSED_TAG,
	FIRST_FREE_TAG,
};

static uint8_t out[2][MIB];
static uint8_t in[MIB];

static int
length_of(const MPI_Status *status)
{
	int length;

	MPI_Get_count(status, MPI_BYTE, &length);
	return length;
}

static MPI_Request
send_on(int serial, int length)
{
	MPI_Request request;

	pattern_fill(out[serial], length, rank, serial);
	MPI_Isend(out[serial], length, MPI_BYTE, next, DATA_TAG, WORLD, &request);
	return request;
}

static void
expect_envelope(const MPI_Status *status, int length)
{
	EXPECT(status->MPI_SOURCE == previous);
	EXPECT(status->MPI_TAG == DATA_TAG);
	EXPECT(length_of(status) == length);
}

static void
expect_message(const MPI_Status *status, int serial, int length)
{
	expect_envelope(status, length);
	EXPECT(pattern_matches(in, length, previous, serial));
}

static void
receive(int serial, int length)
{
	MPI_Status status;

	MPI_Recv(in, MIB, MPI_BYTE, previous, DATA_TAG, WORLD, &status);
	expect_message(&status, serial, length);
}

static void
finish(MPI_Request request)
{
	MPI_Wait(&request, MPI_STATUS_IGNORE);
}

/* Messages keep their order, so all that the previous rank has sent has then begun to arrive. */
static void
pass_mark(void)
{
	MPI_Sendrecv(NULL, 0, MPI_BYTE, next, MARK_TAG, NULL, 0, MPI_BYTE, previous, MARK_TAG,
		     WORLD, MPI_STATUS_IGNORE);
}

static void
probe_describes_a_message_and_leaves_it(int length)
{
	MPI_Request sending = send_on(0, length);
	MPI_Status status;
	int found;

	MPI_Probe(MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &status);
	expect_envelope(&status, length);
	MPI_Iprobe(MPI_ANY_SOURCE, UNUSED_TAG, WORLD, &found, &status);
	EXPECT(!found);
	MPI_Probe(previous, DATA_TAG, WORLD, &status);
	expect_envelope(&status, length);
	receive(0, length);
	finish(sending);
}

static void
matched_probe_keeps_a_message_from_other_receives(int length)
{
	MPI_Request first = send_on(0, length);
	MPI_Request second = send_on(1, length);
	MPI_Message message;
	MPI_Status status;

	MPI_Mprobe(MPI_ANY_SOURCE, DATA_TAG, WORLD, &message, &status);
	expect_envelope(&status, length);
	receive(1, length);
	MPI_Mrecv(in, MIB, MPI_BYTE, &message, &status);
	expect_message(&status, 0, length);
	finish(first);
	finish(second);
}

static bool
cancel(MPI_Request request, MPI_Status *status)
{
	int cancelled;

	MPI_Cancel(&request);
	MPI_Wait(&request, status);
	MPI_Test_cancelled(status, &cancelled);
	return cancelled;
}

static void
receive_is_cancelled_until_it_has_matched(int length)
{
	MPI_Request receiving;
	MPI_Request sending;
	MPI_Status status;

	MPI_Irecv(out[1], MIB, MPI_BYTE, MPI_ANY_SOURCE, DATA_TAG, WORLD, &receiving);
	EXPECT(cancel(receiving, &status));
	MPI_Irecv(in, MIB, MPI_BYTE, previous, DATA_TAG, WORLD, &receiving);
	MPI_Barrier(WORLD);
	sending = send_on(0, length);
	pass_mark();
	EXPECT(!cancel(receiving, &status));
	expect_message(&status, 0, length);
	finish(sending);
}

static void
synchronous_send_waits_for_its_receive(int length)
{
	MPI_Request sending;
	int done;

	pattern_fill(out[0], length, rank, 0);
	MPI_Issend(out[0], length, MPI_BYTE, next, DATA_TAG, WORLD, &sending);
	pass_mark();
	MPI_Barrier(WORLD);
	MPI_Test(&sending, &done, MPI_STATUS_IGNORE);
	EXPECT(!done);
	MPI_Barrier(WORLD);
	receive(0, length);
	finish(sending);
}

static void
short_receive_fails_alone_and_writes_no_further(int length)
{
	const int room = length / 2;
	MPI_Request first;
	MPI_Request second;
	int class;

	if (length == 0)
		return;
	first = send_on(0, length);
	second = send_on(1, length);
	memset(in, GUARD, length);
	MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
	MPI_Error_class(MPI_Recv(in, room, MPI_BYTE, previous, DATA_TAG, WORLD, MPI_STATUS_IGNORE),
			&class);
	MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_ARE_FATAL);
	EXPECT(class == MPI_ERR_TRUNCATE);
	for (int i = room; i < length; i++)
		EXPECT(in[i] == GUARD);
	receive(1, length);
	finish(first);
	finish(second);
}

static void
any_source_names_each_sender_and_keeps_its_order(int length)
{
	uint64_t heard[2] = {0}; /* A bit for each rank, of its first message and its second. */
	MPI_Status status;

	EXPECT(ranks <= 64);
	for (int serial = 0; serial < 2 && rank != 0; serial++) {
		pattern_fill(out[0], length, rank, serial);
		MPI_Send(out[0], length, MPI_BYTE, 0, FIRST_FREE_TAG + serial, WORLD);
	}
	for (int i = 0; i < 2 * (ranks - 1) && rank == 0; i++) {
		uint64_t bit;
		int serial;

		MPI_Recv(in, MIB, MPI_BYTE, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &status);
		EXPECT(status.MPI_SOURCE > 0 && status.MPI_SOURCE < ranks);
		bit = UINT64_C(1) << status.MPI_SOURCE;
		serial = (heard[0] & bit) != 0;
		EXPECT((heard[serial] & bit) == 0);
		heard[serial] |= bit;
		EXPECT(status.MPI_TAG == FIRST_FREE_TAG + serial);
		EXPECT(length_of(&status) == length);
		EXPECT(pattern_matches(in, length, status.MPI_SOURCE, serial));
	}
}

/* The last is wanted first, so a provider that stops taking messages in would hang here. */
static void
thousands_of_unexpected_messages_are_taken_in_any_order(void)
{
	static MPI_Request sending[UNEXPECTED];
	const int length = MIB / UNEXPECTED;
	MPI_Status status;

	for (int i = 0; i < UNEXPECTED; i++) {
		uint8_t *bytes = &out[0][i * length];

		pattern_fill(bytes, length, rank, i);
		MPI_Isend(bytes, length, MPI_BYTE, next, FIRST_FREE_TAG + i, WORLD, &sending[i]);
	}
	for (int i = UNEXPECTED - 1; i >= 0; i--) {
		MPI_Recv(in, MIB, MPI_BYTE, previous, FIRST_FREE_TAG + i, WORLD, &status);
		EXPECT(length_of(&status) == length);
		EXPECT(pattern_matches(in, length, previous, i));
	}
	for (int i = 0; i < UNEXPECTED; i++)
		finish(sending[i]);
}

/* To its peers, a rank that sleeps is one that computes: with manual progress it is silent. */
static void
rank_may_leave_mpi_with_messages_under_way(void)
{
	MPI_Request first = send_on(0, 100);
	MPI_Request second = send_on(1, MIB);

	if (rank == 0)
		sleep(2);
	receive(0, 100);
	receive(1, MIB);
	finish(first);
	finish(second);
}

static void
at_each_length(const char *name, void (*test)(int length))
{
	rank_stage("%s", name);
	for (size_t i = 0; i < COUNT(lengths); i++) {
		test(lengths[i]);
		MPI_Barrier(WORLD);
	}
}

int
main(int argc, char **argv)
{
	rank_start(&argc, &argv);
	at_each_length("probe", probe_describes_a_message_and_leaves_it);
	at_each_length("matched probe", matched_probe_keeps_a_message_from_other_receives);
	at_each_length("cancel", receive_is_cancelled_until_it_has_matched);
	at_each_length("synchronous send", synchronous_send_waits_for_its_receive);
	at_each_length("truncation", short_receive_fails_alone_and_writes_no_further);
	at_each_length("any source", any_source_names_each_sender_and_keeps_its_order);
	rank_stage("unexpected messages");
	thousands_of_unexpected_messages_are_taken_in_any_order();
	rank_stage("a silent rank");
	rank_may_leave_mpi_with_messages_under_way();
	rank_stage("passed");
	return MPI_Finalize();
}
