/*
 * An input that is a sequence: a byte of settings, and then steps. Any bytes are a sequence. A step
 * is a kind, two arguments, a 16-bit length and so many bytes.
 */
#ifndef TEST_FUZZ_STEPS_H
#define TEST_FUZZ_STEPS_H

#include "target.h"

#define STEP_KINDS_MAX 12
#define STEP_HEAD      5
#define STEP_BYTES_MAX 1600
#define SCRIPT_MAX     8192

struct step {
	uint8_t kind;
	uint8_t a, b;
	uint16_t length;
	const uint8_t *bytes;
};

struct script {
	size_t size;
	uint8_t bytes[SCRIPT_MAX];
};

/* Reads the step at `*at`, which is 1 at first, and moves on. False if there is none. */
bool step_next(const uint8_t *input, size_t size, size_t *at, struct step *step);

void script_start(struct script *script, uint8_t settings);
/* False, with nothing added, if it is full. */
bool script_add(struct script *script, struct step step);

#endif
