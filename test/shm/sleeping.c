/* Loops that sleep are woken by their pipes, whether those were being polled or not. */
#include <unistd.h>

#include "holdings.h"
#include "stage.h"

#define CROWD 20

SHM_SUITE(sleeping);

static void
sleep_until_done(const struct job *job)
{
	while (!job->done) {
		struct wharf_completion completion;

		cr_assert_eq(wharf_cq_wait(job->side->cq, &completion, 1, PATIENCE_US), 1);
		job_file(&completion);
	}
}

static void
check_waking(const char *keys)
{
	struct process *process = stage_fork();
	struct side *clients[CROWD];
	uint64_t sleeps = 0;

	fixture_open_client((struct setup){.client_keys = keys});
	service_start(process, (struct service){.keys = keys}, client);
	for (size_t i = 0; i < CROWD; i++)
		clients[i] = stage_another_client();
	/* The pauses run through the time that the server takes to fall asleep. */
	for (size_t turn = 0; turn < 15 * (size_t)CROWD || sleeps == 0; turn++) {
		struct side *side = clients[turn % CROWD];
		const size_t length = turn % 7 == 0 ? PULLED_BYTES : 64;
		uint8_t *message = noise(length);
		struct job *echo = post_receive(side, blank(length), length);
		struct job *send = post_send(side, message, length);

		sleep_until_done(echo);
		sleep_until_done(send);
		RECEIVES(echo, message, length);
		sleeps += side_stats(side).sleeps;
		usleep(turn * turn % 1500);
	}
	cr_assert_eq(server_stats(process).channels_lossless, CROWD);
}

Test(sleeping, both_sides_are_woken)
{
	check_waking(NULL);
}

Test(sleeping, both_sides_are_woken_beside_a_network)
{
	stage_use_udp();
	check_waking("shm=auto");
}

/* A pipe that has been rung, or hung up on, must not keep the hub's descriptor readable. */
Test(sleeping, server_falls_asleep_with_a_pipe_and_after_it)
{
	struct process *process = stage_fork();

	fixture_open_client((struct setup){0});
	service_start(process, (struct service){0}, client);
	for (int i = 0; i < 2; i++) {
		check_echo(client, 64);
		EVENTUALLY(stays_asleep(process->pid));
	}
	side_close_endpoint(client);
	side_close(client);
	EVENTUALLY(count_mappings(process->pid, "wharf-pipe") == 0);
	EVENTUALLY(stays_asleep(process->pid));
}
