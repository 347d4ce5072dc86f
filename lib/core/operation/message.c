/* A peer's messages: each goes to a receive, or is held for one. */
#include "core/operation/operation.h"

static inline void
count_messages(struct flow *flow, uint32_t count)
{
	flow->in.next += count;
	flow->in.credit.used += count;
	flow->in.credit.active = true;
	wf_flow_owe_report(flow);
}

static inline uint32_t
run_room(const struct inbound *in)
{
	return RTE_MIN(in->credit.granted - in->credit.used, wf_inbound_run_room(in));
}

/* So many messages have taken the receives before `next`, and have their completions. */
static inline void
end_run(struct flow *flow, struct chain *chain, struct request *next, uint32_t count)
{
	struct receive_queue *queue = flow->in.queue;

	wf_chain_advance(chain, next);
	queue->waiting -= count;
	count_messages(flow, count);
	wf_posted_check_watermark(queue);
}

static inline size_t
header_size(uint16_t options)
{
	return sizeof(struct wire_request) + (options & REQUEST_TAG ? sizeof(rte_le64_t) : 0) +
	       (options & REQUEST_IMMEDIATE ? sizeof(rte_le64_t) : 0);
}

static inline uint64_t
take_word(const uint8_t **at)
{
	rte_le64_t word;

	memcpy(&word, *at, sizeof(word));
	*at += sizeof(word);
	return le64(word);
}

/*
 * Of a whole message that has only light options, and whose frame is `size` bytes at `at`. Returns
 * where its bytes are, or NULL.
 */
static __rte_always_inline const uint8_t *
read_envelope(const uint8_t *at, size_t size, uint16_t options, struct envelope *envelope)
{
	if (size < header_size(options))
		return NULL;
	*envelope = (struct envelope){.length = size - header_size(options)};
	at += sizeof(struct wire_request);
	if (options & REQUEST_TAG) {
		envelope->flags |= WHARF_COMPLETION_TAGGED;
		envelope->tag = take_word(&at);
	}
	if (options & REQUEST_IMMEDIATE) {
		envelope->flags |= WHARF_COMPLETION_IMMEDIATE;
		envelope->immediate = take_word(&at);
	}
	return at;
}

/* The same, but NULL unless the frame is that request, whole and light. */
static inline const uint8_t *
read_light(const struct wire_request *request, uint32_t number, struct envelope *envelope)
{
	if (request->frame.type != FRAME_REQUEST || request->frame.code != WIRE_OP_SEND ||
	    (le16(request->options) & ~LIGHT_OPTIONS) || le32(request->number) != number)
		return NULL;
	return read_envelope((const void *)request, le16(request->frame.length),
			     le16(request->options), envelope);
}

/*
 * The same for one that has just these options, in a packet that may be unchecked and changing: a
 * pipe's. So its header is read once, and only its bytes are used where they are.
 */
static __rte_always_inline const uint8_t *
read_next(const uint8_t *at, const uint8_t *end, uint32_t number, uint16_t options,
	  struct envelope *envelope)
{
	const volatile struct wire_request *request = (const volatile void *)at;
	const uint8_t *bytes;
	ptrdiff_t size;

	if (end - at < (ptrdiff_t)sizeof(*request))
		return NULL;
	size = le16(request->frame.length);
	if (unlikely(request->frame.type != FRAME_REQUEST || request->frame.code != WIRE_OP_SEND ||
		     le16(request->options) != options || le32(request->number) != number ||
		     size > end - at))
		return NULL;
	bytes = read_envelope(at, size, options, envelope);
	/* Or the compiler might go back for the tag. */
	atomic_signal_fence(memory_order_seq_cst);
	return bytes;
}

/* Whether a receive that is first in its chain is one for such a message, and has room. */
static __rte_always_inline bool
takes_at_once(const struct request *receive, const struct flow *flow,
	      const struct envelope *envelope)
{
	if (envelope->length > receive->work.buffer.length)
		return false;
	if (!wf_envelope_is_tagged(envelope))
		return receive->work.sort == SORT_PLAIN;
	return receive->work.sort == SORT_LIGHT &&
	       wf_receive_wants(receive, flow->source, envelope->tag);
}

/*
 * Messages with these options, for as long as each is for the oldest receive. This is the receiving
 * half of the message rate: it does what wf_inbound_frame() would, in registers.
 */
