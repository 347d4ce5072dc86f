/* Long transfers take one copy where the kernel allows it, and two where it does not. */
#include <stdlib.h>
#include <unistd.h>

#include "holdings.h"
#include "kernel.h"
#include "shm/shm.h"
#include "stage.h"

/* Headers, and the first bytes of a stream, go through the pipe even so. */
#define LEAD_BYTES (4 * KIB)

SHM_SUITE(copies);

static struct process *process;
static struct service service;

static void
start(struct service wanted, const char *client_keys)
{
	fixture_open_client((struct setup){.client_keys = client_keys});
	service = service_start(process, wanted, client);
	/* Each side's first long transfer only sets one copy up. */
	check_service(client, &service);
}

static uint64_t
piped_bytes(void)
{
	const struct wharf_loop_stats stats = side_stats(client);

	return stats.bytes_sent + stats.bytes_received;
}

/* The request must have gone through the pipe, or past it, by the counts of both. */
static void
check_way(const char *where, enum wharf_op op, uint8_t *buffer, bool takes_one_copy)
{
	const uint64_t before[] = {side_stats(client).offloaded_bytes, piped_bytes()};
	struct job *echo = NULL;
	uint64_t offloaded;
	uint64_t piped;

	if (op == WHARF_OP_SEND)
		echo = post_receive(client, blank(LONG_BYTES), LONG_BYTES);
	SUCCEEDS(post(client,
		      (struct wharf_request){.op = op,
					     .buffer = buffer,
					     .length = LONG_BYTES,
					     .remote = echo != NULL ? (struct wharf_remote){0} :
								      service.remote}));
	if (echo != NULL)
		RECEIVES(echo, buffer, LONG_BYTES);
	offloaded = side_stats(client).offloaded_bytes - before[0];
	piped = piped_bytes() - before[1];
	cr_assert(takes_one_copy ? offloaded > LONG_BYTES - LEAD_BYTES && piped < LEAD_BYTES :
				   offloaded == 0 && piped > LONG_BYTES,
		  "%s: op %d offloaded %lu bytes and piped %lu", where, op, offloaded, piped);
}

/* Writes from `source`, and reads that back. */
static void
check_ways(const char *where, uint8_t *source, bool writes_in_one, bool reads_in_one)
{
	uint8_t *copy = blank(LONG_BYTES);

	check_way(where, WHARF_OP_WRITE, source, writes_in_one);
	check_way(where, WHARF_OP_READ, copy, reads_in_one);
	SAME(copy, source, LONG_BYTES);
}

static void
tell_kernel_copies(void *count)
{
	*(unsigned int *)count = kernel_copies;
}

static unsigned int
service_kernel_copies(void)
{
	unsigned int count = 0;

	CALL(process, tell_kernel_copies, &count);
	return count;
}

Test(copies, private_memory_takes_one_by_the_kernel)
{
	process = stage_fork();
	start((struct service){0}, NULL);
	check_ways(HERE, noise(LONG_BYTES), true, true);
	check_way(HERE, WHARF_OP_SEND, noise(LONG_BYTES), true);
	cr_assert(kernel_copies > 0 && service_kernel_copies() > 0);
}

Test(copies, allocated_memory_takes_one_without_the_kernel)
{
	uint8_t *source;
	unsigned int before[2];

	process = stage_fork();
	start((struct service){.allocates = true}, NULL);
	source = stage_memory(LONG_BYTES + 100, true) + 100;
	before[0] = kernel_copies;
	before[1] = service_kernel_copies();
	check_ways(HERE, source, true, true);
	cr_assert(kernel_copies == before[0] && service_kernel_copies() == before[1]);
}

Test(copies, seccomp_makes_it_two_for_private_memory_alone)
{
	process = stage_fork();
	process_call(process, kernel_forbid_copying, NULL, 0);
	start((struct service){0}, NULL);
	for (int i = 0; i < 3; i++)
		check_ways(HERE, noise(LONG_BYTES), false, true);
	/* The refusal broke the rail, and the next is not opened at once. */
	for (uint8_t *source = stage_memory(LONG_BYTES, true); side_stats(client).rails < 2;)
		SUCCEEDS(post_write(client, source, LONG_BYTES, service.remote));
	check_ways(HERE, stage_memory(LONG_BYTES, true), true, true);
	check_ways(HERE, noise(LONG_BYTES), false, true);
	cr_assert_eq(service_kernel_copies(), 1, "it kept asking");
}

Test(copies, process_that_is_not_dumpable_is_read_in_two)
{
	if (geteuid() == 0)
		become_nobody(NULL);
	process = stage_fork();
	fixture_open_client((struct setup){0});
	service = service_start(process, (struct service){.allocates = true}, client);
	process_call(process, kernel_hide_process, NULL, 0);
	check_service(client, &service);
	for (int i = 0; i < 5; i++) {
		check_ways(HERE, noise(LONG_BYTES), true, false);
		sides_run_for(A_WHILE_US);
	}
	/* Once for its mapping, and once for its memory. */
	cr_assert_eq(side_stats(client).rails_broken, 2);
}

Test(copies, offload_0_on_one_side_makes_it_two)
{
	process = stage_fork();
	start((struct service){.allocates = true}, "offload=0");
	check_ways(HERE, stage_memory(LONG_BYTES, true), false, false);
	cr_assert(kernel_copies == 0 && service_kernel_copies() == 0);
}

Test(copies, protected_channel_takes_two)
{
	setenv("TEST_POLICY", "signed", true);
	process = stage_fork();
	start((struct service){.allocates = true}, NULL);
	check_ways(HERE, stage_memory(LONG_BYTES, true), false, false);
	cr_assert_eq(side_stats(client).channels_lossless, 1);
}

/* Each block has the last one's descriptor, and probably its address. */
Test(copies, block_that_was_freed_is_not_taken_for_the_next)
{
	process = stage_fork();
	start((struct service){0}, NULL);
	for (uint64_t i = 0; i < MAPPINGS + 4; i++) {
		void *block;

		OK(wharf_memory_allocate(LONG_BYTES, &block));
		bytes_fill(block, LONG_BYTES, ~i);
		check_ways(HERE, block, true, true);
		OK(wharf_memory_free(block));
	}
	cr_assert_eq(count_mappings(process->pid, "wharf-memory"), MAPPINGS);
	cr_assert_eq(count_descriptors(process->pid, "wharf-memory"), 0);
}

Test(copies, loop_that_sends_to_itself_makes_one)
{
	START(BOTH_MANUAL);
	side_aim(server, server);
	for (int i = 0; i < 3; i++)
		EXCHANGE(server, server, LONG_BYTES);
	cr_assert_geq(side_stats(server).offloaded_bytes, 2 * LONG_BYTES);
	cr_assert_eq(side_stats(server).rails_broken, 0);
}
