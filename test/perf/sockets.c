/* On udp, over loopback, and on shared memory, as any user. A client has both, so its server
 * decides. */
#include <signal.h>

#include "program.h"

SUITE(sockets);

static char address[64];

static struct program *
serve(const char *options)
{
	struct program *server = start("$PERF --listen %s", options);

	await(server, "\n");
	cr_assert(sscanf(server->out, "listening on %63s", address) == 1, "%s", server->err);
	return server;
}

Test(sockets, both_ends_in_one_process)
{
	struct program *run = RUN(0, "$PERF --dev udp --loops 2 --op write --test bw --size 100K "
				     "--count 40 --verify --impair loss=2%% --json");

	cr_assert_gt(expect_counts(run, 1, 40), 0);
	cr_assert_str_eq(string(run, 0, "driver"), "udp");
}

Test(sockets, both_ends_in_two)
{
	struct program *server = serve(":0 --once --dev udp");
	struct program *client =
		RUN(0, "$PERF --connect %s --op connected --size 20K --count 9 --verify --json",
		    address);

	EXPECT_TEXT(address, "127.0.0.1:");
	expect_counts(client, 1, 9);
	cr_assert_str_eq(string(client, 0, "driver"), "udp");
	cr_assert_str_empty(finish(server, 0)->err);
}

/* Returns the bytes that were copied only once. */
static double
expect_shared(struct program *run)
{
	expect_counts(run, 1, 9);
	cr_assert_str_eq(string(run, 0, "driver"), "shm");
	return number(run, 0, "offloaded_bytes");
}

#define LARGE " --test bw --size 2M --count 9 --verify --json"

Test(sockets, two_processes_share_memory_unless_told_not_to)
{
	struct program *server = serve(":0");

	expect_shared(RUN(0, "$PERF --connect %s --op tagged" LARGE, address));
	/* Any kernel lets this be mapped, though it may not let other memory be read. */
	cr_assert_gt(
		expect_shared(RUN(0, "$PERF --connect %s --dev shm --op read --memory shared" LARGE,
				  address)),
		0);
	cr_assert_eq(expect_shared(RUN(0, "$PERF --connect %s --dev shm,offload=0 --op write" LARGE,
				       address)),
		     0);
	cr_assert_str_eq(string(RUN(0, "$PERF --connect %s --dev udp --count 9 --json", address), 0,
				"driver"),
			 "udp");
	kill(server->pid, SIGINT);
	cr_assert_str_empty(finish(server, 0)->err);
}

Test(sockets, both_ends_share_memory_in_one_process)
{
	cr_assert_gt(expect_shared(RUN(0, "$PERF --dev shm --op write" LARGE)), 0);
}

/* Not on memif, where DPDK would unmap the rings under a burst that the signal had stopped. */
Test(sockets, a_ping_pong_notices_that_its_server_has_gone_silent)
{
	struct program *server = serve(":0 --dev udp");
	struct program *client = start("$PERF -i --connect %s --peer-timeout 1 --time 1h", address);

	type(client, "start\nshow stats\n");
	await(client, "running");
	kill(server->pid, SIGSTOP);
	expect_error(finish(client, 1), "silent");
	kill(server->pid, SIGCONT);
	kill(server->pid, SIGINT);
	finish(server, 0);
}

Test(sockets, a_server_outlives_a_killed_client)
{
	struct program *server = serve("127.0.0.2:0 --loops 2 --peer-timeout 1 --dev udp");
	struct program *client = start("$PERF -i --connect %s --op write --size 1M", address);

	EXPECT_TEXT(address, "127.0.0.2:");
	type(client, "start\nshow stats\n");
	await(client, "running");
	kill(client->pid, SIGKILL);
	finish(client, 128 + SIGKILL);
	await(server, "dropped the client at 127.0.0.1");
	expect_counts(RUN(0, "$PERF --connect %s --loops 2 --op raw --test bw --count 20 --json",
			  address),
		      1, 20);
	expect_error(RUN(1, "$PERF --listen %s", address), "is in use");
	kill(server->pid, SIGINT);
	finish(server, 0);
	expect_error(RUN(1, "$PERF --connect %s --peer-timeout 200ms", address), "listens");
}

/* On shared memory. */
Test(sockets, one_loop_keeps_a_queue_for_each_client_loop_and_frees_a_dead_ones)
{
	struct program *server = serve(":0 --max-memory 100M --peer-timeout 500ms");
	struct program *client =
		start("$PERF -i --connect %s --op queue --test bw --size 1M --window 64", address);

	type(client, "start\nshow stats\n");
	await(client, "running");
	kill(client->pid, SIGKILL);
	finish(client, 128 + SIGKILL);
	await(server, "dropped the client at 127.0.0.1");
	expect_counts(RUN(0,
			  "$PERF --connect %s --loops 3 --op queue --test bw --size 8K:16K "
			  "--window 8 --count 60 --verify --json",
			  address),
		      2, 60);
	expect_error(
		RUN(1, "$PERF --connect %s --op queue --test bw --size 1M --window 128", address),
		"refused: the test needs");
	kill(server->pid, SIGINT);
	finish(server, 0);
}
