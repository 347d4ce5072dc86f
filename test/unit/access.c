/* Accesses that no honest peer asks for, and the instant of an invalidation. */
#include <sys/mman.h>

#include <criterion/criterion.h>

#include <wharf/atomic.h>

#include "core/flow/access.h"
#include "core/loop.h"
#include "core/region.h"

#define PAGE_BYTES_MAX 65536
#define REGION_BYTES   (4 * PAGE_BYTES_MAX)

static struct wharf_loop loop;
static const struct circuit circuit = {.loop = &loop};
static struct wharf_region region;
static uint8_t memory[REGION_BYTES] __rte_aligned(PAGE_BYTES_MAX);
static const struct wire_place start; /* Its key and its token are 0. */

static void
grant_all(void)
{
	region.grant = (struct grant){.demand.has_token = true,
				      .base = (char *)memory,
				      .length = REGION_BYTES,
				      .rare = &region,
				      .rights = REGION_RIGHTS | RIGHT_ATOMIC_CHANGE};
	wf_table_insert(&loop.grants, &region.grant.link, 0);
}

TestSuite(access, .init = grant_all, .timeout = 180);

Test(access, senseless_strides_and_atomics_are_refused)
{
	/* Each is a length, a piece and a stride. */
	static const uint64_t senseless[][3] = {{8, 0, 8}, {8, 4, 3}, {8, 4, 0}, {9, 4, 4}};
	/* The span of each wraps round to a few bytes. */
	static const uint64_t wrapping[][3] = {
		{3, 1, UINT64_C(1) << 63}, {16, 8, UINT64_MAX - 3}, {2, 1, UINT64_MAX}};
	const uint64_t operands[2] = {1, 1};
	struct access access;

	for (size_t i = 0; i < RTE_DIM(senseless); i++) {
		access = wf_access_at(&start, senseless[i][0]);
		cr_assert_not(wf_access_stride(&access, access.one.end, senseless[i][1],
					       senseless[i][2]));
	}
	for (size_t i = 0; i < RTE_DIM(wrapping); i++) {
		access = wf_access_at(&start, wrapping[i][0]);
		cr_assert(
			wf_access_stride(&access, access.one.end, wrapping[i][1], wrapping[i][2]));
		cr_assert_eq(wf_access_check(&circuit, &access, WHARF_ACCESS_READ),
			     RESULT_BAD_BOUNDS);
		cr_assert_eq(wf_access_write(&circuit, &access, 0, operands, 2), RESULT_BAD_BOUNDS);
	}

	access = wf_access_at(&start, 12);
	cr_assert_eq(wf_access_atomic(&circuit, &access, RIGHT_ATOMIC_CHANGE, WHARF_ATOMIC_ADD,
				      WHARF_TYPE_UINT64, operands, NULL),
		     RESULT_BAD_ALIGNMENT);
	cr_assert_eq(wf_access_atomic(&circuit, &access, RIGHT_ATOMIC_CHANGE, UINT32_MAX,
				      WHARF_TYPE_UINT32, operands, NULL),
		     RESULT_UNSUPPORTED);
	cr_assert_eq(memory[0], 0);
}

Test(access, stride_that_faults_midway_says_so)
{
	struct access access = wf_access_at(&start, 2);

	region.flags = WHARF_REGION_CHECKED;
	cr_assert_eq(mprotect(memory + PAGE_BYTES_MAX, PAGE_BYTES_MAX, PROT_READ), 0);
	cr_assert(wf_access_stride(&access, 2, 1, PAGE_BYTES_MAX));
	cr_assert_eq(wf_access_write(&circuit, &access, 1, "b", 1), RESULT_FAULT);
	cr_assert_eq(wf_access_write(&circuit, &access, 0, "ab", 2), RESULT_FAULT | RESULT_PARTIAL);
	cr_assert_eq(memory[0], 'a');
}

static void *
write_until_refused(void *writes)
{
	static uint8_t ones[REGION_BYTES];
	struct access access = wf_access_at(&start, REGION_BYTES);

	memset(ones, 1, sizeof(ones));
	while (wf_access_write(&circuit, &access, 0, ones, sizeof(ones)) == RESULT_OK)
		++*(atomic_uint *)writes;
	return NULL;
}

Test(access, invalidation_waits_for_a_copy_under_way)
{
	for (int round = 0; round < 50; round++) {
		atomic_uint writes = 0;
		pthread_t thread;

		region.revoked = false;
		cr_assert_eq(pthread_create(&thread, NULL, write_until_refused, &writes), 0);
		for (unsigned int wait = 0; atomic_load(&writes) == 0; wait++)
			wf_thread_wait(wait);
		cr_assert_eq(wf_access_invalidate(&circuit, &start), RESULT_OK);
		/* A copy that was still under way would come to one of these. */
		memory[0] = memory[REGION_BYTES - 1] = 0;
		pthread_join(thread, NULL);
		cr_assert(memory[0] == 0 && memory[REGION_BYTES - 1] == 0);
	}
}
