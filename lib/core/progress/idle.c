#include "core/progress/idle.h"

#include <sched.h>

#include "base/clock.h"

#define SPIN_FOR  (20 * MICROSECOND)
#define YIELD_FOR (500 * MICROSECOND)
/* Ports have no descriptor to sleep on, so an idle loop can see a packet this late. */
#define SLEEP_MAX (2 * MILLISECOND)

bool
wf_idle(struct idler *idler, const struct rest *rest, struct bell *bell)
{
	uint64_t now;
	uint64_t idle;
	uint64_t sleep;

	if (rest->worked) {
		idler->idle_since = 0;
		return false;
	}
	now = wf_clock_ns();
	if (idler->idle_since == 0 || now < idler->idle_since)
		idler->idle_since = now;
	idle = now - idler->idle_since;
	if (idle < SPIN_FOR || rest->wake_at <= now)
		return false;
	if (idle < YIELD_FOR) {
		sched_yield();
		return false;
	}
	/* Sleeping for a part of the quiet so far keeps the added delay in proportion to it. */
	sleep = RTE_MIN(idle / 8, SLEEP_MAX);
	wf_bell_wait(bell, RTE_MIN(sleep, rest->wake_at - now));
	return true;
}
