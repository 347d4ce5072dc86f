/* Once a region is deregistered no peer touches it, even one that was stopped in mid-transfer. */
#include <signal.h>
#include <sys/wait.h>

#include "kernel.h"
#include "stage.h"

#define REGION_BYTES (8 * MIB)
#define SECRET	     "not for the peer"

SHM_SUITE(revoking);

static uint8_t *memory;
static struct wharf_region *region;

struct errand {
	struct wharf_address owner;
	struct wharf_remote remote;
	enum wharf_op op;
	bool allocates;
	bool stops_in_the_copy;
};

/* In the peer's process. */
static void
run_errand(void *argument)
{
	const struct errand *errand = argument;
	const struct wharf_request request = {.op = errand->op,
					      .buffer =
						      stage_memory(REGION_BYTES, errand->allocates),
					      .length = REGION_BYTES,
					      .remote = errand->remote};
	struct job *job;

	fixture_open_client((struct setup){.client.loop.flags = WHARF_LOOP_MANUAL});
	OK(wharf_peer_insert_address(client->loop, &errand->owner, NULL, &client->peer));
	while (side_stats(client).offloaded_bytes == 0)
		SUCCEEDS(post(client, request));
	kernel_stops_copier = errand->stops_in_the_copy;
	job = post(client, request);
	OK(wharf_loop_flush(client->loop));
	if (!errand->stops_in_the_copy)
		raise(SIGSTOP);
	ENDS(job, REMOTE_ACCESS);
	CHECK(memmem(request.buffer, REGION_BYTES, SECRET, strlen(SECRET)) == NULL,
	      "the peer has read what was written after the revocation");
}

static void
check_revocation(struct errand errand)
{
	struct process *peer = stage_fork();
	uint8_t *expected = zeroed(REGION_BYTES);

	fixture_open_server((struct setup){.server.loop.flags = WHARF_LOOP_MANUAL});
	memory = stage_memory(REGION_BYTES, errand.allocates);
	OK(wharf_region_register(server->device, memory, REGION_BYTES, READ_WRITE, NULL, &region));
	errand.owner = wharf_endpoint_address(server->endpoint);
	errand.remote = wharf_region_remote(region);
	process_begin(peer, run_errand, &errand, sizeof(errand));
	EVENTUALLY(waitpid(peer->pid, NULL, WUNTRACED | WNOHANG) == peer->pid);
	/* It does all that it can without the peer: it opens a window, or fetches one. */
	sides_run_for(A_WHILE_US);
	EVENTUALLY(OK(wharf_loop_poll(server->loop)) == 0);

	OK(wharf_region_deregister(region));
	for (size_t at = 0; at < REGION_BYTES; at += strlen(SECRET))
		memcpy(expected + at, SECRET, sizeof(SECRET) - 1);
	memcpy(memory, expected, REGION_BYTES);
	process_continue(peer);
	process_await(peer, &errand, sizeof(errand));
	SAME(memory, expected, REGION_BYTES);
}

Test(revoking, stopped_writer_changes_nothing_afterwards)
{
	check_revocation((struct errand){.op = WHARF_OP_WRITE});
}

Test(revoking, stopped_reader_gets_nothing_later_by_the_kernel)
{
	check_revocation((struct errand){.op = WHARF_OP_READ});
}

Test(revoking, stopped_reader_gets_nothing_later_by_its_mapping)
{
	check_revocation((struct errand){.op = WHARF_OP_READ, .allocates = true});
}

Test(revoking, reader_that_is_stopped_in_its_copy_keeps_none_of_it)
{
	check_revocation((struct errand){.op = WHARF_OP_READ, .stops_in_the_copy = true});
}
