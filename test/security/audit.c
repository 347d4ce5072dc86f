#include "audit.h"

#define DIRECTIONS_MAX 128

static struct audit {
	unsigned int count;
	struct sealer {
		struct party party;
		uint32_t receiver;
		struct secrets secrets;
		uint64_t next;
	} sealers[DIRECTIONS_MAX];
} audit;

static struct party
party_with(uint32_t id)
{
	const struct sim_datagram *greeting = NULL;

	EACH_CAPTURED(at) {
		const uint8_t *bytes = at->packet.bytes;

		if ((bytes[0] == PACKET_CONFIRM || bytes[0] == PACKET_ACCEPT) &&
		    number_at(bytes + AT_SENDER, 4) == id)
			greeting = &at->packet;
	}
	CHECK(greeting != NULL, "no greeting had the id %#x", id);
	return reference_party(greeting);
}

static void
find_key(struct sealer *sealer, const struct sim_datagram *packet)
{
	const struct party receiver = party_with(sealer->receiver);

	for (const char *key = "ABC"; *key != '\0'; key++) {
		struct sim_datagram copy = *packet;

		sealer->secrets = reference_secrets(*key, &sealer->party, &receiver);
		if (reference_open(&sealer->secrets, reference_number(packet, FIRST), &copy))
			return;
	}
	check_fail(HERE, "no key opens a channel's first packet");
}

static struct sealer *
sealer_of(const struct sim_datagram *packet)
{
	uint32_t sender = number_at(packet->bytes + AT_SENDER, 4);
	uint32_t receiver = number_at(packet->bytes + AT_RECEIVER, 4);
	struct sealer *added = &audit.sealers[audit.count];

	for (struct sealer *sealer = audit.sealers; sealer < added; sealer++) {
		if (sealer->party.id == sender && sealer->receiver == receiver)
			return sealer;
	}
	CHECK(audit.count++ < DIRECTIONS_MAX, "too many channels");
	*added = (struct sealer){.party = party_with(sender), .receiver = receiver, .next = FIRST};
	find_key(added, packet);
	/* Each half, so that one which is constant shows. */
	for (const struct sealer *other = audit.sealers; other < added; other++)
		CHECK(memcmp(other->party.nonce, added->party.nonce, 8) != 0 &&
			      memcmp(other->party.nonce + 8, added->party.nonce + 8, 8) != 0,
		      "two channels had one nonce");
	return added;
}

unsigned int
audit_capture(void)
{
	audit.count = 0;
	for (struct captured *at = wiretap.first; at != NULL; at = at->next) {
		struct sim_datagram *packet = &at->packet;
		struct sealer *sealer;
		uint64_t number;

		/* The library sends zeros in place of a packet whose number it has used. */
		CHECK(packet->bytes[0] >= PACKET_FRAMES, "a packet could not be sealed");
		CHECK(packet->bytes[AT_PROTECTION] != 0, "type %#x is plain", packet->bytes[0]);
		if (packet->bytes[0] != PACKET_FRAMES)
			continue;
		sealer = sealer_of(packet);
		number = reference_number(packet, sealer->next);
		CHECK(number >= sealer->next, "the number %#jx came again", (uintmax_t)number);
		CHECK(reference_open(&sealer->secrets, number, packet), "it is not authentic");
		sealer->next = number + 1;
	}
	return audit.count;
}
