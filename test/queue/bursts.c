/* Blocking calls of several requests, and many calls with no poll between. */
#include "blocked.h"
#include "task.h"

QUEUE_SUITE(bursts);

static int
get_two(struct blocked *blocked)
{
	uint64_t numbers[2];
	const struct wharf_queue_request requests[] = {
		REQUEST(blocked->queue, DEQUEUE, .buffer = &numbers[0], .length = 8, WAITING),
		REQUEST(blocked->queue, DEQUEUE, .buffer = &numbers[1], .length = 8, WAITING)};
	struct wharf_queue_completion completions[2];

	return wharf_queue_client_transact(blocked->client, requests, completions, 2);
}

Test(bursts, nothing_is_committed_before_the_caller_has_it)
{
	struct wharf_queue *queue;
	struct blocked *getter;

	OPEN();
	queue = QUEUE();
	PUT(queue, 1);
	getter = blocked_start((struct blocked){get_two, .client = caller, .queue = queue});
	EVENTUALLY(info_of(queue).waiting_consumers == 1);
	/* The answer to that came after the entry, and this follows any commit of it. */
	EQUAL(info_of(queue).claimed, 1);
	PUT(queue, 2);
	RETURNS(getter, 0);
	EQUAL(info_of(queue).dequeued, 2);
}

Test(bursts, interrupt_lets_no_entry_pass_one_that_is_moving)
{
	struct wharf_queue_completion completions[2];
	uint8_t *large = noise(LARGE_BYTES);
	struct wharf_queue *queue;

	OPEN();
	queue = QUEUE();
	for (int op = WHARF_QUEUE_OP_ENQUEUE; op <= WHARF_QUEUE_OP_DEQUEUE; op++) {
		const struct wharf_queue_request requests[] = {
			{.op = op, .queue = queue, .buffer = large, .length = LARGE_BYTES},
			{.op = op, .queue = queue, .buffer = large, .length = 8}};

		OK(wharf_queue_client_interrupt(caller));
		wharf_queue_client_transact(caller, requests, completions, 2);
		cr_assert(completions[0].error == 0 || completions[1].error == -EINTR);
		/* In case the owner was too quick for it. */
		wharf_queue_client_wait(caller, completions, 1, 0);
		OK(wharf_queue_reset(queue));
		DONE(POST(queue, ENQUEUE, .buffer = large, .length = LARGE_BYTES));
		PUT(queue, 1);
	}
}

Test(bursts, request_that_is_refused_breaks_its_chain)
{
	struct wharf_queue_completion completion;
	struct wharf_queue *queue;

	OPEN();
	queue = QUEUE();
	REFUSED(wharf_queue_client_transact(caller, &REQUEST(queue, ENQUEUE, .length = 1),
					    &completion, 1),
		EINVAL, "NULL");
	FAILS(POST_PUT(queue, 2, .flags = WHARF_QUEUE_CHAINED), ENOLINK);
	IS_EMPTY(queue);
}

Test(bursts, single_commits_all_leave_however_many_are_in_flight)
{
	enum {
		COUNT = 100
	};
	struct wharf_queue *queue;
	uint64_t claims[COUNT];

	stage_use_clean_link();
	OPEN(.caller.depth = 1);
	queue = QUEUE();
	for (int i = 0; i < COUNT; i++) {
		PUT(queue, i);
		claims[i] = CLAIMS(queue, i);
	}
	side_freeze(client);
	for (int i = 0; i < COUNT; i++)
		OK(wharf_queue_commit(queue, &claims[i], 1));
	EVENTUALLY(info_at_owner(handle_of(queue)->name).dequeued == COUNT);
}

Test(bursts, first_request_after_a_loss_that_nobody_polled_for_succeeds)
{
	uint64_t heard;

	stage_use_clean_link();
	OPEN();
	OK(wharf_queue_create(caller, "name", NULL));
	sides_run_for(A_WHILE_US);
	heard = side_stats(client).packets_received;
	owner_close();
	owner_open((struct wharf_queue_owner_options){0});
	EVENTUALLY(side_stats(client).packets_received > heard);
	sides_run_for(A_WHILE_US);
	OK(wharf_queue_create(caller, "name", NULL));
}

Test(bursts, producer_is_not_refused_for_its_own_entries_by_a_queue_that_overwrites)
{
	uint8_t *large = noise(LARGE_BYTES);
	struct wharf_queue *queue;
	struct task *tasks[10];

	OPEN();
	queue = QUEUE(.depth = 2, .mode = WHARF_QUEUE_MODE_OVERWRITE);
	for (size_t i = 0; i < RTE_DIM(tasks); i++)
		tasks[i] = POST(queue, ENQUEUE, .buffer = large, .length = LARGE_BYTES);
	for (size_t i = 0; i < RTE_DIM(tasks); i++)
		DONE(tasks[i]);
	EQUAL(info_of(queue).overwritten, RTE_DIM(tasks) - 2);
}
