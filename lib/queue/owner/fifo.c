/* Room, entries and claims. An entry has its room from before it arrives until it is committed. */
#include "queue/owner/memory.h"

static uint64_t
cost_of(const struct entry *entry)
{
	return wf_entry_cost(entry->length, entry->context_length);
}

static struct claim *
oldest_returned(const struct fifo *fifo)
{
	return fifo->returned.first == NULL ? NULL :
					      OWNER(fifo->returned.first, struct claim, returned);
}

static struct entry *
oldest(const struct fifo *fifo)
{
	return fifo->returned.first != NULL ? oldest_returned(fifo)->entry : fifo->fresh;
}

static void
count_ready(struct fifo *fifo, const struct entry *entry)
{
	fifo->info.entries++;
	fifo->ready_bytes += entry->length;
	fifo->ready_cost += cost_of(entry);
	wf_fifo_mark(fifo);
}

static struct entry *
take_oldest(struct fifo *fifo)
{
	struct entry *entry = oldest(fifo);

	if (fifo->returned.first != NULL) {
		wf_heap_remove(&fifo->returned, fifo->returned.first);
	} else {
		fifo->fresh = entry->next;
		if (fifo->fresh == NULL)
			fifo->fresh_end = &fifo->fresh;
	}
	fifo->info.entries--;
	fifo->ready_bytes -= entry->length;
	fifo->ready_cost -= cost_of(entry);
	return entry;
}

static void
give_back_room(struct fifo *fifo, struct entry *entry)
{
	fifo->info.bytes -= entry->length;
	wf_entry_free(fifo->owner, entry);
	wf_fifo_mark(fifo);
}

static void
drop_oldest(struct fifo *fifo, uint64_t *count)
{
	struct claim *claim = oldest_returned(fifo);

	give_back_room(fifo, take_oldest(fifo));
	if (claim != NULL)
		wf_store_put(&fifo->owner->store, claim, sizeof(*claim));
	++*count;
}

void
wf_fifo_clear(struct fifo *fifo)
{
	while (fifo->info.entries > 0)
		drop_oldest(fifo, &fifo->info.discarded);
}

static uint64_t
next_expiry(const struct fifo *fifo)
{
	if (fifo->info.expiry_us == 0 || fifo->info.entries == 0)
		return NEVER;
	return oldest(fifo)->stored_at + wf_microseconds(fifo->info.expiry_us);
}

/* `overwriting` counts the room of the entries that are ready as free. */
static bool
fits(struct fifo *fifo, uint64_t length, uint64_t cost, bool overwriting)
{
	const struct wharf_queue_info *info = &fifo->info;
	struct wharf_queue_owner *owner = fifo->owner;
	uint64_t count = info->claimed + info->arriving + (overwriting ? 0 : info->entries);
	uint64_t bytes = info->bytes - (overwriting ? fifo->ready_bytes : 0);
	uint64_t used = owner->info.used_bytes - (overwriting ? fifo->ready_cost : 0);

	if (count >= info->depth || length > info->max_bytes - bytes)
		return false;
	if (cost <= owner->info.memory_bytes - used)
		return true;
	wf_list_join(&owner->starved, &fifo->starved_link);
	return false;
}

bool
wf_fifo_has_room(struct fifo *fifo, uint64_t length, uint16_t context_length)
{
	/* Nothing is overwritten that a consumer is about to be given. */
	bool overwriting =
		fifo->info.mode == WHARF_QUEUE_MODE_OVERWRITE && fifo->info.waiting_consumers == 0;

	return fits(fifo, length, wf_entry_cost(length, context_length), overwriting);
}

/* There is room for it. False if there is no memory. */
static bool
reserve(struct fifo *fifo, struct handle *handle, struct entry *entry)
{
	struct subscription *not_full = &handle->subscriptions[EVENT_NOT_FULL];

	while (!fits(fifo, entry->length, cost_of(entry), false))
		drop_oldest(fifo, &fifo->info.overwritten);
	/* It has had its turn at the budget. Settling puts it at the back, if it wants another. */
	if (!wf_list_empty(&fifo->starved_link))
		wf_list_remove(&fifo->starved_link);
	if (!wf_entry_charge(fifo->owner, entry))
		return false;
	fifo->info.arriving++;
	fifo->info.bytes += entry->length;
	handle->wanted_length = 1;
	handle->wanted_context = 0;
	if (not_full->kind == WHARF_QUEUE_SUBSCRIPTION_PULL && !wf_fifo_has_room(fifo, 1, 0))
		wf_subscription_arm(not_full, WHARF_QUEUE_SUBSCRIPTION_PULL);
	return true;
}

static bool
admit(struct fifo *fifo, struct job *job)
{
	if (!wf_fifo_has_room(fifo, job->entry->length, job->entry->context_length))
		return false;
	if (reserve(fifo, job->handle, job->entry))
		wf_job_proceed(job);
	else
		wf_job_fail(job, QUEUE_NO_MEMORY);
	return true;
}

void
wf_fifo_store(struct fifo *fifo, struct entry *entry)
{
	fifo->info.arriving--;
	fifo->info.enqueued++;
	entry->stored_at = fifo->owner->now;
	entry->enqueued_ns = fifo->owner->real_ns;
	*fifo->fresh_end = entry;
	fifo->fresh_end = &entry->next;
	count_ready(fifo, entry);
}

