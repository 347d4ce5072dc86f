/* Entries of every size, their contexts and their order, by each way of asking. */
#include <time.h>

#include "task.h"

QUEUE_SUITE(entries);

static uint64_t
real_time_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_REALTIME, &now);
	return (uint64_t)now.tv_sec * 1000 * SECOND_US + (uint64_t)now.tv_nsec;
}

/* A peek, and a dequeue that has too little room, say the same and leave the entry. */
static uint64_t
describe(struct wharf_queue *queue, size_t length, const void *context, uint32_t context_length)
{
	uint8_t *seen = blank(WHARF_QUEUE_CONTEXT_MAX);
	uint8_t *tight = blank(length);
	const struct wharf_queue_completion peek = DONE(POST(queue, PEEK, .entry_context = seen));
	struct wharf_queue_completion refusal;

	EQUAL(peek.length, length);
	EQUAL(peek.entry_context_length, context_length);
	SAME(seen, context, context_length);
	if (length == 0)
		return peek.enqueued_ns;
	seen = blank(WHARF_QUEUE_CONTEXT_MAX);
	refusal = FAILS(
		POST(queue, DEQUEUE, .buffer = tight, .length = length - 1, .entry_context = seen),
		ENOBUFS);
	EQUAL(refusal.length, length);
	EQUAL(refusal.entry_context_length, context_length);
	EQUAL(refusal.enqueued_ns, peek.enqueued_ns);
	SAME(seen, context, context_length);
	UNTOUCHED(tight, length);
	return peek.enqueued_ns;
}

static void
pass(struct wharf_queue *queue, size_t length, uint32_t context_length, size_t spare)
{
	uint8_t *source = noise(length), *target = blank(length + spare);
	uint8_t *context = noise(context_length), *seen = blank(WHARF_QUEUE_CONTEXT_MAX);
	const uint64_t before_ns = real_time_ns();
	struct wharf_queue_completion got;
	uint64_t enqueued_ns;

	got = DONE(POST(queue, ENQUEUE, .buffer = source, .length = length,
			.entry_context = context, .entry_context_length = context_length));
	EQUAL(got.length, length);
	enqueued_ns = describe(queue, length, context, context_length);
	cr_assert(before_ns <= enqueued_ns && enqueued_ns <= real_time_ns());
	EQUAL(info_of(queue).bytes, length);

	got = DONE(POST(queue, DEQUEUE, .buffer = target, .length = length + spare,
			.entry_context = seen));
	EQUAL(got.length, length);
	EQUAL(got.flags, 0);
	EQUAL(got.enqueued_ns, enqueued_ns);
	EQUAL(got.entry_context_length, context_length);
	SAME(target, source, length);
	UNTOUCHED(target + length, spare);
	SAME(seen, context, context_length);
	UNTOUCHED(seen + context_length, WHARF_QUEUE_CONTEXT_MAX - context_length);
	EQUAL(info_of(queue).bytes, 0);
}

Test(entries, of_each_size_arrive_whole_with_their_contexts)
{
	static const size_t edges[] = {1, WHARF_QUEUE_SMALL_MAX, CHUNK_BYTES};
	struct wharf_queue *queue;

	OPEN();
	queue = QUEUE();
	for (size_t i = 0; i < RTE_DIM(edges); i++) {
		pass(queue, edges[i] - 1, 0, 0);
		pass(queue, edges[i], WHARF_QUEUE_CONTEXT_MAX, 0);
		pass(queue, edges[i] + 1, 1, 100);
	}
	pass(queue, 0, WHARF_QUEUE_CONTEXT_MAX, LARGE_BYTES);
	pass(queue, 100, 7, LARGE_BYTES);
	pass(queue, 2 * CHUNK_BYTES + 1, WHARF_QUEUE_CONTEXT_MAX - 1, CHUNK_BYTES);
	IS_EMPTY(queue);
	EQUAL(owner_info().used_bytes, 0);
}

Test(entries, request_and_context_are_copied_and_a_context_may_be_ignored)
{
	uint8_t *context = noise(50), *seen = blank(WHARF_QUEUE_CONTEXT_MAX);
	uint8_t *source = noise(LARGE_BYTES), *target = blank(LARGE_BYTES);
	struct wharf_queue *queue;
	struct task *held[2];

	OPEN();
	queue = QUEUE(.depth = 1);
	PUT(queue, 1);
	for (int i = 0; i < 2; i++) {
		struct iovec piece = {source, LARGE_BYTES};

		held[i] = POST(queue, ENQUEUE, .pieces = &piece, .piece_count = 1, WAITING,
			       .entry_context = memcpy(seen, context, 50),
			       .entry_context_length = 50);
		piece = (struct iovec){0};
		memset(seen, BLANK, 50);
	}
	GETS(queue, 1);
	DONE(POST(queue, DEQUEUE, .buffer = target, .length = LARGE_BYTES, .entry_context = seen,
		  WAITING));
	SAME(seen, context, 50);
	SAME(target, source, LARGE_BYTES);
	EQUAL(DONE(POST(queue, DEQUEUE, .buffer = target, .length = LARGE_BYTES, WAITING)).length,
	      LARGE_BYTES);
	DONE(held[0]);
	DONE(held[1]);
}

