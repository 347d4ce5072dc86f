/*
 * The peer's requests on a flow, each carried out once and no sooner than it allows. A frame
 * for one that is done is a duplicate, and one that is too early is parked.
 */
#include <rte_bitops.h>

#include "core/operation/operation.h"

/* More that are under way than this wait for their turn, like any other. */
#define PASSING_MAX 64

/* What has gone ahead of `next`. It exists only while something has. */
struct passers {
	struct list arrivals;
	uint32_t arrival_count;
	uint32_t done_count;
	uint64_t done[WIRE_FLOW_WINDOW / 64];
};

static inline uint64_t *
done_word(struct passers *passers, uint64_t number)
{
	return &passers->done[number % WIRE_FLOW_WINDOW / 64];
}

static inline bool
has_passed(struct passers *passers, uint64_t number)
{
	return *done_word(passers, number) & RTE_BIT64(number % 64);
}

static struct arrival *
find_passer(const struct passers *passers, uint64_t number)
{
	LIST_EACH(link, &passers->arrivals) {
		if (OWNER(link, struct arrival, link)->ask.number == number)
			return OWNER(link, struct arrival, link);
	}
	return NULL;
}

void
wf_inbound_enlist(struct flow *flow, struct arrival *arrival)
{
	if (likely(arrival->ask.number == flow->in.next)) {
		flow->in.arrival = arrival;
		return;
	}
	wf_list_insert_before(flow->in.passers->arrivals.next, &arrival->link);
	flow->in.passers->arrival_count++;
}

void
wf_inbound_delist(struct flow *flow, struct arrival *arrival)
{
	if (likely(arrival == flow->in.arrival)) {
		flow->in.arrival = NULL;
		return;
	}
	wf_list_remove(&arrival->link);
	flow->in.passers->arrival_count--;
}

static void
free_passers(struct flow *flow)
{
	wf_circuit_release(flow->circuit, flow->in.passers, sizeof(struct passers));
	flow->in.passers = NULL;
}

void
wf_inbound_report(struct flow *flow, bool even_if_none)
{
	struct inbound *in = &flow->in;

	if (in->next != in->reported || even_if_none)
		wf_flow_note(flow,
			     wf_note_outcome(in->reported, in->next - in->reported, RESULT_OK),
			     false);
	in->reported = in->next;
}

/* Moves past the current request without counting it as a success. */
static void
skip(struct flow *flow)
{
	wf_inbound_report(flow, false);
	flow->in.reported = ++flow->in.next;
}

/* Moves past those that went ahead, whose outcomes have been sent. */
static void
catch_up(struct flow *flow)
{
	struct inbound *in = &flow->in;
	struct passers *passers = in->passers;
	struct arrival *arrival;

	for (; has_passed(passers, in->next); skip(flow)) {
		*done_word(passers, in->next) &= ~RTE_BIT64(in->next % 64);
		passers->done_count--;
	}
	arrival = find_passer(passers, in->next);
	if (arrival != NULL) {
		wf_inbound_delist(flow, arrival);
		wf_inbound_enlist(flow, arrival);
	}
	if (passers->done_count + passers->arrival_count == 0)
		free_passers(flow);
}

static inline void
moved_on(struct flow *flow)
{
	if (unlikely(flow->in.passers != NULL))
		catch_up(flow);
	wf_flow_owe_report(flow);
}

static void
finish_apart(struct flow *flow, uint64_t number, uint8_t result)
{
	struct inbound *in = &flow->in;

	if (number == in->next) {
		skip(flow);
	} else {
		*done_word(in->passers, number) |= RTE_BIT64(number % 64);
		in->passers->done_count++;
		wf_flow_loop(flow)->stats.passed++;
	}
	wf_count_result(wf_flow_loop(flow), result);
	wf_flow_note(flow, wf_note_outcome(number, 1, result), false);
}

