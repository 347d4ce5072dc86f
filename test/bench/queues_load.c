/*
 * One client's load on one queue. To time enqueues or dequeues alone, it fills the queue and drains
 * it in turn. In the end the owner's counts must be the client's.
 */
#include <err.h>
#include <stdlib.h>

#include <rte_common.h>

#include "queues.h"

#define NAME	    "active"
#define SMALL_BYTES 64
/* Redis's, and a client's default depth. */
#define WINDOW	   256
#define WINDOW_MAX 1024
/* Enough that the window's filling and emptying are lost in it. */
#define STREAM_BATCH   32768
#define BLOCKING_BATCH 256

struct load {
	struct wharf_queue_options options;
	size_t size;
	unsigned int batch;
	unsigned int window; /* 0 for blocking calls. */
	unsigned int buffer_count;

	struct wharf_queue_client *client;
	struct wharf_queue *queue;
	char *buffers;
	uint64_t enqueued;
	uint64_t dequeued;
};

static const struct load stream = {
	.size = SMALL_BYTES, .batch = STREAM_BATCH, .window = WINDOW, .buffer_count = 1};
static const struct load blocking = {
	.size = SMALL_BYTES, .batch = BLOCKING_BATCH, .buffer_count = 1};
static const struct load large = {.size = LARGE_BYTES,
				  .batch = LARGE_BUFFERS,
				  .window = LARGE_WINDOW,
				  .buffer_count = LARGE_BUFFERS};

static unsigned int
take(const struct load *load)
{
	struct wharf_queue_completion completions[WINDOW_MAX];
	int count = must(wharf_queue_client_poll(load->client, completions, WINDOW_MAX));

	for (int i = 0; i < count; i++) {
		if (completions[i].error != 0 || completions[i].length != load->size)
			errx(EXIT_FAILURE, "%s", wharf_queue_completion_describe(&completions[i]));
	}
	return count;
}

/* No request waits: there is always room, or an entry. */
static void
keep_window_full(const struct load *load, enum wharf_queue_op op)
{
	struct wharf_queue_request requests[WINDOW_MAX];
	unsigned int posted = 0;

	for (unsigned int i = 0; i < load->window; i++)
		requests[i] = (struct wharf_queue_request){.op = op,
							   .queue = load->queue,
							   .buffer = load->buffers,
							   .length = load->size};
	for (unsigned int ended = 0; ended < load->batch; ended += take(load)) {
		unsigned int room = RTE_MIN(ended + load->window, load->batch) - posted;

		for (unsigned int i = 0; load->buffer_count > 1 && i < room; i++)
			requests[i].buffer =
				load->buffers + (posted + i) % load->buffer_count * load->size;
		if (room != 0)
			posted += must(wharf_queue_client_post(load->client, requests, room));
	}
}

static void
fill(void *context)
{
	struct load *load = context;

	if (load->window != 0)
		keep_window_full(load, WHARF_QUEUE_OP_ENQUEUE);
	for (unsigned int i = 0; load->window == 0 && i < load->batch; i++)
		must(wharf_queue_enqueue(load->queue, load->buffers, load->size, WHARF_FOREVER));
	load->enqueued += load->batch;
}

static void
drain(void *context)
{
	struct load *load = context;
	size_t length;

	if (load->window != 0)
		keep_window_full(load, WHARF_QUEUE_OP_DEQUEUE);
	for (unsigned int i = 0; load->window == 0 && i < load->batch; i++)
		must(wharf_queue_dequeue(load->queue, load->buffers, load->size, &length, NULL,
					 WHARF_FOREVER));
	load->dequeued += load->batch;
}

static void
run(const struct arguments *arguments, struct load load, struct batch batch)
{
	struct wharf_queue_info info;

	/* As wharf-perf's is. */
	batch.loop = open_loop(arguments, NULL, WHARF_LOOP_MANUAL);
	batch.count = load.batch;
	batch.size = load.size;
	batch.context = &load;
	load.options.size = sizeof(load.options);
	load.buffers = make_buffers(load.buffer_count * load.size);
	load.client = open_client(arguments, batch.loop, 0);
	must(wharf_queue_create(load.client, NAME, &load.options));
	must(wharf_queue_attach(load.client, NAME, NULL, &load.queue));

	time_batches(&batch, arguments->amount);

	info = describe_queue(load.queue);
	if (info.enqueued != load.enqueued || info.dequeued != load.dequeued ||
	    info.entries + info.overwritten != load.enqueued - load.dequeued)
		errx(EXIT_FAILURE, "the owner's counts are not the client's");
	must(wharf_queue_destroy(load.queue));
	must(wharf_queue_client_close(load.client));
	free(load.buffers);
}

static void
keep_all(const struct arguments *arguments, unsigned int window)
{
	struct load load = stream;

	load.options.depth = UINT32_MAX;
	load.window = window;
	run(arguments, load, (struct batch){.run = fill});
}

void
stream_kept(const struct arguments *arguments)
{
	keep_all(arguments, WINDOW);
}

void
stream_deep(const struct arguments *arguments)
{
	keep_all(arguments, WINDOW_MAX);
}

void
stream_overwritten(const struct arguments *arguments)
{
	struct load load = stream;

	load.options.mode = WHARF_QUEUE_MODE_OVERWRITE;
	run(arguments, load, (struct batch){.run = fill});
}

void
enqueue_blocking(const struct arguments *arguments)
{
	run(arguments, blocking, (struct batch){.run = fill, .after = drain});
}

void
dequeue_blocking(const struct arguments *arguments)
{
	run(arguments, blocking, (struct batch){.before = fill, .run = drain});
}

void
enqueue_large(const struct arguments *arguments)
{
	run(arguments, large, (struct batch){.run = fill, .after = drain});
}

void
dequeue_large(const struct arguments *arguments)
{
	run(arguments, large, (struct batch){.before = fill, .run = drain});
}
