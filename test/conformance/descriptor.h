/* For tests of a side that is told of its completions, and does not poll for them. */
#ifndef TEST_DESCRIPTOR_H
#define TEST_DESCRIPTOR_H

#include <poll.h>

#include "fixture.h"

static inline bool
readable(int fd)
{
	return poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, 0) == 1;
}

/* The fixture stops polling it. Its lcore, or the background thread, goes on running it. */
static inline void
side_neglect(struct side *side)
{
	side->frozen = true;
}

static inline struct wharf_cq_info
cq_info(struct wharf_cq *cq)
{
	struct wharf_cq_info info = {.size = sizeof(info)};

	OK(wharf_cq_query(cq, NULL, &info));
	return info;
}

/* Returns once the queue of `to` has one more completion, which fails if `length` is not 0. */
static inline void
deliver(struct side *from, struct side *to, uint32_t flags, size_t length)
{
	uint32_t head = cq_info(to->cq).head;

	post_receive(to, NULL, 0);
	job_wait(HERE, ASK(from, SEND, .flags = flags, .buffer = noise(1), .length = length));
	EVENTUALLY(cq_info(to->cq).head == head + 1);
}

#endif
