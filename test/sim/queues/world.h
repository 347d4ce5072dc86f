/*
 * One run: an owner and its clients on a virtual network, and a model of what they may do. The
 * model knows the promises of wharf/queue.h, and nothing of the protocol. Each file's job is beside
 * its name, below.
 */
#ifndef TEST_SIM_QUEUES_WORLD_H
#define TEST_SIM_QUEUES_WORLD_H

#include "model.h"

/* A process runs one at a time. */
extern struct world world;

/* Far longer than anything takes, even a dead peer's timing out several times over. */
#define PATIENCE_NS (300 * SECOND)

/* scenario.c: the phases of a run. */

/* Runs a seed, and returns a digest of every datagram's length and time, and every completion. */
uint64_t scenario_run(uint64_t seed, struct coverage *coverage);
void scenario_begin(uint64_t seed, const char *command, struct coverage *coverage);
/* Heals the world, empties the queues, checks the history and closes everything. */
uint64_t scenario_end(void);

/* sweep.c: one transfer, with a mishap after a chosen datagram. */

enum shape {
	SHAPE_SMALL,
	SHAPE_LISTED,
	SHAPE_LARGE,
	SHAPE_COUNT
};
enum victim {
	VICTIM_OWNER,
	VICTIM_PRODUCER,
	VICTIM_CONSUMER,
	VICTIM_COUNT
};

/* Each case has a number, which replays it as a seed does. Step 0 has no mishap. */
uint64_t sweep_case(enum shape shape, enum victim victim, enum mishap mishap, uint64_t step);

/* How many datagrams had been sent when the entry was stored, and when all was over. */
struct course {
	uint64_t stored, over;
};

struct course sweep_run(uint64_t number, struct coverage *coverage);

/* plan.c: draws the cluster, the workload's mix and the network's faults. */

void plan_draw(void);
uint64_t draw_expiry_us(void);
struct wharf_queue_options draw_queue_options(void);

/* action.c: draws the next thing to happen, and does it. */

void act(void);

/* cluster.c: opens, runs and closes the loops and the owner. */

void cluster_open(void);
void cluster_close(void);
void node_open(struct node *node);
void node_close(struct node *node);
void owner_open(void);
void owner_close(void);
/* Runs whatever is due, then moves time on to whatever is next, but not past `limit_ns`. */
void step(uint64_t limit_ns);
void pass(uint64_t duration_ns);

/* blocking.c: runs the world while a client's call waits. */

void call_begin(struct client *client);
/* Hands on the call's result. */
int call_end(struct client *client, int result);
void call_interrupt(struct client *client);

#define BLOCKING(client, call) (call_begin(client), call_end(client, call))

/* mishap.c: partitions, kills and stops. */

void mishaps_begin(void);
/* The node is not the owner's, unless it is to be killed. */
void mishap_strike(struct node *node, enum mishap mishap, uint64_t duration_ns);
void owner_drain(void);
/* Mends the cuts that are due by then. Returns when the next is. */
uint64_t mishaps_end(uint64_t by_ns);
/* Closes what was killed or has drained, and starts again what is due by then. It may block. */
void tend(uint64_t by_ns);

/* clients.c: opens and closes clients and handles. */

struct client *client_open(struct node *node, uint32_t depth);
void client_close(struct client *client);
/* Takes some completions, and reacts to events. True if there may be more to do. */
bool client_poll(struct client *client);
/* NULL if it failed. */
struct handle *attach(struct client *client, struct name *name, uint64_t timeout_us,
		      bool has_token);
void detach(struct handle *handle);

/* life.c: the calls that make, change, describe and destroy queues. */

/* With no client, the owner does it. */
void create(struct client *client, struct name *name, struct wharf_queue_options options);
void destroy(struct handle *handle);
void owner_destroy(struct fifo *queue);
void reset(struct handle *handle);
void set_mode(struct handle *handle, enum wharf_queue_mode mode, uint64_t expiry_us);
void query(struct handle *handle);
void ask_alive(struct client *client);
bool was_alive_since(const struct fifo *queue, moment_t since);

/* requests.c: makes up requests, and posts them. */

enum layout {
	LAYOUT_APART,
	LAYOUT_ADJOINING,
	LAYOUT_OVERLAPPING
};

/* With no pieces, it is posted as one buffer. */
struct cutting {
	uint32_t pieces;
	enum layout layout;
};

