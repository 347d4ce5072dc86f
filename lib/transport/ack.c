/* Which packets have arrived, and when to say so. */
#include <rte_common.h>

#include "transport/channel.h"

/* Old ranges go out in this many acknowledgements after they change, and are then left out. */
#define ACK_REPEATS 4

bool
wf_channel_admit(struct channel *channel, const struct wire_header *header, uint64_t now,
		 uint64_t *number)
{
	uint64_t expected = wf_channel_expected(channel);

	*number = wf_widen(le32(header->number), expected);
	if (unlikely(*number < expected) &&
	    (*number < channel->received_floor || wf_ranges_contain(&channel->received, *number)))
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
add_out_of_order(struct channel *channel, uint64_t number)
{
	struct ranges *received = &channel->received;

	while (wf_ranges_add(received, number, number + 1) == RANGES_FULL) {
		channel->received_floor = received->at[0].end;
		wf_ranges_drop_lowest(received);
	}
	channel->ack_repeats = ACK_REPEATS;
}

static void
owe_ack(struct channel *channel, uint32_t packets)
{
	channel->ack_owed = true;
	channel->unacked += packets;
	channel->ack_due |= channel->unacked * 4 >= channel->limits.window;
}

void
wf_channel_hold_more(struct channel *channel, uint32_t count)
{
	uint64_t expected = wf_channel_expected(channel);

	wf_ranges_add(&channel->received, expected, expected + count);
	owe_ack(channel, count);
}

void
wf_channel_hold(struct channel *channel, const struct wire_header *header, uint64_t number,
		bool reliable, uint64_t now)
{
	uint64_t expected = wf_channel_expected(channel);
	bool in_order = number == expected;

	if (likely(in_order))
		wf_ranges_add(&channel->received, number, number + 1);
	else
		add_out_of_order(channel, number);
	if (number >= expected)
		channel->largest_at = now;
	if (!reliable)
		return;

	owe_ack(channel, 1);
	channel->ack_due |= !in_order;
	if (header->flags & PACKET_PUSH) {
		channel->pushed = true;
		channel->pushed_at = now;
		/* Waiting for a reply to ride on only pays if replies have been coming. */
		if (!channel->replying)
			channel->ack_due = true;
	}
}

/* Returns how many were written. */
static unsigned int
write_ranges(const struct ranges *received, unsigned int most, struct wire_ack_range *ranges)
{
	unsigned int count = 0;

	for (const struct range *range = &received->at[received->count - 1];; range--) {
		uint64_t length = range->end - range->start;
		uint64_t gap = count + 1 == most ? 0 : range->start - range[-1].end;
		bool last = gap == 0 || gap > UINT16_MAX || length > UINT16_MAX;

		ranges[count].count = le16((uint16_t)RTE_MIN(length, (uint64_t)UINT16_MAX));
		ranges[count++].gap = le16(last ? 0 : (uint16_t)gap);
		if (last)
			return count;
	}
}

void
wf_channel_write_ack(struct channel *channel, struct writer *writer, uint64_t now)
{
	struct wire_ack *ack = (struct wire_ack *)writer->at;
	unsigned int count = 1;

	channel->ack_owed = false;
	channel->ack_due = false;
	channel->pushed = false;
	channel->unacked = 0;
	channel->ack_at = NEVER;
	if (unlikely(channel->received.count == 0))
		return;

	if (unlikely(channel->ack_repeats > 0)) {
		channel->ack_repeats--;
		count = RTE_MIN(channel->received.count, (uint32_t)WIRE_ACK_RANGES_MAX);
	}
	count = write_ranges(&channel->received, count, ack->ranges);
	wf_writer_frame(writer, FRAME_ACK, 0, sizeof(*ack) + count * sizeof(ack->ranges[0]));
	ack->largest = le32((uint32_t)(wf_channel_expected(channel) - 1));
	ack->delay_ns = le32((uint32_t)RTE_MIN(now - channel->largest_at, (uint64_t)UINT32_MAX));
}
