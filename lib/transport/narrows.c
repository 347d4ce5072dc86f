/*
 * Finding a path that drops large packets and says nothing. The same frame is then lost again and
 * again while small packets are answered. A receiver with no room looks the same, so the question
 * is put with a PING that is padded to full size, which needs no room.
 */
#include <string.h>

#include "transport/channel.h"

#define LOSSES_TO_SUSPECT 4
/* Too many for bad luck, and for longer than a queue stays full. */
#define TRIALS	   24
#define TRIAL_TIME SECOND
/* Those may be old news, if what they were about was cancelled. These come after the time is up. */
#define LAST_TRIALS 8

void
wf_narrows_lose(struct channel *channel, uint32_t born, uint64_t now)
{
	struct narrows *narrows = &channel->narrows;

	/* Once there are trials, only an answer to one clears the path: a short frame may pass. */
	if (narrows->losses == 0 || (born != narrows->born && narrows->losses < LOSSES_TO_SUSPECT))
		*narrows = (struct narrows){.born = born, .since = now};
	if (narrows->losses < LOSSES_TO_SUSPECT + TRIALS) {
		narrows->losses++;
	} else if (now - narrows->since < RTE_MIN(TRIAL_TIME, channel->transport->timeout_ns)) {
		/* Only time is wanting now, so each trial waits twice as long as the last. */
		narrows->backoff += narrows->backoff < 20;
	} else {
		narrows->backoff = 0;
		narrows->found |= narrows->losses++ == LOSSES_TO_SUSPECT + TRIALS + LAST_TRIALS;
	}
	narrows->trial_due = narrows->losses >= LOSSES_TO_SUSPECT;
}

size_t
wf_narrows_try(struct channel *channel, void *bytes, uint64_t now)
{
	struct writer writer;
	struct wire_frame *padding;
	size_t length;
	size_t room;

	channel->narrows.trial_due = false;
	channel->narrows.trial = channel->next_packet;
	channel->probe_due = true;
	wf_channel_begin(channel, &writer, bytes, now);
	room = wf_writer_room(&writer);
	padding = wf_writer_frame(&writer, FRAME_PADDING, 0, room);
	memset(padding + 1, 0, room - sizeof(*padding));
	length = wf_channel_seal(channel, &writer, 0);
	channel->next_packet++;
	/* What rode on it has probably gone with it. */
	wf_channel_owe(channel);
	return length;
}

void
wf_channel_narrow(struct channel *channel, uint32_t max_datagram)
{
	max_datagram =
		RTE_MAX(max_datagram, (uint32_t)WIRE_DATAGRAM_MIN) - wf_channel_overhead(channel);
	if (max_datagram < channel->limits.max_datagram && !channel->lossless) {
		channel->limits.max_datagram = max_datagram;
		channel->narrows = (struct narrows){0};
	}
}
