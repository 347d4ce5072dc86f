/*
 * One seed's run: a small cluster on a virtual network, and a model of what it
 * may do. The model knows the public API's promises and nothing of the protocol.
 * Each file's job is beside its name, below.
 */
#ifndef TEST_SIM_SCENARIO_H
#define TEST_SIM_SCENARIO_H

#include "model.h"

/* A process runs one at a time. */
extern struct scenario sim;

/* scenario.c: the phases of a run, and time. */

/* Runs a seed, and returns a digest of every datagram and completion in it. */
uint64_t scenario_run(uint64_t seed, struct coverage *coverage);
/* Runs the cluster for a while. */
void pass(uint64_t duration_ns);

/* ending.c: the last trials of a run. */

void prove_black_hole(struct pair *pair);
void prove_complaint(struct pair *pair);
void prove_watches(struct node *victim);
void prove_retirement(void);

/* describe.c: puts a request in words. */

/* Valid until a few calls later. */
const char *describe(const struct request *request);
/* By bit. */
extern const char *const flag_names[REQUEST_FLAGS];

/* plan.c: draws the cluster, the workload's mix and the network's faults. */

void plan_draw(void);

/* action.c: draws the next thing to happen, and does it. */

void act(void);
/* Takes each endpoint, by that chance, a step towards being ready and connected. */
void tend(double probability);

/* cluster.c: opens, polls and closes loops and endpoints. */

void cluster_open(void);
void cluster_close(void);
void node_open(struct node *node);
void node_close(struct node *node);
/* Closes it without a word to its peers. */
void node_kill(struct node *node);
void endpoint_open(struct endpoint *endpoint);
void endpoint_close(struct endpoint *endpoint);
struct wharf_address endpoint_address(const struct endpoint *endpoint);
struct wharf_loop_stats node_stats(const struct node *node);
/* Takes all its completions and events. */
void collect(struct node *node);
/* After the devices have moved bytes. */
void cluster_watch(void);
/* After the model has acted. */
void cluster_wake(void);
/* Polls the loops that are awake or due, once. Returns when they next need it. */
uint64_t cluster_poll(void);

/* peers.c: the address tables, with their tokens and watches. */

bool peer_is_known(const struct node *node, const struct endpoint *endpoint);
wharf_peer_t peer_of(struct node *node, const struct endpoint *endpoint);
/* Gives a request the handle to post it to. */
void peer_aim(struct request *request);
struct endpoint *endpoint_named(struct node *node, wharf_peer_t handle);
bool was_removed(const struct node *node, wharf_peer_t handle);
void peers_forget(struct node *node);
void remove_peer(struct pair *pair);
void change_token(struct pair *pair);
void change_watch(struct pair *pair);
void unwatch_all(struct node *node);
void peer_lost(struct node *node, const struct wharf_event *event);

/* workload.c: makes up requests for send queues, and bursts of all kinds. */

uint64_t draw_length(const struct endpoint *source, const struct endpoint *target, uint64_t most);
/* Those of the flags that the plan's chances pick. */
uint32_t draw_flags(uint32_t flags);
struct request *add_request(struct endpoint *endpoint, enum wharf_op op, uint64_t length,
			    uint32_t flags);
void post_burst(struct pair *pair, enum wharf_op op);
void post_one(struct pair *pair, enum wharf_op op);
void post_empty_message(struct pair *pair);

/* post.c: posts them. */

/* Posts requests that were made one after another, on one endpoint. False if any was refused. */
bool post(struct request *requests, int count);
bool is_full(const struct endpoint *endpoint, bool for_receive);
/* Whether its state lets it. */
bool can_post(struct endpoint *endpoint, bool for_receive);

/* receives.c: makes up receives and peeks. */

uint64_t draw_tag(const struct request *send);
struct request *draw_receive(struct endpoint *queue, enum wharf_op op);
bool is_catcher(const struct request *request);
/* Keeps receives posted that will take whatever is held, claimed or still to come. */
void provide(struct endpoint *queue);
void claim_keep(struct endpoint *queue, struct request *send);

/* express.c: puts a request as the API takes it. */

