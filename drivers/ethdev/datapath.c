/* The fast path: headers on and off, and bursts in and out. */
#include <rte_ip.h>
#include <rte_udp.h>

#include "base/address.h"
#include "base/ring.h"
#include "base/sanitizer.h"
#include "common/pool.h"
#include "ethdev/ethdev.h"

#define TIME_TO_LIVE 64
#define ECN_BITS     2
/* A loop looks at the port's vacant queues once in this many polls. */
#define VACANCY_PERIOD 16

struct __attribute__((packed, aligned(2), may_alias)) headers {
	struct rte_ether_hdr ether;
	struct rte_ipv4_hdr ip;
	struct rte_udp_hdr udp;
};

struct __attribute__((may_alias)) port_route {
	struct headers headers;
	bool local;
	uint32_t ip_sum; /* Of the header, without its length. */
};

_Static_assert(sizeof(struct port_route) <= sizeof(struct route), "the core has room for it");

/* A ring port passes the mbuf itself from thread to thread. */
static char handed_over;

static struct port_queue *
port_queue_of(struct queue *queue)
{
	return container_of(queue, struct port_queue, queue);
}

static void
make_route(const struct port_queue *queue, const struct rte_ether_addr *mac,
	   const struct wharf_address *to, struct route *route)
{
	struct port_route *ours = (struct port_route *)route;
	union mac own = {.word = atomic_load_explicit(&queue->port->mac, memory_order_relaxed)};
	struct rte_ipv4_hdr ip = {
		.version_ihl = RTE_IPV4_VHL_DEF,
		.fragment_offset = RTE_BE16(RTE_IPV4_HDR_DF_FLAG),
		.time_to_live = TIME_TO_LIVE,
		.next_proto_id = IPPROTO_UDP,
		.src_addr = queue->ip,
		.dst_addr = wf_address_v4(to),
	};

	/* No UDP checksum: the packet's own is stronger. */
	*ours = (struct port_route){
		.headers = {.ether = {.dst_addr = *mac,
				      .src_addr = own.address,
				      .ether_type = RTE_BE16(RTE_ETHER_TYPE_IPV4)},
			    .ip = ip,
			    .udp = {.src_port = rte_cpu_to_be_16(queue->queue.address.port),
				    .dst_port = rte_cpu_to_be_16(to->port)}},
		.local = ip.dst_addr == queue->ip,
		.ip_sum = rte_raw_cksum(&ip, sizeof(ip)),
	};
}

/* The answer to a broadcast gives the address to use from then on. */
static void
route_to(struct queue *queue, const struct wharf_address *to, struct route *route)
{
	static const struct rte_ether_addr broadcast = {{0xff, 0xff, 0xff, 0xff, 0xff, 0xff}};

	make_route(port_queue_of(queue), &broadcast, to, route);
}

static const struct headers *
headers_before(const struct rte_mbuf *packet)
{
	return rte_pktmbuf_mtod(packet, const struct headers *) - 1;
}

static void
route_back(struct queue *queue, const struct rte_mbuf *packet, struct wharf_address *from,
	   struct route *route)
{
	const struct headers *headers = headers_before(packet);
	const struct rte_ether_addr mac = headers->ether.src_addr;

	*from = wf_address_from_v4(headers->ip.src_addr, rte_be_to_cpu_16(headers->udp.src_port));
	make_route(port_queue_of(queue), &mac, from, route);
}

static void
mark(struct queue *queue, struct route *route, uint8_t dscp)
{
	struct port_route *ours = (struct port_route *)route;
	struct rte_ipv4_hdr ip = ours->headers.ip;

	RTE_SET_USED(queue);
	ip.type_of_service = (uint8_t)(dscp << ECN_BITS);
	ours->headers.ip = ip;
	ours->ip_sum = rte_raw_cksum(&ip, sizeof(ip));
}

static void
address(struct queue *queue, struct rte_mbuf *packet, const struct route *route)
{
	const struct port_route *ours = (const struct port_route *)route;
	struct headers *headers = rte_pktmbuf_mtod(packet, struct headers *) - 1;
	uint16_t udp_length = packet->data_len + sizeof(headers->udp);
	rte_be16_t ip_length = rte_cpu_to_be_16(udp_length + sizeof(headers->ip));
	uint32_t sum = ours->ip_sum + ip_length;

	*headers = ours->headers;
	headers->ip.total_length = ip_length;
	headers->ip.hdr_checksum = (uint16_t) ~(sum + (sum >> 16));
	headers->udp.dgram_len = rte_cpu_to_be_16(udp_length);
	packet->data_off -= sizeof(*headers);
	packet->data_len += sizeof(*headers);
	packet->pkt_len = packet->data_len;
	port_queue_of(queue)->has_local |= ours->local;
}

