/*
 * The owner of queues. One lock guards all of it.
 *
 *   owner.c     The public calls, and the thread
 *   round.c     One round: completions in, then all that follows from them
 *   session.c   A client's connection
 *   request.c   Reading a client's records
 *   handle.c    Attaching and detaching
 *   queue.c     A queue's life
 *   job.c       Requests that cannot be answered at once, and their order
 *   fifo.c      Room, entries and claims
 *   move.c      Reading and writing large entries
 *   event.c     Subscriptions
 *   receipts.c  Which enqueues were stored, for retries
 *   memory.c    The budget
 *   report.c    What it publishes
 *
 * A change to a queue marks it, and it is settled before the round ends: its waiters are served and
 * its events told. That is why no wake-up is lost. Sessions are marked too, and each sends once.
 */
#ifndef WHARF_QUEUE_OWNER_OWNER_H
#define WHARF_QUEUE_OWNER_OWNER_H

#include <pthread.h>
#include <stdatomic.h>

#include "base/address.h"
#include "base/board/board.h"
#include "base/clock.h"
#include "base/deque.h"
#include "base/heap.h"
#include "base/store.h"
#include "base/table.h"
#include "queue/mail.h"

#define SESSION_LETTERS 12
#define SESSION_CHUNKS	16
/* What one session can have posted. */
#define SESSION_POSTS (SESSION_LETTERS + SESSION_CHUNKS + INBOXES)

#define SESSION_BACKLOG ((size_t)256 << 10)

#define SPARES_MAX 32

struct wharf_queue_owner;

struct alarm {
	struct heap_link link;
	void (*ring)(struct wharf_queue_owner *owner, struct alarm *alarm);
};

/* It is short, since a deep queue of small entries is as slow as its fresh pages are many. */
struct entry {
	struct entry *next; /* Among the queue's fresh ones. */
	uint64_t stored_at;
	uint64_t enqueued_ns;
	uint64_t length : 48;
	uint64_t context_length : 15;
	uint64_t apart : 1; /* A pointer to its bytes follows the context, rather than they. */
	uint8_t context[];
};

/* Of an entry that a consumer has, or has had. */
struct claim {
	union {
		struct heap_link returned;
		struct {
			struct list link;
			struct table_link by_number;
			struct handle *handle;
		};
	};
	struct entry *entry;
	uint64_t sequence : 63;
	uint64_t redelivered : 1;
	uint64_t claimed_at;
};

enum side {
	PRODUCING,
	CONSUMING,
	SIDES,
};

struct fifo {
	struct wharf_queue_owner *owner;
	struct wharf_queue_info info;
	uint64_t id;
	uint64_t resets;
	bool destroyed; /* It stays until its handles have gone. */

	/* Entries that are ready. Each returned one is older than every fresh one. */
	struct heap returned;
	struct entry *fresh;
	struct entry **fresh_end;
	uint64_t claims_made;
	uint64_t ready_bytes;
	uint64_t ready_cost;
	struct alarm expiry;

	struct list waiting[SIDES]; /* Jobs. */
	struct list armed[EVENTS];  /* Subscriptions. */
	struct list handles;
	struct list marked_link;
	struct list starved_link;
	struct list report_link;
	uint64_t report_id;
	struct table_link by_name;
	uint8_t secret[SECRET_SIZE];
	char name[];
};

/* A handle's enqueues, or its dequeues and peeks, that have neither succeeded nor failed. */
struct lane {
	struct list jobs;
	bool broken; /* The last to arrive has failed. */
};

struct subscription {
	struct list link; /* On the queue's list while it is armed. */
	struct handle *handle;
	enum wharf_queue_subscription kind;
};

struct handle {
	struct session *session;
	struct fifo *fifo; /* NULL if that had gone when it was attached again. */
	uint16_t index;
	uint32_t users; /* Its jobs, and its session until it is detached. */
	struct lane lanes[SIDES];
	struct list claims;
	struct subscription subscriptions[EVENTS];
	/* Of the entry that it was last refused. */
	uint64_t wanted_length;
	uint16_t wanted_context;
	struct list link;
};

