/*
 * One thread for the process, which runs inline loops that their owners have stopped
 * polling, so that a busy process is not taken for a dead one and a sleeping one is
 * woken. It exists only while there are such loops.
 */
#ifndef WHARF_CORE_PROGRESS_BACKGROUND_H
#define WHARF_CORE_PROGRESS_BACKGROUND_H

#include "base/sleeper.h"
#include "core/loop.h"

/* It serves no manual loop, and none in virtual time. */
int wf_background_add(struct wharf_loop *loop);
void wf_background_remove(struct wharf_loop *loop);
/* A loop has become inline. */
void wf_background_wake(void);
/* The owner of an inline loop is about to sleep. Returns whether the thread will stand in. */
bool wf_background_take_over(struct wharf_loop *loop);
/* With the loop's lock. The thread leaves a loop alone while that has a sentry: see doze.h. */
void wf_background_set_sentry(struct wharf_loop *loop, struct sleeper *sentry);

#endif
