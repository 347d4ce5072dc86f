#include "transport/handshake.h"

#include <openssl/crypto.h>
#include <openssl/hmac.h>

#include <rte_common.h>

#include "base/address.h"

#define COOKIE_LIFETIME (10 * SECOND)

/* Only its maker reads a cookie, so its layout is not part of the protocol. */
struct cookie {
	uint64_t serial;
	uint64_t made_at;
	uint8_t proof[16];
};

_Static_assert(sizeof(struct cookie) == sizeof(struct wire_cookie), "a cookie fills its field");

static bool
read_limits(const struct wire_frame *parameter, struct limits *limits)
{
	const struct wire_limits *wire = (const void *)parameter;

	if (le16(parameter->length) < sizeof(*wire))
		return false;
	limits->max_datagram = le32(wire->max_datagram);
	limits->window = le32(wire->window);
	limits->ack_delay_ns = le32(wire->ack_delay_ns);
	return limits->max_datagram >= WIRE_DATAGRAM_MIN && limits->window >= WIRE_WINDOW_MIN &&
	       limits->ack_delay_ns <= WIRE_ACK_DELAY_MAX;
}

enum greeting_fault
wf_greeting_read(const struct packet *packet, struct greeting *greeting)
{
	const struct wire_handshake *wire = (const void *)packet->body;

	*greeting = (struct greeting){.identity = le64(wire->identity),
				      .channel = le32(packet->header->sender),
				      .traffic_class = wire->traffic_class,
				      .cookie = wire->cookie};
	if (le16(wire->version_least) > WIRE_VERSION || le16(wire->version_most) < WIRE_VERSION ||
	    wire->protection != 0 || wire->traffic_class > WIRE_CLASS_MAX)
		return GREETING_INCOMPATIBLE;

	for (const uint8_t *at = (const uint8_t *)(wire + 1); at < packet->end;) {
		const struct wire_frame *parameter = wf_frame_at(at, packet->end);

		if (parameter == NULL)
			return GREETING_MALFORMED;
		if (parameter->type == PARAMETER_LIMITS) {
			if (!read_limits(parameter, &greeting->limits))
				return GREETING_MALFORMED;
		} else if (parameter->type & FRAME_REQUIRED) {
			return GREETING_INCOMPATIBLE;
		}
		at = wf_frame_end(parameter);
	}
	return greeting->limits.window == 0 ? GREETING_MALFORMED : GREETING_SOUND;
}

/* All four are the same size, the least that a sound HELLO can be: an answer is never larger. */
static size_t
write_greeting(const struct transport *transport, const struct limits *ours, enum packet_type type,
	       struct channel_ids ids, uint8_t traffic_class, const struct wire_cookie *cookie,
	       void *bytes)
{
	struct wire_handshake *wire;
	struct wire_limits *limits;
	struct writer writer;

	wf_writer_start(&writer, bytes, WIRE_DATAGRAM_MIN, type, ids);
	wire = wf_writer_take(&writer, sizeof(*wire));
	*wire = (struct wire_handshake){.version_least = le16(WIRE_VERSION),
					.version_most = le16(WIRE_VERSION),
					.traffic_class = traffic_class,
					.identity = le64(transport->identity),
					.cookie = *cookie};
	limits = wf_writer_frame(&writer, PARAMETER_LIMITS, 0, sizeof(*limits));
	limits->max_datagram = le32(ours->max_datagram);
	limits->window = le32(ours->window);
	limits->ack_delay_ns = le32(transport->limits.ack_delay_ns);
	return wf_writer_seal(&writer);
}

static bool
prove(const struct gate *gate, const struct wharf_address *from, const struct greeting *greeting,
      struct cookie *cookie)
{
	const struct {
		struct wharf_address from;
		uint64_t words[5];
	} claim = {*from,
		   {greeting->identity, greeting->channel, greeting->traffic_class, cookie->serial,
		    cookie->made_at}};
	uint8_t digest[EVP_MAX_MD_SIZE];

	if (HMAC(EVP_sha256(), gate->secret, sizeof(gate->secret), (const uint8_t *)&claim,
		 sizeof(claim), digest, NULL) == NULL)
		return false;
	memcpy(cookie->proof, digest, sizeof(cookie->proof));
	return true;
}

