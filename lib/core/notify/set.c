/*
 * A member is armed, or has fired, or has been reported and is armed again by the next poll. So
 * a poll touches only members that have had something, and one that finds nothing leaves all armed.
 *
 * Locks are taken in this order: `membership`, the set's `lock`, a loop's, a waitable's, and
 * the set's `fired_lock`.
 */
#include "core/notify/set.h"

#include <wharf/dpdk.h>
#include <wharf/wait.h>

#include "base/error.h"
#include "base/sized.h"
#include "core/notify/arming.h"
#include "core/notify/wait.h"

_Static_assert(sizeof(struct wharf_member) == 32, "its size is part of the ABI");

/* A loop that members belong to. */
struct home {
	struct list link;
	struct wharf_loop *loop;
	uint32_t members;
};

struct member {
	struct wharf_member given;
	struct wharf_set *set;
	struct home *home;
	struct interest interest;
	struct list set_link;
	struct list waitable_link;
	struct list state_link; /* Among the fired, or the reported. */
};

struct wharf_set {
	void *context;
	struct waiters waiters;

	struct lock lock; /* Callers hold it, but never while they sleep. */
	struct list members;
	struct list homes;
	struct list reported;
	unsigned int blocked; /* Threads, which count for each of its homes too. */

	struct lock fired_lock; /* Runners take it too. */
	struct list fired;
	struct descriptor descriptor;
	bool armed;
};

/* Lets a set and one of its members be closed at the same time. It guards `waitable_link`. */
static pthread_mutex_t membership = PTHREAD_MUTEX_INITIALIZER;

/* With `fired_lock`. Returns whether a member has fired. */
static bool
update_descriptor(struct wharf_set *set)
{
	bool any = !wf_list_empty(&set->fired);

	if (any && set->armed) {
		set->armed = false;
		wf_descriptor_set(&set->descriptor, true);
	}
	return any;
}

static void
fire(struct interest *interest)
{
	struct member *member = OWNER(interest, struct member, interest);
	struct wharf_set *set = member->set;

	wf_lock(&set->fired_lock);
	wf_list_insert_before(&set->fired, &member->state_link);
	update_descriptor(set);
	wf_unlock(&set->fired_lock);
}

int
wharf_set_open(const struct wharf_set_options *options, struct wharf_set **set)
{
	struct wharf_set_options settings;
	struct wharf_set *made;
	int error;

	WF_REQUIRE(set);
	error = wf_sized_in(&settings, sizeof(settings), options);
	/* The clock is EAL's. */
	if (error == 0)
		error = wharf_eal_start(NULL);
	if (error < 0)
		return error;
	made = calloc(1, sizeof(*made));
	if (made == NULL)
		return wf_fail_memory();
	made->context = settings.context;
	wf_list_init(&made->members);
	wf_list_init(&made->homes);
	wf_list_init(&made->reported);
	wf_list_init(&made->fired);
	*set = made;
	return 0;
}

/* The caller holds `membership`. */
static void
expel(struct member *member)
{
	struct wharf_set *set = member->set;

	wf_lock(&set->lock);
	wf_interest_remove(&member->interest);
	wf_lock(&set->fired_lock);
	wf_list_remove(&member->state_link);
	wf_unlock(&set->fired_lock);
	wf_list_remove(&member->set_link);
	wf_list_remove(&member->waitable_link);
	if (--member->home->members == 0) {
		wf_loop_rise(member->home->loop, set->blocked, &set->waiters.sleeper);
		wf_sleeper_evict(&set->waiters.sleeper);
		wf_list_remove(&member->home->link);
		free(member->home);
	}
	wf_unlock(&set->lock);
	free(member);
}

void
wf_sets_forget(struct waitable *waitable)
{
	pthread_mutex_lock(&membership);
	LIST_EACH(link, &waitable->memberships)
		expel(OWNER(link, struct member, waitable_link));
	pthread_mutex_unlock(&membership);
}

int
wharf_set_close(struct wharf_set *set)
{
	WF_REQUIRE_OR_DONE(set);
	pthread_mutex_lock(&membership);
	LIST_EACH(link, &set->members)
		expel(OWNER(link, struct member, set_link));
	pthread_mutex_unlock(&membership);
	wf_descriptor_close(&set->descriptor);
	wf_sleeper_free(&set->waiters.sleeper);
	free(set);
	return 0;
}

