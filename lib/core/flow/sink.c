/* Bytes that we asked for, by a read or a pull, going to their place in any order. */
#include "core/flow/flow.h"

static uint64_t
pulled_length(const struct request *receive)
{
	return RTE_MIN(receive->message_length, receive->work.buffer.length);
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

void
wf_sink_pull(struct flow *flow, uint64_t number, struct request *receive)
{
	uint64_t length = pulled_length(receive);

	wf_flow_loop(flow)->stats.messages_pulled++;
	if (length == 0) {
		end_pull(flow, number, receive);
		return;
	}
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
	wf_transfer_remove(flow, &receive->pull_link);
	wf_request_fail(receive, status, receive->got != NULL);
	return true;
}

/* Sets `whole` when the request has all of its `total` bytes. */
static inline enum verdict
place(struct request *request, uint64_t total, const struct wire_data *data, bool *whole)
{
	size_t size = le16(data->frame.length) - sizeof(*data);
	uint64_t offset = le64(data->offset);

	if (unlikely(size == 0 || offset > total || size > total - offset))
		return FRAME_MALFORMED;
	if (size < total || request->got != NULL) {
		enum ranges_result added;

		if (unlikely(request->got == NULL)) {
			request->got = wf_store_get(&request->work.endpoint->loop->store,
						    sizeof(*request->got));
			if (request->got == NULL)
				return FRAME_NO_ROOM;
			request->got->count = 0;
			request->work.owns_memory = true;
		}
		added = wf_ranges_add(request->got, offset, offset + size);
		if (unlikely(added != RANGES_ADDED))
			return added == RANGES_FULL ? FRAME_NO_ROOM : FRAME_TAKEN;
	}
	wf_buffer_write(&request->work.buffer, offset, data + 1, size);
	*whole = request->got == NULL || wf_ranges_prefix(request->got) == total;
	return FRAME_TAKEN;
}

static enum verdict
take_for_pull(struct flow *flow, uint64_t number, const struct wire_data *data)
{
	struct request *receive = find_pull(flow, number);
	enum verdict verdict;
	bool whole = false;

	if (receive == NULL)
		return FRAME_TAKEN;
	verdict = place(receive, pulled_length(receive), data, &whole);
	if (whole) {
		wf_transfer_remove(flow, &receive->pull_link);
		end_pull(flow, number, receive);
	}
	return verdict;
}

static enum verdict
take_for_read(struct flow *flow, uint64_t number, const struct wire_data *data)
{
	struct request *read = wf_outbound_find(flow, number);
	enum verdict verdict;
	bool whole = false;

	if (read == NULL)
		return FRAME_TAKEN;
	if (unlikely(read->work.op != WHARF_OP_READ))
		return FRAME_MALFORMED;
	verdict = place(read, read->work.buffer.length, data, &whole);
	if (whole) {
		wf_outbound_remove(flow, number);
		wf_request_complete(read, read->work.buffer.length);
		wf_flow_note(flow, wf_note_release(number, SUBJECT_MEMORY), false);
	}
	return verdict;
}

enum verdict
wf_sink_data(struct flow *flow, const struct wire_data *data)
{
	if (data->frame.code == SUBJECT_MEMORY)
		return take_for_read(flow, le64(data->number), data);
	if (data->frame.code == SUBJECT_MESSAGE)
		return take_for_pull(flow, le64(data->number), data);
	return FRAME_MALFORMED;
}

bool
wf_sink_inlet(struct flow *flow, const struct wire_data *data, struct inlet *inlet)
{
	bool pull = data->frame.code == SUBJECT_MESSAGE;
	const struct request *request = pull ? find_pull(flow, le64(data->number)) :
					       wf_outbound_find(flow, le64(data->number));

	/* Only a read or a pull has `got`. A list of pieces has no base. */
	if (request == NULL || request->got == NULL || request->work.buffer.base == NULL)
		return false;
	*inlet = (struct inlet){.base = request->work.buffer.base,
				.end = pull ? pulled_length(request) : request->work.buffer.length,
				.got = request->got};
	return true;
}
