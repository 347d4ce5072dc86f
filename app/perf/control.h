/*
 * How the two ends agree on a test: Wharf messages between the first endpoints
 * of their loops. Each of a client's loops has a conversation of its own.
 *
 *	client	 HELLO            START          ...  FINISH           GOODBYE
 *	server	        WELCOME          READY   ...          RESULT
 *	                          `--------- for each size ---------'
 *
 * The server may say REFUSED at any time, which ends it. Both ends send BEATs,
 * which mean nothing: Wharf finds a peer dead only when there is something to
 * deliver to it, and a ping-pong or a written-to server may have nothing.
 */
#ifndef PERF_CONTROL_H
#define PERF_CONTROL_H

#include <wharf/wharf.h>

#include "operations.h"
#include "settings.h"

#define CONTROL_RECEIVES 16

enum message_kind {
	MESSAGE_HELLO = 1,
	MESSAGE_WELCOME,
	MESSAGE_START,
	MESSAGE_READY,
	MESSAGE_FINISH,
	MESSAGE_RESULT,
	MESSAGE_GOODBYE,
	MESSAGE_REFUSED,
	MESSAGE_BEAT,
};

/* Little-endian 64-bit words on the wire, up to `reason`. */
struct message {
	uint64_t magic;
	uint64_t kind;
	uint64_t conversation;
	/* WELCOME: the server's loops. */
	uint64_t loops;
	uint64_t ports[LOOPS_MAX];
	uint64_t datagram_bytes;
	/* START and READY. */
	struct plan plan;
	uint64_t endpoint;
	struct wharf_remote remote;
	/* FINISH and RESULT. */
	uint64_t count;
	uint64_t errors;
	uint64_t retransmits;
	/* REFUSED. One that was received is printable and ends. */
	char reason[256];
};

struct conversation {
	wharf_peer_t peer;
	uint64_t id; /* Random, so that a restarted client is not taken for its old self. */
	uint64_t beat_at;
	unsigned int undelivered;
};

struct event {
	enum {
		EVENT_RECEIVED,
		EVENT_DELIVERED,
		EVENT_UNDELIVERABLE
	} type;
	struct wharf_completion completion;
	struct message message;
};

struct control {
	struct wharf_cq *cq;
	struct wharf_endpoint *endpoint;
	struct message inbox[CONTROL_RECEIVES];
};

/* Call control_close() afterwards, even if it fails. */
int control_open(struct control *control, struct wharf_loop *loop, struct fault *fault);
void control_close(struct control *control);

int control_say(struct control *control, struct conversation *conversation,
		const struct message *message, struct fault *fault);

/* Sends a BEAT if one is due. */
int control_beat(struct control *control, struct conversation *conversation, struct fault *fault);

/* Waits up to `timeout_us`, which may be 0. Anything but a message of ours is dropped. */
bool control_next(struct control *control, uint64_t timeout_us, struct event *event);

/* Whether the event is part of the conversation, which takes note of it if so. */
bool conversation_claims(struct conversation *conversation, const struct event *event);

#endif
