/* A request, from post to completion. */
#ifndef WHARF_CORE_REQUEST_H
#define WHARF_CORE_REQUEST_H

#include <stdbool.h>

#include <wharf/cq.h>
#include <wharf/request.h>

#include "base/lines.h"
#include "core/buffer.h"
#include "transport/wire.h"

/* Beside enum wharf_op: the library's own requests, which have no completion. */
#define OP_CONTROL 128

/* Beside the public flags. */
#define WORK_OWNS_BUFFER (1u << 31)
#define WORK_UNPOSTED	 (1u << 30) /* It stands for a completion that has no slot. */
#define WORK_DATAGRAM	 (1u << 29)
#define WORK_DIRECT	 (1u << 28) /* It has started, under a lease. */
#define WORK_INDEXED	 (1u << 27) /* A posted receive that stands in a line. */
#define WORK_STORED	 (1u << 26) /* Its buffer is a block of the loop's store. */
#define WORK_HOPEFUL	 (1u << 25) /* A long send that goes without being pulled. */

#define LIGHT_SEND_FLAGS    (WHARF_TAGGED | WHARF_IMMEDIATE | WHARF_INLINE | WHARF_UNSIGNALLED)
#define LIGHT_RECEIVE_FLAGS WHARF_TAGGED

/* How much of a request is set. Anything unusual that happens to one makes it special. */
enum sort {
	/* A send, receive, write or read with one buffer and no flags. */
	SORT_PLAIN,
	/* The same but for the flags above, which it has some of. */
	SORT_LIGHT,
	SORT_SPECIAL,
};

struct operands {
	union {
		uint8_t here[16];
		uint8_t *elsewhere;
	};
	uint32_t size;
	uint8_t op;
	uint8_t type;
};

/* A request that has been checked, and owns its copies. This crosses the submission ring. */
struct work {
	struct wharf_endpoint *endpoint;
	void *context;
	wharf_peer_t peer;
	struct buffer buffer;
	uint8_t op;
	uint8_t sort;
	uint16_t follows; /* As on the wire. */
	uint32_t range_count;
	union {
		struct wharf_remote remote;
		struct {
			struct wire_range *ranges;
			struct wire_stride
				stride; /* With WHARF_REMOTE_STRIDED, of the one range. */
		};
		/* Of a receive that is not plain. */
		struct {
			uint64_t source;	/* See wf_source_of(). */
			struct list watch_link; /* On the peer that it is directed at. */
		};
	};

	/* Not set if it is plain. A light one has only those that its operation uses. */
	uint32_t flags;
	uint16_t hint;
	uint16_t doom; /* The status with which it will fail when its turn comes. */
	uint64_t value;
	union {
		struct wharf_match match;
		struct wharf_remote notify;
		struct operands operands;
	};

	uint64_t *word; /* Set only if it is special. */
};

/* What a receiver is told of a message, or of a write with an immediate. */
struct envelope {
	uint64_t length;
	uint64_t tag; /* Or the key that it revoked. */
	uint64_t immediate;
	uint32_t endpoint;
	uint16_t flags; /* WHARF_COMPLETION_* */
	bool ordered;
};

struct ending {
	uint8_t status;
	uint8_t cause;
	uint8_t effect;
};

/* The part of a stream that is being sent: in frames, or as a loan. See offload/offload.h. */
struct leg {
	uint64_t end;
	struct loan *loan;
};

struct request {
	/* Among the free, the posted receives, or a run that is being started. */
	struct request *next;
	struct work work;

	/* The rest is set only if it is special, or by a list or line that it joins. */
	struct flow *flow;
	uint64_t number; /* On its flow. For a posted receive, in its queue. */
	struct list link;
	struct list second_link; /* On its prerequisite, or on the flow that pays for it. */
	/* The bytes that have come, for a read or a pull that takes several packets. */
	struct ranges *got;
	struct envelope envelope;
	struct ending ending;
	bool ended;		/* It only waits for its place in the order of completions. */
	uint32_t slices;	/* Of a multi-receive, that have not ended. */
	struct request *parent; /* Of such a slice. */
	union {
		struct list dependents;
		struct line_link line;
		struct table_link pull_link;
	};
	struct account *account; /* That pays for a completion that has no slot. */

	struct leg leg;	      /* Of any request, while it is partly sent. */
	uint64_t fresh_loans; /* With `got`: see wf_fetch(). */
	uint64_t padding;
};

