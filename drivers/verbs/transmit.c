/* Routes, and datagrams out. */
#include "verbs/verbs.h"

#include "base/clock.h"
#include "common/pool.h"

/* A datagram that has waited longer for its neighbour is of no more interest. */
#define WAIT_MOST SECOND

_Static_assert(sizeof(struct verbs_route) <= offsetof(struct route, pipe),
	       "the core keeps it in one");

void
wf_verbs_route_to(struct queue *base, const struct wharf_address *to, struct route *route)
{
	struct verbs_route ours = {.to.port = to->port};

	RTE_SET_USED(base);
	memcpy(ours.to.ip, to->ip, sizeof(to->ip));
	*route = (struct route){0};
	memcpy(route, &ours, sizeof(ours));
}

struct wharf_address
wf_verbs_destination(struct queue *base, const struct route *route)
{
	RTE_SET_USED(base);
	return wf_verbs_route(route).to;
}

void
wf_verbs_mark(struct queue *base, struct route *route, uint8_t dscp)
{
	struct verbs_route ours = wf_verbs_route(route);

	RTE_SET_USED(base);
	ours.traffic_class = dscp << ECN_BITS | ECN_CAPABLE;
	memcpy(route, &ours, sizeof(ours));
}

void
wf_verbs_address(struct queue *base, struct rte_mbuf *packet, const struct route *route)
{
	struct preamble *preamble = wf_verbs_preamble(packet);

	preamble->route = wf_verbs_route(route);
	preamble->header = (struct datagram_header){
		.version = VERBS_VERSION,
		.to_port = rte_cpu_to_le_16(preamble->route.to.port),
		.from_port = rte_cpu_to_le_16(base->address.port),
	};
	memcpy(preamble->header.from_ip, base->address.ip, sizeof(base->address.ip));
}

void
wf_verbs_reap(struct verbs_queue *queue)
{
	struct ibv_wc completions[DRIVER_BURST];
	struct custody *sends = &queue->sends;
	unsigned int count;

	if (sends->done == sends->posted)
		return;
	count = wf_verbs_poll(&queue->send_cq, completions, RTE_DIM(completions));
	for (unsigned int i = 0; i < count; i++) {
		bool failed = completions[i].status != IBV_WC_SUCCESS;

		queue->broken |= failed;
		queue->queue.dropped[DROP_DEVICE_ERROR] += failed;
		wf_verbs_custody_settle(sends, completions[i].wr_id + 1);
	}
	if (unlikely(queue->neighbours.retired != NULL))
		wf_verbs_neighbours_sweep(queue);
}

static void
lose(struct verbs_queue *queue, struct rte_mbuf **packets, uint16_t count, enum drop why)
{
	queue->queue.dropped[why] += count;
	wf_verbs_release(&queue->queue, packets, count);
}

/* The oldest makes room. */
static __rte_noinline void
keep_waiting(struct verbs_queue *queue, struct rte_mbuf *packet, uint64_t now)
{
	if (queue->waiting_count == WAITING_MAX) {
		queue->queue.dropped[DROP_UNREACHABLE]++;
		rte_pktmbuf_free_seg(queue->waiting[0]);
		memmove(queue->waiting, queue->waiting + 1,
			--queue->waiting_count * sizeof(struct rte_mbuf *));
	}
	wf_verbs_preamble(packet)->waiting_since = now;
	queue->waiting[queue->waiting_count++] = packet;
}

