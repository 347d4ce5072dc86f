/*
 * The peer's requests on a flow, carried out strictly in order. A frame for an
 * earlier request is a duplicate, and one for a later request is parked. Within
 * the current request, bytes go straight to their place in whatever order they come.
 */
#include "core/flow/flow.h"

#define KNOWN_OPTIONS (REQUEST_LENGTH | REQUEST_PLACE | REQUEST_RANGES | REQUEST_OFFER)

/* A REQUEST frame, read. */
struct head {
	uint8_t op;
	uint16_t options;
	uint32_t range_count;
	uint64_t length;
	const struct wire_place *place;
	const uint8_t *bytes; /* The start of its stream. */
	size_t size;
};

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
	wf_flow_owe_report(flow);
}

static inline void
finish(struct flow *flow, uint8_t result)
{
	struct inbound *in = &flow->in;

	if (unlikely(result != RESULT_OK)) {
		skip(flow);
		wf_flow_note(flow, wf_note_outcome(in->next - 1, 1, result), false);
		return;
	}
	if (unlikely(++in->next - in->reported == WIRE_FLOW_WINDOW))
		wf_inbound_report(flow, false);
	wf_flow_owe_report(flow);
}

static void
free_arrival(struct flow *flow)
{
	struct wharf_loop *loop = wf_flow_loop(flow);

	wf_access_free(flow->circuit, &flow->in.arrival->access);
	wf_store_put(&loop->store, flow->in.arrival, sizeof(struct arrival));
	flow->in.arrival = NULL;
	flow->circuit->channel.awaited--;
}

static void
abandon_arrival(struct flow *flow, enum wharf_status status)
{
	if (flow->in.arrival->op == WIRE_OP_SEND)
		wf_message_abandon(flow, flow->in.arrival, status);
	free_arrival(flow);
}

static enum verdict
end_arrival(struct flow *flow, uint8_t result)
{
	if (result != RESULT_OK && flow->in.arrival->touched)
		result |= RESULT_PARTIAL;
	free_arrival(flow);
	finish(flow, result);
	return FRAME_TAKEN;
}

static inline const void *
take_field(struct head *head, size_t size)
{
	const void *field = head->bytes;

	head->bytes += size;
	head->size -= size;
	return field;
}

static inline bool
read_head(const struct wire_request *request, struct head *head)
{
	uint16_t options = le16(request->options);
	size_t fields = (options & REQUEST_LENGTH ? sizeof(rte_le64_t) : 0) +
			(options & REQUEST_PLACE ? sizeof(struct wire_place) : 0) +
			(options & REQUEST_RANGES ? sizeof(rte_le32_t) : 0);

	*head = (struct head){.op = request->frame.code,
			      .options = options,
			      .bytes = (const uint8_t *)(request + 1),
			      .size = le16(request->frame.length) - sizeof(*request)};
	if (unlikely(head->size < fields))
		return false;
	head->length = head->size - fields;
	if (options & REQUEST_LENGTH) {
		memcpy(&head->length, take_field(head, sizeof(head->length)), sizeof(head->length));
		head->length = le64(head->length);
	}
	if (options & REQUEST_PLACE)
		head->place = take_field(head, sizeof(*head->place));
	if (options & REQUEST_RANGES) {
		memcpy(&head->range_count, take_field(head, sizeof(head->range_count)),
		       sizeof(head->range_count));
		head->range_count = le32(head->range_count);
	}
	return true;
}

static inline uint64_t
stream_length(uint8_t op, uint64_t list_bytes, uint64_t length)
{
	return list_bytes + (op == WIRE_OP_READ ? 0 : length);
}

