/* The control path: opening a device, and giving its queues to loops. */
#include "ethdev/ethdev.h"

#include <rte_lcore.h>
#include <rte_string_fns.h>

#include "base/error.h"
#include "base/memory.h"
#include "common/pool.h"
#include "common/spec.h"
#include "ethdev/frame.h"

pthread_mutex_t wf_ports_mutex = PTHREAD_MUTEX_INITIALIZER;

static struct port *
port_of(struct link *link)
{
	return container_of(link, struct port, link);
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
	(void)snprintf(description->description, sizeof(description->description), "%.22s (%.16s)",
		       name, info.driver_name);
	(void)snprintf(description->name, sizeof(description->name), "%.31s", name);
	description->mtu = wf_port_usual_mtu(&info);
	description->max_loops = wf_port_most_queues(&info);
	/* It opens with no other number. */
	if (description->max_loops > 1 && wf_port_is(&info, "net_af_packet"))
		(void)snprintf(description->spec, sizeof(description->spec),
			       "ethdev,port=%u,queues=%u", id, description->max_loops);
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
	if (port->queue_count > 1)
		rte_strlcat(info->description,
			    wf_filter_steers(port) ? ", steered by rte_flow" :
						     ", steered in software",
			    sizeof(info->description));
	pthread_mutex_unlock(&wf_ports_mutex);
	info->mtu = link->mtu;
	info->max_loops = port->queue_count;
}

static int
open_queue(struct link *link, const struct wharf_address *address, struct queue **opened)
{
	struct port *port = port_of(link);

	for (uint16_t i = 0; i < port->queue_count; i++) {
		struct port_queue *queue = &port->queues[i];

		if (!wf_station_is_vacant(&queue->station))
			continue;
		pthread_mutex_lock(&wf_ports_mutex);
		wf_filter_steer(queue, address->port);
		pthread_mutex_unlock(&wf_ports_mutex);
		wf_lock(&queue->vacancy_lock);
		wf_station_open(&queue->station, address->port);
		wf_unlock(&queue->vacancy_lock);
		*opened = &queue->station.queue;
		return 0;
	}
	return wf_fail(EBUSY,
		       "each of the device's %u queues has a loop: open it with more queues=",
		       port->queue_count);
}

static void
close_queue(struct link *link, struct queue *base)
{
	struct port_queue *queue = container_of(base, struct port_queue, station.queue);

	RTE_SET_USED(link);
	rte_pktmbuf_free_bulk(queue->spares, queue->spare_count);
	queue->spare_count = 0;
	pthread_mutex_lock(&wf_ports_mutex);
	wf_filter_unsteer(queue);
	pthread_mutex_unlock(&wf_ports_mutex);
	wf_lock(&queue->vacancy_lock);
	wf_station_close(&queue->station);
	wf_unlock(&queue->vacancy_lock);
}

/* The caller holds wf_ports_mutex. */
static void
destroy(struct port *port)
{
	wf_monitor_stop(port);
	wf_filter_close(port);
	wf_interface_close(port);
	wf_ring_pair_discard(port->id);
	wf_port_release(port->id, port->started, port->made_here);
	/* Now no loop is polling it, and whoever opens it next will set it up again. */
	if (port->monitor.wants_reset && !port->made_here)
		rte_eth_dev_reset(port->id);
	for (uint16_t i = 0; i < port->queue_count; i++)
		wf_station_free(&port->queues[i].station);
	for (uint16_t i = 0; i < port->queue_count; i++)
		wf_pool_retire(port->queues[i].pool);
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
	.count_drops = wf_monitor_count,
};

/* By the string, so that it is the same before the port exists and after. */
static void
name_port(const struct spec *spec, struct wharf_device_info *info)
{
	const char *name = wf_spec_text(spec, "port");

	if (name == NULL)
		name = wf_spec_text(spec, "vdev");
	name += *name == '[';
	(void)snprintf(info->name, sizeof(info->name), "%.*s", (int)strcspn(name, ",]"), name);
}

