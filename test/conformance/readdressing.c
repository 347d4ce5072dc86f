/* The host program changes a port's MAC address. Of the tested links, only af_packet can. */
#include <net/if.h>
#include <netpacket/packet.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <rte_ethdev.h>

#include "fixture.h"

SUITE(readdressing);

/* A socket that sees the frames at the client's end of the test's own veth pair. */
static int
open_tap(void)
{
	const struct sockaddr_ll at = {.sll_family = AF_PACKET,
				       .sll_protocol = RTE_BE16(RTE_ETHER_TYPE_IPV4),
				       .sll_ifindex = (int)if_nametoindex("wharf1")};
	int tap = socket(AF_PACKET, SOCK_RAW | SOCK_NONBLOCK, 0);

	cr_assert_neq(at.sll_ifindex, 0);
	cr_assert_eq(bind(tap, (const struct sockaddr *)&at, sizeof(at)), 0);
	return tap;
}

static bool
has_seen(int tap, const struct rte_ether_addr *source)
{
	struct rte_ether_hdr frame;

	while (recv(tap, &frame, sizeof(frame), 0) == sizeof(frame)) {
		if (rte_is_same_ether_addr(&frame.src_addr, source))
			return true;
	}
	return false;
}

static bool
server_is_promiscuous(int tap)
{
	struct ifreq request = {.ifr_name = "wharf0"};

	cr_assert_eq(ioctl(tap, SIOCGIFFLAGS, &request), 0);
	return request.ifr_flags & IFF_PROMISC;
}

Test(readdressing, open_channels_go_on_and_new_ones_use_the_new_address)
{
	struct rte_ether_addr address = {{2, 0, 0, 0, 0, 7}};
	struct side *newcomer;
	uint16_t port;
	int tap;

	START(.spare_loops = 1);
	tap = open_tap();
	EXCHANGE(client, server, 8);
	cr_assert_not(server_is_promiscuous(tap));
	cr_assert_eq(rte_eth_dev_get_port_by_name("net_af_packet0", &port), 0);
	cr_assert_eq(rte_eth_dev_default_mac_addr_set(port, &address), 0);
	EVENT(server, ADDRESS_CHANGED);
	cr_assert(server_is_promiscuous(tap));
	EXCHANGE(client, server, PULLED_BYTES);
	cr_assert_not(has_seen(tap, &address));

	newcomer = side_open(client->device, (struct side_options){0});
	side_aim(newcomer, server);
	EXCHANGE(newcomer, server, 8);
	EVENTUALLY(has_seen(tap, &address));

	fixture_stop();
	cr_assert_not(server_is_promiscuous(tap));
	close(tap);
}
