/* The control path: setting a port up, and giving its queues to loops. */
#include "ethdev/ethdev.h"

#include <rte_errno.h>
#include <rte_lcore.h>

#include "base/address.h"
#include "base/error.h"
#include "base/memory.h"
#include "base/ring.h"
#include "common/pool.h"
#include "common/spec.h"

#define DESCRIPTORS 1024
#define INBOX_SLOTS 1023
/* Both rings of a NIC full, and half as much again for the loop's own hands and others' inboxes. */
#define MBUFS (3 * DESCRIPTORS - 1)

pthread_mutex_t wf_ports_mutex = PTHREAD_MUTEX_INITIALIZER;

static struct port *
port_of(struct link *link)
{
	return container_of(link, struct port, link);
}

static uint32_t
largest_mtu(const struct rte_eth_dev_info *info)
{
	uint32_t mtu = RTE_MIN((uint32_t)info->max_mtu, (uint32_t)DRIVER_MTU_MAX);

	return RTE_MIN(mtu, info->max_rx_pktlen - RTE_ETHER_HDR_LEN - RTE_ETHER_CRC_LEN);
}

static uint32_t
usual_mtu(const struct rte_eth_dev_info *info)
{
	return RTE_MIN(largest_mtu(info), (uint32_t)RTE_ETHER_MTU);
}

static uint16_t
most_queues(const struct rte_eth_dev_info *info)
{
	uint16_t most = RTE_MIN(info->max_rx_queues, info->max_tx_queues);

	return RTE_MIN(most, (uint16_t)PORT_QUEUES_MAX);
}

static void
describe_port(uint16_t id, struct wharf_device_info *description)
{
	char name[RTE_ETH_NAME_MAX_LEN] = "";
	struct rte_eth_dev_info info;
	struct rte_eth_link link;

	if (rte_eth_dev_info_get(id, &info) < 0)
		return;
	rte_eth_dev_get_name_by_port(id, name);
	(void)snprintf(description->spec, sizeof(description->spec), "ethdev,port=%u", id);
	(void)snprintf(description->description, sizeof(description->description), "%.36s (%.24s)",
		       name, info.driver_name);
	description->mtu = usual_mtu(&info);
	description->max_loops = most_queues(&info);
	if (description->max_loops > 1)
		description->flags |= WHARF_DEVICE_MULTI_QUEUE;
	if (rte_eth_link_get_nowait(id, &link) == 0 && link.link_status == RTE_ETH_LINK_UP)
		description->flags |= WHARF_DEVICE_LINK_UP;
}

static bool
discover(unsigned int index, struct wharf_device_info *info)
{
	bool found = false;
	uint16_t id;

	if (rte_lcore_count() == 0)
		return false;
	pthread_mutex_lock(&wf_ports_mutex);
	RTE_ETH_FOREACH_DEV(id) {
		if (index-- == 0) {
			describe_port(id, info);
			found = true;
			break;
		}
	}
	pthread_mutex_unlock(&wf_ports_mutex);
	return found;
}

static void
describe(struct link *link, struct wharf_device_info *info)
{
	struct port *port = port_of(link);

	*info = port->description;
	pthread_mutex_lock(&wf_ports_mutex);
	info->flags = (info->flags & ~WHARF_DEVICE_LINK_UP) | wf_monitor_look(port);
	pthread_mutex_unlock(&wf_ports_mutex);
	info->mtu = link->mtu;
	info->max_loops = port->queue_count;
}

static void
empty_inbox(struct port_queue *queue)
{
	void *packet;

	while (queue->inbox != NULL && rte_ring_sc_dequeue(queue->inbox, &packet) == 0)
		rte_pktmbuf_free(packet);
}

static void
set_udp_port(struct port_queue *queue, uint16_t udp_port)
{
	wf_lock(&queue->vacancy_lock);
	atomic_store_explicit(&queue->udp_port, rte_cpu_to_be_16(udp_port), memory_order_relaxed);
	wf_unlock(&queue->vacancy_lock);
}

