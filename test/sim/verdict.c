/* Judges each completion. A failure needs a cause that the scenario supplied. */
#include <inttypes.h>

#include "scenario.h"

struct path *
path_between(const struct node *a, const struct node *b)
{
	return &sim.nodes[RTE_MIN(a, b) - sim.nodes].paths[RTE_MAX(a, b) - sim.nodes];
}

static uint64_t
timeout_between_ns(const struct node *a, const struct node *b)
{
	uint64_t timeout_us = RTE_MIN(a->options.peer_timeout_us, b->options.peer_timeout_us);

	return timeout_us == WHARF_FOREVER ? NEVER : timeout_us * MICROSECOND;
}

/*
 * When two nodes last had reason to time each other out, or 0. An outage of a third of
 * the timeout is reason enough, as the probes that follow it may be slow or lost.
 */
static uint64_t
silenced_ns(const struct node *a, const struct node *b)
{
	const struct path *path = path_between(a, b);

	if (path->outages > 0 && now_ns() - path->outage_began_ns >= timeout_between_ns(a, b) / 3)
		return now_ns();
	return path->silenced_ns;
}

void
outage_begin(struct node *a, struct node *b)
{
	struct path *path = path_between(a, b);
	bool follows_closely = path->outage_ended_ns != 0 &&
			       now_ns() - path->outage_ended_ns < timeout_between_ns(a, b) / 2;

	if (path->outages++ == 0 && !follows_closely)
		path->outage_began_ns = now_ns();
}

void
outage_end(struct node *a, struct node *b)
{
	struct path *path = path_between(a, b);

	path->silenced_ns = silenced_ns(a, b);
	path->outage_ended_ns = now_ns();
	path->outages--;
}

/*
 * A loop may hear of trouble long after it, when it next uses the channel. So
 * trouble explains failures until a request that was posted after it has succeeded.
 */
static bool
explains(uint64_t trouble_ns, const struct request *request)
{
	return trouble_ns != 0 && trouble_ns >= request->proved_ns;
}

static bool
was_deregistered(const struct request *request)
{
	ARRAY_EACH(range, request->ranges, request->range_count)
		if (range->region->is_deregistered)
			return true;
	return false;
}

static bool
refusal_has_cause(const struct request *request)
{
	static const enum wharf_cause causes[FLAW_COUNT] = {
		[FLAW_KEY] = WHARF_CAUSE_KEY,	    [FLAW_STALE_KEY] = WHARF_CAUSE_KEY,
		[FLAW_TOKEN] = WHARF_CAUSE_TOKEN,   [FLAW_RIGHTS] = WHARF_CAUSE_RIGHTS,
		[FLAW_BOUNDS] = WHARF_CAUSE_BOUNDS, [FLAW_OVERFLOW] = WHARF_CAUSE_BOUNDS,
	};
	const struct wharf_completion *completion = &request->completion;

	if (completion->cause == WHARF_CAUSE_KEY && was_deregistered(request))
		return true;
	return completion->cause != WHARF_CAUSE_NONE &&
	       completion->cause == causes[request->flaw] &&
	       completion->effect == WHARF_EFFECT_NONE;
}

static bool
failure_has_cause(const struct request *request)
{
	const struct node *near = request->endpoint->node;
	bool is_receive = request->op == WHARF_OP_RECEIVE;
	const struct endpoint *far;

	if (request->completion.status == WHARF_STATUS_FLUSHED)
		return request->endpoint->handle == NULL;
	far = is_receive ? sender_of(request) : request->pair->target;

	switch (request->completion.status) {
	case WHARF_STATUS_REMOTE_ACCESS:
		return refusal_has_cause(request);
	case WHARF_STATUS_NO_ENDPOINT:
		return !is_receive &&
		       (request->flaw == FLAW_ENDPOINT || far->handle == NULL ||
			(far->closed_ns != 0 && far->opened_ns >= request->posted_ns));
	case WHARF_STATUS_CANCELLED:
		return is_receive && (far->closed_ns != 0 || far->node->short_ns != 0);
	case WHARF_STATUS_LOCAL_OPERATION:
		return explains(near->short_ns, request);
	case WHARF_STATUS_REMOTE_OPERATION:
		return explains(far->node->short_ns, request);
	case WHARF_STATUS_TIMEOUT:
		/* A shortage may end a channel, and a restarted client may have moved. */
		return explains(silenced_ns(near, far->node), request) ||
		       explains(near->short_ns, request) ||
		       explains(far->node->short_ns, request) ||
		       (far->node->is_client && explains(far->node->closed_ns, request));
	case WHARF_STATUS_PEER_RESTARTED:
	case WHARF_STATUS_PEER_CLOSED:
		return explains(far->node->closed_ns, request);
	default:
		return false;
	}
}

