/*
 * Bytes that the peer asks for: the answer to its read or atomic, or a message that it pulls.
 * A source lasts until the peer says that it has them all, so a lost frame is simply
 * read again.
 */
#include "core/flow/encode.h"
#include "core/offload/offload.h"
#include "core/operation/operation.h"

/* Reads leave the peer's window before their RELEASE gets here, so allow for several windows. */
#define SERVED_READS_MAX (4 * WIRE_FLOW_WINDOW)

struct source {
	struct table_link link;
	struct list sending_link;
	uint64_t number;
	uint64_t length; /* For an offer, 0 until it is pulled. */
	uint64_t sent;
	struct leg leg;
	struct request *request; /* For an offer. */
	struct access access;	 /* For a read. */
	struct buffer answer;	 /* For any other: the bytes that follow this struct. */
};

static enum wire_subject
subject_of(const struct source *source)
{
	return source->request != NULL ? SUBJECT_MESSAGE : SUBJECT_MEMORY;
}

static struct source *
find(const struct flow *flow, uint64_t number, enum wire_subject subject)
{
	struct table_link *link = wf_table_find(
		&flow->transfers, wf_transfer_key(number, (enum transfer_role)subject));

	return link == NULL ? NULL : OWNER(link, struct source, link);
}

static struct source *
create(struct flow *flow, uint64_t number, struct request *request, size_t answer)
{
	struct source *source = wf_circuit_keep(flow->circuit, sizeof(*source) + answer);

	if (source == NULL)
		return NULL;
	/* For an initialiser, gcc would clear it all first with a slow instruction. */
	source->number = number;
	source->length = 0;
	source->sent = 0;
	source->leg.loan = NULL;
	source->request = request;
	source->access.list = NULL;
	source->access.count = 0;
	source->answer = (struct buffer){.base = (char *)(source + 1), .length = answer};
	wf_list_init(&source->sending_link);
	wf_transfer_add(flow, &source->link,
			wf_transfer_key(number, (enum transfer_role)subject_of(source)));
	flow->served_reads += request == NULL;
	return source;
}

static void
destroy(struct flow *flow, struct source *source)
{
	if (unlikely(source->leg.loan != NULL))
		wf_loan_recall(&source->leg);
	flow->served_reads -= source->request == NULL;
	wf_list_remove(&source->sending_link);
	wf_transfer_remove(flow, &source->link);
	wf_access_free(flow->circuit, &source->access);
	wf_circuit_release(flow->circuit, source, sizeof(*source) + source->answer.length);
}

static void
start(struct flow *flow, struct source *source, uint64_t length)
{
	source->length = length;
	source->leg.end = wf_may_lend(flow, length) && source->answer.length == 0 ? 0 : length;
	wf_list_join(&flow->sources, &source->sending_link);
	wf_flow_wake(flow);
}

static inline bool
may_serve(const struct flow *flow, size_t answer)
{
	return likely(flow->served_reads < SERVED_READS_MAX) &&
	       wf_circuit_may_keep(flow->circuit, answer);
}

enum wire_result
wf_source_serve(struct flow *flow, uint64_t number, struct access *access, uint64_t length)
{
	struct source *source;

	if (!may_serve(flow, 0))
		return RESULT_OVER_LIMIT;
	source = create(flow, number, NULL, 0);
	if (source == NULL)
		return RESULT_FAILED;
	source->access = *access;
	access->list = NULL;
	start(flow, source, length);
	return RESULT_OK;
}

enum wire_result
wf_source_answer(struct flow *flow, uint64_t number, size_t length, void **room)
{
	struct source *source;

	if (!may_serve(flow, length))
		return RESULT_OVER_LIMIT;
	source = create(flow, number, NULL, length);
	if (source == NULL)
		return RESULT_FAILED;
	start(flow, source, length);
	*room = source->answer.base;
	return RESULT_OK;
}

bool
wf_source_offer(struct flow *flow, struct request *request)
{
	return create(flow, request->number, request, 0) != NULL;
}

enum verdict
wf_source_pull(struct flow *flow, uint64_t number, uint64_t length)
{
	struct source *source = find(flow, number, SUBJECT_MESSAGE);

	if (source == NULL || source->length > 0)
		return FRAME_TAKEN;
	if (length == 0 || length > source->request->work.buffer.length)
		return FRAME_MALFORMED;
	start(flow, source, length);
	return FRAME_TAKEN;
}

