#include "transport/packet.h"

#include <string.h>

#include <rte_branch_prediction.h>

#include "transport/checksum.h"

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
	[FRAME_RAIL] = sizeof(struct wire_rail),
	[FRAME_LOAN] = sizeof(struct wire_loan),
	[FRAME_REPAY] = sizeof(struct wire_repay),
	[FRAME_LEASE] = sizeof(struct wire_lease),
	[FRAME_DONE] = sizeof(struct wire_done),
};

static inline size_t
put_checksum(void *bytes, size_t length, uint32_t sum)
{
	memcpy((char *)bytes + length, &(rte_le32_t){le32(sum)}, sizeof(sum));
	return length + sizeof(sum);
}

size_t
wf_packet_seal(void *bytes, size_t length)
{
	return put_checksum(bytes, length, wf_checksum(bytes, length));
}

size_t
wf_packet_fill_and_seal(void *bytes, size_t head, const void *payload, size_t length)
{
	return put_checksum(bytes, head + length, wf_checksum_append(bytes, head, payload, length));
}

bool
wf_packet_intact(const void *bytes, size_t length)
{
	rte_le32_t sum;

	if (length < sizeof(sum))
		return false;
	length -= sizeof(sum);
	memcpy(&sum, (const char *)bytes + length, sizeof(sum));
	return le32(sum) == wf_checksum(bytes, length);
}

size_t
wf_packet_spoil(void *bytes, size_t length)
{
	memset(bytes, 0, length);
	return sizeof(struct wire_header);
}

/* Passes over the sound REQUEST frames that come next, which in a busy packet are nearly all. */
static inline const uint8_t *
past_requests(const uint8_t *at, const uint8_t *end)
{
	while (end - at >= (ptrdiff_t)sizeof(struct wire_request)) {
		const struct wire_frame *frame = (const void *)at;
		ptrdiff_t length = le16(frame->length);

		if (frame->type != FRAME_REQUEST ||
		    length < (ptrdiff_t)sizeof(struct wire_request) || length > end - at)
			break;
		at += length;
	}
	return at;
}

/* A pass of its own, so that no frame takes effect from a packet that is cut wrongly. */
static inline bool
frames_sound(const struct packet *packet, bool named_flow)
{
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
		if (frame->type == FRAME_REQUEST)
			at = past_requests(at, packet->end);
	}
	/* Each costs a walk over all that is in flight. */
	return acks <= 1;
}

static bool
body_sound(struct packet *packet)
{
	const struct wire_header *header = packet->header;
	bool is_signed = header->protection == PROTECTION_SIGNED;
	size_t signature = is_signed ? sizeof(struct wire_signature) : 0;
	size_t least = is_signed ? sizeof(struct wire_signed_word) : sizeof(struct wire_word);

	if (likely(header->type == PACKET_FRAMES))
		return header->protection == PROTECTION_NONE && frames_sound(packet, false);
	if (header->type <= PACKET_ACCEPT)
		least = sizeof(struct wire_handshake);
	if (header->protection > PROTECTION_SIGNED ||
	    (size_t)(packet->end - packet->body) < least + signature)
		return false;
	packet->end -= signature;
	return true;
}

static inline void
delimit(struct packet *packet, const void *bytes, size_t length)
{
	packet->header = bytes;
	packet->body = (const uint8_t *)(packet->header + 1);
	packet->end = (const uint8_t *)bytes + length;
}

bool
wf_packet_check_opened(const void *clear, size_t length, struct packet *packet)
{
	delimit(packet, clear, length - WIRE_TAG_SIZE);
	return frames_sound(packet, false);
}

bool
wf_packet_check_bare(const struct packet *packet, bool named_flow)
{
	return frames_sound(packet, named_flow);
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
	delimit(packet, bytes, length - WIRE_CHECKSUM_SIZE);
	return body_sound(packet) ? PACKET_SOUND : PACKET_MALFORMED;
}
