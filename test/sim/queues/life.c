/* The calls that make, change, describe and destroy queues. */
#include "world.h"

bool
was_alive_since(const struct fifo *queue, moment_t since)
{
	return queue->born_at != 0 && (queue->died_at == 0 || queue->died_at > since);
}

static moment_t
calls_begin(struct calls *calls)
{
	calls->open++;
	return next_moment();
}

static void
calls_end(struct calls *calls, int result)
{
	if (result != -ECONNRESET)
		calls->open--;
	if (result == 0)
		calls->ended_at = next_moment();
}

static void
note_expiry(struct fifo *queue, uint64_t expiry_us)
{
	if (expiry_us != 0)
		queue->least_expiry_ns = RTE_MIN(queue->least_expiry_ns, expiry_us * MICROSECOND);
}

void
create(struct client *client, struct name *name, struct wharf_queue_options options)
{
	struct fifo *queue = &world.queues[world.queue_count++];
	moment_t began_at;
	int result;

	options.token = name->token;
	/* The remainder names it, so the owner must have no reason to lower it. */
	options.max_bytes =
		RTE_MIN(options.max_bytes, world.plan.memory_bytes - ENTRY_OVERHEAD - MAX_QUEUES);
	options.max_bytes += (queue - world.queues) - options.max_bytes % MAX_QUEUES;
	*queue = (struct fifo){.name = name, .options = options, .least_expiry_ns = NEVER};
	note_expiry(queue, options.expiry_us);
	trace("queue %td is to have name %td: depth %" PRIu64 ", %" PRIu64
	      " B, mode %u, expiry %" PRIu64 " us",
	      queue - world.queues, name - world.names, options.depth, options.max_bytes,
	      options.mode, options.expiry_us);
	began_at = calls_begin(&queue->creates);
	if (client != NULL) {
		result = BLOCKING(client, wharf_queue_create(client->api, name->text, &options));
	} else {
		result = wharf_queue_owner_create(world.owner.api, name->text, &options);
		world.nodes->is_asleep = false;
		census_take();
	}
	calls_end(&queue->creates, result);
	CHECK(result == -ECONNRESET || (result == 0) == (queue->born_at != 0), "no effect",
	      "creating queue %td gave %d", queue - world.queues, result);
	if (result == -EEXIST) {
		CHECK(name->queue != NULL || name->vacated_at > began_at, "cause",
		      "name %td was free, and said to be in use", name - world.names);
		world.coverage->errors[EEXIST]++;
	} else if (client != NULL) {
		check_call("create", client, NULL, result, began_at);
	} else {
		MUST(result);
	}
}

void
destroy(struct handle *handle)
{
	struct fifo *queue = handle->queue;
	moment_t began_at = calls_begin(&queue->destroys);
	int result;

	trace("handle %td destroys queue %td", handle - world.handles, queue - world.queues);
	result = BLOCKING(handle->client, wharf_queue_destroy(handle->api));
	calls_end(&queue->destroys, result);
	check_call("destroy", handle->client, queue, result, began_at);
	CHECK(result != 0 || !is_alive(queue), "identity", "queue %td outlived its destruction",
	      queue - world.queues);
}

void
owner_destroy(struct fifo *queue)
{
	trace("the owner destroys queue %td", queue - world.queues);
	calls_begin(&queue->destroys);
	MUST(wharf_queue_owner_destroy(world.owner.api, queue->name->text));
	world.nodes->is_asleep = false;
	census_take();
	calls_end(&queue->destroys, 0);
	CHECK(!is_alive(queue), "identity", "queue %td outlived its destruction",
	      queue - world.queues);
}

void
reset(struct handle *handle)
{
	struct fifo *queue = handle->queue;
	moment_t began_at = calls_begin(&queue->resets);
	int result;

	trace("handle %td resets queue %td", handle - world.handles, queue - world.queues);
	result = BLOCKING(handle->client, wharf_queue_reset(handle->api));
	calls_end(&queue->resets, result);
	check_call("reset", handle->client, queue, result, began_at);
	if (result != 0)
		return;
	ARRAY_EACH(entry, world.entries, world.entry_count)
		if (entry->handle->queue == queue && entry->fate == FATE_STORED &&
		    entry->stored_by_at < began_at && entry->gone_by_at == 0)
			entry->gone_by_at = queue->resets.ended_at;
}

void
set_mode(struct handle *handle, enum wharf_queue_mode mode, uint64_t expiry_us)
{
	struct fifo *queue = handle->queue;
	moment_t began_at = calls_begin(&queue->changes);
	bool is_alone;
	int result;

	trace("handle %td gives queue %td mode %u, expiry %" PRIu64 " us", handle - world.handles,
	      queue - world.queues, mode, expiry_us);
	note_expiry(queue, expiry_us);
	result = BLOCKING(handle->client, wharf_queue_set_mode(handle->api, mode, expiry_us));
	is_alone = queue->changes.open == 1 && queue->changes.ended_at < began_at;
	calls_end(&queue->changes, result);
	check_call("set_mode", handle->client, queue, result, began_at);
	CHECK(result != 0 || !is_alone || !is_alive(queue) ||
		      (queue->info.mode == mode && queue->info.expiry_us == expiry_us),
	      "counters", "queue %td did not take its new mode", queue - world.queues);
}

void
query(struct handle *handle)
{
	const struct fifo *queue = handle->queue;
	const struct wharf_queue_info before = queue->info;
	struct wharf_queue_info info = {.size = sizeof(info)};
	moment_t began_at = next_moment();
	int result = BLOCKING(handle->client, wharf_queue_query(handle->api, &info));

	check_call("query", handle->client, queue, result, began_at);
	if (result != 0)
		return;
	CHECK(info.max_bytes == queue->options.max_bytes && info.depth == queue->options.depth,
	      "identity", "handle %td has reached another queue", handle - world.handles);
	CHECK(info.enqueued >= before.enqueued && info.dequeued >= before.dequeued &&
		      (!is_alive(queue) || (info.enqueued <= queue->info.enqueued &&
					    info.dequeued <= queue->info.dequeued)),
	      "counters", "a client and the owner differ over queue %td", queue - world.queues);
}

void
ask_alive(struct client *client)
{
	struct wharf_queue *apis[MAX_HANDLES];
	const struct fifo *queues[MAX_HANDLES];
	uint8_t alive[MAX_HANDLES];
	moment_t began_at = next_moment();
	uint32_t count = 0;
	int result;

	ARRAY_EACH(handle, world.handles, world.handle_count) {
		if (handle->client == client && handle->api != NULL) {
			queues[count] = handle->queue;
			apis[count++] = handle->api;
		}
	}
	if (count == 0)
		return;
	result = BLOCKING(client, wharf_queue_check_alive(apis, count, alive));
	/* With none alive, it may have known without asking. */
	if (result != 0)
		check_call("alive", client, NULL, result, began_at);
	for (uint32_t i = 0; result >= 0 && i < count; i++)
		CHECK(alive[i] ? was_alive_since(queues[i], began_at) : !is_alive(queues[i]),
		      "identity", "queue %td is wrongly said to be %s", queues[i] - world.queues,
		      alive[i] ? "alive" : "gone");
}
