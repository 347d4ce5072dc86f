#include "core/notify/event.h"

#include "base/error.h"
#include "base/sized.h"
#include "core/endpoint.h"
#include "core/loop.h"
#include "core/notify/wait.h"

static const uint32_t most_unread[] = {[EVENTS_OF_DEVICE] = 64, [EVENTS_OF_LOOP] = 1u << 18};

struct unread {
	struct list link;
	enum event_origin origin;
	const struct wharf_endpoint *endpoint;
	size_t length;
	uint8_t bytes[]; /* The event, without the part of its data that is not used. */
};

static bool
is_met(struct interest *interest)
{
	return !wf_list_empty(&interest->waitable->loop->events.unread);
}

static bool
confirm(struct interest *interest)
{
	bool met;

	wf_lock(&interest->waitable->lock);
	met = is_met(interest);
	wf_unlock(&interest->waitable->lock);
	return met;
}

void
wf_events_init(struct wharf_loop *loop)
{
	static const struct waitable_ops ops = {.is_met = is_met, .confirm = confirm};

	wf_waitable_init(&loop->events.waitable, &ops, loop);
	wf_list_init(&loop->events.unread);
}

static void
free_all(struct list *unread)
{
	LIST_EACH(link, unread)
		free(OWNER(link, struct unread, link));
}

void
wf_events_free_kept(struct unread_events *kept)
{
	free_all(&kept->list);
	for (size_t i = 0; i < RTE_DIM(kept->spares); i++)
		free(kept->spares[i]);
}

bool
wf_events_reserve(struct unread_events *kept)
{
	for (size_t i = 0; i < RTE_DIM(kept->spares); i++) {
		if (kept->spares[i] == NULL)
			kept->spares[i] =
				malloc(sizeof(struct unread) + sizeof(struct wharf_event));
		if (kept->spares[i] == NULL)
			return false;
	}
	return true;
}

/* NULL unless it is a connection's event. */
static struct unread *
take_spare(const struct wharf_event *event)
{
	struct unread **spare;
	struct unread *taken;

	if (event->kind < WHARF_EVENT_CONNECTED || event->kind > WHARF_EVENT_DISCONNECTED)
		return NULL;
	spare = &event->endpoint->events.spares[event->kind == WHARF_EVENT_DISCONNECTED];
	taken = *spare;
	*spare = NULL;
	return taken;
}

void
wf_events_free(struct wharf_loop *loop)
{
	free_all(&loop->events.unread);
	wf_waitable_free(&loop->events.waitable);
}

static void
discard(struct events *events, struct unread *unread)
{
	events->count[unread->origin]--;
	wf_list_remove(&unread->link);
	free(unread);
	wf_descriptor_set(&events->waitable.descriptor, !wf_list_empty(&events->unread));
}

static void
drop_oldest(struct events *events, enum event_origin origin)
{
	struct list *link = events->unread.next;

	while (OWNER(link, struct unread, link)->origin != origin)
		link = link->next;
	discard(events, OWNER(link, struct unread, link));
	events->dropped++;
}

/* NULL, and counted as dropped, if there is no memory. */
static struct unread *
copy(struct wharf_loop *loop, const struct wharf_event *event)
{
	enum event_origin origin =
		event->kind <= WHARF_EVENT_RESET_DONE ? EVENTS_OF_DEVICE : EVENTS_OF_LOOP;
	size_t length = offsetof(struct wharf_event, data) + event->data_length;
	struct unread *unread = take_spare(event);

	if (unread == NULL)
		unread = malloc(sizeof(*unread) + length);
	if (unread == NULL) {
		loop->events.dropped++;
		return NULL;
	}
	*unread = (struct unread){.origin = origin, .endpoint = event->endpoint, .length = length};
	memcpy(unread->bytes, event, length);
	/* Only the runner raises events that have a status. */
	if (event->status != WHARF_STATUS_OK)
		memcpy(unread->bytes + offsetof(struct wharf_event, cause),
		       &(uint32_t){wf_loop_cause(loop, event->status, event->cause)},
		       sizeof(event->cause));
	return unread;
}

bool
wf_event_raise(struct wharf_loop *loop, const struct wharf_event *event)
{
	struct unread *unread = copy(loop, event);
	struct events *events = &loop->events;

	if (unread == NULL)
		return false;
	wf_lock(&events->waitable.lock);
	if (events->count[unread->origin] == most_unread[unread->origin])
		drop_oldest(events, unread->origin);
	events->count[unread->origin]++;
	wf_list_insert_before(&events->unread, &unread->link);
	wf_descriptor_set(&events->waitable.descriptor, true);
	wf_waitable_tell_locked(&events->waitable);
	wf_unlock(&events->waitable.lock);
	return true;
}

void
wf_events_forget(struct wharf_loop *loop, const struct wharf_endpoint *endpoint)
{
	struct events *events = &loop->events;

	wf_lock(&events->waitable.lock);
	LIST_EACH(link, &events->unread) {
		struct unread *unread = OWNER(link, struct unread, link);

		/* A closing loop drops them all, or it would go through them for each endpoint. */
		if (unread->endpoint == endpoint || loop->closing)
			discard(events, unread);
	}
	wf_unlock(&events->waitable.lock);
}

