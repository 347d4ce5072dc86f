#include "core/notify/counter.h"

#include "base/error.h"
#include "base/memory.h"
#include "base/sized.h"
#include "core/loop.h"
#include "core/notify/set.h"
#include "core/notify/wait.h"

struct wharf_counter {
	struct waitable waitable;
	void *context;
	uint32_t users;

	/* Written by the runner, once a turn. */
	alignas(RTE_CACHE_LINE_SIZE) _Atomic uint64_t successes;
	_Atomic uint64_t failures;

	/* The runner's own, so that a thread that polls the counter does not slow the counting. */
	alignas(RTE_CACHE_LINE_SIZE) struct wharf_count count;
	struct list changed_link;
};

static struct wharf_counter *
counter_of(struct waitable *waitable)
{
	return OWNER(waitable, struct wharf_counter, waitable);
}

struct waitable *
wf_counter_waitable(struct wharf_counter *counter)
{
	return &counter->waitable;
}

struct wharf_loop *
wf_counter_loop(const struct wharf_counter *counter)
{
	return counter->waitable.loop;
}

void
wf_counter_use(struct wharf_counter *counter, int change)
{
	counter->users += change;
}

static void
note_change(struct wharf_counter *counter)
{
	wf_list_join(&counter->waitable.loop->changed_counters, &counter->changed_link);
}

void
wf_counter_count(struct wharf_counter *counter, bool success)
{
	counter->count.successes += success;
	counter->count.failures += !success;
	note_change(counter);
}

void
wf_counters_publish(struct wharf_loop *loop)
{
	LIST_EACH(link, &loop->changed_counters) {
		struct wharf_counter *counter = OWNER(link, struct wharf_counter, changed_link);

		wf_list_remove(link);
		/* These pair with load(), which sees every success from before a failure. */
		atomic_store_explicit(&counter->successes, counter->count.successes,
				      memory_order_release);
		atomic_store_explicit(&counter->failures, counter->count.failures,
				      memory_order_release);
		wf_waitable_changed(&counter->waitable);
	}
}

static struct wharf_count
load(const struct wharf_counter *counter)
{
	struct wharf_count count;

	count.failures = atomic_load_explicit(&counter->failures, memory_order_acquire);
	count.successes = atomic_load_explicit(&counter->successes, memory_order_acquire);
	return count;
}

static bool
satisfies(struct wharf_count count, const struct condition *condition)
{
	const struct wharf_count *mark = &condition->count;

	if (condition->any_change)
		return count.successes != mark->successes || count.failures != mark->failures;
	return count.successes >= mark->successes || count.failures > mark->failures;
}

static bool
is_met(struct interest *interest)
{
	return satisfies(load(counter_of(interest->waitable)), &interest->condition);
}

/* The next report is of a change from this count. */
static bool
confirm(struct interest *interest)
{
	struct wharf_count count = load(counter_of(interest->waitable));
	bool changed = satisfies(count, &interest->condition);

	interest->condition.count = count;
	return changed;
}

static void
close_waitable(struct waitable *waitable)
{
	wharf_counter_close(counter_of(waitable));
}

static int
attach(struct wharf_loop *loop, void *argument)
{
	struct wharf_counter *counter = argument;

	wf_list_insert_before(&loop->waitables, &counter->waitable.link);
	return 0;
}

int
wharf_counter_open(struct wharf_loop *loop, const struct wharf_counter_options *options,
		   struct wharf_counter **counter)
{
	static const struct waitable_ops ops = {
		.is_met = is_met, .confirm = confirm, .close = close_waitable};
	struct wharf_counter_options settings;
	struct wharf_counter *made;

	WF_REQUIRE(loop);
	WF_REQUIRE(counter);
	if (wf_sized_in(&settings, sizeof(settings), options) < 0)
		return -EINVAL;
	made = wf_zalloc_aligned(sizeof(*made));
	if (made == NULL)
		return wf_fail_memory();
	wf_waitable_init(&made->waitable, &ops, loop);
	made->context = settings.context;
	wf_list_init(&made->changed_link);
	*counter = made;
	return wf_loop_call(loop, attach, made);
}

