/* --key and --policy, in one process and over loopback. */
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

#include "program.h"

/* So long that a refusal which waited for it would be taken for a hang. */
#define CLIENT "$PERF --connect %s --peer-timeout 1h --count 5 --json %s"

static char address[64];

static void
make_keys(void)
{
	scratch_enter();
	RUN(0, "sh -c '$WHARF keygen key && $WHARF keygen other'");
}

TestSuite(protection, .init = make_keys, .fini = scratch_leave, .timeout = 240);

static struct program *
serve(const char *options)
{
	struct program *server = start("$PERF --listen :0 %s", options);

	await(server, "\n");
	cr_assert(sscanf(server->out, "listening on %63s", address) == 1, "%s", server->err);
	return server;
}

static void
expect_served(const char *options, const char *policy)
{
	struct program *client = RUN(0, CLIENT, address, options);

	expect_counts(client, 1, 5);
	cr_assert_str_eq(string(client, 0, "policy"), policy);
}

static void
expect_refused(const char *options, const char *words)
{
	struct program *client = RUN(1, CLIENT, address, options);

	expect_error(client, words);
	cr_assert_str_empty(client->out);
}

Test(protection, each_policy_at_the_prompt)
{
	static const char *const policies[] = {"encrypted", "encrypted", "signed", "signed",
					       "plain",	    "plain",	 "plain"};
	struct program *run = start("$PERF -i --json --verify --count 20 --size 5K --key key");

	type(run, "set op write\nstart\nwait\nset op send-inv\nstart\nwait\n"
		  "set policy signed\nstart\nwait\nset op read\nstart\nwait\n"
		  "set policy none\nstart\nwait\nset op send-inv\nstart\nwait\n"
		  "set policy auto\nset key none\nstart\n");
	expect_counts(finish(run, 0), 7, 20);
	for (size_t row = 0; row < rows(run); row++)
		cr_assert_str_eq(string(run, row, "policy"), policies[row], "row %zu", row);
}

Test(protection, a_pipe_serves_both_ends_and_the_heading_has_the_policy)
{
	EXPECT_TEXT(RUN(0, "bash -c '$PERF --dev udp --key <(cat key) --count 5'")->out,
		    ", encrypted.");
	expect_error(RUN(1, "bash -c '$PERF --dev udp --key <(yes)'"), "larger");
}

Test(protection, a_bad_file_is_a_failure_with_its_cure)
{
	expect_error(RUN(1, "$PERF --listen :0 --key missing"), "no key file 'missing'");
	expect_error(RUN(2, "$PERF --dev udp,key=key --key key"), "key");
	cr_assert(chmod("key", 0644) == 0 && truncate("other", 40) == 0);
	expect_error(RUN(1, "$PERF --dev udp --key key"), "chmod 600 key");
	expect_error(RUN(1, "$PERF --dev udp --key other"), "cut short");
}

Test(protection, a_server_refuses_at_once_and_goes_on)
{
	struct program *server = serve("--key key --once");

	expect_refused("--key other", "same key file");
	expect_refused("", "same key file");
	expect_served("--key key --policy plain --op write --verify", "encrypted");
	cr_assert_str_empty(finish(server, 0)->err);

	server = serve("--once");
	expect_refused("--key key", "same key file");
	expect_served("", "plain");
	finish(server, 0);
}

Test(protection, the_stronger_end_decides_and_raw_needs_a_plain_channel)
{
	struct program *server = serve("--key key --policy signed");

	expect_refused("--key key --policy plain --op raw", "the channel is signed");
	expect_served("--key key --policy none --op fadd --verify --loops 2", "signed");
	expect_served("--key key --op read --verify", "encrypted");
	kill(server->pid, SIGINT);
	cr_assert_str_empty(finish(server, 0)->err);

	server = serve("--key key --policy plain");
	expect_served("--op raw", "plain");
	expect_served("--key key --policy signed --op write", "signed");
	kill(server->pid, SIGINT);
	finish(server, 0);
}

Test(protection, sighup_reloads_the_keys_or_keeps_them)
{
	struct program *server = serve("--key key");
	struct program *stayer = start("$PERF -i --json --connect %s --key key --verify", address);

	type(stayer, "start\nshow stats\n");
	await(stayer, "running");
	RUN(0, "sh -c 'cp key old && echo damage >>key'");
	kill(server->pid, SIGHUP);
	await(server, "the old keys stay: line 2 of key file 'key'");
	expect_served("--key old", "encrypted");

	RUN(0, "cp other key");
	kill(server->pid, SIGHUP);
	await(server, "reloaded the keys from key\n");
	expect_refused("--key old", "same key file");
	expect_served("--key other", "encrypted");

	type(stayer, "stop\n");
	cr_assert_gt(number(finish(stayer, 0), 0, "count"), 0);
	kill(server->pid, SIGINT);
	expect_error(finish(server, 0), "the old keys stay");
}

Test(protection, sighup_finds_the_file_in_a_device_string)
{
	struct program *server = serve("--dev udp,key=key,policy=signed --once");

	RUN(0, "cp other key");
	kill(server->pid, SIGHUP);
	await(server, "reloaded the keys from key\n");
	expect_served("--dev udp,policy=signed,key=other", "signed");
	finish(server, 0);
}
