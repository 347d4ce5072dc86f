#include "transport/packet.h"

#include <string.h>

#include <isa-l/crc.h>

static const uint8_t least_length[FRAME_TYPE_END] = {
	[FRAME_PING] = sizeof(struct wire_frame),
	[FRAME_ACK] = sizeof(struct wire_ack) + sizeof(struct wire_ack_range),
	[FRAME_FLOW] = sizeof(struct wire_flow),
	[FRAME_REQUEST] = sizeof(struct wire_request),
	[FRAME_MORE] = sizeof(struct wire_more),
	[FRAME_OUTCOME] = sizeof(struct wire_outcome),
	[FRAME_PULL] = sizeof(struct wire_pull),
	[FRAME_DATA] = sizeof(struct wire_data),
	[FRAME_RELEASE] = sizeof(struct wire_release),
	[FRAME_RECALL] = sizeof(struct wire_credit),
	[FRAME_RETURN] = sizeof(struct wire_credit),
	[FRAME_DATAGRAM] = sizeof(struct wire_request),
	[FRAME_HANG_UP] = sizeof(struct wire_hang_up),
};

static rte_le32_t
checksum(const void *bytes, size_t length)
{
	return le32(~crc32_iscsi((unsigned char *)bytes, (int)length, UINT32_MAX));
}

size_t
wf_packet_seal(void *bytes, size_t length)
{
	rte_le32_t sum = checksum(bytes, length);

	memcpy((char *)bytes + length, &sum, sizeof(sum));
	return length + sizeof(sum);
}

bool
wf_packet_intact(const void *bytes, size_t length)
{
	rte_le32_t sum;

	if (length < sizeof(sum))
		return false;
	length -= sizeof(sum);
	memcpy(&sum, (const char *)bytes + length, sizeof(sum));
	return sum == checksum(bytes, length);
}

/* A pass of its own, so that no frame takes effect from a packet that is cut wrongly. */
static bool
frames_sound(const struct packet *packet)
{
	bool named_flow = false;
	unsigned int acks = 0;

	for (const uint8_t *at = packet->body; at < packet->end;) {
		const struct wire_frame *frame = wf_frame_at(at, packet->end);

		if (frame == NULL || frame->type >= FRAME_TYPE_END ||
		    le16(frame->length) < least_length[frame->type] ||
		    (frame->type > FRAME_FLOW && !named_flow))
			return false;
		named_flow |= frame->type == FRAME_FLOW;
		acks += frame->type == FRAME_ACK;
		at = wf_frame_end(frame);
	}
	/* Each costs a walk over all that is in flight. */
	return acks <= 1;
}

static bool
body_sound(const struct packet *packet)
{
	size_t length = packet->end - packet->body;

	if (packet->header->key != 0)
		return false;
	if (packet->header->type == PACKET_FRAMES)
		return frames_sound(packet);
	if (packet->header->type <= PACKET_ACCEPT)
		return length >= sizeof(struct wire_handshake);
	return length >= sizeof(struct wire_word);
}

enum packet_fault
wf_packet_check(const void *bytes, size_t length, struct packet *packet)
{
	const struct wire_header *header = bytes;

	if (length < sizeof(*header) + WIRE_CHECKSUM_SIZE || header->type < PACKET_FRAMES ||
	    header->type >= PACKET_TYPE_END)
		return PACKET_FOREIGN;
	if (!wf_packet_intact(bytes, length))
		return PACKET_CORRUPT;
	packet->header = header;
	packet->body = (const uint8_t *)(header + 1);
	packet->end = (const uint8_t *)bytes + length - WIRE_CHECKSUM_SIZE;
	return body_sound(packet) ? PACKET_SOUND : PACKET_MALFORMED;
}
