/* Bytes that we asked for, by a read, an atomic or a pull, going to their place in any order. */
#include "core/flow/outbound.h"
#include "core/offload/offload.h"
#include "core/operation/operation.h"

static uint64_t
pulled_length(const struct request *receive)
{
	return RTE_MIN(receive->envelope.length, receive->work.buffer.length);
}

static struct request *
find_pull(const struct flow *flow, uint64_t number)
{
	struct table_link *link =
		wf_table_find(&flow->transfers, wf_transfer_key(number, TRANSFER_PULL));

	return link == NULL ? NULL : OWNER(link, struct request, pull_link);
}

static void
end_pull(struct flow *flow, uint64_t number, struct request *receive)
{
	wf_receive_complete(receive);
	wf_flow_note(flow, wf_note_outcome(number, 1, RESULT_OK), false);
}

static void
stop_pulling(struct flow *flow, struct request *receive)
{
	wf_fetch_forget(flow->circuit, receive->got);
	wf_transfer_remove(flow, &receive->pull_link);
}

static void
end_read(struct flow *flow, uint64_t number, struct request *read)
{
	wf_outbound_end(flow, number,
			unlikely(read->work.op == WHARF_OP_RESOLVE) ? wf_group_resolved(read) :
								      ENDED_WELL);
	wf_flow_note(flow, wf_note_release(number, SUBJECT_MEMORY), false);
}

void
wf_sink_pull(struct request *receive)
{
	struct flow *flow = receive->flow;
	uint64_t number = receive->number;
	uint64_t length = pulled_length(receive);

	wf_flow_loop(flow)->stats.messages_pulled++;
	if (length == 0) {
		end_pull(flow, number, receive);
		return;
	}
	wf_request_enlist(&flow->in.open, receive);
	wf_transfer_add(flow, &receive->pull_link, wf_transfer_key(number, TRANSFER_PULL));
	wf_flow_note(flow, (struct span){.kind = SPAN_PULL, .number = number, .offset = length},
		     true);
}

bool
wf_sink_abort(struct flow *flow, uint64_t number, enum wharf_status status)
{
	struct request *receive = find_pull(flow, number);

	if (receive == NULL)
		return false;
	stop_pulling(flow, receive);
	wf_delivery_end(receive, wf_failure(status, receive->got != NULL));
	return true;
}

static inline bool
is_within(const struct wire_data *data, uint64_t total)
{
	size_t size = le16(data->frame.length) - sizeof(*data);

	return size > 0 && le64(data->offset) <= total && size <= total - le64(data->offset);
}

static inline struct ranges *
got_of(const struct request *request)
{
	return wf_work_is_special(&request->work) ? request->got : NULL;
}

/* Gives it somewhere to note which bytes have come. False if there is no memory. */
static inline bool
keep_count(struct request *request)
{
	if (likely(wf_request_promote(request)->got != NULL))
		return true;
	request->got = wf_store_get(&request->work.endpoint->loop->store, sizeof(*request->got));
	if (request->got == NULL)
		return false;
	request->got->count = 0;
	request->fresh_loans = 0;
	return true;
}

/* Sets `whole` when the request has all of its `total` bytes. */
static inline enum verdict
place(struct request *request, uint64_t total, const struct wire_data *data, const void *bytes,
      bool *whole)
{
	size_t size = le16(data->frame.length) - sizeof(*data);
	uint64_t offset = le64(data->offset);

	if (size < total || got_of(request) != NULL) {
		enum ranges_result added;

		if (unlikely(!keep_count(request)))
			return FRAME_NO_ROOM;
		added = wf_ranges_add(request->got, offset, offset + size);
		if (unlikely(added != RANGES_ADDED))
			return added == RANGES_FULL ? FRAME_NO_ROOM : FRAME_TAKEN;
	}
	wf_buffer_write(&request->work.buffer, offset, bytes, size);
	*whole = got_of(request) == NULL || wf_ranges_prefix(request->got) == total;
	return FRAME_TAKEN;
}