/* The message rate of enqueues is here, so all that it calls is folded in. */
__attribute__((flatten)) bool
wf_fifo_put(struct handle *handle, const void *context, uint16_t context_length, const void *bytes,
	    uint64_t length)
{
	struct fifo *fifo = handle->fifo;
	struct entry *entry;

	if (fifo->info.waiting_producers > 0 || next_expiry(fifo) <= fifo->owner->now ||
	    !wf_fifo_has_room(fifo, length, context_length))
		return false;
	entry = wf_entry_create(length, context, context_length, bytes);
	if (entry == NULL || !reserve(fifo, handle, entry)) {
		free(entry);
		return false;
	}
	wf_fifo_store(fifo, entry);
	return true;
}

void
wf_fifo_abandon(struct fifo *fifo, struct entry *entry)
{
	fifo->info.arriving--;
	give_back_room(fifo, entry);
}

static struct claim *
make_claim(struct fifo *fifo, struct entry *entry)
{
	struct claim *claim = wf_store_get(&fifo->owner->store, sizeof(*claim));

	if (claim != NULL)
		*claim = (struct claim){.entry = entry, .sequence = fifo->claims_made++};
	return claim;
}

static bool
offer(struct fifo *fifo, struct job *job)
{
	struct claim *claim = oldest_returned(fifo);
	struct entry *entry = oldest(fifo);

	if (entry == NULL)
		return false;
	if (job->kind == ASK_PEEK || entry->length > job->length) {
		wf_job_describe(job, entry, claim != NULL);
		return true;
	}
	job->claim = claim != NULL ? claim : make_claim(fifo, entry);
	if (job->claim == NULL) {
		wf_job_fail(job, QUEUE_NO_MEMORY);
		return true;
	}
	job->entry = take_oldest(fifo);
	job->claim->claimed_at = fifo->owner->now;
	job->resets = fifo->resets;
	fifo->info.claimed++;
	fifo->owner->info.claims++;
	if (fifo->info.entries == 0)
		wf_subscription_arm(&job->handle->subscriptions[EVENT_NOT_EMPTY],
				    WHARF_QUEUE_SUBSCRIPTION_PULL);
	wf_job_proceed(job);
	return true;
}

bool
wf_fifo_serve(struct fifo *fifo, enum side side)
{
	bool served = false;

	for (;;) {
		struct job *job;

		/* Each time, since a job that fails can bring an old entry back. */
		while (next_expiry(fifo) <= fifo->owner->now)
			drop_oldest(fifo, &fifo->info.expired);
		if (wf_list_empty(&fifo->waiting[side]))
			return served;
		job = LIST_FRONT(&fifo->waiting[side], struct job, waiting_link);
		if (!(side == PRODUCING ? admit(fifo, job) : offer(fifo, job)))
			return served;
		served = true;
	}
}

void
wf_fifo_serve_all(struct fifo *fifo)
{
	do
		wf_fifo_serve(fifo, CONSUMING);
	while (wf_fifo_serve(fifo, PRODUCING));
}

void
wf_fifo_settle(struct fifo *fifo)
{
	wf_fifo_serve_all(fifo);
	wf_events_tell(fifo);
	if (wf_list_empty(&fifo->waiting[PRODUCING]) && wf_list_empty(&fifo->armed[EVENT_NOT_FULL]))
		wf_list_remove(&fifo->starved_link);
	if (next_expiry(fifo) != NEVER)
		wf_alarm_no_later(fifo->owner, &fifo->expiry, next_expiry(fifo));
	if (!fifo->destroyed)
		wf_list_move_to_back(&fifo->owner->report.fifos, &fifo->report_link);
	wf_list_remove(&fifo->marked_link);
}

uint64_t
wf_claim_grant(struct handle *handle, struct claim *claim)
{
	struct session *session = handle->session;

	claim->handle = handle;
	wf_list_insert_before(&handle->claims, &claim->link);
	wf_table_insert(&session->claims, &claim->by_number, ++session->last_claim);
	return session->last_claim;
}

void
wf_fifo_unclaim(struct fifo *fifo, struct claim *claim, enum claim_end end)
{
	fifo->info.claimed--;
	fifo->owner->info.claims--;
	switch (end) {
	case CLAIM_RETURNED:
		fifo->info.returned++;
		claim->redelivered = true;
		wf_heap_insert(&fifo->returned, &claim->returned, claim->sequence);
		count_ready(fifo, claim->entry);
		return;
	case CLAIM_COMMITTED:
		fifo->info.dequeued++;
		fifo->info.queued_us +=
			claim->claimed_at / MICROSECOND - claim->entry->stored_at / MICROSECOND;
		break;
	case CLAIM_DISCARDED:
		fifo->info.discarded++;
		break;
	}
	give_back_room(fifo, claim->entry);
	wf_store_put(&fifo->owner->store, claim, sizeof(*claim));
}

void
wf_claim_end(struct claim *claim, enum claim_end end)
{
	struct handle *handle = claim->handle;

	wf_list_remove(&claim->link);
	wf_table_remove(&handle->session->claims, &claim->by_number);
	wf_fifo_unclaim(handle->fifo, claim, end);
}

void
wf_claims_end(struct handle *handle, enum claim_end end)
{
	LIST_EACH(link, &handle->claims)
		wf_claim_end(OWNER(link, struct claim, link), end);
}
