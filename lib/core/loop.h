/*
 * A loop, and the two parties that share it.
 *
 * Callers are the program's threads, one at a time under `lock`. The runner does
 * the loop's work. While the loop is inline, the runner is whoever holds `lock`.
 * On an lcore it is the lcore, which never takes the lock: callers reach it through
 * the submission ring and wf_loop_call(), and it answers through completion rings.
 */
#ifndef WHARF_CORE_LOOP_H
#define WHARF_CORE_LOOP_H

#include <stdalign.h>

#include <wharf/loop.h>
#include <wharf/stats.h>

#include "base/store.h"
#include "base/table.h"
#include "base/thread.h"
#include "core/capture/tap.h"
#include "core/circuit/account.h"
#include "core/device.h"
#include "core/notify/event.h"
#include "core/peer/peer.h"
#include "core/timers.h"
#include "transport/handshake.h"

/* A turn fills one burst. The rest is for answers that belong to no circuit. */
#define LOOP_BATCH_MAX (2 * DRIVER_BURST)
#define LOOP_RAW_MAX   (2 * DRIVER_BURST)

/* See flow/express.h. */
struct express {
	struct flow *flow; /* The last to send that way, whose reply is expected. */
	struct rte_mbuf *spare;
	bool answers; /* The packet that it is sending has room for what is owed. */
	bool half_read;
	struct wire_done done; /* Of that packet. The rest is for one from the network. */
	struct rte_mbuf *mbuf;
	uint64_t read_at;
};

/* See progress/fanout.h. */
struct fanout {
	struct deque waiting; /* Of circuits' ids. */
	bool woke;	      /* One has gone without waiting, since the last turn. */
	uint64_t random;
};

/* See pipe/pipes.h. */
struct pipes {
	struct hub *hub;  /* NULL if the loop has none. */
	uint8_t *scratch; /* For one packet. */
	bool holds_back;  /* This turn sends nothing, so that a reply can carry what is owed. */
	uint64_t used_at;
	uint64_t network_used_at;
	uint64_t network_at; /* When it is next polled, however quiet it is. */
};

/* See offload/offload.h. */
struct offload {
	struct list busy; /* Tracks that have moves under way. */
	uint32_t device_rails;
	uint32_t direct_regions;
	uint32_t pin_count;
	struct pin **pins; /* Of regions, by address. */
	struct list tracks;
};

struct wharf_loop {
	/* Written by callers. */
	struct lock lock;
	struct wharf_lcore *_Atomic lcore; /* NULL while inline. */
	atomic_uint polls;		   /* The background thread watches it change. */
	bool polled;			   /* Since the last post that sent anything. */
	uint64_t unsent_bytes;		   /* Posted inline since then. */
	uint32_t batch_bytes;  /* So many of those do not wait for a poll. See progress/output.h. */
	struct sleeper *dozer; /* See progress/doze.h. */
	uint64_t dozes_until;
	uint64_t received_at_dozing;

	/* Fixed, or changed under a control lock. */
	alignas(RTE_CACHE_LINE_SIZE) struct wharf_device *device;
	struct queue *queue;
	struct wharf_address address; /* As peers are to know it. */
	const struct link_world *world;
	struct rte_ring *submissions; /* Of struct work. */
	void *context;
	uint32_t flags;
	atomic_uint holds;
	bool listening;
	bool has_had_endpoint;
	uint64_t hash_seed;
	struct list device_link;
	struct list lcore_link;
	struct peer_slots peer_slots;

	/* The background thread's. */
	alignas(RTE_CACHE_LINE_SIZE) struct list background_link;
	unsigned int polls_seen;
	uint64_t polls_seen_at;
	bool left; /* Its owner is asleep. */
	atomic_bool leaving;
	atomic_uint polls_at_leaving;
	atomic_uint_fast64_t sleeps;
	struct sleeper *_Atomic sentry; /* Changed under `lock`. */
	atomic_uint blocked;		/* Threads whose waits have come to sleeping. */
	int alarm;			/* A timerfd, which a sentry sets as it goes. Or -1. */

