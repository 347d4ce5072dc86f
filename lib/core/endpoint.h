/* Endpoints, and the fast way in and out of their queues. */
#ifndef WHARF_CORE_ENDPOINT_H
#define WHARF_CORE_ENDPOINT_H

#include <wharf/endpoint.h>
#include <wharf/event.h>

#include "core/cq.h"
#include "core/operation/connection.h"
#include "core/operation/receive_queue.h"
#include "core/policy.h"
#include "core/request.h"

struct wharf_endpoint {
	/* Fixed. */
	struct wharf_loop *loop;
	struct wharf_cq *cq[SIDES];
	struct receive_queue *queue; /* Its own, or a shared one. */
	uint32_t depth[SIDES];
	uint32_t id;
	uint32_t eager_bytes;
	/* Changed by the runner, seldom. */
	atomic_bool takes_plain[SIDES]; /* Nothing about it makes a plain post wrong or special. */
	_Atomic uint8_t state;
	bool suspends; /* On error. */
	_Atomic wharf_peer_t connected_to;
	struct demand demand; /* A connection raises it to its listener's. */

	/* Written by callers. */
	alignas(RTE_CACHE_LINE_SIZE) uint32_t posted[SIDES];
	uint32_t completed_seen[SIDES]; /* Read again only when the queue looks full. */
	const struct peer *last_peer;

	/* Written by the runner. */
	alignas(RTE_CACHE_LINE_SIZE) _Atomic uint32_t completed[SIDES];
	struct request *free;
	struct request *unused; /* Those from here on have never been touched. */
	struct flow *last_flow;
	struct receive_queue own_queue;
	struct list flows;

	struct request *prerequisite; /* The last WHARF_FIRST, until it ends. */
	bool prerequisite_failed;
	uint32_t draining; /* Flows that a suspension is waiting for. */
	uint32_t sharers;  /* Of its receive queue. */
	struct list unhandled;
	struct request markers[WHARF_OP_EVENT - WHARF_OP_SUSPENDED + 1];
	struct unread_events events; /* With WHARF_ENDPOINT_OWN_EVENTS. */
	struct timer timer;
	struct connection connection;
	struct list leftovers; /* Of struct held: what its connection left, if it keeps that. */
	struct table calls;    /* Of a listener. */
	uint32_t last_call;

	/* Under the mutex in group.c. */
	struct wharf_endpoint *group;
	struct list members; /* A group's head, or a member's link. */

	struct table_link link;
	struct report_link report;
	void *memory; /* Of the requests. */
	struct wharf_endpoint_options options;
};

static inline enum wharf_state
wf_endpoint_state(const struct wharf_endpoint *endpoint)
{
	return atomic_load_explicit(&endpoint->state, memory_order_relaxed);
}

/* Whether peers can reach it. */
static inline bool
wf_endpoint_is_up(const struct wharf_endpoint *endpoint)
{
	enum wharf_state state = wf_endpoint_state(endpoint);

	return state == WHARF_STATE_READY || state == WHARF_STATE_SUSPENDED;
}

/* Whether it keeps whole messages in error, and takes receives for them. */
static inline bool
wf_endpoint_keeps(const struct wharf_endpoint *endpoint)
{
	return endpoint->options.flags & WHARF_ENDPOINT_DRAIN;
}

static inline struct wharf_endpoint *
wf_endpoint_find(const struct wharf_loop *loop, uint32_t id)
{
	struct table_link *link = wf_table_find(&loop->endpoints, id);

	return link == NULL ? NULL : OWNER(link, struct wharf_endpoint, link);
}

/* Checks a caller's options, and fills in the defaults. `cq` may be NULL. */
int wf_endpoint_read_options(struct wharf_endpoint_options *settings,
			     const struct wharf_endpoint_options *options,
			     const struct wharf_loop *loop, struct wharf_cq *cq);

/* Whether a counter makes the requests of that side special. */
bool wf_endpoint_counts(const struct wharf_endpoint *endpoint, enum side side);

/* Puts a marker on its completion queue, if it has one. */
void wf_endpoint_mark(struct wharf_endpoint *endpoint, enum wharf_op op);
/* Fills in the endpoint and its context. False if the event was dropped. */
bool wf_endpoint_raise(struct wharf_endpoint *endpoint, struct wharf_event *event);

/* state.c */

/* After a change to its state or its connection. */
void wf_state_refresh(struct wharf_endpoint *endpoint);
/* Never from within a flow's own code, since it takes the flows apart. */
void wf_state_fail(struct wharf_endpoint *endpoint);
/* Ends all that it has, as it closes. */
void wf_state_close(struct wharf_endpoint *endpoint);
void wf_state_request_failed(struct wharf_endpoint *endpoint);
void wf_state_flow_drained(struct wharf_endpoint *endpoint);

/*
 * Requests are started and completed in runs, with the endpoint's state in these
 * structs meanwhile. On the stack it stays in registers, and in the endpoint it would
 * be loaded again after every copy.
 */

/* Plain or light requests of one endpoint, operation, sort and peer, on their way to their queue.
 */
struct run {
	struct wharf_endpoint *endpoint;
	struct request *free;
	struct request *first;
	struct request *last;
	uint32_t count;
};

