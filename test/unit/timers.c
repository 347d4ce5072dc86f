/* The heap of timers, against a search of them all. */
#include <criterion/criterion.h>

#include <rte_common.h>

#include "base/random.h"
#include "core/timers.h"

#define TIMERS 100

static struct timers heap;
static struct timer timers[TIMERS];
static uint64_t due[TIMERS]; /* Zero for one that is not on the heap. */

static void
check_earliest(void)
{
	uint64_t earliest = NEVER;

	for (size_t i = 0; i < TIMERS; i++) {
		if (due[i] != 0)
			earliest = RTE_MIN(earliest, due[i]);
	}
	cr_assert_eq(wf_timers_earliest(&heap), earliest);
	if (heap.count > 0)
		cr_assert_eq(due[heap.heap[0] - timers], earliest);
}

static void
take_off(struct timer *timer)
{
	wf_timers_remove(&heap, timer);
	due[timer - timers] = 0;
}

static void
change(size_t i, unsigned int how, uint64_t at)
{
	if (due[i] == 0) {
		cr_assert(wf_timers_add(&heap, &timers[i]));
		due[i] = NEVER;
	} else if (how == 0) {
		take_off(&timers[i]);
	} else if (how == 1) {
		wf_timers_no_later(&heap, &timers[i], at);
		due[i] = RTE_MIN(due[i], at);
	} else {
		wf_timers_set(&heap, &timers[i], at);
		due[i] = at;
	}
}

Test(timers, earliest_is_always_first)
{
	uint64_t chance = 1;

	for (size_t used = 1; used <= TIMERS; used += 3) {
		for (unsigned int step = 0; step < 500; step++) {
			size_t i = wf_random(&chance) % used;
			unsigned int how = wf_random(&chance) % 4;

			change(i, how, 1 + wf_random(&chance) % 200);
			check_earliest();
		}
		while (heap.count > 0) {
			take_off(heap.heap[0]);
			check_earliest();
		}
	}
	wf_timers_free(&heap);
}
