#include "exchange.h"

static void
post_parts(struct trial *trial, struct exchange *exchange, struct wharf_request *requests,
	   unsigned int count)
{
	for (unsigned int i = 0; i < count; i++) {
		struct part *part = &exchange->parts[exchange->part_count++];

		*part = (struct part){exchange, requests[i].length, .pending = true};
		if (requests[i].flags & WHARF_ORDERED_COMPLETION)
			part->follows = trial->parts_sent;
		trial->parts_sent += requests[i].op != WHARF_OP_RECEIVE;
		requests[i].context = part;
	}
	exchange->pending = count;
	exchange->posted_at = rte_rdtsc();
	trial_post_all(trial, requests, count);
}

static void
start_next(struct trial *trial)
{
	struct exchange *exchange = exchange_of(trial, trial->posted);
	struct wharf_request requests[EXCHANGE_PARTS];
	unsigned int count = trial->role->issue(trial, trial->posted++, requests);

	exchange->part_count = 0;
	post_parts(trial, exchange, requests, count);
}

static bool
is_of_a_part(const struct trial *trial, const struct wharf_completion *completion)
{
	uintptr_t offset = (uintptr_t)completion->context - (uintptr_t)trial->exchanges;

	return offset < trial->plan.window * sizeof(*trial->exchanges);
}

static void
end_part(struct trial *trial, const struct wharf_completion *completion)
{
	struct part *part = completion->context;
	struct exchange *exchange = part->exchange;

	trial->errors += !part->pending || completion->length != part->length ||
			 completion->peer != trial->peer || trial->parts_ended < part->follows;
	exchange->pending -= part->pending;
	part->pending = false;
	if (completion->op == WHARF_OP_RECEIVE)
		exchange->received = *completion;
	else
		trial->parts_ended++;
	if (part - exchange->parts + 1 == trial->role->timed_part)
		histogram_add(trial->latency, rte_rdtsc() - exchange->posted_at);
}

/* In order, as the first requests were. */
static void
follow_up(struct trial *trial)
{
	while (trial->followed < trial->posted) {
		struct exchange *exchange = exchange_of(trial, trial->followed);
		struct wharf_request request;

		if (exchange->pending != 0)
			break;
		request = trial->role->follow(trial, trial->followed++);
		post_parts(trial, exchange, &request, 1);
	}
}

static bool
is_complete(struct trial *trial, uint64_t number)
{
	const struct role *role = trial->role;

	return number < (role->follow != NULL ? trial->followed : trial->posted) &&
	       exchange_of(trial, number)->pending == 0 &&
	       (role->has_come == NULL || role->has_come(trial, number));
}

bool
exchange_step(struct trial *trial)
{
	const struct role *role = trial->role;
	unsigned int count = trial_poll(trial);
	uint64_t completed = trial->completed;

	for (unsigned int i = 0; i < count; i++) {
		const struct wharf_completion *completion = &trial->completions[i];

		if (is_of_a_part(trial, completion))
			end_part(trial, completion);
		else if (role->take != NULL)
			role->take(trial, completion);
		else
			trial->errors++;
	}
	if (role->follow != NULL)
		follow_up(trial);
	for (; is_complete(trial, trial->completed); trial->completed++)
		if (role->retire != NULL)
			role->retire(trial, trial->completed);
	while (trial->posted < RTE_MIN(trial->completed + trial->plan.window, trial->limit))
		start_next(trial);
	return count != 0 || trial->completed != completed;
}

bool
exchange_has_arrived(struct trial *trial, uint64_t number)
{
	return number < trial->arrived;
}

struct wharf_request
exchange_request(const struct trial *trial, enum wharf_op op, void *buffer, uint64_t length)
{
	return (struct wharf_request){
		.op = op,
		.peer = op == WHARF_OP_RECEIVE ? WHARF_PEER_ANY : trial->peer,
		.buffer = buffer,
		.length = length,
	};
}

struct wharf_request
exchange_payload(const struct trial *trial, uint64_t number)
{
	struct wharf_request request = trial->outgoing[0];

	if (trial->plan.verify)
		buffers_fill(&trial->sources, number, pattern_of(trial->plan.seed, number));
	request.buffer = buffers_slot(&trial->sources, number);
	if (request.flags & WHARF_IMMEDIATE)
		request.value = exchange_stamp(trial, number);
	return request;
}

void
exchange_check_slot(struct trial *trial, uint64_t number, struct pattern pattern)
{
	const struct buffers *targets = &trial->targets;

	trial->errors += !buffers_match(targets, number, pattern);
	buffers_fill(targets, number, PATTERN_BLANK);
	if (targets->slots > trial->plan.window)
		trial->errors +=
			!buffers_match(targets, number + trial->plan.window, PATTERN_BLANK);
}

void
exchange_check_payload(struct trial *trial, uint64_t number)
{
	exchange_check_slot(trial, number, pattern_of(trial->plan.seed, number));
}
