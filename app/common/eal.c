#include "eal.h"

#include <errno.h>
#include <getopt.h>
#include <sched.h>

#include <rte_eal.h>
#include <rte_errno.h>
#include <rte_lcore.h>
#include <rte_log.h>

#include "base/quantity.h"
#include "config/fields.h"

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

int
eal_start_private(const struct config *config, struct fault *fault)
{
	struct mistake mistake = {0};
	uint64_t memory_bytes = 0;
	char text[32];

	if (config->eal == NULL)
		return 0;
	/* The device will not be the one to start it. It still refuses a size that is wrong. */
	if (config->dev != NULL && wf_fields_value(config->dev, "memory", text, sizeof(text)))
		wf_scan_size(text, INT64_MAX, &memory_bytes);
	wf_config_start_eal(config, memory_bytes, &mistake);
	return fault_from_mistake(fault, &mistake);
}