static inline bool
ip_checksum_holds(const struct headers *headers)
{
	uint32_t words[sizeof(headers->ip) / sizeof(uint32_t)];
	uint64_t sum = 0;

	/* rte_ipv4_cksum() adds 16 bits at a time, which shows in each packet's cost. */
	memcpy(words, (const char *)headers + offsetof(struct headers, ip), sizeof(words));
	for (size_t i = 0; i < RTE_DIM(words); i++)
		sum += words[i];
	return sum % UINT16_MAX == 0;
}

/* Trims a frame to its UDP payload, if it is a whole datagram for this host. */
static inline bool
trim(const struct port_queue *queue, struct rte_mbuf *packet)
{
	const struct headers *headers = rte_pktmbuf_mtod(packet, const struct headers *);
	uint16_t length;

	if (unlikely(packet->data_len < sizeof(*headers) || packet->nb_segs != 1))
		return false;
	length = rte_be_to_cpu_16(headers->udp.dgram_len) - sizeof(headers->udp);
	if (unlikely(headers->ether.ether_type != RTE_BE16(RTE_ETHER_TYPE_IPV4) ||
		     headers->ip.version_ihl != RTE_IPV4_VHL_DEF ||
		     headers->ip.next_proto_id != IPPROTO_UDP ||
		     headers->ip.dst_addr != queue->ip ||
		     (headers->ip.fragment_offset & ~RTE_BE16(RTE_IPV4_HDR_DF_FLAG)) != 0 ||
		     length > packet->data_len - sizeof(*headers) ||
		     rte_be_to_cpu_16(headers->ip.total_length) != length + DRIVER_IP_OVERHEAD ||
		     !ip_checksum_holds(headers)))
		return false;
	packet->data_off += sizeof(*headers);
	packet->data_len = length;
	packet->pkt_len = length;
	return true;
}

/* Puts a trimmed datagram in the inbox of the loop that has its UDP port. */
static bool
hand_over(struct port *port, struct rte_mbuf *packet)
{
	rte_be16_t udp_port = headers_before(packet)->udp.dst_port;

	for (uint16_t i = 0; i < port->queue_count && udp_port != 0; i++) {
		struct port_queue *other = &port->queues[i];
		int error;

		if (atomic_load_explicit(&other->udp_port, memory_order_relaxed) != udp_port)
			continue;
		wf_lock(&other->inbox_lock);
		error = rte_ring_sp_enqueue(other->inbox, packet);
		wf_unlock(&other->inbox_lock);
		return error == 0;
	}
	return false;
}

static __rte_cold void
pass_on(struct port_queue *queue, struct rte_mbuf *packet, bool trimmed)
{
	if (trimmed && hand_over(queue->port, packet)) {
		queue->queue.relayed = true;
		return;
	}
	queue->queue.dropped_foreign++;
	rte_pktmbuf_free(packet);
}

/* Polls `polled`, which may be a vacant queue, and returns what is for `queue`. */
static inline uint16_t
poll_queue(struct port_queue *queue, const struct port_queue *polled, struct rte_mbuf **packets,
	   uint16_t count)
{
	rte_be16_t udp_port = rte_cpu_to_be_16(queue->queue.address.port);
	uint16_t kept = 0;

	wf_pool_enter(polled->pool);
	count = rte_eth_rx_burst(queue->port_id, polled->index, packets, count);
	if (count > 0)
		wf_tsan_acquire(&handed_over);
	for (uint16_t i = 0; i < count; i++) {
		bool trimmed = trim(queue, packets[i]);

		if (likely(trimmed && headers_before(packets[i])->udp.dst_port == udp_port))
			packets[kept++] = packets[i];
		else
			pass_on(queue, packets[i], trimmed);
	}
	wf_pool_leave();
	return kept;
}