/* All are posted before any is waited for. */
static void
stream(struct wharf_queue *producer, struct wharf_queue *consumer, const size_t *lengths,
       size_t kinds, size_t count, size_t room)
{
	struct task **puts = zeroed(count * sizeof(void *)),
		    **gets = zeroed(count * sizeof(void *));

	for (size_t i = 0; i < count; i++)
		puts[i] = POST(producer, ENQUEUE, .buffer = noise(lengths[i % kinds]),
			       .length = lengths[i % kinds], WAITING);
	/* However much is waiting, the client can still be heard. */
	info_of(producer);
	for (size_t i = 0; i < count; i++)
		gets[i] = POST(consumer, DEQUEUE, .buffer = blank(room), .length = room, WAITING);
	for (size_t i = 0; i < count; i++) {
		DONE(puts[i]);
		EQUAL(DONE(gets[i]).length, lengths[i % kinds]);
		SAME(gets[i]->request.buffer, puts[i]->request.buffer, lengths[i % kinds]);
	}
	IS_EMPTY(consumer);
}

Test(entries, small_ones_never_pass_large_ones)
{
	static const size_t lengths[] = {200 * KIB, 8, 0, LARGE_BYTES, 9000, WHARF_QUEUE_SMALL_MAX};
	struct wharf_queue *queue;

	OPEN();
	queue = QUEUE();
	stream(queue, queue, lengths, RTE_DIM(lengths), 30, 200 * KIB);
	queue = QUEUE(.depth = 3);
	stream(queue, stage_again(CLIENT(client), queue), lengths, RTE_DIM(lengths), 30, 200 * KIB);
}

Test(entries, a_mebibyte_of_small_ones_is_in_flight_with_room_or_without)
{
	static const size_t lengths[] = {WHARF_QUEUE_SMALL_MAX, 5000, WHARF_QUEUE_SMALL_MAX, 1};
	struct wharf_queue *queue;

	OPEN();
	queue = QUEUE();
	stream(queue, queue, lengths, RTE_DIM(lengths), 200, WHARF_QUEUE_SMALL_MAX);
	queue = QUEUE(.depth = 2);
	stream(queue, queue, lengths, RTE_DIM(lengths), 200, WHARF_QUEUE_SMALL_MAX);
}

Test(entries, full_queue_does_not_hold_up_another_of_the_same_client)
{
	uint8_t *source = noise(WHARF_QUEUE_SMALL_MAX);
	struct wharf_queue *full, *other;

	OPEN();
	full = QUEUE(.depth = 1);
	other = QUEUE();
	PUT(full, 1);
	for (int i = 0; i < 100; i++)
		POST(full, ENQUEUE, .buffer = source, .length = WHARF_QUEUE_SMALL_MAX, WAITING);
	DONE(POST(other, ENQUEUE, .buffer = source, .length = WHARF_QUEUE_SMALL_MAX));
	PUT(other, 2);
	EQUAL(info_of(other).entries, 2);
}

Test(entries, blocking_calls_wait_for_as_long_as_they_are_told)
{
	struct wharf_queue_completion none;
	struct wharf_queue *queue;
	char text[8] = "";
	size_t length = 0;
	uint64_t since;

	OPEN();
	queue = QUEUE(.depth = 1);
	REFUSED(wharf_queue_dequeue(queue, text, sizeof(text), &length, NULL, 0), EAGAIN, "empty");
	FAILS(POST(queue, PEEK), EAGAIN);
	since = now_us();
	REFUSED(wharf_queue_dequeue(queue, text, sizeof(text), &length, NULL, A_WHILE_US),
		ETIMEDOUT, "empty");
	cr_assert_geq(now_us() - since, A_WHILE_US);
	FAILS(POST(queue, PEEK, .timeout_us = 1), ETIMEDOUT);

	OK(wharf_queue_enqueue(queue, "cargo", 6, 0));
	REFUSED(wharf_queue_enqueue(queue, "more", 5, 0), EAGAIN, "full");
	since = now_us();
	REFUSED(wharf_queue_enqueue(queue, "more", 5, A_WHILE_US), ETIMEDOUT, "full");
	cr_assert_geq(now_us() - since, A_WHILE_US);
	EQUAL(owner_info().requests, 0);

	REFUSED(wharf_queue_dequeue(queue, text, 5, &length, NULL, 0), ENOBUFS, "longer");
	EQUAL(length, 6);
	OK(wharf_queue_dequeue(queue, text, sizeof(text), &length, NULL, 0));
	cr_assert(length == 6 && strcmp(text, "cargo") == 0);
	IS_EMPTY(queue);

	EQUAL(wharf_queue_client_poll(caller, &none, 1), 0);
	since = now_us();
	REFUSED(wharf_queue_client_wait(caller, &none, 1, A_WHILE_US), ETIMEDOUT,
		"nothing completed");
	cr_assert_geq(now_us() - since, A_WHILE_US);
}

