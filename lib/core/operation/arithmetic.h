/* What each atomic does to memory. Operations and types may be a peer's, and so be anything. */
#ifndef WHARF_CORE_OPERATION_ARITHMETIC_H
#define WHARF_CORE_OPERATION_ARITHMETIC_H

#include <wharf/atomic.h>

/* The size of an element, or 0 if there is no such operation on that type. */
size_t wf_atomic_size(uint32_t op, uint32_t type);

/* How many arrays the operation takes: none, `operand`, or `operand` and `compare`. */
static inline unsigned int
wf_atomic_arrays(uint32_t op)
{
	return (op != WHARF_ATOMIC_READ) + (op >= WHARF_ATOMIC_COMPARE_SWAP);
}

/*
 * Carries out a known operation on `length` bytes at `target`, which are whole and aligned
 * elements. `operands` has its arrays, one after the other. `old` may be NULL. Only
 * `target` need be aligned.
 */
void wf_atomic_apply(uint32_t op, uint32_t type, void *target, size_t length, const void *operands,
		     void *old);

/*
 * Reads elements of 16 bytes from memory that may be mapped read-only, where the usual way could
 * fault. Each is one load, which is atomic on x86-64 with AVX, and from Armv8.4.
 */
void wf_atomic_peek(const void *target, size_t length, void *old);

#endif
