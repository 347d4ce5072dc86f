/*
 * One seed's run: a small cluster on a virtual network, and a model of what it
 * may do. The model knows the public API's promises and nothing of the protocol.
 *
 *   plan.c      draws the cluster, the workload's mix and the network's faults
 *   scenario.c  the phases of a run, and time
 *   cluster.c   opens, polls and closes loops and endpoints
 *   workload.c  posts requests
 *   mishap.c    partitions, stalls, restarts and the like
 *   shortage.c  fails allocations
 *   verdict.c   judges each completion, and whether a failure had a cause
 *   memory.c    the model of regions
 *   messages.c  the model of sends and receives
 *   buffer.c    local memory that shows when it is touched
 *   report.c    says which seed failed, and why
 */
#ifndef TEST_SIM_SCENARIO_H
#define TEST_SIM_SCENARIO_H

#include <stdlib.h>
#include <string.h>

#include <wharf/wharf.h>

#include "base/clock.h"
#include "base/random.h"
#include "sim/sim.h"

#define KIB UINT64_C(1024)
#define MIB (KIB * KIB)

#define MAX_HOSTS      4
#define MAX_NODES      6
#define NODE_ENDPOINTS 3
#define MAX_ENDPOINTS  (MAX_NODES * NODE_ENDPOINTS)
#define MAX_PAIRS      12
#define PAIR_REGIONS   2
#define PAIR_WRITES    127 /* A write's tag has seven bits, and 0 is none. */
#define MAX_REQUESTS   8192
#define MAX_LENGTH     (4 * MIB)
#define MAX_REMOVALS   64
#define NOISE_SALTS    (64 * KIB)
#define FIRST_PORT     7400

/* Visits the first `count` elements of an array. */
#define ARRAY_EACH(item, array, count)                                                             \
	for (__typeof__((array) + 0)(item) = (array); (item) < (array) + (count); (item)++)

struct host {
	struct wharf_device *device;
	struct wharf_device_info info;
	uint32_t mtu;
	uint32_t window;
	bool has_client;
};

struct cq {
	struct wharf_cq *handle;
	uint32_t depth;
	uint32_t pending;
};

/* A place for an endpoint, which may be opened many times. */
struct endpoint {
	struct node *node;
	struct wharf_endpoint *handle;
	struct wharf_endpoint_options options;
	struct cq own_cq;
	struct cq *receive_cq;
	uint32_t pending_sends; /* And writes and reads. */
	uint32_t pending_receives;
	uint32_t next_to_provide; /* Where to look for a send to size a receive by. */
	uint64_t closed_ns;
	uint64_t opened_ns;
};

/* What has come between two nodes, and so which failures have a cause. */
struct path {
	uint32_t outages;
	uint64_t outage_began_ns;
	uint64_t outage_ended_ns;
	uint64_t silenced_ns; /* The end of the last outage that was long enough to time out. */
	uint64_t proved_ns;   /* When the last request to succeed was posted. */
};

/* A place for a loop, which may be opened many times. */
struct node {
	struct host *host;
	struct wharf_loop *loop;
	struct wharf_loop_options options;
	struct wharf_address address;
	bool is_client;
	bool is_stalled;
	struct cq cq;
	struct endpoint *endpoints;
	uint32_t endpoint_count;
	uint32_t closes;
	uint64_t short_ns; /* When it last ran out of memory. */
	uint64_t closed_ns;
	struct path paths[MAX_NODES];
	struct known_peer {
		wharf_peer_t handle;
		bool is_guest;
	} peers[MAX_ENDPOINTS];
	/* Completions may still name these. */
	struct removal {
		wharf_peer_t handle;
		struct endpoint *endpoint;
	} removals[MAX_REMOVALS];
	uint32_t removal_count;
};

/* Memory with guard bytes round each piece. */
struct buffer {
	uint8_t *block;
	size_t block_size;
	struct iovec *pieces;
	uint32_t piece_count;
	uint64_t length;
};

/* The same memory is registered once for each of these sets of rights. */
#define ALL_ACCESS (WHARF_ACCESS_READ | WHARF_ACCESS_WRITE)

