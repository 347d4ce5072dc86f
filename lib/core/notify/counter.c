#include "core/notify/counter.h"

#include "base/error.h"
#include "base/memory.h"
#include "base/sized.h"
#include "core/loop.h"

struct wharf_counter {
	struct wharf_loop *loop;
	void *context;
	uint32_t endpoints;
	struct list link;
	_Atomic uint64_t successes;
	_Atomic uint64_t failures;
};

struct wharf_loop *
wf_counter_loop(const struct wharf_counter *counter)
{
	return counter->loop;
}

void
wf_counter_use(struct wharf_counter *counter, int change)
{
	counter->endpoints += change;
}

void
wf_counter_count(struct wharf_counter *counter, bool success)
{
	atomic_fetch_add(success ? &counter->successes : &counter->failures, 1);
}

static int
attach(struct wharf_loop *loop, void *counter)
{
	wf_list_insert_before(&loop->counters, &((struct wharf_counter *)counter)->link);
	return 0;
}

int
wharf_counter_open(struct wharf_loop *loop, const struct wharf_counter_options *options,
		   struct wharf_counter **counter)
{
	struct wharf_counter_options settings;
	struct wharf_counter *made;

	WF_REQUIRE(loop);
	WF_REQUIRE(counter);
	if (wf_sized_in(&settings, sizeof(settings), options) < 0)
		return -EINVAL;
	made = wf_zalloc_aligned(sizeof(*made));
	if (made == NULL)
		return wf_fail_memory();
	made->loop = loop;
	made->context = settings.context;
	*counter = made;
	return wf_loop_call(loop, attach, made);
}

static int
detach(struct wharf_loop *loop, void *argument)
{
	struct wharf_counter *counter = argument;

	RTE_SET_USED(loop);
	if (counter->endpoints > 0)
		return wf_fail(EBUSY, "an endpoint still uses the counter: close that first");
	wf_list_remove(&counter->link);
	return 0;
}

int
wharf_counter_close(struct wharf_counter *counter)
{
	WF_REQUIRE_OR_DONE(counter);
	if (wf_loop_call(counter->loop, detach, counter) < 0)
		return -EBUSY;
	free(counter);
	return 0;
}

void
wf_counters_close(struct wharf_loop *loop)
{
	LIST_EACH(link, &loop->counters)
		wharf_counter_close(OWNER(link, struct wharf_counter, link));
}

int
wharf_counter_read(struct wharf_counter *counter, struct wharf_count *count)
{
	WF_REQUIRE(counter);
	WF_REQUIRE(count);
	wharf_loop_poll(counter->loop);
	*count = (struct wharf_count){counter->successes, counter->failures};
	return 0;
}

int
wharf_counter_add(struct wharf_counter *counter, struct wharf_count count)
{
	WF_REQUIRE(counter);
	counter->successes += count.successes;
	counter->failures += count.failures;
	return 0;
}

int
wharf_counter_set(struct wharf_counter *counter, struct wharf_count count)
{
	WF_REQUIRE(counter);
	counter->successes = count.successes;
	counter->failures = count.failures;
	return 0;
}

void *
wharf_counter_context(const struct wharf_counter *counter)
{
	return counter->context;
}
