/* Poll-mode lcores, and moving loops on and off them. */
#include "core/progress/lcore.h"

#include <sched.h>

#include <rte_launch.h>
#include <rte_lcore.h>

#include <wharf/dpdk.h>

#include "base/error.h"
#include "base/memory.h"
#include "base/ring.h"
#include "base/sized.h"
#include "core/progress/background.h"
#include "core/progress/doze.h"

#define CONTROL_SLOTS 63
/* A busy lcore reads its control ring once in this many rounds. */
#define CONTROL_PERIOD 16

/* One move at a time, so that stopping an lcore finds all its loops. Before a loop's lock. */
static pthread_mutex_t moving = PTHREAD_MUTEX_INITIALIZER;

static void
run_round(struct wharf_lcore *lcore, struct rest *rest)
{
	LIST_EACH(link, &lcore->loops) {
		struct wharf_loop *loop = OWNER(link, struct wharf_loop, lcore_link);

		rest->worked |= wf_loop_take_submissions(loop);
		rest->worked |= wf_loop_turn(loop);
		rest->wake_at = RTE_MIN(rest->wake_at, wf_timers_earliest(&loop->timers));
	}
}

static void
fall_asleep(struct wharf_lcore *lcore, const struct idler *idler, struct rest *rest)
{
	wf_sleeper_prepare(&lcore->bell.sleeper);
	LIST_EACH(link, &lcore->loops) {
		struct wharf_loop *loop = OWNER(link, struct wharf_loop, lcore_link);

		wf_idle_watch(loop, &lcore->bell.sleeper, rest);
		atomic_fetch_add_explicit(&loop->sleeps, 1, memory_order_relaxed);
	}
	wf_bell_sleep(&lcore->bell, wf_idle_timeout(idler, rest));
}

static int
run(void *argument)
{
	struct wharf_lcore *lcore = argument;
	struct idler idler = {0};

	wf_tsan_acquire(lcore);
	for (unsigned int round = 0; !atomic_load_explicit(&lcore->stopping, memory_order_relaxed);
	     round++) {
		struct rest rest = {.wake_at = NEVER};

		run_round(lcore, &rest);
		if (!rest.worked || round % CONTROL_PERIOD == 0)
			rest.worked |= wf_lcore_answer(lcore);
		if (!(lcore->options.flags & WHARF_LCORE_SPIN) &&
		    wf_idle(&idler, &rest, POLLER_AWAKE_FOR))
			fall_asleep(lcore, &idler, &rest);
	}
	wf_tsan_release(lcore);
	return 0;
}

static void *
run_thread(void *argument)
{
	run(argument);
	return NULL;
}

static int
launch_on_eal(struct wharf_lcore *lcore)
{
	unsigned int id = lcore->options.core;

	if (id >= RTE_MAX_LCORE || rte_lcore_count() == 0 || !rte_lcore_is_enabled(id) ||
	    id == rte_get_main_lcore())
		return wf_fail(EINVAL,
			       "EAL has no worker lcore %u: give it one with -l or --lcores", id);
	wf_tsan_release(lcore);
	if (rte_eal_remote_launch(run, lcore, id) < 0)
		return wf_fail(EBUSY,
			       "EAL's lcore %u is running something else: choose an idle one", id);
	return 0;
}

static int
launch(struct wharf_lcore *lcore)
{
	const struct wharf_lcore_options *options = &lcore->options;

	if ((options->flags & ~(WHARF_LCORE_SPIN | WHARF_LCORE_PIN | WHARF_LCORE_EAL)) != 0)
		return wf_fail(EINVAL, "the lcore's flags, %#x, are not all WHARF_LCORE_* flags",
			       options->flags);
	if ((options->flags & WHARF_LCORE_EAL) && (options->flags & WHARF_LCORE_PIN))
		return wf_fail(EINVAL,
			       "EAL pins its own lcores: drop WHARF_LCORE_PIN from the flags");
	if (options->flags & WHARF_LCORE_EAL)
		return launch_on_eal(lcore);
	if (!(options->flags & WHARF_LCORE_PIN))
		return wf_thread_start(&lcore->thread, "wharf-lcore", ANY_CPU, run_thread, lcore);
	if (options->core >= CPU_SETSIZE)
		return wf_fail(EINVAL, "there is no CPU %u: choose another core", options->core);
	return wf_thread_start(&lcore->thread, "wharf-lcore", (int)options->core, run_thread,
			       lcore);
}

