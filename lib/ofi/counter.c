#include "ofi/objects.h"

/* A shared receive is counted only once something has looked at its completion. */
#define SHARED_LOOK_US 500

struct wharf_count
counter_read(struct counter *counter)
{
	struct domain *domain = counter->domain;
	struct wharf_count count = {0};

	if (domain->shared_count > 0) {
		domain_lock(domain);
		shared_drain(domain);
		domain_unlock(domain);
	}
	if (counter->core != NULL)
		wharf_counter_read(counter->core, &count);
	return count;
}

static uint64_t
read_successes(struct fid_cntr *fid)
{
	struct counter *counter = OBJECT(counter, fid);
	uint64_t successes = counter_read(counter).successes;
	bool changed = atomic_load_explicit(&counter->last_read, memory_order_relaxed) != successes;

	atomic_store_explicit(&counter->last_read, successes, memory_order_relaxed);
	poll_ended(changed);
	return successes;
}

static uint64_t
read_failures(struct fid_cntr *fid)
{
	struct counter *counter = OBJECT(counter, fid);
	uint64_t failures = counter_read(counter).failures;

	counter->failures_told = failures;
	return failures;
}

int
counter_need_core(struct counter *counter)
{
	struct domain *domain = counter->domain;
	int error;

	if (counter->core != NULL)
		return 0;
	domain_lock(domain);
	error = domain_start(domain, &domain->address);
	domain_unlock(domain);
	return error;
}

static int
change(struct fid_cntr *fid, int (*how)(struct wharf_counter *, struct wharf_count),
       uint64_t successes, uint64_t failures)
{
	struct counter *counter = OBJECT(counter, fid);

	return counter_need_core(counter) ?:
		       checked(how(counter->core, (struct wharf_count){successes, failures}));
}

static int
add_successes(struct fid_cntr *fid, uint64_t value)
{
	return change(fid, wharf_counter_add, value, 0);
}

static int
set_successes(struct fid_cntr *fid, uint64_t value)
{
	return change(fid, wharf_counter_set, value, WHARF_COUNT_UNCHANGED);
}

static int
add_failures(struct fid_cntr *fid, uint64_t value)
{
	OBJECT(counter, fid)->failures_told += value;
	return change(fid, wharf_counter_add, 0, value);
}

static int
set_failures(struct fid_cntr *fid, uint64_t value)
{
	OBJECT(counter, fid)->failures_told = value;
	return change(fid, wharf_counter_set, WHARF_COUNT_UNCHANGED, value);
}

/* A failure that the program has not been told of ends it too, since that may come just before. */
static int
wait_for(struct fid_cntr *fid, uint64_t successes, int timeout_ms)
{
	struct counter *counter = OBJECT(counter, fid);
	uint64_t deadline = deadline_in(timeout_ms);
	uint64_t failures = counter->failures_told;
	int error = bell_check_blocking(&counter->bell) ?: counter_need_core(counter);
	uint64_t left;

	if (error < 0)
		return error;
	do {
		left = time_left_us(deadline);
		if (counter->domain->shared_count > 0) {
			counter_read(counter);
			left = MIN(left, SHARED_LOOK_US);
		}
		error = wharf_counter_wait(counter->core, successes, failures, left);
	} while (error == -ETIMEDOUT && left > 0);
	if (error != -EIO)
		return error;
	read_failures(fid);
	return -FI_EAVAIL;
}

/* The bell's set says whether it has changed. */
static bool
has_news(struct bell *bell)
{
	counter_read(OWNER(bell, struct counter, bell));
	return false;
}

static int
counter_control(struct fid *fid, int command, void *argument)
{
	const struct bell *bell = &OBJECT(counter, fid)->bell;

	return bell_control(bell->kind, bell->descriptor, command, argument);
}

static int
counter_close(struct fid *fid)
{
	struct counter *counter = OBJECT(counter, fid);
	struct domain *domain = counter->domain;

	if (counter->users > 0)
		return refuse_busy("counter");
	domain_lock(domain);
	wf_list_remove(&counter->link);
	domain_unlock(domain);
	poll_sets_forget(domain, fid);
	bell_close(&counter->bell);
	wharf_counter_close(counter->core);
	domain->users--;
	free(counter);
	return 0;
}

int
counter_start(struct counter *counter)
{
	struct wharf_counter *core = counter->core;
	int error =
		core != NULL ? 0 : checked(wharf_counter_open(counter->domain->loop, NULL, &core));

	counter->core = core;
	return error ?:
		       bell_watch(&counter->bell,
				  (struct wharf_member){WHARF_MEMBER_COUNTER, .counter = core});
}

static struct fi_ops fid_ops =
	FID_OPS(.close = counter_close, .control = counter_control, ABSENT(fi_ops, bind));

static struct fi_ops_cntr counter_ops = {
	.size = sizeof(counter_ops),
	.read = read_successes,
	.readerr = read_failures,
	.add = add_successes,
	.set = set_successes,
	.wait = wait_for,
	.adderr = add_failures,
	.seterr = set_failures,
};

int
counter_open(struct fid_domain *fid, struct fi_cntr_attr *attr, struct fid_cntr **opened,
	     void *context)
{
	struct domain *domain = OBJECT(domain, fid);
	struct counter *counter;
	int error;

	attr = attr ?: &(struct fi_cntr_attr){0};
	if (attr->events != FI_CNTR_EVENTS_COMP)
		return refuse(FI_ENOSYS, "a counter counts completions: use FI_CNTR_EVENTS_COMP");
	if (attr->flags != 0)
		return refuse_flags(attr->flags);
	counter = calloc(1, sizeof(*counter));
	if (counter == NULL)
		return -FI_ENOMEM;
	counter->fid = (struct fid_cntr){{FI_CLASS_CNTR, context, &fid_ops}, &counter_ops};
	counter->domain = domain;
	error = bell_open(&counter->bell, attr->wait_obj, attr->wait_set, has_news);
	if (error < 0) {
		free(counter);
		return error;
	}
	domain->users++;
	domain_lock(domain);
	wf_list_insert_before(&domain->counters, &counter->link);
	error = domain->loop != NULL ? counter_start(counter) : 0;
	domain_unlock(domain);
	if (error < 0)
		counter_close(&counter->fid.fid);
	else
		*opened = &counter->fid;
	return error;
}
