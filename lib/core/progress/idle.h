/* What a thread does when its loops have no work: spin, then yield, then sleep. */
#ifndef WHARF_CORE_PROGRESS_IDLE_H
#define WHARF_CORE_PROGRESS_IDLE_H

#include "base/clock.h"
#include "base/sleeper.h"

/* How long a thread that exists to poll stays awake with nothing to do. */
#define POLLER_AWAKE_FOR (500 * MICROSECOND)
/* Linux lets a thread oversleep by this much. That setting is the program's, so sleeps end early.
 */
#define TIMER_SLACK (50 * MICROSECOND)

struct wharf_loop;

/* All zero is a thread that has just had work. */
struct idler {
	uint64_t idle_since;
};

/* What a round of turns found. */
struct rest {
	bool worked;
	bool naps; /* A loop may get work that no descriptor will tell of. */
	uint64_t wake_at;
};

/*
 * Call it after each round. It returns whether the thread may sleep: not until it has been idle for
 * `awake_ns`, nor just before a deadline. Meanwhile it spins or yields.
 */
bool wf_idle(struct idler *idler, const struct rest *rest, uint64_t awake_ns);

/* And for how long. */
uint64_t wf_idle_timeout(const struct idler *idler, const struct rest *rest);

/* For the runner, after a turn that found no work: notes what must end its sleep. */
void wf_idle_watch(struct wharf_loop *loop, struct sleeper *sleeper, struct rest *rest);

#endif
