/* Someone on the lab's path, who keeps every packet, and can hold them back or send others. */
#ifndef TEST_WIRETAP_H
#define TEST_WIRETAP_H

#include "lab.h"

#define EACH_CAPTURED(name)                                                                        \
	for (const struct captured *(name) = wiretap.first; (name) != NULL; (name) = (name)->next)

struct captured {
	struct captured *next;
	struct sim_datagram packet;
};

extern struct wiretap {
	struct captured *first;
	struct captured *last;
	sim_tap *meddler; /* Sees each packet after the capture has. */
	/* While it is set, packets are neither delivered nor captured, but for the count. */
	bool muted;
	unsigned int muted_count;
	struct sim_datagram last_muted;
} wiretap;

void wiretap_start(void);
/* Empties the capture. Its packets stay where they are. */
void wiretap_forget(void);
/* The newest in the capture, or NULL. */
const struct sim_datagram *wiretap_find(const struct node *from, uint8_t type);
/* There must be one. */
const struct sim_datagram *wiretap_last(const struct node *from, uint8_t type);
bool wiretap_shows(const void *bytes, size_t length);

/* Holds back each such packet that the node sends. */
void wiretap_hold(const struct node *from, uint8_t type);
/* The same, and runs the lab until there is one. */
const struct sim_datagram *wiretap_intercept(const struct node *from, uint8_t type);
void wiretap_let_pass(void);

/* It arrives, and is dealt with, before any time passes. */
void wiretap_deliver(const struct sim_datagram *packet);
/* Turns it round, so that it comes from where it was going. */
void wiretap_reflect(struct sim_datagram *packet);

#endif
