/* A bounded set of numbers: the packets that a channel has, or the bytes that a request has. */
#ifndef WHARF_BASE_RANGES_H
#define WHARF_BASE_RANGES_H

#include <stdbool.h>
#include <stdint.h>

#include <rte_branch_prediction.h>

#define RANGES_MAX 32

/* Ascending, with a gap after each. Setting `count` to zero empties it. */
struct ranges {
	uint32_t count;
	struct range {
		uint64_t start;
		uint64_t end; /* One past the last. */
	} at[RANGES_MAX];
};

enum ranges_result {
	RANGES_ADDED,
	RANGES_HAD,  /* All of it was there. */
	RANGES_FULL, /* Never for a range that starts at zero or touches another. */
};

enum ranges_result wf_ranges_insert(struct ranges *set, uint64_t start, uint64_t end);
void wf_ranges_drop_lowest(struct ranges *set);

static inline enum ranges_result
wf_ranges_add(struct ranges *set, uint64_t start, uint64_t end)
{
	if (likely(set->count > 0 && set->at[set->count - 1].end == start && end > start)) {
		set->at[set->count - 1].end = end;
		return RANGES_ADDED;
	}
	return wf_ranges_insert(set, start, end);
}

/* Whether any of these numbers is in the set. */
static inline bool
wf_ranges_overlap(const struct ranges *set, uint64_t start, uint64_t end)
{
	for (uint32_t i = set->count; i > 0 && start < set->at[i - 1].end; i--) {
		if (end > set->at[i - 1].start)
			return true;
	}
	return false;
}

static inline bool
wf_ranges_contain(const struct ranges *set, uint64_t number)
{
	return wf_ranges_overlap(set, number, number + 1);
}

/* How far the set runs unbroken from zero. */
static inline uint64_t
wf_ranges_prefix(const struct ranges *set)
{
	return set->count > 0 && set->at[0].start == 0 ? set->at[0].end : 0;
}

#endif
