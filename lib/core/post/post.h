/*
 * The way of plain and light requests, from the caller to the runner. It is inline, and is given a
 * request's operation and flags apart, so that a caller who knows those keeps only what they leave
 * open.
 */
#ifndef WHARF_CORE_POST_POST_H
#define WHARF_CORE_POST_POST_H

#include "base/error.h"
#include "core/flow/express.h"
#include "core/flow/outbound.h"
#include "core/operation/operation.h"
#include "core/post/check.h"
#include "core/progress/doze.h"
#include "core/progress/output.h"

/* post.c */

int wf_post_find_peer(struct wharf_endpoint *endpoint, wharf_peer_t *handle);
/* Any request at all. Returns 1 if it was posted. */
int wf_post_closely(struct wharf_endpoint *endpoint, const struct wharf_request *request);

/*
 * Whether it is so sound, for a plain or light request with that operation and those flags, that
 * wf_check_request() and prepare.c would only agree.
 */
static __rte_always_inline bool
wf_post_is_sound(const struct wharf_request *request, uint16_t op, uint32_t flags)
{
	const struct wharf_remote *remote = &request->remote;
	const struct wharf_match *match = &request->match;
	uint64_t odd = request->hint | request->piece_count | request->range_count | match->claim |
		       (uintptr_t)request->region | (uintptr_t)request->word | request->reserved |
		       request->length / WHARF_LENGTH_MAX;

	if (op <= WHARF_OP_RECEIVE)
		odd |= remote->key | remote->token | remote->offset;
	if (!(flags & WHARF_TAGGED))
		odd |= match->tag;
	if (!(flags & WHARF_IMMEDIATE))
		odd |= request->value;
	if (op != WHARF_OP_RECEIVE || flags == 0)
		odd |= match->ignore;
	return likely(odd == 0 && ((intptr_t)request->buffer > 0 || request->length == 0));
}

/* Whether it is plain or light, and sound, and nothing about the endpoint stands in its way. */
static __rte_always_inline bool
wf_post_is_simple(const struct wharf_endpoint *endpoint, const struct wharf_request *request,
		  uint16_t op, uint32_t flags)
{
	enum side side = SIDE_SEND;
	bool fits;

	if (op == WHARF_OP_SEND) {
		/* An inline one's copy is a block of the store, which is the runner's. */
		fits = !(flags & ~LIGHT_SEND_FLAGS) &&
		       (!(flags & WHARF_INLINE) || (request->length <= WHARF_INLINE_MAX &&
						    wf_loop_lcore(endpoint->loop) == NULL));
	} else if (op == WHARF_OP_RECEIVE) {
		side = SIDE_RECEIVE;
		fits = flags == 0 ? request->peer == WHARF_PEER_ANY :
				    flags == LIGHT_RECEIVE_FLAGS &&
					    endpoint->options.kind != WHARF_KIND_UNRELIABLE;
	} else {
		fits = flags == 0 && (op == WHARF_OP_WRITE || op == WHARF_OP_READ);
	}
	return likely(fits && wf_post_is_sound(request, op, flags) &&
		      atomic_load_explicit(&endpoint->takes_plain[side], memory_order_relaxed));
}

/* How many requests there is room for, or -EAGAIN if none. It looks no further than `wanted`. */
static __rte_always_inline int
wf_post_room(struct wharf_endpoint *endpoint, enum side side, uint32_t wanted)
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
	return wanted == 1 ? 1 : (int)RTE_MIN(room, cq->depth - cq->slots.reserved);
}

/* The same, once the peer has been checked. On a connected endpoint it sets the handle. */
static __rte_always_inline int
wf_post_admit(struct wharf_endpoint *endpoint, enum side side, wharf_peer_t *peer, uint32_t wanted)
{
	if ((side == SIDE_SEND || *peer != WHARF_PEER_ANY) &&
	    unlikely(!wf_peer_is(endpoint->last_peer, *peer))) {
		/* A copy, so that the caller's can stay in a register. */
		wharf_peer_t found = *peer;
		int error = wf_post_find_peer(endpoint, &found);

		if (error < 0)
			return error;
		*peer = found;
	}
	return wf_post_room(endpoint, side, wanted);
}

static inline void
wf_post_reserve(struct wharf_endpoint *endpoint, enum side side, uint32_t count)
{
	endpoint->posted[side] += count;
	endpoint->cq[side]->slots.reserved += count;
}

/* These two are the way to an lcore. The first may lower the count. */
struct work *wf_submission_begin(struct wharf_loop *loop, uint32_t *count);
void wf_submission_finish(struct wharf_loop *loop, uint32_t count);

/* One that is simple. Returns 1 if it was posted. Unless it is `alone`, it waits for the rest. */
static __rte_always_inline int
wf_post_simple(struct wharf_endpoint *endpoint, const struct wharf_request *request, uint16_t op,
	       uint32_t flags, bool alone)
{
	struct wharf_loop *loop = endpoint->loop;
	enum side side = op == WHARF_OP_RECEIVE ? SIDE_RECEIVE : SIDE_SEND;
	wharf_peer_t peer = request->peer;
	int room = wf_post_admit(endpoint, side, &peer, 1);
	struct request *slot;
	char *copy = NULL;
	bool express;

	if (unlikely(room < 0))
		return room;
	/* First, since nothing may fail once the packet has left. */
	if ((flags & WHARF_INLINE) &&
	    unlikely((copy = wf_store_get(&loop->store, request->length)) == NULL))
		return wf_fail_memory();
	wf_post_reserve(endpoint, side, 1);
	if (unlikely(wf_loop_lcore(loop) != NULL)) {
		wf_work_fill(wf_submission_begin(loop, &(uint32_t){1}), endpoint, request, op,
			     flags, peer);
		wf_submission_finish(loop, 1);
		return 1;
	}
	slot = wf_slot_take(endpoint);
	wf_work_fill(&slot->work, endpoint, request, op, flags, peer);
	if (side == SIDE_RECEIVE) {
		if (unlikely(!wf_receives_wait(slot, &slot->next, 1)))
			wf_receive_start(slot);
		return 1;
	}
	express = op == WHARF_OP_SEND && alone && loop->polled && wf_express_send(&slot->work);
	if (copy != NULL) {
		wf_copy(copy, request->buffer, request->length);
		slot->work.buffer.base = copy;
		slot->work.flags |= WORK_STORED;
	}
	loop->unsent_bytes += sizeof(struct wire_request) + request->length;
	if (unlikely(!wf_route_as_last(endpoint, slot, 1, op == WHARF_OP_SEND)))
		wf_outbound_start(slot, 1);
	if (express)
		wf_express_sent(endpoint);
	return 1;
}

/* Sends what should not wait, and gives up the lock. */
static __rte_always_inline void
wf_post_end(struct wharf_loop *loop)
{
	if (likely(wf_loop_lcore(loop) == NULL)) {
		if (unlikely(loop->polled ? loop->unsent_bytes > 0 :
					    loop->unsent_bytes >= loop->batch_bytes)) {
			loop->polled = false;
			wf_output_flush(loop);
		}
		wf_cqs_publish(loop);
	}
	wf_loop_unlock(loop);
}

#endif
