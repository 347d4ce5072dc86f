/*
 * A flow is everything between one endpoint here and one there, in both directions.
 * It belongs to its circuit and outlives its endpoint, so that numbering goes on
 * when an endpoint is closed and another takes its id.
 *
 *   outbound.c  our requests: numbering, writing, and their outcomes
 *   inbound.c   the peer's requests: order, duplicates, and carrying them out
 *   park.c      the peer's frames that came too early
 *   message.c   matching messages with receives, and holding them
 *   source.c    bytes that the peer asked for, by a read or a pull
 *   sink.c      bytes that we asked for
 *   access.c    checked access to regions
 *   credit.c    how many messages may be sent
 *   compose.c   turning the backlog, and flows' new work, into frames
 *   bulk.c      the short way for the middle of a long transfer
 *   express.c   the short way for a message and its reply
 */
#ifndef WHARF_CORE_FLOW_FLOW_H
#define WHARF_CORE_FLOW_FLOW_H

#include "core/circuit.h"
#include "core/endpoint.h"
#include "core/flow/access.h"
#include "core/flow/compose.h"

/* What became of a frame, from best to worst. */
enum verdict {
	FRAME_TAKEN,
	FRAME_EARLY,   /* Only inside inbound.c, which parks it or has no room. */
	FRAME_NO_ROOM, /* Its packet goes unacknowledged, so it will come again. */
	FRAME_MALFORMED,
};

struct outbound {
	/* Of struct request *, from number `base` on. NULL once it has left the window. */
	struct deque window;
	uint64_t base;
	uint64_t next;	     /* The first that is not wholly sent. */
	uint64_t offset;     /* How much of its stream is. */
	uint64_t list_bytes; /* Of the reads that have started. */
	struct credit_out credit;
};

/* A request that takes more than one frame, while it is the one being carried out. */
struct arrival {
	uint8_t op;
	bool checked;	     /* Its list is whole, and has passed. */
	bool touched;	     /* Some of its payload is in place. */
	uint64_t length;     /* Of the payload. */
	uint64_t list_bytes; /* Of the stream, before the payload. */
	struct access access;
	/* A message goes to one of these. */
	struct request *receive;
	struct held *held;
	struct ranges got;
};

struct inbound {
	uint64_t next;	   /* The request to carry out next. */
	uint64_t reported; /* Those from here to `next` succeeded, and the peer is not yet told. */
	struct arrival *arrival;
	struct list parked; /* By number and offset. */
	struct list held;
	struct credit_in credit;
};

