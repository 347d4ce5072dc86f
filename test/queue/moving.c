/* What happens to a large entry that is half moved. The test holds it there by running the loops.
 */
#include <stdlib.h>

#include "tap.h"
#include "task.h"

#define ENTRY_BYTES MIB

QUEUE_SUITE(moving);

/* `near` is on the owner's loop, so it is served while the client's loop stands still. */
static struct wharf_queue *far, *near;

static void
open_queue(const struct wharf_queue_options *options)
{
	far = stage_queue(options);
	near = stage_again(CLIENT(server), far);
}

static struct task *
hold(enum wharf_queue_op op, void *buffer)
{
	struct task *task;

	owner_pause();
	task = task_post((struct wharf_queue_request){
		.op = op, .queue = far, .buffer = buffer, .length = ENTRY_BYTES, .timeout_us = 1});
	STEP_UNTIL(owner_info().transfers == 1);
	owner_resume_alone();
	return task;
}

static struct task *
hold_enqueue(uint8_t *source)
{
	return hold(WHARF_QUEUE_OP_ENQUEUE, source);
}

static struct task *
hold_dequeue(uint8_t *source, uint8_t *target)
{
	OK(wharf_queue_enqueue(near, source, ENTRY_BYTES, 0));
	return hold(WHARF_QUEUE_OP_DEQUEUE, target);
}

/* Tasks would poll the client too. */
static int
put_near(uint64_t number)
{
	return wharf_queue_enqueue(near, &number, sizeof(number), 0);
}

static int
get_near(void *buffer, size_t size)
{
	size_t length;

	return wharf_queue_dequeue(near, buffer, size, &length, NULL, 0);
}

Test(moving, entry_has_its_room_and_is_not_seen_until_it_is_whole)
{
	uint8_t *source = noise(ENTRY_BYTES), *target = blank(ENTRY_BYTES);
	struct wharf_queue_info info;
	struct task *task;
	uint64_t number;

	OPEN(BY_HAND);
	open_queue(SIZED(options, .max_bytes = ENTRY_BYTES + 8));
	task = hold_enqueue(source);
	info = info_of(near);
	cr_assert(info.arriving == 1 && info.entries == 0 && info.bytes == ENTRY_BYTES);
	EQUAL(get_near(target, ENTRY_BYTES), -EAGAIN);

	/* Other producers do not wait for it, and its timeout no longer counts. */
	OK(put_near(1));
	EQUAL(put_near(2), -EAGAIN);
	OK(get_near(&number, sizeof(number)));
	EQUAL(number, 1);
	side_thaw(client);
	DONE(task);
	OK(get_near(target, ENTRY_BYTES));
	SAME(target, source, ENTRY_BYTES);
}

Test(moving, entry_that_is_leaving_is_neither_overwritten_nor_expired)
{
	uint8_t *source = noise(ENTRY_BYTES), *target = blank(ENTRY_BYTES);
	struct task *task;

	OPEN(BY_HAND);
	open_queue(SIZED(options, .depth = 1, .mode = WHARF_QUEUE_MODE_OVERWRITE));
	task = hold_dequeue(source, target);
	OK(wharf_queue_set_mode(near, WHARF_QUEUE_MODE_OVERWRITE, 1));
	EQUAL(put_near(1), -EAGAIN);
	EQUAL(info_of(near).claimed, 1);
	side_thaw(client);
	DONE(task);
	SAME(target, source, ENTRY_BYTES);
	EQUAL(info_of(far).dequeued, 1);
}

/* Nothing touches the buffer of a request that has ended. */
static void
check_given_back(uint8_t *buffer)
{
	EQUAL(tap.regions_open, 0);
	memset(buffer, BLANK, ENTRY_BYTES);
	UNTIL(owner_info().unfinished == 0);
	UNTOUCHED(buffer, ENTRY_BYTES);
}

