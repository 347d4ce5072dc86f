/*
 * The driver `shm`: a network that reaches nobody, so that its loops have only their hubs. A queue
 * gives a loop its address, and room in which to write a packet that will be copied to a pipe.
 */
#include "shm/shm.h"

#include <netinet/in.h>
#include <stdlib.h>

#include "base/address.h"
#include "base/error.h"
#include "common/spec.h"

/* What a route holds. */
struct name_route {
	struct wharf_address origin;
};

/* Only packets that no pipe took keep one, until the end of the turn. */
#define SLOTS 8

struct alone_queue {
	struct queue queue;
	struct rte_mbuf slots[SLOTS];
	uint32_t free_slots;
	uint8_t bytes[];
};

static struct alone_queue *
queue_of(struct queue *queue)
{
	return container_of(queue, struct alone_queue, queue);
}

static uint16_t
receive(struct queue *queue, struct rte_mbuf **packets, uint16_t count)
{
	RTE_SET_USED(queue);
	RTE_SET_USED(packets);
	RTE_SET_USED(count);
	return 0;
}

static void
release(struct queue *base, struct rte_mbuf **packets, uint16_t count)
{
	struct alone_queue *queue = queue_of(base);

	for (uint16_t i = 0; i < count; i++)
		queue->free_slots |= RTE_BIT32(packets[i] - queue->slots);
}

static struct rte_mbuf *
allocate(struct queue *base)
{
	struct alone_queue *queue = queue_of(base);
	uint32_t free_slots = queue->free_slots;

	if (free_slots == 0)
		return NULL;
	queue->free_slots &= free_slots - 1;
	return &queue->slots[rte_bsf32(free_slots)];
}

static void
ignore_route(struct queue *queue, struct rte_mbuf *packet, const struct route *route)
{
	RTE_SET_USED(queue);
	RTE_SET_USED(packet);
	RTE_SET_USED(route);
}

static uint16_t
drop(struct queue *queue, struct rte_mbuf **packets, uint16_t count)
{
	queue->dropped[DROP_UNREACHABLE] += count;
	release(queue, packets, count);
	return count;
}

static void
route_to(struct queue *queue, const struct wharf_address *to, struct route *route)
{
	RTE_SET_USED(queue);
	RTE_SET_USED(to);
	memset(route->words, 0, sizeof(route->words));
}

static void
mark(struct queue *queue, struct route *route, uint8_t dscp)
{
	RTE_SET_USED(queue);
	RTE_SET_USED(route);
	RTE_SET_USED(dscp);
}

static struct wharf_address
origin(const struct route *route)
{
	return ((const struct name_route *)route->words)->origin;
}

static void
set_origin(struct route *route, const struct wharf_address *address)
{
	((struct name_route *)route->words)->origin = *address;
}

static const struct queue_ops queue_ops = {
	.receive = receive,
	.release = release,
	.allocate = allocate,
	.address = ignore_route,
	.transmit = drop,
	.route_to = route_to,
	.mark = mark,
	.origin = origin,
	.set_origin = set_origin,
};

static int
open_queue(struct link *link, const struct wharf_address *address, struct queue **opened)
{
	size_t room = link->mtu - DRIVER_IP_OVERHEAD;
	bool any = wf_address_is_wildcard(address);
	struct alone_queue *queue;

	if (!any && !wf_address_is_one_host(address))
		return wf_fail(EADDRNOTAVAIL,
			       "%s is a group's address: listen on one host's, or on 0.0.0.0",
			       wf_address_text(address).text);
	queue = aligned_alloc(alignof(struct alone_queue),
			      RTE_CACHE_LINE_ROUNDUP(sizeof(*queue) + SLOTS * room));
	if (queue == NULL)
		return wf_fail_memory();
	queue->queue = (struct queue){
		.ops = &queue_ops,
		.address = any ? link->address : *address,
		.families = FAMILY_IPV4 | (any && wf_address_is_v4(address) ? 0 : FAMILY_IPV6),
		.has_every_address = any,
		.max_datagram = room,
		.window = RING_SHORT_LAP / 2 / RTE_MIN(room, (size_t)RING_LONG),
		.descriptor = -1,
	};
	queue->queue.address.port = address->port;
	for (size_t i = 0; i < SLOTS; i++)
		queue->slots[i] = (struct rte_mbuf){
			.buf_addr = queue->bytes + i * room, .buf_len = room, .nb_segs = 1};
	queue->free_slots = RTE_LEN2MASK(SLOTS, uint32_t);
	*opened = &queue->queue;
	return 0;
}

static void
close_queue(struct link *link, struct queue *queue)
{
	RTE_SET_USED(link);
	free(queue_of(queue));
}

static bool
discover(unsigned int index, struct wharf_device_info *info)
{
	*info = (struct wharf_device_info){
		.spec = "shm",
		.description = "Shared memory, between this user's processes",
		.flags = WHARF_DEVICE_MULTI_QUEUE | WHARF_DEVICE_LINK_UP |
			 WHARF_DEVICE_SHARES_MEMORY,
		.mtu = DRIVER_MTU_MAX,
		.max_loops = UINT16_MAX,
		.least_offload = HUB_USUAL_OFFLOAD,
	};
	return index == 0;
}

static void
describe(struct link *link, struct wharf_device_info *info)
{
	discover(0, info);
	info->mtu = link->mtu;
	info->address = link->address;
}

static void
close_link(struct link *link)
{
	free(link);
}

static const struct link_ops link_ops = {
	.close = close_link,
	.describe = describe,
	.open_queue = open_queue,
	.close_queue = close_queue,
};

static int
read_link(const struct spec *spec, struct link *link)
{
	uint64_t mtu = DRIVER_MTU_MAX;

	*link = (struct link){.ops = &link_ops,
			      .address = wf_address_from_v4(htonl(INADDR_LOOPBACK), 0),
			      .binds_any = true};
	if (wf_spec_number(spec, "mtu", DRIVER_MTU_MIN, DRIVER_MTU_MAX, &mtu) < 0 ||
	    wf_spec_ip(spec, "ip", &link->address, &(uint8_t){0}) < 0)
		return -EINVAL;
	link->mtu = mtu;
	return 0;
}

static int
foresee(const struct spec *spec, struct wharf_device_info *info)
{
	struct link link;
	int error = read_link(spec, &link);

	if (error == 0)
		describe(&link, info);
	return error;
}

static int
open_link(const struct spec *spec, struct link **opened)
{
	struct link *link = malloc(sizeof(*link));
	int error = link == NULL ? wf_fail_memory() : read_link(spec, link);

	if (error < 0)
		free(link);
	else
		*opened = link;
	return error;
}

const struct driver wf_shm_driver = {
	.name = "shm",
	.keys = (const char *const[]){NULL},
	.hub_scope = HUB_ALONE,
	.discover = discover,
	.foresee = foresee,
	.open = open_link,
};
