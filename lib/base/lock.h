/* Keeping threads apart, for a short while. */
#ifndef WHARF_BASE_LOCK_H
#define WHARF_BASE_LOCK_H

#include <stdatomic.h>
#include <stdbool.h>

#include <rte_branch_prediction.h>

/* One round of waiting for another thread: spins at first, then gives up the CPU. */
void wf_thread_wait(unsigned int round);

/*
 * One atomic instruction when free. Unlike rte_spinlock it yields to a holder that
 * was preempted, and a thread that takes it in a tight loop lets the others in.
 */
struct lock {
	atomic_bool held;
	atomic_uint waiters;
};

void wf_lock_wait(struct lock *lock);

static inline bool
wf_lock_try(struct lock *lock)
{
	return atomic_load_explicit(&lock->waiters, memory_order_relaxed) == 0 &&
	       !atomic_exchange_explicit(&lock->held, true, memory_order_acquire);
}

static inline void
wf_lock(struct lock *lock)
{
	if (unlikely(!wf_lock_try(lock)))
		wf_lock_wait(lock);
}

static inline void
wf_unlock(struct lock *lock)
{
	atomic_store_explicit(&lock->held, false, memory_order_release);
}

#endif
