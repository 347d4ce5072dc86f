/*
 * Order and repeats, once everything is known. Consumers hear of their entries in any order, so
 * each rule compares only what certainly happened one after the other.
 */
#include "world.h"

static bool
is_delivery(const struct request *request)
{
	return request->claim != CLAIM_NONE;
}

static bool
is_flagged(const struct request *request)
{
	return request->completion.flags & WHARF_QUEUE_COMPLETION_REDELIVERED;
}

static bool
was_stored_before(const struct entry *a, const struct entry *b)
{
	return a->stored_by_at < b->first_tried_at ||
	       (a->handle == b->handle && a->last_tried_at < b->first_tried_at);
}

static bool
took_effect_before(const struct request *a, const struct request *b)
{
	return a->done_at < b->posted_at || (a->handle == b->handle && a->posted_at < b->posted_at);
}

/* Two sightings of one entry, the first of which is a delivery. */
static void
check_repeat(const struct request *delivery, const struct request *other)
{
	bool is_later = delivery->done_at < other->posted_at;

	CHECK(!is_delivery(other) || is_flagged(other) || (is_flagged(delivery) && !is_later),
	      "once", "%s repeats %s, and is not flagged", describe(other), describe(delivery));
	if (!is_later)
		return;
	CHECK(delivery->claim != CLAIM_COMMITTED ||
		      !(delivery->is_firm || delivery->handle->has_all_commits_in),
	      "once", "%s came after the commit of %s", describe(other), describe(delivery));
	CHECK(!delivery->is_firm || other->done_at > delivery->settled_at, "claim",
	      "%s came during the claim of %s", describe(other), describe(delivery));
}

static void
check_sightings(const struct entry *entry)
{
	const struct request *first = entry->sightings;
	uint64_t returns = entry->handle->queue->unseen_claims;

	for (const struct request *a = first; a != NULL; a = a->next_sighting) {
		if (!is_delivery(a))
			continue;
		returns += !a->is_firm || a->claim != CLAIM_COMMITTED;
		for (const struct request *b = first; b != NULL; b = b->next_sighting)
			if (b != a)
				check_repeat(a, b);
	}
	for (const struct request *a = first; a != NULL; a = a->next_sighting)
		CHECK(!is_delivery(a) || !is_flagged(a) || returns-- > 0, "once",
		      "%s is flagged, and no claim came back", describe(a));
}

/* Whether a flagged delivery's entry was certainly back at the head when `other` was posted. */
static bool
was_released_before(const struct request *delivery, const struct request *other)
{
	const struct request *release = NULL;

	for (const struct request *each = delivery->entry->sightings; each != NULL;
	     each = each->next_sighting) {
		if (each == delivery || !is_delivery(each))
			continue;
		if (release != NULL)
			return false;
		release = each;
	}
	return release != NULL && release->is_firm && release->claim == CLAIM_RELEASED &&
	       release->handle == other->handle && release->settled_at < other->posted_at &&
	       other->handle->queue->unseen_claims == 0;
}

static void
check_order(const struct request *later)
{
	ARRAY_EACH(earlier, world.requests, world.request_count) {
		if (!is_delivery(earlier) || earlier->handle->queue != later->handle->queue ||
		    !took_effect_before(earlier, later))
			continue;
		/* A flagged entry may have been somebody else's, when the earlier dequeue came. */
		if (is_flagged(later) && earlier->posted_at < world.deserted_at &&
		    !was_released_before(later, earlier))
			continue;
		CHECK(!was_stored_before(later->entry, earlier->entry) &&
			      (is_flagged(earlier) || !is_flagged(later)),
		      "order", "%s passed the older entry of %s", describe(earlier),
		      describe(later));
	}
}

/* Whatever drops entries takes the oldest, so none outlasts a newer one unless it is claimed. */
static void
check_survivor(const struct request *delivery)
{
	const struct fifo *queue = delivery->handle->queue;

	if (is_flagged(delivery) || delivery->posted_at < queue->dropped_at || !is_alive(queue))
		return;
	ARRAY_EACH(entry, world.entries, world.entry_count)
		CHECK(entry->handle->queue != queue || entry->fate != FATE_STORED ||
			      entry->is_committed || !was_stored_before(delivery->entry, entry),
		      "order", "entry %td was dropped, and the older one of %s was not",
		      entry - world.entries, describe(delivery));
}

/* A peek, and a retry that finds its entry stored, do not wait for those that are moving. */
static bool
has_passed(const struct request *request)
{
	return request->completion.error == 0 &&
	       (request->op == WHARF_QUEUE_OP_PEEK ||
		(request->completion.flags & WHARF_QUEUE_COMPLETION_DUPLICATE));
}

static void
check_chain(const struct request *request)
{
	const struct request *previous = request->previous;
	int error = request->completion.error;

	if (error == -ENOLINK && !request->may_be_unposted) {
		while (previous != NULL && has_passed(previous))
			previous = previous->previous;
		CHECK(previous != NULL && previous->completion.error != 0, "chain",
		      "%s followed no failure", describe(request));
	}
	if (error != 0 || previous == NULL || previous->is_abandoned || previous->may_be_unposted)
		return;
	CHECK(previous->completion.error == 0 ||
		      (has_passed(request) && !is_refusal(previous->completion.error)),
	      "chain", "%s followed %s", describe(request), describe(previous));
}

void
history_check(void)
{
	ARRAY_EACH(entry, world.entries, world.entry_count)
		check_sightings(entry);
	ARRAY_EACH(request, world.requests, world.request_count) {
		if (request->flags & WHARF_QUEUE_CHAINED)
			check_chain(request);
		if (is_delivery(request)) {
			check_order(request);
			check_survivor(request);
		}
	}
}
