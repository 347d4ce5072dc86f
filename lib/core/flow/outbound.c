/*
 * Our requests on a flow. One stays in the window until its outcome comes, not just
 * its acknowledgement, and a lost frame is written again from the window by number.
 * So once a request has completed, nothing can reach its buffers.
 */
#include "core/flow/outbound.h"
#include "core/flow/encode.h"
#include "core/offload/offload.h"

/* The target keeps a read's list until the read is done, so reads wait once theirs come to this. */
#define READ_LISTS_BYTES_MAX (UINT64_C(64) << 20)

/* In times `eager_bytes`. Past it, a round trip is little, and later requests should not wait. */
#define HOPEFUL_MOST 8

static __rte_noinline bool
may_start_special(const struct outbound *out, const struct request *request)
{
	const struct work *work = &request->work;

	if (work->op >= OP_CONTROL)
		return true;
	if (out->paused || !wf_order_allows(out, request))
		return false;
	if (work->doom != WHARF_STATUS_OK)
		return true;
	if (wf_work_is_message(work))
		return out->credit.spent != out->credit.limit;
	return out->list_bytes + wf_kept_list_bytes(work) <= READ_LISTS_BYTES_MAX;
}

static inline struct request *
next_in_order(const struct outbound *out)
{
	uint64_t ahead = out->next - out->base;
	struct request *request;

	if (ahead == out->window.count || unlikely(ahead >= WIRE_FLOW_WINDOW))
		return NULL;
	request = *wf_window_slot(out, out->next);
	if (out->offset > 0)
		return request;
	if (wf_work_is_special(&request->work))
		return may_start_special(out, request) ? request : NULL;
	if (unlikely(out->paused ||
		     (request->work.op == WHARF_OP_SEND && out->credit.spent == out->credit.limit)))
		return NULL;
	return request;
}

