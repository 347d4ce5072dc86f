#include "transport/handshake.h"

#include <openssl/crypto.h>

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
	bool is_signed = packet->header->protection != PROTECTION_NONE;

	*greeting = (struct greeting){.identity = le64(wire->identity),
				      .channel = le32(packet->header->sender),
				      .traffic_class = wire->traffic_class,
				      .protection = wire->protection,
				      .lossless = le64(wire->features) & FEATURE_LOSSLESS,
				      .cookie = wire->cookie};
	if (le16(wire->version_least) > WIRE_VERSION || le16(wire->version_most) < WIRE_VERSION ||
	    wire->protection > PROTECTION_ENCRYPTED || wire->traffic_class > WIRE_CLASS_MAX)
		return GREETING_INCOMPATIBLE;

	for (const uint8_t *at = (const uint8_t *)(wire + 1); at < packet->end;) {
		const struct wire_frame *parameter = wf_frame_at(at, packet->end);

		if (parameter == NULL)
			return GREETING_MALFORMED;
		if (parameter->type == PARAMETER_LIMITS) {
			if (!read_limits(parameter, &greeting->limits))
				return GREETING_MALFORMED;
		} else if (parameter->type == PARAMETER_NONCES && is_signed) {
			if (le16(parameter->length) < sizeof(*greeting->nonces))
				return GREETING_MALFORMED;
			greeting->nonces = (const void *)parameter;
			greeting->signature = (const void *)packet->end;
		} else if (parameter->type & FRAME_REQUIRED) {
			return GREETING_INCOMPATIBLE;
		}
		at = wf_frame_end(parameter);
	}
	if (greeting->limits.window == 0 || is_signed != (greeting->nonces != NULL) ||
	    is_signed != (greeting->protection != PROTECTION_NONE))
		return GREETING_MALFORMED;
	return GREETING_SOUND;
}

static size_t
sign(const struct transport *transport, bool is_signed, const struct shared_key *only,
     struct writer *writer)
{
	if (!is_signed)
		return wf_writer_seal(writer);
	if (only != NULL)
		return wf_keys_sign(only, 1, writer);
	return wf_keys_sign(transport->shields->keyring.at, transport->shields->keyring.count,
			    writer);
}

/*
 * All four are the same size, the least that a sound HELLO can be: an answer is never larger.
 * With a `key`, that alone signs it.
 */
static size_t
write_greeting(const struct transport *transport, enum packet_type type, uint32_t receiver,
	       const struct greeting *ours, void *bytes)
{
	struct wire_handshake *wire;
	struct wire_limits *limits;
	struct writer writer;

	wf_writer_start(&writer, bytes, WIRE_DATAGRAM_MIN, type,
			(struct channel_ids){.ours = ours->channel, .theirs = receiver});
	wire = wf_writer_take(&writer, sizeof(*wire));
	*wire = (struct wire_handshake){.version_least = le16(WIRE_VERSION),
					.version_most = le16(WIRE_VERSION),
					.traffic_class = ours->traffic_class,
					.protection = ours->protection,
					.features = le64(ours->lossless ? FEATURE_LOSSLESS : 0),
					.identity = le64(transport->identity),
					.cookie = ours->cookie};
	limits = wf_writer_frame(&writer, PARAMETER_LIMITS, 0, sizeof(*limits));
	limits->max_datagram = le32(ours->limits.max_datagram);
	limits->window = le32(ours->limits.window);
	limits->ack_delay_ns = le32(transport->limits.ack_delay_ns);
	if (ours->protection != PROTECTION_NONE) {
		struct wire_nonces *nonces = wf_writer_take(&writer, sizeof(*nonces));

		*nonces = *ours->nonces;
		nonces->frame = (struct wire_frame){PARAMETER_NONCES, 0, le16(sizeof(*nonces))};
	}
	return sign(transport, ours->protection != PROTECTION_NONE, ours->key, &writer);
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

	return wf_authenticate(gate->secret, &claim, sizeof(claim), cookie->proof,
			       sizeof(cookie->proof));
}

size_t
wf_gate_challenge(const struct gate *gate, const struct transport *transport,
		  const struct wharf_address *from, const struct greeting *greeting, uint64_t now,
		  void *bytes)
{
	struct cookie cookie = {.serial = gate->serial, .made_at = now};
	struct wire_nonces nonces = {0};
	struct greeting ours = {.traffic_class = greeting->traffic_class,
				.protection = greeting->protection,
				.limits = transport->limits,
				.nonces = &nonces};

	/* Should this fail, so will the cookie, and the initiator gets another. */
	prove(gate, from, greeting, &cookie);
	memcpy(&ours.cookie, &cookie, sizeof(cookie));
	if (greeting->nonces != NULL)
		memcpy(nonces.echo, greeting->nonces->own, WIRE_NONCE_SIZE);
	return write_greeting(transport, PACKET_CHALLENGE, greeting->channel, &ours, bytes);
}

static size_t
bucket_of(const struct gate *gate, const struct wharf_address *address, uint8_t traffic_class)
{
	uint64_t among = (wf_address_hash(address, gate->seed) + traffic_class) % GATE_HOST_BUCKETS;

	return (wf_address_host_hash(address, gate->seed) + among) % GATE_BUCKETS;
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
	       theirs.serial >= gate->ended[greeting->protection != PROTECTION_NONE]
					   [bucket_of(gate, from, greeting->traffic_class)] &&
	       prove(gate, from, greeting, &ours) &&
	       CRYPTO_memcmp(ours.proof, theirs.proof, sizeof(ours.proof)) == 0;
}

