/*
 * The sim driver: devices on a network inside this process.
 *
 * A network that a device string names first runs in real time, for any threads.
 * One that wf_sim_create() made runs in virtual time: see sim.h.
 */
#include <stdio.h>
#include <stdlib.h>

#include <rte_debug.h>

#include "base/address.h"
#include "base/clock.h"
#include "base/error.h"
#include "base/random.h"
#include "common/spec.h"
#include "network.h"

#define DEFAULT_MTU    1500
#define DEFAULT_WINDOW 256
#define DEFAULT_RAILS  128
#define MAX_DELAY_US   (60 * SECOND / MICROSECOND)

/* As with a pool, a loop that hoards mbufs or leaks them runs out. */
#define QUEUE_MBUFS 256

/* A route begins with the address, and has its DSCP and this bit in the last word. */
#define DSCP_WORD (offsetof(struct route, pipe) / sizeof(uint64_t) - 1)
#define MARKABLE  0x100

_Static_assert(sizeof(struct wharf_address) <= DSCP_WORD * sizeof(uint64_t), "they do not overlap");

static struct sim_queue *
queue_of(struct queue *queue)
{
	return container_of(queue, struct sim_queue, queue);
}

static struct parcel *
parcel_of(struct rte_mbuf *packet)
{
	return container_of(packet, struct parcel, mbuf);
}

static bool
is_due(const _Atomic uint64_t *next_ns, uint64_t now_ns)
{
	return atomic_load_explicit(next_ns, memory_order_relaxed) <= now_ns;
}

static void
complain(struct queue *queue, struct parcel *parcel)
{
	struct complaint complaint;

	memcpy(&complaint, parcel->mbuf.buf_addr, sizeof(complaint));
	wf_parcel_free(parcel);
	queue->complain(queue, &complaint);
}

static uint16_t
sim_receive(struct queue *base, struct rte_mbuf **packets, uint16_t count)
{
	struct sim_queue *queue = queue_of(base);
	struct sim_network *network = queue->network;
	uint64_t now_ns = wf_sim_now_ns(network);
	struct parcel *parcel;
	uint16_t taken = 0;

	if (!is_due(&queue->next_ns, now_ns) && !is_due(&network->next_ns, now_ns))
		return 0;
	network_lock(network);
	wf_wire_settle(network, now_ns);
	while (taken < count && (parcel = wf_socket_take(queue, now_ns)) != NULL) {
		if (parcel->is_complaint) {
			complain(base, parcel);
			continue;
		}
		if (taken == 0)
			base->waited_ns = now_ns - parcel->due_ns;
		wf_stamp(&parcel->mbuf, wf_address_v4(&parcel->from), parcel->from.port,
			 parcel->marked);
		packets[taken++] = &parcel->mbuf;
	}
	network->stats.received += taken;
	network_unlock(network);
	queue->mbufs_out += taken;
	return taken;
}

static void
sim_release(struct queue *queue, struct rte_mbuf **packets, uint16_t count)
{
	for (uint16_t i = 0; i < count; i++) {
		if (rte_mbuf_refcnt_update(packets[i], -1) == 0) {
			wf_parcel_free(parcel_of(packets[i]));
			queue_of(queue)->mbufs_out--;
		}
	}
}

/* No device string sets these chances, so in real time this writes nothing and needs no lock. */
static bool
pushes_back(struct sim_network *network, double chance)
{
	if (!wf_random_chance(&network->fault_chance, chance))
		return false;
	network->stats.pushed_back++;
	return true;
}

static struct rte_mbuf *
sim_allocate(struct queue *base)
{
	struct sim_queue *queue = queue_of(base);
	struct parcel *parcel;

	if (queue->mbufs_out >= QUEUE_MBUFS ||
	    pushes_back(queue->network, queue->network->faults.no_mbuf))
		return NULL;
	parcel = wf_parcel_create(base->max_datagram);
	if (parcel == NULL)
		return NULL;
	queue->mbufs_out++;
	return &parcel->mbuf;
}

static void
sim_address(struct queue *queue, struct rte_mbuf *packet, const struct route *route)
{
	struct parcel *parcel = parcel_of(packet);

	parcel->from = queue->address;
	memcpy(&parcel->to, route, sizeof(parcel->to));
	parcel->dscp = (uint8_t)route->words[DSCP_WORD];
	parcel->markable = (route->words[DSCP_WORD] & MARKABLE) != 0;
}

