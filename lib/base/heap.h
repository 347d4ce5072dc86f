/*
 * An intrusive pairing heap, so inserting cannot fail. The least key comes first, and of equal
 * ones, the first that was inserted. All zero is an empty heap, and a link that is in none.
 */
#ifndef WHARF_BASE_HEAP_H
#define WHARF_BASE_HEAP_H

#include <stdbool.h>
#include <stdint.h>

struct heap_link {
	struct heap_link *child;
	struct heap_link *next;
	struct heap_link *previous; /* Or for a first child, its parent. */
	uint64_t key;
	uint64_t serial; /* 0 while it is in no heap. */
};

struct heap {
	struct heap_link *first;
	uint64_t inserted;
};

void wf_heap_insert(struct heap *heap, struct heap_link *link, uint64_t key);
/* Does nothing to a link that is in no heap. */
void wf_heap_remove(struct heap *heap, struct heap_link *link);

static inline bool
wf_heap_has(const struct heap_link *link)
{
	return link->serial != 0;
}

#endif
