/* A hosted port, and the process, stay the program's. */
#include <dirent.h>

#include "frames.h"
#include "recording.h"

HOST_SUITE(port);

static unsigned int
count_threads(void)
{
	DIR *tasks = opendir("/proc/self/task");
	unsigned int count = 0;

	CHECK(tasks != NULL, "/proc is not mounted");
	while (readdir(tasks) != NULL)
		count++;
	closedir(tasks);
	return count;
}

Test(port, capture_has_the_datagrams_that_the_program_moves)
{
	const char *path = scratch_path("hosted");
	const struct recording *recording;
	struct wharf_address address;

	HOSTS(.v6 = true);
	OK(wharf_device_start_capture(client->device, path, NULL));
	EXCHANGE(client, server, PULLED_BYTES);
	OK(wharf_device_stop_capture(client->device));
	recording = recording_read(path);
	scratch_remove();
	address = wharf_loop_address(server->loop);
	cr_assert_gt(recording->loops[0].bytes[true], PULLED_BYTES);
	cr_assert_eq(recording->loops[0].packets[false], side_stats(client).packets_received);
	SAME(&recording->packets[0].to, &address, sizeof(address));
}

Test(port, no_thread_is_started)
{
	struct wharf_completion completion;
	struct wharf_lcore *lcore;
	unsigned int before;
	struct side *caller;

	hosts_prepare(2, 0);
	before = count_threads();
	HOSTS();
	EXCHANGE(client, server, PULLED_BYTES);

	/* Each of these would wake the background thread. */
	OK(wharf_cq_arm(server->cq, 0));
	OK(wharf_event_arm(server->loop));
	cr_assert_leq(wharf_cq_wait(server->cq, &completion, 1, MILLISECOND_US), 0);
	/* This would have the name looked up again. The device has no route to it. */
	caller = side_open(client->device,
			   (struct side_options){.loop.peer_timeout_us = A_WHILE_US});
	OK(wharf_peer_insert(caller->loop, "localhost:7400", NULL, &caller->peer));
	ENDS(post_send(caller, noise(8), 8), TIMEOUT);
	cr_assert_eq(count_threads(), before);

	OK(wharf_lcore_start(NULL, &lcore));
	cr_assert_gt(count_threads(), before);
	REFUSED(wharf_loop_move(server->loop, lcore), EINVAL, "hosted");
	OK(wharf_lcore_stop(lcore, NULL));
}

struct port_state {
	struct rte_eth_conf settings;
	struct rte_eth_link link; /* Starting or stopping a ring port sets it. */
	struct rte_ether_addr mac;
	uint16_t mtu;
	uint16_t queues[2];
	int promiscuous;
	int all_multicast;
};

static struct port_state *
state_of(uint16_t port)
{
	struct port_state *state = zeroed(sizeof(*state));
	struct rte_eth_dev_info info;

	cr_assert_eq(rte_eth_dev_conf_get(port, &state->settings), 0);
	cr_assert_eq(rte_eth_link_get_nowait(port, &state->link), 0);
	cr_assert_eq(rte_eth_macaddr_get(port, &state->mac), 0);
	cr_assert_eq(rte_eth_dev_get_mtu(port, &state->mtu), 0);
	cr_assert_eq(rte_eth_dev_info_get(port, &info), 0);
	state->queues[0] = info.nb_rx_queues;
	state->queues[1] = info.nb_tx_queues;
	state->promiscuous = rte_eth_promiscuous_get(port);
	state->all_multicast = rte_eth_allmulticast_get(port);
	return state;
}

static uint16_t
count_transmit(uint16_t port, uint16_t queue, struct rte_mbuf **packets, uint16_t count,
	       void *calls)
{
	RTE_SET_USED(port);
	RTE_SET_USED(queue);
	RTE_SET_USED(packets);
	++*(unsigned int *)calls;
	return count;
}

static uint16_t
count_receive(uint16_t port, uint16_t queue, struct rte_mbuf **packets, uint16_t count,
	      uint16_t most, void *calls)
{
	RTE_SET_USED(most);
	return count_transmit(port, queue, packets, count, calls);
}

Test(port, is_neither_reconfigured_nor_polled)
{
	/* A port that was taken over would have its filters and its MTU changed for these. */
	const struct hosting hosting = {.v6 = true, .keys = "vlan=5,mtu=1400"};
	static unsigned int receives, transmits;
	struct port_state *before[2];

	hosts_prepare(2, 0);
	for (int end = 0; end < 2; end++) {
		uint16_t port = hosts[end].port;

		host_start_port(&hosts[end]);
		cr_assert_eq(rte_eth_promiscuous_disable(port), 0);
		cr_assert_eq(rte_eth_allmulticast_disable(port), 0);
		if (end == CLIENT_END)
			cr_assert_eq(rte_eth_dev_set_link_down(port), 0);
		before[end] = state_of(port);
	}
	for (uint16_t id = 0; id < 2; id++) {
		cr_assert(rte_eth_add_rx_callback(server_host->port, id, count_receive, &receives));
		cr_assert(
			rte_eth_add_tx_callback(server_host->port, id, count_transmit, &transmits));
	}

	host_open(SERVER_END, hosting);
	host_open(CLIENT_END, hosting);
	side_aim(client, server);
	EXCHANGE(client, server, PULLED_BYTES);
	for (int end = 0; end < 2; end++)
		SAME(state_of(hosts[end].port), before[end], sizeof(struct port_state));
	sides_close_all();
	for (int end = 0; end < 2; end++) {
		OK(wharf_device_close(hosts[end].device));
		hosts[end].device = NULL;
		SAME(state_of(hosts[end].port), before[end], sizeof(struct port_state));
	}
	cr_assert_eq(receives, server_host->receive_calls);
	cr_assert_eq(transmits, server_host->transmit_calls);
}

