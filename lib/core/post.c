/* The callers' half of a request: checks, reserving slots, and the way to the runner. */
#include <inttypes.h>

#include <rte_ring.h>

#include "base/error.h"
#include "core/endpoint.h"
#include "core/flow/express.h"
#include "core/progress/lcore.h"
#include "core/progress/output.h"

/* Inline posts wait for the next poll until they come to about this many bytes. */
#define BATCH_BYTES 16384

_Static_assert(sizeof(struct wharf_request) == 128, "its size is part of the ABI");
/* NOLINTNEXTLINE(misc-redundant-expression): they are defined apart, and must stay equal. */
_Static_assert(WHARF_LENGTH_MAX == WIRE_LENGTH_MAX && WHARF_LIST_MAX == WIRE_RANGES_MAX,
	       "whatever can be posted can be sent");

static inline uint64_t
unknown_bits(const struct wharf_request *request)
{
	return request->flags | request->reserved;
}

static inline bool
names_remote_wrongly(const struct wharf_request *request)
{
	const struct wharf_remote *remote = &request->remote;

	return request->op <= WHARF_OP_RECEIVE &&
	       (request->range_count | remote->key | remote->token | remote->offset) != 0;
}

/* Whether a request is sound, has no lists, and has a buffer at an ordinary address. */
static inline bool
is_plain(const struct wharf_request *request)
{
	uint64_t odd = unknown_bits(request) | request->piece_count | request->range_count |
		       request->length / WHARF_LENGTH_MAX;

	return odd == 0 && (intptr_t)request->buffer > 0 && !names_remote_wrongly(request);
}

static __rte_noinline int
check_closely(const struct wharf_request *request)
{
	if (request->op < WHARF_OP_SEND || request->op > WHARF_OP_READ)
		return wf_fail(EINVAL, "the request's op is %u: set it to a WHARF_OP_* operation",
			       request->op);
	if (request->flags != 0)
		return wf_fail(EINVAL, "the request's flags, %#x, are unknown: leave them zero",
			       request->flags);
	if (unknown_bits(request) != 0)
		return wf_fail_reserved();
	if (names_remote_wrongly(request))
		return wf_fail(
			EINVAL,
			"a send or receive names remote memory: leave `remote` and `ranges` zero");
	return wf_buffer_check(request->buffer, request->length);
}

static inline int
check_peer(struct wharf_endpoint *endpoint, const struct wharf_request *request)
{
	if (request->op == WHARF_OP_RECEIVE) {
		if (unlikely(request->peer != WHARF_PEER_ANY))
			return wf_fail(EINVAL, "a receive names a peer: use WHARF_PEER_ANY");
	} else if (unlikely(!wf_peer_is(endpoint->last_peer, request->peer))) {
		endpoint->last_peer = wf_peer_find(&endpoint->loop->peer_slots, request->peer);
		if (endpoint->last_peer == NULL)
			return wf_fail_no_peer(request->peer);
	}
	return 0;
}

/* How many requests there is room for, or -EAGAIN if none. It looks no further than `wanted`. */
static inline int
room_for(struct wharf_endpoint *endpoint, enum side side, uint32_t wanted)
{
	const struct wharf_cq *cq = endpoint->cq[side];
	uint32_t unused = endpoint->depth[side] - endpoint->posted[side];
	uint32_t room = unused + endpoint->completed_seen[side];

	if (unlikely(room < wanted)) {
		/* Relaxed: only the runner touches the slots that this counts. */
		endpoint->completed_seen[side] =
			atomic_load_explicit(&endpoint->completed[side], memory_order_relaxed);
		room = unused + endpoint->completed_seen[side];
		if (room == 0) {
			wf_error_point(
				side == SIDE_SEND ?
					"the send queue is full: poll for completions, or raise send_depth" :
					"the receive queue is full: poll for completions, or raise receive_depth");
			return -EAGAIN;
		}
	}
	if (unlikely(cq->slots.reserved == cq->depth)) {
		wf_error_point("the completion queue is full: poll it, or raise its depth");
		return -EAGAIN;
	}
	return (int)RTE_MIN(room, cq->depth - cq->slots.reserved);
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
	work->range_count = request->range_count;
	work->owns_memory = true;
	return error;
}

static __rte_always_inline void
fill(struct work *work, struct wharf_endpoint *endpoint, const struct wharf_request *request)
{
	const struct buffer buffer = {.base = request->buffer, .length = request->length};
	wharf_peer_t peer = request->peer;
	void *context = request->context;
	uint32_t op = request->op;

	if (op > WHARF_OP_RECEIVE)
		work->remote = request->remote;
	work->endpoint = endpoint;
	work->context = context;
	work->peer = peer;
	work->buffer = buffer;
	work->op = op;
	work->owns_memory = false;
	work->range_count = 0;
}