/* Whether the options are ones that go with the operation, and the sizes agree. */
static inline bool
head_sound(const struct head *head)
{
	uint16_t options = head->options;

	if (head->length > WIRE_LENGTH_MAX ||
	    head->size > stream_length(head->op, head->range_count * sizeof(struct wire_range),
				       options & REQUEST_OFFER ? 0 : head->length))
		return false;
	if (head->op == WIRE_OP_SEND)
		return (options & ~REQUEST_LENGTH) == 0 ||
		       options == (REQUEST_OFFER | REQUEST_LENGTH);
	if (options == (REQUEST_RANGES | REQUEST_LENGTH))
		return head->range_count > 0 && head->range_count <= WIRE_RANGES_MAX;
	return (options & ~REQUEST_LENGTH) == REQUEST_PLACE;
}

/* Checks a whole access, and starts serving it if it is a read. */
static enum wire_result
admit_access(struct flow *flow, uint8_t op, struct access *access, uint64_t length)
{
	enum wire_result result =
		wf_access_check(wf_flow_loop(flow), access,
				op == WIRE_OP_READ ? WHARF_ACCESS_READ : WHARF_ACCESS_WRITE);

	if (result == RESULT_OK && op == WIRE_OP_READ && length > 0)
		return wf_source_serve(flow, flow->in.next, access, length);
	return result;
}

/* Takes a frame's share of the list. Once the list is whole, checks it. */
static enum verdict
place_list(struct flow *flow, uint64_t offset, const uint8_t *bytes, size_t size)
{
	struct arrival *arrival = flow->in.arrival;
	enum wire_result result;

	switch (wf_ranges_add(&arrival->got, offset, offset + size)) {
	case RANGES_FULL:
		return FRAME_EARLY;
	case RANGES_ADDED:
		memcpy((char *)arrival->access.list + offset, bytes, size);
		break;
	case RANGES_HAD:
		break;
	}
	if (wf_ranges_prefix(&arrival->got) < arrival->list_bytes)
		return FRAME_TAKEN;
	result = wf_access_read_list(&arrival->access, arrival->length) ?
			 admit_access(flow, arrival->op, &arrival->access, arrival->length) :
			 RESULT_BAD_BOUNDS;
	arrival->checked = true;
	if (result != RESULT_OK || arrival->op == WIRE_OP_READ || arrival->length == 0)
		return end_arrival(flow, result);
	return FRAME_TAKEN;
}

static inline enum verdict
place_payload(struct flow *flow, uint64_t offset, const uint8_t *bytes, size_t size)
{
	struct arrival *arrival = flow->in.arrival;
	enum ranges_result added;

	/* A frame that has some new bytes and some old was judged lost, and sent again in parts. */
	if (unlikely(wf_ranges_overlap(&arrival->got, offset, offset + size)))
		return FRAME_TAKEN;
	added = wf_ranges_add(&arrival->got, offset, offset + size);
	if (unlikely(added != RANGES_ADDED))
		return added == RANGES_FULL ? FRAME_EARLY : FRAME_TAKEN;
	arrival->touched = true;
	if (arrival->op == WIRE_OP_SEND) {
		wf_message_place(arrival, offset, bytes, size);
	} else {
		enum wire_result result =
			wf_access_write(wf_flow_loop(flow), &arrival->access,
					offset - arrival->list_bytes, bytes, size);

		if (unlikely(result != RESULT_OK))
			return end_arrival(flow, result);
	}
	if (wf_ranges_prefix(&arrival->got) < arrival->list_bytes + arrival->length)
		return FRAME_TAKEN;
	if (arrival->op == WIRE_OP_SEND)
		wf_message_end(flow, arrival);
	return end_arrival(flow, RESULT_OK);
}

/* Bytes of the current request's stream. */
static inline enum verdict
place(struct flow *flow, uint64_t offset, const uint8_t *bytes, size_t size)
{
	struct arrival *arrival = flow->in.arrival;
	uint64_t stream = stream_length(arrival->op, arrival->list_bytes, arrival->length);

	if (unlikely(offset > stream || size > stream - offset))
		return FRAME_MALFORMED;
	if (unlikely(offset < arrival->list_bytes)) {
		size_t part = RTE_MIN(size, arrival->list_bytes - offset);
		enum verdict verdict =
			arrival->checked ? FRAME_TAKEN : place_list(flow, offset, bytes, part);

		if (verdict != FRAME_TAKEN || part == size || flow->in.arrival == NULL)
			return verdict;
		offset += part;
		bytes += part;
		size -= part;
	}
	return likely(arrival->checked) ? place_payload(flow, offset, bytes, size) : FRAME_EARLY;
}