static int
take(struct wharf_loop *loop, struct wharf_event *event, struct rest *rest)
{
	struct events *events = &loop->events;
	int taken = 0;

	wf_loop_attend(loop, rest);
	wf_lock(&events->waitable.lock);
	if (!wf_list_empty(&events->unread)) {
		struct unread *unread = LIST_FRONT(&events->unread, struct unread, link);

		wf_sized_out(event, unread->bytes, unread->length);
		discard(events, unread);
		taken = 1;
	}
	wf_unlock(&events->waitable.lock);
	return taken;
}

/* So that a wrong size shows at the first call, and not at the first event. */
static int
clear(struct wharf_event *event)
{
	return wf_sized_out(event, &(size_t){0}, sizeof(size_t));
}

bool
wf_event_keep(struct wharf_loop *loop, struct unread_events *kept, const struct wharf_event *event)
{
	struct unread *unread = copy(loop, event);
	bool has_room;

	if (unread == NULL)
		return false;
	wf_lock(&loop->events.waitable.lock);
	has_room = kept->count < most_unread[EVENTS_OF_LOOP];
	if (has_room) {
		kept->count++;
		wf_list_insert_before(&kept->list, &unread->link);
	} else {
		loop->events.dropped++;
		free(unread);
	}
	wf_unlock(&loop->events.waitable.lock);
	return has_room;
}

int
wf_event_take_kept(struct wharf_loop *loop, struct unread_events *kept, struct wharf_event *event)
{
	struct unread *unread = NULL;

	if (clear(event) < 0)
		return -EINVAL;
	wf_lock(&loop->events.waitable.lock);
	if (kept->count > 0) {
		unread = LIST_FRONT(&kept->list, struct unread, link);
		wf_list_remove(&unread->link);
		kept->count--;
	}
	wf_unlock(&loop->events.waitable.lock);
	if (unread == NULL)
		return 0;
	wf_sized_out(event, unread->bytes, unread->length);
	free(unread);
	return 1;
}

int
wharf_event_poll(struct wharf_loop *loop, struct wharf_event *event)
{
	WF_REQUIRE(loop);
	WF_REQUIRE(event);
	return clear(event) < 0 ? -EINVAL : take(loop, event, &(struct rest){0});
}

struct event_wait {
	struct waitable_wait base;
	struct wharf_event *event;
};

static int
attempt(struct wait *wait, struct rest *rest)
{
	const struct event_wait *ours = OWNER(wait, struct event_wait, base.wait);

	return take(ours->base.interest.waitable->loop, ours->event, rest);
}

int
wharf_event_wait(struct wharf_loop *loop, struct wharf_event *event, uint64_t timeout_us)
{
	struct event_wait wait = {
		.base.wait.attempt = attempt,
		.base.wait.timed_out =
			"no event came before the timeout: wait again, or for longer",
		.event = event,
	};

	WF_REQUIRE(loop);
	WF_REQUIRE(event);
	wait.base.interest.waitable = &loop->events.waitable;
	return clear(event) < 0 ? -EINVAL : wf_wait_for_waitable(&wait.base, timeout_us);
}

int
wharf_event_arm(struct wharf_loop *loop)
{
	bool has_event;

	WF_REQUIRE(loop);
	wf_lock(&loop->events.waitable.lock);
	has_event = !wf_list_empty(&loop->events.unread);
	wf_unlock(&loop->events.waitable.lock);
	if (!has_event)
		wf_loop_leave(loop);
	return has_event;
}

int
wharf_event_fd(struct wharf_loop *loop)
{
	WF_REQUIRE(loop);
	return wf_descriptor_get(&loop->events.waitable.descriptor, &loop->events.waitable.lock);
}

int
wharf_event_interrupt(struct wharf_loop *loop)
{
	WF_REQUIRE(loop);
	wf_waiters_interrupt(&loop->events.waitable.waiters);
	return 0;
}

const char *
wharf_event_name(enum wharf_event_kind kind)
{
	static const char *const names[] = {
		[WHARF_EVENT_PORT_UP] = "port up",
		[WHARF_EVENT_PORT_DOWN] = "port down",
		[WHARF_EVENT_DEVICE_FAILED] = "device failed",
		[WHARF_EVENT_ADDRESS_CHANGED] = "address changed",
		[WHARF_EVENT_RESET_BEGUN] = "reset begun",
		[WHARF_EVENT_RESET_DONE] = "reset done",
		[WHARF_EVENT_PEER_LOST] = "peer lost",
		[WHARF_EVENT_ENDPOINT_ERROR] = "endpoint error",
		[WHARF_EVENT_RECEIVE_QUEUE_ERROR] = "receive queue error",
		[WHARF_EVENT_GROUP_ERROR] = "group error",
		[WHARF_EVENT_SUSPENDED] = "suspended",
		[WHARF_EVENT_WATERMARK] = "watermark",
		[WHARF_EVENT_CALL] = "call",
		[WHARF_EVENT_CONNECTED] = "connected",
		[WHARF_EVENT_REJECTED] = "rejected",
		[WHARF_EVENT_DISCONNECTED] = "disconnected",
		[WHARF_EVENT_PIN_LIMIT] = "pin limit",
	};

	return (size_t)kind < RTE_DIM(names) && names[kind] != NULL ? names[kind] : "unknown";
}
