/* A device's events, from real ports. */
#include <poll.h>
#include <stdatomic.h>
#include <stdlib.h>

#include <rte_alarm.h>
#include <rte_ethdev.h>

#include "fixture.h"
#include "wrap.h"

SUITE(port_events);

/* How a NIC's driver announces an interrupt. DPDK exports these, but not their header. */
struct rte_eth_dev *rte_eth_dev_allocated(const char *name);
int rte_eth_dev_callback_process(struct rte_eth_dev *port, enum rte_eth_event_type type,
				 void *result);

static void
interrupt(uint16_t port, enum rte_eth_event_type type)
{
	char name[RTE_ETH_NAME_MAX_LEN];

	cr_assert_eq(rte_eth_dev_get_name_by_port(port, name), 0);
	cr_assert_eq(rte_eth_dev_callback_process(rte_eth_dev_allocated(name), type, NULL), 0);
}

/* It also has the device look at its port. */
static uint32_t
state_of(const struct side *side)
{
	return side_limits(side).flags & ~WHARF_DEVICE_MULTI_QUEUE;
}

static bool
has_no_event(const struct side *side)
{
	return OK(wharf_event_poll(side->loop,
				   &(struct wharf_event){.size = sizeof(struct wharf_event)})) == 0;
}

Test(port_events, link_changes_reach_every_loop_though_nobody_runs_it)
{
	const struct side_options manual = {.loop.flags = WHARF_LOOP_MANUAL};
	struct pollfd descriptor = {.events = POLLIN};
	struct side *second;

	START(.spare_loops = 1, .server = manual);
	second = side_open(server->device, manual);
	descriptor.fd = OK(wharf_event_fd(server->loop));
	cr_assert_eq(rte_eth_dev_set_link_down(network_ring_ports[SERVER_END]), 0);
	cr_assert_eq(poll(&descriptor, 1, PATIENCE_US / MILLISECOND_US), 1);
	cr_assert_eq(state_of(server), 0);
	cr_assert_eq(rte_eth_dev_set_link_up(network_ring_ports[SERVER_END]), 0);
	for (int i = 0; i < 2; i++) {
		cr_assert_null(EVENT(i ? second : server, PORT_DOWN).endpoint);
		EVENT(i ? second : server, PORT_UP);
	}
	cr_assert_eq(state_of(server), WHARF_DEVICE_LINK_UP);
	cr_assert(has_no_event(server) && has_no_event(client));
}

static atomic_int alarms_to_refuse;

WRAP(int, rte_eal_alarm_set, uint64_t delay_us, rte_eal_alarm_callback callback, void *argument)
{
	if (alarms_to_refuse == 0)
		return real_rte_eal_alarm_set(delay_us, callback, argument);
	alarms_to_refuse--;
	return -ENOMEM;
}

Test(port_events, link_is_still_watched_after_a_time_with_no_memory_for_alarms)
{
	START();
	/* One for each port, and one for whichever tries again. */
	alarms_to_refuse = 3;
	EVENTUALLY(alarms_to_refuse == 0);
	cr_assert_eq(rte_eth_dev_set_link_down(network_ring_ports[SERVER_END]), 0);
	EVENT(server, PORT_DOWN);
}

Test(port_events, memif_goes_up_and_down_with_its_peer)
{
	struct wharf_device *peer;

	setenv("TEST_LINK", "memif", 1);
	network_create(1, false);
	fixture_open_server((struct setup){0});
	cr_assert_eq(state_of(server), 0);
	OK(network_open(CLIENT_END, NULL, &peer));
	EVENT(server, PORT_UP);
	OK(wharf_device_close(peer));
	EVENT(server, PORT_DOWN);
}

Test(port_events, reset_is_reported_once_and_the_port_is_left_alone_meanwhile)
{
	uint16_t port;

	START();
	port = network_ring_ports[SERVER_END];
	interrupt(port, RTE_ETH_EVENT_ERR_RECOVERING);
	interrupt(port, RTE_ETH_EVENT_ERR_RECOVERING);
	EVENT(server, RESET_BEGUN);
	rte_eth_dev_set_link_down(port);
	cr_assert_eq(state_of(server), WHARF_DEVICE_RESETTING | WHARF_DEVICE_LINK_UP);
	rte_eth_dev_set_link_up(port);
	interrupt(port, RTE_ETH_EVENT_RECOVERY_SUCCESS);
	EVENT(server, RESET_DONE);
	cr_assert_eq(state_of(server), WHARF_DEVICE_LINK_UP);
	cr_assert(has_no_event(server));
	EXCHANGE(client, server, 8);
}