size_t
wf_gate_challenge(const struct gate *gate, const struct transport *transport,
		  const struct wharf_address *from, const struct greeting *greeting, uint64_t now,
		  void *bytes)
{
	struct cookie cookie = {.serial = gate->serial, .made_at = now};
	struct wire_cookie wire;

	/* Should this fail, so will the cookie, and the initiator gets another. */
	prove(gate, from, greeting, &cookie);
	memcpy(&wire, &cookie, sizeof(wire));
	return write_greeting(transport, &transport->limits, PACKET_CHALLENGE,
			      (struct channel_ids){.theirs = greeting->channel},
			      greeting->traffic_class, &wire, bytes);
}

static size_t
bucket_of(const struct gate *gate, const struct wharf_address *address, uint8_t traffic_class)
{
	return (wf_address_hash(address, gate->secret[0]) + traffic_class) % GATE_BUCKETS;
}

bool
wf_gate_admits(const struct gate *gate, const struct wharf_address *from,
	       const struct greeting *greeting, uint64_t live_serial, uint64_t now)
{
	struct cookie theirs;
	struct cookie ours;

	memcpy(&theirs, &greeting->cookie, sizeof(theirs));
	ours = theirs;
	return now - theirs.made_at <= COOKIE_LIFETIME && theirs.serial >= live_serial &&
	       theirs.serial >= gate->ended[bucket_of(gate, from, greeting->traffic_class)] &&
	       prove(gate, from, greeting, &ours) &&
	       CRYPTO_memcmp(ours.proof, theirs.proof, sizeof(ours.proof)) == 0;
}

void
wf_gate_ended(struct gate *gate, const struct wharf_address *with, uint8_t traffic_class,
	      uint64_t serial)
{
	uint64_t *ended = &gate->ended[bucket_of(gate, with, traffic_class)];

	*ended = RTE_MAX(*ended, serial);
}

static struct wire_header *
start_word(struct writer *writer, enum packet_type type, struct channel_ids ids, uint64_t word,
	   void *bytes)
{
	struct wire_header *header = wf_writer_start(writer, bytes, END_PACKET_SIZE, type, ids);
	struct wire_word *body = wf_writer_take(writer, sizeof(*body));

	body->word = le64(word);
	return header;
}

size_t
wf_word_write(enum packet_type type, struct channel_ids ids, uint64_t word, void *bytes)
{
	struct writer writer;

	start_word(&writer, type, ids, word, bytes);
	return wf_writer_seal(&writer);
}

/* It holds only for as long as the peer has sent nothing that has not come. */
static size_t
write_retire(const struct channel *channel, void *bytes)
{
	struct writer writer;

	start_word(&writer, PACKET_RETIRE, channel->ids, channel->transport->identity, bytes)
		->number = le32((uint32_t)wf_channel_expected(channel));
	return wf_writer_seal(&writer);
}

size_t
wf_channel_greet(struct channel *channel, uint64_t now, void *bytes)
{
	static const enum packet_type types[] = {
		[CHANNEL_GREETING] = PACKET_HELLO,
		[CHANNEL_CONFIRMING] = PACKET_CONFIRM,
		[CHANNEL_OPEN] = PACKET_ACCEPT,
	};

	if (channel->state != CHANNEL_OPEN) {
		channel->probe_due = false;
		channel->probed_at = now;
	}
	if (channel->state == CHANNEL_RETIRING)
		return write_retire(channel, bytes);
	return write_greeting(channel->transport, &channel->limits, types[channel->state],
			      channel->ids, channel->traffic_class, &channel->cookie, bytes);
}

void
wf_channel_challenged(struct channel *channel, const struct greeting *greeting, uint64_t now)
{
	channel->cookie = greeting->cookie;
	/* A later cookie waits for the next probe, or two loops could trade these without rest. */
	if (channel->state == CHANNEL_CONFIRMING)
		return;
	if (channel->probes == 0)
		wf_channel_sample_rtt(channel, now - channel->probed_at,
				      wf_intake_delay(&channel->transport->intake));
	channel->state = CHANNEL_CONFIRMING;
	channel->probe_due = true;
	channel->quiet_since = now;
	wf_channel_restart_probe(channel, now);
}

void
wf_channel_open(struct channel *channel, const struct greeting *greeting)
{
	struct limits *limits = &channel->limits;

	channel->state = CHANNEL_OPEN;
	channel->ids.theirs = greeting->channel;
	channel->remote_identity = greeting->identity;
	channel->cookie = (struct wire_cookie){0};
	channel->probe_due = false;
	channel->probes = 0;
	channel->listening = false;
	limits->max_datagram = RTE_MIN(limits->max_datagram, greeting->limits.max_datagram);
	limits->window = RTE_MIN(limits->window, greeting->limits.window);
	limits->ack_delay_ns = greeting->limits.ack_delay_ns;
	wf_channel_regulate(channel);
}
