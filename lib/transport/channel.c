/* A channel's life, and its backlog. */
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
wf_channel_write_ping(struct channel *channel, struct writer *writer)
{
	struct wire_ping *ping = wf_writer_frame(writer, FRAME_PING, 0, sizeof(*ping));

	ping->padding = 0;
	channel->probe_due = false;
	channel->transport->probes_sent++;
}