Test(port_events, failure_is_final_until_the_device_is_opened_again)
{
	const enum rte_eth_event_type faults[] = {
		RTE_ETH_EVENT_INTR_RMV, RTE_ETH_EVENT_RECOVERY_FAILED, RTE_ETH_EVENT_INTR_RESET};
	struct wharf_device_options options = {.size = sizeof(options), .context = &options};
	char spec[64];

	network_create(1, false);
	snprintf(spec, sizeof(spec), "ethdev,port=%u,ip=" SERVER_IP, network_ring_ports[0]);
	for (size_t i = 0; i < RTE_DIM(faults); i++) {
		struct wharf_device *device;
		struct side *side;

		OK(wharf_device_open(spec, &options, &device));
		side = side_open(device, (struct side_options){0});
		cr_assert_eq(state_of(side), WHARF_DEVICE_LINK_UP);
		interrupt(network_ring_ports[0], faults[i]);
		cr_assert_eq(EVENT(side, DEVICE_FAILED).context, &options);
		interrupt(network_ring_ports[0], faults[i]);
		interrupt(network_ring_ports[0], RTE_ETH_EVENT_ERR_RECOVERING);
		cr_assert_eq(state_of(side), WHARF_DEVICE_FAILED);
		cr_assert(has_no_event(side));
		side_close(side);
		OK(wharf_device_close(device));
		interrupt(network_ring_ports[0], faults[i]);
	}
}

/* Ring and memif ports cannot change theirs. conformance/readdressing.c has traffic too. */
Test(port_events, new_mac_address_is_reported_once)
{
	struct rte_ether_addr address = {{2, 0, 0, 0, 0, 7}};
	struct wharf_device *device;
	struct side *side;
	uint16_t port;

	OK(wharf_device_open("ethdev,vdev=net_null0,ip=" SERVER_IP, NULL, &device));
	side = side_open(device, (struct side_options){.loop.flags = WHARF_LOOP_MANUAL});
	cr_assert_eq(rte_eth_dev_get_port_by_name("net_null0", &port), 0);
	cr_assert_eq(rte_eth_dev_default_mac_addr_set(port, &address), 0);
	EVENT(side, ADDRESS_CHANGED);
	cr_assert_eq(state_of(side), WHARF_DEVICE_LINK_UP);
	cr_assert(has_no_event(side));
	side_close(side);
	OK(wharf_device_close(device));
}

Test(port_events, unread_ones_are_bounded_and_the_newest_are_kept)
{
	const uint64_t most = 262144;
	const int flaps = 40;

	START();
	OK(wharf_endpoint_arm_watermark(
		side_beside(server, (struct wharf_endpoint_options){0})->endpoint, 1));
	for (uint64_t i = 0; i < most; i++)
		OK(wharf_endpoint_arm_watermark(server->endpoint, 1));
	cr_assert_eq(side_stats(server).events_dropped, 1);
	cr_assert_eq(EVENT(server, WATERMARK).endpoint, server->endpoint);

	OK(wharf_endpoint_arm_watermark(client->endpoint, 1));
	for (int i = 0; i < flaps; i++) {
		interrupt(network_ring_ports[CLIENT_END], RTE_ETH_EVENT_ERR_RECOVERING);
		interrupt(network_ring_ports[CLIENT_END], RTE_ETH_EVENT_RECOVERY_SUCCESS);
	}
	interrupt(network_ring_ports[CLIENT_END], RTE_ETH_EVENT_INTR_RMV);
	cr_assert_eq(side_stats(client).events_dropped, 2 * flaps + 1 - 64);
	EVENT(client, WATERMARK);
	EVENT(client, RESET_DONE);
	for (int i = 0; i < 31; i++) {
		EVENT(client, RESET_BEGUN);
		EVENT(client, RESET_DONE);
	}
	EVENT(client, DEVICE_FAILED);
}
