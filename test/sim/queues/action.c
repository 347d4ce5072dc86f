/* Draws the next thing to happen, and does it. */
#include "world.h"

/* The end of a run needs some of each, and actions may be nested. */
#define SPARE 8

/* Evaluates to one of the elements that meet the condition, or NULL. */
#define PICK(item, array, count, condition)                                                        \
	({                                                                                         \
		__typeof__((array) + 0) picked = NULL;                                             \
		uint32_t seen = 0;                                                                 \
		ARRAY_EACH(item, array, count)                                                     \
			if ((condition) && between(0, seen++) == 0)                                \
				picked = (item);                                                   \
		picked;                                                                            \
	})

static bool
is_usable(const struct handle *handle)
{
	return handle->api != NULL && is_free(handle->client);
}

static struct client *
pick_client(void)
{
	return PICK(client, world.clients, world.client_count, is_free(client));
}

/* Seldom one whose queue has gone. */
static struct handle *
pick_handle(void)
{
	bool takes_any = chance(0.1);

	return PICK(handle, world.handles, world.handle_count,
		    is_usable(handle) && (takes_any || is_alive(handle->queue)));
}

/* Now and then the client's next call is interrupted, if it lasts. */
static void
threaten(struct client *client)
{
	if (world.plan.weights[ACTION_CANCEL] != 0 &&
	    chance(client->node->mend_ns != 0 ? 0.8 : 0.1))
		client->interrupt_ns = now_ns() + scaled(1, 4 * world.plan.pace_ns);
}

static void
open_client(void)
{
	struct node *node = ONE_OF(world.nodes, world.node_count);

	if (world.client_count + SPARE < MAX_CLIENTS && node->loop != NULL && !node->is_dying)
		client_open(node, limit(1024, 1, 16));
}

static void
create_queue(struct name *name)
{
	struct client *client = chance(0.3) ? NULL : pick_client();

	if (world.queue_count + SPARE >= MAX_QUEUES)
		return;
	if (client != NULL)
		threaten(client);
	if (client != NULL || (world.owner.api != NULL && !world.owner.is_draining))
		create(client, name, draw_queue_options());
}

static void
attach_handle(void)
{
	struct client *client = pick_client();
	struct name *name = ONE_OF(world.names, world.name_count);
	uint64_t timeout_us = chance(0.5) ? 0 : scaled(1, 100000);
	struct handle *handle;

	if (client == NULL || world.handle_count + SPARE >= MAX_HANDLES)
		return;
	threaten(client);
	handle = attach(client, name, timeout_us, chance(0.95));
	if (handle != NULL && chance(world.plan.reactive_chance))
		handle->reacts = between(PRODUCING, CONSUMING);
}

static void
post_burst(struct handle *handle, enum side side)
{
	uint32_t count = scaled(1, world.plan.longest_burst);
	struct request *first = &world.requests[world.request_count];

	if (handle->reacts != SIDES) {
		handle->backlog += count;
		handle->client->node->is_asleep = false;
		return;
	}
	count = RTE_MIN(count, room_to_post(handle->client));
	for (uint32_t i = 0; i < count; i++)
		draw_request(handle, side);
	post(first, count);
}

/* More small entries than may travel with their requests. */
static void
flood(struct handle *handle)
{
	struct request *first = &world.requests[world.request_count];

	if (handle->reacts != SIDES || room_to_post(handle->client) < MAX_BURST ||
	    world.buffer_bytes > 2 * world.plan.byte_budget)
		return;
	for (uint32_t i = 0; i < MAX_BURST; i++) {
		struct cutting cutting = draw_cutting(PRODUCING);

		make_enqueue(handle, between(7 * KIB, WHARF_QUEUE_SMALL_MAX), cutting)->timeout_us =
			WHARF_FOREVER;
	}
	post(first, MAX_BURST);
}

/* It may have more requests than the client has room for, and on several handles. */
static void
transact_burst(struct handle *handle)
{
	struct client *client = handle->client;
	struct request *first = &world.requests[world.request_count];
	uint32_t count = scaled(1, world.plan.longest_burst);

	if (handle->reacts != SIDES || room_to_post(client) == 0)
		return;
	for (uint32_t i = 0; i < count; i++) {
		struct handle *each = PICK(other, world.handles, world.handle_count,
					   other->client == client && other->api != NULL &&
						   other->reacts == SIDES);

		draw_request(each, between(PRODUCING, CONSUMING));
	}
	/* Nothing else may end its wait. */
	client->interrupt_ns = now_ns() + scaled(world.plan.pace_ns, 100 * world.plan.pace_ns);
	transact(first, count);
}

