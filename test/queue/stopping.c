/* Requests that end early: by a chain, by cancelling, by an interrupt, or with their handle. */
#include <signal.h>

#include "blocked.h"
#include "tap.h"
#include "task.h"

#define CHAINED .flags = WHARF_QUEUE_CHAINED

QUEUE_SUITE(stopping);

Test(stopping, chained_enqueues_leave_no_gap)
{
	uint8_t *large = noise(LARGE_BYTES);
	struct wharf_queue *queue;
	struct task *tasks[5];

	OPEN();
	queue = QUEUE(.max_bytes = LARGE_BYTES);
	tasks[0] = POST_PUT(queue, 0, CHAINED);
	tasks[1] = POST(queue, ENQUEUE, .buffer = large, .length = LARGE_BYTES, CHAINED);
	tasks[2] = POST_PUT(queue, 2, CHAINED);
	tasks[3] = POST_PUT(queue, 3, CHAINED, WAITING);
	tasks[4] = POST_PUT(queue, 4);
	DONE(tasks[0]);
	FAILS(tasks[1], EAGAIN);
	FAILS(tasks[2], ENOLINK);
	FAILS(tasks[3], ENOLINK);
	DONE(tasks[4]);

	/* The one before may have ended already, or fail only after a wait. */
	FAILS(POST(queue, ENQUEUE, .buffer = large, .length = LARGE_BYTES), EAGAIN);
	FAILS(POST_PUT(queue, 5, CHAINED), ENOLINK);
	tasks[0] = POST(queue, ENQUEUE, .buffer = large, .length = LARGE_BYTES,
			.timeout_us = MILLISECOND_US);
	FAILS(POST_PUT(queue, 6, CHAINED, WAITING), ENOLINK);
	FAILS(tasks[0], ETIMEDOUT);

	/* Dequeues, and other handles, have chains of their own. */
	GOT(POST_GET(queue, CHAINED), 0);
	DONE(POST_PUT(stage_again(caller, queue), 7, CHAINED));
	GETS(queue, 4);
	GETS(queue, 7);

	/* This one fails when the next has had its room for some time. */
	queue = QUEUE();
	tap.withholds_rights = true;
	tasks[0] = POST(queue, ENQUEUE, .buffer = large, .length = LARGE_BYTES);
	FAILS(POST_PUT(queue, 8, CHAINED), ENOLINK);
	FAILS(tasks[0], EFAULT);
	EQUAL(info_of(queue).bytes, 0);
}

Test(stopping, chained_dequeues_leave_no_gap_and_wait_from_their_turn)
{
	struct task *first, *second, *third;
	struct wharf_queue *queue;
	uint64_t since;

	OPEN();
	queue = QUEUE();
	PUT(queue, 1);
	first = POST(queue, DEQUEUE, .buffer = blank(4), .length = 4);
	FAILS(POST_GET(queue, CHAINED), ENOLINK);
	FAILS(first, ENOBUFS);
	GETS(queue, 1);

	/* Wait for one entry, and take whatever has come with it. */
	first = POST_GET(queue, WAITING);
	second = POST_GET(queue, CHAINED);
	third = POST_GET(queue, CHAINED, WAITING);
	STILL_WAITS(second);
	PUT(queue, 2);
	GOT(first, 2);
	FAILS(second, EAGAIN);
	FAILS(third, ENOLINK);

	first = POST_GET(queue, WAITING);
	second = POST_GET(queue, CHAINED, .timeout_us = A_WHILE_US);
	STILL_WAITS(first);
	sides_run_for(A_WHILE_US);
	STILL_WAITS(second);
	since = now_us();
	PUT(queue, 3);
	GOT(first, 3);
	FAILS(second, ETIMEDOUT);
	cr_assert_geq(now_us() - since, A_WHILE_US);
}

