/* Peers that die, restart, stall, are cut off or come late. */
#include <signal.h>
#include <unistd.h>

#include "scene.h"

/* Stops that are well within the timeout, and well beyond it. */
#define BRIEF_US (SHORT_TIMEOUT_US / 5)
#define LONG_US	 (2 * SHORT_TIMEOUT_US)

#define WORK_JOBS 6

HOSTS_SUITE(failures);

static struct scene
impatient(enum driver_kind serving, enum driver_kind calling)
{
	return (struct scene){
		.server = {.driver = serving, .loop.peer_timeout_us = SHORT_TIMEOUT_US},
		.client = {.driver = calling, .loop.peer_timeout_us = SHORT_TIMEOUT_US},
	};
}

/* Its tag is one that no echo has. */
static struct job *
post_directed_receive(void)
{
	return ASK(client, RECEIVE, .peer = client->peer, .flags = WHARF_TAGGED, .match.tag = 1);
}

/* One of each sort that waits for the peer in a way of its own. */
static void
post_work(struct job *jobs[WORK_JOBS])
{
	jobs[0] = post_directed_receive();
	jobs[1] = post_send(client, noise(8), 8);
	jobs[2] = post_send(client, noise(PULLED_BYTES), PULLED_BYTES);
	jobs[3] = post_read(client, blank(MIB), MIB, server_memory);
	jobs[4] = post_write(client, noise(MIB), MIB, server_memory);
	jobs[5] = ASK(client, NOP);
}

/* A second completion for any of them would fail whatever polls next. */
static void
check_work_ends(struct job *jobs[WORK_JOBS], enum wharf_status status)
{
	for (size_t i = 0; i < WORK_JOBS; i++)
		job_check_status(HERE, jobs[i], status);
}

static void
check_lost(enum wharf_status status)
{
	struct wharf_event event = EVENT(client, PEER_LOST);

	CHECK(event.peer == client->peer && event.status == status, "the peer was lost with \"%s\"",
	      wharf_status_name(event.status));
}

Test(failures, killed_peer_fails_each_request_once_and_others_see_no_pause)
{
	struct process *bystander;
	struct process *victim;
	struct job *jobs[WORK_JOBS];
	wharf_peer_t dead;
	unsigned int echoes = 0;
	uint64_t start;

	hosts_link();
	bystander = process_fork(SERVER_HOST);
	victim = process_fork(SERVER_HOST);
	scene_open_server(bystander, (struct scene){.server.driver = ETHDEV});
	scene_start(victim, impatient(UDP, UDP));
	OK(wharf_peer_watch(client->loop, client->peer));
	check_traffic(KIB);

	start = now_us();
	check_echo(8);
	process_kill(victim);
	post_work(jobs);
	dead = client->peer;
	client->peer = peer_at(client, host_ip(SERVER_HOST, IPV4, ETHDEV_NUMBER(SERVER_HOST)),
			       WHARF_DEFAULT_PORT);
	for (; !jobs[0]->done; echoes++) {
		check_echo(PULLED_BYTES);
		sides_run_for(A_WHILE_US);
	}
	CHECK(echoes > 1, "the other peer had to wait");
	CHECK(now_us() - start >= SHORT_TIMEOUT_US, "it was given up before the timeout");
	check_work_ends(jobs, WHARF_STATUS_TIMEOUT);
	TIMES_OUT(jobs[1], REFUSED, "nothing listens");
	check_echo(8);
	client->peer = dead;
	check_lost(WHARF_STATUS_TIMEOUT);
	NO_EVENT(client);
}

Test(failures, restarted_peer_is_told_from_its_old_self_and_keeps_its_handle)
{
	struct process *lives[4];

	hosts_route();
	for (size_t i = 0; i < RTE_DIM(lives); i++)
		lives[i] = process_fork(SERVER_HOST);
	EACH_DRIVER(driver) {
		struct scene scene = {
			.family = IPV6,
			.server = {.driver = driver},
			.client = {.driver = driver, .loop.peer_timeout_us = WHARF_FOREVER}};
		struct job *jobs[WORK_JOBS];
		struct wharf_remote stale;

		scene_start(lives[2 * driver], scene);
		OK(wharf_peer_watch(client->loop, client->peer));
		check_traffic(KIB);
		stale = server_memory;
		process_kill(lives[2 * driver]);
		post_work(jobs);
		scene_open_server(lives[2 * driver + 1], scene);

		check_work_ends(jobs, WHARF_STATUS_PEER_RESTARTED);
		check_lost(WHARF_STATUS_PEER_RESTARTED);
		ENDS(post_write(client, noise(8), 8, stale), REMOTE_ACCESS);
		check_traffic(PULLED_BYTES);
	}
}

