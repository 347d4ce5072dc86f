/* What the target `requests` and its seeds share. */
#ifndef TEST_FUZZ_REQUESTS_H
#define TEST_FUZZ_REQUESTS_H

#include "steps.h"

/* A client's slots, and the one region that they all have. */
#define SLOTS	     16
#define MEMORY_BYTES (32 * KIB)
#define KEY	     1

/* A step's `a` chooses its client. Its `b` is an identity, a place in memory or milliseconds. */
enum {
	STEP_LETTER,
	STEP_CALL,
	STEP_FILL,
	STEP_WAIT,
	STEP_DRAIN,
	STEP_KINDS
};

void requests_sow(input_taker *take);

#endif
