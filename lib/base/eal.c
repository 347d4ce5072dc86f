/* Using the program's EAL, or starting one that it will not notice. */
#include <inttypes.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <rte_eal.h>
#include <rte_errno.h>
#include <rte_lcore.h>

#include <wharf/dpdk.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/thread.h"

#define DEFAULT_MEMORY_BYTES (UINT64_C(256) << 20)
#define LEAST_MEMORY_BYTES   (UINT64_C(16) << 20)
#define MOST_MEMORY_BYTES    (UINT64_C(64) << 30)

uint64_t wf_clock_scale;

struct start {
	uint64_t memory_bytes;
	int error;
};

/* One lcore on every CPU that the caller may use, so that EAL starts no worker. */
static void
format_lcores(char *text, size_t size)
{
	cpu_set_t cpus;
	size_t used = snprintf(text, size, "--lcores=0@(");

	CPU_ZERO(&cpus);
	sched_getaffinity(0, sizeof(cpus), &cpus);
	for (int cpu = 0; cpu < CPU_SETSIZE; cpu++) {
		if (CPU_ISSET(cpu, &cpus))
			used += snprintf(text + used, size - used, "%d,", cpu);
	}
	text[used - 1] = ')';
}

/* Not secure_getenv(), which would hide it from a program that setcap has given privileges. */
static bool
wants_log(void)
{
	const char *setting = getenv("WHARF_EAL_LOG");

	return setting != NULL && strcmp(setting, "1") == 0;
}

/* On a thread of its own, because EAL makes the thread that starts it an lcore. */
static void *
start_private(void *argument)
{
	struct start *start = argument;
	char lcores[CPU_SETSIZE * sizeof("1023,") + sizeof("--lcores=0@()")];
	char memory[32];
	char fixed[][24] = {"wharf", "--no-huge", "--no-pci", "--no-shconf", "--no-telemetry"};
	char quiet[] = "--log-level=*:emergency";
	char *arguments[RTE_DIM(fixed) + 4] = {0};
	int count = 0;

	format_lcores(lcores, sizeof(lcores));
	(void)snprintf(memory, sizeof(memory), "-m%" PRIu64, start->memory_bytes >> 20);
	for (; count < (int)RTE_DIM(fixed); count++)
		arguments[count] = fixed[count];
	if (!wants_log())
		arguments[count++] = quiet;
	arguments[count++] = lcores;
	arguments[count++] = memory;
	if (rte_eal_init(count, arguments) < 0)
		start->error = rte_errno != 0 ? rte_errno : EIO;
	return NULL;
}

static int
start_once(uint64_t memory_bytes)
{
	static struct start start;

	if (start.error == 0 && rte_lcore_count() == 0) {
		const int saved[] = {optind, opterr, optopt};
		char *saved_argument = optarg;
		pthread_t thread;
		int error;

		start.memory_bytes = memory_bytes;
		error = wf_thread_start(&thread, "wharf-eal", ANY_CPU, start_private, &start);
		if (error < 0)
			return error;
		pthread_join(thread, NULL);
		optind = saved[0];
		opterr = saved[1];
		optopt = saved[2];
		optarg = saved_argument;
	}
	if (start.error != 0)
		return wf_fail(EIO,
			       "DPDK's EAL did not start (%s): set WHARF_EAL_LOG=1, to see its log",
			       rte_strerror(start.error));
	if (rte_get_tsc_hz() == 0)
		return wf_fail(
			EIO,
			"the program's rte_eal_init() failed, and DPDK allows no second try: mend what its log says");
	if (wf_clock_scale == 0)
		wf_clock_scale = (SECOND << 32) / rte_get_tsc_hz();
	return 0;
}

int
wharf_eal_start(uint64_t memory_bytes)
{
	static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
	int error;

	WF_REFUSE_CHILD();
	if (memory_bytes == 0)
		memory_bytes = DEFAULT_MEMORY_BYTES;
	if (memory_bytes < LEAST_MEMORY_BYTES || memory_bytes > MOST_MEMORY_BYTES)
		return wf_fail(EINVAL,
			       "EAL's memory must be from 16M to 64G, not %" PRIu64 " bytes",
			       memory_bytes);
	wf_watch_fork();
	pthread_mutex_lock(&mutex);
	error = start_once(memory_bytes);
	pthread_mutex_unlock(&mutex);
	return error;
}
