/* How our requests leave a flow: by the peer's answer, or because we give them up. */
#include "core/flow/outbound.h"
#include "core/offload/offload.h"

struct request *
wf_outbound_find(const struct flow *flow, uint64_t number)
{
	const struct outbound *out = &flow->out;

	if (number < out->base || number >= wf_window_started_end(out))
		return NULL;
	return *wf_window_slot(out, number);
}

static inline void
advance_base(struct outbound *out)
{
	while (out->base < out->next && *wf_window_at(&out->window, 0) == NULL) {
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

static inline struct request *
take_out(struct flow *flow, uint64_t number)
{
	struct outbound *out = &flow->out;
	struct request *request = *wf_window_slot(out, number);

	out->list_bytes -= wf_kept_list_bytes(&request->work);
	out->unfenced -= wf_holds_fence(&request->work);
	*wf_window_slot(out, number) = NULL;
	flow->circuit->channel.awaited--;
	/* The peer has heard enough of a request that is still being sent. */
	if (unlikely(number == out->next)) {
		if (request->leg.loan != NULL)
			wf_loan_recall(&request->leg);
		out->offload &= ~OFFLOAD_LENT;
		out->next++;
		out->offset = 0;
	}
	if (wf_work_is_special(&request->work))
		wf_fetch_forget(flow->circuit, request->got);
	advance_base(out);
	wake_if_waiting(flow);
	return request;
}

void
wf_outbound_end(struct flow *flow, uint64_t number, struct ending ending)
{
	wf_order_end(flow, number, take_out(flow, number), ending);
}

/* These change only our own memory, so we know whether they did. */
static bool
only_reads(const struct request *request)
{
	return request->work.op == WHARF_OP_READ || request->work.op == WHARF_OP_RESOLVE;
}

static bool
has_bytes(const struct request *request)
{
	return wf_work_is_special(&request->work) && request->got != NULL;
}

static struct ending
ending_of(const struct request *request, uint8_t result)
{
	static const struct ending meanings[RESULT_END] = {
		[RESULT_OK] = {.status = WHARF_STATUS_REMOTE_OPERATION},
		[RESULT_DEFERRED] = {.status = WHARF_STATUS_REMOTE_OPERATION},
		[RESULT_FAILED] = {.status = WHARF_STATUS_REMOTE_OPERATION},
		[RESULT_UNSUPPORTED] = {.status = WHARF_STATUS_UNSUPPORTED},
		[RESULT_NO_ENDPOINT] = {.status = WHARF_STATUS_NO_ENDPOINT},
		[RESULT_BAD_KEY] = {.status = WHARF_STATUS_REMOTE_ACCESS, .cause = WHARF_CAUSE_KEY},
		[RESULT_BAD_TOKEN] = {.status = WHARF_STATUS_REMOTE_ACCESS,
				      .cause = WHARF_CAUSE_TOKEN},
		[RESULT_BAD_RIGHTS] = {.status = WHARF_STATUS_REMOTE_ACCESS,
				       .cause = WHARF_CAUSE_RIGHTS},
		[RESULT_BAD_BOUNDS] = {.status = WHARF_STATUS_REMOTE_ACCESS,
				       .cause = WHARF_CAUSE_BOUNDS},
		[RESULT_BAD_ALIGNMENT] = {.status = WHARF_STATUS_REMOTE_ACCESS,
					  .cause = WHARF_CAUSE_ALIGNMENT},
		[RESULT_FAULT] = {.status = WHARF_STATUS_REMOTE_FAULT},
		[RESULT_NOT_READY] = {.status = WHARF_STATUS_NOT_READY},
		[RESULT_WRONG_KIND] = {.status = WHARF_STATUS_NO_ENDPOINT,
				       .cause = WHARF_CAUSE_KIND},
		[RESULT_BAD_POLICY] = {.status = WHARF_STATUS_REMOTE_ACCESS,
				       .cause = WHARF_CAUSE_POLICY},
		[RESULT_OVER_LIMIT] = {.status = WHARF_STATUS_REMOTE_OPERATION,
				       .cause = WHARF_CAUSE_LIMIT},
	};
	uint8_t known = result & ~RESULT_PARTIAL;
	/* One that is unknown could be a new kind of success. */
	bool touched = (result & RESULT_PARTIAL) || known >= RESULT_END;
	struct ending ending;

	if (likely(result == RESULT_OK))
		return ENDED_WELL;
	ending = known < RESULT_END ? meanings[known] :
				      (struct ending){.status = WHARF_STATUS_LOCAL_UNSUPPORTED};
	if (only_reads(request))
		touched = has_bytes(request);
	/* A token is revoked when its message comes, whatever becomes of the message. */
	else if ((wf_work_flags(&request->work) & WHARF_INVALIDATE) &&
		 ending.status != WHARF_STATUS_REMOTE_ACCESS)
		touched = true;
	ending.effect = touched ? WHARF_EFFECT_UNKNOWN : WHARF_EFFECT_NONE;
	return ending;
}

static void
take_outcome(struct flow *flow, uint64_t number, uint8_t result)
{
	struct request *request = wf_outbound_find(flow, number);

	if (unlikely(request == NULL)) {
		if (result != RESULT_DEFERRED && flow->transfers.count > 0)
			request = wf_source_end(flow, number, SUBJECT_MESSAGE);
		if (request != NULL)
			wf_order_end(flow, number, request, ending_of(request, result));
	} else if (unlikely(result == RESULT_DEFERRED) && request->work.op == WHARF_OP_SEND) {
		flow->out.hopes = false;
		wf_request_promote(take_out(flow, number))->number = number;
		wf_request_enlist(&flow->out.late, request);
		if (!wf_source_offer(flow, request))
			wf_outbound_give_up(flow, number, request, WHARF_STATUS_LOCAL_OPERATION);
	} else if (result != RESULT_OK || !wf_work_fetches(&request->work)) {
		wf_outbound_end(flow, number, ending_of(request, result));
	}
}

/* `flags` are those of a light send, or 0. */
static __rte_always_inline void
reap(struct reaper *reaper, struct request *request, uint32_t flags)
{
	const struct work *work = &request->work;
	const struct envelope envelope = {.length = work->buffer.length,
					  .flags = flags & WHARF_TAGGED ? WHARF_COMPLETION_TAGGED :
									  0};

	if (flags & WHARF_INLINE)
		wf_work_free_buffer(work);
	if (flags & WHARF_UNSIGNALLED) {
		wf_reap_slot(reaper, request);
		wf_count_up(&reaper->cq->slots.unneeded);
	} else {
		wf_reap(reaper, request, work->peer, &envelope);
	}
}

/* Completes up to `most` plain or light sends and writes at the window's front. Returns how many.
 */
static inline uint32_t
reap_front(struct flow *flow, uint32_t most)
{
	struct outbound *out = &flow->out;
	struct reaper reaper = wf_reaper_begin(flow->endpoint, SIDE_SEND, wf_flow_local(flow));
	const struct deque window = out->window;
	uint32_t count;

	for (count = 0; count < most; count++) {
		struct request *request = *wf_window_at(&window, count);

		if (unlikely(request == NULL))
			break;
		if (request->work.sort == SORT_LIGHT)
			reap(&reaper, request, request->work.flags);
		else if (likely(request->work.sort == SORT_PLAIN &&
				request->work.op != WHARF_OP_READ))
			reap(&reaper, request, 0);
		else
			break;
	}
	wf_reaper_end(&reaper);
	wf_deque_drop(&out->window, count);
	out->base += count;
	flow->circuit->channel.awaited -= count;
	advance_base(out);
	wf_order_moved(flow);
	return count;
}

static enum verdict
take_outcomes(struct flow *flow, uint64_t first, uint32_t count, uint8_t result, uint32_t credit)
{
	uint32_t done = 0;

	if (unlikely(count > WIRE_FLOW_WINDOW || first > flow->out.next + 1 ||
		     first + count > flow->out.next + 1))
		return FRAME_MALFORMED;
	wf_credit_raise(&flow->out.credit, credit);
	if (likely(result == RESULT_OK && first == flow->out.base && count > 0 &&
		   first + count <= flow->out.next &&
		   !wf_work_is_special(&(*wf_window_at(&flow->out.window, 0))->work)))
		done = reap_front(flow, count);
	else if (first < flow->out.base && flow->transfers.count == 0)
		done = (uint32_t)RTE_MIN(flow->out.base - first, (uint64_t)count);
	for (; done < count; done++)
		take_outcome(flow, first + done, result);
	wake_if_waiting(flow);
	return FRAME_TAKEN;
}

enum verdict
wf_outbound_outcome(struct flow *flow, const struct wire_outcome *outcome)
{
	return take_outcomes(flow, le64(outcome->first), le32(outcome->count), outcome->frame.code,
			     le32(outcome->credit));
}

enum verdict
wf_outbound_done(struct flow *flow, const struct wire_done *done)
{
	return take_outcomes(flow, wf_widen(le32(done->first), flow->out.next), done->frame.code,
			     RESULT_OK, le32(done->credit));
}

enum verdict
wf_outbound_pull(struct flow *flow, const struct wire_pull *pull)
{
	uint64_t number = le64(pull->number);
	const struct request *request = wf_outbound_find(flow, number);

	/* It has passed the outcome that says the message is deferred, so it did not wait. */
	if (request != NULL) {
		if (request->work.op != WHARF_OP_SEND)
			return FRAME_MALFORMED;
		take_outcome(flow, number, RESULT_DEFERRED);
		flow->out.hopes = true;
	}
	return wf_source_pull(flow, number, le64(pull->length));
}

void
wf_outbound_give_up(struct flow *flow, uint64_t number, struct request *request,
		    enum wharf_status status)
{
	bool touched = !only_reads(request) || has_bytes(request);

	wf_flow_note(flow,
		     wf_note_release(number, wf_work_is_message(&request->work) ? SUBJECT_MESSAGE :
										  SUBJECT_MEMORY),
		     true);
	/* It may still be on its way, and must not land after any that starts from now on. */
	flow->out.barrier = RTE_MAX(flow->out.barrier, number);
	if (wf_flow_loop(flow)->device->mover != NULL && !flow->circuit->channel.lossless)
		flow->out.offload |= OFFLOAD_DOUBTFUL;
	if (wf_outbound_find(flow, number) != NULL)
		take_out(flow, number);
	else
		wf_source_end(flow, number, SUBJECT_MESSAGE);
	wf_order_end(flow, number, request, wf_failure(status, touched));
	/* A barrier may have been waiting for a message that had left the window. */
	wake_if_waiting(flow);
}

void
wf_outbound_take_unstarted(struct flow *flow, struct choice *choice, struct list *taken)
{
	struct outbound *out = &flow->out;
	uint32_t kept = (uint32_t)(wf_window_started_end(out) - out->base);
	uint32_t messages = 0;
	uint32_t seen = kept;

	for (; seen < out->window.count && choice->most > 0; seen++) {
		struct request *request = *wf_window_at(&out->window, seen);

		if (!wf_choose(choice, request)) {
			*wf_window_at(&out->window, kept++) = request;
			continue;
		}
		messages += wf_work_is_message(&request->work);
		wf_request_promote(request);
		wf_list_insert_before(taken, &request->link);
		if (request->work.op < OP_CONTROL)
			request->flow = NULL;
	}
	if (seen == kept)
		return;
	/* The gap closes from the front, so those behind it cost nothing. */
	for (uint32_t i = kept; i-- > 0;)
		*wf_window_at(&out->window, i + seen - kept) = *wf_window_at(&out->window, i);
	wf_deque_drop(&out->window, seen - kept);
	flow->circuit->channel.awaited -= seen - kept;
	wf_credit_unwait(flow, messages);
	wake_if_waiting(flow);
}

void
wf_outbound_give_up_started(struct flow *flow, struct choice *choice, enum wharf_status status)
{
	struct outbound *out = &flow->out;
	uint64_t end = wf_window_started_end(out);
	bool has_direct = false;
	struct list offers;

	for (uint64_t number = out->base; number < end; number++) {
		struct request *request = wf_outbound_find(flow, number);

		if (request != NULL && wf_choose(choice, request))
			wf_outbound_give_up(flow, number, request, status);
	}
	/* Ending one can take others off the flow's list, so they are picked first. */
	wf_list_init(&offers);
	LIST_EACH(link, &out->late) {
		struct request *request = OWNER(link, struct request, link);

		if (request->ended || !wf_choose(choice, request))
			continue;
		if (request->work.flags & WORK_DIRECT) {
			request->work.doom = status;
			has_direct = true;
		} else {
			wf_list_insert_before(&offers, &request->second_link);
		}
	}
	if (has_direct)
		wf_direct_give_up(flow->circuit);
	LIST_EACH(link, &offers) {
		struct request *request = OWNER(link, struct request, second_link);

		wf_list_remove(link);
		wf_outbound_give_up(flow, request->number, request, status);
	}
}

void
wf_outbound_abort(struct flow *flow, enum wharf_status status, struct list *unhandled)
{
	struct choice all = {.most = UINT32_MAX, .controls = true};
	struct list unstarted;

	wf_list_init(&unstarted);
	wf_outbound_take_unstarted(flow, &all, &unstarted);
	wf_outbound_give_up_started(flow, &all, status);
	LIST_EACH(link, &unstarted) {
		struct request *request = OWNER(link, struct request, link);

		wf_list_remove(link);
		if (unhandled != NULL && request->work.op < OP_CONTROL)
			wf_list_insert_before(unhandled, link);
		else
			wf_request_end(request, wf_failure(status, false));
	}
	flow->out.has_token = false;
}