/* What one request points to, which is the caller's again as soon as it is posted. */
struct lists {
	struct iovec pieces[MAX_LIST];
	struct wharf_range ranges[MAX_LIST];
	struct wharf_stride stride;
	struct wharf_remote_stride remote_stride;
	uint8_t operand[WHARF_ATOMIC_BYTES_MAX];
	uint8_t compare[WHARF_ATOMIC_BYTES_MAX];
};

struct wharf_request express(struct request *request, struct lists *lists);

/* mishap.c: partitions, stalls, restarts and the like. */

void mishaps_begin(void);
void mishap_strike(enum action action);
void replace_region(struct pair *pair);
/* Ends the mishaps that are due by then. Returns when the next is. */
uint64_t mishaps_end(uint64_t by_ns);

/* middlebox.c: NAT, narrow paths and complaints. */

/* The node that has, or had, an address on either side of its NAT. */
struct node *node_at(const struct wharf_address *address);
/* It may change the datagram's ports. False drops it. */
bool middlebox_pass(struct sim_datagram *datagram);
void rebind(struct node *node);
void forge_complaint(struct pair *pair);

/* shortage.c: fails allocations. */

/* Allocations are now this node's, and may fail. */
void shortage_for(struct node *node);
/* Ends that, and hands on the result of a call. */
int shortage_end(int result);

#define IN_SHORTAGE(node, call) (shortage_for(node), shortage_end(call))

/* cause.c: whether the run supplied a cause for a failure. */

void outage_begin(struct node *a, struct node *b);
void outage_end(struct node *a, struct node *b);
/* One that has lasted from then until now. */
void outage_note(struct node *a, struct node *b, uint64_t since_ns);
struct path *path_between(const struct node *a, const struct node *b);
/* Whether trouble between two nodes, from then on, explains the status. */
bool trouble_explains(const struct node *near, const struct node *far, enum wharf_status status,
		      uint64_t since_ns);
bool was_deregistered(const struct request *request);
bool failure_has_cause(const struct request *request);

/* offload.c: the model of devices that move bytes. */

/* One that cannot be locked is made ordinary. */
void offload_register(const struct host *host, struct iovec memory, uint32_t access, bool is_direct,
		      struct wharf_region **region);
bool may_lack_pins(const struct host *host);
/* Now and then puts its buffer in a region. */
void offload_adopt(const struct request *request);
/* Whether the device can no longer reach a buffer that is about to be retired. */
bool offload_has_let_go(struct host *host, const struct buffer *buffer);
/* Whether it is a direct request, which has failed as one may when its rail breaks. */
bool rail_explains(const struct request *request);
bool may_land_again(const struct request *write);
void offload_check_node(const struct node *node, const struct wharf_loop_stats *stats);
void offload_count_frames(const struct sim_datagram *datagram);

/* verdict.c: judges each completion. */

void judge(const struct wharf_completion *completion);
/* Judges the unsignalled requests whose words say that they have succeeded. Returns how many. */
int judge_words(struct node *node);
/* The endpoint's send queue is empty and its completions are taken, so the rest succeeded. */
void judge_wordless(struct endpoint *endpoint);
/* Settles a request that will have no completion. */
void abandon(struct request *request, enum wharf_effect effect);

/* order.c: the model of which request may take effect, or complete, before which. */

void order_admit(struct request *request);
bool must_follow(const struct request *later, const struct request *earlier);
/* What is known of a request must fit its completion, whichever comes to light first. */
void outcome_check(const struct request *request);
/* Some of it has appeared at its target, since the last look. */
void order_land(struct request *request);
/* Accounts for all that has changed in the pair's memory. False if nothing has. */
bool observe(struct pair *pair);
/* The same for each pair that it is the target of. */
void observe_target(const struct endpoint *target);
/* The request has taken effect, so those that it must follow have had their chance. */
void order_effect(struct request *request);
void order_complete(struct request *request);
void order_check(const struct pair *pair);

/* memory.c: the model of regions. */

struct region *region_open(const struct pair *pair);
void region_deregister(struct pair *pair, unsigned int index);
void regions_free(void);
void write_fill(struct request *write);
/* False if no byte has changed. */
bool memory_scan(const struct pair *pair);
bool write_is_whole(const struct request *write);
void read_check(struct request *read);

/* grants.c: the model of tokens that are revoked or renewed. */

