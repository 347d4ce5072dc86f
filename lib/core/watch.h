/*
 * A peer is watched while the program asks for that, or has a receive directed at it. One of
 * the circuits to its loop then stays alive, and the watch fails when that ends.
 */
#ifndef WHARF_CORE_WATCH_H
#define WHARF_CORE_WATCH_H

#include "core/circuit.h"
#include "core/request.h"

/* False if there is no memory. */
bool wf_watch_add_receive(struct request *receive);
void wf_watch_remove_receive(struct request *receive);
/* Cancels the endpoint's receives that are directed at the peer. Returns how many. */
int wf_watch_cancel(struct peer *peer, const struct wharf_endpoint *endpoint);
/* The peer is leaving the address table. */
void wf_watch_forget(struct wharf_loop *loop, struct peer *peer);
void wf_watches_fail(struct circuit *circuit, enum wharf_status status);

#endif
