/* The fast path: bursts in and out of the port. */
#include "base/ring.h"
#include "base/sanitizer.h"
#include "common/pool.h"
#include "ethdev/ethdev.h"
#include "ethdev/frame.h"

/* A loop looks at the port's vacant queues once in this many polls. */
#define VACANCY_PERIOD 16

/* A ring port passes the mbuf itself from thread to thread. */
static char handed_over;

static struct port_queue *
port_queue_of(struct queue *queue)
{
	return container_of(queue, struct port_queue, station.queue);
}

static inline uint16_t
send_burst(const struct port_queue *queue, struct rte_mbuf **packets, uint16_t count)
{
	wf_tsan_release(&handed_over);
	return rte_eth_tx_burst(queue->port_id, queue->index, packets, count);
}

static void
send_outbox(struct port_queue *queue)
{
	struct station *station = &queue->station;
	uint16_t sent = 1;

	while (station->outbox_count > 0 && sent > 0) {
		sent = send_burst(queue, station->outbox,
				  RTE_MIN(station->outbox_count, (uint16_t)DRIVER_BURST));
		wf_station_sent(station, sent);
	}
}

/*
 * A port may split a frame that would fit one of the queue's mbufs. e1000 fills only a power of two
 * of each, and virtio goes on using those that it had before it was last stopped.
 */
static struct rte_mbuf *
join_segments(struct port_queue *queue, struct rte_mbuf *packet)
{
	uint32_t room = rte_pktmbuf_data_room_size(queue->pool) - RTE_PKTMBUF_HEADROOM;
	struct rte_mbuf *whole;

	if (packet->pkt_len > room || rte_pktmbuf_linearize(packet) == 0)
		return packet;
	whole = rte_pktmbuf_copy(packet, queue->pool, 0, packet->pkt_len);
	queue->station.queue.dropped[DROP_NO_MBUF] += whole == NULL;
	rte_pktmbuf_free(packet);
	return whole;
}

/* Returns the datagram, if it is one for this queue. If not, it is gone. */
static __rte_noinline struct rte_mbuf *
sort(struct port_queue *queue, struct rte_mbuf *packet)
{
	struct queue *base = &queue->station.queue;
	enum fate fate;

	if (packet->nb_segs > 1 && (packet = join_segments(queue, packet)) == NULL)
		return NULL;
	fate = wf_station_sort(&queue->station, packet);
	if (fate == FATE_MINE || fate == FATE_RELAYED)
		return fate == FATE_MINE ? packet : NULL;
	base->relayed |= fate == FATE_READ;
	rte_pktmbuf_free(packet);
	send_outbox(queue);
	return NULL;
}

/* Polls `polled`, which may be a vacant queue, and returns what is for `queue`. */
static __rte_always_inline uint16_t
poll_queue(struct port_queue *queue, const struct port_queue *polled, struct rte_mbuf **packets,
	   uint16_t count)
{
	uint16_t kept = 0;

	wf_pool_enter(polled->pool);
	count = rte_eth_rx_burst(queue->port_id, polled->index, packets, count);
	if (count > 0)
		wf_tsan_acquire(&handed_over);
	for (uint16_t i = 0; i < count; i++) {
		struct rte_mbuf *packet = packets[i];

		if (likely(wf_frame_take_plain(&queue->station, packet))) {
			packets[kept++] = packet;
		} else {
			packets[kept] = sort(queue, packet);
			kept += packets[kept] != NULL;
		}
	}
	wf_pool_leave();
	return kept;
}

static __rte_noinline uint16_t
poll_any(struct port_queue *queue, const struct port_queue *polled, struct rte_mbuf **packets,
	 uint16_t count)
{
	return poll_queue(queue, polled, packets, count);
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

		if (!wf_station_is_vacant(&other->station) || !wf_lock_try(&other->vacancy_lock))
			continue;
		if (wf_station_is_vacant(&other->station))
			kept = poll_any(queue, other, packets, count);
		wf_unlock(&other->vacancy_lock);
		if (kept > 0)
			return kept;
	}
	return 0;
}

static uint16_t
poll_inbox(struct port_queue *queue, struct rte_mbuf **packets, uint16_t count)
{
	return rte_ring_sc_dequeue_burst(queue->station.inbox, (void **)packets, count, NULL);
}