static int
open_queue(struct link *link, uint16_t udp_port, struct queue **opened)
{
	struct port *port = port_of(link);

	for (uint16_t i = 0; i < port->queue_count; i++) {
		struct port_queue *queue = &port->queues[i];

		if (queue->udp_port != 0)
			continue;
		empty_inbox(queue);
		queue->queue.address.port = udp_port;
		queue->queue.dropped_foreign = 0;
		set_udp_port(queue, udp_port);
		*opened = &queue->queue;
		return 0;
	}
	return wf_fail(EBUSY,
		       "each of the device's %u queues has a loop: open it with more queues=",
		       port->queue_count);
}

static void
close_queue(struct link *link, struct queue *base)
{
	struct port_queue *queue = container_of(base, struct port_queue, queue);

	RTE_SET_USED(link);
	rte_pktmbuf_free_bulk(queue->spares, queue->spare_count);
	queue->spare_count = 0;
	set_udp_port(queue, 0);
	empty_inbox(queue);
}

/* The caller holds wf_ports_mutex. */
static void
destroy(struct port *port)
{
	wf_monitor_stop(port);
	wf_port_release(port->id, port->started, port->made_here);
	/* Now no loop is polling it, and whoever opens it next will set it up again. */
	if (port->monitor.wants_reset && !port->made_here)
		rte_eth_dev_reset(port->id);
	for (uint16_t i = 0; i < port->queue_count; i++)
		empty_inbox(&port->queues[i]);
	for (uint16_t i = 0; i < port->queue_count; i++) {
		free(port->queues[i].inbox);
		wf_pool_retire(port->queues[i].pool);
	}
	free(port);
}

static void
close_link(struct link *link)
{
	pthread_mutex_lock(&wf_ports_mutex);
	destroy(port_of(link));
	pthread_mutex_unlock(&wf_ports_mutex);
}

static const struct link_ops link_ops = {
	.close = close_link,
	.describe = describe,
	.open_queue = open_queue,
	.close_queue = close_queue,
	.listen = wf_monitor_start,
};

static int
fail_step(const struct port *port, const char *step, int error)
{
	return wf_fail(error == -EBUSY ? EBUSY : EIO,
		       "DPDK port %u could not %s (%s): check that nothing else has started it",
		       port->id, step, rte_strerror(abs(error)));
}

static int
set_up_queue(struct port *port, uint16_t index, uint16_t receives, uint16_t transmits)
{
	struct port_queue *queue = &port->queues[index];
	uint32_t frame = port->link.mtu + RTE_ETHER_HDR_LEN + RTE_ETHER_CRC_LEN;
	/* NICs round a buffer's size down to kibibytes. */
	uint16_t room = RTE_ALIGN_CEIL(frame + 2 * RTE_VLAN_HLEN, 1024);
	int socket = rte_eth_dev_socket_id(port->id);
	int error;

	queue->queue = (struct queue){
		.ops = &wf_port_queue_ops, .address = port->link.address, .window = receives / 2};
	queue->port = port;
	queue->ip = wf_address_v4(&port->link.address);
	queue->port_id = port->id;
	queue->index = index;
	queue->inbox = wf_ring_create(INBOX_SLOTS, sizeof(void *), RING_F_SP_ENQ | RING_F_SC_DEQ);
	if (queue->inbox == NULL)
		return wf_fail_memory();
	/* Without hugepages, all of EAL's memory is on one socket. */
	error = wf_pool_create(MBUFS, RTE_MAX(room, (uint16_t)RTE_MBUF_DEFAULT_DATAROOM),
			       rte_eal_has_hugepages() ? socket : SOCKET_ID_ANY, &queue->pool);
	if (error < 0)
		return error;
	error = rte_eth_rx_queue_setup(port->id, index, receives, socket, NULL, queue->pool);
	if (error == 0)
		error = rte_eth_tx_queue_setup(port->id, index, transmits, socket, NULL);
	return error < 0 ? fail_step(port, "set up a queue", error) : 0;
}

