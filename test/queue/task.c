#include "task.h"

#define BURST 64

static struct task *
submit(struct task *task)
{
	struct wharf_queue_client *through = handle_of(task->request.queue)->client;
	int result;

	task->request.context = task;
	for (uint64_t deadline = now_us() + PATIENCE_US;
	     (result = wharf_queue_client_post(through, &task->request, 1)) == -EAGAIN;
	     tasks_collect())
		CHECK(now_us() < deadline, "there is never room to post");
	EQUAL(OK(result), 1);
	return task;
}

struct task *
task_post(struct wharf_queue_request request)
{
	struct task *task = zeroed(sizeof(*task));

	task->request = request;
	return submit(task);
}

struct task *
task_post_number(struct wharf_queue_request request, uint64_t number)
{
	struct task *task = zeroed(sizeof(*task));

	task->number = number;
	task->request = request;
	task->request.buffer = &task->number;
	task->request.length = sizeof(task->number);
	return submit(task);
}

static void
file_event(const struct wharf_queue_completion *event)
{
	struct handle *handle = handle_of(event->queue);

	CHECK(event->context == handle, "an event does not have its handle's context");
	CHECK(handle->events_filed - handle->events_seen < MAX_EVENTS, "events keep coming");
	handle->events[handle->events_filed++ % MAX_EVENTS] = *event;
}

void
task_file(const struct wharf_queue_completion *completion)
{
	struct task *task = completion->context;

	CHECK(wharf_queue_completion_describe(completion)[0] != '\0',
	      "a completion has no sentence");
	EQUAL(completion->reserved, 0);
	if (completion->op >= WHARF_QUEUE_OP_NOT_EMPTY) {
		file_event(completion);
		return;
	}
	CHECK(!task->done, "a request completed twice, or after it was dropped");
	CHECK(completion->queue == task->request.queue, "a completion names another handle");
	EQUAL(completion->op, task->request.op);
	EQUAL(completion->effect == WHARF_EFFECT_DONE, completion->error == 0);
	if (completion->effect == WHARF_EFFECT_UNKNOWN)
		CHECK(completion->op == WHARF_QUEUE_OP_ENQUEUE && completion->ticket != 0,
		      "an effect is unknown, and there is no ticket");
	if (completion->error == 0 && (task->request.flags & WHARF_QUEUE_CLAIM))
		CHECK(completion->claim != 0, "a claim is 0");
	task->completion = *completion;
	task->done = true;
}

static int
collect(struct wharf_queue_client *from)
{
	struct wharf_queue_completion completions[BURST];
	const int count = OK(wharf_queue_client_poll(from, completions, BURST));

	for (int i = 0; i < count; i++)
		task_file(&completions[i]);
	return count;
}

void
tasks_collect(void)
{
	for (unsigned int i = 0; stage_client_at(i) != NULL; i++)
		collect(stage_client_at(i));
}

static void
await(const char *where, const char *what, const uint64_t deadline)
{
	if (now_us() > deadline)
		check_fail(where, "%s never came", what);
	sides_turn();
	tasks_collect();
}

static void
check_error(const char *where, const struct wharf_queue_completion *completion, int code)
{
	if (completion->error != -code)
		check_fail(where, "it ended with %s, not %s: %s",
			   strerrorname_np(-completion->error), strerrorname_np(code),
			   wharf_queue_completion_describe(completion));
}

struct wharf_queue_completion
task_check(const char *where, const struct task *task, int code)
{
	for (const uint64_t deadline = now_us() + PATIENCE_US; !task->done;)
		await(where, "the completion", deadline);
	check_error(where, &task->completion, code);
	return task->completion;
}

struct wharf_queue_completion
task_check_number(const char *where, const struct task *task, uint64_t number)
{
	stage_check_equal(where, "the length", task_check(where, task, 0).length, sizeof(number));
	stage_check_equal(where, "the entry", task->number, number);
	return task->completion;
}

uint64_t
task_claim(const char *where, struct wharf_queue *queue, uint64_t number)
{
	return task_check_number(where, POST_GET(queue, .flags = WHARF_QUEUE_CLAIM), number).claim;
}

/* The owner's answers come in order, so whatever it had to say comes before the answer to this. */
static void
settle(struct wharf_queue *queue)
{
	info_of(queue);
	info_of(queue);
	while (collect(handle_of(queue)->client) > 0)
		continue;
}

void
task_check_waits(const char *where, const struct task *task)
{
	settle(task->request.queue);
	if (task->done)
		check_fail(where, "it has ended: %s",
			   wharf_queue_completion_describe(&task->completion));
}

void
task_check_event(const char *where, struct wharf_queue *queue, enum wharf_queue_op event, int code)
{
	struct handle *handle = handle_of(queue);
	const struct wharf_queue_completion *next;

	for (const uint64_t deadline = now_us() + PATIENCE_US;
	     handle->events_seen == handle->events_filed;)
		await(where, "the event", deadline);
	next = &handle->events[handle->events_seen++ % MAX_EVENTS];
	stage_check_equal(where, "the event", next->op, event);
	check_error(where, next, code);
}

void
task_check_no_event(const char *where, struct wharf_queue *queue)
{
	const struct handle *handle = handle_of(queue);

	settle(queue);
	stage_check_equal(where, "the number of events", handle->events_filed - handle->events_seen,
			  0);
}
