#include "base/deque.h"

#include <stdlib.h>
#include <string.h>

#define FIRST_CAPACITY 4

bool
wf_deque_grow(struct deque *deque, size_t size)
{
	uint32_t capacity = deque->capacity == 0 ? FIRST_CAPACITY : deque->capacity * 2;
	char *elements = capacity == 0 ? NULL : reallocarray(NULL, capacity, size);

	if (elements == NULL)
		return false;
	for (uint32_t i = 0; i < deque->count; i++)
		memcpy(elements + i * size, wf_deque_at(deque, i, size), size);
	free(deque->elements);
	deque->elements = elements;
	deque->capacity = capacity;
	deque->front = 0;
	return true;
}

void
wf_deque_free(struct deque *deque)
{
	free(deque->elements);
	*deque = (struct deque){0};
}
