/*
 * An lcore is a poll-mode thread that runs any number of loops. Programs reach
 * those loops through rings: see wharf_loop_move(). An idle lcore backs off and
 * then sleeps. A post wakes it at once, and so does a packet on a socket. One on
 * a DPDK port waits for up to an eighth of the quiet before it, and at most 16 ms.
 */
#ifndef WHARF_LCORE_H
#define WHARF_LCORE_H

#include <wharf/base.h>

#ifdef __cplusplus
extern "C" {
#endif

/** Never sleep. */
#define WHARF_LCORE_SPIN (1u << 0)
/** Run a new thread on CPU number `core` alone, rather than on the caller's CPUs. */
#define WHARF_LCORE_PIN (1u << 1)
/** Start no thread: run on the program's idle EAL worker lcore number `core`. */
#define WHARF_LCORE_EAL (1u << 2)

struct wharf_lcore_options {
	size_t size;
	void *context;
	uint32_t flags; /**< WHARF_LCORE_* */
	uint32_t core;
};

/**
 * Starts an lcore with no loops. Like a device, it starts a private EAL if there is none.
 *
 * Threads: control.
 * Errors: -EINVAL: an option is wrong, or there is no such CPU or EAL worker. -EBUSY: that worker
 * is running something. -EAGAIN: the process may have no more threads. Those of wharf_eal_start().
 */
WHARF_API int wharf_lcore_start(const struct wharf_lcore_options *options,
				struct wharf_lcore **lcore);

/**
 * Stops an lcore. Its loops go on, on `heir`, or inline if that is NULL. NULL is allowed.
 *
 * Threads: last.
 * Errors: -EINVAL: it is its own heir.
 */
WHARF_API int wharf_lcore_stop(struct wharf_lcore *lcore, struct wharf_lcore *heir);

/**
 * The pointer from the lcore's options.
 *
 * Threads: any.
 * Errors: none.
 */
WHARF_API void *wharf_lcore_context(const struct wharf_lcore *lcore);

#ifdef __cplusplus
}
#endif

#endif
