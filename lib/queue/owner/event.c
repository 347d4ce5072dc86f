/* Subscriptions. Only its own client's records arm one, so an idle client is told at most once. */
#include "queue/owner/owner.h"

static enum letter_event
event_of(const struct subscription *subscription)
{
	return (enum letter_event)(subscription - subscription->handle->subscriptions);
}

static void
tell(struct subscription *subscription, enum letter_result result)
{
	const struct handle *handle = subscription->handle;

	wf_list_remove(&subscription->link);
	wf_session_tell(handle->session, TELL_EVENT, handle->index, result, event_of(subscription),
			0);
}

void
wf_subscription_arm(struct subscription *subscription, enum wharf_queue_subscription kind)
{
	struct fifo *fifo = subscription->handle->fifo;

	if (subscription->kind != kind)
		return;
	wf_list_join(&fifo->armed[event_of(subscription)], &subscription->link);
	wf_fifo_mark(fifo);
}

void
wf_subscription_set(struct subscription *subscription, enum wharf_queue_subscription kind)
{
	subscription->kind = kind;
	if (kind == WHARF_QUEUE_SUBSCRIPTION_NONE)
		wf_list_remove(&subscription->link);
	else
		wf_subscription_arm(subscription, kind);
}

void
wf_subscriptions_end(struct handle *handle, enum letter_result result)
{
	for (size_t i = 0; i < EVENTS; i++) {
		if (handle->subscriptions[i].kind != WHARF_QUEUE_SUBSCRIPTION_NONE)
			tell(&handle->subscriptions[i], result);
		handle->subscriptions[i].kind = WHARF_QUEUE_SUBSCRIPTION_NONE;
	}
}

void
wf_events_tell(struct fifo *fifo)
{
	if (fifo->info.entries > 0) {
		LIST_EACH(link, &fifo->armed[EVENT_NOT_EMPTY])
			tell(OWNER(link, struct subscription, link), QUEUE_OK);
	}
	if (wf_list_empty(&fifo->armed[EVENT_NOT_FULL]) || fifo->info.waiting_producers > 0 ||
	    !wf_fifo_has_room(fifo, 0, 0))
		return;
	LIST_EACH(link, &fifo->armed[EVENT_NOT_FULL]) {
		struct subscription *subscription = OWNER(link, struct subscription, link);
		const struct handle *handle = subscription->handle;

		if (wf_fifo_has_room(fifo, handle->wanted_length, handle->wanted_context))
			tell(subscription, QUEUE_OK);
	}
}
