/*
 * Receives that wait for a message. Those with the same source, mask and tag stand in one line,
 * so a message looks in two lines for each different mask, however many receives there are.
 *
 * Messages mostly come in the order of their receives, so a tagged receive joins its line only
 * when a message passes it over. That happens at most once to each.
 */
#include "core/flow/flow.h"
#include "core/operation/operation.h"
#include "core/watch.h"

struct mask {
	struct list link;
	uint64_t ignore;
	uint32_t users;
};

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
					.lines = {{.seed = seed}, {.seed = seed}},
					.hold_limit = options->hold_bytes,
					.retries = options->flags & WHARF_ENDPOINT_RETRY,
					.patience_ns = wf_microseconds(patience_us),
					.held_by_tag.seed = seed};
	wf_list_init(&queue->held[false]);
	wf_list_init(&queue->held[true]);
	wf_list_init(&queue->indexed);
	wf_list_init(&queue->fresh);
	wf_list_init(&queue->masks);
	wf_list_init(&queue->claimed);
	wf_credit_pool_init(&queue->credit, options->hold_messages);
}

void
wf_queue_free(struct receive_queue *queue)
{
	wf_table_free(&queue->lines[false]);
	wf_table_free(&queue->lines[true]);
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

static bool
is_in_line(const struct request *receive)
{
	return receive->line.ring.next != NULL;
}

/* Counts one more receive with that mask, or one fewer. False if there is no memory. */
static bool
use_mask(struct receive_queue *queue, uint64_t ignore, int change)
{
	struct store *store = &queue->owner->loop->store;
	struct mask *mask;

	if (ignore == 0)
		return true;
	LIST_EACH(link, &queue->masks) {
		mask = OWNER(link, struct mask, link);
		if (mask->ignore != ignore)
			continue;
		mask->users += change;
		if (mask->users == 0) {
			wf_list_remove(link);
			wf_store_put(store, mask, sizeof(*mask));
		}
		return true;
	}
	mask = wf_store_get(store, sizeof(*mask));
	if (mask == NULL)
		return false;
	*mask = (struct mask){.ignore = ignore, .users = 1};
	wf_list_insert_before(&queue->masks, &mask->link);
	return true;
}

static void
join_line(struct receive_queue *queue, struct request *receive)
{
	struct table *lines = &queue->lines[is_tagged(receive)];
	const struct wharf_match *match = &receive->work.match;

	wf_line_join(lines, &receive->line, wf_source_under(lines, receive->source, match->ignore),
		     match->tag & ~match->ignore);
}

void
wf_posted_set_source(struct receive_queue *queue, struct request *receive, uint64_t source)
{
	receive->source = source;
	if (is_in_line(receive)) {
		wf_line_leave(&queue->lines[is_tagged(receive)], &receive->line);
		join_line(queue, receive);
	}
}

static void
add_to_line(struct receive_queue *queue, struct request *receive)
{
	wf_list_move_to_back(&queue->indexed, &receive->link);
	join_line(queue, receive);
}

bool
wf_posted_add(struct receive_queue *queue, struct request *receive)
{
	/* Behind a directed receive, even a plain one needs a number. */
	if (receive->work.special || queue->lines[false].count > 0)
		wf_request_promote(receive)->number = ++queue->last_receive;
	if (is_chained(receive)) {
		receive->next = NULL;
		*queue->last = receive;
		queue->last = &receive->next;
	} else if (receive->work.peer != WHARF_PEER_ANY && !wf_watch_add_receive(receive)) {
		return false;
	} else if (is_tagged(receive)) {
		receive->line.ring.next = NULL;
		wf_list_insert_before(&queue->fresh, &receive->link);
	} else {
		add_to_line(queue, receive);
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

static struct request *
older_under(struct request *receive, const struct table *lines, uint64_t source, uint64_t tag,
	    uint64_t ignore)
{
	receive = older(receive, wf_line_first(lines, wf_source_under(lines, SOURCE_ANY, ignore),
					       tag & ~ignore));
	return older(receive,
		     wf_line_first(lines, wf_source_under(lines, source, ignore), tag & ~ignore));
}

static struct request *
find_in_lines(const struct receive_queue *queue, uint64_t source, uint64_t tag)
{
	struct request *oldest = older_under(NULL, &queue->lines[true], source, tag, 0);

	LIST_EACH(link, &queue->masks)
		oldest = older_under(oldest, &queue->lines[true], source, tag,
				     OWNER(link, struct mask, link)->ignore);
	return oldest;
}

static __rte_noinline struct request *
find_tagged(struct receive_queue *queue, uint64_t source, uint64_t tag)
{
	struct request *receive =
		queue->lines[true].count == 0 ? NULL : find_in_lines(queue, source, tag);

	if (receive != NULL)
		return receive;
	LIST_EACH(link, &queue->fresh) {
		receive = OWNER(link, struct request, link);
		if (wf_receive_wants(receive, source, tag))
			return receive;
		/* One that has no memory for its mask stays, and so must all that are younger. */
		if (link == queue->fresh.next && use_mask(queue, receive->work.match.ignore, 1))
			add_to_line(queue, receive);
	}
	return NULL;
}

struct request *
wf_posted_find(struct receive_queue *queue, uint64_t source, const struct envelope *envelope)
{
	if (wf_envelope_is_tagged(envelope))
		return find_tagged(queue, source, envelope->tag);
	return older(queue->first, wf_line_first(&queue->lines[false], source, 0));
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
		if (is_in_line(receive)) {
			use_mask(queue, receive->work.match.ignore, -1);
			wf_line_leave(&queue->lines[is_tagged(receive)], &receive->line);
		}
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
		receive = with_context(&queue->indexed, context);
	if (receive == NULL)
		receive = with_context(&queue->fresh, context);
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
	LIST_EACH(link, &queue->indexed)
		wf_posted_fail(OWNER(link, struct request, link), WHARF_STATUS_FLUSHED);
	LIST_EACH(link, &queue->fresh)
		wf_posted_fail(OWNER(link, struct request, link), WHARF_STATUS_FLUSHED);
}
