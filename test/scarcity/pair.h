/* Two loops that have not yet spoken. Nothing is refused while they open. */
#ifndef TEST_SCARCITY_PAIR_H
#define TEST_SCARCITY_PAIR_H

#include "scarcity.h"

#define PAIR_BYTES 6000 /* Several packets, and more than is sent unasked. */

/* Polls both until the condition holds. */
#define UNTIL(condition)                                                                           \
	for (const uint64_t since_ = pair_now_us(); !(condition); pair_turn(since_))               \
	CHECK(pair_now_us() - since_ < PATIENCE_US, "it never came true that " #condition)

/* A request's context, which its completion overwrites. */
typedef struct wharf_completion ticket;

extern struct party {
	struct wharf_device *device;
	struct wharf_loop *loop;
	struct wharf_cq *cq;
	struct wharf_endpoint *endpoint;
	wharf_peer_t peer;
	/* The newest of each kind. */
	struct wharf_event events[WHARF_EVENT_PIN_LIMIT + 1];
} near, far;

/* `link` is sim, which is in virtual time and may have keys, udp or ring. `policy` may be NULL. */
void pair_open(const char *link, const char *policy);
void pair_close(void);
uint64_t pair_now_us(void);
/* A shortage that lasts is over a little after `since_us`, or nothing could end. */
void pair_turn(uint64_t since_us);
struct wharf_loop_stats party_stats(const struct party *party);

#endif
