/* Reading the owner's records. Nothing in them is trusted. */
#include "queue/client/client.h"

#include <errno.h>

#include "base/memory.h"
#include "queue/result.h"

/* One that is still unpolled moves back, so that it follows the completions that came before. */
void
wf_event_post(struct wharf_queue *queue, enum letter_event event, struct wharf_queue_completion how)
{
	how.context = queue->context;
	how.queue = queue;
	how.op = WHARF_QUEUE_OP_NOT_EMPTY + event;
	how.effect = how.error == 0 ? WHARF_EFFECT_DONE : WHARF_EFFECT_NONE;
	queue->events[event].completion = how;
	queue->subscribed[event] = how.error == 0;
	if (!queue->leaving)
		wf_notice_post(queue->client, &queue->events[event]);
}

static bool
read_event(struct wharf_queue_client *client, const struct letter_answer *answer)
{
	uint16_t index = le16(answer->subject);
	struct wharf_queue *queue = index < client->queue_room ? client->queues[index] : NULL;

	if (queue == NULL || answer->record.flags >= EVENTS)
		return false;
	if (queue->subscribed[answer->record.flags])
		wf_event_post(queue, answer->record.flags,
			      (struct wharf_queue_completion){
				      .error = wf_queue_error_of(le16(answer->result))});
	return true;
}

static bool
read_entry(const struct wharf_queue_client *client, struct call *call, struct reader *body,
	   bool claimed)
{
	const struct letter_entry *entry = wf_reader_take(body, sizeof(*entry));
	struct wharf_queue_completion *completion = &call->notice.completion;
	const void *context;
	uint64_t length;

	if (entry == NULL || le16(entry->context_length) > WHARF_QUEUE_CONTEXT_MAX)
		return false;
	length = le64(entry->length);
	context = wf_reader_take(body, le16(entry->context_length));
	if (context == NULL || length > WHARF_LENGTH_MAX ||
	    wf_reader_left(body) != (claimed && length <= WHARF_QUEUE_SMALL_MAX ? length : 0))
		return false;
	if (claimed) {
		if (length > call->buffers.length || entry->claim == 0 ||
		    le64(entry->claim) >> CLAIM_BITS != 0)
			return false;
		wf_buffers_scatter(&call->buffers, body->at, wf_reader_left(body));
		wf_buffers_filled(&call->buffers, length);
		completion->claim = wf_client_claim(client, le64(entry->claim));
	}
	completion->length = length;
	completion->enqueued_ns = le64(entry->enqueued_ns);
	completion->entry_context_length = le16(entry->context_length);
	if (call->entry_context != NULL)
		wf_copy(call->entry_context, context, completion->entry_context_length);
	return true;
}

/* What takes effect with the answer, since the records behind it may depend on that. */
static bool
read_reply(const struct wharf_queue_client *client, struct question *question,
	   const struct reader *body)
{
	const struct letter_subscribe *wish = question->body;

	if (wf_reader_left(body) < question->least)
		return false;
	question->room = RTE_MIN(question->room, wf_reader_left(body));
	wf_copy(question->reply, body->at, question->room);
	if (question->kind == ASK_ATTACH) {
		question->queue->id = le64(((const struct letter_number *)body->at)->value);
		question->queue->epoch = client->epoch;
		return question->queue->id != 0;
	}
	if (question->kind == ASK_SUBSCRIBE) {
		question->queue->subscribed[wish->event] =
			wish->subscription != WHARF_QUEUE_SUBSCRIPTION_NONE;
		wf_list_remove(&question->queue->events[wish->event].link);
	}
	return true;
}

static bool
read_answer(struct wharf_queue_client *client, struct call *call,
	    const struct letter_answer *answer, struct reader *body)
{
	struct wharf_queue_completion *completion = &call->notice.completion;
	bool takes = call->kind == ASK_DEQUEUE || call->kind == ASK_PEEK;
	int error = wf_queue_error_of(le16(answer->result));

	if (takes && (error == 0 || error == -ENOBUFS)) {
		if (!read_entry(client, call, body, call->kind == ASK_DEQUEUE && error == 0))
			return false;
		completion->flags = answer->record.flags & TELL_REDELIVERED ?
					    WHARF_QUEUE_COMPLETION_REDELIVERED :
					    0;
	} else if (call->kind == ASK_ENQUEUE && error == 0) {
		completion->length = call->buffers.length;
		completion->flags = answer->record.flags & TELL_DUPLICATE ?
					    WHARF_QUEUE_COMPLETION_DUPLICATE :
					    0;
		completion->ticket = 0;
	} else if (error == 0 && !read_reply(client, call->question, body)) {
		return false;
	}
	client->confirmed = RTE_MAX(client->confirmed, call->position);
	if (error == 0)
		wf_call_finish(client, call);
	else
		wf_call_fail(client, call, &(struct wharf_queue_completion){.error = error});
	return true;
}

static bool
read_record(struct wharf_queue_client *client, const struct letter_answer *answer,
	    struct reader *body)
{
	uint16_t slot = le16(answer->subject);
	bool flying = slot < client->untouched && client->calls[slot].flying;
	const struct letter_number *moved;

	switch (answer->record.kind) {
	case TELL_ANSWER:
		return flying && read_answer(client, &client->calls[slot], answer, body);
	case TELL_PROGRESS:
		moved = wf_reader_take(body, sizeof(*moved));
		if (!flying || moved == NULL)
			return false;
		client->calls[slot].moved = le64(moved->value);
		return true;
	case TELL_EVENT:
		return read_event(client, answer);
	default:
		/* It may be from a later release. */
		return true;
	}
}

bool
wf_answers_read(struct wharf_queue_client *client, struct reader records)
{
	while (wf_reader_left(&records) > 0) {
		struct reader body;
		const struct letter_answer *answer =
			wf_reader_record(&records, sizeof(*answer), &body);

		if (answer == NULL || !read_record(client, answer, &body))
			return false;
	}
	return true;
}
