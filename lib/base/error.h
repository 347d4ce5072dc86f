/* Failing with a reason, and the checks that every public call shares. */
#ifndef WHARF_BASE_ERROR_H
#define WHARF_BASE_ERROR_H

#include <errno.h>
#include <stdbool.h>
#include <stddef.h>

#include <rte_branch_prediction.h>

/* Set in the child of a fork, whose mbufs and ports are still its parent's. */
extern bool wf_forked;

void wf_error_format(const char *format, ...) __attribute__((cold, format(printf, 1, 2)));

/* For failures that a busy caller meets all the time. `sentence` must be a literal. */
void wf_error_point(const char *sentence);

/* Records the sentence that wharf_error() gives, and is -code. */
#define wf_fail(code, ...) (wf_error_format(__VA_ARGS__), -(code))

#define wf_fail_memory() wf_fail(ENOMEM, "out of memory: free some, or lower the queue depths")

#define wf_fail_reserved()                                                                         \
	wf_fail(EINVAL, "a reserved field is not zero: zero the whole struct first")

#define WF_REFUSE_CHILD()                                                                          \
	do {                                                                                       \
		if (unlikely(wf_forked))                                                           \
			return wf_fail(ECHILD, "Wharf cannot be used after fork: exec first");     \
	} while (0)

/* Opens a public call: returns from it after a fork, or if `pointer` is NULL. */
#define WF_REQUIRE(pointer)                                                                        \
	do {                                                                                       \
		WF_REFUSE_CHILD();                                                                 \
		if (unlikely((pointer) == NULL))                                                   \
			return wf_fail(EINVAL, "%s: `%s` must not be NULL", __func__, #pointer);   \
	} while (0)

/* Opens a public call that closes `pointer`, for which NULL is nothing to do. */
#define WF_REQUIRE_OR_DONE(pointer)                                                                \
	do {                                                                                       \
		if ((pointer) == NULL)                                                             \
			return 0;                                                                  \
		WF_REFUSE_CHILD();                                                                 \
	} while (0)

/* From now on a fork's child is refused. Call it before making a thread or touching EAL. */
void wf_watch_fork(void);

#endif
