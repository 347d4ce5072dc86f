/*
 * The bare driver, for measuring what the protocol costs: datagrams with one
 * copy on each side, and no order, acknowledgement or retransmission.
 *
 * The loop must be inline, and its endpoints go on working. From the first of these
 * calls on, up to 64 datagrams that other calls come across are kept for
 * wharf_raw_receive(), and more are dropped: so open the loop with
 * WHARF_LOOP_MANUAL, and poll it seldom.
 *
 * Nothing protects them, so a device or a channel that is signed or encrypted gives -EPERM.
 */
#ifndef WHARF_RAW_H
#define WHARF_RAW_H

#include <sys/uio.h>

#include <wharf/base.h>

#ifdef __cplusplus
extern "C" {
#endif

/** Append a CRC32C, which the receiver verifies. */
#define WHARF_RAW_CHECKSUM (1u << 0)

/** A datagram carries at most the device's `max_datagram` less this. */
#define WHARF_RAW_OVERHEAD 5

/**
 * Sends each buffer as a datagram. Returns how many the driver took, which is 0 while its queue is
 * full.
 *
 * Threads: fast.
 * Errors: -ENOTCONN: no request has been exchanged with the peer yet, so the route is not known.
 * -ENOENT: no such peer. -EMSGSIZE: a buffer is too long. -EBUSY: an lcore runs the loop. -EPERM:
 * see above.
 */
WHARF_API int wharf_raw_send(struct wharf_loop *loop, wharf_peer_t peer,
			     const struct iovec *datagrams, unsigned int count, uint32_t flags);

/**
 * Copies waiting datagrams into the buffers, and lowers each `iov_len` to the bytes copied. Returns
 * how many.
 *
 * Threads: fast.
 * Errors: -EBUSY: an lcore runs the loop. -EPERM: see above.
 */
WHARF_API int wharf_raw_receive(struct wharf_loop *loop, struct iovec *datagrams,
				unsigned int count);

#ifdef __cplusplus
}
#endif

#endif
