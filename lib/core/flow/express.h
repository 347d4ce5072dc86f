/*
 * The express path, for a request and its reply.
 *
 * Between a message coming in and the reply going out, every instruction adds to the
 * round trip. While the reply is on its way, they are free. So a lone message is handed
 * over before the rest of its packet is read, a lone reply is sent before any of its
 * bookkeeping, and both catch up afterwards. Both must be plain or light. Whatever is not
 * exactly that case takes the ordinary path, which reads the same packets. So does a
 * protected channel, whose cipher takes longer than all that this saves.
 *
 * On a pipe, the reply's cache lines are fetched while the program has the message.
 */
#ifndef WHARF_CORE_FLOW_EXPRESS_H
#define WHARF_CORE_FLOW_EXPRESS_H

#include "core/loop.h"
#include "core/request.h"

/* Takes the mbuf, and its message, if it is the reply that was expected. */
bool wf_express_receive(struct wharf_loop *loop, struct rte_mbuf *mbuf);

/* The same for a datagram in the pipe of the flow's lossless channel. The caller consumes it. */
bool wf_express_receive_piped(struct wharf_loop *loop, const uint8_t *shared, size_t length);

void wf_express_read_rest(struct wharf_loop *loop);

/* Comes before the next turn or control call, either of which may end the flow. */
static inline void
wf_express_catch_up(struct wharf_loop *loop)
{
	if (loop->express.half_read)
		wf_express_read_rest(loop);
}

/*
 * Sends a message that has been checked, plain or light, if it can leave now. If so, the caller
 * starts its request as usual and then calls wf_express_sent().
 */
bool wf_express_send(const struct work *send);
void wf_express_sent(struct wharf_endpoint *endpoint);

#endif
