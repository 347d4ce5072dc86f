#include "core/progress/background.h"

#include <sys/timerfd.h>
#include <unistd.h>

#include "core/progress/doze.h"

/* How long an owner may go without polling. */
#define NEGLECT MILLISECOND
/* An owner that has said it will sleep may still poll so often, as verbs programs do once armed. */
#define PARTING_POLLS 8

static struct {
	pthread_mutex_t membership; /* Held across starting and joining the thread. */
	struct lock lock;	    /* Guards the list against the thread. */
	struct list loops;
	pthread_t thread;
	struct sleeper sleeper;
} background = {
	.membership = PTHREAD_MUTEX_INITIALIZER,
	.loops = {&background.loops, &background.loops},
};

static bool
neglected(struct wharf_loop *loop, uint64_t now)
{
	unsigned int polls = atomic_load_explicit(&loop->polls, memory_order_relaxed);

	if (polls != loop->polls_seen) {
		loop->polls_seen = polls;
		loop->polls_seen_at = now;
	}
	return now >= loop->polls_seen_at + NEGLECT;
}

static bool
left(struct wharf_loop *loop, struct rest *rest)
{
	/* Pairs with the store in wf_background_take_over(). */
	if (atomic_exchange_explicit(&loop->leaving, false, memory_order_acquire)) {
		loop->left = true;
		/* The owner expects something, so the naps start short again. */
		rest->worked = true;
	}
	if (atomic_load_explicit(&loop->polls, memory_order_relaxed) -
		    atomic_load_explicit(&loop->polls_at_leaving, memory_order_relaxed) >
	    PARTING_POLLS)
		loop->left = false;
	return loop->left;
}

static bool
has_sentry(const struct wharf_loop *loop)
{
	return atomic_load(&loop->sentry) != NULL;
}

/* False if somebody else is running the loop after all. */
static bool
stand_in(struct wharf_loop *loop, struct rest *rest)
{
	bool free;

	if (!wf_lock_try(&loop->lock))
		return false;
	free = wf_loop_lcore(loop) == NULL && !has_sentry(loop);
	if (free)
		wf_doze_begin(loop, &background.sleeper, rest);
	wf_unlock(&loop->lock);
	return free;
}

/* Returns whether it is standing in for the loop's owner. */
static bool
visit(struct wharf_loop *loop, uint64_t now, struct rest *rest)
{
	bool asked;

	if (wf_loop_lcore(loop) != NULL ||
	    (has_sentry(loop) && wf_sleeper_watch(&background.sleeper, loop->alarm)))
		return false;
	asked = left(loop, rest);
	if ((neglected(loop, now) || asked) && stand_in(loop, rest))
		return true;
	rest->wake_at = RTE_MIN(rest->wake_at, now + NEGLECT + TIMER_SLACK);
	rest->naps |= asked;
	return asked;
}

static void *
run(void *unused)
{
	/* It spins only after finding work, not when it starts. */
	struct idler idler = {.idle_since = 1};

	RTE_SET_USED(unused);
	for (wf_lock(&background.lock); !wf_list_empty(&background.loops);
	     wf_lock(&background.lock)) {
		uint64_t now = wf_clock_ns();
		struct rest rest = {.wake_at = NEVER};
		bool standing_in = false;

		wf_sleeper_prepare(&background.sleeper);
		LIST_EACH(link, &background.loops)
			standing_in |=
				visit(OWNER(link, struct wharf_loop, background_link), now, &rest);
		wf_unlock(&background.lock);
		if (!standing_in || wf_idle(&idler, &rest, POLLER_AWAKE_FOR))
			wf_sleeper_sleep(&background.sleeper, wf_idle_timeout(&idler, &rest));
	}
	wf_unlock(&background.lock);
	wf_sleeper_free(&background.sleeper);
	return NULL;
}

static bool
serves(const struct wharf_loop *loop)
{
	return !(loop->flags & WHARF_LOOP_MANUAL) && loop->world == NULL;
}

/* A blocked thread may still be the loop's sentry, through a set. */
static void
close_alarm(struct wharf_loop *loop)
{
	wf_lock(&loop->lock);
	if (loop->alarm >= 0)
		close(loop->alarm);
	loop->alarm = -1;
	wf_unlock(&loop->lock);
}

int
wf_background_add(struct wharf_loop *loop)
{
	int error = 0;

	loop->alarm = -1;
	if (!serves(loop))
		return 0;
	if (loop->queue->descriptor >= 0) {
		loop->alarm = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK);
		if (loop->alarm < 0)
			return wf_fail_descriptor(errno);
	}
	loop->polls_seen_at = wf_clock_ns();
	pthread_mutex_lock(&background.membership);
	wf_lock(&background.lock);
	if (wf_list_empty(&background.loops))
		error = wf_thread_start(&background.thread, "wharf-progress", ANY_CPU, run, NULL);
	if (error == 0)
		wf_list_join(&background.loops, &loop->background_link);
	wf_unlock(&background.lock);
	pthread_mutex_unlock(&background.membership);
	wf_background_wake();
	if (error < 0)
		close_alarm(loop);
	return error;
}

void
wf_background_remove(struct wharf_loop *loop)
{
	bool last;

	if (!serves(loop))
		return;
	pthread_mutex_lock(&background.membership);
	wf_lock(&background.lock);
	wf_list_remove(&loop->background_link);
	last = wf_list_empty(&background.loops);
	wf_unlock(&background.lock);
	wf_sleeper_evict(&background.sleeper);
	if (last)
		pthread_join(background.thread, NULL);
	pthread_mutex_unlock(&background.membership);
	close_alarm(loop);
}

void
wf_background_wake(void)
{
	wf_sleeper_wake(&background.sleeper);
}

/* A sentry that is back before the alarm has gone off does not wake the thread at all. */
void
wf_background_set_sentry(struct wharf_loop *loop, struct sleeper *sentry)
{
	const struct itimerspec alarm = {.it_value = wf_timespec(sentry == NULL ? NEGLECT : 0)};

	if (atomic_exchange(&loop->sentry, sentry) != sentry && loop->alarm >= 0)
		timerfd_settime(loop->alarm, 0, &alarm, NULL);
}

bool
wf_background_take_over(struct wharf_loop *loop)
{
	if (!serves(loop))
		return false;
	atomic_store_explicit(&loop->polls_at_leaving,
			      atomic_load_explicit(&loop->polls, memory_order_relaxed),
			      memory_order_relaxed);
	atomic_store_explicit(&loop->leaving, true, memory_order_release);
	wf_background_wake();
	return true;
}
