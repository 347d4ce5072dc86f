/* Allocating and copying. */
#ifndef WHARF_BASE_MEMORY_H
#define WHARF_BASE_MEMORY_H

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include <rte_branch_prediction.h>
#include <rte_common.h>

/* For a struct whose fields are grouped in cache lines. Free it with free(). */
static inline void *
wf_zalloc_aligned(size_t size)
{
	void *memory = aligned_alloc(RTE_CACHE_LINE_SIZE, RTE_CACHE_LINE_ROUNDUP(size));

	return memory == NULL ? NULL : memset(memory, 0, size);
}

/* For a block that holds a key or a token. */
static inline void
wf_free_secret(void *memory, size_t size)
{
	if (memory != NULL)
		explicit_bzero(memory, size);
	free(memory);
}

/* Unless they are told the processor, compilers for x86 would only fetch it for reading. */
static inline void
wf_prefetch_to_write(const void *line)
{
#ifdef __x86_64__
	__asm__ volatile("prefetchw (%0)" : : "r"(line));
#else
	__builtin_prefetch(line, 1);
#endif
}

/* For a loop that goes through up to two lines each time, in memory that another core has had. */
static __rte_always_inline void
wf_prefetch_stream(const uint8_t *at, bool to_write)
{
	const size_t ahead = 1024;

	for (size_t i = 0; i < 2; i++) {
		if (to_write)
			wf_prefetch_to_write(at + ahead + i * RTE_CACHE_LINE_SIZE);
		else
			__builtin_prefetch(at + ahead + i * RTE_CACHE_LINE_SIZE);
	}
}

/* If it is from `half` to twice that, in two moves that overlap. */
static __rte_always_inline bool
wf_copy_halves(void *to, const void *from, size_t length, size_t half)
{
	if (length < half || length > 2 * half)
		return false;
	memcpy(to, from, half);
	memcpy((char *)to + length - half, (const char *)from + length - half, half);
	return true;
}

/*
 * Copies payload. With no bytes, either pointer may be NULL. For a small message the call would
 * cost more than the copy.
 */
static __rte_always_inline void
wf_copy(void *to, const void *from, size_t length)
{
	if (likely(wf_copy_halves(to, from, length, 32)) || wf_copy_halves(to, from, length, 16) ||
	    wf_copy_halves(to, from, length, 8))
		return;
	if (length != 0)
		memcpy(to, from, length);
}

#endif
