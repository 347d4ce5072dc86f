/* A loop's events. */
#ifndef WHARF_CORE_NOTIFY_EVENT_H
#define WHARF_CORE_NOTIFY_EVENT_H

#include <wharf/event.h>

#include "core/notify/waitable.h"

/* Each has its own bound, so that a flapping port does not push out the others. */
enum event_origin {
	EVENTS_OF_DEVICE,
	EVENTS_OF_LOOP,
	EVENT_ORIGINS,
};

struct events {
	struct waitable waitable; /* Its lock guards the rest. */
	struct list unread;
	uint32_t count[EVENT_ORIGINS];
	_Atomic uint64_t dropped;
};

void wf_events_init(struct wharf_loop *loop);
void wf_events_free(struct wharf_loop *loop);

/* Queues a copy. Any thread may, with any lock held, while the loop is open. */
void wf_event_raise(struct wharf_loop *loop, const struct wharf_event *event);

/* Drops the unread events that name an endpoint, which is closing. */
void wf_events_forget(struct wharf_loop *loop, const struct wharf_endpoint *endpoint);

#endif
