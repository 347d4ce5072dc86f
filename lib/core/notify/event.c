#include "core/notify/event.h"

#include "base/error.h"
#include "base/sized.h"
#include "core/loop.h"

struct unread {
	struct list link;
	struct wharf_event event;
};

void
wf_events_init(struct events *events)
{
	wf_list_init(&events->unread);
}

void
wf_events_free(struct events *events)
{
	LIST_EACH(link, &events->unread)
		free(OWNER(link, struct unread, link));
}

void
wf_event_raise(struct wharf_loop *loop, const struct wharf_event *event)
{
	struct events *events = &loop->events;
	struct unread *unread = malloc(sizeof(*unread));

	wf_lock(&events->lock);
	if (unread == NULL) {
		events->dropped++;
	} else {
		unread->event = *event;
		wf_list_insert_before(&events->unread, &unread->link);
	}
	wf_unlock(&events->lock);
}

void
wf_events_forget(struct wharf_loop *loop, const struct wharf_endpoint *endpoint)
{
	struct events *events = &loop->events;

	wf_lock(&events->lock);
	LIST_EACH(link, &events->unread) {
		struct unread *unread = OWNER(link, struct unread, link);

		if (unread->event.endpoint == endpoint) {
			wf_list_remove(link);
			free(unread);
		}
	}
	wf_unlock(&events->lock);
}

int
wharf_event_poll(struct wharf_loop *loop, struct wharf_event *event)
{
	struct events *events;
	int taken = 0;

	WF_REQUIRE(loop);
	WF_REQUIRE(event);
	events = &loop->events;
	wharf_loop_poll(loop);
	wf_lock(&events->lock);
	if (!wf_list_empty(&events->unread)) {
		struct unread *unread = LIST_FRONT(&events->unread, struct unread, link);

		taken = wf_sized_out(event, &unread->event, sizeof(*event)) < 0 ? -EINVAL : 1;
		if (taken > 0) {
			wf_list_remove(&unread->link);
			free(unread);
		}
	}
	wf_unlock(&events->lock);
	return taken;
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
		[WHARF_EVENT_QUEUE_ERROR] = "queue error",
		[WHARF_EVENT_GROUP_ERROR] = "group error",
		[WHARF_EVENT_SUSPENDED] = "suspended",
		[WHARF_EVENT_WATERMARK] = "watermark",
		[WHARF_EVENT_CALL] = "call",
		[WHARF_EVENT_CONNECTED] = "connected",
		[WHARF_EVENT_REJECTED] = "rejected",
		[WHARF_EVENT_DISCONNECTED] = "disconnected",
	};

	return (size_t)kind < RTE_DIM(names) && names[kind] != NULL ? names[kind] : "unknown";
}
