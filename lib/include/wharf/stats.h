/*
 * What has happened, in numbers. docs/monitoring.md explains each, and what to do about it.
 *
 * wharf_stats_list() reads what loops publish, ten times a second, and disturbs none of them.
 * The other calls here are exact, and take a moment of the loop's time.
 */
#ifndef WHARF_STATS_H
#define WHARF_STATS_H

#include <wharf/base.h>

#ifdef __cplusplus
extern "C" {
#endif

/** The counts are since the loop was opened. Bytes are UDP's payload. */
struct wharf_loop_stats {
	size_t size;

	/* Traffic. */
	uint64_t packets_sent; /**< To the driver, which may yet drop them. */
	uint64_t packets_received;
	uint64_t bytes_sent;
	uint64_t bytes_received;
	uint64_t retransmits;	   /**< Packets judged lost, whose frames went out again. */
	uint64_t probes;	   /**< Packets sent to draw an acknowledgement. */
	uint64_t congestion_marks; /**< Packets that came with ECN's mark. */
	uint64_t slowdowns;	   /**< Times that a channel slowed for delay, marks or loss. */
	uint64_t send_stalls;	   /**< Times that the driver had no room, so packets waited. */
	uint64_t mbuf_stalls;	   /**< The same for want of an mbuf. */
	uint64_t credit_stalls;	   /**< Times that a flow had to wait for its peer's receives. */

	/* Packets dropped on the way in. */
	uint64_t dropped_overflow;    /**< By the kernel, whose socket buffer was full. */
	uint64_t dropped_foreign;     /**< Not Wharf's, or not for this loop. */
	uint64_t dropped_oversized;   /**< Larger than the device's MTU. */
	uint64_t dropped_fragment;    /**< IP fragments. */
	uint64_t dropped_ip_checksum; /**< IP's or UDP's was wrong. */
	uint64_t dropped_relay_full;  /**< For another loop of the device, which had no room. */
	uint64_t dropped_corrupt;     /**< Wharf's checksum was wrong. */
	uint64_t dropped_malformed;   /**< That was right, and the contents were not. */
	uint64_t dropped_stray;	      /**< For a channel that this loop does not have or accept. */
	uint64_t dropped_forged;      /**< Not authentic, or without its channel's protection. */
	uint64_t dropped_duplicate;
	uint64_t dropped_no_room;    /**< Left unacknowledged, so that they come again. */
	uint64_t dropped_unreceived; /**< Unreliable messages that found no receive. */
	uint64_t dropped_raw_full;   /**< Raw datagrams, when too many were unread. */

	/* On the way out. */
	uint64_t dropped_send_full;   /**< The way out stayed full. */
	uint64_t dropped_unreachable; /**< No route, or no neighbour that answers. */
	uint64_t dropped_port_down;
	uint64_t dropped_forbidden; /**< By this host's firewall. */
	uint64_t dropped_too_large; /**< For the path. */

	/* Either way. */
	uint64_t dropped_no_mbuf;
	uint64_t dropped_no_memory;
	uint64_t dropped_device_error;
	uint64_t dropped_injected; /**< On purpose, by `loss=`. */

	/* Peers' requests. */
	uint64_t requests_denied; /**< For their key, token, policy, rights or range. */
	uint64_t over_limit;	  /**< Requests and channels that were refused for a limit. */
	uint64_t frames_parked;	  /**< Frames that came too early and were kept. */
	uint64_t passed;	  /**< Requests that were carried out ahead of an earlier one. */
	uint64_t messages_held;	  /**< Messages that came before their receive. */
	uint64_t messages_pulled; /**< Messages whose bytes this loop fetched. */

	/* Channels. */
	uint64_t channels_opened;
	uint64_t channels_signed;    /**< Of those. */
	uint64_t channels_encrypted; /**< Of those. */
	uint64_t channels_lossless;  /**< Of those: on shared memory. */
	uint64_t channels_denied; /**< Peers' greetings that were refused for a key or a policy. */
	uint64_t channels_failed;
	uint64_t channels_retired; /**< Freed, by agreement, for being idle. */
	uint64_t channels_moved;   /**< Times that a peer's packets began to come from elsewhere. */
	uint64_t pipes_refused;	   /**< Not made, turned away, or cut for making no sense. */

	/* Offload. */
	uint64_t offloaded_bytes; /**< That the device moved, but for peers' direct requests. */
	uint64_t direct_requests; /**< This loop's that needed no CPU at the peer. */
	uint64_t rails_opened;	  /**< A rail is an RDMA queue pair, or the like on shm. */
	uint64_t rails_broken;	  /**< By an error, or to stop a transfer. */
	uint64_t pins_refused;	  /**< Times that memory could not be locked, and was copied. */

	/* The program. */
	uint64_t events_dropped; /**< Too many were unread, or there was no memory. */
	uint64_t sleeps;	 /**< Times that its lcore, or a thread waiting on it, slept. */

	/* Now. */
	uint64_t channels;
	uint64_t pipes; /**< Each is memory shared with one loop, for one priority. */
	uint64_t rails;
	uint64_t endpoints;
	uint64_t cqs;
	uint64_t transfers; /**< Reads and pulls that are under way, either side. */
	uint64_t held_messages;
	uint64_t held_bytes;
	uint64_t parked_bytes;
	uint64_t state_bytes;
};

/**
 * Reads the loop's counters.
 *
 * Threads: control.
 * Errors: the usual.
 */
WHARF_API int wharf_loop_read_stats(struct wharf_loop *loop, struct wharf_loop_stats *stats);

/** What no one loop knows. The counts are since the device was opened. */
struct wharf_device_stats {
	size_t size;
	/* Of a DPDK port that Wharf drives. */
	uint64_t dropped_port_missed; /**< Its receive queues were full. */
	uint64_t dropped_port_receive_error;
	uint64_t dropped_port_send_error;
	uint64_t port_mbuf_failures; /**< Times that it had no mbuf to receive into. */
	/* Of a hosted port: the sums of its queues' `dropped_full` and `dropped_no_mbuf`. */
	uint64_t dropped_feed_full;
	uint64_t dropped_feed_no_mbuf;
	/* Now. */
	uint64_t loops;
};

/**
 * Reads the device's own counters, and the sums of its loops', with those that have closed. Either
 * may be NULL.
 *
 * Threads: control.
 * Errors: the usual.
 */
WHARF_API int wharf_device_read_stats(struct wharf_device *device, struct wharf_device_stats *stats,
				      struct wharf_loop_stats *sums);

/**
 * Of the channels to a peer's loop, which all the peers on that loop share. There is one for each
 * priority in use. The counts are since they opened, so they start again after an idle one ends.
 */
struct wharf_peer_stats {
	size_t size;
	uint64_t packets_sent; /**< Greetings and raw datagrams are not among these. */
	uint64_t packets_received;
	uint64_t bytes_sent;
	uint64_t bytes_received;
	uint64_t retransmits;
	/* Now. */
	uint64_t channels;
	uint64_t in_flight; /**< Packets. */
	/* Now, of the channel that has most lately heard from the peer. */
	uint64_t connected; /**< 1, or 0 while it is being greeted. */
	uint64_t priority;
	uint64_t policy;	/**< enum wharf_policy */
	uint64_t shared_memory; /**< 1 or 0. */
	uint64_t round_trip_ns; /**< Smoothed. 0 before the first, and on shared memory. */
	uint64_t round_trip_deviation_ns;
	uint64_t window; /**< The packets that may be in flight. */
	uint64_t max_datagram;
	uint64_t unanswered_probes;
};

/**
 * Reads a peer's counters. They are all 0 while it has no channel.
 *
 * Threads: control.
 * Errors: -ENOENT: no such peer.
 */
WHARF_API int wharf_peer_read_stats(struct wharf_loop *loop, wharf_peer_t peer,
				    struct wharf_peer_stats *stats);

/** It only rises, so it has a rate. Any other figure says how things are now. */
#define WHARF_FIGURE_COUNT (1u << 0)

/** Its size is fixed. */
struct wharf_figure {
	const char *name; /**< Small letters, digits and underscores. */
	uint64_t value;
	uint32_t flags; /**< WHARF_FIGURE_* */
	uint32_t reserved;
};

/** One object, as it was last published. Another release may have other kinds and figures. */
struct wharf_stats_row {
	size_t size;
	/** "device", "loop", "peer", "endpoint", "cq", "owner" or "queue". */
	const char *kind;
	/** Such as an address, or a queue's name. This and `program` may have any bytes. */
	const char *name;
	const char *program;
	uint64_t instance; /**< Random, and the same for all that one copy of the library has. */
	uint64_t id;	   /**< Never used twice in an instance, and above its parent's. */
	uint64_t parent;   /**< The id of its device, loop or owner. Or 0. */
	uint64_t time_ns;  /**< When it was published, by CLOCK_MONOTONIC. */
	const struct wharf_figure *figures;
	uint32_t figure_count;
	uint32_t pid; /**< 0 if the process is outside the caller's PID namespace. */
};

/** All of this user's processes, or for root everyone's. Otherwise, this one alone. */
#define WHARF_STATS_EVERY_PROCESS (1u << 0)

/**
 * Calls `each` for every object that is published, in no order, until that returns other than 0.
 * Returns what it last did. A row lasts until `each` returns. It starts no EAL, and never locks,
 * wakes or waits for a loop.
 *
 * Threads: control.
 * Errors: -EINVAL: no such flag. -EPERM: this process may not use System V shared memory, so it
 * sees no other.
 */
WHARF_API int wharf_stats_list(uint32_t flags,
			       int (*each)(const struct wharf_stats_row *row, void *context),
			       void *context);

#ifdef __cplusplus
}
#endif

#endif