Test(stopping, cancel_ends_just_the_requests_with_that_context)
{
	struct task *small, *large, *chained, *spared;
	struct wharf_queue_completion completion;
	struct wharf_queue_request twins[2];
	struct wharf_queue *queue;

	OPEN();
	queue = QUEUE(.depth = 1);
	PUT(queue, 1);
	small = POST_PUT(queue, 2, WAITING);
	large = POST(queue, ENQUEUE, .buffer = noise(LARGE_BYTES), .length = LARGE_BYTES, WAITING);
	chained = POST_PUT(queue, 3, CHAINED, WAITING);
	spared = POST_PUT(queue, 4, WAITING);
	EQUAL(wharf_queue_cancel(queue, NULL), 0);
	EQUAL(wharf_queue_cancel(stage_again(caller, queue), small), 0);
	EQUAL(wharf_queue_cancel(queue, large), 1);
	EQUAL(FAILS(large, ECANCELED).effect, WHARF_EFFECT_NONE);
	FAILS(chained, ENOLINK);
	STILL_WAITS(small);
	EQUAL(wharf_queue_cancel(queue, small), 1);
	FAILS(small, ECANCELED);
	EQUAL(wharf_queue_cancel(queue, small), 0);
	EQUAL(tap.regions_open, 0);
	GETS(queue, 1);
	DONE(spared);
	GETS(queue, 4);

	twins[0] = REQUEST(queue, DEQUEUE, .context = twins, WAITING);
	twins[1] = REQUEST(queue, PEEK, .context = twins, WAITING);
	EQUAL(wharf_queue_client_post(caller, twins, 2), 2);
	EQUAL(wharf_queue_cancel(queue, twins), 2);
	for (int i = 0; i < 2; i++) {
		OK(wharf_queue_client_wait(caller, &completion, 1, PATIENCE_US));
		EQUAL(completion.error, -ECANCELED);
	}

	/* It follows the request to the owner, and so is too late for one that need not wait. */
	small = POST_PUT(queue, 5);
	OK(wharf_queue_cancel(queue, small));
	DONE(small);
	GETS(queue, 5);
}

static void
interrupt_caller(int number __rte_unused)
{
	/* NOLINTNEXTLINE(bugprone-signal-handler): its header allows it. */
	wharf_queue_client_interrupt(caller);
}

Test(stopping, interrupt_ends_each_call_that_waits_and_they_have_no_effect)
{
	struct blocked *put, *get, *attach, *elsewhere;
	struct wharf_queue_completion completion;
	struct wharf_queue *full, *empty;
	struct task *posted;

	OPEN();
	full = QUEUE(.depth = 1);
	empty = QUEUE();
	PUT(full, 1);
	posted = POST_PUT(full, 2, WAITING);
	put = blocked_put(full, 3);
	get = blocked_get(empty);
	attach = blocked_attach(caller, "never");
	elsewhere = blocked_get(stage_again(CLIENT(client), empty));
	EVENTUALLY(owner_info().requests == 5);
	signal(SIGUSR1, interrupt_caller);
	cr_assert_eq(pthread_kill(get->thread, SIGUSR1), 0);
	RETURNS(put, EINTR);
	RETURNS(get, EINTR);
	RETURNS(attach, EINTR);

	PUT(empty, 4);
	RETURNS(elsewhere, 0);
	EQUAL(elsewhere->number, 4);
	GETS(full, 1);
	DONE(posted);
	GETS(full, 2);
	IS_EMPTY(full);

	/* With nobody waiting it is kept, for one call. */
	OK(wharf_queue_client_interrupt(caller));
	REFUSED(wharf_queue_client_wait(caller, &completion, 1, WHARF_FOREVER), EINTR, "interrupt");
	OK(wharf_queue_client_interrupt(caller));
	RETURNS(blocked_get(empty), EINTR);
	REFUSED(wharf_queue_client_wait(caller, &completion, 1, 1), ETIMEDOUT, "nothing completed");
	get = blocked_wait(caller);
	OK(wharf_queue_client_interrupt(caller));
	RETURNS(get, EINTR);

	OK(wharf_queue_client_interrupt(caller));
	OK(wharf_queue_detach(full));
	EQUAL(info_at_owner("queue 1").handles, 0);
}

Test(stopping, detaching_and_closing_drop_requests_with_no_completion)
{
	OPEN();
	for (int closes = 0; closes < 2; closes++) {
		struct wharf_queue *empty = QUEUE(), *full = QUEUE(.depth = 1);
		struct wharf_queue_client *leaver = CLIENT(client);
		struct wharf_queue *leaving[] = {stage_again(leaver, empty),
						 stage_again(leaver, full)};
		uint8_t *buffer = blank(LARGE_BYTES);

		PUT(full, 1);
		/* Filing a task that is done is an error. */
		POST(leaving[0], DEQUEUE, .buffer = buffer, .length = LARGE_BYTES, WAITING)->done =
			true;
		POST(leaving[1], ENQUEUE, .buffer = buffer, .length = LARGE_BYTES, WAITING)->done =
			true;
		POST(leaving[1], PEEK)->done = true;
		OK(wharf_queue_subscribe(leaving[1], WHARF_QUEUE_OP_NOT_EMPTY,
					 WHARF_QUEUE_SUBSCRIPTION_PUSH));
		if (closes) {
			stage_close_client(leaver);
		} else {
			OK(wharf_queue_detach(leaving[0]));
			OK(wharf_queue_detach(leaving[1]));
		}
		EQUAL(tap.regions_open, 0);
		UNTIL(owner_info().requests == 0);
		PUT(empty, 2);
		EQUAL(GETS(empty, 2).flags, 0);
		GETS(full, 1);
		IS_EMPTY(full);
		UNTOUCHED(buffer, LARGE_BYTES);
	}
}
