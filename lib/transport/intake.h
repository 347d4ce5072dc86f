/*
 * How a loop is keeping up with what comes to it. Packets that wait for a busy or sleeping host
 * say nothing of the network, so their wait is reported and discounted. A loop that is behind
 * says so instead, and its senders share its window. It tells them how many they are.
 */
#ifndef WHARF_TRANSPORT_INTAKE_H
#define WHARF_TRANSPORT_INTAKE_H

#include <stdbool.h>
#include <stdint.h>

#include <rte_common.h>

struct intake {
	uint64_t waited_ns; /* By the burst in hand, at most. */
	uint32_t lag_ns; /* From a busy turn's reading of the clock until its packets have left. */
	uint32_t behind; /* Packets since the queue was last empty. */
	/* Senders are counted over an epoch, which is long enough to hear from each. */
	uint32_t epoch;
	uint32_t senders;
	uint32_t packets;
	bool pressed;
	uint8_t code; /* For ACK frames: ACK_PRESSED and ACK_CROWD. */
};

/* After each burst. `emptied`: it was all that there was. */
void wf_intake_count(struct intake *intake, uint32_t packets, bool emptied, uint32_t window);
/* For each sender's first packet of an epoch. */
void wf_intake_meet(struct intake *intake);
void wf_intake_lagged(struct intake *intake, uint64_t lag_ns);

static inline uint64_t
wf_intake_delay(const struct intake *intake)
{
	return intake->waited_ns + intake->lag_ns;
}

#endif
