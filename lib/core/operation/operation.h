/*
 * What operations do, a file for each family. The flow decides when, and once only.
 *
 *   message.c     a peer's sends, and datagram.c, those that are unreliable
 *   receive.c     receives, peeks and claims
 *   multi.c       receives that take many messages
 *   posted.c      receives that wait, and held.c, messages that do
 *   memory.c      a peer's writes and reads, with their notices and immediates
 *   atomic.c      a peer's atomics, and arithmetic.c, what each does to memory
 *   connection.c  connecting and parting, and listener.c, the calls that wait
 *   handover.c    accepting a call on another loop than its listener's
 *   group.c       groups, at their owner and at a sender
 */
#ifndef WHARF_CORE_OPERATION_OPERATION_H
#define WHARF_CORE_OPERATION_OPERATION_H

#include "core/flow/flow.h"
#include "core/peer/watch.h"

/* message.c */

/*
 * Takes one whole message, plain or light, if it is next and a receive is waiting. Only its header
 * and fields need be at `request`. Its bytes finish at `end`.
 */
bool wf_light_message_lone(struct flow *flow, const struct wire_request *request,
			   const uint8_t *end);

/*
 * Places a run of whole messages with those options, plain or tagged, that are each for the oldest
 * receive. Returns where that ends. The frames need not have been checked, and may be changing.
 */
const uint8_t *wf_messages_stream(struct flow *flow, const uint8_t *at, const uint8_t *end,
				  uint16_t options);
/* The same for sound ones with a tag or an immediate, whose receives are plain or light. */
const uint8_t *wf_light_messages_stream(struct flow *flow, const uint8_t *at, const uint8_t *end);
struct envelope wf_envelope_of(const struct flow *flow, const struct ask *ask);
/* One whose bytes are all in this frame, or all with the sender. */
enum wire_result wf_message_whole(struct flow *flow, const struct head *head);
/* RESULT_OK if the message's bytes are wanted now. */
enum wire_result wf_message_begin(struct flow *flow, struct arrival *arrival,
				  const struct head *head);
void wf_message_place(struct arrival *arrival, uint64_t offset, const void *bytes, size_t length);
void wf_message_end(struct arrival *arrival);
void wf_message_abandon(struct arrival *arrival, enum wharf_status status);

/* datagram.c */

enum verdict wf_datagram_take(struct flow *flow, const struct wire_request *frame);

/* receive.c */

/* Who sent a message, and its place among theirs. */
struct origin {
	struct flow *flow; /* NULL if it has no place in any order. */
	uint64_t number;
	wharf_peer_t peer;
};

/* One receive or peek, of any sort. */
void wf_receive_start(struct request *receive);
/* The peer that a posted receive names has moved, or has been given messages that were held. */
void wf_receive_redirect(struct request *receive, const struct peer *peer);
/* Takes the oldest receive that matches, or a slice of it. NULL if none can. */
struct request *wf_receive_take(struct receive_queue *queue, uint64_t source,
				const struct envelope *envelope);
/* Gives a receive that has been taken its message, whose bytes are yet to come. */
void wf_receive_meet(struct request *receive, const struct origin *origin,
		     const struct envelope *envelope);
/* What does not fit is dropped. */
void wf_receive_fill(const struct request *receive, uint64_t offset, const void *bytes,
		     size_t length);
void wf_receive_complete(struct request *receive);
/* All three at once. */
void wf_receive_whole(struct request *receive, const struct origin *origin,
		      const struct envelope *envelope, const void *bytes);
/* Gives it a held message, and drops that. */
void wf_receive_held(struct request *receive, struct held *held);
/* For one that is not posted, and has met no message. */
void wf_receive_fail(struct request *receive, enum wharf_status status);

/* Posts a chain of like receives that are not special, if there is nothing to do but wait. */
static __rte_always_inline bool
wf_receives_wait(struct request *first, struct request **last, uint32_t count)
{
	struct wharf_endpoint *endpoint = first->work.endpoint;
	struct receive_queue *queue = &endpoint->own_queue;
	bool tagged = first->work.sort == SORT_LIGHT;

	if (unlikely(!wf_list_empty(&queue->held[tagged]) ||
		     (!tagged && queue->lines[false].count > 0) ||
		     wf_endpoint_state(endpoint) == WHARF_STATE_ERROR ||
		     (first->work.peer != WHARF_PEER_ANY && !wf_watch_add_receives(first))))
		return false;
	wf_chain_append(tagged ? &queue->fresh : &queue->untagged, first, last);
	queue->waiting += count;
	return true;
}

/* multi.c */

/*
 * The part of a posted multi-receive for a message of that length. If it cannot give one, it
 * is retired and this is NULL.
 */
