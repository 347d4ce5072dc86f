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

/* An endpoint's own. The same lock guards them. */
struct unread_events {
	struct list list;
	uint32_t count;
	/* The runner's alone: room for the outcome of a call, and for a connection's end. */
	struct unread *spares[2];
};

void wf_events_init(struct wharf_loop *loop);
void wf_events_free(struct wharf_loop *loop);

/*
 * Queues a copy, or is false if it had to drop it. Any thread may, with any lock held, while the
 * loop is open.
 */
bool wf_event_raise(struct wharf_loop *loop, const struct wharf_event *event);

/* The same for an endpoint's own, of which the newest are dropped. */
bool wf_event_keep(struct wharf_loop *loop, struct unread_events *kept,
		   const struct wharf_event *event);
int wf_event_take_kept(struct wharf_loop *loop, struct unread_events *kept,
		       struct wharf_event *event);
/* Before a call or an answer to one, so that its outcome and its end cannot be dropped. */
bool wf_events_reserve(struct unread_events *kept);
void wf_events_free_kept(struct unread_events *kept);

/* Drops the unread events that name an endpoint, which is closing. */
void wf_events_forget(struct wharf_loop *loop, const struct wharf_endpoint *endpoint);

#endif