/* Fills in the waitable and the condition. */
static int
read_member(const struct wharf_member *given, struct interest *interest)
{
	if (given->reserved != 0)
		return wf_fail_reserved();
	if (given->kind < WHARF_MEMBER_CQ || given->kind > WHARF_MEMBER_EVENTS)
		return wf_fail(EINVAL, "the member's kind is %u: give a WHARF_MEMBER_* kind",
			       given->kind);
	if (given->cq == NULL)
		return wf_fail(EINVAL, "the member is NULL: set its `cq`, `counter` or `loop`");
	if (given->kind == WHARF_MEMBER_CQ) {
		interest->waitable = &given->cq->waitable;
		return wf_arming_read(given->flags, &interest->condition);
	}
	if (given->flags != 0)
		return wf_fail(EINVAL, "only a completion queue takes flags in a set: zero them");
	interest->condition.any_change = given->kind == WHARF_MEMBER_COUNTER;
	interest->waitable = given->kind == WHARF_MEMBER_COUNTER ?
				     wf_counter_waitable(given->counter) :
				     &given->loop->events.waitable;
	return 0;
}

static struct member *
find(const struct wharf_set *set, struct waitable *waitable)
{
	LIST_EACH(link, &waitable->memberships) {
		struct member *member = OWNER(link, struct member, waitable_link);

		if (member->set == set)
			return member;
	}
	return NULL;
}

/* NULL if there is no memory. */
static struct home *
home_for(struct wharf_set *set, struct wharf_loop *loop)
{
	struct home *home;

	LIST_EACH(link, &set->homes) {
		home = OWNER(link, struct home, link);
		if (home->loop == loop)
			return home;
	}
	home = calloc(1, sizeof(*home));
	if (home != NULL) {
		home->loop = loop;
		atomic_fetch_add(&loop->blocked, set->blocked);
		wf_list_insert_before(&set->homes, &home->link);
	}
	return home;
}

/* The caller holds `membership` and the set's lock. */
static int
admit(struct wharf_set *set, const struct wharf_member *given, const struct interest *interest)
{
	struct member *member;
	struct home *home;

	if (find(set, interest->waitable) != NULL)
		return wf_fail(EEXIST, "the set has that member already: remove it first");
	member = malloc(sizeof(*member));
	home = member == NULL ? NULL : home_for(set, interest->waitable->loop);
	if (home == NULL) {
		free(member);
		return wf_fail_memory();
	}
	home->members++;
	*member = (struct member){.given = *given, .set = set, .home = home, .interest = *interest};
	wf_list_insert_before(&set->members, &member->set_link);
	wf_list_insert_before(&interest->waitable->memberships, &member->waitable_link);
	wf_list_init(&member->state_link);
	wf_interest_add(&member->interest);
	wf_interest_arm(&member->interest);
	/* Those who sleep may now have another loop to run. */
	if (home->members == 1)
		wf_waiters_wake(&set->waiters);
	return 0;
}

int
wharf_set_add(struct wharf_set *set, const struct wharf_member *member)
{
	struct interest interest = {.fire = fire};
	int result;

	WF_REQUIRE(set);
	WF_REQUIRE(member);
	if (read_member(member, &interest) < 0)
		return -EINVAL;
	interest.waiters = &set->waiters;
	pthread_mutex_lock(&membership);
	wf_lock(&set->lock);
	result = admit(set, member, &interest);
	wf_unlock(&set->lock);
	pthread_mutex_unlock(&membership);
	return result;
}

int
wharf_set_remove(struct wharf_set *set, const struct wharf_member *member)
{
	struct interest interest = {0};
	struct member *found;
	int result = 0;

	WF_REQUIRE(set);
	WF_REQUIRE(member);
	if (read_member(member, &interest) < 0)
		return -EINVAL;
	pthread_mutex_lock(&membership);
	found = find(set, interest.waitable);
	if (found != NULL)
		expel(found);
	else
		result = wf_fail(ENOENT, "the set does not have that member: add it first");
	pthread_mutex_unlock(&membership);
	return result;
}

/* Those that are still ready fire at once, and so go behind the ones that have not had a turn. */
static void
arm_reported(struct wharf_set *set)
{
	LIST_EACH(link, &set->reported) {
		wf_list_remove(link);
		wf_interest_arm(&OWNER(link, struct member, state_link)->interest);
	}
}

