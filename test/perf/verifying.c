/* --verify passes what is right, and fails what is wrong. */
#include "program.h"

SUITE(verifying);

#define DAMAGE "--impair loss=2%,dup=2%,reorder=2%,corrupt=2%,seed=5"

/* The sizes take in one packet, several, and messages that are pulled. */
static double
sweep(const char *op, const char *test, const char *progress, const char *options)
{
	struct program *run =
		RUN(0,
		    "$PERF --verify --op %s --test %s --progress %s --json --count 20 "
		    "--window 4 --size 1K:100000 %s",
		    op, test, progress, options);

	cr_assert_str_eq(string(run, 0, "progress"), progress);
	return expect_counts(run, 8, 20);
}

static void
sweep_every_way(const char *op)
{
	expect_counts(
		RUN(0, "$PERF --verify --op %s --test bw --size 0:17 --count 3000 --json", op), 7,
		3000);
	sweep(op, "lat", "inline", "");
	cr_assert(sweep(op, "lat", "inline", DAMAGE) > 0);
	cr_assert(sweep(op, "bw", "inline", "--loops 2 " DAMAGE) > 0);
	sweep(op, "lat", "lcore", "");
	cr_assert(sweep(op, "bw", "lcore", DAMAGE) > 0);
}

Test(verifying, sends)
{
	sweep_every_way("send");
}

Test(verifying, writes)
{
	sweep_every_way("write");
}

Test(verifying, reads)
{
	sweep_every_way("read");
}

Test(verifying, a_size_whose_slots_do_not_rest)
{
	expect_counts(RUN(0, "$PERF --verify --op write --size 257M --count 2 --json"), 1, 2);
}

static void
expect_caught(const char *fault, const char *options)
{
	struct program *run =
		RUN(1, "FAULT=%s $FAULTY_PERF --size 5001 --count 50 --json %s", fault, options);

	cr_assert(number(run, 0, "errors") > 0, "%s: %s", run->command, run->out);
	expect_error(run, "not what was sent");
}

Test(verifying, the_faulty_build_passes_when_it_commits_no_fault)
{
	expect_counts(RUN(0, "$FAULTY_PERF --verify --op write --size 5001 --count 50 --json"), 1,
		      50);
}

Test(verifying, catches_one_wrong_bit)
{
	expect_caught("flip", "--verify --op send --test lat");
	expect_caught("flip", "--verify --op send --test bw");
	expect_caught("flip", "--verify --op write --test bw");
}

Test(verifying, catches_bytes_that_are_missing_or_from_elsewhere)
{
	expect_caught("shorten", "--verify --op read");
	expect_caught("misplace", "--verify --op read --test bw");
	expect_caught("misplace", "--verify --op write --test bw");
}

Test(verifying, catches_messages_out_of_order)
{
	expect_caught("delay", "--verify --op send --test bw");
}

Test(verifying, catches_what_lands_twice)
{
	expect_caught("repeat", "--verify --op send --test bw");
	expect_caught("repeat", "--verify --op write");
	expect_caught("repeat", "--verify --op read");
}

Test(verifying, the_far_ends_count_is_compared_even_without_it)
{
	expect_caught("repeat", "--op send --test bw");
}

Test(verifying, a_request_that_never_completes_does_not_hang_it)
{
	expect_error(
		RUN(1, "FAULT=lose $FAULTY_PERF --verify --size 5001 --count 50 --peer-timeout 1"),
		"stalled");
}
