/*
 * What an idle process costs, on each driver and however its loop is run. Each case is a process
 * with a loop that has had a message from a peer. The peer is in the same process, and is run only
 * in the case that needs it to answer.
 */
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include <wharf/dpdk.h>
#include <wharf/wharf.h>

#include "must.h"

#define SECOND_US  1000000
#define SETTLE_US  (2 * SECOND_US)
#define MEASURE_US (2 * SECOND_US)

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))

enum mode {
	COMPUTING,
	BLOCKED,
	BLOCKED_MANUAL,
	ARMED,
	ON_LCORE,
	WATCHED,
};

static const char *const modes[] = {
	[COMPUTING] = "inline, never polled",
	[BLOCKED] = "inline, in wharf_cq_wait()",
	[BLOCKED_MANUAL] = "manual, in wharf_cq_wait()",
	[ARMED] = "inline, armed, in poll()",
	[ON_LCORE] = "lcore, in wharf_cq_wait()",
	[WATCHED] = "inline, and a watching peer",
};

static const char *const links[] = {"udp", "ring", "memif"};

struct end {
	struct wharf_loop *loop;
	struct wharf_cq *cq;
	struct wharf_endpoint *endpoint;
};

static struct end
open_end(const char *link, int index, uint32_t flags)
{
	const struct wharf_loop_options options = {
		.size = sizeof(options), .listen = ":0", .flags = flags};
	static uint16_t ports[2];
	struct wharf_device *device;
	char spec[128] = "udp";
	struct end end;

	if (strcmp(link, "ring") == 0) {
		if (index == 0)
			must(wharf_ring_pair_create(1, ports));
		snprintf(spec, sizeof(spec), "ethdev,port=%u,ip=198.18.0.%d/24", ports[index],
			 index + 1);
	} else if (strcmp(link, "memif") == 0) {
		snprintf(spec, sizeof(spec),
			 "ethdev,vdev=[net_memif%d,role=%s,socket=wharf-idle-%d],ip=198.18.0.%d/24",
			 index, index == 0 ? "server" : "client", getpid(), index + 1);
	}
	must(wharf_device_open(spec, NULL, &device));
	must(wharf_loop_open(device, &options, &end.loop));
	must(wharf_cq_open(end.loop, NULL, &end.cq));
	must(wharf_endpoint_open(end.loop, end.cq, NULL, &end.endpoint));
	return end;
}

static wharf_peer_t
greet(const struct end *from, const struct end *to)
{
	const struct wharf_address address = wharf_endpoint_address(to->endpoint);
	struct wharf_completion completion;
	wharf_peer_t peer;

	must(wharf_peer_insert_address(from->loop, &address, NULL, &peer));
	must(wharf_send(from->endpoint, peer, NULL, 0, NULL));
	while (must(wharf_cq_poll(from->cq, &completion, 1)) == 0)
		must(wharf_loop_poll(to->loop));
	if (completion.status != WHARF_STATUS_OK) {
		fprintf(stderr, "idle: the greeting failed\n");
		exit(EXIT_FAILURE);
	}
	/* Until the last acknowledgements have been exchanged. */
	for (int i = 0; i < 100; i++) {
		must(wharf_loop_poll(from->loop));
		must(wharf_loop_poll(to->loop));
		usleep(100);
	}
	return peer;
}

static void
stay_idle(const struct end *end, enum mode mode, unsigned int time_us)
{
	struct wharf_completion completion;

	if (mode == COMPUTING) {
		usleep(time_us);
	} else if (mode == ARMED) {
		must(wharf_cq_arm(end->cq, 0));
		poll(&(struct pollfd){.fd = must(wharf_cq_fd(end->cq)), .events = POLLIN}, 1,
		     (int)(time_us / 1000));
	} else {
		wharf_cq_wait(end->cq, &completion, 1, time_us);
	}
}

struct usage {
	double cpu_us;
	double wake_ups;
};

static struct usage
usage(void)
{
	struct rusage counts;
	struct timespec cpu;

	clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &cpu);
	getrusage(RUSAGE_SELF, &counts);
	return (struct usage){.cpu_us = (double)cpu.tv_sec * SECOND_US + (double)cpu.tv_nsec / 1000,
			      .wake_ups = (double)counts.ru_nvcsw};
}

static void
measure(const char *link, enum mode mode)
{
	const struct end end = open_end(link, 0, mode == BLOCKED_MANUAL ? WHARF_LOOP_MANUAL : 0);
	const struct end peer = open_end(link, 1, mode == WATCHED ? 0 : WHARF_LOOP_MANUAL);
	wharf_peer_t handle;
	struct wharf_lcore *lcore;
	struct usage before;
	struct usage after;

	if (mode == ON_LCORE) {
		must(wharf_lcore_start(NULL, &lcore));
		must(wharf_loop_move(end.loop, lcore));
	}
	handle = greet(&peer, &end);
	if (mode == WATCHED)
		must(wharf_peer_watch(peer.loop, handle));
	stay_idle(&end, mode, SETTLE_US);
	before = usage();
	stay_idle(&end, mode, MEASURE_US);
	after = usage();
	printf("%-6s %-28s %8.3f %12.1f\n", link, modes[mode],
	       100 * (after.cpu_us - before.cpu_us) / MEASURE_US,
	       (after.wake_ups - before.wake_ups) * SECOND_US / MEASURE_US);
}

/* One case at a time: a core that others keep awake makes a wake-up look cheaper. */
static int
run_cases(const char *link)
{
	for (size_t mode = 0; mode < COUNT(modes); mode++) {
		int status = EXIT_FAILURE;
		pid_t child;

		fflush(stdout);
		child = fork();
		if (child == 0) {
			measure(link, mode);
			fflush(stdout);
			_exit(EXIT_SUCCESS);
		}
		if (child < 0 || waitpid(child, &status, 0) < 0 || status != 0)
			return -1;
	}
	return 1;
}

int
main(int argc, char **argv)
{
	int result = 0;

	printf("%-6s %-28s %8s %12s\n", "link", "loop and program", "% core", "wake-ups/s");
	for (size_t i = 0; i < COUNT(links) && result >= 0 && argc <= 2; i++) {
		if (argc == 1 || strcmp(argv[1], links[i]) == 0)
			result = run_cases(links[i]);
	}
	if (result == 0)
		fprintf(stderr, "usage: idle [udp|ring|memif]\n");
	return result > 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
