#include "core/progress/input.h"

#include "core/circuit/path.h"
#include "core/flow/express.h"
#include "core/flow/outbound.h"
#include "core/offload/offload.h"
#include "core/operation/operation.h"
#include "core/progress/output.h"
#include "core/raw.h"

/* A packet that was not held is not remembered, and a datagram has no number of its own. */
static bool
may_be_copy(const struct circuit *circuit, const struct packet *packet)
{
	return wf_widen(le32(packet->header->number), wf_channel_expected(&circuit->channel)) <
	       circuit->unheld_end;
}

static inline enum verdict
take_flow_frame(struct flow *flow, const struct packet *packet, const struct wire_frame *frame)
{
	switch (frame->type) {
	case FRAME_OUTCOME:
		return wf_outbound_outcome(flow, (const void *)frame);
	case FRAME_DONE:
		return wf_outbound_done(flow, (const void *)frame);
	case FRAME_PULL:
		return wf_outbound_pull(flow, (const void *)frame);
	case FRAME_DATA:
		return wf_sink_data(flow, (const void *)frame, (const struct wire_data *)frame + 1);
	case FRAME_RECALL:
		return wf_credit_recalled(flow, (const void *)frame);
	case FRAME_RETURN:
		return wf_credit_returned(flow, (const void *)frame);
	case FRAME_DATAGRAM:
		if (may_be_copy(flow->circuit, packet)) {
			wf_flow_loop(flow)->stats.dropped_duplicate++;
			return FRAME_TAKEN;
		}
		return wf_datagram_take(flow, (const void *)frame);
	case FRAME_HANG_UP:
		return wf_connection_hung_up(flow, (const void *)frame);
	case FRAME_RAIL:
	case FRAME_REPAY:
	case FRAME_LEASE:
		return wf_offload_frame(flow, frame);
	case FRAME_LOAN:
		if (frame->code != SUBJECT_WRITE)
			return wf_sink_loan(flow, (const void *)frame);
		return wf_inbound_frame(flow, frame);
	default:
		return wf_inbound_frame(flow, frame);
	}
}

/* Takes the plain or light requests that are next, if there are any. Returns where they end. */
static inline const uint8_t *
take_run(struct flow *flow, const uint8_t *at, const uint8_t *end)
{
	const struct wire_request *request = (const void *)at;

	if (request->options == 0 && wf_inbound_is_clear(flow))
		return wf_messages_stream(flow, at, end, 0);
	if (le16(request->options) == REQUEST_PLACE && wf_inbound_is_clear(flow) &&
	    !flow->in.overseen && wf_flow_loop(flow)->counted_grants == 0)
		return wf_writes_stream(flow, at, end);
	if (request->frame.code == WIRE_OP_READ && wf_inbound_is_clear(flow) && !flow->in.overseen)
		return wf_reads_stream(flow, at, end);
	if ((le16(request->options) & LIGHT_OPTIONS) && wf_inbound_is_clear(flow))
		return wf_light_messages_stream(flow, at, end);
	return at;
}

/* Returns the worst verdict. One frame's does not stop the next, which may be what makes room. */
static inline enum verdict
take_frames(struct circuit *circuit, const struct packet *packet, struct flow **named,
	    bool *reliable)
{
	struct wharf_loop *loop = circuit->loop;
	enum verdict worst = FRAME_TAKEN;
	struct flow *flow = *named;

	for (const uint8_t *at = packet->body; at < packet->end;) {
		const struct wire_frame *frame = (const void *)at;
		enum verdict verdict = FRAME_TAKEN;

		if (frame->type == FRAME_REQUEST && flow != NULL) {
			at = take_run(flow, at, packet->end);
			if (likely(at != (const uint8_t *)frame))
				continue;
		}
		at = wf_frame_end(frame);
		if (likely(frame->type > FRAME_FLOW)) {
			/* A closing loop only acknowledges, so that its peer can close too. */
			if (likely(flow != NULL))
				verdict = take_flow_frame(flow, packet, frame);
		} else if (frame->type == FRAME_FLOW) {
			const struct wire_flow *name = (const void *)frame;

			*reliable = true;
			if (unlikely(loop->closing))
				continue;
			flow = wf_flow_get(circuit, le32(name->destination), le32(name->source));
			if (unlikely(flow == NULL))
				verdict = FRAME_NO_ROOM;
		} else if (frame->type == FRAME_ACK) {
			if (unlikely(circuit->channel.lossless ||
				     !wf_channel_acked(&circuit->channel, (const void *)frame,
						       loop->now)))
				return FRAME_MALFORMED;
		} else if (frame->type == FRAME_PING) {
			wf_channel_pinged(&circuit->channel);
		}
		worst = RTE_MAX(worst, verdict);
	}
	*named = flow;
	return worst;
}

