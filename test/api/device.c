/* Device strings, discovery and ring pairs. */
#include <stdio.h>

#include <rte_lcore.h>

#include <wharf/dpdk.h>

#include "fixture.h"

SUITE(device);

static int
open_port(uint16_t port, const char *keys, struct wharf_device **device)
{
	char spec[128];

	snprintf(spec, sizeof(spec), "ethdev,port=%u,ip=" SERVER_IP "%s", port, keys);
	return wharf_device_open(spec, NULL, device);
}

Test(device, wrong_strings_are_refused_by_their_cause)
{
	static const struct {
		const char *spec;
		int code;
		const char *words;
	} cases[] = {
		{",mtu=1500", EINVAL, "driver"},
		{"pigeon", ENODEV, "pigeon"},
		{"sim,colour=red", EINVAL, "colour"},
		{"sim,mtu", EINVAL, "mtu"},
		{"sim,mtu=", EINVAL, "mtu"},
		{"sim,mtu=1500,mtu=1500", EINVAL, "mtu"},
		{"sim,mtu=575", EINVAL, "576"},
		{"sim,mtu=9001", EINVAL, "9000"},
		{"sim,mtu=big", EINVAL, "mtu"},
		{"sim,mtu=-1500", EINVAL, "mtu"},
		{"sim,ip=198.18.0", EINVAL, "ip"},
		{"sim,ip=198.18.0.1/33", EINVAL, "ip"},
		{"sim,ip=224.0.0.1", EINVAL, "ip"},
		{"sim,udp_ports=9-8", EINVAL, "udp_ports"},
		{"sim,udp_ports=0-8", EINVAL, "udp_ports"},
		{"sim,udp_ports=8-65536", EINVAL, "udp_ports"},
		{"sim,memory=lots", EINVAL, "memory"},
		{"sim,memory=99999999999999999999G", EINVAL, "memory"},
		{"sim,loss=101%", EINVAL, "loss"},
		{"sim,dup=-1%", EINVAL, "dup"},
		{"sim,reorder=nan", EINVAL, "reorder"},
		{"sim,corrupt=1%%", EINVAL, "corrupt"},
		{"sim,seed=x", EINVAL, "seed"},
		{"sim,advertise=0.0.0.0", EINVAL, "advertise"},
		{"sim,advertise=7@198.18.0.1", EINVAL, "advertise"},
		{"sim,advertise=198.18.0.1:65536", EINVAL, "advertise"},
		{"ethdev,port=0", EINVAL, "ip="},
		{"ethdev,ip=198.18.0.1", EINVAL, "port="},
		{"ethdev,ip=198.18.0.1,port=0,vdev=[net_ring9]", EINVAL, "vdev"},
		{"ethdev,ip=198.18.0.1,port=0,queues=0", EINVAL, "queues"},
		{"ethdev,ip=198.18.0.1,port=31", ENODEV, "31"},
		{"ethdev,ip=198.18.0.1,port=net_absent", ENODEV, "net_absent"},
		{"ethdev,ip=198.18.0.1,vdev=[net_pigeon0]", ENODEV, "net_pigeon"},
		{"ethdev,ip=198.18.0.1,vdev=[net_memif0,role=client,socket=wharf-test-nobody]", EIO,
		 "memif"},
	};
	struct wharf_device *device = NULL;

	network_create(1, false);
	for (size_t i = 0; i < RTE_DIM(cases); i++) {
		struct wharf_device_info info = {.size = sizeof(info)};
		const char *spec = cases[i].spec;

		check_refused(HERE, spec, (check_forget(), wharf_device_open(spec, NULL, &device)),
			      cases[i].code, cases[i].words);
		/* Only making a virtual port shows what is wrong with it. */
		if (cases[i].code == EINVAL || strstr(spec, "vdev") == NULL)
			check_refused(HERE, spec,
				      (check_forget(), wharf_device_preview(spec, &info)),
				      cases[i].code, cases[i].words);
	}
	cr_assert_null(device);
	fixture_open_server((struct setup){0});
}

