/* A direct region of more memory than the test VM has. The simulated device pins no pages. */
#include <sys/mman.h>

#include "offload.h"

#define GIB (1024 * MIB)

SUITE(huge);

Test(huge, region_is_leased_in_parts)
{
	const size_t length = 5 * GIB;
	uint8_t *memory = mmap(NULL, length, PROT_READ | PROT_WRITE,
			       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	const size_t offsets[] = {0, 2 * GIB - 16, 2 * GIB, length - 16};
	struct wharf_region *region;
	struct wharf_remote remote;
	struct job *write;

	cr_assert_neq(memory, MAP_FAILED);
	START_OFFLOADING(MANUAL);
	region = direct_region(server, memory, length, READ_WRITE);
	remote = wharf_region_remote(region);
	for (size_t i = 0; i < RTE_DIM(offsets); i++)
		direct_lease(client, remote_plus(remote, offsets[i]));
	side_freeze(server);
	for (size_t i = 0; i < RTE_DIM(offsets); i++) {
		write = post_write(client, noise(16), 16, remote_plus(remote, offsets[i]));
		SUCCEEDS(write);
		SAME(memory + offsets[i], write->request.buffer, 16);
	}

	/* One that is in two parts goes through the loop. */
	write = post_write(client, noise(16), 16, remote_plus(remote, 2 * GIB - 8));
	sides_run_for(A_WHILE_US);
	cr_assert_not(write->done);
	side_thaw(server);
	SUCCEEDS(write);
	SAME(memory + 2 * GIB - 8, write->request.buffer, 16);
	OK(wharf_region_deregister(region));
	cr_assert_eq(munmap(memory, length), 0);
}
