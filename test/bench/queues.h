/* The jobs that queues.sh runs, and what they share. Whatever fails ends the program. */
#ifndef BENCH_QUEUES_H
#define BENCH_QUEUES_H

#include <wharf/wharf.h>

#include "must.h"

/* 1 MiB entries and 1 MiB reads both go through this many buffers at each end. */
#define LARGE_BYTES   (1u << 20)
#define LARGE_BUFFERS 16
#define LARGE_WINDOW  4

struct arguments {
	struct wharf_device *device;
	const char *address; /* The server's. */
	double amount;	     /* Seconds, or how many. */
};

/* Operations that are timed together. */
struct batch {
	struct wharf_loop *loop;
	unsigned int count;
	size_t size;
	void (*run)(void *context);
	/* Optional, and not timed. */
	void (*before)(void *context);
	void (*after)(void *context);
	void *context;
};

struct wharf_loop *open_loop(const struct arguments *arguments, const char *listen, uint32_t flags);
struct wharf_queue_client *open_client(const struct arguments *arguments, struct wharf_loop *loop,
				       uint32_t depth);
struct wharf_queue_info describe_queue(struct wharf_queue *queue);

/* Memory whose pages have been touched. */
char *make_buffers(size_t bytes);

/* Repeats a batch for so long after a warm-up, and prints a line of JSON with wharf-perf's keys. */
void time_batches(const struct batch *batch, double seconds);

/* queues_load.c */
void stream_kept(const struct arguments *arguments);
void stream_deep(const struct arguments *arguments);
void stream_overwritten(const struct arguments *arguments);
void enqueue_blocking(const struct arguments *arguments);
void dequeue_blocking(const struct arguments *arguments);
void enqueue_large(const struct arguments *arguments);
void dequeue_large(const struct arguments *arguments);

/* queues_read.c */
void lend_large(const struct arguments *arguments);
void read_large(const struct arguments *arguments);

/* queues_crowd.c */
void create_queues(const struct arguments *arguments);
void wait_in_crowd(const struct arguments *arguments);

#endif
