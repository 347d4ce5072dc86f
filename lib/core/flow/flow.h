/*
 * A flow is everything between one endpoint here and one there, in both directions.
 * It belongs to its circuit and outlives its endpoint, so that numbering goes on
 * when an endpoint is closed and another takes its id.
 *
 *   route.c     our requests, from the post to the window
 *   outbound.c  numbering them, and writing them
 *   outcome.c   how they leave the window
 *   order.c     what their flags make them wait for
 *   inbound.c   the peer's requests: order and duplicates. ../operation has what they do.
 *   head.c      reading one
 *   arrival.c   one that takes several frames
 *   park.c      frames that came too early
 *   delivery.c  the order of completions at the receiver
 *   source.c    bytes that the peer asked for, by a read or a pull
 *   sink.c      bytes that we asked for
 *   access.c    checked access to regions
 *   credit.c    how many messages may be sent
 *   conceal.c   proofs in place of our tokens
 *   compose.c   turning the backlog, and flows' new work, into frames
 *   bulk.c      the short way for the middle of a long transfer
 *   express.c   the short way for a message and its reply
 */
#ifndef WHARF_CORE_FLOW_FLOW_H
#define WHARF_CORE_FLOW_FLOW_H

#include "core/circuit/circuit.h"
#include "core/endpoint.h"
#include "core/flow/access.h"
#include "core/flow/compose.h"
#include "core/flow/head.h"

/* What became of a frame, from best to worst. */
enum verdict {
	FRAME_TAKEN,
	FRAME_EARLY,   /* It goes no further than inbound.c, which parks it or has no room. */
	FRAME_NO_ROOM, /* Its packet goes unacknowledged, so it will come again. */
	FRAME_MALFORMED,
};

/* What a flow's next request may have to wait for, if its device moves bytes. */
#define OFFLOAD_LEASED 0x01
#define OFFLOAD_LENT   0x02 /* It is waiting for a loan to be repaid. */
/* A request was given up and may yet land: one that went as a frame, or a direct one. */
#define OFFLOAD_DOUBTFUL  0x04
#define OFFLOAD_UNSETTLED 0x08

struct outbound {
	/* Of struct request *, from number `base` on. NULL once it has left the window. */
	struct deque window;
	uint64_t base;
	uint64_t next;	 /* The first that is not wholly sent. */
	uint64_t offset; /* How much of its stream is. */
	struct credit_out credit;
	bool paused;   /* Its endpoint is suspended. */
	bool draining; /* And is waiting for this flow. */
	bool has_token;
	bool hopes;	    /* Its last long message found a receive waiting. */
	uint8_t protection; /* That of the peer that it was last found for. */
	uint8_t offload;
	uint8_t direct_count; /* Direct requests that have not ended. */
	uint16_t unfenced;    /* Reads and atomics that have started and not ended. */
	uint32_t offered;     /* The latest message that went as an offer. */
	/* By number: messages to be pulled, direct requests, and completions that wait for them. */
	struct list late;
	uint64_t list_bytes; /* Of the reads that have started. */
	/* The latest run of requests that are not strong. */
	uint64_t loose_from;
	uint64_t loose_end;
	uint64_t barrier; /* The latest request that no other may pass. */
	uint64_t token;	  /* The last that was presented. */
};

/* A request of the peer's that takes more than one frame, and has begun. */
struct arrival {
	struct list link; /* If it is ahead of its turn. */
	struct ask ask;
	bool checked; /* Its prefix is whole, and has passed. */
	bool touched; /* Some of its payload is in place. */
	uint64_t prefix;
	uint64_t stream;
	struct access access;
	char *operands;
	/* A message goes to one of these. */
	struct request *receive;
	struct held *held;
	uint64_t fresh_loans; /* See wf_fetch(). */
	struct ranges got;
};

struct inbound {
	uint64_t next;	   /* The oldest request that is not done. */
	uint64_t reported; /* Those from here to `next` succeeded, and the peer is not yet told. */
	struct arrival *arrival; /* Of `next`. */
	struct passers *passers;
	struct list parked;	     /* By number and offset. */
	struct receive_queue *queue; /* The endpoint's, from when it first admits a request. */
	bool admitted;		     /* The endpoint has been found to take this flow's requests. */
	bool overseen;		     /* It counts those to memory, or bars some. */
	struct credit_in credit;
	struct list held;
	struct list open;    /* See delivery.c. */
	struct list charged; /* Completions that hold credit until they have a slot. */
	uint64_t token;
	uint64_t token_at; /* The request that presented it, or 0. */
};

