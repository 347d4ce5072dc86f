/* Receives that wait for a message. */
#include "core/flow/flow.h"
#include "core/operation/operation.h"
#include "core/watch.h"

void
wf_queue_init(struct receive_queue *queue, struct wharf_endpoint *owner)
{
	const struct wharf_endpoint_options *options = &owner->options;
	uint64_t seed = owner->loop->hash_seed;
	uint64_t patience_us;

	if (__builtin_mul_overflow(options->retry_delay_us, options->retry_limit, &patience_us))
		patience_us = WHARF_FOREVER;
	*queue = (struct receive_queue){.last = &queue->first,
					.owner = owner,
					.exact = {{.seed = seed}, {.seed = seed}},
					.hold_limit = options->hold_bytes,
					.retries = options->flags & WHARF_ENDPOINT_RETRY,
					.patience_ns = wf_microseconds(patience_us),
					.held_by_tag.seed = seed};
	wf_list_init(&queue->held[false]);
	wf_list_init(&queue->held[true]);
	wf_list_init(&queue->exact_list);
	wf_list_init(&queue->masked);
	wf_list_init(&queue->claimed);
	wf_credit_pool_init(&queue->credit, options->hold_messages);
}

void
wf_queue_free(struct receive_queue *queue)
{
	wf_table_free(&queue->exact[false]);
	wf_table_free(&queue->exact[true]);
	wf_table_free(&queue->held_by_tag);
	wf_table_free(&queue->claims);
}

static bool
is_tagged(const struct request *receive)
{
	return wf_work_flags(&receive->work) & WHARF_TAGGED;
}

static bool
is_chained(const struct request *receive)
{
	return !is_tagged(receive) && receive->work.peer == WHARF_PEER_ANY;
}

bool
wf_posted_add(struct receive_queue *queue, struct request *receive)
{
	const struct wharf_match *match = &receive->work.match;

	/* Behind a directed receive, even a plain one needs a number. */
	if (receive->work.special || queue->exact[false].count > 0)
		wf_request_promote(receive)->number = ++queue->last_receive;
	if (receive->work.peer != WHARF_PEER_ANY && !wf_watch_add_receive(receive))
		return false;
	if (is_chained(receive)) {
		receive->next = NULL;
		*queue->last = receive;
		queue->last = &receive->next;
	} else if (match->ignore != 0) {
		wf_list_insert_before(&queue->masked, &receive->link);
	} else {
		wf_list_insert_before(&queue->exact_list, &receive->link);
		wf_line_join(&queue->exact[is_tagged(receive)], &receive->line, receive->source,
			     match->tag);
	}
	queue->waiting++;
	return true;
}

/* Either may be NULL. */
static struct request *
older(struct request *receive, struct line_link *line)
{
	struct request *other = line == NULL ? NULL : OWNER(line, struct request, line);

	if (receive == NULL || other == NULL)
		return receive == NULL ? other : receive;
	return !receive->work.special || receive->number < other->number ? receive : other;
}

struct request *
wf_posted_find(const struct receive_queue *queue, uint64_t source, const struct envelope *envelope)
{
	const struct table *exact = &queue->exact[true];
	struct request *best;

	if (!wf_envelope_is_tagged(envelope))
		return older(queue->first, wf_line_first(&queue->exact[false], source, 0));
	best = older(NULL, wf_line_first(exact, SOURCE_ANY, envelope->tag));
	best = older(best, wf_line_first(exact, source, envelope->tag));
	LIST_EACH(link, &queue->masked) {
		struct request *receive = OWNER(link, struct request, link);

		if (best != NULL && best->number < receive->number)
			break;
		if (wf_receive_wants(receive, source, envelope->tag))
			return receive;
	}
	return best;
}

void
wf_posted_remove(struct receive_queue *queue, struct request *receive)
{
	if (is_chained(receive)) {
		struct request **place = &queue->first;

		while (*place != receive)
			place = &(*place)->next;
		*place = receive->next;
		if (receive->next == NULL)
			queue->last = place;
	} else {
		wf_list_remove(&receive->link);
		if (receive->work.match.ignore == 0)
			wf_line_leave(&queue->exact[is_tagged(receive)], &receive->line);
		if (receive->work.peer != WHARF_PEER_ANY)
			wf_watch_remove_receive(receive);
	}
	queue->waiting--;
	wf_posted_check_watermark(queue);
}

void
wf_posted_sound_watermark(struct receive_queue *queue)
{
	queue->watermark = 0;
	wf_endpoint_raise(queue->owner, &(struct wharf_event){.kind = WHARF_EVENT_WATERMARK});
}

void
wf_posted_fail(struct request *receive, enum wharf_status status)
{
	wf_posted_remove(receive->work.endpoint->queue, receive);
	wf_receive_fail(receive, status);
}

static struct request *
with_context(const struct list *list, const void *context)
{
	LIST_EACH(link, list) {
		if (OWNER(link, struct request, link)->work.context == context)
			return OWNER(link, struct request, link);
	}
	return NULL;
}

bool
wf_posted_cancel(struct receive_queue *queue, const void *context)
{
	struct request *receive = queue->first;

	while (receive != NULL && receive->work.context != context)
		receive = receive->next;
	if (receive == NULL)
		receive = with_context(&queue->exact_list, context);
	if (receive == NULL)
		receive = with_context(&queue->masked, context);
	if (receive != NULL)
		wf_posted_fail(receive, WHARF_STATUS_CANCELLED);
	return receive != NULL;
}

void
wf_posted_flush(struct receive_queue *queue)
{
	queue->watermark = 0;
	while (queue->first != NULL)
		wf_posted_fail(queue->first, WHARF_STATUS_FLUSHED);
	LIST_EACH(link, &queue->exact_list)
		wf_posted_fail(OWNER(link, struct request, link), WHARF_STATUS_FLUSHED);
	LIST_EACH(link, &queue->masked)
		wf_posted_fail(OWNER(link, struct request, link), WHARF_STATUS_FLUSHED);
}
