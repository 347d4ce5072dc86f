/*
 * Completion queues. One belongs to a loop and serves any of its endpoints. It
 * never overflows, because each post reserves a slot or gets -EAGAIN.
 *
 * Completions come as requests finish, which is not always the order posted: a
 * short message may complete before an earlier long one. Receives are matched in
 * the order posted.
 */
#ifndef WHARF_CQ_H
#define WHARF_CQ_H

#include <wharf/base.h>

#ifdef __cplusplus
extern "C" {
#endif

enum wharf_status {
	WHARF_STATUS_OK,
	/** The message was longer than the receive, which holds its beginning. */
	WHARF_STATUS_TRUNCATED,
	/** The peer refused the access; `cause` says why. */
	WHARF_STATUS_REMOTE_ACCESS,
	/** The peer's loop has no endpoint with that id. */
	WHARF_STATUS_NO_ENDPOINT,
	/** The peer does not know the operation. */
	WHARF_STATUS_UNSUPPORTED,
	/** The peer could not carry the request out. */
	WHARF_STATUS_REMOTE_OPERATION,
	/** This side ran out of memory, or of flows on the channel. */
	WHARF_STATUS_LOCAL_OPERATION,
	/** The peer was silent for the loop's peer timeout, or found this side so. */
	WHARF_STATUS_TIMEOUT,
	/** Another loop now has the peer's address. The next request reaches that one. */
	WHARF_STATUS_PEER_RESTARTED,
	/** The peer closed its loop. */
	WHARF_STATUS_PEER_CLOSED,
	/** The two sides have no protocol version in common. */
	WHARF_STATUS_INCOMPATIBLE,
	/** For a receive: the sender withdrew the message after it was matched. */
	WHARF_STATUS_CANCELLED,
	/** The request's endpoint was closed. */
	WHARF_STATUS_FLUSHED,
};

/** Why an access was refused. */
enum wharf_cause {
	WHARF_CAUSE_NONE,
	WHARF_CAUSE_KEY,
	WHARF_CAUSE_TOKEN,
	WHARF_CAUSE_RIGHTS,
	WHARF_CAUSE_BOUNDS,
};

/** What a request did to the memory that it was to fill. */
enum wharf_effect {
	WHARF_EFFECT_DONE,    /**< All of it, exactly once. */
	WHARF_EFFECT_NONE,    /**< Nothing: it is safe to post again. */
	WHARF_EFFECT_UNKNOWN, /**< Anything from nothing to all, at most once. */
};

/** 64 bytes. */
struct wharf_completion {
	void *context;
	/** Bytes moved, and 0 on failure. If truncated, the message's own length. */
	uint64_t length;
	/** The request's peer, or for a receive the sender. */
	wharf_peer_t peer;
	uint8_t op;	/**< enum wharf_op */
	uint8_t status; /**< enum wharf_status */
	uint8_t cause;	/**< enum wharf_cause */
	uint8_t effect; /**< enum wharf_effect */
	uint32_t flags;
	uint64_t reserved[4];
};

struct wharf_cq_options {
	size_t size;
	void *context;
	/** Requests that are posted and not yet polled: 4096, at most 2^22. */
	uint32_t depth;
	uint32_t reserved; /**< Zero. */
};

/** Opens a completion queue. -EINVAL: an option is wrong. */
WHARF_API int wharf_cq_open(struct wharf_loop *loop, const struct wharf_cq_options *options,
			    struct wharf_cq **cq);

/** Closes a completion queue. NULL is allowed. -EBUSY: an endpoint uses it. */
WHARF_API int wharf_cq_close(struct wharf_cq *cq);

/** Runs a turn of an inline loop, and takes up to `count` completions. Returns how many. */
WHARF_API int wharf_cq_poll(struct wharf_cq *cq, struct wharf_completion *completions,
			    unsigned int count);

/**
 * Polls until there is a completion, sleeping when idle. Returns how many, or
 * -ETIMEDOUT after `timeout_us`, which may be WHARF_FOREVER.
 */
WHARF_API int wharf_cq_wait(struct wharf_cq *cq, struct wharf_completion *completions,
			    unsigned int count, uint64_t timeout_us);

/** The pointer from the queue's options. */
WHARF_API void *wharf_cq_context(const struct wharf_cq *cq);

/** A status in a word or two, such as "remote access". */
WHARF_API const char *wharf_status_name(enum wharf_status status);

/** One sentence on how a request ended and, if it failed, what to do. */
WHARF_API const char *wharf_completion_describe(const struct wharf_completion *completion);

#ifdef __cplusplus
}
#endif

#endif
