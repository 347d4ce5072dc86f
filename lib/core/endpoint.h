/* Endpoints, and their requests from post to completion. */
#ifndef WHARF_CORE_ENDPOINT_H
#define WHARF_CORE_ENDPOINT_H

#include <wharf/endpoint.h>
#include <wharf/request.h>

#include "core/buffer.h"
#include "core/cq.h"
#include "core/flow/credit.h"

/* A request that has been checked, and owns its lists. This is what crosses the submission ring. */
struct work {
	struct wharf_endpoint *endpoint;
	void *context;
	wharf_peer_t peer;
	struct buffer buffer;
	uint32_t op;
	uint32_t range_count;
	union {
		struct wharf_remote remote;
		struct wire_range *ranges;
	};
};

struct request {
	struct work work;
	struct request *next; /* Among the free, or the posted receives. */
	/* The bytes that have come, for a read or a pull that takes several packets. */
	struct ranges *got;
	/* For a receive that is matched. */
	uint64_t message_length;
	struct table_link pull_link;
};

enum side {
	SIDE_SEND,
	SIDE_RECEIVE,
	SIDES,
};

struct wharf_endpoint {
	/* Fixed. */
	struct wharf_loop *loop;
	struct wharf_cq *cq[SIDES];
	uint32_t depth[SIDES];
	uint32_t id;
	uint32_t eager_bytes;
	uint64_t hold_limit;
	void *context;

	/* Written by callers. */
	alignas(RTE_CACHE_LINE_SIZE) uint32_t posted[SIDES];
	uint32_t completed_seen[SIDES]; /* Read again only when the queue looks full. */

	/* Written by the runner. */
	alignas(RTE_CACHE_LINE_SIZE) _Atomic uint32_t completed[SIDES];
	struct request *free;
	struct request *unused; /* Those from here on have never been touched. */
	struct request *first_receive;
	struct request **last_receive;
	struct list held; /* Messages that wait for a receive, oldest first. */
	uint64_t held_bytes;
	struct credit_pool credit;
	struct list flows;
	struct table_link link;
	struct request *requests;
};

static inline enum side
wf_side(uint32_t op)
{
	return op == WHARF_OP_RECEIVE ? SIDE_RECEIVE : SIDE_SEND;
}

/* A slot for a request that its depth has admitted. */
static inline struct request *
wf_request_take(struct wharf_endpoint *endpoint)
{
	struct request *request = endpoint->free;

	if (unlikely(request == NULL))
		return endpoint->unused++;
	endpoint->free = request->next;
	return request;
}

static inline void
wf_request_give_back(struct wharf_endpoint *endpoint, struct request *request)
{
	request->next = endpoint->free;
	endpoint->free = request;
}

/* Hands a request, whose `work` is filled in, to its queue. */
void wf_request_start(struct request *request);

void wf_request_free_lists(struct request *request);

/* Ends a request. Returns its completion, which says success until the caller says otherwise. */
static inline struct wharf_completion *
wf_request_complete(struct request *request, uint64_t length)
{
	const struct work *work = &request->work;
	struct wharf_endpoint *endpoint = work->endpoint;
	enum side side = wf_side(work->op);
	uint32_t completed = atomic_load_explicit(&endpoint->completed[side], memory_order_relaxed);
	struct wharf_completion *completion = wf_cq_stage(endpoint->cq[side]);

	*completion = (struct wharf_completion){
		.context = work->context, .length = length, .peer = work->peer, .op = work->op};
	if (unlikely(work->buffer.pieces != NULL || work->range_count != 0 || request->got != NULL))
		wf_request_free_lists(request);
	wf_request_give_back(endpoint, request);
	atomic_store_explicit(&endpoint->completed[side], completed + 1, memory_order_relaxed);
	return completion;
}

/* `touched`: some of it may have taken effect. */
struct wharf_completion *wf_request_fail(struct request *request, enum wharf_status status,
					 bool touched);

#endif
