/*
 * A side is one party to a test: an endpoint, with its loop, its completion
 * queue and the peer that it talks to.
 *
 * With TEST_PROGRESS=lcore in the environment each loop runs on an lcore of its
 * own. Otherwise it is inline, and is run by whatever the test is waiting for.
 */
#ifndef TEST_SIDE_H
#define TEST_SIDE_H

#include <stdatomic.h>

#include <wharf/wharf.h>

#include "check.h"

/* Runs every side until the condition holds. */
#define EVENTUALLY(condition)                                                                      \
	for (uint64_t deadline = now_us() + PATIENCE_US; !(condition); sides_turn())               \
	CHECK(now_us() < deadline, "never true: %s", #condition)

/* Waits for the next event of the side's loop, which must be of that kind, and is that. */
#define EVENT(side, kind) side_check_event(HERE, side, WHARF_EVENT_##kind)

/* Each `size` is filled in. An endpoint that is given no context gets its side. */
struct side_options {
	struct wharf_loop_options loop;
	struct wharf_cq_options cq;
	struct wharf_endpoint_options endpoint;
};

/* In the order in which they were polled. */
struct completions {
	struct wharf_completion *at;
	size_t count;
};

struct side {
	struct side *next;
	struct wharf_device *device;
	struct wharf_lcore *lcore;
	struct wharf_loop *loop;
	struct wharf_cq *cq;
	struct wharf_endpoint *endpoint;
	wharf_peer_t peer;
	atomic_uint pending;	    /* Jobs that were accepted and have not completed. */
	struct completions unasked; /* Those that have no request. */
	size_t unasked_seen;
	uint64_t unasked_turn; /* Of the last, as a job has one. */
	bool borrowed;	       /* The loop is another side's. */
	bool frozen;
	bool is_lied_to; /* Not all of its peers are Wharf, so packets may be malformed. */
};

/* A side on a new loop. */
struct side *side_open(struct wharf_device *device, struct side_options options);
/* Another endpoint on the loop and completion queue of `owner`, with the same peer. */
struct side *side_beside(const struct side *owner, struct wharf_endpoint_options options);
/* Closes the loop, and leaves the library to close what is on it. */
void side_close(struct side *side);

void side_open_endpoint(struct side *side, struct wharf_endpoint_options options);
/* Checks that every job has its completion by then. */
void side_close_endpoint(struct side *side);

/* Makes `target` the side's peer. */
void side_aim(struct side *side, const struct side *target);

/* Nothing runs or polls a frozen side, provided that its loop has WHARF_LOOP_MANUAL. */
void side_freeze(struct side *side);
void side_thaw(struct side *side);

struct wharf_loop_stats side_stats(const struct side *side);
struct wharf_endpoint_info side_info(const struct side *side);
/* Skips the device's events unless they are wanted: some links come up after their loops open. */
bool side_take_event(const struct side *side, bool of_device, struct wharf_event *event);
struct wharf_event side_check_event(const char *where, const struct side *side,
				    enum wharf_event_kind kind);
struct wharf_device_info side_limits(const struct side *side);

/* Registers memory until the device is closed. */
struct wharf_remote side_share(const struct side *side, void *base, size_t length, uint32_t access);

/* Polls each side once. */
void sides_turn(void);
/* Runs them for a while, to give what must not happen its chance. */
void sides_run_for(uint64_t time_us);
void sides_close_all(void);

#endif
