/* What the model knows: the cluster, its requests, the plan of a run and what runs have reached. */
#ifndef TEST_SIM_MODEL_H
#define TEST_SIM_MODEL_H

#include "buffer.h"
#include "trial.h"

#define MAX_HOSTS      4
#define MAX_NODES      6
#define NODE_ENDPOINTS 9
#define MAX_ENDPOINTS  (MAX_NODES * NODE_ENDPOINTS)
#define MAX_PAIRS      34
#define PAIR_REGIONS   2
#define PAIR_WRITES    127 /* A write's tag has seven bits, and 0 is none. */
#define MAX_REQUESTS   8192
#define MAX_LENGTH     (4 * MIB)
#define MAX_LIST       300
#define MAX_BATCH      16
#define MAX_REMOVALS   64
#define FIRST_PORT     7400
#define LAST_STATUS    WHARF_STATUS_ABORTED
#define COUNTED_KINDS  (WHARF_COUNTED_REMOTE_READS + 1)
#define REQUEST_FLAGS  22
#define LAST_CAUSE     WHARF_CAUSE_MTU
#define DSCPS	       64

struct host {
	struct wharf_device *device;
	struct wharf_device_info info;
	uint32_t policy;
	uint32_t mtu;
	uint32_t window;
	struct sim_host cables;
	bool has_client;
	struct cells *cells;

	uint32_t least_offload; /* 0 if it has no mover. */
	uint32_t max_rails;
	uint64_t pin_limit; /* 0 for none. */
	struct sim_nic nic;
	uint64_t landings; /* As many as have been looked for. */
	bool has_direct_cells;
	/* A request's buffer that is in a region. */
	const struct buffer *local_buffer;
	struct wharf_region *local_region;
};

struct cq {
	struct wharf_cq *handle;
	uint32_t depth;
	uint32_t pending;
};

enum stage {
	STAGE_NONE,
	STAGE_CALLING,
	STAGE_ACCEPTED,
	STAGE_CONNECTED,
};

/* One end of a connection. It always has the same partner. */
struct connection {
	struct endpoint *partner;
	struct endpoint *listener; /* NULL at the end that calls. */
	enum stage stage;
	uint32_t session; /* Numbers the call that it last made or accepted. */
	uint64_t called_ns;
	uint64_t call; /* Not yet answered, if `call_session` is not 0. */
	uint32_t call_session;
};

/* A place for an endpoint, which may be opened many times. */
struct endpoint {
	struct node *node;
	struct wharf_endpoint *handle;
	struct wharf_endpoint_options options;
	struct cq own_cq;
	struct cq *receive_cq;
	struct endpoint *queue; /* Where its receives are posted: itself, or a shared queue. */
	uint32_t pending_sends; /* And all else on the send queue. */
	uint32_t pending_receives;
	uint32_t pending_wordless; /* Unsignalled, and with no word to show their end. */
	uint32_t catchers[2];	   /* Receives for any untagged message, and for any tagged one. */
	uint32_t next_to_provide;  /* Where to look for a send to size a receive by. */
	struct request *claims;	   /* Messages that are set aside. */
	struct request *first;	   /* The prerequisite of a dependent request. */
	uint64_t closed_ns;	   /* Or went into error. */
	uint64_t opened_ns;	   /* Or became ready after a reset. */
	bool has_cancelled;

	enum wharf_state state;
	moment_t resumed_at;
	bool awaits_marker;
	uint32_t markers_allowed;
	uint32_t watermark;
	bool may_hear_watermark;
	int events_due[WHARF_EVENT_WATERMARK + 1];

	struct connection connection;
	bool is_member;
	uint64_t membership_ns; /* When that last changed. */
};

/* What has come between two nodes, and so which failures have a cause. */
struct path {
	uint32_t outages;
	uint64_t outage_began_ns;
	uint64_t outage_ended_ns;
	uint64_t silenced_ns;  /* The end of the last outage that was long enough to time out. */
	bool has_two_names;    /* One end has inserted the other at a port that it has moved to. */
	uint64_t swallowed_ns; /* When it last dropped a packet for its size, in silence. */
	/* When the last request to succeed was posted. Each priority may have its own channel. */
	uint64_t proved_ns[WHARF_PRIORITY_MAX + 1];
};

