/*
 * What the rings between a program and an lcore cost, measured with two cores.
 *
 * One loop sends 64-byte messages to itself. Inline, one core does everything.
 * With an lcore the loop's work is the same, on the second core, and each request
 * and completion crosses a ring. It prints one line of JSON.
 */
#include <stdio.h>

#include <wharf/dpdk.h>

#include "must.h"
#include "own_traffic.h"

int
main(int argc, char **argv)
{
	struct wharf_loop_options options = {
		.size = sizeof(options), .listen = ":0", .flags = WHARF_LOOP_MANUAL};
	struct wharf_lcore *lcore = NULL;
	struct wharf_device *device;
	struct wharf_loop *loop;
	struct own_traffic *traffic;
	uint16_t ports[2];
	char spec[64];
	double seconds = argc > 1 ? strtod(argv[1], NULL) : 0;

	if (argc > 3 || !(seconds > 0))
		errx(2, "usage: ring_hop SECONDS [CPU-FOR-AN-LCORE]");
	must(wharf_ring_pair_create(1, ports));
	snprintf(spec, sizeof(spec), "ethdev,port=%u,ip=198.18.0.1", ports[0]);
	must(wharf_device_open(spec, NULL, &device));
	must(wharf_loop_open(device, &options, &loop));
	traffic = own_traffic_open(loop, 0);
	if (argc == 3) {
		struct wharf_lcore_options pinned = {.size = sizeof(pinned),
						     .flags = WHARF_LCORE_SPIN | WHARF_LCORE_PIN,
						     .core = strtoul(argv[2], NULL, 10)};

		must(wharf_lcore_start(&pinned, &lcore));
		must(wharf_loop_move(loop, lcore));
	}

	own_traffic_rate(traffic, seconds / 10); /* Sets up the channel, and warms the caches. */
	printf("{\"lat_mean_us\":%.4f,", 1e6 / own_traffic_rate(traffic, seconds / 2));
	own_traffic_fill(traffic);
	printf("\"ops_per_s\":%.0f}\n", own_traffic_rate(traffic, seconds / 2));

	must(wharf_lcore_stop(lcore, NULL));
	must(wharf_device_close(device));
	free(traffic);
	return must(wharf_ring_pair_destroy(ports));
}
