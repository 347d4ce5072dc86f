/* --op queue, with both ends in one process. */
#include "program.h"

SUITE(queues);

#define QUEUE  "--op queue --json "
#define DAMAGE " --impair loss=2%%,dup=2%%,reorder=2%%,corrupt=2%%,seed=5"

/* Its first two sizes travel with their requests, and the owner moves the other two. */
#define SWEEP " --size 4K:20001 --count 20 --window 4"

Test(queues, the_owner_counts_each_enqueue)
{
	struct program *run =
		RUN(0, "$PERF " QUEUE "--test lat --size 0:1 --count 20 --policy none");

	expect_counts(run, 2, 20);
	cr_assert_str_eq(string(run, 0, "op"), "queue");
	cr_assert(number(run, 0, "lat_p50_us") > 0);
	expect_counts(RUN(0, "$PERF " QUEUE "--test bw --window 4096 --count 9000"), 1, 9000);
	expect_counts(RUN(0, "$PERF " QUEUE "--test bw --progress lcore" SWEEP), 4, 20);
}

Test(queues, each_entry_is_verified)
{
	expect_counts(RUN(0, "$PERF " QUEUE "--verify --test lat --size 0:1 --count 20"), 2, 20);
	cr_assert(expect_counts(RUN(0, "$PERF " QUEUE "--verify --test bw --loops 2" SWEEP DAMAGE),
				4, 20) > 0);
}

static void
expect_caught(const char *fault, const char *options)
{
	struct program *run =
		RUN(1, "FAULT=%s $FAULTY_QUEUE_PERF " QUEUE "--test bw --window 32 --count 50 %s",
		    fault, options);

	cr_assert(number(run, 0, "errors") > 0, "%s: %s", run->command, run->out);
	expect_error(run, "not what was sent");
}

Test(queues, verifying_catches_an_entry_that_is_wrong_repeated_or_out_of_turn)
{
	expect_caught("flip", "--verify");
	expect_caught("shorten", "--verify");
	expect_caught("double", "--verify");
	expect_caught("delay", "--verify");
}

Test(queues, the_owners_count_is_compared_even_without_it)
{
	expect_caught("double", "");
}