/* The next request, if there is one and it may be sent. */
static inline struct request *
next_to_send(const struct outbound *out)
{
	struct request *request = next_in_order(out);

	if (likely(out->offload == 0) || request == NULL)
		return request;
	if (out->offload & (OFFLOAD_LENT | OFFLOAD_UNSETTLED))
		return NULL;
	return out->offset > 0 || wf_direct_allows(OWNER(out, struct flow, out), request) ?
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

/* The flags of a light send that show in its frame. */
#define SHOWN_FLAGS (WHARF_TAGGED | WHARF_IMMEDIATE)

enum streamed {
	STREAMED_NONE,
	STREAMED_SOME,
	STREAMED_UNTIL_FULL, /* The next is like them, and has no room. */
};

/*
 * Writes the small sends, or writes, that come next and have that sort and those flags, in a loop
 * that keeps its state in registers. This is where the message rate is made.
 */
static __rte_always_inline enum streamed
stream(struct flow *flow, struct composer *composer, enum wharf_op op, enum sort sort,
       uint32_t flags)
{
	struct outbound *out = &flow->out;
	const struct deque window = out->window;
	uint32_t first = (uint32_t)(out->next - out->base);
	uint32_t most = RTE_MIN(window.count, (uint32_t)WIRE_FLOW_WINDOW) - first;
	uint32_t number = (uint32_t)out->next;
	bool sends = op == WHARF_OP_SEND;
	uint64_t longest = sends ? flow->endpoint->eager_bytes : UINT16_MAX;
	size_t header = wf_light_header(flags) + (sends ? 0 : sizeof(struct wire_place));
	uint8_t *end = composer->writer.end;
	uint8_t *at = composer->writer.at + (composer->flow == flow ? 0 : sizeof(struct wire_flow));
	enum streamed streamed = STREAMED_SOME;
	uint32_t count;

	if (sends)
		most = RTE_MIN(most, out->credit.limit - out->credit.spent);
	for (count = 0; count < most; count++) {
		const struct work *work = &(*wf_window_at(&window, first + count))->work;
		uint64_t length = work->buffer.length;
		const char *bytes = work->buffer.base;

		if (unlikely(work->op != op || work->sort != sort || length > longest ||
			     (sort == SORT_LIGHT && (work->flags & SHOWN_FLAGS) != flags)))
			break;
		if (unlikely(end - at < (ptrdiff_t)(header + length))) {
			if (wf_is_whole(header + length, composer->channel))
				streamed = STREAMED_UNTIL_FULL;
			break;
		}
		wf_prefetch_stream(at, true);
		if (sort == SORT_PLAIN) {
			at = wf_write_plain(at, number + count, sends ? NULL : &work->remote, bytes,
					    length);
			continue;
		}
		at = wf_write_light(at, number + count, flags, work->match.tag, work->value,
				    length);
		wf_copy(at, bytes, length);
		at += length;
	}
	if (count == 0)
		return STREAMED_NONE;
	if (composer->flow != flow)
		wf_compose_name(composer, flow);
	if (!sends && unlikely(composer->channel->shield != NULL))
		wf_conceal_requests(composer->channel->shield, composer->writer.at, at);
	composer->writer.at = at;
	out->next += count;
	spend_credit(flow, sends ? count : 0);
	return streamed;
}

/* For one that is not special. */
static __rte_noinline enum streamed
stream_like(struct flow *flow, struct composer *composer, const struct work *work)
{
	/* A lease may cover any of the writes that follow. */
	if (work->op == WHARF_OP_WRITE && likely(flow->out.offload == 0))
		return stream(flow, composer, WHARF_OP_WRITE, SORT_PLAIN, 0);
	if (work->op != WHARF_OP_SEND || unlikely(flow->out.offload & OFFLOAD_DOUBTFUL))
		return STREAMED_NONE;
	if (work->sort == SORT_PLAIN)
		return stream(flow, composer, WHARF_OP_SEND, SORT_PLAIN, 0);
	if ((work->flags & SHOWN_FLAGS) == WHARF_TAGGED)
		return stream(flow, composer, WHARF_OP_SEND, SORT_LIGHT, WHARF_TAGGED);
	return stream(flow, composer, WHARF_OP_SEND, SORT_LIGHT, work->flags & SHOWN_FLAGS);
}

/* A request has begun to be sent. */
static inline void
count_started(struct flow *flow, const struct request *request)
{
	const struct work *work = &request->work;

	spend_credit(flow, wf_work_is_message(work));
	flow->out.unfenced += wf_holds_fence(work);
	if (unlikely(flow->out.offload != 0))
		wf_direct_passed_over(flow, request);
	if (wf_work_is_special(work)) {
		flow->out.list_bytes += wf_kept_list_bytes(work);
		wf_order_started(&flow->out, work);
	}
}

/* Ends the next request, which will have no number: the one behind it takes that. */
static void
end_unnumbered(struct flow *flow, struct request *request, struct ending ending)
{
	struct outbound *out = &flow->out;

	for (uint64_t number = out->next; number > out->base; number--)
		*wf_window_slot(out, number) = *wf_window_slot(out, number - 1);
	wf_deque_pop(&out->window);
	flow->circuit->channel.awaited--;
	wf_credit_unwait(flow, wf_work_is_message(&request->work));
	wf_order_end(flow, out->next, request, ending);
}

void
wf_outbound_drop_doomed(struct flow *flow)
{
	struct request *request;

	while ((request = next_to_send(&flow->out)) != NULL && flow->out.offset == 0 &&
	       wf_work_is_special(&request->work) && request->work.doom != WHARF_STATUS_OK)
		end_unnumbered(flow, request, wf_failure(request->work.doom, false));
}

void
wf_outbound_start_direct(struct circuit *circuit)
{
	LIST_EACH(link, &circuit->sending) {
		struct flow *flow = OWNER(link, struct flow, sending_link);
		struct request *request;

		if (!(flow->out.offload & OFFLOAD_LEASED))
			continue;
		while ((request = next_to_send(&flow->out)) != NULL && flow->out.offset == 0 &&
		       wf_direct_start(flow, request))
			continue;
		if (request == NULL && wf_list_empty(&flow->sources))
			wf_list_remove(link);
	}
	wf_direct_flush(circuit);
}

/* False if there is no room. */
static bool
send_datagram(struct flow *flow, struct composer *composer, struct request *request)
{
	const struct shape shape = wf_shape_of(&request->work, composer->channel);

	if (shape.header + shape.stream + WIRE_PACKET_OVERHEAD >
	    wf_channel_lone_limit(composer->channel)) {
		end_unnumbered(flow, request, wf_failure(WHARF_STATUS_LOCAL_LENGTH, false));
		return true;
	}
	if (!wf_write_whole(composer, flow, &request->work, &shape, flow->out.next))
		return false;
	((struct wire_frame *)(composer->writer.at - shape.header - shape.stream))->type =
		FRAME_DATAGRAM;
	wf_compose_record(composer, (struct span){.owner = flow, .kind = SPAN_DATAGRAM});
	end_unnumbered(flow, request, ENDED_WELL);
	return true;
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

static inline uint64_t
first_leg(const struct flow *flow, const struct work *work, const struct shape *shape)
{
	if (work->op == WHARF_OP_WRITE && wf_may_lend(flow, work->buffer.length))
		return shape->stream - work->buffer.length + LOAN_LEAD;
	return shape->stream;
}

/* For a request that takes several frames. Returns whether there may be room for another. */
static inline bool
send_part(struct flow *flow, struct composer *composer, struct request *request,
	  const struct shape *shape)
{
	const struct work *work = &request->work;
	struct outbound *out = &flow->out;
	struct leg *leg = &request->leg;
	size_t part;

	if (out->offset == 0)
		*leg = (struct leg){.end = first_leg(flow, work, shape)};
	if (unlikely(out->offset == leg->end)) {
		wf_leg_next(leg, &(struct stream){.flow = flow,
						  .number = out->next,
						  .subject = SUBJECT_WRITE,
						  .prefix = shape->stream - work->buffer.length,
						  .end = shape->stream,
						  .buffer = &work->buffer});
		out->offload |= leg->loan != NULL ? OFFLOAD_LENT : 0;
		return true;
	}
	part = wf_write_part(composer, flow, work, shape, out->next, out->offset,
			     leg->end - out->offset);
	if (part == 0)
		return false;
	if (out->offset == 0)
		count_started(flow, request);
	out->offset += part;
	if (out->offset < shape->stream)
		return out->offset == leg->end;
	out->offset = 0;
	out->next++;
	return true;
}

void
wf_outbound_resume(struct flow *flow, uint64_t offset, bool whole)
{
	flow->out.offload &= ~OFFLOAD_LENT;
	flow->out.offset = whole ? 0 : offset;
	flow->out.next += whole;
	wf_flow_wake(flow);
}

/*
 * While receives are being posted in time, a pull's round trip is saved. But a device does better,
 * and a message should not overtake one that is being pulled.
 */
static inline void
hope_for(const struct flow *flow, struct request *request)
{
	const struct work *work = &request->work;
	uint64_t eager = work->endpoint->eager_bytes;

	if (work->op == WHARF_OP_SEND && work->buffer.length > eager &&
	    work->buffer.length <= HOPEFUL_MOST * eager &&
	    !wf_may_lend(flow, work->buffer.length) && !(wf_work_flags(work) & WORK_DATAGRAM) &&
	    wf_ahead(flow->out.offered, flow->out.base) < 0 && wf_list_empty(&flow->out.late))
		wf_request_promote(request)->work.flags |= WORK_HOPEFUL;
}

void
wf_outbound_compose(struct flow *flow, struct composer *composer)
{
	struct outbound *out = &flow->out;
	uint64_t run = out->next;
	struct request *request;

	while ((request = next_to_send(out)) != NULL) {
		struct shape shape;
		bool has_room;

		if (unlikely(out->offload != 0) && out->offset == 0 &&
		    wf_direct_start(flow, request))
			continue;
		if (unlikely(out->hopes) && out->offset == 0)
			hope_for(flow, request);
		if (wf_work_is_special(&request->work) && out->offset == 0) {
			if (request->work.doom != WHARF_STATUS_OK) {
				wf_outbound_drop_doomed(flow);
				continue;
			}
			if (request->work.flags & WORK_DATAGRAM) {
				if (!send_datagram(flow, composer, request))
					break;
				continue;
			}
			request->work.follows = wf_order_follows(out, &request->work);
		} else if (out->offset == 0) {
			enum streamed streamed = stream_like(flow, composer, &request->work);

			if (streamed == STREAMED_UNTIL_FULL)
				break;
			if (streamed == STREAMED_SOME)
				continue;
		}
		shape = wf_shape_of(&request->work, composer->channel);
		if (likely(shape.whole)) {
			if (!wf_write_whole(composer, flow, &request->work, &shape, out->next))
				break;
			count_started(flow, request);
			if (shape.options & REQUEST_OFFER)
				out->offered = (uint32_t)out->next;
			out->next++;
			continue;
		}
		record_run(composer, flow, run, out->next);
		has_room = send_part(flow, composer, request, &shape);
		run = out->next;
		if (!has_room)
			break;
	}
	record_run(composer, flow, run, out->next);
	if (unlikely(out->direct_count > 0))
		wf_direct_flush(flow->circuit);
}

bool
wf_outbound_stretch(struct flow *flow, struct stretch *stretch)
{
	struct outbound *out = &flow->out;
	const struct request *request;
	const struct work *work;

	if (out->offset == 0)
		return false;
	request = *wf_window_slot(out, out->next);
	work = &request->work;
	*stretch = (struct stretch){.span = {.owner = flow, .kind = SPAN_PART, .number = out->next},
				    .sent = &out->offset,
				    .end = request->leg.end,
				    .buffer = &work->buffer};
	return work->range_count == 0 && work->op != WHARF_OP_ATOMIC;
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
		/* It was whole when it was first sent, and the path has narrowed since. */
		if (unlikely(!shape.whole)) {
			wf_channel_requeue(composer->channel,
					   &(struct span){.owner = flow,
							  .kind = SPAN_PART,
							  .number = span->number,
							  .length = (uint16_t)shape.stream,
							  .born = span->born});
			if (wrote)
				record_run(composer, flow, first, span->number);
			first = span->number + 1;
			wrote = false;
			continue;
		}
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

uint32_t
wf_outbound_unsignalled(const struct flow *flow)
{
	uint32_t count = 0;

	for (uint32_t i = 0; i < flow->out.window.count; i++) {
		const struct request *request = *wf_window_at(&flow->out.window, i);

		count += request != NULL && (wf_work_flags(&request->work) & WHARF_UNSIGNALLED);
	}
	LIST_EACH(link, &flow->out.late)
		count += !!(OWNER(link, struct request, link)->work.flags & WHARF_UNSIGNALLED);
	return count;
}