/* A place for a loop, which may be opened many times. */
struct node {
	struct host *host;
	struct wharf_loop *loop;
	struct wharf_loop_options options;
	struct wharf_address address; /* As its peers see it. */
	struct wharf_address inner_address;
	bool is_client;
	bool is_translated; /* It is behind a NAT. */
	bool has_moved;
	bool is_stalled;
	bool is_asleep;	   /* Its last poll found nothing, and the model has not acted since. */
	bool is_negligent; /* It runs, and takes no completions or events. */
	bool is_counted;
	bool knows_pin_limit;
	struct cq cq;
	struct wharf_counter *counters[COUNTED_KINDS];
	struct endpoint *endpoints;
	uint32_t endpoint_count;
	uint32_t closes;
	uint64_t short_ns; /* When it last ran out of memory. */
	uint64_t closed_ns;
	moment_t opened_at;
	struct request *unsignalled; /* Those that are not known to have ended. */
	struct request *resolve;     /* The last. */
	struct path paths[MAX_NODES];
	/* On the way to each other node. */
	struct narrows {
		uint32_t max_datagram; /* 0 for no limit. */
		bool is_silent;
	} narrows[MAX_NODES];
	enum wharf_cause barriers[MAX_NODES]; /* What the network says of a partition. */
	uint32_t complaints[MAX_NODES];	      /* A bit for each cause that it has been told of. */
	/* Since when each has been sending to a port that it no longer has. */
	uint64_t unheard_ns[MAX_NODES][DSCPS];
	struct known_peer {
		wharf_peer_t handle;
		bool is_guest;
		bool has_wrong_token;
	} peers[MAX_ENDPOINTS];
	wharf_peer_t watches[MAX_ENDPOINTS];
	/* Completions may still name these. */
	struct removal {
		wharf_peer_t handle;
		struct endpoint *endpoint;
	} removals[MAX_REMOVALS];
	uint32_t removal_count;
};

/* Memory with guard bytes round each piece. */
/* The same memory is registered once for each of these sets of rights. */
#define ALL_ACCESS (WHARF_ACCESS_READ | WHARF_ACCESS_WRITE)

/* One token of a region's, which a send may revoke and the owner may replace. */
struct grant {
	struct grant *older;
	struct region *region;
	struct wharf_remote remote;
	bool is_renewed;
	bool has_revoker;
	moment_t dead_at;
};

struct region {
	struct region *next;
	struct buffer buffer;
	uint8_t *seen; /* The memory as it was last observed. */
	const uint8_t *noise;
	struct wharf_region *handles[ALL_ACCESS + 1];
	struct wharf_remote remotes[ALL_ACCESS + 1];
	struct wharf_region *revocable;
	struct grant *grant;
	bool is_direct;
	bool is_deregistered;
};

struct range {
	struct region *region;
	uint64_t offset;
	uint64_t length;
};

/* Requests from one endpoint to another. It has its own regions, so their writes have one order. */
struct pair {
	struct endpoint *source;
	struct endpoint *target;
	struct region *regions[PAIR_REGIONS];
	const struct region *stale; /* The last to be deregistered. */
	uint64_t region_bytes;
	struct request *writes[PAIR_WRITES + 1]; /* By tag. */
	uint32_t write_count;
	struct request *oldest, *newest; /* Of those that were accepted. */
	struct request *unsealed;	 /* The oldest that may yet land. */
	struct request *fence;		 /* The newest. */
	struct request *fresh;		 /* Seen to land, and not yet checked for order. */
	uint64_t observed_turn;
	uint64_t scan_credit_bytes;
};

/* What is wrong with a request, on purpose. */
enum flaw {
	FLAW_NONE,
	FLAW_ENDPOINT,
	FLAW_KEY,
	FLAW_STALE_KEY,
	FLAW_TOKEN,
	FLAW_RIGHTS,
	FLAW_BOUNDS,
	FLAW_OVERFLOW,
	/* A plain run has none from here on. */
	FLAW_KIND,
	FLAW_LOCAL_REGION,
	FLAW_ENDPOINT_TOKEN,
	FLAW_COUNT,
};

