/* Memory that another process may map, and which neither can then take from under the other. */
#ifndef WHARF_BASE_SHARED_H
#define WHARF_BASE_SHARED_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Returns a sealed memfd of that size, or -errno. The name is for whoever looks in /proc. */
int wf_shared_create(const char *name, size_t size);

/* The size of a file that anyone may have made. 0 unless all of it can always be touched. */
size_t wf_shared_size(int file);

struct shared_place {
	int file;
	uint64_t inode;
	uint64_t offset;
};

/* False unless all of these bytes are in one block from wharf_memory_allocate(). */
bool wf_shared_find(const void *base, size_t length, struct shared_place *place);

#endif
