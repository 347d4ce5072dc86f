/* A failure needs a cause that the scenario supplied. */
#include "scenario.h"

/* No complaint brings packets below this. */
#define LEAST_PATH_MTU (512 + DRIVER_IP_OVERHEAD)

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

void
outage_note(struct node *a, struct node *b, uint64_t since_ns)
{
	if (now_ns() - since_ns >= timeout_between_ns(a, b) / 3)
		path_between(a, b)->silenced_ns = now_ns();
}

/*
 * A loop may hear of trouble long after it, when it next uses the channel. So
 * trouble explains failures until a request that was posted after it has succeeded.
 */
static bool
explains(uint64_t trouble_ns, uint64_t proved_ns)
{
	return trouble_ns != 0 && trouble_ns >= proved_ns;
}

bool
trouble_explains(const struct node *near, const struct node *far, enum wharf_status status,
		 uint64_t since_ns)
{
	switch (status) {
	case WHARF_STATUS_LOCAL_OPERATION:
		return explains(near->short_ns, since_ns);
	case WHARF_STATUS_REMOTE_OPERATION:
		return explains(far->short_ns, since_ns);
	case WHARF_STATUS_TIMEOUT:
		/*
		 * A shortage may end a channel, and a restarted client may have moved. A channel to
		 * a client's new port displaces the one that followed it there.
		 */
		return explains(silenced_ns(near, far), since_ns) ||
		       path_between(near, far)->has_two_names ||
		       explains(path_between(near, far)->swallowed_ns, since_ns) ||
		       explains(near->short_ns, since_ns) || explains(far->short_ns, since_ns) ||
		       (far->is_client && explains(far->closed_ns, since_ns));
	case WHARF_STATUS_PEER_RESTARTED:
	case WHARF_STATUS_PEER_CLOSED:
		return explains(far->closed_ns, since_ns);
	default:
		return false;
	}
}

/* A timeout's cause is what the network said, or a black hole that is really there. */
static bool
timeout_is_as_told(const struct node *near, const struct node *far, enum wharf_cause cause)
{
	if (cause == WHARF_CAUSE_MTU)
		return path_between(near, far)->swallowed_ns != 0;
	return cause == WHARF_CAUSE_NONE || (near->complaints[far - sim.nodes] >> cause & 1);
}

/* A new channel cannot reach a client at a port that it has lost, or from a peer it forgot. */
static bool
may_be_out_of_reach(const struct node *node)
{
	return node->is_client && (node->has_moved || node->removal_count > 0);
}

bool
was_deregistered(const struct request *request)
{
	ARRAY_EACH(range, request->ranges, request->range_count)
		if (range->region->is_deregistered)
			return true;
	return request->grant != NULL && request->grant->region->is_deregistered;
}

static bool
refusal_has_cause(const struct request *request, const struct endpoint *far)
{
	static const enum wharf_cause causes[FLAW_COUNT] = {
		[FLAW_KEY] = WHARF_CAUSE_KEY,
		[FLAW_STALE_KEY] = WHARF_CAUSE_KEY,
		[FLAW_TOKEN] = WHARF_CAUSE_TOKEN,
		[FLAW_RIGHTS] = WHARF_CAUSE_RIGHTS,
		[FLAW_BOUNDS] = WHARF_CAUSE_BOUNDS,
		[FLAW_OVERFLOW] = WHARF_CAUSE_BOUNDS,
		[FLAW_ENDPOINT_TOKEN] = WHARF_CAUSE_TOKEN,
	};
	const struct wharf_completion *completion = &request->completion;
	const struct grant *grant = request->grant;

	if (completion->cause == WHARF_CAUSE_KEY && was_deregistered(request))
		return true;
	if (completion->cause == WHARF_CAUSE_TOKEN &&
	    ((grant != NULL && (grant->has_revoker || grant->is_renewed)) ||
	     (request->round != NULL && far->options.policy == WHARF_POLICY_PLAIN)))
		return true;
	return completion->cause != WHARF_CAUSE_NONE &&
	       completion->cause == causes[request->flaw] &&
	       completion->effect == WHARF_EFFECT_NONE;
}

static bool
was_absent(const struct endpoint *endpoint, uint64_t since_ns)
{
	bool was_ever =
		endpoint->closed_ns != 0 || (endpoint->options.flags & WHARF_ENDPOINT_RESET);

	return !is_up(endpoint) || (was_ever && endpoint->opened_ns >= since_ns);
}

/* A caller that had no memory to answer its acceptor has left too, with the event still unread. */
static bool
has_left_session(const struct endpoint *far, const struct request *request)
{
	const struct connection *connection = &far->connection;

	return request->session != 0 &&
	       (request->session != connection->session || connection->stage == STAGE_NONE ||
		(connection->stage == STAGE_CALLING &&
		 far->node->short_ns >= connection->called_ns));
}

/* A connection stays with the port that a client had, however well the new one answers. */
static bool
may_be_stranded(const struct request *request, const struct endpoint *far)
{
	if (request->session == 0)
		return may_be_out_of_reach(far->node);
	return far->node->is_client && (far->node->closes > 0 || far->node->has_moved) &&
	       has_left_session(far, request);
}

