/*
 * Holds the owner's own account to the model, each time that it has run. One run may do many
 * things, so what happened between two looks is bounded by the counters, and not known.
 */
#include "world.h"

struct census {
	struct wharf_queue_owner_info owner;
	bool is_listed[MAX_QUEUES];
	uint64_t least_used;
	uint64_t wanted; /* Memory, with all that may be on its way. */
};

static void
check_range(const struct fifo *queue, const char *name, uint64_t value, uint64_t least,
	    uint64_t most)
{
	CHECK(value >= least && value <= most, "counters",
	      "queue %td has %s %" PRIu64 ", and the model allows %" PRIu64 " to %" PRIu64,
	      queue - world.queues, name, value, least, most);
}

void
counters_check(const struct fifo *queue)
{
	const struct wharf_queue_info *info = &queue->info;
	uint64_t firm;

	if (!is_alive(queue))
		return;
	check_range(queue, "enqueued", info->enqueued, queue->stored,
		    queue->stored + queue->unsure);
	check_range(queue, "dequeued", info->dequeued, queue->confirmed, queue->committed);
	check_range(queue, "returned", info->returned, RTE_MAX(queue->released, queue->redelivered),
		    queue->returnable);
	firm = claims_held(queue).firm;
	CHECK(info->claimed >= firm, "claim",
	      "queue %td has %" PRIu64 " claimed, and its consumers hold %" PRIu64,
	      queue - world.queues, info->claimed, firm);
}

static void
check_bounds(const struct fifo *queue, const struct wharf_queue_info *info)
{
	CHECK(occupancy(info) <= queue->options.depth && info->bytes <= queue->options.max_bytes,
	      "bounds", "queue %td has %" PRIu64 " entries and %" PRIu64 " B", queue - world.queues,
	      occupancy(info), info->bytes);
	CHECK(info->enqueued == info->entries + info->claimed + info->dequeued + info->overwritten +
					info->expired + info->discarded,
	      "counters", "the entries of queue %td do not add up", queue - world.queues);
	CHECK(occupancy(info) > 0 || info->bytes == 0, "counters",
	      "queue %td has bytes and no entry", queue - world.queues);
}

/* Whether what may be on its way, and `more` entries of the longest, would not have fitted. */
static bool
may_lack_room(const struct fifo *queue, const struct census *census, uint64_t more)
{
	const struct wharf_queue_info *before = &queue->info;

	return occupancy(before) + queue->unsure + more > queue->options.depth ||
	       before->bytes + queue->unsure_bytes + more * queue->longest >
		       queue->options.max_bytes ||
	       census->wanted + more * (queue->longest + WHARF_QUEUE_CONTEXT_MAX + ENTRY_OVERHEAD) >
		       world.plan.memory_bytes;
}

static void
note_conditions(struct fifo *queue, const struct wharf_queue_info *after,
		const struct census *census)
{
	const struct wharf_queue_info *before = &queue->info;
	uint64_t added = after->enqueued - before->enqueued + after->returned - before->returned;
	moment_t now = next_moment();

	if (after->entries <= added || before->entries == 0)
		queue->empty_at = now;
	if (before->entries + added > 0)
		queue->stocked_at = now;
	if (may_lack_room(queue, census, 0))
		queue->crowded_at = now;
	if (may_lack_room(queue, census, 1))
		queue->full_at = now;
	if (occupancy(before) < queue->options.depth ||
	    memcmp(before, after, sizeof(*after)) != 0 ||
	    before->mode == WHARF_QUEUE_MODE_OVERWRITE || queue->changes.open > 0)
		queue->roomy_at = now;
}

static uint64_t
count_old_entries(const struct fifo *queue)
{
	uint64_t count = 0;

	ARRAY_EACH(entry, world.entries, world.entry_count)
		count += entry->handle->queue == queue && entry->fate != FATE_ABSENT &&
			 !entry->is_confirmed &&
			 now_ns() - entry->first_tried_ns >= queue->least_expiry_ns;
	return count;
}

static void
check_drops(struct fifo *queue, const struct wharf_queue_info *after, const struct census *census)
{
	const struct wharf_queue_info *before = &queue->info;
	bool is_changing = queue->changes.open > 0;
	ptrdiff_t id = queue - world.queues;

	CHECK(is_changing || (after->mode == before->mode && after->expiry_us == before->expiry_us),
	      "counters", "queue %td changed its mode unasked", id);
	if (after->overwritten != before->overwritten) {
		CHECK((is_changing || before->mode == WHARF_QUEUE_MODE_OVERWRITE) &&
			      may_lack_room(queue, census, 0),
		      "overwrite", "queue %td overwrote an entry with no need or no leave", id);
		world.coverage->overwritten_beside_claim += claims_held(queue).firm > 0;
		queue->dropped_at = next_moment();
	}
	if (after->expired != before->expired) {
		CHECK((is_changing || before->expiry_us != 0) &&
			      after->expired <= count_old_entries(queue),
		      "expiry", "queue %td expired an entry early", id);
		world.coverage->expired++;
		queue->dropped_at = next_moment();
	}
	if (after->discarded != before->discarded) {
		/* An entry on its way to a consumer goes later, when it has stopped moving. */
		CHECK(queue->resets.open > 0 ||
			      (queue->resets.ended_at != 0 && world.owner.info.transfers > 0 &&
			       after->discarded - before->discarded <= before->claimed),
		      "reset", "queue %td discarded entries unasked", id);
		world.coverage->reset_under_claim += claims_held(queue).count > 0;
		world.coverage->reset_under_transfer += before->arriving > 0;
		queue->dropped_at = next_moment();
	}
}

