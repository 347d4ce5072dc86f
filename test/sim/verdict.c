/* Judges each completion, and the end of each request that has none. */
#include "scenario.h"

static void
check_suspension(const struct request *request)
{
	const struct endpoint *endpoint = request->endpoint;

	CHECK(!(endpoint->options.flags & WHARF_ENDPOINT_SUSPEND_ON_ERROR) ||
		      request->completion.status == WHARF_STATUS_CANCELLED ||
		      endpoint->handle == NULL || endpoint->state != WHARF_STATE_READY ||
		      endpoint->resumed_at > request->posted_at,
	      "state", "%s did not suspend its endpoint", describe(request));
}

static void
judge_failure(struct request *request)
{
	const struct wharf_completion *completion = &request->completion;
	bool fills_buffer = request->op != WHARF_OP_SEND && request->op != WHARF_OP_WRITE;

	CHECK(failure_has_cause(request), "cause", "nothing explains %s", describe(request));
	CHECK(completion->effect != WHARF_EFFECT_DONE &&
		      (completion->length == 0 ||
		       (request->is_done && (request->flags & WHARF_MULTI))),
	      "completion", "%s claims to have moved bytes", describe(request));
	if (completion->flags & WHARF_COMPLETION_MORE)
		request->has_holes = true;
	if (fills_buffer && !request->has_holes &&
	    (completion->effect == WHARF_EFFECT_NONE || request->flaw != FLAW_NONE))
		CHECK(buffer_is_blank(&request->buffer, 0), "no effect", "%s filled its buffer",
		      describe(request));
	if (request->op == WHARF_OP_PEEK && completion->status == WHARF_STATUS_NO_MESSAGE)
		request->waited_until = request->posted_at;
	if (!is_receiving(request->op))
		check_suspension(request);
}

static void
count_success(const struct request *request)
{
	struct coverage *coverage = sim.coverage;

	coverage->ops[request->op]++;
	coverage->kinds[request->endpoint->options.kind] += is_receiving(request->op);
	for (uint32_t flags = request->flags; flags != 0; flags &= flags - 1)
		coverage->flags[rte_bsf32(flags)]++;
	coverage->directed += request->from != NULL;
	coverage->wordless += (request->flags & WHARF_UNSIGNALLED) && !request->has_word;
	if (is_receiving(request->op))
		return;
	coverage->urgent += request->endpoint->options.priority != 0;
	coverage->guarded += request->pair->target->options.policy == WHARF_POLICY_PLAIN;
}

static void
judge_sent(struct request *request)
{
	struct endpoint *source = request->endpoint;
	uint64_t length =
		request->op == WHARF_OP_ATOMIC ? request->atomic.length : request->buffer.length;
	uint64_t *proved_ns = path_between(source->node, request->pair->target->node)->proved_ns;

	/* It says only that the message has left. */
	if (is_kind(source, WHARF_KIND_UNRELIABLE))
		return;
	CHECK(request->flaw == FLAW_NONE, "access", "%s succeeded", describe(request));
	CHECK(request->completion.length == length || request->op == WHARF_OP_RESOLVE, "completion",
	      "%s moved %" PRIu64, describe(request), request->completion.length);
	order_effect(request);
	if (request->op == WHARF_OP_READ)
		read_check(request);
	else if (request->op == WHARF_OP_ATOMIC)
		atomic_check(request);
	else if (request->op == WHARF_OP_RESOLVE)
		resolve_check(request);
	else if (request->flags & WHARF_INVALIDATE)
		grant_end(request->pair, request->grant);
	proved_ns += source->options.priority;
	if (request->round == NULL)
		*proved_ns = RTE_MAX(*proved_ns, request->posted_ns);
}

static void
judge_success(struct request *request)
{
	const struct wharf_completion *completion = &request->completion;

	CHECK(completion->effect == WHARF_EFFECT_DONE && completion->cause == WHARF_CAUSE_NONE,
	      "completion", "%s is not simply done", describe(request));
	count_success(request);
	if (request->flags & WHARF_MULTI)
		multi_check(request);
	else if (request->op == WHARF_OP_RECEIVE)
		receive_check(request);
	else if (request->op == WHARF_OP_PEEK)
		peek_check(request);
	else
		judge_sent(request);
}

static void
settle(struct request *request)
{
	struct endpoint *endpoint = request->endpoint;

	CHECK(offload_has_let_go(endpoint->node->host, &request->buffer), "ownership",
	      "the device can still reach the buffer of %s", describe(request));
	CHECK(buffer_retire(&request->buffer), "bounds", "bytes round %s were written",
	      describe(request));
	if (is_receiving(request->op)) {
		endpoint->pending_receives--;
		endpoint->receive_cq->pending--;
	} else {
		order_complete(request);
		endpoint->pending_sends--;
		endpoint->node->cq.pending--;
		sim.pending--;
	}
	if (request->posted_at == 0)
		return;
	if (is_catcher(request))
		endpoint->catchers[request->flags == WHARF_TAGGED]--;
	endpoint->pending_wordless -= (request->flags & WHARF_UNSIGNALLED) && !request->has_word;
}

static void
record(const struct request *request)
{
	const struct wharf_completion *completion = &request->completion;

	if (trial.is_tracing)
		trace("%s %s", request->is_done ? "completed" : "a message for", describe(request));
	digest(request - sim.requests);
	digest(completion->status);
	digest(now_ns());
	sim.coverage->statuses[completion->status]++;
	sim.coverage->causes[completion->cause]++;
	sim.coverage->effects[completion->effect]++;
}

