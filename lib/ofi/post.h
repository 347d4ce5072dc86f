/*
 * From a call to a request: what message.c, rma.c and atomic.c have in common. It is inline so
 * that each call keeps only the branches that its flags leave open.
 */
#ifndef WHARF_OFI_POST_H
#define WHARF_OFI_POST_H

#include "ofi/objects.h"

#define ALWAYS_INLINE inline __attribute__((always_inline))

/* Every request completes only when its peer has carried it out, which meets all of these. */
#define LEVELS (FI_INJECT_COMPLETE | FI_TRANSMIT_COMPLETE | FI_DELIVERY_COMPLETE)

#define TRANSMIT_FLAGS (FI_COMPLETION | FI_INJECT | LEVELS | FI_MORE | FI_FENCE)

/* What op_flags may have. */
static const uint64_t default_flags[SIDES] = {
	[TRANSMIT] = FI_COMPLETION | FI_INJECT | LEVELS,
	[RECEIVE] = FI_COMPLETION | FI_MULTI_RECV | LEVELS,
};

extern struct fi_ops_msg message_ops;
extern struct fi_ops_tagged tagged_ops;
extern struct fi_ops_rma rma_ops;
extern struct fi_ops_atomic atomic_ops;

/* post.c */

/* For Wharf's error. */
int post_failed(const struct endpoint *endpoint, int error);
/* The same, but first it sees whether a deeper completion queue would take the request. */
int post_again(struct endpoint *endpoint, enum side side, const struct wharf_request *request,
	       int error);
/* For a side that has no queue. */
ssize_t post_elsewhere(struct endpoint *endpoint, enum side side, struct wharf_request *request);
int post_refuse_list(size_t count);
uint64_t post_length(const struct wharf_request *request);

/* A call's own flags, and FI_COMPLETION unless the binding leaves that to the call. */
static inline uint64_t
flags_given(const struct fid_ep *fid, enum side side, uint64_t flags)
{
	return flags | endpoint_of(fid)->forced_flags[side];
}

/* For a call that has none. */
static inline uint64_t
flags_usual(const struct fid_ep *fid, enum side side)
{
	return flags_given(fid, side, OBJECT(facade, fid)->op_flags[side]);
}

static inline int
post_list(struct wharf_request *request, const struct iovec *list, size_t count)
{
	if (count > LIST_LIMIT || (count > 0 && list == NULL))
		return post_refuse_list(count);
	if (count == 1) {
		request->buffer = list->iov_base;
		request->length = list->iov_len;
	} else if (count > 1) {
		request->pieces = list;
		request->piece_count = count;
	}
	return 0;
}

/* `value` counts only with FI_REMOTE_CQ_DATA. */
static ALWAYS_INLINE ssize_t
post_transmit(const struct fid_ep *fid, struct wharf_request *request, fi_addr_t address,
	      uint64_t flags, uint64_t value)
{
	struct endpoint *endpoint = endpoint_of(fid);
	bool changes = request->op == WHARF_OP_WRITE || request->op == WHARF_OP_ATOMIC;
	bool carries = request->op == WHARF_OP_SEND || request->op == WHARF_OP_WRITE;
	bool unwatched = !(flags & FI_COMPLETION);
	int result;

	if (endpoint->queue[TRANSMIT] == NULL)
		return post_elsewhere(endpoint, TRANSMIT, request);
	if (endpoint->av != NULL &&
	    (request->peer = av_peer(endpoint->av, address)) == WHARF_PEER_ANY)
		return refuse_address(address);
	if (carries && (flags & FI_INJECT)) {
		if ((request->piece_count ? post_length(request) : request->length) >
		    endpoint->inject_size)
			return refuse(FI_EMSGSIZE, "at most %zu bytes can be injected",
				      endpoint->inject_size);
		request->flags |= WHARF_INLINE;
	}
	if (flags & FI_REMOTE_CQ_DATA) {
		request->flags |= WHARF_IMMEDIATE;
		request->value = value;
	}
	request->flags |= (changes ? endpoint->write_order : endpoint->order) |
			  (unwatched ? WHARF_UNSIGNALLED : 0) |
			  (flags & FI_MORE ? WHARF_DEFERRED : 0) |
			  (flags & FI_FENCE ? WHARF_BARRIER : 0);
	result = wharf_post(endpoint->queue[TRANSMIT], request, 1);
	if (result < 0 && (result = post_again(endpoint, TRANSMIT, request, result)) < 0)
		return result;
	/* Others wait to share a packet until the next poll. After this, none may come. */
	if (unwatched && !(flags & FI_MORE))
		wharf_loop_flush(endpoint->domain->loop);
	return 0;
}

/* Or a peek. */
static ALWAYS_INLINE ssize_t
post_receive(const struct fid_ep *fid, struct wharf_request *request, fi_addr_t address,
	     uint64_t flags)
{
	struct endpoint *endpoint = endpoint_of(fid);
	int result;

	if (address != FI_ADDR_UNSPEC && (endpoint->caps & FI_DIRECTED_RECV)) {
		if (endpoint->av == NULL)
			return refuse(FI_EOPBADSTATE,
				      "a source needs an address vector: enable an endpoint first");
		request->peer = av_peer(endpoint->av, address);
		if (request->peer == WHARF_PEER_ANY)
			return refuse_address(address);
	}
	if (!(flags & FI_COMPLETION) && request->op != WHARF_OP_PEEK)
		request->flags |= WHARF_UNSIGNALLED;
	if ((flags & FI_MULTI_RECV) && !(request->flags & WHARF_TAGGED)) {
		request->flags |= WHARF_MULTI;
		request->value = MIN(endpoint->least_multi, request->length);
	}
	if (endpoint->queue[RECEIVE] == NULL)
		return post_elsewhere(endpoint, RECEIVE, request);
	result = wharf_post(endpoint->queue[RECEIVE], request, 1);
	return result < 0 ? post_again(endpoint, RECEIVE, request, result) : 0;
}

#endif
