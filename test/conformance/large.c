/* Transfers of 4 GiB and a byte more, where a 32-bit length or offset would wrap. */
#include <sys/mman.h>
#include <unistd.h>

#include "fixture.h"

#define FOUR_GIB ((size_t)1 << 32)

/* An odd number of the largest pages, so that it does not divide 4 GiB. */
#define PERIOD (129 * (64 * KIB))
#define SPAN   ((FOUR_GIB / PERIOD + 1) * PERIOD)

SUITE(large);

/*
 * More than 4 GiB, for the price of a few MiB: one file, mapped again and again.
 * The first, middle and last periods are private, and have contents of their own.
 */
static uint8_t *
map_span(void)
{
	uint8_t *span = mmap(NULL, SPAN, PROT_READ | PROT_WRITE,
			     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	int file = memfd_create("period", MFD_CLOEXEC);

	cr_assert(span != MAP_FAILED && file >= 0 && ftruncate(file, PERIOD) == 0);
	for (size_t at = PERIOD; at < SPAN - PERIOD; at += PERIOD)
		if (at / PERIOD != FOUR_GIB / 2 / PERIOD)
			cr_assert_neq(mmap(span + at, PERIOD, PROT_READ | PROT_WRITE,
					   MAP_SHARED | MAP_FIXED | MAP_POPULATE, file, 0),
				      MAP_FAILED);
	close(file);
	return span;
}

static void
transfer(enum wharf_op op, size_t length)
{
	static const size_t distinct[] = {0, PERIOD, FOUR_GIB / 2 / PERIOD * PERIOD, SPAN - PERIOD};
	uint8_t *source = map_span();
	uint8_t *target = map_span();

	for (size_t i = 0; i < RTE_DIM(distinct); i++) {
		bytes_fill(source + distinct[i], PERIOD, i);
		memset(target + distinct[i], BLANK, PERIOD);
	}

	START();
	if (op == WHARF_OP_WRITE) {
		SUCCEEDS(post_write(client, source, length,
				    side_share(server, target, length, READ_WRITE)));
	} else if (op == WHARF_OP_READ) {
		SUCCEEDS(post_read(client, target, length,
				   side_share(server, source, length, READ_WRITE)));
	} else {
		struct job *receive = post_receive(server, target, SPAN);

		SUCCEEDS(post_send(client, source, length));
		cr_assert_eq(SUCCEEDS(receive).length, length);
	}
	SAME(target, source, length);
	UNTOUCHED(target + length, SPAN - length);
}

Test(large, send_4_gib)
{
	transfer(WHARF_OP_SEND, FOUR_GIB);
}

Test(large, send_4_gib_and_a_byte)
{
	transfer(WHARF_OP_SEND, FOUR_GIB + 1);
}

Test(large, write_4_gib)
{
	transfer(WHARF_OP_WRITE, FOUR_GIB);
}

Test(large, write_4_gib_and_a_byte)
{
	transfer(WHARF_OP_WRITE, FOUR_GIB + 1);
}

Test(large, read_4_gib)
{
	transfer(WHARF_OP_READ, FOUR_GIB);
}

Test(large, read_4_gib_and_a_byte)
{
	transfer(WHARF_OP_READ, FOUR_GIB + 1);
}

Test(large, offset_beyond_4_gib)
{
	uint8_t *memory = map_span();
	uint8_t *source = noise(5000);
	uint8_t *copy = blank(5000);
	struct wharf_remote remote;

	START();
	remote = remote_plus(side_share(server, memory, SPAN, READ_WRITE), FOUR_GIB + 1);
	post_write(client, source, 5000, remote);
	SUCCEEDS(post_read(client, copy, 5000, remote));
	SAME(memory + FOUR_GIB + 1, source, 5000);
	SAME(copy, source, 5000);
}
