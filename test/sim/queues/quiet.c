/*
 * Lets the world fall quiet, and looks for whoever should have been woken. Nothing is then in
 * flight, so each request that has not completed is waiting at the owner.
 */
#include "world.h"

/* Half the peer timeout is longer than any probe waits. */
static uint64_t
quiet_ns(void)
{
	return world.plan.timeout_ns / 2;
}

static void
fall_quiet(void)
{
	struct sim_faults *faults = wf_sim_faults(trial.network);
	const struct sim_faults former = *faults;
	uint32_t actions_left = world.actions_left;
	uint64_t began_ns = now_ns();

	*faults = (struct sim_faults){.delay_ns = former.delay_ns};
	mishaps_end(NEVER);
	/* Tending may block, and nothing new may happen meanwhile. */
	world.actions_left = 0;
	tend(NEVER);
	world.actions_left = actions_left;
	world.stirred_ns = now_ns();
	for (;;) {
		uint64_t until_ns = RTE_MAX(world.stirred_ns + quiet_ns(), world.calm_ns);

		if (now_ns() >= until_ns)
			break;
		CHECK(now_ns() - began_ns < PATIENCE_NS, "progress", "the world never fell quiet");
		step(until_ns);
	}
	*faults = former;
}

/* What waits longest on a handle. Those behind it may be waiting for it alone. */
static const struct request *
first_pending(const struct handle *handle, enum side side)
{
	const struct request *first = NULL;

	for (const struct request *each = handle->last[side]; each != NULL; each = each->previous)
		if (is_pending(each))
			first = each;
	return first;
}

/* Entries that are ready do not stand in the way, if they can be overwritten. */
static bool
fits_queue(const struct fifo *queue, uint64_t length)
{
	const struct wharf_queue_info *info = &queue->info;
	uint64_t count = occupancy(info), bytes = info->bytes;

	if (info->mode == WHARF_QUEUE_MODE_OVERWRITE) {
		count = info->claimed;
		bytes = RTE_MIN(bytes, claims_held(queue).bytes);
	}
	return count < info->depth && bytes + length <= info->max_bytes;
}

static bool
fits_memory(uint64_t cost)
{
	return world.owner.info.used_bytes + cost <= world.plan.memory_bytes;
}

/* Producers take turns, so one that does not fit holds up the others of its queue, or owner. */
struct blockage {
	bool of_queue[MAX_QUEUES];
	bool of_memory;
};

static struct blockage
find_blockage(void)
{
	struct blockage blockage = {0};

	ARRAY_EACH(handle, world.handles, world.handle_count) {
		const struct request *first = first_pending(handle, PRODUCING);

		if (first == NULL)
			continue;
		if (!fits_queue(handle->queue, first->entry->length))
			blockage.of_queue[handle->queue - world.queues] = true;
		else if (!fits_memory(cost_of(first->entry)))
			blockage.of_memory = true;
	}
	return blockage;
}

static void
check_waiter(const struct request *request, const struct blockage *blockage, uint64_t wake_us)
{
	const struct fifo *queue = request->handle->queue;
	bool is_blocked = blockage->of_queue[queue - world.queues];

	CHECK(is_alive(queue), "wake-up", "%s waits on a queue that has gone", describe(request));
	CHECK(!request->is_cancelled, "wake-up", "%s was cancelled, and waits", describe(request));
	if (side_of(request) == CONSUMING) {
		CHECK(queue->info.entries == 0, "wake-up", "%s waits beside an entry",
		      describe(request));
	} else {
		CHECK(is_blocked || blockage->of_memory, "wake-up", "%s waits beside room",
		      describe(request));
		world.coverage->quiet_for_memory += !is_blocked;
		world.coverage->overwriter_waits_for_claim +=
			is_blocked && queue->info.mode == WHARF_QUEUE_MODE_OVERWRITE;
	}
	world.coverage->quiet_waiters[side_of(request)]++;
	/* A chained request's time may not have begun. */
	if (request->timeout_us == WHARF_FOREVER ||
	    ((request->flags & WHARF_QUEUE_CHAINED) &&
	     request != first_pending(request->handle, side_of(request))))
		return;
	CHECK(wake_us <= request->timeout_us && request->timeout_us * MICROSECOND >= quiet_ns(),
	      "timeout", "%s is overdue, or the owner has no deadline for it", describe(request));
}

