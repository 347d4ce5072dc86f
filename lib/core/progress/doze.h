/*
 * An inline loop dozes while the thread that is to run it sleeps, until a packet or a deadline.
 * That is the background thread, or a blocked thread that has become the loop's sentry. Others may
 * use the loop meanwhile, and wake that thread if they leave work that it would sleep through.
 * All of this is under the loop's lock.
 */
#ifndef WHARF_CORE_PROGRESS_DOZE_H
#define WHARF_CORE_PROGRESS_DOZE_H

#include "core/loop.h"
#include "core/progress/idle.h"

/* Runs a turn, and if that finds no work, readies the loop for the caller's sleep. */
void wf_doze_begin(struct wharf_loop *loop, struct sleeper *sleeper, struct rest *rest);
/* Wakes whoever is asleep on the loop. */
void wf_doze_end(struct wharf_loop *loop);
void wf_doze_review(struct wharf_loop *loop);

/* For whoever may have run the loop, or given it something to do. */
static inline void
wf_loop_unlock(struct wharf_loop *loop)
{
	if (unlikely(loop->dozer != NULL))
		wf_doze_review(loop);
	wf_unlock(&loop->lock);
}

#endif
