#include "base/lock.h"

#include <sched.h>
#include <unistd.h>

#include <rte_pause.h>

#define SPIN_ROUNDS    256
#define YIELD_ROUNDS   64
#define ROUND_SLEEP_US 50

void
wf_thread_wait(unsigned int round)
{
	if (round < SPIN_ROUNDS)
		rte_pause();
	else if (round < SPIN_ROUNDS + YIELD_ROUNDS)
		sched_yield();
	else
		usleep(ROUND_SLEEP_US);
}

void
wf_lock_wait(struct lock *lock)
{
	unsigned int round = 0;

	/* Those who were waiting go first, but one that was preempted holds nobody up for long. */
	while (atomic_load_explicit(&lock->waiters, memory_order_relaxed) != 0 &&
	       round <= SPIN_ROUNDS)
		wf_thread_wait(round++);

	atomic_fetch_add_explicit(&lock->waiters, 1, memory_order_relaxed);
	for (round = 0; atomic_load_explicit(&lock->held, memory_order_relaxed) ||
			atomic_exchange_explicit(&lock->held, true, memory_order_acquire);
	     round++)
		wf_thread_wait(round);
	atomic_fetch_sub_explicit(&lock->waiters, 1, memory_order_relaxed);
}
