#include "job.h"

#include <inttypes.h>
#include <string.h>

#include "bytes.h"

/* Relaxed, so that counting orders nothing, and hides no race from ThreadSanitizer. */
static void
count_pending(struct side *side, int change)
{
	atomic_fetch_add_explicit(&side->pending, change, memory_order_relaxed);
}

int
job_try(struct job *job, struct side *side, struct wharf_request request)
{
	int result;

	if (request.op != WHARF_OP_RECEIVE && request.peer == WHARF_PEER_ANY)
		request.peer = side->peer;
	request.context = job;
	*job = (struct job){.side = side, .request = request, .length = request.length};
	for (uint32_t i = 0; i < request.piece_count; i++)
		job->length += request.pieces[i].iov_len;

	result = wharf_post(side->endpoint, &request, 1);
	if (result < 0)
		return result;
	CHECK(result == 1, "posting one request gave %d", result);
	count_pending(side, 1);
	return 0;
}

static bool
length_fits(const struct job *job, const struct wharf_completion *completion)
{
	switch (completion->status) {
	case WHARF_STATUS_OK:
		return job->request.op == WHARF_OP_RECEIVE ? completion->length <= job->length :
							     completion->length == job->length;
	case WHARF_STATUS_TRUNCATED:
		return completion->length > job->length;
	default:
		return completion->length == 0;
	}
}

static void
file_completion(const struct wharf_completion *completion)
{
	static const uint64_t zeros[RTE_DIM(completion->reserved)];
	struct job *job = completion->context;
	const char *status = wharf_status_name(completion->status);

	CHECK(!job->done, "a request completed twice, the second time with \"%s\"", status);
	CHECK(completion->op == job->request.op, "op %u completed as op %u", job->request.op,
	      completion->op);
	CHECK(completion->op == WHARF_OP_RECEIVE || completion->peer == job->request.peer,
	      "\"%s\" names another peer than its request did", status);
	CHECK(length_fits(job, completion), "\"%s\" with %" PRIu64 " bytes of %" PRIu64, status,
	      completion->length, job->length);
	CHECK(completion->status == WHARF_STATUS_TRUNCATED ||
		      (completion->status == WHARF_STATUS_OK) ==
			      (completion->effect == WHARF_EFFECT_DONE),
	      "\"%s\" with effect %u", status, completion->effect);
	CHECK((completion->status == WHARF_STATUS_REMOTE_ACCESS) ==
		      (completion->cause != WHARF_CAUSE_NONE),
	      "\"%s\" with cause %u", status, completion->cause);
	CHECK(completion->flags == 0 && memcmp(completion->reserved, zeros, sizeof(zeros)) == 0,
	      "a completion has reserved bits set");

	job->completion = *completion;
	count_pending(job->side, -1);
	job->done = true;
}

int
jobs_collect(struct wharf_cq *cq)
{
	struct wharf_completion completions[16];
	int count = OK(wharf_cq_poll(cq, completions, RTE_DIM(completions)));

	for (int i = 0; i < count; i++)
		file_completion(&completions[i]);
	return count;
}

struct job *
post(struct side *side, struct wharf_request request)
{
	struct job *job = zeroed(sizeof(*job));
	int result;

	EVENTUALLY((result = job_try(job, side, request)) != -EAGAIN);
	OK(result);
	return job;
}

static struct job *
post_buffer(struct side *side, enum wharf_op op, void *buffer, size_t length,
	    struct wharf_remote remote)
{
	return post(side, (struct wharf_request){
				  .op = op, .buffer = buffer, .length = length, .remote = remote});
}

struct job *
post_send(struct side *side, void *buffer, size_t length)
{
	return post_buffer(side, WHARF_OP_SEND, buffer, length, (struct wharf_remote){0});
}

struct job *
post_receive(struct side *side, void *buffer, size_t length)
{
	return post_buffer(side, WHARF_OP_RECEIVE, buffer, length, (struct wharf_remote){0});
}

struct job *
post_write(struct side *side, void *buffer, size_t length, struct wharf_remote remote)
{
	return post_buffer(side, WHARF_OP_WRITE, buffer, length, remote);
}

struct job *
post_read(struct side *side, void *buffer, size_t length, struct wharf_remote remote)
{
	return post_buffer(side, WHARF_OP_READ, buffer, length, remote);
}

struct wharf_completion
job_wait(const char *where, const struct job *job)
{
	for (uint64_t deadline = now_us() + PATIENCE_US; !job->done; sides_turn())
		if (now_us() > deadline)
			check_fail(where, "op %u of %" PRIu64 " bytes never completed",
				   job->request.op, job->length);
	return job->completion;
}

struct wharf_completion
job_check_status(const char *where, const struct job *job, enum wharf_status status)
{
	struct wharf_completion completion = job_wait(where, job);

	if (completion.status != status)
		check_fail(where, "op %u of %" PRIu64 " bytes ended with \"%s\", not \"%s\"",
			   job->request.op, job->length, wharf_status_name(completion.status),
			   wharf_status_name(status));
	return completion;
}

struct wharf_completion
job_check_message(const char *where, const struct job *job, const void *bytes, size_t length)
{
	struct wharf_completion completion = job_check_status(where, job, WHARF_STATUS_OK);

	if (completion.length != length)
		check_fail(where, "received %" PRIu64 " bytes, not %zu", completion.length, length);
	bytes_check_same(where, job->request.buffer, bytes, length);
	bytes_check_blank(where, (uint8_t *)job->request.buffer + length, job->length - length);
	return completion;
}

struct wharf_completion
job_exchange(const char *where, struct side *from, struct side *to, size_t length)
{
	uint8_t *message = noise(length);
	struct job *receive = post_receive(to, blank(length + 1), length + 1);

	job_check_status(where, post_send(from, message, length), WHARF_STATUS_OK);
	return job_check_message(where, receive, message, length);
}
