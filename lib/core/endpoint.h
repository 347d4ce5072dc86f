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
	uint8_t op;
	bool owns_memory; /* Lists, or the request's `got`. */
	uint32_t range_count;
	/* For a write or a read. Other requests never touch the cache line that this begins. */
	union {
		struct wharf_remote remote;
		struct wire_range *ranges;
	};
};

struct request {
	/* Among the free, the posted receives, or a run that is being started. */
	alignas(RTE_CACHE_LINE_SIZE) struct request *next;
	struct work work;
	/* The bytes that have come, for a read or a pull that takes several packets. */
	struct ranges *got;
	/* For a receive that is matched with a message that is not all here. */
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
	const struct peer *last_peer;

	/* Written by the runner. */
	alignas(RTE_CACHE_LINE_SIZE) _Atomic uint32_t completed[SIDES];
	struct request *free;
	struct request *unused; /* Those from here on have never been touched. */
	struct flow *last_flow;
	struct request *first_receive;
	struct request **last_receive;
	struct list held; /* Messages that wait for a receive, oldest first. */
	uint64_t held_bytes;
	struct credit_pool credit;
	struct list flows;
	struct table_link link;
	void *memory; /* Of the requests. */
};

static inline enum side
wf_side(uint32_t op)
{
	return op == WHARF_OP_RECEIVE ? SIDE_RECEIVE : SIDE_SEND;
}

/*
 * Requests are started and completed in runs, with the endpoint's state in these
 * structs meanwhile. On the stack it stays in registers, and in the endpoint it would
 * be loaded again after every copy.
 */

/* Requests of one endpoint, operation and peer, on their way to their queue. */
struct run {
	struct wharf_endpoint *endpoint;
	struct request *free;
	struct request *first;
	struct request **last;
	uint32_t count;
};

static inline void
wf_run_begin(struct run *run, struct wharf_endpoint *endpoint)
{
	*run = (struct run){.endpoint = endpoint, .free = endpoint->free, .last = &run->first};
}

/* A slot for a request that the depth has admitted. */
static inline struct work *
wf_run_add(struct run *run)
{
	struct request *request = run->free;

	if (likely(request != NULL))
		run->free = request->next;
	else
		request = run->endpoint->unused++;
	*run->last = request;
	run->last = &request->next;
	run->count++;
	return &request->work;
}

/* Each takes a chain that ends in NULL: message.c and outbound.c. */
void wf_receives_start(struct request *first, struct request **last);
void wf_outbound_start(struct request *first, uint32_t count);

static inline void
wf_run_start(struct run *run)
{
	*run->last = NULL;
	run->endpoint->free = run->free;
	if (run->first->work.op == WHARF_OP_RECEIVE)
		wf_receives_start(run->first, run->last);
	else
		wf_outbound_start(run->first, run->count);
}

/* Completes requests of one side of an endpoint. Nothing else may, until it has ended. */
struct reaper {
	struct wharf_endpoint *endpoint;
	struct wharf_cq *cq;
	_Atomic uint32_t *counter;
	struct wharf_completion *next;
	struct wharf_completion *end;
	struct request *free;
	uint32_t completed;
};

static __rte_always_inline struct reaper
wf_reaper_begin(struct wharf_endpoint *endpoint, enum side side)
{
	struct wharf_cq *cq = endpoint->cq[side];
	_Atomic uint32_t *counter = &endpoint->completed[side];

	return (struct reaper){.endpoint = endpoint,
			       .cq = cq,
			       .counter = counter,
			       .next = cq->next,
			       .end = cq->end,
			       .free = endpoint->free,
			       .completed = atomic_load_explicit(counter, memory_order_relaxed)};
}

/* Before the completions are published, so that whoever sees one can post again. */
static __rte_always_inline void
wf_reaper_end(const struct reaper *reaper)
{
	reaper->cq->next = reaper->next;
	reaper->endpoint->free = reaper->free;
	atomic_store_explicit(reaper->counter, reaper->completed, memory_order_relaxed);
}

void wf_request_free_memory(struct request *request);

/* Returns the completion, which says success until the caller says otherwise. */
static __rte_always_inline struct wharf_completion *
wf_reap(struct reaper *reaper, struct request *request, wharf_peer_t peer, uint64_t length)
{
	const struct wharf_completion completion = {.context = request->work.context,
						    .length = length,
						    .peer = peer,
						    .op = request->work.op};

	if (unlikely(request->work.owns_memory))
		wf_request_free_memory(request);
	if (unlikely(reaper->next == reaper->end)) {
		wf_reaper_end(reaper);
		wf_cq_renew(reaper->cq);
		reaper->next = reaper->cq->next;
		reaper->end = reaper->cq->end;
	}
	*reaper->next = completion;
	request->next = reaper->free;
	reaper->free = request;
	reaper->completed++;
	return reaper->next++;
}

/* The same for one request. */
struct wharf_completion *wf_request_complete(struct request *request, uint64_t length);

/* `touched`: some of it may have taken effect. */
struct wharf_completion *wf_request_fail(struct request *request, enum wharf_status status,
					 bool touched);

#endif
