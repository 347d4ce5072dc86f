/* One host takes all that it can from a server whose memory is capped, and another is served. */
#include <stdio.h>

#include "memory_cap.h"
#include "scene.h"

#define HOST_CHANNELS 20
#define STATE_BYTES   (8 * MIB)
#define FLOWS	      200
#define BATCH	      1000

HOSTS_SUITE(greed);

static void
cap_memory(void *unused __rte_unused)
{
	memory_cap(4 * STATE_BYTES);
}

/* With no timeout, only a refusal can end a request. */
static struct side *
open_glutton(struct wharf_device *device, const char *ip)
{
	struct side *side = side_open(device, (struct side_options){
						      .loop.peer_timeout_us = WHARF_FOREVER,
						      .endpoint.receive_depth = 1,
					      });

	side->peer = peer_at(side, ip, WHARF_DEFAULT_PORT);
	return side;
}

static bool
is_refused(const struct job *job, enum wharf_status status)
{
	struct wharf_completion completion = job_wait(HERE, job);

	CHECK(completion.status == WHARF_STATUS_OK ||
		      (completion.status == status && completion.cause == WHARF_CAUSE_LIMIT),
	      "%s", wharf_completion_describe(&completion));
	return completion.status != WHARF_STATUS_OK;
}

static void
take_everything(void *argument)
{
	const char *ip = argument;
	struct wharf_device *device;
	struct side *side;
	bool refused = false;
	unsigned int count;

	OK(wharf_device_open("udp", NULL, &device));
	side = open_glutton(device, ip);
	for (count = 0; !is_refused(ASK(side_beside(side,
						    (struct wharf_endpoint_options){
							    .send_depth = 1,
				    .receive_depth = 1,
						    }),
					NOP),
				    WHARF_STATUS_DENIED);)
		count++;
	CHECK(count == FLOWS / 2, "it had %u flows", count);

	/* The server has no receive for a tagged message. */
	for (count = 0; !refused; count += BATCH) {
		struct job *jobs[BATCH];

		CHECK(count < 100 * BATCH, "it is never refused");
		for (size_t i = 0; i < BATCH; i++)
			jobs[i] = ASK(side, SEND, .flags = WHARF_TAGGED);
		for (size_t i = 0; i < BATCH; i++)
			refused |= is_refused(jobs[i], WHARF_STATUS_REMOTE_OPERATION);
	}

	for (count = 1; !is_refused(ASK(open_glutton(device, ip), NOP), WHARF_STATUS_DENIED);)
		count++;
	CHECK(count == HOST_CHANNELS, "it had %u channels", count);
	client = side;
}

static void
leave(void *unused __rte_unused)
{
	scene_close_client();
}

Test(greed, is_refused_and_leaves_another_host_its_share)
{
	const struct scene scene = {
		.server = {.loop = {.state_bytes = STATE_BYTES,
				    .max_flows = FLOWS,
				    .max_host_channels = HOST_CHANNELS},
			   .endpoint.hold_messages = WHARF_UNLIMITED},
	};
	struct wharf_loop_stats stats;
	struct process *glutton;
	struct process *process;
	char ip[64];

	hosts_route();
	process = process_fork(SERVER_HOST);
	glutton = process_fork(ROUTER_HOST);
	scene_start(process, scene);
	process_call(process, cap_memory, NULL, 0);
	snprintf(ip, sizeof(ip), "%s", party_ip(SERVER_HOST, IPV4, scene.server));
	CALL(glutton, take_everything, &ip);

	stats = server_stats(process);
	cr_assert(stats.state_bytes > STATE_BYTES / 3 && stats.state_bytes <= STATE_BYTES / 2);
	cr_assert(stats.channels == HOST_CHANNELS && stats.over_limit >= 3);
	check_traffic(MIB);
	process_call(glutton, leave, NULL, 0);
}
