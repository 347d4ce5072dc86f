/*
 * How much a channel may have in flight, and how fast. docs/congestion.md has the reasons.
 *
 * Once in each round trip the window grows, or shrinks for the worst of three signs: the
 * network's queueing delay, ECN marks, and loss. Below one packet it is kept by pacing.
 */
#ifndef WHARF_TRANSPORT_CONGESTION_H
#define WHARF_TRANSPORT_CONGESTION_H

#include <stdbool.h>
#include <stdint.h>

#include <rte_branch_prediction.h>
#include <rte_common.h>

#include "base/clock.h"

/* Queueing up to this is never a sign. */
#define CONGESTION_TARGET_MIN	(8 * MICROSECOND)
#define CONGESTION_TIDE_RTT_MIN (16 * MICROSECOND)

enum congestion_phase {
	CONGESTION_STARTING,
	CONGESTION_STEADY,
	CONGESTION_DRAINING, /* It keeps out of the queue for a moment, to see what is left. */
};

struct congestion {
	/* What the rest comes to. */
	uint32_t allowed; /* Packets in flight. */
	uint32_t gap_ns;  /* Between them, or 0 for no pacing. */
	uint32_t burst;	  /* That may leave together. */
	float window;	  /* Of which those three are made. */
	uint64_t send_at;

	float crowd;	  /* The receiver's senders, with this one. */
	float losses;	  /* The part of recent packets that were lost. */
	float resume;	  /* The window to go back to after draining. */
	uint32_t base_ns; /* The least round trip, or 0. */
	uint32_t queueing_ns;
	uint32_t undrained_ns; /* The queueing when draining began. */
	uint32_t standing_ns;  /* Queueing that was found not to be this channel's. */
	bool pressed;	       /* The receiver is behind. */
	bool outdone;	       /* Most of the queue was not its own. */
	bool was_clear;	       /* The last round met next to no queue. */
	uint8_t phase;
	uint8_t calm_rounds;
	uint8_t late_rounds;

	struct round {
		uint32_t acked;
		uint32_t marked;
		uint32_t lost;
		uint32_t queueing_ns; /* The lesser of the last two samples. */
		bool sampled;
		bool limited;	 /* There was more to send than was allowed. */
		bool overflowed; /* There was loss while there was queueing. */
	} round;
	/* The round ends when this packet, or a later one, is acknowledged. */
	uint64_t round_end;

	uint64_t late_since;
	uint64_t drained_at;
	uint64_t slowed_at; /* The next packet, when it last did. */
};

void wf_congestion_init(struct congestion *congestion, uint64_t next_packet);
/* After a pause: what was learnt of other traffic is out of date. */
void wf_congestion_rest(struct congestion *congestion);

/* `in_hosts_ns` is the part of it that was not spent in the network. */
void wf_congestion_sample(struct congestion *congestion, uint64_t rtt_ns, uint64_t in_hosts_ns);
void wf_congestion_lose(struct congestion *congestion, uint64_t packet);
/* Returns whether it slowed down. */
bool wf_congestion_end_round(struct congestion *congestion, uint32_t most, uint64_t next_packet,
			     uint64_t now);
/* The receiver's tide has turned. */
void wf_congestion_drain(struct congestion *congestion, uint64_t rtt_ns, uint64_t next_packet,
			 uint64_t now);
/* Works out `allowed` and `gap_ns`. */
void wf_congestion_apply(struct congestion *congestion, uint32_t most, uint64_t rtt_ns);

/* It turns every 128 to 256 round trips, at instants that longer round trips share with shorter. */
static inline bool
wf_congestion_tide(const struct congestion *congestion, uint64_t rtt_ns, uint64_t now)
{
	uint64_t usual = RTE_MAX((uint64_t)congestion->base_ns, rtt_ns / 2);

	return now >> (7 + rte_fls_u64(usual | CONGESTION_TIDE_RTT_MIN)) & 1;
}

/* Whether an acknowledgement ends the round. `sent_at` is its sample's, or NEVER. */
static inline bool
wf_congestion_round_is_over(const struct congestion *congestion, uint64_t largest, uint64_t sent_at)
{
	/* A drain needs a sample from within it, and a bare acknowledgement gives none. */
	return largest >= congestion->round_end &&
	       (likely(congestion->phase != CONGESTION_DRAINING) ||
		(sent_at != NEVER && sent_at >= congestion->drained_at));
}

/* Ends a round that changes nothing, as most do on a clear path. Returns whether it was one. */
static inline bool
wf_congestion_skip_round(struct congestion *congestion, uint64_t next_packet)
{
	struct round *round = &congestion->round;

	if (round->limited || round->marked + round->lost > 0 || congestion->gap_ns != 0 ||
	    round->queueing_ns > CONGESTION_TARGET_MIN || congestion->phase == CONGESTION_DRAINING)
		return false;
	congestion->round_end = next_packet;
	congestion->late_rounds = 0;
	round->acked = 0;
	round->sampled = false;
	return true;
}

/* Counts packets that have left. Returns whether the next must wait for `send_at`. */
static inline bool
wf_congestion_pace(struct congestion *congestion, uint32_t packets, uint64_t now)
{
	uint64_t credit = (uint64_t)(congestion->burst - 1) * congestion->gap_ns;

	congestion->send_at = RTE_MAX(congestion->send_at, now - RTE_MIN(now, credit)) +
			      (uint64_t)packets * congestion->gap_ns;
	return congestion->send_at > now;
}

#endif
