/*
 * A peer is watched while the program asks for that, or has a receive directed at it. One of
 * the circuits to its loop then stays alive, and the watch fails when that ends.
 */
#ifndef WHARF_CORE_PEER_WATCH_H
#define WHARF_CORE_PEER_WATCH_H

#include "core/circuit/circuit.h"
#include "core/endpoint.h"

/* Takes a chain that is directed at one peer. False if that has gone, or there is no memory. */
bool wf_watch_add_receives(struct request *first);
void wf_watch_emptied(struct wharf_loop *loop, struct list *receives);
/* Cancels the endpoint's receives that are directed at the peer. Returns how many. */
int wf_watch_cancel(struct peer *peer, const struct wharf_endpoint *endpoint);
/* The peer is leaving the address table. */
void wf_watch_forget(struct wharf_loop *loop, struct peer *peer);
void wf_watches_fail(struct circuit *circuit, enum wharf_status status);

static inline void
wf_watch_remove_receive(struct request *receive)
{
	struct list *neighbour = receive->work.watch_link.next;

	wf_list_remove(&receive->work.watch_link);
	if (wf_list_empty(neighbour))
		wf_watch_emptied(receive->work.endpoint->loop, neighbour);
}

#endif
