/* Endpoints: their ids, closing them, and reaching them on any loop. */
#include "fixture.h"

SUITE(endpoints);

static uint32_t
id_of(const struct side *side)
{
	return wharf_endpoint_address(side->endpoint).endpoint;
}

Test(endpoints, ids_are_the_lowest_free_and_each_gets_its_own_messages)
{
	struct side *chosen;
	struct side *first;
	struct side *second;
	struct job *undisturbed;

	START();
	chosen = side_beside(server, (struct wharf_endpoint_options){.id = UINT32_MAX - 1});
	first = side_beside(server, (struct wharf_endpoint_options){0});
	second = side_beside(server, (struct wharf_endpoint_options){0});
	cr_assert(id_of(server) == 0 && id_of(first) == 1 && id_of(second) == 2);
	cr_assert_eq(id_of(chosen), UINT32_MAX - 1);
	side_close_endpoint(first);
	side_open_endpoint(first, (struct wharf_endpoint_options){0});
	cr_assert_eq(id_of(first), 1);

	undisturbed = post_receive(server, blank(8), 8);
	side_aim(client, chosen);
	EXCHANGE(client, chosen, 8);
	side_aim(client, second);
	EXCHANGE(client, second, 8);
	cr_assert_not(undisturbed->done);
	cr_assert_eq(side_stats(server).channels, 1);
}

Test(endpoints, missing_one_refuses_everything_until_it_is_opened)
{
	uint8_t *memory = blank(PULLED_BYTES);
	uint8_t *source = noise(PULLED_BYTES);
	struct wharf_remote remote;
	struct job *jobs[20];

	START();
	remote = side_share(server, memory, PULLED_BYTES, READ_WRITE);
	OK(wharf_peer_insert(client->loop, network_server(9, WHARF_DEFAULT_PORT), NULL,
			     &client->peer));
	for (size_t i = 0; i < RTE_DIM(jobs); i += 4) {
		jobs[i] = post_send(client, source, 8);
		jobs[i + 1] = post_send(client, source, PULLED_BYTES);
		jobs[i + 2] = post_write(client, source, PULLED_BYTES, remote);
		jobs[i + 3] = post_read(client, blank(8), 8, remote);
	}
	for (size_t i = 0; i < RTE_DIM(jobs); i++)
		cr_assert_eq(ENDS(jobs[i], NO_ENDPOINT).effect, WHARF_EFFECT_NONE);
	UNTOUCHED(memory, PULLED_BYTES);

	EXCHANGE(client, side_beside(server, (struct wharf_endpoint_options){.id = 9}), 8);
}

Test(endpoints, closing_flushes_what_has_not_finished)
{
	uint8_t *copy = blank(MIB);
	struct wharf_remote remote;
	struct job *jobs[5];

	START(.server.loop.flags = WHARF_LOOP_MANUAL);
	remote = side_share(server, noise(MIB), MIB, READ_WRITE);
	EXCHANGE(client, server, 8);
	side_freeze(server);
	jobs[0] = post_receive(client, blank(8), 8);
	jobs[1] = post_read(client, copy, MIB, remote);
	jobs[2] = post_send(client, noise(PULLED_BYTES), PULLED_BYTES);
	jobs[3] = post_write(client, noise(MIB), MIB, remote);
	jobs[4] = post_send(client, noise(8), 8);
	sides_run_for(A_WHILE_US);
	side_close_endpoint(client);
	for (size_t i = 0; i < RTE_DIM(jobs); i++)
		ENDS(jobs[i], FLUSHED);
	cr_assert_eq(jobs[0]->completion.effect, WHARF_EFFECT_NONE);

	/* The answer to the read comes too late to touch its buffer. */
	side_thaw(server);
	sides_run_for(A_WHILE_US);
	EVENTUALLY(side_stats(server).transfers + side_stats(client).transfers == 0);
	UNTOUCHED(copy, MIB);
}

