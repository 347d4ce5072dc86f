/*
 * Our requests on a flow. One stays in the window until its outcome comes, not just
 * its acknowledgement, and a lost frame is written again from the window by number.
 * So once a request has completed, nothing can reach its buffers.
 */
#include "core/flow/encode.h"

/* The target keeps a read's list until the read is done, so reads wait once theirs come to this. */
#define READ_LISTS_BYTES_MAX (UINT64_C(64) << 20)

static inline uint64_t
kept_list_bytes(const struct request *request)
{
	return request->work.op == WHARF_OP_READ ?
		       request->work.range_count * sizeof(struct wire_range) :
		       0;
}

static inline struct request **
slot_in(const struct deque *window, uint32_t index)
{
	return wf_deque_at(window, index, sizeof(struct request *));
}

static inline struct request **
slot(const struct outbound *out, uint64_t number)
{
	return slot_in(&out->window, (uint32_t)(number - out->base));
}

static void
fail_chain(struct request *request, enum wharf_status status)
{
	for (struct request *next; request != NULL; request = next) {
		next = request->next;
		wf_request_fail(request, status, false);
	}
}

void
wf_outbound_start(struct request *first, uint32_t count)
{
	struct wharf_endpoint *endpoint = first->work.endpoint;
	struct flow *flow = endpoint->last_flow;
	struct deque window;

	if (unlikely(flow == NULL || flow->peer != first->work.peer)) {
		struct peer *peer = wf_peer_find(&endpoint->loop->peer_slots, first->work.peer);

		/* A guest, long gone, that was dropped while the requests crossed the ring. */
		if (peer == NULL) {
			fail_chain(first, WHARF_STATUS_PEER_CLOSED);
			return;
		}
		flow = peer->flow != NULL && peer->flow->endpoint == endpoint ?
			       peer->flow :
			       wf_flow_to(endpoint, peer);
		endpoint->last_flow = flow;
	}
	if (unlikely(flow == NULL ||
		     !wf_deque_reserve(&flow->out.window, count, sizeof(struct request *)))) {
		fail_chain(first, WHARF_STATUS_LOCAL_OPERATION);
		return;
	}

	window = flow->out.window;
	for (struct request *request = first; request != NULL; request = request->next)
		*slot_in(&window, window.count++) = request;
	flow->out.window.count = window.count;
	flow->out.credit.waiting += first->work.op == WHARF_OP_SEND ? count : 0;
	flow->circuit->channel.awaited += count;
	wf_flow_wake(flow);
}

struct request *
wf_outbound_find(const struct flow *flow, uint64_t number)
{
	const struct outbound *out = &flow->out;

	if (number < out->base || number >= out->next + (out->offset > 0))
		return NULL;
	return *slot(out, number);
}

static inline void
advance_base(struct outbound *out)
{
	while (out->base < out->next && *slot_in(&out->window, 0) == NULL) {
		wf_deque_pop(&out->window);
		out->base++;
	}
}

static inline void
take_out(struct flow *flow, uint64_t number)
{
	struct outbound *out = &flow->out;

	out->list_bytes -= kept_list_bytes(*slot(out, number));
	*slot(out, number) = NULL;
	flow->circuit->channel.awaited--;
	/* The peer has heard enough of a request that is still being sent. */
	if (unlikely(number == out->next)) {
		out->next++;
		out->offset = 0;
	}
	advance_base(out);
}

static inline void
wake_if_waiting(struct flow *flow)
{
	if (flow->out.next < flow->out.base + flow->out.window.count)
		wf_flow_wake(flow);
}

void
wf_outbound_remove(struct flow *flow, uint64_t number)
{
	take_out(flow, number);
	wake_if_waiting(flow);
}

