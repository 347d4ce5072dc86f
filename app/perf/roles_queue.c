/*
 * The roles of a remote queue. The server keeps a queue for each test, and the client has the only
 * handle. The queue is named after the server's endpoint, and the test's seed is its token.
 */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "exchange.h"

/* What an owner counts for each entry, beside its bytes. */
#define ENTRY_OVERHEAD_BYTES 128

struct word {
	char text[sizeof("ffffffffffffffff")];
};

static struct word
word_of(uint64_t number)
{
	struct word word;

	snprintf(word.text, sizeof(word.text), "%" PRIx64, number);
	return word;
}

/* The server. A loop can have one owner, so its tests share that, and the last closes it. */

static struct wharf_queue_owner **
owner_of(const struct trial *trial)
{
	return wharf_loop_context(trial->loop);
}

static void
create_queue(struct trial *trial)
{
	const struct plan *plan = &trial->plan;
	const struct word token = word_of(plan->seed);
	const struct wharf_queue_owner_options owner = {
		.size = sizeof(owner),
		.memory_bytes = trial->max_memory_bytes,
		.flags = WHARF_QUEUE_OWNER_MANUAL | WHARF_QUEUE_OWNER_FIXED,
	};
	const struct wharf_queue_options options = {
		.size = sizeof(options),
		.depth = plan->window,
		.max_bytes = plan->window * RTE_MAX(plan->size, UINT64_C(1)),
		.token = trial->region_options.policy != WHARF_POLICY_NONE ? token.text : NULL,
		.mode = plan->verify ? WHARF_QUEUE_MODE_WAIT : WHARF_QUEUE_MODE_OVERWRITE,
		.policy = trial->region_options.policy,
	};

	if (trial_reserve(trial, options.max_bytes + options.depth * ENTRY_OVERHEAD_BYTES,
			  &trial->fault) != 0)
		return;
	if (*owner_of(trial) != NULL ||
	    wharf_queue_owner_open(trial->loop, &owner, owner_of(trial)) == 0)
		trial->queue.owner = *owner_of(trial);
	if (trial->queue.owner == NULL ||
	    wharf_queue_owner_create(trial->queue.owner, word_of(trial_endpoint_id(trial)).text,
				     &options) != 0)
		fault_from_wharf(&trial->fault);
}

static bool
serve(struct trial *trial)
{
	int result = wharf_queue_owner_serve(trial->queue.owner, 0);

	if (unlikely(result < 0))
		fault_from_wharf(&trial->fault);
	return result > 0;
}

static int
count_if_own(const char *name, const struct wharf_queue_info *info, void *context)
{
	struct trial *trial = context;

	if (strcmp(name, word_of(trial_endpoint_id(trial)).text) != 0)
		return 0;
	trial->completed = trial->plan.verify ? info->dequeued : info->enqueued;
	trial->queue.unconsumed = trial->plan.verify ? info->enqueued - info->dequeued : 0;
	return 1;
}

static void
recount(struct trial *trial)
{
	wharf_queue_owner_list(trial->queue.owner, count_if_own, trial);
}

static void
destroy_queue(struct trial *trial)
{
	struct wharf_queue_owner_info info = {.size = sizeof(info)};

	if (trial->queue.owner == NULL)
		return;
	trial->errors += trial->queue.unconsumed;
	wharf_queue_owner_destroy(trial->queue.owner, word_of(trial_endpoint_id(trial)).text);
	if (wharf_queue_owner_query(trial->queue.owner, &info) == 0 && info.queues == 0) {
		wharf_queue_owner_close(trial->queue.owner);
		*owner_of(trial) = NULL;
	}
	trial->queue.owner = NULL;
}

const struct role role_owner = {
	.step = serve,
	.prepare = create_queue,
	.recount = recount,
	.leave = destroy_queue,
};

/* The client. */

static void
attach(struct trial *trial)
{
	struct remote_queue *queue = &trial->queue;
	const struct word token = word_of(trial->plan.seed);
	const struct wharf_queue_client_options client = {.size = sizeof(client),
							  .depth = trial->plan.window};
	const struct wharf_queue_attach_options options = {.size = sizeof(options),
							   .token = token.text};
	char owner[WHARF_ADDRESS_TEXT_MAX];
	struct wharf_address address = {0};
	struct word name;

	wharf_peer_query(trial->loop, trial->peer, &address, NULL);
	name = word_of(address.endpoint);
	address.endpoint = 0;
	wharf_address_format(&address, owner, sizeof(owner));
	if (wharf_queue_client_open(trial->loop, owner, &client, &queue->client) != 0 ||
	    wharf_queue_attach(queue->client, name.text, &options, &queue->handle) != 0)
		fault_from_wharf(&trial->fault);
	for (unsigned int i = 0; i < TRIAL_BURST; i++)
		queue->enqueues[i] = (struct wharf_queue_request){
			.op = WHARF_QUEUE_OP_ENQUEUE,
			.queue = queue->handle,
			.buffer = trial->sources.base,
			.length = trial->plan.size,
			.timeout_us = WHARF_FOREVER,
		};
}

