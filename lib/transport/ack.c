/* Which packets have arrived, and when to say so. */
#include <stdlib.h>

#include <rte_common.h>

#include "transport/channel.h"

/* Old ranges go out in this many acknowledgements after they change, and are then left out. */
#define ACK_REPEATS 4

bool
wf_channel_has_seen(const struct channel *channel, uint64_t number)
{
	const struct received *received = &channel->received;

	return unlikely(number < received->newest.end) &&
	       (number >= received->newest.start || number < received->floor ||
		(received->older != NULL && wf_ranges_contain(received->older, number)));
}

bool
wf_channel_admit(struct channel *channel, const struct wire_header *header, uint64_t now,
		 uint64_t *number)
{
	*number = wf_widen(le32(header->number), wf_channel_expected(channel));
	if (wf_channel_has_seen(channel, *number))
		return false;
	wf_channel_heard(channel, now);
	return true;
}

void
wf_channel_pinged(struct channel *channel)
{
	channel->ack_due = true;
	channel->ack_repeats = ACK_REPEATS;
}

/* Numbers are not reused, so old gaps never fill. One that is forgotten counts as seen. */
static void
add_older(struct received *received, struct range range)
{
	if (received->older == NULL)
		received->older = calloc(1, sizeof(*received->older));
	if (received->older == NULL) {
		received->floor = RTE_MAX(received->floor, range.end);
		return;
	}
	while (wf_ranges_add(received->older, range.start, range.end) == RANGES_FULL) {
		received->floor = RTE_MAX(received->floor, received->older->at[0].end);
		wf_ranges_drop_lowest(received->older);
	}
}

static void
add_out_of_order(struct received *received, uint64_t number)
{
	struct range range = {number, number + 1};
	struct ranges *older;

	if (number > received->newest.end) {
		add_older(received, received->newest);
		received->newest = range;
		return;
	}
	add_older(received, range);
	older = received->older;
	if (older != NULL && older->at[older->count - 1].end == received->newest.start)
		received->newest.start = older->at[--older->count].start;
}

static void
count_missed(struct channel *channel, uint64_t number)
{
	uint64_t expected = wf_channel_expected(channel);

	if (number > expected)
		channel->packets_missed =
			RTE_MIN(channel->packets_missed + number - expected, (uint64_t)UINT32_MAX);
	else
		channel->packets_missed -= channel->packets_missed > 0;
}

void
wf_channel_forget_older(struct channel *channel)
{
	struct received *received = &channel->received;

	free(received->older);
	received->older = NULL;
	received->floor = received->newest.start;
}

static inline bool
owes_much(const struct channel *channel)
{
	return channel->unacked * 4 >= channel->limits.window;
}

static void
owe_ack(struct channel *channel, uint32_t packets)
{
	channel->ack_owed = true;
	channel->unacked += packets;
	channel->ack_due |= owes_much(channel);
}

void
wf_channel_hold_more(struct channel *channel, uint32_t count)
{
	channel->received.newest.end += count;
	owe_ack(channel, count);
}

void
wf_channel_hold(struct channel *channel, const struct wire_header *header, uint64_t number,
		bool reliable, uint64_t now)
{
	struct intake *intake = &channel->transport->intake;
	uint64_t expected = wf_channel_expected(channel);
	bool in_order = number == expected;

	if (likely(in_order)) {
		channel->received.newest.end++;
	} else {
		count_missed(channel, number);
		add_out_of_order(&channel->received, number);
		channel->ack_repeats = ACK_REPEATS;
	}
	if (number >= expected) {
		channel->largest_at = now;
		channel->largest_waited_us =
			RTE_MIN(wf_intake_delay(intake) / MICROSECOND, (uint64_t)UINT16_MAX);
	}
	if (!reliable)
		return;

	if (unlikely(channel->epoch != intake->epoch)) {
		channel->epoch = intake->epoch;
		wf_intake_meet(intake);
	}
	owe_ack(channel, 1);
	channel->ack_wanted |= !(header->flags & PACKET_MORE);
	channel->ack_due |= !in_order || (header->flags & PACKET_PROMPT);
	if (header->flags & PACKET_PUSH) {
		channel->pushed = true;
		channel->pushed_at = now;
		/*
		 * Waiting for a reply to ride on only pays if replies have been coming. An earlier
		 * packet's PROMPT has lapsed, since its sender no longer needs the window.
		 */
		channel->ack_due = !channel->replying || channel->ack_repeats > 0 ||
				   owes_much(channel) || (header->flags & PACKET_PROMPT);
	}
}

/* The newest, and up to `older` of the others. Returns how many were written. */
static unsigned int
write_ranges(const struct received *received, unsigned int older, struct wire_ack_range *ranges)
{
	const struct range *range = &received->newest;

	for (unsigned int count = 0;;) {
		const struct range *next =
			count == older ? NULL :
					 &received->older->at[received->older->count - 1 - count];
		uint64_t length = range->end - range->start;
		uint64_t gap = next == NULL ? 0 : range->start - next->end;
		bool last = next == NULL || gap > UINT16_MAX || length > UINT16_MAX;

		ranges[count].count = le16((uint16_t)RTE_MIN(length, (uint64_t)UINT16_MAX));
		ranges[count++].gap = le16(last ? 0 : (uint16_t)gap);
		if (last)
			return count;
		range = next;
	}
}

void
wf_channel_write_ack(struct channel *channel, struct writer *writer, uint64_t now)
{
	const struct received *received = &channel->received;
	struct wire_ack *ack = (struct wire_ack *)writer->at;
	unsigned int count = 0;

	wf_channel_settle(channel);
	if (channel->lossless) {
		/* Any packet at all answers a PING. */
		if (unlikely(channel->ack_repeats > 0))
			wf_writer_frame(writer, FRAME_PADDING, 0, sizeof(struct wire_frame));
		channel->ack_repeats = 0;
		return;
	}
	if (unlikely(received->newest.end == WIRE_FIRST_NUMBER))
		return;

	if (unlikely(channel->ack_repeats > 0)) {
		channel->ack_repeats--;
		if (received->older != NULL)
			count = RTE_MIN(received->older->count, WIRE_ACK_RANGES_MAX - 1u);
	}
	count = write_ranges(received, count, ack->ranges);
	wf_writer_frame(writer, FRAME_ACK,
			channel->transport->intake.code |
				(wf_congestion_tide(&channel->congestion, channel->rtt_mean, now) ?
					 ACK_TIDE :
					 0),
			sizeof(*ack) + count * sizeof(ack->ranges[0]));
	ack->largest = le32((uint32_t)(received->newest.end - 1));
	ack->delay_ns = le32((uint32_t)RTE_MIN(now - channel->largest_at, (uint64_t)UINT32_MAX));
	ack->waited_us = le16(channel->largest_waited_us);
	ack->marked = le16(channel->marks_received);
}
