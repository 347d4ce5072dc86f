/* Time, in microseconds on the monotonic clock. */
#ifndef APP_MOMENT_H
#define APP_MOMENT_H

#include <time.h>

#include <wharf/base.h>

#define MILLISECOND_US UINT64_C(1000)
#define SECOND_US      (1000 * MILLISECOND_US)

static inline uint64_t
moment_now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (uint64_t)now.tv_sec * SECOND_US * 1000 + now.tv_nsec;
}

static inline uint64_t
moment_now(void)
{
	return moment_now_ns() / 1000;
}

/* WHARF_FOREVER is a span and a moment too, and these two keep it. */
static inline uint64_t
moment_after(uint64_t span_us)
{
	const uint64_t now = moment_now();

	return span_us > WHARF_FOREVER - now ? WHARF_FOREVER : now + span_us;
}

static inline uint64_t
moment_until(uint64_t moment)
{
	const uint64_t now = moment_now();

	if (moment == WHARF_FOREVER)
		return WHARF_FOREVER;
	return moment > now ? moment - now : 0;
}

#endif