static enum verdict
begin_arrival(struct flow *flow, const struct head *head)
{
	struct wharf_loop *loop = wf_flow_loop(flow);
	struct arrival *arrival = wf_store_get(&loop->store, sizeof(*arrival));
	enum wire_result result;

	if (arrival == NULL) {
		finish(flow, RESULT_FAILED);
		return FRAME_TAKEN;
	}
	memset(arrival, 0, offsetof(struct arrival, got.at));
	arrival->op = head->op;
	arrival->length = head->length;
	arrival->list_bytes = head->range_count * sizeof(struct wire_range);
	arrival->checked = head->range_count == 0;
	flow->in.arrival = arrival;
	flow->circuit->channel.awaited++;

	if (head->op == WIRE_OP_SEND) {
		result = wf_message_begin(flow, arrival);
	} else if (head->place != NULL) {
		arrival->access = wf_access_at(head->place, head->length);
		result = admit_access(flow, head->op, &arrival->access, head->length);
	} else {
		result = wf_access_make_list(flow->circuit, &arrival->access, head->range_count) ?
				 RESULT_OK :
				 RESULT_FAILED;
	}
	return result == RESULT_OK ? place(flow, 0, head->bytes, head->size) :
				     end_arrival(flow, result);
}

/* A read, or a write that is all in this frame, at one place. */
static enum wire_result
access_at_once(struct flow *flow, const struct head *head)
{
	struct access access = wf_access_at(head->place, head->length);

	if (head->op == WIRE_OP_WRITE && head->size > 0)
		return wf_access_write(wf_flow_loop(flow), &access, 0, head->bytes, head->size);
	return admit_access(flow, head->op, &access, head->length);
}

/* Why the request cannot even be tried, if there is a reason. */
static inline enum wire_result
refusal(struct flow *flow, uint8_t op)
{
	if (op == WIRE_OP_SEND && unlikely(!wf_credit_use(&flow->in.credit)))
		return RESULT_FAILED;
	return likely(wf_flow_endpoint(flow) != NULL) ? RESULT_OK : RESULT_NO_ENDPOINT;
}

static enum verdict
begin(struct flow *flow, const struct wire_request *request)
{
	uint8_t op = request->frame.code;
	enum wire_result result;
	struct head head;

	if (op < WIRE_OP_SEND || op > WIRE_OP_READ || (le16(request->options) & ~KNOWN_OPTIONS)) {
		if (flow->in.arrival != NULL)
			return FRAME_MALFORMED;
		/* Its sender spent credit on a message, whatever was new about it. */
		if (op == WIRE_OP_SEND)
			wf_credit_use(&flow->in.credit);
		finish(flow, RESULT_UNSUPPORTED);
		return FRAME_TAKEN;
	}
	if (!read_head(request, &head) || !head_sound(&head))
		return FRAME_MALFORMED;
	if (flow->in.arrival != NULL)
		return place(flow, 0, head.bytes, head.size);

	result = refusal(flow, op);
	if (result != RESULT_OK)
		finish(flow, result);
	else if (head.options & REQUEST_OFFER)
		finish(flow, wf_message_offered(flow, head.length));
	else if (op == WIRE_OP_SEND && head.size == head.length)
		finish(flow, wf_message_whole(flow, head.bytes, head.size));
	else if (head.place != NULL && (op == WIRE_OP_READ || head.size == head.length))
		finish(flow, access_at_once(flow, &head));
	else
		return begin_arrival(flow, &head);
	return FRAME_TAKEN;
}

