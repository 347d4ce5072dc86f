/*
 * Messages meet receives here. One that finds no receive is held: with its bytes
 * while the endpoint has room for them, and otherwise as an envelope alone.
 */
#include "core/flow/flow.h"

struct held {
	struct list link; /* On its endpoint's list once all of it is here. */
	struct list flow_link;
	struct flow *flow; /* NULL once the flow has ended. */
	wharf_peer_t peer;
	uint64_t number;
	uint64_t length;
	bool envelope; /* The bytes are still with the sender. */
	uint8_t bytes[];
};

static inline struct request *
take_receive(struct wharf_endpoint *endpoint)
{
	struct request *receive = endpoint->first_receive;

	if (likely(receive != NULL)) {
		endpoint->first_receive = receive->next;
		if (receive->next == NULL)
			endpoint->last_receive = &endpoint->first_receive;
	}
	return receive;
}

static inline struct request *
match(struct flow *flow, uint64_t length)
{
	struct request *receive = take_receive(flow->endpoint);

	if (likely(receive != NULL)) {
		receive->work.peer = wf_flow_peer(flow);
		receive->message_length = length;
	}
	return receive;
}

/* What does not fit is dropped. */
static inline void
fill(const struct request *receive, uint64_t offset, const void *bytes, size_t length)
{
	const struct buffer *buffer = &receive->work.buffer;

	if (likely(offset < buffer->length))
		wf_buffer_write(buffer, offset, bytes, RTE_MIN(length, buffer->length - offset));
}

void
wf_receive_complete(struct request *receive)
{
	bool truncated = receive->message_length > receive->work.buffer.length;
	struct wharf_completion *completion = wf_request_complete(receive, receive->message_length);

	if (unlikely(truncated))
		completion->status = WHARF_STATUS_TRUNCATED;
}

static uint64_t
bytes_held(const struct held *held)
{
	return held->envelope ? 0 : held->length;
}

/* Holds the current message, with room for its bytes if those are coming and may be kept. */
static struct held *
hold(struct flow *flow, uint64_t length, bool coming)
{
	struct wharf_endpoint *endpoint = flow->endpoint;
	struct wharf_loop *loop = endpoint->loop;
	struct held *held = NULL;
	bool envelope;

	if (coming && length <= endpoint->hold_limit - endpoint->held_bytes)
		held = wf_store_get(&loop->store, sizeof(*held) + length);
	envelope = held == NULL;
	if (envelope)
		held = wf_store_get(&loop->store, sizeof(*held));
	if (held == NULL)
		return NULL;
	held->flow = flow;
	held->peer = wf_flow_peer(flow);
	held->number = flow->in.next;
	held->length = length;
	held->envelope = envelope;
	wf_list_init(&held->link);
	wf_list_insert_before(&flow->in.held, &held->flow_link);
	wf_peer_use(loop, held->peer);

	flow->in.credit.held++;
	flow->circuit->channel.awaited += envelope;
	endpoint->held_bytes += bytes_held(held);
	loop->stats.held_bytes += bytes_held(held);
	loop->stats.held_messages++;
	loop->stats.messages_held++;
	return held;
}

static void
drop(struct wharf_endpoint *endpoint, struct held *held)
{
	struct wharf_loop *loop = endpoint->loop;
	struct flow *flow = held->flow;

	if (flow != NULL) {
		flow->in.credit.held--;
		flow->circuit->channel.awaited -= held->envelope;
		wf_flow_owe_report(flow);
	} else {
		wf_credit_pool_take(&endpoint->credit, -1);
	}
	wf_list_remove(&held->link);
	wf_list_remove(&held->flow_link);
	wf_peer_unuse(loop, held->peer);
	endpoint->held_bytes -= bytes_held(held);
	loop->stats.held_bytes -= bytes_held(held);
	loop->stats.held_messages--;
	wf_store_put(&loop->store, held, sizeof(*held) + bytes_held(held));
}

static void
deliver(struct held *held, struct request *receive)
{
	struct wharf_endpoint *endpoint = receive->work.endpoint;

	/* If the program has removed that peer since, it still learns who sent this. */
	receive->work.peer = held->flow != NULL ? wf_flow_peer(held->flow) : held->peer;
	receive->message_length = held->length;
	if (held->envelope) {
		wf_sink_pull(held->flow, held->number, receive);
	} else {
		fill(receive, 0, held->bytes, held->length);
		wf_receive_complete(receive);
	}
	drop(endpoint, held);
}

void
wf_receives_start(struct request *first, struct request **last)
{
	struct wharf_endpoint *endpoint = first->work.endpoint;

	while (unlikely(!wf_list_empty(&endpoint->held))) {
		struct request *next = first->next;

		deliver(LIST_FRONT(&endpoint->held, struct held, link), first);
		if (next == NULL)
			return;
		first = next;
	}
	*endpoint->last_receive = first;
	endpoint->last_receive = last;
}

/* The frame at `at`, if it is all of message `number`. */
static inline const struct wire_request *
whole_message(const uint8_t *at, const uint8_t *end, uint32_t number)
{
	const struct wire_request *request = (const void *)at;

	return at < end && request->frame.type == FRAME_REQUEST &&
			       request->frame.code == WIRE_OP_SEND && request->options == 0 &&
			       le32(request->number) == number ?
		       request :
		       NULL;
}

