/*
 * A completion queue. The runner stages completions, and publishes them to the
 * ring in bursts. Slots are reserved when requests are posted, so both have room.
 */
#ifndef WHARF_CORE_CQ_H
#define WHARF_CORE_CQ_H

#include <wharf/cq.h>

#include "core/loop.h"

#define CQ_STAGE 32

struct wharf_cq {
	/* Fixed, or changed in a loop call. */
	struct wharf_loop *loop;
	struct rte_ring *ring;
	void *context;
	uint32_t depth;
	uint32_t endpoints;
	struct list link;
	struct bell bell; /* Written only when a waiter sleeps. */

	/* Written by callers. */
	alignas(RTE_CACHE_LINE_SIZE) uint32_t reserved;

	/* Written by the runner. */
	alignas(RTE_CACHE_LINE_SIZE) uint32_t staged;
	struct list filled_link;
	alignas(RTE_CACHE_LINE_SIZE) struct wharf_completion stage[CQ_STAGE];
};

void wf_cq_publish(struct wharf_cq *cq);

static inline struct wharf_completion *
wf_cq_stage(struct wharf_cq *cq)
{
	if (unlikely(cq->staged == CQ_STAGE))
		wf_cq_publish(cq);
	if (cq->staged == 0)
		wf_list_insert_before(&cq->loop->filled_cqs, &cq->filled_link);
	return &cq->stage[cq->staged++];
}

static inline void
wf_cqs_publish(struct wharf_loop *loop)
{
	while (!wf_list_empty(&loop->filled_cqs))
		wf_cq_publish(LIST_FRONT(&loop->filled_cqs, struct wharf_cq, filled_link));
}

#endif
