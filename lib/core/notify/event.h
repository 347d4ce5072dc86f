/* A loop's events. */
#ifndef WHARF_CORE_NOTIFY_EVENT_H
#define WHARF_CORE_NOTIFY_EVENT_H

#include <wharf/event.h>

#include "base/list.h"
#include "base/thread.h"

struct events {
	struct lock lock; /* Taken last of all. */
	struct list unread;
	uint32_t count[2]; /* By whether they are the device's. */
	uint64_t dropped;
};

void wf_events_init(struct events *events);
void wf_events_free(struct events *events);

/* Queues a copy. Any thread may, with any lock held, while the loop is open. */
void wf_event_raise(struct wharf_loop *loop, const struct wharf_event *event);

/* Drops the unread events that name an endpoint, which is closing. */
void wf_events_forget(struct wharf_loop *loop, const struct wharf_endpoint *endpoint);

#endif
