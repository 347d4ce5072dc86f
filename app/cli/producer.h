/*
 * Enqueues entries in order, many at a time, and counts what became of them. They are chained, so
 * those that are stored come first, then any that are in doubt, and then the rest.
 */
#ifndef CLI_PRODUCER_H
#define CLI_PRODUCER_H

#include "progress.h"
#include "session.h"

#define PRODUCER_BURST 256

struct producer {
	/* The caller sets these. */
	struct session *session;
	uint64_t timeout_us;
	void *context;
	size_t context_length;
	struct progress progress;
	uint64_t total_bytes; /* For that, or 0. */
	bool counts_newlines; /* Each entry stands for a byte more of that total. */

	struct wharf_queue_request burst[PRODUCER_BURST];
	unsigned int burst_count;
	unsigned int in_flight;
	uint64_t added_bytes;
	/* The cause of the first gap, or else one of its effects. */
	struct wharf_queue_completion failure;

	uint64_t stored;
	uint64_t stored_bytes;
	uint64_t in_doubt;
};

/*
 * The bytes must stay until producer_flush() has returned 0. When either call fails, it has
 * detached the queue, the counts are final, and the bytes are the caller's again.
 */
int producer_add(struct producer *producer, void *bytes, size_t length, struct fault *fault);

/* Waits until all that was added is stored. */
int producer_flush(struct producer *producer, struct fault *fault);

#endif
