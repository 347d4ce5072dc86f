/*
 * An owner keeps queues in this process, and serves their clients on one loop: see wharf/queue.h.
 * It has endpoints and a completion queue of its own, so the program may use the loop too. To use
 * one of its own queues, the program opens a client like anyone else, on this loop or another.
 *
 * One thread serves, and while the loop is inline, that thread runs it too. It is the owner's own,
 * unless the program brings one, such as an EAL lcore.
 */
#ifndef WHARF_QUEUE_OWNER_H
#define WHARF_QUEUE_OWNER_H

#include <wharf/address.h>
#include <wharf/queue.h>

#ifdef __cplusplus
extern "C" {
#endif

struct wharf_queue_owner;

/** Start no thread: the program calls wharf_queue_owner_serve(). */
#define WHARF_QUEUE_OWNER_MANUAL (1u << 0)
/** Clients may neither create nor destroy queues. */
#define WHARF_QUEUE_OWNER_FIXED (1u << 1)

struct wharf_queue_owner_options {
	size_t size;
	void *context;
	/**
	 * For the entries of all its queues: 4 GiB. Each counts with its context and 128 bytes
	 * more. When it is used up, producers wait, and other queues' smaller entries may pass
	 * them.
	 */
	uint64_t memory_bytes;
	uint32_t max_queues; /**< 65,536. */
	/** At once: 4096, at most 131,072. The loop's limits on channels apply too. */
	uint32_t max_clients;
	uint32_t flags;	   /**< WHARF_QUEUE_OWNER_* */
	uint32_t reserved; /**< Zero. */
};

/**
 * Opens an owner on a loop that listens. The loop cannot close before it. Clients can come at once,
 * so to have certain queues ready for the first, make the owner manual, or have clients wait.
 *
 * Threads: control.
 * Errors: -EINVAL: an option is wrong. -EADDRINUSE: the loop has an owner. -EAGAIN: the process may
 * have no more threads. -EIO: the kernel gave no random numbers.
 */
WHARF_API int wharf_queue_owner_open(struct wharf_loop *loop,
				     const struct wharf_queue_owner_options *options,
				     struct wharf_queue_owner **owner);

/**
 * Closes an owner at once, and drops its queues. Its clients are told. NULL is allowed.
 *
 * Threads: last.
 * Errors: the usual.
 */
WHARF_API int wharf_queue_owner_close(struct wharf_queue_owner *owner);

/**
 * For a manual owner: does the work that there is, and if there is none, waits up to `timeout_us`
 * for some. Returns 1 if there was any, and otherwise 0.
 *
 * Threads: one.
 * Errors: -EINTR: see wharf_queue_owner_interrupt(). -EINVAL: the owner has its own thread. -EBUSY:
 * another thread is in this call.
 */
WHARF_API int wharf_queue_owner_serve(struct wharf_queue_owner *owner, uint64_t timeout_us);

/**
 * Makes a wharf_queue_owner_serve() that is waiting return -EINTR, or if there is none, the next
 * that would wait.
 *
 * Threads: signal.
 * Errors: the usual.
 */
WHARF_API int wharf_queue_owner_interrupt(struct wharf_queue_owner *owner);

/**
 * Says how soon a manual owner must be served again if no packet comes: from 0 to WHARF_FOREVER.
 *
 * Threads: control.
 * Errors: the usual.
 */
WHARF_API int wharf_queue_owner_timeout(struct wharf_queue_owner *owner, uint64_t *timeout_us);

/**
 * Arms a manual owner's descriptor (see wharf/wait.h). Returns 1 if it has fired already, and
 * otherwise 0: it is safe to sleep, for no longer than wharf_queue_owner_timeout() says.
 *
 * Threads: control.
 * Errors: the usual.
 */
WHARF_API int wharf_queue_owner_arm(struct wharf_queue_owner *owner);

/**
 * Returns the owner's descriptor, which the first call makes.
 *
 * Threads: control.
 * Errors: -EMFILE: too many files are open.
 */
WHARF_API int wharf_queue_owner_fd(struct wharf_queue_owner *owner);

/**
 * Makes an empty queue, with no round trip, and whether or not the owner is fixed.
 *
 * Threads: control.
 * Errors: -EEXIST, -ENAMETOOLONG, -EINVAL, -ENOSPC: as for wharf_queue_create(). -ENOKEY: the
 * policy needs a device that has a key file.
 */
WHARF_API int wharf_queue_owner_create(struct wharf_queue_owner *owner, const char *name,
				       const struct wharf_queue_options *options);

/**
 * Does what wharf_queue_destroy() does, with no handle, and whether or not the owner is fixed.
 *
 * Threads: control.
 * Errors: -ENOENT: there is no such queue. -ENAMETOOLONG, -EINVAL: there can be none of that name.
 */
WHARF_API int wharf_queue_owner_destroy(struct wharf_queue_owner *owner, const char *name);

/**
 * Calls `each` for every queue, the oldest first, until that returns other than 0. Returns what it
 * last did. Nothing is served meanwhile, and it must make no call on the owner.
 *
 * Threads: control.
 * Errors: the usual.
 */
WHARF_API int wharf_queue_owner_list(struct wharf_queue_owner *owner,
				     int (*each)(const char *name,
						 const struct wharf_queue_info *info,
						 void *context),
				     void *context);

/**
 * Begins to stop. New clients, queues, handles and subscriptions get -ESHUTDOWN, and so do requests
 * for entries, but for transfers that have begun. Claims can still be committed. Close it when
 * `unfinished` is 0, or sooner.
 *
 * Threads: control.
 * Errors: the usual.
 */
WHARF_API int wharf_queue_owner_drain(struct wharf_queue_owner *owner);

struct wharf_queue_owner_info {
	size_t size;
	struct wharf_address address; /**< The loop's, for clients. */
	uint64_t memory_bytes;
	/* Now. */
	uint64_t used_bytes;
	uint64_t queues;
	uint64_t clients;
	uint64_t handles;
	uint64_t requests;  /**< That are waiting, or whose entries are moving. */
	uint64_t transfers; /**< Of those, the second sort. */
	uint64_t claims;
	/** Requests, claims, and messages that clients have yet to acknowledge. */
	uint64_t unfinished;
	/* Since it was opened. */
	uint64_t clients_accepted;
	uint64_t clients_refused;
	uint64_t clients_lost;	    /**< They went without closing. */
	uint64_t clients_malformed; /**< They were cut off for what they sent. */
	uint64_t attaches_denied;   /**< For a token or a policy. */
};

/**
 * Describes the owner, and how it stands now.
 *
 * Threads: control.
 * Errors: the usual.
 */
WHARF_API int wharf_queue_owner_query(struct wharf_queue_owner *owner,
				      struct wharf_queue_owner_info *info);

/**
 * The pointer from the owner's options.
 *
 * Threads: any.
 * Errors: none.
 */
WHARF_API void *wharf_queue_owner_context(const struct wharf_queue_owner *owner);

#ifdef __cplusplus
}
#endif

#endif
