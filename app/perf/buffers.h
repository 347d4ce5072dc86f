/*
 * A test's memory, and the patterns that go in it.
 *
 * Filling or checking gigabytes takes seconds, so these calls poll the loop as
 * they go: otherwise its peers would take this end for dead.
 */
#ifndef PERF_BUFFERS_H
#define PERF_BUFFERS_H

#include <stdbool.h>

#include <wharf/loop.h>

#include "fault.h"

/* Equal slots, each on its own cache lines, and after them a word for each, to notify. */
struct buffers {
	struct wharf_loop *loop;
	uint8_t *base;
	uint64_t size; /* Of what a slot holds. */
	uint64_t stride;
	uint64_t slots;
	bool shared; /* From wharf_memory_allocate(). */
};

/* Little-endian words: `head`, then `body`, `body + step` and so on. */
struct pattern {
	uint64_t head;
	uint64_t body;
	uint64_t step;
};

#define PATTERN_BLANK ((struct pattern){0})

/* The pattern of message `number`. No two messages share a word at the same place. */
struct pattern pattern_of(uint64_t seed, uint64_t number);

/* Both ends of every test in the process draw on one allowance. */
int memory_reserve(uint64_t bytes, uint64_t limit_bytes, struct fault *fault);
void memory_release(uint64_t bytes);

/* Takes no memory yet, so that buffers_bytes() can be weighed first. */
struct buffers buffers_lay_out(struct wharf_loop *loop, uint64_t size, uint64_t slots);
int buffers_map(struct buffers *buffers, struct fault *fault);
void buffers_unmap(struct buffers *buffers);

static inline uint64_t
buffers_bytes(const struct buffers *buffers)
{
	return buffers->slots * (buffers->stride + sizeof(uint64_t));
}

/* Messages take the slots in turn. */
static inline uint8_t *
buffers_slot(const struct buffers *buffers, uint64_t number)
{
	return buffers->base + number % buffers->slots * buffers->stride;
}

static inline uint64_t *
buffers_word(const struct buffers *buffers, uint64_t number)
{
	return (uint64_t *)(buffers->base + buffers->slots * buffers->stride) +
	       number % buffers->slots;
}

void buffers_fill(const struct buffers *buffers, uint64_t number, struct pattern pattern);
bool buffers_match(const struct buffers *buffers, uint64_t number, struct pattern pattern);

#endif
