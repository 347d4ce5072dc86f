/* What the MPI programs share. They use only the standard's calls, so any MPI can build them. */
#ifndef TEST_RANK_H
#define TEST_RANK_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <mpi.h>

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define MIB	     (1 << 20)

/* Ends the whole job. */
#define EXPECT(condition) ((condition) ? (void)0 : rank_fail(__FILE__, __LINE__, #condition))

/* The ranks make a ring. */
extern int rank, ranks, next, previous;

/* Lengths on each side of the provider's thresholds. The last is the longest, and is MIB. */
extern const int lengths[8];

void rank_start(int *argc, char ***argv);

/* Waits for all ranks, and names what follows. */
void rank_stage(const char *format, ...) __attribute__((format(printf, 1, 2)));

_Noreturn void rank_fail(const char *file, int line, const char *condition);

/* Bytes that differ with each of `author`, `serial` and their place. */
void pattern_fill(uint8_t *bytes, size_t length, int author, int serial);
bool pattern_matches(const uint8_t *bytes, size_t length, int author, int serial);

#endif
