/*
 * A completion queue. The runner writes each completion once, into a window: a stretch
 * of the ring or, during an inline poll, the caller's own array. Slots are reserved
 * when requests are posted, so the ring always has room.
 */
#ifndef WHARF_CORE_CQ_H
#define WHARF_CORE_CQ_H

#include <wharf/cq.h>

#include "core/loop.h"
#include "core/notify/counter.h"
#include "core/progress/idle.h"
#include "core/slots.h"

#define CQ_DEPTH_LOG2 22

struct wharf_cq {
	/* Fixed, or changed in a loop call. */
	struct wharf_loop *loop;
	struct rte_ring *_Atomic ring;
	void *context;
	uint32_t depth;
	uint32_t endpoints;
	struct waitable waitable; /* Written only when something waits. */
	uint64_t moderation_count;
	uint64_t moderation_period_us;

	struct slots slots;

	/* Written by the runner. */
	alignas(RTE_CACHE_LINE_SIZE) struct wharf_completion *next;
	struct wharf_completion *end;
	struct wharf_completion *start; /* NULL unless the window is in the ring. */
	struct list filled_link;
	uint32_t bypassed; /* Completions that never were in the ring. */
	struct timer moderation_timer;
	struct report_link report;
	/* Earlier rings, by the log of their size. A poll may still be looking at one. */
	struct rte_ring *outgrown[CQ_DEPTH_LOG2 + 1];
};

/* Publishes the window, which is full, and opens another. */
void wf_cq_renew(struct wharf_cq *cq);
void wf_cq_publish(struct wharf_cq *cq);

/* wharf_cq_poll(), which notes in `rest` whether the loop had work, and when it next will. */
int wf_cq_poll(struct wharf_cq *cq, struct wharf_completion *completions, unsigned int count,
	       struct rest *rest);

/* Counters come last, so that whoever sees a count can poll its completion. */
static inline void
wf_cqs_publish(struct wharf_loop *loop)
{
	while (!wf_list_empty(&loop->filled_cqs))
		wf_cq_publish(LIST_FRONT(&loop->filled_cqs, struct wharf_cq, filled_link));
	if (unlikely(!wf_list_empty(&loop->changed_counters)))
		wf_counters_publish(loop);
}

#endif
