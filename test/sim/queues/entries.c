/* The model of what is stored, and of what a consumer may be shown. */
#include "world.h"

static struct entry *
entry_find(const struct name *name, uint64_t length, uint32_t context_length)
{
	ARRAY_EACH(entry, world.entries, world.entry_count)
		if (entry->length == length && entry->context_length == context_length &&
		    entry->handle->queue->name == name)
			return entry;
	return NULL;
}

struct entry *
entry_add(struct handle *handle, uint64_t length)
{
	struct entry entry = {.handle = handle, .length = length};

	CHECK(world.entry_count < MAX_ENTRIES, "set-up", "too many entries");
	if (chance(0.5))
		entry.context_length =
			chance(0.2) ? WHARF_QUEUE_CONTEXT_MAX : scaled(1, WHARF_QUEUE_CONTEXT_MAX);
	while (entry_find(handle->queue->name, entry.length, entry.context_length) != NULL) {
		entry.context_length = between(0, WHARF_QUEUE_CONTEXT_MAX);
		entry.length += chance(0.05);
	}
	entry.bytes = ONE_OF(noise, NOISE_SALTS);
	entry.context = ONE_OF(noise, NOISE_SALTS);
	handle->queue->longest = RTE_MAX(handle->queue->longest, entry.length);
	world.entries[world.entry_count] = entry;
	return &world.entries[world.entry_count++];
}

static void
set_fate(struct entry *entry, enum fate fate)
{
	struct fifo *queue = entry->handle->queue;

	if (entry->fate == FATE_STORED)
		return;
	if (entry->fate == FATE_UNSURE) {
		queue->unsure--;
		queue->unsure_bytes -= entry->length;
	}
	entry->fate = fate;
	if (fate == FATE_UNSURE) {
		queue->unsure++;
		queue->unsure_bytes += entry->length;
	} else if (fate == FATE_STORED) {
		queue->stored++;
		entry->stored_by_at = next_moment();
		entry->stored_by_ns = now_ns();
	}
}

static uint64_t
carried_bytes(const struct entry *entry)
{
	return entry->length <= WHARF_QUEUE_SMALL_MAX ? entry->length : 0;
}

void
entry_try(const struct request *enqueue)
{
	struct client *client = enqueue->handle->client;
	struct entry *entry = enqueue->entry;

	if (!enqueue->is_retry) {
		entry->first_tried_at = enqueue->posted_at;
		entry->first_tried_ns = enqueue->posted_ns;
	}
	entry->last_tried_at = enqueue->posted_at;
	entry->is_being_tried = true;
	set_fate(entry, FATE_UNSURE);
	if (entry->length <= enqueue->handle->queue->options.max_bytes)
		enqueue->handle->refused = RTE_MAX(enqueue->handle->refused, entry->length);
	world.coverage->past_carrying += client->carried_bytes > CARRIED_BYTES;
	client->carried_bytes += carried_bytes(entry);
}

static void
entry_succeed(const struct request *enqueue)
{
	struct entry *entry = enqueue->entry;
	bool is_duplicate = enqueue->completion.flags & WHARF_QUEUE_COMPLETION_DUPLICATE;

	CHECK(enqueue->completion.length == entry->length, "completion", "%s has the wrong length",
	      describe(enqueue));
	CHECK(is_duplicate || entry->fate != FATE_STORED ||
		      entry->stored_by_at > enqueue->posted_at,
	      "once", "%s stored its entry again", describe(enqueue));
	set_fate(entry, FATE_STORED);
	entry->ticket = 0;
	world.coverage->retries_duplicate += is_duplicate;
	world.coverage->retries_stored += enqueue->is_retry && !is_duplicate;
}

void
entry_tried(const struct request *enqueue)
{
	const struct wharf_queue_completion *completion = &enqueue->completion;
	struct entry *entry = enqueue->entry;

	entry->is_being_tried = false;
	enqueue->handle->client->carried_bytes -= carried_bytes(entry);
	CHECK(memcmp(buffer_gather(&enqueue->view), entry->bytes, entry->length) == 0, "bounds",
	      "%s changed its buffers", describe(enqueue));
	if (completion->error == 0) {
		entry_succeed(enqueue);
	} else if (completion->effect == WHARF_EFFECT_UNKNOWN) {
		entry->ticket = completion->ticket;
		world.coverage->retries_unknown +=
			enqueue->is_retry && completion->error == -ECONNRESET;
	} else if (!enqueue->is_retry) {
		CHECK(entry->fate != FATE_STORED, "no effect", "%s, and a consumer has seen it",
		      describe(enqueue));
		set_fate(entry, FATE_ABSENT);
	}
}

static void
check_contents(const struct request *request)
{
	const struct entry *entry = request->entry;
	const struct buffer *view = &request->view, *context = &request->context;

	CHECK(context->block == NULL ||
		      memcmp(buffer_gather(context), entry->context, entry->context_length) == 0,
	      "contents", "%s has the wrong context", describe(request));
	if (request->op != WHARF_QUEUE_OP_DEQUEUE || request->completion.error != 0)
		return;
	CHECK(entry->length <= view->length &&
		      memcmp(buffer_gather(view), entry->bytes, entry->length) == 0,
	      "contents", "%s has the wrong bytes", describe(request));
	CHECK(buffer_is_blank(view, entry->length), "bounds", "%s wrote past its entry",
	      describe(request));
	world.coverage->empty_entries += entry->length == 0;
	world.coverage->overlapping += entry->own_bytes != NULL;
}

static void
check_age(const struct request *request)
{
	const struct fifo *queue = request->handle->queue;
	const struct entry *entry = request->entry;
	uint64_t seen_ns = request->posted_ns; /* At the soonest. */

	if (queue->info.expiry_us == 0 || may_have_run(&queue->changes, request->posted_at))
		return;
	if (request->op == WHARF_QUEUE_OP_DEQUEUE && request->completion.error == 0 &&
	    claim_is_firm(request))
		seen_ns = RTE_MAX(seen_ns, entry->released_ns);
	CHECK(seen_ns <= entry->stored_by_ns + (queue->info.expiry_us + 1) * MICROSECOND, "expiry",
	      "%s got an entry that had expired", describe(request));
}

void
entry_sight(struct request *request)
{
	const struct wharf_queue_completion *completion = &request->completion;
	const struct fifo *queue = request->handle->queue;
	struct entry *entry =
		entry_find(queue->name, completion->length, completion->entry_context_length);

	CHECK(entry != NULL, "contents",
	      "%s got %" PRIu64 " B with %u of context, which nobody enqueued", describe(request),
	      completion->length, completion->entry_context_length);
	request->entry = entry;
	CHECK(entry->handle->queue == queue, "identity", "%s got an entry of queue %td",
	      describe(request), entry->handle->queue - world.queues);
	CHECK(entry->fate != FATE_ABSENT, "no effect", "%s got an entry whose enqueue had none",
	      describe(request));
	CHECK(entry->gone_by_at == 0 || request->posted_at < entry->gone_by_at, "reset",
	      "%s got an entry from before a reset", describe(request));
	CHECK(completion->enqueued_ns != 0 &&
		      (entry->enqueued_ns == 0 || entry->enqueued_ns == completion->enqueued_ns),
	      "contents", "%s has the wrong time of enqueue", describe(request));
	entry->enqueued_ns = completion->enqueued_ns;
	set_fate(entry, FATE_STORED);
	check_contents(request);
	check_age(request);
	request->next_sighting = entry->sightings;
	entry->sightings = request;
}
