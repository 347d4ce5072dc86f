/*
 * The model of order. When a request is seen to take effect, those that it must follow are
 * sealed: one that is not whole by then must fail, and none of them may land any more.
 */
#include "scenario.h"

#define FENCES (WHARF_FENCE | WHARF_BARRIER)

static bool
is_ordered(const struct request *request)
{
	return !(request->flags & WHARF_UNORDERED) && request->flaw != FLAW_ENDPOINT &&
	       request->flaw != FLAW_KIND && request->pair->target != sim.group &&
	       !is_kind(request->endpoint, WHARF_KIND_UNRELIABLE);
}

bool
must_follow(const struct request *later, const struct request *earlier)
{
	return earlier < later && later->pair == earlier->pair &&
	       later->target_port == earlier->target_port && is_ordered(later) &&
	       is_ordered(earlier) && !(later->flags & earlier->flags & WHARF_RELAXED);
}

void
order_admit(struct request *request)
{
	struct endpoint *endpoint = request->endpoint;
	struct pair *pair = request->pair;

	if (request->flags & WHARF_DEPENDENT)
		request->prerequisite = endpoint->first;
	if (request->flags & WHARF_FIRST)
		endpoint->first = request;
	if (request->flags & FENCES)
		pair->fence = request;
	if (request->op == WHARF_OP_WRITE)
		request->fence = pair->fence;
	request->target_port = pair->target->node->inner_address.port;
	request->is_barred = endpoint->state == WHARF_STATE_SUSPENDED;
	*(pair->newest == NULL ? &pair->oldest : &pair->newest->next_in_pair) = request;
	pair->newest = request;
	if (pair->unsealed == NULL)
		pair->unsealed = request;
}

/* False only if memory shows that some of it is missing. */
static bool
is_whole(const struct request *request)
{
	if (request->op == WHARF_OP_ATOMIC)
		return !is_in_ledger(request) || request->landed_at != 0;
	if (request->op != WHARF_OP_WRITE)
		return true;
	if (request->flags & (WHARF_NOTIFY | WHARF_NOTIFY_ADD))
		return request->is_notified;
	return write_is_whole(request);
}

void
outcome_check(const struct request *request)
{
	bool has_landed = request->landed_at != 0;

	CHECK(!has_landed || request->flaw == FLAW_NONE, "access", "%s landed", describe(request));
	CHECK(!has_landed || !request->is_barred, "state",
	      "%s landed, from an endpoint that may start nothing", describe(request));
	if (!request->is_done)
		return;
	CHECK(!has_landed || request->completion.effect != WHARF_EFFECT_NONE, "no effect",
	      "%s landed", describe(request));
	CHECK(request->overtaker == NULL || !has_succeeded(request), "order",
	      "%s took effect before %s was whole", describe(request->overtaker),
	      describe(request));
}

void
order_land(struct request *request)
{
	struct pair *pair = request->pair;

	CHECK(request->sealed_at == 0, "order", "%s landed after a later request",
	      describe(request));
	CHECK(is_up(pair->target), "state", "%s landed by way of an endpoint that is down",
	      describe(request));
	CHECK(request->session == pair->target->connection.session, "connection",
	      "%s landed by way of a later connection", describe(request));
	if (request->landed_at == 0) {
		request->landed_at = next_moment();
		request->next_fresh = pair->fresh;
		pair->fresh = request;
	}
	outcome_check(request);
}

/* False only if its word shows that it has not. */
static bool
has_ended(const struct request *request)
{
	return request->is_done || !request->has_word || request->word != 0;
}

/* Its end may be kept back, though nothing that waits for it need be. */
static bool
has_finished(const struct request *request)
{
	return has_ended(request) || (request->flags & WHARF_ORDERED_COMPLETION);
}

static bool
is_fenced_from(const struct request *request, const struct request *earlier)
{
	return earlier->peer == request->peer &&
	       ((request->flags & WHARF_BARRIER) || earlier->op == WHARF_OP_READ ||
		earlier->op == WHARF_OP_ATOMIC);
}

static void
check_start(const struct request *request)
{
	const struct request *earlier = request->pair->oldest;

	CHECK(request->prerequisite == NULL || has_finished(request->prerequisite), "dependency",
	      "%s did not wait for %s", describe(request), describe(request->prerequisite));
	for (; (request->flags & FENCES) && earlier < request; earlier = earlier->next_in_pair)
		CHECK(!is_fenced_from(request, earlier) || has_finished(earlier), "fence",
		      "%s did not wait for %s", describe(request), describe(earlier));
}

static void
seal(struct request *earlier, struct request *request)
{
	earlier->sealed_at = request->effect_at;
	if (is_whole(earlier))
		return;
	earlier->overtaker = request;
	outcome_check(earlier);
	sim.coverage->torn_writes += earlier->landed_at != 0;
}

