/*
 * The hello and the memory of a pipe, as docs/shm.md has them. They never change. Other formats are
 * frozen in api/address.c, api/region.c, api/key_file.c, security/vectors.c and
 * verbs/driver_logic.c.
 */
#include <criterion/criterion.h>

#include "bytes.h"
#include "shm/shm.h"

#define PLACED(type, member, offset, size)                                                         \
	cr_assert(offsetof(struct type, member) == (offset) &&                                     \
			  RTE_SIZEOF_FIELD(struct type, member) == (size),                         \
		  #type "'s " #member " has moved")

TestSuite(formats, .fini = bytes_free_all);

Test(formats, hello_of_a_pipe)
{
	cr_assert(SHM_VERSION == 1 && sizeof(struct pipe_hello) == 64);
	PLACED(pipe_hello, version, 0, 4);
	PLACED(pipe_hello, traffic_class, 4, 4);
	PLACED(pipe_hello, id, 8, 8);
	PLACED(pipe_hello, from.ip, 16, 16);
	PLACED(pipe_hello, from.port, 32, 2);
	PLACED(pipe_hello, from.endpoint, 36, 4);
	PLACED(pipe_hello, to, 40, 24);
}

Test(formats, memory_of_a_pipe)
{
	cr_assert_eq(sizeof(struct pipe_memory), 2150400);
	PLACED(pipe_memory, signals[0].tail, 0, 8);
	PLACED(pipe_memory, signals[1].asleep, 256 + 128, 4);
	PLACED(pipe_memory, answered, 512, 4);
	PLACED(pipe_memory, denied[1], 520, 4);
	PLACED(pipe_memory, slots[1][1], 8192 + 64, 64);
	PLACED(pipe_memory, rings[1], 12288 + 1069056, 1069056);
	PLACED(window_slot, key, 0, 4);
	PLACED(window_slot, file, 4, 4);
	PLACED(window_slot, inode, 8, 8);
	PLACED(window_slot, address, 16, 8);
	PLACED(window_slot, proof, 24, 8);
	cr_assert(KEY_IN_USE == 0x80000000 && REACH_READING == 1 && REACH_MAPPING == 2);
}

/* Two records of the third lap, of which the second ends it. */
Test(formats, records_of_a_ring)
{
	static const uint32_t words[] = {0x0006003d, 0x00070005};
	static const size_t offsets[] = {0, 128};
	static struct ring_signals signals = {.tail = 3 * MIB};
	uint8_t *ring = zeroed(MIB);
	struct ring_reader reader = {.bytes = ring, .tail = 3 * MIB, .signals = &signals};
	struct ring_writer writer = {
		.bytes = ring, .head = 3 * MIB, .lap_end = 3 * MIB + 192, .signals = &signals};

	for (size_t i = 0; i < RTE_DIM(words); i++) {
		cr_assert_eq(wf_ring_claim(&writer, (uint16_t)words[i]), ring + offsets[i] + 4);
		wf_ring_commit(&writer, (uint16_t)words[i]);
		SAME(ring + offsets[i], &words[i], 4);
		cr_assert_eq(wf_ring_peek(&reader), words[i]);
		wf_ring_consume(&reader, words[i]);
	}
	cr_assert(reader.tail == 4 * MIB && signals.tail == 4 * MIB);
}
