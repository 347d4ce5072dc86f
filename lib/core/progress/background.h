/*
 * One thread for the process, which runs inline loops that their owners have stopped
 * polling, so that a busy process is not taken for a dead one and a sleeping one is
 * woken. It exists only while there are such loops.
 */
#ifndef WHARF_CORE_PROGRESS_BACKGROUND_H
#define WHARF_CORE_PROGRESS_BACKGROUND_H

#include "core/loop.h"

/* Does nothing to a manual loop, or to one in virtual time. */
int wf_background_add(struct wharf_loop *loop);
/* Does nothing to a loop that was not added. */
void wf_background_remove(struct wharf_loop *loop);
/* A loop has become inline. */
void wf_background_wake(void);
/* The owner of an inline loop is about to sleep. Returns whether the thread will stand in. */
bool wf_background_take_over(struct wharf_loop *loop);

#endif
