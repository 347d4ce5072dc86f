/*
 * A loop's deadlines, in a heap. Traffic pushes a deadline back with every
 * packet, so a timer is only ever moved forward; one that fires early is set again.
 */
#ifndef WHARF_CORE_TIMERS_H
#define WHARF_CORE_TIMERS_H

#include <stdbool.h>

#include "base/clock.h"

struct timer {
	uint64_t at;
	uint32_t index;
	/* It must set the timer again, to a later time or NEVER, or remove it. */
	void (*expire)(struct timer *timer);
};

struct timers {
	uint64_t earliest;
	struct timer **heap;
	uint32_t count;
	uint32_t capacity;
};

/* Adds a timer that is not set. False if there is no memory. */
bool wf_timers_add(struct timers *timers, struct timer *timer);
void wf_timers_remove(struct timers *timers, struct timer *timer);
void wf_timers_set(struct timers *timers, struct timer *timer, uint64_t at);
void wf_timers_free(struct timers *timers);

static inline uint64_t
wf_timers_earliest(const struct timers *timers)
{
	return timers->count == 0 ? NEVER : timers->earliest;
}

static inline void
wf_timers_no_later(struct timers *timers, struct timer *timer, uint64_t at)
{
	if (at < timer->at)
		wf_timers_set(timers, timer, at);
}

#endif