static __rte_always_inline const uint8_t *
stream_in_order(struct flow *flow, const uint8_t *at, const uint8_t *end, uint16_t options)
{
	struct receive_queue *queue = flow->in.queue;
	struct chain *chain = options & REQUEST_TAG ? &queue->fresh : &queue->untagged;
	uint32_t first = (uint32_t)flow->in.next;
	uint32_t last = first + run_room(&flow->in);
	uint32_t number = first;
	struct request *receive = chain->first;
	wharf_peer_t peer = wf_flow_peer(flow);
	struct reaper reaper = wf_reaper_begin(queue->owner, SIDE_RECEIVE, wf_flow_local(flow));

	for (; number != last && receive != NULL; number++) {
		struct request *next = receive->next;
		struct envelope envelope;
		const uint8_t *bytes = read_next(at, end, number, options, &envelope);

		if (unlikely(bytes == NULL || !takes_at_once(receive, flow, &envelope)))
			break;
		wf_prefetch_stream(at, false);
		if ((options & REQUEST_TAG) && receive->work.peer != WHARF_PEER_ANY)
			wf_watch_remove_receive(receive);
		at = bytes + envelope.length;
		wf_copy(receive->work.buffer.base, bytes, envelope.length);
		wf_reap(&reaper, receive, peer, &envelope);
		receive = next;
	}
	if (likely(number != first)) {
		wf_reaper_end(&reaper);
		end_run(flow, chain, receive, number - first);
	}
	return at;
}

const uint8_t *
wf_messages_stream(struct flow *flow, const uint8_t *at, const uint8_t *end, uint16_t options)
{
	const struct receive_queue *queue = flow->in.queue;

	if (options == 0)
		return queue->untagged.first != NULL ? stream_in_order(flow, at, end, 0) : at;
	if (unlikely(queue->lines[true].count != 0 || queue->fresh.first == NULL))
		return at;
	if (options == REQUEST_TAG)
		return stream_in_order(flow, at, end, REQUEST_TAG);
	return options == LIGHT_OPTIONS ? stream_in_order(flow, at, end, LIGHT_OPTIONS) : at;
}

/* The caller counts the message, if some receive takes it. */
static __rte_noinline bool
give_searching(struct flow *flow, struct envelope envelope, const uint8_t *bytes)
{
	struct request *receive = wf_posted_find(flow->in.queue, flow->source, &envelope);
	wharf_peer_t peer;

	if (receive == NULL || envelope.length > receive->work.buffer.length ||
	    wf_work_is_special(&receive->work))
		return false;
	peer = wf_flow_peer(flow);
	/* This may raise an event, which can be a completion, so each has its own reaper. */
	wf_posted_remove(flow->in.queue, receive);
	wf_copy(receive->work.buffer.base, bytes, envelope.length);
	wf_reap_one(receive, SIDE_RECEIVE, wf_flow_local(flow), peer, &envelope);
	return true;
}

/* Any light messages, each with a search for its receive. */
static __rte_noinline const uint8_t *
stream_searching(struct flow *flow, const uint8_t *at, const uint8_t *end)
{
	uint32_t most = run_room(&flow->in);
	uint32_t count;

	for (count = 0; count < most && at < end; count++) {
		struct envelope envelope;
		const uint8_t *bytes =
			read_light((const void *)at, (uint32_t)flow->in.next + count, &envelope);

		if (bytes == NULL || !give_searching(flow, envelope, bytes))
			break;
		at = bytes + envelope.length;
	}
	if (likely(count > 0))
		count_messages(flow, count);
	return at;
}

const uint8_t *
wf_light_messages_stream(struct flow *flow, const uint8_t *at, const uint8_t *end)
{
	const uint8_t *next =
		wf_messages_stream(flow, at, end, le16(((const struct wire_request *)at)->options));

	return next != at ? next : stream_searching(flow, at, end);
}

static __rte_always_inline bool
take_lone(struct flow *flow, const struct wire_request *request, uint16_t options,
	  const uint8_t *end)
{
	struct receive_queue *queue = flow->in.queue;
	bool tagged = options & REQUEST_TAG;
	struct chain *chain = tagged ? &queue->fresh : &queue->untagged;
	struct request *receive = chain->first;
	struct envelope envelope;
	struct request *next;

	if (unlikely(read_envelope((const void *)request, le16(request->frame.length), options,
				   &envelope) == NULL))
		return false;
	if (unlikely(receive == NULL || (tagged && queue->lines[true].count != 0) ||
		     !takes_at_once(receive, flow, &envelope))) {
		if (!give_searching(flow, envelope, end - envelope.length))
			return false;
		count_messages(flow, 1);
		return true;
	}
	next = receive->next;
	if (receive->work.peer != WHARF_PEER_ANY)
		wf_watch_remove_receive(receive);
	wf_copy(receive->work.buffer.base, end - envelope.length, envelope.length);
	wf_reap_one(receive, SIDE_RECEIVE, wf_flow_local(flow), wf_flow_peer(flow), &envelope);
	end_run(flow, chain, next, 1);
	return true;
}

bool
wf_light_message_lone(struct flow *flow, const struct wire_request *request, const uint8_t *end)
{
	uint16_t options = le16(request->options);

	if (unlikely(request->frame.code != WIRE_OP_SEND ||
		     le32(request->number) != (uint32_t)flow->in.next || run_room(&flow->in) == 0))
		return false;
	if (options == REQUEST_TAG)
		return take_lone(flow, request, REQUEST_TAG, end);
	if (options == 0)
		return take_lone(flow, request, 0, end);
	return !(options & ~LIGHT_OPTIONS) && take_lone(flow, request, options, end);
}

