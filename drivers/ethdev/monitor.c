/*
 * What happens to a port. Faults come as DPDK's callbacks. The link and the MAC address are polled,
 * since virtual ports have no interrupt for the one and no port has for the other. Both run on
 * EAL's interrupt thread, so loops pay nothing, and are told whether or not anybody runs them.
 */
#include <rte_alarm.h>

#include "base/error.h"
#include "base/sanitizer.h"
#include "ethdev/ethdev.h"

#define PERIOD_US 100000
/* A NIC may read hundreds of registers for its counters, or ask its firmware. */
#define TICKS_PER_COUNT 5

static const enum rte_eth_event_type faults[] = {
	RTE_ETH_EVENT_ERR_RECOVERING, RTE_ETH_EVENT_RECOVERY_SUCCESS, RTE_ETH_EVENT_RECOVERY_FAILED,
	RTE_ETH_EVENT_INTR_RMV,	      RTE_ETH_EVENT_INTR_RESET,
};

/* Reports `kind`, unless the flag is that way already. */
static void
change(struct monitor *monitor, uint32_t flag, bool on, enum wharf_event_kind kind)
{
	if (((monitor->flags & flag) != 0) == on || (monitor->flags & WHARF_DEVICE_FAILED))
		return;
	monitor->flags ^= flag;
	monitor->listener(monitor->context, kind);
}

static int
take_fault(uint16_t id, enum rte_eth_event_type type, void *argument, void *unused)
{
	struct monitor *monitor = argument;

	RTE_SET_USED(id);
	RTE_SET_USED(unused);
	wf_tsan_acquire(monitor);
	pthread_mutex_lock(&monitor->mutex);
	monitor->has_faulted = true;
	if (type == RTE_ETH_EVENT_ERR_RECOVERING) {
		change(monitor, WHARF_DEVICE_RESETTING, true, WHARF_EVENT_RESET_BEGUN);
	} else if (type == RTE_ETH_EVENT_RECOVERY_SUCCESS) {
		change(monitor, WHARF_DEVICE_RESETTING, false, WHARF_EVENT_RESET_DONE);
	} else {
		change(monitor, WHARF_DEVICE_FAILED, true, WHARF_EVENT_DEVICE_FAILED);
		monitor->flags = WHARF_DEVICE_FAILED;
		/* Resetting it would free its queues under the loops that are polling them. */
		monitor->wants_reset |= type == RTE_ETH_EVENT_INTR_RESET;
	}
	pthread_mutex_unlock(&monitor->mutex);
	wf_tsan_release(monitor);
	return 0;
}

static void
look_at_link(struct port *port)
{
	struct rte_eth_link link;
	bool up;

	if (rte_eth_link_get_nowait(port->id, &link) < 0)
		return;
	up = link.link_status == RTE_ETH_LINK_UP && wf_interface_is_running(port);
	change(&port->monitor, WHARF_DEVICE_LINK_UP, up,
	       up ? WHARF_EVENT_PORT_UP : WHARF_EVENT_PORT_DOWN);
}

static void
look_at_address(struct port *port)
{
	struct monitor *monitor = &port->monitor;
	union mac mac = {.word = 0};

	if (rte_eth_macaddr_get(port->id, &mac.address) < 0 || mac.word == monitor->mac.word)
		return;
	monitor->mac = mac;
	monitor->listener(monitor->context, WHARF_EVENT_ADDRESS_CHANGED);
}

uint32_t
wf_monitor_look(struct port *port)
{
	struct monitor *monitor = &port->monitor;
	uint32_t flags;

	pthread_mutex_lock(&monitor->mutex);
	/* DPDK forbids control calls while a port recovers. */
	if (!(monitor->flags & (WHARF_DEVICE_RESETTING | WHARF_DEVICE_FAILED))) {
		look_at_link(port);
		look_at_address(port);
	}
	flags = monitor->flags;
	wf_lan_update(&port->lan, monitor->mac, flags != WHARF_DEVICE_LINK_UP);
	pthread_mutex_unlock(&monitor->mutex);
	return flags;
}

static void
follow(const struct monitor *monitor, struct port_count *count, uint64_t value)
{
	if (monitor->has_counted)
		count->risen += value >= count->read ? value - count->read : value;
	count->read = value;
}

