/* Enqueues, dequeues and claims. */
#include "queue/client/client.h"

#include <wharf/dpdk.h>

#include "base/error.h"
#include "base/memory.h"

#define SEE_OFF_US 200000

_Static_assert(sizeof(struct wharf_queue_request) == 96 &&
		       sizeof(struct wharf_queue_completion) == 64,
	       "their sizes are part of the ABI");

static const struct operation {
	const char *name;
	enum letter_ask kind;
	uint32_t flags;
} operations[] = {
	[WHARF_QUEUE_OP_ENQUEUE] = {"an enqueue", ASK_ENQUEUE,
				    WHARF_QUEUE_CHAINED | WHARF_QUEUE_MBUF},
	[WHARF_QUEUE_OP_DEQUEUE] = {"a dequeue", ASK_DEQUEUE,
				    WHARF_QUEUE_CHAINED | WHARF_QUEUE_MBUF | WHARF_QUEUE_CLAIM},
	[WHARF_QUEUE_OP_PEEK] = {"a peek", ASK_PEEK, WHARF_QUEUE_CHAINED},
};

static int
check(const struct wharf_queue_client *client, const struct wharf_queue_request *request)
{
	uint32_t op = request->op;

	if (op < WHARF_QUEUE_OP_ENQUEUE || op >= RTE_DIM(operations))
		return wf_fail(EINVAL,
			       "the request's op is %u: make it an enqueue, a dequeue or a peek",
			       op);
	if (request->queue == NULL || request->queue->client != client)
		return wf_fail(
			EINVAL,
			"the request's queue is NULL, or another client's: give one that this client attached");
	if (request->flags & ~operations[op].flags)
		return wf_fail(EINVAL, "%s cannot have the flags %#x: drop them",
			       operations[op].name, request->flags & ~operations[op].flags);
	if ((request->reserved[0] | request->reserved[1] | request->reserved[2]) != 0)
		return wf_fail_reserved();
	if (op != WHARF_QUEUE_OP_ENQUEUE && (request->ticket | request->entry_context_length) != 0)
		return wf_fail(EINVAL, "%s has no use for `%s`: leave it zero", operations[op].name,
			       request->ticket != 0 ? "ticket" : "entry_context_length");
	if (op == WHARF_QUEUE_OP_PEEK && (request->length | request->piece_count) != 0)
		return wf_fail(EINVAL, "a peek has no use for buffers: leave them out");
	if (request->entry_context_length > WHARF_QUEUE_CONTEXT_MAX)
		return wf_fail(EMSGSIZE, "%u bytes of context are too many: the most is %d",
			       request->entry_context_length, WHARF_QUEUE_CONTEXT_MAX);
	if (request->entry_context == NULL && request->entry_context_length != 0)
		return wf_fail(EINVAL, "`entry_context` is NULL, but its length is %u",
			       request->entry_context_length);
	return 0;
}

static uint8_t *
put(uint8_t *at, const void *bytes, size_t size)
{
	wf_copy(at, bytes, size);
	return at + size;
}