/* Moves the first member that has fired to the reported. NULL if there is none. */
static struct member *
next_fired(struct wharf_set *set)
{
	struct member *member = NULL;

	wf_lock(&set->fired_lock);
	if (!wf_list_empty(&set->fired)) {
		member = LIST_FRONT(&set->fired, struct member, state_link);
		wf_list_move_to_back(&set->reported, &member->state_link);
	}
	wf_unlock(&set->fired_lock);
	return member;
}

struct set_wait {
	struct wait wait;
	struct wharf_set *set;
	struct wharf_member *ready;
	unsigned int count;
};

static int
attempt(struct wait *wait, struct rest *rest)
{
	const struct set_wait *ours = OWNER(wait, struct set_wait, wait);
	struct wharf_set *set = ours->set;
	unsigned int found = 0;
	struct member *member;

	wf_lock(&set->lock);
	wait->spins = false;
	LIST_EACH(link, &set->homes) {
		struct wharf_loop *loop = OWNER(link, struct home, link)->loop;

		wf_loop_attend(loop, rest);
		wait->spins |= (loop->flags & WHARF_LOOP_SPIN) != 0;
	}
	do {
		arm_reported(set);
		while (found < ours->count && (member = next_fired(set)) != NULL) {
			if (member->interest.waitable->ops->confirm(&member->interest))
				ours->ready[found++] = member->given;
		}
	} while (found == 0 && !wf_list_empty(&set->reported));
	wf_unlock(&set->lock);
	return (int)found;
}

int
wharf_set_poll(struct wharf_set *set, struct wharf_member *ready, unsigned int count)
{
	struct set_wait wait = {.set = set, .ready = ready, .count = count};

	WF_REQUIRE(set);
	WF_REQUIRE(ready);
	return attempt(&wait.wait, &(struct rest){0});
}

static void
settle(struct wait *wait, struct rest *rest)
{
	struct wharf_set *set = OWNER(wait, struct set_wait, wait)->set;

	wf_lock(&set->lock);
	set->blocked += !wait->settled;
	LIST_EACH(link, &set->homes) {
		struct wharf_loop *loop = OWNER(link, struct home, link)->loop;

		atomic_fetch_add(&loop->blocked, !wait->settled);
		wf_loop_settle(loop, wait, rest);
	}
	wf_unlock(&set->lock);
}

static void
rise(struct wait *wait)
{
	struct wharf_set *set = OWNER(wait, struct set_wait, wait)->set;

	wf_lock(&set->lock);
	set->blocked--;
	LIST_EACH(link, &set->homes)
		wf_loop_rise(OWNER(link, struct home, link)->loop, 1, wait->sleeper);
	wf_unlock(&set->lock);
}

int
wharf_set_wait(struct wharf_set *set, struct wharf_member *ready, unsigned int count,
	       uint64_t timeout_us)
{
	struct set_wait wait = {
		.wait.attempt = attempt,
		.wait.settle = settle,
		.wait.rise = rise,
		.wait.timed_out = "no member was ready by the timeout: wait again, or for longer",
		.set = set,
		.ready = ready,
		.count = count,
	};

	WF_REQUIRE(set);
	WF_REQUIRE(ready);
	if (count == 0)
		return wf_fail(EINVAL, "`count` is 0: make room for at least one member");
	wait.wait.waiters = &set->waiters;
	return wf_wait(&wait.wait, timeout_us);
}

int
wharf_set_arm(struct wharf_set *set)
{
	bool fired;

	WF_REQUIRE(set);
	wf_lock(&set->lock);
	/* The program may have emptied those that fired without asking the set. */
	while (next_fired(set) != NULL)
		continue;
	arm_reported(set);
	wf_lock(&set->fired_lock);
	wf_descriptor_set(&set->descriptor, false);
	set->armed = true;
	fired = update_descriptor(set);
	wf_unlock(&set->fired_lock);
	if (!fired) {
		LIST_EACH(link, &set->homes)
			wf_loop_leave(OWNER(link, struct home, link)->loop);
	}
	wf_unlock(&set->lock);
	return fired;
}

int
wharf_set_fd(struct wharf_set *set)
{
	WF_REQUIRE(set);
	return wf_descriptor_get(&set->descriptor, &set->fired_lock);
}

int
wharf_set_interrupt(struct wharf_set *set)
{
	WF_REQUIRE(set);
	wf_waiters_interrupt(&set->waiters);
	return 0;
}

void *
wharf_set_context(const struct wharf_set *set)
{
	return set->context;
}
