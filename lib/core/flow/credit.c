#include "core/flow/flow.h"

/* The most unspent credit that one flow is given: enough to cover a round trip at full rate. */
#define SHARE_MAX 2048
/* A flow has earned that once it has sent so many messages. With each one fewer, it is half. */
#define PROVING_MESSAGES 10
/* Flows recalled each time that another comes up short. Their answers bring it back for more. */
#define RECALLS_AT_ONCE 4

void
wf_credit_pool_init(struct credit_pool *pool, uint64_t size)
{
	pool->size = (int64_t)RTE_MIN(size, (uint64_t)INT64_MAX / 2);
	pool->free = pool->size;
	wf_list_init(&pool->borrowers);
	wf_list_init(&pool->starved);
}

void
wf_credit_init(struct flow *flow)
{
	uint32_t first = (uint32_t)WIRE_FIRST_NUMBER;

	flow->in.credit = (struct credit_in){.granted = first + WIRE_BASE_CREDIT, .used = first};
	flow->out.credit = (struct credit_out){.limit = first + WIRE_BASE_CREDIT, .spent = first};
	wf_list_init(&flow->in.credit.borrower_link);
	wf_list_init(&flow->in.credit.starved_link);
}

static struct flow *
first_starved(const struct credit_pool *pool)
{
	return wf_list_empty(&pool->starved) ?
		       NULL :
		       LIST_FRONT(&pool->starved, struct flow, in.credit.starved_link);
}

/* It settles when it next reports, and then wakes the one behind it. */
static void
wake_starved(const struct credit_pool *pool)
{
	if (unlikely(!wf_list_empty(&pool->starved)) && pool->free > 0)
		wf_flow_owe_report(first_starved(pool));
}

void
wf_credit_pool_take(struct credit_pool *pool, int64_t count)
{
	pool->free -= count;
	wake_starved(pool);
}

static void
stop_borrowing(struct credit_pool *pool, struct credit_in *credit)
{
	pool->borrower_count -= !wf_list_empty(&credit->borrower_link);
	wf_list_remove(&credit->borrower_link);
}

static void
set_recalled(struct credit_pool *pool, struct credit_in *credit, uint32_t count)
{
	pool->recalled += (int64_t)count - credit->recalled;
	credit->recalled = count;
}

/* Returns whether it had anything to be asked for. */
static bool
recall_from(struct credit_pool *pool, struct flow *flow)
{
	struct credit_in *credit = &flow->in.credit;
	uint32_t unspent = credit->granted - credit->used;

	stop_borrowing(pool, credit);
	credit->active = false;
	if (unspent <= WIRE_BASE_CREDIT) {
		if (credit->borrowed > 0)
			wf_flow_owe_report(flow);
		return false;
	}
	set_recalled(pool, credit, unspent - WIRE_BASE_CREDIT);
	wf_flow_note(flow, (struct span){.kind = SPAN_RECALL}, true);
	return true;
}

static void
recall(struct credit_pool *pool, const struct flow *except)
{
	unsigned int count = 0;

	LIST_EACH(link, &pool->borrowers) {
		struct flow *flow = OWNER(link, struct flow, in.credit.borrower_link);

		if (flow != except && recall_from(pool, flow) && ++count == RECALLS_AT_ONCE)
			return;
	}
}

static void
note_activity(struct credit_pool *pool, struct credit_in *credit)
{
	pool->borrower_count += wf_list_empty(&credit->borrower_link);
	wf_list_move_to_back(&pool->borrowers, &credit->borrower_link);
	credit->active = false;
	credit->active_at = pool->granted;
	set_recalled(pool, credit, 0);
}

/* One that has sent nothing while the whole pool was spent makes others' shares small for nothing.
 */
static void
dismiss_idle(struct credit_pool *pool)
{
	for (int i = 0; i < RECALLS_AT_ONCE && pool->borrower_count > 1; i++) {
		struct flow *flow =
			LIST_FRONT(&pool->borrowers, struct flow, in.credit.borrower_link);
		struct credit_in *credit = &flow->in.credit;

		if (pool->granted - credit->active_at <= (uint64_t)pool->size)
			return;
		if (credit->active)
			note_activity(pool, credit);
		else
			recall_from(pool, flow);
	}
}

static int64_t
earned(struct credit_in *credit)
{
	uint32_t messages = credit->used - credit->returned - (uint32_t)WIRE_FIRST_NUMBER;

	credit->proven |= messages >= PROVING_MESSAGES;
	if (likely(credit->proven))
		return SHARE_MAX;
	return messages < WIRE_BASE_CREDIT ? 0 : SHARE_MAX >> (PROVING_MESSAGES - messages);
}

/* The unspent credit that the flow should have. */
static int64_t
share_of(struct credit_pool *pool, struct credit_in *credit)
{
	int64_t most = earned(credit);
	int64_t share;

	if (credit->active && most > 0) {
		note_activity(pool, credit);
		dismiss_idle(pool);
	}
	if (wf_list_empty(&credit->borrower_link))
		return WIRE_BASE_CREDIT;
	/* One share is kept for whoever comes next. */
	share = RTE_MAX(pool->size - pool->recalled, INT64_C(0));
	share = pool->borrower_count == 1 ? share / 2 : share / (pool->borrower_count + 1);
	return WIRE_BASE_CREDIT + RTE_MIN(share, most);
}

