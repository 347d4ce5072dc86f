/*
 * A request of the peer's that takes more than one frame. Its bytes go straight to their
 * place in whatever order they come, but its payload waits until its prefix is whole.
 */
#include "core/offload/offload.h"
#include "core/operation/operation.h"

static void
destroy(struct flow *flow, struct arrival *arrival)
{
	wf_fetch_forget(flow->circuit, &arrival->got);
	wf_inbound_delist(flow, arrival);
	wf_access_free(flow->circuit, &arrival->access);
	if (arrival->operands != NULL)
		wf_circuit_release(flow->circuit, arrival->operands, arrival->prefix);
	wf_circuit_release(flow->circuit, arrival, sizeof(*arrival));
	flow->circuit->channel.awaited--;
}

void
wf_arrival_abandon(struct flow *flow, struct arrival *arrival, enum wharf_status status)
{
	if (arrival->ask.op == WIRE_OP_SEND)
		wf_message_abandon(arrival, status);
	destroy(flow, arrival);
}

static enum verdict
end(struct flow *flow, struct arrival *arrival, uint8_t result)
{
	uint64_t number = arrival->ask.number;

	if (result != RESULT_OK && arrival->touched)
		result |= RESULT_PARTIAL;
	destroy(flow, arrival);
	return wf_inbound_finish(flow, number, result);
}

/* The prefix is whole. */
static enum wire_result
act_on_prefix(struct flow *flow, struct arrival *arrival)
{
	const struct ask *ask = &arrival->ask;
	enum wire_result result;

	if (ask->op == WIRE_OP_ATOMIC)
		return wf_atomic_serve(flow, ask, &arrival->access, arrival->operands);
	if (!wf_access_read_list(&arrival->access, ask->length))
		return RESULT_BAD_BOUNDS;
	result = wf_memory_admit(flow, ask, &arrival->access);
	if (result == RESULT_OK && ask->op == WIRE_OP_WRITE && ask->length == 0)
		return wf_memory_written(flow, ask, &arrival->access);
	return result;
}

enum verdict
wf_arrival_written(struct flow *flow, struct arrival *arrival)
{
	/* First, or a peer's stray loan could land after the notice. */
	wf_fetch_forget(flow->circuit, &arrival->got);
	return end(flow, arrival, wf_memory_written(flow, &arrival->ask, &arrival->access));
}

static inline enum verdict
place_payload(struct flow *flow, struct arrival *arrival, uint64_t offset, const uint8_t *bytes,
	      size_t size)
{
	bool message = arrival->ask.op == WIRE_OP_SEND;
	enum ranges_result added;

	/* A frame that has some new bytes and some old was judged lost, and sent again in parts. */
	if (unlikely(wf_ranges_overlap(&arrival->got, offset, offset + size)))
		return FRAME_TAKEN;
	added = wf_ranges_add(&arrival->got, offset, offset + size);
	if (unlikely(added != RANGES_ADDED))
		return added == RANGES_FULL ? FRAME_EARLY : FRAME_TAKEN;
	arrival->touched = true;
	if (message) {
		wf_message_place(arrival, offset, bytes, size);
	} else {
		enum wire_result result = wf_access_write(flow->circuit, &arrival->access,
							  offset - arrival->prefix, bytes, size);

		if (unlikely(result != RESULT_OK))
			return end(flow, arrival, result);
	}
	if (wf_ranges_prefix(&arrival->got) < arrival->stream)
		return FRAME_TAKEN;
	if (!message)
		return wf_arrival_written(flow, arrival);
	wf_message_end(arrival);
	return end(flow, arrival, RESULT_OK);
}

/* Takes a frame's share of the prefix. False if there is no room to note it. */
static bool
place_prefix(struct arrival *arrival, uint64_t offset, const uint8_t *bytes, size_t size)
{
	enum ranges_result added = wf_ranges_add(&arrival->got, offset, offset + size);
	char *prefix = arrival->operands != NULL ? arrival->operands : (char *)arrival->access.list;

	if (added == RANGES_ADDED)
		memcpy(prefix + offset, bytes, size);
	return added != RANGES_FULL;
}

