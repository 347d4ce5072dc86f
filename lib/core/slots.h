/*
 * Why a completion queue never overflows. A post reserves one of `depth` slots, which comes
 * back when its completion is polled, or when the runner says that there will be none.
 * Completions that have no post get spare slots, and wait in line when those run out.
 */
#ifndef WHARF_CORE_SLOTS_H
#define WHARF_CORE_SLOTS_H

#include <stdalign.h>
#include <stdatomic.h>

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

/* For a caller that holds the loop's lock, and has taken these completions. */
static inline void
wf_slots_polled(struct wharf_cq *cq, struct slots *slots,
		const struct wharf_completion *completions, unsigned int count)
{
	RTE_SET_USED(cq);
	RTE_SET_USED(completions);
	slots->reserved -= count;
}

#endif