void
wf_gate_ended(struct gate *gate, const struct wharf_address *with, const struct channel *channel,
	      uint64_t serial)
{
	uint64_t *ended = &gate->ended[channel->shield != NULL]
				      [bucket_of(gate, with, channel->traffic_class)];

	*ended = RTE_MAX(*ended, serial);
}

size_t
wf_word_write(const struct transport *transport, const struct word *word, void *bytes)
{
	const struct wire_signed_word body = {le64(word->word), le64(word->site)};
	size_t size = word->is_signed ? sizeof(body) : sizeof(struct wire_word);
	struct writer writer;

	wf_writer_start(&writer, bytes, WIRE_DATAGRAM_MIN, word->type, word->ids)->number =
		le32(word->number);
	memcpy(wf_writer_take(&writer, size), &body, size);
	return sign(transport, word->is_signed, NULL, &writer);
}

/* It holds only for as long as the peer has sent nothing that has not come. */
static size_t
write_retire(const struct channel *channel, void *bytes)
{
	const struct word retire = {.type = PACKET_RETIRE,
				    .ids = channel->ids,
				    .number = (uint32_t)wf_channel_expected(channel),
				    .word = channel->transport->identity,
				    .is_signed = channel->shield != NULL};

	return wf_word_write(channel->transport, &retire, bytes);
}

size_t
wf_channel_greet(struct channel *channel, uint64_t now, void *bytes)
{
	static const enum packet_type types[] = {
		[CHANNEL_GREETING] = PACKET_HELLO,
		[CHANNEL_CONFIRMING] = PACKET_CONFIRM,
		[CHANNEL_OPEN] = PACKET_ACCEPT,
	};
	const struct shield *shield = channel->shield;
	struct wire_nonces nonces;
	struct greeting ours = {.channel = channel->ids.ours,
				.traffic_class = channel->traffic_class,
				.protection = channel->protection,
				.limits = channel->limits,
				.cookie = channel->cookie,
				.nonces = &nonces};

	if (channel->state != CHANNEL_OPEN) {
		channel->probe_due = false;
		channel->probed_at = now;
	}
	if (channel->state == CHANNEL_RETIRING)
		return write_retire(channel, bytes);
	ours.lossless = channel->lossless ||
			(channel->state == CHANNEL_CONFIRMING && channel->offers_lossless);
	channel->has_offered_lossless |= ours.lossless;
	ours.limits.max_datagram = wf_channel_lone_limit(channel) + wf_channel_overhead(channel);
	if (shield != NULL) {
		memcpy(nonces.own, shield->nonces[DIRECTION_OUT], WIRE_NONCE_SIZE);
		memcpy(nonces.echo, shield->nonces[DIRECTION_IN], WIRE_NONCE_SIZE);
		nonces.site = le64(shield->sites[DIRECTION_OUT]);
		/* That is how CONFIRM and ACCEPT tell which key is the channel's. */
		ours.key = wf_channel_key(channel);
	}
	return write_greeting(channel->transport, types[channel->state], channel->ids.theirs, &ours,
			      bytes);
}

bool
wf_channel_is_answered_by(const struct channel *channel, const struct greeting *greeting)
{
	if (greeting->protection < channel->least_protection ||
	    greeting->protection > channel->protection)
		return false;
	return greeting->protection == PROTECTION_NONE ||
	       memcmp(greeting->nonces->echo, channel->shield->nonces[DIRECTION_OUT],
		      WIRE_NONCE_SIZE) == 0;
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
	if (greeting->key != NULL)
		channel->shield->key_id = greeting->key->id;
	channel->state = CHANNEL_CONFIRMING;
	channel->probe_due = true;
	channel->quiet_since = now;
	wf_channel_restart_probe(channel, now);
}

static bool
key_shield(const struct channel *channel, const struct greeting *greeting)
{
	const struct wire_binding binding = {
		.label = WIRE_LABEL_CHANNEL,
		.protection = greeting->protection,
		.traffic_class = channel->traffic_class,
		.sender = {le32(channel->ids.ours), le64(channel->transport->identity)},
		.receiver = {le32(greeting->channel), le64(greeting->identity)},
	};

	memcpy(channel->shield->nonces[DIRECTION_IN], greeting->nonces->own, WIRE_NONCE_SIZE);
	channel->shield->sites[DIRECTION_IN] = le64(greeting->nonces->site);
	return wf_shield_key(channel->shield, greeting->key, binding);
}

bool
wf_channel_open(struct channel *channel, const struct greeting *greeting)
{
	struct limits *limits = &channel->limits;

	if (greeting->protection == PROTECTION_NONE) {
		wf_shield_destroy(channel->shield);
		channel->shield = NULL;
	} else if (!key_shield(channel, greeting)) {
		return false;
	}
	channel->state = CHANNEL_OPEN;
	channel->protection = greeting->protection;
	channel->least_protection = greeting->protection;
	channel->ids.theirs = greeting->channel;
	channel->remote_identity = greeting->identity;
	channel->cookie = (struct wire_cookie){0};
	channel->probe_due = false;
	channel->probes = 0;
	channel->listening = false;
	channel->lossless = greeting->lossless;
	limits->max_datagram = RTE_MIN(limits->max_datagram, greeting->limits.max_datagram) -
			       wf_channel_overhead(channel);
	if (channel->lossless) {
		channel->network_datagram = (uint16_t)limits->max_datagram;
		limits->max_datagram = WIRE_LOSSLESS_DATAGRAM - wf_channel_overhead(channel);
	}
	limits->window = RTE_MIN(limits->window, greeting->limits.window);
	limits->ack_delay_ns = greeting->limits.ack_delay_ns;
	wf_channel_regulate(channel);
	return true;
}
