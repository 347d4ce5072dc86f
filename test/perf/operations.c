/* Every operation beyond plain sends, writes and reads. One process runs many, from its prompt. */
#include "program.h"

SUITE(operations);

#define COUNT  60
#define DAMAGE "--impair loss=2%,dup=2%,reorder=2%,corrupt=2%,seed=5"

/* faulty.c leaves short ones alone. */
#define PAYLOAD "--size 1001"

#define SENDS	"tagged send-imm send-inv multi connected"
#define WRITES	"write-imm write-notify write-add"
#define SCALARS "cas swap fadd subtract and or xor"
#define ALL	SENDS " " WRITES " " SCALARS " vector nop"

static size_t
count_words(const char *words)
{
	size_t count = 1;

	while (*words != '\0')
		count += *words++ == ' ';
	return count;
}

/* Runs each of `ops` in turn, with `options` as they would follow a command. */
static struct program *
run_each(const char *command, const char *ops, const char *options, int status)
{
	struct program *run = start("%s -i --json --count %d %s", command, COUNT, options);
	char lines[64];

	for (const char *op = ops; *op != '\0'; op += strspn(op, " ")) {
		int length = (int)strcspn(op, " ");

		snprintf(lines, sizeof(lines), "set op %.*s\nstart\nwait\n", length, op);
		type(run, lines);
		op += length;
	}
	return finish(run, status);
}

static struct program *
expect_right(const char *ops, const char *options, size_t sizes)
{
	struct program *run = run_each("$PERF", ops, options, 0);

	expect_counts(run, count_words(ops) * sizes, COUNT);
	for (size_t row = 0; row < rows(run); row++)
		cr_assert(number(run, row, "lat_p50_us") > 0, "row %zu of\n%s", row, run->out);
	return run;
}

Test(operations, each_is_measured_at_its_usual_size)
{
	struct program *run = expect_right(ALL, "--test lat", 1);

	cr_assert_str_eq(string(run, 0, "op"), "tagged");
	cr_assert_str_eq(string(run, 10, "op"), "fadd");
	cr_assert(number(run, 0, "size") == 64 && number(run, 10, "size") == 8);
	cr_assert(number(run, 15, "size") == 256 && number(run, 16, "size") == 0);
	expect_right(ALL, "--test bw --window 8", 1);
	/* At these sizes a multi-receive fills, and is posted again. */
	expect_right("multi", "--test lat --size 32K:64K", 2);
}

Test(operations, each_is_verified)
{
	expect_right(ALL, "--verify --test lat --progress inline", 1);
	expect_right(ALL, "--verify --test bw --window 8 --progress lcore " DAMAGE, 1);
	/* The usual window fills, and the queues must have room for all of it. */
	expect_counts(run_each("$PERF", ALL, "--verify --test bw --count 1200", 0),
		      count_words(ALL), 1200);
}

Test(operations, each_is_verified_at_its_other_sizes)
{
	const char *options = "--verify --test bw --window 4 --size";
	char line[128];
	const struct {
		const char *ops;
		const char *sizes;
		size_t count;
	} sweeps[] = {
		{"tagged send-imm send-inv connected " WRITES, "0:1", 2},
		{SENDS " " WRITES, "20001:40002 " DAMAGE, 2},
		{SCALARS, "4", 1},
		{"cas", "16", 1},
		{"vector multi", "2K:4K", 2},
	};

	for (size_t i = 0; i < sizeof(sweeps) / sizeof(sweeps[0]); i++) {
		snprintf(line, sizeof(line), "%s %s", options, sweeps[i].sizes);
		expect_right(sweeps[i].ops, line, sweeps[i].count);
	}
}

Test(operations, flags_go_on_what_is_measured)
{
	struct program *run = expect_right("send tagged multi write write-imm",
					   "--test bw --window 8 --flags inline,unsignalled", 1);

	EXPECT_TEXT(run->out, "\"flags\":[\"inline\",\"unsignalled\"]");
	expect_right("send read fadd", "--flags unsignalled,relaxed", 1);
	expect_right("send send-inv", "--verify --test bw --flags solicited,ordered,fence,inline",
		     1);
}

Test(operations, unreliable_counts_only_what_crossed)
{
	static const char *const ways[] = {"--test lat", "--test bw", "--test lat --verify",
					   "--test bw --verify"};

	for (size_t i = 0; i < sizeof(ways) / sizeof(ways[0]); i++) {
		struct program *run = RUN(0,
					  "$PERF --op unreliable %s --size 1K --count 60 --json "
					  "--impair loss=20%%,dup=10%%,reorder=10%%,seed=1",
					  ways[i]);

		cr_assert(number(run, 0, "count") > 0 && number(run, 0, "count") < 60, "%s",
			  run->out);
	}
	expect_counts(RUN(0, "$PERF --op unreliable --test bw --verify --count 60 --json"), 1, 60);
}

static void
expect_caught(const char *fault, const char *ops, const char *more)
{
	char command[64];
	char options[128];
	struct program *run;

	snprintf(command, sizeof(command), "FAULT=%s $FAULTY_PERF", fault);
	snprintf(options, sizeof(options), "--verify --test bw --window 32 %s", more);
	run = run_each(command, ops, options, 1);
	cr_assert_eq(rows(run), count_words(ops), "%s: %s%s", fault, run->out, run->err);
	for (size_t row = 0; row < rows(run); row++)
		cr_assert(number(run, row, "errors") > 0, "%s passed with the fault '%s'",
			  string(run, row, "op"), fault);
}

Test(operations, verifying_catches_a_wrong_result)
{
	expect_caught("flip", SENDS " unreliable " WRITES, PAYLOAD);
	expect_caught("flip", SCALARS " vector", "");
	expect_caught("mislabel", "tagged send-imm send-inv " WRITES, PAYLOAD);
}

Test(operations, verifying_catches_one_that_is_missing_repeated_or_out_of_turn)
{
	expect_caught("mislabel", SCALARS " vector", "");
	expect_caught("shorten", SENDS " unreliable " WRITES, PAYLOAD);
	expect_caught("double", "tagged send-imm multi connected unreliable write-imm", PAYLOAD);
	expect_caught("double", SCALARS " vector", "");
	expect_caught("repeat", "write-notify write-add", PAYLOAD " --test lat");
	expect_caught("delay", SENDS " write-imm", PAYLOAD);
	expect_caught("delay", SCALARS " vector nop", "");
}
