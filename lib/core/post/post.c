/* The callers' half of a request: checks, reserving slots, and the way to the runner. */

#include <rte_ring.h>

#include <wharf/atomic.h>

#include "base/error.h"
#include "core/flow/express.h"
#include "core/operation/operation.h"
#include "core/post/check.h"
#include "core/progress/doze.h"
#include "core/progress/lcore.h"
#include "core/progress/output.h"

/* Inline posts wait for the next poll until they come to about this many bytes. */
#define BATCH_BYTES 16384

_Static_assert(sizeof(struct wharf_request) == 128, "its size is part of the ABI");
/* NOLINTBEGIN(misc-redundant-expression): they are defined apart, and must stay equal. */
_Static_assert(WHARF_LENGTH_MAX == WIRE_LENGTH_MAX && WHARF_LIST_MAX == WIRE_RANGES_MAX &&
		       WHARF_ATOMIC_BYTES_MAX == WIRE_ATOMIC_MAX &&
		       WHARF_EVENT_DATA_MAX == WIRE_STEP_MAX &&
		       WHARF_PRIORITY_MAX == WIRE_CLASS_MAX,
	       "whatever can be posted can be sent");
/* NOLINTEND(misc-redundant-expression) */

/* Whether a send, receive, write or read has no flags and no lists, and is sound. */
static inline bool
is_plain(const struct wharf_request *request)
{
	const struct wharf_remote *remote = &request->remote;
	const struct wharf_match *match = &request->match;
	uint64_t odd = request->hint | request->flags | request->piece_count |
		       request->range_count | request->value | match->tag | match->ignore |
		       match->claim | (uintptr_t)request->region | (uintptr_t)request->word |
		       request->reserved | request->length / WHARF_LENGTH_MAX;

	if (request->op <= WHARF_OP_RECEIVE)
		odd |= remote->key | remote->token | remote->offset;
	return odd == 0 && (intptr_t)request->buffer > 0;
}

/* Whether it is light, and so sound that wf_check_request() and prepare.c would only agree. */
static inline bool
is_light(const struct wharf_endpoint *endpoint, const struct wharf_request *request)
{
	const struct wharf_remote *remote = &request->remote;
	const struct wharf_match *match = &request->match;
	bool sends = request->op == WHARF_OP_SEND;
	uint32_t flags = request->flags;
	uint64_t odd = request->hint | request->piece_count | request->range_count | remote->key |
		       remote->token | remote->offset | match->claim | (uintptr_t)request->region |
		       (uintptr_t)request->word | request->reserved |
		       request->length / WHARF_LENGTH_MAX;

	if (sends)
		odd |= (flags & ~LIGHT_SEND_FLAGS) | match->ignore |
		       (flags & WHARF_TAGGED ? 0 : match->tag) |
		       (flags & WHARF_IMMEDIATE ? 0 : request->value) |
		       ((flags & WHARF_INLINE) && request->length > WHARF_INLINE_MAX);
	else
		odd |= (request->op ^ WHARF_OP_RECEIVE) | (flags ^ LIGHT_RECEIVE_FLAGS) |
		       request->value;
	return odd == 0 && flags != 0 && ((intptr_t)request->buffer > 0 || request->length == 0) &&
	       endpoint->options.kind != WHARF_KIND_UNRELIABLE &&
	       atomic_load_explicit(&endpoint->takes_plain[sends ? SIDE_SEND : SIDE_RECEIVE],
				    memory_order_relaxed);
}

/* On a connected endpoint it sets the handle, and `last_peer` stays NULL. */
static __rte_noinline int
find_peer(struct wharf_endpoint *endpoint, wharf_peer_t *handle)
{
	if (endpoint->options.kind == WHARF_KIND_CONNECTED) {
		wharf_peer_t other =
			atomic_load_explicit(&endpoint->connected_to, memory_order_relaxed);

		if (other == WHARF_PEER_ANY)
			return wf_fail(
				ENOTCONN,
				"the endpoint has no connection: wait for WHARF_EVENT_CONNECTED");
		if (*handle != other && *handle != WHARF_PEER_ANY)
			return wf_fail(
				EINVAL,
				"the endpoint is connected to another peer: use WHARF_PEER_ANY");
		*handle = other;
		return 0;
	}
	endpoint->last_peer = wf_peer_find(&endpoint->loop->peer_slots, *handle);
	return endpoint->last_peer == NULL ? wf_fail_no_peer(*handle) : 0;
}

static inline int
check_peer(struct wharf_endpoint *endpoint, enum side side, wharf_peer_t *handle)
{
	if ((side == SIDE_RECEIVE && *handle == WHARF_PEER_ANY) ||
	    wf_peer_is(endpoint->last_peer, *handle))
		return 0;
	return find_peer(endpoint, handle);
}

