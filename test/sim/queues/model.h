/* What the model knows: the cluster, its queues and entries, a run's plan and what runs reached. */
#ifndef TEST_SIM_QUEUES_MODEL_H
#define TEST_SIM_QUEUES_MODEL_H

#include <wharf/queue_owner.h>

#include "buffer.h"

#define MAX_NODES    5
#define MAX_NAMES    4
#define MAX_QUEUES   48
#define MAX_CLIENTS  64
#define MAX_HANDLES  256
#define MAX_ENTRIES  1024
#define MAX_REQUESTS 6144
#define MAX_BURST    48
#define OWNER_PORT   7400
#define ERRNOS	     128

/* What an owner counts for an entry, besides its bytes and its context. */
#define ENTRY_OVERHEAD 128
/* Longer entries move in several steps, and longer lists are fetched in several. */
#define CHUNK_BYTES  (2 * MIB)
#define FETCH_PIECES 512
/* Small entries that a client may have in flight before the next are moved as large ones. */
#define CARRIED_BYTES (256 * KIB)

/* Of a handle: its enqueues and "not full", or its dequeues, peeks and "not empty". */
enum side {
	PRODUCING,
	CONSUMING,
	SIDES
};

enum mishap {
	MISHAP_KILL,
	MISHAP_PARTITION,
	MISHAP_DEAFNESS, /* It hears nothing, and is heard. */
	MISHAP_MUTENESS,
	MISHAP_COUNT,
};

/* A host with one loop. The first is the owner's. */
struct node {
	struct wharf_device *device;
	struct wharf_loop *loop;
	struct wharf_address host; /* With port 0. */
	uint32_t mtu;
	uint32_t window;
	uint32_t policy;
	uint32_t least_offload; /* 0 if it has no mover. */
	bool is_asleep;

	bool is_dying;	    /* It is cut off, and has yet to be closed. */
	uint64_t back_ns;   /* When it may start again. */
	enum mishap cut;    /* Between it and the owner. */
	uint64_t mend_ns;   /* 0 if there is no cut. */
	uint64_t mended_ns; /* The last time. */
	bool is_cut_long;
	moment_t troubled_at; /* The last time that a connection from here had reason to end. */
};

struct owner {
	struct wharf_queue_owner *api;
	struct wharf_queue_owner_info info; /* As it was last seen. */
	uint64_t naps_until_ns;
	bool is_draining;
	uint64_t closes_ns; /* If it is draining: when it stops waiting. */
	bool has_stopped;   /* It, or an earlier one. */
};

struct client {
	struct wharf_queue_client *api; /* NULL once it has closed. */
	struct node *node;
	uint32_t depth;
	uint32_t posted; /* And not yet polled. */
	uint64_t carried_bytes;
	uint64_t naps_until_ns;

	bool is_blocked;
	uint64_t called_ns;
	uint64_t interrupt_ns; /* When its call is to be interrupted, or NEVER. */
	uint32_t interrupts;   /* That have not ended a call. */

	moment_t troubled_at; /* The last time that it may have given its connection up. */
	/* Requests from this moment on are known to have had a sound connection. */
	moment_t proved_at;
	/* Its dequeues whose claims the owner may still have. */
	struct request *claims;
};

struct name {
	char text[WHARF_QUEUE_NAME_MAX + 1];
	const char *token;
	struct fifo *queue; /* The one that has it now. */
	moment_t vacated_at;
};

/* Calls of one kind on a queue, whose effect may come at any time until they return. */
struct calls {
	uint32_t open; /* One whose connection failed stays so. */
	moment_t ended_at;
};

/* A queue, from when it is asked for. The drivers have taken the plain name. */
struct fifo {
	struct name *name;
	/* No two have the same `bytes`, which is how the owner's list tells them apart. */
	struct wharf_queue_options options;
	struct wharf_queue_info info; /* As it was last seen. */
	struct calls creates, destroys, resets, changes;
	moment_t born_at, died_at;
	uint64_t least_expiry_ns; /* That was ever asked for, or NEVER. */
	uint64_t longest;	  /* Of the entries that were offered to it. */

