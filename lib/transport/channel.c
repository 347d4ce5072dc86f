/* A channel's life, and the packets that it sends. */
#include "transport/channel.h"

void
wf_channel_init(struct channel *channel, struct transport *transport, uint32_t id)
{
	*channel = (struct channel){
		.transport = transport,
		.ids.ours = id,
		.limits = transport->limits,
		.probe_due = true,
		.next_packet = WIRE_FIRST_NUMBER,
		.loss_at = NEVER,
		.probe_at = NEVER,
		.reordering = 1,
		.ack_at = NEVER,
		.received_floor = WIRE_FIRST_NUMBER,
	};
}

void
wf_channel_free(struct channel *channel)
{
	wf_deque_free(&channel->sent);
	wf_deque_free(&channel->backlog);
}

void
wf_channel_queue(struct channel *channel, const struct span *span, bool urgent)
{
	struct span *slot = wf_deque_push(&channel->backlog, sizeof(*slot));

	if (unlikely(slot == NULL)) {
		channel->broken = true;
		return;
	}
	*slot = *span;
	slot->born = (uint32_t)channel->next_packet;
	if (urgent)
		channel->backlog_urgent = true;
	else
		wf_channel_owe(channel);
}

void
wf_channel_begin(struct channel *channel, struct writer *writer, void *bytes, uint64_t now)
{
	struct wire_header *header = wf_writer_start(writer, bytes, channel->limits.max_datagram,
						     PACKET_FRAMES, channel->ids);

	header->number = le32((uint32_t)channel->next_packet);
	if (channel->ack_owed || channel->ack_due)
		wf_channel_write_ack(channel, writer, now);
	if (unlikely(channel->probe_due)) {
		struct wire_ping *ping = wf_writer_frame(writer, FRAME_PING, 0, sizeof(*ping));

		ping->padding = 0;
		channel->probe_due = false;
		channel->transport->probes_sent++;
	}
}

void
wf_channel_record(struct channel *channel, const struct span *span, uint64_t now)
{
	struct deque *sent = &channel->sent;
	const struct sent_span *last =
		sent->count == 0 ? NULL : wf_deque_at(sent, sent->count - 1, sizeof(*last));
	bool leads = last == NULL || last->packet != channel->next_packet;
	struct sent_span *slot = wf_deque_push(sent, sizeof(*slot));

	if (unlikely(slot == NULL)) {
		channel->broken = true;
		return;
	}
	*slot = (struct sent_span){
		.span = *span, .packet = channel->next_packet, .sent_at = now, .leads = leads};
	if (leads && channel->in_flight++ == 0)
		wf_channel_restart_probe(channel, now);
}

void
wf_channel_finish(struct channel *channel, bool push, uint64_t now)
{
	if (push && now - channel->pushed_at <= CHANNEL_ACK_DELAY)
		channel->replying = true;
	channel->backlog_urgent = channel->backlog.count != 0;
	channel->next_packet++;
}