static uint16_t
sim_transmit(struct queue *queue, struct rte_mbuf **packets, uint16_t count)
{
	struct sim_link *link = queue_of(queue)->link;
	struct sim_network *network = link->network;
	uint16_t sent = 0;

	network_lock(network);
	while (sent < count && wf_link_has_room(link) &&
	       !pushes_back(network, network->faults.transmit_full))
		wf_wire_send(link, parcel_of(packets[sent++]));
	wf_wire_settle(network, wf_sim_now_ns(network));
	network_unlock(network);
	sim_release(queue, packets, sent);
	return sent;
}

static void
sim_route_to(struct queue *queue __rte_unused, const struct wharf_address *to, struct route *route)
{
	*route = (struct route){0};
	memcpy(route, to, offsetof(struct wharf_address, reserved));
}

static void
sim_route_back(struct queue *queue, const struct rte_mbuf *packet, struct wharf_address *from,
	       struct route *route)
{
	*from = ((const struct parcel *)packet)->from;
	sim_route_to(queue, from, route);
}

static void
sim_mark(struct queue *queue __rte_unused, struct route *route, uint8_t dscp)
{
	route->words[DSCP_WORD] = MARKABLE | dscp;
}

static struct wharf_address
sim_destination(struct queue *queue __rte_unused, const struct route *route)
{
	struct wharf_address to;

	memcpy(&to, route, sizeof(to));
	return to;
}

static const struct queue_ops sim_queue_ops = {
	.receive = sim_receive,
	.release = sim_release,
	.allocate = sim_allocate,
	.address = sim_address,
	.transmit = sim_transmit,
	.route_to = sim_route_to,
	.route_back = sim_route_back,
	.mark = sim_mark,
	.destination = sim_destination,
};

static int
sim_open_queue(struct link *link, const struct wharf_address *address, struct queue **result)
{
	uint16_t port = address->port;
	struct sim_network *network = link_of(link)->network;
	struct sim_queue *queue = calloc(1, sizeof(*queue));
	bool attached;

	if (queue == NULL)
		return wf_fail_memory();
	queue->queue.ops = &sim_queue_ops;
	queue->queue.address = link->address;
	queue->queue.address.port = port;
	queue->queue.window = link_of(link)->window;
	queue->queue.families = wf_address_is_v4(address) ? FAMILY_IPV4 : FAMILY_IPV6;
	queue->queue.max_datagram = link->mtu - DRIVER_IP_OVERHEAD;
	queue->queue.descriptor = -1;
	queue->queue.times_arrivals = true;
	queue->network = network;
	queue->link = link_of(link);
	queue->socket_bytes = queue->link->host.socket_bytes;
	if (queue->socket_bytes != 0)
		queue->queue.window =
			queue->socket_bytes / wf_socket_charge(queue->queue.max_datagram);

	network_lock(network);
	attached = wf_socket_attach(queue);
	network_unlock(network);
	if (!attached) {
		free(queue);
		return wf_fail(EADDRINUSE, "another loop has UDP port %u: pick another", port);
	}
	*result = &queue->queue;
	return 0;
}

static void
sim_close_queue(struct link *link, struct queue *base)
{
	struct sim_network *network = link_of(link)->network;
	struct sim_queue *queue = queue_of(base);

	RTE_VERIFY(queue->rails == 0);
	network_lock(network);
	wf_socket_detach(queue);
	network->stats.leaked += queue->mbufs_out;
	network_unlock(network);
	free(queue);
}

static bool
sim_discover(unsigned int index, struct wharf_device_info *info)
{
	if (index > 0)
		return false;
	snprintf(info->spec, sizeof(info->spec), "sim");
	snprintf(info->description, sizeof(info->description), "a network inside this process");
	info->flags = WHARF_DEVICE_MULTI_QUEUE | WHARF_DEVICE_LINK_UP;
	info->mtu = DEFAULT_MTU;
	info->max_loops = UINT16_MAX; /* One for each UDP port. */
	return true;
}

static void
sim_describe(struct link *link, struct wharf_device_info *info)
{
	sim_discover(0, info);
	snprintf(info->spec, sizeof(info->spec), "sim,net=%s", link_of(link)->network->name);
	info->mtu = link->mtu;
	info->flags |= link->mover != NULL ? WHARF_DEVICE_GLOBAL_ATOMICS : 0;
}

static void
sim_close(struct link *link)
{
	RTE_VERIFY(link_of(link)->pins.count == 0);
	wf_sim_leave(link_of(link));
	wf_table_free(&link_of(link)->pins);
	free(link_of(link)->transmit.ring);
	free(link_of(link));
}

static const struct link_ops sim_link_ops = {
	.close = sim_close,
	.describe = sim_describe,
	.open_queue = sim_open_queue,
	.close_queue = sim_close_queue,
};

static uint64_t
world_now_ns(struct link *link)
{
	return link_of(link)->network->virtual_ns;
}