/* How many requests there is room for, or -EAGAIN if none. It looks no further than `wanted`. */
static inline int
room_for(struct wharf_endpoint *endpoint, enum side side, uint32_t wanted)
{
	struct wharf_cq *cq = endpoint->cq[side];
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
	if (unlikely(cq->depth - cq->slots.reserved < wanted))
		wf_slots_reclaim(&cq->slots);
	if (unlikely(cq->slots.reserved == cq->depth)) {
		wf_error_point("the completion queue is full: poll it, or raise its depth");
		return -EAGAIN;
	}
	return (int)RTE_MIN(room, cq->depth - cq->slots.reserved);
}

static inline void
start_here(struct wharf_endpoint *endpoint, const struct wharf_request *requests, uint32_t count,
	   wharf_peer_t peer)
{
	uint64_t bytes = count * sizeof(struct wire_request);
	struct run run;

	wf_run_begin(&run, endpoint);
	do {
		const struct wharf_request *request = &requests[run.count];

		bytes += request->length;
		wf_work_fill(wf_run_add(&run), endpoint, request, peer);
	} while (run.count < count);
	if (requests->op != WHARF_OP_RECEIVE)
		endpoint->loop->unsent_bytes += bytes;
	wf_run_start(&run);
}

/* The lcore never blocks, so a full ring soon has room. Only the depths say -EAGAIN. */
static inline struct work *
begin_submission(struct wharf_loop *loop, uint32_t *count)
{
	struct rte_ring_zc_data room;

	for (unsigned int round = 0;
	     unlikely(rte_ring_enqueue_zc_burst_elem_start(loop->submissions, sizeof(struct work),
							   *count, &room, NULL) == 0);
	     round++)
		wf_thread_wait(round);
	*count = RTE_MIN(room.n1, *count);
	return room.ptr1;
}

static inline void
finish_submission(struct wharf_loop *loop, uint32_t count)
{
	rte_ring_enqueue_zc_elem_finish(loop->submissions, count);
	wf_lcore_wake(wf_loop_lcore(loop));
}

static void
submit(struct wharf_endpoint *endpoint, const struct wharf_request *requests, uint32_t count,
       wharf_peer_t peer)
{
	while (count > 0) {
		uint32_t part = count;
		struct work *works = begin_submission(endpoint->loop, &part);

		for (uint32_t i = 0; i < part; i++)
			wf_work_fill(&works[i], endpoint, &requests[i], peer);
		finish_submission(endpoint->loop, part);
		requests += part;
		count -= part;
	}
}

static inline void
reserve(struct wharf_endpoint *endpoint, enum side side, uint32_t count)
{
	endpoint->posted[side] += count;
	endpoint->cq[side]->slots.reserved += count;
}

/* Any request at all. This and those below return 1 if it was posted. */
static __rte_noinline int
post_closely(struct wharf_endpoint *endpoint, const struct wharf_request *request, bool light)
{
	struct wharf_loop *loop = endpoint->loop;
	enum side side = wf_side(request->op);
	wharf_peer_t peer = request->peer;
	int error = light ? 0 : wf_check_request(endpoint, request);
	struct work work;

	if (error == 0)
		error = check_peer(endpoint, side, &peer);
	if (error == 0)
		error = room_for(endpoint, side, 1);
	if (error >= 0)
		error = wf_work_prepare(&work, endpoint, request, peer);
	if (error != 0)
		return error;
	work.flags |= light ? WORK_LIGHT : 0;
	reserve(endpoint, side, 1);
	if (wf_loop_lcore(loop) != NULL) {
		*begin_submission(loop, &(uint32_t){1}) = work;
		finish_submission(loop, 1);
		return 1;
	}
	if (side == SIDE_SEND && !(request->flags & WHARF_DEFERRED))
		loop->unsent_bytes += sizeof(struct wire_request) + work.buffer.length;
	wf_work_start(&work);
	return 1;
}

/* Puts a light request in its slot, on an inline loop. */
static inline struct request *
take_slot(struct wharf_endpoint *endpoint, const struct wharf_request *request, wharf_peer_t peer)
{
	struct work *work;
	struct run run;

	wf_run_begin(&run, endpoint);
	work = wf_run_add(&run);
	endpoint->free = run.free;
	wf_work_fill(work, endpoint, request, peer);
	wf_work_fill_special(work, request);
	work->special = true;
	work->flags |= WORK_LIGHT;
	run.first->next = NULL;
	wf_request_init(run.first);
	return run.first;
}