Test(device, port_has_one_user_at_a_time)
{
	struct wharf_device *device;
	struct wharf_device *second;
	uint16_t ports[2];

	OK(wharf_ring_pair_create(2, ports));
	REFUSED(open_port(ports[0], ",queues=3", &device), EINVAL, "queues");
	for (int round = 0; round < 3; round++) {
		OK(open_port(ports[0], ",queues=2", &device));
		REFUSED(open_port(ports[0], "", &second), EBUSY, "port");
		REFUSED(wharf_ring_pair_destroy(ports), EBUSY, "close");
		OK(wharf_device_close(device));
	}
	OK(wharf_ring_pair_destroy(ports));
	REFUSED(wharf_ring_pair_destroy(ports), ENOENT, "pair");
	REFUSED(open_port(ports[0], "", &device), ENODEV, "port");
}

Test(device, ring_pairs_run_out_and_come_back)
{
	uint16_t pairs[RTE_MAX_ETHPORTS / 2][2];
	uint16_t ports[2];

	REFUSED(wharf_ring_pair_create(0, ports), EINVAL, "queues");
	REFUSED(wharf_ring_pair_create(17, ports), EINVAL, "queues");
	for (size_t i = 0; i < RTE_DIM(pairs); i++)
		OK(wharf_ring_pair_create(1, pairs[i]));
	REFUSED(wharf_ring_pair_create(1, ports), ENOSPC, "port");
	REFUSED(wharf_ring_pair_destroy((uint16_t[]){pairs[0][0], pairs[1][1]}), ENOENT, "pair");
	for (size_t i = 0; i < RTE_DIM(pairs); i++)
		OK(wharf_ring_pair_destroy(pairs[i]));
	OK(wharf_ring_pair_create(16, ports));
	OK(wharf_ring_pair_destroy(ports));
}

Test(device, closing_takes_what_it_has_and_gives_the_memory_back)
{
	network_create(1, false);
	/* More rounds than EAL has memory for, if any of it stayed behind. */
	for (int round = 0; round < 60; round++) {
		struct wharf_region *region;
		struct side side;

		OK(network_open(SERVER_END, NULL, &side.device));
		OK(wharf_region_register(side.device, &side, 1, READ_WRITE, NULL, &region));
		OK(wharf_loop_open(side.device, NULL, &side.loop));
		OK(wharf_cq_open(side.loop, NULL, &side.cq));
		OK(wharf_endpoint_open(side.loop, side.cq, NULL, &side.endpoint));
		OK(wharf_receive(side.endpoint, NULL, 0, NULL));
		OK(wharf_device_close(side.device));
	}
}

Test(device, too_little_memory_names_the_cure)
{
	struct wharf_device *device;

	OK(wharf_eal_start(&(struct wharf_eal_options){sizeof(struct wharf_eal_options),
						       .memory_bytes = 32 * MIB}));
	network_create(16, false);
	REFUSED(network_open(SERVER_END, NULL, &device), ENOMEM, "memory=");
	OK(open_port(network_ring_ports[SERVER_END], "", &device));
	OK(wharf_device_close(device));
}

static unsigned int
count_discovered(const char *driver)
{
	struct wharf_device_info info = {.size = sizeof(info)};
	unsigned int index = 0;
	unsigned int count = 0;

	for (; wharf_device_discover(index, &info) == 0; index++)
		count += strcmp(info.driver, driver) == 0;
	REFUSED(wharf_device_discover(index, &info), ENOENT, "device");
	return count;
}

Test(device, discovery_shows_ports_once_eal_runs)
{
	cr_assert_eq(count_discovered("sim"), 1);
	cr_assert_eq(count_discovered("udp"), 1);
	cr_assert_eq(count_discovered("ethdev"), 0);
	network_create(1, false);
	cr_assert_eq(count_discovered("ethdev"), 2);
}