static void
retry(void)
{
	for (uint32_t left = scaled(1, 16); left > 0; left--) {
		struct entry *entry = PICK(each, world.entries, world.entry_count,
					   each->ticket != 0 && !each->is_being_tried &&
						   is_usable(each->handle) &&
						   room_to_post(each->handle->client) > 0);
		struct request *request;

		if (entry == NULL)
			return;
		request = make_retry(entry);
		request->timeout_us = draw_timeout_us();
		post(request, 1);
	}
}

static void
cancel_one(void)
{
	/* The newest is the likeliest to be on the move. */
	uint32_t count = chance(0.5) ? world.request_count : RTE_MIN(world.request_count, 4u);
	struct request *request = PICK(each, world.requests + world.request_count - count, count,
				       is_pending(each) && is_usable(each->handle));

	if (request != NULL)
		cancel(request);
}

static void
change_subscription(struct handle *handle, enum side side)
{
	const struct subscription *subscription = &handle->subscriptions[side];

	if (subscription->is_ending)
		return;
	if (subscription->kind == WHARF_QUEUE_SUBSCRIPTION_NONE)
		subscribe(handle, side,
			  between(WHARF_QUEUE_SUBSCRIPTION_PULL, WHARF_QUEUE_SUBSCRIPTION_PUSH));
	else if (subscription->kind == WHARF_QUEUE_SUBSCRIPTION_PUSH && subscription->is_roused)
		finish(handle, side);
	else if (chance(0.3))
		subscribe(handle, side, WHARF_QUEUE_SUBSCRIPTION_NONE);
}

/* Its loop goes on running, so requests or answers pile up, and are then taken together. */
static void
nap(struct client *client)
{
	uint64_t until_ns = now_ns() + scaled(world.plan.pace_ns, 30 * world.plan.pace_ns);

	if (chance(0.5))
		client->naps_until_ns = until_ns;
	else if (world.owner.naps_until_ns == 0)
		world.owner.naps_until_ns = until_ns;
}

/*
 * A client gives its connection up while its channel lasts, and retries at once. So the owner may
 * hear of the next connection before it hears that the last one has ended.
 */
static void
lose_patience(const struct node *node)
{
	struct handle *handle = PICK(each, world.handles, world.handle_count,
				     is_usable(each) && each->client->node == node);

	if (handle == NULL)
		return;
	post_burst(handle, PRODUCING);
	handle->client->interrupt_ns = now_ns();
	query(handle);
	/* Its farewell is lost, and its next call is not. */
	MUST(wharf_loop_flush(node->loop));
	mishaps_end(node->mend_ns);
	if (is_free(handle->client))
		client_poll(handle->client);
	retry();
}

static void
strike(enum mishap mishap)
{
	uint64_t timeout_ns = world.plan.timeout_ns;
	struct node *node = &world.nodes[between(mishap != MISHAP_KILL, world.node_count - 1)];
	uint64_t duration_ns = chance(mishap == MISHAP_KILL ? 0.15 : 0.6) ?
				       between(timeout_ns / 2, 2 * timeout_ns) :
				       scaled(MICROSECOND, timeout_ns / 4);

	mishap_strike(node, mishap, duration_ns);
	if (mishap != MISHAP_KILL && chance(0.3))
		lose_patience(node);
}

