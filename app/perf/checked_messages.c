/* The roles of --verify for messages. */
#include <endian.h>
#include <string.h>

#include "exchange.h"

/* Receives match in the order posted, so each knows which message it must get. */

static unsigned int
issue_send(struct trial *trial, uint64_t number, struct wharf_request *requests)
{
	requests[0] = exchange_payload(trial, number);
	if (requests[0].flags & WHARF_TAGGED)
		requests[0].match.tag = exchange_stamp(trial, number);
	return 1;
}

static unsigned int
issue_receive(struct trial *trial, uint64_t number, struct wharf_request *requests)
{
	requests[0] = trial->incoming[0];
	requests[0].buffer = buffers_slot(&trial->targets, number);
	if (requests[0].flags & WHARF_TAGGED) {
		requests[0].match.tag = exchange_stamp(trial, number);
		/* In a stream, exact tags would put messages that came out of turn back in it. */
		requests[0].match.ignore = trial->plan.test == TEST_STREAM ? UINT64_MAX : 0;
	}
	return 1;
}

static unsigned int
issue_ping(struct trial *trial, uint64_t number, struct wharf_request *requests)
{
	return issue_receive(trial, number, requests) + issue_send(trial, number, requests + 1);
}

/* Answers the ping before. */
static unsigned int
issue_pong(struct trial *trial, uint64_t number, struct wharf_request *requests)
{
	return number == 0 ? 0 : issue_send(trial, number - 1, requests);
}

static unsigned int
issue_echo(struct trial *trial, uint64_t number, struct wharf_request *requests)
{
	return issue_receive(trial, number, requests) + issue_pong(trial, number, requests + 1);
}

static void
check_message(struct trial *trial, uint64_t number)
{
	const struct wharf_completion *received = &exchange_of(trial, number)->received;
	uint64_t stamp = exchange_stamp(trial, number);
	uint32_t sent = trial->outgoing[0].flags;
	uint32_t expected = (sent & WHARF_TAGGED ? WHARF_COMPLETION_TAGGED : 0) |
			    (sent & WHARF_IMMEDIATE ? WHARF_COMPLETION_IMMEDIATE : 0) |
			    (sent & WHARF_INVALIDATE ? WHARF_COMPLETION_INVALIDATED : 0) |
			    (sent & WHARF_SOLICITED ? WHARF_COMPLETION_SOLICITED : 0);

	trial->errors += received->flags != expected ||
			 ((sent & WHARF_TAGGED) && received->tag != stamp) ||
			 ((sent & WHARF_IMMEDIATE) && received->immediate != stamp);
	exchange_check_payload(trial, number);
}

const struct role role_checked_source = {
	.step = exchange_step,
	.has_sources = true,
	.issue = issue_send,
	.timed_part = 1,
};

const struct role role_checked_sink = {
	.step = exchange_step,
	.targets = TARGETS_PAYLOADS,
	.issue = issue_receive,
	.retire = check_message,
};

const struct role role_checked_ping = {
	.step = exchange_step,
	.has_sources = true,
	.targets = TARGETS_PAYLOADS,
	.issue = issue_ping,
	.retire = check_message,
	.timed_part = 1,
};

const struct role role_checked_echo = {
	.step = exchange_step,
	.has_sources = true,
	.targets = TARGETS_PAYLOADS,
	.issue = issue_echo,
	.retire = check_message,
};

/* Multi-receives. Messages lie end to end, so each one's place says which it must be. */

static void
post_batch(struct trial *trial, struct batch *batch)
{
	struct wharf_request request = trial->incoming[0];

	*batch = (struct batch){.first = trial->batches_posted++ * plan_batch(&trial->plan)};
	request.buffer = buffers_slot(&trial->targets, batch - trial->batches);
	request.context = batch;
	trial_post_all(trial, &request, 1);
}

static void
post_batches(struct trial *trial)
{
	for (size_t i = 0; i < RTE_DIM(trial->batches); i++)
		post_batch(trial, &trial->batches[i]);
}