static inline enum verdict
finish(struct flow *flow, uint64_t number, uint8_t result)
{
	struct inbound *in = &flow->in;

	if (unlikely(result != RESULT_OK || number != in->next))
		finish_apart(flow, number, result);
	else if (unlikely(++in->next - in->reported == WIRE_FLOW_WINDOW))
		wf_inbound_report(flow, false);
	moved_on(flow);
	return FRAME_TAKEN;
}

enum verdict
wf_inbound_finish(struct flow *flow, uint64_t number, uint8_t result)
{
	return finish(flow, number, result);
}

/* A request that is for the endpoint itself, rather than its queues or the device's memory. */
static enum wire_result
serve_control(struct flow *flow, const struct head *head)
{
	if (head->ask.op == WIRE_OP_TOKEN) {
		/* NOLINTNEXTLINE(clang-analyzer-core.uninit*): a sound one has a tag. */
		flow->in.token = le64(head->ask.extras.tag);
		flow->in.token_at = head->ask.number;
		wf_flow_dismiss(flow);
		return RESULT_OK;
	}
	if (wf_flow_endpoint(flow) == NULL)
		return RESULT_NO_ENDPOINT;
	return head->ask.op == WIRE_OP_RESOLVE ? wf_group_serve(flow, &head->ask) :
						 wf_connection_step(flow, head);
}

/* One whose stream is all in this frame, and has no list. */
static inline enum wire_result
serve_at_once(struct flow *flow, const struct head *head)
{
	struct access access;

	switch (head->ask.op) {
	case WIRE_OP_SEND:
		return wf_message_whole(flow, head);
	case WIRE_OP_WRITE:
	case WIRE_OP_READ:
		return wf_memory_at_once(flow, head);
	case WIRE_OP_ATOMIC:
		access = wf_access_at(head->place, head->ask.length);
		return wf_atomic_serve(flow, &head->ask, &access, head->bytes);
	default:
		return RESULT_OK;
	}
}

/* `arrival` is the request's, if this frame is a copy and it has begun. */
static enum verdict
begin(struct flow *flow, const struct wire_request *request, const uint8_t *original,
      uint64_t number, struct arrival *arrival)
{
	bool spends =
		request->frame.code == WIRE_OP_SEND || (le16(request->options) & REQUEST_IMMEDIATE);
	enum wire_result result;
	struct head head;
	bool goes_on;

	if (unlikely(!wf_request_known(request))) {
		if (arrival != NULL)
			return FRAME_MALFORMED;
		/* Its sender spent credit on a message, whatever was new about it. */
		if (spends)
			wf_credit_use(&flow->in.credit);
		return finish(flow, number, RESULT_UNSUPPORTED);
	}
	if (!wf_head_read(request, number, &head) || !wf_head_sound(&head))
		return FRAME_MALFORMED;
	head.bytes = original + (head.bytes - (const uint8_t *)request);
	if (arrival != NULL)
		return wf_arrival_place(flow, arrival, 0, head.bytes, head.size);

	if (unlikely(head.ask.op >= WIRE_OP_RESOLVE))
		return finish(flow, number, serve_control(flow, &head));
	goes_on = head.range_count > 0 ||
		  head.size < wf_head_prefix(&head) + wf_ask_payload(&head.ask);
	if (spends && unlikely(!wf_credit_use(&flow->in.credit)))
		return finish(flow, number, RESULT_FAILED);
	if (unlikely(!flow->in.admitted) && (result = wf_flow_admit(flow)) != RESULT_OK)
		return finish(flow, number, result);
	if ((goes_on || spends) &&
	    unlikely(!wf_circuit_may_keep(flow->circuit, wf_head_prefix(&head))))
		return finish(flow, number, RESULT_OVER_LIMIT);
	if (goes_on)
		return wf_arrival_begin(flow, &head);
	return finish(flow, number, serve_at_once(flow, &head));
}

