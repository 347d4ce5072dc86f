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

#endif