static __rte_noinline void
tend(struct port_queue *queue)
{
	wf_station_tend(&queue->station);
	send_outbox(queue);
}

/* The others take turns with the port's own queue, so that none starves another. */
static __rte_noinline uint16_t
receive_from_all(struct port_queue *queue, struct rte_mbuf **packets, uint16_t count)
{
	uint16_t kept = 0;

	if (wf_station_is_due(&queue->station, queue->polls))
		tend(queue);
	if (queue->polls % VACANCY_PERIOD == 0)
		kept = poll_vacant(queue, packets, count);
	else if (queue->polls % 2 != 0)
		kept = poll_inbox(queue, packets, count);
	if (kept == 0)
		kept = poll_any(queue, queue, packets, count);
	return kept > 0 ? kept : poll_inbox(queue, packets, count);
}

static uint16_t
receive(struct queue *base, struct rte_mbuf **packets, uint16_t count)
{
	struct port_queue *queue = port_queue_of(base);

	if (unlikely(wf_station_is_due(&queue->station, ++queue->polls) ||
		     !wf_ring_looks_empty(queue->station.inbox)))
		return receive_from_all(queue, packets, count);
	count = poll_queue(queue, queue, packets, count);
	if (count == 0 && unlikely(wf_station_is_overdue(&queue->station)))
		tend(queue);
	return count;
}

static void
release(struct queue *queue, struct rte_mbuf **packets, uint16_t count)
{
	wf_pool_enter(port_queue_of(queue)->pool);
	rte_pktmbuf_free_bulk(packets, count);
	wf_pool_leave();
}

/* A NIC frees what it has sent only when it is asked to send more. */
static void
reclaim_sent(const struct port_queue *queue)
{
	struct monitor *monitor = &queue->port->monitor;

	/* A driver remakes its rings once its callback returns, and that waits for this mutex. */
	if (pthread_mutex_trylock(&monitor->mutex) != 0)
		return;
	if (!(monitor->flags & (WHARF_DEVICE_RESETTING | WHARF_DEVICE_FAILED)))
		rte_eth_tx_done_cleanup(queue->port_id, queue->index, 0);
	pthread_mutex_unlock(&monitor->mutex);
}

static __rte_noinline bool
refill_spares(struct port_queue *queue)
{
	/* So that the frame starts on a cache line, for the port to copy or fetch. */
	uint16_t offset = RTE_PKTMBUF_HEADROOM + queue->station.header_size;
	/* An answer is composed in the middle of a poll, which may be of another queue. */
	struct rte_mempool *outer = wf_pool_entered;
	int error;

	wf_pool_enter(queue->pool);
	error = rte_pktmbuf_alloc_bulk(queue->pool, queue->spares, PORT_SPARES);
	wf_pool_enter(outer);
	if (unlikely(error < 0)) {
		reclaim_sent(queue);
		return false;
	}
	for (unsigned int i = 0; i < PORT_SPARES; i++)
		queue->spares[i]->data_off = offset;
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

/* What a port that is down will not take is lost, so that it cannot hold up this host's own. */
static __rte_noinline uint16_t
transmit_singly(struct port_queue *queue, struct rte_mbuf **packets, uint16_t count)
{
	uint16_t taken = 0;

	for (; taken < count; taken++) {
		if (wf_station_detour(&queue->station, packets[taken]) ||
		    send_burst(queue, &packets[taken], 1) == 1)
			continue;
		if (!queue->station.down)
			break;
		wf_station_drop(&queue->station, packets[taken], DROP_PORT_DOWN);
	}
	send_outbox(queue);
	return taken;
}

static uint16_t
transmit(struct queue *base, struct rte_mbuf **packets, uint16_t count)
{
	struct port_queue *queue = port_queue_of(base);

	wf_pool_enter(queue->pool);
	count = unlikely(queue->station.detours > 0) ? transmit_singly(queue, packets, count) :
						       send_burst(queue, packets, count);
	wf_pool_leave();
	return count;
}

struct queue_ops
wf_port_queue_ops(const struct lan *lan)
{
	return (struct queue_ops){
		.receive = receive,
		.release = release,
		.allocate = allocate,
		.address = wf_lan_is_plain(lan) ? wf_route_address_plain : wf_route_address,
		.transmit = transmit,
		.route_to = wf_route_to,
		.route_back = wf_route_back,
		.mark = wf_route_mark,
		.destination = wf_route_destination,
	};
}
