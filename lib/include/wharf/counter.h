/*
 * A counter counts the requests that end, of the classes that endpoints' options give it,
 * whether or not they are signalled. It belongs to a loop.
 */
#ifndef WHARF_COUNTER_H
#define WHARF_COUNTER_H

#include <wharf/base.h>

#ifdef __cplusplus
extern "C" {
#endif

struct wharf_counter_options {
	size_t size;
	void *context;
};

/** For wharf_counter_set(): leave this one of the two as it is. */
#define WHARF_COUNT_UNCHANGED UINT64_MAX

struct wharf_count {
	uint64_t successes;
	uint64_t failures;
};

/**
 * Opens a counter, at zero.
 *
 * Threads: control.
 * Errors: the usual.
 */
WHARF_API int wharf_counter_open(struct wharf_loop *loop,
				 const struct wharf_counter_options *options,
				 struct wharf_counter **counter);

/**
 * Closes a counter. NULL is allowed.
 *
 * Threads: last.
 * Errors: -EBUSY: an endpoint or a region uses it.
 */
WHARF_API int wharf_counter_close(struct wharf_counter *counter);

/**
 * Runs a turn of an inline loop, and reads the counter. What it has counted is in memory. On an
 * lcore, a completion may show a little before its count.
 *
 * Threads: fast.
 * Errors: the usual.
 */
WHARF_API int wharf_counter_read(struct wharf_counter *counter, struct wharf_count *count);

/**
 * Adds to both numbers, and wakes those who wait for the new count.
 *
 * Threads: control.
 * Errors: the usual.
 */
WHARF_API int wharf_counter_add(struct wharf_counter *counter, struct wharf_count count);

/**
 * Replaces both numbers, less any that is WHARF_COUNT_UNCHANGED, and wakes those who wait for the
 * new count.
 *
 * Threads: control.
 * Errors: the usual.
 */
WHARF_API int wharf_counter_set(struct wharf_counter *counter, struct wharf_count count);

/**
 * Waits until there are at least `successes`, and returns 0.
 *
 * Threads: waits.
 * Errors: -EIO: there are not, and there are more than `failures`. -ETIMEDOUT. -EINTR: see
 * wharf_counter_interrupt().
 */
WHARF_API int wharf_counter_wait(struct wharf_counter *counter, uint64_t successes,
				 uint64_t failures, uint64_t timeout_us);

/**
 * Arms the counter's descriptor (see wharf/wait.h) to fire when there are at least `successes`, or
 * more than `failures`. Returns 1 if it has fired already, and otherwise 0.
 *
 * Threads: control.
 * Errors: the usual.
 */
WHARF_API int wharf_counter_arm(struct wharf_counter *counter, uint64_t successes,
				uint64_t failures);

/**
 * Returns the counter's descriptor, which the first call makes.
 *
 * Threads: control.
 * Errors: -EMFILE: too many files are open.
 */
WHARF_API int wharf_counter_fd(struct wharf_counter *counter);

/**
 * Makes each wharf_counter_wait() that is waiting return -EINTR, or if there is none, the next that
 * would wait.
 *
 * Threads: signal.
 * Errors: the usual.
 */
WHARF_API int wharf_counter_interrupt(struct wharf_counter *counter);

/**
 * The pointer from the counter's options.
 *
 * Threads: any.
 * Errors: none.
 */
WHARF_API void *wharf_counter_context(const struct wharf_counter *counter);

#ifdef __cplusplus
}
#endif

#endif
