#include "speaker.h"

#include "core/endpoint.h"
#include "core/flow/conceal.h"

#define MARKERS	    17
#define MARKER_SIZE 8

struct marker {
	char text[MARKER_SIZE + 1];
	uint64_t word;
	bool is_token;
	uint64_t key; /* That a token is proved under. */
};

/* By class. */
static struct voice {
	uint32_t id; /* The loop's, for the channel that the numbers belong to. */
	uint64_t next;
} voices[2];

static const struct channel *
far_channel(void)
{
	return &wf_circuit_find(lab.far.loop, &lab.near.address, 0)->channel;
}

void
speaker_start(void)
{
	voices[0] = (struct voice){far_channel()->ids.theirs, far_channel()->next_packet};
	voices[1] = (struct voice){0};
}

static uint64_t
name_of(enum role role)
{
	return wf_endpoint_find(lab.near.loop, role)->connection.name;
}

/* The first two fields of a window on the porter's memory. */
static uint64_t
window_of(enum wire_purpose purpose)
{
	const uint32_t key = porter.windows[purpose].key;

	return key == 0 ? 0 : (uint64_t)key << 32 | porter.lent[purpose].serial;
}

static void
list_markers(const struct circuit *circuit, struct marker markers[MARKERS])
{
	const struct wharf_remote region = lab.near.region;
	const struct marker all[MARKERS] = {
		{"<key   >", region.key, false, 0},
		{"<token >", region.token, true, region.key},
		{"<ro key>", stage.read_only.key, false, 0},
		{"<ro tok>", stage.read_only.token, true, stage.read_only.key},
		{"<rv key>", revocable.key, false, 0},
		{"<rv tok>", revocable.token, true, revocable.key},
		{"<ep tok>", TOKEN, true, ENDPOINT_KEY},
		{"<caller>", name_of(CALLER), false, 0},
		{"<accept>", name_of(ACCEPTOR), false, 0},
		{"<nonce >", circuit != NULL ? circuit->path.nonce : 0, false, 0},
		{"<far id>", lab.far.loop->transport.identity, false, 0},
		{"<own id>", lab.near.loop->transport.identity, false, 0},
		{"<site  >", far_channel()->shield != NULL ? far_channel()->shield->sites[0] : 0,
		 false, 0},
		{"<loan  >", window_of(PURPOSE_LOANS), false, 0},
		{"<loan@ >", porter.windows[PURPOSE_LOANS].address, false, 0},
		{"<lease >", window_of(PURPOSE_LEASES), false, 0},
		{"<lease@>", porter.windows[PURPOSE_LEASES].address, false, 0},
	};

	memcpy(markers, all, sizeof(all));
}

void
speaker_mark(uint8_t *bytes, size_t length)
{
	struct marker markers[MARKERS];

	list_markers(stage_circuit(0), markers);
	for (const struct marker *marker = markers; marker < markers + MARKERS; marker++) {
		const rte_le64_t word = le64(marker->word);
		uint8_t *at;

		while (word != 0 && (at = memmem(bytes, length, &word, sizeof(word))) != NULL)
			memcpy(at, marker->text, MARKER_SIZE);
	}
}

static void
fill_markers(const struct circuit *circuit, struct shield *shield, uint8_t *at, const uint8_t *end)
{
	struct marker markers[MARKERS];

	list_markers(circuit, markers);
	for (; at + MARKER_SIZE <= end; at++) {
		for (size_t i = 0; *at == '<' && i < MARKERS; i++) {
			uint64_t word = markers[i].word;

			if (memcmp(at, markers[i].text, MARKER_SIZE) != 0)
				continue;
			if (shield != NULL && markers[i].is_token)
				CHECK(wf_shield_prove(shield, DIRECTION_OUT, markers[i].key, word,
						      &word),
				      "no memory");
			memcpy(at, &(rte_le64_t){le64(word)}, MARKER_SIZE);
		}
	}
}

