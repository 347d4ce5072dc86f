/*
 * An endpoint is a send queue and a receive queue on one loop. It is reliable
 * and needs no connection: each request names its peer.
 *
 * Between two endpoints, requests take effect in the order posted, and one that
 * succeeds took effect exactly once. A message takes effect when it is matched
 * with a receive or held for one, so an unmatched message delays nothing.
 */
#ifndef WHARF_ENDPOINT_H
#define WHARF_ENDPOINT_H

#include <wharf/address.h>

#ifdef __cplusplus
extern "C" {
#endif

/** For `hold_bytes` and `hold_messages`: no limit. */
#define WHARF_UNLIMITED UINT64_MAX

struct wharf_endpoint_options {
	size_t size;
	void *context;
	/** Where receives complete: with everything else. */
	struct wharf_cq *receive_cq;
	/** The ID in its address: the lowest that is free, so 0 for the first. */
	uint32_t id;
	/** Sends, writes and reads in flight: 1024, at most 2^20. */
	uint32_t send_depth;
	/** Receives posted: 1024, at most 2^20. */
	uint32_t receive_depth;
	/** A longer message stays here until its receive pulls it: 32 KiB, at most 16 MiB. */
	uint32_t eager_bytes;
	/** Bytes held of messages with no receive: 16 MiB. More stay with their senders. */
	uint64_t hold_bytes;
	/**
	 * Messages held before their senders must wait: 4096. Each channel may add 4, and
	 * senders keep the credit that an earlier endpoint with this id gave them.
	 */
	uint64_t hold_messages;
};

/**
 * Opens an endpoint whose requests complete on `cq`.
 *
 * -EINVAL: an option is wrong, or a completion queue is another loop's.
 * -EADDRINUSE: the id is taken.
 */
WHARF_API int wharf_endpoint_open(struct wharf_loop *loop, struct wharf_cq *cq,
				  const struct wharf_endpoint_options *options,
				  struct wharf_endpoint **endpoint);

/**
 * Closes an endpoint. By the time this returns, each of its requests has its
 * completion, WHARF_STATUS_FLUSHED if it had not finished, and its held messages
 * are gone. NULL is allowed.
 */
WHARF_API int wharf_endpoint_close(struct wharf_endpoint *endpoint);

/** The address at which peers reach the endpoint. */
WHARF_API struct wharf_address wharf_endpoint_address(const struct wharf_endpoint *endpoint);

/** The pointer from the endpoint's options. */
WHARF_API void *wharf_endpoint_context(const struct wharf_endpoint *endpoint);

#ifdef __cplusplus
}
#endif

#endif
