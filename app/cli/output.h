/* Standard output without stdio, so that it is known just which bytes were written. */
#ifndef CLI_OUTPUT_H
#define CLI_OUTPUT_H

#include <stdint.h>
#include <sys/uio.h>

#include "fault.h"

/* Waits up to `timeout_us`, or until a signal. Returns 1 if it has room, 0 if not, or -1. */
int output_wait(uint64_t timeout_us, struct fault *fault);

/*
 * Writes once, and returns how many bytes, or -1. If the descriptor does not block, it waits up to
 * `timeout_us` for room. If it does, only a signal ends the wait.
 */
ssize_t output_write(const struct iovec *pieces, int count, uint64_t timeout_us,
		     struct fault *fault);

#endif
