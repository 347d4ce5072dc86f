/* A handle follows its name. The peer begins at 127.0.0.2, and is found at 127.0.0.3. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "directory.h"

NAMES_SUITE(following);

#define OLD_HOST "127.0.0.2"
#define NEW_HOST "127.0.0.3"
#define TOKEN	 77

/* Nothing may time out, however slow the machine. */
static const struct side_options patient = {
	.loop = {.listen = "127.0.0.1:0", .peer_timeout_us = PATIENCE_US}};

static wharf_peer_t
insert(const char *text)
{
	wharf_peer_t peer;

	OK(wharf_peer_insert(client->loop, text, NULL, &peer));
	return peer;
}

static void
start(struct side_options options)
{
	directory_write(OLD_HOST " peer.test\n");
	client = side_on("udp", options);
	client->peer = insert("peer.test");
}

static void
rename_host(void)
{
	directory_write(NEW_HOST " peer.test\n");
}

static struct side *
listener_at(const char *host)
{
	return side_on("udp", (struct side_options){.loop.listen = host});
}

static bool
is_at(wharf_peer_t peer, const char *host)
{
	return strstr(address_of(client, peer), host) != NULL;
}

static struct job *
send_tagged(struct side *side, uint64_t tag, uint8_t *byte)
{
	return ASK(side, SEND, .flags = WHARF_TAGGED, .match.tag = tag, .buffer = byte,
		   .length = 1);
}

static struct job *
receive_tagged(wharf_peer_t from, uint64_t tag)
{
	return ASK(client, RECEIVE, .peer = from, .flags = WHARF_TAGGED, .match.tag = tag,
		   .buffer = blank(1), .length = 1);
}

Test(following, all_that_waits_for_a_peer_goes_after_it)
{
	uint8_t *bytes = noise(3);
	struct side *listener;
	struct side *caller;
	struct job *sends[2];
	struct job *receive;

	start(patient);
	server = side_on("udp", (struct side_options){.loop.listen = NEW_HOST,
						      .endpoint = {.policy = WHARF_POLICY_PLAIN,
								   .token = TOKEN}});
	listener = BESIDE(server, LISTENER, .id = 5);
	caller = BESIDE(client, CONNECTED, .priority = 3);
	OK(wharf_peer_set_token(client->loop, client->peer, TOKEN));
	OK(wharf_peer_watch(client->loop, client->peer));
	OK(wharf_connect(caller->endpoint, insert("5@peer.test"), NULL, 0));
	for (int i = 0; i < 2; i++)
		sends[i] = post_send(client, &bytes[i], 1);
	receive = receive_tagged(client->peer, 1);
	rename_host();

	for (int i = 0; i < 2; i++) {
		server->peer = RECEIVES(post_receive(server, blank(1), 1), &bytes[i], 1).peer;
		SUCCEEDS(sends[i]);
	}
	IS_AT(client, client->peer, NEW_HOST ":7400");
	SUCCEEDS(send_tagged(server, 1, &bytes[2]));
	RECEIVES(receive, &bytes[2], 1);
	OK(wharf_reject(listener->endpoint, OWN_EVENT(listener, CALL).call, NULL, 0));
	cr_assert_eq(OWN_EVENT(caller, REJECTED).status, WHARF_STATUS_OK);
	/* One for each priority, and none to the old address. */
	cr_assert_eq(side_stats(client).channels, 2);
	cr_assert_eq(side_stats(client).channels_failed, 0);

	side_close(server);
	cr_assert_eq(EVENT(client, PEER_LOST).peer, client->peer);
}

Test(following, peer_that_closes_is_sought_at_once)
{
	start(patient);
	server = listener_at(OLD_HOST);
	EXCHANGE(client, server, 8);
	rename_host();
	side_close(server);
	EVENTUALLY(is_at(client->peer, NEW_HOST));
	server = listener_at(NEW_HOST);
	EXCHANGE(client, server, 8);
	cr_assert_eq(insert(NEW_HOST), client->peer);
}

Test(following, peer_that_came_back_as_a_guest_is_known_again)
{
	uint8_t *bytes = noise(3);
	struct job *receive;
	wharf_peer_t guest;

	start(patient);
	server = listener_at(OLD_HOST);
	side_aim(server, client);
	SUCCEEDS(send_tagged(server, 1, &bytes[0]));
	side_close(server);
	EVENTUALLY(side_stats(client).channels == 0);

	server = listener_at(NEW_HOST);
	side_aim(server, client);
	guest = EXCHANGE(server, client, 8).peer;
	cr_assert_neq(guest, client->peer);
	SUCCEEDS(send_tagged(server, 1, &bytes[1]));
	SUCCEEDS(send_tagged(server, 2, &bytes[2]));
	receive = receive_tagged(client->peer, 2);
	rename_host();

	RECEIVES(receive, &bytes[2], 1);
	RECEIVES(receive_tagged(client->peer, 1), &bytes[0], 1);
	RECEIVES(receive_tagged(client->peer, 1), &bytes[1], 1);
	cr_assert_eq(EXCHANGE(server, client, 8).peer, client->peer);
	/* The guest's handle still reaches it, even over a new channel. */
	client->peer = guest;
	EXCHANGE(client, server, 8);
	side_close(server);
	EVENTUALLY(side_stats(client).channels == 0);
	server = listener_at(NEW_HOST);
	EXCHANGE(client, server, 8);
}

