/* A circuit is a channel as the core sees it: with an address, a route, a timer and flows. */
#ifndef WHARF_CORE_CIRCUIT_CIRCUIT_H
#define WHARF_CORE_CIRCUIT_CIRCUIT_H

#include <wharf/cq.h>

#include "core/loop.h"

/* See path.c. */
struct path {
	uint64_t complained_after; /* The packet that was expected then. */
	enum wharf_cause cause;
	uint32_t deserted_ms; /* When it was first found so, or 0. It wraps. */
	/* A new source, which has been sent the nonce. */
	uint64_t candidate;
	uint64_t nonce; /* 0 if there is none. */
	uint64_t check_at;
};

/* See progress/fanout.h. */
enum waking {
	WAKING_FREE,
	WAKING_WAITS,
	WAKING_MAY,
};

struct circuit {
	struct table_link by_id;
	struct wharf_loop *loop;
	struct list ready_link;
	struct list sending;   /* Flows that have new frames to send. */
	struct list reporting; /* Flows that owe an outcome, or credit. */
	struct flow *last_flow;
	struct timer timer;
	uint64_t stamp; /* Of packets from where the route leads. */
	struct account *account;
	uint32_t spans_charged;
	uint8_t waking;
	bool listed; /* On the loop's roster: see stats/roster.c. */
	uint8_t closes_sent;
	bool called : 1;	  /* The peer opened it. */
	bool overdrawn : 1;	  /* That is why its channel is broken. */
	bool has_handed_over : 1; /* A call that came by it went to another loop. */
	struct route route;
	struct channel channel;

	struct table flows;
	const struct mover *mover; /* Once it has opened, if anything can move its bytes. */
	struct railway *railway;   /* NULL until it has had a rail: see offload/track.h. */
	struct list watches;	   /* Of peers at its address: see watch.h. */
	struct wharf_address address;
	struct table_link by_address;
	struct table_link astray; /* While its key is not 0: see path.c. */
	uint64_t serial;	  /* The gate's, when it opened. */
	uint64_t unheld_end;	  /* Past the newest packet that was read and not held. */
	struct path path;
	uint64_t doubt_at;
	uint64_t refused_since; /* See word.c. NEVER if it has not been. */
	uint64_t close_at;
};

#define CLASS_ANY UINT32_MAX

/* What a channel may have, whatever its host's account says. */
#define CIRCUIT_FREE_SPANS 256
#define CIRCUIT_FREE_FLOWS 4
#define CIRCUIT_FREE_STATE 2048
/* The most that a request keeps, besides its ranges, operands and old values. */
#define CIRCUIT_REQUEST_STATE 4096

/* Above the classes that switches take for background traffic, and up to expedited forwarding. */
static inline uint8_t
wf_class_dscp(uint32_t traffic_class)
{
	return traffic_class == 0 ? 0 : 16 + 2 * traffic_class;
}

/* NULL if there is none. The address's endpoint is ignored. */
struct circuit *wf_circuit_find(struct wharf_loop *loop, const struct wharf_address *address,
				uint32_t traffic_class);

/* A new circuit, which starts greeting at the next turn. NULL if there is no memory. */
struct circuit *wf_circuit_create(struct wharf_loop *loop, const struct wharf_address *address,
				  uint32_t traffic_class);

/* Gives it a new channel, on which it starts greeting. */
void wf_circuit_renew(struct circuit *circuit);
/* One that has not opened asks for at least so much. With no memory, its channel is broken. */
void wf_circuit_protect(struct circuit *circuit, uint8_t protection);
/* The same, and it takes no less. */
void wf_circuit_insist(struct circuit *circuit, uint8_t protection);
/* Joins the loop's ready list, ahead of lower classes. */
void wf_circuit_overtake(struct circuit *circuit);

/* Fails whatever depends on the circuit with `status`, and frees it. */
void wf_circuit_end(struct circuit *circuit, enum wharf_status status);