/* Until then udp's packets are refused, and nobody answers for ethdev's address. */
Test(failures, request_waits_for_a_late_peer_and_a_clean_close_is_told)
{
	struct process *process;

	hosts_link();
	process = process_fork(SERVER_HOST);
	EACH_DRIVER(driver) {
		struct scene scene = {
			.family = IPV4,
			.server = {.driver = driver},
			.client = {.driver = driver, .loop.peer_timeout_us = WHARF_FOREVER}};
		uint8_t *message = noise(PULLED_BYTES);
		struct job *receive;
		struct job *send;

		scene_open_client(scene);
		OK(wharf_peer_watch(client->loop, client->peer));
		receive = post_directed_receive();
		send = post_send(client, message, PULLED_BYTES);
		sides_run_for(BRIEF_US);
		CHECK(!send->done && !receive->done, "a request ended with no peer");
		scene_open_server(process, scene);
		SUCCEEDS(send);
		RECEIVES(post_receive(client, blank(PULLED_BYTES), PULLED_BYTES), message,
			 PULLED_BYTES);

		process_call(process, echo_stop, NULL, 0);
		ENDS(receive, PEER_CLOSED);
		check_lost(WHARF_STATUS_PEER_CLOSED);
	}
}

/* Makes the peer silent briefly, which fails nothing, and then until its requests have failed. */
static void
check_silences(struct process *process, void (*begin)(struct process *),
	       void (*end)(struct process *))
{
	uint8_t *source = noise(MIB);
	uint8_t *copy = blank(MIB);
	struct job *jobs[WORK_JOBS];
	struct job *write;

	OK(wharf_peer_watch(client->loop, client->peer));
	check_traffic(KIB);
	begin(process);
	write = post_write(client, source, MIB, server_memory);
	sides_run_for(BRIEF_US);
	CHECK(!write->done, "a write to a silent peer ended");
	end(process);
	SUCCEEDS(write);
	SUCCEEDS(post_read(client, copy, MIB, server_memory));
	SAME(copy, source, MIB);

	begin(process);
	post_work(jobs);
	check_work_ends(jobs, WHARF_STATUS_TIMEOUT);
	TIMES_OUT(jobs[1], NONE, "silent");
	check_lost(WHARF_STATUS_TIMEOUT);
	end(process);

	/* It may yet take the messages that failed, and echo them: so this uses none. */
	check_memory(MIB);
}

Test(failures, stopped_peer_is_given_up_only_at_the_timeout_and_comes_back)
{
	struct process *process;

	hosts_link();
	process = process_fork(SERVER_HOST);
	scene_start(process, impatient(UDP, ETHDEV));
	check_silences(process, process_stop, process_continue);
}

static void
partition(struct process *process __rte_unused)
{
	router_filter("drop");
}

static void
heal(struct process *process __rte_unused)
{
	router_filter("");
}

Test(failures, partition_fails_requests_only_at_the_timeout_and_heals)
{
	struct process *process;

	hosts_route();
	process = process_fork(SERVER_HOST);
	scene_start(process, impatient(ETHDEV, UDP));
	check_silences(process, partition, heal);
}

static void
stop_for_long(void *pid)
{
	CHECK(kill(*(pid_t *)pid, SIGSTOP) == 0 && usleep(LONG_US) == 0 &&
		      kill(*(pid_t *)pid, SIGCONT) == 0,
	      "stopping the test: %s", strerror(errno));
}

/* The peer is stopped for longer, so no packet is waiting to show that it lives. */
Test(failures, time_spent_stopped_is_not_the_peers_silence)
{
	struct process *process;
	struct process *warden;
	struct job *write;
	pid_t self = getpid();

	hosts_link();
	process = process_fork(SERVER_HOST);
	warden = process_fork(CLIENT_HOST);
	scene_start(process, impatient(UDP, UDP));
	check_traffic(KIB);
	process_stop(process);
	write = post_write(client, noise(MIB), MIB, server_memory);
	sides_run_for(A_WHILE_US);

	CALL(warden, stop_for_long, &self);
	sides_run_for(A_WHILE_US);
	process_continue(process);
	SUCCEEDS(write);
	check_traffic(KIB);
}

static void
compute(void *unused __rte_unused)
{
	usleep(4 * SHORT_TIMEOUT_US);
}

/* One server on each driver, watched by a client that does not poll either. */
Test(failures, process_that_does_not_poll_is_not_taken_for_dead)
{
	struct process *processes[2];
	struct wharf_remote memories[2];
	wharf_peer_t peers[2];
	struct job *receives[2];

	hosts_link();
	EACH_DRIVER(driver)
		processes[driver] = process_fork(SERVER_HOST);
	scene_open_client(impatient(UDP, UDP));
	EACH_DRIVER(driver) {
		struct scene scene = impatient(driver, UDP);

		scene_open_server(processes[driver], scene);
		memories[driver] = server_memory;
		client->peer = peers[driver] = peer_at(
			client, party_ip(SERVER_HOST, IPV4, scene.server), WHARF_DEFAULT_PORT);
		receives[driver] = post_directed_receive();
		check_echo(8);
	}
	EACH_DRIVER(driver)
		process_begin(processes[driver], compute, NULL, 0);
	usleep(3 * SHORT_TIMEOUT_US);

	EACH_DRIVER(driver) {
		client->peer = peers[driver];
		server_memory = memories[driver];
		check_memory(MIB);
	}
	EACH_DRIVER(driver) {
		process_await(processes[driver], NULL, 0);
		CHECK(!receives[driver]->done, "a busy peer was given up");
		CHECK(server_stats(processes[driver]).channels_failed == 0,
		      "it gave its client up");
	}
}
