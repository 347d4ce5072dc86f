/*
 * What else outlasts a release: packed addresses, and the memory and hello of a pipe. The numbers
 * are the documents', and never change. Descriptors are in api/region.c, key files in
 * api/key_file.c, and the ciphers' known answers in security/vectors.c.
 */
#include <criterion/criterion.h>

#include <wharf/wharf.h>

#include "bytes.h"
#include "shm/shm.h"

#define PLACED(type, member, offset, size)                                                         \
	cr_assert(offsetof(struct type, member) == (offset) &&                                     \
			  RTE_SIZEOF_FIELD(struct type, member) == (size),                         \
		  #type "'s " #member " has moved")

TestSuite(formats, .fini = bytes_free_all);

Test(formats, packed_addresses)
{
	static const struct {
		const char *text;
		char bytes[24];
	} samples[] = {
		{"258@198.18.0.1:7400", "W\x01\xe8\x1c\x02\x01\0\0"
					"\0\0\0\0\0\0\0\0\0\0\xff\xff\xc6\x12\0\x01"},
		{"4294967040@[2001:db8::9]:80", "W\x01\x50\0\0\xff\xff\xff"
						"\x20\x01\x0d\xb8\0\0\0\0\0\0\0\0\0\0\0\x09"},
	};

	for (size_t i = 0; i < RTE_DIM(samples); i++) {
		char packed[WHARF_ADDRESS_PACKED_MAX];
		char text[WHARF_ADDRESS_TEXT_MAX];
		struct wharf_address address;

		OK(wharf_address_unpack(samples[i].bytes, sizeof(samples[i].bytes), &address));
		OK(wharf_address_format(&address, text, sizeof(text)));
		cr_assert_str_eq(text, samples[i].text);
		cr_assert_eq(wharf_address_pack(&address, packed, sizeof(packed)), 24);
		SAME(packed, samples[i].bytes, 24);
	}
}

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
