/* A run: work under faults; heal; fall quiet; empty the queues; then settle the accounts. */
#include "world.h"

/* The deepest queue that is worth filling. */
#define FILLED_DEPTH 4

struct world world;

void
scenario_begin(uint64_t seed, const char *command, struct coverage *coverage)
{
	static struct request requests[MAX_REQUESTS];
	static struct entry entries[MAX_ENTRIES];

	world = (struct world){.coverage = coverage, .requests = requests, .entries = entries};
	trial_begin(seed, command);
}

static void
work(void)
{
	world.actions_left = world.plan.actions;
	while (world.actions_left > 0) {
		act();
		while (now_ns() < world.action_ns)
			step(world.action_ns);
		if (chance(world.plan.lull_chance))
			quiet_check();
	}
}

/* Each unknown effect is made known, if its producer is still there and there is room. */
static void
retry_all(void)
{
	ARRAY_EACH(entry, world.entries, world.entry_count) {
		struct request *request;

		if (entry->ticket == 0 || entry->is_being_tried || entry->handle->api == NULL ||
		    room_to_post(entry->handle->client) == 0)
			continue;
		request = make_retry(entry);
		request->timeout_us = WHARF_FOREVER;
		post(request, 1);
	}
}

static void
dismiss_clients(void)
{
	ARRAY_EACH(handle, world.handles, world.handle_count) {
		if (handle->api == NULL)
			continue;
		claims_settle(handle, CLAIM_COMMITTED, 0.5);
		if (chance(0.3))
			detach(handle);
	}
	ARRAY_EACH(client, world.clients, world.client_count)
		if (client->api != NULL)
			client_close(client);
}

static int
dequeue_now(struct handle *handle)
{
	struct request *request = make_dequeue(handle, handle->needed, (struct cutting){0});

	handle->needed = 2 * KIB;
	transact(request, 1);
	return request->completion.error;
}

static void
enqueue_now(struct handle *handle)
{
	struct request *request = make_enqueue(handle, 0, (struct cutting){0});

	transact(request, 1);
	CHECK(request->completion.error == 0, "progress", "%s, with every queue empty",
	      describe(request));
}

static void
await_event(struct handle *handle, enum side side)
{
	struct subscription *subscription = &handle->subscriptions[side];
	uint64_t until_ns = now_ns() + PATIENCE_NS;

	while (!subscription->is_roused && now_ns() < until_ns)
		step(until_ns);
	CHECK(subscription->is_roused, "wake-up", "handle %td is owed an event, in pull mode",
	      handle - world.handles);
	subscription->is_roused = false;
}

/* A request that leaves the queue empty, or full, earns an event. Only a lone client can tell. */
static void
prove_pull(struct handle *handle)
{
	const struct wharf_queue_options *options = &handle->queue->options;
	bool can_fill = options->depth <= FILLED_DEPTH && world.plan.memory_bytes >= 64 * KIB;
	uint64_t count = can_fill ? options->depth : 1;

	set_mode(handle, WHARF_QUEUE_MODE_WAIT, 0);
	subscribe(handle, CONSUMING, WHARF_QUEUE_SUBSCRIPTION_PULL);
	subscribe(handle, PRODUCING, WHARF_QUEUE_SUBSCRIPTION_PULL);
	await_event(handle, PRODUCING);
	for (int round = 0; round < 2; round++) {
		for (uint64_t i = 0; i < count; i++)
			enqueue_now(handle);
		await_event(handle, CONSUMING);
		for (uint64_t i = 0; i < count; i++)
			CHECK(dequeue_now(handle) == 0, "progress",
			      "an entry could not be dequeued");
		if (can_fill)
			await_event(handle, PRODUCING);
	}
}

/* With no entry left anywhere, the counters show that each was committed or counted as dropped. */
static void
empty_queues(void)
{
	struct client *client = client_open(ONE_OF(world.nodes, world.node_count), 4);
	struct handle *last = NULL;

	ARRAY_EACH(name, world.names, world.name_count) {
		struct handle *handle = NULL;
		int error;

		/* The first may be how its loop learns that an idle channel has died. */
		for (int tries = 0; tries < 2 && handle == NULL && name->queue != NULL; tries++)
			handle = attach(client, name, 0, true);
		if (name->queue == NULL)
			continue;
		CHECK(handle != NULL, "progress", "no client can attach, long after healing");
		do
			error = dequeue_now(handle);
		while (error == 0 || error == -ENOBUFS);
		CHECK(error == -EAGAIN && occupancy(&name->queue->info) == 0, "progress",
		      "queue %td could not be emptied", name->queue - world.queues);
		last = handle;
	}
	if (last != NULL)
		prove_pull(last);
	client_close(client);
}

static void
check_gauges(void)
{
	const struct wharf_queue_owner_info *info = &world.owner.info;

	CHECK((info->used_bytes | info->clients | info->handles | info->requests | info->claims |
	       info->unfinished) == 0,
	      "leak",
	      "the owner is left with %" PRIu64 " B, %" PRIu64 " clients, %" PRIu64
	      " handles, %" PRIu64 " requests, %" PRIu64 " claims and %" PRIu64 " unfinished",
	      info->used_bytes, info->clients, info->handles, info->requests, info->claims,
	      info->unfinished);
}

static void
settle_accounts(void)
{
	cluster_close();
	ARRAY_EACH(request, world.requests, world.request_count) {
		CHECK(buffer_free(&request->memory) && buffer_free(&request->context), "ownership",
		      "%s was written after it was over", describe(request));
		free(request->view.pieces);
	}
	ARRAY_EACH(entry, world.entries, world.entry_count)
		free(entry->own_bytes);
	CHECK(wf_sim_stats(trial.network)->leaked == 0, "leak", "mbufs leaked");
}

uint64_t
scenario_end(void)
{
	quiet_check();
	retry_all();
	quiet_check();
	dismiss_clients();
	quiet_check();
	world.deserted_at = next_moment();
	empty_queues();
	quiet_check();
	check_gauges();
	history_check();
	settle_accounts();
	return trial_end();
}

uint64_t
scenario_run(uint64_t seed, struct coverage *coverage)
{
	scenario_begin(seed, SIM_PROGRAM " --filter seeds/hold_to_the_model", coverage);
	plan_draw();
	cluster_open();
	work();
	return scenario_end();
}
