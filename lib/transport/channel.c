/* A channel's life, and its backlog. */
#include "transport/channel.h"

#include <string.h>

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
		.epoch = transport->intake.epoch - 1,
		.received = {.newest = {WIRE_FIRST_NUMBER, WIRE_FIRST_NUMBER},
			     .floor = WIRE_FIRST_NUMBER},
	};
	wf_congestion_init(&channel->congestion, WIRE_FIRST_NUMBER);
}

void
wf_channel_trim(struct channel *channel)
{
	wf_deque_free(&channel->sent);
	wf_deque_free(&channel->backlog);
	wf_channel_forget_older(channel);
	if (channel->shield != NULL)
		wf_shield_rest(channel->shield);
}

void
wf_channel_shrink(struct channel *channel)
{
	wf_deque_shrink(&channel->sent, sizeof(struct sent_span));
	wf_deque_shrink(&channel->backlog, sizeof(struct span));
}

void
wf_channel_free(struct channel *channel)
{
	wf_channel_trim(channel);
	wf_shield_destroy(channel->shield);
}

void
wf_channel_regulate(struct channel *channel)
{
	wf_congestion_apply(&channel->congestion, channel->limits.window, channel->rtt_mean);
	/* One round trip that a stall made long must not be followed by a pause as long. */
	if (channel->load == 0 && channel->congestion.allowed > 1) {
		channel->congestion.send_at = 0;
		channel->paced = false;
	}
	channel->load_max =
		channel->state == CHANNEL_OPEN && !channel->paced ? channel->congestion.allowed : 0;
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
	/* Frames that the peer is refusing may be waiting for it, so none of them may pass it. */
	if (span->kind >= SPAN_LIGHT)
		slot->born -= UINT32_C(1) << 30;
	if (urgent)
		channel->backlog_urgent = true;
	else
		wf_channel_owe(channel);
}

/*
 * Oldest first. A receiver with no room takes only the frame that it is waiting for, and
 * if that kept its place at the back of each burst, a short queue would drop it every time.
 */
void
wf_channel_requeue(struct channel *channel, const struct span *span)
{
	struct span *place;

	wf_channel_queue(channel, span, true);
	if (channel->broken)
		return;
	place = wf_deque_at(&channel->backlog, channel->backlog.count - 1, sizeof(*span));
	for (uint32_t i = channel->backlog.count - 1; i > 0; i--) {
		struct span *before = wf_deque_at(&channel->backlog, i - 1, sizeof(*span));

		if (wf_ahead(before->born, span->born) <= 0)
			break;
		*place = *before;
		place = before;
	}
	*place = *span;
}

void
wf_channel_write_ping(struct channel *channel, struct writer *writer, uint64_t now)
{
	/* Padded, so that even this packet is as large as the RESET that may answer it. */
	size_t length = wf_word_size(channel->shield != NULL) - sizeof(struct wire_header) -
			(channel->lossless && channel->shield == NULL ? 0 : WIRE_CHECKSUM_SIZE) -
			wf_channel_overhead(channel);
	struct wire_frame *ping = wf_writer_frame(writer, FRAME_PING, 0, length);

	memset(ping + 1, 0, length - sizeof(*ping));
	channel->probe_due = false;
	channel->probe_packet = channel->next_packet;
	channel->probed_at = now;
	channel->transport->probes_sent++;
}
