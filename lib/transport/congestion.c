#include "transport/congestion.h"

#include <math.h>

/* Windows, in packets. */
#define WINDOW_FIRST 8.0F
#define WINDOW_MIN   (1.0F / 128)
#define WINDOW_FEW   4.0F
/* What a receiver's senders keep between them, or a bad link would all but stop them. */
#define CROWD_LEAST 2.0F
/* Of a pressed receiver's window, what its senders fill. The rest is for chance. */
#define PRESSED_PART 0.75F

/* Past a round trip of twice this, the target grows more slowly. */
#define TARGET_LAN (2 * MILLISECOND)

/* Cuts, as parts of the window for each round. */
#define DELAY_GAIN 0.5F
#define MARKS_GAIN 0.06F
#define LOSS_GAIN  3.0F
#define CUT_TCP	   0.3F
/* A new channel has no history to show that loss is harmless, so it starts as if it were not. */
#define LOSSES_FIRST 0.25F
#define LOSSES_BORNE 0.04F
#define LOSSES_RIVAL 0.2F
#define RIVAL_ROUNDS 8
#define RIVAL_PART   0.6F

/* Growth, in packets for each round trip. */
#define CROWD_STEP  3.0F
#define TCP_STEP    2.0F
#define GROWTH_MAX  0.125F
#define CALM_ROUNDS 16.0F

#define DRAIN_ROUND_TRIPS 48
#define RIVAL_ROUND_TRIPS 16
#define STUCK_ROUNDS	  10
#define STUCK_TIME	  (20 * MILLISECOND)
#define STUCK_EXCESS	  1.25F

/* Packets that leave closer than this are as well sent together. */
#define GAP_MIN_NS    250
#define GAP_MAX_NS    (100 * MILLISECOND)
#define PACE_STARTING 2.5F
#define PACE_STEADY   1.25F
#define BURST_MAX     32u
#define BURST_NS      100000u

void
wf_congestion_init(struct congestion *congestion, uint64_t next_packet)
{
	*congestion = (struct congestion){.window = WINDOW_FIRST,
					  .crowd = 1,
					  .losses = LOSSES_FIRST,
					  .round_end = next_packet};
}

void
wf_congestion_rest(struct congestion *congestion)
{
	uint32_t base_ns = congestion->base_ns;

	wf_congestion_init(congestion, congestion->round_end);
	congestion->base_ns = base_ns;
}

/* The queueing to put up with: half a round trip on a LAN, and an eighth of one far beyond. */
static uint64_t
own_target(const struct congestion *congestion)
{
	uint64_t base = congestion->base_ns;

	return RTE_MAX(RTE_MIN(base / 2, TARGET_LAN + base / 8), CONGESTION_TARGET_MIN);
}

/* Beside traffic that keeps a queue whatever we do, we may keep as much again. */
static uint64_t
target_of(const struct congestion *congestion)
{
	return RTE_MAX(own_target(congestion), 2 * (uint64_t)congestion->standing_ns);
}

static bool
is_clear(const struct congestion *congestion)
{
	return congestion->round.queueing_ns < target_of(congestion) / 4;
}

void
wf_congestion_sample(struct congestion *congestion, uint64_t rtt_ns, uint64_t in_hosts_ns)
{
	struct round *round = &congestion->round;
	uint32_t rtt = (uint32_t)RTE_MIN(rtt_ns, SECOND);
	uint32_t queueing;

	if (congestion->base_ns == 0 || rtt < congestion->base_ns)
		congestion->base_ns = rtt;
	queueing = rtt - congestion->base_ns;
	queueing -= RTE_MIN(in_hosts_ns, (uint64_t)queueing);
	/* One late packet is more likely a thread that was preempted than a queue. */
	round->queueing_ns = round->sampled ? RTE_MIN(queueing, congestion->queueing_ns) : queueing;
	round->sampled = true;
	congestion->queueing_ns = queueing;
}

void
wf_congestion_lose(struct congestion *congestion, uint64_t packet)
{
	if (packet < congestion->slowed_at)
		return;
	congestion->round.lost++;
	congestion->round.overflowed |=
		congestion->round.queueing_ns > own_target(congestion) / 2 ||
		congestion->round.marked > 0;
}

static float
marked_part(const struct round *round)
{
	return round->marked == 0 ?
		       0 :
		       (float)round->marked / (float)RTE_MAX(round->marked, round->acked);
}

/* Each of these two returns the part of the window that its sign takes away, or 0. */

