/* The pairing heap, against a search of all its links. */
#include <criterion/criterion.h>

#include "base/heap.h"
#include "base/random.h"

#define LINKS 100

static struct heap heap;
static struct heap_link links[LINKS];
static uint64_t keys[LINKS];
static uint64_t turns[LINKS]; /* Zero for one that is not in the heap. */

static void
check_first(void)
{
	size_t first = LINKS;

	for (size_t i = 0; i < LINKS; i++) {
		cr_assert_eq(wf_heap_has(&links[i]), turns[i] != 0);
		if (turns[i] != 0 && (first == LINKS || keys[i] < keys[first] ||
				      (keys[i] == keys[first] && turns[i] < turns[first])))
			first = i;
	}
	cr_assert_eq(heap.first, first == LINKS ? NULL : &links[first]);
}

static void
take_out(size_t i)
{
	wf_heap_remove(&heap, &links[i]);
	turns[i] = 0;
}

Test(heap, least_is_first_and_equals_keep_their_order)
{
	uint64_t chance = 1;
	uint64_t turn = 0;

	for (size_t used = 1; used <= LINKS; used += 11) {
		for (unsigned int step = 0; step < 500; step++) {
			size_t i = wf_random(&chance) % used;

			take_out(i);
			if (wf_random(&chance) % 3 != 0) {
				keys[i] = wf_random(&chance) % 20;
				turns[i] = ++turn;
				wf_heap_insert(&heap, &links[i], keys[i]);
			} else if (heap.first != NULL && step % 2 == 0) {
				take_out(heap.first - links);
			}
			check_first();
		}
		while (heap.first != NULL) {
			take_out(heap.first - links);
			check_first();
		}
	}
}