static void
note_birth(struct fifo *queue)
{
	struct name *name = queue->name;

	CHECK(queue->creates.open > 0 && queue->born_at == 0, "no effect",
	      "queue %td is there, and should not be", queue - world.queues);
	trace("queue %td is created", queue - world.queues);
	world.coverage->names_reused += name->vacated_at != 0 && name->queue == NULL;
	queue->born_at = next_moment();
	queue->info.mode = queue->options.mode;
	queue->info.expiry_us = queue->options.expiry_us;
	name->queue = queue;
}

static void
note_death(struct fifo *queue)
{
	struct name *name = queue->name;

	CHECK(queue->destroys.open > 0, "identity", "queue %td went unasked", queue - world.queues);
	trace("queue %td is destroyed", queue - world.queues);
	world.coverage->destroyed_under_transfer += queue->info.arriving > 0;
	/* Nothing is known of its last moments. */
	queue->died_at = name->vacated_at = next_moment();
	queue->empty_at = queue->stocked_at = queue->full_at = queue->died_at;
	queue->crowded_at = queue->roomy_at = queue->dropped_at = queue->changed_at =
		queue->died_at;
	if (name->queue == queue)
		name->queue = NULL;
}

static int
count_queue(const char *name, const struct wharf_queue_info *info, void *context)
{
	struct fifo *queue = &world.queues[info->max_bytes % MAX_QUEUES];
	struct census *census = context;

	CHECK(queue->options.max_bytes == info->max_bytes && strcmp(name, queue->name->text) == 0,
	      "identity", "the owner has a queue that nobody made");
	if (!is_alive(queue))
		note_birth(queue);
	census->is_listed[queue - world.queues] = true;
	census->least_used += info->bytes + occupancy(info) * ENTRY_OVERHEAD;
	note_conditions(queue, info, census);
	if (memcmp(info, &queue->info, sizeof(*info)) == 0)
		return 0;
	trace("queue %td: %" PRIu64 " ready, %" PRIu64 " claimed, %" PRIu64 " arriving, %" PRIu64
	      " B; waiting %" PRIu64 " and %" PRIu64 "; in %" PRIu64 ", out %" PRIu64
	      ", returned %" PRIu64 ", dropped %" PRIu64 " + %" PRIu64 " + %" PRIu64,
	      queue - world.queues, info->entries, info->claimed, info->arriving, info->bytes,
	      info->waiting_producers, info->waiting_consumers, info->enqueued, info->dequeued,
	      info->returned, info->overwritten, info->expired, info->discarded);
	check_bounds(queue, info);
	check_drops(queue, info, census);
	queue->info = *info;
	queue->changed_at = next_moment();
	world.stirred_ns = now_ns();
	counters_check(queue);
	return 0;
}

void
census_take(void)
{
	struct census census = {.owner.size = sizeof(census.owner),
				.wanted = world.owner.info.used_bytes};
	const struct wharf_queue_owner_info *owner = &census.owner;

	ARRAY_EACH(name, world.names, world.name_count)
		if (name->queue != NULL)
			census.wanted +=
				name->queue->unsure_bytes +
				name->queue->unsure * (WHARF_QUEUE_CONTEXT_MAX + ENTRY_OVERHEAD);
	MUST(wharf_queue_owner_query(world.owner.api, &census.owner));
	MUST(wharf_queue_owner_list(world.owner.api, count_queue, &census));
	ARRAY_EACH(queue, world.queues, world.queue_count)
		if (queue->born_at != 0 && queue->died_at == 0 &&
		    !census.is_listed[queue - world.queues])
			note_death(queue);
	CHECK(owner->used_bytes >= census.least_used &&
		      owner->used_bytes <= world.plan.memory_bytes,
	      "bounds", "the owner counts %" PRIu64 " B, and its queues at least %" PRIu64,
	      owner->used_bytes, census.least_used);
	CHECK(owner->clients_malformed == 0, "cause", "the owner could not understand a client");
	if (memcmp(owner, &world.owner.info, sizeof(*owner)) != 0)
		world.stirred_ns = now_ns();
	world.owner.info = *owner;
}
