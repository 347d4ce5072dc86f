/* Which threads run where, and whether they must share. */
#ifndef PERF_CORES_H
#define PERF_CORES_H

#include <sched.h>

#include "operations.h"
#include "settings.h"

struct cores {
	cpu_set_t allowed;
	bool lcores;  /* Each loop gets an lcore, beside the thread that drives it. */
	bool crowded; /* There are more threads than cores. */
	bool pinned;
};

struct cores cores_plan(const struct settings *settings);

/* The CPU of an end's thread number `index`, if they are pinned. */
unsigned int cores_cpu(const struct cores *cores, enum side side, unsigned int index);

#endif
