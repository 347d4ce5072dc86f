/*
 * A completion queue. The runner writes each completion once, into a window: a stretch
 * of the ring or, during an inline poll, the caller's own array. Slots are reserved
 * when requests are posted, so the ring always has room.
 */
#ifndef WHARF_CORE_CQ_H
#define WHARF_CORE_CQ_H

#include <wharf/cq.h>

#include "core/loop.h"
#include "core/slots.h"

struct wharf_cq {
	/* Fixed, or changed in a loop call. */
	struct wharf_loop *loop;
	struct rte_ring *ring;
	void *context;
	uint32_t depth;
	uint32_t endpoints;
	struct list link;
	struct bell bell; /* Written only when a waiter sleeps. */

	struct slots slots;

	/* Written by the runner. */
	alignas(RTE_CACHE_LINE_SIZE) struct wharf_completion *next;
	struct wharf_completion *end;
	struct wharf_completion *start; /* NULL unless the window is in the ring. */
	struct list filled_link;
};

/* Publishes the window, which is full, and opens another. */
void wf_cq_renew(struct wharf_cq *cq);
void wf_cq_publish(struct wharf_cq *cq);

static inline void
wf_cqs_publish(struct wharf_loop *loop)
{
	while (!wf_list_empty(&loop->filled_cqs))
		wf_cq_publish(LIST_FRONT(&loop->filled_cqs, struct wharf_cq, filled_link));
}

#endif
