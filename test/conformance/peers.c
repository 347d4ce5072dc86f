/* The address table, guests, and who may start a conversation. */
#include "fixture.h"

SUITE(peers);

Test(peers, inserting_sends_nothing_and_keeps_one_handle)
{
	struct wharf_address expected;
	struct wharf_address address;
	wharf_peer_t again;
	void *context;

	START();
	expected = wharf_endpoint_address(server->endpoint);
	OK(wharf_peer_insert(client->loop, network_server(0, WHARF_DEFAULT_PORT), &again, &again));
	cr_assert_eq(again, client->peer);
	cr_assert_neq(again, WHARF_PEER_ANY);
	OK(wharf_peer_query(client->loop, again, &address, &context));
	SAME(&address, &expected, sizeof(address));
	cr_assert_eq(context, &again);
	OK(wharf_peer_query(client->loop, again, NULL, NULL));

	sides_run_for(A_WHILE_US);
	cr_assert_eq(side_stats(client).packets_sent, 0);
	cr_assert_eq(side_stats(client).channels, 0);
}

Test(peers, policy_is_that_of_an_open_channel)
{
	struct wharf_device_info device;
	uint32_t policy = 0;

	START();
	device = side_limits(client);
	REFUSED(wharf_peer_policy(client->loop, client->peer, &policy), ENOTCONN, "request");
	REFUSED(wharf_peer_policy(client->loop, client->peer + 1, &policy), ENOENT, "peer");
	EXCHANGE(client, server, 8);
	OK(wharf_peer_policy(client->loop, client->peer, &policy));
	cr_assert_eq(policy, device.policy);
	cr_assert_eq(policy > WHARF_POLICY_PLAIN, network_is_protected());
}

Test(peers, table_grows_and_never_reuses_a_handle)
{
	enum {
		COUNT = 3000
	};
	wharf_peer_t *handles = zeroed(2 * COUNT * sizeof(*handles));
	struct wharf_address address;
	struct job *send;

	START();
	send = post_send(client, noise(PULLED_BYTES), PULLED_BYTES);
	address = wharf_endpoint_address(server->endpoint);
	for (uint32_t i = 0; i < 2 * COUNT; i++) {
		address.endpoint = i + 1;
		OK(wharf_peer_insert_address(client->loop, &address, NULL, &handles[i]));
		if (i % 2)
			OK(wharf_peer_remove(client->loop, handles[i - 1]));
	}
	for (uint32_t i = 0; i < 2 * COUNT; i += 2) {
		REFUSED(wharf_peer_query(client->loop, handles[i], NULL, NULL), ENOENT, "peer");
		OK(wharf_peer_query(client->loop, handles[i + 1], &address, NULL));
		cr_assert_eq(address.endpoint, i + 2);
	}
	RECEIVES(post_receive(server, blank(PULLED_BYTES), PULLED_BYTES), send->request.buffer,
		 PULLED_BYTES);
}

Test(peers, removed_one_takes_no_more_but_its_requests_go_on)
{
	uint8_t *message = noise(PULLED_BYTES);
	wharf_peer_t stale;
	struct job *send;

	START();
	stale = client->peer;
	send = post_send(client, message, PULLED_BYTES);
	OK(wharf_peer_remove(client->loop, stale));
	REFUSED(wharf_peer_remove(client->loop, stale), ENOENT, "peer");
	RECEIVES(post_receive(server, blank(PULLED_BYTES), PULLED_BYTES), message, PULLED_BYTES);
	SUCCEEDS(send);

	side_aim(client, server);
	REFUSED(wharf_send(client->endpoint, stale, NULL, 0, NULL), ENOENT, "peer");
	EXCHANGE(client, server, 8);
}

Test(peers, order_outlives_removing_and_inserting_again)
{
	struct job *sends[40];

	START();
	for (size_t i = 0; i < RTE_DIM(sends); i++) {
		sends[i] = post_send(client, noise(3000), 3000);
		if (i % 10 == 9) {
			OK(wharf_peer_remove(client->loop, client->peer));
			side_aim(client, server);
		}
	}
	for (size_t i = 0; i < RTE_DIM(sends); i++)
		RECEIVES(post_receive(server, blank(3000), 3000), sends[i]->request.buffer, 3000);
}

