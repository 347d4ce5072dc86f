#include <signal.h>

#include "program.h"

SUITE(prompt);

static struct program *
script(const char *options, const char *lines, int status)
{
	struct program *run = start("$PERF -i %s", options);

	type(run, lines);
	return finish(run, status);
}

Test(prompt, runs_one_test_after_another_with_new_settings)
{
	struct program *run = script("--json --count 40",
				     "set op write\nset size 1K:2K # A comment.\n\nstart\nwait\n"
				     "set op read\nset dev sim\nset size 7\nset verify on\nstart",
				     0);

	expect_counts(run, 3, 40);
	cr_assert_str_eq(string(run, 1, "op"), "write");
	cr_assert_str_eq(string(run, 2, "op"), "read");
	cr_assert_str_eq(string(run, 2, "driver"), "sim");
	cr_assert(number(run, 1, "size") == 2048 && number(run, 2, "size") == 7);
}

Test(prompt, watches_a_test_until_it_is_stopped)
{
	struct program *run = script("", "set test bw\nstart\nshow stats\nstop\nquit\nhelp\n", 0);

	EXPECT_TEXT(run->out, "running send bw 64: ");
	EXPECT_TEXT(run->out, "send bw on ethdev");
	cr_assert(strstr(run->out, "show config") == NULL, "it read on after quit");
}

Test(prompt, shows_its_settings_and_commands)
{
	struct program *run = script("--size 4K", "set window 8\nshow config\nhelp\n", 0);

	EXPECT_TEXT(run->out, "size          4K\n");
	EXPECT_TEXT(run->out, "window        8\n");
	EXPECT_TEXT(run->out, "show stats");
	EXPECT_TEXT(run->out, "set  impair KEYS");
}

Test(prompt, a_mistake_changes_nothing_and_sets_the_status)
{
	struct program *run = script("", "set size 9:1\nshow config\n", 2);

	expect_error(run, "size cannot be '9:1'");
	EXPECT_TEXT(run->out, "size          auto\n");
	expect_error(script("", "begin\n", 2), "'begin' is not a command");
	expect_error(script("--verify", "set op raw\nstart\n", 2), "nothing to verify");
	expect_error(script("", "start\nstart\n", 2), "a test is running");
	expect_error(script("", "start\nwait\n", 2), "never ends");
	expect_error(script("", "set size 1024G\nstart\n", 1), "lower --size");
}

Test(prompt, ctrl_c_stops_the_test_and_leaves)
{
	struct program *run = start("$PERF -i");

	type(run, "start\nshow stats\n");
	await(run, "running");
	kill(run->pid, SIGINT);
	await(run, "p99.9");
	finish(run, 0);
}

Test(prompt, a_terminal_completes_words)
{
	struct program *run = start("script -qec 'exec $PERF -i' /dev/null");

	await(run, "wharf-perf> ");
	type(run, "se\tprog\tlc\t\nsh\tc\t\nq\t\n");
	await(run, "progress      lcore");
	finish(run, 0);
}
