/* Wharf takes one of the program's ports for itself, and gives it back. */
#include <stdio.h>

#include "frames.h"

HOST_SUITE(takeover);

static int
take_over(const char *keys)
{
	char spec[128];

	snprintf(spec, sizeof(spec), "ethdev,port=%u,%s", server_host->port, keys);
	return wharf_device_open(spec, NULL, &server_host->device);
}

/* From a hosted client, which is on the port already. */
static void
check_taken_over(void)
{
	server = side_open(server_host->device, (struct side_options){.loop.listen = ":7400"});
	side_aim(client, server);
	EXCHANGE(client, server, PULLED_BYTES);
}

static void
give_back(void)
{
	/* Closing waits for acknowledgements, and no hosted peer is run meanwhile. */
	sides_run_for(A_WHILE_US);
	side_close(server);
	OK(wharf_device_close(server_host->device));
	*server_host =
		(struct host){.port = server_host->port, .queue_count = server_host->queue_count};
}

static void
start_client(uint16_t queues, bool v6)
{
	hosts_prepare(queues, 0);
	host_start_port(client_host);
	host_open(CLIENT_END, (struct hosting){.v6 = v6});
}

static bool
is_started(uint16_t port)
{
	struct rte_eth_link link;

	cr_assert_eq(rte_eth_link_get_nowait(port, &link), 0);
	return link.link_status == RTE_ETH_LINK_UP;
}

Test(takeover, port_that_the_program_has_stopped_is_taken_and_given_back)
{
	uint16_t port;

	start_client(2, true);
	port = server_host->port;
	host_start_port(server_host);
	cr_assert_eq(rte_eth_promiscuous_disable(port), 0);
	cr_assert_eq(rte_eth_allmulticast_disable(port), 0);
	cr_assert_eq(rte_eth_dev_stop(port), 0);

	OK(take_over("ip=" SERVER_IPV6 "/64"));
	cr_assert_eq(rte_eth_allmulticast_get(port), 1);
	check_taken_over();
	give_back();
	cr_assert(rte_eth_dev_is_valid_port(port));
	cr_assert_not(is_started(port));
	cr_assert_eq(rte_eth_promiscuous_get(port), 0);
	cr_assert_eq(rte_eth_allmulticast_get(port), 0);

	/* The program sets it up again, and it works as it did. */
	EVENTUALLY(side_stats(client).channels == 0);
	host_start_port(server_host);
	host_open(SERVER_END, (struct hosting){.v6 = true});
	EXCHANGE(client, server, PULLED_BYTES);
}

Test(takeover, port_that_is_running_is_refused_and_runs_on)
{
	struct rte_mbuf *packet;
	struct rte_mbuf *received;

	hosts_prepare(1, 0);
	host_start_port(server_host);
	host_start_port(client_host);
	packet = frame_udp(SERVER_IP, WHARF_DEFAULT_PORT);
	cr_assert_eq(rte_eth_tx_burst(client_host->port, 0, &packet, 1), 1);

	REFUSED(take_over("ip=" SERVER_IP "/24"), EBUSY, "started it");
	cr_assert(is_started(server_host->port));
	cr_assert_eq(rte_eth_rx_burst(server_host->port, 0, &received, 1), 1);
	cr_assert_eq(received, packet);
	rte_pktmbuf_free(packet);

	host_open(CLIENT_END, (struct hosting){0});
	cr_assert_eq(rte_eth_dev_stop(server_host->port), 0);
	OK(take_over("ip=" SERVER_IP "/24"));
	check_taken_over();
}

Test(takeover, port_is_hosted_or_taken_over_and_never_both)
{
	struct wharf_hosted_options options;
	struct wharf_device *device;

	start_client(1, false);
	options = host_options(server_host);
	host_start_port(server_host);
	OK(wharf_hosted_open("ip=" SERVER_IP, &options, &device));
	cr_assert_eq(rte_eth_dev_stop(server_host->port), 0);
	REFUSED(take_over("ip=" SERVER_IP "/24"), EBUSY, "another device");
	OK(wharf_device_close(device));

	OK(take_over("ip=" SERVER_IP "/24"));
	REFUSED(wharf_hosted_open("ip=" SERVER_IP, &options, &device), EBUSY, "another device");
	check_taken_over();
}

Test(takeover, programs_virtual_port_is_found_by_name_and_kept)
{
	struct wharf_device *device;
	uint16_t port;

	hosts_prepare(1, 0);
	cr_assert_eq(rte_eal_hotplug_add("vdev", "net_ring7", ""), 0);
	OK(wharf_device_open("ethdev,port=net_ring7,ip=" SERVER_IP, NULL, &device));
	OK(wharf_device_close(device));
	cr_assert_eq(rte_eth_dev_get_port_by_name("net_ring7", &port), 0);
}
