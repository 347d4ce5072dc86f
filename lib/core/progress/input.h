/* From the driver to the circuits. */
#ifndef WHARF_CORE_PROGRESS_INPUT_H
#define WHARF_CORE_PROGRESS_INPUT_H

#include "base/ring.h"
#include "core/flow/flow.h"

/* Takes one burst from the queue. Returns whether there was work. */
bool wf_input_network(struct wharf_loop *loop);

/* Takes packets that have been received, and releases them. */
void wf_input_mbufs(struct wharf_loop *loop, struct rte_mbuf **mbufs, uint16_t count);

/*
 * Takes sound frames of a packet that is the channel's. Returns the worst verdict. `named` is the
 * flow that the packet has last named, or NULL.
 */
enum verdict wf_input_frames(struct circuit *circuit, const struct packet *packet,
			     struct flow **named);

/* Once a packet has come: a receive that was posted before it was sent must be there. */
static inline void
wf_input_submissions(struct wharf_loop *loop)
{
	/* The ring may wrap. */
	for (int part = 0; part < 2 && unlikely(!wf_ring_looks_empty(loop->submissions)); part++)
		wf_loop_take_submissions(loop);
}

#endif
