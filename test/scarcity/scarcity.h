/*
 * Runs a script once for each thing that it takes from the system, with that one refused: memory,
 * whether libc's, libcrypto's or DPDK's, a descriptor or a thread. It then does it all again with
 * every later one refused too, until the call returns, which tries the paths that clean up.
 */
#ifndef TEST_SCARCITY_H
#define TEST_SCARCITY_H

#include <criterion/criterion.h>

#include <wharf/wharf.h>

#include "bytes.h"

/*
 * A Wharf call. It may fail only for something that it was refused, must then say so, and must
 * work when it is made again.
 */
#define TRY(call)                                                                                  \
	do {                                                                                       \
		if (!scarcity_went_well(HERE, #call, (scarcity_before_call(), (call))))            \
			OK(call);                                                                  \
	} while (0)

/*
 * The script closes all that it opens, and must leave no block, descriptor, thread or port behind.
 * Nothing is refused until it calls scarcity_begin(). More than `least` of its runs must have had
 * a call or a request fail.
 */
void scarcity_sweep(void (*script)(void), unsigned int least);
void scarcity_begin(void);
/* Nothing more is refused in this run, if anything has been. */
void scarcity_relent(void);
/* For a request that has failed: there must have been a refusal, which has excused nothing yet. */
void scarcity_excuse(const char *where, const char *what);

void scarcity_before_call(void);
bool scarcity_went_well(const char *where, const char *call, int result);

/* For supply.c: whether this one is to be refused. */
bool scarcity_refuses(const char *what);

#endif
