/*
 * One end of one test, on one loop. It has an endpoint and a completion queue of
 * its own, so its role sees nothing but the traffic being measured.
 */
#ifndef PERF_TRIAL_H
#define PERF_TRIAL_H

#include <rte_branch_prediction.h>

#include <wharf/wharf.h>

#include "buffers.h"
#include "histogram.h"
#include "operations.h"
#include "ticks.h"

#define TRIAL_BURST    64
#define EXCHANGE_PARTS 3

/* For checked roles: the requests that make up one operation. */
struct exchange {
	struct part {
		struct exchange *exchange;
		uint64_t length;
		bool pending;
	} parts[EXCHANGE_PARTS];
	unsigned int pending;
	uint64_t posted_at;
	uint64_t note; /* A word that is sent or received beside the payload. */
};

/* For raw roles, whose messages are split into datagrams. */
struct pieces {
	uint64_t per_message;
	uint64_t whole_per_message; /* The last may be short. At least 1. */
	uint64_t messages_sent;
	uint64_t next_out;
	uint64_t next_in;
	uint64_t gathered;
	uint64_t quiet_turns;
	uint64_t lost_at;
	uint8_t round;
};

struct trial {
	const struct role *role;
	struct wharf_loop *loop;
	struct wharf_cq *cq;
	struct wharf_endpoint *endpoint;
	struct wharf_completion *completions;
	unsigned int cq_depth;

	/* In operations. The client is done when `completed` reaches `limit`. */
	uint64_t limit;
	uint64_t posted;
	uint64_t completed;
	uint64_t errors;
	uint64_t receives_owed;

	struct histogram *latency; /* In ticks. The server has none. */
	uint64_t lap_start;
	uint64_t lap_number; /* The operation that a stream is timing. */

	struct plan plan;
	wharf_peer_t peer;
	struct wharf_remote remote;
	struct wharf_region *region;
	struct buffers sources;
	struct buffers targets;
	uint64_t reserved_bytes;
	struct exchange *exchanges; /* A window of them. */
	struct pieces pieces;
	struct fault fault;

	/* Plain roles post these again and again. */
	struct wharf_request outgoing[TRIAL_BURST] __rte_cache_aligned;
	struct wharf_request incoming[TRIAL_BURST];
};

/* Makes the queues and fills the buffers. NULL on failure. */
struct trial *trial_open(struct wharf_device *device, struct wharf_loop *loop,
			 const struct plan *plan, enum side side, uint64_t max_memory_bytes,
			 struct fault *fault);

/* Names the other end: an endpoint on the loop of `neighbour`, and its region if it has one. */
int trial_connect(struct trial *trial, wharf_peer_t neighbour, uint64_t endpoint,
		  struct wharf_remote remote, struct fault *fault);

/* Ends a test that ran its course, after which `errors` is final. */
void trial_settle(struct trial *trial);

/* NULL is allowed. */
void trial_close(struct trial *trial);

__attribute__((cold)) void trial_fail(struct trial *trial, const struct wharf_completion *failed);

/* Polls once. Returns the completions, which all succeeded; or else sets the fault. */
static inline unsigned int
trial_poll(struct trial *trial)
{
	int count = wharf_cq_poll(trial->cq, trial->completions, trial->cq_depth);

	if (unlikely(count < 0)) {
		fault_from_wharf(&trial->fault);
		return 0;
	}
	for (int i = 0; i < count; i++) {
		if (unlikely(trial->completions[i].status != WHARF_STATUS_OK)) {
			trial_fail(trial, &trial->completions[i]);
			return 0;
		}
	}
	return count;
}

/* The end of one lap is the start of the next, so that each costs one reading of the clock. */
static inline void
trial_lap(struct trial *trial)
{
	uint64_t now = rte_rdtsc();

	histogram_add(trial->latency, now - trial->lap_start);
	trial->lap_start = now;
}

#endif