/* The next request, if there is one and it may be sent. */
static inline struct request *
next_to_send(const struct outbound *out)
{
	uint64_t ahead = out->next - out->base;
	struct request *request;

	if (ahead == out->window.count || unlikely(ahead >= WIRE_FLOW_WINDOW))
		return NULL;
	request = *slot(out, out->next);
	if (out->offset > 0)
		return request;
	if (request->work.op == WHARF_OP_SEND)
		return likely(out->credit.spent != out->credit.limit) ? request : NULL;
	return likely(out->list_bytes + kept_list_bytes(request) <= READ_LISTS_BYTES_MAX) ?
		       request :
		       NULL;
}

bool
wf_outbound_sendable(const struct flow *flow)
{
	return next_to_send(&flow->out) != NULL;
}

static inline void
spend_credit(struct flow *flow, uint32_t messages)
{
	struct credit_out *credit = &flow->out.credit;

	credit->waiting -= messages;
	credit->spent += messages;
	if (unlikely(credit->spent == credit->limit) && messages > 0 && credit->waiting > 0)
		wf_flow_loop(flow)->stats.credit_stalls++;
}

/*
 * Writes the small messages that come next, in a loop that keeps its state in
 * registers. This is where the message rate is made. Returns whether there were any.
 */
static inline bool
stream_messages(struct flow *flow, struct composer *composer)
{
	struct outbound *out = &flow->out;
	const struct deque window = out->window;
	uint32_t first = (uint32_t)(out->next - out->base);
	uint32_t most = RTE_MIN(window.count, (uint32_t)WIRE_FLOW_WINDOW) - first;
	uint32_t number = (uint32_t)out->next;
	uint64_t eager_bytes = flow->endpoint->eager_bytes;
	uint8_t *end = composer->writer.end;
	uint8_t *at = composer->writer.at + (composer->flow == flow ? 0 : sizeof(struct wire_flow));
	uint32_t count;

	most = RTE_MIN(most, out->credit.limit - out->credit.spent);
	for (count = 0; count < most; count++) {
		const struct work *work = &(*slot_in(&window, first + count))->work;
		uint64_t length = work->buffer.length;
		const char *bytes = work->buffer.base;

		if (work->op != WHARF_OP_SEND || work->owns_memory || length > eager_bytes ||
		    end - at < (ptrdiff_t)(sizeof(struct wire_request) + length))
			break;
		at = wf_write_message(at, number + count, bytes, length);
	}
	if (count == 0)
		return false;
	if (composer->flow != flow)
		wf_compose_name(composer, flow);
	composer->writer.at = at;
	out->next += count;
	spend_credit(flow, count);
	return true;
}

/* A request has begun to be sent. */
static inline void
count_started(struct flow *flow, const struct request *request)
{
	spend_credit(flow, request->work.op == WHARF_OP_SEND);
	flow->out.list_bytes += kept_list_bytes(request);
}

static inline void
record_run(struct composer *composer, struct flow *flow, uint64_t first, uint64_t end)
{
	if (end > first)
		wf_compose_record(composer, (struct span){.owner = flow,
							  .kind = SPAN_RUN,
							  .number = first,
							  .length = (uint16_t)(end - first)});
}

void
wf_outbound_sent_message(struct flow *flow, struct composer *composer)
{
	spend_credit(flow, 1);
	flow->out.next++;
	record_run(composer, flow, flow->out.next - 1, flow->out.next);
}

void
wf_outbound_compose(struct flow *flow, struct composer *composer)
{
	struct outbound *out = &flow->out;
	uint64_t run = out->next;
	const struct request *request;

	while ((request = next_to_send(out)) != NULL) {
		struct shape shape;
		size_t part;

		if (request->work.op == WHARF_OP_SEND && out->offset == 0 &&
		    stream_messages(flow, composer))
			continue;
		shape = wf_shape_of(&request->work, composer->channel);
		if (likely(shape.whole)) {
			if (!wf_write_whole(composer, flow, &request->work, &shape, out->next))
				break;
			count_started(flow, request);
			out->next++;
			continue;
		}
		record_run(composer, flow, run, out->next);
		run = out->next;
		part = wf_write_part(composer, flow, &request->work, &shape, out->next, out->offset,
				     shape.stream - out->offset);
		if (part == 0)
			break;
		if (out->offset == 0)
			count_started(flow, request);
		out->offset += part;
		if (out->offset < shape.stream)
			break;
		out->offset = 0;
		run = ++out->next;
	}
	record_run(composer, flow, run, out->next);
}

