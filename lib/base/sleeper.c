#include "base/sleeper.h"

#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/error.h"

#define FIRST_CAPACITY 8
/* Far longer than a store takes to reach another core. */
#define SECOND_LOOK_AFTER (50 * MICROSECOND)

void
wf_sleeper_prepare(struct sleeper *sleeper)
{
	sleeper->wakes_seen = wf_event_count_read(&sleeper->wakes);
	sleeper->count = 0;
}

int
wf_fail_descriptor(int error)
{
	return wf_fail(error, "cannot make a descriptor (%s): raise `ulimit -n`", strerror(error));
}

static bool
grow(struct sleeper *sleeper)
{
	unsigned int capacity = RTE_MAX(2 * sleeper->capacity, (unsigned int)FIRST_CAPACITY);
	struct pollfd *watched = reallocarray(sleeper->watched, capacity, sizeof(*watched));

	if (watched == NULL)
		return false;
	if (sleeper->watched == NULL) {
		sleeper->eventfd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
		if (sleeper->eventfd < 0) {
			free(watched);
			return false;
		}
		watched[0] = (struct pollfd){.fd = sleeper->eventfd, .events = POLLIN};
	}
	sleeper->watched = watched;
	sleeper->capacity = capacity;
	return true;
}

bool
wf_sleeper_watch(struct sleeper *sleeper, int descriptor)
{
	if (sleeper->count + 1 >= sleeper->capacity && !grow(sleeper))
		return false;
	sleeper->watched[++sleeper->count] = (struct pollfd){.fd = descriptor, .events = POLLIN};
	return true;
}

/* This and wf_sleeper_wake() each write their own word and then read the other's. */
void
wf_sleeper_sleep(struct sleeper *sleeper, uint64_t timeout_ns)
{
	const struct timespec timeout = wf_timespec(timeout_ns);
	bool woken;

	if (sleeper->count == 0) {
		wf_event_count_await(&sleeper->wakes, sleeper->wakes_seen, timeout_ns);
		return;
	}
	atomic_fetch_add(&sleeper->polls, 1);
	woken = wf_event_count_read(&sleeper->wakes) == sleeper->wakes_seen &&
		ppoll(sleeper->watched, sleeper->count + 1, &timeout, NULL) > 0 &&
		sleeper->watched[0].revents != 0;
	atomic_fetch_add(&sleeper->polls, 1);
	if (woken)
		eventfd_read(sleeper->eventfd, &(eventfd_t){0});
}

static bool
is_polling(const struct sleeper *sleeper)
{
	return atomic_load(&sleeper->polls) % 2 != 0;
}

void
wf_sleeper_wake(struct sleeper *sleeper)
{
	wf_event_count_advance(&sleeper->wakes);
	atomic_fetch_add(&sleeper->writers, 1);
	if (is_polling(sleeper))
		eventfd_write(sleeper->eventfd, 1);
	atomic_fetch_sub(&sleeper->writers, 1);
}

void
wf_sleeper_evict(struct sleeper *sleeper)
{
	unsigned int polls;

	wf_sleeper_wake(sleeper);
	polls = atomic_load(&sleeper->polls);
	/* It may have gone back to sleep already, without the descriptor. */
	wf_sleeper_wake(sleeper);
	for (unsigned int round = 0; polls % 2 != 0 && atomic_load(&sleeper->polls) == polls;)
		wf_thread_wait(round++);
}

void
wf_sleeper_free(struct sleeper *sleeper)
{
	if (sleeper->watched == NULL)
		return;
	for (unsigned int round = 0; atomic_load(&sleeper->writers) != 0;)
		wf_thread_wait(round++);
	close(sleeper->eventfd);
	free(sleeper->watched);
	sleeper->watched = NULL;
	sleeper->capacity = 0;
}

void
wf_bell_sleep(struct bell *bell, uint64_t timeout_ns)
{
	if (!atomic_exchange(&bell->listening, true))
		timeout_ns = RTE_MIN(timeout_ns, SECOND_LOOK_AFTER);
	wf_sleeper_sleep(&bell->sleeper, timeout_ns);
}

void
wf_bell_wake(struct bell *bell)
{
	if (atomic_exchange(&bell->listening, false))
		wf_sleeper_wake(&bell->sleeper);
}
