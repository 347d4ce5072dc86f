#include "core/progress/idle.h"

#include <sched.h>

#include "core/progress/output.h"

#define SPIN_FOR (20 * MICROSECOND)
/*
 * A port that has no descriptor can have a packet for this long before it is seen. A nap costs
 * up to 70 microseconds of CPU in a virtual machine, so at half of this they take 1% of a core.
 */
#define NAP_MAX (16 * MILLISECOND)

bool
wf_idle(struct idler *idler, const struct rest *rest, uint64_t awake_ns)
{
	uint64_t now;
	uint64_t idle;

	if (rest->worked) {
		idler->idle_since = 0;
		return false;
	}
	now = wf_clock_ns();
	if (idler->idle_since == 0 || now < idler->idle_since)
		idler->idle_since = now;
	idle = now - idler->idle_since;
	if (idle < SPIN_FOR || rest->wake_at <= now + TIMER_SLACK)
		return false;
	if (idle < awake_ns)
		sched_yield();
	return idle >= awake_ns;
}

uint64_t
wf_idle_timeout(const struct idler *idler, const struct rest *rest)
{
	uint64_t now = wf_clock_ns();
	uint64_t timeout = rest->wake_at - RTE_MIN(rest->wake_at, now + TIMER_SLACK);
	/* Napping for a part of the quiet so far keeps the added delay in proportion to it. */
	uint64_t nap = RTE_MIN((now - idler->idle_since) / 8, NAP_MAX);

	return rest->naps ? RTE_MIN(nap, timeout) : timeout;
}

void
wf_idle_watch(struct wharf_loop *loop, struct sleeper *sleeper, struct rest *rest)
{
	struct hub *hub = loop->pipes.hub;

	/* Nothing tells when a driver that is pushing back has room again. */
	if (loop->queue->descriptor < 0 || !wf_sleeper_watch(sleeper, loop->queue->descriptor) ||
	    wf_output_pending(loop))
		rest->naps = true;
	rest->wake_at = RTE_MIN(rest->wake_at, wf_loop_wake_at(loop));
	if (loop->queue->ops->arm != NULL && !loop->queue->ops->arm(loop->queue))
		rest->wake_at = 0;
	if (hub == NULL)
		return;
	loop->pipes.network_at = 0;
	if (hub->descriptor != loop->queue->descriptor &&
	    !wf_sleeper_watch(sleeper, hub->descriptor))
		rest->naps = true;
	rest->naps |= hub->has_callers;
	if (!wf_hub_arm(hub))
		rest->wake_at = 0;
}