static void
destroy(struct wharf_lcore *lcore)
{
	wf_sleeper_free(&lcore->bell.sleeper);
	free(lcore->control);
	free(lcore);
}

int
wharf_lcore_start(const struct wharf_lcore_options *options, struct wharf_lcore **lcore)
{
	struct wharf_lcore *made;
	int error;

	WF_REQUIRE(lcore);
	made = wf_zalloc_aligned(sizeof(*made));
	if (made == NULL)
		return wf_fail_memory();
	wf_list_init(&made->loops);
	made->control =
		wf_ring_create(CONTROL_SLOTS, sizeof(void *), RING_F_SP_ENQ | RING_F_SC_DEQ);
	error = made->control == NULL ? wf_fail_memory() :
					wf_sized_in(&made->options, sizeof(made->options), options);
	/* The clock is EAL's. */
	if (error == 0)
		error = wharf_eal_start(NULL);
	if (error == 0)
		error = launch(made);
	if (error < 0) {
		destroy(made);
		return error;
	}
	*lcore = made;
	return 0;
}

static int
join(struct wharf_loop *loop, void *lcore)
{
	wf_list_join(&((struct wharf_lcore *)lcore)->loops, &loop->lcore_link);
	return 0;
}

static int
leave(struct wharf_loop *loop, void *unused)
{
	RTE_SET_USED(unused);
	wf_list_remove(&loop->lcore_link);
	return 0;
}

/* With the loop's lock held nobody is posting, and leaving empties the submission ring. */
static void
move(struct wharf_loop *loop, struct wharf_lcore *to)
{
	struct wharf_lcore *from = wf_loop_lcore(loop);

	if (from == to)
		return;
	wf_lock(&loop->lock);
	wf_doze_end(loop);
	wf_background_set_sentry(loop, NULL);
	if (from != NULL)
		wf_lcore_call(from, loop, leave, NULL);
	if (to != NULL)
		wf_lcore_call(to, loop, join, to);
	atomic_store_explicit(&loop->lcore, to, memory_order_relaxed);
	if (to == NULL)
		wf_waitables_stir(loop);
	wf_unlock(&loop->lock);
	if (to == NULL)
		wf_background_wake();
}

int
wharf_loop_move(struct wharf_loop *loop, struct wharf_lcore *lcore)
{
	WF_REQUIRE(loop);
	if (lcore != NULL && loop->device->link->hosted)
		return wf_fail(
			EINVAL,
			"no thread but the program's runs a hosted loop: call wharf_loop_poll() beside wharf_hosted_feed()");
	pthread_mutex_lock(&moving);
	move(loop, lcore);
	pthread_mutex_unlock(&moving);
	return 0;
}

int
wharf_lcore_stop(struct wharf_lcore *lcore, struct wharf_lcore *heir)
{
	WF_REQUIRE_OR_DONE(lcore);
	if (heir == lcore)
		return wf_fail(EINVAL, "an lcore cannot be its own heir: name another, or NULL");
	pthread_mutex_lock(&moving);
	while (!wf_list_empty(&lcore->loops))
		move(LIST_FRONT(&lcore->loops, struct wharf_loop, lcore_link), heir);
	pthread_mutex_unlock(&moving);

	atomic_store_explicit(&lcore->stopping, true, memory_order_relaxed);
	wf_lcore_wake(lcore);
	if (lcore->options.flags & WHARF_LCORE_EAL)
		rte_eal_wait_lcore(lcore->options.core);
	else
		pthread_join(lcore->thread, NULL);
	wf_tsan_acquire(lcore);
	destroy(lcore);
	return 0;
}

void *
wharf_lcore_context(const struct wharf_lcore *lcore)
{
	return lcore->options.context;
}
