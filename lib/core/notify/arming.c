#include "core/notify/arming.h"

#include <inttypes.h>

#include <wharf/wait.h>

#include "base/error.h"
#include "base/ring.h"
#include "base/sized.h"
#include "core/notify/wait.h"

static struct wharf_cq *
cq_of(struct waitable *waitable)
{
	return OWNER(waitable, struct wharf_cq, waitable);
}

/* For the runner, which alone writes the ring. */
static uint32_t
ring_head(const struct wharf_cq *cq)
{
	return cq->ring->prod.tail;
}

/* A poll may be moving it. The worst that an old value does is to wake somebody for nothing. */
static uint32_t
ring_tail(const struct wharf_cq *cq)
{
	return __atomic_load_n(&cq->ring->cons.tail, __ATOMIC_RELAXED);
}

static bool
any_is_urgent(const struct wharf_cq *cq, uint32_t from, uint32_t to)
{
	const struct wharf_completion *slots = (const void *)(cq->ring + 1);

	for (; from != to; from++) {
		const struct wharf_completion *completion = &slots[from & cq->ring->mask];

		if (completion->status != WHARF_STATUS_OK ||
		    (completion->flags & WHARF_COMPLETION_SOLICITED))
			return true;
	}
	return false;
}

/* What comes next may be urgent, and must wait outside until the program polls. */
static bool
is_out_of_spares(const struct slots *slots)
{
	return slots->spares_filled - slots->spares_polled == slots->spares;
}

/* If it has not, the timer will have this asked again. */
static bool
period_has_passed(struct wharf_cq *cq, struct interest *interest)
{
	uint64_t now = wf_loop_clock(cq->loop);
	uint64_t due;

	interest->waiting_since = RTE_MIN(interest->waiting_since, now);
	if (cq->moderation_period_us == 0)
		return false;
	due = interest->waiting_since + wf_microseconds(cq->moderation_period_us);
	if (due > now)
		wf_timers_no_later(&cq->loop->timers, &cq->moderation_timer, due);
	return due <= now;
}

static bool
is_met(struct interest *interest)
{
	struct wharf_cq *cq = cq_of(interest->waitable);
	bool moderated = interest->condition.moderated &&
			 (cq->moderation_count != 0 || cq->moderation_period_us != 0);
	uint32_t head = ring_head(cq);
	uint32_t tail = ring_tail(cq);
	uint32_t unexamined = interest->examined;

	/* Start afresh at arming, and when polls have taken all that was being held back. */
	if (!interest->armed || (int32_t)(tail - unexamined) >= 0) {
		unexamined = tail;
		interest->waiting_since = NEVER;
	}
	interest->examined = head;
	if (head == tail)
		return false;
	if ((!moderated && !interest->condition.solicited) || is_out_of_spares(&cq->slots) ||
	    any_is_urgent(cq, unexamined, head))
		return true;
	if (interest->condition.solicited)
		return false;
	return (cq->moderation_count != 0 && head - tail >= cq->moderation_count) ||
	       period_has_passed(cq, interest);
}

static bool
confirm(struct interest *interest)
{
	return !wf_ring_looks_empty(cq_of(interest->waitable)->ring);
}

static void
close_waitable(struct waitable *waitable)
{
	wharf_cq_close(cq_of(waitable));
}

static void
expire(struct timer *timer)
{
	struct wharf_cq *cq = OWNER(timer, struct wharf_cq, moderation_timer);

	wf_timers_set(&cq->loop->timers, timer, NEVER);
	wf_waitable_changed(&cq->waitable);
}

void
wf_arming_init(struct wharf_cq *cq, const struct wharf_cq_options *settings)
{
	static const struct waitable_ops ops = {
		.is_met = is_met, .confirm = confirm, .close = close_waitable};

	wf_waitable_init(&cq->waitable, &ops, cq->loop);
	cq->moderation_count = settings->moderation_count;
	cq->moderation_period_us = settings->moderation_period_us;
	cq->moderation_timer.expire = expire;
}

int
wf_arming_read(uint32_t flags, struct condition *condition)
{
	if ((flags & ~WHARF_ARM_SOLICITED) != 0)
		return wf_fail(EINVAL, "the flags, %#x, are not all WHARF_ARM_* flags", flags);
	*condition = (struct condition){.solicited = flags != 0, .moderated = true};
	return 0;
}

