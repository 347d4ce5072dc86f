/* Cancels requests, at whatever point they have reached. */
#include "scenario.h"

/* Requests older than this many are mostly over. */
#define RECENT 64U

/* Whether a request that cancelling did not find could still be unknown to have ended. */
static bool
may_linger(const struct request *request)
{
	return is_receiving(request->op) ||
	       (request->flags & (WHARF_UNSIGNALLED | WHARF_ORDERED_COMPLETION));
}

static bool
try_cancel(struct request *request)
{
	int result = IN_SHORTAGE(request->endpoint->node,
				 wharf_cancel(request->endpoint->handle, request));

	CHECK(result == 0 || result == -ENOENT, "call", "wharf_cancel: %s", wharf_error());
	if (trial.is_tracing)
		trace("%s %s", result == 0 ? "cancelled" : "too late to cancel", describe(request));
	if (result != 0)
		return false;
	request->is_cancelled = true;
	request->waited_until = next_moment();
	request->endpoint->has_cancelled |= !is_receiving(request->op);
	return true;
}

static void
check_cancelled(const struct request *request)
{
	bool may_go_on = request->is_cancelled ? request->flags & WHARF_MULTI : may_linger(request);
	enum wharf_status status = request->completion.status;

	/* One that goes on can be flushed meanwhile, which needs a cause like any other flush. */
	CHECK(request->is_done ? !request->is_cancelled || status == WHARF_STATUS_CANCELLED ||
					 (may_go_on && status == WHARF_STATUS_FLUSHED) :
				 may_go_on,
	      "cancel", "%s does not agree with what cancelling it returned", describe(request));
}

static bool
is_cancellable(const struct request *request)
{
	return !request->is_done && is_running(request->endpoint);
}

/* A direct write is soon over, so this starts one to cancel. NULL if it cannot. */
static struct request *
start_write(void)
{
	struct request *first = &sim.requests[sim.request_count];
	uint32_t count = sim.request_count;

	post_burst(ONE_OF(sim.pairs, sim.pair_count), WHARF_OP_WRITE);
	pass(between(1, wf_sim_faults(trial.network)->delay_ns));
	return sim.request_count > count && is_cancellable(first) ? first : NULL;
}

void
cancel_any(void)
{
	struct request *aimed = sim.plan.direct_chance > 0 && chance(0.7) ? start_write() : NULL;
	uint32_t reach = chance(0.7) ? RTE_MIN(sim.request_count, RECENT) : sim.request_count;

	for (uint32_t tries = RTE_MIN(reach, RECENT); tries > 0; tries--) {
		struct request *request =
			aimed != NULL ? aimed : &sim.requests[sim.request_count - scaled(1, reach)];

		if (is_cancellable(request)) {
			try_cancel(request);
			collect(request->endpoint->node);
			check_cancelled(request);
			/* What is left of it on the wire must not land after these. */
			if (request->op == WHARF_OP_WRITE && request->is_cancelled)
				post_burst(request->pair, WHARF_OP_WRITE);
			return;
		}
	}
}

void
cancel_receives(void)
{
	ARRAY_EACH(request, sim.requests, sim.request_count)
		if (request->op == WHARF_OP_RECEIVE && is_cancellable(request))
			try_cancel(request);
	ARRAY_EACH(node, sim.nodes, sim.node_count)
		collect(node);
	ARRAY_EACH(request, sim.requests, sim.request_count)
		if (request->op == WHARF_OP_RECEIVE)
			check_cancelled(request);
}

static bool
may_name(const struct request *request, const struct pair *pair, wharf_peer_t peer)
{
	return request->endpoint == pair->source && !request->is_done &&
	       (request->peer == peer || request->pair == pair || request->round != NULL);
}

void
cancel_peer(struct pair *pair)
{
	struct endpoint *source = pair->source;
	moment_t began = next_moment();
	wharf_peer_t peer;
	int count;

	if (!can_post(source, false))
		return;
	peer = is_kind(source, WHARF_KIND_CONNECTED) ? state_observe(source).peer :
						       peer_of(source->node, pair->target);
	trace("endpoint %td cancels all for %td", source - sim.endpoints,
	      pair->target - sim.endpoints);
	count = IN_SHORTAGE(source->node, wharf_cancel_peer(source->handle, peer));
	MUST(count);
	source->has_cancelled = true;
	ARRAY_EACH(request, sim.requests, sim.request_count)
		request->may_be_cancelled |= may_name(request, pair, peer);
	collect(source->node);

	ARRAY_EACH(request, sim.requests, sim.request_count) {
		if (request->endpoint != source || (request->is_done && request->done_at < began))
			continue;
		CHECK(request->is_done || request->peer != peer || may_linger(request), "cancel",
		      "%s outlived the cancelling of its peer", describe(request));
		/* A multi-receive ends only when its messages have. */
		request->may_be_cancelled &=
			request->is_done ? request->completion.status == WHARF_STATUS_CANCELLED :
					   (request->flags & WHARF_MULTI) != 0;
		count -= request->may_be_cancelled;
	}
	/* A receive may have been cancelled before, by its sender. */
	CHECK(count <= 0, "cancel", "cancelling a peer counted %d too many", count);
}
