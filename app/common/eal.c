#include "eal.h"

#include <errno.h>
#include <getopt.h>
#include <sched.h>

#include <rte_eal.h>
#include <rte_errno.h>
#include <rte_lcore.h>
#include <rte_log.h>

static void
unpin(void)
{
	cpu_set_t all;
	unsigned int lcore;

	CPU_ZERO(&all);
	for (lcore = 0; lcore < RTE_MAX_LCORE; lcore++) {
		if (rte_lcore_is_enabled(lcore)) {
			rte_cpuset_t cpus = rte_lcore_cpuset(lcore);

			CPU_OR(&all, &all, &cpus);
		}
	}
	sched_setaffinity(0, sizeof(all), &all);
}

int
eal_start(int argc, char **argv, struct fault *fault)
{
	optind = 0; /* EAL uses getopt too, in another mode. */
	rte_openlog_stream(stderr);
	if (rte_eal_init(argc, argv) < 0)
		return fault_set(
			fault, rte_errno == EINVAL ? EXIT_USAGE : EXIT_FAILURE,
			"EAL did not start (%s): correct the options before --, or give none",
			rte_strerror(rte_errno));
	unpin();
	return 0;
}
