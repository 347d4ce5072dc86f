/* A loop's events. */
#ifndef WHARF_CORE_NOTIFY_EVENT_H
#define WHARF_CORE_NOTIFY_EVENT_H

#include <wharf/event.h>

/* Queues a copy. Any thread may, with any lock held, while the loop is open. */
void wf_event_raise(struct wharf_loop *loop, const struct wharf_event *event);

/* Drops the unread events that name an endpoint, which is closing. */
void wf_events_forget(struct wharf_loop *loop, const struct wharf_endpoint *endpoint);

#endif
