/* One loop of the client: its thread runs each size that the client's main thread announces. */
#ifndef PERF_LANE_H
#define PERF_LANE_H

#include <semaphore.h>
#include <stdatomic.h>

#include "histogram.h"
#include "station.h"

/*
 * What the lanes share. The counters only rise, and each publishes what was
 * written before it rose. A lane that waits for one keeps its loop running.
 */
struct course {
	struct wharf_address server;
	struct message welcome;
	uint32_t policy;
	atomic_uint welcomed; /* 1 once the first lane has those two. */
	struct plan plan;
	bool warming_up;
	atomic_uint announced; /* Plans. */
	atomic_uint ready;     /* Trials, over all lanes. */
	atomic_uint finished;
	atomic_bool over; /* There are no more plans, or a lane has failed. */
	sem_t news;	  /* Posted when `finished` or `over` changes. */
};

/* What a lane measured. */
struct tally {
	uint64_t started_at;
	uint64_t ended_at;
	uint64_t count;
	uint64_t errors;
	uint64_t retransmits;
	uint64_t offloaded_bytes;
	struct histogram latency;
};

struct lane {
	struct course *course;
	struct conversation conversation;
	struct message answer; /* The last from the server. */
	uint64_t abandon_at;   /* Set when it is asked to stop. */
	struct fault fault;
	/* For live progress. The start is 0 between trials. */
	atomic_uint_fast64_t live_start;
	atomic_uint_fast64_t live_count;
	struct tally tally;
	struct station station;
} __rte_cache_aligned;

/* The thread, given its lane. */
void *lane_run(void *argument);

#endif
