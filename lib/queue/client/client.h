/*
 * A client of queues. One lock guards all of it, and is let go only to sleep.
 *
 *   client.c   Opening and closing
 *   line.c     The connection, which is made on demand
 *   call.c     Requests' slots, from the record that asks to the completion
 *   entries.c  Enqueues, dequeues and claims
 *   buffers.c  A request's memory, and opening it to the owner
 *   life.c     Every other request
 *   answer.c   Reading the owner's records
 *   errand.c   Waiting for one's own requests
 *   wait.c     Polling, blocking and the descriptor
 */
#ifndef WHARF_QUEUE_CLIENT_CLIENT_H
#define WHARF_QUEUE_CLIENT_CLIENT_H

#include <pthread.h>
#include <stdatomic.h>

#include "base/clock.h"
#include "queue/mail.h"

struct buffers {
	struct iovec one;
	struct iovec *pieces; /* `one`, the caller's, or a copy. */
	uint32_t count;
	bool is_copy;
	uint64_t length;
	struct rte_mbuf *mbuf;
	struct exposure *exposure; /* NULL unless the owner may touch them. */
};

/* On the list of what a poll takes: the end of a request, or an event. */
struct notice {
	struct list link;
	struct wharf_queue_completion completion;
};

/* A thread that is blocked on its own requests. */
struct waiter {
	unsigned int pending;
};

struct call {
	struct notice notice; /* Its link is on the free list, or `flying`, before that. */
	struct waiter *waiter;
	struct wharf_queue_completion *result; /* The waiter's. */
	struct question *question;	       /* NULL for an entry's. */
	struct buffers buffers;
	void *entry_context;
	uint64_t position; /* Among the client's records. */
	uint64_t moved;
	uint32_t flags;
	uint32_t carried; /* Bytes, of the client's window. */
	uint16_t slot;
	uint16_t serial;
	uint8_t kind;
	bool flying;
	int cancelled_as; /* 0, or the error to give if the owner cancels it. */
};

/* A request that is not for an entry. */
struct question {
	enum letter_ask kind;
	struct wharf_queue *queue; /* Or NULL. */
	const void *body;
	size_t size;
	const char *name; /* Follows the body, or NULL. */
	/* Room for the answer's body, which has at least `least` bytes. `room` becomes its size. */
	void *reply;
	size_t least;
	size_t room;
};

/* Of a handle's enqueues, or its dequeues and peeks. The owner's own ends with the connection. */
struct chain {
	const struct call *last; /* Until it ends. */
	bool broken;
};

struct wharf_queue {
	struct wharf_queue_client *client;
	void *context;
	uint64_t id;
	uint32_t epoch; /* Of the line on which the owner knows it. */
	uint16_t index;
	uint32_t calls;	       /* In flight. */
	uint64_t committed_at; /* The position of its last commit on this line. */
	bool doubtful;	       /* A commit may have been lost. */
	bool leaving;	       /* Nobody is to hear of it any more. */
	bool has_secret;
	bool subscribed[EVENTS];
	struct chain chains[2];
	struct notice events[EVENTS];
	uint8_t secret[SECRET_SIZE];
	char name[];
};

struct line {
	struct mail mail;
	struct list link;
	bool connected;
	bool redialled;
	bool failed; /* For want of memory. It ends before the lock is let go. */
	bool urgent; /* It has unsent records that somebody is waiting on. */
	uint8_t nonce[NONCE_SIZE];
};

struct wharf_queue_client {
	struct wharf_loop *loop;
	struct wharf_cq *cq;
	wharf_peer_t door;
	void *context;
	uint32_t policy;
	uint32_t depth;
	uint64_t identity;
	atomic_uint interrupts;

	pthread_mutex_t lock;
	struct line *line;  /* NULL while there is none. */
	struct list lines;  /* With those that have ended, until their completions are in. */
	uint32_t epoch;	    /* Of the last line. */
	uint64_t written;   /* Records. */
	uint64_t confirmed; /* The owner has had so many. */
	uint32_t window_used;

	struct call *calls;
	uint32_t used;
	uint32_t untouched;  /* The calls from here on. */
	uint32_t waited_for; /* Calls that will free themselves. */
	struct list free;
	struct list flying;
	struct list ready;

	struct wharf_queue **queues; /* By index. */
	uint32_t queue_room;
	uint32_t first_gap; /* No index below it is free. */