struct request *
wf_source_end(struct flow *flow, uint64_t number, enum wire_subject subject)
{
	struct source *source = find(flow, number, subject);
	struct request *request;
	bool was_read;

	if (source == NULL)
		return NULL;
	request = source->request;
	was_read = source->access.count != 0 &&
		   (source->leg.loan != NULL ? source->leg.end : source->sent) == source->length;
	destroy(flow, source);
	/* Only now may whoever waits for the count change the memory. */
	if (was_read)
		wf_memory_count(flow, WHARF_COUNTED_REMOTE_READS);
	return request;
}

void
wf_sources_refuse_reads(struct flow *flow)
{
	TABLE_EACH(link, &flow->transfers) {
		struct source *source = OWNER(link, struct source, link);

		if (link->key == wf_transfer_key(link->key >> 2, TRANSFER_SERVED_READ) &&
		    source->access.count != 0) {
			wf_flow_note(flow, wf_note_outcome(source->number, 1, RESULT_NO_ENDPOINT),
				     true);
			destroy(flow, source);
		}
	}
}

static inline struct stretch
stretch_of(struct flow *flow, struct source *source)
{
	return (struct stretch){
		.span = {.owner = flow,
			 .kind = SPAN_DATA,
			 .code = subject_of(source),
			 .number = source->number},
		.sent = &source->sent,
		.end = source->leg.end,
		.buffer = source->request != NULL ? &source->request->work.buffer : &source->answer,
		.access = source->access.count != 0 ? &source->access : NULL,
	};
}

/* Returns false if the region has gone, and with it the source. */
static bool
write_data(struct composer *composer, struct flow *flow, struct source *source, uint64_t offset,
	   size_t length)
{
	const struct stretch stretch = stretch_of(flow, source);
	struct span span = stretch.span;
	enum wire_result result;
	uint8_t *payload;

	span.offset = offset;
	span.length = (uint16_t)length;
	payload = wf_write_data(composer, flow, &span);
	result = wf_stretch_read(flow->circuit, &stretch, &span, payload);
	if (unlikely(result != RESULT_OK)) {
		composer->writer.at = payload - sizeof(struct wire_data);
		wf_count_result(wf_flow_loop(flow), result);
		wf_flow_note(flow, wf_note_outcome(source->number, 1, result), true);
		destroy(flow, source);
		return false;
	}
	wf_compose_record(composer, span);
	return true;
}

/* Returns whether its next leg is a loan. */
static bool
lend(struct flow *flow, struct source *source)
{
	const struct stretch stretch = stretch_of(flow, source);

	wf_leg_next(&source->leg, &(struct stream){.flow = flow,
						   .number = source->number,
						   .subject = subject_of(source),
						   .end = source->length,
						   .buffer = stretch.buffer,
						   .access = stretch.access});
	if (source->leg.loan != NULL)
		wf_list_remove(&source->sending_link);
	return source->leg.loan != NULL;
}

void
wf_source_resume(struct flow *flow, struct leg *leg, uint64_t offset)
{
	struct source *source = OWNER(leg, struct source, leg);

	source->sent = offset;
	if (offset == source->length)
		return;
	wf_list_join(&flow->sources, &source->sending_link);
	wf_flow_wake(flow);
}

void
wf_sources_compose(struct flow *flow, struct composer *composer)
{
	while (!wf_list_empty(&flow->sources)) {
		struct source *source = LIST_FRONT(&flow->sources, struct source, sending_link);
		size_t length;

		if (unlikely(source->sent == source->leg.end) && lend(flow, source))
			continue;
		length = wf_compose_fit(composer, flow, sizeof(struct wire_data),
					source->leg.end - source->sent);
		if (length == 0)
			return;
		if (!write_data(composer, flow, source, source->sent, length))
			continue;
		source->sent += length;
		if (source->sent == source->length)
			wf_list_remove(&source->sending_link);
	}
}

void
wf_source_stretch(struct flow *flow, struct stretch *stretch)
{
	*stretch = stretch_of(flow, LIST_FRONT(&flow->sources, struct source, sending_link));
}

bool
wf_source_repeat(struct composer *composer, struct span *span)
{
	struct source *source = find(span->owner, span->number, span->code);
	size_t length =
		wf_compose_fit(composer, span->owner, sizeof(struct wire_data), span->length);

	if (source == NULL)
		return true;
	if (length > 0 && !write_data(composer, span->owner, source, span->offset, length))
		return true;
	span->offset += length;
	span->length -= length;
	return span->length == 0;
}