/* Whatever their flags, a request that has failed never lands after one that is posted later. */
static bool
had_completed(const struct request *earlier, const struct request *request)
{
	return earlier->done_at != 0 && earlier->done_at < request->posted_at &&
	       earlier->op == WHARF_OP_WRITE && earlier->peer == request->peer;
}

static void
take_effect(struct request *request)
{
	struct pair *pair = request->pair;
	struct request *earlier = pair->unsealed;

	if (request->effect_at != 0)
		return;
	request->effect_at = next_moment();
	check_start(request);
	for (; earlier != NULL && earlier < request; earlier = earlier->next_in_pair) {
		if (earlier->sealed_at != 0)
			continue;
		if (must_follow(request, earlier) || had_completed(earlier, request))
			seal(earlier, request);
		else if (earlier->op == WHARF_OP_WRITE && request->op == WHARF_OP_WRITE &&
			 request->landed_at != 0 && !earlier->is_done && earlier->passer == NULL &&
			 !write_is_whole(earlier))
			earlier->passer = request;
	}
	while (pair->unsealed != NULL && pair->unsealed->sealed_at != 0)
		pair->unsealed = pair->unsealed->next_in_pair;
}

bool
observe(struct pair *pair)
{
	bool has_changed = false;

	if (pair->observed_turn != sim.turn && pair->target != sim.group) {
		pair->observed_turn = sim.turn;
		pair->scan_credit_bytes = 0;
		has_changed = memory_scan(pair);
		cells_scan(pair);
	}
	/* Only now, since what came in one turn came in an order that cannot be seen. */
	for (; pair->fresh != NULL; pair->fresh = pair->fresh->next_fresh)
		take_effect(pair->fresh);
	return has_changed;
}

void
observe_target(const struct endpoint *target)
{
	ARRAY_EACH(pair, sim.pairs, sim.pair_count)
		if (pair->target == target)
			observe(pair);
}

void
order_effect(struct request *request)
{
	observe(request->pair);
	take_effect(request);
}

/* One for which there was no memory has no place to keep. */
static bool
must_keep_its_place(const struct request *request)
{
	return (request->flags & WHARF_ORDERED_COMPLETION) && request->done_at != 0 &&
	       request->completion.status != WHARF_STATUS_CANCELLED && !request->is_handed_back &&
	       request->completion.status != WHARF_STATUS_LOCAL_OPERATION;
}

static void
check_completion_order(const struct request *request)
{
	const struct request *earlier = request->pair->oldest;

	for (; earlier < request; earlier = earlier->next_in_pair) {
		bool is_silent = (earlier->flags | request->flags) & WHARF_UNSIGNALLED;

		CHECK(earlier->peer != request->peer ||
			      (is_silent ? has_ended(earlier) : earlier->is_done),
		      "ordered completion", "%s came before %s", describe(request),
		      describe(earlier));
	}
}

void
order_complete(struct request *request)
{
	const struct request *passer = request->passer;

	if (request->op == WHARF_OP_WRITE || request->op == WHARF_OP_ATOMIC)
		observe(request->pair);
	outcome_check(request);
	if (must_keep_its_place(request))
		check_completion_order(request);
	if (!has_succeeded(request))
		return;
	order_effect(request);
	CHECK(is_whole(request), "contents", "%s is not all in memory", describe(request));
	if (passer != NULL && (passer->flags & request->flags & WHARF_RELAXED))
		sim.coverage->relaxed_passes++;
	else if (passer != NULL && !(request->flags & (WHARF_RELAXED | WHARF_UNORDERED)))
		sim.coverage->unordered_passes++;
}

static void
check_dependent(const struct request *request)
{
	const struct request *first = request->prerequisite;
	/* One that went with its loop may have succeeded first. */
	bool has_failed = first->done_at != 0 && !has_succeeded(first);

	if (request->completion.status == WHARF_STATUS_DEPENDENCY)
		CHECK(!has_succeeded(first), "dependency", "%s blames %s", describe(request),
		      describe(first));
	if (has_failed && request->done_at != 0)
		CHECK(request->completion.effect == WHARF_EFFECT_NONE, "dependency",
		      "%s ran after %s", describe(request), describe(first));
}

/* What can be judged only when every outcome is known. */
void
order_check(const struct pair *pair)
{
	const struct request *last_success = NULL;

	for (struct request *request = pair->oldest; request != NULL;
	     request = request->next_in_pair) {
		const struct request *fence = request->op == WHARF_OP_READ ? request->fence : NULL;

		if (request->prerequisite != NULL)
			check_dependent(request);
		CHECK(fence == NULL || !has_succeeded(fence) || fence->peer != request->peer,
		      "fence", "%s saw a write from %s on", describe(request), describe(fence));
		if (!has_succeeded(request) || (request->flags & WHARF_UNSIGNALLED))
			continue;
		sim.coverage->completion_passes +=
			last_success != NULL && request->done_at < last_success->done_at;
		last_success = request;
	}
}
