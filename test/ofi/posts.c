#include "posts.h"

uint8_t *
post_send(struct side *side, size_t length)
{
	uint8_t *bytes = noise(length);

	POST(fi_send(side->ep, bytes, length, NULL, side->peer, bytes));
	return bytes;
}

uint8_t *
post_receive(struct side *side, size_t length)
{
	uint8_t *bytes = blank(length);

	POST(fi_recv(side->shared != NULL ? side->shared : side->ep, bytes, length, NULL, ANY,
		     bytes));
	return bytes;
}

uint8_t *
post_tagged_send(struct side *side, size_t length, uint64_t tag)
{
	uint8_t *bytes = noise(length);

	POST(fi_tsend(side->ep, bytes, length, NULL, side->peer, tag, bytes));
	return bytes;
}

uint8_t *
post_tagged_receive(struct side *side, size_t length, uint64_t tag, uint64_t ignore)
{
	uint8_t *bytes = blank(length);

	POST(fi_trecv(side->shared != NULL ? side->shared : side->ep, bytes, length, NULL, ANY, tag,
		      ignore, bytes));
	return bytes;
}

ssize_t
send_with(struct side *side, void *bytes, size_t length, uint64_t flags)
{
	const struct iovec part = {bytes, length};

	return fi_sendmsg(side->ep, &(struct fi_msg){&part, NULL, 1, side->peer, bytes, 0}, flags);
}

ssize_t
receive_with(struct side *side, void *bytes, size_t length, uint64_t flags)
{
	const struct iovec part = {bytes, length};

	return fi_recvmsg(side->ep, &(struct fi_msg){&part, NULL, 1, ANY, bytes, 0}, flags);
}

struct entry
exchange(struct side *from, struct side *to, size_t length)
{
	uint8_t *in = post_receive(to, length);
	uint8_t *out = post_send(from, length);
	const struct entry entry = ENTRY(to->received, in, FI_MSG | FI_RECV, length);

	ENTRY(from->sent, out, FI_MSG | FI_SEND);
	SAME(in, out, length);
	return entry;
}
