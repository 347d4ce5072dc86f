/* For programs that know about DPDK: its EAL, its ports and its mbufs. */
#ifndef WHARF_DPDK_H
#define WHARF_DPDK_H

#include <wharf/loop.h>

#ifdef __cplusplus
extern "C" {
#endif

struct rte_mbuf;
struct rte_mempool;

/**
 * For a struct wharf_queue_request: `buffer` is an rte_mbuf, which may be chained, and `length` is
 * 0. An enqueue gathers its segments. A dequeue needs them empty, fills the tailroom of each in
 * turn, and if it succeeds, sets their lengths. The mbuf stays the caller's to free.
 */
#define WHARF_QUEUE_MBUF (1u << 2)

struct wharf_eal_options {
	size_t size;
	/**
	 * EAL's own, divided by blanks: "--in-memory -a 0000:03:00.0". With any, it uses hugepages
	 * and PCI devices unless they say not. Unless they say otherwise it has no worker lcores,
	 * no log and no telemetry, and 256 MiB with --no-huge. NULL means the configured ones.
	 */
	const char *arguments;
	/** For mbufs, if there are no arguments: 256 MiB, or from 16 MiB to 64 GiB. */
	uint64_t memory_bytes;
};

/**
 * Makes sure that EAL is running, as opening a device does. If the program has not called
 * rte_eal_init(), this starts a private EAL. By default that uses no hugepages and no PCI device.
 * It prints nothing, and leaves the caller's affinity, signals and getopt state alone. While it
 * starts with arguments, `stdout` is a stream that drops DPDK's usage text and passes the rest on.
 *
 * Threads: control.
 * Errors: -EINVAL: an option is wrong. -EIO: it did not start. DPDK allows no second try, so once
 * EAL has seen the options, every later call fails alike. Or as wharf_config_load().
 */
WHARF_API int wharf_eal_start(const struct wharf_eal_options *options);

/**
 * Makes two ring ports that are wired to each other, with `queues` queues each, and starts EAL if
 * need be. Open them as "ethdev,port=N,ip=...".
 *
 * Threads: control.
 * Errors: -EINVAL: `queues` is not 1 to 16. -ENOSPC: DPDK has no free port. Those of
 * wharf_eal_start().
 */
WHARF_API int wharf_ring_pair_create(unsigned int queues, uint16_t ports[2]);

/**
 * Removes a pair of ring ports.
 *
 * Threads: last.
 * Errors: -EBUSY: a device has one of its ports open. -ENOENT: not a pair.
 */
WHARF_API int wharf_ring_pair_destroy(const uint16_t ports[2]);

/*
 * A hosted device shares a port that the program has set up and polls itself. Wharf starts no
 * thread for it, and neither configures the port nor calls its burst functions. For each queue:
 *
 *	count = rte_eth_rx_burst(port, id, packets, 32);
 *	count = wharf_hosted_feed(queue, packets, count);
 *	... the program's own work, on what is left ...
 *	wharf_loop_poll(loop);     or wharf_cq_poll()
 *	count = wharf_hosted_drain(queue, packets, 32);
 *	... rte_eth_tx_burst() ...
 *
 * One thread at a time may feed a queue, and one may drain it. They need not be the same, nor the
 * one that runs its loop. docs/embedding.md has the rest.
 */
struct wharf_hosted_queue;

/**
 * The program has a stack of its own at the device's IP address, which answers ARP, neighbour
 * discovery and ping. Wharf hands those back, and only learns from them.
 */
#define WHARF_HOSTED_SHARED_IP (1u << 0)

struct wharf_hosted_options {
	size_t size;
	void *context; /**< The device's. */
	/**
	 * What Wharf sends comes from here, as do its copies. It must outlast the device, and suit
	 * every thread that feeds a queue or calls on a loop.
	 */
	struct rte_mempool *pool;
	uint16_t port; /**< Configured already. */
	/** The mbufs that may wait for a loop, or to be drained: 511, or from 32 to 16383. */
	uint16_t depth;
	uint32_t flags; /**< WHARF_HOSTED_* */
	/** The port's RTE_ETH_TX_OFFLOAD_*, for Wharf to use those for checksums and VLAN tags. */
	uint64_t tx_offloads;
	/**
	 * For a program that sleeps: something has come for the loop on that queue since
	 * wharf_hosted_timeout(). It is called once, by whichever thread brought that, and must not
	 * call Wharf.
	 */
	void (*wake)(void *context, uint16_t queue);
};

/**
 * Opens a device on the program's port. `keys` are those of a device string for ethdev, less any
 * that choose or set up a port: "ip=198.18.0.1/24,vlan=5". wharf_device_close() closes it, once
 * nothing is feeding or draining it.
 *
 * Threads: control.
 * Errors: -EINVAL: a key or option is wrong, EAL is not running, or the port is not configured.
 * -ENODEV: no such port. -EBUSY: a device has taken the port over. Those of wharf_device_open() for
 * a key file.
 */
WHARF_API int wharf_hosted_open(const char *keys, const struct wharf_hosted_options *options,
				struct wharf_device **device);

/**
 * Gives the handle for one of the port's queues, which lasts as long as the device.
 *
 * Threads: any.
 * Errors: -EINVAL: the device is not hosted, or the port had no such queue when it was opened.
 */
WHARF_API int wharf_hosted_queue_get(struct wharf_device *device, uint16_t id,
				     struct wharf_hosted_queue **queue);

/**
 * Like wharf_loop_open(), which takes the first queue that is free, for a loop whose output is
 * drained from this one. Either way it is WHARF_LOOP_MANUAL.
 *
 * Threads: control.
 * Errors: -EBUSY: the queue has a loop. Otherwise those of wharf_loop_open().
 */
WHARF_API int wharf_hosted_loop_open(struct wharf_hosted_queue *queue,
				     const struct wharf_loop_options *options,
				     struct wharf_loop **loop);

/**
 * Closes a hosted loop a step at a time, so that the program can move its last packets. The first
 * call closes its endpoints, completion queues and counters, and from then on the loop is good only
 * for closing, wharf_loop_poll() and wharf_hosted_timeout(). wharf_loop_close() does it all at
 * once, and its peers may then take requests that were carried out for failures. After either,
 * drain what is left in the queue.
 *
 * Threads: last.
 * Errors: -EAGAIN, for a second at most: feed, drain and call this again. -EBUSY: the loop is held.
 * -EINVAL: it is not hosted.
 */
WHARF_API int wharf_hosted_loop_close(struct wharf_loop *loop);

/**
 * Takes the frames that are for any of the device's loops, whether or not this queue has one. The
 * rest stay the caller's, untouched and in order at the front of `packets`. Returns how many.
 *
 * Threads: one.
 * Errors: none. A NULL queue, or one in a fork's child, takes no frame.
 */
WHARF_API uint16_t wharf_hosted_feed(struct wharf_hosted_queue *queue, struct rte_mbuf **packets,
				     uint16_t count);

/**
 * Gives up to `count` frames, of one segment each, to transmit or free. Returns how many.
 *
 * Threads: one.
 * Errors: none. A NULL queue, or one in a fork's child, gives no frame.
 */
WHARF_API uint16_t wharf_hosted_drain(struct wharf_hosted_queue *queue, struct rte_mbuf **packets,
				      uint16_t count);

/**
 * Says for how long the program may sleep, if no frame comes, before it polls the loop and drains
 * its queue: from 0 to WHARF_FOREVER. Any later call on the loop, or on what belongs to it, makes
 * the answer stale, and need not call `wake`.
 *
 * Threads: fast.
 * Errors: -EINVAL: the loop is not hosted.
 */
WHARF_API int wharf_hosted_timeout(struct wharf_loop *loop, uint64_t *timeout_us);

/**
 * Wharf does not watch a hosted port. This tells it whether the link is up, as it first assumes,
 * and has it read the MAC address again. The loops get an event for whatever has changed.
 *
 * Threads: control.
 * Errors: -EINVAL: the device is not hosted.
 */
WHARF_API int wharf_hosted_update(struct wharf_device *device, int link_up);

/** Of what was fed to one queue. */
struct wharf_hosted_stats {
	size_t size;
	uint64_t taken; /**< Not handed back. */
	/** Chained, shared or misaligned frames, and those that were read and handed back. */
	uint64_t copied;
	uint64_t dropped_full;	  /**< `depth` were waiting for the loop already. */
	uint64_t dropped_no_mbuf; /**< The pool had none for a copy. */
};

/**
 * Reads the queue's counters.
 *
 * Threads: any.
 * Errors: the usual.
 */
WHARF_API int wharf_hosted_read_stats(const struct wharf_hosted_queue *queue,
				      struct wharf_hosted_stats *stats);

#ifdef __cplusplus
}
#endif

#endif
