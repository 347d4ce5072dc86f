/* A set of ranges, against one flag for each number. */
#include <criterion/criterion.h>

#include "base/random.h"
#include "base/ranges.h"

#define NUMBERS 400

static bool model[NUMBERS + 1];

static uint64_t
count_present(uint64_t start, uint64_t end)
{
	uint64_t count = 0;

	while (start < end)
		count += model[start++];
	return count;
}

static void
check_same(const struct ranges *set)
{
	uint32_t count = 0;
	uint64_t end = 0;

	for (uint64_t start = 0; start < NUMBERS; start = end + 1) {
		for (end = start; model[end];)
			end++;
		if (start == 0)
			cr_assert_eq(wf_ranges_prefix(set), end);
		if (end > start) {
			cr_assert(set->at[count].start == start && set->at[count].end == end);
			count++;
		}
	}
	cr_assert_eq(set->count, count);
}

static enum ranges_result
add(struct ranges *set, uint64_t start, uint64_t end)
{
	uint64_t present = count_present(start, end);
	enum ranges_result result;

	if (end > start)
		cr_assert_eq(wf_ranges_overlap(set, start, end), present > 0);
	cr_assert_eq(wf_ranges_contain(set, start), model[start]);
	result = wf_ranges_add(set, start, end);
	cr_assert_eq(result == RANGES_HAD, present == end - start);
	if (result == RANGES_FULL)
		cr_assert(set->count >= RANGES_MAX - 1 && start > 0 &&
			  count_present(start - 1, end + 1) == 0);
	else
		memset(model + start, true, end - start);
	return result;
}

Test(ranges, match_their_model)
{
	unsigned int refusals = 0;
	uint64_t chance = 1;

	for (unsigned int round = 0; round < 60; round++) {
		struct ranges set = {0};

		memset(model, false, sizeof(model));
		for (unsigned int step = 0; step < 200; step++) {
			uint64_t length = wf_random(&chance) % (2 + round / 2);
			uint64_t start = wf_random(&chance) % (NUMBERS - length);

			if (step % 50 == 49)
				start = 0;
			refusals += add(&set, start, start + length) == RANGES_FULL;
			if (step % 70 == 69 && set.count > 0) {
				memset(model, false, set.at[0].end);
				wf_ranges_drop_lowest(&set);
			}
			check_same(&set);
		}
	}
	cr_assert_gt(refusals, 0);
}
