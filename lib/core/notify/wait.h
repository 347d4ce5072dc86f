/* Blocking: a thread polls for a moment, then leaves its loops to others and sleeps. */
#ifndef WHARF_CORE_NOTIFY_WAIT_H
#define WHARF_CORE_NOTIFY_WAIT_H

#include "core/notify/waitable.h"
#include "core/progress/idle.h"

/* How a thread with nothing to do may rest. With several loops, the least counts. */
enum repose {
	REPOSE_NONE,
	REPOSE_NAP, /* Nobody else will run the loop. */
	REPOSE_SLEEP,
};

/* One blocking call, on its stack. */
struct wait {
	struct waiters *waiters;
	const char *timed_out; /* The sentence. */
	bool spins;
	/* Runs inline loops, and takes what there is. Anything but 0 ends the wait. */
	int (*attempt)(struct wait *wait, struct rest *rest);
	/* Sees to it that `waiters` are woken when another attempt is worth making. */
	enum repose (*settle)(struct wait *wait);
};

/* One that is for a single waitable. */
struct waitable_wait {
	struct wait wait;
	struct interest interest;
	bool interested;
};

/* Returns the attempt's result, -EINTR or -ETIMEDOUT. */
int wf_wait(struct wait *wait, uint64_t timeout_us);

/* The same. The caller fills in `timed_out`, `attempt`, and what the interest is in. */
int wf_wait_for_waitable(struct waitable_wait *wait, uint64_t timeout_us);

void wf_waiters_interrupt(struct waiters *waiters);

/* Runs a turn if the loop is inline, and notes in `rest` how it went. */
void wf_loop_attend(struct wharf_loop *loop, struct rest *rest);

/* wharf_loop_leave(). Returns whether another thread will run the loop. */
bool wf_loop_leave(struct wharf_loop *loop);

/* The same for a thread whose interests are armed, and which will now rest as this says. */
enum repose wf_loop_settle(struct wharf_loop *loop);

#endif
