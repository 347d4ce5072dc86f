/*
 * One packet from a pipe. The peer can change it while it is being read, so all that is parsed is
 * first copied to the loop's scratch. A payload is read only once, so it may stay where it is.
 */
#include "core/pipe/pipes.h"

#include "core/operation/operation.h"
#include "core/progress/input.h"
#include "core/progress/output.h"

/* Anything shorter is copied whole. */
#define LONG_BYTES 512
/* Of a frame: all but its stream. */
#define HEAD_BYTES 96

/* A PING waits behind all that is in the ring, so a loop that reads so seldom answers unasked. */
#define SELDOM MILLISECOND

_Static_assert(sizeof(struct wire_request) + sizeof(rte_le64_t) + sizeof(struct wire_place) +
			       sizeof(struct wire_notify) + sizeof(struct wire_stride) <=
		       HEAD_BYTES,
	       "a strided write with a notice has the longest");

/* In whole lines, which for a few is less work than the exact length. The ring has room. */
static inline void
copy_short(void *to, const uint8_t *from, size_t length)
{
	for (size_t at = 0; at < length; at += RING_LINE)
		memcpy((uint8_t *)to + at, from + at, RING_LINE);
	/* Or the compiler might go back to the original for a field. */
	atomic_signal_fence(memory_order_seq_cst);
}

static inline void
copy_rest(void *to, const uint8_t *from, size_t done, size_t length)
{
	if (length > done)
		memcpy((uint8_t *)to + done, from + done, length - done);
	atomic_signal_fence(memory_order_seq_cst);
}

/* Of a frame whose head has been copied: takes it, or a run from it on, if that needs no more. */
static inline size_t
take_apart(struct flow *flow, const struct wire_frame *frame, const uint8_t *at, const uint8_t *end,
	   enum verdict *verdict)
{
	size_t size = le16(frame->length);

	if (frame->type == FRAME_REQUEST && wf_inbound_is_clear(flow)) {
		const uint8_t *next = wf_messages_stream(
			flow, at, end, le16(((const struct wire_request *)frame)->options));

		if (next != at)
			return next - at;
	}
	if (size < LONG_BYTES)
		return 0;
	if (frame->type == FRAME_DATA)
		*verdict = wf_sink_data(flow, (const void *)frame, at + sizeof(struct wire_data));
	else if ((frame->type == FRAME_REQUEST || frame->type == FRAME_MORE) &&
		 wf_inbound_is_next(flow, frame))
		*verdict = wf_inbound_apart(flow, frame, at);
	else
		return 0;
	return size;
}

static enum verdict
take_in_place(struct circuit *circuit, const uint8_t *at, const uint8_t *end)
{
	uint8_t *copy = circuit->loop->pipes.scratch + sizeof(struct wire_header);
	struct packet part = {.header = (const void *)circuit->loop->pipes.scratch, .body = copy};
	enum verdict verdict = FRAME_TAKEN;
	struct flow *flow = NULL;

	for (size_t size; at < end && verdict == FRAME_TAKEN; at += size) {
		const struct wire_frame *frame;

		copy_rest(copy, at, 0, HEAD_BYTES);
		frame = wf_frame_at(copy, copy + (end - at));
		if (unlikely(frame == NULL))
			return FRAME_MALFORMED;
		size = flow == NULL ? 0 : take_apart(flow, frame, at, end, &verdict);
		if (size > 0)
			continue;
		/* Other requests come in runs too, so all the rest go together. */
		size = frame->type == FRAME_REQUEST ? (size_t)(end - at) : le16(frame->length);
		copy_rest(copy, at, HEAD_BYTES, size);
		part.end = copy + size;
		verdict = wf_packet_check_bare(&part, flow != NULL) ?
				  wf_input_frames(circuit, &part, &flow) :
				  FRAME_MALFORMED;
	}
	return verdict;
}

/* Nothing will be sent again, so a channel that has missed anything cannot go on. */
static __rte_noinline void
give_up(struct circuit *circuit, enum verdict verdict)
{
	struct wharf_loop *loop = circuit->loop;

	loop->stats.dropped_no_room += verdict == FRAME_NO_ROOM;
	loop->stats.dropped_malformed += verdict == FRAME_MALFORMED;
	/* It is about to end, and to say why. */
	if (circuit->overdrawn)
		return;
	wf_output_end(circuit, PACKET_RESET, 0);
	wf_circuit_end(circuit, verdict == FRAME_NO_ROOM ? WHARF_STATUS_LOCAL_OPERATION :
							   WHARF_STATUS_REMOTE_OPERATION);
}

