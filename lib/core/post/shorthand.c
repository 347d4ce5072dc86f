/* The one-line forms of common requests. */
#include <wharf/atomic.h>

#include "core/post/post.h"

static inline int
post_one(struct wharf_endpoint *endpoint, const struct wharf_request *request)
{
	int result = wharf_post(endpoint, request, 1);

	return result < 0 ? result : 0;
}

/* 0 if it is not simple, and nothing has been done. */
static __rte_always_inline int
try_simple(struct wharf_endpoint *endpoint, const struct wharf_request *request)
{
	struct wharf_loop *loop = endpoint->loop;
	int result = 0;

	wf_lock(&loop->lock);
	if (wf_post_is_simple(endpoint, request, request->op, request->flags))
		result = wf_post_simple(endpoint, request, request->op, request->flags, true);
	wf_post_end(loop);
	return result;
}

/* Each function has the parameters that this names. */
#define REQUEST(operation, bytes, size, ...)                                                       \
	(&(struct wharf_request){.op = WHARF_OP_##operation,                                       \
				 .context = context,                                               \
				 .buffer = (void *)(bytes),                                        \
				 .length = (size),                                                 \
				 __VA_ARGS__})

#define POST(...) post_one(endpoint, REQUEST(__VA_ARGS__))

/* Only the second request's address is ever needed, so only that is built. */
#define POST_QUICKLY(...)                                                                          \
	({                                                                                         \
		int result = try_simple(endpoint, REQUEST(__VA_ARGS__));                           \
		likely(result != 0) ? RTE_MIN(result, 0) : POST(__VA_ARGS__);                      \
	})

int
wharf_send(struct wharf_endpoint *endpoint, wharf_peer_t peer, const void *buffer, size_t length,
	   void *context)
{
	WF_REQUIRE(endpoint);
	return POST_QUICKLY(SEND, buffer, length, .peer = peer);
}

int
wharf_receive(struct wharf_endpoint *endpoint, void *buffer, size_t length, void *context)
{
	WF_REQUIRE(endpoint);
	return POST_QUICKLY(RECEIVE, buffer, length, .peer = WHARF_PEER_ANY);
}

int
wharf_send_tagged(struct wharf_endpoint *endpoint, wharf_peer_t peer, const void *buffer,
		  size_t length, uint64_t tag, void *context)
{
	WF_REQUIRE(endpoint);
	return POST_QUICKLY(SEND, buffer, length, .peer = peer, .flags = WHARF_TAGGED,
			    .match.tag = tag);
}

int
wharf_receive_tagged(struct wharf_endpoint *endpoint, wharf_peer_t peer, void *buffer,
		     size_t length, uint64_t tag, uint64_t ignore, void *context)
{
	WF_REQUIRE(endpoint);
	return POST_QUICKLY(RECEIVE, buffer, length, .peer = peer, .flags = WHARF_TAGGED,
			    .match = {.tag = tag, .ignore = ignore});
}

int
wharf_write(struct wharf_endpoint *endpoint, wharf_peer_t peer, const void *buffer, size_t length,
	    struct wharf_remote remote, void *context)
{
	return POST(WRITE, buffer, length, .peer = peer, .remote = remote);
}

int
wharf_read(struct wharf_endpoint *endpoint, wharf_peer_t peer, void *buffer, size_t length,
	   struct wharf_remote remote, void *context)
{
	return POST(READ, buffer, length, .peer = peer, .remote = remote);
}

int
wharf_fetch_add(struct wharf_endpoint *endpoint, wharf_peer_t peer, uint64_t *old, uint64_t addend,
		struct wharf_remote remote, void *context)
{
	return POST(ATOMIC, old, sizeof(*old), .peer = peer, .remote = remote,
		    .atomic = {&addend, NULL, WHARF_ATOMIC_ADD, WHARF_TYPE_UINT64});
}

int
wharf_compare_swap(struct wharf_endpoint *endpoint, wharf_peer_t peer, uint64_t *old,
		   uint64_t expected, uint64_t desired, struct wharf_remote remote, void *context)
{
	return POST(ATOMIC, old, sizeof(*old), .peer = peer, .remote = remote,
		    .atomic = {&desired, &expected, WHARF_ATOMIC_COMPARE_SWAP, WHARF_TYPE_UINT64});
}
