/*
 * Credit bounds the messages that an endpoint holds. A flow spends one for each
 * message, and may always have WIRE_BASE_CREDIT between what it has unspent and what
 * is held of it, so no sender can shut another out. More is borrowed from the
 * endpoint's pool, and recalled from the idle when the pool runs short.
 *
 * A sender that dies answers no recall, and what it has is out of use until its timeout. It cannot
 * be lent twice, as the sender may only be slow. So a flow is lent no more than it has shown a use
 * for, and never more than it leaves in the pool.
 *
 * Both sides count in totals that wrap, so a frame that is late or repeated does no harm.
 */
#ifndef WHARF_CORE_FLOW_CREDIT_H
#define WHARF_CORE_FLOW_CREDIT_H

#include <stdint.h>

#include "base/list.h"

struct credit_pool {
	int64_t size;
	int64_t free; /* Below zero if flows bring credit from an earlier endpoint with this id. */
	int64_t recalled; /* Asked for, and not yet answered. Shares are of the rest. */
	uint64_t granted; /* In all. It is the clock by which a borrower is idle. */
	uint32_t borrower_count;
	struct list borrowers; /* Flows that have sent since their last recall, idlest first. */
	struct list starved;   /* Flows that got less than their share, in turn. */
};

/* The receiver's account of a flow. */
struct credit_in {
	uint32_t granted;
	uint32_t used; /* By messages that came, and by returns. */
	uint32_t returned;
	uint32_t plenty;   /* With this much unspent, more can wait. */
	uint32_t recalled; /* Its part of the pool's. */
	bool proven;	   /* It has sent enough to earn any share. */
	bool active;	   /* A message has come since the last grant. */
	bool untold;	   /* That grant is waiting for an outcome to carry it. */
	uint64_t active_at;
	int64_t held;
	int64_t borrowed;
	struct list borrower_link;
	struct list starved_link;
};

/* The sender's. */
struct credit_out {
	uint32_t limit;
	uint32_t spent;
	uint32_t returned;
	uint32_t waiting; /* Messages that are posted and not started. */
};

void wf_credit_pool_init(struct credit_pool *pool, uint64_t size);
/* Charges the pool for held messages whose flow has ended, or refunds it. */
void wf_credit_pool_take(struct credit_pool *pool, int64_t count);

#endif