enum job_state {
	JOB_WAITING, /* For room, an entry or a name. */
	JOB_MOVING,
	JOB_DONE,   /* But for those before it in its lane. */
	JOB_FAILED, /* But for chunks that are in flight. */
};

struct job {
	struct session *session;
	struct handle *handle; /* NULL for an attach. */
	struct list lane_link;
	struct list waiting_link;
	struct alarm timeout;
	uint64_t timeout_us;
	struct entry *entry;
	struct claim *claim; /* A dequeue's, with its entry. */
	struct move *move;   /* NULL if the client gave no places. */
	uint64_t length;     /* As in its request. */
	uint64_t resets;     /* The queue's, when it claimed its entry. */
	struct letter_ticket ticket;
	struct wish *wish; /* Of an attach. */
	uint16_t slot;
	uint16_t serial;
	uint8_t kind;
	uint8_t flags;
	uint8_t state;
	uint8_t result;
	bool has_room; /* Its entry counts in the queue's bounds. */
};

/* One read or write. */
struct chunk {
	struct session *session;
	struct job *job; /* NULL while it is free. */
	uint64_t length; /* Of the entry's bytes, so 0 for a page of a list. */
};

struct session {
	struct mail mail;
	struct wharf_queue_owner *owner;
	struct receipts *receipts;
	uint32_t policy;
	uint16_t slots;
	bool failed; /* It is to end with this round. */
	bool said_bye;
	bool resting; /* It has asked for something dear, and waits until it has heard all. */
	struct deque unread; /* Of readers, into its inboxes. */
	uint32_t window_used;
	uint32_t handle_room;
	struct handle **handles;
	struct table claims;
	uint64_t last_claim;
	struct list moves; /* That have something to post. */
	struct chunk chunks[SESSION_CHUNKS];
	uint32_t chunk_count;
	uint64_t chunk_bytes;
	uint8_t nonce[NONCE_SIZE];
	struct table_link by_id;
	struct list link;
	struct list marked_link;
	struct job *jobs[]; /* By slot. */
};

struct receipts {
	struct table_link by_identity;
	struct list link;	 /* Once its session has ended. */
	struct session *session; /* Until then. */
	uint64_t forget_at;
	uint32_t epoch;
	uint32_t policy;
	uint16_t slots;
	uint16_t stored[]; /* By slot: the serial of its last request, if that stored an entry. */
};

struct memory {
	uint64_t loose_bytes; /* Freed since the heap was trimmed, and perhaps still resident. */
	uint64_t spare_bytes;
	uint64_t spare_used_at;
	unsigned int spare_count;
	struct spare {
		void *block;
		size_t size;
	} spares[SPARES_MAX];
	struct alarm trim;
	struct alarm shrink;
	bool freed; /* Since starved queues were last marked. */
};

struct owner_report {
	struct sheet sheet;
	uint64_t due_at; /* NEVER while nothing has happened. */
	uint64_t id;
	struct address_text name;
	struct list fifos; /* The last to change is at the back. */
};

struct wharf_queue_owner {
	struct wharf_loop *loop;
	struct wharf_cq *cq;
	struct wharf_endpoint *doors[DOORS];
	struct wharf_queue_owner_options options;
	uint32_t device_policy;
	uint64_t seed;
	pthread_t thread;
	atomic_bool serving;
	atomic_bool interrupted;

	pthread_mutex_t lock;
	struct wharf_queue_owner_info info;
	uint64_t now;
	uint64_t real_ns;
	bool draining;
	struct heap alarms;
	struct store store;
	struct memory memory;

	uint64_t last_id;
	struct fifo **fifos; /* By id. */
	size_t fifo_room;
	struct table fifos_by_name;
	struct list marked_fifos;
	struct list starved; /* Queues that wait for the budget. */
	struct table wishes; /* Attaches that wait, by name. */

	struct list sessions; /* With those that have ended, until their completions are in. */
	struct table sessions_by_id;
	struct list marked_sessions;

	struct table receipts;
	struct list kept_receipts;
	uint32_t kept_count;
	struct alarm forgetting;

	struct owner_report report;
};

