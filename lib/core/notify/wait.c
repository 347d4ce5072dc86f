#include "core/notify/wait.h"

#include "base/error.h"
#include "core/progress/background.h"
#include "core/progress/doze.h"

/* Several times what a sleep and a wake-up cost, and more than a round trip on most links. */
#define AWAKE_FOR (100 * MICROSECOND)

void
wf_loop_attend(struct wharf_loop *loop, struct rest *rest)
{
	if (wf_loop_lcore(loop) != NULL)
		return;
	wf_lock(&loop->lock);
	if (wf_loop_lcore(loop) == NULL) {
		wf_loop_note_poll(loop);
		rest->worked |= wf_loop_turn(loop);
		rest->wake_at = RTE_MIN(rest->wake_at, wf_timers_earliest(&loop->timers));
	}
	wf_loop_unlock(loop);
}

bool
wf_loop_leave(struct wharf_loop *loop)
{
	if (wf_loop_lcore(loop) != NULL)
		return true;
	wharf_loop_flush(loop);
	return wf_background_take_over(loop);
}

/* Returns whether the loop has a sentry now, be that this thread or another. */
static bool
post_sentry(struct wharf_loop *loop, struct sleeper *sleeper, struct rest *rest)
{
	bool guarded;

	wf_lock(&loop->lock);
	if (wf_loop_lcore(loop) == NULL && sleeper != NULL &&
	    (loop->sentry == NULL || loop->sentry == sleeper)) {
		wf_background_set_sentry(loop, sleeper);
		wf_doze_begin(loop, sleeper, rest);
	}
	guarded = loop->sentry != NULL;
	wf_unlock(&loop->lock);
	return guarded;
}

void
wf_loop_settle(struct wharf_loop *loop, const struct wait *wait, struct rest *rest)
{
	/* One thread can nap for all the ports that need it, so that is the background's job. */
	bool wants_sentry = loop->queue->descriptor >= 0 ||
			    ((loop->flags & WHARF_LOOP_MANUAL) && loop->world == NULL);

	atomic_fetch_add_explicit(&loop->sleeps, 1, memory_order_relaxed);
	if (!wants_sentry || !post_sentry(loop, wait->sleeper, rest))
		rest->naps |= !wf_loop_leave(loop);
}

void
wf_loop_rise(struct wharf_loop *loop, unsigned int threads, const struct sleeper *sleeper)
{
	atomic_fetch_sub(&loop->blocked, threads);
	if (sleeper == NULL || loop->sentry != sleeper)
		return;
	wf_lock(&loop->lock);
	if (loop->sentry == sleeper) {
		wf_doze_end(loop);
		wf_background_set_sentry(loop, NULL);
		if (loop->blocked > 0 && !wf_background_take_over(loop))
			wf_waitables_stir(loop);
	}
	wf_unlock(&loop->lock);
}

void
wf_waiters_wake(struct waiters *waiters)
{
	wf_event_count_advance(&waiters->wakes);
	wf_sleeper_wake(&waiters->sleeper);
}

void
wf_waiters_interrupt(struct waiters *waiters)
{
	atomic_fetch_add(&waiters->interrupts, 1);
	wf_waiters_wake(waiters);
}

/* An interrupt is for every wait that began before any of them had answered it. */
static bool
interrupted(struct waiters *waiters, unsigned int answered)
{
	unsigned int interrupts = atomic_load(&waiters->interrupts);

	if (interrupts == answered)
		return false;
	while ((int)(interrupts - answered) > 0 &&
	       !atomic_compare_exchange_weak(&waiters->interrupts_answered, &answered, interrupts))
		continue;
	return true;
}

/* Unless the waiters' count has moved on from `wakes`. */
static void
fall_asleep(struct wait *wait, struct idler *idler, unsigned int wakes, uint64_t give_up_at)
{
	struct waiters *waiters = wait->waiters;
	struct rest rest = {.wake_at = give_up_at};

	if (wait->sleeper == NULL && !atomic_exchange(&waiters->sleeper_taken, true))
		wait->sleeper = &waiters->sleeper;
	if (wait->sleeper != NULL)
		wf_sleeper_prepare(wait->sleeper);
	wait->settle(wait, &rest);
	wait->settled = true;
	if (!wf_idle(idler, &rest, AWAKE_FOR) || wf_event_count_read(&waiters->wakes) != wakes)
		return;
	if (wait->sleeper != NULL)
		wf_sleeper_sleep(wait->sleeper, wf_idle_timeout(idler, &rest));
	else
		wf_event_count_await(&waiters->wakes, wakes, wf_idle_timeout(idler, &rest));
}

static int
persist(struct wait *wait, uint64_t timeout_us)
{
	struct waiters *waiters = wait->waiters;
	unsigned int answered = atomic_load(&waiters->interrupts_answered);
	uint64_t give_up_at = wf_clock_ns() + wf_microseconds(timeout_us);
	struct idler idler = {0};

	for (;;) {
		unsigned int wakes = wf_event_count_read(&waiters->wakes);
		struct rest rest = {.wake_at = give_up_at};
		int result = wait->attempt(wait, &rest);

		if (result != 0)
			return result;
		if (interrupted(waiters, answered)) {
			wf_error_point("the program interrupted the wait: see why, and wait again");
			return -EINTR;
		}
		if (wf_clock_ns() >= give_up_at) {
			wf_error_point(wait->timed_out);
			return -ETIMEDOUT;
		}
		if (!wait->spins && wf_idle(&idler, &rest, AWAKE_FOR))
			fall_asleep(wait, &idler, wakes, give_up_at);
	}
}

int
wf_wait(struct wait *wait, uint64_t timeout_us)
{
	int result = persist(wait, timeout_us);

	if (wait->settled)
		wait->rise(wait);
	if (wait->sleeper != NULL)
		atomic_store(&wait->waiters->sleeper_taken, false);
	return result;
}

static void
settle_on_waitable(struct wait *wait, struct rest *rest)
{
	struct interest *interest = &OWNER(wait, struct waitable_wait, wait)->interest;
	struct wharf_loop *loop = interest->waitable->loop;

	if (!wait->settled) {
		wf_interest_add(interest);
		atomic_fetch_add(&loop->blocked, 1);
	}
	if (!wf_interest_arm(interest))
		wf_loop_settle(loop, wait, rest);
}

static void
rise_from_waitable(struct wait *wait)
{
	struct interest *interest = &OWNER(wait, struct waitable_wait, wait)->interest;

	wf_interest_remove(interest);
	wf_loop_rise(interest->waitable->loop, 1, wait->sleeper);
}

int
wf_wait_for_waitable(struct waitable_wait *wait, uint64_t timeout_us)
{
	struct interest *interest = &wait->interest;

	interest->waiters = &interest->waitable->waiters;
	wait->wait.waiters = interest->waiters;
	wait->wait.settle = settle_on_waitable;
	wait->wait.rise = rise_from_waitable;
	wait->wait.spins = interest->waitable->loop->flags & WHARF_LOOP_SPIN;
	return wf_wait(&wait->wait, timeout_us);
}
