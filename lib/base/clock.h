/* Real time, monotonic, in nanoseconds. */
#ifndef WHARF_BASE_CLOCK_H
#define WHARF_BASE_CLOCK_H

#include <stdint.h>

#include <rte_common.h>
#include <rte_cycles.h>

#define MICROSECOND UINT64_C(1000)
#define MILLISECOND (1000 * MICROSECOND)
#define SECOND	    (1000 * MILLISECOND)
#define NEVER	    UINT64_MAX

/* Nanoseconds for each cycle, times 2^32. It is set when EAL has started. */
extern uint64_t wf_clock_scale;

static inline uint64_t
wf_clock_ns(void)
{
	return (uint64_t)(((__uint128_t)rte_get_tsc_cycles() * wf_clock_scale) >> 32);
}

/* A caller's timeout in nanoseconds. One of centuries is cut short, so that sums cannot wrap. */
static inline uint64_t
wf_microseconds(uint64_t microseconds)
{
	return RTE_MIN(microseconds, NEVER / 4 / MICROSECOND) * MICROSECOND;
}

#endif