/* The far loop's own, which takes the secret of any later channel that the input has opened. */
static struct shield *
shield_for(const struct channel *channel)
{
	struct shield *ours = far_channel()->shield;
	const struct direction_secret *secret;

	if (ours == NULL || channel->shield == NULL || !wf_channel_has_opened(channel))
		return NULL;
	secret = &channel->shield->secrets[DIRECTION_IN];
	if (memcmp(&ours->secrets[DIRECTION_OUT], secret, sizeof(*secret)) != 0) {
		wf_shield_rest(ours);
		ours->secrets[DIRECTION_OUT] = *secret;
		ours->proofs_made[DIRECTION_OUT] = 0;
	}
	ours->encrypts = channel->shield->encrypts;
	/* A peer that has the key may well repeat a number. */
	ours->next_sealed = 0;
	return ours;
}

static const struct circuit *
start_packet(const struct step *step, struct sim_datagram *packet)
{
	memset(packet, 0, offsetof(struct sim_datagram, bytes) + sizeof(struct wire_header));
	packet->from = lab.far.address;
	packet->from.port += (step->a & SAY_MOVED) != 0;
	packet->to = lab.near.address;
	packet->marked = step->a & SAY_MARKED;
	return stage_circuit((step->a & SAY_CLASS) != 0);
}

void
speaker_frames(const struct step *step, struct sim_datagram *packet)
{
	const struct circuit *circuit = start_packet(step, packet);
	const struct channel *channel = circuit != NULL ? &circuit->channel : far_channel();
	struct shield *shield = circuit != NULL ? shield_for(channel) : NULL;
	struct voice *voice = &voices[(step->a & SAY_CLASS) != 0];
	struct wire_header *header = (void *)packet->bytes;
	uint8_t *body = (uint8_t *)(header + 1);
	const size_t length = sizeof(*header) + step->length;
	uint64_t number;

	if (voice->id != channel->ids.ours)
		*voice = (struct voice){channel->ids.ours, FIRST};
	number = voice->next + (int8_t)step->b;
	voice->next = RTE_MAX(voice->next, number + 1);
	*header =
		(struct wire_header){.type = PACKET_FRAMES,
				     .flags = step->a & (PACKET_PUSH | PACKET_PROMPT | PACKET_MORE),
				     .number = le32((uint32_t)number),
				     .receiver = le32(channel->ids.ours),
				     .sender = le32(channel->ids.theirs)};
	memcpy(body, step->bytes, step->length);
	fill_markers(circuit, shield, body, body + step->length);
	packet->length = shield != NULL ? wf_shield_seal(shield, number, packet->bytes, length) :
					  wf_packet_seal(packet->bytes, length);
}

/* As Wharf lays one out. */
struct WIRE usual_greeting {
	struct wire_header header;
	struct wire_handshake body;
	struct wire_limits limits;
	struct wire_nonces nonces;
};

static void
answer_greeting(struct usual_greeting *ours)
{
	const struct usual_greeting *its = (const void *)stage.greeting.bytes;

	ours->header.receiver = its->header.sender;
	ours->body.cookie = its->body.cookie;
	if (its->header.protection != PROTECTION_NONE)
		memcpy(ours->nonces.echo, its->nonces.own, WIRE_NONCE_SIZE);
}

void
speaker_other(const struct step *step, struct sim_datagram *packet)
{
	const struct circuit *circuit = start_packet(step, packet);
	const struct shield_common *shields = lab.far.loop->transport.shields;
	struct wire_header *header = (void *)packet->bytes;
	struct writer writer = {packet->bytes, packet->bytes + step->length,
				packet->bytes + sizeof(packet->bytes)};

	memcpy(packet->bytes, step->bytes, step->length);
	fill_markers(circuit, NULL, writer.start, writer.at);
	/* Whoever asks for a channel has an id of its own. */
	if (circuit != NULL && header->type != PACKET_HELLO && header->type != PACKET_CONFIRM) {
		header->receiver ^= le32(circuit->channel.ids.ours);
		header->sender ^= le32(circuit->channel.ids.theirs);
	}
	if (circuit != NULL && (step->a & SAY_NUMBERED))
		header->number =
			le32(le32(header->number) + (uint32_t)circuit->channel.next_packet);
	if (step->a & SAY_ANSWER)
		answer_greeting((void *)packet->bytes);
	if (shields != NULL && (step->a & SAY_SIGNED) && step->length >= sizeof(*header))
		packet->length = wf_keys_sign(shields->keyring.at, shields->keyring.count, &writer);
	else
		packet->length = wf_writer_seal(&writer);
}
