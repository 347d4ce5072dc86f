/* What the tests of matching and of order share. */
#ifndef TEST_MAIL_H
#define TEST_MAIL_H

#include "kinds.h"

/* The receive took just that send's message, and both succeeded. It is the receive's completion. */
#define PAIRED(receive, send) mail_check_pair(HERE, receive, send)

/* Waits until the peer has carried out, matched or held all that the side has sent it. */
#define SETTLE(side) SUCCEEDS(ASK(side, NOP))

/* The job does not end, though it is given time to. */
#define WAITS(job) (sides_run_for(A_WHILE_US), CHECK(!(job)->done, "%s has ended", #job))

/* A send of noise, and a receive into blank memory, with any other fields. */
#define SEND(side, bytes, ...) ASK(side, SEND, .buffer = noise(bytes), .length = bytes, __VA_ARGS__)
#define RECEIVE(side, bytes, ...)                                                                  \
	ASK(side, RECEIVE, .buffer = blank(bytes), .length = bytes, __VA_ARGS__)
#define TAG(value) .flags = WHARF_TAGGED, .match.tag = (value)

/* A message travels in one packet, in several, or when it is pulled. */
static const size_t shapes[] = {8, 5000, PULLED_BYTES};

static inline struct wharf_completion
mail_check_pair(const char *where, const struct job *receive, const struct job *send)
{
	job_check_status(where, send, WHARF_STATUS_OK);
	return job_check_message(where, receive, send->request.buffer, send->length);
}

/* The handle by which the server knows a sender. */
static inline wharf_peer_t
mail_handle(struct side *sender)
{
	return EXCHANGE(sender, server, 0).peer;
}

#endif
