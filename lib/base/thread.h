/* Threads: starting them, keeping them apart, and letting them sleep. */
#ifndef WHARF_BASE_THREAD_H
#define WHARF_BASE_THREAD_H

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <time.h>

#include <rte_branch_prediction.h>

#define ANY_CPU (-1)

/* The thread has every signal blocked, so that the program's handlers run on its own threads. */
int wf_thread_start(pthread_t *thread, const char *name, int cpu, void *(*run)(void *),
		    void *argument);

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

struct timespec wf_timespec(uint64_t nanoseconds);

/*
 * Wakes any number of threads, and loses no wake-up. A sleeper reads the count, then looks for
 * what it wants, then sleeps unless the count has moved. A signal handler may advance it.
 */
struct event_count {
	atomic_uint count;
	atomic_uint sleepers;
};

static inline unsigned int
wf_event_count_read(const struct event_count *events)
{
	return atomic_load(&events->count);
}

void wf_event_count_await(struct event_count *events, unsigned int seen, uint64_t timeout_ns);
void wf_event_count_advance(struct event_count *events);

#endif