/* Those that do not depend on a message. */
static uint32_t
own_flags(const struct request *request)
{
	bool fetches = request->op == WHARF_OP_ATOMIC && request->buffer.length != 0;
	bool is_last = (request->flags & WHARF_MULTI) && request->is_done;

	return (request->flags & WHARF_TAGGED ? WHARF_COMPLETION_TAGGED : 0) |
	       (fetches ? WHARF_COMPLETION_FETCHED : 0) | (is_last ? WHARF_COMPLETION_LAST : 0);
}

static bool
has_sound_fields(const struct request *request, const struct wharf_completion *completion)
{
	bool names_own_peer = !is_receiving(request->op) && request->round == NULL;
	uint32_t own = own_flags(request);

	return completion->op == request->op &&
	       (completion->flags & (own | WHARF_COMPLETION_FETCHED | WHARF_COMPLETION_LAST)) ==
		       own &&
	       (!names_own_peer || completion->peer == request->peer) &&
	       (request->is_done || (request->flags & WHARF_MULTI)) &&
	       (completion->endpoint == request->endpoint->options.id ||
		is_kind(request->endpoint, WHARF_KIND_RECEIVE_QUEUE)) &&
	       completion->status <= LAST_STATUS && completion->cause <= LAST_CAUSE &&
	       completion->effect <= WHARF_EFFECT_UNKNOWN;
}

static void
conclude(struct request *request, const struct wharf_completion *completion)
{
	CHECK(!request->is_done, "exactly once", "%s completed again", describe(request));
	request->is_done = !(completion->flags & WHARF_COMPLETION_MORE);
	request->done_at = next_moment();
	request->completion = *completion;
	CHECK(has_sound_fields(request, completion), "completion", "%s has a wrong field",
	      describe(request));
	CHECK(!request->has_word || !request->is_done ||
		      request->word == WHARF_WORD(completion->status),
	      "completion", "%s has %" PRIu64 " in its word", describe(request), request->word);
	CHECK(!request->is_barred || completion->effect == WHARF_EFFECT_NONE, "state",
	      "%s was started, by an endpoint that may start nothing", describe(request));
	record(request);
	if (!(request->flags & WHARF_MULTI) || !request->is_done)
		(*(completion->status == WHARF_STATUS_OK ? &request->count.successes :
							   &request->count.failures))++;
	if (completion->status == WHARF_STATUS_OK ||
	    (request->op == WHARF_OP_RECEIVE && completion->status == WHARF_STATUS_TRUNCATED))
		judge_success(request);
	else
		judge_failure(request);
	if (request->round != NULL)
		round_check(request);
	if (request->is_done)
		settle(request);
}

static void
judge_unasked(const struct wharf_completion *completion)
{
	struct endpoint *endpoint = completion->context;

	CHECK(endpoint >= sim.endpoints && endpoint < sim.endpoints + sim.endpoint_count &&
		      completion->op <= WHARF_OP_FLUSHED && completion->status == WHARF_STATUS_OK,
	      "completion", "one with no request has a wrong field");
	sim.coverage->ops[completion->op]++;
	if (completion->op == WHARF_OP_WRITTEN)
		written_check(endpoint, completion);
	else
		marker_check(endpoint, completion->op);
}

void
judge(const struct wharf_completion *completion)
{
	struct request *request = completion->context;

	if (completion->op >= WHARF_OP_WRITTEN) {
		judge_unasked(completion);
		return;
	}
	CHECK(request >= sim.requests && request < sim.requests + sim.request_count, "completion",
	      "a completion is for no request");
	CHECK(!(request->flags & WHARF_UNSIGNALLED) || completion->status != WHARF_STATUS_OK,
	      "completion", "%s was to have none", describe(request));
	conclude(request, completion);
}

/* Makes up the completion that it would have had. */
static void
conclude_silently(struct request *request)
{
	struct wharf_completion completion = {
		.length = request->op == WHARF_OP_ATOMIC ? request->atomic.length :
							   request->buffer.length,
		.endpoint = request->endpoint->options.id,
	};

	if (request->op == WHARF_OP_RECEIVE)
		completion = envelope_of(request->meant);
	completion.flags |= own_flags(request);
	completion.op = request->op;
	completion.peer = request->peer;
	conclude(request, &completion);
}

int
judge_words(struct node *node)
{
	int count = 0;

	for (struct request **link = &node->unsignalled; *link != NULL;) {
		struct request *request = *link;

		if (!request->is_done && request->word == WHARF_WORD(WHARF_STATUS_OK)) {
			conclude_silently(request);
			count++;
		}
		if (request->is_done)
			*link = request->next_unsignalled;
		else
			link = &request->next_unsignalled;
	}
	return count;
}

void
judge_wordless(struct endpoint *endpoint)
{
	for (struct request *request = endpoint->node->unsignalled; request != NULL;
	     request = request->next_unsignalled)
		if (request->endpoint == endpoint && !request->is_done && !request->has_word)
			conclude_silently(request);
}

void
abandon(struct request *request, enum wharf_effect effect)
{
	request->is_done = true;
	request->done_at = 0;
	request->completion.status = WHARF_STATUS_FLUSHED;
	request->completion.effect = effect;
	settle(request);
}
