/*
 * Opening and ending channels.
 *
 *   HELLO  ->  CHALLENGE  ->  CONFIRM  ->  ACCEPT
 *
 * The target keeps nothing until a CONFIRM brings back the cookie from its
 * CHALLENGE. For a protected channel all four are signed, and so are the packets
 * that end or move it. Each function that writes a packet returns its length.
 */
#ifndef WHARF_TRANSPORT_HANDSHAKE_H
#define WHARF_TRANSPORT_HANDSHAKE_H

#include <wharf/address.h>

#include "transport/channel.h"

#define GATE_BUCKETS 1024
/* One host can void the cookies of only so many, however fast it opens and ends channels. */
#define GATE_HOST_BUCKETS 32

/* Makes and judges cookies. */
struct gate {
	uint64_t secret[4];
	uint64_t seed;
	/* Counts the channels that have opened. A cookie records it, to show what it came after. */
	uint64_t serial;
	/* By protection and address, the newest serial of a channel that has ended. */
	uint64_t ended[2][GATE_BUCKETS];
};

/* A handshake packet, read. */
struct greeting {
	uint64_t identity;
	uint32_t channel; /* The sender's id for it. */
	uint8_t traffic_class;
	uint8_t protection;
	bool lossless;
	struct limits limits;
	struct wire_cookie cookie;
	/* If it is protected. The reader leaves `key` to whoever verifies the packet. */
	const struct wire_nonces *nonces;
	const struct wire_signature *signature;
	const struct shared_key *key;
};

/* A packet from CLOSE on. */
struct word {
	enum packet_type type;
	struct channel_ids ids;
	uint32_t number;
	uint64_t word;
	bool is_signed;
	uint64_t site;
};

enum greeting_fault {
	GREETING_SOUND,
	GREETING_MALFORMED,
	GREETING_INCOMPATIBLE, /* `channel` is set. */
};

enum greeting_fault wf_greeting_read(const struct packet *packet, struct greeting *greeting);

size_t wf_gate_challenge(const struct gate *gate, const struct transport *transport,
			 const struct wharf_address *from, const struct greeting *greeting,
			 uint64_t now, void *bytes);

/*
 * Whether the cookie is ours, for this sender, recent, and newer than any channel
 * of its class to that address, past or present: a late copy must not open a second one.
 * `live_serial` is that of the open channel, or 0.
 */
bool wf_gate_admits(const struct gate *gate, const struct wharf_address *from,
		    const struct greeting *greeting, uint64_t live_serial, uint64_t now);

void wf_gate_ended(struct gate *gate, const struct wharf_address *with,
		   const struct channel *channel, uint64_t serial);

/* The HELLO, CONFIRM or RETIRE that is due on a channel that is not open, or else its ACCEPT. */
size_t wf_channel_greet(struct channel *channel, uint64_t now, void *bytes);
/* Whether a CHALLENGE or an ACCEPT is protected enough, and is no copy from another channel. */
bool wf_channel_is_answered_by(const struct channel *channel, const struct greeting *greeting);
void wf_channel_challenged(struct channel *channel, const struct greeting *greeting, uint64_t now);
/*
 * From an ACCEPT, or from a CONFIRM that the gate admits. If that is protected, the channel has a
 * shield. False if there is no memory.
 */
bool wf_channel_open(struct channel *channel, const struct greeting *greeting);

size_t wf_word_write(const struct transport *transport, const struct word *word, void *bytes);

#endif
