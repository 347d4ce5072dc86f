/*
 * An endpoint is a send queue and a receive queue on one loop. The usual kind is
 * reliable and needs no connection: each request names its peer.
 *
 * Between two endpoints, requests take effect in the order posted unless their flags
 * say otherwise, and one that succeeds took effect exactly once. A message takes effect
 * when it is matched with a receive or held for one, so an unmatched one delays nothing.
 *
 *   RESET ──> READY <──> SUSPENDED
 *     ^         │            │
 *     └────── ERROR <────────┘
 */
#ifndef WHARF_ENDPOINT_H
#define WHARF_ENDPOINT_H

#include <wharf/address.h>
#include <wharf/cq.h>
#include <wharf/region.h>

#ifdef __cplusplus
extern "C" {
#endif

/** For `hold_bytes`, `hold_messages` and `retry_limit`: no limit. */
#define WHARF_UNLIMITED UINT64_MAX

#define WHARF_PRIORITY_MAX 15

/** A request to an endpoint of a kind that cannot take it fails with WHARF_CAUSE_KIND. */
enum wharf_kind {
	WHARF_KIND_RELIABLE,
	/**
	 * Untagged sends and receives alone, with no flags of order, and only with other unreliable
	 * endpoints. A message is at most the device's `max_one_packet`, less 8 with an immediate.
	 * It completes when it has left, is never sent again, and is dropped if no receive waits
	 * (but see WHARF_ENDPOINT_SOCKETLIKE). It does need a channel, so it fails like any other
	 * if the peer is silent.
	 */
	WHARF_KIND_UNRELIABLE,
	/** Reliable, with one peer at a time: see wharf/connection.h. */
	WHARF_KIND_CONNECTED,
	/** An address for connected endpoints to call. It has no queues, and `cq` may be NULL. */
	WHARF_KIND_LISTENER,
	/** An address for several endpoints: see wharf/group.h. It has no queues either. */
	WHARF_KIND_GROUP,
	/**
	 * A receive queue alone, with no address, for endpoints of its loop to share. Its receives
	 * complete on its own completion queue, and say which endpoint the message was sent to.
	 * If it goes into error, so do they, and they cannot be made ready before it is.
	 */
	WHARF_KIND_RECEIVE_QUEUE,
};

enum wharf_state {
	/** It takes receives, and no other post. Peers get WHARF_STATUS_NO_ENDPOINT. */
	WHARF_STATE_RESET = 1,
	WHARF_STATE_READY,
	/**
	 * It receives, and takes posts, but starts none. Once those that it had started have
	 * completed, there is a WHARF_OP_SUSPENDED marker and a WHARF_EVENT_SUSPENDED.
	 */
	WHARF_STATE_SUSPENDED,
	/**
	 * Requests that it had started, and its own receives, complete as WHARF_STATUS_FLUSHED. Its
	 * held messages are dropped. Then there is a WHARF_OP_FLUSHED marker and an error event.
	 * It takes no posts, and peers get WHARF_STATUS_NO_ENDPOINT. Their writes and reads that
	 * are under way stop. See also WHARF_ENDPOINT_DRAIN.
	 */
	WHARF_STATE_ERROR,
};

/** Suspend when a request on the send queue fails, unless it was cancelled. */
#define WHARF_ENDPOINT_SUSPEND_ON_ERROR (1u << 0)
/**
 * Hold no message's bytes. A send that finds no receive stays open for `retry_limit` times
 * `retry_delay_us`, and then fails with WHARF_STATUS_NOT_READY. Later requests go on meanwhile.
 */
#define WHARF_ENDPOINT_RETRY (1u << 1)
/** Open in WHARF_STATE_RESET, rather than ready. */
#define WHARF_ENDPOINT_RESET (1u << 2)
/** Its requests go through the peer's loop even to a WHARF_REGION_DIRECT, and so fail alone. */
#define WHARF_ENDPOINT_INDIRECT (1u << 3)
/**
 * Its events are not the loop's. A WHARF_OP_EVENT on its completion queue, which even a listener
 * then needs, says to call wharf_endpoint_take_event(). Not for a group.
 */
#define WHARF_ENDPOINT_OWN_EVENTS (1u << 4)
/**
 * Its call or connection ends once the peer's host has said that nothing listens there, and probes
 * have gone unanswered for 250 ms, rather than at the peer timeout. Anyone can forge the host's
 * word.
 */
#define WHARF_ENDPOINT_IMPATIENT (1u << 5)
/**
 * When its connection ends, however that is, whole messages stay held until it is reset or closed,
 * in its own queue or a shared one. Their senders were told that they had succeeded. It takes
 * receives and peeks in WHARF_STATE_ERROR, which find those in order and never wait: a receive that
 * finds none is WHARF_STATUS_FLUSHED, as is a multi-receive that still has room.
 */
#define WHARF_ENDPOINT_DRAIN (1u << 6)
/** Peers cannot read regions through it, nor fetch with an atomic: WHARF_CAUSE_RIGHTS. */
#define WHARF_ENDPOINT_NO_REMOTE_READ (1u << 7)
/** Nor change them. A write of no bytes that has an immediate, and key 0, still arrives. */
#define WHARF_ENDPOINT_NO_REMOTE_WRITE (1u << 8)
/** What its closing ends is not counted, so a counter that others share gets no failure. */
#define WHARF_ENDPOINT_UNCOUNTED_CLOSE (1u << 9)
/**
 * An unreliable endpoint is like a socket. A message that finds no receive is held, while its queue
 * holds fewer than `receive_depth` and is within `hold_bytes`. One whose peer is silent, or has
 * gone, is dropped and succeeds.
 */
#define WHARF_ENDPOINT_SOCKETLIKE (1u << 10)

/** For `id`: the lowest that is free above this. Libraries use it, to keep clear of programs. */
#define WHARF_ID_HIGH (UINT32_C(1) << 31)

/** What a counter can count. */
enum wharf_counted {
	WHARF_COUNTED_SENDS,
	WHARF_COUNTED_RECEIVES, /**< Each message of a multi-receive, and no peeks. */
	WHARF_COUNTED_WRITES,	/**< With atomics that fetch nothing. */
	WHARF_COUNTED_READS,	/**< With atomics that fetch. */
	/*
	 * Peers' requests through this endpoint, in the same two classes, if they succeed here. A
	 * read counts when its reader is done with the memory. One whose region or token goes
	 * before that may not, even if its reader saw it succeed.
	 */
	WHARF_COUNTED_REMOTE_WRITES,
	WHARF_COUNTED_REMOTE_READS,
};

#define WHARF_COUNTED_MAX 8

struct wharf_endpoint_options {
	size_t size;
	void *context;
	uint32_t kind;	/**< enum wharf_kind */
	uint32_t flags; /**< WHARF_ENDPOINT_* */
	/** The ID in its address: the lowest that is free, so 0 for the first. */
	uint32_t id;

	/** Requests in flight, other than receives and peeks: 1024, at most 2^20. */
	uint32_t send_depth;
	/** A longer message is never held, and waits for its receive: 32 KiB, at most 16 MiB. */
	uint32_t eager_bytes;
	/** 0 to 15. Its packets pass those of lower ones, and have DSCP 16 + 2 * it, or 0 for 0. */
	uint32_t priority;

	/** Where receives, and peers' writes with an immediate, complete: with everything else. */
	struct wharf_cq *receive_cq;
	/** A WHARF_KIND_RECEIVE_QUEUE to use. Its options then count, down to `retry_limit`. */
	struct wharf_endpoint *receive_queue;
	/**
	 * Bytes held of messages with no receive: 32 MiB, and half for one host. More stay with
	 * their senders.
	 */
	uint64_t hold_bytes;
	/**
	 * Messages held before their senders must wait: 4096. Each flow may add 4, and
	 * senders keep the credit that an earlier endpoint with this id gave them.
	 */
	uint64_t hold_messages;
	/** With WHARF_ENDPOINT_RETRY: 1 ms. */
	uint64_t retry_delay_us;
	/** With WHARF_ENDPOINT_RETRY: none, so that the send fails at once. */
	uint64_t retry_limit;
	/**
	 * Receives posted: 1024, at most 2^20. Or a listener's calls that are not yet answered, and
	 * half for one host.
	 */
	uint32_t receive_depth;

	/**
	 * enum wharf_policy: none. From plain up, peers need `token`: see wharf_peer_set_token().
	 * If it is signed or encrypted, nothing leaves the endpoint on a weaker channel either. A
	 * connection has its listener's policy too, and no token of its own. A shared queue has
	 * the policies of its endpoints.
	 */
	uint32_t policy;
	/** From WHARF_POLICY_PLAIN up: a random one. */
	uint64_t token;

	/** By enum wharf_counted, and the rest NULL. One counter may be in several places. */
	struct wharf_counter *counters[WHARF_COUNTED_MAX];
};

struct wharf_endpoint_info {
	size_t size;
	/** The other end of a connection, or WHARF_PEER_ANY. */
	wharf_peer_t peer;
	uint64_t held_bytes;
	uint64_t held_messages; /**< With those that are claimed, or still arriving. */
	uint32_t state;		/**< enum wharf_state */
	/* The queues' indices: how many requests have been posted and have ended. They wrap. */
	uint32_t send_head;
	uint32_t send_tail;
	uint32_t receive_head;
	uint32_t receive_tail;
	uint32_t receives_waiting; /**< Posted, and able to take a message. */
	uint32_t watermark;	   /**< 0 unless it is armed. */
	uint32_t dscp;
	/** Those on the send queue with WHARF_UNSIGNALLED. Closing would cut them short. */
	uint64_t unsignalled;
};

/**
 * Opens an endpoint whose requests complete on `cq`.
 *
 * Threads: control.
 * Errors: -EINVAL: an option is wrong, or names something of another loop's. -EADDRINUSE: the id is
 * taken. -ENOKEY: the policy needs a device that has a key file.
 */
WHARF_API int wharf_endpoint_open(struct wharf_loop *loop, struct wharf_cq *cq,
				  const struct wharf_endpoint_options *options,
				  struct wharf_endpoint **endpoint);

/**
 * Closes an endpoint, and its connection. By the time this returns, each of its requests has its
 * completion, WHARF_STATUS_FLUSHED if it had not finished. Its held messages, its unread events,
 * and completions that were still held for want of a slot are gone. Whole messages in a shared
 * queue stay, unless they are a connection's. NULL is allowed.
 *
 * Threads: last.
 * Errors: -EBUSY: it is a receive queue that an endpoint still uses.
 */
WHARF_API int wharf_endpoint_close(struct wharf_endpoint *endpoint);

/**
 * Reads its options, with the defaults filled in, and how it stands now. Either may be NULL.
 *
 * Threads: control.
 * Errors: the usual.
 */
WHARF_API int wharf_endpoint_query(struct wharf_endpoint *endpoint,
				   struct wharf_endpoint_options *options,
				   struct wharf_endpoint_info *info);

/**
 * Moves along one arrow of the diagram above, or stays in the same state. Requests that
 * wharf_endpoint_flush() has not taken by WHARF_STATE_RESET complete as WHARF_STATUS_UNHANDLED.
 *
 * Threads: control.
 * Errors: -EINVAL: there is no such arrow.
 */
WHARF_API int wharf_endpoint_set_state(struct wharf_endpoint *endpoint, enum wharf_state state);

/**
 * Hands back up to `count` requests that were never started, as WHARF_STATUS_UNHANDLED, in the
 * order posted for each peer. They are safe to post again. Returns how many.
 *
 * Threads: control.
 * Errors: -EINVAL: the endpoint is neither in error nor suspended.
 */
WHARF_API int wharf_endpoint_flush(struct wharf_endpoint *endpoint,
				   struct wharf_completion *completions, unsigned int count);

/**
 * Asks for one WHARF_EVENT_WATERMARK, when fewer than `count` receives are waiting. If that is so
 * already, it comes at once. 0 disarms, and so does an error.
 *
 * Threads: control.
 * Errors: -EOPNOTSUPP: the endpoint has no receive queue of its own.
 */
WHARF_API int wharf_endpoint_arm_watermark(struct wharf_endpoint *endpoint, uint32_t count);

/**
 * The address at which peers reach the endpoint.
 *
 * Threads: any.
 * Errors: none.
 */
WHARF_API struct wharf_address wharf_endpoint_address(const struct wharf_endpoint *endpoint);

/**
 * The pointer from the endpoint's options.
 *
 * Threads: any.
 * Errors: none.
 */
WHARF_API void *wharf_endpoint_context(const struct wharf_endpoint *endpoint);

#ifdef __cplusplus
}
#endif

#endif
