/* Atomics on this host's own memory, through a rail from a queue to itself. */
#include "verbs/verbs.h"

#include <stdlib.h>

#include <wharf/region.h>

#include "base/clock.h"

/* It crosses no link, and takes microseconds. */
#define DONE_WITHIN SECOND
/* Failing holds the loop up, so for this long after it the next ones fail at once. */
#define RETRY_AFTER SECOND

struct loopback {
	struct rail *lender;
	struct rail *borrower;
	struct pin *pin;
	uint64_t old;
};

static const struct mover_ops *const ops = &wf_verbs_mover_ops;

void
wf_verbs_loopback_close(struct verbs_queue *queue)
{
	struct loopback *loopback = queue->loopback;

	if (loopback == NULL)
		return;
	if (loopback->borrower != NULL)
		ops->close_rail(loopback->borrower);
	if (loopback->lender != NULL)
		ops->close_rail(loopback->lender);
	if (loopback->pin != NULL)
		ops->unpin(&queue->link->link, loopback->pin);
	free(loopback);
	queue->loopback = NULL;
}

static bool
open_loopback(struct verbs_queue *queue)
{
	struct loopback *loopback = calloc(1, sizeof(*loopback));
	struct rail_card borrowers;
	struct rail_card lenders;
	struct route route;

	if (loopback == NULL)
		return false;
	queue->loopback = loopback;
	wf_verbs_route_to(&queue->queue, &queue->queue.address, &route);
	loopback->lender = ops->open_rail(&queue->queue, WHARF_ACCESS_ATOMIC, &lenders);
	loopback->borrower = ops->open_rail(&queue->queue, 0, &borrowers);
	return loopback->lender != NULL && loopback->borrower != NULL &&
	       ops->join_rail(loopback->lender, &route, &borrowers) &&
	       ops->join_rail(loopback->borrower, &route, &lenders) &&
	       ops->pin(&queue->link->link, &loopback->old, sizeof(loopback->old), true,
			&loopback->pin) == 0;
}

static bool
perform(struct loopback *loopback, struct move move)
{
	uint64_t deadline = wf_clock_ns() + DONE_WITHIN;
	struct tally tally = {0};
	bool is_late = false;

	move.local = &loopback->old;
	move.pin = loopback->pin;
	ops->post(loopback->borrower, &move, 1);
	/* It looks once more after the deadline, in case this process was stopped. */
	for (unsigned int round = 0;
	     tally.done == 0 && tally.status == WHARF_STATUS_OK && !is_late;) {
		wf_thread_wait(round++);
		is_late = wf_clock_ns() >= deadline;
		tally = ops->collect(loopback->borrower);
	}
	return tally.done == 1;
}

static enum wharf_effect
give_up(struct verbs_queue *queue, enum wharf_effect effect)
{
	wf_verbs_loopback_close(queue);
	queue->loopback_at = wf_clock_ns() + RETRY_AFTER;
	return effect;
}

enum wharf_effect
wf_verbs_apply(struct queue *base, const struct move *move, uint64_t *old)
{
	struct verbs_queue *queue = wf_verbs_queue(base);
	struct move ours = *move;
	struct window *window;
	bool done;

	if (queue->loopback == NULL && wf_clock_ns() < queue->loopback_at)
		return WHARF_EFFECT_NONE;
	if ((queue->loopback == NULL && !open_loopback(queue)) ||
	    ops->open_window(queue->loopback->lender, move->pin, move->local, move->length,
			     WHARF_ACCESS_ATOMIC, &window) < 0)
		return give_up(queue, WHARF_EFFECT_NONE);
	ours.remote = *window;
	done = perform(queue->loopback, ours);
	ops->close_window(queue->loopback->lender, window);
	*old = queue->loopback->old;
	return done ? WHARF_EFFECT_DONE : give_up(queue, WHARF_EFFECT_UNKNOWN);
}
