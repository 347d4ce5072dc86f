/*
 * Whether regions and tags cost the same among very many as among a few.
 *
 * One inline loop talks to itself. Among many, each cost is taken twice: using only as many as
 * the few, which shows the work done, and using any at random, which adds the cache's misses.
 */
#include <err.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

#include <rte_common.h>
#include <rte_cycles.h>

#include <wharf/dpdk.h>
#include <wharf/wharf.h>

#include "must.h"

#define FEW	     10
#define MANY_REGIONS 1000000
#define MANY_TAGS    100000
#define BATCH	     8 /* Operations between two readings of the clock. */
#define SAMPLES	     10001

static struct wharf_device *device;
static struct wharf_loop *loop;
static struct wharf_cq *cq;
static struct wharf_endpoint *endpoint;
static wharf_peer_t self;
static wharf_peer_t source; /* What receives ask for. */
static struct wharf_region *regions[MANY_REGIONS];
static struct wharf_remote remotes[MANY_REGIONS];
static uint64_t word_out;
static uint64_t word_in;

static void
reap(int count)
{
	struct wharf_completion done[2 * BATCH];

	while (count > 0) {
		int got = must(wharf_cq_poll(cq, done, count));

		for (int i = 0; i < got; i++) {
			if (done[i].status != WHARF_STATUS_OK)
				errx(EXIT_FAILURE, "%s", wharf_completion_describe(&done[i]));
		}
		count -= got;
	}
}

/* Each acts on one region or tag, and returns how many completions will come of it. */
typedef int action(uint32_t index);

static int
add_region(uint32_t index)
{
	must(wharf_region_register(device, &word_in, sizeof(word_in), WHARF_ACCESS_WRITE, NULL,
				   &regions[index]));
	remotes[index] = wharf_region_remote(regions[index]);
	return 0;
}

static int
remove_region(uint32_t index)
{
	return must(wharf_region_deregister(regions[index]));
}

static int
write_region(uint32_t index)
{
	must(wharf_write(endpoint, self, &word_out, sizeof(word_out), remotes[index], NULL));
	return 1;
}

static int
post_receive(uint32_t tag)
{
	return must(
		wharf_receive_tagged(endpoint, source, &word_in, sizeof(word_in), tag, 0, NULL));
}

static int
send_to_hold(uint32_t tag)
{
	return 1 + must(wharf_send_tagged(endpoint, self, &word_out, sizeof(word_out), tag, NULL));
}

static int
send_to_match(uint32_t tag)
{
	return 1 + send_to_hold(tag);
}

static int
receive_held(uint32_t tag)
{
	return 1 + post_receive(tag);
}

static const struct row {
	const char *title;
	uint32_t many;
	bool directed;
	action *add;
	action *remove;
	action *timed; /* One of those two, or a third that leaves all as it was. */
} rows[] = {
	{"register a region", MANY_REGIONS, false, add_region, remove_region, add_region},
	{"write to a region", MANY_REGIONS, false, add_region, remove_region, write_region},
	{"remove a region", MANY_REGIONS, false, add_region, remove_region, remove_region},
	{"send to a posted tag", MANY_TAGS, false, post_receive, send_to_match, send_to_match},
	{"  with a source", MANY_TAGS, true, post_receive, send_to_match, send_to_match},
	{"receive a held tag", MANY_TAGS, false, send_to_hold, receive_held, receive_held},
	{"  with a source", MANY_TAGS, true, send_to_hold, receive_held, receive_held},
};

/* Returns the cycles that it took. */
static uint64_t
run(action *act, const uint32_t *indices, uint32_t count)
{
	uint64_t start = rte_rdtsc_precise();
	int completions = 0;

	for (uint32_t i = 0; i < count; i++)
		completions += act(indices[i]);
	reap(completions);
	return rte_rdtsc_precise() - start;
}

static void
run_each(action *act, uint32_t first, uint32_t end)
{
	for (uint32_t index = first; index < end; index++)
		run(act, &index, 1);
}

static int
by_value(const void *a, const void *b)
{
	return (*(const uint64_t *)a > *(const uint64_t *)b) -
	       (*(const uint64_t *)a < *(const uint64_t *)b);
}

/* The median cost, using the first `used`. What is put back is the newest: the last in a list. */
static double
cost_ns(const struct row *row, uint32_t used)
{
	static uint64_t cycles[SAMPLES];
	const size_t middle = SAMPLES / 2;
	uint32_t index = 0;

	for (unsigned int i = 0; i < SAMPLES; i++) {
		uint32_t indices[BATCH];

		/* A prime step scatters them, and repeats none until it has been to all. */
		for (unsigned int j = 0; j < BATCH; j++)
			indices[j] = index = (index + 618041) % used;
		if (row->timed == row->add)
			run(row->remove, indices, BATCH);
		cycles[i] = run(row->timed, indices, BATCH);
		if (row->timed == row->remove)
			run(row->add, indices, BATCH);
	}
	qsort(cycles, SAMPLES, sizeof(*cycles), by_value);
	return 1e9 * (double)cycles[middle] / (double)rte_get_tsc_hz() / BATCH;
}

static void
measure(const struct row *row)
{
	double few;
	double same;
	double any;

	source = row->directed ? self : WHARF_PEER_ANY;
	run_each(row->add, 0, FEW);
	few = cost_ns(row, FEW);
	run_each(row->add, FEW, row->many);
	same = cost_ns(row, FEW);
	any = cost_ns(row, row->many);
	run_each(row->remove, 0, row->many);
	printf("%-22s %8u %9.0f %9.0f %6.2f %9.0f %6.2f\n", row->title, row->many, few, same,
	       same / few, any, any / few);
}

int
main(void)
{
	struct wharf_loop_options listening = {
		.size = sizeof(listening), .listen = ":0", .flags = WHARF_LOOP_MANUAL};
	struct wharf_cq_options deep = {.size = sizeof(deep), .depth = 2 * MANY_TAGS};
	struct wharf_endpoint_options roomy = {.size = sizeof(roomy),
					       .receive_depth = 2 * MANY_TAGS,
					       .hold_bytes = WHARF_UNLIMITED,
					       .hold_messages = WHARF_UNLIMITED};
	struct wharf_address address;
	uint16_t ports[2];
	char spec[64];

	must(wharf_ring_pair_create(1, ports));
	snprintf(spec, sizeof(spec), "ethdev,port=%u,ip=198.18.0.1", ports[0]);
	must(wharf_device_open(spec, NULL, &device));
	must(wharf_loop_open(device, &listening, &loop));
	must(wharf_cq_open(loop, &deep, &cq));
	must(wharf_endpoint_open(loop, cq, &roomy, &endpoint));
	address = wharf_endpoint_address(endpoint);
	must(wharf_peer_insert_address(loop, &address, NULL, &self));

	printf("Median ns for one operation: among %d; among many, using %d; and using any.\n\n",
	       FEW, FEW);
	printf("%-22s %8s %9s %9s %6s %9s %6s\n", "", "many", "among few", "using few", "ratio",
	       "using any", "ratio");
	for (size_t i = 0; i < RTE_DIM(rows); i++)
		measure(&rows[i]);

	must(wharf_device_close(device));
	return must(wharf_ring_pair_destroy(ports));
}
