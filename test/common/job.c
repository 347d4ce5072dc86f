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

static bool
receives(uint32_t op)
{
	return op == WHARF_OP_RECEIVE || op == WHARF_OP_PEEK;
}

static int
weight(const struct job *job)
{
	return !(job->request.flags & WHARF_UNSIGNALLED) || (job->request.flags & WHARF_MULTI);
}

int
job_try(struct job *job, struct side *side, struct wharf_request request)
{
	int result;

	if (!receives(request.op) && request.peer == WHARF_PEER_ANY)
		request.peer = side->peer;
	request.context = job;
	*job = (struct job){.side = side, .request = request, .length = request.length};
	for (uint32_t i = 0; i < request.piece_count; i++)
		job->length += request.pieces[i].iov_len;

	if (request.flags & WHARF_STRIDED)
		job->length = request.stride->count * request.stride->length;

	result = wharf_post(side->endpoint, &request, 1);
	if (result < 0)
		return result;
	CHECK(result == 1, "posting one request gave %d", result);
	count_pending(side, weight(job));
	return 0;
}

static bool
cause_fits(const struct wharf_completion *completion)
{
	if (completion->status == WHARF_STATUS_DENIED)
		return completion->cause >= WHARF_CAUSE_AUTHENTICATION;
	if (completion->cause >= WHARF_CAUSE_AUTHENTICATION)
		return (completion->status == WHARF_STATUS_REMOTE_ACCESS &&
			completion->cause == WHARF_CAUSE_POLICY) ||
		       (completion->status == WHARF_STATUS_REMOTE_OPERATION &&
			completion->cause == WHARF_CAUSE_LIMIT);
	if (completion->cause >= WHARF_CAUSE_REFUSED)
		return completion->status == WHARF_STATUS_TIMEOUT;
	return (completion->status == WHARF_STATUS_REMOTE_ACCESS) ==
	       (completion->cause != WHARF_CAUSE_NONE && completion->cause != WHARF_CAUSE_KIND);
}

static bool
length_fits(const struct job *job, const struct wharf_completion *completion)
{
	if (job->request.flags & WHARF_MULTI)
		return completion->length <= job->length ||
		       completion->status == WHARF_STATUS_TRUNCATED;
	switch (completion->status) {
	case WHARF_STATUS_OK:
		if (completion->op == WHARF_OP_PEEK || completion->op == WHARF_OP_RESOLVE ||
		    (job->request.flags & WHARF_DISCARD))
			return true;
		return job->request.op == WHARF_OP_RECEIVE ? completion->length <= job->length :
							     completion->length == job->length;
	case WHARF_STATUS_TRUNCATED:
		return completion->length > job->length;
	default:
		return completion->length == 0;
	}
}

static bool
flags_fit(const struct job *job, const struct wharf_completion *completion)
{
	const struct wharf_request *request = &job->request;
	bool fetches = request->op == WHARF_OP_ATOMIC && request->buffer != NULL;
	bool last = (request->flags & WHARF_MULTI) && !(completion->flags & WHARF_COMPLETION_MORE);
	uint32_t own = (request->flags & WHARF_TAGGED ? WHARF_COMPLETION_TAGGED : 0) |
		       (fetches ? WHARF_COMPLETION_FETCHED : 0) |
		       (last ? WHARF_COMPLETION_LAST : 0);
	uint32_t of_message =
		receives(request->op) ? ~(WHARF_COMPLETION_FETCHED | WHARF_COMPLETION_LAST) : 0;

	return (completion->flags & (own | ~of_message)) == own;
}

static void
append(struct completions *list, const struct wharf_completion *completion)
{
	if (rte_is_power_of_2(list->count + 1)) {
		struct wharf_completion *grown = zeroed(2 * (list->count + 1) * sizeof(*grown));

		for (size_t i = 0; i < list->count; i++)
			grown[i] = list->at[i];
		list->at = grown;
	}
	list->at[list->count++] = *completion;
}

static bool
names_its_peer(const struct job *job, const struct wharf_completion *completion)
{
	return job->request.peer == WHARF_PEER_ANY || completion->peer == job->request.peer ||
	       wharf_group_members(job->side->loop, job->request.peer, NULL, 0) > 0;
}

void
job_file(const struct wharf_completion *completion)
{
	static atomic_uint_fast64_t turns;
	struct job *job = completion->context;
	const char *status = wharf_status_name(completion->status);

	if (completion->op >= WHARF_OP_WRITTEN) {
		struct side *side = completion->context;

		append(&side->unasked, completion);
		side->unasked_turn = atomic_fetch_add_explicit(&turns, 1, memory_order_relaxed);
		return;
	}
	CHECK(!job->done, "a request completed twice, the second time with \"%s\"", status);
	CHECK(completion->op == job->request.op, "op %u completed as op %u", job->request.op,
	      completion->op);
	CHECK(names_its_peer(job, completion), "\"%s\" names another peer than its request did",
	      status);
	CHECK(length_fits(job, completion), "\"%s\" with %" PRIu64 " bytes of %" PRIu64, status,
	      completion->length, job->length);
	CHECK(completion->status == WHARF_STATUS_TRUNCATED ||
		      (completion->status == WHARF_STATUS_OK) ==
			      (completion->effect == WHARF_EFFECT_DONE),
	      "\"%s\" with effect %u", status, completion->effect);
	CHECK(cause_fits(completion), "\"%s\" with cause %u", status, completion->cause);
	CHECK(flags_fit(job, completion), "\"%s\" with flags %#x", status, completion->flags);
	CHECK(completion->reserved == 0, "a completion has reserved bits set");
	CHECK(completion->status != WHARF_STATUS_TRUNCATED || completion->kept == job->length,
	      "a receive of %" PRIu64 " bytes kept %" PRIu64, job->length, completion->kept);
	CHECK(!(job->request.flags & WHARF_UNSIGNALLED) || completion->status != WHARF_STATUS_OK ||
		      (completion->flags & WHARF_COMPLETION_LAST),
	      "an unsignalled request completed");

	if (completion->flags & WHARF_COMPLETION_MORE) {
		append(&job->messages, completion);
		return;
	}
	job->completion = *completion;
	job->turn = atomic_fetch_add_explicit(&turns, 1, memory_order_relaxed);
	count_pending(job->side, -weight(job));
	job->done = true;
}

int
jobs_collect(struct wharf_cq *cq)
{
	struct wharf_completion completions[16];
	int count = OK(wharf_cq_poll(cq, completions, RTE_DIM(completions)));

	for (int i = 0; i < count; i++)
		job_file(&completions[i]);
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
job_check_unasked(const char *where, struct side *side, enum wharf_op op)
{
	struct wharf_completion completion;

	for (uint64_t deadline = now_us() + PATIENCE_US; side->unasked.count == side->unasked_seen;
	     sides_turn())
		if (now_us() > deadline)
			check_fail(where, "no completion with op %u came", op);
	completion = side->unasked.at[side->unasked_seen++];
	if (completion.op != op)
		check_fail(where, "a completion with op %u came, not %u", completion.op, op);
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