/* One that rings early is set again, so that a deadline which moves back costs nothing. */
static inline void
wf_alarm_no_later(struct wharf_queue_owner *owner, struct alarm *alarm, uint64_t at)
{
	if (wf_heap_has(&alarm->link) && alarm->link.key <= at)
		return;
	wf_heap_remove(&owner->alarms, &alarm->link);
	wf_heap_insert(&owner->alarms, &alarm->link, at);
}

static inline void
wf_fifo_mark(struct fifo *fifo)
{
	wf_list_join(&fifo->owner->marked_fifos, &fifo->marked_link);
}

static inline void
wf_session_mark(struct session *session)
{
	wf_list_join(&session->owner->marked_sessions, &session->marked_link);
}

/* So a client that does not listen cannot pile answers up, nor one letter hold the others up. */
static inline bool
wf_session_may_ask(const struct session *session)
{
	return session->mail.bytes < (session->resting ? 1 : SESSION_BACKLOG) && !session->failed;
}

static inline bool
wf_handle_is_dead(const struct handle *handle)
{
	return handle->fifo == NULL || handle->fifo->destroyed;
}

static inline enum side
wf_job_side(const struct job *job)
{
	return job->kind == ASK_ENQUEUE ? PRODUCING : CONSUMING;
}

/* round.c */

void wf_round_begin(struct wharf_queue_owner *owner);
void wf_round_take(struct wharf_queue_owner *owner, const struct wharf_completion *completion);
/* Returns whether there was anything to do. */
bool wf_round_end(struct wharf_queue_owner *owner);

/* session.c */

void wf_sessions_admit(struct wharf_queue_owner *owner, unsigned int door);
/* Each may end the session, but frees it no sooner than wf_session_attend() does. */
void wf_session_hear(struct wharf_queue_owner *owner, uint32_t id);
void wf_session_take(const struct wharf_completion *completion);
void wf_session_end(struct session *session);
/* Posts what a marked session has. */
void wf_session_attend(struct session *session);
void wf_session_free(struct session *session);

/* Room for the record's body, or NULL if the client will never hear it. */
static inline void *
wf_session_tell(struct session *session, enum letter_tell kind, uint16_t subject,
		enum letter_result result, uint8_t flags, size_t size)
{
	struct letter_answer *answer;

	if (session->mail.endpoint == NULL || session->failed)
		return NULL;
	wf_session_mark(session);
	answer = wf_mail_write(&session->mail, sizeof(*answer) + size);
	if (answer == NULL) {
		session->failed = true;
		return NULL;
	}
	*answer = (struct letter_answer){
		.record = {le16(sizeof(*answer) + size), kind, flags},
		.subject = le16(subject),
		.result = le16(result),
	};
	return answer + 1;
}

static inline void *
wf_session_answer(struct session *session, uint16_t slot, enum letter_result result, size_t size)
{
	return wf_session_tell(session, TELL_ANSWER, slot, result, 0, size);
}

/* request.c: carries them out while it may ask, and leaves the rest. False at a malformed one. */
bool wf_requests_read(struct session *session, struct reader *records);

/* handle.c */

void wf_handle_attach(struct session *session, const struct letter_request *request,
		      const struct letter_attach *attach, const char *name);
void wf_handle_detach(struct handle *handle);
void wf_handles_detach(struct session *session);
void wf_handle_unuse(struct handle *handle);
/* Answers the attaches that were waiting for its name. */
void wf_wishes_grant(struct fifo *fifo);
void wf_wishes_refuse(struct wharf_queue_owner *owner, enum letter_result result);
void wf_wish_free(struct job *job);

/* queue.c */

uint64_t wf_fifo_hash(const struct wharf_queue_owner *owner, const char *name);
struct fifo *wf_fifo_find(const struct wharf_queue_owner *owner, const char *name);
enum letter_result wf_fifo_create(struct wharf_queue_owner *owner, const char *name,
				  const struct letter_terms *terms);
void wf_fifo_set_mode(struct fifo *fifo, const struct letter_mode *mode);
void wf_fifo_reset(struct fifo *fifo, enum letter_result result);
void wf_fifo_destroy(struct fifo *fifo);
void wf_fifo_drain(struct fifo *fifo);
void wf_fifo_lose_handle(struct fifo *fifo, struct handle *handle);
void wf_fifos_list(struct session *session, uint16_t slot, uint64_t after);

