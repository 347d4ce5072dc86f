/* From the circuits to the driver, through the loop's batch. */
#ifndef WHARF_CORE_PROGRESS_OUTPUT_H
#define WHARF_CORE_PROGRESS_OUTPUT_H

#include "core/circuit.h"

/* Fills and sends one burst from the circuits that are ready. Returns whether anything left. */
bool wf_output(struct wharf_loop *loop);

/* Offers the batch to the driver. What it does not take stays, and is offered first next time. */
bool wf_output_transmit(struct wharf_loop *loop);

/* These are dropped if there is no room: whatever drew them will come again. */
bool wf_output_greeting(struct circuit *circuit);
void wf_output_word(struct wharf_loop *loop, const struct route *route, enum packet_type type,
		    struct channel_ids ids, uint64_t word);

static inline void
wf_output_end(struct wharf_loop *loop, const struct route *route, enum packet_type type,
	      struct channel_ids ids)
{
	wf_output_word(loop, route, type, ids, loop->transport.identity);
}

static inline bool
wf_output_has_room(const struct wharf_loop *loop)
{
	return loop->batch_count < DRIVER_BURST;
}

/* NULL if the batch is full or the pool is empty. */
static inline struct rte_mbuf *
wf_output_allocate(struct wharf_loop *loop)
{
	if (unlikely(loop->batch_count > LOOP_BATCH_MAX - IMPAIR_GROWTH))
		return NULL;
	return loop->queue->ops->allocate(loop->queue);
}

static inline void
wf_output_add(struct wharf_loop *loop, struct rte_mbuf *mbuf, const struct route *route,
	      size_t length)
{
	mbuf->data_len = (uint16_t)length;
	mbuf->pkt_len = (uint32_t)length;
	if (unlikely(loop->impair.active)) {
		loop->batch_count += wf_impair_out(&loop->impair, loop->queue, mbuf, route,
						   &loop->batch[loop->batch_count]);
		return;
	}
	loop->batch[loop->batch_count++] = mbuf;
	loop->queue->ops->address(loop->queue, mbuf, route);
}

static inline bool
wf_output_pending(const struct wharf_loop *loop)
{
	return !wf_list_empty(&loop->ready) || loop->batch_count > 0 ||
	       loop->fanout.waiting.count > 0;
}

/* The sending half of a turn, alone. */
static inline bool
wf_output_flush(struct wharf_loop *loop)
{
	if (!wf_output_pending(loop))
		return false;
	wf_loop_read_clock(loop);
	return wf_output(loop);
}

#endif
