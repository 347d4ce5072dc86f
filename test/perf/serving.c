/* Two processes, on memif. */
#include <signal.h>
#include <unistd.h>

#include "program.h"

#define MEMIF(role)	"ethdev,vdev=[net_memif0,role=" role ",socket=%s,socket-abstract=no]"
#define CLIENT(program) program " --dev " MEMIF("client") "%s,ip=198.18.0.2 --connect %s %s"

static char directory[] = "/tmp/wharf-perf-XXXXXX";
static char socket_path[64];
static char address[64];
static const char *queues = ""; /* Both ends of a memif need as many. */

static void
clean_up(void)
{
	unlink(socket_path);
	rmdir(directory);
	programs_forget();
}

TestSuite(serving, .fini = clean_up, .timeout = 240);

static struct program *
serve(const char *listen, const char *queues_key, const char *options)
{
	struct program *server;

	queues = queues_key;
	cr_assert(mkdtemp(directory) != NULL);
	snprintf(socket_path, sizeof(socket_path), "%s/memif", directory);
	server = start("$PERF --dev " MEMIF("server") "%s --listen %s %s", socket_path, queues,
		       listen, options);
	await(server, "\n");
	cr_assert(sscanf(server->out, "listening on %63s", address) == 1, "%s", server->err);
	return server;
}

static struct program *
visit(const char *options)
{
	return start(CLIENT("$PERF"), socket_path, queues, address, options);
}

/* Returns once its traffic flows. */
static struct program *
visit_and_stay(const char *options)
{
	struct program *client = start(CLIENT("$PERF -i"), socket_path, queues, address, options);

	type(client, "start\nshow stats\n");
	await(client, "running");
	return client;
}

static void
interrupt(struct program *program, int status)
{
	kill(program->pid, SIGINT);
	finish(program, status);
}

Test(serving, once_serves_a_whole_sweep_on_the_port_that_it_picked)
{
	struct program *server = serve("198.18.0.1:0", "", "--once");

	EXPECT_TEXT(address, "198.18.0.1:");
	cr_assert_str_neq(address, "198.18.0.1:0");
	expect_counts(finish(visit("--verify --size 1K:64K --count 20 --json"), 0), 7, 20);
	cr_assert_str_empty(finish(server, 0)->err);
}

Test(serving, clients_come_one_after_another_until_ctrl_c)
{
	struct program *server = serve("198.18.0.1", "", "--progress lcore");

	cr_assert_str_eq(address, "198.18.0.1:7400");
	expect_counts(finish(visit("--op write --size 1M --verify --count 9 --json"), 0), 1, 9);
	expect_counts(finish(visit("--op raw --test bw --checksum --count 9 --json"), 0), 1, 9);
	expect_counts(finish(visit("--op read --test bw --count 9 --json"), 0), 1, 9);
	interrupt(server, 0);
	cr_assert_str_empty(server->err);
}

Test(serving, a_clients_loops_spread_over_the_servers)
{
	struct program *server = serve("198.18.0.1", ",queues=2", "--loops 2 --once");

	/* A loop takes one raw test at a time, so these must have had one each. */
	expect_counts(finish(visit("--loops 2 --op raw --test bw --count 20 --json"), 0), 1, 20);
	finish(server, 0);
}

Test(serving, several_loops_on_memif_must_say_how_many_queues)
{
	expect_error(RUN(2, "$PERF --dev " MEMIF("server") " --listen :0 --loops 2", "unused"),
		     "queues=N");
}

Test(serving, one_loop_serves_several_at_once)
{
	struct program *server = serve("198.18.0.1", ",queues=3", "");

	expect_counts(finish(visit("--loops 3 --test bw --size 2K --verify --count 900 --json"), 0),
		      1, 900);
	expect_error(finish(visit("--loops 3 --op raw"), 1), "one raw test at a time");
	interrupt(server, 0);
}

Test(serving, a_dead_clients_memory_serves_the_next)
{
	struct program *server = serve("198.18.0.1", "", "--max-memory 100M --peer-timeout 1");
	struct program *client = visit_and_stay("--op write --size 64M");

	kill(client->pid, SIGKILL);
	finish(client, 128 + SIGKILL);
	await(server, "dropped the client at 198.18.0.2");
	expect_counts(finish(visit("--op write --size 64M --count 1 --json"), 0), 1, 1);
	expect_error(finish(visit("--op write --size 128M"), 1), "refused: the test needs");
	interrupt(server, 0);
}

Test(serving, requests_that_make_no_sense_are_refused)
{
	static const char *const faults[] = {"kind",	 "operation", "test",  "size",	"window",
					     "datagram", "endpoint",  "flags", "policy"};
	struct program *server = serve("198.18.0.1", "", "");

	for (size_t i = 0; i < sizeof(faults) / sizeof(faults[0]); i++)
		expect_error(RUN(1, CLIENT("FAULT=%s $FAULTY_PERF"), faults[i], socket_path, queues,
				 address, "--test bw"),
			     "refused: ");
	expect_counts(finish(visit("--count 5 --json"), 0), 1, 5);
	interrupt(server, 0);
}

Test(serving, once_fails_with_its_client)
{
	struct program *server = serve("198.18.0.1", "", "--once");

	RUN(1, CLIENT("FAULT=flip $FAULTY_PERF"), socket_path, queues, address,
	    "--verify --size 1K --count 50");
	expect_error(finish(server, 1), "test failed");
}

Test(serving, a_wrong_port_is_an_error_and_not_a_hang)
{
	struct program *server = serve("198.18.0.1", "", "");

	snprintf(address, sizeof(address), "198.18.0.1:9");
	expect_error(finish(visit("--peer-timeout 300ms"), 1), "198.18.0.1:9 cannot be reached");
	interrupt(server, 0);
}
