/* Paths that carry larger packets than usual, or smaller ones than their ends think. */
#include <inttypes.h>

#include "scene.h"

#define TRANSFER_BYTES (200 * KIB)
#define NARROW_MTU     1300

HOSTS_SUITE(mtu);

/* Counts the packets of a write, which is a little more than its length over their size. */
static void
check_packets_fill(unsigned int mtu)
{
	struct wharf_loop_stats before = side_stats(client);
	struct wharf_loop_stats after;
	uint64_t packets, extra;

	SUCCEEDS(post_write(client, noise(TRANSFER_BYTES), TRANSFER_BYTES, server_memory));
	after = side_stats(client);
	packets = after.packets_sent - before.packets_sent;
	/* At most: a probe can share a packet with data, and a loss may leave nothing to resend. */
	extra = after.probes - before.probes + after.retransmits - before.retransmits;
	CHECK(packets > TRANSFER_BYTES / mtu && packets < extra + 2 * TRANSFER_BYTES / mtu,
	      "a write took %" PRIu64 " packets, up to %" PRIu64 " of them extra, at an MTU of %u",
	      packets, extra, mtu);
}

/* It takes the interface's MTU, but af_packet carries no more than 1500 bytes. */
static struct party
on_eth0(enum driver_kind driver, enum family family)
{
	const char *keys = family == IPV4 ? "iface=198.18.0.0/16" : "iface=2001:2::/48";

	return (struct party){.driver = driver, .keys = driver == UDP ? keys : NULL};
}

Test(mtu, two_sides_use_the_lesser_up_to_jumbo_frames)
{
	static const struct {
		enum driver_kind serving;
		enum driver_kind calling;
		unsigned int server_mtu;
		unsigned int client_mtu;
		unsigned int agreed;
	} cases[] = {
		{UDP, UDP, 9000, 9000, 9000},	 {UDP, ETHDEV, 9000, 9000, 1500},
		{UDP, UDP, 9000, 1400, 1400},	 {UDP, ETHDEV, 9000, 1400, 1400},
		{ETHDEV, UDP, 1400, 9000, 1400}, {UDP, ETHDEV, 1400, 9000, 1400},
	};
	struct process *process;

	hosts_route();
	router_mute();
	process = process_fork(SERVER_HOST);
	for (size_t i = 0; i < RTE_DIM(cases); i++) {
		host_set_mtu(SERVER_HOST, cases[i].server_mtu);
		host_set_mtu(CLIENT_HOST, cases[i].client_mtu);
		EACH_FAMILY(family) {
			SCENE(process, .family = family,
			      .server = on_eth0(cases[i].serving, family),
			      .client = on_eth0(cases[i].calling, family));
			check_traffic(TRANSFER_BYTES);
			check_packets_fill(cases[i].agreed);
		}
	}
}

/* The write finds the limit for the client, and the read finds it for the server. */
Test(mtu, narrow_hop_that_says_so_lowers_the_packet_size)
{
	struct process *process;

	hosts_route();
	for (enum host host = SERVER_HOST; host <= CLIENT_HOST; host++)
		host_run(ROUTER_HOST,
			 "ip route add %s/25 dev %s mtu %d && ip route add %s/65 dev %s mtu %d",
			 host_ip(host, IPV4, 0), router_port(host), NARROW_MTU,
			 host_ip(host, IPV6, 0), router_port(host), NARROW_MTU);
	process = process_fork(SERVER_HOST);
	EACH_FAMILY(family)
		EACH_DRIVER(driver) {
			SCENE(process, .family = family, .server.driver = driver,
			      .client.driver = driver);
			check_memory(TRANSFER_BYTES);
			check_traffic(TRANSFER_BYTES);
			check_packets_fill(NARROW_MTU);
		}
}

/* The peer timeout is never, so only finding the cause can end these requests. */
static void
check_black_hole(enum driver_kind driver, enum family family)
{
	struct scene scene = {.family = family,
			      .server = {.driver = driver},
			      .client = {.driver = driver, .loop.peer_timeout_us = WHARF_FOREVER}};
	struct process *process;

	hosts_route();
	router_filter("meta length > " RTE_STR(NARROW_MTU) " drop");
	process = process_fork(SERVER_HOST);
	scene_start(process, scene);
	check_traffic(KIB);
	TIMES_OUT(post_write(client, noise(TRANSFER_BYTES), TRANSFER_BYTES, server_memory), MTU,
		  "mtu=");
	check_traffic(KIB);
	TIMES_OUT(post_read(client, blank(TRANSFER_BYTES), TRANSFER_BYTES, server_memory), MTU,
		  "mtu=");

	/* The cure that the sentence gives. */
	scene.client.keys = "mtu=1280";
	scene_open_client(scene);
	check_traffic(TRANSFER_BYTES);
}

Test(mtu, silent_narrow_hop_is_named_on_udp)
{
	check_black_hole(UDP, IPV6);
}

Test(mtu, silent_narrow_hop_is_named_on_ethdev)
{
	check_black_hole(ETHDEV, IPV4);
}
