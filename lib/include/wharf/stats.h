/* What has happened, in numbers. */
#ifndef WHARF_STATS_H
#define WHARF_STATS_H

#include <wharf/base.h>

#ifdef __cplusplus
extern "C" {
#endif

struct wharf_loop_stats {
	size_t size;
	/* Since the loop was opened. */
	uint64_t packets_sent;
	uint64_t packets_received;
	uint64_t retransmits;	  /**< Packets judged lost, whose reliable frames went out again. */
	uint64_t probes;	  /**< Packets sent to draw an acknowledgement. */
	uint64_t dropped_foreign; /**< Not Wharf's, or not for this loop. */
	/** Larger than the device's MTU, and so cut short by the port or the socket. */
	uint64_t dropped_oversized;
	uint64_t dropped_corrupt;   /**< The checksum was wrong. */
	uint64_t dropped_malformed; /**< The checksum was right, and the contents were not. */
	uint64_t dropped_stray;	    /**< For a channel that this loop does not have or accept. */
	/** Not authentic: forged, damaged, under another key, or without its channel's protection.
	 */
	uint64_t dropped_forged;
	uint64_t dropped_duplicate;
	uint64_t dropped_unreceived; /**< Unreliable messages that found no receive. */
	uint64_t refused;	     /**< Packets left unacknowledged for want of room. */
	/** Peers' requests that were refused for their key, token, policy, rights or range. */
	uint64_t requests_denied;
	/** Peers' requests and channels that were refused for a limit. */
	uint64_t over_limit;
	uint64_t frames_parked;	  /**< Frames that came too early and were kept. */
	uint64_t passed;	  /**< Requests that were carried out ahead of an earlier one. */
	uint64_t messages_held;	  /**< Messages that came before their receive. */
	uint64_t messages_pulled; /**< Messages whose bytes this loop fetched. */
	uint64_t credit_stalls;	  /**< Times that a flow had to wait for credit. */
	uint64_t channels_opened;
	uint64_t channels_signed;    /**< Of those. */
	uint64_t channels_encrypted; /**< Of those, too. */
	uint64_t channels_denied; /**< Peers' greetings that were refused for a key or a policy. */
	uint64_t channels_failed;
	uint64_t channels_retired; /**< Freed, by agreement, for being idle. */
	uint64_t channels_moved;   /**< Times that a peer's packets began to come from elsewhere. */
	uint64_t congestion_marks; /**< Packets that came with ECN's mark. */
	uint64_t slowdowns;	 /**< Times that a channel slowed down for delay, marks or loss. */
	uint64_t events_dropped; /**< Too many were unread, or there was no memory. */
	uint64_t sleeps;	 /**< Times that its lcore, or a thread waiting on it, slept. */
	/** Payload that the device moved by itself, to or from here, but for peers' direct
	 * requests. */
	uint64_t offloaded_bytes;
	uint64_t direct_requests; /**< This loop's that needed no CPU at the peer. */
	uint64_t rails_opened;	  /**< A rail is an RDMA queue pair, or the like on shm. */
	uint64_t rails_broken;	  /**< By an error, or to stop a transfer. */
	uint64_t pins_refused;	  /**< Times that memory could not be locked, and was copied. */
	/* Now. */
	uint64_t channels;
	uint64_t parked_bytes;
	uint64_t state_bytes;
	uint64_t held_bytes;
	uint64_t held_messages;
	uint64_t transfers; /**< Reads and pulls that are under way, either side. */
	uint64_t rails;
	/* Since the loop was opened: the UDP payload of `packets_sent` and `packets_received`. */
	uint64_t bytes_sent;
	uint64_t bytes_received;
	uint64_t channels_lossless; /**< Of `channels_opened`, those on shared memory. */
	/** Times that a pipe could not be made, was turned away, or was cut for making no sense. */
	uint64_t pipes_refused;
	uint64_t pipes; /**< Now. Each is memory shared with one loop, for one priority. */
};

/**
 * Reads the loop's counters.
 *
 * Threads: control.
 * Errors: the usual.
 */
WHARF_API int wharf_loop_read_stats(struct wharf_loop *loop, struct wharf_loop_stats *stats);

#ifdef __cplusplus
}
#endif

#endif
