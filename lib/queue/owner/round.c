/* One round: completions in, then all that follows from them. */
#include "queue/owner/memory.h"

#include <time.h>

void
wf_round_begin(struct wharf_queue_owner *owner)
{
	struct timespec real;

	clock_gettime(CLOCK_REALTIME, &real);
	owner->real_ns = real.tv_sec * SECOND + real.tv_nsec;
	owner->now = RTE_MAX(wharf_loop_now(owner->loop), owner->now);
}

void
wf_round_take(struct wharf_queue_owner *owner, const struct wharf_completion *completion)
{
	switch (completion->op) {
	case WHARF_OP_SEND:
	case WHARF_OP_RECEIVE:
		wf_session_take(completion);
		break;
	case WHARF_OP_READ:
	case WHARF_OP_WRITE:
		wf_chunk_take(completion);
		break;
	case WHARF_OP_EVENT:
		if (completion->endpoint >= DOOR_FIRST_ID)
			wf_sessions_admit(owner, completion->endpoint - DOOR_FIRST_ID);
		else
			wf_session_hear(owner, completion->endpoint);
		break;
	default:
		break;
	}
}

/* They go first, the one that has waited longest at the front. */
static void
mark_starved(struct wharf_queue_owner *owner)
{
	for (struct list *link = owner->starved.previous; link != &owner->starved;
	     link = link->previous) {
		struct fifo *fifo = OWNER(link, struct fifo, starved_link);

		wf_list_remove(&fifo->marked_link);
		wf_list_insert_before(owner->marked_fifos.next, &fifo->marked_link);
	}
	owner->memory.freed = false;
}

/* In this order, a job times out only if it could not be served, and a session sends once. */
static bool
step(struct wharf_queue_owner *owner)
{
	struct heap_link *first = owner->alarms.first;

	if (owner->memory.freed) {
		mark_starved(owner);
		wf_memory_review(owner);
	} else if (!wf_list_empty(&owner->marked_fifos)) {
		wf_fifo_settle(LIST_FRONT(&owner->marked_fifos, struct fifo, marked_link));
	} else if (first != NULL && first->key <= owner->now) {
		struct alarm *alarm = OWNER(first, struct alarm, link);

		wf_heap_remove(&owner->alarms, first);
		alarm->ring(owner, alarm);
	} else if (!wf_list_empty(&owner->marked_sessions)) {
		wf_session_attend(LIST_FRONT(&owner->marked_sessions, struct session, marked_link));
	} else {
		return false;
	}
	return true;
}

bool
wf_round_end(struct wharf_queue_owner *owner)
{
	if (!step(owner))
		return false;
	while (step(owner))
		continue;
	wharf_loop_flush(owner->loop);
	return true;
}