static enum verdict
take_for_pull(struct flow *flow, uint64_t number, const struct wire_data *data, const void *bytes)
{
	struct request *receive = find_pull(flow, number);
	enum verdict verdict;
	bool whole = false;

	if (receive == NULL)
		return FRAME_TAKEN;
	if (unlikely(!is_within(data, pulled_length(receive)))) {
		wf_sink_abort(flow, number, WHARF_STATUS_RESPONSE_LENGTH);
		wf_flow_note(flow, wf_note_outcome(number, 1, RESULT_FAILED | RESULT_PARTIAL),
			     true);
		return FRAME_TAKEN;
	}
	verdict = place(receive, pulled_length(receive), data, bytes, &whole);
	if (whole) {
		stop_pulling(flow, receive);
		end_pull(flow, number, receive);
	}
	return verdict;
}

static enum verdict
take_for_read(struct flow *flow, uint64_t number, const struct wire_data *data, const void *bytes)
{
	struct request *read = wf_outbound_find(flow, number);
	enum verdict verdict;
	bool whole = false;

	if (read == NULL)
		return FRAME_TAKEN;
	if (unlikely(!wf_work_fetches(&read->work)))
		return FRAME_MALFORMED;
	if (unlikely(!is_within(data, read->work.buffer.length))) {
		wf_outbound_give_up(flow, number, read, WHARF_STATUS_RESPONSE_LENGTH);
		return FRAME_TAKEN;
	}
	verdict = place(read, read->work.buffer.length, data, bytes, &whole);
	if (whole)
		end_read(flow, number, read);
	return verdict;
}

enum verdict
wf_sink_data(struct flow *flow, const struct wire_data *data, const void *bytes)
{
	if (data->frame.code == SUBJECT_MEMORY)
		return take_for_read(flow, le64(data->number), data, bytes);
	if (data->frame.code == SUBJECT_MESSAGE)
		return take_for_pull(flow, le64(data->number), data, bytes);
	return FRAME_MALFORMED;
}

enum verdict
wf_sink_loan(struct flow *flow, const struct wire_loan *loan)
{
	bool pull = loan->frame.code == SUBJECT_MESSAGE;
	uint64_t number = le64(loan->number);
	struct request *request = pull ? find_pull(flow, number) : wf_outbound_find(flow, number);
	struct stream stream = {.flow = flow, .number = number, .subject = loan->frame.code};

	if (loan->frame.code > SUBJECT_MESSAGE ||
	    (!pull && request != NULL && request->work.op != WHARF_OP_READ))
		return FRAME_MALFORMED;
	if (request == NULL)
		return FRAME_TAKEN;
	if (!keep_count(request))
		return FRAME_NO_ROOM;
	stream.buffer = &request->work.buffer;
	stream.end = pull ? pulled_length(request) : request->work.buffer.length;
	return wf_fetch(&stream, request->got, &request->fresh_loans, loan);
}

void
wf_sink_fetched(struct flow *flow, uint64_t number, enum wire_subject subject)
{
	if (subject == SUBJECT_MESSAGE) {
		struct request *receive = find_pull(flow, number);

		stop_pulling(flow, receive);
		end_pull(flow, number, receive);
	} else {
		end_read(flow, number, wf_outbound_find(flow, number));
	}
}

bool
wf_sink_inlet(struct flow *flow, const struct wire_data *data, struct inlet *inlet)
{
	bool pull = data->frame.code == SUBJECT_MESSAGE;
	const struct request *request = pull ? find_pull(flow, le64(data->number)) :
					       wf_outbound_find(flow, le64(data->number));

	/* Only what fetches has `got`. A list of pieces has no base. */
	if (request == NULL || got_of(request) == NULL || request->work.buffer.base == NULL)
		return false;
	*inlet = (struct inlet){.base = request->work.buffer.base,
				.end = pull ? pulled_length(request) : request->work.buffer.length,
				.got = request->got};
	return true;
}