static void
take_from_batch(struct trial *trial, const struct wharf_completion *completion)
{
	struct batch *batch = completion->context;
	uint8_t *base = buffers_slot(&trial->targets, batch - trial->batches);
	uint64_t offset = (uintptr_t)completion->buffer - (uintptr_t)base;
	struct buffers message = buffers_lay_out(trial->loop, trial->plan.size, 1);

	if (!(completion->flags & WHARF_COMPLETION_MORE)) {
		trial->errors += completion->length != trial->targets.size ||
				 batch->messages != plan_batch(&trial->plan);
		post_batch(trial, batch);
		return;
	}
	batch->messages++;
	trial->arrived++;
	if (completion->length != message.size || completion->peer != trial->peer ||
	    offset > trial->targets.size - message.size) {
		trial->errors++;
		return;
	}
	message.base = base + offset;
	trial->errors += !buffers_match(
		&message, 0, pattern_of(trial->plan.seed, batch->first + offset / message.size));
	memset(message.base, 0, message.size);
}

static unsigned int
issue_nothing(struct trial *trial __rte_unused, uint64_t number __rte_unused,
	      struct wharf_request *requests __rte_unused)
{
	return 0;
}

static void
time_round_trip(struct trial *trial, uint64_t number)
{
	histogram_add(trial->latency, rte_rdtsc() - exchange_of(trial, number)->posted_at);
}

#define TAKES_BATCHES                                                                              \
	.step = exchange_step, .prepare = post_batches, .targets = TARGETS_BATCHES,                \
	.take = take_from_batch, .has_come = exchange_has_arrived

const struct role role_checked_multi_sink = {TAKES_BATCHES, .issue = issue_nothing};
const struct role role_checked_multi_echo = {TAKES_BATCHES, .has_sources = true,
					     .issue = issue_pong};
const struct role role_checked_multi_ping = {TAKES_BATCHES, .has_sources = true,
					     .issue = issue_send, .retire = time_round_trip};

/*
 * Sends with invalidate. Each uses a token up, so the server has a region for each place in
 * the window, and grants it anew for each send. These roles measure without --verify too.
 */

/* A test leaves grants unused, and the tag keeps a late one from the next test. */
static struct wharf_request
grant_request(const struct trial *trial, enum wharf_op op, struct exchange *exchange)
{
	struct wharf_request request =
		exchange_request(trial, op, exchange->note, sizeof(exchange->note));

	request.flags = WHARF_TAGGED;
	request.match.tag = trial->plan.seed;
	return request;
}

static unsigned int
issue_await_grant(struct trial *trial, uint64_t number, struct wharf_request *requests)
{
	requests[0] = grant_request(trial, WHARF_OP_RECEIVE, exchange_of(trial, number));
	return 1;
}

static struct wharf_request
use_grant(struct trial *trial, uint64_t number)
{
	const uint64_t *grant = exchange_of(trial, number)->note;
	struct wharf_request request = exchange_payload(trial, number);

	request.remote = (struct wharf_remote){le64toh(grant[0]), le64toh(grant[1]), 0};
	return request;
}

static int
open_region(struct trial *trial, struct wharf_region **region)
{
	if (*region != NULL)
		return wharf_region_renew(*region);
	return wharf_region_register(trial->device, trial->targets.base, trial->targets.stride,
				     WHARF_ACCESS_INVALIDATE, &trial->region_options, region);
}

static unsigned int
issue_grant(struct trial *trial, uint64_t number, struct wharf_request *requests)
{
	struct exchange *exchange = exchange_of(trial, number);
	struct wharf_remote grant;

	if (open_region(trial, &exchange->region) != 0) {
		fault_from_wharf(&trial->fault);
		trial->limit = 0;
		return 0;
	}
	grant = wharf_region_remote(exchange->region);
	exchange->note[0] = htole64(grant.key);
	exchange->note[1] = htole64(grant.token);
	requests[1] = grant_request(trial, WHARF_OP_SEND, exchange);
	return 1 + issue_receive(trial, number, requests);
}

static void
check_revoked(struct trial *trial, uint64_t number)
{
	const struct exchange *exchange = exchange_of(trial, number);

	if (!trial->plan.verify)
		return;
	trial->errors += exchange->received.key != le64toh(exchange->note[0]);
	check_message(trial, number);
}

const struct role role_revoker = {
	.step = exchange_step,
	.has_sources = true,
	.issue = issue_await_grant,
	.follow = use_grant,
	.timed_part = 2,
};

const struct role role_granter = {
	.step = exchange_step,
	.targets = TARGETS_PAYLOADS,
	.issue = issue_grant,
	.retire = check_revoked,
};