static void
take_release(struct flow *flow, const struct wire_release *release)
{
	uint64_t number = le64(release->number);
	bool message = release->frame.code == SUBJECT_MESSAGE;

	if (number < flow->in.next) {
		if (message)
			wf_message_withdraw(flow, number);
		else
			wf_source_end(flow, number, SUBJECT_MEMORY);
		return;
	}
	if (flow->in.arrival != NULL)
		abandon_arrival(flow, WHARF_STATUS_CANCELLED);
	else if (message)
		wf_credit_use(&flow->in.credit);
	skip(flow);
}

static inline uint64_t
number_of(const struct flow *flow, const struct wire_frame *frame)
{
	if (unlikely(frame->type == FRAME_RELEASE))
		return le64(((const struct wire_release *)frame)->number);
	/* MORE has its number in the same place. */
	return wf_widen(le32(((const struct wire_request *)frame)->number), flow->in.next);
}

/* A frame for the current request, or an earlier one. */
static inline enum verdict
take(struct flow *flow, const struct wire_frame *frame, uint64_t number)
{
	const struct wire_more *more = (const void *)frame;

	if (unlikely(frame->type == FRAME_RELEASE)) {
		take_release(flow, (const void *)frame);
		return FRAME_TAKEN;
	}
	if (unlikely(number != flow->in.next))
		return FRAME_TAKEN;
	if (frame->type == FRAME_REQUEST)
		return begin(flow, (const void *)frame);
	if (unlikely(flow->in.arrival == NULL))
		return FRAME_EARLY;
	return place(flow, le64(more->offset), (const uint8_t *)(more + 1),
		     le16(frame->length) - sizeof(*more));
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
	if (unlikely(wf_channel_overwhelmed(&flow->circuit->channel) ||
		     number > flow->in.next + WIRE_FLOW_WINDOW))
		return FRAME_NO_ROOM;
	verdict = likely(number <= flow->in.next) ? take(flow, frame, number) : FRAME_EARLY;
	if (unlikely(verdict == FRAME_EARLY))
		return wf_park(flow, frame, number,
			       frame->type == FRAME_MORE ?
				       le64(((const struct wire_more *)frame)->offset) :
				       0);
	if (unlikely(!wf_list_empty(&flow->in.parked)))
		take_parked(flow);
	return verdict;
}

bool
wf_inbound_inlet(struct flow *flow, const struct wire_more *more, struct inlet *inlet)
{
	struct arrival *arrival = flow->in.arrival;

	if (arrival == NULL || number_of(flow, &more->frame) != flow->in.next ||
	    !wf_list_empty(&flow->in.parked))
		return false;
	*inlet = (struct inlet){.end = arrival->length, .got = &arrival->got};
	if (arrival->op == WIRE_OP_WRITE) {
		inlet->base = wf_access_base(wf_flow_loop(flow), &arrival->access);
	} else if (arrival->receive != NULL) {
		inlet->base = arrival->receive->work.buffer.base;
		inlet->end = RTE_MIN(inlet->end, arrival->receive->work.buffer.length);
	}
	return inlet->base != NULL;
}

void
wf_inbound_detach(struct flow *flow)
{
	if (flow->in.arrival != NULL && flow->in.arrival->op == WIRE_OP_SEND) {
		abandon_arrival(flow, WHARF_STATUS_FLUSHED);
		finish(flow, RESULT_NO_ENDPOINT | RESULT_PARTIAL);
	}
	wf_credit_leave(flow);
	wf_list_remove(&flow->endpoint_link);
	flow->endpoint = NULL;
	/* If its held messages had used up its credit, the sender must be able to find out. */
	if (flow->in.credit.granted - flow->in.credit.used < WIRE_BASE_CREDIT)
		wf_flow_owe_report(flow);
	take_parked(flow);
}

void
wf_inbound_free(struct flow *flow, enum wharf_status status)
{
	if (flow->in.arrival != NULL)
		abandon_arrival(flow, status);
	while (!wf_list_empty(&flow->in.parked))
		wf_parked_drop_first(flow);
}
