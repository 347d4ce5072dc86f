/*
 * A loop's address table gives each remote endpoint a small handle. Inserting
 * sends nothing: the channel is set up by the first request. The table grows as
 * needed, and may change at any time.
 *
 * A sender that the table does not know gets a guest handle, which its
 * completions name and replies can use. A guest is dropped some time after its
 * channel has ended, but not while a message or completion could still name it.
 * Inserting a guest's address keeps it, under the same handle. A handle that was
 * removed or dropped never names another peer.
 *
 * A peer that is inserted by a host name follows it. The name is looked up again,
 * on another thread, when a channel to the peer fails or is closed, and each second
 * while a new one goes unanswered. If the name no longer has the peer's address,
 * and no channel to that is open, the handle moves. Its watch, its receives and
 * the requests that are waiting go with it. Any handle that is at the new address
 * already goes on working too. A loop in virtual time or on a hosted port looks a
 * name up only once.
 */
#ifndef WHARF_PEER_H
#define WHARF_PEER_H

#include <wharf/device.h>

#ifdef __cplusplus
extern "C" {
#endif

/**
 * Adds the endpoint at "[ID@]HOST[:PORT]". An address that is there already keeps its handle, and
 * takes the new context, and the name if HOST is one. Looking that up blocks this thread, and not
 * the loop.
 *
 * Threads: control.
 * Errors: -EINVAL: not an endpoint's address. -EAFNOSUPPORT: the loop cannot reach that kind of
 * address. -ENETUNREACH: nor that one, as it is on loopback or has no link. -ENXIO: no host has
 * that name. -EAGAIN: no name server answered.
 */
WHARF_API int wharf_peer_insert(struct wharf_loop *loop, const char *address, void *context,
				wharf_peer_t *peer);

/**
 * Adds the endpoint at that address, as wharf_peer_insert() does.
 *
 * Threads: control.
 * Errors: -EINVAL, -EAFNOSUPPORT, -ENETUNREACH: as for wharf_peer_insert().
 */
WHARF_API int wharf_peer_insert_address(struct wharf_loop *loop,
					const struct wharf_address *address, void *context,
					wharf_peer_t *peer);

/**
 * Removes a peer. Requests already posted to it go on, but receives that name it are cancelled. An
 * unread event may still have its context.
 *
 * Threads: control.
 * Errors: -ENOENT: no such peer.
 */
WHARF_API int wharf_peer_remove(struct wharf_loop *loop, wharf_peer_t peer);

/**
 * Watches a peer: opens a channel to it and keeps that alive. When the channel ends there is one
 * WHARF_EVENT_PEER_LOST, which ends the watch too.
 *
 * Threads: control.
 * Errors: -ENOENT: no such peer.
 */
WHARF_API int wharf_peer_watch(struct wharf_loop *loop, wharf_peer_t peer);

/**
 * Ends the watch on a peer, if there is one.
 *
 * Threads: control.
 * Errors: -ENOENT: no such peer.
 */
WHARF_API int wharf_peer_unwatch(struct wharf_loop *loop, wharf_peer_t peer);

/**
 * Gives the token that later requests present to an endpoint whose policy needs one. A group's
 * serves for its members too, unless they are given their own.
 *
 * Threads: control.
 * Errors: -ENOENT: no such peer.
 */
WHARF_API int wharf_peer_set_token(struct wharf_loop *loop, wharf_peer_t peer, uint64_t token);

/**
 * Gives the least policy that later requests to the peer travel under, such as that of a region's
 * descriptor. On a weaker channel they fail with WHARF_STATUS_DENIED, and nothing of them leaves. A
 * group's holds for its members too.
 *
 * Threads: control.
 * Errors: -EINVAL: no such policy. -ENOKEY: the device has no key file. -ENOENT: no such peer.
 */
WHARF_API int wharf_peer_set_policy(struct wharf_loop *loop, wharf_peer_t peer,
				    enum wharf_policy policy);

/**
 * Gives the policy of the weakest channel that is open to the peer: plain, signed or encrypted. It
 * is for reports. A message may have come on an earlier channel, so only its endpoint's policy
 * shows how it came.
 *
 * Threads: control.
 * Errors: -ENOTCONN: none is open. -ENOENT: no such peer.
 */
WHARF_API int wharf_peer_policy(struct wharf_loop *loop, wharf_peer_t peer,
				enum wharf_policy *policy);

/**
 * Reads a peer's present address, and its context. Either may be NULL.
 *
 * Threads: control.
 * Errors: -ENOENT: no such peer.
 */
WHARF_API int wharf_peer_query(struct wharf_loop *loop, wharf_peer_t peer,
			       struct wharf_address *address, void **context);

#ifdef __cplusplus
}
#endif

#endif