static __rte_always_inline struct run
wf_run_begin(struct wharf_endpoint *endpoint)
{
	struct request *free = endpoint->free;

	return (struct run){.endpoint = endpoint,
			    .free = free,
			    .first = likely(free != NULL) ? free : endpoint->unused};
}

/* A slot for a request that the depth has admitted. Those that are free are chained already. */
static __rte_always_inline struct work *
wf_run_add(struct run *run)
{
	struct request *request = run->free;

	if (likely(request != NULL)) {
		run->free = request->next;
		/* A deep queue outgrows the cache. Slots are mostly freed in rows, so guess. */
		wf_request_prefetch((uintptr_t)request +
				    5 * ((uintptr_t)run->free - (uintptr_t)request));
	} else {
		request = run->endpoint->unused++;
		if (run->last != NULL)
			run->last->next = request;
	}
	run->last = request;
	run->count++;
	return &request->work;
}

static __rte_always_inline void
wf_run_close(const struct run *run)
{
	run->last->next = NULL;
	run->endpoint->free = run->free;
}

/* A chain of one. */
static __rte_always_inline struct request *
wf_slot_take(struct wharf_endpoint *endpoint)
{
	struct run run = wf_run_begin(endpoint);

	wf_run_add(&run);
	wf_run_close(&run);
	return run.last;
}

/* Each takes a chain that ends in NULL: operation/receive.c and flow/route.c. */
void wf_receives_start(struct request *first, struct request **last, uint32_t count);
void wf_outbound_start(struct request *first, uint32_t count);

static __rte_always_inline void
wf_run_start(const struct run *run)
{
	wf_run_close(run);
	if (run->first->work.op == WHARF_OP_RECEIVE)
		wf_receives_start(run->first, &run->last->next, run->count);
	else
		wf_outbound_start(run->first, run->count);
}

/* Starts one request, of any sort. */
void wf_work_start(const struct work *work);

/* Gives back its own buffer, if it has one. A post to an lcore takes that from the heap. */
static inline void
wf_work_free_buffer(const struct work *work)
{
	if (work->flags & WORK_STORED)
		wf_store_put(&work->endpoint->loop->store, work->buffer.base, work->buffer.length);
	else if (work->flags & WORK_OWNS_BUFFER)
		free(work->buffer.base);
}

/* Completes plain or light requests of one side of an endpoint. Nothing else may, until it has
 * ended. */
struct reaper {
	struct wharf_endpoint *endpoint;
	struct wharf_cq *cq;
	_Atomic uint32_t *counter;
	struct wharf_completion *next;
	struct wharf_completion *end;
	struct request *free;
	uint32_t completed;
	uint32_t id; /* For the completions. */
	enum side side;
};

static __rte_always_inline struct reaper
wf_reaper_begin(struct wharf_endpoint *endpoint, enum side side, uint32_t id)
{
	struct wharf_cq *cq = endpoint->cq[side];
	_Atomic uint32_t *counter = &endpoint->completed[side];

	return (struct reaper){.endpoint = endpoint,
			       .cq = cq,
			       .counter = counter,
			       .next = cq->next,
			       .end = cq->end,
			       .free = endpoint->free,
			       .completed = atomic_load_explicit(counter, memory_order_relaxed),
			       .id = id,
			       .side = side};
}

/* Before the completions are published, so that whoever sees one can post again. */
static __rte_always_inline void
wf_reaper_end(const struct reaper *reaper)
{
	reaper->cq->next = reaper->next;
	reaper->endpoint->free = reaper->free;
	atomic_store_explicit(reaper->counter, reaper->completed, memory_order_relaxed);
}

/* Takes back its slot alone. */
static __rte_always_inline void
wf_reap_slot(struct reaper *reaper, struct request *request)
{
	request->next = reaper->free;
	reaper->free = request;
	reaper->completed++;
}

/* Of the envelope, the completion has the length, the flags, the tag and the immediate. */
static __rte_always_inline void
wf_reap(struct reaper *reaper, struct request *request, wharf_peer_t peer,
	const struct envelope *envelope)
{
	struct wharf_completion *completion;

	if (unlikely(reaper->next == reaper->end)) {
		wf_reaper_end(reaper);
		wf_cq_renew(reaper->cq);
		reaper->next = reaper->cq->next;
		reaper->end = reaper->cq->end;
	}
	/* Field by field, since gcc makes an initialiser or a memset() into something slower. */
	completion = reaper->next++;
	completion->context = request->work.context;
	completion->length = envelope->length;
	completion->peer = peer;
	completion->op = reaper->side == SIDE_RECEIVE ? WHARF_OP_RECEIVE : request->work.op;
	completion->status = WHARF_STATUS_OK;
	completion->cause = WHARF_CAUSE_NONE;
	completion->effect = WHARF_EFFECT_DONE;
	completion->flags = envelope->flags;
	completion->tag = envelope->tag;
	completion->immediate = envelope->immediate;
	completion->kept = 0;
	completion->endpoint = reaper->id;
	completion->reserved = 0;
	wf_reap_slot(reaper, request);
}

static inline void
wf_reap_one(struct request *request, enum side side, uint32_t id, wharf_peer_t peer,
	    const struct envelope *envelope)
{
	struct reaper reaper = wf_reaper_begin(request->work.endpoint, side, id);

	wf_reap(&reaper, request, peer, envelope);
	wf_reaper_end(&reaper);
}

#endif
