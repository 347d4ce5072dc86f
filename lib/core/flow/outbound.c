/*
 * Our requests on a flow. One stays in the window until its outcome comes, not just
 * its acknowledgement, and a lost frame is written again from the window by number.
 * So once a request has completed, nothing can reach its buffers.
 */
#include "core/flow/encode.h"

static inline struct request **
slot(const struct outbound *out, uint64_t number)
{
	return wf_deque_at(&out->window, (uint32_t)(number - out->base), sizeof(struct request *));
}

void
wf_outbound_start(struct request *request)
{
	struct wharf_endpoint *endpoint = request->work.endpoint;
	struct peer *peer = wf_peer_find(&endpoint->loop->peer_slots, request->work.peer);
	struct request **place;
	struct flow *flow;

	/* A guest, long gone, that was dropped while the request crossed the ring. */
	if (unlikely(peer == NULL)) {
		wf_request_fail(request, WHARF_STATUS_PEER_CLOSED, false);
		return;
	}
	flow = peer->flow;
	if (unlikely(flow == NULL || flow->endpoint != endpoint))
		flow = wf_flow_to(endpoint, peer);
	place = likely(flow != NULL) ? wf_deque_push(&flow->out.window, sizeof(struct request *)) :
				       NULL;
	if (unlikely(place == NULL)) {
		wf_request_fail(request, WHARF_STATUS_LOCAL_OPERATION, false);
		return;
	}
	*place = request;
	flow->out.credit.waiting += request->work.op == WHARF_OP_SEND;
	flow->circuit->channel.awaited++;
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
take_out(struct flow *flow, uint64_t number)
{
	struct outbound *out = &flow->out;

	*slot(out, number) = NULL;
	flow->circuit->channel.awaited--;
	/* The peer has heard enough of a request that is still being sent. */
	if (unlikely(number == out->next)) {
		out->next++;
		out->offset = 0;
	}
	while (out->base < out->next && *slot(out, out->base) == NULL) {
		wf_deque_pop(&out->window);
		out->base++;
	}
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
	if (unlikely(out->credit.spent == out->credit.limit) && request->work.op == WHARF_OP_SEND &&
	    out->offset == 0)
		return NULL;
	return request;
}

bool
wf_outbound_sendable(const struct flow *flow)
{
	return next_to_send(&flow->out) != NULL;
}

static inline void
spend_credit(struct flow *flow, const struct request *request)
{
	struct credit_out *credit = &flow->out.credit;

	if (request->work.op != WHARF_OP_SEND)
		return;
	credit->waiting--;
	if (unlikely(++credit->spent == credit->limit) && credit->waiting > 0)
		wf_flow_loop(flow)->stats.credit_stalls++;
}

static inline void
record_run(struct composer *composer, struct flow *flow, uint64_t first, uint64_t end)
{
	if (end > first)
		wf_compose_record(composer, (struct span){.owner = flow,
							  .kind = SPAN_RUN,
							  .number = first,
							  .length = (uint32_t)(end - first)});
}

void
wf_outbound_compose(struct flow *flow, struct composer *composer)
{
	struct outbound *out = &flow->out;
	uint64_t run = out->next;
	const struct request *request;

	while ((request = next_to_send(out)) != NULL) {
		const struct shape shape = wf_shape_of(&request->work, composer->channel);
		size_t part;

		if (likely(shape.whole)) {
			if (!wf_write_whole(composer, flow, &request->work, &shape, out->next))
				break;
			spend_credit(flow, request);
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
			spend_credit(flow, request);
		out->offset += part;
		if (out->offset < shape.stream)
			break;
		out->offset = 0;
		run = ++out->next;
	}
	record_run(composer, flow, run, out->next);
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

static inline void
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

enum verdict
wf_outbound_outcome(struct flow *flow, const struct wire_outcome *outcome)
{
	uint64_t first = le64(outcome->first);
	uint32_t count = le32(outcome->count);

	if (unlikely(count > WIRE_FLOW_WINDOW || first > flow->out.next + 1 ||
		     first + count > flow->out.next + 1))
		return FRAME_MALFORMED;
	wf_credit_raise(&flow->out.credit, le32(outcome->credit));
	for (uint32_t i = 0; i < count; i++)
		take_outcome(flow, first + i, outcome->frame.code);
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
	out->credit.waiting = 0;
}
