#include "core/progress/background.h"

#include "core/progress/idle.h"

/* How long an owner may go without polling. */
#define NEGLECT MILLISECOND
/* An owner that has said it will sleep may still poll so often, as verbs programs do once armed. */
#define PARTING_POLLS 8
/* The sleep when every loop is on an lcore. */
#define NOTHING_INLINE SECOND

static struct {
	pthread_mutex_t membership; /* Held across starting and joining the thread. */
	struct lock lock;	    /* Guards the list against the thread. */
	struct list loops;
	pthread_t thread;
	struct bell bell;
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

/* Returns whether it is standing in for the loop's owner. */
static bool
visit(struct wharf_loop *loop, uint64_t now, struct rest *rest)
{
	bool asked;

	if (wf_loop_lcore(loop) != NULL)
		return false;
	asked = left(loop, rest);
	if (!(neglected(loop, now) || asked) || !wf_lock_try(&loop->lock)) {
		rest->wake_at = RTE_MIN(rest->wake_at, now + NEGLECT);
		return asked;
	}
	if (wf_loop_lcore(loop) == NULL) {
		loop->polled = true;
		rest->worked |= wf_loop_turn(loop);
		rest->wake_at = RTE_MIN(rest->wake_at, wf_timers_earliest(&loop->timers));
	}
	wf_unlock(&loop->lock);
	return true;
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
		struct rest rest = {.wake_at = now + NOTHING_INLINE};
		bool standing_in = false;

		LIST_EACH(link, &background.loops)
			standing_in |=
				visit(OWNER(link, struct wharf_loop, background_link), now, &rest);
		wf_unlock(&background.lock);
		if (standing_in)
			wf_idle(&idler, &rest, &background.bell);
		else
			wf_bell_wait(&background.bell, rest.wake_at - now);
	}
	wf_unlock(&background.lock);
	return NULL;
}

static bool
serves(const struct wharf_loop *loop)
{
	return !(loop->flags & WHARF_LOOP_MANUAL) && loop->world == NULL;
}

int
wf_background_add(struct wharf_loop *loop)
{
	int error = 0;

	if (!serves(loop))
		return 0;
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
	return error;
}

void
wf_background_remove(struct wharf_loop *loop)
{
	bool last;

	pthread_mutex_lock(&background.membership);
	wf_lock(&background.lock);
	last = !wf_list_empty(&loop->background_link);
	wf_list_remove(&loop->background_link);
	last &= wf_list_empty(&background.loops);
	wf_unlock(&background.lock);
	if (last) {
		wf_background_wake();
		pthread_join(background.thread, NULL);
	}
	pthread_mutex_unlock(&background.membership);
}

void
wf_background_wake(void)
{
	wf_bell_wake(&background.bell);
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