struct grant *grant_of(const struct pair *pair, struct region *region);
void grant_renew(struct pair *pair);
void grant_end(struct pair *pair, struct grant *grant);
void grants_check(const struct pair *pair);

/* cells.c: the model of atomics and notifications. */

void cells_open(struct host *host);
void cells_close(struct host *host);
/* The cells, with every right or with too few. */
struct wharf_remote cells_remote(const struct host *host, bool has_rights);
const struct wharf_region *cells_region(const struct host *host);
uint64_t note_offset(const struct request *write);
bool atomic_has_room(const struct host *host);
struct atomic atomic_draw(const struct host *host);
void atomic_admit(struct request *request);
bool is_in_ledger(const struct request *request);
/* Returns its offset in the cells. */
uint64_t atomic_express(const struct request *request, struct wharf_request *post,
			struct lists *lists);
void cells_scan(const struct pair *pair);
void atomic_check(struct request *request);

/* messages.c: the model of a plain run's sends and receives. */

void plain_receive_check(struct request *receive, const uint8_t *bytes, uint64_t length);
void plain_messages_check(const struct pair *pair);

/* arrivals.c: what each completion on the receiving side holds. */

/* What a receive's completion is to say of the message. */
struct wharf_completion envelope_of(const struct request *send);
/* The oldest send from `source` that a completion on `queue` could describe, or NULL. */
struct request *send_described(const struct endpoint *source, const struct endpoint *queue,
			       const struct wharf_completion *completion);
void receive_check(struct request *receive);
void multi_check(struct request *receive);
void peek_check(struct request *peek);
void written_check(struct endpoint *endpoint, const struct wharf_completion *completion);

/* matching.c: the model of which receive takes which message. */

bool matches(const struct request *receive, const struct request *send);
void matching_check(void);

/* states.c: endpoints' states, markers and events. */

/* Catches up with what the endpoint has done by itself. */
struct wharf_endpoint_info state_observe(struct endpoint *endpoint);
void state_forget(struct endpoint *endpoint);
void state_set(struct endpoint *endpoint, enum wharf_state state);
void state_disturb(struct endpoint *endpoint, enum wharf_state state);
/* Takes it a step towards being ready. */
void state_tend(struct endpoint *endpoint);
bool state_is_settled(struct endpoint *endpoint);
void marker_check(struct endpoint *endpoint, enum wharf_op op);
void event_check(struct node *node, const struct wharf_event *event);
void arm_watermark(struct endpoint *queue);

/* cancel.c: cancels requests. */

void cancel_any(void);
void cancel_peer(struct pair *pair);
void cancel_receives(void);

/* connections.c: makes and ends connections. */

/* Takes it a step towards being connected. */
void connection_tend(struct endpoint *endpoint);
void connection_shut_down(struct endpoint *endpoint);
void connection_event(struct endpoint *endpoint, const struct wharf_event *event);

/* groups.c: changes and resolves the group, and posts to it. */

void group_use(struct pair *pair);
/* Sends the request by way of the group, if its target is a member. */
void group_aim(struct request *request);
void group_leave(struct endpoint *closed);
void resolve_check(const struct request *resolve);
void round_check(const struct request *request);

/* counters.c: the model of counters. */

void counters_open(struct node *node);
void counters_check(const struct node *node);

static inline bool
is_receiving(enum wharf_op op)
{
	return op == WHARF_OP_RECEIVE || op == WHARF_OP_PEEK;
}

static inline bool
has_succeeded(const struct request *request)
{
	return request->is_done && request->completion.status == WHARF_STATUS_OK;
}

static inline bool
is_kind(const struct endpoint *endpoint, enum wharf_kind kind)
{
	return endpoint->options.kind == kind;
}

static inline bool
is_running(const struct endpoint *endpoint)
{
	return endpoint->handle != NULL && !endpoint->node->is_stalled;
}

/* Whether peers can reach it, as far as the model has seen. */
static inline bool
is_up(const struct endpoint *endpoint)
{
	return endpoint->handle != NULL &&
	       (endpoint->state == WHARF_STATE_READY || endpoint->state == WHARF_STATE_SUSPENDED);
}

static inline moment_t
next_moment(void)
{
	return ++sim.moment;
}

#endif
