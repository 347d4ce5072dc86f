/* Send and receive: eager and pulled, early and late, whole and truncated. */
#include "fixture.h"
#include "sizes.h"

SUITE(messages);

Test(messages, every_size_meets_a_posted_receive)
{
	START();
	for (const size_t *size = sizes(); *size != SIZES_END; size++)
		EXCHANGE(client, server, *size);
}

Test(messages, every_size_waits_for_its_receive)
{
	START();
	for (const size_t *size = sizes(); *size != SIZES_END; size++) {
		uint8_t *message = noise(*size);
		struct job *send = post_send(client, message, *size);

		EVENTUALLY(side_stats(server).held_messages == 1);
		RECEIVES(post_receive(server, blank(*size + 1), *size + 1), message, *size);
		SUCCEEDS(send);
	}
	cr_assert_eq(side_stats(server).held_messages, 0);
	cr_assert_eq(side_stats(server).held_bytes, 0);
}

Test(messages, eager_one_completes_when_held_and_frees_its_buffer)
{
	uint8_t *message = noise(EAGER_BYTES);
	uint8_t *buffer = memcpy(blank(EAGER_BYTES), message, EAGER_BYTES);

	START();
	SUCCEEDS(post_send(client, buffer, EAGER_BYTES));
	memset(buffer, 0, EAGER_BYTES);
	cr_assert_eq(side_stats(server).messages_held, 1);
	cr_assert_geq(side_stats(server).held_bytes, EAGER_BYTES);

	RECEIVES(post_receive(server, blank(EAGER_BYTES), EAGER_BYTES), message, EAGER_BYTES);
	cr_assert_eq(side_stats(server).messages_pulled, 0);
}

Test(messages, longer_than_eager_bytes_stays_with_the_sender)
{
	uint8_t *message = noise(101);
	struct job *send;

	START(.client.endpoint.eager_bytes = 100);
	EXCHANGE(client, server, 100);
	cr_assert_eq(side_stats(server).messages_pulled, 0);

	send = post_send(client, message, 101);
	EVENTUALLY(side_stats(server).held_messages == 1);
	sides_run_for(A_WHILE_US);
	cr_assert_not(send->done);
	cr_assert_eq(side_stats(server).held_bytes, 0);

	RECEIVES(post_receive(server, blank(101), 101), message, 101);
	SUCCEEDS(send);
	cr_assert_eq(side_stats(server).messages_pulled, 1);
	EVENTUALLY(side_stats(server).transfers + side_stats(client).transfers == 0);
}

static void
truncate_message(size_t length, size_t room, bool held)
{
	uint8_t *message = noise(length);
	uint8_t *buffer = blank(length);
	struct job *receive = held ? NULL : post_receive(server, buffer, room);
	struct job *send = post_send(client, message, length);

	if (held) {
		EVENTUALLY(side_stats(server).held_messages == 1);
		receive = post_receive(server, buffer, room);
	}
	cr_assert_eq(ENDS(receive, TRUNCATED).length, length);
	SUCCEEDS(send);
	SAME(buffer, message, room);
	UNTOUCHED(buffer + room, length - room);
}

Test(messages, short_receive_is_filled_and_told_the_length)
{
	static const size_t lengths[] = {2, 5000, PULLED_BYTES};

	START();
	for (size_t i = 0; i < RTE_DIM(lengths); i++)
		for (int held = 0; held < 2; held++) {
			truncate_message(lengths[i], 0, held);
			truncate_message(lengths[i], lengths[i] / 2, held);
			truncate_message(lengths[i], lengths[i] - 1, held);
		}
	EXCHANGE(client, server, 10);
}

Test(messages, match_receives_in_the_order_posted)
{
	static const size_t lengths[] = {8, 0, 3000, 64, 1, EAGER_BYTES + 1, 700};
	struct job *sends[300];
	struct job *receives[RTE_DIM(sends)];
	size_t posted = 0;

	START();
	for (size_t i = 0; i < RTE_DIM(sends); i++) {
		size_t length = lengths[i % RTE_DIM(lengths)];

		/* The receives are ahead at first, then fall behind. */
		for (; posted < RTE_MIN(100 + i / 3, RTE_DIM(sends)); posted++)
			receives[posted] = post_receive(server, blank(33 * KIB), 33 * KIB);
		sends[i] = post_send(client, noise(length), length);
		sides_turn();
	}
	for (; posted < RTE_DIM(sends); posted++)
		receives[posted] = post_receive(server, blank(33 * KIB), 33 * KIB);

	for (size_t i = 0; i < RTE_DIM(sends); i++) {
		RECEIVES(receives[i], sends[i]->request.buffer, sends[i]->length);
		SUCCEEDS(sends[i]);
	}
}

Test(messages, unmatched_long_one_delays_nothing)
{
	uint8_t *message = noise(PULLED_BYTES);
	uint8_t *note = noise(8);
	struct wharf_remote remote;
	struct job *send;

	START();
	remote = side_share(server, blank(8), 8, READ_WRITE);
	send = post_send(client, message, PULLED_BYTES);
	SUCCEEDS(post_send(client, note, 8));
	SUCCEEDS(post_write(client, note, 8, remote));
	SUCCEEDS(post_read(client, blank(8), 8, remote));
	cr_assert_not(send->done);

	RECEIVES(post_receive(server, blank(PULLED_BYTES), PULLED_BYTES), message, PULLED_BYTES);
	RECEIVES(post_receive(server, blank(8), 8), note, 8);
	SUCCEEDS(send);
}

Test(messages, long_ones_cross_in_both_directions_at_once)
{
	uint8_t *up = noise(MIB);
	uint8_t *down = noise(MIB);
	struct job *at_server;
	struct job *at_client;

	START();
	server->peer = EXCHANGE(client, server, 0).peer;
	post_send(client, up, MIB);
	post_send(server, down, MIB);
	at_server = post_receive(server, blank(MIB), MIB);
	at_client = post_receive(client, blank(MIB), MIB);
	RECEIVES(at_server, up, MIB);
	RECEIVES(at_client, down, MIB);
}

Test(messages, one_line_calls_post_what_they_say)
{
	uint8_t *source = noise(64);
	uint8_t *memory = blank(64);
	uint8_t *copy = blank(64);
	uint8_t *inbox = blank(64);
	struct wharf_completion completion;
	struct wharf_remote remote;
	int contexts[WHARF_OP_READ + 1];

	START();
	remote = side_share(server, memory, 64, READ_WRITE);
	cr_assert_eq(wharf_receive(server->endpoint, inbox, 64, &contexts[WHARF_OP_RECEIVE]), 0);
	cr_assert_eq(
		wharf_send(client->endpoint, client->peer, source, 64, &contexts[WHARF_OP_SEND]),
		0);
	cr_assert_eq(wharf_write(client->endpoint, client->peer, source, 64, remote,
				 &contexts[WHARF_OP_WRITE]),
		     0);
	cr_assert_eq(wharf_read(client->endpoint, client->peer, copy, 64, remote,
				&contexts[WHARF_OP_READ]),
		     0);

	for (int i = 0; i < 4; i++) {
		OK(wharf_cq_wait(i < 3 ? client->cq : server->cq, &completion, 1, PATIENCE_US));
		cr_assert_eq(completion.status, WHARF_STATUS_OK);
		cr_assert_eq(completion.context, &contexts[completion.op]);
	}
	SAME(inbox, source, 64);
	SAME(memory, source, 64);
	SAME(copy, source, 64);
}
