/*
 * Prints the nanoseconds that a cache line takes from one CPU to another. The host of a virtual
 * machine can change that severalfold at any moment, and every speed with it.
 */
#include <pthread.h>
#include <stdalign.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/param.h>
#include <time.h>

#include "pin.h"

#define SAMPLES 10
#define TRIPS	200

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

static void *
answer(void *cpu)
{
	pin(cpu);
	play(1, SAMPLES * TRIPS);
	return NULL;
}

int
main(int argc, char **argv)
{
	long least_ns = LONG_MAX;
	pthread_t thread;

	if (argc != 3 || strtoul(argv[1], NULL, 10) == strtoul(argv[2], NULL, 10))
		errx(2, "usage: core_gap CPU OTHER-CPU");
	if (pthread_create(&thread, NULL, answer, argv[1]) != 0)
		errx(EXIT_FAILURE, "a thread did not start: raise the limit on them");
	pin(argv[2]);
	for (unsigned int sample = 0; sample < SAMPLES; sample++) {
		struct timespec start;
		struct timespec end;

		clock_gettime(CLOCK_MONOTONIC, &start);
		play(2 * sample * TRIPS, TRIPS);
		clock_gettime(CLOCK_MONOTONIC, &end);
		least_ns = MIN(least_ns, (end.tv_sec - start.tv_sec) * 1000000000 + end.tv_nsec -
						 start.tv_nsec);
	}
	pthread_join(thread, NULL);
	printf("%ld\n", least_ns / TRIPS / 2);
	return EXIT_SUCCESS;
}
