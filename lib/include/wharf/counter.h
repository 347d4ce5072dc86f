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

WHARF_API int wharf_counter_open(struct wharf_loop *loop,
				 const struct wharf_counter_options *options,
				 struct wharf_counter **counter);

/** NULL is allowed. -EBUSY: an endpoint or a region uses it. */
WHARF_API int wharf_counter_close(struct wharf_counter *counter);

/**
 * Runs a turn of an inline loop, and reads the counter. What it has counted is in memory.
 * On an lcore, a completion may show a little before its count.
 */
WHARF_API int wharf_counter_read(struct wharf_counter *counter, struct wharf_count *count);

/** Each wakes those who wait for the new count. */
WHARF_API int wharf_counter_add(struct wharf_counter *counter, struct wharf_count count);
WHARF_API int wharf_counter_set(struct wharf_counter *counter, struct wharf_count count);

/**
 * Waits until there are at least `successes`.
 *
 * -EIO: there are not, and there are more than `failures`. -ETIMEDOUT: `timeout_us`, which may be
 * WHARF_FOREVER, has passed. -EINTR: it was interrupted.
 */
WHARF_API int wharf_counter_wait(struct wharf_counter *counter, uint64_t successes,
				 uint64_t failures, uint64_t timeout_us);

/**
 * As for a completion queue, in wharf/wait.h. The arming fires when there are at least
 * `successes`, or more than `failures`.
 */
WHARF_API int wharf_counter_arm(struct wharf_counter *counter, uint64_t successes,
				uint64_t failures);
WHARF_API int wharf_counter_fd(struct wharf_counter *counter);
WHARF_API int wharf_counter_interrupt(struct wharf_counter *counter);

/** The pointer from the counter's options. */
WHARF_API void *wharf_counter_context(const struct wharf_counter *counter);

#ifdef __cplusplus
}
#endif

#endif
