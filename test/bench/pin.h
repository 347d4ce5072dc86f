#ifndef BENCH_PIN_H
#define BENCH_PIN_H

#include <err.h>
#include <sched.h>
#include <stdlib.h>

/* Keeps the calling thread on the CPU that an argument names. */
static inline void
pin(const char *cpu)
{
	cpu_set_t set;

	CPU_ZERO(&set);
	CPU_SET(strtoul(cpu, NULL, 10), &set);
	if (sched_setaffinity(0, sizeof(set), &set) != 0)
		err(EXIT_FAILURE, "CPU %s", cpu);
}

#endif
