/* An rte_ring on the ordinary heap: EAL's memory is fixed at start, and its memzones are few. */
#ifndef WHARF_BASE_RING_H
#define WHARF_BASE_RING_H

#include <stdbool.h>

#include <rte_ring.h>

/* Holds at least `count` elements. NULL if there is no memory. Free it with free(). */
struct rte_ring *wf_ring_create(unsigned int count, unsigned int element_size, unsigned int flags);

/* A hint for any thread. rte_ring_empty() is the same, with loads that count as a data race. */
static inline bool
wf_ring_looks_empty(const struct rte_ring *ring)
{
	return __atomic_load_n(&ring->prod.tail, __ATOMIC_RELAXED) ==
	       __atomic_load_n(&ring->cons.tail, __ATOMIC_RELAXED);
}

#endif