struct region {
	struct region *next;
	struct buffer buffer;
	uint8_t *seen; /* The memory as it was last observed. */
	const uint8_t *noise;
	struct wharf_region *handles[ALL_ACCESS + 1];
	struct wharf_remote remotes[ALL_ACCESS + 1];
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
	uint32_t overtaken; /* Writes up to this tag may land no more. */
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
	FLAW_COUNT,
};

struct request {
	enum wharf_op op;
	enum flaw flaw;
	struct endpoint *endpoint;
	struct pair *pair; /* For a receive, once it has a message. */
	wharf_peer_t peer;
	struct buffer buffer;
	struct range *ranges;
	uint32_t range_count;
	const uint8_t *message; /* A send's bytes. */
	uint32_t tag;		/* A write's place among its pair's, from 1. */
	uint32_t earlier_writes;
	uint64_t posted_ns;
	uint64_t proved_ns; /* Its path's, when it was posted. */

	bool has_landed;	   /* Some of this write has been seen. */
	struct request *overtaker; /* It took effect while this write was not whole. */
	bool is_done;
	struct wharf_completion completion;
	uint8_t head[8]; /* How a received message began. */
};

enum action {
	/* In the order of enum wharf_op. */
	ACTION_SEND,
	ACTION_RECEIVE,
	ACTION_WRITE,
	ACTION_READ,
	ACTION_FLUSH,
	ACTION_REMOVE_PEER,
	ACTION_DEREGISTER,
	ACTION_CLOSE_ENDPOINT,
	ACTION_CLOSE_LOOP,
	ACTION_KILL_LOOP,
	ACTION_STALL_LOOP,
	ACTION_PARTITION,
	ACTION_DROP_BURST,
	ACTION_REPLAY_DATAGRAM,
	ACTION_COUNT,
};

struct plan {
	uint32_t weights[ACTION_COUNT];
	uint32_t actions;
	uint32_t longest_burst;
	uint64_t pace_ns; /* The longest usual gap between actions. */
	uint64_t turn_ns; /* What a round of polls costs. */
	uint64_t max_length;
	uint64_t byte_budget;
	uint64_t timeout_ns; /* The shortest that a loop has, or would have if it had one. */
	double list_chance;
	double flaw_chance;
	double mix_chance;    /* That a request in a burst is of another kind. */
	double short_chance;  /* That a receive is too short. */
	double lazy_chance;   /* That in a round one loop is skipped, or leaves its completions. */
	double long_chance;   /* That an outage outlasts the timeout. */
	double lull_chance;   /* That nothing is posted for a long time. */
	double snatch_chance; /* That a region goes just as bytes are landing in it. */
	double shortage_chance; /* That an allocation fails. */
};

/* What runs have reached, added up. */
struct coverage {
	struct wharf_loop_stats loops;
	uint64_t statuses[WHARF_STATUS_FLUSHED + 1];
	uint64_t causes[WHARF_CAUSE_BOUNDS + 1];
	uint64_t effects[WHARF_EFFECT_UNKNOWN + 1];
	uint64_t full_queues;
	uint64_t guest_replies;
	uint64_t self_requests;
	uint64_t torn_writes;
	uint64_t overflows;
};

struct scenario {
	uint64_t chance;
	bool is_tracing;
	struct plan plan;
	struct sim_network *network;
	struct coverage *coverage;
	uint64_t digest;
	uint64_t turn; /* Counts polls. */
	uint32_t barren_rounds;

	struct host hosts[MAX_HOSTS];
	struct node nodes[MAX_NODES];
	struct endpoint endpoints[MAX_ENDPOINTS];
	struct pair pairs[MAX_PAIRS];
	uint32_t host_count, node_count, endpoint_count, pair_count;
	struct region *regions;

	uint32_t request_count;
	uint32_t pending; /* Requests other than receives. */
	uint64_t posted_bytes;
	struct request *requests;
};

/* A process runs one at a time. */
extern struct scenario sim;

/* Random bytes, the same in every run. Messages and regions are cut from them. */
extern uint8_t noise[MAX_LENGTH + NOISE_SALTS];

/* scenario.c */

