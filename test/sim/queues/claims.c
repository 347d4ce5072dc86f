/*
 * The model of claims. One stays on its client's list until the owner has answered something that
 * was asked after it was settled. If no reset or trouble came meanwhile, it was firm: it lasted
 * until then, and its commit or release counted.
 */
#include "world.h"

bool
claim_is_firm(const struct request *dequeue)
{
	const struct handle *handle = dequeue->handle;

	return !is_doubted(handle->client, dequeue->posted_at) && is_alive(handle->queue) &&
	       !may_have_run(&handle->queue->resets, dequeue->posted_at);
}

static void
settle(struct request *dequeue, enum claim how)
{
	struct fifo *queue = dequeue->handle->queue;
	struct entry *entry = dequeue->entry;
	bool is_old = queue->info.expiry_us != 0 && claim_is_firm(dequeue) &&
		      now_ns() > entry->stored_by_ns + queue->info.expiry_us * MICROSECOND;

	dequeue->claim = how;
	dequeue->settled_at = next_moment();
	if (how == CLAIM_COMMITTED) {
		queue->committed += !entry->is_committed;
		entry->is_committed = true;
		world.coverage->committed_past_expiry += is_old;
	} else if (claim_is_firm(dequeue)) {
		entry->released_ns = now_ns();
		world.coverage->released_past_expiry += is_old;
	}
}

void
claim_begin(struct request *dequeue)
{
	struct client *client = dequeue->handle->client;

	if (dequeue->completion.flags & WHARF_QUEUE_COMPLETION_REDELIVERED) {
		dequeue->handle->queue->redelivered++;
		world.coverage->redelivered_unseen += dequeue->next_sighting == NULL;
		world.coverage->redelivered_after_commit += dequeue->entry->is_committed;
	}
	dequeue->claim = CLAIM_HELD;
	dequeue->next_claim = client->claims;
	client->claims = dequeue;
	if (dequeue->flags & WHARF_QUEUE_CLAIM)
		CHECK(dequeue->completion.claim != 0, "completion", "%s has no claim",
		      describe(dequeue));
	else
		settle(dequeue, CLAIM_COMMITTED);
}

void
claims_settle(struct handle *handle, enum claim how, double probability)
{
	uint64_t claims[MAX_REQUESTS];
	bool has_taken = false;
	uint32_t count = 0;

	/* The newest come first. */
	for (struct request *each = handle->client->claims; each != NULL; each = each->next_claim) {
		if (each->handle != handle || each->claim != CLAIM_HELD)
			continue;
		if (!chance(probability)) {
			world.coverage->commits_out_of_order += has_taken && how == CLAIM_COMMITTED;
			continue;
		}
		trace("%s the claim of request %td",
		      how == CLAIM_COMMITTED ? "committing" : "releasing", each - world.requests);
		has_taken = true;
		settle(each, how);
		claims[count++] = each->completion.claim;
	}
	if (count == 0)
		return;
	MUST((how == CLAIM_COMMITTED ? wharf_queue_commit : wharf_queue_release)(handle->api,
										 claims, count));
	handle->client->node->is_asleep = false;
	world.stirred_ns = now_ns();
}

void
claims_leave(const struct handle *handle)
{
	for (struct request *each = handle->client->claims; each != NULL; each = each->next_claim)
		if (each->handle == handle && each->claim == CLAIM_HELD)
			settle(each, CLAIM_LEFT);
}

static void
confirm(struct request *dequeue)
{
	struct fifo *queue = dequeue->handle->queue;

	dequeue->is_firm = true;
	if (dequeue->claim == CLAIM_COMMITTED) {
		CHECK(!dequeue->entry->is_confirmed, "once", "%s committed an entry again",
		      describe(dequeue));
		dequeue->entry->is_confirmed = true;
		queue->confirmed++;
		queue->returnable--;
	} else if (dequeue->claim == CLAIM_RELEASED) {
		queue->released++;
	}
	counters_check(queue);
}

void
claims_confirm(struct client *client, const struct handle *handle, moment_t before,
	       bool has_arrived)
{
	for (struct request **link = &client->claims; *link != NULL;) {
		struct request *each = *link;

		if (each->claim == CLAIM_HELD || each->settled_at > before ||
		    (handle != NULL && each->handle != handle)) {
			link = &each->next_claim;
			continue;
		}
		*link = each->next_claim;
		if (has_arrived && claim_is_firm(each))
			confirm(each);
	}
}

struct holding
claims_held(const struct fifo *queue)
{
	struct holding held = {0};

	ARRAY_EACH(client, world.clients, world.client_count) {
		for (struct request *each = client->claims; each != NULL; each = each->next_claim) {
			if (each->handle->queue != queue || each->claim != CLAIM_HELD)
				continue;
			held.firm += claim_is_firm(each);
			held.count++;
			held.bytes += each->entry->length;
		}
	}
	return held;
}