static void
take_release(struct flow *flow, const struct wire_release *release)
{
	uint64_t number = le64(release->number);
	bool message = release->frame.code == SUBJECT_MESSAGE;

	if (number < flow->in.next) {
		if (!message)
			wf_source_end(flow, number, SUBJECT_MEMORY);
		else if (!wf_sink_abort(flow, number, WHARF_STATUS_CANCELLED))
			wf_held_withdraw(flow, number);
		return;
	}
	if (flow->in.arrival != NULL)
		wf_arrival_abandon(flow, flow->in.arrival, WHARF_STATUS_CANCELLED);
	else if (message)
		wf_credit_use(&flow->in.credit);
	skip(flow);
	moved_on(flow);
}

static inline uint64_t
number_of(const struct flow *flow, const struct wire_frame *frame)
{
	/* LOAN has its number where RELEASE does, and MORE where REQUEST does. */
	if (unlikely(frame->type > FRAME_MORE))
		return le64(((const struct wire_release *)frame)->number);
	return wf_widen(le32(((const struct wire_request *)frame)->number), flow->in.next);
}

static uint64_t
offset_of(const struct wire_frame *frame)
{
	if (frame->type == FRAME_LOAN)
		return le64(((const struct wire_loan *)frame)->offset);
	return frame->type == FRAME_MORE ? le64(((const struct wire_more *)frame)->offset) : 0;
}

/* REQUEST, MORE or LOAN, for a request that may be carried out now. */
static inline enum verdict
take_stream(struct flow *flow, const struct wire_frame *frame, const void *original,
	    uint64_t number, struct arrival *arrival)
{
	const struct wire_more *more = (const void *)frame;

	if (frame->type == FRAME_REQUEST)
		return begin(flow, (const void *)frame, original, number, arrival);
	if (unlikely(arrival == NULL))
		return FRAME_EARLY;
	if (unlikely(frame->type == FRAME_LOAN))
		return wf_arrival_loan(flow, arrival, (const void *)frame);
	return wf_arrival_place(flow, arrival, le64(more->offset),
				(const uint8_t *)original + sizeof(*more),
				le16(frame->length) - sizeof(*more));
}

/* A frame for the current request, or an earlier one. */
static inline enum verdict
take(struct flow *flow, const struct wire_frame *frame, uint64_t number)
{
	if (unlikely(frame->type == FRAME_RELEASE)) {
		take_release(flow, (const void *)frame);
		return FRAME_TAKEN;
	}
	if (unlikely(number != flow->in.next))
		return FRAME_TAKEN;
	return take_stream(flow, frame, frame, number, flow->in.arrival);
}

/* Whether the frame begins a request that need not wait, and there is room to keep track of it. */
static bool
may_pass(struct flow *flow, const struct wire_frame *frame, uint64_t number)
{
	uint16_t follows = le16(((const struct wire_request *)frame)->follows);
	struct inbound *in = &flow->in;

	if (frame->type != FRAME_REQUEST || (follows != 0 && number - follows >= in->next))
		return false;
	if (in->passers == NULL) {
		if (!wf_circuit_affords(flow->circuit, RESOURCE_STATE, CIRCUIT_REQUEST_STATE))
			return false;
		in->passers = wf_circuit_keep(flow->circuit, sizeof(*in->passers));
		if (in->passers == NULL)
			return false;
		*in->passers = (struct passers){0};
		wf_list_init(&in->passers->arrivals);
	}
	return in->passers->arrival_count < PASSING_MAX;
}

/* A frame for a later request. */
static enum verdict
take_ahead(struct flow *flow, const struct wire_frame *frame, uint64_t number)
{
	struct passers *passers = flow->in.passers;
	struct arrival *arrival = passers == NULL ? NULL : find_passer(passers, number);

	if (frame->type == FRAME_RELEASE || number - flow->in.next == WIRE_FLOW_WINDOW)
		return FRAME_EARLY;
	if (passers != NULL && has_passed(passers, number))
		return FRAME_TAKEN;
	if (arrival == NULL && !may_pass(flow, frame, number))
		return FRAME_EARLY;
	return take_stream(flow, frame, frame, number, arrival);
}

