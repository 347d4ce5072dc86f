/*
 * Reading an entry from a client's buffers, or writing it to them. It goes in chunks, so that a
 * job that fails stops soon, and a list of any length is fetched a page at a time.
 */
#include "queue/owner/memory.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define CHUNK_BYTES (UINT64_C(2) << 20)
/* Answers and progress go behind the writes that are posted, so few are. */
#define POSTED_BYTES (4 * CHUNK_BYTES)
#define PAGE_PLACES  512

struct move {
	struct list link;
	struct job *job;
	uint64_t posted;
	uint64_t landed;
	uint64_t began_at;
	uint32_t chunks;
	bool started;

	/* The places in hand, and how far they are used. */
	const struct letter_place *next;
	const struct letter_place *end;
	uint64_t used;
	struct letter_place given[PLACES_MAX];

	/* If the one that was given holds a list. */
	struct letter_place *page;
	uint64_t fetched;
};

struct move *
wf_move_create(struct job *job, const struct letter_place *places, unsigned int count)
{
	struct move *move = wf_store_get(&job->session->owner->store, sizeof(*move));

	if (move == NULL)
		return NULL;
	*move = (struct move){.job = job};
	wf_list_init(&move->link);
	memcpy(move->given, places, count * sizeof(*places));
	move->next = move->given;
	move->end = move->given + (job->flags & ASK_LISTED ? 0 : count);
	return move;
}

void
wf_move_start(struct move *move)
{
	struct session *session = move->job->session;

	move->started = true;
	move->began_at = session->owner->now;
	session->owner->info.transfers++;
	wf_list_insert_before(&session->moves, &move->link);
	wf_session_mark(session);
}

bool
wf_move_stop(struct move *move)
{
	wf_list_remove(&move->link);
	/* Closing the endpoint has ended them all. */
	return move->chunks == 0 || move->job->session->mail.endpoint == NULL;
}

void
wf_move_free(struct move *move)
{
	struct wharf_queue_owner *owner = move->job->session->owner;

	if (move->started) {
		owner->info.transfers--;
		move->job->handle->fifo->info.transfer_us +=
			owner->now / MICROSECOND - move->began_at / MICROSECOND;
	}
	free(move->page);
	wf_store_put(&owner->store, move, sizeof(*move));
}

static struct wharf_remote
remote_of(const struct letter_place *place, uint64_t offset)
{
	return (struct wharf_remote){le64(place->key), le64(place->token),
				     le64(place->offset) + offset};
}

static enum letter_result
post(struct move *move, struct wharf_request *request, uint64_t entry_bytes)
{
	struct session *session = move->job->session;
	struct chunk *chunk = session->chunks;
	int error;

	while (chunk->job != NULL)
		chunk++;
	request->context = chunk;
	error = wharf_post(session->mail.endpoint, request, 1);
	if (error < 0) {
		session->failed |= error != -ENOMEM;
		return QUEUE_NO_MEMORY;
	}
	*chunk = (struct chunk){.session = session, .job = move->job, .length = entry_bytes};
	session->chunk_count++;
	session->chunk_bytes += entry_bytes;
	move->chunks++;
	move->posted += entry_bytes;
	return QUEUE_OK;
}

static enum letter_result
fetch_page(struct move *move)
{
	uint64_t left =
		move->job->flags & ASK_LISTED ? le64(move->given->length) - move->fetched : 0;
	size_t count = RTE_MIN(left / sizeof(*move->page), (uint64_t)PAGE_PLACES);
	struct wharf_request request = {.op = WHARF_OP_READ,
					.length = count * sizeof(*move->page),
					.remote = remote_of(move->given, move->fetched)};

	/* Its places come to less than it said. */
	if (count == 0)
		return QUEUE_FAULT;
	if (move->page == NULL)
		move->page = malloc(request.length);
	if (move->page == NULL)
		return QUEUE_NO_MEMORY;
	request.buffer = move->page;
	move->fetched += request.length;
	move->next = move->page;
	move->end = move->page + count;
	wf_list_remove(&move->link);
	return post(move, &request, 0);
}

