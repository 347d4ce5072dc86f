/* The model of subscriptions, and the handles that act on events alone. */
#include "world.h"

static const enum wharf_queue_op event_ops[SIDES] = {WHARF_QUEUE_OP_NOT_FULL,
						     WHARF_QUEUE_OP_NOT_EMPTY};
static const char *const event_names[SIDES] = {"not full", "not empty"};

/* A handle changes its subscription only by way of none, so that each event is of a known one. */
void
subscribe(struct handle *handle, enum side side, enum wharf_queue_subscription kind)
{
	struct subscription *subscription = &handle->subscriptions[side];
	moment_t began_at = next_moment();
	int result;

	trace("handle %td subscribes to %s: %u", handle - world.handles, event_names[side], kind);
	result =
		BLOCKING(handle->client, wharf_queue_subscribe(handle->api, event_ops[side], kind));
	check_call("subscribe", handle->client, handle->queue, result, began_at);
	if (result == -EINTR || result == -EAGAIN)
		return;
	if (kind == WHARF_QUEUE_SUBSCRIPTION_NONE) {
		subscription->is_ending = true;
	} else {
		*subscription = (struct subscription){
			.kind = kind,
			.is_ending = result != 0,
			.is_armed = true,
			.earned =
				1 +
				(kind == WHARF_QUEUE_SUBSCRIPTION_PULL ? handle->pending[side] : 0),
			.began_at = began_at,
			.earned_at = began_at,
		};
	}
}

void
finish(struct handle *handle, enum side side)
{
	struct subscription *subscription = &handle->subscriptions[side];

	trace("handle %td finishes %s", handle - world.handles, event_names[side]);
	MUST(wharf_queue_finish_event(handle->api, event_ops[side]));
	subscription->is_roused = false;
	subscription->is_armed = true;
	subscription->earned++;
	subscription->earned_at = next_moment();
	handle->client->node->is_asleep = false;
	world.stirred_ns = now_ns();
}

void
event_check(struct handle *handle, const struct wharf_queue_completion *event)
{
	enum side side = event->op == WHARF_QUEUE_OP_NOT_FULL ? PRODUCING : CONSUMING;
	struct subscription *subscription = &handle->subscriptions[side];
	const struct fifo *queue = handle->queue;
	ptrdiff_t id = handle - world.handles;

	trace("handle %td hears %s, error %d", id, event_names[side], event->error);
	digest(id << 8 | event->op);
	world.stirred_ns = now_ns();
	CHECK(handle->api != NULL && event->queue == handle->api &&
		      subscription->kind != WHARF_QUEUE_SUBSCRIPTION_NONE,
	      "event", "handle %td heard %s with no subscription", id, event_names[side]);
	if (event->error != 0) {
		CHECK(trouble_explains(handle->client, queue, event->error, subscription->began_at),
		      "cause", "a subscription of handle %td ended with %d", id, event->error);
		*subscription = (struct subscription){0};
		world.coverage->last_events++;
		return;
	}
	CHECK(subscription->earned > 0, "event", "handle %td heard %s again, and had not earned it",
	      id, event_names[side]);
	CHECK((side == PRODUCING ? queue->roomy_at : queue->stocked_at) > subscription->earned_at,
	      "event", "handle %td heard %s, which was not so", id, event_names[side]);
	CHECK(queue->changed_at > subscription->refused_at, "event",
	      "handle %td heard \"not full\", with no room for what it was refused", id);
	/* Only requests that the owner answered after this event can earn the next. */
	subscription->earned =
		RTE_MIN(subscription->earned - 1, handle->pending[side] + handle->transacted[side]);
	subscription->is_armed = false;
	subscription->is_roused = true;
	subscription->ration = between(1, 4);
	subscription->event_at = next_moment();
	world.coverage->events[side][subscription->kind]++;
}

void
events_note_post(const struct request *request)
{
	struct subscription *subscription = &request->handle->subscriptions[side_of(request)];

	subscription->earned += subscription->kind == WHARF_QUEUE_SUBSCRIPTION_PULL;
	subscription->refused_at = 0;
}

/* A transaction may be answered ahead of an event that was sent before it. */
static bool
was_refused_for_bytes(const struct request *request)
{
	const struct handle *handle = request->handle;
	const struct wharf_queue_info *info = &handle->queue->info;

	return request == handle->last[PRODUCING] && request->completion.error == -EAGAIN &&
	       !request->is_transacted && handle->pending[PRODUCING] == 0 &&
	       info->mode == WHARF_QUEUE_MODE_WAIT &&
	       info->bytes + request->entry->length > info->max_bytes;
}

void
events_note_end(const struct request *request)
{
	struct handle *handle = request->handle;
	enum side side = side_of(request);
	struct subscription *subscription = &handle->subscriptions[side];
	moment_t met_at = side == PRODUCING ? handle->queue->full_at : handle->queue->empty_at;
	int error = request->completion.error;

	handle->transacted[side] += request->is_transacted;
	if (request->posted_at < RTE_MAX(subscription->began_at, subscription->event_at))
		return;
	if (was_refused_for_bytes(request))
		subscription->refused_at = request->posted_at;
	if (error == -EAGAIN || is_connection_error(error) || error == -EIDRM)
		subscription->ration = 0;
	if (subscription->kind != WHARF_QUEUE_SUBSCRIPTION_PULL)
		return;
	if (met_at < request->posted_at && subscription->earned > 0)
		subscription->earned--;
	subscription->is_armed |= error == -EAGAIN;
	subscription->is_roused &= subscription->ration > 0;
}

void
events_note_dry(struct handle *handle)
{
	for (enum side side = 0; side < SIDES; side++) {
		handle->transacted[side] = 0;
		if (handle->subscriptions[side].is_ending)
			handle->subscriptions[side] = (struct subscription){0};
	}
}

bool
react(struct handle *handle)
{
	enum side side = handle->reacts;
	struct subscription *subscription;

	if (side == SIDES)
		return false;
	subscription = &handle->subscriptions[side];
	if (!subscription->is_roused || subscription->is_ending || handle->pending[side] > 0 ||
	    (side == PRODUCING && handle->backlog == 0) || room_to_post(handle->client) == 0)
		return false;
	if (subscription->kind == WHARF_QUEUE_SUBSCRIPTION_PUSH && subscription->ration-- == 0) {
		finish(handle, side);
		return true;
	}
	handle->backlog -= side == PRODUCING;
	post(draw_request(handle, side), 1);
	world.coverage->reactions[side]++;
	return true;
}
