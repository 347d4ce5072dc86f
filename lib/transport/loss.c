/*
 * What the peer's acknowledgements say about the packets in flight. One is lost
 * when a later one has been acknowledged and it is itself overdue.
 */
#include <math.h>

#include <rte_common.h>

#include "transport/channel.h"

/* In quarters of a round trip. */
#define REORDERING_MAX 16
/* So many rounds of loss without a mistaken one, and the allowance shrinks again. */
#define REORDERING_PATIENCE 16
#define LATENESS_MIN	    (2 * MICROSECOND)
/* A peer that was stopped gives a round trip of seconds, which must not hold up the next repair. */
#define OVERDUE_MAX  (50 * MILLISECOND)
#define IN_HOSTS_MAX MILLISECOND

static struct sent_span *
sent_at(const struct channel *channel, uint32_t index)
{
	return wf_deque_at(&channel->sent, index, sizeof(struct sent_span));
}

/* Those of its pending packets that are numbered below `end`. */
static uint32_t
pending_below(const struct sent_span *sent, uint64_t end)
{
	if (end <= sent->packet)
		return 0;
	end -= sent->packet;
	return end >= CHANNEL_ROW_MAX ? sent->pending : sent->pending & ((UINT32_C(1) << end) - 1);
}

static void
settle(struct channel *channel, struct sent_span *sent, uint32_t packets)
{
	sent->pending &= ~packets;
	if (sent->leads)
		channel->in_flight -= __builtin_popcount(packets);
	if (sent->weighs)
		channel->load -= __builtin_popcount(packets);
}

static void
drop_settled(struct channel *channel)
{
	while (channel->sent.count > 0 && sent_at(channel, 0)->pending == 0)
		wf_deque_pop(&channel->sent);
}

void
wf_channel_sample_rtt(struct channel *channel, uint64_t rtt, uint64_t in_hosts)
{
	struct transport *transport = channel->transport;
	uint64_t mean = channel->rtt_mean;

	rtt = RTE_MAX(rtt, UINT64_C(1));
	channel->rtt_latest = rtt;
	transport->in_hosts_ns += RTE_MIN(in_hosts, IN_HOSTS_MAX) / 8 - transport->in_hosts_ns / 8;
	wf_congestion_sample(&channel->congestion, rtt, in_hosts);
	if (unlikely(mean == 0)) {
		channel->rtt_mean = rtt;
		channel->rtt_deviation = rtt / 2;
		return;
	}
	channel->rtt_deviation =
		(3 * channel->rtt_deviation + (rtt > mean ? rtt - mean : mean - rtt)) / 4;
	channel->rtt_mean = (7 * mean + rtt) / 8;
}

static void
lose(struct channel *channel, struct sent_span *sent, uint32_t packets)
{
	settle(channel, sent, packets);
	for (; packets != 0; packets &= packets - 1) {
		unsigned int index = __builtin_ctz(packets);
		struct span span = sent->span;

		span.offset += (uint64_t)index * span.length;
		span.born += index;
		channel->last_lost = sent->packet + index;
		if (sent->weighs)
			wf_congestion_lose(&channel->congestion, sent->packet + index);
		wf_channel_requeue(channel, &span);
	}
}

void
wf_channel_find_losses(struct channel *channel, uint64_t now)
{
	uint64_t rtt = RTE_MAX(channel->rtt_mean, channel->rtt_latest);
	uint64_t allowance = RTE_MAX(rtt / 4, LATENESS_MIN) * channel->reordering;
	uint64_t overdue = RTE_MIN(rtt + allowance, OVERDUE_MAX);
	uint32_t in_flight = channel->in_flight;

	channel->loss_at = NEVER;
	for (uint32_t i = 0; i < channel->sent.count; i++) {
		struct sent_span *sent = sent_at(channel, i);
		uint32_t passed = pending_below(sent, channel->largest_acked);

		if (sent->packet >= channel->largest_acked)
			break;
		if (passed == 0)
			continue;
		if (now < sent->sent_at + overdue) {
			channel->loss_at = sent->sent_at + overdue;
			break;
		}
		lose(channel, sent, passed);
	}
	if (channel->in_flight == in_flight)
		return;

	drop_settled(channel);
	channel->packets_lost += in_flight - channel->in_flight;
	channel->transport->packets_lost += in_flight - channel->in_flight;
	if (!channel->broken)
		wf_narrows_lose(channel, wf_channel_backlog(channel)->born, now);
	wf_channel_restart_probe(channel, now);
	if (++channel->true_losses == REORDERING_PATIENCE) {
		channel->true_losses = 0;
		channel->reordering -= channel->reordering > 1;
	}
}

/* Reads the ranges, highest first. Returns how many, or 0 if they make no sense. */
static unsigned int
read_ranges(const struct channel *channel, const struct wire_ack *ack, struct range *ranges)
{
	unsigned int count = (le16(ack->frame.length) - sizeof(*ack)) / sizeof(ack->ranges[0]);
	uint64_t end = wf_widen(le32(ack->largest), channel->next_packet) + 1;

	if (count > WIRE_ACK_RANGES_MAX || end > channel->next_packet)
		return 0;
	for (unsigned int i = 0; i < count; i++) {
		uint64_t start = end - le16(ack->ranges[i].count);

		if (start == end || start < WIRE_FIRST_NUMBER)
			return 0;
		ranges[i] = (struct range){start, end};
		end = start - le16(ack->ranges[i].gap);
	}
	return count;
}

