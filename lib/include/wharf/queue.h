/*
 * Remote queues. A queue is a bounded FIFO, with a name, in the memory of its owner: wharfd, or any
 * program that uses wharf/queue_owner.h. It is not durable. docs/queues.md is the guide.
 *
 *   loop ── client ── queue
 *
 * A client is a connection to one owner. It is made by the first request, and made again by the
 * first after it is lost. A queue here is a handle: one producer, one consumer, or both.
 *
 * Any call that waits for the owner's answer, and any completion, may have "the owner's" errors:
 *
 *   -ECONNREFUSED  No owner could be reached at the address.
 *   -ECONNRESET    The owner has gone, was silent for the loop's peer timeout, or had to drop the
 *                  connection: it had no memory to answer, or could not read what it was sent.
 *   -ESHUTDOWN     It is stopping.
 *   -EUSERS        It has as many clients as it may.
 *   -ENOKEY        The keys differ, or the client's policy is weaker than the queue's.
 *   -EPROTO        One side could not understand the other.
 *   -ENOMEM        One side is out of memory.
 *   -EIDRM         The queue was destroyed, or went with an earlier owner at that address.
 *   -EINTR         See wharf_queue_client_interrupt().
 *   -EAGAIN        For a call: posted requests have taken the client's `depth`, so poll first.
 *
 * A timeout is counted by the owner, from when the request reaches it, so a request that timed out
 * did nothing. It bounds the wait for room, an entry or a name, and not a transfer that has begun.
 */
#ifndef WHARF_QUEUE_H
#define WHARF_QUEUE_H

#include <sys/uio.h>

#include <wharf/cq.h>
#include <wharf/device.h>

