#include "forger.h"

#include <isa-l/crc.h>

#include "base/random.h"

struct picture {
	struct view {
		struct channel channel;
		struct route route;
		struct path path;
		uint64_t unheld_end;
	} views[2];
	uint8_t memory[REGION_BYTES];
	unsigned int unasked[RTE_DIM(lab.near.unasked)];
	uint64_t requests;
	struct wharf_loop_stats stats;
};

void
forger_spoil(struct sim_datagram *packet, const struct step *step)
{
	const bool has_tag = wf_packet_is_shielded(packet->bytes, packet->length);
	const uint64_t choice = wf_mix(crc32_iscsi((uint8_t *)step->bytes, step->length, step->a));
	size_t covered = packet->length;

	if (!has_tag) {
		/* With no signature of ours it is a forgery already, and the input's to the letter.
		 */
		if (!(step->a & SAY_SIGNED) || step->length < sizeof(struct wire_header))
			return;
		covered = step->length;
	}
	if (has_tag && choice % 8 == 1) {
		/* As if the channel were a plain one. */
		((struct wire_header *)packet->bytes)->protection = PROTECTION_NONE;
		packet->length = wf_packet_seal(packet->bytes, packet->length - WIRE_TAG_SIZE);
		return;
	}
	if (has_tag && choice % 8 == 0)
		packet->length = (choice >> 8) % covered;
	else
		packet->bytes[(choice >> 8) % covered] ^= 1u << (choice >> 4) % 8;
	if (!has_tag)
		wf_packet_seal(packet->bytes, packet->length - WIRE_CHECKSUM_SIZE);
}

static void
take_picture(struct picture *picture)
{
	const struct wharf_loop_stats stats = node_stats(&lab.near);

	memset(picture, 0, sizeof(*picture));
	for (size_t i = 0; i < RTE_DIM(picture->views); i++) {
		const struct circuit *circuit = stage_circuit(i);
		struct view *view = &picture->views[i];

		if (circuit == NULL)
			continue;
		memcpy(&view->channel, &circuit->channel, sizeof(view->channel));
		memcpy(&view->path, &circuit->path, sizeof(view->path));
		view->route = circuit->route;
		view->unheld_end = circuit->unheld_end;
	}
	memcpy(picture->memory, lab.near.memory, REGION_BYTES);
	memcpy(picture->unasked, lab.near.unasked, sizeof(picture->unasked));
	picture->requests = busy_digest();
	picture->stats = (struct wharf_loop_stats){.channels = stats.channels,
						   .channels_opened = stats.channels_opened,
						   .congestion_marks = stats.congestion_marks,
						   .requests_denied = stats.requests_denied,
						   .parked_bytes = stats.parked_bytes,
						   .state_bytes = stats.state_bytes,
						   .held_messages = stats.held_messages};
}

/* A peer that has another key cannot sign its refusal, so in time an unsigned one is believed. */
static bool
may_refuse_a_greeting(const struct sim_datagram *packet)
{
	const struct wire_header *header = header_of(packet);
	const struct circuit *circuit = wf_circuit_by_id(lab.near.loop, le32(header->receiver));

	return (header->type == PACKET_REFUSE || header->type == PACKET_INCOMPATIBLE) &&
	       circuit != NULL && !wf_channel_has_opened(&circuit->channel);
}

void
forger_send(const struct sim_datagram *packet)
{
	static struct picture before, after;
	bool excused;

	/* No time passes from here on, so whatever happens is the packet's doing. */
	do
		lab_run(0);
	while (busy_heed_events());
	excused = may_refuse_a_greeting(packet);
	take_picture(&before);
	wf_sim_inject(lab.network, packet);
	lab_run(0);
	take_picture(&after);
	SAME(after.memory, before.memory, REGION_BYTES);
	if (excused)
		return;
	SAME(&after, &before, sizeof(before));
	CHECK(!busy_heed_events(), "a forgery raised an event");
}
