/*
 * Posting work. Every request that is accepted gets exactly one completion.
 * Until then its buffers are Wharf's, and afterwards Wharf never touches them.
 * The request itself and its lists are copied, and are the caller's again at once.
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

/** The most pieces, and the most ranges, in one request. */
#define WHARF_LIST_MAX (UINT32_C(1) << 20)

enum wharf_op {
	/** Completes when the peer has the whole message, in a receive or held for one. */
	WHARF_OP_SEND = 1,
	/** Takes the oldest message from anyone. Its `peer` must be WHARF_PEER_ANY. */
	WHARF_OP_RECEIVE,
	/** Completes when the bytes are in the peer's memory. */
	WHARF_OP_WRITE,
	/** Completes when the bytes are here. Sees earlier writes, and may see later ones. */
	WHARF_OP_READ,
};

/** One of a list of places in a peer's regions. */
struct wharf_range {
	struct wharf_remote at;
	uint64_t length;
};

/** 128 bytes. Zero what is not used, as a designated initialiser does. */
struct wharf_request {
	uint32_t op;	/**< enum wharf_op */
	uint32_t flags; /**< Zero. */
	wharf_peer_t peer;
	void *context; /**< Comes back in the completion. */

	/** Local memory: `length` bytes at `buffer`, or `piece_count` pieces. */
	union {
		void *buffer;
		const struct iovec *pieces;
	};
	uint64_t length; /**< Zero with a list of pieces. */
	uint32_t piece_count;

	/**
	 * Remote memory, for a write or a read: as many bytes as the local side has,
	 * at `remote` or in `range_count` ranges. If any range is refused, none is
	 * touched.
	 */
	uint32_t range_count;
	union {
		struct wharf_remote remote;
		const struct wharf_range *ranges;
	};

	uint64_t reserved[7]; /**< Zero. */
};

/**
 * Posts requests, in order, until one is refused. Returns how many were
 * accepted, or if none was, why the first was refused:
 *
 * -EAGAIN: the endpoint's queue or its completion queue is full, so poll and try
 * again. -EINVAL: a field is wrong. -ENOENT: no such peer. -EMSGSIZE: too many
 * bytes. -E2BIG: too long a list. -ENOMEM: no memory to copy a list.
 */
WHARF_API int wharf_post(struct wharf_endpoint *endpoint, const struct wharf_request *requests,
			 unsigned int count);

/* One request with one buffer. Each returns 0, or fails as wharf_post() does. */

WHARF_API int wharf_send(struct wharf_endpoint *endpoint, wharf_peer_t peer, const void *buffer,
			 size_t length, void *context);

WHARF_API int wharf_receive(struct wharf_endpoint *endpoint, void *buffer, size_t length,
			    void *context);

WHARF_API int wharf_write(struct wharf_endpoint *endpoint, wharf_peer_t peer, const void *buffer,
			  size_t length, struct wharf_remote remote, void *context);

WHARF_API int wharf_read(struct wharf_endpoint *endpoint, wharf_peer_t peer, void *buffer,
			 size_t length, struct wharf_remote remote, void *context);

#ifdef __cplusplus
}
#endif

#endif