/* Past the window, even a small entry stays here until the owner has room for it. */
static int
write_request(struct wharf_queue_client *client, struct call *call,
	      const struct wharf_queue_request *request)
{
	struct buffers *buffers = &call->buffers;
	bool enqueue = call->kind == ASK_ENQUEUE;
	uint64_t first_try = wf_client_ticket(client, request->ticket);
	const struct letter_ticket ticket = {le16((uint16_t)first_try),
					     le16((uint16_t)(first_try >> 16)),
					     le32((uint32_t)(first_try >> 32))};
	size_t ticket_size = request->ticket != 0 ? sizeof(ticket) : 0;
	const struct letter_place *places = NULL;
	struct letter_transfer *head;
	bool listed = false;
	uint32_t carried;
	int count = 0;
	uint8_t *at;

	if (buffers->length > WHARF_QUEUE_SMALL_MAX ||
	    (enqueue && client->window_used + buffers->length > CLIENT_WINDOW))
		count = wf_buffers_expose(buffers, client,
					  enqueue ? WHARF_ACCESS_READ : WHARF_ACCESS_WRITE, &places,
					  &listed);
	if (count < 0)
		return count;
	carried = enqueue && count == 0 ? buffers->length : 0;
	head = wf_call_write(client, call,
			     (request->flags & WHARF_QUEUE_CHAINED ? ASK_CHAINED : 0) |
				     (listed ? ASK_LISTED : 0) | (ticket_size != 0 ? ASK_RETRY : 0),
			     sizeof(*head) + ticket_size + count * sizeof(*places) +
				     request->entry_context_length + carried);
	if (head == NULL)
		return wf_fail_memory();
	*head = (struct letter_transfer){.timeout_us = le64(request->timeout_us),
					 .length = le64(buffers->length),
					 .context_length = le16(request->entry_context_length),
					 .places = (uint8_t)count};
	at = put((uint8_t *)(head + 1), &ticket, ticket_size);
	at = put(at, places, count * sizeof(*places));
	at = put(at, request->entry_context, request->entry_context_length);
	if (carried != 0)
		wf_buffers_gather(buffers, at);
	call->carried = carried;
	client->window_used += carried;
	return 0;
}

static int
start(struct wharf_queue_client *client, struct call *call, void *requests, unsigned int index)
{
	const struct wharf_queue_request *request = (struct wharf_queue_request *)requests + index;
	struct wharf_queue_completion *completion = &call->notice.completion;
	int error = check(client, request);
	struct chain *chain;

	if (error < 0)
		return error;
	completion->context = request->context;
	completion->queue = request->queue;
	completion->op = (uint8_t)request->op;
	completion->ticket = request->ticket;
	call->kind = operations[request->op].kind;
	call->flags = request->flags;
	call->entry_context = request->entry_context;
	chain = wf_chain_of(completion);

	error = wf_buffers_read(&call->buffers, request);
	if (error == 0 && chain->broken && (request->flags & WHARF_QUEUE_CHAINED)) {
		wf_call_fail(client, call, &(struct wharf_queue_completion){.error = -ENOLINK});
		return 0;
	}
	if (error == 0 && call->kind == ASK_DEQUEUE)
		error = wf_buffers_keep(&call->buffers);
	if (error == 0 && !wf_queue_is_known(request->queue))
		error = wf_line_need(client, request->queue);
	if (error == 0)
		error = write_request(client, call, request);
	if (error < 0)
		wf_buffers_free(&call->buffers);
	else
		*chain = (struct chain){.last = call};
	return error;
}

int
wharf_queue_client_post(struct wharf_queue_client *client,
			const struct wharf_queue_request *requests, unsigned int count)
{
	unsigned int done = 0;
	int error = 0;

	WF_REQUIRE(client);
	WF_REQUIRE(requests);
	wf_client_lock(client);
	while (done < count && error == 0) {
		struct call *call = wf_call_take(client, false);

		error = call == NULL ? wf_fail_no_call() :
				       start(client, call, (void *)requests, done);
		if (error == 0)
			done++;
		else if (call != NULL)
			wf_call_give_back(client, call);
	}
	wf_client_unlock(client);
	return done > 0 ? (int)done : error;
}

int
wharf_queue_client_transact(struct wharf_queue_client *client,
			    const struct wharf_queue_request *requests,
			    struct wharf_queue_completion *completions, unsigned int count)
{
	struct errand errand = {.start = start,
				.subjects = (void *)requests,
				.completions = completions,
				.count = count,
				.deadline = NEVER};
	int error;

	WF_REQUIRE(client);
	WF_REQUIRE(requests);
	WF_REQUIRE(completions);
	/* For those that are never posted. */
	for (unsigned int i = 0; i < count; i++) {
		bool retry = requests[i].op == WHARF_QUEUE_OP_ENQUEUE && requests[i].ticket != 0;

		completions[i] = (struct wharf_queue_completion){
			.context = requests[i].context,
			.queue = requests[i].queue,
			.op = (uint8_t)requests[i].op,
			.effect = retry ? WHARF_EFFECT_UNKNOWN : WHARF_EFFECT_NONE,
			.ticket = retry ? requests[i].ticket : 0};
	}
	wf_client_lock(client);
	error = wf_errand_run(client, &errand);
	for (unsigned int i = 0; i < count; i++) {
		if (i < errand.started)
			wf_call_deliver(&completions[i], requests[i].flags);
		else if (requests[i].queue != NULL && requests[i].queue->client == client)
			*wf_chain_of(&completions[i]) = (struct chain){.broken = true};
	}
	wf_client_unlock(client);
	return error;
}

