/* Threads: starting them, and letting them sleep. */
#ifndef WHARF_BASE_THREAD_H
#define WHARF_BASE_THREAD_H

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <time.h>

#include "base/lock.h"

#define ANY_CPU (-1)

/* The thread has every signal blocked, so that the program's handlers run on its own threads. */
int wf_thread_start(pthread_t *thread, const char *name, int cpu, void *(*run)(void *),
		    void *argument);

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
