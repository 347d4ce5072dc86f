/* The callers' half of a request: checking it, reserving its slots, and getting it to the runner.
 */
#include <inttypes.h>

#include <rte_ring.h>

#include "base/error.h"
#include "core/endpoint.h"
#include "core/progress/lcore.h"
#include "core/progress/output.h"

/* Requests cross the submission ring in bursts of this many. */
#define POST_BURST 32

/* Inline posts wait for the next poll until they come to about this many bytes. */
#define BATCH_BYTES 16384

_Static_assert(sizeof(struct wharf_request) == 128, "its size is part of the ABI");
_Static_assert(WHARF_LENGTH_MAX == WIRE_LENGTH_MAX && WHARF_LIST_MAX == WIRE_RANGES_MAX,
	       "whatever can be posted can be sent");

static __rte_cold int
fail_header(const struct wharf_request *request)
{
	if (request->op < WHARF_OP_SEND || request->op > WHARF_OP_READ)
		return wf_fail(EINVAL, "the request's op is %u: set it to a WHARF_OP_* operation",
			       request->op);
	if (request->flags != 0)
		return wf_fail(EINVAL, "the request's flags, %#x, are unknown: leave them zero",
			       request->flags);
	return wf_fail_reserved();
}

static inline int
check_header(const struct wharf_request *request)
{
	uint64_t unknown = request->flags;

	for (size_t i = 0; i < RTE_DIM(request->reserved); i++)
		unknown |= request->reserved[i];
	if (unlikely(unknown != 0 || request->op - WHARF_OP_SEND > WHARF_OP_READ - WHARF_OP_SEND))
		return fail_header(request);
	return 0;
}

static inline int
check_peer(const struct wharf_loop *loop, const struct wharf_request *request)
{
	const struct wharf_remote *remote = &request->remote;

	if (unlikely(request->op <= WHARF_OP_RECEIVE &&
		     (request->range_count | remote->key | remote->token | remote->offset) != 0))
		return wf_fail(
			EINVAL,
			"a send or receive names remote memory: leave `remote` and `ranges` zero");
	if (request->op == WHARF_OP_RECEIVE) {
		if (unlikely(request->peer != WHARF_PEER_ANY))
			return wf_fail(EINVAL, "a receive names a peer: use WHARF_PEER_ANY");
	} else if (unlikely(wf_peer_find(&loop->peer_slots, request->peer) == NULL)) {
		return wf_fail_no_peer(request->peer);
	}
	return 0;
}

static inline int
check_room(struct wharf_endpoint *endpoint, enum side side)
{
	const struct wharf_cq *cq = endpoint->cq[side];
	uint32_t full = endpoint->posted[side] - endpoint->depth[side];

	if (unlikely(endpoint->completed_seen[side] == full)) {
		/* A count alone: the runner frees the slots that it counts, and takes them again.
		 */
		endpoint->completed_seen[side] =
			atomic_load_explicit(&endpoint->completed[side], memory_order_relaxed);
		if (endpoint->completed_seen[side] == full) {
			wf_error_point(
				side == SIDE_SEND ?
					"the send queue is full: poll for completions, or raise send_depth" :
					"the receive queue is full: poll for completions, or raise receive_depth");
			return -EAGAIN;
		}
	}
	if (unlikely(cq->reserved == cq->depth)) {
		wf_error_point("the completion queue is full: poll it, or raise its depth");
		return -EAGAIN;
	}
	return 0;
}

/* Copies a list of ranges in the form in which it is sent. */
static int
copy_ranges(struct work *work, const struct wharf_range *ranges, uint32_t count)
{
	uint64_t total = 0;

	if (count > WHARF_LIST_MAX)
		return wf_fail(E2BIG, "%u ranges are too many for one request: the most is %u",
			       count, WHARF_LIST_MAX);
	if (ranges == NULL)
		return wf_fail(EINVAL, "`ranges` is NULL, but `range_count` is %u", count);
	for (uint32_t i = 0; i < count; i++)
		total += RTE_MIN(ranges[i].length, WHARF_LENGTH_MAX + 1);
	if (total != work->buffer.length)
		return wf_fail(EINVAL,
			       "the ranges' lengths do not add up to the %" PRIu64
			       " local bytes: make both sides equal",
			       work->buffer.length);
	work->ranges = malloc(count * sizeof(work->ranges[0]));
	if (work->ranges == NULL)
		return wf_fail_memory();
	for (uint32_t i = 0; i < count; i++) {
		const struct wharf_remote *at = &ranges[i].at;

		work->ranges[i] = (struct wire_range){
			{le64(at->key), le64(at->token), le64(at->offset)}, le64(ranges[i].length)};
	}
	return 0;
}

static int
copy_lists(struct work *work, const struct wharf_request *request)
{
	int error = 0;

	if (request->piece_count != 0 && request->length != 0)
		return wf_fail(EINVAL,
			       "the request has both pieces and a length: leave `length` zero");
	if (request->piece_count != 0)
		error = wf_buffer_from_list(&work->buffer, request->pieces, request->piece_count);
	if (error == 0 && request->range_count != 0)
		error = copy_ranges(work, request->ranges, request->range_count);
	if (error < 0)
		free(work->buffer.pieces);
	return error;
}

