/* Both ends in one process. */
#include <signal.h>
#include <time.h>

#include "program.h"

SUITE(measuring);

static void
expect_ratio(double actual, double expected, double tolerance)
{
	cr_assert(actual >= expected * (1 - tolerance) && actual <= expected * (1 + tolerance),
		  "%f is not %f", actual, expected);
}

static void
expect_consistent(const char *op, const char *test, double laps_per_operation)
{
	struct program *run =
		RUN(0, "$PERF --op %s --test %s --size 3K --count 500 --json", op, test);
	double seconds = number(run, 0, "seconds");

	expect_counts(run, 1, 500);
	cr_assert_str_empty(run->err);
	cr_assert_str_eq(string(run, 0, "op"), op);
	cr_assert_str_eq(string(run, 0, "test"), test);
	cr_assert_str_eq(string(run, 0, "driver"), "ethdev");
	cr_assert(number(run, 0, "size") == 3072 && number(run, 0, "offloaded_bytes") == 0);
	expect_ratio(number(run, 0, "ops_per_s"), 500 / seconds, 1e-6);
	expect_ratio(number(run, 0, "bytes_per_s"), 500 * 3072 / seconds, 1e-6);
	cr_assert(number(run, 0, "lat_p50_us") > 0);
	cr_assert(number(run, 0, "lat_p50_us") <= number(run, 0, "lat_p99_us"));
	cr_assert(number(run, 0, "lat_p99_us") <= number(run, 0, "lat_p999_us"));
	cr_assert(number(run, 0, "lat_mean_us") <= number(run, 0, "lat_max_us") * 1.01);
	/* The laps lie end to end inside the test, so a round trip must have been halved. */
	cr_assert(number(run, 0, "lat_mean_us") * 500 * laps_per_operation <= seconds * 1.000001e6);
}

Test(measuring, sends)
{
	expect_consistent("send", "lat", 2);
	expect_consistent("send", "bw", 0);
}

Test(measuring, writes)
{
	expect_consistent("write", "lat", 1);
	expect_consistent("write", "bw", 0);
}

Test(measuring, reads)
{
	expect_consistent("read", "lat", 1);
	expect_consistent("read", "bw", 0);
}

Test(measuring, the_default_is_a_table_of_send_latency)
{
	struct program *run = RUN(0, "$PERF --count 77");

	EXPECT_TEXT(run->out, "send lat on ethdev");
	EXPECT_TEXT(run->out, "half a round trip");
	EXPECT_TEXT(run->out, "p99.9");
	EXPECT_TEXT(run->out, "\n    64          77 ");
}

Test(measuring, a_sweep_doubles_and_ends_on_its_maximum)
{
	static const double sizes[] = {0, 1, 2, 4, 8, 11};
	struct program *run = RUN(0, "$PERF --size 0:11 --count 10 --json");

	expect_counts(run, 6, 10);
	for (size_t row = 0; row < 6; row++)
		cr_assert(number(run, row, "size") == sizes[row]);
}

Test(measuring, time_ends_a_test_before_a_count_that_is_out_of_reach)
{
	struct program *run =
		RUN(0, "$PERF --test bw --window 3 --time 100ms --count 1000G --json");

	cr_assert(number(run, 0, "seconds") >= 0.1 && number(run, 0, "count") > 0);
	cr_assert(number(run, 0, "window") == 3 && number(run, 0, "errors") == 0);
}

Test(measuring, a_warm_up_takes_its_time_and_is_not_counted)
{
	time_t before = time(NULL);

	expect_counts(RUN(0, "$PERF --size 1:2 --count 10 --warm-up 2 --json"), 2, 10);
	cr_assert(time(NULL) - before >= 2);
}

Test(measuring, loops_share_the_count)
{
	struct program *run = RUN(0, "$PERF --loops 2 --test bw --size 1K:2K --count 1001 --json");

	expect_counts(run, 2, 1001);
	cr_assert(number(run, 0, "loops") == 2);
	expect_counts(RUN(0, "$PERF --loops 16 --op write --verify --count 2 --json"), 1, 2);
}