int
wharf_queue_enqueue(struct wharf_queue *queue, const void *buffer, size_t length,
		    uint64_t timeout_us)
{
	const struct wharf_queue_request request = {.op = WHARF_QUEUE_OP_ENQUEUE,
						    .queue = queue,
						    .buffer = (void *)buffer,
						    .length = length,
						    .timeout_us = timeout_us};
	struct wharf_queue_completion completion;

	WF_REQUIRE(queue);
	return wharf_queue_client_transact(queue->client, &request, &completion, 1);
}

int
wharf_queue_dequeue(struct wharf_queue *queue, void *buffer, size_t size, size_t *length,
		    uint32_t *flags, uint64_t timeout_us)
{
	const struct wharf_queue_request request = {.op = WHARF_QUEUE_OP_DEQUEUE,
						    .queue = queue,
						    .buffer = buffer,
						    .length = size,
						    .timeout_us = timeout_us};
	struct wharf_queue_completion completion = {0};
	int error;

	WF_REQUIRE(queue);
	WF_REQUIRE(length);
	error = wharf_queue_client_transact(queue->client, &request, &completion, 1);
	*length = completion.length;
	if (flags != NULL)
		*flags = completion.flags;
	return error;
}

/* If too many letters are in flight, the last would stay here until the program's next call. */
static void
see_off(struct wharf_queue_client *client)
{
	uint64_t deadline = wf_client_deadline(client, SEE_OFF_US);

	wf_line_send(client);
	while (client->line != NULL && wf_mail_is_held_up(&client->line->mail) &&
	       !wf_client_is_past(client, deadline))
		wf_client_doze(client, deadline);
}

static int
end_claims(struct wharf_queue *queue, enum letter_ask kind, const uint64_t *claims,
	   unsigned int count)
{
	struct wharf_queue_client *client = queue->client;

	for (unsigned int i = 0; i < count; i++) {
		if (claims[i] == 0)
			return wf_fail(EINVAL, "a claim is 0: dequeue with WHARF_QUEUE_CLAIM");
	}
	wf_client_lock(client);
	for (unsigned int i = 0; i < count; i++)
		wf_line_end_claim(queue, kind, claims[i]);
	see_off(client);
	wf_client_unlock(client);
	return 0;
}

int
wharf_queue_commit(struct wharf_queue *queue, const uint64_t *claims, unsigned int count)
{
	WF_REQUIRE(queue);
	WF_REQUIRE(claims);
	return end_claims(queue, ASK_COMMIT, claims, count);
}

int
wharf_queue_release(struct wharf_queue *queue, const uint64_t *claims, unsigned int count)
{
	WF_REQUIRE(queue);
	WF_REQUIRE(claims);
	return end_claims(queue, ASK_RELEASE, claims, count);
}

int
wharf_queue_cancel(struct wharf_queue *queue, void *context)
{
	struct wharf_queue_client *client;
	int count;

	WF_REQUIRE(queue);
	client = queue->client;
	wf_client_lock(client);
	count = wf_calls_cancel(client, NULL, queue, context);
	wf_client_unlock(client);
	return count;
}

int
wharf_queue_progress(struct wharf_queue *queue, uint64_t *bytes)
{
	WF_REQUIRE(queue);
	WF_REQUIRE(bytes);
	*bytes = 0;
	wf_client_lock(queue->client);
	LIST_EACH(link, &queue->client->flying) {
		const struct call *call = OWNER(link, struct call, notice.link);

		if (call->notice.completion.queue == queue)
			*bytes += call->moved;
	}
	wf_client_unlock(queue->client);
	return 0;
}