static bool
is_event_due(const struct handle *handle, enum side side, const struct blockage *blockage)
{
	const struct fifo *queue = handle->queue;

	if (side == CONSUMING)
		return queue->info.entries > 0;
	return !blockage->of_queue[queue - world.queues] && !blockage->of_memory &&
	       fits_queue(queue, handle->refused) &&
	       fits_memory(handle->refused + WHARF_QUEUE_CONTEXT_MAX + ENTRY_OVERHEAD);
}

static void
check_subscriptions(const struct handle *handle, const struct blockage *blockage)
{
	for (enum side side = 0; side < SIDES; side++) {
		const struct subscription *subscription = &handle->subscriptions[side];

		if (subscription->kind == WHARF_QUEUE_SUBSCRIPTION_NONE)
			continue;
		CHECK(is_alive(handle->queue), "event",
		      "handle %td never heard that its queue went", handle - world.handles);
		CHECK(!subscription->is_armed || !is_event_due(handle, side, blockage), "wake-up",
		      "handle %td is owed \"not %s\"", handle - world.handles,
		      side == PRODUCING ? "full" : "empty");
		world.coverage->quiet_armed[side] += subscription->is_armed;
	}
}

static void
check_queue(const struct fifo *queue, uint64_t wake_us)
{
	const struct wharf_queue_info *info = &queue->info;
	struct holding held = claims_held(queue);
	uint64_t waiting[SIDES] = {0}, handles = 0;
	ptrdiff_t id = queue - world.queues;

	ARRAY_EACH(handle, world.handles, world.handle_count) {
		if (handle->queue != queue || handle->api == NULL)
			continue;
		handles++;
		for (enum side side = 0; side < SIDES; side++)
			waiting[side] += handle->pending[side];
	}
	CHECK(info->claimed <= held.count && info->arriving == 0 && info->handles <= handles,
	      "leak", "queue %td has claims, room or handles that are nobody's", id);
	CHECK(info->waiting_producers == waiting[PRODUCING] &&
		      info->waiting_consumers == waiting[CONSUMING],
	      "wake-up",
	      "queue %td should have %" PRIu64 " producers and %" PRIu64 " consumers waiting", id,
	      waiting[PRODUCING], waiting[CONSUMING]);
	CHECK(info->entries == 0 || info->expiry_us == 0 ||
		      (wake_us <= info->expiry_us && info->expiry_us * MICROSECOND >= quiet_ns()),
	      "expiry", "queue %td keeps an entry too long, or has no deadline for it", id);
}

void
quiet_check(void)
{
	struct blockage blockage;
	uint64_t wake_us;

	trace("falling quiet");
	fall_quiet();
	trace("quiet");
	blockage = find_blockage();
	MUST(wharf_queue_owner_timeout(world.owner.api, &wake_us));
	ARRAY_EACH(client, world.clients, world.client_count)
		claims_confirm(client, NULL, next_moment(), true);
	ARRAY_EACH(request, world.requests, world.request_count)
		if (is_pending(request))
			check_waiter(request, &blockage, wake_us);
	ARRAY_EACH(handle, world.handles, world.handle_count)
		if (handle->api != NULL)
			check_subscriptions(handle, &blockage);
	ARRAY_EACH(name, world.names, world.name_count)
		if (name->queue != NULL)
			check_queue(name->queue, wake_us);
	CHECK(world.owner.info.transfers == 0, "progress", "a transfer has stalled");
}
