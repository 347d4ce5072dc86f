/*
 * Prints the nanoseconds that a cache line takes from one CPU to another, and the instructions in a
 * nanosecond of the slower one. The host of a virtual machine can move them apart, or run others on
 * their cores' second threads, at any moment. Every speed changes with either.
 */
#include <pthread.h>
#include <stdalign.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/param.h>
#include <time.h>

#include "pin.h"

#define SAMPLES	 10
#define TRIPS	 200
#define LAPS	 100000
#define LAP_NOPS 32

static alignas(128) atomic_uint ball;

/* One side plays the even numbers, and the other the odd. */
static void
play(unsigned int first, unsigned int trips)
{
	for (unsigned int next = first; next < first + 2 * trips; next += 2) {
		while (atomic_load_explicit(&ball, memory_order_acquire) != next)
			continue;
		atomic_store_explicit(&ball, next + 1, memory_order_release);
	}
}

static long
now_ns(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec * 1000000000 + time.tv_nsec;
}

static long
time_nops(void)
{
	long start = now_ns();

	for (int lap = 0; lap < LAPS; lap++)
		__asm__ volatile(".rept %c0; nop; .endr" : : "i"(LAP_NOPS));
	return now_ns() - start;
}

static long other_nops_ns;

static void *
answer(void *cpu)
{
	pin(cpu);
	play(1, SAMPLES * TRIPS);
	other_nops_ns = time_nops();
	return NULL;
}

int
main(int argc, char **argv)
{
	long least_ns = LONG_MAX;
	pthread_t thread;
	long nops_ns;

	if (argc != 3 || strtoul(argv[1], NULL, 10) == strtoul(argv[2], NULL, 10))
		errx(2, "usage: core_gap CPU OTHER-CPU");
	if (pthread_create(&thread, NULL, answer, argv[1]) != 0)
		errx(EXIT_FAILURE, "a thread did not start: raise the limit on them");
	pin(argv[2]);
	for (unsigned int sample = 0; sample < SAMPLES; sample++) {
		long start = now_ns();
		long ns;

		play(2 * sample * TRIPS, TRIPS);
		ns = now_ns() - start;
		least_ns = MIN(least_ns, ns);
	}
	nops_ns = time_nops();
	pthread_join(thread, NULL);
	printf("[%ld,%.1f]\n", least_ns / TRIPS / 2,
	       (double)LAPS * LAP_NOPS / (double)MAX(nops_ns, other_nops_ns));
	return EXIT_SUCCESS;
}
