/* The callers' half of a request: checks, reserving slots, and the way to the runner. */
#include "core/post/post.h"

#include <rte_ring.h>

#include <wharf/atomic.h>

#include "core/progress/lcore.h"

_Static_assert(sizeof(struct wharf_request) == 128, "its size is part of the ABI");
/* NOLINTBEGIN(misc-redundant-expression): they are defined apart, and must stay equal. */
_Static_assert(WHARF_LENGTH_MAX == WIRE_LENGTH_MAX && WHARF_LIST_MAX == WIRE_RANGES_MAX &&
		       WHARF_ATOMIC_BYTES_MAX == WIRE_ATOMIC_MAX &&
		       WHARF_EVENT_DATA_MAX == WIRE_STEP_MAX &&
		       WHARF_PRIORITY_MAX == WIRE_CLASS_MAX,
	       "whatever can be posted can be sent");
/* NOLINTEND(misc-redundant-expression) */

/* On a connected endpoint it sets the handle, and `last_peer` stays NULL. */
int
wf_post_find_peer(struct wharf_endpoint *endpoint, wharf_peer_t *handle)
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

/* The lcore never blocks, so a full ring soon has room. Only the depths say -EAGAIN. */
struct work *
wf_submission_begin(struct wharf_loop *loop, uint32_t *count)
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

void
wf_submission_finish(struct wharf_loop *loop, uint32_t count)
{
	rte_ring_enqueue_zc_elem_finish(loop->submissions, count);
	wf_lcore_wake(wf_loop_lcore(loop));
}

int
wf_post_closely(struct wharf_endpoint *endpoint, const struct wharf_request *request)
{
	struct wharf_loop *loop = endpoint->loop;
	enum side side = wf_side(request->op);
	wharf_peer_t peer = request->peer;
	int error = wf_check_request(endpoint, request);
	struct work work;

	if (error == 0)
		error = wf_post_admit(endpoint, side, &peer, 1);
	if (error >= 0)
		error = wf_work_prepare(&work, endpoint, request, peer);
	if (error != 0)
		return error;
	wf_post_reserve(endpoint, side, 1);
	if (wf_loop_lcore(loop) != NULL) {
		*wf_submission_begin(loop, &(uint32_t){1}) = work;
		wf_submission_finish(loop, 1);
		return 1;
	}
	if (side == SIDE_SEND && !(request->flags & WHARF_DEFERRED))
		loop->unsent_bytes += sizeof(struct wire_request) + work.buffer.length;
	wf_work_start(&work);
	return 1;
}

/* Requests that have the first's operation, flags and peer. The first is simple. */
struct likeness {
	uint16_t op;
	uint32_t flags;
	wharf_peer_t peer;
};

static __rte_always_inline bool
is_like(const struct wharf_request *request, struct likeness likeness)
{
	return request->op == likeness.op && request->flags == likeness.flags &&
	       request->peer == likeness.peer &&
	       wf_post_is_sound(request, likeness.op, likeness.flags);
}

/* This and the next take up to `most`, and return how many. */
static __rte_always_inline uint32_t
start_here(struct wharf_endpoint *endpoint, const struct wharf_request *requests, uint32_t most,
	   struct likeness likeness, wharf_peer_t peer)
{
	const struct wharf_request *request = requests;
	uint64_t bytes = 0;
	struct run run = wf_run_begin(endpoint);

	do {
		bytes += sizeof(struct wire_request) + request->length;
		wf_work_fill(wf_run_add(&run), endpoint, request, likeness.op, likeness.flags,
			     peer);
	} while (run.count < most && is_like(++request, likeness));
	if (likeness.op != WHARF_OP_RECEIVE)
		endpoint->loop->unsent_bytes += bytes;
	wf_run_start(&run);
	return run.count;
}

static __rte_always_inline uint32_t
submit(struct wharf_endpoint *endpoint, const struct wharf_request *requests, uint32_t most,
       struct likeness likeness, wharf_peer_t peer)
{
	struct work *works = wf_submission_begin(endpoint->loop, &most);
	uint32_t count = 0;

	do
		wf_work_fill(&works[count], endpoint, &requests[count], likeness.op, likeness.flags,
			     peer);
	while (++count < most && is_like(&requests[count], likeness));
	wf_submission_finish(endpoint->loop, count);
	return count;
}

static __rte_always_inline int
post_run(struct wharf_endpoint *endpoint, const struct wharf_request *requests, uint32_t most,
	 uint16_t op, uint32_t flags)
{
	const struct likeness likeness = {op, flags, requests->peer};
	enum side side = op == WHARF_OP_RECEIVE ? SIDE_RECEIVE : SIDE_SEND;
	wharf_peer_t peer = requests->peer;
	int room = wf_post_admit(endpoint, side, &peer, most);
	uint32_t count;

	if (unlikely(room < 0))
		return room;
	most = RTE_MIN(most, (uint32_t)room);
	count = wf_loop_lcore(endpoint->loop) == NULL ?
			start_here(endpoint, requests, most, likeness, peer) :
			submit(endpoint, requests, most, likeness, peer);
	wf_post_reserve(endpoint, side, count);
	return (int)count;
}

/* Posts the first request, and perhaps those after it that are like it. Returns how many. */
static __rte_always_inline int
post_as(struct wharf_endpoint *endpoint, const struct wharf_request *requests, uint32_t most,
	uint16_t op, uint32_t flags)
{
	if (!wf_post_is_simple(endpoint, requests, op, flags))
		return wf_post_closely(endpoint, requests);
	if (most == 1 || (flags & WHARF_INLINE))
		return wf_post_simple(endpoint, requests, op, flags, most == 1);
	return post_run(endpoint, requests, most, op, flags);
}

/* The same, with code of its own for each of the commonest. */
static __rte_always_inline int
post_some(struct wharf_endpoint *endpoint, const struct wharf_request *requests, uint32_t most)
{
	uint32_t flags = requests->flags;
	uint16_t op = requests->op;

	if (op == WHARF_OP_RECEIVE && flags == WHARF_TAGGED)
		return post_as(endpoint, requests, most, WHARF_OP_RECEIVE, WHARF_TAGGED);
	if (op == WHARF_OP_SEND && flags == WHARF_TAGGED)
		return post_as(endpoint, requests, most, WHARF_OP_SEND, WHARF_TAGGED);
	if (op == WHARF_OP_SEND && flags != 0)
		return post_as(endpoint, requests, most, WHARF_OP_SEND, flags);
	if (flags != 0)
		return wf_post_closely(endpoint, requests);
	if (op == WHARF_OP_RECEIVE)
		return post_as(endpoint, requests, most, WHARF_OP_RECEIVE, 0);
	if (op == WHARF_OP_SEND)
		return post_as(endpoint, requests, most, WHARF_OP_SEND, 0);
	return post_as(endpoint, requests, most, op, 0);
}

static __rte_noinline int
post_many(struct wharf_endpoint *endpoint, const struct wharf_request *requests, unsigned int count)
{
	unsigned int done = 0;
	int result = 0;

	while (done < count && (result = post_some(endpoint, requests + done, count - done)) > 0)
		done += result;
	return done > 0 ? (int)done : result;
}

int
wharf_post(struct wharf_endpoint *endpoint, const struct wharf_request *requests,
	   unsigned int count)
{
	int result;

	WF_REQUIRE(endpoint);
	WF_REQUIRE(requests);
	wf_lock(&endpoint->loop->lock);
	result = count == 1 ? post_some(endpoint, requests, 1) :
			      post_many(endpoint, requests, count);
	wf_post_end(endpoint->loop);
	return result;
}