static float
heed_delay(const struct congestion *congestion)
{
	float queueing = (float)congestion->round.queueing_ns;
	float excess = queueing - (float)target_of(congestion);
	/* On a slow link a few packets are a long queue. Only a crowd needs fewer than that. */
	float most = 1 - WINDOW_FEW / sqrtf(congestion->crowd) / congestion->window;

	/* A queue that comes from nowhere is more likely a thread that was preempted. */
	if (excess <= 0 || congestion->was_clear)
		return 0;
	return RTE_MAX(RTE_MIN(DELAY_GAIN * excess / ((float)congestion->base_ns + queueing), most),
		       0.0F);
}

static float
heed_loss(struct congestion *congestion)
{
	const struct round *round = &congestion->round;
	float lost =
		round->lost == 0 ? 0 : (float)round->lost / (float)(round->lost + round->acked);
	bool lossy = congestion->losses > LOSSES_BORNE && round->limited;

	congestion->losses += (lost - congestion->losses) / 8;
	if (round->lost == 0 || !(round->overflowed || lossy))
		return 0;
	/* A rival that ignores loss causes it in every round, and must not get the whole link. */
	if (congestion->outdone && congestion->losses < LOSSES_RIVAL &&
	    congestion->calm_rounds < RIVAL_ROUNDS)
		return 0;
	if (congestion->standing_ns != 0)
		return CUT_TCP;
	if (round->lost > 2 && lost > CUT_TCP)
		return RTE_MIN(lost, 0.875F);
	return RTE_MIN(LOSS_GAIN * lost, CUT_TCP);
}

/* In packets. */
static float
growth(const struct congestion *congestion)
{
	float window = congestion->window;
	/* Together the crowd adds the same in each round trip. A paced round is several. */
	float step =
		RTE_MIN(CROWD_STEP / congestion->crowd / RTE_MIN(window, 1.0F), sqrtf(window) / 2);
	float calm = (float)congestion->calm_rounds / CALM_ROUNDS;

	if (congestion->phase == CONGESTION_STARTING)
		return window;
	if (congestion->standing_ns != 0)
		step = RTE_MIN(step, TCP_STEP);
	return RTE_MIN(step * (1 + calm * calm * calm), window * GROWTH_MAX);
}

static void
begin_draining(struct congestion *congestion, uint64_t next_packet, uint64_t now)
{
	float window = congestion->window;

	congestion->phase = CONGESTION_DRAINING;
	congestion->resume = window;
	congestion->undrained_ns = congestion->round.queueing_ns;
	congestion->window = RTE_MIN(window / 2, RTE_MAX(window / 8, 1.0F));
	congestion->drained_at = now;
	congestion->round_end = next_packet;
}

static bool
may_drain(const struct congestion *congestion, uint64_t interval_ns, uint64_t now)
{
	return congestion->phase == CONGESTION_STEADY && congestion->round.limited &&
	       now - congestion->drained_at >= interval_ns;
}

/*
 * A latecomer takes others' queue for part of its base, and a queue may be one that no retreat
 * would shorten: TCP's, a slow link's, or no queue at all but a longer route. So now and then a
 * receiver's senders all leave the queue together, and see what is left.
 */
void
wf_congestion_drain(struct congestion *congestion, uint64_t rtt_ns, uint64_t next_packet,
		    uint64_t now)
{
	if (may_drain(congestion, DRAIN_ROUND_TRIPS * rtt_ns, now))
		begin_draining(congestion, next_packet, now);
}

/* A rival's queue changes faster than the tide, and a lone sender has nobody to keep time with. */
static void
watch_rival(struct congestion *congestion, uint64_t next_packet, uint64_t now)
{
	uint64_t rtt_ns = (uint64_t)congestion->base_ns + congestion->queueing_ns;

	if (congestion->standing_ns != 0 && congestion->crowd <= 1 &&
	    may_drain(congestion, RIVAL_ROUND_TRIPS * rtt_ns, now))
		begin_draining(congestion, next_packet, now);
}

static void
end_draining(struct congestion *congestion)
{
	uint32_t left = congestion->queueing_ns;

	if (congestion->standing_ns != 0)
		congestion->standing_ns = left > own_target(congestion) ? left : 0;
	congestion->outdone =
		congestion->standing_ns > RIVAL_PART * (float)congestion->undrained_ns;
	congestion->window = congestion->resume;
	congestion->phase = CONGESTION_STEADY;
}