Test(measuring, on_a_named_device)
{
	struct program *run =
		RUN(0, "$PERF --dev sim --verify --count 50 --impair loss=20%% --json");

	cr_assert(expect_counts(run, 1, 50) > 0);
	cr_assert_str_eq(string(run, 0, "driver"), "sim");
	expect_counts(RUN(0, "$PERF --dev sim,ip=198.18.7.7 --count 50 --json"), 1, 50);
}

Test(measuring, a_virtual_ports_arguments_are_not_taken_for_the_devices)
{
	/* The ring driver ignores them. The two ends need an address, and two queues. */
	expect_counts(RUN(0, "$PERF --dev ethdev,vdev=[net_ring7,ip=a,queues=b] --count 9 --json"),
		      1, 9);
}

#define EAL "--no-huge -m 256 --no-shconf --no-pci --no-telemetry"

Test(measuring, under_the_users_eal)
{
	struct program *run = RUN(2, "$PERF " EAL " --vdev net_ring0 -- --json");

	EXPECT_TEXT(run->err, "add --dev ethdev,port=0");
	cr_assert_str_empty(run->out);
	expect_counts(
		RUN(0, "$PERF " EAL " --vdev net_ring0 -- --dev ethdev,port=0 --count 9 --json"), 1,
		9);
	expect_counts(RUN(0, "$PERF " EAL " -- --count 9 --json"), 1, 9);
}

Test(measuring, raw_splits_what_is_longer_than_a_datagram)
{
	struct program *run = RUN(0, "$PERF --op raw --test bw --size 0:8K --count 8 --json");

	expect_counts(run, 15, 8);
	cr_assert(json_is_null(json_object_get(json_array_get(run->rows, 0), "lat_p50_us")));
	run = RUN(0, "$PERF --op raw --checksum --size 5000 --count 100 --json");
	cr_assert(number(run, 0, "count") > 0 && number(run, 0, "count") <= 100);
	cr_assert(number(run, 0, "lat_p50_us") > 0);
}

Test(measuring, raw_counts_only_what_crossed_a_lossy_link)
{
	static const char *const tests[] = {"lat", "bw"};

	for (size_t i = 0; i < 2; i++) {
		struct program *run = RUN(
			0, "$PERF --op raw --test %s --count 100 --impair loss=20%%,seed=1 --json",
			tests[i]);

		cr_assert(number(run, 0, "count") > 0 && number(run, 0, "count") < 100, "%s",
			  run->out);
	}
}

Test(measuring, a_test_that_does_not_fit_in_memory_is_refused)
{
	expect_error(RUN(1, "$PERF --size 1024G"), "lower --size");
	expect_error(RUN(1, "$PERF --size 64M --max-memory 100M"), "--max-memory");
}

Test(measuring, ctrl_c_reports_the_size_that_was_running)
{
	struct program *run = start("$PERF --test bw --verify --size 1:1M --time 0.3 --json");

	await(run, "\n");
	kill(run->pid, SIGINT);
	finish(run, 0);
	cr_assert(rows(run) < 21 && number(run, rows(run) - 1, "errors") == 0);
	cr_assert_str_empty(run->err);
}

Test(measuring, a_terminal_shows_progress)
{
	struct program *run = start("script -qec 'exec $PERF --time 1h' /dev/null");

	await(run, "send lat 64: ");
	type(run, "\003");
	await(run, "p99.9");
	finish(run, 0);
}

Test(measuring, counts_what_the_device_moves)
{
	static const char *const tests[] = {"write", "read --unregistered", "send",
					    "read --direct"};
	struct program *run;

	for (size_t i = 0; i < sizeof(tests) / sizeof(tests[0]); i++) {
		run = RUN(0,
			  "$PERF --dev sim,offload=16K --op %s --test bw --size 256K --window 2 "
			  "--count 100 --warm-up 50ms --verify --json",
			  tests[i]);
		expect_counts(run, 1, 100);
		expect_ratio(number(run, 0, "offloaded_bytes"), 100 * 256 * 1024, 0.5);
	}
	run = RUN(0, "$PERF --dev sim,offload=16K --op fadd --direct --count 2000 --json");
	cr_assert_gt(number(run, 0, "offloaded_bytes"), 0);
	run = RUN(0, "$PERF --dev sim,offload=16K,pin_limit=64K --op write --size 1M --count 9");
	EXPECT_TEXT(run->err, "warning: too little memory may be locked");
}
