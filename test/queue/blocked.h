/* A call that blocks, made by a thread of its own so that the test can go on. */
#ifndef TEST_QUEUE_BLOCKED_H
#define TEST_QUEUE_BLOCKED_H

#include <pthread.h>

#include "stage.h"

/* Waits for the call to return, which it must with -code. */
#define RETURNS(blocked, code) blocked_check(HERE, blocked, code)

struct blocked {
	int (*call)(struct blocked *blocked);
	struct wharf_queue_client *client;
	const char *name;
	struct wharf_queue *queue;
	uint64_t number;
	struct wharf_queue_completion completion;

	pthread_t thread;
	int result;
	atomic_bool returned;
};

struct blocked *blocked_start(struct blocked what);
struct blocked *blocked_put(struct wharf_queue *queue, uint64_t number);
/* Each of these leaves what it gets in `number`, `queue` or `completion`. */
struct blocked *blocked_get(struct wharf_queue *queue);
struct blocked *blocked_attach(struct wharf_queue_client *through, const char *name);
struct blocked *blocked_wait(struct wharf_queue_client *through);

void blocked_check(const char *where, struct blocked *blocked, int code);

#endif
