/* The daemon's lines in DPDK's log, whose type is "wharfd". They go to standard error. */
#ifndef DAEMON_LOG_H
#define DAEMON_LOG_H

#include <stdbool.h>
#include <stdint.h>

#include <rte_log.h>

/* Once EAL is running. `choice` is --log-level, and `own_eal` says that the user's options started
 * it. */
void log_open(uint64_t choice, bool own_eal);

/* `level` is RTE_LOG_*. */
__attribute__((format(printf, 2, 3))) void log_line(uint32_t level, const char *format, ...);

#endif
