/* Structs that begin with their size, so that callers built against any release work. */
#ifndef WHARF_BASE_SIZED_H
#define WHARF_BASE_SIZED_H

#include <stddef.h>

/* Reads the caller's options, or NULL, into ours. What theirs lack is zero. */
int wf_sized_in(void *ours, size_t size, const void *theirs);

/* Writes as much of our result as the caller's struct has room for, and zeroes any more. */
int wf_sized_out(void *theirs, const void *ours, size_t size);

#endif