	/* The last times that these may have been so. */
	moment_t empty_at;
	moment_t stocked_at;
	moment_t full_at;    /* For one entry more than those on their way. */
	moment_t crowded_at; /* For those on their way. */
	moment_t roomy_at;
	moment_t dropped_at;
	moment_t changed_at; /* In any way. */

	uint64_t stored;	/* Entries that certainly were. */
	uint64_t unsure;	/* Entries that may have been, or may yet be. */
	uint64_t unsure_bytes;	/* In those. */
	uint64_t committed;	/* Entries that a consumer has tried to commit. */
	uint64_t confirmed;	/* Those whose commit certainly counted. */
	uint64_t released;	/* Claims that certainly came back. */
	uint64_t returnable;	/* Claims, seen or not, that may have. */
	uint64_t unseen_claims; /* Dequeues that may have claimed an entry, and did not say. */
	uint64_t redelivered;
};

struct subscription {
	enum wharf_queue_subscription kind;
	bool is_ending;	 /* Events that are on their way may still come. */
	bool is_armed;	 /* Certainly: if the condition holds, an event is due. */
	bool is_roused;	 /* It has had an event, and not yet dealt with it. */
	uint32_t earned; /* The most events that can come for what has been done so far. */
	uint32_t ration; /* Requests left before it finishes a pushed event. */
	moment_t began_at, event_at;
	moment_t refused_at; /* When it posted an enqueue that found too few bytes free. */
	moment_t earned_at;  /* The next event was sent no sooner. */
};

struct handle {
	struct wharf_queue *api; /* NULL once it is detached. */
	struct client *client;
	struct fifo *queue;
	moment_t attached_at;
	bool is_forgotten;	 /* Detaching it, or closing its client, has returned. */
	bool has_all_commits_in; /* That said so. */
	/* It posts on this side when an event tells it to, and never otherwise. Or SIDES. */
	enum side reacts;
	uint32_t backlog; /* Entries that it would then enqueue. */
	struct subscription subscriptions[SIDES];
	struct request *last[SIDES];
	uint32_t pending[SIDES];
	uint32_t transacted[SIDES]; /* Since its client was last polled dry. */
	uint64_t refused;	    /* The longest entry that it may have been refused, or 1. */
	uint64_t needed;	    /* By the last entry that its buffer was too short for. */
};

enum fate {
	FATE_ABSENT,
	FATE_UNSURE,
	FATE_STORED
};

/* No two under one name have both lengths alike, so even an empty entry or a peek names itself. */
struct entry {
	struct handle *handle;
	uint64_t length;
	uint32_t context_length;
	const uint8_t *bytes, *context;
	uint8_t *own_bytes; /* If they are not a stretch of noise. */

	enum fate fate;
	uint64_t ticket; /* While it needs a retry. */
	bool is_being_tried;
	moment_t first_tried_at, last_tried_at, stored_by_at;
	moment_t gone_by_at; /* A reset had dropped it by then, if it was still there. */
	uint64_t first_tried_ns, stored_by_ns;
	uint64_t enqueued_ns; /* As its first consumer was told. */
	uint64_t released_ns; /* It was certainly claimed until then. */
	bool is_committed, is_confirmed;
	struct request *sightings;
};

enum claim {
	CLAIM_NONE,
	CLAIM_HELD,
	CLAIM_COMMITTED,
	CLAIM_RELEASED,
	CLAIM_LEFT
};

struct request {
	struct handle *handle;
	enum wharf_queue_op op;
	uint32_t flags;
	uint64_t timeout_us;
	bool is_listed, is_retry, is_transacted, is_cancelled, is_abandoned;
	bool may_be_unposted;	  /* Its transaction was interrupted, perhaps before its turn. */
	struct request *previous; /* On its handle and side. */

	struct buffer memory;
	struct buffer view; /* The pieces of that memory that are posted. */
	struct buffer context;

