/* A batch of entries that are claimed from a queue, in order, with the memory that holds them. */
#ifndef CLI_CLAIMS_H
#define CLI_CLAIMS_H

#include "progress.h"
#include "session.h"

#define CLAIMS_MAX 256

struct claim {
	struct wharf_queue_completion done;
	char *bytes; /* There is room for one more after the entry's. */
	char context[WHARF_QUEUE_CONTEXT_MAX];
};

struct claims {
	/* The caller sets these. */
	struct session *session;
	struct progress *progress;
	uint64_t earlier_bytes; /* For that. */

	/* Those from `first` up to `count` are held: neither committed nor released. */
	struct claim at[CLAIMS_MAX];
	unsigned int first;
	unsigned int count;

	char *arena;
	size_t arena_bytes;
	/* The longest entry that the last batch met. */
	uint64_t longest;
};

/*
 * Waits up to `timeout_us` for an entry, and claims it and those behind it, `most` in all. It
 * claims none if the oldest needed more memory, which the next call will have.
 *
 * Returns 1 if a signal came or standard output was closed, and -1 for a failure, though entries
 * before that may be held. After either, it must not be called again.
 */
int claims_take(struct claims *claims, unsigned int most, uint64_t timeout_us, struct fault *fault);

/* Commits the first `count` that are held. */
void claims_commit(struct claims *claims, unsigned int count);

/* Returns all but the first `kept` to the head of the queue. */
void claims_release(struct claims *claims, unsigned int kept);

/* Detaches the queue, which makes sure of the commits and returns the rest, and frees the memory.
 */
int claims_close(struct claims *claims, struct fault *fault);

#endif