/* Frees `port` if it fails. */
static int
claim_and_start(struct port *port, const struct spec *spec, bool offloads)
{
	int error = wf_port_claim(spec, &port->id, &port->made_here);

	if (error < 0) {
		free(port);
		return error;
	}
	error = wf_port_start(port, offloads);
	if (error < 0) {
		destroy(port);
		return error;
	}
	describe_port(port->id, &port->description);
	name_port(spec, &port->description);
	return 0;
}

/* Makes a port that has what the string asks for, and no DPDK port yet. The caller frees it. */
static int
read_port(const struct spec *spec, struct port **made, uint64_t *offloads)
{
	struct lan lan = {0};
	uint64_t queues = 1;
	uint64_t mtu = 0;
	struct port *port;

	if (wf_lan_read(spec, &lan) < 0 ||
	    wf_spec_number(spec, "mtu", DRIVER_MTU_MIN, DRIVER_MTU_MAX, &mtu) < 0 ||
	    wf_spec_number(spec, "queues", 1, PORT_QUEUES_MAX, &queues) < 0 ||
	    wf_spec_number(spec, "offloads", 0, 1, offloads) < 0 || wf_port_check_named(spec) < 0)
		return -EINVAL;
	port = wf_zalloc_aligned(sizeof(*port) + queues * sizeof(port->queues[0]));
	if (port == NULL)
		return wf_fail_memory();
	port->link = (struct link){
		.ops = &link_ops, .address = wf_ip_address(lan.ip, 0), .mtu = (uint32_t)mtu};
	port->lan = lan;
	port->queue_count = (uint16_t)queues;
	port->interface_socket = -1;
	*made = port;
	return 0;
}

static int
open_link(const struct spec *spec, struct link **link)
{
	struct port *port = NULL;
	uint64_t offloads = 1;
	int error = read_port(spec, &port, &offloads);

	if (port == NULL)
		return error;
	pthread_mutex_lock(&wf_ports_mutex);
	error = claim_and_start(port, spec, offloads);
	pthread_mutex_unlock(&wf_ports_mutex);
	if (error == 0)
		*link = &port->link;
	return error;
}

static int
foresee_existing(struct port *port, const char *name, struct wharf_device_info *info)
{
	struct rte_eth_dev_info abilities;
	int error;

	pthread_mutex_lock(&wf_ports_mutex);
	error = wf_port_find(name, &port->id);
	if (error == 0)
		error = wf_port_fit(port, &abilities);
	if (error == 0)
		describe_port(port->id, info);
	wf_interface_close(port);
	pthread_mutex_unlock(&wf_ports_mutex);
	return error;
}

static int
foresee(const struct spec *spec, struct wharf_device_info *info)
{
	const char *name = wf_spec_text(spec, "port");
	struct port *port = NULL;
	int error = read_port(spec, &port, &(uint64_t){0});

	if (port == NULL)
		return error;
	if (name != NULL && rte_lcore_count() != 0) {
		error = foresee_existing(port, name, info);
	} else {
		*info = (struct wharf_device_info){
			.spec = "ethdev",
			.description = "A DPDK port",
			.flags = WHARF_DEVICE_LINK_UP |
				 (port->queue_count > 1 ? WHARF_DEVICE_MULTI_QUEUE : 0)};
		error = wf_port_fit_unseen(port, wf_spec_text(spec, "vdev"));
	}
	name_port(spec, info);
	info->address = port->link.address;
	info->mtu = port->link.mtu;
	info->max_datagram = port->link.max_datagram;
	info->max_loops = port->queue_count;
	free(port);
	return error;
}

const struct driver wf_ethdev_driver = {
	.name = "ethdev",
	.keys = (const char *const[]){"port", "vdev", "queues", "gateway", "vlan", "refresh_ms",
				      "offloads", NULL},
	.hub_scope = HUB_OF_PORT,
	.discover = discover,
	.foresee = foresee,
	.open = open_link,
};
