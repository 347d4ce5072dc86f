/* Peers that are late, silent, busy or gone. */
#include <unistd.h>

#include "kinds.h"

SUITE(failures);

Test(failures, request_waits_for_its_peer_to_come_up)
{
	uint8_t *message = noise(100);
	struct side *late;
	struct job *send;

	START(.spare_loops = 1, .client.loop.peer_timeout_us = WHARF_FOREVER);
	OK(wharf_peer_insert(client->loop, network_server(0, 7500), NULL, &client->peer));
	send = post_send(client, message, 100);
	sides_run_for(5 * A_WHILE_US);
	cr_assert_not(send->done);

	late = side_open(server->device,
			 (struct side_options){.loop.listen = network_server(0, 7500)});
	RECEIVES(post_receive(late, blank(100), 100), message, 100);
	SUCCEEDS(send);
}

Test(failures, silence_fails_each_request_once_and_spares_other_peers)
{
	struct wharf_remote remote;
	struct side *bystander;
	struct side *other;
	struct job *jobs[4];
	uint64_t start_us;

	START(.spare_loops = 1, .client.loop.peer_timeout_us = SHORT_TIMEOUT_US,
	      .server.loop.flags = WHARF_LOOP_MANUAL);
	remote = side_share(server, blank(KIB), KIB, READ_WRITE);
	bystander = side_open(client->device, (struct side_options){.loop.listen = ":0"});
	other = side_beside(client, (struct wharf_endpoint_options){0});
	side_aim(other, bystander);

	start_us = now_us();
	jobs[0] = post_send(client, noise(PULLED_BYTES), PULLED_BYTES);
	EVENTUALLY(side_stats(server).held_messages == 1);
	side_freeze(server);
	jobs[1] = post_send(client, noise(8), 8);
	jobs[2] = post_write(client, noise(KIB), KIB, remote);
	jobs[3] = post_read(client, blank(KIB), KIB, remote);
	EXCHANGE(other, bystander, PULLED_BYTES);

	for (size_t i = 0; i < RTE_DIM(jobs); i++)
		ENDS(jobs[i], TIMEOUT);
	cr_assert_geq(now_us() - start_us, SHORT_TIMEOUT_US * 9 / 10);
	cr_assert_eq(jobs[2]->completion.effect, WHARF_EFFECT_UNKNOWN);
	cr_assert_eq(side_stats(client).channels_failed, 1);
	EXCHANGE(other, bystander, 8);

	/* The peer is back, and the same handle reaches it. */
	side_thaw(server);
	SUCCEEDS(post_write(client, noise(KIB), KIB, remote));
}

Test(failures, silent_sender_fails_the_receive_that_is_pulling)
{
	struct job *send;

	START(.server.loop.peer_timeout_us = SHORT_TIMEOUT_US,
	      .client.loop.flags = WHARF_LOOP_MANUAL);
	send = post_send(client, noise(PULLED_BYTES), PULLED_BYTES);
	EVENTUALLY(side_stats(server).held_messages == 1);
	side_freeze(client);
	ENDS(post_receive(server, blank(PULLED_BYTES), PULLED_BYTES), TIMEOUT);
	cr_assert_eq(side_stats(server).transfers, 0);

	/* The sender learns that it was found silent. */
	side_thaw(client);
	ENDS(send, TIMEOUT);
}

Test(failures, busy_peer_is_kept_alive_and_a_request_has_no_age)
{
	uint8_t *message = noise(PULLED_BYTES);
	struct job *send;

	START(.client.loop.peer_timeout_us = SHORT_TIMEOUT_US,
	      .server.loop.peer_timeout_us = SHORT_TIMEOUT_US);
	send = post_send(client, message, PULLED_BYTES);
	/* Nobody polls either loop. */
	usleep(2 * SHORT_TIMEOUT_US);
	cr_assert_eq(side_stats(server).held_messages, 1);

	RECEIVES(post_receive(server, blank(PULLED_BYTES), PULLED_BYTES), message, PULLED_BYTES);
	SUCCEEDS(send);
	cr_assert_eq(side_stats(client).channels_failed + side_stats(server).channels_failed, 0);
}

Test(failures, closed_peer_says_so_and_its_successor_is_reached)
{
	struct job *waiting;

	START(.client.loop.peer_timeout_us = WHARF_FOREVER);
	waiting = post_send(client, noise(PULLED_BYTES), PULLED_BYTES);
	EVENTUALLY(side_stats(server).held_messages == 1);
	side_close(server);
	ENDS(waiting, PEER_CLOSED);

	server = side_open(server->device, (struct side_options){.loop.listen = ":7400"});
	EXCHANGE(client, server, PULLED_BYTES);
}

Test(failures, closing_lingers_until_senders_have_their_answers)
{
	struct side_options listener = {.loop.listen = ":7400"};

	START();
	for (int round = 0; round < 5; round++) {
		struct job *send = post_send(client, noise(8), 8);

		SUCCEEDS(post_receive(server, blank(8), 8));
		side_close(server);
		SUCCEEDS(send);
		EVENTUALLY(side_stats(client).channels == 0);
		server = side_open(server->device, listener);
	}
}

Test(failures, client_comes_back_at_the_same_address)
{
	START(.client_keys = "udp_ports=9000");
	for (int round = 0; round < 5; round++) {
		cr_assert_eq(wharf_endpoint_address(client->endpoint).port, 9000);
		EXCHANGE(client, server, PULLED_BYTES);
		side_close(client);
		client = side_open(client->device, (struct side_options){0});
		side_aim(client, server);
	}
	EVENTUALLY(side_stats(server).channels == 0);
}
