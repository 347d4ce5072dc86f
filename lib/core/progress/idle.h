/* What a thread does when its loops have no work: spin, then yield, then sleep ever longer. */
#ifndef WHARF_CORE_PROGRESS_IDLE_H
#define WHARF_CORE_PROGRESS_IDLE_H

#include "base/thread.h"

/* All zero is a thread that has just had work. */
struct idler {
	uint64_t idle_since;
};

/* What a round of turns found. */
struct rest {
	bool worked;
	uint64_t wake_at;
};

/*
 * Call it after each round. Until the thread has been idle for `awake_ns` it spins or yields, and
 * returns 0. After that it returns how long the thread may sleep, if it has ports to poll.
 */
uint64_t wf_idle_nap(struct idler *idler, const struct rest *rest, uint64_t awake_ns);

/* The same for a thread that exists to poll, and takes the nap. Returns whether it slept. */
bool wf_idle(struct idler *idler, const struct rest *rest, struct bell *bell);

#endif
