/*
 * What the rings between a program and an lcore cost, measured with two cores.
 *
 * One loop sends 64-byte messages to itself. Inline, one core does everything.
 * With an lcore the loop's work is the same, on the second core, and each request
 * and completion crosses a ring. It prints one line of JSON.
 */
#include <err.h>
#include <stdio.h>
#include <stdlib.h>

#include <rte_common.h>
#include <rte_cycles.h>

#include <wharf/dpdk.h>
#include <wharf/wharf.h>

#define MESSAGE_BYTES	64
#define WINDOW		256
#define RECEIVES	(2 * WINDOW)
#define TURNS_PER_CLOCK 256

struct bench {
	struct wharf_cq *cq;
	struct wharf_endpoint *endpoint;
	struct wharf_request sends[WINDOW];
	struct wharf_request receives[RECEIVES];
	struct wharf_completion completions[WINDOW + RECEIVES];
	char out[MESSAGE_BYTES] __rte_cache_aligned;
	char in[MESSAGE_BYTES] __rte_cache_aligned;
};

static int
must(int result)
{
	if (result < 0)
		errx(EXIT_FAILURE, "%s", wharf_error());
	return result;
}

static void
post(struct bench *bench, const struct wharf_request *requests, int count)
{
	if (count > 0 && must(wharf_post(bench->endpoint, requests, count)) != count)
		errx(EXIT_FAILURE, "the endpoint's queue is too short");
}

/* Posts a send for each message that has arrived, and a receive in its place. */
static int
turn(struct bench *bench)
{
	int count = must(wharf_cq_poll(bench->cq, bench->completions, RTE_DIM(bench->completions)));
	int arrived = 0;

	for (int i = 0; i < count; i++) {
		if (bench->completions[i].status != WHARF_STATUS_OK)
			errx(EXIT_FAILURE, "%s", wharf_completion_describe(&bench->completions[i]));
		arrived += bench->completions[i].op == WHARF_OP_RECEIVE;
	}
	post(bench, bench->sends, arrived);
	post(bench, bench->receives, arrived);
	return arrived;
}

static double
messages_per_second(struct bench *bench, double seconds)
{
	uint64_t start = rte_rdtsc();
	uint64_t messages = 0;
	double elapsed;

	do {
		for (unsigned int i = 0; i < TURNS_PER_CLOCK; i++)
			messages += turn(bench);
		elapsed = (double)(rte_rdtsc() - start) / (double)rte_get_tsc_hz();
	} while (elapsed < seconds);
	return (double)messages / elapsed;
}

static void
open_endpoint(struct bench *bench, struct wharf_loop *loop)
{
	/* Sends complete a little after their messages arrive, so more than WINDOW are out. */
	struct wharf_endpoint_options options = {.size = sizeof(options), .send_depth = 8 * WINDOW};
	struct wharf_address self;
	wharf_peer_t peer;

	must(wharf_cq_open(loop, NULL, &bench->cq));
	must(wharf_endpoint_open(loop, bench->cq, &options, &bench->endpoint));
	self = wharf_endpoint_address(bench->endpoint);
	must(wharf_peer_insert_address(loop, &self, NULL, &peer));
	for (unsigned int i = 0; i < WINDOW; i++)
		bench->sends[i] = (struct wharf_request){.op = WHARF_OP_SEND,
							 .peer = peer,
							 .buffer = bench->out,
							 .length = MESSAGE_BYTES};
	for (unsigned int i = 0; i < RECEIVES; i++)
		bench->receives[i] = (struct wharf_request){
			.op = WHARF_OP_RECEIVE, .buffer = bench->in, .length = MESSAGE_BYTES};
	post(bench, bench->receives, RECEIVES);
}

int
main(int argc, char **argv)
{
	static struct bench bench;
	struct wharf_loop_options options = {
		.size = sizeof(options), .listen = ":0", .flags = WHARF_LOOP_MANUAL};
	struct wharf_lcore *lcore = NULL;
	struct wharf_device *device;
	struct wharf_loop *loop;
	uint16_t ports[2];
	char spec[64];
	double seconds = argc > 1 ? strtod(argv[1], NULL) : 0;

	if (argc > 3 || !(seconds > 0))
		errx(2, "usage: ring_hop SECONDS [CPU-FOR-AN-LCORE]");
	must(wharf_ring_pair_create(1, ports));
	snprintf(spec, sizeof(spec), "ethdev,port=%u,ip=198.18.0.1", ports[0]);
	must(wharf_device_open(spec, NULL, &device));
	must(wharf_loop_open(device, &options, &loop));
	open_endpoint(&bench, loop);
	if (argc == 3) {
		struct wharf_lcore_options pinned = {.size = sizeof(pinned),
						     .flags = WHARF_LCORE_SPIN | WHARF_LCORE_PIN,
						     .core = strtoul(argv[2], NULL, 10)};

		must(wharf_lcore_start(&pinned, &lcore));
		must(wharf_loop_move(loop, lcore));
	}

	post(&bench, bench.sends, 1);
	messages_per_second(&bench, seconds / 10); /* Sets up the channel, and warms the caches. */
	printf("{\"lat_mean_us\":%.4f,", 1e6 / messages_per_second(&bench, seconds / 2));
	post(&bench, bench.sends, WINDOW - 1);
	printf("\"ops_per_s\":%.0f}\n", messages_per_second(&bench, seconds / 2));

	must(wharf_lcore_stop(lcore, NULL));
	must(wharf_device_close(device));
	return must(wharf_ring_pair_destroy(ports));
}