enum verdict
wf_input_frames(struct circuit *circuit, const struct packet *packet, struct flow **named)
{
	return take_frames(circuit, packet, named, &(bool){false});
}

/* Returns whether all of it was taken. */
static inline bool
take_on_channel(struct circuit *circuit, const struct packet *packet, uint16_t length)
{
	struct wharf_loop *loop = circuit->loop;
	bool reliable = false;
	enum verdict verdict;
	uint64_t number;

	if (unlikely(!wf_channel_admit(&circuit->channel, packet->header, loop->now, &number))) {
		loop->stats.dropped_duplicate++;
		return false;
	}
	verdict = take_frames(circuit, packet, &(struct flow *){NULL}, &reliable);
	if (likely(verdict == FRAME_TAKEN)) {
		wf_channel_hold(&circuit->channel, packet->header, number, reliable, loop->now);
		circuit->channel.bytes_received += length;
	} else {
		loop->stats.dropped_no_room += verdict == FRAME_NO_ROOM;
		loop->stats.dropped_malformed += verdict != FRAME_NO_ROOM;
		circuit->unheld_end = RTE_MAX(circuit->unheld_end, number + 1);
	}
	wf_circuit_count_spans(circuit);
	wf_circuit_touch(circuit);
	return verdict == FRAME_TAKEN && !loop->closing;
}

/* A packet of frames, and any that carry on from it. Returns how many that is. */
static inline uint16_t
take_framed(struct wharf_loop *loop, const struct packet *packet, struct rte_mbuf *const *mbufs,
	    uint16_t count)
{
	struct circuit *circuit = wf_circuit_by_id(loop, le32(packet->header->receiver));

	if (unlikely(circuit == NULL || !wf_channel_is_from(&circuit->channel, packet->header))) {
		/* One that has passed the ACCEPT will come again. */
		if (circuit != NULL && !wf_channel_has_opened(&circuit->channel))
			loop->stats.dropped_stray++;
		else
			wf_admit_stray(loop, mbufs[0]);
		return 1;
	}
	if (unlikely(packet->header->protection != circuit->channel.protection)) {
		loop->stats.dropped_forged++;
		return 1;
	}
	/* All of its packets come by its pipe, and none of those comes this way. */
	if (unlikely(circuit->channel.lossless)) {
		loop->stats.dropped_stray++;
		return 1;
	}
	if (unlikely(circuit->channel.state == CHANNEL_RETIRING) &&
	    !wf_channel_resume(&circuit->channel, packet->header)) {
		loop->stats.dropped_duplicate++;
		return 1;
	}
	if (unlikely(wf_stamp_of(mbufs[0]) != circuit->stamp))
		wf_path_notice(circuit, mbufs[0], packet->header);
	if (take_on_channel(circuit, packet, mbufs[0]->data_len) && count > 1)
		return 1 + wf_bulk_receive(circuit, packet, mbufs[0], mbufs + 1, count - 1);
	return 1;
}

/* One for no channel of ours has only its header, and take_framed() reads no more of it. */
static __rte_noinline enum packet_fault
open_shielded(struct wharf_loop *loop, const void *bytes, size_t length, struct packet *packet)
{
	const struct wire_header *header = bytes;
	struct circuit *circuit = wf_circuit_by_id(loop, le32(header->receiver));
	const uint8_t *clear = NULL;
	uint64_t number;

	*packet = (struct packet){.header = header};
	if (circuit == NULL || !wf_channel_is_from(&circuit->channel, header))
		return PACKET_SOUND;
	number = wf_widen(le32(header->number), wf_channel_expected(&circuit->channel));
	if (circuit->channel.shield != NULL)
		clear = wf_shield_open(circuit->channel.shield, number, bytes, length);
	if (clear == NULL)
		return PACKET_FORGED;
	/* Here, so that a copy does not so much as show that the peer is alive, or where it is. */
	if (number < circuit->unheld_end || wf_channel_has_seen(&circuit->channel, number))
		return PACKET_REPLAYED;
	return wf_packet_check_opened(clear, length, packet) ? PACKET_SOUND : PACKET_MALFORMED;
}