struct flow {
	struct circuit *circuit;
	struct wharf_endpoint *endpoint; /* NULL until it is needed, and while that is down. */
	wharf_peer_t peer;		 /* May have been removed since. */
	const struct peer *peer_slot;
	struct table_link link; /* Keyed by wf_flow_key(). */
	struct list sending_link;
	struct list reporting_link;
	struct list sources; /* Those that have bytes left to send. */
	uint32_t served_reads;
	bool sources_first;
	struct outbound out;
	struct inbound in;
	struct table transfers; /* Keyed by wf_transfer_key(). */
	struct list endpoint_link;
	uint64_t source; /* See wf_source_of(). */
};

/* What is left of a stream that is being sent. */
struct stretch {
	struct span span; /* All but its offset and length. */
	uint64_t *sent;
	uint64_t end;
	/* The bytes are in one of these. */
	const struct buffer *buffer;
	const struct access *access;
};

/* It fails only if a region has gone. */
static inline enum wire_result
wf_stretch_read(const struct circuit *circuit, const struct stretch *stretch,
		const struct span *span, void *payload)
{
	if (stretch->access != NULL)
		return wf_access_read(circuit, stretch->access, span->offset, payload,
				      span->length);
	wf_buffer_read(stretch->buffer, span->offset, payload, span->length);
	return RESULT_OK;
}

/* Where a stream that is coming goes, if that is one piece of memory. */
struct inlet {
	char *base;
	uint64_t end;
	struct ranges *got;
};

enum transfer_role {
	TRANSFER_SERVED_READ = SUBJECT_MEMORY, /* A struct source. */
	TRANSFER_OFFER = SUBJECT_MESSAGE,      /* A struct source. */
	TRANSFER_PULL,			       /* A struct request, which is a receive. */
	TRANSFER_ENVELOPE,		       /* A struct held. */
};

static inline uint64_t
wf_transfer_key(uint64_t number, enum transfer_role role)
{
	return number << 2 | role;
}

static inline uint64_t
wf_flow_key(uint32_t local, uint32_t remote)
{
	return (uint64_t)local << 32 | remote;
}

static inline struct wharf_loop *
wf_flow_loop(const struct flow *flow)
{
	return flow->circuit->loop;
}

/* The id of the endpoint here. */
static inline uint32_t
wf_flow_local(const struct flow *flow)
{
	return flow->link.key >> 32;
}

/* Whether its channel is weaker than its endpoint's policy, or its peer's. */
static inline bool
wf_flow_is_barred(const struct flow *flow)
{
	return unlikely(RTE_MAX(flow->endpoint->demand.protection, flow->out.protection) >
			flow->circuit->channel.protection);
}

/* flow.c */

struct flow *wf_flow_find(const struct circuit *circuit, uint64_t key);

/* Finds or makes one that the peer names. If its host may have no more, the channel ends. */
struct flow *wf_flow_meet(struct circuit *circuit, uint64_t key);
/* The flow from an endpoint to a peer, with its circuit. NULL for want of memory or room. */
struct flow *wf_flow_to(struct wharf_endpoint *endpoint, struct peer *peer);
struct wharf_endpoint *wf_flow_attach(struct flow *flow);
wharf_peer_t wf_flow_meet_peer(struct flow *flow);
/* Whether the channel, and the token that the peer has presented, meet its endpoint's policy. */
enum wire_result wf_flow_judge(const struct flow *flow);
/* Whether an endpoint is there to take the peer's reliable requests. */
enum wire_result wf_flow_admit(struct flow *flow);
/* The next of them must be judged afresh. */
void wf_flow_dismiss(struct flow *flow);
/* It has no requests under way, either way, that need its endpoint. */
void wf_flow_leave(struct flow *flow);
/* Its endpoint is closing, or going into error. */
void wf_flow_detach(struct flow *flow);
/* Its circuit is to have a new channel. It has started no request, either way. */
void wf_flow_renew(struct flow *flow);
/* Its circuit is ending. */
void wf_flow_destroy(struct flow *flow, enum wharf_status status);
/* Queues a frame that has no payload, and so is its own span. */
void wf_flow_note(struct flow *flow, struct span note, bool urgent);
/* Puts anything in its table of transfers, whose buckets the host pays for. */
void wf_flow_index(struct flow *flow, struct table_link *link, uint64_t key);
/* Frees what is empty. */
void wf_flow_trim(struct flow *flow);
/* While a transfer exists, the channel watches for its peer's silence. */
void wf_transfer_add(struct flow *flow, struct table_link *link, uint64_t key);
void wf_transfer_remove(struct flow *flow, struct table_link *link);

