/* An owner's idle company: empty queues, and clients that wait on them, each on its own loop. */
#include <err.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#include "queues.h"

/*
 * The loops are manual, and each gets a turn this often. A thread for each, or the library's
 * background thread, would take far more of a core that the active client may need.
 */
#define SWEEP_MS 100
/* While they are being made. */
#define CLIENTS_PER_SWEEP 64

struct name {
	char text[32];
};

struct waiter {
	struct wharf_queue_client *client;
	struct wharf_queue *queue;
	char buffer[64];
};

static struct name
name_of(unsigned int index)
{
	struct name name;

	snprintf(name.text, sizeof(name.text), "idle-%u", index);
	return name;
}

void
create_queues(const struct arguments *arguments)
{
	struct wharf_queue_client *client =
		open_client(arguments, open_loop(arguments, NULL, 0), 0);

	for (unsigned int i = 0; i < (unsigned int)arguments->amount; i++)
		must(wharf_queue_create(client, name_of(i).text, NULL));
	must(wharf_queue_client_close(client));
}

static void
check_waiting(const struct waiter *waiter)
{
	if (describe_queue(waiter->queue).waiting_consumers != 1)
		errx(EXIT_FAILURE, "a dequeue is not waiting at the owner");
}

static void
begin_waiting(const struct arguments *arguments, unsigned int index, struct waiter *waiter)
{
	struct wharf_queue_request dequeue = {
		.op = WHARF_QUEUE_OP_DEQUEUE,
		.buffer = waiter->buffer,
		.length = sizeof(waiter->buffer),
		.timeout_us = WHARF_FOREVER,
	};

	waiter->client = open_client(arguments, open_loop(arguments, NULL, WHARF_LOOP_MANUAL), 0);
	must(wharf_queue_attach(waiter->client, name_of(index).text, NULL, &waiter->queue));
	dequeue.queue = waiter->queue;
	must(wharf_queue_client_post(waiter->client, &dequeue, 1));
	check_waiting(waiter);
}

static void
sweep(const struct waiter *waiters, unsigned int count)
{
	struct wharf_queue_completion completion;

	for (unsigned int i = 0; i < count; i++) {
		if (must(wharf_queue_client_poll(waiters[i].client, &completion, 1)) != 0)
			errx(EXIT_FAILURE, "a client stopped waiting: %s",
			     wharf_queue_completion_describe(&completion));
	}
}

/* Each loop has a few. */
static void
allow_many_descriptors(void)
{
	struct rlimit limit;

	getrlimit(RLIMIT_NOFILE, &limit);
	limit.rlim_cur = limit.rlim_max;
	setrlimit(RLIMIT_NOFILE, &limit);
}

void
wait_in_crowd(const struct arguments *arguments)
{
	unsigned int count = (unsigned int)arguments->amount;
	struct waiter *waiters = calloc(count, sizeof(*waiters));

	if (waiters == NULL)
		err(EXIT_FAILURE, "clients");
	allow_many_descriptors();
	for (unsigned int i = 0; i < count; i++) {
		begin_waiting(arguments, i, &waiters[i]);
		if (i % CLIENTS_PER_SWEEP == 0)
			sweep(waiters, i);
	}
	printf("%u are waiting\n", count);
	fflush(stdout);

	while (poll(&(struct pollfd){.fd = STDIN_FILENO, .events = POLLIN}, 1, SWEEP_MS) == 0)
		sweep(waiters, count);

	/* Or the owner had less of a crowd than was said. */
	for (unsigned int i = 0; i < count; i++) {
		check_waiting(&waiters[i]);
		must(wharf_queue_client_close(waiters[i].client));
		if (i % CLIENTS_PER_SWEEP == 0)
			sweep(waiters + i + 1, count - i - 1);
	}
	free(waiters);
}