bool
wf_outbound_stretch(struct flow *flow, struct stretch *stretch)
{
	struct outbound *out = &flow->out;
	const struct work *work;

	if (out->offset == 0)
		return false;
	work = &(*slot(out, out->next))->work;
	*stretch = (struct stretch){.span = {.owner = flow, .kind = SPAN_PART, .number = out->next},
				    .sent = &out->offset,
				    .end = work->buffer.length,
				    .buffer = &work->buffer};
	return work->range_count == 0;
}

bool
wf_outbound_repeat_run(struct composer *composer, struct span *span)
{
	struct flow *flow = span->owner;
	uint64_t first = span->number;
	bool wrote = false;

	for (; span->length > 0; span->number++, span->length--) {
		const struct request *request = wf_outbound_find(flow, span->number);
		struct shape shape;

		if (request == NULL)
			continue;
		shape = wf_shape_of(&request->work, composer->channel);
		if (!wf_write_whole(composer, flow, &request->work, &shape, span->number))
			break;
		wrote = true;
	}
	if (wrote)
		record_run(composer, flow, first, span->number);
	return span->length == 0;
}

bool
wf_outbound_repeat_part(struct composer *composer, struct span *span)
{
	const struct request *request = wf_outbound_find(span->owner, span->number);
	struct shape shape;
	size_t part;

	if (request == NULL)
		return true;
	shape = wf_shape_of(&request->work, composer->channel);
	part = wf_write_part(composer, span->owner, &request->work, &shape, span->number,
			     span->offset, span->length);
	span->offset += part;
	span->length -= part;
	return span->length == 0;
}

static void
fail(struct request *request, uint8_t result)
{
	static const struct {
		enum wharf_status status;
		enum wharf_cause cause;
	} meanings[RESULT_END] = {
		[RESULT_FAILED] = {WHARF_STATUS_REMOTE_OPERATION, WHARF_CAUSE_NONE},
		[RESULT_UNSUPPORTED] = {WHARF_STATUS_UNSUPPORTED, WHARF_CAUSE_NONE},
		[RESULT_NO_ENDPOINT] = {WHARF_STATUS_NO_ENDPOINT, WHARF_CAUSE_NONE},
		[RESULT_BAD_KEY] = {WHARF_STATUS_REMOTE_ACCESS, WHARF_CAUSE_KEY},
		[RESULT_BAD_TOKEN] = {WHARF_STATUS_REMOTE_ACCESS, WHARF_CAUSE_TOKEN},
		[RESULT_BAD_RIGHTS] = {WHARF_STATUS_REMOTE_ACCESS, WHARF_CAUSE_RIGHTS},
		[RESULT_BAD_BOUNDS] = {WHARF_STATUS_REMOTE_ACCESS, WHARF_CAUSE_BOUNDS},
	};
	/* A read changes only our own memory, so we know. */
	bool touched = request->work.op == WHARF_OP_READ ? request->got != NULL :
							   (result & RESULT_PARTIAL) != 0;
	uint8_t known = result & ~RESULT_PARTIAL;

	if (known < RESULT_FAILED || known >= RESULT_END)
		known = RESULT_FAILED;
	wf_request_fail(request, meanings[known].status, touched)->cause = meanings[known].cause;
}

static inline void
finish(struct request *request, uint8_t result)
{
	if (likely(result == RESULT_OK))
		wf_request_complete(request, request->work.buffer.length);
	else
		fail(request, result);
}

