/*
 * Reading pipes. The peer can change a packet while it is being read, so all that is parsed is
 * first copied here. Only a long payload is not, since that is read once, on its way to its place.
 */
#include "core/pipe/pipes.h"

#include "base/ring.h"
#include "core/flow/express.h"
#include "core/progress/input.h"
#include "core/progress/output.h"

/* From one pipe in one turn. Any more could use up the receives, as a larger burst would. */
#define TURN_BYTES 32768

/* A payload stays in the pipe if its packet is so long, and its headers are within the front. */
#define LONG_PACKET  1024
#define FRONT_BYTES  256
#define HEADER_BYTES 96

/* A network that has been quiet for so long, while pipes are not, is polled only so often. */
#define QUIET_AFTER MILLISECOND
#define QUIET_POLL  (50 * MICROSECOND)

/* With no traffic for so long, there is time to listen for quiet pipes in every turn. */
#define IDLE_AFTER (2 * MICROSECOND)

/* The last frame, if it begins in the front and has a payload. */
static inline const struct wire_frame *
long_frame(const uint8_t *front, size_t length)
{
	const struct wire_frame *frame;

	for (const uint8_t *at = front + sizeof(struct wire_header);
	     at <= front + FRONT_BYTES - HEADER_BYTES &&
	     (frame = wf_frame_at(at, front + length)) != NULL;
	     at = wf_frame_end(frame)) {
		if (wf_frame_end(frame) == front + length)
			return frame->type == FRAME_REQUEST || frame->type == FRAME_MORE ||
					       frame->type == FRAME_DATA ?
				       frame :
				       NULL;
	}
	return NULL;
}

/* The packet is sound, and all but its last frame has been taken. */
static enum verdict
take_long(struct circuit *circuit, const struct wire_frame *frame, const uint8_t *shared)
{
	uint8_t *front = circuit->loop->pipes.scratch;
	const uint8_t *original = shared + ((const uint8_t *)frame - front);
	struct flow *flow = circuit->last_flow;

	if (circuit->loop->closing)
		return FRAME_TAKEN;
	if (frame->type == FRAME_DATA)
		return wf_sink_data(flow, (const void *)frame, original + sizeof(struct wire_data));
	if (wf_inbound_is_next(flow, frame))
		return wf_inbound_apart(flow, frame, original);
	memcpy(front + FRONT_BYTES, shared + FRONT_BYTES,
	       wf_frame_end(frame) - front - FRONT_BYTES);
	return wf_inbound_frame(flow, frame);
}

