/* wharf_memory_allocate() and wharf_memory_free(). */
#include <fcntl.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/shared.h"
#include "holdings.h"
#include "stage.h"

#define NAME "memfd:wharf-memory"

static void
check_nothing_is_left(void)
{
	CHECK(count_descriptors(getpid(), NAME) == 0 && count_mappings(getpid(), NAME) == 0,
	      "a block is left");
	bytes_free_all();
}

TestSuite(allocating, .fini = check_nothing_is_left, .timeout = 60);

Test(allocating, gives_zeros_from_the_start_of_a_page_for_one_descriptor)
{
	static const size_t lengths[] = {1, 4096, 4097, 3 * MIB};

	for (size_t i = 0; i < RTE_DIM(lengths); i++) {
		void *base;

		OK(wharf_memory_allocate(lengths[i], &base));
		cr_assert_eq((uintptr_t)base % getpagesize(), 0);
		cr_assert_eq(count_descriptors(getpid(), NAME), 1);
		SAME(base, zeroed(lengths[i]), lengths[i]);
		memset(base, BLANK, lengths[i]);
		OK(wharf_memory_free(base));
	}
}

Test(allocating, refuses_what_it_cannot_give)
{
	void *base = &base;
	struct rlimit was;
	unsigned long limit;

	REFUSED(wharf_memory_allocate(1, NULL), EINVAL, "base");
	REFUSED(wharf_memory_allocate(0, &base), EINVAL, "at least one byte");
	REFUSED(wharf_memory_allocate(SIZE_MAX, &base), ENOMEM, "no room");
	REFUSED(wharf_memory_allocate(INT64_MAX, &base), ENOMEM, "no room");
	REFUSED(wharf_memory_allocate(SIZE_MAX / 16, &base), ENOMEM, "no room");

	limit = limit_descriptors(getpid(), lowest_free_descriptor(getpid()));
	REFUSED(wharf_memory_allocate(1, &base), EMFILE, "ulimit -n");
	limit_descriptors(getpid(), limit);

	cr_assert_eq(getrlimit(RLIMIT_FSIZE, &was), 0);
	cr_assert_eq(setrlimit(RLIMIT_FSIZE, &(struct rlimit){MIB, was.rlim_max}), 0);
	REFUSED(wharf_memory_allocate(MIB + 1, &base), EFBIG, "ulimit -f");
	cr_assert_eq(base, &base);
	OK(wharf_memory_allocate(MIB, &base));
	cr_assert_eq(setrlimit(RLIMIT_FSIZE, &was), 0);
	OK(wharf_memory_free(base));
}

Test(allocating, frees_only_what_it_gave_and_only_once)
{
	void *base;

	OK(wharf_memory_allocate(MIB, &base));
	OK(wharf_memory_free(NULL));
	REFUSED(wharf_memory_free(zeroed(8)), EINVAL, "is not from");
	REFUSED(wharf_memory_free((char *)base + 4096), EINVAL, "is not from");
	memset(base, BLANK, MIB);
	OK(wharf_memory_free(base));
	REFUSED(wharf_memory_free(base), EINVAL, "is not from");
}

Test(allocating, child_shares_it_and_cannot_free_it_under_its_parent)
{
	char *base;
	pid_t child;
	int status;

	OK(wharf_memory_allocate(MIB, (void **)&base));
	child = fork();
	if (child == 0) {
		base[0] = 'x';
		REFUSED(wharf_memory_free(base), ECHILD, "fork");
		_exit(EXIT_SUCCESS);
	}
	cr_assert(waitpid(child, &status, 0) == child && status == 0);
	cr_assert_eq(base[0], 'x');
	OK(wharf_memory_free(base));
}

Test(allocating, freeing_gives_the_pages_back_though_a_peer_has_the_file)
{
	struct shared_place place;
	struct stat status;
	void *base;
	int file;

	OK(wharf_memory_allocate(MIB + 1, &base));
	memset(base, BLANK, MIB + 1);
	cr_assert(wf_shared_find(base, MIB + 1, &place));
	file = dup(place.file);
	cr_assert(fstat(file, &status) == 0 && status.st_blocks > 0);
	OK(wharf_memory_free(base));
	cr_assert(fstat(file, &status) == 0 && status.st_blocks == 0);
	close(file);
}

Test(allocating, only_bytes_that_are_all_in_one_block_are_found)
{
	struct shared_place place;
	char *blocks[3];

	for (size_t i = 0; i < RTE_DIM(blocks); i++)
		OK(wharf_memory_allocate(MIB, (void **)&blocks[i]));
	for (size_t i = 0; i < RTE_DIM(blocks); i++) {
		cr_assert(wf_shared_find(blocks[i] + 7, MIB - 7, &place) && place.offset == 7);
		cr_assert_eq(pwrite(place.file, "x", 1, 7), 1);
		cr_assert_eq(blocks[i][7], 'x');
		cr_assert_not(wf_shared_find(blocks[i] + 7, MIB - 6, &place));
		cr_assert_not(wf_shared_find(blocks[i] + 7, SIZE_MAX, &place));
		OK(wharf_memory_free(blocks[i]));
		cr_assert_not(wf_shared_find(blocks[i], 1, &place));
	}
}