struct request *wf_multi_slice(struct request *multi, uint64_t length);
/* It takes no more messages, and ends when the last that it took has. */
void wf_multi_retire(struct request *multi, struct ending ending);
void wf_multi_slice_ended(struct request *multi);

/* memory.c */

/* Each carries out a run of plain one-frame requests. Returns where that ends. */
const uint8_t *wf_writes_stream(struct flow *flow, const uint8_t *at, const uint8_t *end);
const uint8_t *wf_reads_stream(struct flow *flow, const uint8_t *at, const uint8_t *end);
/* A read, or a write that is all in this frame, at one place. */
enum wire_result wf_memory_at_once(struct flow *flow, const struct head *head);
/* Checks all of an access before any is touched, and starts serving it if it is a read. */
enum wire_result wf_memory_admit(struct flow *flow, const struct ask *ask, struct access *access);
/* What follows the last byte of a write. */
enum wire_result wf_memory_written(struct flow *flow, const struct ask *ask,
				   const struct access *access);
/* For the counter of the region that has been changed, if that has one. */
void wf_memory_count_change(const struct flow *flow, const struct access *access);
/* Whether the flow's endpoint refuses a request that does either. */
bool wf_memory_is_barred(const struct flow *flow, bool reads, bool changes);
void wf_memory_count(const struct flow *flow, enum wharf_counted counted);

/* atomic.c */

enum wire_result wf_atomic_serve(struct flow *flow, const struct ask *ask,
				 const struct access *access, const void *operands);

/* connection.c */

/* The peer's CALL, ACCEPT, REJECT or READY, on a flow that has an endpoint. */
enum wire_result wf_connection_step(struct flow *flow, const struct head *head);
/* One of our own control requests has ended. */
void wf_connection_step_ended(const struct request *step);
enum verdict wf_connection_hung_up(struct flow *flow, const struct wire_hang_up *frame);
/* A flow that has an endpoint is ending, with its channel. */
void wf_connection_lose(struct flow *flow, enum wharf_status status);
/* Its path is deserted, so the connections of impatient endpoints end. */
void wf_connections_give_up(struct circuit *circuit);
/* Its peer is closing, and may have handed over calls that it could not tell us of. */
void wf_connections_await_others(struct circuit *circuit);
/* At the endpoint's timer. Returns when it next needs that. */
uint64_t wf_connection_expire(struct wharf_endpoint *endpoint);
/* What the public calls check before they go to the loop. */
int wf_connection_check(const struct wharf_endpoint *endpoint, const void *data, size_t length);
int wf_connection_check_idle(const struct wharf_endpoint *endpoint);
/* An idle endpoint sends ACCEPT to that peer, with at least that protection from now on. */
int wf_connection_accept(struct wharf_endpoint *endpoint, wharf_peer_t caller, uint64_t name,
			 uint8_t protection, struct buffer data);
/* The endpoint is going into error, or closing. */
void wf_connection_leave(struct wharf_endpoint *endpoint);
/* The listener that it is calling has moved, and the CALL is on this flow now. */
void wf_connection_redirect(struct wharf_endpoint *endpoint, struct flow *flow);

/* listener.c */

struct caller_card {
	uint64_t name;
	struct flow *flow; /* From the caller to the listener. */
};

enum wire_result wf_listener_called(struct flow *flow, const struct head *head,
				    struct wharf_event *event);
/* -ENOENT if no call with that number is waiting. */
int wf_listener_find(struct wharf_loop *loop, uint64_t call, struct caller_card *card);
/* While another loop is answering it, nobody finds it. It may still go with its channel. */
void wf_listener_set_aside(struct wharf_loop *loop, uint64_t call);
/* Ends that: the caller is told that it was handed over, or else it waits again. */
void wf_listener_settle(struct wharf_loop *loop, uint64_t call, bool was_accepted);
void wf_listener_answered(struct wharf_loop *loop, uint64_t call);
/* Hangs up on the calls that came by `flow`, or on all if that is NULL. */
void wf_listener_drop(struct wharf_endpoint *listener, const struct flow *flow);

/* group.c */

enum wire_result wf_group_serve(struct flow *flow, const struct ask *ask);
/* A RESOLVE has its answer. */
struct ending wf_group_resolved(struct request *request);
/* The member of a resolved group that is to have a request. NULL if there is none. */
struct peer *wf_group_pick(struct wharf_loop *loop, struct members *members,
			   const struct work *work);
void wf_group_forget(struct wharf_loop *loop, struct peer *peer);
void wf_group_member_failed(const struct wharf_endpoint *endpoint);
/* It is closing, whether it is a group or a member. */
void wf_group_leave(struct wharf_endpoint *endpoint);

#endif