struct request *make_enqueue(struct handle *handle, uint64_t length, struct cutting cutting);
struct request *make_retry(struct entry *entry);
struct request *make_dequeue(struct handle *handle, uint64_t size, struct cutting cutting);
struct request *make_peek(struct handle *handle);
/* These take requests that were made one after another, for one client. */
void post(struct request *requests, uint32_t count);
void transact(struct request *requests, uint32_t count);
void cancel(struct request *request);

/* workload.c: draws the requests' sizes, flags and timeouts. */

/* How many more the client may post, and the model hold. */
uint32_t room_to_post(const struct client *client);
uint64_t draw_timeout_us(void);
struct cutting draw_cutting(enum side side);
struct request *draw_request(struct handle *handle, enum side side);

/* verdict.c: judges each completion. */

void judge(struct request *request, const struct wharf_queue_completion *completion);
/* Settles a request that will have no completion. */
void abandon(struct request *request);
/* Valid until a few calls later. */
const char *describe(const struct request *request);

/* cause.c: whether the run supplied a cause for a failure. */

/* Whether its connection may have been lost since then. */
bool is_doubted(const struct client *client, moment_t since);
/* The owner has answered what was asked then. */
void note_answer(struct client *client, moment_t asked_at);
bool is_connection_error(int error);
/* For the errors that any call may have. `queue` may be NULL. */
bool trouble_explains(const struct client *client, const struct fifo *queue, int error,
		      moment_t since);
bool failure_has_cause(const struct request *request);
/* Checks the result of a call that began then, and has no error of its own. */
void check_call(const char *call, struct client *client, const struct fifo *queue, int result,
		moment_t since);

/* entries.c: the model of what is stored, and of what a consumer may be shown. */

struct entry *entry_add(struct handle *handle, uint64_t length);
void entry_try(const struct request *enqueue);
void entry_tried(const struct request *enqueue);
/* A dequeue or a peek has described an entry. */
void entry_sight(struct request *request);

/* claims.c: the model of claims. */

void claim_begin(struct request *dequeue);
/* Whether nothing but its consumer can have ended it, so far. */
bool claim_is_firm(const struct request *dequeue);
/* Commits or releases some of a handle's claims: each by that chance. */
void claims_settle(struct handle *handle, enum claim how, double probability);
/* The handle is about to go. */
void claims_leave(const struct handle *handle);
/* The owner has had what the client settled before then, or never will. NULL is every handle. */
void claims_confirm(struct client *client, const struct handle *handle, moment_t before,
		    bool has_arrived);

struct holding {
	uint64_t firm, count, bytes;
};

struct holding claims_held(const struct fifo *queue);

/* census.c: holds the owner's own account to the model, each time that it has run. */

void census_take(void);
void counters_check(const struct fifo *queue);

/* events.c: the model of subscriptions, and the handles that act on events alone. */

void subscribe(struct handle *handle, enum side side, enum wharf_queue_subscription kind);
void finish(struct handle *handle, enum side side);
void event_check(struct handle *handle, const struct wharf_queue_completion *event);
void events_note_post(const struct request *request);
void events_note_end(const struct request *request);
/* Its client has been polled until there was nothing. */
void events_note_dry(struct handle *handle);
/* True if it did anything. */
bool react(struct handle *handle);

/* quiet.c: lets the world fall quiet, and looks for whoever should have been woken. */

void quiet_check(void);

/* history.c: order and repeats, once everything is known. */

void history_check(void);

static inline moment_t
next_moment(void)
{
	return ++world.moment;
}

static inline enum side
side_of(const struct request *request)
{
	return request->op == WHARF_QUEUE_OP_ENQUEUE ? PRODUCING : CONSUMING;
}

static inline bool
is_alive(const struct fifo *queue)
{
	return queue->name->queue == queue;
}

static inline bool
is_pending(const struct request *request)
{
	return request->done_at == 0;
}

/* Whether the error is the owner's word that the request found nothing to do. */
static inline bool
is_refusal(int error)
{
	return error == -EAGAIN || error == -ETIMEDOUT || error == -ENOBUFS;
}

static inline bool
is_free(const struct client *client)
{
	return client->api != NULL && !client->is_blocked && !client->node->is_dying;
}

/* Whether one of them may have taken effect since then. */
static inline bool
may_have_run(const struct calls *calls, moment_t since)
{
	return calls->open > 0 || calls->ended_at > since;
}

/* The entries that count against its depth. */
static inline uint64_t
occupancy(const struct wharf_queue_info *info)
{
	return info->entries + info->claimed + info->arriving;
}

static inline uint64_t
cost_of(const struct entry *entry)
{
	return entry->length + entry->context_length + ENTRY_OVERHEAD;
}

#endif
