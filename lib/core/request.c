/* The end of a special request: its completion, counter and word, and what follows from it. */
#include "core/request.h"

#include "core/flow/outbound.h"
#include "core/notify/counter.h"
#include "core/operation/operation.h"

void
wf_work_free(const struct work *work)
{
	free(work->buffer.pieces);
	if (work->range_count != 0)
		free(work->ranges);
	wf_work_free_buffer(work);
	if (work->op == WHARF_OP_ATOMIC && work->operands.size > sizeof(work->operands.here))
		free(work->operands.elsewhere);
}

void
wf_request_init(struct request *request)
{
	request->flow = NULL;
	request->number = 0;
	request->got = NULL;
	request->envelope = (struct envelope){.endpoint = request->work.endpoint->id};
	request->ended = false;
	request->slices = 0;
	request->parent = NULL;
	request->account = NULL;
	wf_list_init(&request->link);
	wf_list_init(&request->second_link);
	wf_list_init(&request->dependents);
}

struct request *
wf_request_promote(struct request *request)
{
	struct work *work = &request->work;

	if (work->sort == SORT_SPECIAL)
		return request;
	if (work->sort == SORT_PLAIN) {
		memset(&work->flags, 0, offsetof(struct work, word) - offsetof(struct work, flags));
		if (work->op == WHARF_OP_RECEIVE)
			work->source = SOURCE_ANY;
	}
	work->sort = SORT_SPECIAL;
	work->word = NULL;
	wf_request_init(request);
	return request;
}

void
wf_request_make(struct request *request, struct wharf_endpoint *endpoint, uint8_t op,
		uint32_t flags)
{
	request->work = (struct work){.endpoint = endpoint,
				      .context = endpoint->options.context,
				      .op = op,
				      .sort = SORT_SPECIAL,
				      .follows = 1,
				      .flags = flags};
	wf_request_init(request);
}

struct request *
wf_request_create(struct wharf_endpoint *endpoint, uint8_t op, uint32_t flags)
{
	struct request *request = wf_store_get(&endpoint->loop->store, sizeof(*request));

	if (request != NULL)
		wf_request_make(request, endpoint, op, flags);
	return request;
}

static void
free_memory(struct request *request)
{
	wf_work_free(&request->work);
	if (request->got != NULL)
		wf_store_put(&request->work.endpoint->loop->store, request->got,
			     sizeof(*request->got));
}

void
wf_request_destroy(struct request *request)
{
	wf_delivery_refund(request);
	if (request->account != NULL)
		wf_account_refund(request->account, RESOURCE_STATE,
				  wf_store_cost(sizeof(*request)));
	free_memory(request);
	/* Markers are part of their endpoint, so that they never lack memory. */
	if (request->work.op < WHARF_OP_SUSPENDED || request->work.op > WHARF_OP_EVENT)
		wf_store_put(&request->work.endpoint->loop->store, request, sizeof(*request));
}

void
wf_request_enlist(struct list *list, struct request *request)
{
	struct list *after = list->previous;

	/* Receives that are posted in the reverse of their messages' order need no walk either. */
	if (after != list && LIST_FRONT(list, struct request, link)->number > request->number)
		after = list;
	while (after != list && OWNER(after, struct request, link)->number > request->number)
		after = after->previous;
	wf_list_insert_before(after->next, &request->link);
}

static uint64_t
length_of(const struct request *request)
{
	const struct work *work = &request->work;

	if (request->ending.effect != WHARF_EFFECT_DONE && !(work->flags & WHARF_MULTI))
		return 0;
	return wf_side(work->op) == SIDE_RECEIVE || work->op == WHARF_OP_RESOLVE ?
		       request->envelope.length :
		       work->buffer.length;
}

static uint32_t
flags_of(const struct request *request)
{
	const struct work *work = &request->work;
	bool fetched = work->op == WHARF_OP_ATOMIC && wf_work_fetches(work);

	return request->envelope.flags |
	       (work->flags & WHARF_TAGGED ? WHARF_COMPLETION_TAGGED : 0) |
	       (work->flags & WHARF_MULTI ? WHARF_COMPLETION_LAST : 0) |
	       (fetched ? WHARF_COMPLETION_FETCHED : 0);
}

