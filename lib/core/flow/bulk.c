/*
 * The middle of a long transfer. Its packets differ only in a number, an offset and the
 * payload, so they are made in a row, without asking after each what should come next.
 */
#include "core/flow/encode.h"
#include "core/progress/output.h"

/* Returns false if the region has gone, which the ordinary path will find too, and report. */
static inline bool
fill(struct composer *composer, const struct stretch *stretch, const struct span *span)
{
	const struct flow *flow = span->owner;
	void *payload = span->kind == SPAN_DATA ? wf_write_data(composer, flow, span) :
						  wf_write_more(composer, flow, span);

	if (stretch->access != NULL)
		return wf_access_read(wf_flow_loop(flow), stretch->access, span->offset, payload,
				      span->length) == RESULT_OK;
	wf_buffer_read(stretch->buffer, span->offset, payload, span->length);
	return true;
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

bool
wf_bulk_send(struct circuit *circuit)
{
	struct wharf_loop *loop = circuit->loop;
	struct channel *channel = &circuit->channel;
	struct composer composer = {.channel = channel, .now = loop->now};
	struct stretch stretch;
	struct span span;
	uint64_t first;

	if (!find_stretch(circuit, &stretch))
		return false;
	span = stretch.span;
	span.length =
		channel->limits.max_datagram - WIRE_PACKET_OVERHEAD -
		(span.kind == SPAN_DATA ? sizeof(struct wire_data) : sizeof(struct wire_more));
	first = *stretch.sent;

	/* The last packet is not one of these: it may have room for more, and ends the stream. */
	for (span.offset = first; stretch.end - span.offset > span.length &&
				  wf_channel_has_window(channel) && wf_output_has_room(loop);
	     span.offset += span.length) {
		struct rte_mbuf *mbuf = wf_output_allocate(loop);

		if (unlikely(mbuf == NULL))
			break;
		composer.flow = NULL;
		composer.born = (uint32_t)channel->next_packet;
		wf_channel_begin(channel, &composer.writer, rte_pktmbuf_mtod(mbuf, void *),
				 loop->now);
		if (unlikely(!fill(&composer, &stretch, &span))) {
			loop->queue->ops->release(loop->queue, &mbuf, 1);
			break;
		}
		wf_compose_record(&composer, span);
		wf_output_add(loop, mbuf, &circuit->route,
			      wf_channel_seal(&composer.writer, false));
		wf_channel_finish(channel, false, loop->now);
	}
	*stretch.sent = span.offset;
	return span.offset != first;
}