static void
take_parked(struct flow *flow)
{
	const struct wire_frame *frame;

	while ((frame = wf_parked_first(flow, flow->in.next)) != NULL) {
		enum verdict verdict = take(flow, frame, number_of(flow, frame));

		if (verdict == FRAME_EARLY)
			return;
		wf_flow_loop(flow)->stats.dropped_malformed += verdict == FRAME_MALFORMED;
		wf_parked_drop_first(flow);
	}
}

enum verdict
wf_inbound_frame(struct flow *flow, const struct wire_frame *frame)
{
	uint64_t number = number_of(flow, frame);
	enum verdict verdict;

	/* A sender that gave requests up can be past the window until its RELEASEs come. */
	if (unlikely(number > flow->in.next + WIRE_FLOW_WINDOW))
		return FRAME_NO_ROOM;
	verdict = likely(number <= flow->in.next) ? take(flow, frame, number) :
						    take_ahead(flow, frame, number);
	if (unlikely(verdict == FRAME_EARLY))
		return wf_park(flow, frame, number, offset_of(frame));
	if (unlikely(!wf_list_empty(&flow->in.parked)))
		take_parked(flow);
	return verdict;
}

bool
wf_inbound_is_next(const struct flow *flow, const struct wire_frame *frame)
{
	return number_of(flow, frame) == flow->in.next && wf_list_empty(&flow->in.parked) &&
	       (frame->type == FRAME_MORE ?
			flow->in.arrival != NULL :
			frame->code == WIRE_OP_SEND || frame->code == WIRE_OP_WRITE);
}

enum verdict
wf_inbound_apart(struct flow *flow, const struct wire_frame *frame, const uint8_t *original)
{
	enum verdict verdict = take_stream(flow, frame, original, flow->in.next, flow->in.arrival);

	/* It is on a lossless channel, where a stream comes in order. */
	return verdict == FRAME_EARLY ? FRAME_MALFORMED : verdict;
}

void
wf_inbound_fetched(struct flow *flow, struct arrival *arrival)
{
	wf_arrival_written(flow, arrival);
	take_parked(flow);
}

bool
wf_inbound_inlet(struct flow *flow, const struct wire_more *more, struct inlet *inlet)
{
	return flow->in.arrival != NULL && number_of(flow, &more->frame) == flow->in.next &&
	       wf_list_empty(&flow->in.parked) && wf_arrival_inlet(flow, flow->in.arrival, inlet);
}

static void
refuse(struct flow *flow, struct arrival *arrival)
{
	uint64_t number = arrival->ask.number;

	wf_arrival_abandon(flow, arrival, WHARF_STATUS_FLUSHED);
	finish_apart(flow, number, RESULT_NO_ENDPOINT | RESULT_PARTIAL);
}

void
wf_inbound_detach(struct flow *flow)
{
	struct inbound *in = &flow->in;
	uint64_t next = in->next;

	if (in->passers != NULL) {
		LIST_EACH(link, &in->passers->arrivals)
			refuse(flow, OWNER(link, struct arrival, link));
	}
	if (in->arrival != NULL)
		refuse(flow, in->arrival);
	wf_flow_leave(flow);
	/* If its held messages had used up its credit, the sender must be able to find out. */
	if (in->next != next || in->credit.granted - in->credit.used < WIRE_BASE_CREDIT)
		moved_on(flow);
	take_parked(flow);
}

void
wf_inbound_free(struct flow *flow, enum wharf_status status)
{
	struct inbound *in = &flow->in;

	if (in->arrival != NULL)
		wf_arrival_abandon(flow, in->arrival, status);
	if (in->passers != NULL) {
		LIST_EACH(link, &in->passers->arrivals)
			wf_arrival_abandon(flow, OWNER(link, struct arrival, link), status);
		free_passers(flow);
	}
	while (!wf_list_empty(&in->parked))
		wf_parked_drop_first(flow);
}
