#include "core/notify/wait.h"

#include "base/error.h"
#include "core/progress/background.h"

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
	wf_unlock(&loop->lock);
}

bool
wf_loop_leave(struct wharf_loop *loop)
{
	if (wf_loop_lcore(loop) != NULL)
		return true;
	wharf_loop_flush(loop);
	return wf_background_take_over(loop);
}

int
wharf_loop_leave(struct wharf_loop *loop)
{
	WF_REQUIRE(loop);
	wf_loop_leave(loop);
	return 0;
}

enum repose
wf_loop_settle(struct wharf_loop *loop)
{
	atomic_fetch_add_explicit(&loop->sleeps, 1, memory_order_relaxed);
	return wf_loop_leave(loop) ? REPOSE_SLEEP : REPOSE_NAP;
}

void
wf_waiters_interrupt(struct waiters *waiters)
{
	atomic_fetch_add(&waiters->interrupts, 1);
	wf_event_count_advance(&waiters->wakes);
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

int
wf_wait(struct wait *wait, uint64_t timeout_us)
{
	struct waiters *waiters = wait->waiters;
	unsigned int answered = atomic_load(&waiters->interrupts_answered);
	uint64_t give_up_at = wf_clock_ns() + wf_microseconds(timeout_us);
	struct idler idler = {0};

	for (;;) {
		unsigned int wakes = wf_event_count_read(&waiters->wakes);
		struct rest rest = {.wake_at = give_up_at};
		int result = wait->attempt(wait, &rest);
		enum repose repose;
		uint64_t nap;
		uint64_t now;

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
		nap = wait->spins ? 0 : wf_idle_nap(&idler, &rest, AWAKE_FOR);
		repose = nap == 0 ? REPOSE_NONE : wait->settle(wait);
		if (repose == REPOSE_NONE)
			continue;
		now = wf_clock_ns();
		if (now < give_up_at)
			wf_event_count_await(&waiters->wakes, wakes,
					     repose == REPOSE_NAP ? nap : give_up_at - now);
	}
}

static enum repose
settle_on_waitable(struct wait *wait)
{
	struct waitable_wait *ours = OWNER(wait, struct waitable_wait, wait);
	struct interest *interest = &ours->interest;

	if (!ours->interested)
		wf_interest_add(interest);
	ours->interested = true;
	return wf_interest_arm(interest) ? REPOSE_NONE : wf_loop_settle(interest->waitable->loop);
}

int
wf_wait_for_waitable(struct waitable_wait *wait, uint64_t timeout_us)
{
	struct interest *interest = &wait->interest;
	int result;

	interest->waiters = &interest->waitable->waiters;
	wait->wait.waiters = interest->waiters;
	wait->wait.settle = settle_on_waitable;
	wait->wait.spins = interest->waitable->loop->flags & WHARF_LOOP_SPIN;
	result = wf_wait(&wait->wait, timeout_us);
	if (wait->interested)
		wf_interest_remove(interest);
	return result;
}
