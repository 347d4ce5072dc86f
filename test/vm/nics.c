/* What the conformance suite does not ask of a NIC: each way to set it up, and to do so again. */
#include <stdio.h>

#include <rte_ethdev.h>

#include "fixture.h"

SUITE(nics);

static const char *const ipv4[] = {SERVER_IP "/24", CLIENT_IP "/24"};
static const char *const ipv6[] = {"2001:2::1/64", "2001:2::2/64"};

static int
open_port(enum end end, const char *const ips[2], const char *keys, struct wharf_device **device)
{
	char spec[128];

	snprintf(spec, sizeof(spec), "ethdev,port=%d,ip=%s,%s", end, ips[end], keys);
	return wharf_device_open(spec, NULL, device);
}

/* Opens both ports, sends more frames each way than their rings hold, and closes them. */
static void
converse(const char *const ips[2], const char *server_keys, const char *client_keys)
{
	struct wharf_device *devices[2];

	OK(open_port(SERVER_END, ips, server_keys, &devices[SERVER_END]));
	OK(open_port(CLIENT_END, ips, client_keys, &devices[CLIENT_END]));
	server = side_open(devices[SERVER_END], (struct side_options){.loop.listen = ":0"});
	client = side_open(devices[CLIENT_END], (struct side_options){0});
	side_aim(client, server);
	server->peer = EXCHANGE(client, server, 2 * MIB).peer;
	EXCHANGE(server, client, 2 * MIB);
	sides_close_all();
	OK(wharf_device_close(devices[CLIENT_END]));
	OK(wharf_device_close(devices[SERVER_END]));
}

static void
count_pool(struct rte_mempool *pool __rte_unused, void *count)
{
	++*(unsigned int *)count;
}

Test(nics, reopen_with_other_mtus_and_free_old_pools)
{
	static const char *const mtus[] = {"mtu=1500", "mtu=9000", "mtu=3000", "mtu=576"};
	unsigned int pools = 0;

	network_create(1, false);
	for (size_t i = 0; i < RTE_DIM(mtus); i++)
		converse(ipv4, mtus[i], mtus[i]);
	rte_mempool_walk(count_pool, &pools);
	/* A virtio port keeps the mbufs in its receive ring when it is stopped. */
	cr_assert_eq(pools, network_is("virtio") ? 2 : 0, "%u pools are left", pools);
}

/* In these, one end's NIC does what it can, and Wharf does it at the other. */
Test(nics, carry_ipv4_with_offloads_and_without)
{
	network_create(1, false);
	converse(ipv4, "offloads=1", "offloads=0");
}

Test(nics, carry_ipv6_with_offloads_and_without)
{
	network_create(1, false);
	converse(ipv6, "offloads=1", "offloads=0");
}

Test(nics, carry_a_vlan_with_offloads_and_without)
{
	network_create(1, false);
	converse(ipv4, "vlan=300,offloads=1", "vlan=300,offloads=0");
}

Test(nics, carry_ipv6_on_a_vlan_and_then_off_it)
{
	network_create(1, false);
	converse(ipv6, "vlan=300,offloads=0", "vlan=300,offloads=1");
	converse(ipv6, "offloads=0", "offloads=1");
}

Test(nics, refuse_three_queues_with_the_reason_and_then_open)
{
	const char *cure = network_is("virtio") ? "at most 1" :
			   network_is("e1000e") ? "at most 2" :
						  "a power of two";
	struct wharf_device *device;

	network_create(1, false);
	REFUSED(open_port(SERVER_END, ipv4, "queues=3", &device), EINVAL, cure);
	converse(ipv4, "queues=1", "queues=1");
}