Test(entries, waiting_consumers_are_served_in_turn)
{
	struct task *peek, *tight, *first, *second;
	struct wharf_queue *queue, *other;

	OPEN();
	queue = QUEUE();
	other = stage_again(CLIENT(client), queue);
	peek = POST(other, PEEK, WAITING);
	tight = POST(other, DEQUEUE, .buffer = blank(7), .length = 7, WAITING);
	first = POST_GET(other, WAITING);
	STILL_WAITS(first);
	second = POST_GET(queue, WAITING);
	EQUAL(info_of(queue).waiting_consumers, 4);
	PUT(queue, 1);
	EQUAL(DONE(peek).length, 8);
	FAILS(tight, ENOBUFS);
	GOT(first, 1);
	STILL_WAITS(second);
	PUT(other, 2);
	GOT(second, 2);
}

Test(entries, post_takes_a_burst_up_to_the_depth_or_the_first_that_is_wrong)
{
	struct wharf_queue_completion completions[6];
	struct wharf_queue_request requests[6];
	struct wharf_queue *queues[2];
	uint64_t numbers[6];

	OPEN(.caller.depth = 4);
	queues[0] = QUEUE();
	queues[1] = QUEUE();
	for (int i = 0; i < 6; i++) {
		numbers[i] = i;
		requests[i] = REQUEST(queues[i % 2], ENQUEUE, .buffer = &numbers[i], .length = 8,
				      .context = &numbers[i]);
	}
	EQUAL(wharf_queue_client_post(caller, requests, 0), 0);
	EQUAL(wharf_queue_client_post(caller, requests, 6), 4);
	/* A request counts until it is polled, though it is over. */
	EVENTUALLY(info_at_owner(handle_of(queues[1])->name).entries == 2);
	REFUSED(wharf_queue_client_post(caller, &requests[4], 2), EAGAIN, "poll");
	REFUSED(wharf_queue_client_transact(caller, &requests[4], completions, 1), EAGAIN, "poll");
	REFUSED(wharf_queue_reset(queues[0]), EAGAIN, "poll");
	for (int count = 0; count < 4;)
		count += OK(wharf_queue_client_wait(caller, &completions[count], 4 - count,
						    PATIENCE_US));
	for (int i = 0; i < 4; i++)
		cr_assert(completions[i].error == 0 &&
			  completions[i].queue == queues[*(uint64_t *)completions[i].context % 2]);

	requests[5].op = 0;
	EQUAL(wharf_queue_client_post(caller, &requests[4], 2), 1);
	EQUAL(wharf_queue_client_wait(caller, completions, 6, PATIENCE_US), 1);
	for (int i = 0; i < 5; i++)
		GETS(queues[i % 2], i);
	IS_EMPTY(queues[1]);
}

Test(entries, transact_gives_each_request_its_own_completion)
{
	struct wharf_queue_completion completions[20];
	struct wharf_queue_request requests[20];
	struct wharf_queue *queue, *other;
	struct task *posted;
	uint64_t numbers[20];

	OPEN(.caller.depth = 4);
	queue = QUEUE(.depth = 18);
	other = QUEUE();
	for (int i = 0; i < 20; i++) {
		numbers[i] = i;
		requests[i] = REQUEST(queue, ENQUEUE, .buffer = &numbers[i], .length = 8,
				      .context = &numbers[i]);
	}
	/* Five times the client's depth, beside a request whose completion it must leave. */
	posted = POST_PUT(other, 1);
	REFUSED(wharf_queue_client_transact(caller, requests, completions, 20), EAGAIN, "full");
	for (int i = 0; i < 20; i++) {
		cr_assert_eq(completions[i].context, &numbers[i]);
		EQUAL(completions[i].error, i < 18 ? 0 : -EAGAIN);
		requests[i].op = WHARF_QUEUE_OP_DEQUEUE;
		numbers[i] = UINT64_MAX;
	}
	DONE(posted);

	EQUAL(wharf_queue_client_transact(caller, requests, completions, 0), 0);
	EQUAL(wharf_queue_client_transact(caller, requests, completions, 10), 0);
	requests[12].reserved[0] = 1;
	REFUSED(wharf_queue_client_transact(caller, &requests[10], &completions[10], 10), EINVAL,
		"reserved");
	for (int i = 0; i < 20; i++) {
		cr_assert_eq(completions[i].context, &numbers[i]);
		EQUAL(completions[i].error, i < 12 ? 0 : i == 12 ? -EINVAL : -ENOLINK);
		EQUAL(completions[i].effect, i < 12 ? WHARF_EFFECT_DONE : WHARF_EFFECT_NONE);
		EQUAL(numbers[i], i < 12 ? i : -1);
	}
	EQUAL(wharf_queue_client_poll(caller, completions, 20), 0);
	GETS(queue, 12);
}
