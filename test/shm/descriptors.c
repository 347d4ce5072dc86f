/* Pipes take at most half of a process's descriptors, and having none to spare does not last. */
#include <unistd.h>

#include "holdings.h"
#include "mock.h"
#include "stage.h"

#define LIMIT 64

SHM_SUITE(descriptors);

static struct process *process;
static struct service service;
static struct mock *mocks[LIMIT];

static void
start(const char *keys)
{
	process = stage_fork();
	fixture_open_client((struct setup){.client_keys = keys,
					   .client.loop.peer_timeout_us = PATIENCE_US / 2});
	service = service_start(process, (struct service){.keys = keys}, client);
}

static void
fill_up(void)
{
	limit_descriptors(process->pid, LIMIT);
	for (size_t i = 0; i < LIMIT; i++) {
		mocks[i] = mock_call(mock_dial(geteuid(), service.address),
				     mock_hello(service.address));
		EVENTUALLY(mocks[i]->memory->answered || mock_is_cut(mocks[i]->socket));
		cr_assert_eq(mocks[i]->memory->answered, i < LIMIT / 2);
	}
	cr_assert_eq(server_stats(process).pipes_refused, LIMIT / 2);
	cr_assert_lt(lowest_free_descriptor(process->pid), LIMIT);
}

static void
leave_all(void)
{
	for (size_t i = 0; i < LIMIT; i++)
		mock_leave(mocks[i]);
}

Test(descriptors, caller_past_the_limit_is_served_when_another_leaves)
{
	struct job *write;

	start(NULL);
	fill_up();
	write = post_write(client, noise(8), 8, service.remote);
	EVENTUALLY(server_stats(process).pipes_refused > LIMIT / 2);
	cr_assert_not(write->done);
	leave_all();
	SUCCEEDS(write);
	check_service(client, &service);
}

Test(descriptors, caller_past_the_limit_goes_by_the_network)
{
	stage_use_udp();
	start("shm=auto");
	fill_up();
	check_service(client, &service);
	cr_assert_eq(side_stats(client).channels_lossless, 0);
	leave_all();
}

/* Nothing else wakes the server when it has descriptors again. */
static void
check_recovery(bool is_servers, int spare)
{
	pid_t starved;
	unsigned long limit;
	struct job *write;

	start(NULL);
	EVENTUALLY(stays_asleep(process->pid));
	starved = is_servers ? process->pid : getpid();
	limit = limit_descriptors(starved, lowest_free_descriptor(starved) + spare);
	write = post_write(client, noise(8), 8, service.remote);
	sides_run_for(5 * A_WHILE_US);
	cr_assert_not(write->done);
	limit_descriptors(starved, limit);
	SUCCEEDS(write);
	check_service(client, &service);
}

Test(descriptors, server_that_had_none_takes_the_call_later)
{
	check_recovery(true, 0);
}

Test(descriptors, server_that_had_none_for_the_memory_takes_a_later_call)
{
	check_recovery(true, 1);
}

Test(descriptors, client_that_had_none_calls_later)
{
	check_recovery(false, 0);
}

Test(descriptors, client_that_had_none_for_the_memory_calls_later)
{
	check_recovery(false, 1);
}
