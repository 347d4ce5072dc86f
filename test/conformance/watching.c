/* Watching a peer. */
#include "kinds.h"

SUITE(watching);

static void
check_lost(wharf_peer_t peer, enum wharf_status status, const void *context)
{
	struct wharf_event event = EVENT(client, PEER_LOST);

	cr_assert(event.peer == peer && event.context == context && event.endpoint == NULL);
	cr_assert_eq(event.status, status, "it was \"%s\"", wharf_status_name(event.status));
}

Test(watching, reports_a_silent_peer_and_not_an_idle_one)
{
	wharf_peer_t absent;

	START(.client.loop.peer_timeout_us = SHORT_TIMEOUT_US,
	      .server.loop.flags = WHARF_LOOP_MANUAL);
	OK(wharf_peer_watch(client->loop, client->peer));
	EVENTUALLY(side_stats(server).channels == 1);

	/* By the time that this one is given up, the server has been idle for as long. */
	OK(wharf_peer_insert(client->loop, network_server(0, 9), &absent, &absent));
	OK(wharf_peer_watch(client->loop, absent));
	check_lost(absent, WHARF_STATUS_TIMEOUT, &absent);
	NO_EVENT(client);

	side_freeze(server);
	check_lost(client->peer, WHARF_STATUS_TIMEOUT, NULL);
	side_thaw(server);
	EXCHANGE(client, server, 8);
}

/* Closes the server's loop once it has a channel, and opens another at its address. */
static void
replace_server(void)
{
	EXCHANGE(client, server, 8);
	side_close(server);
	EVENTUALLY(side_stats(client).channels == 0);
	server = side_open(server->device, (struct side_options){.loop.listen = ":7400"});
}

Test(watching, gives_one_event_for_each_watched_peer_that_closes)
{
	wharf_peer_t others[3];

	START(.client.loop.peer_timeout_us = WHARF_FOREVER);
	OK(wharf_peer_insert(client->loop, network_server(1, WHARF_DEFAULT_PORT), &others[0],
			     &others[0]));
	OK(wharf_peer_insert(client->loop, network_server(2, WHARF_DEFAULT_PORT), NULL,
			     &others[1]));
	OK(wharf_peer_insert(client->loop, network_server(3, WHARF_DEFAULT_PORT), NULL,
			     &others[2]));
	for (size_t i = 0; i < 2 * RTE_DIM(others); i++)
		OK(wharf_peer_watch(client->loop, others[i / 2]));
	OK(wharf_peer_unwatch(client->loop, others[1]));
	OK(wharf_peer_remove(client->loop, others[2]));
	replace_server();
	check_lost(others[0], WHARF_STATUS_PEER_CLOSED, &others[0]);

	/* The event ended the watch, until it is asked for again. */
	replace_server();
	NO_EVENT(client);
	OK(wharf_peer_watch(client->loop, others[0]));
	replace_server();
	check_lost(others[0], WHARF_STATUS_PEER_CLOSED, &others[0]);
}
