/* A client and a server that share nothing but the link. */
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "child.h"
#include "fixture.h"

#define REGION_BYTES (2 * MIB)

SUITE(processes);

/* Tells its client where its memory is, then echoes messages until an empty one. */
static void
serve(void)
{
	uint8_t *inbox = blank(REGION_BYTES);
	struct wharf_remote remote =
		side_share(server, blank(REGION_BYTES), REGION_BYTES, READ_WRITE);
	uint64_t length;

	server->peer = SUCCEEDS(post_receive(server, NULL, 0)).peer;
	SUCCEEDS(post_send(server, &remote, sizeof(remote)));
	while ((length = SUCCEEDS(post_receive(server, inbox, REGION_BYTES)).length) > 0)
		SUCCEEDS(post_send(server, inbox, length));
}

static void
be_server(int socket)
{
	fixture_open_server((struct setup){0});
	say_ready(socket);
	serve();
	fixture_stop();
	_exit(EXIT_SUCCESS);
}

static void
child_finish(struct child child)
{
	int status;

	SUCCEEDS(post_send(client, NULL, 0));
	EVENTUALLY(waitpid(child.pid, &status, WNOHANG) == child.pid);
	cr_assert_eq(status, 0);
}

static struct wharf_remote
greet(void)
{
	struct wharf_remote remote;

	SUCCEEDS(post_send(client, NULL, 0));
	SUCCEEDS(post_receive(client, &remote, sizeof(remote)));
	return remote;
}

/* On a busy machine a process's first answer can outlast a short timeout. This one is a refusal. */
static bool
server_answers(void)
{
	struct job *read = post_read(client, blank(1), 1, (struct wharf_remote){0});

	return job_wait(HERE, read).status == WHARF_STATUS_REMOTE_ACCESS;
}

static struct wharf_remote
connect_to(struct child child, uint64_t timeout_us)
{
	child_start(child);
	fixture_open_client((struct setup){.client.loop.peer_timeout_us = timeout_us});
	OK(wharf_peer_insert(client->loop, network_server(0, WHARF_DEFAULT_PORT), NULL,
			     &client->peer));
	EVENTUALLY(server_answers());
	return greet();
}

Test(processes, exchange_messages_and_memory)
{
	struct wharf_remote remote;
	struct child child;

	network_create(1, true);
	child = child_fork(be_server);
	remote = connect_to(child, 0);
	for (size_t length = 1; length <= REGION_BYTES; length = 3 * length + 1) {
		uint8_t *source = noise(length);
		uint8_t *copy = blank(length);

		post_send(client, source, length);
		RECEIVES(post_receive(client, blank(length), length), source, length);
		post_write(client, source, length, remote);
		SUCCEEDS(post_read(client, copy, length, remote));
		SAME(copy, source, length);
	}
	child_finish(child);
}

Test(processes, killed_server_times_out)
{
	struct wharf_remote remote;
	struct child child;

	network_create(1, true);
	child = child_fork(be_server);
	remote = connect_to(child, SECOND_US);
	child_signal(child, SIGKILL);
	ENDS(post_write(client, noise(MIB), MIB, remote), TIMEOUT);
}

Test(processes, time_spent_stopped_is_not_the_peers_silence)
{
	struct wharf_remote remote;
	struct child child;
	struct job *write;
	pid_t self = getpid();
	pid_t waker;

	network_create(1, true);
	child = child_fork(be_server);
	remote = connect_to(child, SECOND_US);
	child_signal(child, SIGSTOP);
	write = post_write(client, noise(8), 8, remote);
	sides_run_for(A_WHILE_US);

	waker = fork();
	cr_assert_geq(waker, 0);
	if (waker == 0) {
		kill(self, SIGSTOP);
		sleep(2);
		kill(self, SIGCONT);
		_exit(EXIT_SUCCESS);
	}
	EVENTUALLY(waitpid(waker, NULL, WNOHANG) == waker);
	sides_run_for(A_WHILE_US);
	cr_assert_eq(kill(child.pid, SIGCONT), 0);
	SUCCEEDS(write);
	child_finish(child);
}

/* memif does not connect a second time, so Meson leaves this one out there. */
Test(processes, restarted_server_is_told_from_its_old_self)
{
	struct wharf_remote stale;
	struct child second;
	struct child first;
	struct job *write;

	network_create(1, true);
	first = child_fork(be_server);
	second = child_fork(be_server);
	stale = connect_to(first, WHARF_FOREVER);
	child_signal(first, SIGKILL);
	write = post_write(client, noise(8), 8, stale);
	child_start(second);

	ENDS(write, PEER_RESTARTED);
	greet();
	ENDS(post_write(client, noise(8), 8, stale), REMOTE_ACCESS);
	child_finish(second);
}