	/* See wait.c. */
	pthread_cond_t stirred;
	uint64_t read_at;
	unsigned int followers;
	bool has_leader;
	bool changed;
	unsigned int interrupts_answered;
	struct wharf_set *set;
	struct wharf_counter *bell;
	bool armed;
};

static inline uint64_t
wf_client_claim(const struct wharf_queue_client *client, uint64_t number)
{
	return (uint64_t)client->epoch << CLAIM_BITS | number;
}

/* Either way. Another client's then names nothing, and none is 0, as no slot has that bit. */
static inline uint64_t
wf_client_ticket(const struct wharf_queue_client *client, uint64_t ticket)
{
	return ticket ^ (client->identity | 0x8000);
}

static inline struct chain *
wf_chain_of(const struct wharf_queue_completion *completion)
{
	return &completion->queue->chains[completion->op != WHARF_QUEUE_OP_ENQUEUE];
}

static inline bool
wf_queue_is_known(const struct wharf_queue *queue)
{
	return queue->client->line != NULL && queue->epoch == queue->client->epoch;
}

/* line.c */

/* How many may be in flight: one for each request, and some for notes. */
static inline uint32_t
wf_line_letters(const struct wharf_queue_client *client)
{
	return client->depth + 32;
}

/* Makes sure that there is a line, though it may still be being called, and the handle is on it. */
int wf_line_need(struct wharf_queue_client *client, struct wharf_queue *queue);
/* Room for a record's body, or NULL if there is no memory. There must be a line. */
static inline void *
wf_line_write(struct wharf_queue_client *client, enum letter_ask kind, uint8_t flags,
	      const struct call *call, const struct wharf_queue *queue, size_t size)
{
	struct letter_request *request =
		wf_mail_write(&client->line->mail, sizeof(*request) + size);

	if (request == NULL)
		return NULL;
	*request = (struct letter_request){
		.record = {le16(sizeof(*request) + size), kind, flags},
		.slot = call != NULL ? le16(call->slot) : 0,
		.serial = call != NULL ? le16(call->serial) : 0,
		.handle = queue != NULL ? le16(queue->index) : 0,
	};
	client->written++;
	client->line->urgent |= kind != ASK_COMMIT;
	return request + 1;
}

/* A note that cannot be written ends the line, which is the one way to undo what it was for. */
void wf_line_note(struct wharf_queue_client *client, enum letter_ask kind, const struct call *call,
		  const struct wharf_queue *queue, const void *body, size_t size);
/* The same for a claim. */
void wf_line_end_claim(struct wharf_queue *queue, enum letter_ask kind, uint64_t claim);
void wf_line_prove(const struct wharf_queue *queue, struct letter_attach *attach);
void wf_line_send(struct wharf_queue_client *client);
void wf_line_take(struct wharf_queue_client *client, const struct wharf_completion *completion);
/* Ends the line, and all that is in flight with `how`. */
void wf_line_end(struct wharf_queue_client *client, struct wharf_queue_completion how);
void wf_lines_free(struct wharf_queue_client *client);

/* call.c */

/* NULL if `depth` are in use, but there is one more for `parting`. Its completion is zero. */
static inline struct call *
wf_call_take(struct wharf_queue_client *client, bool parting)
{
	struct call *call;

	if (client->used >= client->depth + parting)
		return NULL;
	client->used++;
	if (!wf_list_empty(&client->free)) {
		call = LIST_FRONT(&client->free, struct call, notice.link);
		wf_list_remove(&call->notice.link);
	} else {
		call = &client->calls[client->untouched];
		call->slot = (uint16_t)client->untouched++;
		wf_list_init(&call->notice.link);
	}
	call->notice.completion = (struct wharf_queue_completion){0};
	call->waiter = NULL;
	call->question = NULL;
	call->flags = 0;
	call->carried = 0;
	call->moved = 0;
	call->cancelled_as = 0;
	return call;
}

int wf_fail_no_call(void);
/* The last to be freed is the next to be used, which keeps both sides' slots in the cache. */
static inline void
wf_call_give_back(struct wharf_queue_client *client, struct call *call)
{
	wf_list_insert_before(client->free.next, &call->notice.link);
	client->used--;
	client->changed = true;
}

