#include "base/deque.h"

#include <stdlib.h>
#include <string.h>

#define FIRST_CAPACITY 4

static bool
resize(struct deque *deque, uint32_t capacity, size_t size)
{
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

bool
wf_deque_grow(struct deque *deque, size_t size)
{
	return resize(deque, deque->capacity == 0 ? FIRST_CAPACITY : deque->capacity * 2, size);
}

void
wf_deque_shrink(struct deque *deque, size_t size)
{
	uint32_t capacity = deque->capacity;

	while (capacity > FIRST_CAPACITY && deque->count <= capacity / 4)
		capacity /= 2;
	if (capacity != deque->capacity)
		resize(deque, capacity, size);
}

void
wf_deque_free(struct deque *deque)
{
	free(deque->elements);
	*deque = (struct deque){0};
}
