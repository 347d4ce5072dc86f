/* Opening and closing queues. */
#include "udp/udp.h"

#include <linux/sock_diag.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/memory.h"

/* The kernel keeps a packet's link header, padding and notes in its buffer, and has an sk_buff. */
#define BUFFER_EXTRA_BYTES 384
#define SK_BUFF_BYTES	   256

/* SO_RXQ_OVFL would cost each packet a note, and tell of a drop only with the next to arrive. */
static void
count_drops(struct queue *base)
{
	uint32_t figures[SK_MEMINFO_VARS];
	uint64_t *count = &base->dropped[DROP_OVERFLOW];

	if (getsockopt(wf_udp_queue(base)->socket, SOL_SOCKET, SO_MEMINFO, figures,
		       &(socklen_t){sizeof(figures)}) == 0)
		*count += (uint32_t)(figures[SK_MEMINFO_DROPS] - *count);
}

static const struct queue_ops queue_ops = {
	.receive = wf_udp_receive,
	.release = wf_udp_release,
	.allocate = wf_udp_allocate,
	.allocate_for = wf_reel_allocate,
	.address = wf_udp_address,
	.transmit = wf_udp_transmit,
	.route_to = wf_udp_route_to,
	.route_back = wf_udp_route_back,
	.mark = wf_udp_mark,
	.destination = wf_udp_destination,
	.source_for = wf_udp_source_for,
	.path_limit = wf_udp_path_limit,
	.check_peer = wf_udp_check_peer,
	.origin = wf_udp_origin,
	.set_origin = wf_udp_set_origin,
	.count_drops = count_drops,
};

/*
 * A packet is charged for the whole of its buffer, whose size is a power of two. And the kernel
 * credits what has been read in batches, so up to a quarter of the limit may be out of use.
 */
static uint32_t
window_of(const struct udp_queue *queue)
{
	uint32_t charge =
		rte_align32pow2(queue->link->link.mtu + BUFFER_EXTRA_BYTES) + SK_BUFF_BYTES;
	uint32_t granted = 0;

	getsockopt(queue->socket, SOL_SOCKET, SO_RCVBUF, &granted, &(socklen_t){sizeof(granted)});
	return RTE_MAX((granted - granted / 4) / charge, 1u);
}

static void
describe(struct udp_queue *queue)
{
	const struct link *link = &queue->link->link;
	struct queue *base = &queue->queue;

	base->ops = &queue_ops;
	base->address = queue->bound;
	base->families = wf_address_is_v4(&queue->bound) ? FAMILY_IPV4 : FAMILY_IPV6;
	if (wf_address_is_wildcard(&queue->bound)) {
		base->has_every_address = true;
		base->families |= FAMILY_IPV4;
		base->address = link->wildcard != NULL ? wf_interface_likeliest(base->families) :
							 link->address;
		if (!wf_address_is_v4(&base->address) && !(base->families & FAMILY_IPV6))
			base->address = wf_interface_likeliest(base->families);
		base->address.port = queue->bound.port;
	}
	base->max_datagram =
		RTE_MIN(link->max_datagram, link->mtu - wf_udp_overhead(&queue->bound));
	base->window = window_of(queue);
	/* A trip through the kernel costs much the same whatever its size, so a burst fills one. */
	base->burst = RTE_MIN(RUN_BYTES_MAX / base->max_datagram, (uint32_t)DRIVER_BURST_MAX);
	base->descriptor = queue->socket;
	base->times_arrivals = true;
}

static int
make_slots(struct udp_queue *queue)
{
	size_t room = queue->queue.max_datagram;

	queue->slot_bytes = aligned_alloc(RTE_CACHE_LINE_SIZE, SLOTS * room);
	if (queue->slot_bytes == NULL)
		return wf_fail_memory();
	for (size_t i = 0; i < SLOTS; i++)
		queue->slots[i].mbuf = (struct rte_mbuf){.buf_len = room, .nb_segs = 1};
	queue->free_slots = UINT64_MAX;
	return 0;
}

int
wf_udp_open_queue(struct link *link, const struct wharf_address *address, struct queue **opened)
{
	struct udp_queue *queue;
	int error;

	if (!wf_address_is_one_host(address) && !wf_address_is_wildcard(address))
		return wf_fail(
			EADDRNOTAVAIL,
			"%s is a group's address: listen on one of this host's, or on 0.0.0.0",
			wf_address_text(address).text);
	queue = wf_zalloc_aligned(sizeof(*queue));
	if (queue == NULL)
		return wf_fail_memory();
	queue->link = container_of(link, struct udp_link, link);
	queue->bound = *address;
	queue->socket = queue->sender = wf_udp_socket_open(queue->link, address);
	if (queue->socket < 0) {
		error = queue->socket;
		free(queue);
		return error;
	}
	queue->parcels_wanted = 1;
	queue->empty_at = wf_clock_ns();
	queue->no_gso_until = queue->link->gso ? 0 : NEVER;
	describe(queue);
	error = make_slots(queue);
	if (error < 0)
		wf_udp_close_queue(link, &queue->queue);
	else
		*opened = &queue->queue;
	return error;
}

void
wf_udp_close_queue(struct link *link, struct queue *base)
{
	struct udp_queue *queue = wf_udp_queue(base);

	RTE_SET_USED(link);
	if (queue->sender != queue->socket)
		close(queue->sender);
	close(queue->socket);
	wf_udp_free_received(queue);
	wf_reel_free(&queue->reel);
	free(queue->slot_bytes);
	free(queue);
}
