/*
 * The model of matching, judged at the end of a run.
 *
 * The model cannot know just when a message arrived, only moments by which it had. But "a receive
 * takes the oldest message, and a message the oldest receive" comes to one rule: no message went
 * to a later receive, if an earlier one that matches was still waiting when it arrived.
 */
#include "scenario.h"

bool
matches(const struct request *receive, const struct request *send)
{
	if (send->pair->target->queue != receive->endpoint ||
	    ((receive->flags ^ send->flags) & WHARF_TAGGED) ||
	    ((receive->match.tag ^ send->match.tag) & ~receive->match.ignore))
		return false;
	return receive->from == NULL ||
	       (receive->from == send->endpoint && receive->port == send->port);
}

static moment_t
sooner(moment_t a, moment_t b)
{
	return a == 0 || (b != 0 && b < a) ? b : a;
}

static bool
is_seeking(const struct request *request)
{
	return request->op == WHARF_OP_PEEK ||
	       (request->op == WHARF_OP_RECEIVE && !(request->flags & WHARF_CLAIM));
}

/* A receive that was waiting until the message had arrived should have had it. */
static void
check_waiters(const struct request *send)
{
	moment_t arrived_by = sooner(send->effect_at, send->sealed_at);

	for (const struct request *receive = sim.requests; receive < send->taker; receive++) {
		if (!is_seeking(receive) || !matches(receive, send))
			continue;
		CHECK(receive->waited_until < arrived_by, "matching",
		      "%s went to %s, and not to %s", describe(send), describe(send->taker),
		      describe(receive));
	}
}

/* So should one that had a message which must follow this one. */
static void
check_successors(const struct request *send)
{
	if (send->taker == NULL)
		return;
	for (const struct request *later = send; later != NULL; later = later->next_in_pair) {
		if (later->taker == NULL || !must_follow(later, send))
			continue;
		CHECK(later->taker >= send->taker || !matches(later->taker, send), "matching",
		      "%s took %s ahead of %s", describe(later->taker), describe(later),
		      describe(send));
		sim.coverage->rival_receives +=
			later->taker > send->taker && later->taker->posted_at < send->posted_at &&
			matches(later->taker, send) &&
			later->taker->match.ignore != send->taker->match.ignore;
	}
}

static void
check_peek(const struct request *peek)
{
	const struct request *found = peek->found;

	CHECK(found->taker == NULL || found->taker > peek, "matching", "%s found %s, which %s had",
	      describe(peek), describe(found), describe(found->taker));
	for (const struct request *send = found->pair->oldest; send < found;
	     send = send->next_in_pair)
		CHECK(send->taker == NULL || send->taker < peek || !must_follow(found, send) ||
			      !matches(peek, send),
		      "matching", "%s found %s ahead of %s", describe(peek), describe(found),
		      describe(send));
}

static void
check_not_ready(const struct request *send)
{
	ARRAY_EACH(receive, sim.requests, send - sim.requests)
		CHECK(receive->op != WHARF_OP_RECEIVE || !is_seeking(receive) ||
			      !matches(receive, send) || receive->waited_until < send->done_at,
		      "matching", "%s, though %s was waiting", describe(send), describe(receive));
}

/* The queue on which the target hears of a request. */
static const struct endpoint *
hearer_of(const struct request *request)
{
	return request->op == WHARF_OP_SEND ? request->pair->target->queue : request->pair->target;
}

static void
check_delivered(const struct request *request)
{
	const struct endpoint *target = request->pair->target;
	/* Messages outlast their endpoint in a shared queue, but not their connection. */
	const struct endpoint *keeper =
		is_kind(target, WHARF_KIND_CONNECTED) ? target : hearer_of(request);

	CHECK(request->delivered_at != 0 ||
		      RTE_MAX(keeper->closed_ns, hearer_of(request)->closed_ns) >=
			      request->posted_ns ||
		      is_kind(request->endpoint, WHARF_KIND_UNRELIABLE),
	      "delivery", "%s never arrived", describe(request));
}

/* Whether a receive was surely at work on the message by the time that `later` could complete. */
static bool
was_matched_before(const struct request *send, const struct request *later)
{
	const struct request *taker = send->taker;

	return taker->op == WHARF_OP_RECEIVE && !(taker->flags & WHARF_UNSIGNALLED) &&
	       must_follow(later, send) &&
	       (taker < later || (later->taker != NULL && taker <= later->taker));
}

static void
check_delivery_order(const struct request *request)
{
	const struct request *taker = request->taker;

	if (taker != NULL && (taker->op == WHARF_OP_PEEK || (taker->flags & WHARF_UNSIGNALLED)))
		return;
	for (const struct request *earlier = request->pair->oldest; earlier < request;
	     earlier = earlier->next_in_pair) {
		if (earlier->delivered_at < request->delivered_at ||
		    hearer_of(earlier)->receive_cq != hearer_of(request)->receive_cq)
			continue;
		CHECK(earlier->op == WHARF_OP_SEND && !was_matched_before(earlier, request),
		      "ordered completion", "at the target, %s came before %s", describe(request),
		      describe(earlier));
	}
}

static void
check_arrival(const struct request *request)
{
	const struct endpoint *queue = hearer_of(request);

	if (has_succeeded(request))
		check_delivered(request);
	if (request->completion.status == WHARF_STATUS_NOT_READY)
		check_not_ready(request);
	if (request->delivered_at != 0 && (request->flags & WHARF_ORDERED_COMPLETION))
		check_delivery_order(request);
	if (request->taker == NULL || is_kind(queue, WHARF_KIND_UNRELIABLE))
		return;
	check_waiters(request);
	check_successors(request);
	sim.coverage->retried += (queue->options.flags & WHARF_ENDPOINT_RETRY) &&
				 request->sealed_at != 0 &&
				 request->sealed_at < request->taker->posted_at;
}

void
matching_check(void)
{
	ARRAY_EACH(request, sim.requests, sim.request_count) {
		if (request->op == WHARF_OP_SEND || (request->flags & WHARF_IMMEDIATE))
			check_arrival(request);
		else if (request->found != NULL)
			check_peek(request);
	}
}
