/* Datagrams in, and what the monitor has passed on. */
#include "verbs/verbs.h"

#include <rte_ip.h>

#include "base/ring.h"
#include "common/pool.h"

/* Buffers go back to the device in batches, since each call rings its doorbell. */
#define REFILL_LEAST 16

static bool
post_buffers(struct verbs_queue *queue, unsigned int count)
{
	uint32_t length = sizeof(struct ibv_grh) + wf_verbs_mtu_bytes(queue->link->port.mtu);
	struct rte_mbuf *packets[DRIVER_BURST];
	struct ibv_recv_wr work[DRIVER_BURST];
	struct ibv_sge pieces[DRIVER_BURST];
	struct ibv_recv_wr *refused;

	if (rte_pktmbuf_alloc_bulk(queue->pool, packets, count) != 0)
		return false;
	for (unsigned int i = 0; i < count; i++) {
		pieces[i] = (struct ibv_sge){.addr = (uintptr_t)wf_verbs_preamble(packets[i]),
					     .length = length,
					     .lkey = wf_verbs_key_of(queue, packets[i])};
		work[i] = (struct ibv_recv_wr){.wr_id = queue->receives.posted,
					       .next = i + 1 < count ? &work[i + 1] : NULL,
					       .sg_list = &pieces[i],
					       .num_sge = 1};
		*wf_verbs_custody_at(&queue->receives, queue->receives.posted++) = packets[i];
	}
	if (ibv_post_recv(queue->qp.classic, work, &refused) != 0)
		queue->broken = true;
	return !queue->broken;
}

void
wf_verbs_refill(struct verbs_queue *queue)
{
	uint32_t room;

	while ((room = wf_verbs_custody_room(&queue->receives)) >= REFILL_LEAST &&
	       post_buffers(queue, RTE_MIN(room, (uint32_t)DRIVER_BURST)))
		continue;
}

static __rte_noinline void
take_news(struct verbs_queue *queue)
{
	struct news news;

	for (int i = 0; i < DRIVER_BURST; i++) {
		if (rte_ring_sc_dequeue_elem(queue->news, &news, sizeof(news)) != 0)
			return;
		if (news.cause != WHARF_CAUSE_NONE) {
			wf_verbs_end_wait(queue, &news.address, false);
			queue->queue.complain(&queue->queue, &(struct complaint){
								     .to = news.address,
								     .cause = news.cause,
							     });
		} else if (wf_verbs_neighbour_learn(queue, &news)) {
			wf_verbs_end_wait(queue, &news.address, true);
		}
	}
}

static inline struct wharf_address
sender_of(const struct datagram_header *header)
{
	struct wharf_address from = {.port = rte_le_to_cpu_16(header->from_port)};

	memcpy(from.ip, header->from_ip, sizeof(from.ip));
	return from;
}

/* On RoCE a header must agree with the IP packet that it came in. Gives that one's ECN bits. */
static inline bool
agrees(const struct ibv_grh *grh, const struct wharf_address *from, const struct wharf_address *to,
       uint8_t *ecn)
{
	const struct rte_ipv4_hdr *v4 = (const struct rte_ipv4_hdr *)(grh + 1) - 1;

	if (wf_address_is_v4(to)) {
		*ecn = v4->type_of_service & ECN_MASK;
		return v4->src_addr == wf_address_v4(from) && v4->dst_addr == wf_address_v4(to);
	}
	*ecn = rte_be_to_cpu_32(grh->version_tclass_flow) >> RTE_IPV6_HDR_TC_SHIFT & ECN_MASK;
	return memcmp(grh->sgid.raw, from->ip, sizeof(from->ip)) == 0 &&
	       memcmp(grh->dgid.raw, to->ip, sizeof(to->ip)) == 0;
}

/* Returns whether it is a datagram for this queue, whose number may once have been another's. */
static inline bool
admit(struct verbs_queue *queue, struct rte_mbuf *packet, const struct ibv_wc *completion)
{
	const struct preamble *preamble = wf_verbs_preamble(packet);
	const struct wharf_address *ours = &queue->queue.address;
	const struct wharf_address from = sender_of(&preamble->header);
	uint32_t words[4];
	uint8_t ecn = 0;

	if (unlikely(completion->byte_len < sizeof(*preamble) ||
		     preamble->header.version != VERBS_VERSION ||
		     rte_le_to_cpu_16(preamble->header.to_port) != ours->port || from.port == 0 ||
		     wf_address_is_v4(&from) != wf_address_is_v4(ours) ||
		     !wf_address_is_one_host(&from) ||
		     (queue->neighbours.outlet.is_roce &&
		      !agrees(&preamble->grh, &from, ours, &ecn)))) {
		queue->queue.dropped[DROP_FOREIGN]++;
		return false;
	}
	packet->pkt_len = packet->data_len = completion->byte_len - sizeof(*preamble);
	if (unlikely(packet->data_len > queue->queue.max_datagram)) {
		queue->queue.dropped[DROP_OVERSIZED]++;
		return false;
	}
	memcpy(words, from.ip, sizeof(words));
	wf_stamp(packet, words[0] ^ words[1] ^ words[2] ^ words[3], from.port,
		 ecn == ECN_CONGESTED);
	wf_verbs_neighbour_heard(queue, &from, completion);
	return true;
}

uint16_t
wf_verbs_receive(struct queue *base, struct rte_mbuf **packets, uint16_t count)
{
	struct verbs_queue *queue = wf_verbs_queue(base);
	struct ibv_wc completions[DRIVER_BURST];
	unsigned int polled;
	uint16_t kept = 0;

	if (unlikely(!wf_ring_looks_empty(queue->news)))
		take_news(queue);
	if (unlikely(queue->broken) && !wf_verbs_mend(queue))
		return 0;
	wf_pool_enter(queue->pool);
	polled = wf_verbs_poll(&queue->receive_cq, completions, count);
	for (unsigned int i = 0; i < polled; i++) {
		struct rte_mbuf *packet =
			*wf_verbs_custody_at(&queue->receives, queue->receives.done);

		if (unlikely(completions[i].status != IBV_WC_SUCCESS)) {
			/* A buffer that is flushed had no packet. */
			base->dropped[DROP_DEVICE_ERROR] +=
				completions[i].status != IBV_WC_WR_FLUSH_ERR;
			queue->broken = true;
			wf_verbs_custody_settle(&queue->receives, RTE_MIN(completions[i].wr_id + 1,
									  queue->receives.posted));
			continue;
		}
		queue->receives.done++;
		if (likely(admit(queue, packet, &completions[i]))) {
			packets[kept++] = packet;
		} else {
			base->relayed = true;
			rte_pktmbuf_free_seg(packet);
		}
	}
	/* Tidying up waits for a poll that finds nothing, so that it delays no reply. */
	if (polled == 0)
		wf_verbs_reap(queue);
	if (likely(!queue->broken))
		wf_verbs_refill(queue);
	wf_pool_leave();
	return kept;
}

void
wf_verbs_route_back(struct queue *base, const struct rte_mbuf *packet, struct wharf_address *from,
		    struct route *route)
{
	*from = sender_of(&wf_verbs_preamble(packet)->header);
	wf_verbs_route_to(base, from, route);
}
