/*
 * Frames, and requests as frames. After a request's header comes its stream: its list of ranges, if
 * it has one, and then its payload; or an atomic's operands. A request that fits in a packet is
 * never split.
 */
#ifndef WHARF_CORE_FLOW_ENCODE_H
#define WHARF_CORE_FLOW_ENCODE_H

#include "core/flow/conceal.h"
#include "core/flow/flow.h"

static inline void
wf_compose_name(struct composer *composer, const struct flow *flow)
{
	uint64_t key = flow->link.key;
	struct wire_flow *name = wf_writer_frame(&composer->writer, FRAME_FLOW, 0, sizeof(*name));

	name->source = le32((uint32_t)(key >> 32));
	name->destination = le32((uint32_t)key);
	composer->flow = flow;
}

/* The caller has checked the room. */
static inline void *
wf_compose_frame(struct composer *composer, const struct flow *flow, enum frame_type type,
		 uint8_t code, size_t length)
{
	if (composer->flow != flow)
		wf_compose_name(composer, flow);
	return wf_writer_frame(&composer->writer, type, code, length);
}

/* Begins and records the frame for a span that is all there is to it. NULL if there is no room. */
static inline void *
wf_compose_note(struct composer *composer, const struct span *span, enum frame_type type,
		uint8_t code, size_t length)
{
	if (wf_compose_room(composer, span->owner) < length)
		return NULL;
	wf_compose_record(composer, *span);
	return wf_compose_frame(composer, span->owner, type, code, length);
}

/* Each writes the header for a span, and returns where its bytes go. */

static inline void *
wf_write_more(struct composer *composer, const struct flow *flow, const struct span *span)
{
	struct wire_more *more =
		wf_compose_frame(composer, flow, FRAME_MORE, 0, sizeof(*more) + span->length);

	more->number = le32((uint32_t)span->number);
	more->offset = le64(span->offset);
	return more + 1;
}

static inline void *
wf_write_data(struct composer *composer, const struct flow *flow, const struct span *span)
{
	struct wire_data *data = wf_compose_frame(composer, flow, FRAME_DATA, span->code,
						  sizeof(*data) + span->length);

	data->number = le64(span->number);
	data->offset = le64(span->offset);
	return data + 1;
}

struct shape {
	uint8_t op;
	bool whole;
	uint16_t options;
	uint32_t header; /* Bytes, with the options' fields. */
	uint64_t stream;
};

/* These two leave out whether it is whole, and the size of its length. */
struct shape wf_shape_special(const struct work *work);

static __rte_always_inline struct shape
wf_shape_plain(const struct work *work)
{
	struct shape shape = {.op = WIRE_OP_SEND,
			      .header = sizeof(struct wire_request),
			      .stream = work->buffer.length};

	if (work->op == WHARF_OP_SEND) {
		if (unlikely(work->buffer.length > work->endpoint->eager_bytes) &&
		    !(wf_work_flags(work) & WORK_HOPEFUL)) {
			shape.options = REQUEST_OFFER | REQUEST_LENGTH;
			shape.stream = 0;
		}
	} else {
		shape.op = WIRE_OP_WRITE;
		if (work->op == WHARF_OP_READ) {
			shape.op = WIRE_OP_READ;
			shape.options = REQUEST_LENGTH;
			shape.stream = 0;
		}
		if (likely(work->range_count == 0)) {
			shape.options |= REQUEST_PLACE;
			shape.header += sizeof(struct wire_place);
		} else {
			shape.options |= REQUEST_RANGES | REQUEST_LENGTH;
			shape.header += sizeof(rte_le32_t);
			shape.stream += work->range_count * sizeof(struct wire_range);
		}
	}
	return shape;
}

/* Whether a request of so many bytes, with its header, fits in a packet. */
static inline bool
wf_is_whole(uint64_t bytes, const struct channel *channel)
{
	return bytes + WIRE_PACKET_OVERHEAD <= channel->limits.max_datagram;
}

static __rte_always_inline struct shape
wf_shape_of(const struct work *work, const struct channel *channel)
{
	struct shape shape =
		likely(work->sort == SORT_PLAIN) ? wf_shape_plain(work) : wf_shape_special(work);

	if (shape.options & REQUEST_LENGTH)
		shape.header += sizeof(rte_le64_t);
	shape.whole = wf_is_whole(shape.header + shape.stream, channel);
	if (unlikely(!shape.whole) && !(shape.options & REQUEST_LENGTH)) {
		shape.options |= REQUEST_LENGTH;
		shape.header += sizeof(rte_le64_t);
	}
	return shape;
}

static __rte_always_inline void
wf_write_stream(struct shield *shield, const struct work *work, uint64_t offset, uint8_t *to,
		size_t length)
{
	uint64_t list_bytes = work->range_count * sizeof(struct wire_range);

	if (unlikely(work->op == WHARF_OP_ATOMIC)) {
		wf_copy(to, wf_operands_of(work) + offset, length);
		return;
	}
	if (unlikely(offset < list_bytes)) {
		size_t part = RTE_MIN(length, list_bytes - offset);

		if (shield == NULL)
			memcpy(to, (const char *)work->ranges + offset, part);
		else
			wf_conceal_ranges(shield, work->ranges, offset, to, part);
		if (part == length)
			return;
		offset += part;
		to += part;
		length -= part;
	}
	wf_buffer_read(&work->buffer, offset - list_bytes, to, length);
}

