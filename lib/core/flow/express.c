#include "core/flow/express.h"
#include "core/flow/outbound.h"

#include "core/flow/encode.h"
#include "core/operation/operation.h"
#include "core/progress/output.h"

/* How each packet of a steady ping-pong goes on, after its header and any ACK. */
struct WIRE answer {
	struct wire_flow name;
	struct wire_done done;
	struct wire_request request;
};

struct WIRE reply {
	struct wire_header header;
	uint8_t ack[sizeof(struct wire_ack) + sizeof(struct wire_ack_range)];
	struct answer answer;
};

struct WIRE piped_reply {
	struct wire_header header;
	struct answer answer;
	rte_le64_t fields[2]; /* Of the request, if it has them. */
};

/* These two stand in for wf_packet_check(), and for finding the circuit and the flow. */

static inline bool
is_next(const struct channel *channel, const struct wire_header *header)
{
	return header->type == PACKET_FRAMES && header->protection == PROTECTION_NONE &&
	       channel->shield == NULL && le32(header->receiver) == channel->ids.ours &&
	       le32(header->sender) == channel->ids.theirs && channel->state == CHANNEL_OPEN &&
	       le32(header->number) == (uint32_t)wf_channel_expected(channel);
}

/* `length` is from its start to the end of the frames. */
static inline bool
is_expected(const struct flow *flow, const struct answer *answer, size_t length)
{
	return wf_frame_is(&answer->name, FRAME_FLOW, sizeof(answer->name)) &&
	       wf_frame_is(&answer->done, FRAME_DONE, sizeof(answer->done)) &&
	       wf_frame_is(&answer->request, FRAME_REQUEST,
			   length - offsetof(struct answer, request)) &&
	       wf_flow_key(le32(answer->name.destination), le32(answer->name.source)) ==
		       flow->link.key &&
	       wf_inbound_is_clear(flow);
}

/* On a pipe any other ends the channel, which is the ordinary path's to do. */
static inline bool
is_sound(const struct outbound *out, const struct wire_done *done)
{
	return le32(done->first) == (uint32_t)out->base &&
	       done->frame.code <= out->next - out->base;
}

bool
wf_express_receive(struct wharf_loop *loop, struct rte_mbuf *mbuf)
{
	const struct reply *reply = rte_pktmbuf_mtod(mbuf, const struct reply *);
	struct flow *flow = loop->express.flow;
	struct channel *channel = &flow->circuit->channel;
	size_t length = mbuf->data_len - WIRE_CHECKSUM_SIZE;

	if (unlikely(mbuf->data_len < sizeof(*reply) + WIRE_CHECKSUM_SIZE || channel->lossless ||
		     !is_next(channel, &reply->header) ||
		     !wf_frame_is(reply->ack, FRAME_ACK, sizeof(reply->ack)) ||
		     !is_expected(flow, &reply->answer, length - offsetof(struct reply, answer)) ||
		     wf_stamp_of(mbuf) != flow->circuit->stamp ||
		     !wf_packet_intact(reply, mbuf->data_len) ||
		     !wf_light_message_lone(flow, &reply->answer.request,
					    (const uint8_t *)reply + length)))
		return false;
	wf_channel_hold(channel, &reply->header, wf_channel_expected(channel), true, loop->now);
	loop->express.half_read = true;
	loop->express.mbuf = mbuf;
	loop->express.read_at = loop->now;
	return true;
}

bool
wf_express_receive_piped(struct wharf_loop *loop, const uint8_t *shared, size_t length)
{
	struct flow *flow = loop->express.flow;
	struct channel *channel = &flow->circuit->channel;
	struct piped_reply reply;

	/* Apart, so that no field is split between two stores. The ring has room for both. */
	memcpy(&reply, shared, offsetof(struct piped_reply, fields));
	memcpy(reply.fields, shared + offsetof(struct piped_reply, fields), sizeof(reply.fields));
	/* Or the compiler might go back to the original for a field. */
	atomic_signal_fence(memory_order_seq_cst);
	if (unlikely(length < offsetof(struct piped_reply, fields) ||
		     length > WIRE_LOSSLESS_DATAGRAM || !is_next(channel, &reply.header) ||
		     reply.header.flags != PACKET_PUSH || !channel->replying || channel->broken ||
		     !is_expected(flow, &reply.answer, length - sizeof(reply.header)) ||
		     !is_sound(&flow->out, &reply.answer.done) ||
		     !wf_light_message_lone(flow, &reply.answer.request, shared + length)))
		return false;
	wf_channel_take_next(channel, &reply.header, loop->now);
	loop->express.half_read = true;
	loop->express.done = reply.answer.done;
	loop->stats.bytes_received += length;
	channel->bytes_received += length;
	return true;
}