static struct wharf_completion
describe(const struct request *request)
{
	const struct work *work = &request->work;
	struct wharf_completion completion = {.context = work->context,
					      .length = length_of(request),
					      .peer = work->peer,
					      .op = work->op,
					      .status = request->ending.status,
					      .cause = request->ending.cause,
					      .effect = request->ending.effect,
					      .flags = flags_of(request),
					      .tag = request->envelope.tag,
					      .immediate = request->envelope.immediate,
					      .endpoint = request->envelope.endpoint};

	if (completion.status == WHARF_STATUS_TRUNCATED)
		completion.kept = work->buffer.length;
	else if (completion.flags & WHARF_COMPLETION_MORE)
		completion.buffer = work->buffer.base;
	else if (work->op == WHARF_OP_PEEK)
		completion.claim = work->match.claim;
	return completion;
}

static struct wharf_counter *
counter_of(const struct work *work)
{
	struct wharf_counter *const *counters = work->endpoint->options.counters;

	switch (work->op) {
	case WHARF_OP_SEND:
		return counters[WHARF_COUNTED_SENDS];
	case WHARF_OP_RECEIVE:
		return work->flags & WHARF_MULTI ? NULL : counters[WHARF_COUNTED_RECEIVES];
	case WHARF_OP_WRITE:
		return counters[WHARF_COUNTED_WRITES];
	case WHARF_OP_READ:
		return counters[WHARF_COUNTED_READS];
	case WHARF_OP_ATOMIC:
		return counters[wf_work_fetches(work) ? WHARF_COUNTED_READS : WHARF_COUNTED_WRITES];
	default:
		return NULL;
	}
}

/* Its slots come back before its counter and word change, so whoever sees those can post again. */
static void
retire(struct request *request, bool has_completion)
{
	struct wharf_endpoint *endpoint = request->work.endpoint;
	struct wharf_counter *counter = counter_of(&request->work);
	enum side side = wf_side(request->work.op);
	uint8_t status = request->ending.status;
	uint64_t *word = request->work.word;

	if (request->work.flags & WORK_UNPOSTED) {
		wf_request_destroy(request);
	} else {
		free_memory(request);
		request->next = endpoint->free;
		endpoint->free = request;
		wf_count_up(&endpoint->completed[side]);
		if (!has_completion)
			wf_count_up(&endpoint->cq[side]->slots.unneeded);
	}
	if (counter != NULL)
		wf_counter_count(counter, status == WHARF_STATUS_OK);
	if (word != NULL)
		__atomic_store_n(word, WHARF_WORD(status), __ATOMIC_RELEASE);
}

void
wf_request_report(struct request *request)
{
	struct wharf_cq *cq = request->work.endpoint->cq[wf_side(request->work.op)];
	bool signalled = wf_request_is_signalled(request);

	if (signalled) {
		if (cq->next == cq->end)
			wf_cq_renew(cq);
		*cq->next++ = describe(request);
	}
	retire(request, signalled);
}

static bool
is_quietly_lost(const struct work *work, enum wharf_status status)
{
	return (work->flags & WORK_DATAGRAM) &&
	       (work->endpoint->options.flags & WHARF_ENDPOINT_SOCKETLIKE) &&
	       (status == WHARF_STATUS_TIMEOUT || status == WHARF_STATUS_PEER_RESTARTED ||
		status == WHARF_STATUS_PEER_CLOSED);
}

void
wf_request_end(struct request *request, struct ending ending)
{
	struct wharf_endpoint *endpoint = request->work.endpoint;
	const struct work *work = &wf_request_promote(request)->work;

	ending.cause = wf_loop_cause(endpoint->loop, ending.status, ending.cause);
	if (unlikely(is_quietly_lost(work, ending.status)))
		ending = ENDED_WELL;
	request->ending = ending;
	if (work->op >= OP_CONTROL) {
		wf_connection_step_ended(request);
		wf_request_destroy(request);
	} else if ((work->flags & (WORK_UNPOSTED | WHARF_MULTI)) || request->envelope.ordered) {
		wf_slots_line_up(endpoint->cq[wf_side(work->op)], request);
	} else if (wf_side(work->op) == SIDE_RECEIVE) {
		wf_request_report(request);
	} else {
		wf_dependency_end(request);
		wf_request_report(request);
		if (ending.status != WHARF_STATUS_OK && ending.status != WHARF_STATUS_CANCELLED)
			wf_state_request_failed(endpoint);
	}
}

struct wharf_completion
wf_request_hand_back(struct request *request)
{
	struct wharf_completion completion;

	request->ending = wf_failure(WHARF_STATUS_UNHANDLED, false);
	wf_dependency_end(request);
	completion = describe(request);
	retire(request, false);
	return completion;
}
