/* Ctrl-C and SIGTERM ask a command to stop, and end whatever it is waiting in. */
#ifndef CLI_INTERRUPT_H
#define CLI_INTERRUPT_H

#include <poll.h>

#include <wharf/queue.h>

#include "fault.h"
#include "stop.h"

/* Also makes a closed pipe and `ulimit -f` errors of write(), so that nothing dies unclosed. */
int interrupt_catch(struct fault *fault);

/* Names what the library is to stop waiting on. Give NULL before closing it. */
void interrupt_aim_at_client(struct wharf_queue_client *client);
void interrupt_aim_at_cq(struct wharf_cq *cq);

/* Sets the fault that says so. Returns -1. */
int interrupt_fault(struct fault *fault);

/*
 * Waits for either descriptor, for a signal, or for `timeout_us`. One that is negative is left
 * out. Returns the events of the first.
 */
int interrupt_poll(struct pollfd first, int second, uint64_t timeout_us);

/* Cuts a system call of this thread's short every `period_us`, until that is given as 0. */
void interrupt_every(uint64_t period_us);

#endif
