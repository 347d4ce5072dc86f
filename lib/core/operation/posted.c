/*
 * Receives that wait for a message. Those with the same source, mask and tag stand in one line,
 * so a message looks in two lines for each different mask, however many receives there are.
 *
 * Messages mostly come in the order of their receives, so a tagged receive joins its line only
 * when a message passes it over. That happens at most once to each.
 */
#include "core/operation/operation.h"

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
	*queue = (struct receive_queue){.untagged.last = &queue->untagged.first,
					.fresh.last = &queue->fresh.first,
					.owner = owner,
					.lines = {{.seed = seed}, {.seed = seed}},
					.hold_limit = options->hold_bytes,
					.retries = options->flags & WHARF_ENDPOINT_RETRY,
					.patience_ns = wf_microseconds(patience_us),
					.held_by_tag.seed = seed};
	wf_list_init(&queue->held[false]);
	wf_list_init(&queue->held[true]);
	wf_list_init(&queue->indexed);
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
is_in_line(const struct request *receive)
{
	return wf_work_flags(&receive->work) & WORK_INDEXED;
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

	wf_line_join(lines, &receive->line,
		     wf_source_under(lines, receive->work.source, match->ignore),
		     match->tag & ~match->ignore);
}

void
wf_posted_set_source(struct receive_queue *queue, struct request *receive, uint64_t source)
{
	receive->work.source = source;
	if (is_in_line(receive)) {
		wf_line_leave(&queue->lines[is_tagged(receive)], &receive->line);
		join_line(queue, receive);
	}
}

static void
add_to_line(struct receive_queue *queue, struct request *receive)
{
	receive->work.flags |= WORK_INDEXED;
	receive->number = ++queue->last_receive;
	wf_list_insert_before(&queue->indexed, &receive->link);
	join_line(queue, receive);
}

/* For a receive that is in no line. */
static struct chain *
chain_of(struct receive_queue *queue, const struct request *receive)
{
	return is_tagged(receive) ? &queue->fresh : &queue->untagged;
}

bool
wf_posted_add(struct receive_queue *queue, struct request *receive)
{
	bool directed = receive->work.peer != WHARF_PEER_ANY;

	receive->next = NULL;
	if (directed && !wf_watch_add_receives(receive))
		return false;
	queue->waiting++;
	if (is_tagged(receive)) {
		wf_chain_append(&queue->fresh, receive, &receive->next);
	} else if (directed) {
		add_to_line(queue, receive);
	} else {
		/* Behind a directed receive, even a plain one needs a number. */
		if (wf_work_is_special(&receive->work) || queue->lines[false].count > 0)
			wf_request_promote(receive)->number = ++queue->last_receive;
		wf_chain_append(&queue->untagged, receive, &receive->next);
	}
	return true;
}

/* If there is no memory for its mask it stays, and so must all that are younger. */
static bool
index_oldest_fresh(struct receive_queue *queue)
{
	struct request *receive = queue->fresh.first;

	if (!use_mask(queue, receive->work.match.ignore, 1))
		return false;
	wf_chain_advance(&queue->fresh, receive->next);
	add_to_line(queue, receive);
	return true;
}

/* Either may be NULL. */
static struct request *
older(struct request *receive, struct line_link *line)
{
	struct request *other = line == NULL ? NULL : OWNER(line, struct request, line);

	if (receive == NULL || other == NULL)
		return receive == NULL ? other : receive;
	return receive->work.sort == SORT_PLAIN || receive->number < other->number ? receive :
										     other;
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
	for (receive = queue->fresh.first; receive != NULL; receive = receive->next) {
		if (wf_receive_wants(receive, source, tag))
			return receive;
		if (receive == queue->fresh.first)
			index_oldest_fresh(queue);
	}
	return NULL;
}

struct request *
wf_posted_find(struct receive_queue *queue, uint64_t source, const struct envelope *envelope)
{
	if (wf_envelope_is_tagged(envelope))
		return find_tagged(queue, source, envelope->tag);
	return older(queue->untagged.first, wf_line_first(&queue->lines[false], source, 0));
}

static void
unchain(struct receive_queue *queue, struct request *receive)
{
	struct chain *chain = chain_of(queue, receive);
	struct request **place = &chain->first;

	/* So that each is walked past once, when many peers are lost together. */
	while (chain == &queue->fresh && chain->first != receive && index_oldest_fresh(queue))
		continue;
	while (*place != receive)
		place = &(*place)->next;
	*place = receive->next;
	if (receive->next == NULL)
		chain->last = place;
}

void
wf_posted_remove(struct receive_queue *queue, struct request *receive)
{
	if (is_in_line(receive)) {
		wf_list_remove(&receive->link);
		use_mask(queue, receive->work.match.ignore, -1);
		wf_line_leave(&queue->lines[is_tagged(receive)], &receive->line);
	} else {
		unchain(queue, receive);
	}
	if (receive->work.peer != WHARF_PEER_ANY)
		wf_watch_remove_receive(receive);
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
indexed_with_context(const struct receive_queue *queue, const void *context)
{
	LIST_EACH(link, &queue->indexed) {
		if (OWNER(link, struct request, link)->work.context == context)
			return OWNER(link, struct request, link);
	}
	return NULL;
}

static struct request *
chained_with_context(const struct chain *chain, const void *context)
{
	struct request *receive = chain->first;

	while (receive != NULL && receive->work.context != context)
		receive = receive->next;
	return receive;
}

bool
wf_posted_cancel(struct receive_queue *queue, const void *context)
{
	struct request *receive = chained_with_context(&queue->untagged, context);

	if (receive == NULL)
		receive = indexed_with_context(queue, context);
	if (receive == NULL)
		receive = chained_with_context(&queue->fresh, context);
	if (receive != NULL)
		wf_posted_fail(receive, WHARF_STATUS_CANCELLED);
	return receive != NULL;
}

void
wf_posted_flush(struct receive_queue *queue)
{
	queue->watermark = 0;
	while (queue->untagged.first != NULL)
		wf_posted_fail(queue->untagged.first, WHARF_STATUS_FLUSHED);
	LIST_EACH(link, &queue->indexed)
		wf_posted_fail(OWNER(link, struct request, link), WHARF_STATUS_FLUSHED);
	while (queue->fresh.first != NULL)
		wf_posted_fail(queue->fresh.first, WHARF_STATUS_FLUSHED);
}
