/* A failure needs a cause that the run supplied. */
#include "world.h"

/* How long an owner remembers which enqueues of a lost connection it stored. */
#define TICKET_LIFE_NS (600 * SECOND)

static bool
is_in_trouble(const struct node *node)
{
	return node->is_dying || node->is_cut_long || world.nodes->is_dying ||
	       world.owner.api == NULL;
}

static moment_t
troubled_at(const struct client *client)
{
	moment_t of_nodes = RTE_MAX(client->node->troubled_at, world.nodes->troubled_at);

	return RTE_MAX(client->troubled_at, of_nodes);
}

/*
 * A client may hear of trouble long after it, so trouble explains failures until something that
 * was asked after it has been answered.
 */
bool
is_doubted(const struct client *client, moment_t since)
{
	return is_in_trouble(client->node) || troubled_at(client) > client->proved_at ||
	       since < client->proved_at;
}

void
note_answer(struct client *client, moment_t asked_at)
{
	moment_t trouble_at = troubled_at(client);

	if (client->proved_at < trouble_at && trouble_at < asked_at && !is_in_trouble(client->node))
		client->proved_at = asked_at;
	claims_confirm(client, NULL, asked_at, true);
}

bool
is_connection_error(int error)
{
	return error == -ECONNREFUSED || error == -ECONNRESET || error == -ESHUTDOWN;
}

bool
trouble_explains(const struct client *client, const struct fifo *queue, int error, moment_t since)
{
	switch (error) {
	case -ECONNREFUSED:
	case -ECONNRESET:
		return is_doubted(client, since);
	case -ESHUTDOWN:
		return world.owner.is_draining ||
		       (world.owner.has_stopped && is_doubted(client, since));
	case -EIDRM:
		return queue != NULL && queue->died_at != 0;
	case -EINTR:
		return client->interrupts > 0;
	default:
		return false;
	}
}

void
check_call(const char *call, struct client *client, const struct fifo *queue, int result,
	   moment_t since)
{
	trace("client %td: %s gives %d", client - world.clients, call, result);
	if (result >= 0) {
		CHECK(queue == NULL || was_alive_since(queue, since), "identity",
		      "%s worked on queue %td, which had gone", call, queue - world.queues);
		note_answer(client, since);
		return;
	}
	CHECK(trouble_explains(client, queue, result, since) ||
		      (result == -EAGAIN && client->posted >= client->depth),
	      "cause", "%s by client %td gave %d: %s", call, client - world.clients, result,
	      wharf_error());
	world.coverage->errors[-result] += result != -EAGAIN;
	client->interrupts -= result == -EINTR;
}

static bool
had_to_wait(const struct request *request)
{
	const struct fifo *queue = request->handle->queue;

	return (side_of(request) == PRODUCING ? queue->crowded_at : queue->empty_at) >
	       request->posted_at;
}

bool
failure_has_cause(const struct request *request)
{
	const struct fifo *queue = request->handle->queue;
	const struct entry *entry = request->entry;
	int error = request->completion.error;

	switch (error) {
	case -EAGAIN:
		return request->timeout_us == 0 && had_to_wait(request);
	case -ETIMEDOUT:
		CHECK((now_ns() - request->posted_ns) / MICROSECOND >= request->timeout_us,
		      "timeout", "%s came early", describe(request));
		return request->timeout_us != 0 && had_to_wait(request);
	case -EMSGSIZE:
		return side_of(request) == PRODUCING && (entry->length > queue->options.max_bytes ||
							 cost_of(entry) > world.plan.memory_bytes);
	case -ENOBUFS:
		return request->op == WHARF_QUEUE_OP_DEQUEUE &&
		       request->completion.length > request->view.length;
	case -ENOLINK:
		/* The one before may complete later, so the history has the rest. */
		return (request->flags & WHARF_QUEUE_CHAINED) || request->may_be_unposted;
	case -ESTALE:
		return may_have_run(&queue->resets, request->posted_at);
	case -ENODATA:
		return request->is_retry && now_ns() - entry->first_tried_ns >= TICKET_LIFE_NS;
	case -ECANCELED:
		return request->is_cancelled;
	case -EINTR:
		return request->is_transacted && request->handle->client->interrupts > 0;
	default:
		return trouble_explains(request->handle->client, queue, error, request->posted_at);
	}
}