	moment_t posted_at, done_at;
	uint64_t posted_ns;
	struct wharf_queue_completion completion;
	struct entry *entry; /* That it offers, or has seen. */
	struct request *next_sighting;

	enum claim claim;
	moment_t settled_at; /* When it stopped being held. */
	bool is_firm;	     /* Nothing but its consumer can have ended the claim. */
	struct request *next_claim;
};

enum action {
	ACTION_ENQUEUE,
	ACTION_DEQUEUE,
	ACTION_SETTLE,
	ACTION_RETRY,
	ACTION_ATTACH,
	ACTION_CREATE,
	ACTION_OPEN,
	/* A seed has only some of these. */
	ACTION_TRANSACT,
	ACTION_FLOOD,
	ACTION_CANCEL,
	ACTION_SUBSCRIBE,
	ACTION_ASK,
	ACTION_NAP,
	ACTION_RESET,
	ACTION_SET_MODE,
	ACTION_DETACH,
	ACTION_CLOSE,
	ACTION_DESTROY,
	/* A calm seed has none of these. */
	ACTION_CUT,
	ACTION_KILL,
	ACTION_STOP,
	ACTION_COUNT,
};

struct plan {
	uint32_t weights[ACTION_COUNT];
	uint32_t actions;
	uint32_t client_count; /* To keep open, about. */
	uint32_t handle_count;
	uint32_t longest_burst;
	uint64_t turn_ns, pace_ns, timeout_ns;
	uint64_t max_length, byte_budget, memory_bytes;
	bool has_key;
	double overwrite_chance, expiry_chance, budget_chance;
	double list_chance, short_chance, peek_chance, claim_chance, release_chance, chain_chance;
	double reactive_chance, lull_chance;
};

struct coverage {
	uint64_t errors[ERRNOS];
	uint64_t events[SIDES][WHARF_QUEUE_SUBSCRIPTION_PUSH + 1];
	uint64_t last_events;
	uint64_t reactions[SIDES];
	uint64_t empty_entries, chunked[SIDES], long_lists[SIDES], overlapping, past_carrying;
	uint64_t peeks, cancels_too_late, commits_out_of_order, nested_calls, local_clients;
	uint64_t redelivered_unseen, redelivered_after_commit;
	uint64_t retries_stored, retries_duplicate, retries_unknown, given_up;
	uint64_t overwritten_beside_claim, overwriter_waits_for_claim;
	uint64_t expired, committed_past_expiry, released_past_expiry;
	uint64_t reset_under_claim, reset_under_transfer, destroyed_under_transfer, names_reused;
	uint64_t quiet_waiters[SIDES], quiet_armed[SIDES], quiet_for_memory;
	uint64_t struck_under_transfer[MISHAP_COUNT], owners_killed, short_cuts,
		drained_under_transfer;
	uint64_t offloaded_bytes, channels_signed, channels_encrypted, retransmits;
};

struct world {
	struct plan plan;
	struct coverage *coverage;
	moment_t moment;
	moment_t deserted_at; /* From then on there is one client, which commits everything. */
	struct owner owner;

	struct node nodes[MAX_NODES];
	struct name names[MAX_NAMES];
	struct fifo queues[MAX_QUEUES];
	struct client clients[MAX_CLIENTS];
	struct handle handles[MAX_HANDLES];
	struct entry *entries;
	struct request *requests;
	uint32_t node_count, name_count, queue_count, client_count, handle_count;
	uint32_t entry_count, request_count;
	uint64_t buffer_bytes;

	uint32_t call_depth;
	uint32_t actions_left, nested_actions_left;
	uint64_t action_ns;
	uint32_t barren_rounds;
	uint64_t stirred_ns; /* When anything but a keep-alive last happened. */
	uint64_t calm_ns;    /* By when everyone will know who has gone. */

	/* A mishap that is to follow a certain datagram. */
	struct {
		uint64_t after; /* 0 for none. */
		struct node *victim;
		enum mishap mishap;
	} ambush;
};

#endif