/* Runs a seed, and returns a digest of every datagram and completion in it. */
uint64_t scenario_run(uint64_t seed, struct coverage *coverage);
void *allocate(size_t count, size_t size) __attribute__((returns_nonnull));
void trace(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* report.c */

/* Until report_end(), a failed check, a crash or a hang prints how to replay this seed. */
void report_begin(uint64_t seed);
void report_end(void);
_Noreturn void violation(const char *check, const char *format, ...)
	__attribute__((format(printf, 2, 3)));
/* Valid until a few calls later. */
const char *describe(const struct request *request);

#define CHECK(condition, ...) ((condition) ? (void)0 : violation(__VA_ARGS__))
#define MUST(call)	      CHECK((call) >= 0, "call", "%s: %s", #call, wharf_error())

/* plan.c */

void plan_draw(void);

/* cluster.c */

void cluster_open(void);
void cluster_close(void);
void node_open(struct node *node);
void node_close(struct node *node);
void endpoint_open(struct endpoint *endpoint);
void endpoint_close(struct endpoint *endpoint);
struct wharf_address endpoint_address(const struct endpoint *endpoint);
struct wharf_loop_stats node_stats(const struct node *node);
void collect_completions(const struct node *node);
/* Polls the loops once. Returns when they next need it. */
uint64_t cluster_poll(void);

/* workload.c */

void post_burst(enum wharf_op op);
bool is_full(const struct endpoint *endpoint, bool for_receive);
void post_one(struct pair *pair, enum wharf_op op);
void post_empty_message(struct pair *pair);
void post_receive(struct endpoint *endpoint);
void remove_peer(struct pair *pair);

/* mishap.c */

void mishaps_begin(void);
void mishap_strike(enum action action);
void replace_region(struct pair *pair);
/* Ends the mishaps that are due by then. Returns when the next is. */
uint64_t mishaps_end(uint64_t by_ns);

/* shortage.c */

/* Until the next call, allocations are this node's and may fail. NULL for nobody's. */
void shortage_for(struct node *node);

/* verdict.c */

void outage_begin(struct node *a, struct node *b);
void outage_end(struct node *a, struct node *b);
struct path *path_between(const struct node *a, const struct node *b);
void judge(const struct wharf_completion *completion);
/* Settles a request that will have no completion. */
void abandon(struct request *request, enum wharf_effect effect);

/* memory.c */

struct region *region_open(const struct pair *pair);
void region_deregister(struct pair *pair, unsigned int index);
void regions_free(void);
void write_fill(struct request *write);
/* Accounts for every byte that has changed in the pair's regions. False if none has. */
bool memory_observe(struct pair *pair);
/* The request has taken effect, so the writes before it have had their chance. */
void memory_overtake(struct request *request);
void write_check(struct request *write);
void read_check(struct request *read);

/* messages.c */

struct endpoint *sender_of(const struct request *receive);
void receive_check(struct request *receive);
void messages_check(const struct pair *pair);

/* buffer.c */

void buffer_create(struct buffer *buffer, uint64_t length, uint32_t piece_count);
void buffer_fill(struct buffer *buffer, const uint8_t *bytes);
/* Its bytes in one piece, valid until the next call. */
const uint8_t *buffer_gather(const struct buffer *buffer);
bool buffer_is_blank(const struct buffer *buffer, uint64_t from);
/* Takes it back from Wharf. False if the bytes round its pieces were touched. */
bool buffer_retire(struct buffer *buffer);
/* False if it was touched after it was retired. */
bool buffer_free(struct buffer *buffer);

static inline uint64_t
now_ns(void)
{
	return wf_sim_now_ns(sim.network);
}

static inline void
digest(uint64_t value)
{
	sim.digest = wf_mix(sim.digest ^ value) + 1;
}

/* No expression draws twice: compilers evaluate in different orders, and a seed must not care. */

static inline bool
chance(double probability)
{
	return wf_random_chance(&sim.chance, probability);
}

static inline uint64_t
between(uint64_t least, uint64_t most)
{
	return least + wf_random(&sim.chance) % (most - least + 1);
}

/* As between(), but each power of two is as likely as the next. */
static inline uint64_t
scaled(uint64_t least, uint64_t most)
{
	uint64_t top = most >> between(0, rte_fls_u64(most / (least + 1) | 1) - 1);

	return between(top / 2 > least ? top / 2 : least, top);
}

#define ONE_OF(array, count) (&(array)[between(0, (count)-1)])

/* The length of the next of `parts` parts, which is now and then none. */
static inline uint64_t
next_part(uint64_t left, uint32_t parts)
{
	return parts == 1 ? left : between(0, 2 * left / parts);
}

#endif
