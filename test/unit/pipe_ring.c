/* One direction of a pipe. The datagrams are numbered, so two counts are the whole model. */
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>

#include <criterion/criterion.h>

#include "base/random.h"
#include "pipe_ring.h"

static struct ring_signals signals;
static struct ring_writer writer;
static struct ring_reader reader;
static uint64_t written;
static uint64_t taken;
/* Datagrams are no longer than this, but for a few in every thousand of `longest`. */
static size_t usual;
static size_t longest;

/* It is a block of its own, so that AddressSanitizer guards its end. */
static void
start_at(uint64_t place)
{
	free(writer.bytes);
	writer = (struct ring_writer){.bytes = calloc(1, RING_BYTES + RING_OVERHANG),
				      .head = place,
				      .lap_end = place + RING_SHORT_LAP,
				      .signals = &signals};
	reader = (struct ring_reader){
		.bytes = writer.bytes, .tail = place, .told = place, .signals = &signals};
	signals.tail = place;
}

static void
stop(void)
{
	free(writer.bytes);
}

TestSuite(pipe_ring, .fini = stop, .timeout = 60);

static size_t
length_of(uint64_t number)
{
	return 1 + wf_mix(number) % (number % 1000 < 3 ? longest : usual);
}

static bool
put(void)
{
	const size_t length = length_of(written);
	uint8_t *room = wf_ring_claim(&writer, length);

	if (room == NULL)
		return false;
	memset(room, (uint8_t)written++, length);
	wf_ring_commit(&writer, length);
	return true;
}

static bool
take(void)
{
	const uint32_t word = wf_ring_peek(&reader);
	const uint8_t *bytes = wf_ring_datagram(&reader);
	const size_t length = wf_record_length(word);

	if (word == 0)
		return false;
	if (length != length_of(taken) || bytes[0] != (uint8_t)taken ||
	    memcmp(bytes, bytes + 1, length - 1) != 0)
		cr_assert_fail("datagram %lu is wrong, at %#lx", taken, reader.tail);
	taken++;
	wf_ring_consume(&reader, word);
	return true;
}

/* The reader is sometimes a whole ring behind, and sometimes has nothing to read. */
static void
run_laps(uint64_t laps)
{
	const uint64_t end = writer.head + laps * RING_BYTES;

	for (uint64_t chance = 1; writer.head < end;) {
		for (uint64_t count = wf_random(&chance) % 2000; count > 0 && put(); count--)
			continue;
		for (uint64_t count = wf_random(&chance) % 2000; count > 0 && take(); count--)
			continue;
		cr_assert_eq(wf_ring_peek(&reader) == 0, taken == written);
	}
	while (take())
		continue;
	cr_assert_eq(taken, written);
}

Test(pipe_ring, keeps_order_over_short_laps_long_ones_and_both)
{
	static const size_t mixes[][2] = {
		{200, 200}, {200, RING_DATAGRAM_MAX}, {RING_DATAGRAM_MAX, RING_DATAGRAM_MAX}};

	start_at(0);
	for (size_t i = 0; i < RTE_DIM(mixes); i++) {
		usual = mixes[i][0];
		longest = mixes[i][1];
		run_laps(30);
	}
}

Test(pipe_ring, count_of_laps_wraps)
{
	usual = 200;
	longest = RING_DATAGRAM_MAX;
	start_at(((UINT64_C(1) << (32 - RECORD_LAP_SHIFT)) - 3) * RING_BYTES);
	run_laps(6);
}

Test(pipe_ring, short_datagrams_touch_only_a_short_lap)
{
	usual = longest = RING_LONG - 1;
	start_at(0);
	run_laps(10);
	for (size_t at = RING_SHORT_LAP + wf_record_size(usual); at < RING_BYTES; at++)
		if (writer.bytes[at] != 0)
			cr_assert_fail("byte %zu was written", at);
}

Test(pipe_ring, full_one_refuses_and_has_room_once_it_is_read)
{
	usual = longest = RING_DATAGRAM_MAX;
	start_at(0);
	for (int round = 0; round < 20; round++) {
		while (put())
			cr_assert_leq(writer.head - reader.tail, RING_BYTES);
		cr_assert_gt(writer.head - reader.tail, RING_BYTES / 2);
		while (take())
			continue;
		cr_assert_eq(taken, written);
		cr_assert_not_null(wf_ring_claim(&writer, RING_DATAGRAM_MAX));
	}
}

/* Each word of it would pass for a record of the next lap. */
static void
put_lookalikes(size_t length)
{
	const uint32_t word = wf_record_lap(wf_ring_next_lap(writer.head)) | 1;
	uint8_t *room = wf_ring_claim(&writer, length);

	cr_assert_not_null(room);
	for (size_t at = 0; at < length; at += sizeof(word))
		memcpy(room + at, &word, sizeof(word));
	wf_ring_commit(&writer, length);
}

Test(pipe_ring, old_payload_never_passes_for_a_record)
{
	static const size_t lengths[] = {4, 1000, 64, RING_DATAGRAM_MAX, 200, 4, RING_LONG};

	start_at(0);
	while (writer.head < 3 * RTE_DIM(lengths) * RING_BYTES) {
		const size_t length = lengths[writer.head / RING_BYTES % RTE_DIM(lengths)];

		put_lookalikes(length);
		if (wf_record_length(wf_ring_peek(&reader)) != length)
			cr_assert_fail("no record at %#lx", reader.tail);
		wf_ring_consume(&reader, wf_ring_peek(&reader));
		if (wf_ring_peek(&reader) != 0)
			cr_assert_fail("a record that was never written, at %#lx", reader.tail);
	}
}

#define THREADED_COUNT 30000

static void *
put_all(void *unused __rte_unused)
{
	while (written < THREADED_COUNT)
		if (!put())
			sched_yield();
	return NULL;
}

Test(pipe_ring, two_threads_agree)
{
	pthread_t thread;

	usual = 300;
	longest = RING_DATAGRAM_MAX;
	start_at(0);
	cr_assert_eq(pthread_create(&thread, NULL, put_all, NULL), 0);
	while (taken < THREADED_COUNT)
		if (!take())
			sched_yield();
	cr_assert_eq(pthread_join(thread, NULL), 0);
	cr_assert_eq(wf_ring_peek(&reader), 0);
}