static uint64_t
world_random(struct link *link)
{
	return wf_random(&link_of(link)->network->loop_chance);
}

static const struct link_world virtual_world = {.now_ns = world_now_ns, .random = world_random};

/* A device string's numbers. The last four shape the whole network, unless they are zero. */
struct settings {
	uint64_t mtu;
	uint64_t window;
	uint64_t offload;
	uint64_t rails;
	uint64_t pin_limit;
	uint64_t delay_us;
	uint64_t jitter_us;
	uint64_t bytes_per_s;
	uint64_t queue_packets;
};

static int
read_settings(const struct spec *spec, struct settings *settings)
{
	const struct {
		const char *key;
		uint64_t least, most, *value;
	} numbers[] = {
		{"mtu", DRIVER_MTU_MIN, DRIVER_MTU_MAX, &settings->mtu},
		{"window", 4, SIM_QUEUE_DEFAULT, &settings->window},
		{"offload", 1024, UINT32_C(64) << 20, &settings->offload},
		{"rails", 1, UINT16_MAX, &settings->rails},
		{"pin_limit", 0, UINT64_C(1) << 40, &settings->pin_limit},
		{"delay_us", 0, MAX_DELAY_US, &settings->delay_us},
		{"jitter_us", 0, MAX_DELAY_US, &settings->jitter_us},
		{"bytes_per_s", 1, UINT64_C(1) << 40, &settings->bytes_per_s},
		{"queue_packets", 1, UINT32_C(1) << 20, &settings->queue_packets},
	};
	int error = 0;

	*settings = (struct settings){.mtu = DEFAULT_MTU,
				      .window = DEFAULT_WINDOW,
				      .rails = DEFAULT_RAILS,
				      .pin_limit = UINT64_MAX};
	for (size_t i = 0; i < RTE_DIM(numbers) && error == 0; i++)
		error = wf_spec_number(spec, numbers[i].key, numbers[i].least, numbers[i].most,
				       numbers[i].value);
	return error;
}

static void
shape_network(struct sim_network *network, const struct settings *settings)
{
	network_lock(network);
	if (settings->delay_us != 0)
		network->faults.delay_ns = settings->delay_us * MICROSECOND;
	if (settings->jitter_us != 0)
		network->faults.jitter_ns = settings->jitter_us * MICROSECOND;
	if (settings->bytes_per_s != 0)
		network->faults.bytes_per_s = settings->bytes_per_s;
	if (settings->queue_packets != 0)
		network->faults.queue_packets = settings->queue_packets;
	network_unlock(network);
}

static int
sim_open(const struct spec *spec, struct link **result)
{
	const char *name = wf_spec_text(spec, "net");
	struct sim_link *link = calloc(1, sizeof(*link));
	struct settings settings;
	int error;

	if (link == NULL)
		return wf_fail_memory();
	error = read_settings(spec, &settings);
	if (error == 0)
		error = wf_spec_ip(spec, "ip", &link->link.address, &(uint8_t){0});
	if (error == 0)
		error = wf_sim_join(name != NULL ? name : "default", link);
	if (error != 0) {
		free(link);
		return error;
	}
	shape_network(link->network, &settings);
	link->link.ops = &sim_link_ops;
	link->link.world = link->network->is_virtual ? &virtual_world : NULL;
	link->link.mtu = settings.mtu;
	link->window = settings.window;
	if (settings.offload != 0)
		wf_mover_fit(link, settings.offload, settings.rails, settings.pin_limit);
	*result = &link->link;
	return 0;
}

static int
sim_foresee(const struct spec *spec, struct wharf_device_info *info)
{
	const char *name = wf_spec_text(spec, "net");
	struct settings settings;

	if (read_settings(spec, &settings) < 0 ||
	    wf_spec_ip(spec, "ip", &info->address, &(uint8_t){0}) < 0)
		return -EINVAL;
	sim_discover(0, info);
	snprintf(info->spec, sizeof(info->spec), "sim,net=%s", name != NULL ? name : "default");
	info->mtu = settings.mtu;
	info->least_offload = settings.offload;
	info->flags |= settings.offload != 0 ? WHARF_DEVICE_GLOBAL_ATOMICS : 0;
	return 0;
}

static const char *const sim_keys[] = {
	"net",		 "window",  "delay_us", "jitter_us", "bytes_per_s",
	"queue_packets", "offload", "rails",	"pin_limit", NULL,
};

const struct driver wf_sim_driver = {
	.name = "sim",
	.keys = sim_keys,
	.simulates = true,
	.discover = sim_discover,
	.foresee = sim_foresee,
	.open = sim_open,
};
