/* A queue's depth and bytes, its owner's memory, and the two ways of dropping entries. */
#include "blocked.h"
#include "task.h"

QUEUE_SUITE(bounds);

static struct task *
offer(struct wharf_queue *queue, size_t length, uint64_t timeout_us)
{
	return POST(queue, ENQUEUE, .buffer = noise(length), .length = length,
		    .timeout_us = timeout_us);
}

static size_t
take(struct wharf_queue *queue)
{
	return DONE(POST(queue, DEQUEUE, .buffer = blank(2 * LARGE_BYTES),
			 .length = 2 * LARGE_BYTES))
		.length;
}

Test(bounds, full_queue_wakes_its_producers_in_turn)
{
	struct wharf_queue *queue, *other;
	struct blocked *blocked;
	struct task *posted;

	OPEN();
	queue = QUEUE(.depth = 2);
	other = stage_again(CLIENT(client), queue);
	PUT(queue, 1);
	PUT(queue, 2);
	IS_FULL(queue);
	FAILS(offer(queue, 0, 0), EAGAIN);
	FAILS(offer(queue, LARGE_BYTES, 1), ETIMEDOUT);
	blocked = blocked_put(other, 3);
	UNTIL(info_of(queue).waiting_producers == 1);
	posted = POST_PUT(queue, 4, WAITING);
	GETS(queue, 1);
	RETURNS(blocked, 0);
	STILL_WAITS(posted);
	GETS(queue, 2);
	DONE(posted);
	GETS(queue, 3);
	GETS(queue, 4);
}

Test(bounds, bytes_are_counted_to_the_last_and_contexts_apart)
{
	struct wharf_queue *queue, *other;
	struct task *large, *small;

	OPEN();
	queue = QUEUE(.max_bytes = LARGE_BYTES);
	other = stage_again(CLIENT(client), queue);
	FAILS(offer(queue, LARGE_BYTES + 1, WHARF_FOREVER), EMSGSIZE);
	FAILS(offer(QUEUE(.max_bytes = 10), 11, WHARF_FOREVER), EMSGSIZE);
	DONE(offer(queue, LARGE_BYTES - 1, 0));
	FAILS(offer(queue, 2, 0), EAGAIN);
	DONE(POST(queue, ENQUEUE, .buffer = noise(1), .length = 1, .entry_context = noise(200),
		  .entry_context_length = 200));
	EQUAL(info_of(queue).bytes, LARGE_BYTES);
	EQUAL(take(queue), LARGE_BYTES - 1);

	/* Small entries, which would fit, cannot starve a large one. */
	large = offer(queue, LARGE_BYTES, WHARF_FOREVER);
	STILL_WAITS(large);
	small = offer(other, 5, WHARF_FOREVER);
	STILL_WAITS(small);
	EQUAL(take(queue), 1);
	DONE(large);
	STILL_WAITS(small);
	EQUAL(take(queue), LARGE_BYTES);
	DONE(small);

	/* Nor do they wait for one that has given up. */
	large = offer(queue, LARGE_BYTES, A_WHILE_US);
	small = offer(queue, 6, WHARF_FOREVER);
	FAILS(large, ETIMEDOUT);
	DONE(small);
}

Test(bounds, queues_share_their_owners_memory)
{
	const size_t memory = 2 * LARGE_BYTES, most = memory / 2 - ENTRY_COST;
	struct wharf_queue *first, *second, *third;
	struct task *waiting;

	OPEN(.owner.memory_bytes = memory);
	first = QUEUE();
	second = QUEUE();
	third = QUEUE(.max_bytes = memory);
	EQUAL(info_of(first).max_bytes, memory / 2);
	EQUAL(info_of(QUEUE(.max_bytes = UINT64_MAX)).max_bytes, memory - ENTRY_COST);
	EQUAL(owner_info().memory_bytes, memory);
	FAILS(offer(third, memory - ENTRY_COST + 1, WHARF_FOREVER), EMSGSIZE);

	DONE(POST(first, ENQUEUE, .buffer = noise(most), .length = most - 100,
		  .entry_context = noise(100), .entry_context_length = 100));
	EQUAL(owner_info().used_bytes, memory / 2);
	FAILS(offer(second, most + 1, 0), EAGAIN);
	DONE(offer(second, most, 0));
	EQUAL(owner_info().used_bytes, memory);
	FAILS(offer(third, 0, 0), EAGAIN);
	FAILS(offer(third, 0, 1), ETIMEDOUT);

	/* Room comes from a dequeue, a reset or the end of another queue. */
	waiting = offer(third, most, WHARF_FOREVER);
	STILL_WAITS(waiting);
	take(first);
	DONE(waiting);
	waiting = offer(first, most, WHARF_FOREVER);
	STILL_WAITS(waiting);
	OK(wharf_queue_reset(second));
	DONE(waiting);
	waiting = offer(second, 1, WHARF_FOREVER);
	STILL_WAITS(waiting);
	OK(wharf_queue_destroy(third));
	DONE(waiting);
	EQUAL(owner_info().used_bytes, memory / 2 + 1 + ENTRY_COST);
}

