/*
 * Memory that peers on this host can map. Any memory will do for a buffer or a
 * region. But on shared memory, a large transfer out of this is one memcpy() by
 * its destination, which is the fastest way there is. docs/shm.md has more.
 */
#ifndef WHARF_MEMORY_H
#define WHARF_MEMORY_H

#include <stddef.h>

#include <wharf/base.h>

#ifdef __cplusplus
extern "C" {
#endif

/**
 * Gives `length` bytes of zeros, from the start of a page. They belong to no device, and take one
 * descriptor, so allocate few and large.
 *
 * Any process of the same user can read all of them. A fork's child shares them, and gets no copy.
 *
 * Threads: control.
 * Errors: -EINVAL: `length` is 0. -EMFILE: too many files are open. -EFBIG: it is over the
 * process's limit on a file's size.
 */
WHARF_API int wharf_memory_allocate(size_t length, void **base);

/**
 * Frees it, at once, though peers may have mapped it. No request or region may still be using it.
 * NULL is allowed.
 *
 * Threads: last.
 * Errors: -EINVAL: `base` is not what wharf_memory_allocate() gave.
 */
WHARF_API int wharf_memory_free(void *base);

#ifdef __cplusplus
}
#endif

#endif
