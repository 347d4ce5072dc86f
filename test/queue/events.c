/* Subscriptions to "not empty" and "not full", and the descriptor. */
#include <poll.h>

#include "blocked.h"
#include "task.h"

#define SUBSCRIBE(queue, event, how)                                                               \
	OK(wharf_queue_subscribe(queue, WHARF_QUEUE_OP_##event, WHARF_QUEUE_SUBSCRIPTION_##how))
#define FINISH(queue, event) OK(wharf_queue_finish_event(queue, WHARF_QUEUE_OP_##event))

QUEUE_SUITE(events);

Test(events, pull_comes_again_only_after_draining)
{
	struct wharf_queue *queue, *producer;

	OPEN();
	queue = QUEUE();
	producer = stage_again(CLIENT(client), queue);
	SUBSCRIBE(queue, NOT_EMPTY, PULL);
	HEARS_NOTHING(queue);
	PUT(producer, 1);
	HEARS(queue, NOT_EMPTY, 0);
	PUT(producer, 2);
	GETS(queue, 1);
	PUT(producer, 3);
	GETS(queue, 2);
	HEARS_NOTHING(queue);

	/* It leaves the queue empty. */
	GETS(queue, 3);
	HEARS_NOTHING(queue);
	PUT(producer, 4);
	HEARS(queue, NOT_EMPTY, 0);

	/* Another handle does, which is not enough until this one has found it so. */
	GETS(producer, 4);
	PUT(producer, 5);
	HEARS_NOTHING(queue);
	GETS(producer, 5);
	IS_EMPTY(queue);
	PUT(producer, 6);
	HEARS(queue, NOT_EMPTY, 0);
	HEARS_NOTHING(producer);

	/* The condition holds for a new subscriber, and each has an event of its own. */
	SUBSCRIBE(producer, NOT_EMPTY, PULL);
	HEARS(producer, NOT_EMPTY, 0);
	GETS(queue, 6);
	IS_EMPTY(producer);
	PUT(producer, 7);
	HEARS(queue, NOT_EMPTY, 0);
	HEARS(producer, NOT_EMPTY, 0);

	GETS(queue, 7);
	SUBSCRIBE(queue, NOT_EMPTY, NONE);
	PUT(producer, 8);
	HEARS_NOTHING(queue);
}

Test(events, push_comes_again_on_finishing_if_entries_remain)
{
	struct wharf_queue *queue;
	uint64_t claim;

	OPEN();
	queue = QUEUE();
	PUT(queue, 1);
	SUBSCRIBE(queue, NOT_EMPTY, PUSH);
	HEARS(queue, NOT_EMPTY, 0);
	GETS(queue, 1);
	IS_EMPTY(queue);
	PUT(queue, 2);
	HEARS_NOTHING(queue);
	FINISH(queue, NOT_EMPTY);
	HEARS(queue, NOT_EMPTY, 0);

	claim = CLAIMS(queue, 2);
	FINISH(queue, NOT_EMPTY);
	HEARS_NOTHING(queue);
	OK(wharf_queue_release(queue, &claim, 1));
	HEARS(queue, NOT_EMPTY, 0);
	HEARS_NOTHING(queue);
}

Test(events, not_full_waits_for_room_for_what_was_refused)
{
	struct wharf_queue *queue, *consumer;
	uint8_t *bytes = noise(24);

	OPEN();
	queue = QUEUE(.depth = 3, .max_bytes = 24);
	consumer = stage_again(CLIENT(client), queue);
	SUBSCRIBE(queue, NOT_FULL, PULL);
	HEARS(queue, NOT_FULL, 0);
	PUT(queue, 1);
	GETS(consumer, 1);
	info_of(consumer);
	HEARS_NOTHING(queue);

	/* It leaves the queue full. */
	for (int i = 2; i <= 4; i++)
		PUT(queue, i);
	HEARS_NOTHING(queue);
	GETS(consumer, 2);
	HEARS(queue, NOT_FULL, 0);

	FAILS(POST(queue, ENQUEUE, .buffer = bytes, .length = 24), EAGAIN);
	GETS(consumer, 3);
	info_of(consumer);
	HEARS_NOTHING(queue);
	GETS(consumer, 4);
	HEARS(queue, NOT_FULL, 0);

	queue = QUEUE(.depth = 1);
	PUT(queue, 1);
	SUBSCRIBE(queue, NOT_FULL, PUSH);
	HEARS_NOTHING(queue);
	OK(wharf_queue_reset(queue));
	HEARS(queue, NOT_FULL, 0);
	FINISH(queue, NOT_FULL);
	HEARS(queue, NOT_FULL, 0);
	PUT(queue, 2);
	FINISH(queue, NOT_FULL);
	HEARS_NOTHING(queue);
	GETS(queue, 2);
	HEARS(queue, NOT_FULL, 0);
}

Test(events, not_full_comes_when_another_queue_frees_the_owners_memory)
{
	struct wharf_queue *hog, *queue;

	OPEN(.owner.memory_bytes = 8 * (8 + ENTRY_COST));
	hog = QUEUE();
	queue = QUEUE();
	for (int i = 1; i <= 8; i++)
		PUT(hog, i);
	IS_FULL(queue);
	SUBSCRIBE(queue, NOT_FULL, PULL);
	HEARS_NOTHING(queue);
	GETS(hog, 1);
	HEARS(queue, NOT_FULL, 0);
	PUT(queue, 3);
}

Test(events, last_one_says_that_the_queue_or_the_owner_has_gone)
{
	struct wharf_queue *doomed, *outstanding, *queue;

	OPEN();
	doomed = QUEUE();
	outstanding = stage_again(caller, doomed);
	queue = QUEUE();
	SUBSCRIBE(doomed, NOT_EMPTY, PULL);
	SUBSCRIBE(outstanding, NOT_FULL, PUSH);
	SUBSCRIBE(queue, NOT_EMPTY, PUSH);
	HEARS(outstanding, NOT_FULL, 0);
	OK(wharf_queue_destroy(doomed));
	HEARS(doomed, NOT_EMPTY, EIDRM);
	HEARS(outstanding, NOT_FULL, EIDRM);
	HEARS_NOTHING(queue);
	owner_close();
	HEARS(queue, NOT_EMPTY, ECONNRESET);
	EQUAL(handle_of(doomed)->events_filed, 1);
	EQUAL(handle_of(outstanding)->events_filed, 2);
}

static bool
is_readable(int descriptor, int timeout_ms)
{
	return poll(&(struct pollfd){descriptor, POLLIN, 0}, 1, timeout_ms) == 1;
}

/* As the header says to. Nothing else polls the client or its loop. */
static void
sleep_for_a_completion(void)
{
	struct wharf_queue_completion completion;

	while (OK(wharf_queue_client_poll(caller, &completion, 1)) == 0)
		if (OK(wharf_queue_client_arm(caller)) == 0)
			CHECK(is_readable(OK(wharf_queue_client_fd(caller)),
					  PATIENCE_US / MILLISECOND_US),
			      "the descriptor never fired");
	task_file(&completion);
}

static void
arm(void)
{
	struct wharf_queue_completion completion;

	EVENTUALLY((EQUAL(wharf_queue_client_poll(caller, &completion, 1), 0),
		    OK(wharf_queue_client_arm(caller)) == 0));
}

static void
wake_by_descriptor(struct wharf_queue *queue, struct wharf_queue *producer, uint64_t number)
{
	const int descriptor = OK(wharf_queue_client_fd(caller));
	struct task *task;

	arm();
	OK(wharf_queue_enqueue(producer, &number, sizeof(number), 0));
	cr_assert(is_readable(descriptor, PATIENCE_US / MILLISECOND_US));
	sleep_for_a_completion();
	HEARS(queue, NOT_EMPTY, 0);
	task = POST_GET(queue);
	sleep_for_a_completion();
	GOT(task, number);
	FINISH(queue, NOT_EMPTY);
}

Test(events, descriptor_fires_whoever_else_is_blocked_on_the_client)
{
	struct wharf_queue *pulled, *pushed, *idle, *producers[2];
	struct blocked *blocked = NULL;

	OPEN();
	pulled = QUEUE();
	pushed = QUEUE();
	idle = QUEUE();
	producers[0] = stage_again(CLIENT(server), pulled);
	producers[1] = stage_again(handle_of(producers[0])->client, pushed);
	SUBSCRIBE(pulled, NOT_EMPTY, PULL);
	SUBSCRIBE(pushed, NOT_EMPTY, PUSH);
	EQUAL(wharf_queue_client_fd(caller), OK(wharf_queue_client_fd(caller)));
	EVENTUALLY((arm(), !is_readable(wharf_queue_client_fd(caller), 1)));
	for (int round = 0; round < 20; round++) {
		if (round == 5) {
			blocked = blocked_get(idle);
			EVENTUALLY(owner_info().requests == 1);
		}
		wake_by_descriptor(pulled, producers[0], round);
		wake_by_descriptor(pushed, producers[1], round);
	}

	/* A blocking call has taken this one from the loop, and it is still to be polled. */
	POST(idle, PEEK);
	info_of(idle);
	EQUAL(wharf_queue_client_arm(caller), 1);
	cr_assert(is_readable(wharf_queue_client_fd(caller), 0));
	PUT(idle, 1);
	RETURNS(blocked, 0);
}