/* Nothing will be sent again, so a channel that has missed anything cannot go on. */
static __rte_noinline void
give_up(struct circuit *circuit, enum verdict verdict)
{
	struct wharf_loop *loop = circuit->loop;

	loop->stats.refused += verdict == FRAME_NO_ROOM;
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

/* Returns whether the peer is waiting for a reply, and has lately been getting one. */
static inline bool
take_lossless(struct circuit *circuit, const uint8_t *shared, size_t length,
	      const struct wire_frame *last)
{
	struct wharf_loop *loop = circuit->loop;
	struct channel *channel = &circuit->channel;
	struct packet packet = {.header = (const void *)loop->pipes.scratch};
	enum verdict verdict = FRAME_MALFORMED;
	bool sound;

	if (likely(channel->shield == NULL))
		sound = wf_packet_check_bare(packet.header, length, &packet);
	else if (!open_shielded(circuit, length, &packet, &sound))
		return false;
	if (unlikely(channel->broken))
		return false;
	if (likely(sound && wf_channel_take_next(channel, packet.header, loop->now))) {
		if (last != NULL)
			packet.end = (const uint8_t *)last;
		verdict = wf_input_frames(circuit, &packet);
		if (last != NULL && verdict == FRAME_TAKEN)
			verdict = take_long(circuit, last, shared);
	}
	if (unlikely(verdict != FRAME_TAKEN)) {
		give_up(circuit, verdict);
		return false;
	}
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

	if (mbuf == NULL)
		return;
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

/* In whole lines, which for a short packet is less work than its exact length. */
static inline void
copy_front(uint8_t *to, const uint8_t *from, size_t length)
{
	for (size_t at = 0; at < length; at += RING_LINE)
		memcpy(to + at, from + at, RING_LINE);
}

/* Returns as take_lossless() does. */
static inline bool
take(struct wharf_loop *loop, struct pipe *pipe, const uint8_t *shared, size_t length)
{
	uint8_t *scratch = loop->pipes.scratch;
	const struct wire_header *header = (const void *)scratch;
	const struct wire_frame *last = NULL;
	struct circuit *circuit = NULL;
	bool is_framed;

	copy_front(scratch, shared, RTE_MIN(length, (size_t)FRONT_BYTES));
	/* Or the compiler might go back to the original for a field. */
	atomic_signal_fence(memory_order_seq_cst);
	is_framed = length >= sizeof(*header) && header->type == PACKET_FRAMES;
	if (likely(is_framed))
		circuit = wf_circuit_by_id(loop, le32(header->receiver));
	if (likely(circuit != NULL) && unlikely(!circuit->channel.lossless ||
						!wf_channel_is_from(&circuit->channel, header))) {
		is_framed = circuit->channel.lossless;
		circuit = NULL;
	}
	if (unlikely(length > FRONT_BYTES)) {
		if (length >= LONG_PACKET && circuit != NULL && circuit->channel.shield == NULL)
			last = long_frame(scratch, length);
		if (last == NULL)
			memcpy(scratch + FRONT_BYTES, shared + FRONT_BYTES, length - FRONT_BYTES);
	}
	if (unlikely(circuit == NULL)) {
		take_copy(loop, pipe, length,
			  is_framed && !loop->impair.active &&
				  header->protection == PROTECTION_NONE);
		return false;
	}
	loop->stats.packets_received++;
	loop->stats.bytes_received += length;
	return take_lossless(circuit, shared, length, last);
}

/* `word` is its first record's. */
static void
drain(struct wharf_loop *loop, struct pipe *pipe, uint32_t word)
{
	struct pipes *pipes = &loop->pipes;
	bool alone = wf_list_empty(&loop->ready);

	pipes->used_at = loop->now;
	wf_input_submissions(loop);
	for (uint64_t bytes = 0; word != 0 && bytes < TURN_BYTES; word = wf_pipe_peek(pipe)) {
		size_t length = wf_record_length(word);
		bool awaited;

		if (unlikely(length > RING_DATAGRAM_MAX)) {
			loop->stats.dropped_malformed++;
			wf_pipe_cut(pipe);
			return;
		}
		if (bytes > 0)
			wf_input_submissions(loop);
		awaited = take(loop, pipe, wf_ring_datagram(&pipe->in), length);
		wf_ring_consume(&pipe->in, word);
		/* Even a look at the next line would be a miss, on the way to the reply. */
		pipes->holds_back = awaited && alone && bytes == 0;
		if (pipes->holds_back)
			return;
		bytes += wf_record_size(length);
	}
}

static inline bool
hub_is_due(const struct pipes *pipes, uint64_t now)
{
	return now >= pipes->hub->attend_at ||
	       (pipes->hub->has_quiet && now - pipes->used_at >= IDLE_AFTER);
}

static inline bool
network_is_due(const struct pipes *pipes, uint64_t now)
{
	return now >= pipes->network_at || now - pipes->network_used_at < QUIET_AFTER ||
	       now - pipes->used_at >= QUIET_AFTER;
}

/* The pipe by which the express path's reply is to come, or NULL. */
static inline struct pipe *
expected_pipe(const struct wharf_loop *loop)
{
	const struct flow *flow = loop->express.flow;

	return flow != NULL && flow->circuit->channel.lossless &&
			       wf_pipe_is_alive(flow->circuit->route.pipe) ?
		       flow->circuit->route.pipe :
		       NULL;
}

/* The express path skips the rest of the turn, so it comes last, and only if that is empty. */
static inline bool
await_reply(struct wharf_loop *loop, struct pipe *pipe, bool worked)
{
	bool clear = !worked && !wf_output_pending(loop) &&
		     wf_timers_earliest(&loop->timers) > loop->now;
	uint32_t word;

	wf_ring_expect(&pipe->in);
	word = wf_pipe_peek(pipe);
	if (word == 0)
		return worked;
	wf_input_submissions(loop);
	if (likely(clear && wf_list_empty(&loop->ready) && loop->express.flow != NULL &&
		   wf_express_receive_piped(loop, wf_ring_datagram(&pipe->in),
					    wf_record_length(word)))) {
		wf_ring_ready(&pipe->out);
		wf_ring_consume(&pipe->in, word);
		loop->pipes.used_at = loop->now;
	} else {
		drain(loop, pipe, word);
	}
	return true;
}

bool
wf_pipes_input(struct wharf_loop *loop)
{
	struct pipes *pipes = &loop->pipes;
	struct hub *hub = pipes->hub;
	bool worked = unlikely(hub_is_due(pipes, loop->now)) && wf_hub_attend(hub, loop->now);
	struct pipe *expected = expected_pipe(loop);

	LIST_EACH(link, &hub->lively) {
		struct pipe *pipe = OWNER(link, struct pipe, lively_link);
		uint32_t word = pipe == expected ? 0 : wf_pipe_peek(pipe);

		if (word != 0) {
			drain(loop, pipe, word);
			worked = true;
		}
	}
	if (network_is_due(pipes, loop->now)) {
		pipes->network_at = loop->now + QUIET_POLL;
		if (wf_input_network(loop)) {
			pipes->network_used_at = loop->now;
			pipes->holds_back = false;
			worked = true;
		}
	}
	/* If that has changed, the pipe has its turn next time. */
	if (expected != NULL && expected == expected_pipe(loop))
		return await_reply(loop, expected, worked);
	return worked;
}
