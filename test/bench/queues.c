/* What queues.sh needs beyond wharf-perf: clients of a real wharfd, and reads to compare with. */
#include "queues.h"

#include <err.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <rte_common.h>

#define WARM_UP_S 0.05

static const struct job {
	const char *name;
	void (*run)(const struct arguments *arguments);
	const char *help;
} jobs[] = {
	{"kept", stream_kept, "64 B enqueues for N seconds, to a queue that keeps them all"},
	{"deep", stream_deep, "The same, with 1,024 in flight rather than 256"},
	{"overwritten", stream_overwritten, "The same, to one that overwrites"},
	{"enqueue", enqueue_blocking, "Blocking 64 B enqueues, for N seconds"},
	{"dequeue", dequeue_blocking, "The same, of dequeues"},
	{"enqueue-large", enqueue_large, "1 MiB enqueues, for N seconds"},
	{"dequeue-large", dequeue_large, "The same, of dequeues"},
	{"read", read_large, "The same, of reads from `lend`"},
	{"lend", lend_large, "Listens, and serves one `read` for at most N seconds"},
	{"create", create_queues, "Creates N queues"},
	{"wait", wait_in_crowd, "N clients wait on as many of those, until standard input ends"},
};

struct wharf_loop *
open_loop(const struct arguments *arguments, const char *listen, uint32_t flags)
{
	const struct wharf_loop_options options = {
		.size = sizeof(options), .listen = listen, .flags = flags};
	struct wharf_loop *loop;

	must(wharf_loop_open(arguments->device, &options, &loop));
	return loop;
}

struct wharf_queue_client *
open_client(const struct arguments *arguments, struct wharf_loop *loop, uint32_t depth)
{
	const struct wharf_queue_client_options options = {.size = sizeof(options), .depth = depth};
	struct wharf_queue_client *client;

	must(wharf_queue_client_open(loop, arguments->address, &options, &client));
	return client;
}

struct wharf_queue_info
describe_queue(struct wharf_queue *queue)
{
	struct wharf_queue_info info = {.size = sizeof(info)};

	must(wharf_queue_query(queue, &info));
	return info;
}

char *
make_buffers(size_t bytes)
{
	char *buffers = aligned_alloc(RTE_CACHE_LINE_SIZE, bytes);

	if (buffers == NULL)
		err(EXIT_FAILURE, "buffers");
	return memset(buffers, 'x', bytes);
}

struct tally {
	uint64_t count;
	uint64_t packets; /* In both directions. */
	double seconds;
};

static double
now_s(const struct wharf_loop *loop)
{
	return (double)wharf_loop_now(loop) / 1e9;
}

static uint64_t
packets_so_far(struct wharf_loop *loop)
{
	struct wharf_loop_stats stats = {.size = sizeof(stats)};

	must(wharf_loop_read_stats(loop, &stats));
	return stats.packets_sent + stats.packets_received;
}

static struct tally
repeat(const struct batch *batch, double seconds)
{
	double end = now_s(batch->loop) + seconds;
	struct tally tally = {0};

	do {
		uint64_t packets;
		double start;

		if (batch->before != NULL)
			batch->before(batch->context);
		packets = packets_so_far(batch->loop);
		start = now_s(batch->loop);
		batch->run(batch->context);
		tally.seconds += now_s(batch->loop) - start;
		tally.packets += packets_so_far(batch->loop) - packets;
		tally.count += batch->count;
		if (batch->after != NULL)
			batch->after(batch->context);
	} while (now_s(batch->loop) < end);
	return tally;
}

void
time_batches(const struct batch *batch, double seconds)
{
	struct tally tally;
	double count;

	repeat(batch, RTE_MIN(WARM_UP_S, seconds));
	tally = repeat(batch, seconds);
	count = (double)tally.count;
	printf("{\"count\":%" PRIu64 ",\"ops_per_s\":%.1f,\"bytes_per_s\":%.0f,"
	       "\"lat_mean_us\":%.4f,\"packets_per_op\":%.4f}\n",
	       tally.count, count / tally.seconds, count * (double)batch->size / tally.seconds,
	       tally.seconds * 1e6 / count, (double)tally.packets / count);
}

int
main(int argc, char **argv)
{
	struct arguments arguments = {.amount = argc == 5 ? strtod(argv[4], NULL) : 0};

	for (size_t i = 0; i < RTE_DIM(jobs) && arguments.amount > 0; i++) {
		if (strcmp(argv[1], jobs[i].name) != 0)
			continue;
		arguments.address = argv[3];
		must(wharf_device_open(argv[2], NULL, &arguments.device));
		jobs[i].run(&arguments);
		return must(wharf_device_close(arguments.device));
	}
	fputs("usage: queues JOB DEVICE HOST:PORT N\n", stderr);
	for (size_t i = 0; i < RTE_DIM(jobs); i++)
		fprintf(stderr, "  %-14s %s\n", jobs[i].name, jobs[i].help);
	return 2;
}