/* The sender or the NIC chooses the queue, and does not know which of ours have a loop. */
static uint16_t
poll_vacant(struct port_queue *queue, struct rte_mbuf **packets, uint16_t count)
{
	struct port *port = queue->port;

	for (uint16_t i = 0; i < port->queue_count; i++) {
		struct port_queue *other =
			&port->queues[(i + queue->polls / VACANCY_PERIOD) % port->queue_count];
		uint16_t kept = 0;

		if (atomic_load_explicit(&other->udp_port, memory_order_relaxed) != 0 ||
		    !wf_lock_try(&other->vacancy_lock))
			continue;
		if (atomic_load_explicit(&other->udp_port, memory_order_relaxed) == 0)
			kept = poll_queue(queue, other, packets, count);
		wf_unlock(&other->vacancy_lock);
		if (kept > 0)
			return kept;
	}
	return 0;
}

static uint16_t
receive(struct queue *base, struct rte_mbuf **packets, uint16_t count)
{
	struct port_queue *queue = port_queue_of(base);
	uint16_t kept = 0;

	/* These take turns with the port's own queue, so that neither starves the other. */
	queue->polls++;
	if (unlikely(queue->port->queue_count > 1) && queue->polls % VACANCY_PERIOD == 0)
		kept = poll_vacant(queue, packets, count);
	else if (unlikely(!wf_ring_looks_empty(queue->inbox)) && queue->polls % 2 != 0)
		kept = rte_ring_sc_dequeue_burst(queue->inbox, (void **)packets, count, NULL);
	if (likely(kept == 0))
		kept = poll_queue(queue, queue, packets, count);
	if (kept == 0 && unlikely(!wf_ring_looks_empty(queue->inbox)))
		kept = rte_ring_sc_dequeue_burst(queue->inbox, (void **)packets, count, NULL);
	return kept;
}

static void
release(struct queue *queue, struct rte_mbuf **packets, uint16_t count)
{
	wf_pool_enter(port_queue_of(queue)->pool);
	rte_pktmbuf_free_bulk(packets, count);
	wf_pool_leave();
}

static __rte_noinline bool
refill_spares(struct port_queue *queue)
{
	if (unlikely(rte_pktmbuf_alloc_bulk(queue->pool, queue->spares, PORT_SPARES) < 0)) {
		/* A NIC frees what it has sent only when it is asked to send more. */
		rte_eth_tx_done_cleanup(queue->port_id, queue->index, 0);
		return false;
	}
	/* So that the frame starts on a cache line, for the port to copy or fetch. */
	for (unsigned int i = 0; i < PORT_SPARES; i++)
		queue->spares[i]->data_off = RTE_PKTMBUF_HEADROOM + sizeof(struct headers);
	queue->spare_count = PORT_SPARES;
	return true;
}

static struct rte_mbuf *
allocate(struct queue *base)
{
	struct port_queue *queue = port_queue_of(base);

	if (unlikely(queue->spare_count == 0) && !refill_spares(queue))
		return NULL;
	return queue->spares[--queue->spare_count];
}

static inline uint16_t
send_burst(const struct port_queue *queue, struct rte_mbuf **packets, uint16_t count)
{
	wf_tsan_release(&handed_over);
	return rte_eth_tx_burst(queue->port_id, queue->index, packets, count);
}

static __rte_noinline uint16_t
transmit_with_local(struct port_queue *queue, struct rte_mbuf **packets, uint16_t count)
{
	for (uint16_t i = 0; i < count; i++) {
		if (rte_pktmbuf_mtod(packets[i], const struct headers *)->ip.dst_addr == queue->ip)
			pass_on(queue, packets[i], trim(queue, packets[i]));
		else if (send_burst(queue, &packets[i], 1) == 0)
			return i;
	}
	/* After a full burst, the caller may have more that are addressed already. */
	queue->has_local = count == DRIVER_BURST;
	return count;
}

static uint16_t
transmit(struct queue *base, struct rte_mbuf **packets, uint16_t count)
{
	struct port_queue *queue = port_queue_of(base);

	wf_pool_enter(queue->pool);
	count = unlikely(queue->has_local) ? transmit_with_local(queue, packets, count) :
					     send_burst(queue, packets, count);
	wf_pool_leave();
	return count;
}

const struct queue_ops wf_port_queue_ops = {
	.receive = receive,
	.release = release,
	.allocate = allocate,
	.address = address,
	.transmit = transmit,
	.route_to = route_to,
	.route_back = route_back,
	.mark = mark,
};
