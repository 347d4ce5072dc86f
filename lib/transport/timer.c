/*
 * A channel's deadlines: the delayed acknowledgement, overdue packets, pacing, idleness,
 * and the probes that find a lost tail or a dead peer.
 *
 * A probe is a bare PING. Its acknowledgement shows what is missing, one round
 * trip later than a blind copy would mend it, but a peer that was merely slow
 * costs no retransmission, and a peer with no room can still answer.
 */
#include <rte_common.h>

#include "transport/channel.h"

#define FIRST_RTT		(500 * MICROSECOND)
#define PROBE_INTERVAL_MIN	(20 * MICROSECOND)
#define PROBE_INTERVAL_MAX	(200 * MILLISECOND)
#define PROBE_INTERVAL_UNWANTED (20 * SECOND)
#define KEEPALIVE_MAX		SECOND
#define REST_AFTER		SECOND
/* At least about this many probes go unanswered before a timeout, so that loss is not death. */
#define PROBES_IN_TIMEOUT 32

static uint64_t
first_interval(const struct channel *channel)
{
	uint64_t rtt = channel->rtt_mean == 0 ? FIRST_RTT : channel->rtt_mean;
	/* A channel that seldom sends learns from the others that the hosts have become busy. */
	uint64_t spread =
		RTE_MAX(channel->rtt_deviation, (uint64_t)channel->transport->in_hosts_ns);
	uint64_t interval = rtt + RTE_MAX(rtt, 4 * spread) + channel->limits.ack_delay_ns;

	return RTE_MAX(interval, PROBE_INTERVAL_MIN);
}

static uint64_t
probe_interval(const struct channel *channel)
{
	/* With no timeout, a peer that nobody is waiting for could be asked for ever. */
	bool wanted = channel->awaited > 0 || channel->in_flight > 0;
	uint64_t most = RTE_MIN(channel->transport->timeout_ns / PROBES_IN_TIMEOUT,
				wanted ? PROBE_INTERVAL_MAX : PROBE_INTERVAL_UNWANTED);
	uint64_t first = RTE_MIN(first_interval(channel), most);

	return RTE_MIN(first << RTE_MIN(channel->probes + channel->narrows.backoff, 20u), most);
}

void
wf_channel_restart_probe(struct channel *channel, uint64_t now)
{
	channel->probes = 0;
	channel->probe_at = now + probe_interval(channel);
}

static uint64_t
idle_deadline(const struct channel *channel)
{
	uint64_t idle = channel->transport->idle_ns;

	/* Any sooner, and the refusal of a copy of one RETIRE could void the next, for ever. */
	if (channel->rested_since != channel->quiet_since)
		return channel->quiet_since +
		       RTE_MIN(RTE_MAX(idle, first_interval(channel)), REST_AFTER);
	if (idle == NEVER)
		return NEVER;
	return channel->quiet_since + (channel->overdue ? 0 : idle);
}

static bool
is_probing(const struct channel *channel)
{
	return channel->in_flight > 0 || channel->probes > 0 || channel->state != CHANNEL_OPEN;
}

/* When the peer's silence next matters. */
static uint64_t
quiet_deadline(const struct channel *channel)
{
	if (!channel->listening)
		return idle_deadline(channel);
	if (is_probing(channel))
		return channel->probe_at;
	return channel->quiet_since + RTE_MIN(channel->transport->timeout_ns / 4, KEEPALIVE_MAX);
}

uint64_t
wf_channel_deadline(struct channel *channel, uint64_t now)
{
	bool listening = channel->awaited > 0 || channel->backlog.count > 0 || is_probing(channel);
	uint64_t deadline;

	if (listening != channel->listening) {
		channel->quiet_since = now;
		if (listening && channel->in_flight == 0)
			wf_channel_restart_probe(channel, now);
	}
	channel->listening = listening;
	if (channel->ack_owed && !channel->ack_due && !channel->lossless)
		channel->ack_at = RTE_MIN(
			channel->ack_at,
			now + (channel->ack_wanted ? CHANNEL_ACK_DELAY : CHANNEL_ACK_PATIENCE));
	if (unlikely(channel->broken || channel->narrows.found))
		return now;
	/* Something may have been posted since the interval was chosen. */
	if (unlikely(channel->state != CHANNEL_OPEN))
		channel->probe_at = RTE_MIN(channel->probe_at, now + probe_interval(channel));
	deadline = RTE_MIN(channel->ack_at, channel->loss_at);
	if (unlikely(channel->paced))
		deadline = RTE_MIN(deadline, channel->congestion.send_at);
	return RTE_MIN(deadline, quiet_deadline(channel));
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

static void
rest(struct channel *channel)
{
	wf_channel_trim(channel);
	wf_congestion_rest(&channel->congestion);
	channel->code_heard &= ACK_TIDE;
	channel->rested_since = channel->quiet_since;
	wf_channel_regulate(channel);
}

static enum channel_news
heed_quiet(struct channel *channel, uint64_t deadline, uint64_t now)
{
	bool resting = !is_probing(channel) && channel->backlog.count == 0;

	if (!channel->listening && channel->rested_since == channel->quiet_since)
		return CHANNEL_IDLE;
	if (resting)
		rest(channel);
	if (channel->listening && !probe(channel, deadline, now))
		return CHANNEL_SILENT;
	return resting ? CHANNEL_RESTING : CHANNEL_BUSY;
}

enum channel_news
wf_channel_expire(struct channel *channel, uint64_t now)
{
	uint64_t deadline;

	if (channel->broken)
		return CHANNEL_BROKEN;
	if (channel->narrows.found)
		return CHANNEL_TOO_LARGE;
	if (now >= channel->ack_at) {
		channel->ack_at = NEVER;
		channel->ack_due = true;
		if (channel->pushed)
			channel->replying = false;
	}
	if (channel->paced && now >= channel->congestion.send_at) {
		channel->paced = false;
		wf_channel_regulate(channel);
	}
	if (now >= channel->loss_at)
		wf_channel_find_losses(channel, now);
	deadline = quiet_deadline(channel);
	return now < deadline ? CHANNEL_BUSY : heed_quiet(channel, deadline, now);
}

void
wf_channel_doubt(struct channel *channel, uint64_t now)
{
	channel->listening = true;
	channel->quiet_since = now;
	probe(channel, now, now);
}

void
wf_channel_sever(struct channel *channel, uint64_t now)
{
	if (channel->severed)
		return;
	channel->severed = true;
	channel->accept_due = false;
	channel->probe_due = true;
	channel->probe_at = now + probe_interval(channel);
	channel->probes++;
}

void
wf_channel_retire(struct channel *channel, uint64_t now)
{
	channel->state = CHANNEL_RETIRING;
	wf_channel_regulate(channel);
	wf_channel_doubt(channel, now);
}

bool
wf_channel_resume(struct channel *channel, const struct wire_header *header)
{
	if (wf_ahead(le32(header->number), wf_channel_expected(channel)) < 0)
		return false;
	channel->state = CHANNEL_OPEN;
	channel->probe_due = false;
	wf_channel_regulate(channel);
	return true;
}