static inline struct flow *
wf_flow_get(struct circuit *circuit, uint32_t local, uint32_t remote)
{
	uint64_t key = wf_flow_key(local, remote);

	if (unlikely(circuit->last_flow == NULL || circuit->last_flow->link.key != key))
		circuit->last_flow = wf_flow_meet(circuit, key);
	return circuit->last_flow;
}

/* NULL if no endpoint that is up has its id. */
static inline struct wharf_endpoint *
wf_flow_endpoint(struct flow *flow)
{
	return likely(flow->endpoint != NULL) ? flow->endpoint : wf_flow_attach(flow);
}

/* The handle that names the other end, or WHARF_PEER_ANY if there is no memory for one. */
static inline wharf_peer_t
wf_flow_peer(struct flow *flow)
{
	if (likely(wf_peer_is(flow->peer_slot, flow->peer)))
		return flow->peer;
	return wf_flow_meet_peer(flow);
}

/* It may have new frames to send. */
static inline void
wf_flow_wake(struct flow *flow)
{
	if (wf_list_empty(&flow->sending_link)) {
		wf_list_insert_before(&flow->circuit->sending, &flow->sending_link);
		wf_circuit_touch(flow->circuit);
	}
}

/* It has outcomes or credit to report, which go with the next acknowledgement. */
static inline void
wf_flow_owe_report(struct flow *flow)
{
	if (wf_list_empty(&flow->reporting_link)) {
		wf_list_insert_before(&flow->circuit->reporting, &flow->reporting_link);
		wf_channel_owe(&flow->circuit->channel);
		wf_circuit_touch(flow->circuit);
	}
}

/* For the result of a peer's request. */
static inline void
wf_count_result(struct wharf_loop *loop, uint8_t result)
{
	result &= ~RESULT_PARTIAL;
	loop->stats.requests_denied +=
		(result >= RESULT_BAD_KEY && result <= RESULT_BAD_ALIGNMENT) ||
		result == RESULT_BAD_POLICY;
	loop->stats.over_limit += result == RESULT_OVER_LIMIT;
}

/* inbound.c */

/* REQUEST, MORE, RELEASE, or a write's LOAN. */
enum verdict wf_inbound_frame(struct flow *flow, const struct wire_frame *frame);

/* Whether a REQUEST or MORE can be taken now, and its stream would only be copied. */
bool wf_inbound_is_next(const struct flow *flow, const struct wire_frame *frame);

/* For such a frame, when only its header is there. All of it is at `original`. */
enum verdict wf_inbound_apart(struct flow *flow, const struct wire_frame *frame,
			      const uint8_t *original);

bool wf_inbound_inlet(struct flow *flow, const struct wire_more *more, struct inlet *inlet);
/* The device has brought the last of a write's bytes. */
void wf_inbound_fetched(struct flow *flow, struct arrival *arrival);
/* Queues the outcomes that are owed, with the flow's credit. */
void wf_inbound_report(struct flow *flow, bool even_if_none);
/* For arrival.c. */
void wf_inbound_enlist(struct flow *flow, struct arrival *arrival);
void wf_inbound_delist(struct flow *flow, struct arrival *arrival);
enum verdict wf_inbound_finish(struct flow *flow, uint64_t number, uint8_t result);
/* The endpoint has gone: fails requests that are half here. */
void wf_inbound_detach(struct flow *flow);
void wf_inbound_free(struct flow *flow, enum wharf_status status);

/* Whether nothing is under way or waiting, so that plain requests can be taken in a run. */
static inline bool
wf_inbound_is_clear(const struct flow *flow)
{
	return flow->in.admitted && flow->in.arrival == NULL && flow->in.passers == NULL &&
	       wf_list_empty(&flow->in.parked);
}

/* How long a run can be before its outcome must be sent. */
static inline uint32_t
wf_inbound_run_room(const struct inbound *in)
{
	return (uint32_t)(in->reported + WIRE_FLOW_WINDOW - 1 - in->next);
}

/* arrival.c */

enum verdict wf_arrival_begin(struct flow *flow, const struct head *head);
/* Bytes of its stream. */
enum verdict wf_arrival_place(struct flow *flow, struct arrival *arrival, uint64_t offset,
			      const uint8_t *bytes, size_t size);
