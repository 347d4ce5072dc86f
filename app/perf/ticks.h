/* Time is kept in ticks of the CPU's counter, whose rate is known once EAL has started. */
#ifndef PERF_TICKS_H
#define PERF_TICKS_H

#include <rte_cycles.h>

#define NEVER UINT64_MAX

/* The time `seconds` after `start`, which is NEVER if that is centuries away. */
static inline uint64_t
ticks_after(uint64_t start, double seconds)
{
	double ticks = seconds * (double)rte_get_tsc_hz();

	return ticks < 0x1p62 ? start + (uint64_t)ticks : NEVER;
}

static inline double
ticks_to_seconds(double ticks)
{
	return ticks / (double)rte_get_tsc_hz();
}

/* A ping that may have been lost is given up after this much silence. */
#define PATIENCE_S		 0.01
#define PATIENCE_TURNS_PER_CLOCK 64

struct patience {
	uint64_t quiet_turns; /* Zero it to begin again. */
	uint64_t over_at;
};

/* Call it on each turn that is spent waiting. */
static inline bool
patience_is_over(struct patience *patience)
{
	if (++patience->quiet_turns % PATIENCE_TURNS_PER_CLOCK != 0)
		return false;
	if (patience->quiet_turns == PATIENCE_TURNS_PER_CLOCK)
		patience->over_at = ticks_after(rte_rdtsc(), PATIENCE_S);
	return rte_rdtsc() > patience->over_at;
}

#endif
