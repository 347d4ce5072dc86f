#include "blocked.h"

static void *
run(void *argument)
{
	struct blocked *blocked = argument;

	blocked->result = blocked->call(blocked);
	blocked->returned = true;
	return NULL;
}

struct blocked *
blocked_start(struct blocked what)
{
	struct blocked *blocked = memcpy(zeroed(sizeof(what)), &what, sizeof(what));

	CHECK(pthread_create(&blocked->thread, NULL, run, blocked) == 0, "no thread");
	return blocked;
}

static int
put(struct blocked *blocked)
{
	return wharf_queue_enqueue(blocked->queue, &blocked->number, sizeof(blocked->number),
				   WHARF_FOREVER);
}

struct blocked *
blocked_put(struct wharf_queue *queue, uint64_t number)
{
	return blocked_start((struct blocked){put, .queue = queue, .number = number});
}

static int
get(struct blocked *blocked)
{
	size_t length;

	return wharf_queue_dequeue(blocked->queue, &blocked->number, sizeof(blocked->number),
				   &length, NULL, WHARF_FOREVER);
}

struct blocked *
blocked_get(struct wharf_queue *queue)
{
	return blocked_start((struct blocked){get, .queue = queue});
}

static int
attach(struct blocked *blocked)
{
	return wharf_queue_attach(blocked->client, blocked->name,
				  SIZED(attach_options, .timeout_us = WHARF_FOREVER),
				  &blocked->queue);
}

struct blocked *
blocked_attach(struct wharf_queue_client *through, const char *name)
{
	return blocked_start((struct blocked){attach, .client = through, .name = name});
}

static int
wait_for_one(struct blocked *blocked)
{
	return RTE_MIN(
		wharf_queue_client_wait(blocked->client, &blocked->completion, 1, WHARF_FOREVER),
		0);
}

struct blocked *
blocked_wait(struct wharf_queue_client *through)
{
	return blocked_start((struct blocked){wait_for_one, .client = through});
}

void
blocked_check(const char *where, struct blocked *blocked, int code)
{
	for (const uint64_t deadline = now_us() + PATIENCE_US; !blocked->returned; sides_turn())
		if (now_us() > deadline)
			check_fail(where, "the call never returned");
	pthread_join(blocked->thread, NULL);
	stage_check_equal(where, "the call's result", blocked->result, -code);
}
