/*
 * What the other process has from wharf_memory_allocate(), mapped here for reading. /proc gives its
 * descriptors to the same user, even where the kernel forbids reading its memory.
 */
#include "shm/shm.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/shared.h"

static bool
is_file(const struct stat *status, uint64_t inode)
{
	return S_ISREG(status->st_mode) && status->st_ino == inode;
}

static int
map(pid_t process, int theirs, struct mapping *mapping)
{
	struct stat status;
	char path[64];
	int error;
	int file;

	(void)snprintf(path, sizeof(path), "/proc/%d/fd/%d", process, theirs);
	/* Opening anything else could have effects. */
	if (stat(path, &status) < 0)
		return -errno;
	if (!is_file(&status, mapping->inode))
		return -ESTALE;
	file = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
	if (file < 0)
		return -errno;
	mapping->length = fstat(file, &status) == 0 && is_file(&status, mapping->inode) ?
				  wf_shared_size(file) :
				  0;
	mapping->base = mmap(NULL, mapping->length, PROT_READ, MAP_SHARED, file, 0);
	error = mapping->base == MAP_FAILED ? -errno : 0;
	close(file);
	if (error == 0) {
		madvise((void *)mapping->base, mapping->length, MADV_DONTFORK);
		madvise((void *)mapping->base, mapping->length, MADV_DONTDUMP);
	}
	return error;
}

static void
unmap(const struct mapping *mapping)
{
	if (mapping->base != NULL)
		munmap((void *)mapping->base, mapping->length);
}

int
wf_mapping_find(struct shm_pipe *pipe, int file, uint64_t inode, const struct mapping **mapping)
{
	struct mapping found = {.inode = inode};
	struct mapping *all = pipe->mappings;
	size_t index = 0;

	if (all == NULL && (all = pipe->mappings = calloc(MAPPINGS, sizeof(*all))) == NULL)
		return -ENOMEM;
	while (index < MAPPINGS && (all[index].base == NULL || all[index].inode != inode))
		index++;
	if (index < MAPPINGS) {
		found = all[index];
	} else {
		int error = map(pipe->process, file, &found);

		if (error < 0)
			return error;
		unmap(&all[--index]);
	}
	memmove(all + 1, all, index * sizeof(*all));
	all[0] = found;
	*mapping = all;
	return 0;
}

void
wf_mappings_free(struct shm_pipe *pipe)
{
	for (size_t i = 0; pipe->mappings != NULL && i < MAPPINGS; i++)
		unmap(&pipe->mappings[i]);
	free(pipe->mappings);
	pipe->mappings = NULL;
}
