/*
 * Posting work. Every request that is accepted ends exactly once, with a completion
 * unless it is unsignalled and succeeds. Until then its buffers are Wharf's, and
 * afterwards Wharf never touches them. The request itself, its lists and an atomic's
 * operands are copied, and are the caller's again at once.
 *
 * "Earlier" means posted earlier, on the same endpoint and to the same peer.
 */
#ifndef WHARF_REQUEST_H
#define WHARF_REQUEST_H

#include <sys/uio.h>

#include <wharf/region.h>

#ifdef __cplusplus
extern "C" {
#endif

/** The most bytes in one request. */
#define WHARF_LENGTH_MAX (UINT64_C(1) << 40)

/** The most pieces, and the most ranges, in one request. Strides have no such limit. */
#define WHARF_LIST_MAX (UINT32_C(1) << 20)

/** The most bytes in a request that has WHARF_INLINE. */
#define WHARF_INLINE_MAX 4096

enum wharf_op {
	/** Completes when the peer has the whole message, in a receive or held for one. */
	WHARF_OP_SEND = 1,
	/**
	 * Takes the oldest message that matches, and a message takes the oldest receive. With a
	 * `peer` it matches only that sender, and watches it as wharf_peer_watch() does: the
	 * receive fails if that peer cannot be reached, or is lost or removed, first.
	 */
	WHARF_OP_RECEIVE,
	/** Completes when the bytes are in the peer's memory. */
	WHARF_OP_WRITE,
	/** Completes when the bytes are here. Sees earlier writes, and may see later ones. */
	WHARF_OP_READ,
	/**
	 * Changes `length` bytes at `remote`, and puts the old ones in `buffer` if there is one.
	 * With `pieces` for the old ones, it changes as many bytes as those have.
	 */
	WHARF_OP_ATOMIC,
	/** Moves nothing. It completes when the peer has come to it. */
	WHARF_OP_NOP,
	/**
	 * Completes at once, describing the held message that a receive would take, or with
	 * WHARF_STATUS_NO_MESSAGE. It has no buffer, and needs room in the receive queue.
	 */
	WHARF_OP_PEEK,
	/** Fetches the members of the group at `peer`. The completion's `length` counts them. */
	WHARF_OP_RESOLVE,

	/* Only in completions that have no request. Their `context` is the endpoint's. */

	/** On the receive side: a peer's write with WHARF_IMMEDIATE has all landed. */
	WHARF_OP_WRITTEN = 64,
	/** A marker: the endpoint is suspended, and all that it had started has completed. */
	WHARF_OP_SUSPENDED,
	/** A marker: the endpoint is in error, and all that it had started has completed. */
	WHARF_OP_FLUSHED,
	/** A marker: the endpoint has WHARF_ENDPOINT_OWN_EVENTS, and one or more have come. */
	WHARF_OP_EVENT,
};

/* What a request carries. There is one `value`, so at most one flag can use it. */

/** Send, receive, peek: `match` has a tag. Tagged and untagged never match each other. */
#define WHARF_TAGGED (1u << 0)
/**
 * Send, write: the peer's completion has `value`. A write consumes no receive for it, and one
 * of no bytes needs no region if its key is 0.
 */
#define WHARF_IMMEDIATE (1u << 1)
/**
 * Untagged send: also revokes the token in `remote`, whose region must grant
 * WHARF_ACCESS_INVALIDATE. If that is refused, no message is delivered. It is fenced.
 */
#define WHARF_INVALIDATE (1u << 2)
/** Write: after the data, stores `value` in the aligned 8 bytes at `notify`. */
#define WHARF_NOTIFY (1u << 3)
/** Write: after the data, adds `value` to them instead, which needs WHARF_ACCESS_ATOMIC. */
#define WHARF_NOTIFY_ADD (1u << 4)
/** Send, or write with an immediate: wakes a peer that waits for solicited completions. */
#define WHARF_SOLICITED (1u << 5)

/* How a message is received. */

/**
 * Receive: one buffer takes many messages, end to end, each with a completion that has
 * WHARF_COMPLETION_MORE. The receive itself completes after them all, with the bytes used and
 * WHARF_COMPLETION_LAST, once it is full, or has fewer than `value` left, or a message does not
 * fit in what is left. That message goes to the next receive: only one that is longer than the
 * whole is truncated. It has one plain buffer, with no pieces or stride.
 */
#define WHARF_MULTI (1u << 6)
/** Peek: sets the message aside, under the completion's `claim`. Receive: takes `match.claim`. */
#define WHARF_CLAIM (1u << 7)
/** Peek, or receive of a claim: describes the message and drops it. Its sender sees success. */
#define WHARF_DISCARD (1u << 8)

/*
 * Order, for all but receives and peeks. By default a request is strong: it takes effect
 * after all earlier strong and relaxed ones.
 */

/** It may pass, and be passed by, other relaxed requests. It never passes a strong one. */
#define WHARF_RELAXED (1u << 9)
/** It may pass, and be passed by, any request. */
#define WHARF_UNORDERED (1u << 10)
/**
 * Its completion follows those of all earlier requests, unless it is cancelled or finds no
 * memory to start. At the peer it follows those of earlier writes, and of earlier messages that
 * have been matched.
 */
#define WHARF_ORDERED_COMPLETION (1u << 11)
/** It starts only when earlier reads and atomics have ended. Later requests wait behind it. */
#define WHARF_FENCE (1u << 12)
/**
 * The same, but it waits for every earlier request to end. A long send ends only when the peer
 * has posted a receive for it.
 */
#define WHARF_BARRIER (1u << 21)
/** It is the prerequisite of the endpoint's dependent requests, to any peer, until the next. */
#define WHARF_FIRST (1u << 13)
/**
 * It starts only when the last WHARF_FIRST request before it has succeeded, and otherwise fails
 * with no effect. Later requests wait behind it. With both flags, requests make a chain. If
 * the endpoint has had no WHARF_FIRST since it was opened or reset, it simply runs.
 */
#define WHARF_DEPENDENT (1u << 14)

/* Buffers and completions. */

/** Send, write: the bytes are copied by the post, and the buffer is the caller's again at once. */
#define WHARF_INLINE (1u << 15)
/**
 * No completion unless it fails. Counters and `word` still see it. Not for peeks. On a
 * multi-receive it applies to each message, and the receive's own completion always comes.
 */
#define WHARF_UNSIGNALLED (1u << 16)
/** Send, receive, write, read: local memory is `stride`. */
#define WHARF_STRIDED (1u << 17)
/** Write, read: remote memory is `remote_stride`. */
#define WHARF_REMOTE_STRIDED (1u << 18)
/** If the peer is a group: member `hint`, modulo their count, rather than the next in turn. */
#define WHARF_HINTED (1u << 19)
/** On an inline loop it waits to share a packet, even if it is the first post after a poll. */
#define WHARF_DEFERRED (1u << 20)

/** What is stored in a request's `word` when it ends with that enum wharf_status. Never 0. */
#define WHARF_WORD(status) ((uint64_t)(status) + 1)

/** One of a list of places in a peer's regions. */
struct wharf_range {
	struct wharf_remote at;
	uint64_t length;
};

/** `count` pieces of `length` bytes, which begin `stride` apart: at least `length`. */
struct wharf_stride {
	void *base;
	uint64_t count;
	uint64_t length;
	uint64_t stride;
};

/** The same in a peer's region. */
struct wharf_remote_stride {
	struct wharf_remote at;
	uint64_t count;
	uint64_t length;
	uint64_t stride;
};

struct wharf_match {
	uint64_t tag;
	uint64_t ignore; /**< Receive, peek: bits of the tag that need not match. */
	uint64_t claim;	 /**< Receive with WHARF_CLAIM, which needs no tag and no peer. */
};

/** wharf/atomic.h has the operations. Each array has as many bytes as the request. */
struct wharf_atomic {
	const void *operand; /**< NULL for WHARF_ATOMIC_READ. */
	const void *compare; /**< NULL unless the operation compares or masks. */
	uint32_t op;	     /**< enum wharf_atomic_op */
	uint32_t type;	     /**< enum wharf_type */
};

/** 128 bytes. Zero what is not used, as a designated initialiser does. */
struct wharf_request {
	uint16_t op; /**< enum wharf_op */
	uint16_t hint;
	uint32_t flags;
	/** On a connected endpoint, WHARF_PEER_ANY means the other end. */
	wharf_peer_t peer;
	void *context; /**< Comes back in the completion. */

	/** Local memory: `length` bytes at `buffer`, or `piece_count` pieces, or a stride. */
	union {
		void *buffer;
		const struct iovec *pieces;
		const struct wharf_stride *stride;
	};
	uint64_t length; /**< Zero with pieces or a stride. */
	uint32_t piece_count;

	/**
	 * Remote memory: as many bytes as the local side has, at `remote`, or in
	 * `range_count` ranges, or in a stride. If any of it is refused, none is touched.
	 */
	uint32_t range_count;
	union {
		struct wharf_remote remote;
		const struct wharf_range *ranges;
		const struct wharf_remote_stride *remote_stride;
	};

	uint64_t value;
	union {
		struct wharf_match match;
		struct wharf_remote notify;
		struct wharf_atomic atomic;
	};

	/** Optional. Local memory that is outside it fails with WHARF_STATUS_LOCAL_ACCESS. */
	const struct wharf_region *region;
	/** Optional, and aligned. WHARF_WORD() is stored here, with release order, at the end. */
	uint64_t *word;
	uint64_t reserved; /**< Zero. */
};

/**
 * Posts requests, in order, until one is refused. Returns how many were accepted.
 *
 * Threads: fast.
 * Errors: only if none was accepted. -EAGAIN: the endpoint's queue or its completion queue is full,
 * so poll and try again. -EINVAL: a field is wrong, or does not go with the rest. -EOPNOTSUPP: not
 * on this kind of endpoint, or no such atomic. -ENOENT: no such peer. -EMSGSIZE: too many bytes.
 * -E2BIG: too long a list. -ENOMEM: no memory for a copy. -ENOTCONN: the endpoint has no
 * connection. -EPIPE: it is in error, or is reset and this is no receive.
 */
WHARF_API int wharf_post(struct wharf_endpoint *endpoint, const struct wharf_request *requests,
			 unsigned int count);

/**
 * Cancels one request that has this context. By the time this returns, it has ended with
 * WHARF_STATUS_CANCELLED, and its `effect` says whether it may have done anything. A multi-receive
 * only stops taking messages: it ends when those that it has taken have landed.
 *
 * Threads: control.
 * Errors: -ENOENT: there is none. It may have ended, or be a receive that a message has matched.
 */
WHARF_API int wharf_cancel(struct wharf_endpoint *endpoint, void *context);

/**
 * Cancels, as wharf_cancel() does, all that name the peer, and so no receive that has been matched.
 * Returns how many.
 *
 * Threads: control.
 * Errors: -ENOENT: no such peer.
 */
WHARF_API int wharf_cancel_peer(struct wharf_endpoint *endpoint, wharf_peer_t peer);

/* The common requests, in one line each. They return 0. */

/**
 * Posts a WHARF_OP_SEND of one buffer.
 *
 * Threads: fast.
 * Errors: those of wharf_post().
 */
WHARF_API int wharf_send(struct wharf_endpoint *endpoint, wharf_peer_t peer, const void *buffer,
			 size_t length, void *context);

/**
 * Posts a WHARF_OP_RECEIVE into one buffer, for an untagged message from anyone.
 *
 * Threads: fast.
 * Errors: those of wharf_post().
 */
WHARF_API int wharf_receive(struct wharf_endpoint *endpoint, void *buffer, size_t length,
			    void *context);

/**
 * Posts a WHARF_OP_SEND of one buffer, with a tag.
 *
 * Threads: fast.
 * Errors: those of wharf_post().
 */
WHARF_API int wharf_send_tagged(struct wharf_endpoint *endpoint, wharf_peer_t peer,
				const void *buffer, size_t length, uint64_t tag, void *context);

/**
 * Posts a WHARF_OP_RECEIVE into one buffer, for a message from `peer`, or from WHARF_PEER_ANY,
 * whose tag differs from `tag` only in the bits of `ignore`.
 *
 * Threads: fast.
 * Errors: those of wharf_post().
 */
WHARF_API int wharf_receive_tagged(struct wharf_endpoint *endpoint, wharf_peer_t peer, void *buffer,
				   size_t length, uint64_t tag, uint64_t ignore, void *context);

/**
 * Posts a WHARF_OP_WRITE of one buffer.
 *
 * Threads: fast.
 * Errors: those of wharf_post().
 */
WHARF_API int wharf_write(struct wharf_endpoint *endpoint, wharf_peer_t peer, const void *buffer,
			  size_t length, struct wharf_remote remote, void *context);

/**
 * Posts a WHARF_OP_READ into one buffer.
 *
 * Threads: fast.
 * Errors: those of wharf_post().
 */
WHARF_API int wharf_read(struct wharf_endpoint *endpoint, wharf_peer_t peer, void *buffer,
			 size_t length, struct wharf_remote remote, void *context);

/**
 * Posts a WHARF_ATOMIC_ADD on a uint64_t. `old`, which may be NULL, gets what was there.
 *
 * Threads: fast.
 * Errors: those of wharf_post().
 */
WHARF_API int wharf_fetch_add(struct wharf_endpoint *endpoint, wharf_peer_t peer, uint64_t *old,
			      uint64_t addend, struct wharf_remote remote, void *context);

/**
 * Posts a WHARF_ATOMIC_COMPARE_SWAP on a uint64_t. `old`, which may be NULL, gets what was there:
 * `expected` if it was replaced.
 *
 * Threads: fast.
 * Errors: those of wharf_post().
 */
WHARF_API int wharf_compare_swap(struct wharf_endpoint *endpoint, wharf_peer_t peer, uint64_t *old,
				 uint64_t expected, uint64_t desired, struct wharf_remote remote,
				 void *context);

#ifdef __cplusplus
}
#endif

#endif
