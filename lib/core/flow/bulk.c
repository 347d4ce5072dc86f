/*
 * The middle of a long transfer. Its packets differ only in a number, an offset and the
 * payload, so they are made, and taken, in a row, without asking after each what is next.
 */
#include "core/flow/encode.h"
#include "core/flow/outbound.h"
#include "core/progress/output.h"

/* How each of them begins. A MORE frame is shorter, but has its offset last too. */
struct WIRE opening {
	struct wire_header header;
	struct wire_flow name;
	struct wire_data data;
};

static inline size_t
opening_size(bool data)
{
	return offsetof(struct opening, data) +
	       (data ? sizeof(struct wire_data) : sizeof(struct wire_more));
}

/* Makes the opening of one packet into that of another. */
static inline void
renumber(void *opening, size_t size, uint32_t number, uint64_t offset)
{
	((struct wire_header *)opening)->number = le32(number);
	wf_put((uint8_t *)opening + size - sizeof(offset), &(rte_le64_t){le64(offset)},
	       sizeof(offset));
}

/* The only work that the circuit has, if it is a stream that is under way. */
static inline bool
find_stretch(struct circuit *circuit, struct stretch *stretch)
{
	const struct channel *channel = &circuit->channel;
	struct flow *flow = LIST_FRONT(&circuit->sending, struct flow, sending_link);

	if (flow->sending_link.next != &circuit->sending || channel->ack_owed || channel->ack_due ||
	    !wf_channel_is_clear(channel))
		return false;
	if (wf_list_empty(&flow->sources))
		return wf_outbound_stretch(flow, stretch);
	wf_source_stretch(flow, stretch);
	return !wf_outbound_sendable(flow);
}

static inline void
write_opening(struct opening *opening, struct channel *channel, const struct span *span)
{
	struct composer composer = {0};

	wf_writer_start(&composer.writer, opening, sizeof(*opening), PACKET_FRAMES, channel->ids)
		->flags = PACKET_MORE;
	if (span->kind == SPAN_DATA)
		wf_write_data(&composer, span->owner, span);
	else
		wf_write_more(&composer, span->owner, span);
}

/* Whether the stream is one piece of the caller's memory, and needs only a checksum. */
static inline bool
is_plain(const struct circuit *circuit, const struct stretch *stretch)
{
	return circuit->channel.shield == NULL && stretch->access == NULL &&
	       stretch->buffer->pieces == NULL;
}

/* Returns how many were made. */
static inline uint32_t
make_packets(struct circuit *circuit, const struct stretch *stretch, struct span span,
	     uint32_t count)
{
	struct wharf_loop *loop = circuit->loop;
	uint32_t number = (uint32_t)circuit->channel.next_packet;
	size_t size = opening_size(span.kind == SPAN_DATA);
	bool plain = is_plain(circuit, stretch);
	struct opening opening = {0};

	write_opening(&opening, &circuit->channel, &span);
	for (uint32_t i = 0; i < count; i++, span.offset += span.length) {
		struct rte_mbuf *mbuf = wf_output_allocate_for(circuit);
		uint8_t *bytes;

		if (unlikely(mbuf == NULL))
			return i;
		bytes = rte_pktmbuf_mtod(mbuf, uint8_t *);
		memcpy(bytes, &opening, sizeof(opening));
		renumber(bytes, size, number + i, span.offset);
		if (i + 1 == count)
			((struct wire_header *)bytes)->flags =
				wf_channel_prompt(&circuit->channel, i, loop->now);
		if (likely(plain)) {
			wf_output_add_on(circuit, mbuf,
					 wf_packet_fill_and_seal(
						 bytes, size, stretch->buffer->base + span.offset,
						 span.length));
			continue;
		}
		/* The ordinary path will find a failure too, and report it. */
		if (unlikely(wf_stretch_read(circuit, stretch, &span, bytes + size) != RESULT_OK)) {
			loop->queue->ops->release(loop->queue, &mbuf, 1);
			return i;
		}
		wf_output_add_on(
			circuit, mbuf,
			wf_channel_seal_bytes(&circuit->channel, i, bytes, size + span.length));
	}
	return count;
}

bool
wf_bulk_send(struct circuit *circuit)
{
	struct wharf_loop *loop = circuit->loop;
	struct channel *channel = &circuit->channel;
	struct stretch stretch;
	struct span span;
	uint64_t count;

	if (!wf_output_has_room(loop) || !find_stretch(circuit, &stretch) ||
	    *stretch.sent == stretch.end)
		return false;
	span = stretch.span;
	span.offset = *stretch.sent;
	span.length = channel->limits.max_datagram - opening_size(span.kind == SPAN_DATA) -
		      WIRE_CHECKSUM_SIZE;
	/* The last packet is not one of these: it may have room for more, and ends the stream. */
	count = (stretch.end - span.offset - 1) / span.length;
	count = RTE_MIN(count, (uint64_t)wf_channel_window(channel));
	count = RTE_MIN(count, (uint64_t)(loop->burst - loop->batch_count));
	count = RTE_MIN(count, (uint64_t)CHANNEL_ROW_MAX);
	if (count > 0)
		count = make_packets(circuit, &stretch, span, (uint32_t)count);
	if (count == 0)
		return false;

	span.born = (uint32_t)channel->next_packet;
	wf_channel_record(channel, span, (uint32_t)count, loop->now);
	wf_channel_finish(channel, (uint32_t)count);
	*stretch.sent += count * span.length;
	return true;
}

