/* Using the program's EAL, or starting one that it will not notice. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include <rte_eal.h>
#include <rte_errno.h>
#include <rte_lcore.h>

#include <wharf/dpdk.h>

#include "base/clock.h"
#include "base/eal.h"
#include "base/error.h"
#include "base/thread.h"

#define LEAST_MEMORY_BYTES (UINT64_C(16) << 20)
#define MOST_MEMORY_BYTES  (UINT64_C(64) << 30)

uint64_t wf_clock_scale;

/* There is one try. */
struct start {
	struct eal_line line;
	bool is_ours; /* The arguments are, so they are right. */
	int error;
	char reason[160];
};

/* On a thread of its own, because EAL makes the thread that starts it an lcore. */
static void *
start_private(void *argument)
{
	struct start *start = argument;
	struct eal_line *line = &start->line;
	int taken;

	if (!wf_eal_hush(!start->is_ours, line->is_quiet)) {
		start->error = ENOMEM;
		return NULL;
	}
	optind = 0;
	opterr = 0;
	taken = rte_eal_init(line->count, line->words);
	if (taken < 0)
		start->error = rte_errno != 0 ? rte_errno : EIO;
	wf_eal_unhush(start->reason, sizeof(start->reason));
	/* It moves words that it has no use for to the end. */
	if (taken >= 0 && taken + 1 < line->count) {
		start->error = EINVAL;
		(void)snprintf(start->reason, sizeof(start->reason), "\"%.60s\" is not an option",
			       line->words[taken + 1]);
	}
	return NULL;
}

static int
try_to_start(struct start *start)
{
	const int saved[] = {optind, opterr, optopt};
	char *saved_argument = optarg;
	pthread_t thread;
	int error = wf_thread_start(&thread, "wharf-eal", ANY_CPU, start_private, start);

	if (error < 0)
		return error;
	pthread_join(thread, NULL);
	optind = saved[0];
	opterr = saved[1];
	optopt = saved[2];
	optarg = saved_argument;
	return 0;
}

static int
fail_start(const struct start *start)
{
	const char *reason = *start->reason != '\0' ? start->reason : rte_strerror(start->error);

	if (start->is_ours)
		return wf_fail(EIO,
			       "DPDK's EAL did not start (%s): set WHARF_EAL_LOG=1, to see its log",
			       reason);
	return wf_fail(
		start->error == EINVAL ? EINVAL : EIO,
		"DPDK's EAL did not start with \"%.120s\" (%s): correct the arguments and run "
		"the program again, with WHARF_EAL_LOG=1 to see its log",
		start->line.given, reason);
}

static int
start_once(const char *arguments, bool is_ours)
{
	static struct start start;

	if (start.error == 0 && rte_lcore_count() == 0) {
		int error = wf_eal_line_make(&start.line, arguments);

		start.is_ours = is_ours;
		if (error == 0)
			error = try_to_start(&start);
		if (error < 0)
			return error;
	}
	if (start.error != 0)
		return fail_start(&start);
	if (rte_get_tsc_hz() == 0)
		return wf_fail(
			EIO,
			"the program's rte_eal_init() failed, and DPDK allows no second try: mend what its log says");
	/* EAL rounds the rate to 10 MHz. With this margin, no timeout is early by another clock. */
	if (wf_clock_scale == 0)
		wf_clock_scale = (SECOND << 32) / (rte_get_tsc_hz() + rte_get_tsc_hz() / 256);
	return 0;
}

static int
start_alone(const char *arguments, bool is_ours)
{
	static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
	int error;

	wf_watch_fork();
	pthread_mutex_lock(&mutex);
	error = start_once(arguments, is_ours);
	pthread_mutex_unlock(&mutex);
	return error;
}

static int
start_modest(uint64_t memory_bytes)
{
	char arguments[64];

	if (memory_bytes == 0)
		memory_bytes = (uint64_t)EAL_USUAL_MIB << 20;
	if (memory_bytes < LEAST_MEMORY_BYTES || memory_bytes > MOST_MEMORY_BYTES)
		return wf_fail(EINVAL,
			       "EAL's memory must be from 16M to 64G, not %" PRIu64 " bytes",
			       memory_bytes);
	(void)snprintf(arguments, sizeof(arguments), "--no-huge --no-pci --no-shconf -m%" PRIu64,
		       memory_bytes >> 20);
	return start_alone(arguments, true);
}

int
wf_eal_start(const struct wharf_eal_options *options)
{
	if (options->arguments == NULL)
		return start_modest(options->memory_bytes);
	if (options->memory_bytes != 0)
		return wf_fail(EINVAL, "EAL has both `arguments` and `memory_bytes`: give its "
				       "memory among the arguments, as -m");
	return start_alone(options->arguments, false);
}