Test(peers, guest_is_named_answered_and_kept)
{
	struct wharf_address expected;
	struct wharf_address address;
	wharf_peer_t guest;
	void *context;

	START(.client.endpoint.id = 5);
	guest = EXCHANGE(client, server, 8).peer;
	cr_assert_eq(EXCHANGE(client, server, PULLED_BYTES).peer, guest);
	expected = wharf_endpoint_address(client->endpoint);
	OK(wharf_peer_query(server->loop, guest, &address, &context));
	SAME(&address, &expected, sizeof(address));
	cr_assert_null(context);

	server->peer = guest;
	cr_assert_eq(EXCHANGE(server, client, PULLED_BYTES).peer, client->peer);
	cr_assert_eq(side_stats(server).channels_opened, 1);
	side_aim(server, client);
	cr_assert_eq(server->peer, guest);
}

Test(peers, each_sending_endpoint_is_a_peer_of_its_own)
{
	struct side *other;

	START();
	other = side_beside(client, (struct wharf_endpoint_options){0});
	side_aim(server, client);
	cr_assert_eq(EXCHANGE(client, server, 8).peer, server->peer);
	cr_assert_neq(EXCHANGE(other, server, 8).peer, server->peer);
}

Test(peers, held_message_outlives_its_senders_loop)
{
	uint8_t *message = noise(100);
	struct wharf_address expected;
	struct wharf_address address;
	wharf_peer_t guest;

	START();
	expected = wharf_endpoint_address(client->endpoint);
	SUCCEEDS(post_send(client, message, 100));
	side_close(client);
	sides_run_for(A_WHILE_US);

	guest = RECEIVES(post_receive(server, blank(100), 100), message, 100).peer;
	OK(wharf_peer_query(server->loop, guest, &address, NULL));
	SAME(&address, &expected, sizeof(address));
}

Test(peers, client_does_not_hear_from_strangers)
{
	START(.server.loop.peer_timeout_us = 300 * MILLISECOND_US);
	side_aim(server, client);
	post_receive(client, blank(8), 8);
	cr_assert_eq(ENDS(post_send(server, noise(8), 8), TIMEOUT).effect, WHARF_EFFECT_NONE);
	EVENTUALLY(side_stats(client).dropped_stray > 0);
	cr_assert_eq(side_stats(client).channels_opened, 0);
	cr_assert_eq(client->pending, 1);
}

Test(peers, two_listeners_may_open_to_each_other_at_once)
{
	struct job *up;
	struct job *down;

	START(.client.loop = {.listen = ":0", .flags = WHARF_LOOP_MANUAL},
	      .server.loop.flags = WHARF_LOOP_MANUAL);
	side_aim(server, client);
	side_freeze(client);
	side_freeze(server);
	up = post_send(client, noise(8), 8);
	down = post_send(server, noise(8), 8);
	side_thaw(client);
	side_thaw(server);
	RECEIVES(post_receive(server, blank(8), 8), up->request.buffer, 8);
	RECEIVES(post_receive(client, blank(8), 8), down->request.buffer, 8);
	SUCCEEDS(up);
	SUCCEEDS(down);
	EVENTUALLY(side_stats(client).channels == 1 && side_stats(server).channels == 1);
}

/* A loop whose endpoints each say one thing, and which leaves. Returns the first one's handle. */
static wharf_peer_t
visit(uint32_t first_id, uint32_t count)
{
	struct wharf_endpoint_options small = {.id = first_id, .send_depth = 1, .receive_depth = 1};
	struct side *visitor = side_open(client->device, (struct side_options){.endpoint = small});
	wharf_peer_t guest;

	side_aim(visitor, server);
	guest = EXCHANGE(visitor, server, 8).peer;
	while (++small.id < first_id + count) {
		post_send(side_beside(visitor, small), NULL, 0);
		post_receive(server, NULL, 0);
	}
	EVENTUALLY(server->pending == 0);
	side_close(visitor);
	return guest;
}

Test(peers, departed_guest_is_dropped_unless_inserted)
{
	struct wharf_address address;
	wharf_peer_t dropped;
	wharf_peer_t kept;
	wharf_peer_t again;

	/* A guest stays for as long as a completion could name it, which a short queue limits. */
	START(.spare_loops = 1, .server.cq.depth = 64);
	kept = visit(1, 1);
	OK(wharf_peer_query(server->loop, kept, &address, NULL));
	OK(wharf_peer_insert_address(server->loop, &address, NULL, &again));
	dropped = visit(2, 1);
	visit(3, 2000);
	EVENTUALLY(wharf_peer_query(server->loop, dropped, NULL, NULL) == -ENOENT);
	OK(wharf_peer_query(server->loop, kept, NULL, NULL));
}
