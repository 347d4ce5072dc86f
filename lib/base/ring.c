#include "base/ring.h"

#include <stdlib.h>

struct rte_ring *
wf_ring_create(unsigned int count, unsigned int element_size, unsigned int flags)
{
	unsigned int slots = rte_align32pow2(count + 1);
	ssize_t size = rte_ring_get_memsize_elem(element_size, slots);
	struct rte_ring *ring = size < 0 ? NULL : aligned_alloc(RTE_CACHE_LINE_SIZE, size);

	if (ring != NULL && rte_ring_init(ring, "wharf", slots, flags) < 0) {
		free(ring);
		return NULL;
	}
	return ring;
}
