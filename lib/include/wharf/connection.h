/*
 * Connections, between two endpoints of WHARF_KIND_CONNECTED. Each step is an event on the
 * other side's loop, with the data that was given:
 *
 *   wharf_connect()   ──>  WHARF_EVENT_CALL, on the listener
 *   wharf_accept()    ──>  WHARF_EVENT_CONNECTED, on the caller and then on the acceptor
 *   wharf_reject()    ──>  WHARF_EVENT_REJECTED
 *   wharf_shutdown()  ──>  WHARF_EVENT_DISCONNECTED
 *
 * Receives can be posted at any time. Other requests can once the endpoint has accepted, or
 * has had WHARF_EVENT_CONNECTED. A connection is watched: it ends if the peer is lost.
 *
 * A call that fails in any way is WHARF_EVENT_REJECTED, and the endpoint can call again. A
 * connection that ends in any way leaves its endpoints in WHARF_STATE_ERROR. Reset one, and
 * make it ready, to use it for another.
 */
#ifndef WHARF_CONNECTION_H
#define WHARF_CONNECTION_H

#include <wharf/event.h>

#ifdef __cplusplus
extern "C" {
#endif

/**
 * Calls the listener at `listener`, and does not wait for the answer.
 *
 * Threads: control.
 * Errors: -EOPNOTSUPP: not a connected endpoint. -EISCONN: it has a connection, or is making one.
 * -EPIPE: it is not ready. -EMSGSIZE: more than WHARF_EVENT_DATA_MAX. -ENOENT: no such peer.
 */
WHARF_API int wharf_connect(struct wharf_endpoint *endpoint, wharf_peer_t listener,
			    const void *data, size_t length);

/**
 * Answers the `call` of a WHARF_EVENT_CALL, with an endpoint on the listener's loop. A caller that
 * has given up is found out afterwards, by a WHARF_EVENT_DISCONNECTED.
 *
 * Threads: control.
 * Errors: -ENOENT: that call has been answered, or its listener or its caller's loop has gone.
 * Otherwise those of wharf_connect().
 */
WHARF_API int wharf_accept(struct wharf_endpoint *endpoint, uint64_t call, const void *data,
			   size_t length);

/**
 * Answers a call to `listener`, which may be on another loop, or of another device on the same
 * network. The connection is between the caller and the endpoint's loop, with the policies of the
 * listener and its device. Once this returns, it needs neither the listener nor its loop.
 *
 * The endpoint's loop opens a channel to the address that the call came from, so the caller's loop
 * must listen, and be reachable there. If it cannot be reached, each side's attempt ends with
 * WHARF_STATUS_TIMEOUT at its peer timeout.
 *
 * Threads: control.
 * Errors: those of wharf_accept(), and these, after which the call is still waiting. -EHOSTUNREACH:
 * the caller's loop is a client, or has moved, so accept on the listener's loop, or reject.
 * -EAFNOSUPPORT, -ENETUNREACH: the endpoint's loop cannot reach that address. -ENOKEY: the policy
 * needs a key, and the endpoint's device has none.
 */
WHARF_API int wharf_accept_from(struct wharf_endpoint *endpoint, struct wharf_endpoint *listener,
				uint64_t call, const void *data, size_t length);

/**
 * Refuses a call. With no memory to send the data, the caller finds no listener instead.
 *
 * Threads: control.
 * Errors: -EOPNOTSUPP: not a listener. -ENOENT: it has no such call waiting. -EMSGSIZE: more than
 * WHARF_EVENT_DATA_MAX.
 */
WHARF_API int wharf_reject(struct wharf_endpoint *listener, uint64_t call, const void *data,
			   size_t length);

/**
 * Ends a connection, or gives up a call, at once. A send that has succeeded may only be held at the
 * peer, and is then dropped, unless the peer has WHARF_ENDPOINT_DRAIN. Or wait for a reply first,
 * or give the peer WHARF_ENDPOINT_RETRY, with which success means that a receive has it.
 *
 * Threads: control.
 * Errors: -EOPNOTSUPP: not a connected endpoint. -ENOTCONN: it has neither a connection nor a call.
 */
WHARF_API int wharf_shutdown(struct wharf_endpoint *endpoint);

#ifdef __cplusplus
}
#endif

#endif
