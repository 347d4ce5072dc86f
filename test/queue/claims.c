/* Claiming, committing and releasing, and what becomes of the claims of one who goes. */
#include "task.h"

QUEUE_SUITE(claims);

static struct wharf_queue *
queue_of(uint64_t count)
{
	struct wharf_queue *queue = QUEUE(.depth = count);

	for (uint64_t i = 0; i < count; i++)
		PUT(queue, i);
	return queue;
}

Test(claims, keep_their_room_until_they_are_committed)
{
	struct wharf_queue *queue;
	struct task *waiting;
	uint64_t claims[2];

	OPEN();
	queue = queue_of(2);
	claims[0] = CLAIMS(queue, 0);
	claims[1] = CLAIMS(queue, 1);
	IS_EMPTY(queue);
	IS_FULL(queue);
	EQUAL(info_of(queue).claimed, 2);
	EQUAL(info_of(queue).bytes, 16);
	EQUAL(owner_info().claims, 2);
	waiting = POST_PUT(queue, 2, WAITING);
	STILL_WAITS(waiting);
	OK(wharf_queue_commit(queue, &claims[1], 1));
	DONE(waiting);

	/* A claim that is over is nobody else's. */
	CLAIMS(queue, 2);
	OK(wharf_queue_commit(queue, &claims[1], 1));
	OK(wharf_queue_release(queue, &claims[1], 1));
	OK(wharf_queue_commit(queue, claims, 0));
	EQUAL(info_of(queue).claimed, 2);
	EQUAL(info_of(queue).dequeued, 1);
}

Test(claims, commit_leaves_by_itself_if_no_call_follows)
{
	struct wharf_queue *queue;
	uint64_t claim, number;
	size_t length;

	OPEN();
	queue = queue_of(2);
	claim = CLAIMS(queue, 0);
	/* So that waiting does not run its loop. */
	side_freeze(client);
	OK(wharf_queue_commit(queue, &claim, 1));
	EVENTUALLY(info_at_owner(handle_of(queue)->name).dequeued == 1);
	OK(wharf_queue_dequeue(queue, &number, sizeof(number), &length, NULL, 0));
	EVENTUALLY(info_at_owner(handle_of(queue)->name).dequeued == 2);
}

Test(claims, released_in_any_order_return_to_the_head_in_their_own)
{
	static const int order[] = {2, 0, 4, 3};
	struct wharf_queue *queue, *other;
	struct task *waiting;
	uint64_t claims[5];

	OPEN();
	queue = queue_of(6);
	other = stage_again(CLIENT(client), queue);
	for (int i = 0; i < 5; i++)
		claims[i] = CLAIMS(queue, i);
	for (size_t i = 0; i < RTE_DIM(order); i++)
		OK(wharf_queue_release(queue, &claims[order[i]], 1));
	EQUAL(info_of(queue).returned, 4);
	EQUAL(DONE(POST(other, PEEK)).flags, WHARF_QUEUE_COMPLETION_REDELIVERED);
	for (int i = 0; i < 5; i++)
		if (i != 1)
			EQUAL(GETS(other, i).flags, WHARF_QUEUE_COMPLETION_REDELIVERED);
	EQUAL(GETS(other, 5).flags, 0);

	waiting = POST_GET(other, WAITING);
	STILL_WAITS(waiting);
	OK(wharf_queue_release(queue, &claims[1], 1));
	EQUAL(GOT(waiting, 1).flags, WHARF_QUEUE_COMPLETION_REDELIVERED);
}

Test(claims, simplest_dequeue_flags_a_redelivery_too)
{
	struct wharf_queue *queue;
	uint64_t number;
	uint32_t flags;
	size_t length;

	OPEN();
	queue = queue_of(2);
	OK(wharf_queue_release(queue, &(uint64_t){CLAIMS(queue, 0)}, 1));
	for (uint64_t i = 0; i < 2; i++) {
		OK(wharf_queue_dequeue(queue, &number, sizeof(number), &length, &flags, 0));
		EQUAL(number, i);
		EQUAL(flags, i == 0 ? WHARF_QUEUE_COMPLETION_REDELIVERED : 0);
	}
}

Test(claims, thousands_are_settled_in_one_call)
{
	enum {
		COUNT = 3000
	};
	struct task **tasks = zeroed(COUNT * sizeof(void *));
	uint64_t *claims = zeroed(COUNT * sizeof(*claims));
	struct wharf_queue *queue;

	OPEN(.caller.depth = 256);
	queue = QUEUE(.depth = COUNT);
	for (int i = 0; i < COUNT; i++)
		POST_PUT(queue, i);
	for (int round = 0; round < 2; round++) {
		for (int i = 0; i < COUNT; i++)
			tasks[i] = POST_GET(queue, .flags = WHARF_QUEUE_CLAIM, WAITING);
		for (int i = 0; i < COUNT; i++)
			claims[i] = GOT(tasks[i], i).claim;
		OK((round == 0 ? wharf_queue_release : wharf_queue_commit)(queue, claims, COUNT));
	}
	EQUAL(info_of(queue).returned, COUNT);
	EQUAL(info_of(queue).dequeued, COUNT);
}

Test(claims, return_on_detaching_or_closing_and_commits_hold)
{
	struct wharf_queue *queue;

	OPEN();
	for (int closes = 0; closes < 2; closes++) {
		struct wharf_queue_client *leaver = CLIENT(client);
		struct wharf_queue *leaving;
		uint64_t claim, number;

		queue = queue_of(5);
		leaving = stage_again(leaver, queue);
		GETS(leaving, 0);
		CLAIMS(leaving, 1);
		claim = CLAIMS(leaving, 2);
		/* The caller is never given this one, so it is not committed. */
		EQUAL(wharf_queue_client_post(
			      leaver, &REQUEST(leaving, DEQUEUE, .buffer = &number, .length = 8),
			      1),
		      1);
		EQUAL(info_of(leaving).claimed, 3);
		OK(wharf_queue_commit(leaving, &claim, 1));
		if (closes)
			stage_close_client(leaver);
		else
			OK(wharf_queue_detach(leaving));
		EVENTUALLY(info_of(queue).handles == 1);
		EQUAL(GETS(queue, 1).flags, WHARF_QUEUE_COMPLETION_REDELIVERED);
		EQUAL(GETS(queue, 3).flags, WHARF_QUEUE_COMPLETION_REDELIVERED);
		EQUAL(GETS(queue, 4).flags, 0);
		EQUAL(info_of(queue).returned, 2);
	}
	EQUAL(owner_info().clients_lost, 0);
}

Test(claims, that_a_reset_has_ended_are_ignored)
{
	struct wharf_queue *queue;
	uint64_t stale[2];

	OPEN();
	queue = queue_of(2);
	stale[0] = CLAIMS(queue, 0);
	stale[1] = CLAIMS(queue, 1);
	OK(wharf_queue_reset(queue));
	PUT(queue, 2);
	PUT(queue, 3);
	CLAIMS(queue, 2);
	CLAIMS(queue, 3);
	OK(wharf_queue_commit(queue, &stale[0], 1));
	OK(wharf_queue_release(queue, &stale[1], 1));
	IS_EMPTY(queue);
	EQUAL(info_of(queue).claimed, 2);
	EQUAL(info_of(queue).dequeued, 0);
}
