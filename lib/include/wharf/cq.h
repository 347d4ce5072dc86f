/*
 * Completion queues. One belongs to a loop and serves any of its endpoints. It
 * never overflows, because each post reserves a slot or gets -EAGAIN. Completions that
 * have no post of their own have another `depth` slots, up to 1024. Past that they are
 * held, in order, until a poll makes room, and count towards the endpoint's `hold_messages`.
 *
 * Completions come as requests finish, which is not always the order posted: a
 * short message may complete before an earlier long one. WHARF_ORDERED_COMPLETION
 * prevents that.
 */
#ifndef WHARF_CQ_H
#define WHARF_CQ_H

#include <wharf/base.h>

#ifdef __cplusplus
extern "C" {
#endif

enum wharf_status {
	WHARF_STATUS_OK,
	/** The message was longer than the receive, which holds its first `kept` bytes. */
	WHARF_STATUS_TRUNCATED,
	/** The peer refused the access; `cause` says why. */
	WHARF_STATUS_REMOTE_ACCESS,
	/** The peer's loop has no endpoint with that id that is ready; `cause` may say more. */
	WHARF_STATUS_NO_ENDPOINT,
	/** The peer does not know the operation. */
	WHARF_STATUS_UNSUPPORTED,
	/** The peer could not carry the request out. */
	WHARF_STATUS_REMOTE_OPERATION,
	/** This side ran out of memory, or of flows on the channel. */
	WHARF_STATUS_LOCAL_OPERATION,
	/** The peer was silent for the loop's peer timeout, or found this side so: see `cause`. */
	WHARF_STATUS_TIMEOUT,
	/** Another loop now has the peer's address. The next request reaches that one. */
	WHARF_STATUS_PEER_RESTARTED,
	/** The peer closed its loop. */
	WHARF_STATUS_PEER_CLOSED,
	/** The two sides have no protocol version in common. */
	WHARF_STATUS_INCOMPATIBLE,
	/** It was cancelled. For a receive, it may be the sender that withdrew the message. */
	WHARF_STATUS_CANCELLED,
	/** The request's endpoint was closed, or went into error. */
	WHARF_STATUS_FLUSHED,
	/** It was never started, and is safe to post again. */
	WHARF_STATUS_UNHANDLED,
	/** The peer retries rather than holds, and posted no receive in time. */
	WHARF_STATUS_NOT_READY,
	/** Its prerequisite failed. */
	WHARF_STATUS_DEPENDENCY,
	/** A peek found nothing, or a claimed message is not there. */
	WHARF_STATUS_NO_MESSAGE,
	/** The peer's answer is of a kind that this release does not know. */
	WHARF_STATUS_LOCAL_UNSUPPORTED,
	/** An unreliable message is too long for the packets that this peer takes. */
	WHARF_STATUS_LOCAL_LENGTH,
	/** Local memory is outside the region that the request named. */
	WHARF_STATUS_LOCAL_ACCESS,
	/** The peer answered with bytes that were not asked for. */
	WHARF_STATUS_RESPONSE_LENGTH,
	/** The NIC, or for WHARF_REGION_CHECKED the kernel, says that memory cannot be touched. */
	WHARF_STATUS_LOCAL_FAULT,
	WHARF_STATUS_REMOTE_FAULT,
	/** The two sides may not have, or keep, a channel that would carry it: `cause` says why. */
	WHARF_STATUS_DENIED,
	/** The NIC was carrying it out on a direct region, and their queue pair broke. */
	WHARF_STATUS_ABORTED,
};

/** Why the peer refused, or was silent. */
enum wharf_cause {
	WHARF_CAUSE_NONE,
	WHARF_CAUSE_KEY,
	WHARF_CAUSE_TOKEN,
	WHARF_CAUSE_RIGHTS,
	WHARF_CAUSE_BOUNDS,
	/** The region's memory is not aligned for that atomic. */
	WHARF_CAUSE_ALIGNMENT,
	/** The peer has taken back the NIC's key to its direct region. */
	WHARF_CAUSE_STALE,
	/** The endpoint is of a kind that cannot take the request, or has another connection. */
	WHARF_CAUSE_KIND,

	/* With WHARF_STATUS_TIMEOUT, if the network gave a reason. */

	/** The host said that nothing listens on that port. */
	WHARF_CAUSE_REFUSED,
	/** There is no route to the host, or it does not answer on its own network. */
	WHARF_CAUSE_UNREACHABLE,
	/** This side's port, or interface, is down. */
	WHARF_CAUSE_PORT_DOWN,
	/** A firewall, here or on the way, said that it forbids the packets. */
	WHARF_CAUSE_FORBIDDEN,
	/** Small packets arrive and large ones do not. This one need not wait for the timeout. */
	WHARF_CAUSE_MTU,

	/* With WHARF_STATUS_DENIED, or for one request that the peer refused. */

	/** The two sides' key files have no key in common, or the peer has none. */
	WHARF_CAUSE_AUTHENTICATION,
	/** The channel is weaker than the policy of a device, an endpoint or a region. */
	WHARF_CAUSE_POLICY,
	/** The peer's loop has as many channels, or keeps as much, as it may for this host. */
	WHARF_CAUSE_LIMIT,
};

/** What a request did to the memory that it was to fill. */
enum wharf_effect {
	WHARF_EFFECT_DONE,    /**< All of it, exactly once. */
	WHARF_EFFECT_NONE,    /**< Nothing: it is safe to post again. */
	WHARF_EFFECT_UNKNOWN, /**< Anything from nothing to all, at most once. */
};

/** The request was tagged, however it ended, or the message that it claimed was. */
#define WHARF_COMPLETION_TAGGED	     (1u << 0)
#define WHARF_COMPLETION_IMMEDIATE   (1u << 1)
#define WHARF_COMPLETION_INVALIDATED (1u << 2)
#define WHARF_COMPLETION_SOLICITED   (1u << 3)
/** One message of a multi-receive, whose buffer is still Wharf's. */
#define WHARF_COMPLETION_MORE (1u << 4)
/** An atomic that had somewhere to put the old value, however it ended. */
#define WHARF_COMPLETION_FETCHED (1u << 5)
/** The multi-receive itself, however it ended. Its buffer is the caller's again. */
#define WHARF_COMPLETION_LAST (1u << 6)

/** 64 bytes. */
struct wharf_completion {
	void *context;
	/**
	 * Bytes moved, and 0 on failure. If truncated, peeked at or discarded, the message's own
	 * length. At the end of a multi-receive, however it ends, the bytes that it has used.
	 */
	uint64_t length;
	/** The request's peer, or for a receive the sender. */
	wharf_peer_t peer;
	uint8_t op;	/**< enum wharf_op */
	uint8_t status; /**< enum wharf_status */
	uint8_t cause;	/**< enum wharf_cause */
	uint8_t effect; /**< enum wharf_effect */
	uint32_t flags; /**< WHARF_COMPLETION_*. Senders see only TAGGED and FETCHED. */
	union {
		uint64_t tag;
		uint64_t key; /**< Of the region whose token was revoked. */
	};
	uint64_t immediate;
	union {
		void *buffer; /**< Where a multi-receive's message is, unless it is truncated. */
		uint64_t claim;
		/** If truncated, the bytes that the receive has, from the start of its buffer. */
		uint64_t kept;
	};
	/** The id of the endpoint here that the request was posted on, or the message sent to. */
	uint32_t endpoint;
	uint32_t reserved;
};

struct wharf_cq_options {
	size_t size;
	void *context;
	/** Requests that are posted and not yet polled: 4096, at most 2^22. */
	uint32_t depth;
	uint32_t reserved; /**< Zero. */
	/** None: see wharf_cq_moderate(). */
	uint64_t moderation_count;
	uint64_t moderation_period_us;
};

/**
 * Opens a completion queue.
 *
 * Threads: control.
 * Errors: -EINVAL: an option is wrong.
 */
WHARF_API int wharf_cq_open(struct wharf_loop *loop, const struct wharf_cq_options *options,
			    struct wharf_cq **cq);

/**
 * Closes a completion queue, and drops what it has. NULL is allowed.
 *
 * Threads: last.
 * Errors: -EBUSY: an endpoint uses it.
 */
WHARF_API int wharf_cq_close(struct wharf_cq *cq);

/**
 * Raises its depth, even while it is in use. A lower one changes nothing.
 *
 * Threads: control.
 * Errors: -EINVAL: `depth` is above 2^22.
 */
WHARF_API int wharf_cq_grow(struct wharf_cq *cq, uint32_t depth);

/**
 * Runs a turn of an inline loop, and takes up to `count` completions. Returns how many.
 *
 * Threads: fast.
 * Errors: the usual.
 */
WHARF_API int wharf_cq_poll(struct wharf_cq *cq, struct wharf_completion *completions,
			    unsigned int count);

/**
 * Polls until there is a completion, sleeping when idle. Returns how many.
 *
 * Threads: waits.
 * Errors: -ETIMEDOUT. -EINTR: see wharf_cq_interrupt(). -EINVAL: `count` is 0.
 */
WHARF_API int wharf_cq_wait(struct wharf_cq *cq, struct wharf_completion *completions,
			    unsigned int count, uint64_t timeout_us);

/** Only a completion that has failed, or has WHARF_COMPLETION_SOLICITED, counts. */
#define WHARF_ARM_SOLICITED (1u << 0)

/**
 * Arms the queue's descriptor (see wharf/wait.h), in place of any earlier arming. It fires when the
 * queue has a completion, subject to `flags` and to moderation. One that a poll takes first may not
 * fire it. It also fires when completions that have no post have filled their slots, so that none
 * is stuck.
 *
 * Returns 1 if it has fired already, and otherwise 0: it is safe to sleep.
 *
 * Threads: control.
 * Errors: -EINVAL: no such flag.
 */
WHARF_API int wharf_cq_arm(struct wharf_cq *cq, uint32_t flags);

/**
 * Returns the queue's descriptor, which the first call makes.
 *
 * Threads: control.
 * Errors: -EMFILE: too many files are open.
 */
WHARF_API int wharf_cq_fd(struct wharf_cq *cq);

/**
 * Holds back the queue's descriptor and its sets until it has `count` completions, or has had one
 * for `period_us`, whichever is first. For one that was there at arming, the period starts then.
 * Either may be 0, to go by the other alone, and both for no moderation. It applies at once. A
 * failed or solicited completion is never held back, and nor is a poll or wharf_cq_wait().
 *
 * Threads: control.
 * Errors: -EINVAL: `count` is more than the queue's depth.
 */
WHARF_API int wharf_cq_moderate(struct wharf_cq *cq, uint64_t count, uint64_t period_us);

struct wharf_cq_info {
	size_t size;
	/* The queue's indices: how many completions it has been given, and has given. They wrap. */
	uint32_t head;
	uint32_t tail;
	uint32_t armed;	    /**< 1 from wharf_cq_arm() until that fires. */
	uint32_t arm_flags; /**< Of that arming. */
};

/**
 * Reads its options as they now are, defaults filled in, and its state. Either may be NULL.
 *
 * Threads: control.
 * Errors: the usual.
 */
WHARF_API int wharf_cq_query(struct wharf_cq *cq, struct wharf_cq_options *options,
			     struct wharf_cq_info *info);

/**
 * Makes each wharf_cq_wait() that is waiting return -EINTR, or if there is none, the next that
 * would wait. It leaves the descriptor alone.
 *
 * Threads: signal.
 * Errors: the usual.
 */
WHARF_API int wharf_cq_interrupt(struct wharf_cq *cq);

/**
 * The pointer from the queue's options.
 *
 * Threads: any.
 * Errors: none.
 */
WHARF_API void *wharf_cq_context(const struct wharf_cq *cq);

/**
 * A status in a word or two, such as "remote access".
 *
 * Threads: any.
 * Errors: none.
 */
WHARF_API const char *wharf_status_name(enum wharf_status status);

/**
 * One sentence on how a request ended and, if it failed, what to do.
 *
 * Threads: any.
 * Errors: none.
 */
WHARF_API const char *wharf_completion_describe(const struct wharf_completion *completion);

#ifdef __cplusplus
}
#endif

#endif