/* False if it is not authentic, and so is nothing to the channel. */
static __rte_noinline bool
open_shielded(struct circuit *circuit, size_t length, struct packet *packet, bool *sound)
{
	struct channel *channel = &circuit->channel;
	const uint8_t *bytes = circuit->loop->pipes.scratch;
	uint64_t number = wf_widen(le32(packet->header->number), wf_channel_expected(channel));
	const uint8_t *clear = wf_packet_is_shielded(bytes, length) ?
				       wf_shield_open(channel->shield, number, bytes, length) :
				       NULL;

	if (clear == NULL || number < wf_channel_expected(channel)) {
		circuit->loop->stats.dropped_forged += clear == NULL;
		circuit->loop->stats.dropped_duplicate += clear != NULL;
		return false;
	}
	*sound = wf_packet_check_opened(clear, length, packet);
	return true;
}

/* It is all in the scratch, unless it is `shared`. Returns as wf_pipe_take() does. */
static inline bool
take_lossless(struct circuit *circuit, const uint8_t *shared, size_t length)
{
	struct wharf_loop *loop = circuit->loop;
	struct channel *channel = &circuit->channel;
	const uint8_t *copy = loop->pipes.scratch;
	struct packet packet = {(const void *)copy, copy + sizeof(struct wire_header),
				copy + length};
	enum verdict verdict = FRAME_MALFORMED;
	bool sound;

	if (likely(channel->shield == NULL))
		sound = packet.header->protection == PROTECTION_NONE &&
			(shared != NULL || wf_packet_check_bare(&packet, false));
	else if (!open_shielded(circuit, length, &packet, &sound))
		return false;
	if (unlikely(channel->broken)) {
		loop->stats.dropped_stray++;
		return false;
	}
	if (likely(sound && wf_channel_take_next(channel, packet.header, loop->now)))
		verdict = shared != NULL ?
				  take_in_place(circuit, shared + sizeof(struct wire_header),
						shared + length) :
				  wf_input_frames(circuit, &packet, &(struct flow *){NULL});
	if (unlikely(verdict != FRAME_TAKEN)) {
		give_up(circuit, verdict);
		return false;
	}
	channel->bytes_received += length;
	wf_circuit_count_spans(circuit);
	wf_circuit_touch(circuit);
	return (packet.header->flags & PACKET_PUSH) && channel->replying &&
	       !wf_channel_must_send(channel) && wf_list_empty(&circuit->sending);
}

/* It is all in the scratch. */
static __rte_noinline void
take_copy(struct wharf_loop *loop, struct pipe *pipe, size_t length, bool is_stray)
{
	struct rte_mbuf *mbuf = wf_pipe_mbuf(pipe, loop->pipes.scratch, length);

	if (mbuf == NULL) {
		loop->stats.dropped_no_memory++;
		return;
	}
	if (!is_stray) {
		wf_input_mbufs(loop, &mbuf, 1);
		return;
	}
	/* A channel that was lossless left it no checksum to pass. */
	loop->stats.packets_received++;
	loop->stats.bytes_received += length;
	wf_admit_stray(loop, mbuf);
	wf_received_release(loop, &mbuf, 1);
}

bool
wf_pipe_take(struct wharf_loop *loop, struct pipe *pipe, size_t length)
{
	const uint8_t *shared = wf_ring_datagram(&pipe->in);
	uint8_t *scratch = loop->pipes.scratch;
	const struct wire_header *header = (const void *)scratch;
	size_t copied = length < LONG_BYTES ? length : sizeof(*header);
	struct circuit *circuit = NULL;
	bool is_framed;
	bool stays;

	copy_short(scratch, shared, copied);
	is_framed = length >= sizeof(*header) && header->type == PACKET_FRAMES;
	if (likely(is_framed))
		circuit = wf_circuit_by_id(loop, le32(header->receiver));
	if (likely(circuit != NULL) && unlikely(!circuit->channel.lossless ||
						!wf_channel_is_from(&circuit->channel, header))) {
		is_framed = circuit->channel.lossless;
		circuit = NULL;
	}
	stays = copied < length && circuit != NULL && circuit->channel.shield == NULL &&
		!loop->closing;
	if (!stays)
		copy_rest(scratch, shared, copied, length);
	if (unlikely(circuit == NULL)) {
		take_copy(loop, pipe, length,
			  is_framed && !loop->impair.active &&
				  header->protection == PROTECTION_NONE);
		return false;
	}
	loop->stats.packets_received++;
	loop->stats.bytes_received += length;
	if (unlikely(loop->now - circuit->channel.quiet_since > SELDOM) && pipe->behind)
		wf_channel_pinged(&circuit->channel);
	return take_lossless(circuit, stays ? shared : NULL, length);
}