/* `listed` is the first request's work, if it has lists; then it is the only one. */
static inline void
start_here(struct wharf_endpoint *endpoint, const struct wharf_request *requests, uint32_t count,
	   const struct work *listed)
{
	uint64_t bytes = count * sizeof(struct wire_request);
	struct run run;

	wf_run_begin(&run, endpoint);
	if (unlikely(listed != NULL)) {
		*wf_run_add(&run) = *listed;
		bytes += listed->buffer.length;
	} else {
		for (uint32_t i = 0; i < count; i++) {
			bytes += requests[i].length;
			fill(wf_run_add(&run), endpoint, &requests[i]);
		}
	}
	if (requests->op != WHARF_OP_RECEIVE)
		endpoint->loop->unsent_bytes += bytes;
	wf_run_start(&run);
}

/* The lcore never blocks, so a full ring soon has room. Only the depths say -EAGAIN. */
static void
submit(struct wharf_endpoint *endpoint, const struct wharf_request *requests, uint32_t count,
       const struct work *listed)
{
	struct wharf_loop *loop = endpoint->loop;

	for (unsigned int round = 0; count > 0;) {
		struct rte_ring_zc_data room;
		struct work *works;
		uint32_t part;

		if (unlikely(rte_ring_enqueue_zc_burst_elem_start(loop->submissions, sizeof(*works),
								  count, &room, NULL) == 0)) {
			wf_thread_wait(round++);
			continue;
		}
		works = room.ptr1;
		part = RTE_MIN(room.n1, count);
		for (uint32_t i = 0; i < part; i++)
			fill(&works[i], endpoint, &requests[i]);
		if (unlikely(listed != NULL))
			*works = *listed;
		rte_ring_enqueue_zc_elem_finish(loop->submissions, part);
		wf_lcore_wake(wf_loop_lcore(loop));
		requests += part;
		count -= part;
	}
}

/* How many of them, from the first, are plain and have its operation and peer. */
static inline uint32_t
run_length(const struct wharf_request *requests, uint32_t most)
{
	uint32_t count = 1;

	while (count < most && requests[count].op == requests->op &&
	       requests[count].peer == requests->peer && is_plain(&requests[count]))
		count++;
	return count;
}

/* Posts the first request, and those after it that are like it. Returns how many. */
static __rte_always_inline int
post_run(struct wharf_endpoint *endpoint, const struct wharf_request *requests, uint32_t most)
{
	struct wharf_loop *loop = endpoint->loop;
	enum side side = wf_side(requests->op);
	bool plain =
		is_plain(requests) && requests->op - WHARF_OP_SEND <= WHARF_OP_READ - WHARF_OP_SEND;
	const struct work *listed = NULL;
	struct work work;
	bool express;
	int error = likely(plain) ? 0 : check_closely(requests);
	uint32_t count = 1;
	int room;

	if (likely(error == 0))
		error = check_peer(endpoint, requests);
	if (unlikely(error != 0))
		return error;
	room = room_for(endpoint, side, most);
	if (unlikely(room <= 0))
		return room;
	if (plain && most > 1)
		count = run_length(requests, RTE_MIN((uint32_t)room, most));
	if (unlikely((requests->piece_count | requests->range_count) != 0)) {
		fill(&work, endpoint, requests);
		error = copy_lists(&work, requests);
		if (error < 0)
			return error;
		listed = &work;
	}

	express = most == 1 && plain && requests->op == WHARF_OP_SEND && loop->polled &&
		  wf_loop_lcore(loop) == NULL && wf_express_send(endpoint, requests);
	endpoint->posted[side] += count;
	endpoint->cq[side]->slots.reserved += count;
	if (wf_loop_lcore(loop) == NULL)
		start_here(endpoint, requests, count, listed);
	else
		submit(endpoint, requests, count, listed);
	if (express) {
		loop->polled = false;
		wf_express_sent(endpoint);
	}
	return (int)count;
}

int
wharf_post(struct wharf_endpoint *endpoint, const struct wharf_request *requests,
	   unsigned int count)
{
	struct wharf_loop *loop;
	unsigned int done = 0;
	int result = 0;

	WF_REQUIRE(endpoint);
	WF_REQUIRE(requests);
	loop = endpoint->loop;
	wf_lock(&loop->lock);
	while (done < count && (result = post_run(endpoint, requests + done, count - done)) > 0)
		done += result;
	if (wf_loop_lcore(loop) == NULL) {
		if (loop->unsent_bytes >= (loop->polled ? 1 : BATCH_BYTES)) {
			loop->polled = false;
			wf_output_flush(loop);
		}
		wf_cqs_publish(loop);
	}
	wf_unlock(&loop->lock);
	return done > 0 ? (int)done : result;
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