enum verdict
wf_arrival_place(struct flow *flow, struct arrival *arrival, uint64_t offset, const uint8_t *bytes,
		 size_t size)
{
	if (unlikely(offset > arrival->stream || size > arrival->stream - offset))
		return FRAME_MALFORMED;
	if (unlikely(offset < arrival->prefix)) {
		size_t part = RTE_MIN(size, arrival->prefix - offset);

		if (!arrival->checked && !place_prefix(arrival, offset, bytes, part))
			return FRAME_EARLY;
		if (!arrival->checked && wf_ranges_prefix(&arrival->got) >= arrival->prefix) {
			enum wire_result result = act_on_prefix(flow, arrival);

			if (result != RESULT_OK || arrival->stream == arrival->prefix)
				return end(flow, arrival, result);
			arrival->checked = true;
		}
		if (part == size)
			return FRAME_TAKEN;
		offset += part;
		bytes += part;
		size -= part;
	}
	return likely(arrival->checked) ? place_payload(flow, arrival, offset, bytes, size) :
					  FRAME_EARLY;
}

enum verdict
wf_arrival_loan(struct flow *flow, struct arrival *arrival, const struct wire_loan *loan)
{
	const struct stream stream = {.flow = flow,
				      .number = arrival->ask.number,
				      .subject = SUBJECT_WRITE,
				      .prefix = arrival->prefix,
				      .end = arrival->stream,
				      .access = &arrival->access};

	if (arrival->ask.op != WIRE_OP_WRITE)
		return FRAME_MALFORMED;
	if (!arrival->checked)
		return FRAME_EARLY;
	arrival->touched = true;
	return wf_fetch(&stream, &arrival->got, &arrival->fresh_loans, loan);
}

/* RESULT_OK if its bytes are wanted, and have somewhere to go. */
static enum wire_result
prepare(struct flow *flow, struct arrival *arrival, const struct head *head)
{
	if (head->ask.op == WIRE_OP_SEND)
		return wf_message_begin(flow, arrival, head);
	if (head->place == NULL)
		return wf_access_make_list(flow->circuit, &arrival->access, head->range_count) ?
			       RESULT_OK :
			       RESULT_FAILED;
	arrival->access = wf_access_at(head->place, head->ask.length);
	if (head->ask.op == WIRE_OP_WRITE)
		return wf_memory_admit(flow, &head->ask, &arrival->access);
	arrival->operands = wf_circuit_keep(flow->circuit, arrival->prefix);
	return arrival->operands != NULL ? RESULT_OK : RESULT_FAILED;
}

enum verdict
wf_arrival_begin(struct flow *flow, const struct head *head)
{
	struct arrival *arrival = wf_circuit_keep(flow->circuit, sizeof(*arrival));
	enum wire_result result;

	if (arrival == NULL)
		return wf_inbound_finish(flow, head->ask.number, RESULT_FAILED);
	memset(arrival, 0, offsetof(struct arrival, got.at));
	arrival->ask = head->ask;
	arrival->prefix = wf_head_prefix(head);
	arrival->stream = arrival->prefix + wf_ask_payload(&head->ask);
	arrival->checked = arrival->prefix == 0;
	wf_inbound_enlist(flow, arrival);
	flow->circuit->channel.awaited++;

	result = prepare(flow, arrival, head);
	return result == RESULT_OK ? wf_arrival_place(flow, arrival, 0, head->bytes, head->size) :
				     end(flow, arrival, result);
}

bool
wf_arrival_inlet(const struct flow *flow, struct arrival *arrival, struct inlet *inlet)
{
	*inlet = (struct inlet){.end = arrival->ask.length, .got = &arrival->got};
	if (arrival->ask.op == WIRE_OP_WRITE) {
		inlet->base = wf_access_base(flow->circuit, &arrival->access);
	} else if (arrival->receive != NULL) {
		inlet->base = arrival->receive->work.buffer.base;
		inlet->end = RTE_MIN(inlet->end, arrival->receive->work.buffer.length);
	}
	return inlet->base != NULL;
}
