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

/* Call it after each round. Returns whether it slept. */
bool wf_idle(struct idler *idler, const struct rest *rest, struct bell *bell);

#endif
