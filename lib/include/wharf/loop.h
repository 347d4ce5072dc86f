/*
 * A loop makes progress. It owns a queue pair of its device, one UDP port, its
 * endpoints, their completion queues and an address table. Loops share nothing
 * on the fast path, except that one passes on a packet that came to its queue and
 * is for another. So every loop of a device must keep running.
 *
 * A new loop is inline: the program's own posts and polls run it, and a
 * background thread stands in when nobody has polled for a millisecond.
 * wharf_loop_move() hands it to a poll-mode lcore, and back.
 */
#ifndef WHARF_LOOP_H
#define WHARF_LOOP_H

#include <wharf/address.h>

#ifdef __cplusplus
extern "C" {
#endif

/** While the loop is inline, only the program's calls run it: no background thread. */
#define WHARF_LOOP_MANUAL (1u << 0)
/** A call that waits for anything of this loop's never sleeps. */
#define WHARF_LOOP_SPIN (1u << 1)

struct wharf_loop_options {
	size_t size;
	void *context;
	/**
	 * "HOST:PORT", or ":PORT" for the device's address, to accept peers.
	 * Port 0 picks one. Without it the loop is a client: it hears only from
	 * peers that it has sent to. Peers wait until it has its first endpoint,
	 * so register the regions that they know of before opening that.
	 */
	const char *listen;
	/** The silence after which a peer's requests fail: 5 s, or WHARF_FOREVER for never. */
	uint64_t peer_timeout_us;
	/** Bytes kept of packets that came ahead of a lost one: 8 MiB, and half for one host. */
	uint64_t park_bytes;
	uint32_t flags;	   /**< WHARF_LOOP_* */
	uint32_t reserved; /**< Zero. */
	/**
	 * A channel that has been idle for this long is freed: 30 s, or WHARF_FOREVER to leave that
	 * to the peer. The next request opens another, and no request fails for it.
	 */
	uint64_t idle_timeout_us;

	/*
	 * What peers can make the loop keep. Of each, one host may have half of what the others
	 * leave, and past that gets WHARF_CAUSE_LIMIT. docs/security.md has the rest.
	 */

	/** For requests that are not over, such as reads, range lists and held envelopes: 1 GiB. */
	uint64_t state_bytes;
	uint64_t max_flows;	    /**< Pairs of endpoints: 1,048,576. */
	uint32_t max_channels;	    /**< That peers have opened: 131,072. */
	uint32_t max_host_channels; /**< Of those, from one IP address: 4096. */
};

/**
 * Opens an inline loop.
 *
 * Threads: control.
 * Errors: -EINVAL: an option is wrong. -EADDRINUSE: the UDP port is taken. -EADDRNOTAVAIL: the
 * address is not the device's. -EACCES: the port is for root alone. -EBUSY: the device has no free
 * queue. -ENOMEM: EAL has no memory for the loop's mbufs. -EMFILE: too many files are open.
 * -EAGAIN: the process may have no more threads. Those of wharf_address_parse() for a name.
 */
WHARF_API int wharf_loop_open(struct wharf_device *device, const struct wharf_loop_options *options,
			      struct wharf_loop **loop);

/**
 * Closes a loop, with its endpoints, completion queues and counters. It waits up to a second for
 * its peers to learn what became of their requests, and tells them that it has gone. NULL is
 * allowed.
 *
 * Threads: last.
 * Errors: -EBUSY: it is held, as it is by an owner or a client of queues.
 */
WHARF_API int wharf_loop_close(struct wharf_loop *loop);

/**
 * For a library on the loop: until each hold is released, neither the loop nor its device can
 * close.
 *
 * Threads: any.
 * Errors: the usual.
 */
WHARF_API int wharf_loop_hold(struct wharf_loop *loop);

/**
 * Undoes one wharf_loop_hold().
 *
 * Threads: any.
 * Errors: -EINVAL: the loop is not held.
 */
WHARF_API int wharf_loop_release(struct wharf_loop *loop);

/**
 * Hands the loop to an lcore, or makes it inline if `lcore` is NULL. Traffic may be flowing and
 * other threads may be posting: nothing is lost or reordered.
 *
 * Threads: control.
 * Errors: -EINVAL: the loop is hosted (see wharf/dpdk.h), and stays inline.
 */
WHARF_API int wharf_loop_move(struct wharf_loop *loop, struct wharf_lcore *lcore);

/**
 * Runs one turn of an inline loop, as polling any of its completion queues does. Returns 1 if there
 * was work, and 0 if not or if an lcore runs the loop.
 *
 * Threads: fast.
 * Errors: the usual.
 */
WHARF_API int wharf_loop_poll(struct wharf_loop *loop);

/**
 * Sends what is waiting to share a packet. On an inline loop the first post after a poll leaves at
 * once, and later ones wait for a full batch, the next poll or this call.
 *
 * Threads: fast.
 * Errors: the usual.
 */
WHARF_API int wharf_loop_flush(struct wharf_loop *loop);

/**
 * The monotonic clock that the loop's deadlines go by, in nanoseconds. It runs up to 1% slow, so
 * that no timeout is early by the system's.
 *
 * Threads: any.
 * Errors: none.
 */
WHARF_API uint64_t wharf_loop_now(const struct wharf_loop *loop);

/**
 * The address of its endpoint 0, whether or not it has one.
 *
 * Threads: any.
 * Errors: none.
 */
WHARF_API struct wharf_address wharf_loop_address(const struct wharf_loop *loop);

/**
 * The device that the loop was opened on.
 *
 * Threads: any.
 * Errors: none.
 */
WHARF_API struct wharf_device *wharf_loop_device(const struct wharf_loop *loop);

/**
 * The pointer from the loop's options.
 *
 * Threads: any.
 * Errors: none.
 */
WHARF_API void *wharf_loop_context(const struct wharf_loop *loop);

#ifdef __cplusplus
}
#endif

#endif
