/*
 * Sleeping until there is something to do. There are three ways, and they can be mixed:
 *
 *   - Block on one thing: wharf_cq_wait(), wharf_counter_wait(), wharf_event_wait().
 *   - Block on many: put them in a set, and call wharf_set_wait().
 *   - Sleep in the program's own poll() or epoll_wait(), on a descriptor that was armed:
 *
 *	for (;;) {
 *		while (wharf_cq_poll(cq, completions, 16) > 0)
 *			...
 *		if (wharf_cq_arm(cq, 0) == 0)
 *			poll(&(struct pollfd){wharf_cq_fd(cq), POLLIN}, 1, -1);
 *	}
 *
 * Arming makes a descriptor unreadable. The arming fires once, and the descriptor is then readable
 * until the next. What is there already counts just as what comes later does, so nothing is missed
 * between a poll and arming: the arming fires at once, and the call returns 1 rather than 0.
 * A descriptor is its object's. Do not read, write or close it.
 *
 * While a thread sleeps, its loop is run by its lcore, by the background thread, or by the blocking
 * call itself. An inline loop with WHARF_LOOP_MANUAL has only the last, so its descriptors fire
 * only while some call runs it.
 */
#ifndef WHARF_WAIT_H
#define WHARF_WAIT_H

#include <wharf/cq.h>

#ifdef __cplusplus
extern "C" {
#endif

/*
 * A set says which of its members are ready. They may be of any loops and devices, and may be in
 * other sets. They need no arming, and their own descriptors are not affected. Closing a member
 * takes it out. The cost of a call follows the set's loops and its ready members, not the rest.
 */
struct wharf_set;

enum wharf_member_kind {
	/** Ready while it has a completion, subject to `flags` and to moderation. */
	WHARF_MEMBER_CQ = 1,
	/** Ready when it differs from when the set last reported it, or at first from zero. */
	WHARF_MEMBER_COUNTER,
	/** Ready while the loop has an event. */
	WHARF_MEMBER_EVENTS,
};

/** 32 bytes. */
struct wharf_member {
	uint32_t kind;	/**< enum wharf_member_kind */
	uint32_t flags; /**< WHARF_ARM_*, for a completion queue. */
	union {
		struct wharf_cq *cq;
		struct wharf_counter *counter;
		struct wharf_loop *loop;
	};
	void *context;
	uint64_t reserved; /**< Zero. */
};

struct wharf_set_options {
	size_t size;
	void *context;
};

/**
 * Opens an empty set. Like a device, it starts a private EAL if there is none.
 *
 * Threads: control.
 * Errors: those of wharf_eal_start().
 */
WHARF_API int wharf_set_open(const struct wharf_set_options *options, struct wharf_set **set);

/**
 * Closes a set, and none of its members. NULL is allowed.
 *
 * Threads: last.
 * Errors: the usual.
 */
WHARF_API int wharf_set_close(struct wharf_set *set);

/**
 * Adds a member, even while threads wait.
 *
 * Threads: control.
 * Errors: -EEXIST: the set has it. -EINVAL: a field of `member` is wrong.
 */
WHARF_API int wharf_set_add(struct wharf_set *set, const struct wharf_member *member);

/**
 * Takes out the member with that kind and object.
 *
 * Threads: control.
 * Errors: -ENOENT: the set does not have it. -EINVAL: a field of `member` is wrong.
 */
WHARF_API int wharf_set_remove(struct wharf_set *set, const struct wharf_member *member);

/**
 * Runs a turn of each member's inline loop, and gives up to `count` members that are ready, as they
 * were added. Returns how many. When more are ready, they take turns.
 *
 * Threads: control.
 * Errors: the usual.
 */
WHARF_API int wharf_set_poll(struct wharf_set *set, struct wharf_member *ready, unsigned int count);

/**
 * Polls until a member is ready, sleeping when idle. Returns how many. Several threads may be told
 * of one member.
 *
 * Threads: waits.
 * Errors: -ETIMEDOUT. -EINTR: see wharf_set_interrupt(). -EINVAL: `count` is 0.
 */
WHARF_API int wharf_set_wait(struct wharf_set *set, struct wharf_member *ready, unsigned int count,
			     uint64_t timeout_us);

/**
 * Arms the set's descriptor to fire when any member is ready. Returns 1 if it has fired already,
 * and otherwise 0.
 *
 * Threads: control.
 * Errors: the usual.
 */
WHARF_API int wharf_set_arm(struct wharf_set *set);

/**
 * Returns the set's descriptor, which the first call makes.
 *
 * Threads: control.
 * Errors: -EMFILE: too many files are open.
 */
WHARF_API int wharf_set_fd(struct wharf_set *set);

/**
 * Makes each wharf_set_wait() that is waiting return -EINTR, or if there is none, the next that
 * would wait.
 *
 * Threads: signal.
 * Errors: the usual.
 */
WHARF_API int wharf_set_interrupt(struct wharf_set *set);

/**
 * The pointer from the set's options.
 *
 * Threads: any.
 * Errors: none.
 */
WHARF_API void *wharf_set_context(const struct wharf_set *set);

#ifdef __cplusplus
}
#endif

#endif