static inline enum packet_fault
check(struct wharf_loop *loop, const struct rte_mbuf *mbuf, struct packet *packet)
{
	const void *bytes = rte_pktmbuf_mtod(mbuf, const void *);

	if (unlikely(loop->transport.shields != NULL) &&
	    wf_packet_is_shielded(bytes, mbuf->data_len))
		return open_shielded(loop, bytes, mbuf->data_len, packet);
	return wf_packet_check(bytes, mbuf->data_len, packet);
}

static void
take_burst(struct wharf_loop *loop, struct rte_mbuf **mbufs, uint16_t count)
{
	loop->stats.packets_received += count;
	for (uint16_t i = 0; i < count; i++)
		loop->stats.bytes_received += mbufs[i]->data_len;
	if (unlikely(loop->raw_wanted))
		count = wf_raw_sift(loop, mbufs, count);
	for (uint16_t i = 0, taken; i < count; i += taken) {
		struct packet packet;

		taken = 1;
		switch (check(loop, mbufs[i], &packet)) {
		case PACKET_SOUND:
			if (likely(packet.header->type == PACKET_FRAMES))
				taken = take_framed(loop, &packet, mbufs + i, count - i);
			else
				wf_admit(loop, mbufs[i], &packet);
			break;
		case PACKET_FOREIGN:
			loop->stats.dropped_foreign++;
			break;
		case PACKET_CORRUPT:
			loop->stats.dropped_corrupt++;
			break;
		case PACKET_MALFORMED:
			loop->stats.dropped_malformed++;
			break;
		case PACKET_FORGED:
			loop->stats.dropped_forged++;
			break;
		case PACKET_REPLAYED:
			loop->stats.dropped_duplicate++;
			break;
		}
	}
	wf_received_release(loop, mbufs, count);
}

void
wf_input_mbufs(struct wharf_loop *loop, struct rte_mbuf **mbufs, uint16_t count)
{
	if (likely(!loop->impair.active)) {
		take_burst(loop, mbufs, count);
		return;
	}
	for (uint16_t i = 0; i < count; i++) {
		unsigned int copies = wf_impair_copies(&loop->impair, mbufs[i]);
		struct rte_mbuf *damaged[IMPAIR_GROWTH];

		if (copies == 0)
			wf_received_release(loop, &mbufs[i], 1);
		else
			take_burst(loop, damaged,
				   wf_impair_in(&loop->impair, mbufs[i], copies, damaged));
	}
}

static inline void
note_intake(struct wharf_loop *loop, uint16_t count)
{
	struct intake *intake = &loop->transport.intake;
	const struct queue *queue = loop->queue;

	intake->waited_ns = queue->times_arrivals ? queue->waited_ns : loop->now - loop->emptied_at;
	if (count < loop->burst)
		loop->emptied_at = loop->now;
	loop->handled += count;
	wf_intake_count(intake, count, count < loop->burst, loop->transport.limits.window);
}

bool
wf_input_network(struct wharf_loop *loop)
{
	struct rte_mbuf *mbufs[DRIVER_BURST_MAX];
	uint16_t count = loop->queue->ops->receive(loop->queue, mbufs, loop->burst);

	if (count == 0) {
		bool relayed = loop->queue->relayed;

		loop->emptied_at = loop->now;
		loop->transport.intake.behind = 0;
		if (unlikely(relayed))
			loop->queue->relayed = false;
		return relayed;
	}
	if (unlikely(loop->tapped))
		wf_tap_received(loop, mbufs, count);
	note_intake(loop, count);
	wf_input_submissions(loop);
	/* The express path skips the rest of the turn, so that must be empty. */
	if (count > 1 || loop->express.flow == NULL || unlikely(loop->impair.active) ||
	    wf_output_pending(loop) || wf_timers_earliest(&loop->timers) <= loop->now ||
	    !wf_express_receive(loop, mbufs[0]))
		wf_input_mbufs(loop, mbufs, count);
	return true;
}