/* Where the bytes after those of `frame` go, if it was the newest of its stream. */
static inline bool
find_inlet(struct flow *flow, const struct wire_frame *frame, uint64_t offset, struct inlet *inlet)
{
	bool found = frame->type == FRAME_DATA ? wf_sink_inlet(flow, (const void *)frame, inlet) :
						 wf_inbound_inlet(flow, (const void *)frame, inlet);

	return found && inlet->got->count > 0 &&
	       inlet->got->at[inlet->got->count - 1].end == offset && offset < inlet->end;
}

static inline uint64_t
offset_in(const void *opening, size_t size)
{
	rte_le64_t offset;

	memcpy(&offset, (const uint8_t *)opening + size - sizeof(offset), sizeof(offset));
	return le64(offset);
}

/* Whether a packet goes on as `model` does, but for having this number and this offset. */
static inline bool
follows(const struct opening *model, const struct opening *opening, size_t size, uint32_t number,
	uint64_t offset)
{
	const size_t ids = offsetof(struct wire_header, receiver);
	const size_t numbered = offsetof(struct opening, data.number) + sizeof(rte_le32_t);

	return le32(opening->header.number) == number &&
	       memcmp((const char *)opening + ids, (const char *)model + ids, numbered - ids) ==
		       0 &&
	       (size != sizeof(*opening) || opening->data.number == model->data.number) &&
	       offset_in(opening, size) == offset;
}

/* The packet in the clear, if it is whole or authentic, and has the model's type and flags. */
static inline const uint8_t *
verify(struct shield *shield, const struct opening *model, const struct rte_mbuf *mbuf,
       uint64_t number)
{
	const uint8_t *bytes = rte_pktmbuf_mtod(mbuf, const uint8_t *);

	if (memcmp(bytes, model, offsetof(struct wire_header, number)) != 0)
		return NULL;
	if (likely(shield == NULL))
		return likely(wf_packet_intact(bytes, mbuf->data_len)) ? bytes : NULL;
	return wf_shield_open(shield, number, bytes, mbuf->data_len);
}

uint16_t
wf_bulk_receive(struct circuit *circuit, const struct packet *packet, const struct rte_mbuf *taken,
		struct rte_mbuf *const *mbufs, uint16_t most)
{
	size_t length = packet->end - (const uint8_t *)packet->header;
	uint64_t number = wf_channel_expected(&circuit->channel);
	struct opening model;
	const struct wire_frame *frame = &model.data.frame;
	struct inlet inlet;
	uint64_t offset;
	uint16_t count;
	size_t size;
	size_t part;

	if (length <= sizeof(model) || packet->header->flags != PACKET_MORE ||
	    number < circuit->unheld_end)
		return 0;
	/* A copy, since the next packet is decrypted over it. */
	memcpy(&model, packet->header, sizeof(model));
	if (!wf_frame_is(&model.name, FRAME_FLOW, sizeof(model.name)) ||
	    (frame->type != FRAME_MORE && frame->type != FRAME_DATA) ||
	    !wf_frame_is(frame, frame->type, length - offsetof(struct opening, data)))
		return 0;
	size = opening_size(frame->type == FRAME_DATA);
	part = length - size;
	offset = offset_in(&model, size) + part;
	if (!find_inlet(circuit->last_flow, frame, offset, &inlet))
		return 0;

	/* The packet that ends the stream is left to the ordinary path. */
	for (count = 0; count < most && inlet.end - offset > part; count++, offset += part) {
		const uint8_t *bytes;

		if (mbufs[count]->data_len != taken->data_len ||
		    wf_stamp_of(mbufs[count]) != wf_stamp_of(taken))
			break;
		bytes = verify(circuit->channel.shield, &model, mbufs[count], number + count);
		if (bytes == NULL ||
		    !follows(&model, (const void *)bytes, size, (uint32_t)number + count, offset))
			break;
		memcpy(inlet.base + offset, bytes + size, part);
	}
	inlet.got->at[inlet.got->count - 1].end = offset;
	wf_channel_hold_more(&circuit->channel, count);
	circuit->channel.bytes_received += (uint64_t)count * taken->data_len;
	if (unlikely(wf_stamp_of(taken) & STAMP_CONGESTED))
		wf_circuit_count_marks(circuit, count);
	return count;
}
