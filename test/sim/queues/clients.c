/* Opens, polls and closes clients, and attaches and detaches their handles. */
#include "world.h"

/* How long wharf_queue_client_close() waits for the owner. */
#define CLOSE_PATIENCE_NS (5 * SECOND)

struct client *
client_open(struct node *node, uint32_t depth)
{
	struct client *client = &world.clients[world.client_count++];
	const struct wharf_queue_client_options options = {.size = sizeof(options), .depth = depth};

	trace("client %td opens on node %td, with depth %u", client - world.clients,
	      node - world.nodes, depth);
	*client = (struct client){.node = node, .depth = depth, .interrupt_ns = NEVER};
	MUST(wharf_queue_client_open(node->loop, "198.18.0.1:" RTE_STR(OWNER_PORT), &options,
				     &client->api));
	world.coverage->local_clients += node == world.nodes;
	return client;
}

/* Its claims may come back from now on. Its buffers are Wharf's until the call has returned. */
static void
handle_leave(struct handle *handle)
{
	handle->api = NULL;
	claims_leave(handle);
}

static void
handle_forget(struct handle *handle, int result)
{
	handle->is_forgotten = true;
	handle->has_all_commits_in = result == 0;
	for (enum side side = 0; side < SIDES; side++)
		for (struct request *each = handle->last[side]; each != NULL; each = each->previous)
			if (is_pending(each))
				abandon(each);
}

void
client_close(struct client *client)
{
	struct wharf_queue_client *api = client->api;
	uint64_t began_ns = now_ns();
	int result;

	trace("client %td closes", client - world.clients);
	client->api = NULL;
	ARRAY_EACH(handle, world.handles, world.handle_count)
		if (handle->client == client && handle->api != NULL)
			handle_leave(handle);
	result = BLOCKING(client, wharf_queue_client_close(api));
	trace("client %td has closed: %d", client - world.clients, result);
	CHECK(result == 0 || (result == -ECONNRESET &&
			      (is_doubted(client, 0) || now_ns() - began_ns >= CLOSE_PATIENCE_NS)),
	      "cause", "closing client %td gave %d: %s", client - world.clients, result,
	      wharf_error());
	ARRAY_EACH(handle, world.handles, world.handle_count)
		if (handle->client == client && !handle->is_forgotten)
			handle_forget(handle, result);
	claims_confirm(client, NULL, next_moment(), result == 0);
}

void
detach(struct handle *handle)
{
	struct client *client = handle->client;
	struct wharf_queue *api = handle->api;
	int result;

	trace("handle %td detaches", handle - world.handles);
	handle_leave(handle);
	result = BLOCKING(client, wharf_queue_detach(api));
	trace("handle %td has detached: %d", handle - world.handles, result);
	CHECK(result == 0 || (result == -ECONNRESET && is_doubted(client, handle->attached_at)),
	      "cause", "detaching handle %td gave %d: %s", handle - world.handles, result,
	      wharf_error());
	handle_forget(handle, result);
	claims_confirm(client, handle, next_moment(), result == 0);
}

bool
client_poll(struct client *client)
{
	struct wharf_queue_completion completions[16];
	int count =
		wharf_queue_client_poll(client->api, completions, between(1, RTE_DIM(completions)));
	bool is_busy = count > 0;

	MUST(count);
	ARRAY_EACH(completion, completions, count) {
		if (completion->op >= WHARF_QUEUE_OP_NOT_EMPTY)
			event_check(completion->context, completion);
		else
			judge(completion->context, completion);
	}
	ARRAY_EACH(handle, world.handles, world.handle_count) {
		if (handle->client != client || handle->api == NULL)
			continue;
		if (count == 0)
			events_note_dry(handle);
		is_busy |= react(handle);
	}
	return is_busy;
}

/* How many queues have had the name since then, and the last of them. */
static uint32_t
bearers(const struct name *name, moment_t since, struct fifo **last)
{
	uint32_t count = 0;

	ARRAY_EACH(queue, world.queues, world.queue_count) {
		if (queue->name == name && was_alive_since(queue, since)) {
			*last = queue;
			count++;
		}
	}
	return count;
}

static void
check_refusal(struct client *client, const struct name *name, int result, bool has_token,
	      moment_t began_at)
{
	struct fifo *queue;

	if (result == -ENOENT)
		CHECK(name->queue == NULL || name->queue->born_at > began_at, "cause",
		      "name %td was not found, and had a queue", name - world.names);
	else if (result == -EACCES)
		CHECK(!has_token && bearers(name, began_at, &queue) > 0, "cause",
		      "the token of name %td was refused", name - world.names);
	else
		check_call("attach", client, NULL, result, began_at);
	world.coverage->errors[-result] += result == -ENOENT || result == -EACCES;
}

struct handle *
attach(struct client *client, struct name *name, uint64_t timeout_us, bool has_token)
{
	struct handle *handle = &world.handles[world.handle_count++];
	const struct wharf_queue_attach_options options = {
		.size = sizeof(options),
		.context = handle,
		.token = has_token ? name->token : "a wrong token",
		.timeout_us = timeout_us,
	};
	moment_t began_at = next_moment();
	uint64_t began_ns = now_ns();
	struct wharf_queue *api;
	uint32_t candidates;
	int result;

	trace("client %td attaches handle %td to name %td, waiting %" PRIu64 " us",
	      client - world.clients, handle - world.handles, name - world.names, timeout_us);
	*handle = (struct handle){
		.client = client, .reacts = SIDES, .refused = 1, .attached_at = began_at};
	result = BLOCKING(client, wharf_queue_attach(client->api, name->text, &options, &api));
	CHECK(result != -ENOENT || now_ns() - began_ns >= timeout_us * MICROSECOND, "timeout",
	      "attaching handle %td gave up early", handle - world.handles);
	if (result < 0) {
		check_refusal(client, name, result, has_token || name->token == NULL, began_at);
		return NULL;
	}
	CHECK(has_token || name->token == NULL, "access", "a wrong token was accepted");
	candidates = bearers(name, began_at, &handle->queue);
	CHECK(candidates > 0, "identity", "name %td was found, and had no queue",
	      name - world.names);
	handle->api = api;
	check_call("attach", client, NULL, result, began_at);
	/* The name changed hands meanwhile, so the model cannot tell which queue this is. */
	if (candidates > 1) {
		detach(handle);
		return NULL;
	}
	trace("handle %td has queue %td", handle - world.handles, handle->queue - world.queues);
	return handle;
}