void
wf_verbs_end_wait(struct verbs_queue *queue, const struct wharf_address *to, bool answered)
{
	struct rte_mbuf *due[WAITING_MAX];
	uint64_t now = wf_clock_ns();
	uint16_t count = 0;
	uint16_t sent = 0;
	uint32_t left = 0;

	for (uint32_t i = 0; i < queue->waiting_count; i++) {
		struct rte_mbuf *packet = queue->waiting[i];
		const struct preamble *preamble = wf_verbs_preamble(packet);

		if (now > preamble->waiting_since + WAIT_MOST)
			lose(queue, &packet, 1, DROP_UNREACHABLE);
		else if (wf_address_equal(&preamble->route.to, to))
			due[count++] = packet;
		else
			queue->waiting[left++] = packet;
	}
	queue->waiting_count = left;
	for (uint16_t taken = answered; taken > 0 && sent < count; sent += taken)
		taken = wf_verbs_transmit(&queue->queue, due + sent,
					  RTE_MIN(count - sent, DRIVER_BURST));
	lose(queue, due + sent, count - sent, answered ? DROP_SEND_FULL : DROP_UNREACHABLE);
}

/* They are not given to the device: on Soft-RoCE, each would break the queue pair. */
static __rte_noinline uint16_t
drop(struct verbs_queue *queue, struct rte_mbuf **packets, uint16_t count)
{
	for (uint16_t i = 0; i < count; i++) {
		const struct complaint complaint = {.to = wf_verbs_preamble(packets[i])->route.to,
						    .cause = WHARF_CAUSE_PORT_DOWN};

		queue->queue.complain(&queue->queue, &complaint);
	}
	lose(queue, packets, count,
	     wf_verbs_is_down(queue->link) ? DROP_PORT_DOWN : DROP_DEVICE_ERROR);
	return count;
}

/* Lends a datagram to the device, and describes its send. */
static inline void
lend(struct verbs_queue *queue, struct rte_mbuf *packet, struct handle *handle,
     struct ibv_send_wr *work, struct ibv_sge *piece)
{
	piece->addr = (uintptr_t)&wf_verbs_preamble(packet)->header;
	piece->length = sizeof(struct datagram_header) + packet->data_len;
	piece->lkey = wf_verbs_key_of(queue, packet);
	work->wr_id = queue->sends.posted;
	work->sg_list = piece;
	work->num_sge = 1;
	work->opcode = IBV_WR_SEND;
	work->send_flags = piece->length <= queue->qp.inline_bytes ? IBV_SEND_INLINE : 0;
	work->imm_data = 0;
	work->wr.ud.ah = handle->ah;
	work->wr.ud.remote_qpn = handle->qpn;
	work->wr.ud.remote_qkey = VERBS_QKEY;
	*wf_verbs_custody_at(&queue->sends, queue->sends.posted++) = packet;
	handle->needed_until = queue->sends.posted;
}

uint16_t
wf_verbs_transmit(struct queue *base, struct rte_mbuf **packets, uint16_t count)
{
	struct verbs_queue *queue = wf_verbs_queue(base);
	struct ibv_send_wr work[DRIVER_BURST];
	struct ibv_sge pieces[DRIVER_BURST];
	uint64_t now = wf_clock_ns();
	unsigned int built = 0;

	if (wf_verbs_is_down(queue->link) || (unlikely(queue->broken) && !wf_verbs_mend(queue)))
		return drop(queue, packets, count);
	wf_verbs_neighbours_outlet(queue);
	wf_pool_enter(queue->pool);
	if (wf_verbs_custody_room(&queue->sends) < count) {
		wf_verbs_reap(queue);
		count = queue->broken ?
				0 :
				RTE_MIN((uint32_t)count, wf_verbs_custody_room(&queue->sends));
	}
	for (uint16_t i = 0; i < count; i++) {
		struct handle *handle =
			wf_verbs_neighbour_reach(queue, &wf_verbs_preamble(packets[i])->route, now);

		if (unlikely(handle == NULL)) {
			keep_waiting(queue, packets[i], now);
			continue;
		}
		lend(queue, packets[i], handle, &work[built], &pieces[built]);
		built++;
	}
	if (likely(built > 0)) {
		/* One completion frees the batch, and nothing waits for a send that may not come.
		 */
		work[built - 1].send_flags |= IBV_SEND_SIGNALED;
		queue->broken = !wf_verbs_post(&queue->qp, work, built);
	}
	wf_pool_leave();
	return count;
}
