#include "base/ranges.h"

#include <string.h>

#include <rte_common.h>

/* Makes the ranges from `first` up to `last` into `count` slots. */
static void
resize(struct ranges *set, uint32_t first, uint32_t last, uint32_t count)
{
	memmove(&set->at[first + count], &set->at[last], (set->count - last) * sizeof(set->at[0]));
	set->count = set->count - (last - first) + count;
}

enum ranges_result
wf_ranges_insert(struct ranges *set, uint64_t start, uint64_t end)
{
	uint32_t first = 0;
	uint32_t last;

	if (start == end)
		return RANGES_HAD;
	while (first < set->count && set->at[first].end < start)
		first++;
	for (last = first; last < set->count && set->at[last].start <= end; last++)
		;

	if (first == last) {
		/* One slot is kept for the range at zero, so that the prefix can always grow. */
		bool spare = start == 0 || wf_ranges_prefix(set) > 0;

		if (set->count >= (spare ? RANGES_MAX : RANGES_MAX - 1))
			return RANGES_FULL;
	} else if (set->at[first].start <= start && set->at[first].end >= end) {
		return RANGES_HAD;
	} else {
		start = RTE_MIN(start, set->at[first].start);
		end = RTE_MAX(end, set->at[last - 1].end);
	}
	resize(set, first, last, 1);
	set->at[first] = (struct range){start, end};
	return RANGES_ADDED;
}

void
wf_ranges_drop_lowest(struct ranges *set)
{
	resize(set, 0, 1, 0);
}
