/*
 * One thread's recycled blocks, for what comes and goes with traffic. Once a
 * loop has warmed up it does not call malloc. All zero is empty.
 */
#ifndef WHARF_BASE_STORE_H
#define WHARF_BASE_STORE_H

#include <stddef.h>

#define STORE_ORDERS 11

struct store {
	struct store_block *spare[STORE_ORDERS];
	size_t spare_bytes;
};

/* What a block of `size` bytes really takes. */
size_t wf_store_cost(size_t size);

/* NULL if there is no memory. */
void *wf_store_get(struct store *store, size_t size);
void wf_store_put(struct store *store, void *block, size_t size);
void wf_store_free(struct store *store);

#endif
