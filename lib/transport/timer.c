/*
 * A channel's deadlines: the delayed acknowledgement, overdue packets, and the
 * probes that find a lost tail or a dead peer.
 *
 * A probe is a bare PING. Its acknowledgement shows what is missing, one round
 * trip later than a blind copy would mend it, but a peer that was merely slow
 * costs no retransmission, and a peer with no room can still answer.
 */
#include <rte_common.h>

#include "transport/channel.h"

#define FIRST_RTT	   (500 * MICROSECOND)
#define PROBE_INTERVAL_MIN (20 * MICROSECOND)
#define PROBE_INTERVAL_MAX (200 * MILLISECOND)
#define KEEPALIVE_MAX	   SECOND
/* At least about this many probes go unanswered before a timeout, so that loss is not death. */
#define PROBES_IN_TIMEOUT 32

static uint64_t
first_interval(const struct channel *channel)
{
	uint64_t rtt = channel->rtt_mean == 0 ? FIRST_RTT : channel->rtt_mean;
	uint64_t interval =
		rtt + RTE_MAX(rtt, 4 * channel->rtt_deviation) + channel->limits.ack_delay_ns;

	return RTE_MAX(interval, PROBE_INTERVAL_MIN);
}

static uint64_t
probe_interval(const struct channel *channel)
{
	uint64_t most =
		RTE_MIN(channel->transport->timeout_ns / PROBES_IN_TIMEOUT, PROBE_INTERVAL_MAX);
	uint64_t first = RTE_MIN(first_interval(channel), most);

	return RTE_MIN(first << RTE_MIN(channel->probes, 20u), most);
}

void
wf_channel_restart_probe(struct channel *channel, uint64_t now)
{
	channel->probes = 0;
	channel->probe_at = now + probe_interval(channel);
}

static uint64_t
probe_deadline(const struct channel *channel)
{
	if (!channel->listening)
		return NEVER;
	if (channel->in_flight > 0 || channel->probes > 0 || channel->state != CHANNEL_OPEN)
		return channel->probe_at;
	return channel->quiet_since + RTE_MIN(channel->transport->timeout_ns / 4, KEEPALIVE_MAX);
}

uint64_t
wf_channel_deadline(struct channel *channel, uint64_t now)
{
	bool listening = channel->awaited > 0 || channel->in_flight > 0 ||
			 channel->backlog.count > 0 || channel->state != CHANNEL_OPEN;
	uint64_t deadline;

	if (listening && !channel->listening) {
		channel->quiet_since = now;
		if (channel->in_flight == 0)
			wf_channel_restart_probe(channel, now);
	}
	channel->listening = listening;
	if (channel->ack_owed && !channel->ack_due && channel->ack_at == NEVER)
		channel->ack_at = now + CHANNEL_ACK_DELAY;
	if (unlikely(channel->broken))
		return now;
	deadline = RTE_MIN(channel->ack_at, channel->loss_at);
	return RTE_MIN(deadline, probe_deadline(channel));
}

static bool
probe(struct channel *channel, uint64_t deadline, uint64_t now)
{
	uint64_t timeout = channel->transport->timeout_ns;
	uint64_t silence = deadline > channel->quiet_since ? deadline - channel->quiet_since : 0;

	if (silence >= timeout)
		return false;
	/* The time since the deadline is this process's stop, not the peer's silence. */
	channel->quiet_since = now - silence;
	channel->probe_due = true;
	channel->probes++;
	channel->probe_at = now + RTE_MIN(probe_interval(channel), timeout - silence);
	return true;
}

bool
wf_channel_expire(struct channel *channel, uint64_t now)
{
	uint64_t deadline;

	if (now >= channel->ack_at) {
		channel->ack_at = NEVER;
		channel->ack_due = true;
		if (channel->pushed)
			channel->replying = false;
	}
	if (now >= channel->loss_at)
		wf_channel_find_losses(channel, now);
	deadline = probe_deadline(channel);
	return now < deadline || probe(channel, deadline, now);
}
