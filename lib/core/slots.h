/*
 * Why a completion queue never overflows. A post reserves one of `depth` slots, which comes
 * back when its completion is polled, or when the runner says that there will be none.
 * Completions that have no post get spare slots, and wait in line when those run out.
 */
#ifndef WHARF_CORE_SLOTS_H
#define WHARF_CORE_SLOTS_H

#include <stdalign.h>
#include <stdatomic.h>

#include <rte_branch_prediction.h>
#include <rte_common.h>

#include <wharf/cq.h>

#include "base/list.h"

#define SPARE_SLOTS_MAX 1024u

struct slots {
	/* Written by callers. */
	alignas(RTE_CACHE_LINE_SIZE) uint32_t reserved;
	uint32_t unneeded_seen;
	_Atomic uint32_t spares_polled;

	/* Written by the runner, but not for plain requests. */
	alignas(RTE_CACHE_LINE_SIZE) _Atomic uint32_t unneeded;
	_Atomic uint32_t spares_filled;
	uint32_t spares;
	atomic_bool crowded;
	struct list line; /* Of requests that have ended. */
};

/* Returns how many slots the ring needs. */
static inline uint32_t
wf_slots_init(struct slots *slots, uint32_t depth)
{
	slots->spares = RTE_MIN(depth, SPARE_SLOTS_MAX);
	wf_list_init(&slots->line);
	return depth + slots->spares;
}

struct request;

/* Of a count that only the runner changes. */
static inline void
wf_count_up(_Atomic uint32_t *count)
{
	atomic_store_explicit(count, atomic_load_explicit(count, memory_order_relaxed) + 1,
			      memory_order_relaxed);
}

/* For the runner. */

/* Reports a request that has ended, after any that are in line, and when it has a slot. */
void wf_slots_line_up(struct wharf_cq *cq, struct request *request);
/* An endpoint is closing: what it has in line is reported if it has a slot, or else dropped. */
void wf_slots_forget(struct wharf_cq *cq, const struct wharf_endpoint *endpoint);

/* For a caller that holds the loop's lock. */

void wf_slots_sort(struct wharf_cq *cq, const struct wharf_completion *completions,
		   unsigned int count);

static inline void
wf_slots_polled(struct wharf_cq *cq, struct slots *slots,
		const struct wharf_completion *completions, unsigned int count)
{
	slots->reserved -= count;
	if (count > 0 &&
	    unlikely(atomic_load_explicit(&slots->spares_filled, memory_order_relaxed) !=
		     atomic_load_explicit(&slots->spares_polled, memory_order_relaxed)))
		wf_slots_sort(cq, completions, count);
}

/* Takes back the slots of requests that have ended with no completion. */
static inline void
wf_slots_reclaim(struct slots *slots)
{
	uint32_t unneeded = atomic_load_explicit(&slots->unneeded, memory_order_relaxed);

	slots->reserved -= unneeded - slots->unneeded_seen;
	slots->unneeded_seen = unneeded;
}

#endif
