#ifndef TEST_SIM_DUE_H
#define TEST_SIM_DUE_H

#include <wharf/loop.h>

/* When a loop would wake, if it slept: for a deadline, or for a datagram that is in its queue. */
uint64_t loop_due_ns(const struct wharf_loop *loop);

#endif
