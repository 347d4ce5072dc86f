/* A poll-mode thread, and the control ring through which others ask things of it. */
#ifndef WHARF_CORE_PROGRESS_LCORE_H
#define WHARF_CORE_PROGRESS_LCORE_H

#include <wharf/lcore.h>

#include "base/sleeper.h"
#include "core/loop.h"

struct wharf_lcore {
	/* Fixed. */
	struct rte_ring *control; /* Of pointers to calls. */
	struct wharf_lcore_options options;
	pthread_t thread;
	/* Written seldom. */
	struct lock control_lock; /* Makes its callers one producer. */
	struct bell bell;
	atomic_bool stopping;
	struct list loops; /* Changed by the lcore, and only for a thread that is moving a loop. */
};

static inline void
wf_lcore_wake(struct wharf_lcore *lcore)
{
	wf_bell_ring(&lcore->bell);
}

/* call.c */

/* For a caller that holds the loop's lock: has `lcore` do `action`, and waits. */
int wf_lcore_call(struct wharf_lcore *lcore, struct wharf_loop *loop, loop_action *action,
		  void *argument);

/* wf_loop_call(), for a caller that holds the lock already. */
int wf_loop_call_locked(struct wharf_loop *loop, loop_action *action, void *argument);

/* For the lcore: answers one call, if there is one. */
bool wf_lcore_answer(struct wharf_lcore *lcore);

#endif