Test(device, what_is_discovered_can_be_opened)
{
	struct wharf_device_info found = {.size = sizeof(found)};

	network_create(1, false);
	for (unsigned int i = 0; i < 4; i++) {
		struct wharf_device_info opened = {.size = sizeof(opened)};
		struct wharf_device *device;
		char spec[256];

		OK(wharf_device_discover(i, &found));
		cr_assert(found.description[0] != '\0' && found.max_loops > 0);
		cr_assert_lt(found.max_one_packet, found.max_datagram);
		snprintf(spec, sizeof(spec), "%s%s", found.spec,
			 strcmp(found.driver, "udp") == 0 ? "" : ",ip=" SERVER_IP);
		OK(wharf_device_open(spec, NULL, &device));
		OK(wharf_device_query(device, &opened));
		cr_assert_str_eq(opened.driver, found.driver);
		cr_assert_eq(opened.policy, found.policy);
		cr_assert_eq(opened.max_one_packet, found.max_one_packet);
		OK(wharf_device_close(device));
	}
}

Test(device, description_starts_no_eal_and_agrees_with_the_open_device)
{
	static const struct {
		const char *spec;
		const char *name;
		const char *ip;
	} cases[] = {
		{NULL, "", NULL},
		{"udp,iface=lo,mtu=2000", "lo", "127.0.0.1"},
		{"udp,ip=127.0.0.9", "lo", "127.0.0.9"},
		{"sim,mtu=700,offload=4K,ip=" SERVER_IP, "", SERVER_IP},
		{"ethdev,vdev=[net_null3,size=64],ip=" SERVER_IP, "net_null3", SERVER_IP},
		{"ethdev,port=0,queues=2,mtu=1400,ip=fd00::1/64", "0", "[fd00::1]"},
	};
	/* Only a port that has started knows these. */
	const uint32_t unknown = WHARF_DEVICE_LINK_UP | WHARF_DEVICE_MULTI_QUEUE;
	struct wharf_device_info said[RTE_DIM(cases)];
	uint16_t ports[2];

	for (size_t i = 0; i < RTE_DIM(cases); i++) {
		said[i].size = sizeof(said[i]);
		OK(wharf_device_preview(cases[i].spec, &said[i]));
	}
	cr_assert_eq(rte_lcore_count(), 0);
	OK(wharf_ring_pair_create(2, ports));
	for (size_t i = 0; i < RTE_DIM(cases); i++) {
		struct wharf_device_info seen = {.size = sizeof(seen)};
		struct wharf_device_info opened = {.size = sizeof(opened)};
		const struct wharf_device_info *all[] = {&said[i], &seen, &opened};
		struct wharf_address ip = {0};
		struct wharf_device *device;

		if (cases[i].ip != NULL)
			OK(wharf_address_parse(cases[i].ip, &ip));
		ip.port = 0;
		OK(wharf_device_preview(cases[i].spec, &seen));
		OK(wharf_device_open(cases[i].spec, NULL, &device));
		OK(wharf_device_query(device, &opened));
		OK(wharf_device_close(device));
		for (size_t j = 0; j < RTE_DIM(all); j++) {
			cr_assert_str_eq(all[j]->name, cases[i].name);
			SAME(&all[j]->address, &ip, sizeof(ip));
			cr_assert_str_eq(all[j]->driver, opened.driver);
			cr_assert_eq(all[j]->mtu, opened.mtu);
			cr_assert_eq(all[j]->max_one_packet, opened.max_one_packet);
			cr_assert_eq(all[j]->max_loops, opened.max_loops);
			cr_assert_eq(all[j]->least_offload, opened.least_offload);
			cr_assert_eq((all[j]->flags ^ opened.flags) & ~unknown, 0);
		}
	}
}

Test(device, description_allows_for_a_key_without_reading_it)
{
	struct wharf_device_info plain = {.size = sizeof(plain)};
	struct wharf_device_info keyed = {.size = sizeof(keyed)};

	OK(wharf_device_preview("sim,offload=4K", &plain));
	OK(wharf_device_preview("sim,offload=4K,key=/no/such/file,policy=signed", &keyed));
	cr_assert_lt(keyed.max_one_packet, plain.max_one_packet);
	cr_assert_eq(keyed.policy, WHARF_POLICY_SIGNED);
	cr_assert_eq(keyed.flags ^ plain.flags, WHARF_DEVICE_HAS_KEY | WHARF_DEVICE_OFFLOADS);
	REFUSED(wharf_device_preview("sim,policy=signed", &keyed), ENOKEY, "key");
	REFUSED(wharf_device_preview("udp,iface=pigeon0", &keyed), ENODEV, "pigeon0");
}