static void
read_counts(struct port *port)
{
	struct monitor *monitor = &port->monitor;
	struct rte_eth_stats stats;

	pthread_mutex_lock(&monitor->mutex);
	if (!(monitor->flags & (WHARF_DEVICE_RESETTING | WHARF_DEVICE_FAILED)) &&
	    rte_eth_stats_get(port->id, &stats) == 0) {
		follow(monitor, &monitor->missed, stats.imissed);
		follow(monitor, &monitor->receive_errors, stats.ierrors);
		follow(monitor, &monitor->send_errors, stats.oerrors);
		follow(monitor, &monitor->mbuf_failures, stats.rx_nombuf);
		monitor->has_counted = true;
	}
	pthread_mutex_unlock(&monitor->mutex);
}

void
wf_monitor_count(struct link *link, bool fresh, struct wharf_device_stats *stats)
{
	struct port *port = container_of(link, struct port, link);
	const struct monitor *monitor = &port->monitor;

	if (fresh) {
		pthread_mutex_lock(&wf_ports_mutex);
		read_counts(port);
		pthread_mutex_unlock(&wf_ports_mutex);
	}
	stats->dropped_port_missed = monitor->missed.risen;
	stats->dropped_port_receive_error = monitor->receive_errors.risen;
	stats->dropped_port_send_error = monitor->send_errors.risen;
	stats->port_mbuf_failures = monitor->mbuf_failures.risen;
}

static void tick(void *argument);

static int
set_alarm(struct port *port)
{
	struct monitor *monitor = &port->monitor;
	int error = 0;

	pthread_mutex_lock(&monitor->mutex);
	if (!monitor->stopping)
		error = rte_eal_alarm_set(PERIOD_US, tick, port);
	pthread_mutex_unlock(&monitor->mutex);
	return error;
}

static void
tick(void *argument)
{
	struct port *port = argument;

	wf_tsan_acquire(&port->monitor);
	/* Whoever has the mutex may be waiting for this thread. */
	if (pthread_mutex_trylock(&wf_ports_mutex) == 0) {
		wf_monitor_look(port);
		if (++port->monitor.ticks % TICKS_PER_COUNT == 0)
			read_counts(port);
		pthread_mutex_unlock(&wf_ports_mutex);
	}
	/* An alarm takes memory, and nothing else would ever set the next. */
	for (unsigned int round = 0; set_alarm(port) < 0; round++)
		wf_thread_wait(round);
	wf_tsan_release(&port->monitor);
}

int
wf_monitor_start(struct link *link, link_listener *listener, void *context)
{
	struct port *port = container_of(link, struct port, link);
	struct monitor *monitor = &port->monitor;
	int error = 0;

	pthread_mutex_lock(&wf_ports_mutex);
	pthread_mutex_init(&monitor->mutex, NULL);
	monitor->listener = listener;
	monitor->context = context;
	/* The device has no loops yet, so they hear only of changes from this. */
	wf_monitor_look(port);
	read_counts(port);
	wf_tsan_release(monitor);
	for (size_t i = 0; i < RTE_DIM(faults) && error == 0; i++)
		error = rte_eth_dev_callback_register(port->id, faults[i], take_fault, monitor);
	if (error == 0)
		error = set_alarm(port);
	pthread_mutex_unlock(&wf_ports_mutex);
	if (error < 0)
		return wf_fail(ENOMEM, "DPDK has no memory to watch port %u: give EAL more",
			       port->id);
	return 0;
}

void
wf_monitor_stop(struct port *port)
{
	struct monitor *monitor = &port->monitor;

	if (monitor->listener == NULL)
		return;
	pthread_mutex_lock(&monitor->mutex);
	monitor->stopping = true;
	pthread_mutex_unlock(&monitor->mutex);
	/* This waits for a tick that is running. */
	rte_eal_alarm_cancel(tick, port);
	for (size_t i = 0; i < RTE_DIM(faults); i++) {
		unsigned int round = 0;

		while (rte_eth_dev_callback_unregister(port->id, faults[i], take_fault, monitor) ==
		       -EAGAIN)
			wf_thread_wait(round++);
	}
	wf_tsan_acquire(monitor);
	pthread_mutex_destroy(&monitor->mutex);
}