Test(bounds, overwriting_drops_the_oldest_but_never_a_claimed_one)
{
	struct wharf_queue *queue;
	struct task *waiting;
	uint64_t claims[3];

	OPEN();
	queue = QUEUE(.depth = 3, .mode = WHARF_QUEUE_MODE_OVERWRITE);
	for (int i = 1; i <= 5; i++)
		PUT(queue, i);
	EQUAL(info_of(queue).overwritten, 2);
	claims[0] = CLAIMS(queue, 3);
	PUT(queue, 6);
	claims[1] = CLAIMS(queue, 5);
	claims[2] = CLAIMS(queue, 6);
	IS_FULL(queue);
	waiting = POST_PUT(queue, 7, WAITING);
	STILL_WAITS(waiting);
	OK(wharf_queue_release(queue, &claims[0], 1));
	DONE(waiting);
	OK(wharf_queue_commit(queue, &claims[1], 2));
	GETS(queue, 7);
	EQUAL(info_of(queue).overwritten, 4);

	/* As many go as it takes, and none for an entry that would still not fit. */
	queue = QUEUE(.max_bytes = LARGE_BYTES + 16, .mode = WHARF_QUEUE_MODE_OVERWRITE);
	for (int i = 1; i <= 5; i++)
		PUT(queue, i);
	FAILS(offer(queue, LARGE_BYTES + 17, 0), EMSGSIZE);
	claims[0] = CLAIMS(queue, 1);
	FAILS(offer(queue, LARGE_BYTES + 9, 0), EAGAIN);
	EQUAL(info_of(queue).overwritten, 0);
	DONE(offer(queue, LARGE_BYTES, 0));
	EQUAL(info_of(queue).overwritten, 3);
	GETS(queue, 5);
	EQUAL(take(queue), LARGE_BYTES);
}

Test(bounds, overwriting_for_the_owners_memory_spares_other_queues)
{
	struct wharf_queue *other, *queue;

	OPEN(.owner.memory_bytes = 8 * (8 + ENTRY_COST));
	other = QUEUE(.mode = WHARF_QUEUE_MODE_OVERWRITE);
	queue = QUEUE(.mode = WHARF_QUEUE_MODE_OVERWRITE);
	PUT(other, 1);
	for (int i = 2; i <= 10; i++)
		PUT(queue, i);
	GETS(other, 1);
	GETS(queue, 4);
	EQUAL(info_of(queue).overwritten, 2);
}

Test(bounds, old_entries_expire_but_never_a_claimed_one)
{
	struct wharf_queue *queue;
	uint64_t claims[2], since;

	OPEN();
	queue = QUEUE(.depth = 1, .expiry_us = A_WHILE_US);
	since = now_us();
	PUT(queue, 1);
	/* No packet prompts the owner. */
	DONE(POST_PUT(queue, 2, WAITING));
	cr_assert_geq(now_us() - since, A_WHILE_US);
	EVENTUALLY(owner_info().used_bytes == 0);
	EQUAL(info_of(queue).expired, 2);
	IS_EMPTY(queue);

	queue = QUEUE(.expiry_us = 10 * PATIENCE_US);
	for (int i = 1; i <= 3; i++)
		PUT(queue, i);
	claims[0] = CLAIMS(queue, 1);
	claims[1] = CLAIMS(queue, 2);
	OK(wharf_queue_set_mode(queue, WHARF_QUEUE_MODE_WAIT, 1));
	UNTIL(info_of(queue).expired == 1);
	EQUAL(info_of(queue).claimed, 2);
	OK(wharf_queue_commit(queue, &claims[0], 1));
	OK(wharf_queue_release(queue, &claims[1], 1));
	IS_EMPTY(queue);
	EQUAL(info_of(queue).expired, 2);
	EQUAL(info_of(queue).dequeued, 1);
}

Test(bounds, new_mode_applies_to_what_is_there)
{
	struct wharf_queue *queue;
	struct task *waiting;

	OPEN();
	queue = QUEUE(.depth = 1, .expiry_us = 10 * PATIENCE_US);
	PUT(queue, 1);
	waiting = POST_PUT(queue, 2, WAITING);
	STILL_WAITS(waiting);
	OK(wharf_queue_set_mode(queue, WHARF_QUEUE_MODE_OVERWRITE, 0));
	DONE(waiting);
	EQUAL(info_of(queue).mode, WHARF_QUEUE_MODE_OVERWRITE);
	EQUAL(info_of(queue).expiry_us, 0);
	/* An age that overflows nanoseconds is no short one. */
	OK(wharf_queue_set_mode(queue, WHARF_QUEUE_MODE_WAIT, UINT64_MAX / 1000 + 1));
	IS_FULL(queue);
	waiting = POST_PUT(queue, 3, .timeout_us = UINT64_MAX / 1000 + 1);
	STILL_WAITS(waiting);
	GETS(queue, 2);
	DONE(waiting);
}
