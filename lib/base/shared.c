#include "base/shared.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <wharf/memory.h>

#include "base/error.h"
#include "base/sleeper.h"

struct block {
	uintptr_t base;
	size_t length;
	int file;
	uint64_t inode;
};

static pthread_rwlock_t blocks_lock = PTHREAD_RWLOCK_INITIALIZER;
static void *blocks;

int
wf_shared_create(const char *name, size_t size)
{
	struct rlimit limit;
	int error;
	int file;

	/* The kernel would kill the process for it. */
	if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && size > limit.rlim_cur)
		return -EFBIG;
	file = memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING);
	if (file < 0)
		return -errno;
	if (ftruncate(file, (off_t)size) == 0 &&
	    fcntl(file, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) == 0)
		return file;
	error = errno;
	close(file);
	return -error;
}

size_t
wf_shared_size(int file)
{
	int seals = fcntl(file, F_GET_SEALS);
	struct statfs system;
	struct stat status;

	/* A file that shrinks gives SIGBUS, and so does hugetlbfs when it runs out. */
	if (seals < 0 || !(seals & F_SEAL_SHRINK) || fstatfs(file, &system) < 0 ||
	    system.f_type != TMPFS_MAGIC || fstat(file, &status) < 0)
		return 0;
	return status.st_size;
}

/* Blocks that overlap are equal. */
static int
compare(const void *first, const void *second)
{
	const struct block *a = first;
	const struct block *b = second;

	return (a->base >= b->base + b->length) - (b->base >= a->base + a->length);
}

/* The caller holds the lock. */
static struct block *
block_at(const void *address)
{
	struct block **found =
		tfind(&(struct block){.base = (uintptr_t)address, .length = 1}, &blocks, compare);

	return found == NULL ? NULL : *found;
}

bool
wf_shared_find(const void *base, size_t length, struct shared_place *place)
{
	const struct block *block;
	bool found;

	pthread_rwlock_rdlock(&blocks_lock);
	block = block_at(base);
	found = block != NULL && length <= block->base + block->length - (uintptr_t)base;
	if (found)
		*place = (struct shared_place){block->file, block->inode,
					       (uintptr_t)base - block->base};
	pthread_rwlock_unlock(&blocks_lock);
	return found;
}

static bool
enter(void *base, size_t length, int file)
{
	struct block *block = malloc(sizeof(*block));
	struct stat status;
	bool entered;

	if (block == NULL || fstat(file, &status) < 0) {
		free(block);
		return false;
	}
	*block = (struct block){(uintptr_t)base, length, file, status.st_ino};
	pthread_rwlock_wrlock(&blocks_lock);
	entered = tsearch(block, &blocks, compare) != NULL;
	pthread_rwlock_unlock(&blocks_lock);
	if (!entered)
		free(block);
	return entered;
}

static int
fail_room(size_t length)
{
	return wf_fail(ENOMEM, "there is no room for %zu bytes: free some, or ask for fewer",
		       length);
}

int
wharf_memory_allocate(size_t length, void **base)
{
	void *memory;
	int file;

	WF_REQUIRE(base);
	if (length == 0)
		return wf_fail(EINVAL, "the length is 0: ask for at least one byte");
	wf_watch_fork();
	file = length > INT64_MAX ? -ENOMEM : wf_shared_create("wharf-memory", length);
	if (file == -EFBIG)
		return wf_fail(EFBIG, "%zu bytes are over the limit on files: raise `ulimit -f`",
			       length);
	if (file < 0)
		return file == -ENOMEM ? fail_room(length) : wf_fail_descriptor(-file);
	/* Peers open it again through /proc, and then only to read. */
	fchmod(file, S_IRUSR);
	memory = mmap(NULL, length, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
	if (memory != MAP_FAILED && enter(memory, length, file)) {
		madvise(memory, length, MADV_HUGEPAGE);
		*base = memory;
		return 0;
	}
	if (memory != MAP_FAILED)
		munmap(memory, length);
	close(file);
	return fail_room(length);
}

int
wharf_memory_free(void *base)
{
	struct block *block;

	WF_REQUIRE_OR_DONE(base);
	pthread_rwlock_wrlock(&blocks_lock);
	block = block_at(base);
	if (block != NULL && block->base == (uintptr_t)base)
		tdelete(block, &blocks, compare);
	else
		block = NULL;
	pthread_rwlock_unlock(&blocks_lock);
	if (block == NULL)
		return wf_fail(EINVAL,
			       "%p is not from wharf_memory_allocate(): free it as it was made",
			       base);
	/* Peers may keep it mapped, so closing alone would not give its pages back. */
	madvise(base, block->length, MADV_REMOVE);
	munmap(base, block->length);
	close(block->file);
	free(block);
	return 0;
}