static inline bool
read_rest_of_mbuf(struct wharf_loop *loop, struct channel *channel)
{
	struct express *express = &loop->express;
	const struct reply *reply = rte_pktmbuf_mtod(express->mbuf, const struct reply *);
	bool sound;

	loop->stats.bytes_received += express->mbuf->data_len;
	channel->bytes_received += express->mbuf->data_len;
	wf_channel_heard(channel, express->read_at);
	sound = wf_channel_acked(channel, (const void *)reply->ack, express->read_at);
	express->done = reply->answer.done;
	loop->queue->ops->release(loop->queue, &express->mbuf, 1);
	return sound;
}

void
wf_express_read_rest(struct wharf_loop *loop)
{
	struct flow *flow = loop->express.flow;
	struct channel *channel = &flow->circuit->channel;

	loop->express.half_read = false;
	loop->stats.packets_received++;
	if (unlikely((!channel->lossless && !read_rest_of_mbuf(loop, channel)) ||
		     wf_outbound_done(flow, &loop->express.done) != FRAME_TAKEN))
		loop->stats.dropped_malformed++;
	wf_circuit_count_spans(flow->circuit);
	wf_circuit_touch(flow->circuit);
}

/* Whether nothing is ahead of a message of this length, and nothing could refuse it later. */
static inline bool
is_clear(const struct flow *flow, size_t header, uint64_t length)
{
	const struct channel *channel = &flow->circuit->channel;
	const struct outbound *out = &flow->out;

	/* An outcome that is yet to be read could suspend the endpoint. */
	return channel->shield == NULL && !out->paused && !flow->endpoint->suspends &&
	       (out->offload & ~OFFLOAD_LEASED) == 0 && out->direct_count == 0 &&
	       flow->in.next - flow->in.reported <= UINT8_MAX &&
	       out->next - out->base == out->window.count &&
	       out->window.count < RTE_MIN(out->window.capacity, (uint32_t)WIRE_FLOW_WINDOW) &&
	       out->credit.spent != out->credit.limit && length <= flow->endpoint->eager_bytes &&
	       wf_is_whole(header + length, channel) && wf_channel_is_clear(channel) &&
	       wf_list_empty(&flow->circuit->sending);
}

static __rte_always_inline void
write_answer(struct composer *composer, const struct flow *flow)
{
	const struct inbound *in = &flow->in;
	struct wire_done *done;

	wf_compose_name(composer, flow);
	if (unlikely(in->next == in->reported))
		return;
	done = wf_writer_frame(&composer->writer, FRAME_DONE, in->next - in->reported,
			       sizeof(*done));
	done->first = le32((uint32_t)in->reported);
	done->credit = le32(in->credit.granted);
}

/* Returns where it ends. */
static __rte_always_inline uint8_t *
write_message(uint8_t *at, const struct flow *flow, const struct work *send, uint32_t flags)
{
	uint64_t length = send->buffer.length;

	wf_copy(at + wf_light_header(flags), send->buffer.base, length);
	return wf_write_light(at, (uint32_t)flow->out.next, flags, send->match.tag, send->value,
			      length) +
	       length;
}