struct envelope
wf_envelope_of(const struct flow *flow, const struct ask *ask)
{
	struct envelope envelope = {.length = ask->length,
				    .endpoint = wf_flow_local(flow),
				    .ordered = ask->options & REQUEST_ORDERED};

	if (ask->options & REQUEST_TAG) {
		envelope.flags |= WHARF_COMPLETION_TAGGED;
		envelope.tag = le64(ask->extras.tag);
	}
	if (ask->options & REQUEST_IMMEDIATE) {
		envelope.flags |= WHARF_COMPLETION_IMMEDIATE;
		envelope.immediate = le64(ask->extras.immediate);
	}
	if (ask->options & REQUEST_SOLICITED)
		envelope.flags |= WHARF_COMPLETION_SOLICITED;
	return envelope;
}

/* A message on its way to a receive or to be held. It has one of the two, or has been refused. */
struct landing {
	struct envelope envelope;
	struct request *receive;
	struct held *held;
};

/* RESULT_OK if there is a place for the bytes that are `coming`. */
static inline enum wire_result
land(struct flow *flow, const struct head *head, bool coming, struct landing *landing)
{
	struct receive_queue *queue = flow->in.queue;

	*landing = (struct landing){.envelope = wf_envelope_of(flow, &head->ask)};
	if (unlikely(head->place != NULL)) {
		enum wire_result result = wf_access_invalidate(flow->circuit, head->place);

		if (result != RESULT_OK)
			return result;
		landing->envelope.flags |= WHARF_COMPLETION_INVALIDATED;
		landing->envelope.tag = le64(head->place->key);
	}
	landing->receive = wf_receive_take(queue, flow->source, &landing->envelope);
	if (landing->receive != NULL)
		return RESULT_OK;
	if (queue->retries && queue->patience_ns == 0)
		return RESULT_NOT_READY;
	landing->held = wf_held_create(flow, head->ask.number, &landing->envelope,
				       coming && !(head->ask.options & REQUEST_UNHELD));
	if (landing->held == NULL)
		return RESULT_FAILED;
	if (!landing->held->bodiless)
		return RESULT_OK;
	wf_held_shelve(landing->held);
	return RESULT_DEFERRED;
}

enum wire_result
wf_message_whole(struct flow *flow, const struct head *head)
{
	const struct origin origin = {flow, head->ask.number, wf_flow_peer(flow)};
	bool offered = head->ask.options & REQUEST_OFFER;
	struct landing landing;
	enum wire_result result = land(flow, head, !offered, &landing);

	if (result != RESULT_OK)
		return result;
	if (landing.held != NULL) {
		wf_copy(wf_held_bytes(landing.held), head->bytes, head->size);
		wf_held_shelve(landing.held);
	} else if (offered) {
		wf_receive_meet(landing.receive, &origin, &landing.envelope);
		wf_sink_pull(landing.receive);
		return RESULT_DEFERRED;
	} else {
		wf_receive_whole(landing.receive, &origin, &landing.envelope, head->bytes);
	}
	return RESULT_OK;
}

enum wire_result
wf_message_begin(struct flow *flow, struct arrival *arrival, const struct head *head)
{
	const struct origin origin = {flow, head->ask.number, wf_flow_peer(flow)};
	struct landing landing;
	enum wire_result result = land(flow, head, true, &landing);

	if (result != RESULT_OK)
		return result;
	arrival->held = landing.held;
	arrival->receive = landing.receive;
	if (landing.receive != NULL)
		wf_receive_meet(landing.receive, &origin, &landing.envelope);
	return RESULT_OK;
}

void
wf_message_place(struct arrival *arrival, uint64_t offset, const void *bytes, size_t length)
{
	if (arrival->receive != NULL)
		wf_receive_fill(arrival->receive, offset, bytes, length);
	else
		wf_copy(wf_held_bytes(arrival->held) + offset, bytes, length);
}

void
wf_message_end(struct arrival *arrival)
{
	struct held *held = arrival->held;
	struct request *receive;

	if (held == NULL) {
		wf_receive_complete(arrival->receive);
		return;
	}
	/* One may have been posted while the message was coming. */
	receive = wf_receive_take(held->queue, held->source, &held->envelope);
	if (receive != NULL)
		wf_receive_held(receive, held);
	else
		wf_held_shelve(held);
}

void
wf_message_abandon(struct arrival *arrival, enum wharf_status status)
{
	if (arrival->receive != NULL)
		wf_delivery_end(arrival->receive, wf_failure(status, arrival->touched));
	else
		wf_held_drop(arrival->held);
}