Test(moving, reset_and_destroy_end_transfers_both_ways)
{
	uint8_t *buffer = noise(ENTRY_BYTES);

	OPEN(BY_HAND);
	for (int way = 0; way < 4; way++) {
		const bool destroys = way / 2;
		struct task *task;

		open_queue(NULL);
		task = way % 2 ? hold_dequeue(buffer, buffer) : hold_enqueue(buffer);
		OK(destroys ? wharf_queue_destroy(near) : wharf_queue_reset(near));
		side_thaw(client);
		FAILS(task, destroys ? EIDRM : ESTALE);
		check_given_back(buffer);
		EQUAL(owner_info().used_bytes, 0);
		if (!destroys)
			IS_EMPTY(near);
	}
}

Test(moving, cancelling_and_detaching_leave_the_queue_as_it_was)
{
	uint8_t *source = noise(ENTRY_BYTES), *buffer = blank(ENTRY_BYTES);

	OPEN(BY_HAND);
	tap_stop_clock(client->loop);
	for (int way = 0; way < 4; way++) {
		const bool dequeues = way % 2;
		struct task *task;

		open_queue(NULL);
		task = dequeues ? hold_dequeue(source, buffer) : hold_enqueue(buffer);
		if (way / 2) {
			task->done = true;
			OK(wharf_queue_detach(far));
		} else {
			EQUAL(wharf_queue_cancel(far, task), 1);
			FAILS(task, ECANCELED);
		}
		side_thaw(client);
		check_given_back(buffer);
		if (dequeues) {
			OK(get_near(buffer, ENTRY_BYTES));
			SAME(buffer, source, ENTRY_BYTES);
		}
		IS_EMPTY(near);
		EQUAL(owner_info().used_bytes, 0);
	}
}

Test(moving, draining_owner_finishes_the_transfers_that_have_begun)
{
	uint8_t *source = noise(ENTRY_BYTES), *target = blank(ENTRY_BYTES);
	struct task *put, *get;

	OPEN(BY_HAND);
	open_queue(NULL);
	OK(wharf_queue_enqueue(near, source, ENTRY_BYTES, 0));
	owner_pause();
	put = POST(far, ENQUEUE, .buffer = source, .length = ENTRY_BYTES);
	get = POST(far, DEQUEUE, .buffer = target, .length = ENTRY_BYTES);
	STEP_UNTIL(owner_info().transfers == 2);
	OK(wharf_queue_owner_drain(owner));
	cr_assert_geq(owner_info().unfinished, 2);
	owner_resume();
	DONE(put);
	DONE(get);
	SAME(target, source, ENTRY_BYTES);
	UNTIL(owner_info().unfinished == 0);
	EQUAL(info_at_owner(handle_of(far)->name).entries, 1);
	EQUAL(info_at_owner(handle_of(far)->name).dequeued, 1);
}

Test(moving, progress_rises_by_chunks_and_is_over_with_the_request)
{
	/* Longer than the owner posts at once, which a device may finish in one step. */
	const size_t length = 6 * CHUNK_BYTES + MIB;
	uint8_t *buffer = zeroed(length);

	OPEN(BY_HAND);
	far = QUEUE();
	owner_pause();
	for (uint32_t op = WHARF_QUEUE_OP_ENQUEUE; op <= WHARF_QUEUE_OP_DEQUEUE; op++) {
		const struct task *task = task_post((struct wharf_queue_request){
			.op = op, .queue = far, .buffer = buffer, .length = length});
		uint64_t bytes = 0, most = 0;

		for (tasks_collect(); !task->done; tasks_collect()) {
			OK(wharf_queue_progress(far, &bytes));
			cr_assert(bytes >= most && bytes < length);
			most = bytes;
			owner_step();
		}
		DONE(task);
		cr_assert_geq(most, CHUNK_BYTES);
		OK(wharf_queue_progress(far, &bytes));
		EQUAL(bytes, 0);
	}
	owner_resume();
}
