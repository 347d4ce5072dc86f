#include "base/thread.h"

#include <limits.h>
#include <linux/futex.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/error.h"

int
wf_thread_start(pthread_t *thread, const char *name, int cpu, void *(*run)(void *), void *argument)
{
	pthread_attr_t attributes;
	sigset_t all;
	sigset_t before;
	int error;

	wf_watch_fork();
	pthread_attr_init(&attributes);
	if (cpu != ANY_CPU) {
		cpu_set_t cpus;

		CPU_ZERO(&cpus);
		CPU_SET(cpu, &cpus);
		pthread_attr_setaffinity_np(&attributes, sizeof(cpus), &cpus);
	}
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	error = pthread_create(thread, &attributes, run, argument);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	pthread_attr_destroy(&attributes);

	if (error == EINVAL && cpu != ANY_CPU)
		return wf_fail(EINVAL, "this process cannot run on CPU %d: choose another core",
			       cpu);
	if (error != 0)
		return wf_fail(error, "cannot start the thread %s (%s): raise `ulimit -u`", name,
			       strerror(error));
	pthread_setname_np(*thread, name);
	return 0;
}

struct timespec
wf_timespec(uint64_t nanoseconds)
{
	return (struct timespec){.tv_sec = (time_t)(nanoseconds / SECOND),
				 .tv_nsec = (long)(nanoseconds % SECOND)};
}

/* Each of these two writes its own word and then reads the other's, so one sees the other. */
void
wf_event_count_await(struct event_count *events, unsigned int seen, uint64_t timeout_ns)
{
	const struct timespec timeout = wf_timespec(timeout_ns);

	atomic_fetch_add(&events->sleepers, 1);
	if (atomic_load(&events->count) == seen)
		syscall(SYS_futex, &events->count, FUTEX_WAIT_PRIVATE, seen, &timeout, NULL, 0);
	atomic_fetch_sub(&events->sleepers, 1);
}

void
wf_event_count_advance(struct event_count *events)
{
	atomic_fetch_add(&events->count, 1);
	if (atomic_load(&events->sleepers) != 0)
		syscall(SYS_futex, &events->count, FUTEX_WAKE_PRIVATE, INT_MAX, NULL, NULL, 0);
}