struct atomic {
	enum wharf_atomic_op op;
	uint32_t element_bytes;
	uint32_t offset, length; /* In the ledger. */
	uint32_t entry;		 /* Its own byte there. */
	uint32_t expected;	 /* Of the baton. */
	uint32_t old; /* The baton that it found, or a bit for each entry in its own element. */
};

struct request {
	enum wharf_op op;
	enum flaw flaw;
	uint32_t flags;
	uint16_t hint;
	uint16_t port;	      /* The sender's: its own, or that which a receive names. */
	uint16_t target_port; /* A client that comes back on another is another peer. */
	uint32_t session;
	struct endpoint *endpoint;
	struct pair *pair;  /* For a receive, once it has a message. */
	wharf_peer_t peer;  /* As its completion is to name it. */
	wharf_peer_t group; /* What it is posted to instead. */
	struct buffer buffer;
	struct range *ranges;
	uint32_t range_count;
	const uint8_t *message; /* A send's bytes. */
	uint32_t tag;		/* A write's place among its pair's, from 1. */
	uint32_t earlier_writes;
	uint64_t value;
	struct wharf_match match;
	struct atomic atomic;
	struct grant *grant; /* That it uses or revokes. */
	bool has_word;
	uint64_t word;
	uint64_t posted_ns;
	uint64_t proved_ns; /* Its path's, when it was posted. */
	moment_t posted_at; /* 0 if it was refused. */

	/* Order. */
	struct request *next_in_pair, *next_fresh, *next_unsignalled;
	struct request *prerequisite;
	struct request *fence;	   /* The last at or before it. For a read, one that it saw past. */
	struct request *round;	   /* The first of some that go to a group's members in turn. */
	struct request *overtaker; /* It took effect while this was not whole, so this must fail. */
	struct request *passer;	   /* So did this, which was free to. */
	moment_t landed_at;	   /* When some of it was first seen. */
	moment_t effect_at;	   /* When it was known to have taken effect. */
	moment_t sealed_at;	   /* When a request that must follow it was. */
	bool is_notified;
	bool is_barred; /* Its endpoint may not start it. */
	bool is_cancelled;
	bool may_be_cancelled; /* With all else for its peer. */
	bool is_handed_back;

	/* Of a send, or of a write with an immediate. */
	struct request *taker; /* The receive or peek that took it. */
	struct request *next_claim;
	uint64_t claim;
	moment_t delivered_at;

	/* Of a receive or a peek. */
	struct endpoint *from;
	struct request *meant; /* The one message that it can hold, if there is only one. */
	struct request *found; /* By a peek that takes nothing. */
	moment_t waited_until; /* It was still able to take a message then. */
	uint64_t used_bytes;   /* Of a multi-receive. */
	bool has_holes;
	uint8_t head[8]; /* How a received message began. */

	bool is_done;
	moment_t done_at;
	struct wharf_count count; /* What it adds to a counter. */
	struct wharf_completion completion;
};

enum action {
	/* In the order of enum wharf_op. */
	ACTION_SEND,
	ACTION_RECEIVE,
	ACTION_WRITE,
	ACTION_READ,
	ACTION_ATOMIC,
	ACTION_NOP,
	ACTION_PEEK,
	ACTION_FLUSH,
	/* Of these, a plain run only arms watermarks. */
	ACTION_CANCEL,
	ACTION_CANCEL_PEER,
	ACTION_SUSPEND,
	ACTION_BREAK,
	ACTION_WATERMARK,
	ACTION_WATCH,
	ACTION_CHANGE_TOKEN,
	ACTION_RENEW,
	ACTION_SHUT_DOWN,
	ACTION_USE_GROUP,
	/* Mishaps. */
	ACTION_REMOVE_PEER,
	ACTION_DEREGISTER,
	ACTION_CLOSE_ENDPOINT,
	ACTION_CLOSE_LOOP,
	ACTION_KILL_LOOP,
	ACTION_STALL_LOOP,
	ACTION_NEGLECT,
	ACTION_PARTITION,
	ACTION_DROP_BURST,
	ACTION_REPLAY_DATAGRAM,
	ACTION_REBIND,
	ACTION_FORGE_COMPLAINT,
	ACTION_NARROW,
	ACTION_BLACK_HOLE,
	ACTION_COUNT,
};

