#include "core/flow/express.h"
#include "core/flow/outbound.h"

#include "core/flow/encode.h"
#include "core/operation/operation.h"
#include "core/progress/output.h"

/* How each packet of a steady ping-pong begins. */
struct WIRE reply {
	struct wire_header header;
	uint8_t ack[sizeof(struct wire_ack) + sizeof(struct wire_ack_range)];
	struct wire_flow name;
	struct wire_outcome outcome;
	struct wire_request request;
};

/* This stands in for wf_packet_check(), and for finding the circuit and the flow. */
static inline bool
is_expected(const struct flow *flow, const struct reply *reply, size_t length)
{
	const struct channel *channel = &flow->circuit->channel;

	return length >= sizeof(*reply) + WIRE_CHECKSUM_SIZE &&
	       reply->header.type == PACKET_FRAMES && reply->header.protection == PROTECTION_NONE &&
	       channel->shield == NULL && le32(reply->header.receiver) == channel->ids.ours &&
	       le32(reply->header.sender) == channel->ids.theirs &&
	       channel->state == CHANNEL_OPEN && !channel->lossless &&
	       le32(reply->header.number) == (uint32_t)wf_channel_expected(channel) &&
	       wf_frame_is(reply->ack, FRAME_ACK, sizeof(reply->ack)) &&
	       wf_frame_is(&reply->name, FRAME_FLOW, sizeof(reply->name)) &&
	       wf_frame_is(&reply->outcome, FRAME_OUTCOME, sizeof(reply->outcome)) &&
	       wf_frame_is(&reply->request, FRAME_REQUEST,
			   length - offsetof(struct reply, request) - WIRE_CHECKSUM_SIZE) &&
	       wf_flow_key(le32(reply->name.destination), le32(reply->name.source)) ==
		       flow->link.key;
}

static inline bool
take_message(struct flow *flow, const struct wire_request *request)
{
	const uint8_t *at = (const uint8_t *)request;
	const uint8_t *end = wf_frame_end(&request->frame);

	return (likely(request->options == 0) ? wf_messages_stream(flow, at, end) :
						wf_light_messages_stream(flow, at, end)) != at;
}

bool
wf_express_receive(struct wharf_loop *loop, struct rte_mbuf *mbuf)
{
	const struct reply *reply = rte_pktmbuf_mtod(mbuf, const struct reply *);
	struct flow *flow = loop->express.flow;
	size_t length = mbuf->data_len;

	if (!is_expected(flow, reply, length) || wf_stamp_of(mbuf) != flow->circuit->stamp ||
	    !wf_inbound_is_clear(flow) || !wf_packet_intact(reply, length) ||
	    !take_message(flow, &reply->request))
		return false;
	wf_channel_hold(&flow->circuit->channel, &reply->header,
			wf_channel_expected(&flow->circuit->channel), true, loop->now);
	loop->express.half_read = mbuf;
	loop->express.half_read_at = loop->now;
	return true;
}

void
wf_express_read_rest(struct wharf_loop *loop)
{
	struct rte_mbuf *mbuf = loop->express.half_read;
	const struct reply *reply = rte_pktmbuf_mtod(mbuf, const struct reply *);
	struct flow *flow = loop->express.flow;
	struct channel *channel = &flow->circuit->channel;

	loop->express.half_read = NULL;
	loop->stats.packets_received++;
	loop->stats.bytes_received += mbuf->data_len;
	wf_channel_heard(channel, loop->express.half_read_at);
	if (!wf_channel_acked(channel, (const void *)reply->ack, loop->express.half_read_at) ||
	    wf_outbound_outcome(flow, &reply->outcome) != FRAME_TAKEN)
		loop->stats.dropped_malformed++;
	wf_circuit_count_spans(flow->circuit);
	wf_circuit_touch(flow->circuit);
	loop->queue->ops->release(loop->queue, &mbuf, 1);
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
	       out->next - out->base == out->window.count &&
	       out->window.count < RTE_MIN(out->window.capacity, (uint32_t)WIRE_FLOW_WINDOW) &&
	       out->credit.spent != out->credit.limit && length <= flow->endpoint->eager_bytes &&
	       offsetof(struct reply, request) + header + length + WIRE_CHECKSUM_SIZE <=
		       channel->limits.max_datagram &&
	       wf_channel_is_clear(channel) && wf_list_empty(&flow->circuit->sending);
}

bool
wf_express_send(const struct work *send)
{
	struct wharf_endpoint *endpoint = send->endpoint;
	uint32_t flags = wf_work_flags(send);
	struct wharf_loop *loop = endpoint->loop;
	struct flow *flow = endpoint->last_flow;
	struct rte_mbuf *mbuf = loop->express.spare;
	uint64_t length = send->buffer.length;
	struct composer composer;
	void *bytes;

	if (flow == NULL || flow->peer != send->peer || loop->batch_count > 0 ||
	    !is_clear(flow, wf_light_header(flags), length))
		return false;
	if (flow->circuit->channel.lossless) {
		bytes = flow->circuit->channel.accept_due ? NULL : wf_circuit_claim(flow->circuit);
		if (unlikely(bytes == NULL))
			return false;
	} else {
		if (unlikely(mbuf == NULL) && (mbuf = wf_output_allocate(loop)) == NULL)
			return false;
		loop->express.spare = NULL;
		bytes = rte_pktmbuf_mtod(mbuf, void *);
	}

	/* With the last poll's time, so the peer counts this program's thinking as round trip. */
	composer = (struct composer){.channel = &flow->circuit->channel};
	if (unlikely(!composer.channel->replying))
		wf_channel_reply(composer.channel, wf_loop_clock(loop));
	wf_channel_begin(composer.channel, &composer.writer, bytes, loop->now);
	wf_compose_name(&composer, flow);
	if (flow->in.next != flow->in.reported)
		wf_write_outcome(&composer, flow, flow->in.reported,
				 flow->in.next - flow->in.reported, RESULT_OK);
	composer.writer.at = wf_write_light(composer.writer.at, (uint32_t)flow->out.next, flags,
					    send->match.tag, send->value, length);
	wf_copy(composer.writer.at, send->buffer.base, length);
	composer.writer.at += length;
	length = wf_channel_seal(composer.channel, &composer.writer, PACKET_PUSH);
	if (composer.channel->lossless) {
		wf_loop_commit(loop, flow->circuit->route.pipe, length);
		return true;
	}
	wf_output_add(loop, mbuf, &flow->circuit->route, length);
	wf_output_transmit(loop);
	return true;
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
	/* Only a round trip needs the very time. */
	if (!channel->lossless)
		wf_loop_read_clock(loop);
	composer.now = loop->now;
	if (in->next != in->reported) {
		struct span outcome =
			wf_note_outcome(in->reported, in->next - in->reported, RESULT_OK);

		outcome.owner = flow;
		wf_compose_record(&composer, outcome);
		in->reported = in->next;
	}
	wf_outbound_sent_message(flow, &composer);
	wf_channel_finish(channel, 1);
	/* What other flows owe, and any new credit, waits for the next packet. */
	wf_flows_report(flow->circuit);

	if (!channel->lossless) {
		loop->express.flow = flow;
		loop->express.spare = wf_output_allocate(loop);
	}
	wf_output(loop);
}
