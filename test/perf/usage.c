#include "program.h"

SUITE(usage);

Test(usage, help_and_version)
{
	struct program *run = RUN(0, "$PERF --help");

	EXPECT_TEXT(run->out, "[EAL options --]");
	EXPECT_TEXT(run->out, "send|tagged|");
	EXPECT_TEXT(run->out, "Examples:");
	cr_assert_str_eq(RUN(0, "$PERF --version")->out, "wharf-perf " WHARF_VERSION "\n");
}

/* Each is the options, and words of the error. */
static void
expect_mistakes(const char *const mistakes[][2], size_t count)
{
	for (size_t i = 0; i < count; i++) {
		struct program *run = RUN(2, "$PERF %s", mistakes[i][0]);

		expect_error(run, mistakes[i][1]);
		cr_assert_str_empty(run->out);
	}
}

Test(usage, each_mistake_has_its_own_line)
{
	static const char *const mistakes[][2] = {
		{"--colour red", "no option '--colour'"},
		{"-l 0", "end EAL's with --"},
		{"--size", "--size needs a value"},
		{"write", "'write' belongs to no option"},
		{"--op add", "xor, vector, nop, raw or queue"},
		{"--test fast", "give lat or bw"},
		{"--progress both", "give auto, inline or lcore"},
		{"--size 1Q", "--size cannot be '1Q'"},
		{"--size -1", "--size cannot be '-1'"},
		{"--size 2K:1K", "rising"},
		{"--size 1:", "MIN:MAX"},
		{"--size 1025G", "at most 1024G"},
		{"--size 99999999999999999999", "at most 1024G"},
		{"--direct", "uses no region"},
		{"--op write --direct --policy signed", "cannot protect direct"},
		{"--count 0", "a number from 1"},
		{"--window 16385", "1 to 16384"},
		{"--loops 17", "1 to 16"},
		{"--time 0", "a time"},
		{"--time nan", "a time"},
		{"--time 3days", "a time"},
		{"--peer-timeout -1", "or never"},
		{"--impair mtu=600", "loss=1%"},
		{"--impair loss=lots", "loss"},
		{"--dev ''", "DRIVER[,KEY=VALUE...]"},
		{"--dev sim,colour=red", "colour"},
		{"--dev $(printf %0600d 0)", "too long"},
		{"--dev sim --connect 198.18.0", "HOST[:PORT]"},
		{"--dev sim --listen 198.18.0.1:65536", "HOST[:PORT]"},
		{"--connect fd02::2:7400", "brackets"},
		{"--dev ethdev,vdev=[net_ring0] --listen :1", "ip="},
		{"--dev sim --listen :1 --connect 198.18.0.1", "its own process"},
		{"--dev sim --listen :1 -i", "no prompt"},
		{"--once", "add --listen"},
		{"--key ''", "wharf keygen"},
		{"--policy strong", "none, plain, signed or encrypted"},
		{"--policy signed", "add --key FILE"},
		{"--policy encrypted --listen :0", "add --key FILE"},
		{"--op raw --key file", "cannot be protected"},
		{"--op raw --key file --policy signed", "cannot be protected"},
		{"--op raw --verify", "nothing to verify"},
		{"--op raw --progress lcore", "--progress inline"},
	};

	expect_mistakes(mistakes, sizeof(mistakes) / sizeof(mistakes[0]));
}

Test(usage, an_operation_refuses_sizes_and_flags_that_it_cannot_have)
{
	static const char *const mistakes[][2] = {
		{"--op fadd --size 64", "--op fadd cannot have a --size of 64: give 4 or 8"},
		{"--op xor --size 4:16", "of 16: give 4 or 8"},
		{"--op cas --size 12", "4, 8 or 16"},
		{"--op vector --size 20", "a multiple of 8"},
		{"--op vector --size 8K", "to 4K"},
		{"--op nop --size 1", "give 0"},
		{"--op queue --test bw --window 4097", "at most 4096 in flight"},
		{"--op queue --flags inline", "--op queue cannot be inline"},
		{"--op multi --size 0:8", "at least 1"},
		{"--op unreliable --size 4", "at least 8"},
		{"--op unreliable --size 2K", "one packet"},
		{"--flags inline,", "any of inline,unsignalled"},
		{"--flags in", "any of inline,unsignalled"},
		{"--flags inline --op read", "--op read cannot be inline"},
		{"--flags inline --size 1:8K", "at most 4096"},
		{"--flags relaxed --verify", "cannot check what is relaxed"},
		{"--flags relaxed,unordered", "keep one"},
	};

	expect_mistakes(mistakes, sizeof(mistakes) / sizeof(mistakes[0]));
}

Test(usage, what_others_refuse_is_passed_on)
{
	EXPECT_TEXT(RUN(2, "$PERF --no-such-option -- --count 1")->err, "EAL did not start");
	expect_error(RUN(1, "$PERF --dev ethdev,port=9"), "port");
	expect_error(RUN(1, "$PERF --count 1 >/dev/full"), "standard output");
}
