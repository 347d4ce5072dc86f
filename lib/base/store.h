/*
 * One thread's recycled blocks, for what comes and goes with traffic. Once a
 * loop has warmed up it does not call malloc. All zero is empty.
 */
#ifndef WHARF_BASE_STORE_H
#define WHARF_BASE_STORE_H

#include <stddef.h>

#define STORE_ORDERS	    11
#define STORE_SMALLEST_LOG2 6
#define STORE_SMALLEST	    ((size_t)1 << STORE_SMALLEST_LOG2)
#define STORE_LARGEST	    (STORE_SMALLEST << (STORE_ORDERS - 1))

struct store {
	struct store_block *spare[STORE_ORDERS];
	size_t spare_bytes;
};

static inline unsigned int
wf_store_order(size_t size)
{
	return size <= STORE_SMALLEST ? 0 : 64 - __builtin_clzll(size - 1) - STORE_SMALLEST_LOG2;
}

/* What a block of `size` bytes really takes. */
static inline size_t
wf_store_cost(size_t size)
{
	return size > STORE_LARGEST ? size : STORE_SMALLEST << wf_store_order(size);
}

/* NULL if there is no memory. */
void *wf_store_get(struct store *store, size_t size);
void wf_store_put(struct store *store, void *block, size_t size);
void wf_store_free(struct store *store);

#endif
