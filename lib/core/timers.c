#include "core/timers.h"

#include <stdlib.h>

static void
put(struct timers *timers, struct timer *timer, uint32_t index)
{
	timers->heap[index] = timer;
	timer->index = index;
}

void
wf_timers_set(struct timers *timers, struct timer *timer, uint64_t at)
{
	struct timer **heap = timers->heap;
	uint32_t index = timer->index;

	for (; index > 0 && heap[(index - 1) / 2]->at > at; index = (index - 1) / 2)
		put(timers, heap[(index - 1) / 2], index);
	for (uint32_t child; (child = 2 * index + 1) < timers->count; index = child) {
		child += child + 1 < timers->count && heap[child + 1]->at < heap[child]->at;
		if (heap[child]->at >= at)
			break;
		put(timers, heap[child], index);
	}
	timer->at = at;
	put(timers, timer, index);
	timers->earliest = heap[0]->at;
}

bool
wf_timers_add(struct timers *timers, struct timer *timer)
{
	if (timers->count == timers->capacity) {
		uint32_t capacity = timers->capacity * 2 + 8;
		struct timer **heap = reallocarray(timers->heap, capacity, sizeof(struct timer *));

		if (heap == NULL)
			return false;
		timers->heap = heap;
		timers->capacity = capacity;
	}
	timer->index = timers->count++;
	wf_timers_set(timers, timer, NEVER);
	return true;
}

void
wf_timers_remove(struct timers *timers, struct timer *timer)
{
	struct timer *last = timers->heap[--timers->count];

	if (last != timer) {
		last->index = timer->index;
		wf_timers_set(timers, last, last->at);
	}
}

void
wf_timers_free(struct timers *timers)
{
	free(timers->heap);
}