/* The same, for WHARF_STATUS_TIMEOUT or WHARF_STATUS_DENIED, which have a cause. */
void wf_circuit_fail(struct circuit *circuit, enum wharf_status status, enum wharf_cause cause);

/* Whoever is at its address has no such channel. Returns the circuit if it is greeting again. */
struct circuit *wf_circuit_lose(struct circuit *circuit, uint64_t identity);

/* Its peer needs more than its host may have, and no request can be failed for it. It ends soon. */
void wf_circuit_overdraw(struct circuit *circuit);
void wf_circuit_charge_spans(struct circuit *circuit);

/* Sends whatever is owed at the next turn, without waiting for company. */
void wf_circuit_hurry(struct circuit *circuit);

/* Whether the peer has acknowledged everything that it was owed. */
bool wf_circuit_drained(const struct circuit *circuit);

/* A packet that is about a channel rather than on one: caller.c */
void wf_admit(struct wharf_loop *loop, const struct rte_mbuf *mbuf, const struct packet *packet);
/* A packet on a channel that this loop does not have. */
void wf_admit_stray(struct wharf_loop *loop, const struct rte_mbuf *mbuf);

static inline struct circuit *
wf_circuit_by_id(const struct wharf_loop *loop, uint32_t id)
{
	struct table_link *link = wf_table_find(&loop->circuits_by_id, id);

	return link == NULL ? NULL : OWNER(link, struct circuit, by_id);
}

static inline void
wf_circuit_count_marks(struct circuit *circuit, uint16_t packets)
{
	circuit->channel.marks_received += packets;
	circuit->loop->stats.congestion_marks += packets;
}

/* Strangers must leave room for those that have the key. */
static inline bool
wf_loop_spares(const struct wharf_loop *loop, uint8_t protection)
{
	return unlikely(loop->transport.shields != NULL) && protection == PROTECTION_NONE;
}

static inline bool
wf_circuit_affords(const struct circuit *circuit, enum resource resource, uint64_t more)
{
	return wf_ledger_affords(&circuit->loop->ledger, circuit->account, resource, more,
				 wf_loop_spares(circuit->loop, circuit->channel.protection));
}

/* Whether the host may have a request with so many of those. Its parts are charged as they come. */
static inline bool
wf_circuit_may_keep(const struct circuit *circuit, uint64_t bytes)
{
	const struct account *account = circuit->account;

	return likely(wf_circuit_affords(circuit, RESOURCE_STATE,
					 wf_store_cost(bytes) + CIRCUIT_REQUEST_STATE)) ||
	       account->used[RESOURCE_STATE] + bytes <
		       (uint64_t)account->circuits * CIRCUIT_FREE_STATE;
}

/* A block from the loop's store, which is the host's to pay for. NULL if there is no memory. */
static inline void *
wf_circuit_keep(struct circuit *circuit, size_t size)
{
	void *block = wf_store_get(&circuit->loop->store, size);

	if (likely(block != NULL))
		wf_account_charge(circuit->account, RESOURCE_STATE, wf_store_cost(size));
	return block;
}

static inline void
wf_circuit_release(struct circuit *circuit, void *block, size_t size)
{
	wf_store_put(&circuit->loop->store, block, size);
	wf_account_refund(circuit->account, RESOURCE_STATE, wf_store_cost(size));
}

/* After a packet: a peer that acknowledges nothing must not pile up answers for ever. */
static inline void
wf_circuit_count_spans(struct circuit *circuit)
{
	if (unlikely(wf_channel_span_room(&circuit->channel) > CIRCUIT_FREE_SPANS))
		wf_circuit_charge_spans(circuit);
}

/* After any change to the circuit or its channel. */
static inline void
wf_circuit_touch(struct circuit *circuit)
{
	if (!wf_list_empty(&circuit->ready_link))
		return;
	if (likely(circuit->channel.traffic_class == 0))
		wf_list_insert_before(&circuit->loop->ready, &circuit->ready_link);
	else
		wf_circuit_overtake(circuit);
}

#endif
