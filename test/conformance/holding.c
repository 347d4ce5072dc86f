/* What a receiver holds of messages that have no receive, and who waits when it is full. */
#include "fixture.h"

/* What a sender may have held beyond `hold_messages`. */
#define SENDER_ALLOWANCE 4

SUITE(holding);

struct batch {
	size_t count;
	size_t length;
	uint8_t *bytes;
};

static struct batch
send_batch(struct side *from, size_t count, size_t length)
{
	struct batch batch = {count, length, noise(count * length)};

	for (size_t i = 0; i < count; i++)
		post_send(from, batch.bytes + i * length, length);
	return batch;
}

static void
receive_batch(struct side *at, struct batch batch)
{
	uint8_t *bytes = blank(batch.count * batch.length);

	for (size_t i = 0; i < batch.count; i++)
		post_receive(at, bytes + i * batch.length, batch.length);
	EVENTUALLY(at->pending == 0);
	SAME(bytes, batch.bytes, batch.count * batch.length);
}

Test(holding, past_hold_bytes_the_data_stays_with_the_sender)
{
	struct batch batch;

	START(.server.endpoint.hold_bytes = 32 * KIB);
	batch = send_batch(client, 32, 4 * KIB);
	EVENTUALLY(side_stats(server).held_messages == 32);
	sides_run_for(A_WHILE_US);
	cr_assert_leq(side_stats(server).held_bytes, 16 * KIB);
	cr_assert_geq(client->pending, 32 - 4);

	receive_batch(server, batch);
	EVENTUALLY(client->pending == 0);
	cr_assert_geq(side_stats(server).messages_pulled, 32 - 4);
	cr_assert_eq(side_stats(server).held_bytes, 0);
}

Test(holding, past_hold_messages_only_that_flow_waits)
{
	struct side *other_client;
	struct side *other_server;
	struct batch batch;

	START(.server.endpoint.hold_messages = 8);
	other_client = side_beside(client, (struct wharf_endpoint_options){0});
	other_server = side_beside(server, (struct wharf_endpoint_options){0});
	batch = send_batch(client, 100, 16);
	EVENTUALLY(side_stats(server).held_messages >= 8 && side_stats(client).credit_stalls > 0);
	sides_run_for(A_WHILE_US);
	cr_assert_leq(side_stats(server).held_messages, 8 + SENDER_ALLOWANCE);
	cr_assert_geq(client->pending, 100 - 8 - SENDER_ALLOWANCE);

	/* Another flow to the full endpoint, and another from the waiting one. */
	SUCCEEDS(
		post_write(other_client, noise(8), 8, side_share(server, blank(8), 8, READ_WRITE)));
	side_aim(client, other_server);
	EXCHANGE(client, other_server, PULLED_BYTES);

	receive_batch(server, batch);
	EVENTUALLY(client->pending == 0);
}

Test(holding, write_does_not_pass_a_waiting_message)
{
	uint8_t *memory = blank(8);
	struct batch batch;
	struct job *write;

	START(.server.endpoint.hold_messages = 1);
	batch = send_batch(client, 20, 16);
	write = post_write(client, noise(8), 8, side_share(server, memory, 8, READ_WRITE));
	EVENTUALLY(side_stats(client).credit_stalls > 0);
	sides_run_for(A_WHILE_US);
	cr_assert_not(write->done);
	UNTOUCHED(memory, 8);

	receive_batch(server, batch);
	SUCCEEDS(write);
}

Test(holding, waiting_flow_still_has_its_messages_pulled)
{
	uint8_t *message = noise(PULLED_BYTES);
	struct job *send;

	START(.server.endpoint.hold_messages = 1);
	send = post_send(client, message, PULLED_BYTES);
	send_batch(client, 20, 16);
	EVENTUALLY(side_stats(client).credit_stalls > 0);
	RECEIVES(post_receive(server, blank(PULLED_BYTES), PULLED_BYTES), message, PULLED_BYTES);
	SUCCEEDS(send);
}

Test(holding, credit_is_taken_back_from_an_idle_sender)
{
	struct side *other;
	struct batch batch;

	START(.server.endpoint.hold_messages = 64, .spare_loops = 1);
	other = side_open(client->device, (struct side_options){0});
	side_aim(other, server);
	receive_batch(server, send_batch(client, 500, 16));

	/* These fit only if the first sender keeps none of the pool. */
	batch = send_batch(other, 64 + SENDER_ALLOWANCE, 16);
	EVENTUALLY(other->pending == 0);
	receive_batch(server, batch);
	receive_batch(server, send_batch(client, 500, 16));
}

Test(holding, many_senders_share_a_small_pool)
{
	struct side *senders[20];

	START(.server.endpoint.hold_messages = 8);
	for (size_t i = 0; i < RTE_DIM(senders); i++) {
		senders[i] = side_beside(client, (struct wharf_endpoint_options){0});
		send_batch(senders[i], 30, 16);
	}
	EVENTUALLY(side_stats(server).held_messages >= 8);
	sides_run_for(A_WHILE_US);
	cr_assert_leq(side_stats(server).held_messages, 8 + SENDER_ALLOWANCE * RTE_DIM(senders));

	for (size_t i = 0; i < 30 * RTE_DIM(senders); i++)
		post_receive(server, blank(16), 16);
	EVENTUALLY(server->pending == 0);
	cr_assert_eq(side_stats(server).held_messages, 0);
}

Test(holding, unlimited_holds_more_than_the_defaults)
{
	struct batch batch;

	START(.server.endpoint = {.hold_messages = WHARF_UNLIMITED, .hold_bytes = WHARF_UNLIMITED});
	batch = send_batch(client, 4200, 4 * KIB);
	EVENTUALLY(client->pending == 0);
	cr_assert_eq(side_stats(server).held_messages, 4200);
	receive_batch(server, batch);
}
