/*
 * A task is a request that was posted to a queue, and its completion once that has come. As for
 * jobs, filing checks what holds for all of them. Only the test's own thread may use tasks.
 *
 * An entry whose contents matter only for their order is a number: eight bytes.
 */
#ifndef TEST_QUEUE_TASK_H
#define TEST_QUEUE_TASK_H

#include "stage.h"

/* Polls every client until the condition holds. */
#define UNTIL(condition) EVENTUALLY((tasks_collect(), (condition)))

/* The same while the owner is paused. It stops with the client's loop yet to see the last step. */
#define STEP_UNTIL(condition) EVENTUALLY((tasks_collect(), owner_step(), (condition)))

#define REQUEST(handle, operation, ...)                                                            \
	((struct wharf_queue_request){                                                             \
		.op = WHARF_QUEUE_OP_##operation, .queue = handle, __VA_ARGS__})

/* POST(queue, DEQUEUE, .buffer = buffer, .length = 8). It is the task. */
#define POST(...) task_post(REQUEST(__VA_ARGS__))
/* The same with the task's own `number` as the buffer. */
#define POST_PUT(handle, number, ...)                                                              \
	task_post_number(REQUEST(handle, ENQUEUE, __VA_ARGS__), number)
#define POST_GET(handle, ...) task_post_number(REQUEST(handle, DEQUEUE, __VA_ARGS__), 0)

/* For any of those. */
#define WAITING .timeout_us = WHARF_FOREVER

/* Each waits for the task, and is its completion. */
#define DONE(task)	  task_check(HERE, task, 0)
#define FAILS(task, code) task_check(HERE, task, code)
#define GOT(task, number) task_check_number(HERE, task, number)

/* Nothing that was posted before is still on its way, and the task has not ended. */
#define STILL_WAITS(task) task_check_waits(HERE, task)

/* None of these waits for room or for an entry. The last is the claim. */
#define PUT(handle, number)    DONE(POST_PUT(handle, number))
#define GETS(handle, number)   GOT(POST_GET(handle), number)
#define IS_EMPTY(handle)       FAILS(POST_GET(handle), EAGAIN)
#define IS_FULL(handle)	       FAILS(POST_PUT(handle, 0), EAGAIN)
#define CLAIMS(handle, number) task_claim(HERE, handle, number)

/* Waits for the handle's next event, which must be of that kind and have the error -code. */
#define HEARS(handle, event, code) task_check_event(HERE, handle, WHARF_QUEUE_OP_##event, code)
/* Nothing that was done before has caused an event. */
#define HEARS_NOTHING(handle) task_check_no_event(HERE, handle)

struct task {
	struct wharf_queue_request request;
	struct wharf_queue_completion completion;
	uint64_t number;
	bool done;
};

struct task *task_post(struct wharf_queue_request request);
struct task *task_post_number(struct wharf_queue_request request, uint64_t number);
void task_file(const struct wharf_queue_completion *completion);
/* Polls each client once. */
void tasks_collect(void);

struct wharf_queue_completion task_check(const char *where, const struct task *task, int code);
struct wharf_queue_completion task_check_number(const char *where, const struct task *task,
						uint64_t number);
uint64_t task_claim(const char *where, struct wharf_queue *queue, uint64_t number);
void task_check_waits(const char *where, const struct task *task);
void task_check_event(const char *where, struct wharf_queue *queue, enum wharf_queue_op event,
		      int code);
void task_check_no_event(const char *where, struct wharf_queue *queue);

#endif
