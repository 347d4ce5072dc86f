#include "program.h"

SUITE(usage);

Test(usage, help_and_version)
{
	struct program *run = RUN(0, "$PERF --help");

	EXPECT_TEXT(run->out, "[EAL options --]");
	EXPECT_TEXT(run->out, "send|write|read|raw");
	EXPECT_TEXT(run->out, "Examples:");
	cr_assert_str_eq(RUN(0, "$PERF --version")->out, "wharf-perf " WHARF_VERSION "\n");
}

Test(usage, each_mistake_has_its_own_line)
{
	static const char *const mistakes[][2] = {
		{"--key file", "no option '--key'"},
		{"-l 0", "end EAL's with --"},
		{"--size", "--size needs a value"},
		{"write", "'write' belongs to no option"},
		{"--op tagged", "'tagged': give send, write, read or raw"},
		{"--test fast", "give lat or bw"},
		{"--progress both", "give auto, inline or lcore"},
		{"--size 1Q", "--size cannot be '1Q'"},
		{"--size -1", "--size cannot be '-1'"},
		{"--size 2K:1K", "rising"},
		{"--size 1:", "MIN:MAX"},
		{"--size 1025G", "at most 1024G"},
		{"--size 99999999999999999999", "at most 1024G"},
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
		{"--dev sim --connect nowhere", "numeric host"},
		{"--dev sim --listen 198.18.0.1:65536", "HOST[:PORT]"},
		{"--dev sim --listen :1 --connect 198.18.0.1", "its own process"},
		{"--dev sim --listen :1 -i", "no prompt"},
		{"--listen 198.18.0.1", "--dev"},
		{"--connect 198.18.0.1", "--dev"},
		{"--once", "add --listen"},
		{"--op raw --verify", "nothing to verify"},
		{"--op raw --progress lcore", "--progress inline"},
	};

	for (size_t i = 0; i < sizeof(mistakes) / sizeof(mistakes[0]); i++) {
		struct program *run = RUN(2, "$PERF %s", mistakes[i][0]);

		expect_error(run, mistakes[i][1]);
		cr_assert_str_empty(run->out);
	}
}

Test(usage, what_others_refuse_is_passed_on)
{
	EXPECT_TEXT(RUN(2, "$PERF --no-such-option -- --count 1")->err, "EAL did not start");
	expect_error(RUN(1, "$PERF --dev ethdev,port=9"), "port");
	expect_error(RUN(1, "$PERF --count 1 >/dev/full"), "standard output");
}