/* A queue that is still there after so long a retreat belongs to someone who does not heed it. */
static bool
is_stuck(struct congestion *congestion, uint64_t now)
{
	if ((float)congestion->round.queueing_ns <= STUCK_EXCESS * (float)target_of(congestion) ||
	    congestion->round.marked > 0) {
		congestion->late_rounds = 0;
		return false;
	}
	if (congestion->late_rounds == 0)
		congestion->late_since = now;
	congestion->late_rounds += congestion->late_rounds < STUCK_ROUNDS;
	return congestion->late_rounds == STUCK_ROUNDS &&
	       now - congestion->late_since >= STUCK_TIME;
}

/* Returns whether it slowed down. */
static bool
steer(struct congestion *congestion)
{
	const struct round *round = &congestion->round;
	float marked = marked_part(round);
	float for_loss = heed_loss(congestion);
	float for_queue = RTE_MAX(MARKS_GAIN * marked, heed_delay(congestion));
	float cut = RTE_MAX(for_loss, for_queue);
	bool late = round->queueing_ns > target_of(congestion) && !congestion->was_clear;
	float before = congestion->window;
	float least = RTE_MAX(CROWD_LEAST / congestion->crowd, WINDOW_MIN);

	congestion->was_clear = is_clear(congestion);
	if (cut > 0 || !congestion->was_clear)
		congestion->phase = CONGESTION_STEADY;
	if (cut > 0 || late)
		congestion->calm_rounds = 0;
	else if (round->limited && congestion->calm_rounds < UINT8_MAX)
		congestion->calm_rounds++;

	/* It grows even as it is cut, so that windows meet where the two balance. */
	if (round->limited && for_loss == 0 && (!late || cut > 0))
		congestion->window += growth(congestion) * (1 - marked * marked);
	congestion->window = RTE_MAX(congestion->window - before * cut, RTE_MIN(least, before));
	return congestion->window < before;
}

bool
wf_congestion_end_round(struct congestion *congestion, uint32_t most, uint64_t next_packet,
			uint64_t now)
{
	bool slowed = false;

	if (congestion->phase == CONGESTION_DRAINING)
		end_draining(congestion);
	else
		slowed = steer(congestion);
	/* It stops retreating, and the next drain shows how much of the queue is not its own. */
	if (is_stuck(congestion, now))
		congestion->standing_ns = congestion->round.queueing_ns / 2;
	congestion->window = RTE_MIN(congestion->window, (float)most);
	watch_rival(congestion, next_packet, now);

	if (slowed)
		congestion->slowed_at = next_packet;
	congestion->round_end = next_packet;
	congestion->round = (struct round){.queueing_ns = congestion->queueing_ns};
	return slowed;
}

static void
set_pace(struct congestion *congestion, float rtt_ns)
{
	float window = congestion->window;
	float gap = rtt_ns / window;
	uint32_t gap_ns;

	/* A window of several packets is the limit itself, and pacing only spreads them. */
	if (congestion->phase == CONGESTION_STARTING && window == WINDOW_FIRST)
		gap = 0;
	else if (window >= WINDOW_FEW)
		gap /= congestion->phase == CONGESTION_STARTING ? PACE_STARTING : PACE_STEADY;
	gap_ns = gap < GAP_MIN_NS ? 0 : (uint32_t)RTE_MIN(gap, (float)GAP_MAX_NS);
	/* The pause that is under way is the one that matters most. */
	if (window < WINDOW_FEW && congestion->send_at != 0)
		congestion->send_at += (int64_t)gap_ns - congestion->gap_ns;
	congestion->gap_ns = gap_ns;
	congestion->burst = BURST_MAX;
	if (gap_ns != 0)
		congestion->burst =
			RTE_MIN(1 + RTE_MIN(congestion->allowed / 8, BURST_NS / gap_ns), BURST_MAX);
}

void
wf_congestion_apply(struct congestion *congestion, uint32_t most, uint64_t rtt_ns)
{
	float share = PRESSED_PART * (float)most / congestion->crowd;

	if (share < congestion->window && congestion->crowd > 1 &&
	    (congestion->pressed || congestion->window == WINDOW_FIRST)) {
		congestion->window = share;
		if (congestion->pressed)
			congestion->phase = CONGESTION_STEADY;
	}
	congestion->allowed = RTE_MIN((uint32_t)(congestion->window + 0.999F), most);
	/* Time in the hosts is noisy, so it counts only when the receiver is what is crowded. */
	set_pace(congestion, share < WINDOW_FEW ?
				     (float)rtt_ns :
				     (float)congestion->base_ns + (float)congestion->queueing_ns);
}