/* From back to front, so that the line which the peer is polling is taken from it only once. */
static __rte_always_inline bool
send_piped(struct flow *flow, const struct work *send, uint32_t flags)
{
	struct circuit *circuit = flow->circuit;
	struct composer composer = {.channel = &circuit->channel};
	uint8_t *bytes = unlikely(circuit->channel.accept_due) ? NULL : wf_circuit_claim(circuit);
	size_t front = offsetof(struct piped_reply, answer.request) -
		       (flow->in.next == flow->in.reported ? sizeof(struct wire_done) : 0);
	uint8_t *end;

	if (unlikely(bytes == NULL))
		return false;
	end = write_message(bytes + front, flow, send, flags);
	wf_channel_start(&circuit->channel, &composer.writer, bytes);
	((struct wire_header *)bytes)->flags = PACKET_PUSH;
	write_answer(&composer, flow);
	wf_loop_commit(circuit->loop, circuit->route.pipe, end - bytes);
	circuit->channel.bytes_sent += end - bytes;
	wf_channel_settle(&circuit->channel);
	return true;
}

static __rte_always_inline bool
send_networked(struct flow *flow, const struct work *send, uint32_t flags)
{
	struct wharf_loop *loop = wf_flow_loop(flow);
	struct composer composer = {.channel = &flow->circuit->channel};
	struct rte_mbuf *mbuf = loop->express.spare;
	void *bytes;

	if (unlikely(mbuf == NULL) && (mbuf = wf_output_allocate(loop)) == NULL)
		return false;
	loop->express.spare = NULL;
	bytes = rte_pktmbuf_mtod(mbuf, void *);
	if (likely(loop->express.answers)) {
		/* With the last poll's time, so the program's thinking counts as round trip. */
		wf_channel_begin(composer.channel, &composer.writer, bytes, loop->now);
		write_answer(&composer, flow);
	} else {
		wf_channel_start(composer.channel, &composer.writer, bytes);
		wf_compose_name(&composer, flow);
	}
	composer.writer.at = write_message(composer.writer.at, flow, send, flags);
	wf_output_add_on(flow->circuit, mbuf,
			 wf_channel_seal(composer.channel, &composer.writer, PACKET_PUSH));
	wf_output_transmit(loop);
	return true;
}

bool
wf_express_send(const struct work *send)
{
	struct wharf_loop *loop = send->endpoint->loop;
	struct flow *flow = send->endpoint->last_flow;
	uint32_t flags = wf_work_flags(send);
	struct channel *channel;

	if (unlikely(flow == NULL || flow->peer != send->peer || loop->batch_count > 0 ||
		     !is_clear(flow, wf_light_header(flags), send->buffer.length)))
		return false;
	channel = &flow->circuit->channel;
	loop->express.answers = offsetof(struct reply, answer.request) + wf_light_header(flags) +
					send->buffer.length + WIRE_CHECKSUM_SIZE <=
				channel->limits.max_datagram;
	if (unlikely(!loop->express.answers && channel->lossless))
		return false;
	if (unlikely(!channel->replying))
		wf_channel_reply(channel, wf_loop_clock(loop));
	return channel->lossless ? send_piped(flow, send, flags) :
				   send_networked(flow, send, flags);
}

void
wf_express_sent(struct wharf_endpoint *endpoint)
{
	struct wharf_loop *loop = endpoint->loop;
	struct flow *flow = endpoint->last_flow;
	struct channel *channel = &flow->circuit->channel;
	struct inbound *in = &flow->in;
	struct composer composer = {.channel = channel, .born = (uint32_t)channel->next_packet};

	loop->polled = false;
	wf_express_catch_up(loop);
	wf_loop_read_clock(loop);
	composer.now = loop->now;
	if (unlikely(!loop->express.answers)) {
		/* It had no room. Behind the message, it delays nothing. */
		channel->ack_due |= channel->ack_owed;
	} else if (in->next != in->reported) {
		struct span outcome =
			wf_note_outcome(in->reported, in->next - in->reported, RESULT_OK);

		outcome.owner = flow;
		wf_compose_record(&composer, outcome);
		in->reported = in->next;
		/* The peer can still send, and hears of any more once it has. */
		if (in->credit.granted != in->credit.used) {
			wf_list_remove(&flow->reporting_link);
			in->credit.untold = wf_credit_grant(flow);
		}
	}
	wf_outbound_sent_message(flow, &composer);
	wf_channel_finish(channel, 1);
	/* Whatever else is owed waits for the next packet. */
	wf_flows_report(flow->circuit);

	loop->express.flow = flow;
	if (!channel->lossless)
		loop->express.spare = wf_output_allocate(loop);
	wf_output(loop);
}