Test(port, is_described)
{
	struct wharf_device_info info;

	HOSTS(.queues = 3);
	info = side_limits(server);
	cr_assert_str_eq(info.driver, "ethdev");
	cr_assert_str_empty(info.spec);
	cr_assert_not_null(strstr(info.description, "hosted"));
	cr_assert_eq(info.flags, WHARF_DEVICE_LINK_UP | WHARF_DEVICE_MULTI_QUEUE);
	cr_assert_eq(info.mtu, RTE_ETHER_MTU);
	cr_assert_eq(info.max_loops, 3);
	cr_assert_eq(wharf_device_context(server->device), server_host);
}

Test(port, link_is_as_the_program_says)
{
	struct wharf_event event;
	struct side *second;

	HOSTS(.queues = 2);
	second = side_open(client->device,
			   (struct side_options){.loop.peer_timeout_us = 5 * A_WHILE_US});
	side_aim(second, server);
	OK(wharf_hosted_update(client->device, true));
	cr_assert_not(side_take_event(client, true, &event));

	server_host->deaf = true;
	OK(wharf_hosted_update(client->device, false));
	OK(wharf_hosted_update(client->device, false));
	cr_assert_not(side_limits(client).flags & WHARF_DEVICE_LINK_UP);
	cr_assert_eq(ENDS(post_send(second, noise(8), 8), TIMEOUT).cause, WHARF_CAUSE_PORT_DOWN);

	server_host->deaf = false;
	OK(wharf_hosted_update(client->device, 2));
	cr_assert(side_limits(client).flags & WHARF_DEVICE_LINK_UP);
	for (int i = 0; i < 2; i++) {
		cr_assert_eq(EVENT(i ? second : client, PORT_DOWN).context, client_host);
		EVENT(i ? second : client, PORT_UP);
	}
	cr_assert_not(side_take_event(client, true, &event));
	EXCHANGE(client, server, 8);
}

/* A ring port's address cannot be set. This one's frames go nowhere. */
Test(port, new_mac_address_is_announced)
{
	struct rte_ether_addr mac = {{0x02, 1, 2, 3, 4, 5}};
	struct rte_mbuf *packet;

	hosts_prepare(1, 0);
	cr_assert_eq(rte_eal_hotplug_add("vdev", "net_null0", ""), 0);
	cr_assert_eq(rte_eth_dev_get_port_by_name("net_null0", &server_host->port), 0);
	host_start_port(server_host);
	server_host->resting = true;
	host_open(SERVER_END, (struct hosting){0});
	frames_sent_by_server();

	cr_assert_eq(rte_eth_dev_default_mac_addr_set(server_host->port, &mac), 0);
	OK(wharf_hosted_update(server->device, true));
	EVENT(server, ADDRESS_CHANGED);
	cr_assert_eq(timeout_of(server), 0);
	OK(poll_only(server->loop));
	cr_assert_eq(wharf_hosted_drain(server_host->queues[0], &packet, 1), 1);
	SAME(&rte_pktmbuf_mtod(packet, struct rte_ether_hdr *)->src_addr, &mac, sizeof(mac));
	rte_pktmbuf_free(packet);
}

#define CHECKSUMS (RTE_MBUF_F_TX_IPV4 | RTE_MBUF_F_TX_IP_CKSUM | RTE_MBUF_F_TX_UDP_CKSUM)

static unsigned int offloaded;

/* What the two NICs would have done between them. */
static struct rte_mbuf *
offload(struct rte_mbuf *packet)
{
	CHECK(packet->ol_flags & RTE_MBUF_F_TX_VLAN, "the tag was not left to the port");
	if (packet->ol_flags & CHECKSUMS) {
		CHECK((packet->ol_flags & CHECKSUMS) == CHECKSUMS && packet->l2_len == 14 &&
			      packet->l3_len == 20,
		      "the checksums were not left to the port");
		offloaded++;
	}
	packet->ol_flags = RTE_MBUF_F_RX_VLAN_STRIPPED | RTE_MBUF_F_RX_IP_CKSUM_GOOD;
	return packet;
}

static struct rte_mbuf *
check_no_offload(struct rte_mbuf *packet)
{
	CHECK(packet->ol_flags == 0, "an offload was used without leave");
	return packet;
}

Test(port, offloads_are_used_only_if_given)
{
	pretended_offloads = RTE_ETH_TX_OFFLOAD_IPV4_CKSUM | RTE_ETH_TX_OFFLOAD_UDP_CKSUM |
			     RTE_ETH_TX_OFFLOAD_VLAN_INSERT;
	HOSTS(.keys = "vlan=5",
	      .options[CLIENT_END].tx_offloads = pretended_offloads | RTE_ETH_TX_OFFLOAD_TCP_TSO);
	server_host->disguise = offload;
	client_host->disguise = check_no_offload;
	EXCHANGE(client, server, PULLED_BYTES);
	cr_assert_geq(offloaded, PULLED_BYTES / RTE_ETHER_MTU);
}