/* Writes its record, after which it is in flight. NULL if there is no memory. */
static inline void *
wf_call_write(struct wharf_queue_client *client, struct call *call, uint8_t flags, size_t size)
{
	struct wharf_queue *queue = call->notice.completion.queue;
	uint16_t serial = call->serial;
	void *body;

	call->serial = serial == UINT16_MAX ? 1 : serial + 1;
	body = wf_line_write(client, call->kind, flags, call, queue, size);
	if (body == NULL) {
		call->serial = serial;
		return NULL;
	}
	call->position = client->written;
	call->flying = true;
	wf_list_insert_before(&client->flying, &call->notice.link);
	if (queue != NULL)
		queue->calls++;
	return body;
}

/* Its completion is filled in. */
void wf_call_finish(struct wharf_queue_client *client, struct call *call);
void wf_call_fail(struct wharf_queue_client *client, struct call *call,
		  const struct wharf_queue_completion *how);
/* The program is being given this completion, of a request that had these flags. */
static inline void
wf_call_deliver(struct wharf_queue_completion *completion, uint32_t flags)
{
	if (completion->op == WHARF_QUEUE_OP_DEQUEUE && completion->error == 0 &&
	    !(flags & WHARF_QUEUE_CLAIM)) {
		wf_line_end_claim(completion->queue, ASK_COMMIT, completion->claim);
		completion->claim = 0;
	}
}

/* Those of a waiter, or else the posted ones of a handle that have a context. Returns how many. */
int wf_calls_cancel(struct wharf_queue_client *client, const struct waiter *waiter,
		    const struct wharf_queue *queue, const void *context);
void wf_notice_post(struct wharf_queue_client *client, struct notice *notice);

/* buffers.c */

/* They point into the request's list until wf_buffers_keep(). */
int wf_buffers_read(struct buffers *buffers, const struct wharf_queue_request *request);
int wf_buffers_keep(struct buffers *buffers);
/* Registers them. Returns how many places describe them, and `*listed` if one holds the rest. */
int wf_buffers_expose(struct buffers *buffers, const struct wharf_queue_client *client,
		      uint32_t access, const struct letter_place **places, bool *listed);
void wf_buffers_gather(const struct buffers *buffers, uint8_t *to);
void wf_buffers_scatter(const struct buffers *buffers, const uint8_t *from, size_t length);
/* So many bytes have been dequeued into them. */
void wf_buffers_filled(const struct buffers *buffers, uint64_t length);
void wf_buffers_release(struct buffers *buffers);

static inline void
wf_buffers_free(struct buffers *buffers)
{
	if (buffers->exposure != NULL || buffers->is_copy)
		wf_buffers_release(buffers);
}

/* life.c */

/* Waits for the answer, until `deadline` at most. The caller has the lock. */
int wf_question_ask(struct wharf_queue_client *client, struct question *question,
		    uint64_t deadline);
/* Frees a handle. Returns whether a commit of its may have been lost. */
bool wf_client_forget(struct wharf_queue *queue);
int wf_fail_doubtful(void);

/* answer.c */

/* False if one is malformed. */
bool wf_answers_read(struct wharf_queue_client *client, struct reader records);
void wf_event_post(struct wharf_queue *queue, enum letter_event event,
		   struct wharf_queue_completion how);

/* wait.c */

void wf_client_lock(struct wharf_queue_client *client);
/* Sends what has been written, and wakes whoever has something to see. */
void wf_client_unlock(struct wharf_queue_client *client);
/* Lets the lock go until something may have changed, or the deadline, which may be NEVER. */
void wf_client_doze(struct wharf_queue_client *client, uint64_t deadline);
uint64_t wf_client_deadline(const struct wharf_queue_client *client, uint64_t timeout_us);
bool wf_client_is_past(const struct wharf_queue_client *client, uint64_t deadline);
/* Is -EINTR. */
int wf_client_answer_interrupt(struct wharf_queue_client *client);
/* Sleeps until the deadline. -EINTR: it was interrupted. */
int wf_client_pause(struct wharf_queue_client *client, uint64_t deadline);

/* errand.c */

struct errand {
	/* Returns 0 once the call is in flight or has finished. */
	int (*start)(struct wharf_queue_client *client, struct call *call, void *subjects,
		     unsigned int index);
	void *subjects;
	struct wharf_queue_completion *completions;
	unsigned int count;
	unsigned int started;
	bool parting;	   /* A detach or a close, which is never cancelled. */
	uint64_t deadline; /* The line is ended then. */
};

/* Returns the first error. The caller has the lock. */
int wf_errand_run(struct wharf_queue_client *client, struct errand *errand);

#endif
