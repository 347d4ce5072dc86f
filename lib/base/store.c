#include "base/store.h"

#include <stdlib.h>

#include <rte_common.h>

#include "base/sanitizer.h"

/* Past this, memory goes back to the heap: a burst should not set a loop's size for good. */
#define SPARE_BYTES_MAX ((size_t)8 << 20)

struct store_block {
	struct store_block *next;
};

static void *
take(struct store *store, unsigned int order)
{
	struct store_block *block = store->spare[order];

	wf_asan_unpoison(block, STORE_SMALLEST << order);
	store->spare[order] = block->next;
	store->spare_bytes -= STORE_SMALLEST << order;
	return block;
}

void *
wf_store_get(struct store *store, size_t size)
{
	if (size > STORE_LARGEST || store->spare[wf_store_order(size)] == NULL)
		return malloc(wf_store_cost(size));
	return take(store, wf_store_order(size));
}

void
wf_store_put(struct store *store, void *block, size_t size)
{
	struct store_block *spare = block;

	if (size > STORE_LARGEST || store->spare_bytes >= SPARE_BYTES_MAX) {
		free(block);
		return;
	}
	spare->next = store->spare[wf_store_order(size)];
	store->spare[wf_store_order(size)] = spare;
	store->spare_bytes += wf_store_cost(size);
	wf_asan_poison(spare + 1, wf_store_cost(size) - sizeof(*spare));
}

void
wf_store_free(struct store *store)
{
	for (unsigned int order = 0; order < STORE_ORDERS; order++) {
		while (store->spare[order] != NULL)
			free(take(store, order));
	}
}
