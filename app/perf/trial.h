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
#include "roles.h"
#include "settings.h"
#include "ticks.h"

#define TRIAL_BURST    64
#define EXCHANGE_PARTS 3
#define ATOMIC_WORDS   (WHARF_ATOMIC_BYTES_MAX / sizeof(uint64_t))
#define NOTIFY_FLAGS   (WHARF_NOTIFY | WHARF_NOTIFY_ADD)

/* For checked roles: the requests that make up one operation. */
struct exchange {
	struct part {
		struct exchange *exchange;
		uint64_t length;
		uint64_t follows; /* So many of the send queue's must have ended before it. */
		bool pending;
	} parts[EXCHANGE_PARTS];
	unsigned int part_count;
	unsigned int pending;
	uint64_t posted_at;
	uint64_t note[2];		  /* What is sent or received beside the payload. */
	struct wharf_completion received; /* Of the part that is a receive. */
	struct wharf_region *region;	  /* Whose token the operation revokes. */
};

/* A checked multi-receive. */
struct batch {
	uint64_t first; /* The number of the message at its start. */
	uint64_t messages;
};

/* A post copies an atomic's operands, so one set serves for all. */
struct operands {
	uint64_t zeros[ATOMIC_WORDS];
	uint64_t fresh[ATOMIC_WORDS];
	uint64_t operand[ATOMIC_WORDS];
	uint8_t compare[16];
};

/* For raw roles, whose messages are split into datagrams. */
struct pieces {
	uint64_t per_message;
	uint64_t whole_per_message; /* The last may be short. At least 1. */
	uint64_t messages_sent;
	uint64_t next_out;
	uint64_t next_in;
	uint64_t gathered;
	uint8_t round;
};

/* For the roles of a remote queue. */
struct remote_queue {
	struct wharf_queue_owner *owner;
	uint64_t unconsumed; /* Entries that a checked client has left behind. */
	struct wharf_queue_client *client;
	struct wharf_queue *handle;
	struct wharf_queue_request enqueues[TRIAL_BURST];
	struct wharf_queue_completion completions[4 * TRIAL_BURST];
};

struct trial {
	bool (*step)(struct trial *trial);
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
	struct wharf_device *device;
	struct wharf_region_options region_options;
	struct wharf_region *region;
	struct wharf_region *local_regions[2]; /* So that a NIC need not pin for each transfer. */
	struct wharf_counter *counter;	       /* For a counting step. */
	struct wharf_endpoint *listener;       /* At the server of a connection. */
	bool calling;			       /* At its client, until the call is answered. */
	struct buffers sources;
	struct buffers targets;
	uint64_t reserved_bytes;
	uint64_t max_memory_bytes; /* For all of the process's trials. */
	struct pieces pieces;
	struct patience patience;
	struct fault fault;

	/* Plain roles post these again and again, and the others start from them. */
	struct wharf_request outgoing[TRIAL_BURST] __rte_cache_aligned;
	struct wharf_request incoming[TRIAL_BURST];

	struct exchange *exchanges; /* A window of them. */
	uint64_t followed;	    /* Exchanges that have had their follow(). */
	uint64_t arrived;	    /* Operations that came without a receive of their own. */
	uint64_t parts_sent;	    /* Requests on the send queue. */
	uint64_t parts_ended;
	uint64_t batches_posted;
	struct batch batches[2];
	struct operands operands;
	/* One more than the last unreliable message's number, of those that share the place. */
	uint64_t seen[4096];
	struct remote_queue queue;
};

/* Makes the queues and fills the buffers. NULL on failure. */
struct trial *trial_open(struct wharf_device *device, struct wharf_loop *loop,
			 const struct plan *plan, enum side side, const struct settings *settings,
			 struct fault *fault);

/* Takes more of the process's allowance, until the trial is closed. */
int trial_reserve(struct trial *trial, uint64_t bytes, struct fault *fault);

/* The endpoint that the other end is to name. */
uint32_t trial_endpoint_id(const struct trial *trial);

/* Names the other end: an endpoint on the loop of `neighbour`, and its region if it has one. */
int trial_connect(struct trial *trial, wharf_peer_t neighbour, uint64_t endpoint,
		  struct wharf_remote remote, struct fault *fault);

/* Moves on the connections of all the loop's trials. Call it often. */
void trials_attend(struct wharf_loop *loop);

/* Has the role give up what it holds. A client does so before it asks for the server's count. */
void trial_leave(struct trial *trial);

/* Ends a test that ran its course, after which `errors` is final. */
void trial_settle(struct trial *trial);

/* NULL is allowed. */
void trial_close(struct trial *trial);

/* For a role that stays within its window, for which the queues have room. */
void trial_post_all(struct trial *trial, const struct wharf_request *requests, unsigned int count);

__attribute__((cold)) void trial_fail(struct trial *trial, const char *why);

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
			trial_fail(trial, wharf_completion_describe(&trial->completions[i]));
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

/* How many more operations the window and the limit allow now. */
static inline uint64_t
trial_room(const struct trial *trial)
{
	return RTE_MIN(trial->completed + trial->plan.window, trial->limit) - trial->posted;
}

/*
 * A stream times one operation at a time, which is each if the window is 1. Call this after each
 * step's posts, with what `posted` was before them.
 */
static inline void
trial_sample(struct trial *trial, uint64_t first)
{
	if (trial->completed > trial->lap_number) {
		trial_lap(trial);
		trial->lap_number = trial->posted > first ? first : UINT64_MAX;
	}
}

#endif
