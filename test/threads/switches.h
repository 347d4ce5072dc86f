/* How often a thread has left a CPU. One whose count stays the same has not been woken. */
#ifndef TEST_THREADS_SWITCHES_H
#define TEST_THREADS_SWITCHES_H

#include <stdint.h>
#include <sys/types.h>

/* 0 unless it is asleep. */
uint64_t switches_of_sleeper(pid_t thread);
/* The same, summed over this process's threads whose names begin so. */
uint64_t switches_of_named(const char *prefix);

#endif
