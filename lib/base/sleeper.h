/* One thread's sleep: until it is woken, a descriptor is readable, or its time is up. */
#ifndef WHARF_BASE_SLEEPER_H
#define WHARF_BASE_SLEEPER_H

#include "base/thread.h"

/*
 * The thread prepares, looks for work and names the descriptors to watch, and then sleeps. A wake
 * at any time after it has prepared ends that sleep. All zero is a new one.
 */
struct sleeper {
	struct event_count wakes;
	atomic_uint polls;   /* Odd while it sleeps on descriptors. */
	atomic_uint writers; /* Threads that may be about to write to the eventfd. */
	int eventfd;	     /* Made with `watched`, which it comes first in. */
	/* The thread's own. */
	unsigned int wakes_seen;
	unsigned int count;
	unsigned int capacity;
	struct pollfd *watched;
};

void wf_sleeper_prepare(struct sleeper *sleeper);
/* False if there is no memory, or no descriptor to be woken by. */
bool wf_sleeper_watch(struct sleeper *sleeper, int descriptor);
void wf_sleeper_sleep(struct sleeper *sleeper, uint64_t timeout_ns);
/* It may be used again. */
void wf_sleeper_free(struct sleeper *sleeper);

/* For when the call that makes a descriptor has failed with that errno. */
int wf_fail_descriptor(int error) __attribute__((cold));

/* For any thread, or a signal handler. */
void wf_sleeper_wake(struct sleeper *sleeper);
/* The same, and waits until it has let go of its descriptors, since it would keep them open. */
void wf_sleeper_evict(struct sleeper *sleeper);

/*
 * A sleeper that a fast path wakes. Ringing costs one load when it is not listening, and needs no
 * fence: its first sleep after a ring is short, so it looks again for whatever was published while
 * it was beginning to listen. So it need not prepare until it has looked.
 */
struct bell {
	atomic_bool listening;
	struct sleeper sleeper;
};

void wf_bell_sleep(struct bell *bell, uint64_t timeout_ns);
void wf_bell_wake(struct bell *bell);

static inline void
wf_bell_ring(struct bell *bell)
{
	/* No instruction. A load that was moved ahead of the news could be any time ahead of it. */
	atomic_signal_fence(memory_order_seq_cst);
	if (unlikely(atomic_load_explicit(&bell->listening, memory_order_relaxed)))
		wf_bell_wake(bell);
}

#endif
