/* Bare datagrams, beside the protocol. */
#include <wharf/raw.h>

#include "fixture.h"

SUITE(raw);

/* No other policy allows them. */
#define PLAIN .client_keys = "policy=plain", .server_keys = "policy=plain"

static void
start_manual(void)
{
	START(PLAIN, .client.loop.flags = WHARF_LOOP_MANUAL,
	      .server.loop.flags = WHARF_LOOP_MANUAL);
	server->peer = EXCHANGE(client, server, 0).peer;
	side_freeze(client);
	side_freeze(server);
	cr_assert_eq(wharf_raw_receive(server->loop, &(struct iovec){0}, 1), 0);
}

/* Nothing repairs a datagram, so it is sent until one arrives. */
static struct iovec
carry(struct side *from, struct side *to, struct iovec datagram, size_t room, uint32_t flags)
{
	struct iovec inbox = {blank(room + 1), room};
	struct iovec spare = {blank(1), 1};

	EVENTUALLY(OK(wharf_raw_send(from->loop, from->peer, &datagram, 1, flags)) == 1 &&
		   OK(wharf_raw_receive(to->loop, &inbox, 1)) == 1);
	UNTOUCHED((uint8_t *)inbox.iov_base + inbox.iov_len, room + 1 - inbox.iov_len);
	while (OK(wharf_raw_receive(to->loop, &spare, 1)) == 1)
		continue;
	return inbox;
}

Test(raw, datagrams_cross_and_endpoints_go_on)
{
	struct iovec datagram;
	struct iovec inbox;

	start_manual();
	datagram.iov_len = side_limits(client).max_datagram - WHARF_RAW_OVERHEAD;
	datagram.iov_base = noise(datagram.iov_len);
	inbox = carry(client, server, datagram, 2 * KIB, WHARF_RAW_CHECKSUM);
	cr_assert_eq(inbox.iov_len, datagram.iov_len);
	SAME(inbox.iov_base, datagram.iov_base, datagram.iov_len);

	inbox = carry(server, client, datagram, 10, WHARF_RAW_CHECKSUM);
	cr_assert_eq(inbox.iov_len, 10);
	SAME(inbox.iov_base, datagram.iov_base, 10);

	side_thaw(client);
	side_thaw(server);
	EXCHANGE(client, server, PULLED_BYTES);
}

Test(raw, checksum_is_optional)
{
	struct iovec datagram = {noise(100), 100};
	struct iovec inbox;

	start_manual();
	/* Without one, a damaged link's damage shows. */
	EVENTUALLY((inbox = carry(client, server, datagram, KIB, 0)).iov_len == 100 &&
		   memcmp(inbox.iov_base, datagram.iov_base, 100) == 0);
}

Test(raw, polling_keeps_64_datagrams)
{
	struct iovec datagram = {noise(8), 8};
	struct iovec inbox = {blank(8), 8};
	int kept = 0;

	start_manual();
	for (int sent = 0; sent < 300; OK(wharf_loop_poll(server->loop)))
		sent += OK(wharf_raw_send(client->loop, client->peer, &datagram, 1,
					  WHARF_RAW_CHECKSUM));
	side_thaw(client);
	side_thaw(server);
	EXCHANGE(client, server, 8);
	side_freeze(server);

	for (; OK(wharf_raw_receive(server->loop, &inbox, 1)) == 1; kept++)
		SAME(inbox.iov_base, datagram.iov_base, 8);
	/* Damage may spoil some of those, or bring one late. */
	cr_assert(network_is_damaged() ? kept > 32 && kept < 70 : kept == 64, "kept %d", kept);
	cr_assert_gt(side_stats(server).dropped_raw_full, 100);
}

Test(raw, refusals)
{
	struct iovec datagram = {noise(2 * KIB), 8};
	struct wharf_lcore *lcore;

	START(PLAIN);
	OK(wharf_loop_move(client->loop, NULL));
	REFUSED(wharf_raw_send(client->loop, client->peer, &datagram, 1, 0), ENOTCONN, "route");
	EXCHANGE(client, server, 0);
	REFUSED(wharf_raw_send(client->loop, client->peer + 1, &datagram, 1, 0), ENOENT, "peer");
	REFUSED(wharf_raw_send(client->loop, client->peer, &datagram, 1, 2), EINVAL, "flag");
	datagram.iov_len = side_limits(client).max_datagram - WHARF_RAW_OVERHEAD + 1;
	REFUSED(wharf_raw_send(client->loop, client->peer, &datagram, 1, 0), EMSGSIZE, "bytes");

	datagram.iov_len = 8;
	OK(wharf_lcore_start(NULL, &lcore));
	OK(wharf_loop_move(client->loop, lcore));
	REFUSED(wharf_raw_send(client->loop, client->peer, &datagram, 1, 0), EBUSY, "lcore");
	REFUSED(wharf_raw_receive(client->loop, &datagram, 1), EBUSY, "lcore");
	OK(wharf_lcore_stop(lcore, NULL));
}
