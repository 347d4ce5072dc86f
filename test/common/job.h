/*
 * A job is a request that was posted, and its completion once that has come.
 * Whoever polls files each completion with its job, so a test waits for jobs in
 * any order. Filing checks what holds for all: one completion each, which names
 * its request and is consistent in itself. An unsignalled request need never complete.
 */
#ifndef TEST_JOB_H
#define TEST_JOB_H

#include "side.h"

#define READ_WRITE (WHARF_ACCESS_READ | WHARF_ACCESS_WRITE)

/* Each waits for the job, and is its completion. */
#define ENDS(job, status) job_check_status(HERE, job, WHARF_STATUS_##status)
#define SUCCEEDS(job)	  ENDS(job, OK)
/* A receive into one buffer succeeds with just these bytes. */
#define RECEIVES(job, bytes, length) job_check_message(HERE, job, bytes, length)

/* Posts a request: ASK(client, SEND, .flags = WHARF_TAGGED, .match.tag = 7). It is the job. */
#define ASK(side, operation, ...)                                                                  \
	post(side, (struct wharf_request){.op = WHARF_OP_##operation, __VA_ARGS__})

/* Waits for the side's next completion that has no request, and is that. */
#define UNASKED(side, operation) job_check_unasked(HERE, side, WHARF_OP_##operation)

/* One message, checked. It is the receive's completion. */
#define EXCHANGE(from, to, length) job_exchange(HERE, from, to, length)

struct job {
	struct side *side;
	struct wharf_request request;
	uint64_t length; /* Of all its pieces. */
	struct wharf_completion completion;
	struct completions messages; /* Of a multi-receive. */
	uint64_t turn;		     /* Of two jobs, the one that was filed first has the lower. */

	atomic_bool done;
};

/* These two are for any thread. A request with no peer goes to the side's. */
int job_try(struct job *job, struct side *side, struct wharf_request request);
int jobs_collect(struct wharf_cq *cq);
/* For a completion that did not come from a queue. */
void job_file(const struct wharf_completion *completion);

/* Each waits for room. */
struct job *post(struct side *side, struct wharf_request request);
struct job *post_send(struct side *side, void *buffer, size_t length);
struct job *post_receive(struct side *side, void *buffer, size_t length);
struct job *post_write(struct side *side, void *buffer, size_t length, struct wharf_remote remote);
struct job *post_read(struct side *side, void *buffer, size_t length, struct wharf_remote remote);

struct wharf_completion job_wait(const char *where, const struct job *job);
struct wharf_completion job_check_status(const char *where, const struct job *job,
					 enum wharf_status status);
struct wharf_completion job_check_message(const char *where, const struct job *job,
					  const void *bytes, size_t length);
struct wharf_completion job_check_unasked(const char *where, struct side *side, enum wharf_op op);
struct wharf_completion job_exchange(const char *where, struct side *from, struct side *to,
				     size_t length);

static inline struct wharf_remote
remote_plus(struct wharf_remote remote, uint64_t offset)
{
	remote.offset += offset;
	return remote;
}

#endif
