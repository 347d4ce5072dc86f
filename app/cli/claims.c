#include "claims.h"

#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

#include <rte_common.h>

#include "interrupt.h"
#include "print.h"

/* A batch has no more, unless its one entry does. */
#define BATCH_BYTES ((size_t)8 << 20)

static void
free_arena(struct claims *claims)
{
	if (claims->arena != NULL)
		munmap(claims->arena, claims->arena_bytes);
	claims->arena = NULL;
	claims->arena_bytes = 0;
}

/* What a large entry needed is kept only while the entries stay large. */
static int
size_arena(struct claims *claims, size_t needed, struct fault *fault)
{
	const size_t bytes = RTE_MAX(needed, BATCH_BYTES);
	void *arena;

	if (claims->arena_bytes >= bytes && claims->arena_bytes / 4 <= bytes)
		return 0;
	free_arena(claims);
	arena = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (arena == MAP_FAILED)
		return session_fail(claims->session, fault,
				    "there is no memory for an entry of %s, which stays: free some",
				    print_bytes(claims->longest).text);
	if (claims->longest > WHARF_QUEUE_SMALL_MAX)
		madvise(arena, bytes, MADV_HUGEPAGE);
	claims->arena = arena;
	claims->arena_bytes = bytes;
	return 0;
}

/* Returns how many were posted, or -1. */
static int
post(struct claims *claims, unsigned int most, uint64_t timeout_us, struct fault *fault)
{
	/* With some to spare, or entries that vary a little would often need a second try. */
	const size_t room = claims->longest <= WHARF_QUEUE_SMALL_MAX ?
				    WHARF_QUEUE_SMALL_MAX :
				    claims->longest + RTE_MIN(claims->longest / 4, BATCH_BYTES);
	const size_t stride = RTE_ALIGN_CEIL(room + 1, (size_t)RTE_CACHE_LINE_SIZE);
	const unsigned int count = stride > BATCH_BYTES ? 1 : RTE_MIN(most, BATCH_BYTES / stride);
	struct wharf_queue_request requests[CLAIMS_MAX];
	int posted;

	if (size_arena(claims, stride, fault) != 0)
		return -1;
	for (unsigned int i = 0; i < count; i++) {
		struct claim *claim = &claims->at[i];

		claim->bytes = claims->arena + i * stride;
		/* Only the first waits. The chain ends the batch where an entry is left behind. */
		requests[i] = (struct wharf_queue_request){
			.op = WHARF_QUEUE_OP_DEQUEUE,
			.flags = WHARF_QUEUE_CLAIM | (i > 0 ? WHARF_QUEUE_CHAINED : 0),
			.queue = claims->session->queue,
			.context = claim,
			.buffer = claim->bytes,
			.length = room,
			.entry_context = claim->context,
			.timeout_us = i > 0 ? 0 : timeout_us,
		};
	}
	posted = wharf_queue_client_post(claims->session->client, requests, count);
	return posted > 0 ? posted : session_fail_call(claims->session, posted, fault);
}

static void
show_progress(struct claims *claims, uint64_t arrived)
{
	uint64_t moving = 0;

	if (!claims->progress->enabled)
		return;
	wharf_queue_progress(claims->session->queue, &moving);
	/* The first entry's length is known from the try that was too short. */
	progress_show(claims->progress, "received", claims->earlier_bytes + arrived + moving,
		      claims->earlier_bytes == 0 ? claims->longest : 0);
}

/* Returns whether they have all completed. */
static bool
await(struct claims *claims, unsigned int posted, struct fault *fault)
{
	struct wharf_queue_completion completions[CLAIMS_MAX];
	/* It asks for no event, and so gets only those of a reader that has gone. */
	struct pollfd output = {.fd = STDOUT_FILENO};
	uint64_t arrived = 0;

	for (unsigned int left = posted; left > 0;) {
		const int count = session_wait(claims->session, completions, left, &output,
					       progress_period_us(claims->progress), fault);

		if (count < 0 || output.revents != 0 || stop_signalled())
			return false;
		for (int i = 0; i < count; i++) {
			((struct claim *)completions[i].context)->done = completions[i];
			arrived += completions[i].error == 0 ? completions[i].length : 0;
		}
		left -= count;
		if (left > 0)
			show_progress(claims, arrived);
	}
	return true;
}

/* `done` is the first of its batch to have failed. */
static int
judge(struct claims *claims, const struct wharf_queue_completion *done, struct fault *fault)
{
	if (done->error == -ENOBUFS) {
		claims->longest = done->length;
		return 0;
	}
	if (done->error != -EAGAIN && done->error != -ETIMEDOUT)
		return session_fail_request(claims->session, done, fault);
	if (claims->count > 0)
		return 0;
	return session_fail(
		claims->session, fault,
		"the queue is empty, and no entry came in time: put one, or raise --timeout");
}

int
claims_take(struct claims *claims, unsigned int most, uint64_t timeout_us, struct fault *fault)
{
	const int posted = post(claims, most, timeout_us, fault);

	claims->first = 0;
	claims->count = 0;
	if (posted < 0)
		return -1;
	if (!await(claims, posted, fault))
		return fault->status == 0 ? 1 : -1;
	claims->longest = 0;
	for (; claims->count < (unsigned int)posted; claims->count++) {
		const struct wharf_queue_completion *done = &claims->at[claims->count].done;

		if (done->error != 0)
			return judge(claims, done, fault);
		claims->longest = RTE_MAX(claims->longest, done->length);
	}
	return 0;
}

static void
settle(struct claims *claims, unsigned int first, unsigned int count,
       int (*action)(struct wharf_queue *queue, const uint64_t *claims, unsigned int count))
{
	uint64_t numbers[CLAIMS_MAX];

	if (count == 0)
		return;
	for (unsigned int i = 0; i < count; i++)
		numbers[i] = claims->at[first + i].done.claim;
	/* One that is not settled returns to the queue at the end, so no entry is lost. */
	action(claims->session->queue, numbers, count);
}

void
claims_commit(struct claims *claims, unsigned int count)
{
	settle(claims, claims->first, count, wharf_queue_commit);
	claims->first += count;
}

void
claims_release(struct claims *claims, unsigned int kept)
{
	const unsigned int end = claims->first + kept;

	settle(claims, end, claims->count - end, wharf_queue_release);
	claims->count = end;
}

int
claims_close(struct claims *claims, struct fault *fault)
{
	const int result = session_detach(claims->session, fault);

	free_arena(claims);
	return result;
}
