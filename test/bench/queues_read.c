/*
 * The baseline for large entries: reads in the same batches, with the same window, through as many
 * buffers. The reader sends one message to ask for the region, and another when it has finished.
 */
#include <err.h>
#include <stdio.h>
#include <stdlib.h>

#include "queues.h"

#define ALL_BYTES ((size_t)LARGE_BUFFERS * LARGE_BYTES)

struct end {
	struct wharf_loop *loop;
	struct wharf_cq *cq;
	struct wharf_endpoint *endpoint;
	wharf_peer_t peer;
	struct wharf_remote remote;
	char *buffers;
};

static struct end
open_end(const struct arguments *arguments, const char *listen)
{
	/* It spins, as the queue's client does. */
	struct end end = {.loop = open_loop(arguments, listen, WHARF_LOOP_MANUAL | WHARF_LOOP_SPIN),
			  .buffers = make_buffers(ALL_BYTES)};

	must(wharf_cq_open(end.loop, NULL, &end.cq));
	must(wharf_endpoint_open(end.loop, end.cq, NULL, &end.endpoint));
	return end;
}

/* Waits for one request to end, and returns its peer. */
static wharf_peer_t
await(const struct end *end, uint64_t timeout_us)
{
	struct wharf_completion completion;

	must(wharf_cq_wait(end->cq, &completion, 1, timeout_us));
	if (completion.status != WHARF_STATUS_OK)
		errx(EXIT_FAILURE, "%s", wharf_completion_describe(&completion));
	return completion.peer;
}

void
lend_large(const struct arguments *arguments)
{
	const uint64_t patience_us = (uint64_t)(arguments->amount * 1e6);
	struct end end = open_end(arguments, arguments->address);
	struct wharf_region *region;

	must(wharf_region_register(arguments->device, end.buffers, ALL_BYTES, WHARF_ACCESS_READ,
				   NULL, &region));
	end.remote = wharf_region_remote(region);
	printf("listening on port %u\n", wharf_endpoint_address(end.endpoint).port);
	fflush(stdout);

	must(wharf_receive(end.endpoint, NULL, 0, NULL));
	end.peer = await(&end, patience_us);
	must(wharf_send(end.endpoint, end.peer, &end.remote, sizeof(end.remote), NULL));
	must(wharf_receive(end.endpoint, NULL, 0, NULL));
	await(&end, patience_us);
	await(&end, patience_us);
	must(wharf_region_deregister(region));
	free(end.buffers);
}

static void
read_all(void *context)
{
	const struct end *end = context;
	struct wharf_remote remote = end->remote;

	for (size_t i = 0; i < LARGE_BUFFERS + LARGE_WINDOW; i++) {
		if (i >= LARGE_WINDOW)
			await(end, WHARF_FOREVER);
		if (i < LARGE_BUFFERS)
			must(wharf_read(end->endpoint, end->peer, end->buffers + i * LARGE_BYTES,
					LARGE_BYTES, remote, NULL));
		remote.offset += LARGE_BYTES;
	}
}

void
read_large(const struct arguments *arguments)
{
	struct end end = open_end(arguments, NULL);
	const struct batch batch = {.loop = end.loop,
				    .count = LARGE_BUFFERS,
				    .size = LARGE_BYTES,
				    .run = read_all,
				    .context = &end};

	must(wharf_peer_insert(end.loop, arguments->address, NULL, &end.peer));
	must(wharf_receive(end.endpoint, &end.remote, sizeof(end.remote), NULL));
	must(wharf_send(end.endpoint, end.peer, NULL, 0, NULL));
	await(&end, WHARF_FOREVER);
	await(&end, WHARF_FOREVER);

	time_batches(&batch, arguments->amount);

	must(wharf_send(end.endpoint, end.peer, NULL, 0, NULL));
	await(&end, WHARF_FOREVER);
	free(end.buffers);
}