static bool
absence_has_cause(const struct request *request, struct endpoint *far)
{
	if (far->handle != NULL)
		state_observe(far);
	if (request->flaw == FLAW_ENDPOINT || request->flaw == FLAW_KIND ||
	    has_left_session(far, request))
		return true;
	return was_absent(far, request->posted_ns) || was_absent(far->queue, request->posted_ns);
}

static bool
ran_out_of_retries(const struct request *request, const struct endpoint *queue)
{
	const struct wharf_endpoint_options *options = &queue->options;

	return request->op == WHARF_OP_SEND && (options->flags & WHARF_ENDPOINT_RETRY) &&
	       options->retry_limit != WHARF_UNLIMITED &&
	       now_ns() - request->posted_ns >=
		       options->retry_limit * options->retry_delay_us * MICROSECOND;
}

static uint64_t
least_one_packet(const struct node *near, const struct node *far)
{
	const struct host *host = far->host;
	bool is_narrowed =
		(near->complaints[far - sim.nodes] | far->complaints[near - sim.nodes]) >>
			WHARF_CAUSE_MTU &
		1;

	return host->info.max_one_packet - (is_narrowed ? host->mtu - LEAST_PATH_MTU : 0);
}

static bool
send_failure_has_cause(const struct request *request)
{
	const struct wharf_completion *completion = &request->completion;
	struct endpoint *near = request->endpoint, *far = request->pair->target;
	bool did_nothing = completion->effect == WHARF_EFFECT_NONE;

	if (rail_explains(request))
		return true;
	if (request->round != NULL)
		far = endpoint_named(near->node, completion->peer);
	switch (completion->status) {
	case WHARF_STATUS_UNHANDLED:
		return did_nothing &&
		       (request->is_handed_back || near->closed_ns >= request->posted_ns);
	case WHARF_STATUS_REMOTE_ACCESS:
		return refusal_has_cause(request, far);
	case WHARF_STATUS_NO_ENDPOINT:
		return absence_has_cause(request, far);
	case WHARF_STATUS_NOT_READY:
		return ran_out_of_retries(request, far->queue);
	case WHARF_STATUS_DEPENDENCY:
		return did_nothing && request->prerequisite != NULL;
	case WHARF_STATUS_LOCAL_ACCESS:
		return did_nothing && request->flaw == FLAW_LOCAL_REGION;
	case WHARF_STATUS_LOCAL_LENGTH:
		return did_nothing && is_kind(near, WHARF_KIND_UNRELIABLE) &&
		       request->buffer.length + sizeof(uint64_t) >
			       least_one_packet(near->node, far->node);
	case WHARF_STATUS_TIMEOUT:
		return timeout_is_as_told(near->node, far->node, completion->cause) &&
		       (may_be_stranded(request, far) ||
			trouble_explains(near->node, far->node, WHARF_STATUS_TIMEOUT,
					 request->proved_ns));
	default:
		return trouble_explains(near->node, far->node, completion->status,
					request->proved_ns);
	}
}

/* A shared queue's receive fails with the endpoint that its message was for. */
static bool
sharer_has_gone(const struct request *receive, struct endpoint *sharer)
{
	if (sharer->handle != NULL)
		state_observe(sharer);
	return sharer->queue == receive->endpoint && sharer->closed_ns >= receive->posted_ns;
}

static bool
receive_failure_has_cause(const struct request *request)
{
	const struct wharf_completion *completion = &request->completion;
	struct node *near = request->endpoint->node;
	const struct endpoint *far;

	/* For a claim, the end of the run shows whether its message should have been there. */
	if (completion->status == WHARF_STATUS_NO_MESSAGE)
		return request->op == WHARF_OP_PEEK || (request->flags & WHARF_CLAIM);
	if (completion->status == WHARF_STATUS_FLUSHED)
		return completion->endpoint < near->endpoint_count &&
		       sharer_has_gone(request, &near->endpoints[completion->endpoint]);
	if (completion->status == WHARF_STATUS_LOCAL_OPERATION)
		return near->short_ns != 0;
	far = endpoint_named(near, completion->peer);
	/* It watches its sender, and a client answers only those that it is talking to. */
	if (completion->status == WHARF_STATUS_TIMEOUT && request->from != NULL &&
	    far->node->is_client)
		return true;
	if (completion->status == WHARF_STATUS_CANCELLED)
		return far->closed_ns != 0 || far->node->short_ns != 0 || far->has_cancelled ||
		       is_kind(far, WHARF_KIND_CONNECTED) || was_removed(near, request->peer);
	return trouble_explains(near, far->node, completion->status, 0);
}

bool
failure_has_cause(const struct request *request)
{
	struct endpoint *endpoint = request->endpoint;
	enum wharf_status status = request->completion.status;

	if (endpoint->handle != NULL)
		state_observe(endpoint);
	if (status == WHARF_STATUS_FLUSHED &&
	    (endpoint->handle == NULL || endpoint->state == WHARF_STATE_ERROR))
		return true;
	if (status == WHARF_STATUS_CANCELLED &&
	    (request->is_cancelled || request->may_be_cancelled))
		return true;
	return is_receiving(request->op) ? receive_failure_has_cause(request) :
					   send_failure_has_cause(request);
}