static inline int
post_light_receive(struct wharf_endpoint *endpoint, const struct wharf_request *request)
{
	wharf_peer_t peer = request->peer;
	int room = check_peer(endpoint, SIDE_RECEIVE, &peer);

	if (likely(room == 0))
		room = room_for(endpoint, SIDE_RECEIVE, 1);
	if (unlikely(room <= 0))
		return room;
	reserve(endpoint, SIDE_RECEIVE, 1);
	wf_receive_start(take_slot(endpoint, request, peer));
	return 1;
}

static inline int
post_light_send(struct wharf_endpoint *endpoint, const struct wharf_request *request, bool alone)
{
	struct wharf_loop *loop = endpoint->loop;
	wharf_peer_t peer = request->peer;
	int room = check_peer(endpoint, SIDE_SEND, &peer);
	struct request *send;
	char *copy = NULL;
	bool express;

	if (likely(room == 0))
		room = room_for(endpoint, SIDE_SEND, 1);
	if (unlikely(room <= 0))
		return room;
	/* First, since nothing may fail once the packet has left. */
	if ((request->flags & WHARF_INLINE) &&
	    unlikely((copy = wf_store_get(&loop->store, request->length)) == NULL))
		return wf_fail_memory();
	express = alone && loop->polled && wf_express_send_light(endpoint, request, peer);

	reserve(endpoint, SIDE_SEND, 1);
	send = take_slot(endpoint, request, peer);
	if (copy != NULL) {
		wf_copy(copy, request->buffer, request->length);
		send->work.buffer.base = copy;
		send->work.flags |= WORK_STORED;
	}
	loop->unsent_bytes += sizeof(struct wire_request) + request->length;
	wf_outbound_start(send, 1);
	if (express)
		wf_express_sent(endpoint);
	return 1;
}

static __rte_noinline int
post_special(struct wharf_endpoint *endpoint, const struct wharf_request *request, bool alone)
{
	bool light = is_light(endpoint, request);

	/* The slots and the store are the runner's. */
	if (!light || wf_loop_lcore(endpoint->loop) != NULL)
		return post_closely(endpoint, request, light);
	return request->op == WHARF_OP_SEND ? post_light_send(endpoint, request, alone) :
					      post_light_receive(endpoint, request);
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

/* Posts the first request, and if it is plain, those after it that are like it. Returns how many.
 */
static __rte_always_inline int
post_run(struct wharf_endpoint *endpoint, const struct wharf_request *requests, uint32_t most)
{
	struct wharf_loop *loop = endpoint->loop;
	enum side side = requests->op == WHARF_OP_RECEIVE ? SIDE_RECEIVE : SIDE_SEND;
	wharf_peer_t peer = requests->peer;
	uint32_t count = 1;
	bool express;
	int room;

	if (unlikely(!is_plain(requests) || requests->op < WHARF_OP_SEND ||
		     requests->op > WHARF_OP_READ ||
		     (side == SIDE_RECEIVE && peer != WHARF_PEER_ANY) ||
		     !atomic_load_explicit(&endpoint->takes_plain[side], memory_order_relaxed)))
		return post_special(endpoint, requests, most == 1);
	room = check_peer(endpoint, side, &peer);
	if (likely(room == 0))
		room = room_for(endpoint, side, most);
	if (unlikely(room <= 0))
		return room;
	if (most > 1)
		count = run_length(requests, RTE_MIN((uint32_t)room, most));

	express = most == 1 && requests->op == WHARF_OP_SEND && loop->polled &&
		  wf_loop_lcore(loop) == NULL && wf_express_send(endpoint, requests, peer);
	reserve(endpoint, side, count);
	if (wf_loop_lcore(loop) == NULL)
		start_here(endpoint, requests, count, peer);
	else
		submit(endpoint, requests, count, peer);
	if (express)
		wf_express_sent(endpoint);
	return (int)count;
}

static __rte_noinline int
post_many(struct wharf_endpoint *endpoint, const struct wharf_request *requests, unsigned int count)
{
	unsigned int done = 0;
	int result = 0;

	while (done < count && (result = post_run(endpoint, requests + done, count - done)) > 0)
		done += result;
	return done > 0 ? (int)done : result;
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
	if (count != 1)
		result = post_many(endpoint, requests, count);
	else if (requests->flags != 0)
		result = post_special(endpoint, requests, true);
	else
		result = post_run(endpoint, requests, 1);
	if (wf_loop_lcore(loop) == NULL) {
		if (loop->unsent_bytes >= (loop->polled ? 1 : BATCH_BYTES)) {
			loop->polled = false;
			wf_output_flush(loop);
		}
		wf_cqs_publish(loop);
	}
	wf_loop_unlock(loop);
	return result;
}