enum verdict wf_arrival_loan(struct flow *flow, struct arrival *arrival,
			     const struct wire_loan *loan);
/* It is a write, and has all its bytes. */
enum verdict wf_arrival_written(struct flow *flow, struct arrival *arrival);
bool wf_arrival_inlet(const struct flow *flow, struct arrival *arrival, struct inlet *inlet);
/* Drops it, with no outcome. */
void wf_arrival_abandon(struct flow *flow, struct arrival *arrival, enum wharf_status status);

/* park.c */

enum verdict wf_park(struct flow *flow, const struct wire_frame *frame, uint64_t number,
		     uint64_t offset);
/* The first parked frame, if it is for request `number` or an earlier one. */
const struct wire_frame *wf_parked_first(const struct flow *flow, uint64_t number);
void wf_parked_drop_first(struct flow *flow);

/* delivery.c */

/* Completes a request that has met a message or a write, when the order allows. */
void wf_delivery_end(struct request *request, struct ending ending);
/* Gives back any credit that it held while it had no slot. */
void wf_delivery_refund(struct request *request);
void wf_deliveries_orphan(struct flow *flow);

/* source.c */

/* Takes over the access. */
enum wire_result wf_source_serve(struct flow *flow, uint64_t number, struct access *access,
				 uint64_t length);
/* Gives room for an answer, which the caller fills at once. */
enum wire_result wf_source_answer(struct flow *flow, uint64_t number, size_t length, void **room);
/* A message that has left the window waits here to be pulled. False if there is no memory. */
bool wf_source_offer(struct flow *flow, struct request *request);
enum verdict wf_source_pull(struct flow *flow, uint64_t number, uint64_t length);
/* Ends a source, if there is one. For an offer, returns its request. */
struct request *wf_source_end(struct flow *flow, uint64_t number, enum wire_subject subject);
/* The endpoint has gone. Answers stay, since what they report has happened. */
void wf_sources_refuse_reads(struct flow *flow);
void wf_sources_compose(struct flow *flow, struct composer *composer);
/* Its loan is over, and the peer has the bytes up to `offset`. */
void wf_source_resume(struct flow *flow, struct leg *leg, uint64_t offset);
void wf_source_stretch(struct flow *flow, struct stretch *stretch);
bool wf_source_repeat(struct composer *composer, struct span *span);

/* bulk.c */

/* For a circuit with a flow that can send. Returns whether it made any packets. */
bool wf_bulk_send(struct circuit *circuit);
/* Takes the packets that carry on from one that has just been taken. Returns how many. */
uint16_t wf_bulk_receive(struct circuit *circuit, const struct packet *packet,
			 const struct rte_mbuf *taken, struct rte_mbuf *const *mbufs,
			 uint16_t most);

/* sink.c */

/* Fetches the message that a receive has met from its sender. */
void wf_sink_pull(struct request *receive);
enum verdict wf_sink_data(struct flow *flow, const struct wire_data *data, const void *bytes);
enum verdict wf_sink_loan(struct flow *flow, const struct wire_loan *loan);
/* The device has brought the last of its bytes. */
void wf_sink_fetched(struct flow *flow, uint64_t number, enum wire_subject subject);
bool wf_sink_inlet(struct flow *flow, const struct wire_data *data, struct inlet *inlet);
/* Fails the receive that is pulling that message. False if none is. */
bool wf_sink_abort(struct flow *flow, uint64_t number, enum wharf_status status);

/* credit.c */

void wf_credit_init(struct flow *flow);
/* Settles with the pool, and grants what it can. Returns whether that is more than before. */
bool wf_credit_grant(struct flow *flow);
/* The flow is leaving its endpoint. */
void wf_credit_leave(struct flow *flow);
enum verdict wf_credit_recalled(struct flow *flow, const struct wire_credit *recall);
enum verdict wf_credit_returned(struct flow *flow, const struct wire_credit *given);
/* So many messages that were posted will never be sent. */
void wf_credit_unwait(struct flow *flow, uint32_t messages);

/* Counts a message that has come. False if its sender had no credit for it. */
static inline bool
wf_credit_use(struct credit_in *credit)
{
	if (unlikely(credit->used == credit->granted))
		return false;
	credit->used++;
	credit->active = true;
	return true;
}

static inline void
wf_credit_raise(struct credit_out *credit, uint32_t limit)
{
	if (wf_ahead(limit, credit->limit) > 0)
		credit->limit = limit;
}

#endif