static void
take_outcome(struct flow *flow, uint64_t number, uint8_t result)
{
	struct request *request = wf_outbound_find(flow, number);

	if (unlikely(request == NULL)) {
		if (result != RESULT_DEFERRED && flow->transfers.count > 0)
			request = wf_source_end(flow, number, SUBJECT_MESSAGE);
		if (request != NULL)
			finish(request, result);
		return;
	}
	/* A read has only been admitted. It is done when its bytes are here. */
	if (request->work.op == WHARF_OP_READ && result == RESULT_OK &&
	    request->work.buffer.length > 0)
		return;
	take_out(flow, number);
	if (unlikely(result == RESULT_DEFERRED) && request->work.op == WHARF_OP_SEND)
		wf_source_offer(flow, number, request);
	else
		finish(request, result);
}

/* Completes the sends and writes at the front of the window, up to `most`. Returns how many. */
static inline uint32_t
reap_front(struct flow *flow, uint32_t most)
{
	struct outbound *out = &flow->out;
	struct reaper reaper = wf_reaper_begin(flow->endpoint, SIDE_SEND);
	const struct deque window = out->window;
	uint32_t count;

	for (count = 0; count < most; count++) {
		struct request *request = *slot_in(&window, count);

		if (unlikely(request == NULL || request->work.op == WHARF_OP_READ))
			break;
		wf_reap(&reaper, request, request->work.peer, request->work.buffer.length);
	}
	wf_reaper_end(&reaper);
	wf_deque_drop(&out->window, count);
	out->base += count;
	flow->circuit->channel.awaited -= count;
	advance_base(out);
	return count;
}

enum verdict
wf_outbound_outcome(struct flow *flow, const struct wire_outcome *outcome)
{
	uint64_t first = le64(outcome->first);
	uint32_t count = le32(outcome->count);
	uint32_t done = 0;

	if (unlikely(count > WIRE_FLOW_WINDOW || first > flow->out.next + 1 ||
		     first + count > flow->out.next + 1))
		return FRAME_MALFORMED;
	wf_credit_raise(&flow->out.credit, le32(outcome->credit));
	if (likely(outcome->frame.code == RESULT_OK && first == flow->out.base && count > 0 &&
		   first + count <= flow->out.next))
		done = reap_front(flow, count);
	else if (first < flow->out.base && flow->transfers.count == 0)
		done = (uint32_t)RTE_MIN(flow->out.base - first, (uint64_t)count);
	for (; done < count; done++)
		take_outcome(flow, first + done, outcome->frame.code);
	wake_if_waiting(flow);
	return FRAME_TAKEN;
}

enum verdict
wf_outbound_pull(struct flow *flow, const struct wire_pull *pull)
{
	uint64_t number = le64(pull->number);
	const struct request *request = wf_outbound_find(flow, number);

	/* It has passed the outcome that says the message is deferred. */
	if (request != NULL) {
		if (request->work.op != WHARF_OP_SEND)
			return FRAME_MALFORMED;
		take_outcome(flow, number, RESULT_DEFERRED);
		wake_if_waiting(flow);
	}
	return wf_source_pull(flow, number, le64(pull->length));
}

void
wf_outbound_abort(struct flow *flow, enum wharf_status status, bool tell)
{
	struct outbound *out = &flow->out;
	uint64_t started_end = out->next + (out->offset > 0);

	for (; out->window.count > 0; wf_deque_pop(&out->window), out->base++) {
		struct request *request = *slot(out, out->base);
		bool started = out->base < started_end;
		enum wire_subject subject;

		if (request == NULL)
			continue;
		subject = request->work.op == WHARF_OP_SEND ? SUBJECT_MESSAGE : SUBJECT_MEMORY;
		if (started && tell)
			wf_flow_note(flow, wf_note_release(out->base, subject), true);
		wf_request_fail(request, status,
				request->work.op == WHARF_OP_READ ? request->got != NULL : started);
		flow->circuit->channel.awaited--;
	}
	/* The peer never saw the numbers of those that were not started, so they are used again. */
	out->base = started_end;
	out->next = started_end;
	out->offset = 0;
	out->list_bytes = 0;
	out->credit.waiting = 0;
}
