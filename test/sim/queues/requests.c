/* Makes up requests, and posts them. */
#include "world.h"

/* Carves `count` pieces out of one stretch of memory. */
static void
carve(struct request *request, uint32_t count, bool may_overlap)
{
	const struct iovec whole = request->memory.pieces[0];
	struct iovec *pieces = request->view.pieces;
	uint64_t left = whole.iov_len;

	for (uint32_t i = 0; i < count; i++) {
		uint64_t part = next_part(left, count - i);
		uint64_t at = may_overlap && chance(0.5) ? between(0, whole.iov_len - part) :
							   whole.iov_len - left;

		pieces[i] = (struct iovec){RTE_PTR_ADD(whole.iov_base, at), part};
		left -= part;
	}
	/* Neighbours in memory need not be neighbours in the list. */
	for (uint32_t swaps = between(0, 3); swaps > 0; swaps--) {
		struct iovec *a = ONE_OF(pieces, count), *b = ONE_OF(pieces, count);

		RTE_SWAP(*a, *b);
	}
}

static struct request *
make(struct handle *handle, enum wharf_queue_op op, uint64_t length, struct cutting cutting)
{
	struct request *request = &world.requests[world.request_count++];
	uint32_t count = RTE_MAX(cutting.pieces, 1u);

	CHECK(world.request_count <= MAX_REQUESTS, "set-up", "too many requests");
	*request = (struct request){.handle = handle, .op = op, .is_listed = cutting.pieces > 0};
	buffer_create(&request->memory, length, cutting.layout == LAYOUT_APART ? count : 1);
	request->view = (struct buffer){.pieces = allocate(count, sizeof(struct iovec)),
					.piece_count = count,
					.length = length};
	if (cutting.layout == LAYOUT_APART)
		memcpy(request->view.pieces, request->memory.pieces, count * sizeof(struct iovec));
	else
		carve(request, count, cutting.layout == LAYOUT_OVERLAPPING);
	if (op != WHARF_QUEUE_OP_ENQUEUE && chance(0.8))
		buffer_create(&request->context, WHARF_QUEUE_CONTEXT_MAX, 1);
	world.buffer_bytes += length;
	return request;
}

struct request *
make_enqueue(struct handle *handle, uint64_t length, struct cutting cutting)
{
	struct entry *entry = entry_add(handle, length);
	struct request *request = make(handle, WHARF_QUEUE_OP_ENQUEUE, entry->length, cutting);

	request->entry = entry;
	buffer_fill(&request->view, entry->bytes);
	if (cutting.layout == LAYOUT_OVERLAPPING) {
		entry->own_bytes = allocate(entry->length, 1);
		entry->bytes =
			memcpy(entry->own_bytes, buffer_gather(&request->view), entry->length);
	}
	return request;
}

struct request *
make_retry(struct entry *entry)
{
	struct request *request =
		make(entry->handle, WHARF_QUEUE_OP_ENQUEUE, entry->length, draw_cutting(CONSUMING));

	request->entry = entry;
	request->is_retry = true;
	buffer_fill(&request->view, entry->bytes);
	return request;
}

struct request *
make_dequeue(struct handle *handle, uint64_t size, struct cutting cutting)
{
	return make(handle, WHARF_QUEUE_OP_DEQUEUE, size, cutting);
}

struct request *
make_peek(struct handle *handle)
{
	return make(handle, WHARF_QUEUE_OP_PEEK, 0, (struct cutting){0});
}

/* The list and an enqueue's context are copies, for forget() to spoil. */
static struct wharf_queue_request
express(struct request *request)
{
	const struct buffer *view = &request->view;
	const struct entry *entry = request->entry;
	struct wharf_queue_request post = {.op = request->op,
					   .flags = request->flags,
					   .queue = request->handle->api,
					   .context = request,
					   .timeout_us = request->timeout_us};

	if (request->is_listed) {
		post.piece_count = view->piece_count;
		post.pieces = memcpy(allocate(view->piece_count, sizeof(struct iovec)),
				     view->pieces, view->piece_count * sizeof(struct iovec));
	} else if (request->op != WHARF_QUEUE_OP_PEEK) {
		post.buffer = view->pieces->iov_base;
		post.length = view->length;
	}
	if (entry != NULL) {
		post.ticket = request->is_retry ? entry->ticket : 0;
		post.entry_context_length = entry->context_length;
		post.entry_context = memcpy(allocate(entry->context_length, 1), entry->context,
					    entry->context_length);
	} else if (request->context.block != NULL) {
		post.entry_context = request->context.pieces->iov_base;
	}
	return post;
}

static void
forget(struct wharf_queue_request *post)
{
	if (post->piece_count > 0) {
		explicit_bzero(post->buffer, post->piece_count * sizeof(struct iovec));
		free(post->buffer);
	}
	if (post->op == WHARF_QUEUE_OP_ENQUEUE) {
		explicit_bzero(post->entry_context, post->entry_context_length);
		free(post->entry_context);
	}
}

static struct wharf_queue_request
admit(struct request *request)
{
	struct handle *handle = request->handle;
	enum side side = side_of(request);

	request->posted_at = next_moment();
	request->posted_ns = world.stirred_ns = now_ns();
	request->previous = handle->last[side];
	handle->last[side] = request;
	handle->pending[side]++;
	handle->client->posted++;
	handle->client->node->is_asleep = false;
	if (side == PRODUCING)
		entry_try(request);
	handle->queue->returnable += request->op == WHARF_QUEUE_OP_DEQUEUE;
	events_note_post(request);
	if (trial.is_tracing)
		trace("posting %s", describe(request));
	return express(request);
}

void
post(struct request *requests, uint32_t count)
{
	struct wharf_queue_request posts[MAX_BURST];
	int result;

	if (count == 0)
		return;
	for (uint32_t i = 0; i < count; i++)
		posts[i] = admit(&requests[i]);
	result = wharf_queue_client_post(requests->handle->client->api, posts, count);
	CHECK(result == (int)count, "call", "posting %u requests gave %d: %s", count, result,
	      wharf_error());
	ARRAY_EACH(each, posts, count)
		forget(each);
}

void
transact(struct request *requests, uint32_t count)
{
	struct client *client = requests->handle->client;
	struct wharf_queue_completion completions[MAX_BURST];
	struct wharf_queue_request posts[MAX_BURST];
	bool was_interrupted = false;
	int result, first_error = 0;

	for (uint32_t i = 0; i < count; i++) {
		requests[i].is_transacted = true;
		posts[i] = admit(&requests[i]);
	}
	result = BLOCKING(client,
			  wharf_queue_client_transact(client->api, posts, completions, count));
	for (uint32_t i = 0; i < count; i++) {
		forget(&posts[i]);
		was_interrupted |= completions[i].error == -EINTR;
		requests[i].may_be_unposted = was_interrupted && (completions[i].error == -EINTR ||
								  completions[i].error == -ENOLINK);
		judge(&requests[i], &completions[i]);
		first_error = first_error != 0 ? first_error : completions[i].error;
	}
	client->interrupts -= was_interrupted;
	CHECK(result == first_error, "completion",
	      "a transaction gave %d, and its first error is %d", result, first_error);
}

void
cancel(struct request *request)
{
	int count = wharf_queue_cancel(request->handle->api, request);

	trace("cancelling request %td gives %d", request - world.requests, count);
	CHECK(count == 0 || count == 1, "call", "cancelling one request gave %d", count);
	request->is_cancelled |= count == 1;
	request->handle->client->node->is_asleep = false;
	world.stirred_ns = now_ns();
}