static int
start(struct port *port, const struct rte_eth_dev_info *info)
{
	struct rte_eth_conf settings = {
		.rxmode.mtu = port->link.mtu,
		.intr_conf.rmv = (*info->dev_flags & RTE_ETH_DEV_INTR_RMV) != 0,
	};
	union mac mac = {.word = 0};
	uint16_t receives = DESCRIPTORS;
	uint16_t transmits = DESCRIPTORS;
	int error =
		rte_eth_dev_configure(port->id, port->queue_count, port->queue_count, &settings);

	if (error == 0)
		error = rte_eth_dev_adjust_nb_rx_tx_desc(port->id, &receives, &transmits);
	if (error == 0)
		error = rte_eth_macaddr_get(port->id, &mac.address);
	if (error < 0)
		return fail_step(port, "be configured", error);
	port->mac = mac.word;
	describe_port(port->id, &port->description);
	for (uint16_t i = 0; i < port->queue_count; i++) {
		error = set_up_queue(port, i, receives, transmits);
		if (error < 0)
			return error;
	}
	error = rte_eth_dev_start(port->id);
	port->started = error == 0;
	if (error < 0 && strcmp(info->driver_name, "net_memif") == 0)
		return wf_fail(
			EIO,
			"memif port %u did not start: a client needs its server running first, on the same socket",
			port->id);
	return error < 0 ? fail_step(port, "start", error) : 0;
}

/* `port` has its address and the queues that were asked for, and its MTU if that was given. */
static int
fit_and_start(struct port *port)
{
	struct rte_eth_dev_info info;
	int error = rte_eth_dev_info_get(port->id, &info);

	if (error < 0)
		return fail_step(port, "describe itself", error);
	if (port->link.mtu == 0)
		port->link.mtu = usual_mtu(&info);
	if (port->link.mtu > largest_mtu(&info))
		return wf_fail(EINVAL, "DPDK port %u cannot carry mtu=%u: give at most %u",
			       port->id, port->link.mtu, largest_mtu(&info));
	if (port->queue_count > most_queues(&info))
		return wf_fail(EINVAL, "DPDK port %u cannot have queues=%u: give at most %u",
			       port->id, port->queue_count, most_queues(&info));
	return start(port, &info);
}

static int
open_link(const struct spec *spec, struct link **link)
{
	struct wharf_address address = {0};
	uint64_t queues = 1;
	uint64_t mtu = 0;
	struct port *port;
	int error;

	if (wf_spec_ip(spec, "ip", &address) < 0 ||
	    wf_spec_number(spec, "mtu", DRIVER_MTU_MIN, DRIVER_MTU_MAX, &mtu) < 0 ||
	    wf_spec_number(spec, "queues", 1, PORT_QUEUES_MAX, &queues) < 0)
		return -EINVAL;
	if (!wf_address_is_v4(&address))
		return wf_fail(EINVAL,
			       "ethdev needs an address: add ip=, such as ip=198.18.0.1/24");
	port = wf_zalloc_aligned(sizeof(*port) + queues * sizeof(port->queues[0]));
	if (port == NULL)
		return wf_fail_memory();
	port->link = (struct link){.ops = &link_ops, .address = address, .mtu = (uint32_t)mtu};
	port->queue_count = (uint16_t)queues;

	pthread_mutex_lock(&wf_ports_mutex);
	error = wf_port_claim(spec, &port->id, &port->made_here);
	if (error < 0) {
		free(port);
	} else {
		error = fit_and_start(port);
		if (error < 0)
			destroy(port);
		else
			*link = &port->link;
	}
	pthread_mutex_unlock(&wf_ports_mutex);
	return error;
}

const struct driver wf_ethdev_driver = {
	.name = "ethdev",
	.keys = (const char *const[]){"port", "vdev", "queues", NULL},
	.discover = discover,
	.open = open_link,
};