struct flow {
	struct circuit *circuit;
	struct wharf_endpoint *endpoint; /* NULL until it is needed, and after it closes. */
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

/* flow.c */

/* Finds or makes it. NULL if there is no memory, or the channel has all that it may. */
struct flow *wf_flow_lookup(struct circuit *circuit, uint64_t key);
/* The flow from an endpoint to a peer, with its circuit. NULL as above. */
struct flow *wf_flow_to(struct wharf_endpoint *endpoint, struct peer *peer);
struct wharf_endpoint *wf_flow_attach(struct flow *flow);
wharf_peer_t wf_flow_meet_peer(struct flow *flow);
/* Its endpoint is closing. */
void wf_flow_detach(struct flow *flow);
/* Its circuit is ending. */
void wf_flow_destroy(struct flow *flow, enum wharf_status status);
/* Queues a frame that has no payload, and so is its own span. */
void wf_flow_note(struct flow *flow, struct span note, bool urgent);
/* While a transfer exists, the channel watches for its peer's silence. */
void wf_transfer_add(struct flow *flow, struct table_link *link, uint64_t key);
void wf_transfer_remove(struct flow *flow, struct table_link *link);

static inline struct flow *
wf_flow_get(struct circuit *circuit, uint32_t local, uint32_t remote)
{
	uint64_t key = wf_flow_key(local, remote);

	if (unlikely(circuit->last_flow == NULL || circuit->last_flow->link.key != key))
		circuit->last_flow = wf_flow_lookup(circuit, key);
	return circuit->last_flow;
}

/* NULL if no endpoint has its id. */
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

/* outbound.c */

bool wf_outbound_sendable(const struct flow *flow);
void wf_outbound_compose(struct flow *flow, struct composer *composer);
/* The next request, a whole message, is in the packet already. */
void wf_outbound_sent_message(struct flow *flow, struct composer *composer);
/* False unless a request with no list of ranges is partly sent. */
bool wf_outbound_stretch(struct flow *flow, struct stretch *stretch);
/* These take what they write off the span, and return whether that was all of it. */
bool wf_outbound_repeat_run(struct composer *composer, struct span *span);
bool wf_outbound_repeat_part(struct composer *composer, struct span *span);
enum verdict wf_outbound_outcome(struct flow *flow, const struct wire_outcome *outcome);
enum verdict wf_outbound_pull(struct flow *flow, const struct wire_pull *pull);
/* The request with that number, if it has been started and is in the window. */
struct request *wf_outbound_find(const struct flow *flow, uint64_t number);
void wf_outbound_remove(struct flow *flow, uint64_t number);
/* Fails every request in the window. `tell`: the channel lives on, and the peer must skip them. */
void wf_outbound_abort(struct flow *flow, enum wharf_status status, bool tell);

/* inbound.c */

/* REQUEST, MORE or RELEASE. */
enum verdict wf_inbound_frame(struct flow *flow, const struct wire_frame *frame);
bool wf_inbound_inlet(struct flow *flow, const struct wire_more *more, struct inlet *inlet);
/* Queues the outcomes that are owed, with the flow's credit. */
void wf_inbound_report(struct flow *flow, bool even_if_none);
/* The endpoint has gone: fails a message that is half here. */
void wf_inbound_detach(struct flow *flow);
void wf_inbound_free(struct flow *flow, enum wharf_status status);

/* Whether wf_messages_stream() may be tried, from this frame on. */
static inline bool
wf_inbound_streaming(const struct flow *flow, const struct wire_frame *frame)
{
	return frame->type == FRAME_REQUEST && frame->code == WIRE_OP_SEND &&
	       flow->endpoint != NULL && flow->endpoint->first_receive != NULL &&
	       flow->in.arrival == NULL && wf_list_empty(&flow->in.parked) &&
	       !wf_channel_overwhelmed(&flow->circuit->channel);
}

/* park.c */

enum verdict wf_park(struct flow *flow, const struct wire_frame *frame, uint64_t number,
		     uint64_t offset);
/* The first parked frame, if it is for request `number` or an earlier one. */
const struct wire_frame *wf_parked_first(const struct flow *flow, uint64_t number);
void wf_parked_drop_first(struct flow *flow);

/* message.c: each that returns a result is for the request that is being carried out. */

/* Places a run of one-frame messages that have receives. Returns where that ends. */
const uint8_t *wf_messages_stream(struct flow *flow, const uint8_t *at, const uint8_t *end);
void wf_receive_complete(struct request *receive);
enum wire_result wf_message_whole(struct flow *flow, const void *bytes, size_t length);
enum wire_result wf_message_offered(struct flow *flow, uint64_t length);
/* RESULT_OK if the message's bytes are wanted now. */
enum wire_result wf_message_begin(struct flow *flow, struct arrival *arrival);
void wf_message_place(struct arrival *arrival, uint64_t offset, const void *bytes, size_t length);
void wf_message_end(struct flow *flow, struct arrival *arrival);
void wf_message_abandon(struct flow *flow, struct arrival *arrival, enum wharf_status status);
/* Its sender has given up a message whose bytes it still had. */
void wf_message_withdraw(struct flow *flow, uint64_t number);
/* The flow is ending. Whole messages stay, since their senders were told that they had come. */
void wf_messages_orphan(struct flow *flow);
/* Fails an endpoint's posted receives, and drops its held messages. */
void wf_messages_flush(struct wharf_endpoint *endpoint);

/* source.c */

/* Takes over the access. */
enum wire_result wf_source_serve(struct flow *flow, uint64_t number, struct access *access,
				 uint64_t length);
/* A message that has left the window waits here to be pulled. */
void wf_source_offer(struct flow *flow, uint64_t number, struct request *request);
enum verdict wf_source_pull(struct flow *flow, uint64_t number, uint64_t length);
/* Ends a source, if there is one. For an offer, returns its request. */
struct request *wf_source_end(struct flow *flow, uint64_t number, enum wire_subject subject);
void wf_sources_compose(struct flow *flow, struct composer *composer);
void wf_source_stretch(struct flow *flow, struct stretch *stretch);
bool wf_source_repeat(struct composer *composer, struct span *span);

/* bulk.c */

/* For a circuit with a flow that can send. Returns whether it made any packets. */
bool wf_bulk_send(struct circuit *circuit);
/* Takes the packets that carry on from one that has just been taken. Returns how many. */
uint16_t wf_bulk_receive(struct circuit *circuit, const struct rte_mbuf *taken,
			 struct rte_mbuf *const *mbufs, uint16_t most);

/* sink.c */

/* Fetches a matched message from its sender. */
void wf_sink_pull(struct flow *flow, uint64_t number, struct request *receive);
enum verdict wf_sink_data(struct flow *flow, const struct wire_data *data);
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
/* Gives back what no posted message needs. */
void wf_credit_return(struct flow *flow);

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