Test(endpoints, closing_drops_held_messages_and_releases_their_senders)
{
	struct job *waiting;

	START();
	SUCCEEDS(post_send(client, noise(100), 100));
	waiting = post_send(client, noise(PULLED_BYTES), PULLED_BYTES);
	EVENTUALLY(side_stats(server).held_messages == 2);
	side_close_endpoint(server);
	cr_assert_eq(side_stats(server).held_messages, 0);
	cr_assert_eq(side_stats(server).held_bytes, 0);
	ENDS(waiting, NO_ENDPOINT);

	side_open_endpoint(server, (struct wharf_endpoint_options){0});
	EXCHANGE(client, server, 8);
}

Test(endpoints, closing_releases_senders_that_wait_for_credit)
{
	START(.server.endpoint.hold_messages = 1);
	for (int i = 0; i < 50; i++)
		post_send(client, NULL, 0);
	EVENTUALLY(side_stats(client).credit_stalls > 0);
	side_close_endpoint(server);
	EVENTUALLY(client->pending == 0);
}

Test(endpoints, closing_a_sender_cancels_the_receive_that_is_pulling)
{
	size_t length = 32 * MIB;
	struct job *receive;

	START(.client.loop.flags = WHARF_LOOP_MANUAL);
	post_send(client, zeroed(length), length);
	EVENTUALLY(side_stats(server).held_messages == 1);
	side_freeze(client);
	receive = post_receive(server, zeroed(length), length);
	EVENTUALLY(side_stats(server).transfers == 1);
	side_close_endpoint(client);
	side_thaw(client);
	ENDS(receive, CANCELLED);
}

Test(endpoints, reopened_with_the_same_id_on_either_side)
{
	START(.server.endpoint.id = 7, .client.endpoint.id = 8);
	for (int round = 0; round < 12; round++) {
		struct side *side = round % 3 ? client : server;
		uint32_t id = id_of(side);

		for (int i = 0; i < 6; i++)
			EXCHANGE(client, server, i == 0 ? PULLED_BYTES : 8);
		side_close_endpoint(side);
		side_open_endpoint(side, (struct wharf_endpoint_options){.id = id});
	}
}

static void
check_all_operations(struct side *from, struct side *to)
{
	uint8_t *source = noise(PULLED_BYTES);
	uint8_t *copy = blank(PULLED_BYTES);
	struct wharf_remote remote = side_share(to, blank(PULLED_BYTES), PULLED_BYTES, READ_WRITE);

	side_aim(from, to);
	EXCHANGE(from, to, 8);
	EXCHANGE(from, to, PULLED_BYTES);
	post_write(from, source, PULLED_BYTES, remote);
	SUCCEEDS(post_read(from, copy, PULLED_BYTES, remote));
	SAME(copy, source, PULLED_BYTES);
}

Test(endpoints, reach_themselves_and_their_neighbours)
{
	START(.client.loop.listen = ":0");
	check_all_operations(client, client);
	cr_assert_eq(EXCHANGE(client, client, 8).peer, client->peer);
	check_all_operations(client, side_beside(client, (struct wharf_endpoint_options){0}));
}

Test(endpoints, on_several_loops_of_a_device_all_reach_each_other)
{
	struct side_options listener = {.loop.listen = ":0"};
	struct side *all[6];

	START(.spare_loops = 2, .client = listener);
	all[0] = client;
	all[1] = server;
	for (size_t i = 2; i < RTE_DIM(all); i++)
		all[i] = side_open(all[i % 2]->device, listener);
	for (size_t from = 0; from < RTE_DIM(all); from++)
		for (size_t to = 0; to < RTE_DIM(all); to++)
			check_all_operations(all[from], all[to]);
}

Test(endpoints, any_of_a_device_reaches_its_regions)
{
	uint8_t *memory = noise(64);
	uint8_t *copy = blank(64);
	struct wharf_remote remote;

	START(.spare_loops = 1);
	remote = side_share(server, memory, 64, WHARF_ACCESS_READ);
	side_aim(client, side_open(server->device, (struct side_options){.loop.listen = ":0"}));
	SUCCEEDS(post_read(client, copy, 64, remote));
	SAME(copy, memory, 64);
}
