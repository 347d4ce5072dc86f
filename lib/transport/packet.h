/* Checking, walking and filling packets. Nothing here has state. */
#ifndef WHARF_TRANSPORT_PACKET_H
#define WHARF_TRANSPORT_PACKET_H

#include <stdbool.h>
#include <stddef.h>

#include "transport/wire.h"

enum packet_fault {
	PACKET_SOUND,
	PACKET_FOREIGN,
	PACKET_CORRUPT,
	PACKET_MALFORMED,
	/* Of a shielded one. */
	PACKET_FORGED,
	PACKET_REPLAYED,
};

/* A packet that passed wf_packet_check(): each frame is inside it, and has its fixed fields. */
struct packet {
	const struct wire_header *header;
	const uint8_t *body;
	const uint8_t *end; /* Of the body. Any signature is here. */
};

/* For any packet but a shielded one. */
enum packet_fault wf_packet_check(const void *bytes, size_t length, struct packet *packet);

/* Whether it claims to be frames with a tag, and is long enough. */
static inline bool
wf_packet_is_shielded(const void *bytes, size_t length)
{
	const struct wire_header *header = bytes;

	return length >= sizeof(*header) + WIRE_TAG_SIZE && header->type == PACKET_FRAMES &&
	       header->protection != PROTECTION_NONE;
}

/* For one of those, once it is open. `length` includes the tag. False if it is malformed. */
bool wf_packet_check_opened(const void *clear, size_t length, struct packet *packet);

/* For some of the frames of a lossless packet, of which earlier ones may have named a flow. */
bool wf_packet_check_bare(const struct packet *packet, bool named_flow);

/* Makes a packet that could not be protected into one that says nothing. Returns its length. */
size_t wf_packet_spoil(void *bytes, size_t length);

/* Appends the checksum of `length` bytes, and returns the new length. */
size_t wf_packet_seal(void *bytes, size_t length);

/* The same, once it has copied a payload to follow the first `head` bytes. */
size_t wf_packet_fill_and_seal(void *bytes, size_t head, const void *payload, size_t length);

/* Whether the last bytes are the checksum of the rest. */
bool wf_packet_intact(const void *bytes, size_t length);

/* The frame at `at`, or NULL if it is not wholly before `end`. */
static inline const struct wire_frame *
wf_frame_at(const uint8_t *at, const uint8_t *end)
{
	const struct wire_frame *frame = (const void *)at;
	size_t room = end - at;

	if (room < sizeof(*frame) || le16(frame->length) < sizeof(*frame) ||
	    le16(frame->length) > room)
		return NULL;
	return frame;
}

static inline const uint8_t *
wf_frame_end(const struct wire_frame *frame)
{
	return (const uint8_t *)frame + le16(frame->length);
}

static inline bool
wf_frame_is(const void *bytes, enum frame_type type, size_t length)
{
	const struct wire_frame *frame = bytes;

	return frame->type == type && le16(frame->length) == length;
}

struct channel_ids {
	uint32_t ours;
	uint32_t theirs;
};

static inline struct channel_ids
wf_packet_ids(const struct wire_header *received)
{
	return (struct channel_ids){.ours = le32(received->receiver),
				    .theirs = le32(received->sender)};
}

/* A packet that is being filled. */
struct writer {
	uint8_t *start;
	uint8_t *at;
	uint8_t *end; /* Where the checksum will go, at the latest. */
};

static inline struct wire_header *
wf_writer_start(struct writer *writer, void *bytes, size_t size, enum packet_type type,
		struct channel_ids ids)
{
	struct wire_header *header = bytes;

	*header = (struct wire_header){
		.type = type, .receiver = le32(ids.theirs), .sender = le32(ids.ours)};
	writer->start = bytes;
	writer->at = writer->start + sizeof(*header);
	writer->end = writer->start + size - WIRE_CHECKSUM_SIZE;
	return header;
}

static inline size_t
wf_writer_room(const struct writer *writer)
{
	return writer->end - writer->at;
}

/* The caller has checked that there is room. */
static inline void *
wf_writer_take(struct writer *writer, size_t length)
{
	void *place = writer->at;

	writer->at += length;
	return place;
}

static inline void *
wf_writer_frame(struct writer *writer, uint8_t type, uint8_t code, size_t length)
{
	struct wire_frame *frame = wf_writer_take(writer, length);

	*frame = (struct wire_frame){.type = type, .code = code, .length = le16((uint16_t)length)};
	return frame;
}

static inline size_t
wf_writer_seal(const struct writer *writer)
{
	return wf_packet_seal(writer->start, writer->at - writer->start);
}

#endif
