/*
 * Congestion control cannot see one packet to each of a thousand peers, but their answers fill
 * this loop's queue, and so do their own packets if they are doing the same. So a turn wakes only
 * a few quiet channels, and fewer while it is behind. They go in random order, since programs all
 * go through their peers in the same one.
 */
#ifndef WHARF_CORE_PROGRESS_FANOUT_H
#define WHARF_CORE_PROGRESS_FANOUT_H

#include "core/circuit/circuit.h"

/* A peer that was heard within this time is being answered, not woken. */
#define FANOUT_QUIET (100 * MICROSECOND)

bool wf_fanout_defer(struct circuit *circuit);
bool wf_fanout_release(struct wharf_loop *loop);

/* Whether a ready circuit must wait for the end of a turn, which will make it ready again. */
static inline bool
wf_fanout_defers(struct circuit *circuit)
{
	return unlikely(circuit->loop->now - circuit->channel.quiet_since > FANOUT_QUIET) &&
	       wf_fanout_defer(circuit);
}

/* Ends a turn. Returns whether it made any circuit ready. */
static inline bool
wf_fanout_turn(struct wharf_loop *loop)
{
	loop->fanout.woke = false;
	return unlikely(loop->fanout.waiting.count > 0) && wf_fanout_release(loop);
}

#endif