#ifdef __cplusplus
extern "C" {
#endif

struct wharf_queue;
struct wharf_queue_client;

/** The most bytes in a name. It has at least one, and any but NUL will do. */
#define WHARF_QUEUE_NAME_MAX 255
/** The most bytes of context beside an entry. */
#define WHARF_QUEUE_CONTEXT_MAX 256
/** An entry of up to this many bytes travels with its request or answer. */
#define WHARF_QUEUE_SMALL_MAX 8192

struct wharf_queue_client_options {
	size_t size;
	void *context;
	/** Requests that are posted and not yet polled: 1024, at most 4096. */
	uint32_t depth;
	/** enum wharf_policy: the device's. Nothing travels under a weaker one. */
	uint32_t policy;
};

/**
 * Opens a client of the owner at "HOST[:PORT]", which may be this loop. It sends nothing, and
 * leaves the loop's events and its other endpoints alone. The loop cannot close before it.
 *
 * Threads: control.
 * Errors: -EINVAL: an option is wrong. -ENOKEY: the policy needs a device that has a key file.
 * -EIO: the kernel gave no random numbers. Otherwise those of wharf_peer_insert().
 */
WHARF_API int wharf_queue_client_open(struct wharf_loop *loop, const char *owner,
				      const struct wharf_queue_client_options *options,
				      struct wharf_queue_client **client);

/**
 * Closes a client and its handles, and waits up to five seconds for the owner to have its commits.
 * Other claims return to their queues. Requests in flight are dropped, with no completion, and
 * their buffers are the caller's again. NULL is allowed.
 *
 * Threads: last.
 * Errors: -ECONNRESET: as for wharf_queue_detach(). It is closed all the same.
 */
WHARF_API int wharf_queue_client_close(struct wharf_queue_client *client);

/**
 * The pointer from the client's options.
 *
 * Threads: any.
 * Errors: none.
 */
WHARF_API void *wharf_queue_client_context(const struct wharf_queue_client *client);

/* A queue's life. */

enum wharf_queue_mode {
	/** A producer waits while the queue is full. */
	WHARF_QUEUE_MODE_WAIT,
	/**
	 * The oldest entries are dropped to make room, but never one that is claimed or arriving.
	 * No request times out while an earlier one of its handle's is arriving.
	 */
	WHARF_QUEUE_MODE_OVERWRITE,
};

struct wharf_queue_options {
	size_t size;
	/** The most entries, with those that are claimed or still arriving: 1024. */
	uint64_t depth;
	/** The most bytes in them, contexts apart: half of the owner's memory, at most all. */
	uint64_t max_bytes;
	/** An entry that is this old, and not claimed, is dropped: never. */
	uint64_t expiry_us;
	/**
	 * Any text but the empty one, which whoever attaches must then have: none. A client sends
	 * its hash to create the queue, and only an encrypted channel hides that.
	 */
	const char *token;
	uint32_t mode;	 /**< enum wharf_queue_mode */
	uint32_t policy; /**< enum wharf_policy: the least that a client needs, to attach. */
};

/**
 * Has the client's owner make an empty queue.
 *
 * Threads: waits.
 * Errors: the owner's. -EEXIST: the name is in use. -ENAMETOOLONG: it is too long. -EINVAL: it is
 * empty, or an option is wrong. -ENOSPC: the owner has as many queues as it may. -EPERM: it lets no
 * client create one.
 */
WHARF_API int wharf_queue_create(struct wharf_queue_client *client, const char *name,
				 const struct wharf_queue_options *options);

/**
 * Calls `each` with every name that the client's policy would admit it to, the oldest first, until
 * that returns other than 0. Returns what it last did. It may make any call but closing the client.
 *
 * Threads: waits.
 * Errors: the owner's.
 */
WHARF_API int wharf_queue_list(struct wharf_queue_client *client,
			       int (*each)(const char *name, void *context), void *context);

struct wharf_queue_attach_options {
	size_t size;
	void *context;
	/** It is proved, and never sent. A queue that has no token ignores it. */
	const char *token;
	/** How long to wait for the name, and for its owner to start: not at all. */
	uint64_t timeout_us;
};

/**
 * Gives a handle. It outlives a lost connection, and never reaches a later queue of the same name.
 *
 * Threads: waits.
 * Errors: the owner's. -ENOENT: there is no such queue, or none came in time. -EACCES: the token is
 * wrong or missing. -ENAMETOOLONG: the name is too long. -EINVAL: it is empty. -EMFILE: the client
 * has 16,384 handles.
 */
WHARF_API int wharf_queue_attach(struct wharf_queue_client *client, const char *name,
				 const struct wharf_queue_attach_options *options,
				 struct wharf_queue **queue);

/**
 * Frees a handle, whatever it returns, once the owner has answered. Its requests are cancelled,
 * with no completion, and its claims return to the queue. NULL is allowed.
 *
 * Threads: last.
 * Errors: -ECONNRESET: a commit may not have reached the owner, so its entry may be delivered
 * again.
 */
WHARF_API int wharf_queue_detach(struct wharf_queue *queue);

/**
 * Drops every entry, claimed or not. Requests that are waiting or moving end with -ESTALE.
 *
 * Threads: waits.
 * Errors: the owner's.
 */
WHARF_API int wharf_queue_reset(struct wharf_queue *queue);

/**
 * Drops every entry and frees the name. Requests that are waiting or moving end with -EIDRM. Each
 * handle must still be detached.
 *
 * Threads: waits.
 * Errors: the owner's. -EPERM: it lets no client destroy a queue.
 */
WHARF_API int wharf_queue_destroy(struct wharf_queue *queue);

/**
 * Changes a queue's mode and its expiry at once. They apply to the entries and the producers that
 * are there, too.
 *
 * Threads: waits.
 * Errors: the owner's. -EINVAL: no such mode.
 */
WHARF_API int wharf_queue_set_mode(struct wharf_queue *queue, enum wharf_queue_mode mode,
				   uint64_t expiry_us);

struct wharf_queue_info {
	size_t size;
	/* As in its options, with the defaults filled in. */
	uint64_t depth;
	uint64_t max_bytes;
	uint64_t expiry_us;
	uint32_t mode;
	uint32_t policy; /**< Or the owner's device's, if that has a key and is stronger. */
	uint32_t has_token;
	/* Now. */
	uint32_t handles;
	uint64_t entries;  /**< Ready for a dequeue. */
	uint64_t claimed;  /**< Dequeued, or being so, and not yet committed. */
	uint64_t arriving; /**< They have their room, and are not yet whole. */
	uint64_t bytes;	   /**< Of all three. */
	uint64_t waiting_producers;
	uint64_t waiting_consumers;
	/* Since it was created. */
	uint64_t enqueued;
	uint64_t dequeued; /**< And committed. */
	uint64_t overwritten;
	uint64_t expired;
	uint64_t discarded;   /**< By resets. */
	uint64_t returned;    /**< Claims that were released, or whose consumer had gone. */
	uint64_t queued_us;   /**< From enqueue to last claim, summed over those dequeued. */
	uint64_t transfer_us; /**< That the owner spent on reading and writing large entries. */
};

/**
 * Describes a queue, after all that was posted or committed before has reached its owner.
 *
 * Threads: waits.
 * Errors: the owner's.
 */
WHARF_API int wharf_queue_query(struct wharf_queue *queue, struct wharf_queue_info *info);

/**
 * Asks which of one client's handles still have their queue, and sets each of `alive` to 1 or 0.
 * Returns how many do. It takes one round trip for each `depth` of them.
 *
 * Threads: waits.
 * Errors: the owner's. -EINVAL: the handles are not all one client's.
 */
WHARF_API int wharf_queue_check_alive(struct wharf_queue *const *queues, unsigned int count,
				      uint8_t *alive);

/**
 * The pointer from the options that the handle was attached with.
 *
 * Threads: any.
 * Errors: none.
 */
WHARF_API void *wharf_queue_context(const struct wharf_queue *queue);

/* Entries. A handle's enqueues take effect in the order posted, and so do its dequeues. */

enum wharf_queue_op {
	/**
	 * Completes when the whole entry is in the queue.
	 *
	 * -EAGAIN, -ETIMEDOUT: there was no room. -EMSGSIZE: there never can be. -ENODATA: a retry
	 * came too late to tell whether the first try was stored, and did nothing.
	 */
	WHARF_QUEUE_OP_ENQUEUE = 1,
	/**
	 * Claims the oldest entry, moves it to the buffers, and commits it when the caller is given
	 * the completion.
	 *
	 * -EAGAIN, -ETIMEDOUT: there was none. -ENOBUFS: the buffers are too short, so the entry
	 * stays. The completion describes it, as a peek's does.
	 */
	WHARF_QUEUE_OP_DEQUEUE,
	/** Waits as a dequeue does, and describes the oldest entry. It has no buffers. */
	WHARF_QUEUE_OP_PEEK,

	/* Events, which are completions with no request. Their `context` is the handle's. */

	WHARF_QUEUE_OP_NOT_EMPTY = 64,
	/** There is room for the entry that the handle was last refused, or else for one byte. */
	WHARF_QUEUE_OP_NOT_FULL,
};

/** Dequeue: the entry stays claimed, and keeps its room, until it is committed or released. */
#define WHARF_QUEUE_CLAIM (1u << 0)
/**
 * It fails with -ENOLINK if the handle's enqueue before it did, or for a dequeue, the dequeue
 * before it. So a failure leaves no gap. Its timeout starts when that one has stopped waiting.
 * A peek counts as a dequeue, but does not wait to see how an earlier one's transfer ends.
 */
#define WHARF_QUEUE_CHAINED (1u << 1)
/* WHARF_QUEUE_MBUF, in wharf/dpdk.h, is the next. */

/** 96 bytes. Zero what is not used. The request, its list and an enqueue's context are copied. */
struct wharf_queue_request {
	uint32_t op;	/**< enum wharf_queue_op */
	uint32_t flags; /**< WHARF_QUEUE_* */
	struct wharf_queue *queue;
	void *context; /**< Comes back in the completion. */

	/** `length` bytes at `buffer`, or `piece_count` pieces: Wharf's until it completes. */
	union {
		void *buffer;
		const struct iovec *pieces;
	};
	uint64_t length; /**< Zero with pieces. */
	uint32_t piece_count;

	/** Enqueue: its bytes. Otherwise 0, and NULL or room for WHARF_QUEUE_CONTEXT_MAX. */
	uint32_t entry_context_length;
	void *entry_context;

	/** 0 does not wait, and fails with -EAGAIN. It may be WHARF_FOREVER. */
	uint64_t timeout_us;
	/** Enqueue: 0, or the `ticket` that this client gave a first try. It is stored once. */
	uint64_t ticket;
	uint64_t reserved[3]; /**< Zero. */
};

/** The entry was claimed before, and not committed: a consumer may have seen it. */
#define WHARF_QUEUE_COMPLETION_REDELIVERED (1u << 0)
/** A retry found that the first try had been stored. */
#define WHARF_QUEUE_COMPLETION_DUPLICATE (1u << 1)

/** 64 bytes. */
struct wharf_queue_completion {
	void *context;
	struct wharf_queue *queue;
	/**
	 * 0, an error of its operation or from the top of this file, -ESTALE for a reset,
	 * -ECANCELED, or -EFAULT if the owner could not reach the buffers.
	 */
	int32_t error;
	uint8_t op; /**< enum wharf_queue_op */
	/** enum wharf_effect. Only an enqueue's can be unknown, and it then has a `ticket`. */
	uint8_t effect;
	/** If the connection failed, its enum wharf_status and enum wharf_cause. */
	uint8_t status;
	uint8_t cause;
	uint32_t flags; /**< WHARF_QUEUE_COMPLETION_REDELIVERED, WHARF_QUEUE_COMPLETION_DUPLICATE */
	uint32_t entry_context_length;
	uint64_t length; /**< Of the entry. */
	/** Dequeue, peek: when the entry was enqueued, by its owner's CLOCK_REALTIME. */
	uint64_t enqueued_ns;
	union {
		uint64_t claim; /**< With WHARF_QUEUE_CLAIM. Never 0. */
		uint64_t ticket;
	};
	uint64_t reserved;
};

/**
 * Posts requests to any of the client's handles, in order, until one is refused. Returns how many
 * were accepted. A burst shares packets. Requests that find the client with no connection leave
 * when a poll or a wait finds it made.
 *
 * Threads: fast.
 * Errors: only if none was accepted. -EAGAIN: the client has `depth` requests, so poll and try
 * again. -EINVAL: a field is wrong. -EMSGSIZE: too many bytes, or too long a context. -ENOMEM: no
 * memory to describe the buffers.
 */
WHARF_API int wharf_queue_client_post(struct wharf_queue_client *client,
				      const struct wharf_queue_request *requests,
				      unsigned int count);

/**
 * Runs a turn of an inline loop, and takes up to `count` completions. Returns how many.
 *
 * Threads: fast.
 * Errors: the usual.
 */
WHARF_API int wharf_queue_client_poll(struct wharf_queue_client *client,
				      struct wharf_queue_completion *completions,
				      unsigned int count);

/**
 * Polls until there is a completion, sleeping when idle. Returns how many.
 *
 * Threads: waits.
 * Errors: -ETIMEDOUT: `timeout_us`, which is counted here, has passed. -EINTR: see
 * wharf_queue_client_interrupt(). -EINVAL: `count` is 0.
 */
WHARF_API int wharf_queue_client_wait(struct wharf_queue_client *client,
				      struct wharf_queue_completion *completions,
				      unsigned int count, uint64_t timeout_us);

/**
 * Posts requests and waits for them all. Each gets the completion with its own index, which no poll
 * sees. Returns 0 if all succeeded. It waits for room in `depth` unless posted requests alone have
 * taken it.
 *
 * Dequeues are committed as it returns. Until then their entries keep their room, so a request that
 * waits for that room waits in vain.
 *
 * Threads: waits.
 * Errors: the `error` of the first that failed. One that cannot be posted has that of
 * wharf_queue_client_post(), and those after it have -ENOLINK.
 */
WHARF_API int wharf_queue_client_transact(struct wharf_queue_client *client,
					  const struct wharf_queue_request *requests,
					  struct wharf_queue_completion *completions,
					  unsigned int count);

/**
 * Stores one buffer as an entry, waiting up to `timeout_us` for room.
 *
 * Threads: waits.
 * Errors: the owner's, and those of WHARF_QUEUE_OP_ENQUEUE. After -ECONNRESET the entry may have
 * been stored, and only wharf_queue_client_transact() gives the ticket for a retry.
 */
WHARF_API int wharf_queue_enqueue(struct wharf_queue *queue, const void *buffer, size_t length,
				  uint64_t timeout_us);

/**
 * Takes the oldest entry into one buffer, waiting up to `timeout_us` for one. `length` is the
 * entry's, even with -ENOBUFS. `flags`, which may be NULL, are the completion's.
 *
 * Threads: waits.
 * Errors: the owner's, and those of WHARF_QUEUE_OP_DEQUEUE.
 */
WHARF_API int wharf_queue_dequeue(struct wharf_queue *queue, void *buffer, size_t size,
				  size_t *length, uint32_t *flags, uint64_t timeout_us);

/**
 * Commits claims, which removes their entries. The commit shares a packet with the next request, or
 * leaves at the next poll, or in about a millisecond. It waits only if `depth` and more are
 * unacknowledged, and then for up to 200 ms. A claim that a reset or a lost connection has ended is
 * ignored.
 *
 * Threads: waits.
 * Errors: -EINVAL: a claim is 0.
 */
WHARF_API int wharf_queue_commit(struct wharf_queue *queue, const uint64_t *claims,
				 unsigned int count);

/**
 * Returns claimed entries to the head of the queue. Otherwise it is like wharf_queue_commit().
 *
 * Threads: waits.
 * Errors: -EINVAL: a claim is 0.
 */
WHARF_API int wharf_queue_release(struct wharf_queue *queue, const uint64_t *claims,
				  unsigned int count);

/**
 * Asks the owner to end the handle's posted requests that have this context. Each completes soon,
 * with -ECANCELED and no effect, unless it was too late. Returns how many were in flight.
 *
 * Threads: control.
 * Errors: the usual.
 */
WHARF_API int wharf_queue_cancel(struct wharf_queue *queue, void *context);

/**
 * Gives how many bytes the owner has moved for the handle's requests that are in flight, in steps
 * of 2 MiB, as of the last poll or wait.
 *
 * Threads: control.
 * Errors: the usual.
 */
WHARF_API int wharf_queue_progress(struct wharf_queue *queue, uint64_t *bytes);

/**
 * One sentence on how a request ended and, if it failed, what to do.
 *
 * Threads: any.
 * Errors: none.
 */
WHARF_API const char *
wharf_queue_completion_describe(const struct wharf_queue_completion *completion);

/* Events. */

enum wharf_queue_subscription {
	WHARF_QUEUE_SUBSCRIPTION_NONE,
	/**
	 * One event comes. The next needs a request of this handle to have found or left the
	 * queue empty, or for WHARF_QUEUE_OP_NOT_FULL, full.
	 */
	WHARF_QUEUE_SUBSCRIPTION_PULL,
	/** One event comes. The next needs wharf_queue_finish_event(). */
	WHARF_QUEUE_SUBSCRIPTION_PUSH,
};

/**
 * Subscribes a handle to WHARF_QUEUE_OP_NOT_EMPTY or WHARF_QUEUE_OP_NOT_FULL, and waits for the
 * owner's answer. If the condition holds, an event comes at once. When the queue or the connection
 * goes, there is a last event, which has an `error`.
 *
 * Threads: waits.
 * Errors: the owner's. -EINVAL: no such event or subscription.
 */
WHARF_API int wharf_queue_subscribe(struct wharf_queue *queue, enum wharf_queue_op event,
				    enum wharf_queue_subscription subscription);

/**
 * Says that the event has been dealt with. It comes again as soon as its condition holds.
 *
 * Threads: control.
 * Errors: -EINVAL: no such event.
 */
WHARF_API int wharf_queue_finish_event(struct wharf_queue *queue, enum wharf_queue_op event);

/**
 * Arms the client's descriptor (see wharf/wait.h). Returns 1 if it has fired already, and otherwise
 * 0. It may also fire for work that gives no completion.
 *
 * Threads: control.
 * Errors: the usual.
 */
WHARF_API int wharf_queue_client_arm(struct wharf_queue_client *client);

/**
 * Returns the client's descriptor, which the first call makes.
 *
 * Threads: control.
 * Errors: -EMFILE: too many files are open.
 */
WHARF_API int wharf_queue_client_fd(struct wharf_queue_client *client);

/**
 * Ends each call of the client's that is waiting, or if there is none, the next that would wait.
 * Their requests are cancelled: those that the owner stops in time fail with -EINTR, and have no
 * effect. Detaching and closing go on. If the owner has not answered in two seconds, the connection
 * is given up.
 *
 * Threads: signal.
 * Errors: the usual.
 */
WHARF_API int wharf_queue_client_interrupt(struct wharf_queue_client *client);

#ifdef __cplusplus
}
#endif

#endif
