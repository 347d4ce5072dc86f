/* Peers that were inserted by a host name, and follow it. All of this is for the runner. */
#ifndef WHARF_CORE_PEER_NAME_H
#define WHARF_CORE_PEER_NAME_H

#include "core/loop.h"

/* name.c */

/* Gives the peer that name, in place of any other. False if there is no memory. */
bool wf_name_set(struct wharf_loop *loop, struct peer *peer, const char *text);
void wf_name_forget(struct wharf_loop *loop, struct peer *peer);
/* The loop is closing, and its peers have forgotten their names. */
void wf_names_free(struct wharf_loop *loop);

/* flow/route.c */

/* wf_flow_to(), for a peer that may share its address with another. */
struct flow *wf_route_lookup(struct wharf_endpoint *endpoint, struct peer *peer);
/* The peer has left the address of this flow, which never opened: its requests go after it. */
void wf_route_again(struct flow *flow, struct peer *peer);

/* name_move.c */

/*
 * Takes a peer to another host, with all that is waiting for it. False, and it stays, if there is
 * no memory or it still has a channel. Never from within a circuit's own code.
 */
bool wf_peer_move(struct wharf_loop *loop, struct peer *peer, const struct wharf_address *address);

#endif
