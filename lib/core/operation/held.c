/*
 * Messages that wait for a receive: with their bytes while the queue has room for
 * those, and otherwise as an envelope alone.
 */
#include "core/flow/flow.h"

static uint64_t
body_size(const struct held *held)
{
	return held->bodiless ? 0 : held->envelope.length;
}

static size_t
head_size(const struct envelope *envelope)
{
	return sizeof(struct held) +
	       (wf_envelope_is_tagged(envelope) ? HELD_LINES * sizeof(struct line_link) : 0);
}

struct held *
wf_held_create(struct flow *flow, uint64_t number, const struct envelope *envelope, bool coming)
{
	struct receive_queue *queue = flow->endpoint->queue;
	struct wharf_loop *loop = wf_flow_loop(flow);
	struct account *account = flow->circuit->account;
	struct held *held = NULL;
	bool bodiless;

	if (coming && !queue->retries &&
	    wf_is_within_share(queue->hold_limit, queue->held_bytes, account->held_bytes,
			       envelope->length))
		held = wf_store_get(&loop->store, head_size(envelope) + envelope->length);
	bodiless = held == NULL;
	if (bodiless)
		held = wf_store_get(&loop->store, head_size(envelope));
	if (held == NULL)
		return NULL;
	held->queue = queue;
	held->flow = flow;
	held->account = account;
	held->peer = wf_flow_peer(flow);
	held->source = flow->source;
	held->number = number;
	held->envelope = *envelope;
	held->bodiless = bodiless;
	held->claimed = false;
	wf_list_init(&held->link);
	wf_list_insert_before(&flow->in.held, &held->flow_link);
	wf_peer_use(loop, held->peer);
	if (bodiless) {
		wf_flow_index(flow, &held->by_number, wf_transfer_key(number, TRANSFER_ENVELOPE));
		flow->circuit->channel.awaited++;
	}

	flow->in.credit.held++;
	wf_account_charge(account, RESOURCE_STATE, wf_store_cost(head_size(envelope)));
	account->held_bytes += body_size(held);
	queue->held_count++;
	queue->held_bytes += body_size(held);
	loop->stats.held_bytes += body_size(held);
	loop->stats.held_messages++;
	loop->stats.messages_held++;
	return held;
}

/* Where its pair of lines for a mask is. */
static size_t
pair_for(uint64_t ignore)
{
	return ignore == 0 ? 0 : 2;
}

static void
join_lines(struct held *held, uint64_t ignore)
{
	struct table *lines = &held->queue->held_by_tag;
	struct line_link *pair = &held->lines[pair_for(ignore)];
	uint64_t tag = held->envelope.tag & ~ignore;

	wf_line_join(lines, &pair[0], wf_source_under(lines, SOURCE_ANY, ignore), tag);
	wf_line_join(lines, &pair[1], wf_source_under(lines, held->source, ignore), tag);
}

static void
leave_lines(struct held *held, uint64_t ignore)
{
	wf_line_leave(&held->queue->held_by_tag, &held->lines[pair_for(ignore)]);
	wf_line_leave(&held->queue->held_by_tag, &held->lines[pair_for(ignore) + 1]);
}

void
wf_held_shelve(struct held *held)
{
	struct receive_queue *queue = held->queue;
	struct wharf_loop *loop = queue->owner->loop;
	bool tagged = wf_envelope_is_tagged(&held->envelope);

	wf_list_insert_before(&queue->held[tagged], &held->link);
	if (tagged)
		join_lines(held, 0);
	if (tagged && queue->usual_ignore != 0)
		join_lines(held, queue->usual_ignore);
	if (queue->retries) {
		held->expires_at = loop->now + queue->patience_ns;
		wf_timers_no_later(&loop->timers, &queue->owner->timer, held->expires_at);
	}
}

static void
unshelve(struct held *held)
{
	struct receive_queue *queue = held->queue;

	if (held->claimed) {
		wf_table_remove(&queue->claims, &held->by_claim);
	} else if (wf_envelope_is_tagged(&held->envelope) && !wf_list_empty(&held->link)) {
		leave_lines(held, 0);
		if (queue->usual_ignore != 0)
			leave_lines(held, queue->usual_ignore);
	}
	wf_list_remove(&held->link);
}

/* Whether there are lines for that mask. Since it only narrows, they are seldom made again. */
static bool
has_lines(struct receive_queue *queue, uint64_t ignore)
{
	uint64_t before = queue->usual_ignore;

	if (ignore == 0 || ignore == before)
		return true;
	if (before != 0 && __builtin_popcountll(ignore) >= __builtin_popcountll(before))
		return false;
	queue->usual_ignore = ignore;
	LIST_EACH(link, &queue->held[true]) {
		if (before != 0)
			leave_lines(OWNER(link, struct held, link), before);
		join_lines(OWNER(link, struct held, link), ignore);
	}
	return true;
}

struct held *
wf_held_find(struct receive_queue *queue, const struct request *receive)
{
	const struct work *work = &receive->work;
	bool tagged = wf_work_flags(work) & WHARF_TAGGED;

	if (tagged && has_lines(queue, work->match.ignore) && queue->held_by_tag.count > 0) {
		const struct table *lines = &queue->held_by_tag;
		uint64_t ignore = work->match.ignore;
		struct line_link *line =
			wf_line_first(lines, wf_source_under(lines, work->source, ignore),
				      work->match.tag & ~ignore);
		size_t index = pair_for(ignore) + (work->source != SOURCE_ANY);

		return line == NULL ? NULL : OWNER(line - index, struct held, lines);
	}
	LIST_EACH(link, &queue->held[tagged]) {
		struct held *held = OWNER(link, struct held, link);

		if (work->sort == SORT_PLAIN ||
		    wf_receive_wants(receive, held->source, held->envelope.tag))
			return held;
	}
	return NULL;
}