/* The receiving half of the message rate: it does what wf_inbound_frame() would, in registers. */
const uint8_t *
wf_messages_stream(struct flow *flow, const uint8_t *at, const uint8_t *end)
{
	struct wharf_endpoint *endpoint = flow->endpoint;
	struct inbound *in = &flow->in;
	uint32_t number = (uint32_t)in->next;
	uint32_t most = RTE_MIN(in->credit.granted - in->credit.used,
				(uint32_t)(in->reported + WIRE_FLOW_WINDOW - 1 - in->next));
	struct request *receive = endpoint->first_receive;
	const struct wire_request *request;
	wharf_peer_t peer = wf_flow_peer(flow);
	struct reaper reaper = wf_reaper_begin(endpoint, SIDE_RECEIVE);
	uint32_t count = 0;

	for (; count < most && receive != NULL &&
	       (request = whole_message(at, end, number + count)) != NULL;
	     count++) {
		size_t length = le16(request->frame.length) - sizeof(*request);
		struct request *next = receive->next;

		if (unlikely(length > receive->work.buffer.length || receive->work.owns_memory))
			break;
		at += sizeof(*request) + length;
		wf_copy(receive->work.buffer.base, request + 1, length);
		wf_reap(&reaper, receive, peer, length);
		receive = next;
	}
	if (unlikely(count == 0))
		return at;
	wf_reaper_end(&reaper);
	endpoint->first_receive = receive;
	if (receive == NULL)
		endpoint->last_receive = &endpoint->first_receive;
	in->next += count;
	in->credit.used += count;
	in->credit.active = true;
	wf_flow_owe_report(flow);
	return at;
}

static enum wire_result
shelve(struct flow *flow, struct held *held)
{
	if (held == NULL)
		return RESULT_FAILED;
	wf_list_join(&flow->endpoint->held, &held->link);
	return held->envelope ? RESULT_DEFERRED : RESULT_OK;
}

enum wire_result
wf_message_whole(struct flow *flow, const void *bytes, size_t length)
{
	struct request *receive = match(flow, length);
	struct held *held;

	if (likely(receive != NULL)) {
		fill(receive, 0, bytes, length);
		wf_receive_complete(receive);
		return RESULT_OK;
	}
	held = hold(flow, length, true);
	if (held != NULL)
		wf_copy(held->bytes, bytes, bytes_held(held));
	return shelve(flow, held);
}

enum wire_result
wf_message_offered(struct flow *flow, uint64_t length)
{
	struct request *receive = match(flow, length);

	if (receive == NULL)
		return shelve(flow, hold(flow, length, false));
	wf_sink_pull(flow, flow->in.next, receive);
	return RESULT_DEFERRED;
}

enum wire_result
wf_message_begin(struct flow *flow, struct arrival *arrival)
{
	struct held *held;

	arrival->receive = match(flow, arrival->length);
	if (arrival->receive != NULL)
		return RESULT_OK;
	held = hold(flow, arrival->length, true);
	if (held == NULL || held->envelope)
		return shelve(flow, held);
	arrival->held = held;
	return RESULT_OK;
}

void
wf_message_place(struct arrival *arrival, uint64_t offset, const void *bytes, size_t length)
{
	if (arrival->receive != NULL)
		fill(arrival->receive, offset, bytes, length);
	else
		wf_copy(arrival->held->bytes + offset, bytes, length);
}

void
wf_message_end(struct flow *flow, struct arrival *arrival)
{
	struct request *receive;

	if (arrival->receive != NULL) {
		wf_receive_complete(arrival->receive);
		return;
	}
	/* One may have been posted while the message was coming. */
	receive = take_receive(flow->endpoint);
	if (receive != NULL)
		deliver(arrival->held, receive);
	else
		shelve(flow, arrival->held);
}

void
wf_message_abandon(struct flow *flow, struct arrival *arrival, enum wharf_status status)
{
	if (arrival->receive != NULL)
		wf_request_fail(arrival->receive, status, arrival->touched);
	else
		drop(flow->endpoint, arrival->held);
}

void
wf_message_withdraw(struct flow *flow, uint64_t number)
{
	if (wf_sink_abort(flow, number, WHARF_STATUS_CANCELLED))
		return;
	LIST_EACH(link, &flow->in.held) {
		struct held *held = OWNER(link, struct held, flow_link);

		if (held->number < number)
			continue;
		if (held->number == number && held->envelope)
			drop(flow->endpoint, held);
		return;
	}
}

void
wf_messages_orphan(struct flow *flow)
{
	LIST_EACH(link, &flow->in.held) {
		struct held *held = OWNER(link, struct held, flow_link);

		if (held->envelope) {
			drop(flow->endpoint, held);
			continue;
		}
		wf_list_remove(link);
		held->flow = NULL;
		flow->in.credit.held--;
		wf_credit_pool_take(&flow->endpoint->credit, 1);
	}
}

void
wf_messages_flush(struct wharf_endpoint *endpoint)
{
	struct request *receive;

	while ((receive = take_receive(endpoint)) != NULL)
		wf_request_fail(receive, WHARF_STATUS_FLUSHED, false);
	LIST_EACH(link, &endpoint->held) {
		struct held *held = OWNER(link, struct held, link);

		if (held->envelope)
			wf_flow_note(held->flow,
				     wf_note_outcome(held->number, 1, RESULT_NO_ENDPOINT), true);
		drop(endpoint, held);
	}
}