/* `largest_sent_at` is set if the largest packet is news. */
static void
settle_ranges(struct channel *channel, const struct range *ranges, unsigned int count,
	      uint64_t *largest_sent_at)
{

	for (uint32_t i = 0; i < channel->sent.count; i++) {
		struct sent_span *sent = sent_at(channel, i);
		uint32_t packets = 0;

		if (sent->packet >= ranges[0].end)
			break;
		for (unsigned int r = 0; r < count && ranges[r].end > sent->packet; r++)
			packets |= pending_below(sent, ranges[r].end) &
				   ~pending_below(sent, ranges[r].start);
		if (packets & ~pending_below(sent, ranges[0].end - 1))
			*largest_sent_at = sent->sent_at;
		settle(channel, sent, packets);
	}
}

static bool
among(const struct range *ranges, unsigned int count, uint64_t packet)
{
	for (unsigned int i = 0; i < count; i++) {
		if (packet >= ranges[i].start && packet < ranges[i].end)
			return true;
	}
	return false;
}

/* The packets that are watched for, though they are not in flight. */
static void
check_watched(struct channel *channel, const struct range *ranges, unsigned int count)
{
	/* It was given up for lost, so this path reorders more than was allowed. */
	if (among(ranges, count, channel->last_lost)) {
		channel->last_lost = 0;
		channel->true_losses = 0;
		channel->reordering += channel->reordering < REORDERING_MAX;
	}
	if (among(ranges, count, channel->narrows.trial))
		channel->narrows = (struct narrows){0};
}

static void
time_round_trip(struct channel *channel, const struct wire_ack *ack, uint64_t sent_at, uint64_t now)
{
	if (sent_at < now && now - sent_at > le32(ack->delay_ns))
		wf_channel_sample_rtt(channel, now - sent_at - le32(ack->delay_ns),
				      le16(ack->waited_us) * MICROSECOND +
					      wf_intake_delay(&channel->transport->intake));
}

/* For the newest acknowledgement alone: an older one's counts are out of date. */
static void
read_signs(struct channel *channel, const struct wire_ack *ack, uint64_t now)
{
	int16_t marks = (int16_t)(le16(ack->marked) - channel->marks_heard);

	if (marks > 0) {
		channel->congestion.round.marked += marks;
		channel->marks_heard += marks;
	}
	if (unlikely(ack->frame.code != channel->code_heard)) {
		if ((ack->frame.code ^ channel->code_heard) & ACK_TIDE)
			wf_congestion_drain(&channel->congestion, channel->rtt_mean,
					    channel->next_packet, now);
		channel->code_heard = ack->frame.code;
		channel->congestion.crowd =
			exp2f((float)(ack->frame.code & ACK_CROWD) / ACK_CROWD_STEPS);
		channel->congestion.pressed =
			(ack->frame.code & ACK_PRESSED) && (ack->frame.code & ACK_CROWD);
		wf_channel_regulate(channel);
	}
}

static void
end_round(struct channel *channel, uint64_t now)
{
	struct congestion *congestion = &channel->congestion;

	if (wf_congestion_skip_round(congestion, channel->next_packet))
		return;
	channel->transport->slowdowns += wf_congestion_end_round(congestion, channel->limits.window,
								 channel->next_packet, now);
	wf_channel_regulate(channel);
}

bool
wf_channel_acked(struct channel *channel, const struct wire_ack *ack, uint64_t now)
{
	struct range ranges[WIRE_ACK_RANGES_MAX];
	unsigned int count = read_ranges(channel, ack, ranges);
	uint32_t in_flight = channel->in_flight;
	uint32_t load = channel->load;
	uint64_t largest_sent_at = NEVER;

	if (unlikely(count == 0))
		return false;
	if (likely(ranges[0].end > channel->largest_acked)) {
		channel->largest_acked = ranges[0].end - 1;
		read_signs(channel, ack, now);
	}
	if (unlikely((channel->last_lost | channel->narrows.trial) != 0))
		check_watched(channel, ranges, count);
	if (unlikely(channel->probe_packet == ranges[0].end - 1)) {
		channel->probe_packet = 0;
		largest_sent_at = channel->probed_at;
	}

	settle_ranges(channel, ranges, count, &largest_sent_at);
	time_round_trip(channel, ack, largest_sent_at, now);
	if (channel->in_flight != in_flight) {
		channel->congestion.round.acked += load - channel->load;
		drop_settled(channel);
		wf_channel_restart_probe(channel, now);
	}
	channel->loss_at = NEVER;
	if (unlikely(channel->sent.count > 0 &&
		     sent_at(channel, 0)->packet < channel->largest_acked))
		wf_channel_find_losses(channel, now);
	if (channel->load != load &&
	    wf_congestion_round_is_over(&channel->congestion, channel->largest_acked,
					largest_sent_at))
		end_round(channel, now);
	return true;
}