static enum letter_result
post_chunk(struct move *move)
{
	const struct entry *entry = move->job->entry;
	uint64_t most = RTE_MIN(entry->length - move->posted, CHUNK_BYTES);
	struct wharf_request request = {.op = move->job->kind == ASK_ENQUEUE ? WHARF_OP_READ :
									       WHARF_OP_WRITE,
					.buffer = wf_entry_bytes(entry) + move->posted};
	struct wharf_range ranges[PAGE_PLACES];
	uint32_t count = 0;

	while (move->next < move->end && request.length < most) {
		uint64_t length =
			RTE_MIN(le64(move->next->length) - move->used, most - request.length);

		if (length == 0)
			return QUEUE_FAULT;
		ranges[count++] = (struct wharf_range){remote_of(move->next, move->used), length};
		request.length += length;
		move->used += length;
		if (move->used == le64(move->next->length)) {
			move->next++;
			move->used = 0;
		}
	}
	if (count == 0)
		return fetch_page(move);
	if (count == 1) {
		request.remote = ranges[0].at;
	} else {
		request.ranges = ranges;
		request.range_count = count;
	}
	if (move->posted + request.length == entry->length)
		wf_list_remove(&move->link);
	return post(move, &request, request.length);
}

void
wf_moves_post(struct session *session)
{
	while (!wf_list_empty(&session->moves) && session->chunk_count < SESSION_CHUNKS &&
	       session->chunk_bytes < POSTED_BYTES) {
		struct move *move = LIST_FRONT(&session->moves, struct move, link);
		enum letter_result result = post_chunk(move);

		if (session->failed)
			return;
		if (result != QUEUE_OK)
			wf_job_fail(move->job, result);
	}
}

/* QUEUE_STOPPING if it is the connection that has failed. */
static enum letter_result
result_of(enum wharf_status status)
{
	switch (status) {
	case WHARF_STATUS_OK:
		return QUEUE_OK;
	case WHARF_STATUS_REMOTE_ACCESS:
	case WHARF_STATUS_REMOTE_FAULT:
		return QUEUE_FAULT;
	case WHARF_STATUS_LOCAL_OPERATION:
	case WHARF_STATUS_REMOTE_OPERATION:
		return QUEUE_NO_MEMORY;
	default:
		return QUEUE_STOPPING;
	}
}

static void
land(struct job *job, uint64_t length)
{
	struct session *session = job->session;
	struct move *move = job->move;
	struct letter_number *progress;

	move->landed += length;
	if (length == 0) {
		/* Ahead of the rest, so that few pages are held at once. */
		wf_list_insert_before(session->moves.next, &move->link);
	} else if (move->landed == job->entry->length) {
		wf_job_moved(job);
	} else if (move->landed / CHUNK_BYTES != (move->landed - length) / CHUNK_BYTES) {
		progress = wf_session_tell(session, TELL_PROGRESS, job->slot, QUEUE_OK, 0,
					   sizeof(*progress));
		if (progress != NULL)
			progress->value = le64(move->landed);
	}
}

void
wf_chunk_take(const struct wharf_completion *completion)
{
	enum letter_result result = result_of(completion->status);
	struct chunk *chunk = completion->context;
	struct session *session = chunk->session;
	struct job *job = chunk->job;

	chunk->job = NULL;
	session->chunk_count--;
	session->chunk_bytes -= chunk->length;
	wf_session_mark(session);
	if (session->mail.endpoint == NULL)
		return;
	job->move->chunks--;
	if (result == QUEUE_STOPPING)
		wf_session_end(session);
	else if (job->state != JOB_FAILED && result != QUEUE_OK)
		wf_job_fail(job, result);
	else if (job->state != JOB_FAILED)
		land(job, chunk->length);
	else if (job->move->chunks == 0)
		wf_job_moved(job);
}
