/* Messages to and from a side's peer. */
#ifndef TEST_OFI_POSTS_H
#define TEST_OFI_POSTS_H

#include "sides.h"

/* The forms that a call has, such as fi_send(), fi_sendv() and fi_sendmsg(). */
enum form {
	PLAIN,
	VECTOR,
	MESSAGE,
	/* Only sends and writes have the rest. */
	WITH_DATA,
	MESSAGE_WITH_DATA,
	INJECT,
	INJECT_WITH_DATA,
	FORMS
};

/* Each is a new buffer, which is also the request's context. */
uint8_t *post_send(struct side *side, size_t length);
uint8_t *post_receive(struct side *side, size_t length);
uint8_t *post_tagged_send(struct side *side, size_t length, uint64_t tag);
uint8_t *post_tagged_receive(struct side *side, size_t length, uint64_t tag, uint64_t ignore);

/* fi_sendmsg() and fi_recvmsg(), of one buffer, which is the context. */
ssize_t send_with(struct side *side, void *bytes, size_t length, uint64_t flags);
ssize_t receive_with(struct side *side, void *bytes, size_t length, uint64_t flags);

/* One message, checked at both ends. It is the receive's entry. */
struct entry exchange(struct side *from, struct side *to, size_t length);

#endif