/* job.c */

/* NULL if there is no memory, and the client has then been told. */
struct job *wf_job_create(struct session *session, struct handle *handle,
			  const struct letter_request *request, uint64_t timeout_us);
void wf_job_free(struct job *job);
void wf_job_start_timeout(struct job *job);
/* Puts an enqueue, a dequeue or a peek in its lane, and takes it as far as it can go. */
void wf_job_begin(struct job *job);
/* It has what it waited for. */
void wf_job_proceed(struct job *job);
/* Its move has no chunk in flight, and is whole unless the job has failed. */
void wf_job_moved(struct job *job);
/* Answers a peek, or a dequeue that has too little room, with an entry that stays. */
void wf_job_describe(struct job *job, const struct entry *entry, bool redelivered);
/* Fails it, and those that are chained to it. */
void wf_job_fail(struct job *job, enum letter_result result);
/* Fails those of the lane that are waiting, or all. */
void wf_lane_abort(struct lane *lane, enum letter_result result, bool all);

/* fifo.c */

/* Whether such an entry could go in now, if nobody were waiting. */
bool wf_fifo_has_room(struct fifo *fifo, uint64_t length, uint16_t context_length);
/* Lets one side's waiters go on, in order, while they can. Returns whether any did. */
bool wf_fifo_serve(struct fifo *fifo, enum side side);
/* Both sides, until neither can. Settling also tells its events. */
void wf_fifo_serve_all(struct fifo *fifo);
void wf_fifo_settle(struct fifo *fifo);
/* Stores a small entry at once, with no job. False, with nothing done, if it might have to wait. */
bool wf_fifo_put(struct handle *handle, const void *context, uint16_t context_length,
		 const void *bytes, uint64_t length);
/* For an entry that has its room: it is whole, or never will be. */
void wf_fifo_store(struct fifo *fifo, struct entry *entry);
void wf_fifo_abandon(struct fifo *fifo, struct entry *entry);
/* Drops the entries that are ready. */
void wf_fifo_clear(struct fifo *fifo);

enum claim_end {
	CLAIM_COMMITTED,
	CLAIM_RETURNED,
	CLAIM_DISCARDED,
};

/* A claim has a number from when its entry has reached the consumer. */
uint64_t wf_claim_grant(struct handle *handle, struct claim *claim);
void wf_claim_end(struct claim *claim, enum claim_end end);
void wf_claims_end(struct handle *handle, enum claim_end end);
/* For one that has none. */
void wf_fifo_unclaim(struct fifo *fifo, struct claim *claim, enum claim_end end);

/* move.c */

struct move *wf_move_create(struct job *job, const struct letter_place *places, unsigned int count);
void wf_move_start(struct move *move);
/* Posts no more. Returns whether nothing is in flight. */
bool wf_move_stop(struct move *move);
void wf_move_free(struct move *move);
void wf_moves_post(struct session *session);
void wf_chunk_take(const struct wharf_completion *completion);

/* event.c */

void wf_subscription_set(struct subscription *subscription, enum wharf_queue_subscription kind);
/* Arms it, if it is of that kind. */
void wf_subscription_arm(struct subscription *subscription, enum wharf_queue_subscription kind);
void wf_subscriptions_end(struct handle *handle, enum letter_result result);
void wf_events_tell(struct fifo *fifo);

/* report.c */

void wf_owner_report_open(struct wharf_queue_owner *owner);
/* Something has happened. Returns whether that has set `due_at`. */
bool wf_owner_report_soon(struct wharf_queue_owner *owner);
void wf_owner_report_write(struct wharf_queue_owner *owner);

/* receipts.c */

/* Ends the client's earlier session, if it has one. */
enum letter_result wf_receipts_fence(struct wharf_queue_owner *owner,
				     const struct letter_call *call, uint32_t policy);
bool wf_receipts_open(struct session *session, const struct letter_call *call);
void wf_receipts_close(struct session *session, bool keep);
void wf_receipts_free_all(struct wharf_queue_owner *owner);
/* Where it is noted whether the ticket's enqueue was stored. NULL if that is forgotten. */
uint16_t *wf_receipt_of(const struct session *session, const struct letter_ticket *ticket);

#endif