static void
act_on_handle(enum action action, struct handle *handle)
{
	enum wharf_queue_mode mode =
		chance(0.5) ? WHARF_QUEUE_MODE_OVERWRITE : WHARF_QUEUE_MODE_WAIT;

	switch (action) {
	case ACTION_ENQUEUE:
	case ACTION_DEQUEUE:
		post_burst(handle, action == ACTION_ENQUEUE ? PRODUCING : CONSUMING);
		break;
	case ACTION_SETTLE:
		claims_settle(handle,
			      chance(world.plan.release_chance) ? CLAIM_RELEASED : CLAIM_COMMITTED,
			      0.7);
		break;
	case ACTION_TRANSACT:
		transact_burst(handle);
		break;
	case ACTION_FLOOD:
		flood(handle);
		break;
	case ACTION_SUBSCRIBE:
		if (handle->reacts == SIDES)
			change_subscription(handle, between(PRODUCING, CONSUMING));
		break;
	case ACTION_ASK:
		threaten(handle->client);
		if (chance(0.7))
			query(handle);
		else
			ask_alive(handle->client);
		break;
	case ACTION_NAP:
		nap(handle->client);
		break;
	case ACTION_RESET:
		threaten(handle->client);
		reset(handle);
		break;
	case ACTION_SET_MODE:
		set_mode(handle, mode, draw_expiry_us());
		break;
	case ACTION_DETACH:
		detach(handle);
		break;
	case ACTION_CLOSE:
		client_close(handle->client);
		break;
	default:
		threaten(handle->client);
		if (is_alive(handle->queue) && chance(0.3))
			owner_destroy(handle->queue);
		else
			destroy(handle);
	}
}

static void
perform(enum action action)
{
	struct handle *handle;

	switch (action) {
	case ACTION_RETRY:
		retry();
		break;
	case ACTION_ATTACH:
		attach_handle();
		break;
	case ACTION_CREATE:
		create_queue(ONE_OF(world.names, world.name_count));
		break;
	case ACTION_OPEN:
		open_client();
		break;
	case ACTION_CANCEL:
		cancel_one();
		break;
	case ACTION_CUT:
		strike(between(MISHAP_PARTITION, MISHAP_MUTENESS));
		break;
	case ACTION_KILL:
		strike(MISHAP_KILL);
		break;
	case ACTION_STOP:
		owner_drain();
		break;
	default:
		handle = pick_handle();
		if (handle != NULL)
			act_on_handle(action, handle);
	}
}

/* Makes up for what has been closed, destroyed or cut off. False if nothing is lacking. */
static bool
replenish(void)
{
	struct name *name = PICK(each, world.names, world.name_count, each->queue == NULL);
	struct handle *deaf = PICK(
		each, world.handles, world.handle_count,
		is_usable(each) && is_alive(each->queue) && each->reacts != SIDES &&
			each->subscriptions[each->reacts].kind == WHARF_QUEUE_SUBSCRIPTION_NONE);
	uint32_t clients = 0, handles = 0;

	ARRAY_EACH(client, world.clients, world.client_count)
		clients += client->api != NULL;
	ARRAY_EACH(handle, world.handles, world.handle_count)
		handles += handle->api != NULL && is_alive(handle->queue);
	if (clients < world.plan.client_count)
		open_client();
	if (name != NULL && chance(0.7))
		create_queue(name);
	else if (deaf != NULL)
		change_subscription(deaf, deaf->reacts);
	else if (handles < world.plan.handle_count)
		attach_handle();
	else
		return false;
	return true;
}

static enum action
draw_action(void)
{
	const uint32_t *weights = world.plan.weights;
	enum action action = 0;
	uint32_t total = 0;

	ARRAY_EACH(weight, weights, ACTION_COUNT)
		total += *weight;
	for (uint32_t left = between(0, total - 1); left >= weights[action]; action++)
		left -= weights[action];
	return action;
}

static uint64_t
draw_gap_ns(void)
{
	uint64_t mend_ns = mishaps_end(now_ns());

	/* Mishaps last far longer than requests, so skip ahead, or the run would end inside one. */
	if (mend_ns != NEVER && chance(0.15))
		return between(0, 2 * (mend_ns - now_ns()));
	if (world.owner.api == NULL && chance(0.3))
		return scaled(MILLISECOND, world.plan.timeout_ns);
	return chance(0.3) ? 0 : scaled(world.plan.pace_ns / 8, 2 * world.plan.pace_ns);
}

void
act(void)
{
	world.action_ns = now_ns() + draw_gap_ns();
	tend(now_ns());
	/* Setting up is not counted, or little else would happen in a short run. */
	if (chance(0.8) && replenish() && chance(0.8))
		return;
	world.actions_left -= world.actions_left > 0;
	perform(draw_action());
}