static inline uint8_t *
wf_put(uint8_t *to, const void *field, size_t size)
{
	return (uint8_t *)memcpy(to, field, size) + size;
}

/* Returns where they end. */
uint8_t *wf_write_extras(uint8_t *to, const struct work *work, uint16_t options);

/* A REQUEST frame, with the first `length` bytes of the stream. */
static __rte_always_inline void
wf_write_first(struct composer *composer, const struct flow *flow, const struct work *work,
	       const struct shape *shape, uint64_t number, size_t length)
{
	struct wire_request *request =
		wf_compose_frame(composer, flow, FRAME_REQUEST, shape->op, shape->header + length);
	struct shield *shield = composer->channel->shield;
	uint8_t *at = (uint8_t *)(request + 1);

	request->number = le32((uint32_t)number);
	request->follows = le16(work->follows);
	request->options = le16(shape->options);
	if (shape->options & REQUEST_LENGTH)
		at = wf_put(at, &(rte_le64_t){le64(work->buffer.length)}, sizeof(rte_le64_t));
	if (shape->options & REQUEST_PLACE) {
		const struct wire_place place = wf_wire_place(&work->remote);

		at = wf_put(at, &place, sizeof(place));
	}
	if (shape->options & REQUEST_RANGES)
		at = wf_put(at, &(rte_le32_t){le32(work->range_count)}, sizeof(rte_le32_t));
	if (unlikely(shape->options & REQUEST_EXTRAS))
		at = wf_write_extras(at, work, shape->options);
	if (unlikely(shield != NULL))
		wf_conceal_requests(shield, (uint8_t *)request, composer->writer.at);
	wf_write_stream(shield, work, 0, at, length);
}

/* The header of a whole, strong request. It is three stores, where its fields would be six. */
static __rte_always_inline void
wf_write_head(uint8_t *at, enum wire_op op, size_t length, uint32_t number, uint16_t options)
{
	const rte_le32_t frame = le32(FRAME_REQUEST | op << 8 | (uint32_t)length << 16);
	const rte_le32_t order = le32(1 | (uint32_t)options << 16);

	memcpy(at, &frame, sizeof(frame));
	((struct wire_request *)at)->number = le32(number);
	memcpy(at + offsetof(struct wire_request, follows), &order, sizeof(order));
}

/* A whole plain write, or with no `remote` a send. Returns where it ends. */
static __rte_always_inline uint8_t *
wf_write_plain(uint8_t *at, uint32_t number, const struct wharf_remote *remote, const void *bytes,
	       size_t length)
{
	struct wire_request *request = (struct wire_request *)at;
	size_t header = sizeof(*request) + (remote == NULL ? 0 : sizeof(struct wire_place));

	if (remote != NULL)
		*(struct wire_place *)(request + 1) = wf_wire_place(remote);
	wf_copy(at + header, bytes, length);
	wf_write_head(at, remote == NULL ? WIRE_OP_SEND : WIRE_OP_WRITE, header + length, number,
		      remote == NULL ? 0 : REQUEST_PLACE);
	return at + header + length;
}

static inline size_t
wf_light_header(uint32_t flags)
{
	return sizeof(struct wire_request) + (flags & WHARF_TAGGED ? sizeof(rte_le64_t) : 0) +
	       (flags & WHARF_IMMEDIATE ? sizeof(rte_le64_t) : 0);
}

/* The same for a whole light send, up to where its `length` bytes go. */
static __rte_always_inline uint8_t *
wf_write_light(uint8_t *at, uint32_t number, uint32_t flags, uint64_t tag, uint64_t immediate,
	       size_t length)
{
	wf_write_head(at, WIRE_OP_SEND, wf_light_header(flags) + length, number,
		      (flags & WHARF_TAGGED ? REQUEST_TAG : 0) |
			      (flags & WHARF_IMMEDIATE ? REQUEST_IMMEDIATE : 0));
	at += sizeof(struct wire_request);
	if (flags & WHARF_TAGGED)
		at = wf_put(at, &(rte_le64_t){le64(tag)}, sizeof(rte_le64_t));
	if (flags & WHARF_IMMEDIATE)
		at = wf_put(at, &(rte_le64_t){le64(immediate)}, sizeof(rte_le64_t));
	return at;
}

/* False if there is no room. The caller records the span, which may cover several. */
static __rte_always_inline bool
wf_write_whole(struct composer *composer, const struct flow *flow, const struct work *work,
	       const struct shape *shape, uint64_t number)
{
	if (wf_compose_room(composer, flow) < shape->header + shape->stream)
		return false;
	wf_write_first(composer, flow, work, shape, number, shape->stream);
	return true;
}

/* Writes and records as many as fit of `wanted` bytes of the stream. Returns how many. */
static inline size_t
wf_write_part(struct composer *composer, struct flow *flow, const struct work *work,
	      const struct shape *shape, uint64_t number, uint64_t offset, uint64_t wanted)
{
	size_t header = offset == 0 ? shape->header : sizeof(struct wire_more);
	size_t length = wf_compose_fit(composer, flow, header, wanted);
	const struct span span = {.owner = flow,
				  .kind = SPAN_PART,
				  .number = number,
				  .offset = offset,
				  .length = (uint16_t)length};

	if (length == 0)
		return 0;
	if (offset == 0)
		wf_write_first(composer, flow, work, shape, number, length);
	else
		wf_write_stream(composer->channel->shield, work, offset,
				wf_write_more(composer, flow, &span), length);
	wf_compose_record(composer, span);
	return length;
}

#endif
