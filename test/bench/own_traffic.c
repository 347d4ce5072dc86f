#include "own_traffic.h"

#include <string.h>

#include <rte_common.h>
#include <rte_cycles.h>

#include "must.h"

#define MESSAGE_BYTES	64
#define WINDOW		256
#define RECEIVES	(2 * WINDOW)
#define TURNS_PER_CLOCK 256

struct own_traffic {
	struct wharf_cq *cq;
	struct wharf_endpoint *endpoint;
	struct wharf_request sends[WINDOW];
	struct wharf_request receives[RECEIVES];
	struct wharf_completion completions[WINDOW + RECEIVES];
	char out[MESSAGE_BYTES] __rte_cache_aligned;
	char in[MESSAGE_BYTES] __rte_cache_aligned;
};

static void
post(struct own_traffic *traffic, const struct wharf_request *requests, int count)
{
	if (count > 0 && must(wharf_post(traffic->endpoint, requests, count)) != count)
		errx(EXIT_FAILURE, "the endpoint's queue is too short");
}

/* Posts a send for each message that has arrived, and a receive in its place. */
static int
turn(struct own_traffic *traffic)
{
	int count = must(
		wharf_cq_poll(traffic->cq, traffic->completions, RTE_DIM(traffic->completions)));
	int arrived = 0;

	for (int i = 0; i < count; i++) {
		if (traffic->completions[i].status != WHARF_STATUS_OK)
			errx(EXIT_FAILURE, "%s",
			     wharf_completion_describe(&traffic->completions[i]));
		arrived += traffic->completions[i].op == WHARF_OP_RECEIVE;
	}
	post(traffic, traffic->sends, arrived);
	post(traffic, traffic->receives, arrived);
	return arrived;
}

double
own_traffic_rate(struct own_traffic *traffic, double seconds)
{
	uint64_t start = rte_rdtsc();
	uint64_t messages = 0;
	double elapsed;

	do {
		for (unsigned int i = 0; i < TURNS_PER_CLOCK; i++)
			messages += turn(traffic);
		elapsed = (double)(rte_rdtsc() - start) / (double)rte_get_tsc_hz();
	} while (elapsed < seconds);
	return (double)messages / elapsed;
}

struct own_traffic *
own_traffic_open(struct wharf_loop *loop, uint32_t flags)
{
	/* Sends complete a little after their messages arrive, so more than WINDOW are out. */
	struct wharf_endpoint_options options = {.size = sizeof(options), .send_depth = 8 * WINDOW};
	struct own_traffic *traffic = aligned_alloc(RTE_CACHE_LINE_SIZE, sizeof(*traffic));
	struct wharf_address self;
	wharf_peer_t peer;

	if (traffic == NULL)
		errx(EXIT_FAILURE, "no memory for the requests: free some");
	memset(traffic, 0, sizeof(*traffic));
	must(wharf_cq_open(loop, NULL, &traffic->cq));
	must(wharf_endpoint_open(loop, traffic->cq, &options, &traffic->endpoint));
	self = wharf_endpoint_address(traffic->endpoint);
	must(wharf_peer_insert_address(loop, &self, NULL, &peer));
	for (unsigned int i = 0; i < WINDOW; i++)
		traffic->sends[i] = (struct wharf_request){.op = WHARF_OP_SEND,
							   .flags = flags,
							   .peer = peer,
							   .buffer = traffic->out,
							   .length = MESSAGE_BYTES};
	for (unsigned int i = 0; i < RECEIVES; i++)
		traffic->receives[i] = (struct wharf_request){.op = WHARF_OP_RECEIVE,
							      .flags = flags,
							      .buffer = traffic->in,
							      .length = MESSAGE_BYTES};
	post(traffic, traffic->receives, RECEIVES);
	post(traffic, traffic->sends, 1);
	return traffic;
}

void
own_traffic_fill(struct own_traffic *traffic)
{
	post(traffic, traffic->sends, WINDOW - 1);
}
