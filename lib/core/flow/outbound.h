/* Our requests on a flow: what route.c, outbound.c, outcome.c and order.c share. */
#ifndef WHARF_CORE_FLOW_OUTBOUND_H
#define WHARF_CORE_FLOW_OUTBOUND_H

#include "core/flow/flow.h"

/* Which of an endpoint's requests to take out of its flows. */
struct choice {
	uint32_t most;
	bool controls; /* The library's own too. */
	bool by_context;
	const void *context;
	wharf_peer_t peer; /* Or WHARF_PEER_ANY. */
};

static inline bool
wf_choose(struct choice *choice, const struct request *request)
{
	const struct work *work = &request->work;
	bool chosen = choice->most > 0 && (choice->controls || work->op < OP_CONTROL) &&
		      (!choice->by_context || choice->context == work->context) &&
		      (choice->peer == WHARF_PEER_ANY || choice->peer == work->peer);

	choice->most -= chosen;
	return chosen;
}

/* route.c */

/* The flow to a peer, on which its token, or else that of the group `named`, has been queued. */
struct flow *wf_route_flow(struct wharf_endpoint *endpoint, struct peer *peer,
			   const struct peer *named);
/* Queues a request of the library's own, with a copy of `data`. False if there is no memory. */
bool wf_route_control(struct flow *flow, enum wire_op op, uint64_t word, struct buffer data);
/* The circuit has opened: dooms the requests of endpoints for which it is too weak. */
void wf_routes_review(struct circuit *circuit);
/* Something has changed about how a peer is reached. */
void wf_routes_forget(struct wharf_loop *loop);

/* outbound.c */

static inline struct request **
wf_window_at(const struct deque *window, uint32_t index)
{
	return wf_deque_at(window, index, sizeof(struct request *));
}

static inline struct request **
wf_window_slot(const struct outbound *out, uint64_t number)
{
	return wf_window_at(&out->window, (uint32_t)(number - out->base));
}

/* Takes a chain of requests, which all are messages or all are not. False if there is no memory. */
static __rte_always_inline bool
wf_window_take(struct flow *flow, struct request *first, uint32_t count, bool messages)
{
	struct deque window;

	if (unlikely(!wf_deque_reserve(&flow->out.window, count, sizeof(struct request *))))
		return false;
	window = flow->out.window;
	for (uint32_t i = 0; i < count; i++, first = first->next)
		*wf_window_at(&window, window.count + i) = first;
	flow->out.window.count = window.count + count;
	flow->out.credit.waiting += messages ? count : 0;
	flow->circuit->channel.awaited += count;
	wf_flow_wake(flow);
	return true;
}

/* The same for plain or light ones, but also false unless they go where the endpoint's last did. */
static __rte_always_inline bool
wf_route_as_last(struct wharf_endpoint *endpoint, struct request *first, uint32_t count,
		 bool messages)
{
	struct flow *flow = endpoint->last_flow;

	return likely(flow != NULL && flow->peer == first->work.peer) &&
	       wf_window_take(flow, first, count, messages);
}

static inline uint64_t
wf_window_started_end(const struct outbound *out)
{
	return out->next + (out->offset > 0);
}

static inline uint64_t
wf_kept_list_bytes(const struct work *work)
{
	return work->op == WHARF_OP_READ ? work->range_count * sizeof(struct wire_range) : 0;
}

static inline bool
wf_holds_fence(const struct work *work)
{
	return work->op == WHARF_OP_READ || work->op == WHARF_OP_ATOMIC;
}

/* How many of its requests will have no completion. It walks them all. */
uint32_t wf_outbound_unsignalled(const struct flow *flow);
bool wf_outbound_sendable(const struct flow *flow);
void wf_outbound_compose(struct flow *flow, struct composer *composer);
/* Fails the requests that are next, for as long as those are bound to fail. */
void wf_outbound_drop_doomed(struct flow *flow);
/* Starts the direct requests that are next on its flows. They need no window and no packet. */
void wf_outbound_start_direct(struct circuit *circuit);
/* The next request, a whole message, is in the packet already. */
void wf_outbound_sent_message(struct flow *flow, struct composer *composer);
/* The next request's loan is over, and the peer has its stream up to `offset`. */
void wf_outbound_resume(struct flow *flow, uint64_t offset, bool whole);
/* False unless a request that has only payload is partly sent. */
bool wf_outbound_stretch(struct flow *flow, struct stretch *stretch);
/* These take what they write off the span, and return whether that was all of it. */
bool wf_outbound_repeat_run(struct composer *composer, struct span *span);
bool wf_outbound_repeat_part(struct composer *composer, struct span *span);

/* outcome.c */

enum verdict wf_outbound_outcome(struct flow *flow, const struct wire_outcome *outcome);
enum verdict wf_outbound_done(struct flow *flow, const struct wire_done *done);
enum verdict wf_outbound_pull(struct flow *flow, const struct wire_pull *pull);
/* The request with that number, if it has been started and is in the window. */
struct request *wf_outbound_find(const struct flow *flow, uint64_t number);
/* Ends such a request. */
void wf_outbound_end(struct flow *flow, uint64_t number, struct ending ending);
/* Fails one that has been started, in the window or not, and tells the peer. */
void wf_outbound_give_up(struct flow *flow, uint64_t number, struct request *request,
			 enum wharf_status status);
void wf_outbound_give_up_started(struct flow *flow, struct choice *choice,
				 enum wharf_status status);
void wf_outbound_take_unstarted(struct flow *flow, struct choice *choice, struct list *taken);
/* Fails them all, but for the program's that were never started, if there is a list for those. */
void wf_outbound_abort(struct flow *flow, enum wharf_status status, struct list *unhandled);

/* order.c: requests are special, but for the last function's. */

void wf_dependency_begin(struct request *request);
void wf_dependency_end(struct request *request);
/* These three are for the next request. */
bool wf_order_allows(const struct outbound *out, const struct request *request);
uint16_t wf_order_follows(const struct outbound *out, const struct work *work);
void wf_order_started(struct outbound *out, const struct work *work);
/* Returns whether the endpoint must wait for it to drain. */
bool wf_order_pause(struct flow *flow, bool paused);
void wf_order_review(struct flow *flow);
/* Completes a request that has left the window, when its flags allow. */
void wf_order_end(struct flow *flow, uint64_t number, struct request *request,
		  struct ending ending);

/* After any request has ended. */
static inline void
wf_order_moved(struct flow *flow)
{
	if (unlikely(flow->out.draining || !wf_list_empty(&flow->out.late)))
		wf_order_review(flow);
}

#endif