struct plan {
	/* Sends, receives, writes and reads, with no flags, between reliable endpoints. */
	bool is_plain;
	uint32_t weights[ACTION_COUNT];
	uint32_t actions;
	uint32_t longest_burst;
	uint64_t pace_ns; /* The longest usual gap between actions. */
	uint64_t turn_ns; /* What a round of polls costs. */
	uint64_t max_length;
	uint64_t byte_budget;
	uint64_t timeout_ns; /* The shortest that a loop has, or would have if it had one. */
	uint64_t idle_ns;    /* The shortest idle timeout, or 0 if the loops have the usual one. */
	bool has_nat;
	bool has_key;
	bool has_complaints;		    /* Of closed ports and partitions. */
	double flag_chances[REQUEST_FLAGS]; /* That a request which can have the flag does. */
	double word_chance;
	double directed_chance;
	double list_chance;
	double flaw_chance;
	double mix_chance;    /* That a request in a burst is of another kind. */
	double short_chance;  /* That a receive is too short. */
	double lazy_chance;   /* That in a round one loop is skipped, or leaves its completions. */
	double long_chance;   /* That an outage outlasts the timeout. */
	double lull_chance;   /* That nothing is posted for a long time. */
	double ambush_chance; /* That the next action waits for a channel to begin retiring. */
	double snatch_chance; /* That a region goes just as bytes are landing in it. */
	double shortage_chance; /* That an allocation fails. */
	bool has_offload;
	bool has_no_revokers; /* So that tokens which are renewed can be the device's to use. */
	double direct_chance; /* That a region is direct. */
};

/* What runs have reached, added up. */
struct coverage {
	struct wharf_loop_stats loops;
	uint64_t statuses[LAST_STATUS + 1];
	uint64_t causes[LAST_CAUSE + 1];
	uint64_t effects[WHARF_EFFECT_UNKNOWN + 1];
	uint64_t events[WHARF_EVENT_PIN_LIMIT + 1];
	/* Of requests that succeeded. */
	uint64_t ops[WHARF_OP_FLUSHED + 1];
	uint64_t flags[REQUEST_FLAGS];
	uint64_t kinds[WHARF_KIND_RECEIVE_QUEUE + 1];
	uint64_t urgent, guarded, directed, retried, wordless;

	uint64_t full_queues;
	uint64_t guest_replies;
	uint64_t self_requests;
	uint64_t torn_writes;
	uint64_t overflows;
	uint64_t relaxed_passes;   /* A write was in memory before an earlier one. */
	uint64_t unordered_passes; /* The same, past a strong one. */
	uint64_t completion_passes;
	uint64_t unfenced_reads; /* They saw a later write. */
	uint64_t rival_receives; /* A message went to the older of two that matched. */
	uint64_t contended_atomics;
	uint64_t lost_swaps;
	uint64_t unknown_atomics; /* They failed, and took effect. */
	uint64_t revoked_accesses;
	uint64_t spares_exhausted;
	uint64_t handed_back;
	uint64_t automatic_suspensions;
	uint64_t group_rounds;
	uint64_t counted;
	uint64_t too_big;
	uint64_t ambushes;

	uint64_t loans_taken[3]; /* For reads, pulls and writes. */
	uint64_t loans_declined, waiting_loans, refetched_writes;
	uint64_t leases_given, leases_withdrawn;
	uint64_t direct_failures[LAST_STATUS + 1];
	uint64_t orphaned_pieces;
};

struct scenario {
	bool is_healed;
	bool is_disturbed; /* Something has been done besides posting, or memory has run out. */
	struct plan plan;
	struct coverage *coverage;
	uint64_t turn; /* Counts polls. */
	moment_t moment;
	uint32_t barren_rounds;

	struct host hosts[MAX_HOSTS];
	struct node nodes[MAX_NODES];
	struct endpoint endpoints[MAX_ENDPOINTS];
	struct pair pairs[MAX_PAIRS];
	uint32_t host_count, node_count, endpoint_count, pair_count;
	struct region *regions;
	struct endpoint *group;
	struct pair group_pairs[MAX_PAIRS]; /* From each pair's source. They have no regions. */
	uint32_t sessions;
	uint32_t rebindings;

	uint32_t request_count;
	uint32_t pending; /* Requests other than receives and peeks. */
	uint64_t posted_bytes;
	struct request *requests;
};

#endif
