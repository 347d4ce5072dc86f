/* Judges each completion, and takes its buffers back. */
#include <stdio.h>

#include "core/device.h"
#include "world.h"

const char *
describe(const struct request *request)
{
	static const char *const ops[] = {"", "enqueue", "dequeue", "peek"};
	static char texts[4][256];
	static unsigned int turn;
	char *text = texts[turn++ % RTE_DIM(texts)];
	const struct wharf_queue_completion *completion = &request->completion;
	const struct handle *handle = request->handle;
	FILE *stream = fmemopen(text, sizeof(texts[0]), "w");

	CHECK(stream != NULL, "set-up", "fmemopen: %s", strerror(errno));
	fprintf(stream,
		"%s %td (client %td, handle %td, queue %td, %" PRIu64
		" B in %u, flags %#x, timeout %" PRId64 "%s%s",
		ops[request->op], request - world.requests, handle->client - world.clients,
		handle - world.handles, handle->queue - world.queues, request->view.length,
		request->view.piece_count, request->flags, (int64_t)request->timeout_us,
		request->is_retry ? ", retry" : "", request->is_transacted ? ", transacted" : "");
	if (request->entry != NULL)
		fprintf(stream, ", entry %td", request->entry - world.entries);
	if (!is_pending(request) && !request->is_abandoned)
		fprintf(stream, ": %s, effect %u, flags %#x",
			completion->error == 0 ? "done" : strerrorname_np(-completion->error),
			completion->effect, completion->flags);
	fputc(')', stream);
	fclose(stream);
	return text;
}

static void
conclude(struct request *request)
{
	struct handle *handle = request->handle;
	enum side side = side_of(request);

	request->done_at = next_moment();
	world.stirred_ns = now_ns();
	handle->pending[side]--;
	handle->client->posted--;
}

static void
take_back(struct request *request)
{
	const struct node *node = request->handle->client->node;
	struct buffer *memory = &request->memory;

	CHECK(node->least_offload == 0 ||
		      !wf_sim_is_pinned(node->device->link, memory->block, memory->block_size),
	      "ownership", "%s is over, and its buffers are pinned", describe(request));
	CHECK(buffer_retire(memory) &&
		      (request->context.block == NULL || buffer_retire(&request->context)),
	      "bounds", "%s wrote outside its buffers", describe(request));
}

void
abandon(struct request *request)
{
	request->is_abandoned = true;
	request->completion.error = -ECANCELED;
	request->completion.effect = WHARF_EFFECT_UNKNOWN;
	conclude(request);
	if (side_of(request) == PRODUCING)
		entry_tried(request);
	request->handle->queue->unseen_claims += request->op == WHARF_QUEUE_OP_DEQUEUE;
	take_back(request);
}

static void
check_fields(const struct request *request)
{
	const struct wharf_queue_completion *completion = &request->completion;
	bool is_enqueue = request->op == WHARF_QUEUE_OP_ENQUEUE;
	uint32_t flags = !is_enqueue	   ? WHARF_QUEUE_COMPLETION_REDELIVERED :
			 request->is_retry ? WHARF_QUEUE_COMPLETION_DUPLICATE :
					     0;

	CHECK(completion->context == request && completion->queue == request->handle->api &&
		      completion->op == request->op && (completion->flags & ~flags) == 0 &&
		      completion->error <= 0 && completion->error > -ERRNOS,
	      "completion", "%s has a wrong field", describe(request));
	if (completion->effect == WHARF_EFFECT_UNKNOWN)
		CHECK(is_enqueue && completion->ticket != 0 &&
			      (is_connection_error(completion->error) || request->is_retry),
		      "completion", "%s has no reason to be unsure, or no ticket",
		      describe(request));
	else
		CHECK((completion->effect == WHARF_EFFECT_DONE) == (completion->error == 0),
		      "completion", "%s has the wrong effect", describe(request));
}

static void
judge_consumer(struct request *request)
{
	struct fifo *queue = request->handle->queue;
	int error = request->completion.error;

	if (error == 0 || error == -ENOBUFS)
		entry_sight(request);
	if (request->op == WHARF_QUEUE_OP_PEEK) {
		world.coverage->peeks += error == 0;
	} else if (error == 0) {
		claim_begin(request);
	} else if (is_refusal(error)) {
		queue->returnable--;
		CHECK(buffer_is_blank(&request->view, 0), "no effect", "%s wrote to its buffers",
		      describe(request));
	} else {
		queue->unseen_claims++;
	}
	if (error == -ENOBUFS)
		request->handle->needed = request->completion.length;
}

void
judge(struct request *request, const struct wharf_queue_completion *completion)
{
	struct handle *handle = request->handle;
	int error = completion->error;

	CHECK(request >= world.requests && request < world.requests + world.request_count,
	      "completion", "a completion is for no request");
	CHECK(is_pending(request), "completion", "%s completed again", describe(request));
	request->completion = *completion;
	conclude(request);
	digest((uint64_t)(request - world.requests) << 16 | (uint8_t)error << 8 |
	       completion->flags);
	check_fields(request);
	CHECK(error == 0 || failure_has_cause(request), "cause", "%s: %s", describe(request),
	      wharf_queue_completion_describe(completion));
	CHECK(error != 0 || (completion->flags & WHARF_QUEUE_COMPLETION_DUPLICATE) ||
		      was_alive_since(handle->queue, request->posted_at),
	      "identity", "%s, on a queue that had gone", describe(request));
	world.coverage->errors[-error]++;
	if (error == 0) {
		world.coverage->cancels_too_late += request->is_cancelled;
		world.coverage->long_lists[side_of(request)] +=
			request->view.piece_count > FETCH_PIECES &&
			completion->length > WHARF_QUEUE_SMALL_MAX;
		world.coverage->chunked[side_of(request)] +=
			request->op != WHARF_QUEUE_OP_PEEK && completion->length > CHUNK_BYTES;
	}
	if (side_of(request) == PRODUCING)
		entry_tried(request);
	else
		judge_consumer(request);
	if (trial.is_tracing)
		trace("%s", describe(request));
	if (error == 0 || is_refusal(error))
		note_answer(handle->client, request->posted_at);
	events_note_end(request);
	counters_check(handle->queue);
	take_back(request);
}
