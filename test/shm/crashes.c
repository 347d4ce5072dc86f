/* Peers that are killed, stopped and restarted, and what they leave behind. */
#include <unistd.h>

#include "holdings.h"
#include "speech.h"
#include "stage.h"

#define JOBS 8

SHM_SUITE(crashes);

static void
start(uint64_t timeout_us)
{
	START(.server.loop.peer_timeout_us = timeout_us);
	check_still_serving();
}

/* More than a ring holds, by both ways of copying. */
static void
post_plenty(struct job *jobs[JOBS], const struct service *service)
{
	for (size_t i = 0; i < JOBS; i++)
		jobs[i] = i % 2 == 0 ? post_write(server, noise(MIB), MIB, service->remote) :
				       post_read(server, blank(MIB), MIB, service->remote);
}

static void
check_killing_leaves_nothing(const char *keys)
{
	const unsigned int criterions = count_descriptors(getpid(), "/dev/shm");
	struct process *process = stage_fork();
	unsigned int sockets;
	struct service service;
	struct job *jobs[JOBS];

	START(.server_keys = keys, .client_keys = keys,
	      .server.loop.peer_timeout_us = SHORT_TIMEOUT_US);
	check_still_serving();
	sockets = count_descriptors(getpid(), "socket:");
	service = service_start(process, (struct service){.keys = keys, .allocates = true}, server);
	check_service(server, &service);
	check_service(server, &service);
	cr_assert_eq(count_mappings(getpid(), "memfd:wharf-pipe"), 3);
	cr_assert_eq(count_mappings(getpid(), "memfd:wharf-memory"), 1);
	/* Nothing that is shared has a name that could outlast it. */
	cr_assert_eq(count_mappings(process->pid, "w-s "),
		     count_mappings(process->pid, "memfd:") +
			     count_mappings(process->pid, "/dev/zero") +
			     count_mappings(process->pid, "/SYSV00000000"));
	cr_assert_eq(count_descriptors(process->pid, "/dev/shm"), criterions);

	process_stop(process);
	post_plenty(jobs, &service);
	process_kill(process);
	cr_assert_eq(mock_dial(geteuid(), service.address), -ECONNREFUSED);
	for (size_t i = 0; i < JOBS; i++) {
		check_still_serving();
		ENDS(jobs[i], TIMEOUT);
	}
	EVENTUALLY(side_stats(server).pipes == 1 && side_stats(server).channels == 1);
	cr_assert_eq(count_mappings(getpid(), "memfd:wharf-pipe"), 2);
	cr_assert_eq(count_mappings(getpid(), "memfd:wharf-memory"), 0);
	cr_assert_eq(count_descriptors(getpid(), "socket:"), sockets);
	cr_assert_eq(count_descriptors(getpid(), "memfd:wharf"), 0);
}

Test(crashes, killed_peer_fails_its_requests_and_leaves_nothing)
{
	check_killing_leaves_nothing(NULL);
}

Test(crashes, killed_peer_leaves_nothing_beside_a_network)
{
	stage_use_udp();
	check_killing_leaves_nothing("shm=auto");
}

static void
check_restart(const char *keys, const char *later_keys, uint64_t lossless)
{
	struct process *first = stage_fork();
	struct process *second = stage_fork();
	struct service service;
	struct job *write;

	fixture_open_client(
		(struct setup){.client_keys = keys, .client.loop.peer_timeout_us = WHARF_FOREVER});
	service = service_start(first, (struct service){.keys = keys, .allocates = true}, client);
	check_service(client, &service);
	process_kill(first);
	write = post_write(client, noise(MIB), MIB, service.remote);
	service = service_start(second, (struct service){.keys = later_keys, .allocates = true},
				NULL);
	ENDS(write, PEER_RESTARTED);
	check_service(client, &service);
	check_service(client, &service);
	cr_assert_eq(side_stats(client).channels_opened, 2);
	cr_assert_eq(side_stats(client).channels_lossless, lossless);
}

Test(crashes, restarted_peer_works_at_the_same_address)
{
	check_restart(NULL, NULL, 2);
}

Test(crashes, peer_that_restarts_without_shm_is_reached_by_the_network)
{
	stage_use_udp();
	check_restart("shm=auto", "shm=off", 1);
}

Test(crashes, stopped_peer_holds_up_nobody_and_then_goes_on)
{
	struct process *process = stage_fork();
	struct service service;
	struct job *jobs[JOBS];
	uint64_t sent;

	start(WHARF_FOREVER);
	service = service_start(process, (struct service){.keys = "offload=0"}, server);
	check_service(server, &service);
	process_stop(process);
	sent = side_stats(server).bytes_sent;
	for (size_t i = 0; i < JOBS; i++)
		jobs[i] = post_write(server, noise(RING_BYTES), RING_BYTES, service.remote);
	EVENTUALLY(side_stats(server).bytes_sent > sent + RING_BYTES / 2);
	for (size_t i = 0; i < JOBS; i++) {
		check_still_serving();
		cr_assert_not(jobs[i]->done);
	}
	process_continue(process);
	for (size_t i = 0; i < JOBS; i++)
		SUCCEEDS(jobs[i]);
	check_service(server, &service);
}

Test(crashes, peer_that_stays_stopped_times_out_and_can_come_back)
{
	struct process *process = stage_fork();
	struct service service;
	struct job *jobs[JOBS];

	start(SHORT_TIMEOUT_US);
	service = service_start(process, (struct service){0}, server);
	check_service(server, &service);
	process_stop(process);
	post_plenty(jobs, &service);
	for (size_t i = 0; i < JOBS; i++)
		ENDS(jobs[i], TIMEOUT);
	check_still_serving();
	process_continue(process);
	check_service(server, &service);
}

Test(crashes, what_a_peer_said_before_it_hung_up_is_delivered)
{
	uint8_t *memory = blank(100 * KIB);
	const uint8_t *source = noise(100 * KIB);
	struct wharf_remote remote;
	struct mock *mock;

	START(BOTH_MANUAL);
	remote = side_share(server, memory, 100 * KIB, READ_WRITE);
	mock = speech_open(server->loop);
	/* More than one turn takes, and by then the server is due to look at its sockets. */
	for (size_t at = 0; at < 100 * KIB; at += 10 * KIB)
		speech_write(mock, remote_plus(remote, at), source + at, 10 * KIB);
	mock_leave(mock);
	usleep(MILLISECOND_US);
	EVENTUALLY(side_stats(server).pipes == 0);
	SAME(memory, source, 100 * KIB);
}
