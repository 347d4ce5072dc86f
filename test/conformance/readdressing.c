/* The host program changes a port's MAC address. Of the tested links, only af_packet can. */
#include <linux/if_ether.h>
#include <net/if.h>
#include <netpacket/packet.h>
#include <sys/socket.h>
#include <unistd.h>

#include <rte_ethdev.h>

#include "fixture.h"

SUITE(readdressing);

/* A socket that sees the frames that come to one end of the test's own veth pair. */
static int
open_tap(const char *interface)
{
	const struct sockaddr_ll at = {.sll_family = AF_PACKET,
				       .sll_protocol = RTE_BE16(ETH_P_ALL),
				       .sll_ifindex = (int)if_nametoindex(interface)};
	int tap = socket(AF_PACKET, SOCK_RAW | SOCK_NONBLOCK, 0);

	cr_assert_neq(at.sll_ifindex, 0);
	cr_assert_eq(bind(tap, (const struct sockaddr *)&at, sizeof(at)), 0);
	return tap;
}

static bool
has_seen(int tap, bool as_destination, const struct rte_ether_addr *address)
{
	struct rte_ether_hdr frame;

	while (recv(tap, &frame, sizeof(frame), 0) == sizeof(frame)) {
		if (frame.ether_type == RTE_BE16(RTE_ETHER_TYPE_IPV4) &&
		    rte_is_same_ether_addr(as_destination ? &frame.dst_addr : &frame.src_addr,
					   address))
			return true;
	}
	return false;
}

Test(readdressing, open_channels_move_to_the_new_address)
{
	struct rte_ether_addr address = {{2, 0, 0, 0, 0, 7}};
	uint16_t port;
	int taps[2];

	START(.client_keys = "refresh_ms=3600000");
	taps[SERVER_END] = open_tap("wharf0");
	taps[CLIENT_END] = open_tap("wharf1");
	EXCHANGE(client, server, 8);
	cr_assert_eq(rte_eth_dev_get_port_by_name("net_af_packet0", &port), 0);
	cr_assert_eq(rte_eth_dev_default_mac_addr_set(port, &address), 0);
	EVENT(server, ADDRESS_CHANGED);
	EVENTUALLY((EXCHANGE(client, server, 8), has_seen(taps[CLIENT_END], false, &address)));
	EVENTUALLY((EXCHANGE(client, server, 8), has_seen(taps[SERVER_END], true, &address)));
	EXCHANGE(client, server, PULLED_BYTES);
	close(taps[SERVER_END]);
	close(taps[CLIENT_END]);
}
