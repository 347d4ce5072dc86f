/*
 * Where receives wait for messages, and messages for receives. No receive that is posted
 * matches a message that is held. Both are indexed by tag, and by source and tag.
 */
#ifndef WHARF_CORE_OPERATION_RECEIVE_QUEUE_H
#define WHARF_CORE_OPERATION_RECEIVE_QUEUE_H

#include "core/flow/credit.h"
#include "core/request.h"

/* The source of a receive that takes any. */
#define SOURCE_ANY 0

/* Receives in the order of their posting, linked by `next`. */
struct chain {
	struct request *first;
	struct request **last;
};

/* Arrays of two are indexed by whether they are tagged. */
struct receive_queue {
	struct chain untagged; /* From anyone. A plain one is older than any that is directed. */
	struct chain fresh; /* Tagged ones that are in no line yet, and younger than any that is. */
	uint32_t waiting;   /* Receives of every sort. */
	uint32_t watermark;
	struct wharf_endpoint *owner;
	struct list held[2];   /* Oldest first. */
	struct table lines[2]; /* Of the other receives. */
	struct list indexed;   /* All of those. */
	struct list masks;     /* Each `ignore` that a tagged one has, other than 0. */
	uint64_t last_receive;

	struct credit_pool credit;
	uint64_t held_bytes;
	uint64_t held_count;
	uint64_t hold_limit;
	bool retries;
	uint64_t patience_ns; /* If it retries. */
	struct table held_by_tag;
	/* The narrowest mask that a receive has had, or 0. MPI has the same on nearly all. */
	uint64_t usual_ignore;
	struct table claims;
	struct list claimed;
	uint64_t last_claim;
};

/* Under any source and under its own, with its whole tag and then with the usual mask. */
#define HELD_LINES 4

/* A message that came before its receive. */
struct held {
	struct list link;      /* On its queue, once all of it is here. */
	struct list flow_link; /* Or among its endpoint's leftovers. */
	struct receive_queue *queue;
	struct flow *flow; /* NULL once the flow has ended, or has left its endpoint. */
	struct account *account;
	wharf_peer_t peer;
	uint64_t source;
	uint64_t number;
	uint64_t expires_at;
	struct envelope envelope;
	struct table_link by_number; /* If it is bodiless. */
	struct table_link by_claim;
	bool bodiless; /* The bytes are still with the sender. */
	bool claimed;
	/* HELD_LINES if it is tagged. The bytes follow. */
	struct line_link lines[];
};

static inline bool
wf_envelope_is_tagged(const struct envelope *envelope)
{
	return envelope->flags & WHARF_COMPLETION_TAGGED;
}

static inline uint8_t *
wf_held_bytes(struct held *held)
{
	return (uint8_t *)&held->lines[wf_envelope_is_tagged(&held->envelope) ? HELD_LINES : 0];
}

/* Keeps the lines of one source apart by their masks. */
static inline uint64_t
wf_source_under(const struct table *lines, uint64_t source, uint64_t ignore)
{
	return ignore == 0 ? source : source ^ wf_mix(ignore ^ lines->seed);
}

/* Whether a receive or peek that is not plain, and is tagged if the message is, takes a message. */
static inline bool
wf_receive_wants(const struct request *receive, uint64_t source, uint64_t tag)
{
	return (receive->work.source == SOURCE_ANY || receive->work.source == source) &&
	       (((receive->work.match.tag ^ tag) & ~receive->work.match.ignore) == 0 ||
		!(receive->work.flags & WHARF_TAGGED));
}

/* `last` is the `next` of the last of them, which is NULL. */
static inline void
wf_chain_append(struct chain *chain, struct request *first, struct request **last)
{
	*chain->last = first;
	chain->last = last;
}

/* Drops all that are before `first`, which may be NULL. */
static inline void
wf_chain_advance(struct chain *chain, struct request *first)
{
	chain->first = first;
	if (first == NULL)
		chain->last = &chain->first;
}

/* posted.c */

void wf_queue_init(struct receive_queue *queue, struct wharf_endpoint *owner);
void wf_queue_free(struct receive_queue *queue);
/* False if there is no memory to watch its peer. */
bool wf_posted_add(struct receive_queue *queue, struct request *receive);
/* The oldest receive that matches, or NULL. It stays posted. */
struct request *wf_posted_find(struct receive_queue *queue, uint64_t source,
			       const struct envelope *envelope);
void wf_posted_remove(struct receive_queue *queue, struct request *receive);
/* For a directed one. It goes to the back of its new line. */
void wf_posted_set_source(struct receive_queue *queue, struct request *receive, uint64_t source);
/* Takes a posted receive off its queue, and fails it. */
void wf_posted_fail(struct request *receive, enum wharf_status status);
/* False if no posted receive has that context. */
bool wf_posted_cancel(struct receive_queue *queue, const void *context);
void wf_posted_flush(struct receive_queue *queue);
void wf_posted_sound_watermark(struct receive_queue *queue);

static inline void
wf_posted_check_watermark(struct receive_queue *queue)
{
	if (unlikely(queue->waiting < queue->watermark))
		wf_posted_sound_watermark(queue);
}

/* held.c */

/* With room for its bytes, if those are `coming` and may be kept. NULL if there is no memory. */
struct held *wf_held_create(struct flow *flow, uint64_t number, const struct envelope *envelope,
			    bool coming);
/* Lets receives find it. */
void wf_held_shelve(struct held *held);
/* The oldest message that a receive or a peek matches, or NULL. */
struct held *wf_held_find(struct receive_queue *queue, const struct request *receive);
/* Messages from `former` are from that peer now, at the address that it has now. */
void wf_held_reassign(struct receive_queue *queue, wharf_peer_t former, const struct peer *peer);
uint64_t wf_held_claim(struct held *held);
struct held *wf_held_find_claim(const struct receive_queue *queue, uint64_t claim);
void wf_held_drop(struct held *held);
/* Drops it, and if its sender is still waiting, answers with this result. */
void wf_held_dismiss(struct held *held, enum wire_result result);
/* Its sender has given up a message whose bytes it still had. */
void wf_held_withdraw(struct flow *flow, uint64_t number);
/* The flow is leaving. Whole messages stay, since their senders were told that they had come. */
void wf_held_orphan(struct flow *flow);
/* Those that stayed of its connection, before it can have another. */
void wf_held_drop_leftovers(struct wharf_endpoint *endpoint);
/* Refuses those that have run out of retries. Returns when the next will. */
uint64_t wf_held_expire(struct receive_queue *queue, uint64_t now);
void wf_held_flush(struct receive_queue *queue);

#endif
