/* A hosted loop's side of its rings. */
#include "base/clock.h"
#include "base/ring.h"
#include "ethdev/ethdev.h"
#include "ethdev/frame.h"
#include "ethdev/hosted.h"

static bool
has_deliveries(const struct guest *guest)
{
	return !wf_ring_looks_empty(guest->input) || !wf_ring_looks_empty(guest->station.inbox) ||
	       !wf_ring_looks_empty(guest->station.notices);
}

uint64_t
wf_guest_doze(struct queue *queue)
{
	struct guest *guest = wf_guest_of(queue);

	atomic_store_explicit(&guest->asleep, true, memory_order_relaxed);
	/* Pairs with the fence in wf_guests_wake(): one of the two sees the other's store. */
	atomic_thread_fence(memory_order_seq_cst);
	/* Polls are about to be too few to go by. */
	guest->station.tend_mask = 0;
	if (!has_deliveries(guest) && wf_ring_looks_empty(guest->output))
		return wf_station_deadline(&guest->station);
	atomic_store_explicit(&guest->asleep, false, memory_order_relaxed);
	return 0;
}

void
wf_guests_wake(struct hosted *hosted)
{
	if (hosted->options.wake == NULL)
		return;
	atomic_thread_fence(memory_order_seq_cst);
	for (uint16_t i = 0; i < hosted->lan.station_count; i++) {
		struct guest *guest = &hosted->guests[i];

		if (atomic_load_explicit(&guest->asleep, memory_order_relaxed) &&
		    (has_deliveries(guest) || wf_lan_has_news(&hosted->lan)) &&
		    atomic_exchange(&guest->asleep, false))
			hosted->options.wake(hosted->options.context, guest->queue_id);
	}
}

static uint16_t
send_burst(const struct guest *guest, struct rte_mbuf **packets, uint16_t count)
{
	return rte_ring_sp_enqueue_burst(guest->output, (void **)packets, count, NULL);
}

static void
send_outbox(struct guest *guest)
{
	struct station *station = &guest->station;

	wf_station_sent(station, send_burst(guest, station->outbox, station->outbox_count));
}

/* Returns whether it is a datagram for this loop. If not, it is gone. */
static __rte_noinline bool
sort(struct guest *guest, struct rte_mbuf *packet)
{
	struct queue *base = &guest->station.queue;
	enum fate fate = wf_station_sort(&guest->station, packet);

	if (fate == FATE_MINE)
		return true;
	base->relayed = true;
	if (fate != FATE_RELAYED)
		rte_pktmbuf_free(packet);
	send_outbox(guest);
	wf_guests_wake(guest->hosted);
	return false;
}

static uint16_t
receive(struct queue *base, struct rte_mbuf **packets, uint16_t count)
{
	struct guest *guest = wf_guest_of(base);
	uint16_t kept = 0;

	if (unlikely(wf_station_is_due(&guest->station, ++guest->polls) ||
		     !wf_ring_looks_empty(guest->station.notices) ||
		     (wf_ring_looks_empty(guest->input) &&
		      wf_station_is_overdue(&guest->station)))) {
		/* This is the first poll after any sleep. */
		atomic_store_explicit(&guest->asleep, false, memory_order_relaxed);
		wf_station_tend(&guest->station);
		send_outbox(guest);
	}
	/* This device's other loops get half of a burst, if others want the rest. */
	if (unlikely(!wf_ring_looks_empty(guest->station.inbox)))
		kept = rte_ring_sc_dequeue_burst(
			guest->station.inbox, (void **)packets,
			wf_ring_looks_empty(guest->input) ? count : count / 2, NULL);
	count = kept + rte_ring_sc_dequeue_burst(guest->input, (void **)packets + kept,
						 count - kept, NULL);
	for (uint16_t i = kept; i < count; i++) {
		struct rte_mbuf *packet = packets[i];

		if (likely(wf_frame_take_plain(&guest->station, packet)) || sort(guest, packet))
			packets[kept++] = packet;
	}
	return kept;
}

static void
release(struct queue *queue, struct rte_mbuf **packets, uint16_t count)
{
	RTE_SET_USED(queue);
	rte_pktmbuf_free_bulk(packets, count);
}

/* None is kept in hand: the pool is the program's, and has its own caches. */
static struct rte_mbuf *
allocate(struct queue *base)
{
	struct guest *guest = wf_guest_of(base);
	struct rte_mbuf *packet = rte_pktmbuf_alloc(guest->hosted->options.pool);

	if (likely(packet != NULL))
		packet->data_off += guest->station.header_size;
	return packet;
}

/* What is not drained while the link is down is lost, so that it cannot hold up this host's own. */
static __rte_noinline uint16_t
transmit_singly(struct guest *guest, struct rte_mbuf **packets, uint16_t count)
{
	uint16_t taken = 0;

	for (; taken < count; taken++) {
		if (wf_station_detour(&guest->station, packets[taken]) ||
		    send_burst(guest, &packets[taken], 1) == 1)
			continue;
		if (!guest->station.down)
			break;
		wf_station_drop(&guest->station, packets[taken], DROP_PORT_DOWN);
	}
	send_outbox(guest);
	wf_guests_wake(guest->hosted);
	return taken;
}

static uint16_t
transmit(struct queue *base, struct rte_mbuf **packets, uint16_t count)
{
	struct guest *guest = wf_guest_of(base);

	return unlikely(guest->station.detours > 0) ? transmit_singly(guest, packets, count) :
						      send_burst(guest, packets, count);
}

struct queue_ops
wf_guest_ops(const struct lan *lan)
{
	struct queue_ops ops = wf_port_queue_ops(lan);

	ops.receive = receive;
	ops.release = release;
	ops.allocate = allocate;
	ops.transmit = transmit;
	return ops;
}
