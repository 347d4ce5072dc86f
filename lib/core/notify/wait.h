/*
 * Blocking: a thread polls for a moment, and then sleeps. It becomes the sentry of each inline loop
 * that has none yet, and is manual or has a descriptor. It runs those itself until its wait ends,
 * and leaves the rest to other threads.
 */
#ifndef WHARF_CORE_NOTIFY_WAIT_H
#define WHARF_CORE_NOTIFY_WAIT_H

#include "core/notify/waitable.h"
#include "core/progress/idle.h"

/* One blocking call, on its stack. */
struct wait {
	struct waiters *waiters;
	const char *timed_out; /* The sentence. */
	bool spins;
	bool settled;		 /* It has been, and counts among its loops' `blocked`. */
	struct sleeper *sleeper; /* The waiters', if this thread has it. */
	/* Runs inline loops, and takes what there is. Anything but 0 ends the wait. */
	int (*attempt)(struct wait *wait, struct rest *rest);
	/* Sees to it that `waiters` are woken when another attempt is worth making. */
	void (*settle)(struct wait *wait, struct rest *rest);
	/* Ends a wait that has settled. */
	void (*rise)(struct wait *wait);
};

/* One that is for a single waitable. */
struct waitable_wait {
	struct wait wait;
	struct interest interest;
};

/* Returns the attempt's result, -EINTR or -ETIMEDOUT. */
int wf_wait(struct wait *wait, uint64_t timeout_us);

/* The same. The caller fills in `timed_out`, `attempt`, and what the interest is in. */
int wf_wait_for_waitable(struct waitable_wait *wait, uint64_t timeout_us);

void wf_waiters_wake(struct waiters *waiters);
void wf_waiters_interrupt(struct waiters *waiters);

/* Runs a turn if the loop is inline, and notes in `rest` how it went. */
void wf_loop_attend(struct wharf_loop *loop, struct rest *rest);

/*
 * This thread is about to sleep: flushes an inline loop, and has the background thread stand in now
 * rather than in a millisecond. Returns whether another thread will run the loop.
 */
bool wf_loop_leave(struct wharf_loop *loop);

/* For a thread whose interests are armed, and which will now sleep as `rest` says. */
void wf_loop_settle(struct wharf_loop *loop, const struct wait *wait, struct rest *rest);

/* So many blocked threads wait on the loop no more. One of them may have `sleeper`. */
void wf_loop_rise(struct wharf_loop *loop, unsigned int threads, const struct sleeper *sleeper);

#endif