	/* Written by the runner. */
	alignas(RTE_CACHE_LINE_SIZE) uint64_t now;
	struct list ready; /* Circuits that may have something to send, or a new deadline. */
	struct list filled_cqs;
	struct list changed_counters;
	struct express express;
	struct pipes pipes;
	struct fanout fanout;
	struct offload offload;
	struct timers timers;
	struct table circuits_by_id;
	struct table grants;
	uint32_t counted_grants;
	struct transport transport;
	uint64_t emptied_at;  /* When the queue was last found to have no more. */
	uint32_t handled;     /* Packets in and out, since the last output. */
	uint8_t ending_cause; /* While a circuit is ending. */
	bool closing;
	bool raw_wanted;
	bool tapped;
	bool intercepts; /* What it sends is tapped or damaged, which one test then shows. */
	uint16_t burst;	 /* Its queue's. */
	uint16_t batch_count;
	uint16_t raw_count;
	struct impair impair;
	struct wharf_loop_stats stats;
	struct rte_mbuf *batch[LOOP_BATCH_MAX];
	struct store store;
	struct ledger ledger;
	struct table circuits_by_address;
	struct table circuits_astray; /* By where they send, if that is not their address. */
	struct table endpoints;
	uint32_t ids_taken[2]; /* From 0 and above WHARF_ID_HIGH, at least so many in a row are. */
	struct list waitables; /* Its completion queues and counters. */
	struct peer_table peers;
	struct rte_mbuf *raw[LOOP_RAW_MAX];
	struct gate gate;
	struct tap tap;
	uint64_t lingers_until; /* While it is closing. */
	struct loop_report report;

	/* Written by anyone, seldom. */
	alignas(RTE_CACHE_LINE_SIZE) struct events events;
};

static inline struct wharf_lcore *
wf_loop_lcore(const struct wharf_loop *loop)
{
	return atomic_load_explicit(&loop->lcore, memory_order_relaxed);
}

/* For a request or an event that has that status now. Any other keeps its own. */
static inline enum wharf_cause
wf_loop_cause(const struct wharf_loop *loop, enum wharf_status status, enum wharf_cause own)
{
	/* With no circuit ending, it is an endpoint's own policy that denies it. */
	if (status == WHARF_STATUS_DENIED && loop->ending_cause == WHARF_CAUSE_NONE)
		return WHARF_CAUSE_POLICY;
	return status == WHARF_STATUS_TIMEOUT || status == WHARF_STATUS_DENIED ?
		       loop->ending_cause :
		       own;
}

/* For the runner: progress/turn.c */

static inline uint64_t
wf_loop_raw_clock(const struct wharf_loop *loop)
{
	return unlikely(loop->world != NULL) ? loop->world->now_ns(loop->device->link) :
					       wf_clock_ns();
}

/* The loop moves between cores, whose counters may differ a little. */
static inline uint64_t
wf_loop_clock(const struct wharf_loop *loop)
{
	return RTE_MAX(wf_loop_raw_clock(loop), loop->now);
}

/* Once for each turn: everything in it happens at the same instant. */
static inline void
wf_loop_read_clock(struct wharf_loop *loop)
{
	loop->now = wf_loop_clock(loop);
}

/* When a thread that sleeps on the loop must run it, if no packet comes. */
static inline uint64_t
wf_loop_wake_at(const struct wharf_loop *loop)
{
	return RTE_MIN(wf_timers_earliest(&loop->timers),
		       loop->report.stale ? loop->report.due_at : loop->report.recheck_at);
}

/* Receives, runs timers and sends. Completions stay unpublished. Returns whether there was work. */
bool wf_loop_work(struct wharf_loop *loop);
/* The same, and publishes the completions. */
bool wf_loop_turn(struct wharf_loop *loop);
/* Starts requests from the submission ring. Returns whether there were any. */
bool wf_loop_take_submissions(struct wharf_loop *loop);
/* When the loop next needs a turn if no packet comes. */
uint64_t wf_loop_deadline(const struct wharf_loop *loop);

/* loop.c */

/* The caller holds the device's mutex. */
int wf_loop_open(struct wharf_device *device, const struct wharf_loop_options *options,
		 struct wharf_loop **loop);
/* -EBUSY if it is held. */
int wf_loop_check_free(const struct wharf_loop *loop);
/* One round of closing, which does not wait. Returns whether the loop is gone. */
bool wf_loop_try_close(struct wharf_loop *loop, bool impatient);

/* For callers: progress/call.c */

typedef int loop_action(struct wharf_loop *loop, void *argument);

/* Has the runner do `action`, after everything posted so far, while no caller does anything. */
int wf_loop_call(struct wharf_loop *loop, loop_action *action, void *argument);

/* With the lock held on an inline loop: the program is running it, so nobody else need. */
static inline void
wf_loop_note_poll(struct wharf_loop *loop)
{
	unsigned int polls = atomic_load_explicit(&loop->polls, memory_order_relaxed);

	atomic_store_explicit(&loop->polls, polls + 1, memory_order_relaxed);
	loop->polled = true;
}

#endif
