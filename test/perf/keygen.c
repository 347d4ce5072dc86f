/* The wharf program, and its keygen. test/api/key_file.c has the files themselves. */
#include <sys/stat.h>

#include "program.h"

TestSuite(keygen, .init = scratch_enter, .fini = scratch_leave, .timeout = 240);

#define LINE_CHARS 85

static void
expect_silence(const struct program *run)
{
	cr_assert(run->out[0] == '\0' && run->err[0] == '\0', "%s%s", run->out, run->err);
}

static void
expect_failure(const struct program *run, const char *words)
{
	expect_error_from(run, "wharf: ", words);
	cr_assert_str_empty(run->out);
}

Test(keygen, help_and_version)
{
	struct program *run = RUN(0, "$WHARF --help");

	EXPECT_TEXT(run->out, "[EAL options --]");
	EXPECT_TEXT(run->out, "\n  keygen ");
	EXPECT_TEXT(run->out, "Examples:");
	run = RUN(0, "$WHARF keygen key --help");
	EXPECT_TEXT(run->out, "--drop-old");
	EXPECT_TEXT(run->out, "Examples:");
	cr_assert_str_eq(RUN(0, "$WHARF --version")->out, "wharf " WHARF_VERSION "\n");
	cr_assert_str_eq(RUN(0, "$WHARF keygen -V")->out, "wharf " WHARF_VERSION "\n");
	expect_failure(RUN(1, "$WHARF --help >/dev/full"), "standard output");
	expect_silence(RUN(0, "ls -A"));
}

Test(keygen, makes_a_key_and_changes_it_over)
{
	const char *first;
	const char *both;
	struct stat status;

	umask(0);
	expect_silence(RUN(0, "$WHARF keygen key"));
	cr_assert(stat("key", &status) == 0 && (status.st_mode & ALLPERMS) == 0600);
	first = RUN(0, "cat key")->out;
	cr_assert(strlen(first) == LINE_CHARS && strstr(first, "wharf-key-1:") == first);
	expect_failure(RUN(1, "$WHARF keygen key"), "never overwritten");
	expect_failure(RUN(1, "$WHARF keygen --drop-old key"), "--add");

	expect_silence(RUN(0, "$WHARF keygen key --add"));
	expect_failure(RUN(1, "$WHARF keygen --add key"), "--drop-old");
	both = RUN(0, "cat key")->out;
	cr_assert(strlen(both) == 2 * LINE_CHARS && strstr(both, first) == both);
	cr_assert_str_neq(both + LINE_CHARS, first);

	expect_silence(RUN(0, "$WHARF keygen --drop-old key"));
	cr_assert_str_eq(RUN(0, "cat key")->out, both + LINE_CHARS);
}

Test(keygen, takes_eal_options_and_odd_names)
{
	/* EAL would not start with this port. */
	expect_silence(RUN(0, "$WHARF -l 0 --vdev no_such_driver -- keygen one"));
	expect_silence(RUN(0, "$WHARF -- keygen 'two words'"));
	expect_silence(RUN(0, "$WHARF keygen -- --add"));
	cr_assert_str_eq(RUN(0, "LC_ALL=C ls -A")->out, "--add\none\ntwo words\n");
}

Test(keygen, each_mistake_has_its_own_line_and_makes_nothing)
{
	static const char *const mistakes[][2] = {
		{"", "no command"},
		{"-l 0 --", "no command"},
		{"keygem key", "no command 'keygem'"},
		{"'two\nlines'", "no command 'two?lines'"},
		{"-l 0 keygen key", "end EAL's options with --"},
		{"keygen", "needs a FILE"},
		{"keygen ''", "needs a FILE"},
		{"keygen -", "never prints a key"},
		{"keygen one two", "leave 'two' out"},
		{"keygen key --force", "no option '--force'"},
		{"keygen --add --drop-old key", "two steps"},
	};

	for (size_t i = 0; i < sizeof(mistakes) / sizeof(mistakes[0]); i++)
		expect_failure(RUN(2, "$WHARF %s", mistakes[i][0]), mistakes[i][1]);
	expect_silence(RUN(0, "ls -A"));
}

Test(keygen, a_failure_names_its_cure_and_leaves_nothing)
{
	expect_failure(RUN(1, "$WHARF keygen missing/key"), "make its directory");
	expect_failure(RUN(1, "$WHARF keygen --add key"), "no key file 'key'");
	/* Through a pipe, since the limit would stop the message too. */
	EXPECT_TEXT(RUN(0, "sh -c '(ulimit -f 0; $WHARF keygen key) 2>&1 | cat'")->out,
		    "make room");
	expect_silence(RUN(0, "ls -A"));
	RUN(0, "$WHARF keygen key");
	cr_assert_eq(chmod("key", 0644), 0);
	expect_failure(RUN(1, "$WHARF keygen --add key"), "chmod 600 key");
}
