/*
 * Two loops of one device on two cores, against one of them alone.
 *
 * Each sends tagged messages to itself, so that two cores are enough. Each round prints two lines
 * of JSON: one loop, on each core in turn, and then both together.
 */
#include <pthread.h>
#include <stdio.h>
#include <string.h>

#include <wharf/dpdk.h>

#include "must.h"
#include "own_traffic.h"
#include "pin.h"

struct worker {
	const char *cpu;
	struct own_traffic *traffic;
	pthread_t thread;
	double rate;
};

static double seconds;
static pthread_barrier_t together;

static void *
work(void *argument)
{
	struct worker *worker = argument;

	pin(worker->cpu);
	/* The other must be at work for the whole of the time that counts. */
	pthread_barrier_wait(&together);
	own_traffic_rate(worker->traffic, seconds / 5);
	worker->rate = own_traffic_rate(worker->traffic, seconds);
	own_traffic_rate(worker->traffic, seconds / 5);
	return NULL;
}

static double
rate_of(struct worker *workers, unsigned int count)
{
	double rate = 0;

	pthread_barrier_init(&together, NULL, count);
	for (unsigned int i = 0; i < count; i++)
		if (pthread_create(&workers[i].thread, NULL, work, &workers[i]) != 0)
			errx(EXIT_FAILURE, "a thread did not start: raise the limit on them");
	for (unsigned int i = 0; i < count; i++) {
		pthread_join(workers[i].thread, NULL);
		rate += workers[i].rate;
	}
	pthread_barrier_destroy(&together);
	return rate;
}

static struct wharf_device *
open_device(const char *spec)
{
	struct wharf_device *device;
	uint16_t ports[2];
	char ring[64];

	if (strcmp(spec, "ring") == 0) {
		must(wharf_ring_pair_create(2, ports));
		snprintf(ring, sizeof(ring), "ethdev,port=%u,ip=198.18.0.1,queues=2", ports[0]);
		spec = ring;
	}
	must(wharf_device_open(spec, NULL, &device));
	return device;
}

int
main(int argc, char **argv)
{
	/* A loop stands still while the other is measured alone. */
	const struct wharf_loop_options options = {.size = sizeof(options),
						   .listen = ":0",
						   .flags = WHARF_LOOP_MANUAL,
						   .peer_timeout_us = WHARF_FOREVER};
	struct wharf_device *device;
	struct worker workers[2];

	seconds = argc == 6 ? strtod(argv[3], NULL) : 0;
	if (!(seconds > 0))
		errx(2, "usage: two_loops DEVICE|ring ROUNDS SECONDS CPU OTHER-CPU");
	device = open_device(argv[1]);
	for (unsigned int i = 0; i < 2; i++) {
		struct wharf_loop *loop;

		must(wharf_loop_open(device, &options, &loop));
		workers[i].cpu = argv[4 + i];
		workers[i].traffic = own_traffic_open(loop, WHARF_TAGGED);
		own_traffic_fill(workers[i].traffic);
	}
	for (long round = strtol(argv[2], NULL, 10); round > 0; round--) {
		printf("{\"by\":\"one loop\",\"ops_per_s\":%.0f}\n",
		       rate_of(&workers[round % 2], 1));
		printf("{\"by\":\"Wharf\",\"ops_per_s\":%.0f}\n", rate_of(workers, 2));
	}
	must(wharf_device_close(device));
	free(workers[0].traffic);
	free(workers[1].traffic);
	return EXIT_SUCCESS;
}