static int
detach(struct wharf_loop *loop, void *argument)
{
	struct wharf_counter *counter = argument;

	RTE_SET_USED(loop);
	if (counter->users > 0)
		return wf_fail(EBUSY,
			       "an endpoint or a region still uses the counter: close that first");
	wf_list_remove(&counter->changed_link);
	wf_list_remove(&counter->waitable.link);
	return 0;
}

int
wharf_counter_close(struct wharf_counter *counter)
{
	WF_REQUIRE_OR_DONE(counter);
	if (wf_loop_call(counter->waitable.loop, detach, counter) < 0)
		return -EBUSY;
	wf_sets_forget(&counter->waitable);
	wf_waitable_free(&counter->waitable);
	free(counter);
	return 0;
}

int
wharf_counter_read(struct wharf_counter *counter, struct wharf_count *count)
{
	WF_REQUIRE(counter);
	WF_REQUIRE(count);
	wf_loop_attend(counter->waitable.loop, &(struct rest){0});
	*count = load(counter);
	return 0;
}

struct change {
	struct wharf_counter *counter;
	struct wharf_count count;
	bool adds;
};

static uint64_t
changed(uint64_t old, uint64_t given, bool adds)
{
	if (adds)
		return old + given;
	return given == WHARF_COUNT_UNCHANGED ? old : given;
}

static int
apply(struct wharf_loop *loop, void *argument)
{
	const struct change *change = argument;
	struct wharf_count *count = &change->counter->count;

	RTE_SET_USED(loop);
	count->successes = changed(count->successes, change->count.successes, change->adds);
	count->failures = changed(count->failures, change->count.failures, change->adds);
	note_change(change->counter);
	return 0;
}

int
wharf_counter_add(struct wharf_counter *counter, struct wharf_count count)
{
	WF_REQUIRE(counter);
	return wf_loop_call(counter->waitable.loop, apply, &(struct change){counter, count, true});
}

int
wharf_counter_set(struct wharf_counter *counter, struct wharf_count count)
{
	WF_REQUIRE(counter);
	return wf_loop_call(counter->waitable.loop, apply, &(struct change){counter, count, false});
}

static int
attempt(struct wait *wait, struct rest *rest)
{
	const struct interest *interest = &OWNER(wait, struct waitable_wait, wait)->interest;
	struct wharf_count count;

	wf_loop_attend(interest->waitable->loop, rest);
	count = load(counter_of(interest->waitable));
	if (!satisfies(count, &interest->condition))
		return 0;
	if (count.successes >= interest->condition.count.successes)
		return 1;
	return wf_fail(EIO,
		       "a request that the counter counts has failed: its completion says why");
}

int
wharf_counter_wait(struct wharf_counter *counter, uint64_t successes, uint64_t failures,
		   uint64_t timeout_us)
{
	struct waitable_wait wait = {
		.wait.attempt = attempt,
		.wait.timed_out =
			"the counter fell short at the timeout: wait again, or for longer",
		.interest.condition.count = {successes, failures},
	};
	int result;

	WF_REQUIRE(counter);
	wait.interest.waitable = &counter->waitable;
	result = wf_wait_for_waitable(&wait, timeout_us);
	return RTE_MIN(result, 0);
}

int
wharf_counter_arm(struct wharf_counter *counter, uint64_t successes, uint64_t failures)
{
	WF_REQUIRE(counter);
	return wf_waitable_arm(&counter->waitable,
			       (struct condition){.count = {successes, failures}});
}

int
wharf_counter_fd(struct wharf_counter *counter)
{
	WF_REQUIRE(counter);
	return wf_descriptor_get(&counter->waitable.descriptor, &counter->waitable.lock);
}

int
wharf_counter_interrupt(struct wharf_counter *counter)
{
	WF_REQUIRE(counter);
	wf_waiters_interrupt(&counter->waitable.waiters);
	return 0;
}

void *
wharf_counter_context(const struct wharf_counter *counter)
{
	return counter->context;
}