int
wharf_cq_arm(struct wharf_cq *cq, uint32_t flags)
{
	struct condition condition;

	WF_REQUIRE(cq);
	if (wf_arming_read(flags, &condition) < 0)
		return -EINVAL;
	return wf_waitable_arm(&cq->waitable, condition);
}

int
wharf_cq_fd(struct wharf_cq *cq)
{
	WF_REQUIRE(cq);
	return wf_descriptor_get(&cq->waitable.descriptor, &cq->waitable.lock);
}

int
wf_moderation_check(uint64_t count, uint32_t depth)
{
	if (count > depth)
		return wf_fail(EINVAL,
			       "a moderation count of %" PRIu64
			       " is never reached: give at most the queue's depth, %u",
			       count, depth);
	return 0;
}

struct moderation {
	struct wharf_cq *cq;
	uint64_t count;
	uint64_t period_us;
};

static int
moderate(struct wharf_loop *loop, void *argument)
{
	const struct moderation *moderation = argument;
	struct wharf_cq *cq = moderation->cq;

	RTE_SET_USED(loop);
	cq->moderation_count = moderation->count;
	cq->moderation_period_us = moderation->period_us;
	wf_waitable_changed(&cq->waitable);
	return 0;
}

int
wharf_cq_moderate(struct wharf_cq *cq, uint64_t count, uint64_t period_us)
{
	WF_REQUIRE(cq);
	if (wf_moderation_check(count, cq->depth) < 0)
		return -EINVAL;
	return wf_loop_call(cq->loop, moderate, &(struct moderation){cq, count, period_us});
}

struct query {
	struct wharf_cq *cq;
	struct wharf_cq_options options;
	struct wharf_cq_info info;
};

static int
describe(struct wharf_loop *loop, void *argument)
{
	struct query *query = argument;
	struct wharf_cq *cq = query->cq;
	const struct interest *own = &cq->waitable.own;

	wf_cqs_publish(loop);
	query->options.context = cq->context;
	query->options.depth = cq->depth;
	query->options.moderation_count = cq->moderation_count;
	query->options.moderation_period_us = cq->moderation_period_us;
	query->info.head = ring_head(cq) + cq->bypassed;
	query->info.tail = ring_tail(cq) + cq->bypassed;
	wf_lock(&cq->waitable.lock);
	query->info.armed = own->armed;
	query->info.arm_flags = own->armed && own->condition.solicited ? WHARF_ARM_SOLICITED : 0;
	wf_unlock(&cq->waitable.lock);
	return 0;
}

int
wharf_cq_query(struct wharf_cq *cq, struct wharf_cq_options *options, struct wharf_cq_info *info)
{
	struct query query = {.cq = cq};

	WF_REQUIRE(cq);
	wf_loop_call(cq->loop, describe, &query);
	if (options != NULL && wf_sized_out(options, &query.options, sizeof(query.options)) < 0)
		return -EINVAL;
	return info == NULL ? 0 : wf_sized_out(info, &query.info, sizeof(query.info));
}

struct cq_wait {
	struct waitable_wait base;
	struct wharf_completion *completions;
	unsigned int count;
};

static int
attempt(struct wait *wait, struct rest *rest)
{
	const struct cq_wait *ours = OWNER(wait, struct cq_wait, base.wait);

	return wf_cq_poll(cq_of(ours->base.interest.waitable), ours->completions, ours->count,
			  rest);
}

int
wharf_cq_wait(struct wharf_cq *cq, struct wharf_completion *completions, unsigned int count,
	      uint64_t timeout_us)
{
	struct cq_wait wait = {
		.base.wait.attempt = attempt,
		.base.wait.timed_out =
			"nothing completed before the timeout: wait again, or for longer",
		.completions = completions,
		.count = count,
	};

	WF_REQUIRE(cq);
	WF_REQUIRE(completions);
	if (count == 0)
		return wf_fail(EINVAL, "`count` is 0: make room for at least one completion");
	wait.base.interest.waitable = &cq->waitable;
	return wf_wait_for_waitable(&wait.base, timeout_us);
}

int
wharf_cq_interrupt(struct wharf_cq *cq)
{
	WF_REQUIRE(cq);
	wf_waiters_interrupt(&cq->waitable.waiters);
	return 0;
}