/* With an even number, the first lines of a pool's requests would crowd into few cache sets. */
_Static_assert(sizeof(struct request) == 5 * 64, "an odd number of cache lines");
_Static_assert(offsetof(struct request, work.word) == 2 * 64, "a light request uses two lines");

/* The lines that a light request uses. It may be any address at all. */
static inline void
wf_request_prefetch(uintptr_t request)
{
	/* NOLINTBEGIN(performance-no-int-to-ptr): nothing is read. */
	__builtin_prefetch((const void *)request);
	__builtin_prefetch((const void *)(request + RTE_CACHE_LINE_SIZE));
	/* NOLINTEND(performance-no-int-to-ptr) */
}

enum side {
	SIDE_SEND,
	SIDE_RECEIVE,
	SIDES,
};

static inline enum side
wf_side(uint32_t op)
{
	return op == WHARF_OP_RECEIVE || op == WHARF_OP_PEEK || op == WHARF_OP_WRITTEN ?
		       SIDE_RECEIVE :
		       SIDE_SEND;
}

static inline uint32_t
wf_work_flags(const struct work *work)
{
	return work->sort == SORT_PLAIN ? 0 : work->flags;
}

static inline bool
wf_work_is_special(const struct work *work)
{
	return unlikely(work->sort == SORT_SPECIAL);
}

static inline const uint8_t *
wf_operands_of(const struct work *work)
{
	const struct operands *operands = &work->operands;

	return operands->size <= sizeof(operands->here) ? operands->here : operands->elsewhere;
}

/* Whether it is done when bytes have come back, rather than with its outcome. */
static inline bool
wf_work_fetches(const struct work *work)
{
	return (work->op == WHARF_OP_READ && work->buffer.length > 0) ||
	       work->op == WHARF_OP_RESOLVE ||
	       (work->op == WHARF_OP_ATOMIC &&
		(work->buffer.base != NULL || work->buffer.pieces != NULL));
}

/* Whether a special request that has ended makes a completion. */
static inline bool
wf_request_is_signalled(const struct request *request)
{
	return (request->work.flags & (WHARF_UNSIGNALLED | WHARF_MULTI)) != WHARF_UNSIGNALLED ||
	       request->ending.status != WHARF_STATUS_OK;
}

/* Whether it makes a completion at the peer, which takes credit. */
static inline bool
wf_work_is_message(const struct work *work)
{
	if (!wf_work_is_special(work))
		return work->op == WHARF_OP_SEND;
	return (work->op == WHARF_OP_SEND || (work->flags & WHARF_IMMEDIATE)) &&
	       !(work->flags & WORK_DATAGRAM);
}

static inline struct wire_place
wf_wire_place(const struct wharf_remote *remote)
{
	return (struct wire_place){le64(remote->key), le64(remote->token), le64(remote->offset)};
}

#define ENDED_WELL ((struct ending){0})

/* `touched`: some of it may have taken effect. */
static inline struct ending
wf_failure(enum wharf_status status, bool touched)
{
	return (struct ending){.status = status,
			       .effect = touched ? WHARF_EFFECT_UNKNOWN : WHARF_EFFECT_NONE};
}

/* Copies what is set of one that is not special. */
static inline void
wf_work_copy(struct work *to, const struct work *from)
{
	if (from->sort == SORT_LIGHT) {
		memcpy(to, from, offsetof(struct work, word));
		return;
	}
	memcpy(to, from, offsetof(struct work, remote));
	if (from->op > WHARF_OP_RECEIVE)
		to->remote = from->remote;
}

void wf_work_free(const struct work *work);

/* Sets up the rest of a request whose work is special. */
void wf_request_init(struct request *request);
/* Makes any request special, and returns it. */
struct request *wf_request_promote(struct request *request);
/* Makes a special request, for an operation that has no post, in memory of the caller's. */
void wf_request_make(struct request *request, struct wharf_endpoint *endpoint, uint8_t op,
		     uint32_t flags);
/* The same from the loop's store, with an empty buffer. NULL if there is no memory. */
struct request *wf_request_create(struct wharf_endpoint *endpoint, uint8_t op, uint32_t flags);
void wf_request_destroy(struct request *request);

/* Puts it in a list that is in order of number. */
void wf_request_enlist(struct list *list, struct request *request);

/* It is on no list but its second. Gives it its completion, now or when there is a slot. */
void wf_request_end(struct request *request, struct ending ending);
/* For a request that has ended and has its slot. */
void wf_request_report(struct request *request);
/* Ends it as unhandled, with a completion that goes to no queue. */
struct wharf_completion wf_request_hand_back(struct request *request);

#endif
