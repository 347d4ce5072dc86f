#include "cores.h"

#include <unistd.h>

/* The other end may be on this machine even when it is not in this process. */
static bool
has_room(const struct cores *cores, uint64_t threads_per_end, bool both_ends)
{
	return threads_per_end * (both_ends ? 2 : 1) <= (uint64_t)CPU_COUNT(&cores->allowed) &&
	       threads_per_end * 2 <= (uint64_t)sysconf(_SC_NPROCESSORS_ONLN);
}

struct cores
cores_plan(const struct settings *settings)
{
	bool serves_only = settings_has(settings, SETTING_LISTEN);
	bool both_ends = !serves_only && !settings_has(settings, SETTING_CONNECT);
	struct cores cores = {.lcores = settings->progress == PROGRESS_LCORE};

	sched_getaffinity(0, sizeof(cores.allowed), &cores.allowed);
	if (settings->progress == PROGRESS_AUTO && !operation_at(settings->operation)->raw)
		cores.lcores = has_room(&cores, 2 * settings->loops, both_ends);
	cores.crowded = !has_room(&cores, settings->loops * (cores.lcores ? 2 : 1), both_ends);
	/* Several processes that each chose their own cores would choose the same ones. */
	cores.pinned = !cores.crowded && (both_ends || settings->own_eal);
	return cores;
}

/* The server counts up from the first core, and the client down from the last. */
unsigned int
cores_cpu(const struct cores *cores, enum side side, unsigned int index)
{
	unsigned int skip = side == SIDE_SERVER ? index : CPU_COUNT(&cores->allowed) - 1 - index;
	unsigned int cpu = 0;

	while (!CPU_ISSET(cpu, &cores->allowed) || skip-- > 0)
		cpu++;
	return cpu;
}
