#include "core/progress/idle.h"

#include <sched.h>

#include "base/clock.h"

#define SPIN_FOR  (20 * MICROSECOND)
#define YIELD_FOR (500 * MICROSECOND)
/* Ports have no descriptor to sleep on, so an idle loop can see a packet this late. */
#define SLEEP_MAX (2 * MILLISECOND)

uint64_t
wf_idle_nap(struct idler *idler, const struct rest *rest, uint64_t awake_ns)
{
	uint64_t now;
	uint64_t idle;
	uint64_t nap;

	if (rest->worked) {
		idler->idle_since = 0;
		return 0;
	}
	now = wf_clock_ns();
	if (idler->idle_since == 0 || now < idler->idle_since)
		idler->idle_since = now;
	idle = now - idler->idle_since;
	if (idle < SPIN_FOR || rest->wake_at <= now)
		return 0;
	if (idle < awake_ns) {
		sched_yield();
		return 0;
	}
	/* Sleeping for a part of the quiet so far keeps the added delay in proportion to it. */
	nap = RTE_MIN(idle / 8, SLEEP_MAX);
	return RTE_MIN(nap, rest->wake_at - now);
}

bool
wf_idle(struct idler *idler, const struct rest *rest, struct bell *bell)
{
	uint64_t nap = wf_idle_nap(idler, rest, YIELD_FOR);

	if (nap > 0)
		wf_bell_wait(bell, nap);
	return nap > 0;
}