static void
judge_failure(struct request *request)
{
	const struct wharf_completion *completion = &request->completion;
	bool fills_buffer = request->op == WHARF_OP_RECEIVE || request->op == WHARF_OP_READ;

	CHECK(failure_has_cause(request), "cause", "nothing explains %s", describe(request));
	CHECK(completion->effect != WHARF_EFFECT_DONE && completion->length == 0, "completion",
	      "%s claims to have moved bytes", describe(request));
	if (fills_buffer && (completion->effect == WHARF_EFFECT_NONE || request->flaw != FLAW_NONE))
		CHECK(buffer_is_blank(&request->buffer, 0), "no effect", "%s filled its buffer",
		      describe(request));
}

static void
judge_success(struct request *request)
{
	const struct wharf_completion *completion = &request->completion;
	struct path *path;

	CHECK(request->flaw == FLAW_NONE, "access", "%s succeeded", describe(request));
	CHECK(completion->effect == WHARF_EFFECT_DONE && completion->cause == WHARF_CAUSE_NONE,
	      "completion", "%s is not simply done", describe(request));
	if (request->op == WHARF_OP_RECEIVE) {
		receive_check(request);
		return;
	}
	CHECK(completion->length == request->buffer.length, "completion", "%s moved %" PRIu64,
	      describe(request), completion->length);
	memory_overtake(request);
	if (request->op == WHARF_OP_READ)
		read_check(request);
	path = path_between(request->endpoint->node, request->pair->target->node);
	path->proved_ns = RTE_MAX(path->proved_ns, request->posted_ns);
}

static void
settle(struct request *request)
{
	struct endpoint *endpoint = request->endpoint;

	if (request->op == WHARF_OP_WRITE)
		write_check(request);
	CHECK(buffer_retire(&request->buffer), "bounds", "bytes round %s were written",
	      describe(request));
	if (request->op == WHARF_OP_RECEIVE) {
		endpoint->pending_receives--;
		endpoint->receive_cq->pending--;
	} else {
		endpoint->pending_sends--;
		endpoint->node->cq.pending--;
		sim.pending--;
	}
}

static void
record(const struct request *request)
{
	const struct wharf_completion *completion = &request->completion;

	if (sim.is_tracing)
		trace("completed %s", describe(request));
	digest(request - sim.requests);
	digest(completion->status);
	digest(now_ns());
	sim.coverage->statuses[completion->status]++;
	sim.coverage->causes[completion->cause]++;
	sim.coverage->effects[completion->effect]++;
}

void
judge(const struct wharf_completion *completion)
{
	struct request *request = completion->context;
	bool is_receive = completion->op == WHARF_OP_RECEIVE;

	CHECK(request >= sim.requests && request < sim.requests + sim.request_count, "completion",
	      "a completion is for no request");
	CHECK(!request->is_done, "exactly once", "%s completed again", describe(request));
	request->is_done = true;
	request->completion = *completion;
	CHECK(completion->op == request->op && (is_receive || completion->peer == request->peer) &&
		      completion->status <= WHARF_STATUS_FLUSHED &&
		      completion->cause <= WHARF_CAUSE_BOUNDS &&
		      completion->effect <= WHARF_EFFECT_UNKNOWN,
	      "completion", "%s has a wrong field", describe(request));
	record(request);
	if (completion->status == WHARF_STATUS_OK ||
	    (is_receive && completion->status == WHARF_STATUS_TRUNCATED))
		judge_success(request);
	else
		judge_failure(request);
	settle(request);
}

void
abandon(struct request *request, enum wharf_effect effect)
{
	request->is_done = true;
	request->completion.status = WHARF_STATUS_FLUSHED;
	request->completion.effect = effect;
	settle(request);
}
