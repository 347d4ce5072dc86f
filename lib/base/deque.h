/*
 * A growing ring for one thread. All zero is empty, and holds no memory.
 * Each call is told the element size, so that it compiles to a shift.
 */
#ifndef WHARF_BASE_DEQUE_H
#define WHARF_BASE_DEQUE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <rte_branch_prediction.h>

struct deque {
	char *elements;
	uint32_t capacity; /* Zero or a power of two. */
	uint32_t front;
	uint32_t count;
};

bool wf_deque_grow(struct deque *deque, size_t size);
/* Until it is over a quarter full. With no memory it stays as it is. */
void wf_deque_shrink(struct deque *deque, size_t size);
void wf_deque_free(struct deque *deque);

static inline void *
wf_deque_at(const struct deque *deque, uint32_t index, size_t size)
{
	return deque->elements + ((deque->front + index) & (deque->capacity - 1)) * size;
}

/* Makes room for `count` more. False if there is no memory. */
static inline bool
wf_deque_reserve(struct deque *deque, uint32_t count, size_t size)
{
	while (unlikely(deque->capacity - deque->count < count)) {
		if (!wf_deque_grow(deque, size))
			return false;
	}
	return true;
}

/* The new last element, or NULL if there is no memory. */
static inline void *
wf_deque_push(struct deque *deque, size_t size)
{
	return wf_deque_reserve(deque, 1, size) ? wf_deque_at(deque, deque->count++, size) : NULL;
}

static inline void
wf_deque_drop(struct deque *deque, uint32_t count)
{
	deque->count -= count;
	/* Starting over when empty keeps a lightly used deque in one cache line. */
	deque->front = deque->count == 0 ? 0 : deque->front + count;
}

static inline void
wf_deque_pop(struct deque *deque)
{
	wf_deque_drop(deque, 1);
}

#endif
