/* A deque of consecutive numbers, so that its first and last are its whole model. */
#include <criterion/criterion.h>

#include "base/deque.h"
#include "base/random.h"

/* Of a size that is no power of two. */
struct element {
	uint32_t words[3];
};

static struct element
element_for(uint32_t number)
{
	return (struct element){{number, ~number, number * 3}};
}

Test(deque, keeps_its_order_as_it_wraps_and_grows)
{
	struct deque deque = {0};
	uint64_t chance = 1;
	uint32_t first = 0;
	uint32_t end = 0;

	for (unsigned int step = 0; step < 3000; step++) {
		uint32_t count = wf_random(&chance) % (2 + step / 50);
		const char *reserved;

		cr_assert(wf_deque_reserve(&deque, count, sizeof(struct element)));
		reserved = deque.elements;
		while (count-- > 0)
			*(struct element *)wf_deque_push(&deque, sizeof(struct element)) =
				element_for(end++);
		cr_assert(deque.elements == reserved && deque.count == end - first);

		count = wf_random(&chance) % (end - first + 1);
		for (uint32_t i = 0; i < count; i++) {
			const struct element expected = element_for(first + i);

			cr_assert_arr_eq(wf_deque_at(&deque, i, sizeof(expected)), &expected,
					 sizeof(expected));
		}
		wf_deque_drop(&deque, count);
		first += count;
	}
	wf_deque_free(&deque);
	cr_assert(deque.count == 0 && deque.capacity == 0);
}

Test(deque, refuses_to_grow_past_its_counters)
{
	struct deque full = {.capacity = UINT32_C(1) << 31, .count = UINT32_C(1) << 31};

	cr_assert_null(wf_deque_push(&full, 1));
	cr_assert_eq(full.count, full.capacity);
}