static int64_t
settle(struct flow *flow, struct credit_pool *pool, int64_t unspent)
{
	struct credit_in *credit = &flow->in.credit;
	const struct flow *first = first_starved(pool);
	int64_t share = share_of(pool, credit);
	bool has_turn = first == NULL || first == flow;
	int64_t allowed = -credit->held;
	int64_t more;
	bool is_short;

	/* Behind others that are waiting, it keeps only what it cannot give back. */
	if (likely(has_turn))
		allowed += RTE_MAX(credit->borrowed + pool->free, INT64_C(0));
	if (likely(allowed > 0))
		allowed /= 2;
	more = RTE_MIN(share, WIRE_BASE_CREDIT + allowed) - unspent;
	more = RTE_MAX(more, INT64_C(0));
	unspent += more;
	pool->granted += more;

	pool->free += credit->borrowed;
	credit->borrowed = RTE_MAX(credit->held + unspent - WIRE_BASE_CREDIT, INT64_C(0));
	pool->free -= credit->borrowed;

	credit->plenty =
		credit->proven ? (uint32_t)(share - (share - WIRE_BASE_CREDIT) / 8) : UINT32_MAX;
	if (first == flow && more > 0)
		wf_list_remove(&credit->starved_link);
	is_short = unspent * 2 < share;
	/* One that has had its turn and left some over has credit to go on with. */
	if (unlikely(is_short) && (!has_turn || pool->free <= 0))
		wf_list_join(&pool->starved, &credit->starved_link);
	else
		wf_list_remove(&credit->starved_link);
	if (unlikely(is_short) && (has_turn || pool->free <= 0))
		recall(pool, flow);
	wake_starved(pool);
	return more;
}

bool
wf_credit_grant(struct flow *flow)
{
	struct credit_in *credit = &flow->in.credit;
	int64_t unspent = credit->granted - credit->used;
	int64_t more = RTE_MAX(WIRE_BASE_CREDIT - unspent, INT64_C(0));

	if (likely(flow->in.queue != NULL)) {
		struct credit_pool *pool = &flow->in.queue->credit;

		/* Its account may be behind, but it will be recalled if that matters. */
		if (unspent > credit->plenty && !wf_list_empty(&credit->borrower_link) &&
		    wf_list_empty(&pool->starved))
			return false;
		more = settle(flow, pool, unspent);
	}
	credit->granted += (uint32_t)more;
	return more > 0;
}

void
wf_credit_leave(struct flow *flow)
{
	struct credit_in *credit = &flow->in.credit;
	struct credit_pool *pool;

	if (flow->in.queue == NULL)
		return;
	pool = &flow->in.queue->credit;
	stop_borrowing(pool, credit);
	set_recalled(pool, credit, 0);
	wf_list_remove(&credit->starved_link);
	pool->free += credit->borrowed;
	credit->borrowed = 0;
	/* It may have been recalled for the first in line, which must now ask another. */
	if (first_starved(pool) != NULL)
		wf_flow_owe_report(first_starved(pool));
}

/* Gives back what no posted message needs. */
static void
give_back(struct flow *flow)
{
	struct credit_out *credit = &flow->out.credit;
	uint32_t kept = RTE_MAX(credit->waiting, (uint32_t)WIRE_BASE_CREDIT);
	uint32_t unspent = credit->limit - credit->spent;

	if (unspent > kept) {
		credit->spent += unspent - kept;
		credit->returned += unspent - kept;
	}
	wf_flow_note(flow, (struct span){.kind = SPAN_RETURN}, true);
}

void
wf_credit_unwait(struct flow *flow, uint32_t messages)
{
	flow->out.credit.waiting -= messages;
	/* A recall may have left it credit for those, and will not be repeated. */
	if (messages > 0 && flow->circuit->channel.state == CHANNEL_OPEN)
		give_back(flow);
}

enum verdict
wf_credit_recalled(struct flow *flow, const struct wire_credit *recall)
{
	wf_credit_raise(&flow->out.credit, le32(recall->total));
	give_back(flow);
	wf_flow_wake(flow);
	return FRAME_TAKEN;
}

enum verdict
wf_credit_returned(struct flow *flow, const struct wire_credit *given)
{
	struct credit_in *credit = &flow->in.credit;
	int32_t count = wf_ahead(le32(given->total), credit->returned);

	if (count > 0) {
		if ((uint32_t)count > credit->granted - credit->used)
			return FRAME_MALFORMED;
		credit->returned += count;
		credit->used += count;
	}
	wf_flow_owe_report(flow);
	if (flow->in.queue == NULL)
		return FRAME_TAKEN;
	set_recalled(&flow->in.queue->credit, credit, 0);
	/* Even if nothing came back, the first in line must go on to ask another. */
	if (first_starved(&flow->in.queue->credit) != NULL)
		wf_flow_owe_report(first_starved(&flow->in.queue->credit));
	return FRAME_TAKEN;
}