static void
close_client(struct trial *trial)
{
	wharf_queue_client_close(trial->queue.client);
	trial->queue.client = NULL;
}

/* The roles stay within the window, which is the client's depth, so a refusal is a fault. */
static bool
post(struct trial *trial, const struct wharf_queue_request *requests, unsigned int count)
{
	for (unsigned int done = 0; done < count;) {
		int accepted =
			wharf_queue_client_post(trial->queue.client, requests + done, count - done);

		if (unlikely(accepted < 0)) {
			fault_from_wharf(&trial->fault);
			return false;
		}
		done += accepted;
	}
	return true;
}

/* As trial_poll(). */
static unsigned int
take(struct trial *trial)
{
	struct wharf_queue_completion *completions = trial->queue.completions;
	int count = wharf_queue_client_poll(trial->queue.client, completions,
					    RTE_DIM(trial->queue.completions));

	if (unlikely(count < 0)) {
		fault_from_wharf(&trial->fault);
		return 0;
	}
	for (int i = 0; i < count; i++) {
		if (unlikely(completions[i].error != 0)) {
			trial_fail(trial, wharf_queue_completion_describe(&completions[i]));
			return 0;
		}
	}
	return count;
}

static bool
produce(struct trial *trial)
{
	unsigned int ended = take(trial);
	uint64_t first = trial->posted;
	unsigned int burst;

	trial->completed += ended;
	while ((burst = RTE_MIN(trial_room(trial), (uint64_t)TRIAL_BURST)) != 0 &&
	       post(trial, trial->queue.enqueues, burst))
		trial->posted += burst;
	trial_sample(trial, first);
	return ended != 0;
}

const struct role role_producer = {
	.step = produce,
	.prepare = attach,
	.leave = close_client,
	.has_sources = true,
};

/*
 * With --verify it is the consumer too. An operation is an enqueue and then a dequeue, which does
 * not wait: the nth must find the nth entry at the head.
 */

static void
post_part(struct trial *trial, uint64_t number, enum wharf_queue_op op)
{
	struct exchange *exchange = exchange_of(trial, number);
	struct wharf_queue_request request = trial->queue.enqueues[0];

	request.op = op;
	request.context = exchange;
	if (op == WHARF_QUEUE_OP_ENQUEUE) {
		request.buffer = exchange_payload(trial, number).buffer;
	} else {
		request.buffer = buffers_slot(&trial->targets, number);
		request.timeout_us = 0;
	}
	exchange->pending = 1;
	exchange->posted_at = rte_rdtsc();
	post(trial, &request, 1);
}

static void
end_part(struct trial *trial, const struct wharf_queue_completion *completion)
{
	struct exchange *exchange = completion->context;

	trial->errors += exchange->pending == 0 || completion->flags != 0 ||
			 completion->length != trial->plan.size;
	exchange->pending = 0;
	if (completion->op == WHARF_QUEUE_OP_ENQUEUE)
		histogram_add(trial->latency, rte_rdtsc() - exchange->posted_at);
}

static bool
is_answered(const struct trial *trial, uint64_t number, uint64_t posted)
{
	return number < posted && exchange_of(trial, number)->pending == 0;
}

static bool
produce_and_consume(struct trial *trial)
{
	unsigned int count = take(trial);

	for (unsigned int i = 0; i < count; i++)
		end_part(trial, &trial->queue.completions[i]);
	while (is_answered(trial, trial->followed, trial->posted))
		post_part(trial, trial->followed++, WHARF_QUEUE_OP_DEQUEUE);
	while (is_answered(trial, trial->completed, trial->followed))
		exchange_check_payload(trial, trial->completed++);
	while (trial_room(trial) != 0)
		post_part(trial, trial->posted++, WHARF_QUEUE_OP_ENQUEUE);
	return count != 0;
}

const struct role role_checked_producer = {
	.step = produce_and_consume,
	.prepare = attach,
	.leave = close_client,
	.has_sources = true,
	.targets = TARGETS_PAYLOADS,
};
