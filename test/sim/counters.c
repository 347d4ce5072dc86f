/* The model of counters. A node's endpoints share one of each class, which is checked when all is
 * quiet. */
#include "scenario.h"

struct tally {
	struct wharf_count least, most;
};

void
counters_open(struct node *node)
{
	ARRAY_EACH(counter, node->counters, COUNTED_KINDS)
		MUST(wharf_counter_open(node->loop, NULL, counter));
}

static bool
fetches(const struct request *request)
{
	return request->op == WHARF_OP_READ ||
	       (request->op == WHARF_OP_ATOMIC && request->buffer.length != 0);
}

static bool
touches_memory(const struct request *request)
{
	return request->op >= WHARF_OP_WRITE && request->op <= WHARF_OP_ATOMIC;
}

static void
tally_own(struct tally *tallies, const struct request *request)
{
	struct tally *tally = &tallies[WHARF_COUNTED_SENDS];

	if (request->op == WHARF_OP_RECEIVE)
		tally = &tallies[WHARF_COUNTED_RECEIVES];
	else if (touches_memory(request))
		tally = &tallies[fetches(request) ? WHARF_COUNTED_READS : WHARF_COUNTED_WRITES];
	else if (request->op != WHARF_OP_SEND)
		return;
	tally->least.successes += request->count.successes;
	tally->least.failures += request->count.failures;
	tally->most = tally->least;
}

/* Bytes that are sent again after that fail at the target, though the first may have come. */
static bool
has_lost_its_grant(const struct request *read)
{
	return was_deregistered(read) ||
	       (read->grant != NULL && (read->grant->has_revoker || read->grant->is_renewed));
}

/* A read is counted when its reader says that it has finished, unless something goes first. */
static bool
is_surely_counted(const struct request *request)
{
	const struct endpoint *target = request->pair->target;

	if (request->op != WHARF_OP_READ)
		return request->posted_at > target->node->opened_at;
	return request->posted_ns >
		       RTE_MAX(target->closed_ns, request->endpoint->node->closed_ns) &&
	       node_stats(target->node).channels_failed == 0 && !has_lost_its_grant(request);
}

static void
tally_served(struct tally *tallies, const struct request *request)
{
	struct tally *tally = &tallies[fetches(request) ? WHARF_COUNTED_REMOTE_READS :
							  WHARF_COUNTED_REMOTE_WRITES];

	tally->least.successes += has_succeeded(request) && is_surely_counted(request);
	tally->most.successes +=
		request->completion.effect != WHARF_EFFECT_NONE || request->op == WHARF_OP_READ;
}

void
counters_check(const struct node *node)
{
	struct tally tallies[COUNTED_KINDS] = {0};

	ARRAY_EACH(request, sim.requests, sim.request_count) {
		if (request->endpoint->node == node && request->posted_at > node->opened_at)
			tally_own(tallies, request);
		if (touches_memory(request) && request->pair->target->node == node)
			tally_served(tallies, request);
	}
	for (size_t kind = 0; kind < COUNTED_KINDS; kind++) {
		const struct tally *tally = &tallies[kind];
		struct wharf_count count;

		MUST(wharf_counter_read(node->counters[kind], &count));
		CHECK(count.successes >= tally->least.successes &&
			      count.successes <= tally->most.successes &&
			      count.failures == tally->least.failures,
		      "counter",
		      "node %td counts %" PRIu64 " and %" PRIu64 " in class %zu, for %" PRIu64
		      " to %" PRIu64 " successes and %" PRIu64 " failures",
		      node - sim.nodes, count.successes, count.failures, kind,
		      tally->least.successes, tally->most.successes, tally->least.failures);
		sim.coverage->counted += count.successes;
	}
}
