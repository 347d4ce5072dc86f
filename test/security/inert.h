/*
 * Checks that a packet does nothing. No time passes while it is dealt with, so its receiver's
 * memory and every byte of its channels' state must stay the same: what they hold, their timers,
 * when they last heard from the peer, and where they send. An answer is seen, and not delivered.
 */
#ifndef TEST_INERT_H
#define TEST_INERT_H

#include "stage.h"

#define NO_ANSWER 0

/* It is the reaction. */
#define INERT(packet) inert_check(HERE, packet)
/* It also adds one to that counter, and draws an answer of that type. */
#define DROPPED(packet, counter, answer)                                                           \
	inert_check_dropped(HERE, packet, offsetof(struct wharf_loop_stats, counter), answer)
#define FORGED(packet) DROPPED(packet, dropped_forged, NO_ANSWER)

struct reaction {
	uint64_t dropped; /* In all the counters of dropped packets. */
	uint8_t answer;	  /* The packet is `wiretap.last_muted`. */
};

struct reaction inert_check(const char *where, const struct sim_datagram *packet);
void inert_check_dropped(const char *where, const struct sim_datagram *packet, size_t counter,
			 uint8_t answer);
uint64_t node_dropped(const struct node *node);

#endif