static inline int
check(struct wharf_endpoint *endpoint, const struct wharf_request *request)
{
	uintptr_t base = (uintptr_t)request->buffer;
	int error = check_header(request);

	if (likely(error == 0))
		error = check_peer(endpoint->loop, request);
	if (likely(error == 0) && unlikely(request->length > WHARF_LENGTH_MAX || base == 0 ||
					   base + request->length < base))
		error = wf_buffer_check(request->buffer, request->length);
	return likely(error == 0) ? check_room(endpoint, wf_side(request->op)) : error;
}

/* Fills in `work` from a request that has been checked, and reserves its slots. */
static inline int
accept_request(struct wharf_endpoint *endpoint, const struct wharf_request *request,
	       struct work *work)
{
	enum side side = wf_side(request->op);

	*work = (struct work){.endpoint = endpoint,
			      .context = request->context,
			      .peer = request->peer,
			      .buffer = {.base = request->buffer, .length = request->length},
			      .op = request->op,
			      .range_count = request->range_count,
			      .remote = request->remote};
	if (unlikely((request->piece_count | request->range_count) != 0)) {
		int error = copy_lists(work, request);

		if (error < 0)
			return error;
	}
	endpoint->posted[side]++;
	endpoint->cq[side]->reserved++;
	return 0;
}

static inline int
post_inline(struct wharf_endpoint *endpoint, const struct wharf_request *requests,
	    unsigned int count)
{
	struct wharf_loop *loop = endpoint->loop;
	uint64_t bytes = 0;
	unsigned int done;
	int error = 0;

	for (done = 0; done < count; done++) {
		struct request *request;

		error = check(endpoint, &requests[done]);
		if (unlikely(error < 0))
			break;
		request = wf_request_take(endpoint);
		error = accept_request(endpoint, &requests[done], &request->work);
		if (unlikely(error < 0)) {
			wf_request_give_back(endpoint, request);
			break;
		}
		if (request->work.op != WHARF_OP_RECEIVE)
			bytes += sizeof(struct wire_request) + request->work.buffer.length;
		wf_request_start(request);
	}

	loop->unsent_bytes += bytes;
	if (bytes > 0 && (loop->polled || loop->unsent_bytes >= BATCH_BYTES)) {
		loop->polled = false;
		wf_output_flush(loop);
	}
	wf_cqs_publish(loop);
	return done > 0 ? (int)done : error;
}

/* The lcore never blocks, so a full ring soon has room. Only the depths say -EAGAIN. */
static void
submit(struct wharf_loop *loop, const struct work *burst, unsigned int count)
{
	for (unsigned int round = 0;; round++) {
		unsigned int sent = rte_ring_sp_enqueue_burst_elem(loop->submissions, burst,
								   sizeof(*burst), count, NULL);

		wf_lcore_wake(wf_loop_lcore(loop));
		if (likely(sent == count))
			return;
		burst += sent;
		count -= sent;
		wf_thread_wait(round);
	}
}

static int
post_to_lcore(struct wharf_endpoint *endpoint, const struct wharf_request *requests,
	      unsigned int count)
{
	struct work burst[POST_BURST];
	unsigned int filled = 0;
	unsigned int done;
	int error = 0;

	for (done = 0; done < count; done++) {
		error = check(endpoint, &requests[done]);
		if (likely(error == 0))
			error = accept_request(endpoint, &requests[done], &burst[filled]);
		if (unlikely(error < 0))
			break;
		if (++filled == POST_BURST) {
			submit(endpoint->loop, burst, filled);
			filled = 0;
		}
	}
	if (filled > 0)
		submit(endpoint->loop, burst, filled);
	return done > 0 ? (int)done : error;
}

int
wharf_post(struct wharf_endpoint *endpoint, const struct wharf_request *requests,
	   unsigned int count)
{
	struct wharf_loop *loop;
	int result;

	WF_REQUIRE(endpoint);
	WF_REQUIRE(requests);
	loop = endpoint->loop;
	wf_lock(&loop->lock);
	result = wf_loop_lcore(loop) == NULL ? post_inline(endpoint, requests, count) :
					       post_to_lcore(endpoint, requests, count);
	wf_unlock(&loop->lock);
	return result;
}

static inline int
post_one(struct wharf_endpoint *endpoint, enum wharf_op op, wharf_peer_t peer, const void *buffer,
	 size_t length, struct wharf_remote remote, void *context)
{
	const struct wharf_request request = {.op = op,
					      .peer = peer,
					      .context = context,
					      .buffer = (void *)buffer,
					      .length = length,
					      .remote = remote};
	int result = wharf_post(endpoint, &request, 1);

	return result < 0 ? result : 0;
}

int
wharf_send(struct wharf_endpoint *endpoint, wharf_peer_t peer, const void *buffer, size_t length,
	   void *context)
{
	return post_one(endpoint, WHARF_OP_SEND, peer, buffer, length, (struct wharf_remote){0},
			context);
}

int
wharf_receive(struct wharf_endpoint *endpoint, void *buffer, size_t length, void *context)
{
	return post_one(endpoint, WHARF_OP_RECEIVE, WHARF_PEER_ANY, buffer, length,
			(struct wharf_remote){0}, context);
}

int
wharf_write(struct wharf_endpoint *endpoint, wharf_peer_t peer, const void *buffer, size_t length,
	    struct wharf_remote remote, void *context)
{
	return post_one(endpoint, WHARF_OP_WRITE, peer, buffer, length, remote, context);
}

int
wharf_read(struct wharf_endpoint *endpoint, wharf_peer_t peer, void *buffer, size_t length,
	   struct wharf_remote remote, void *context)
{
	return post_one(endpoint, WHARF_OP_READ, peer, buffer, length, remote, context);
}
