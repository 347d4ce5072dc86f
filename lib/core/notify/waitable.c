#include "core/notify/waitable.h"

#include <sys/eventfd.h>
#include <unistd.h>

#include "core/cq.h"
#include "core/notify/wait.h"

void
wf_descriptor_set(struct descriptor *descriptor, bool readable)
{
	eventfd_t count;

	if (descriptor->open && readable && !descriptor->readable)
		eventfd_write(descriptor->fd, 1);
	else if (descriptor->open && !readable && descriptor->readable)
		eventfd_read(descriptor->fd, &count);
	descriptor->readable = readable;
}

int
wf_descriptor_get(struct descriptor *descriptor, struct lock *lock)
{
	int result;

	wf_lock(lock);
	if (!descriptor->open) {
		descriptor->fd = eventfd(descriptor->readable, EFD_CLOEXEC | EFD_NONBLOCK);
		descriptor->open = descriptor->fd >= 0;
	}
	result = descriptor->open ? descriptor->fd : -errno;
	wf_unlock(lock);
	return result < 0 ? wf_fail_descriptor(-result) : result;
}

void
wf_descriptor_close(struct descriptor *descriptor)
{
	if (descriptor->open)
		close(descriptor->fd);
}

static void
make_readable(struct interest *interest)
{
	wf_descriptor_set(&interest->waitable->descriptor, true);
}

void
wf_waitable_init(struct waitable *waitable, const struct waitable_ops *ops, struct wharf_loop *loop)
{
	waitable->ops = ops;
	waitable->loop = loop;
	waitable->own = (struct interest){.waitable = waitable, .fire = make_readable};
	wf_list_init(&waitable->interests);
	wf_list_init(&waitable->memberships);
	wf_interest_add(&waitable->own);
}

void
wf_waitable_free(struct waitable *waitable)
{
	wf_descriptor_close(&waitable->descriptor);
	wf_sleeper_free(&waitable->waiters.sleeper);
}

static void
set_armed(struct interest *interest, bool armed)
{
	atomic_fetch_add_explicit(&interest->waitable->armed, armed - interest->armed,
				  memory_order_relaxed);
	interest->armed = armed;
}

static void
wake(const struct interest *interest)
{
	if (interest->waiters != NULL)
		wf_waiters_wake(interest->waiters);
}

static bool
fire_if_met(struct interest *interest)
{
	bool met = interest->waitable->ops->is_met(interest);

	set_armed(interest, !met);
	if (!met)
		return false;
	if (interest->fire != NULL)
		interest->fire(interest);
	wake(interest);
	return true;
}

void
wf_waitable_tell_locked(struct waitable *waitable)
{
	LIST_EACH(link, &waitable->interests) {
		struct interest *interest = OWNER(link, struct interest, link);

		if (interest->armed)
			fire_if_met(interest);
	}
}

void
wf_waitable_tell(struct waitable *waitable)
{
	wf_lock(&waitable->lock);
	wf_waitable_tell_locked(waitable);
	wf_unlock(&waitable->lock);
}

static void
stir(struct waitable *waitable)
{
	wf_lock(&waitable->lock);
	LIST_EACH(link, &waitable->interests)
		wake(OWNER(link, struct interest, link));
	wf_unlock(&waitable->lock);
}

void
wf_waitables_stir(struct wharf_loop *loop)
{
	stir(&loop->events.waitable);
	LIST_EACH(link, &loop->waitables)
		stir(OWNER(link, struct waitable, link));
}

void
wf_interest_add(struct interest *interest)
{
	wf_lock(&interest->waitable->lock);
	wf_list_insert_before(&interest->waitable->interests, &interest->link);
	wf_unlock(&interest->waitable->lock);
}

void
wf_interest_remove(struct interest *interest)
{
	wf_lock(&interest->waitable->lock);
	set_armed(interest, false);
	wf_list_remove(&interest->link);
	wf_unlock(&interest->waitable->lock);
}

static int
arm(struct wharf_loop *loop, void *argument)
{
	struct interest *interest = argument;
	bool fired;

	wf_cqs_publish(loop);
	wf_lock(&interest->waitable->lock);
	set_armed(interest, false);
	fired = fire_if_met(interest);
	wf_unlock(&interest->waitable->lock);
	return fired;
}

bool
wf_interest_arm(struct interest *interest)
{
	return wf_loop_call(interest->waitable->loop, arm, interest) > 0;
}

bool
wf_waitable_arm(struct waitable *waitable, struct condition condition)
{
	/* Here rather than in the call, to spare an lcore the system call. */
	wf_lock(&waitable->lock);
	set_armed(&waitable->own, false);
	waitable->own.condition = condition;
	wf_descriptor_set(&waitable->descriptor, false);
	wf_unlock(&waitable->lock);
	if (wf_interest_arm(&waitable->own))
		return true;
	wf_loop_leave(waitable->loop);
	return false;
}
