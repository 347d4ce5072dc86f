/* Writes and reads of one buffer, and their order. */
#include "fixture.h"
#include "sizes.h"

SUITE(memory);

Test(memory, every_size_is_written_in_place)
{
	START();
	for (const size_t *size = sizes(); *size != SIZES_END; size++) {
		uint8_t *source = noise(*size);
		uint8_t *memory = blank(*size + 6);
		struct wharf_remote remote =
			side_share(server, memory, *size + 6, WHARF_ACCESS_WRITE);

		SUCCEEDS(post_write(client, source, *size, remote_plus(remote, 3)));
		UNTOUCHED(memory, 3);
		SAME(memory + 3, source, *size);
		UNTOUCHED(memory + 3 + *size, 3);
	}
	cr_assert_eq(side_stats(server).messages_held, 0);
}

Test(memory, every_size_is_read_from_its_place)
{
	START();
	for (const size_t *size = sizes(); *size != SIZES_END; size++) {
		uint8_t *memory = noise(*size + 3);
		uint8_t *copy = blank(*size + 1);
		struct wharf_remote remote =
			side_share(server, memory, *size + 3, WHARF_ACCESS_READ);

		SUCCEEDS(post_read(client, copy, *size, remote_plus(remote, 3)));
		SAME(copy, memory + 3, *size);
		UNTOUCHED(copy + *size, 1);
	}
	EVENTUALLY(side_stats(server).transfers + side_stats(client).transfers == 0);
}

/* Packets fill up at a different byte each time, so every way of splitting a frame is met. */
Test(memory, consecutive_lengths_share_packets)
{
	size_t total = 1600 * 1599 / 2;
	uint8_t *source = noise(total);
	uint8_t *copy = blank(total);
	struct wharf_remote remote;

	START();
	remote = side_share(server, blank(total), total, READ_WRITE);
	for (size_t length = 0, at = 0; at < total; at += length++) {
		post_write(client, source + at, length, remote_plus(remote, at));
		post_read(client, copy + at, length, remote_plus(remote, at));
	}
	EVENTUALLY(client->pending == 0);
	SAME(copy, source, total);
}

Test(memory, read_sees_the_last_of_the_writes_before_it)
{
	size_t length = 20 * KIB;
	struct wharf_remote remote;

	START();
	remote = side_share(server, blank(length), length, READ_WRITE);
	for (int round = 0; round < 20; round++) {
		uint8_t *copy = blank(length);
		uint8_t *expected = blank(length);

		/* Each is shorter than the last, so some of every one must show. */
		for (size_t part = length; part > 0; part /= 3) {
			uint8_t *source = noise(part);

			memcpy(expected, source, part);
			post_write(client, source, part, remote);
		}
		SUCCEEDS(post_read(client, copy, length, remote));
		SAME(copy, expected, length);
	}
}

Test(memory, message_follows_the_write_before_it)
{
	size_t length = 200 * KIB;

	START();
	for (int round = 0; round < 10; round++) {
		uint8_t *source = noise(length);
		uint8_t *memory = blank(length);

		post_write(client, source, length, side_share(server, memory, length, READ_WRITE));
		post_send(client, NULL, 0);
		SUCCEEDS(post_receive(server, NULL, 0));
		SAME(memory, source, length);
	}
}

Test(memory, finished_write_never_lands_again)
{
	size_t length = 300 * KIB;
	uint8_t *memory = blank(length);

	START();
	SUCCEEDS(post_write(client, noise(length), length,
			    side_share(server, memory, length, READ_WRITE)));
	memset(memory, BLANK, length);
	sides_run_for(A_WHILE_US);
	UNTOUCHED(memory, length);
}

Test(memory, overlapping_regions_keep_their_own_rights)
{
	uint8_t *memory = blank(100);
	uint8_t *source = noise(50);
	uint8_t *copy = blank(50);
	struct wharf_remote whole;
	struct wharf_remote half;

	START();
	whole = side_share(server, memory, 100, WHARF_ACCESS_READ);
	half = side_share(server, memory + 50, 50, WHARF_ACCESS_WRITE);
	ENDS(post_write(client, source, 50, remote_plus(whole, 50)), REMOTE_ACCESS);
	SUCCEEDS(post_write(client, source, 50, half));
	SUCCEEDS(post_read(client, copy, 50, remote_plus(whole, 50)));
	SAME(copy, source, 50);
}

Test(memory, server_reaches_a_client_that_has_spoken)
{
	uint8_t *memory = blank(PULLED_BYTES);
	uint8_t *source = noise(PULLED_BYTES);

	START();
	server->peer = EXCHANGE(client, server, 0).peer;
	SUCCEEDS(post_write(server, source, PULLED_BYTES,
			    side_share(client, memory, PULLED_BYTES, READ_WRITE)));
	SAME(memory, source, PULLED_BYTES);
}