Test(following, other_handles_are_left_as_they_were)
{
	struct job *stays;
	struct job *moves;
	wharf_peer_t there;

	start(patient);
	there = insert(NEW_HOST);
	stays = ASK(client, SEND, .peer = insert("1@" OLD_HOST));
	moves = post_send(client, NULL, 0);
	server = listener_at(NEW_HOST);
	SUCCEEDS(ASK(client, SEND, .peer = there));
	rename_host();

	SUCCEEDS(moves);
	SUCCEEDS(ASK(client, SEND, .peer = there));
	cr_assert_eq(side_stats(server).held_messages, 3);
	cr_assert_not(stays->done);
	OK(wharf_cancel(client->endpoint, stays));
}

Test(following, handle_stays_while_its_name_has_its_address)
{
	struct job *send;

	start(patient);
	directory_write("127.0.0.1 peer.test\n" OLD_HOST " peer.test\n");
	send = post_send(client, NULL, 0);
	/* Past the first doubt. */
	sides_run_for(1200 * MILLISECOND_US);
	listener_at(OLD_HOST);
	SUCCEEDS(send);
	IS_AT(client, client->peer, OLD_HOST ":7400");
}

Test(following, handle_leaves_an_open_channel_only_when_that_has_failed)
{
	const struct side_options manual = {
		.loop = {.listen = OLD_HOST, .flags = WHARF_LOOP_MANUAL}};
	struct side *urgent;

	start((struct side_options){.loop.peer_timeout_us = SHORT_TIMEOUT_US});
	server = side_on("udp", manual);
	urgent = BESIDE(client, RELIABLE, .priority = 3);
	EXCHANGE(client, server, 8);
	sides_run_for(A_WHILE_US);
	side_freeze(server);
	rename_host();
	ENDS(post_send(urgent, NULL, 0), TIMEOUT);
	EVENTUALLY(is_at(client->peer, NEW_HOST));
	cr_assert_eq(side_stats(client).channels_failed, 2);
}

Test(following, name_that_keeps_changing_still_times_out)
{
	struct job *send;

	start((struct side_options){.loop.peer_timeout_us = 1500 * MILLISECOND_US});
	send = post_send(client, NULL, 0);
	EVENTUALLY((directory_write(is_at(client->peer, OLD_HOST) ? NEW_HOST " peer.test\n" :
								    OLD_HOST " peer.test\n"),
		    usleep(1000), send->done));
	cr_assert_eq(ENDS(send, TIMEOUT).effect, WHARF_EFFECT_NONE);
}

Test(following, lookups_are_shared_and_spaced_out)
{
	wharf_peer_t peers[20];
	uint64_t began_us;

	start((struct side_options){.loop.peer_timeout_us = 2 * MILLISECOND_US});
	for (size_t i = 0; i < RTE_DIM(peers); i++) {
		char text[WHARF_ADDRESS_TEXT_MAX];

		snprintf(text, sizeof(text), "peer.test:%zu", i + 1);
		peers[i] = insert(text);
	}
	directory_write("");
	began_us = now_us();
	/* One lookup may ask twice, since the name has no final dot. */
	for (size_t i = 0; name_server_questions <= 2; i++) {
		ENDS(ASK(client, SEND, .peer = peers[i % RTE_DIM(peers)]), TIMEOUT);
		CHECK(now_us() < began_us + PATIENCE_US, "it was not looked up again");
	}
	cr_assert_geq(now_us() - began_us, 400 * MILLISECOND_US);
	IS_AT(client, client->peer, OLD_HOST ":7400");
}

Test(following, silent_name_server_holds_nothing_up)
{
	/* Longer than the test's patience, and read at the first lookup. */
	cr_assert_eq(setenv("RES_OPTIONS", "timeout:30 attempts:5", true), 0);
	start(patient);
	server = listener_at(OLD_HOST);
	EXCHANGE(client, server, 8);
	directory_write("");
	name_server_is_silent = true;
	side_close(server);
	EVENTUALLY(name_server_questions > 0);

	server = listener_at(OLD_HOST);
	EXCHANGE(client, server, 8);
	OK(wharf_peer_remove(client->loop, client->peer));
	side_close(client);
	cr_assert_eq(name_server_questions, 1);
}
