/*
 * A waitable is something to wait for: a completion queue, a counter or a loop's events.
 * An interest in it is a blocked thread's, a set's, or its own descriptor's.
 *
 * The loop's runner arms an interest, in a loop call, and it is the runner that changes the
 * waitable. So a change comes either before the arming, which sees it, or after, and sees the
 * arming. That is why no wake-up is lost, and why publishing needs no fence. Events come from any
 * thread, and take the waitable's lock instead.
 */
#ifndef WHARF_CORE_NOTIFY_WAITABLE_H
#define WHARF_CORE_NOTIFY_WAITABLE_H

#include <wharf/counter.h>

#include "base/list.h"
#include "base/sleeper.h"

struct waitable;

/* An eventfd, which is made when it is first asked for. Its owner's lock guards it. */
struct descriptor {
	int fd;
	bool open;
	bool readable;
};

/* The threads that are blocked on one waitable or set. */
struct waiters {
	struct event_count wakes;
	atomic_uint interrupts;
	atomic_uint interrupts_answered;
	/* One of them at a time has this, and may be a loop's sentry. */
	atomic_bool sleeper_taken;
	struct sleeper sleeper;
};

/* What an interest is in. A loop's events need nothing said. */
struct condition {
	/* Of a completion queue. */
	bool solicited;
	bool moderated;
	/* Of a counter: reaching `count`, or with `any_change`, differing from it. */
	bool any_change;
	struct wharf_count count;
};

/* Guarded by the waitable's lock. */
struct interest {
	struct list link;
	struct waitable *waitable;
	/* When it fires, it calls the one and wakes the other. Either may be NULL. */
	void (*fire)(struct interest *interest);
	struct waiters *waiters;
	struct condition condition;
	bool armed;
	/* A completion queue's notes, since the arming. */
	uint32_t examined;
	uint64_t waiting_since;
};

struct waitable_ops {
	/* For the runner, with the lock: is it time to fire? At arming, `armed` is false. */
	bool (*is_met)(struct interest *interest);
	/* For a set that is about to report an interest that fired: is there still reason to? */
	bool (*confirm)(struct interest *interest);
	void (*close)(struct waitable *waitable);
};

struct waitable {
	atomic_uint armed; /* Interests. */
	struct lock lock;  /* After the loop's. */
	const struct waitable_ops *ops;
	struct wharf_loop *loop;
	struct list link;
	struct list interests;
	struct list memberships; /* set.c's. */
	struct waiters waiters;
	struct descriptor descriptor;
	struct interest own; /* The descriptor's. */
};

void wf_descriptor_set(struct descriptor *descriptor, bool readable);
/* Takes the lock. */
int wf_descriptor_get(struct descriptor *descriptor, struct lock *lock);
void wf_descriptor_close(struct descriptor *descriptor);

void wf_waitable_init(struct waitable *waitable, const struct waitable_ops *ops,
		      struct wharf_loop *loop);
void wf_waitable_free(struct waitable *waitable);

/* Fires the interests whose time has come. The first is for a caller that has the lock. */
void wf_waitable_tell_locked(struct waitable *waitable);
void wf_waitable_tell(struct waitable *waitable);

/* For the runner. */
static inline void
wf_waitable_changed(struct waitable *waitable)
{
	if (unlikely(atomic_load_explicit(&waitable->armed, memory_order_relaxed) != 0))
		wf_waitable_tell(waitable);
}

/* With the loop's lock: its lcore or sentry has gone, so those who sleep must see who runs it. */
void wf_waitables_stir(struct wharf_loop *loop);

/* These are for callers, with neither lock. */

void wf_interest_add(struct interest *interest);
void wf_interest_remove(struct interest *interest);
/* Returns whether it fired at once. */
bool wf_interest_arm(struct interest *interest);
/* The same for the descriptor's interest, with a new condition. */
bool wf_waitable_arm(struct waitable *waitable, struct condition condition);

#endif
