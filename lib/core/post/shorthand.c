/* The one-line forms of common requests. */
#include <wharf/atomic.h>
#include <wharf/request.h>

static inline int
post_one(struct wharf_endpoint *endpoint, const struct wharf_request *request)
{
	int result = wharf_post(endpoint, request, 1);

	return result < 0 ? result : 0;
}

/* Each function has the parameters that this names. */
#define POST(operation, bytes, size, ...)                                                          \
	post_one(endpoint, &(struct wharf_request){.op = WHARF_OP_##operation,                     \
						   .context = context,                             \
						   .buffer = (void *)(bytes),                      \
						   .length = (size),                               \
						   __VA_ARGS__})

int
wharf_send(struct wharf_endpoint *endpoint, wharf_peer_t peer, const void *buffer, size_t length,
	   void *context)
{
	return POST(SEND, buffer, length, .peer = peer);
}

int
wharf_receive(struct wharf_endpoint *endpoint, void *buffer, size_t length, void *context)
{
	return POST(RECEIVE, buffer, length, .peer = WHARF_PEER_ANY);
}

int
wharf_send_tagged(struct wharf_endpoint *endpoint, wharf_peer_t peer, const void *buffer,
		  size_t length, uint64_t tag, void *context)
{
	return POST(SEND, buffer, length, .peer = peer, .flags = WHARF_TAGGED, .match.tag = tag);
}

int
wharf_receive_tagged(struct wharf_endpoint *endpoint, wharf_peer_t peer, void *buffer,
		     size_t length, uint64_t tag, uint64_t ignore, void *context)
{
	return POST(RECEIVE, buffer, length, .peer = peer, .flags = WHARF_TAGGED,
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