void
wf_held_reassign(struct receive_queue *queue, wharf_peer_t former, const struct peer *peer)
{
	for (size_t tagged = 0; tagged < RTE_DIM(queue->held); tagged++) {
		LIST_EACH(link, &queue->held[tagged]) {
			struct held *held = OWNER(link, struct held, link);

			if (held->peer == former) {
				wf_peer_use(queue->owner->loop, peer->handle);
				wf_peer_unuse(queue->owner->loop, former);
				held->peer = peer->handle;
				held->source = wf_source_of(peer->by_address.key);
			}
			/* Each goes to the back of its lines in turn, so all stay in order. */
			if (tagged) {
				leave_lines(held, 0);
				join_lines(held, 0);
			}
			if (tagged && queue->usual_ignore != 0) {
				leave_lines(held, queue->usual_ignore);
				join_lines(held, queue->usual_ignore);
			}
		}
	}
}

uint64_t
wf_held_claim(struct held *held)
{
	struct receive_queue *queue = held->queue;

	unshelve(held);
	held->claimed = true;
	wf_list_insert_before(&queue->claimed, &held->link);
	wf_table_insert(&queue->claims, &held->by_claim, ++queue->last_claim);
	return queue->last_claim;
}

struct held *
wf_held_find_claim(const struct receive_queue *queue, uint64_t claim)
{
	struct table_link *link = wf_table_find(&queue->claims, claim);

	return link == NULL ? NULL : OWNER(link, struct held, by_claim);
}

void
wf_held_drop(struct held *held)
{
	struct receive_queue *queue = held->queue;
	struct wharf_loop *loop = queue->owner->loop;
	struct flow *flow = held->flow;

	if (flow == NULL) {
		wf_credit_pool_take(&queue->credit, -1);
	} else {
		flow->in.credit.held--;
		wf_flow_owe_report(flow);
		if (held->bodiless) {
			wf_table_remove(&flow->transfers, &held->by_number);
			flow->circuit->channel.awaited--;
		}
	}
	unshelve(held);
	wf_list_remove(&held->flow_link);
	wf_peer_unuse(loop, held->peer);
	held->account->held_bytes -= body_size(held);
	wf_account_refund(held->account, RESOURCE_STATE, wf_store_cost(head_size(&held->envelope)));
	queue->held_count--;
	queue->held_bytes -= body_size(held);
	loop->stats.held_bytes -= body_size(held);
	loop->stats.held_messages--;
	wf_store_put(&loop->store, held, head_size(&held->envelope) + body_size(held));
}

void
wf_held_dismiss(struct held *held, enum wire_result result)
{
	if (held->bodiless)
		wf_flow_note(held->flow, wf_note_outcome(held->number, 1, result), true);
	wf_held_drop(held);
}

void
wf_held_withdraw(struct flow *flow, uint64_t number)
{
	struct table_link *link =
		wf_table_find(&flow->transfers, wf_transfer_key(number, TRANSFER_ENVELOPE));

	if (link != NULL)
		wf_held_drop(OWNER(link, struct held, by_number));
}

void
wf_held_orphan(struct flow *flow)
{
	LIST_EACH(link, &flow->in.held) {
		struct held *held = OWNER(link, struct held, flow_link);
		struct wharf_endpoint *endpoint = flow->endpoint;
		bool connected = endpoint->options.kind == WHARF_KIND_CONNECTED;

		/* In a shared queue, the next connection with these ids would take it as its own.
		 */
		if (held->bodiless || (connected && !wf_endpoint_keeps(endpoint))) {
			wf_held_dismiss(held, RESULT_NO_ENDPOINT);
			continue;
		}
		wf_list_remove(link);
		if (connected)
			wf_list_insert_before(&endpoint->leftovers, link);
		held->flow = NULL;
		flow->in.credit.held--;
		wf_credit_pool_take(&held->queue->credit, 1);
	}
}

void
wf_held_drop_leftovers(struct wharf_endpoint *endpoint)
{
	LIST_EACH(link, &endpoint->leftovers)
		wf_held_drop(OWNER(link, struct held, flow_link));
}

uint64_t
wf_held_expire(struct receive_queue *queue, uint64_t now)
{
	uint64_t next = NEVER;

	for (size_t i = 0; i < RTE_DIM(queue->held) && queue->retries; i++) {
		LIST_EACH(link, &queue->held[i]) {
			struct held *held = OWNER(link, struct held, link);

			if (held->expires_at > now) {
				next = RTE_MIN(next, held->expires_at);
				break;
			}
			wf_held_dismiss(held, RESULT_NOT_READY);
		}
	}
	return next;
}

void
wf_held_flush(struct receive_queue *queue)
{
	struct list *lists[] = {&queue->held[false], &queue->held[true], &queue->claimed};

	for (size_t i = 0; i < RTE_DIM(lists); i++) {
		LIST_EACH(link, lists[i])
			wf_held_dismiss(OWNER(link, struct held, link), RESULT_NO_ENDPOINT);
	}
}
