/* Options, variables, and what the programs share in reading and printing them. */
#include "daemon.h"
#include "escape.h"

DAEMON_SUITE(settings);

Test(settings, help_and_version)
{
	struct program *run = RUN(0, "WHARF_CONFIG=absent $WHARFD --help");

	EXPECT_TEXT(run->out, "[EAL options --]");
	EXPECT_TEXT(run->out, "  --drain-timeout T     How long");
	EXPECT_TEXT(run->out, "  --token-file FILE");
	EXPECT_TEXT(run->out, "Examples:");
	cr_assert_str_eq(RUN(0, "$WHARFD --version")->out, "wharfd " WHARF_VERSION "\n");
}

Test(settings, each_mistake_has_its_own_line)
{
	static const char *const mistakes[][2] = {
		{"$WHARFD --colour", "no option '--colour'"},
		{"$WHARFD -l 0", "end EAL's with --"},
		{"$WHARFD --memory", "--memory needs a value"},
		{"$WHARFD start", "'start' belongs to no option"},
		{"$WHARFD --memory 16", "whole bytes from 1024"},
		{"$WHARFD --memory 1.5G", "whole bytes"},
		{"$WHARFD --memory 99999999999G", "whole bytes"},
		{"$WHARFD --max-clients 129K", "from 1 to 131072"},
		{"$WHARFD --drain-timeout -1", "or never"},
		{"$WHARFD --drain-timeout ms", "a time"},
		{"$WHARFD --peer-timeout 0", "from 1ms"},
		{"$WHARFD --listen :65536", "a port up to 65535"},
		{"$WHARFD --listen ::1", "IPv6 in brackets"},
		{"$WHARFD --log-level loud", "info or debug"},
		{"WHARF_MAX_QUEUES=many $WHARFD", "WHARF_MAX_QUEUES cannot be 'many'"},
		{"$WHARFD --check --policy signed", "add --key FILE"},
	};

	for (size_t i = 0; i < sizeof(mistakes) / sizeof(mistakes[0]); i++)
		expect_refusal(RUN(2, "%s", mistakes[i][0]), mistakes[i][1]);
}

Test(settings, options_beat_variables_which_beat_the_file)
{
	const char *out;

	write_text(
		"file",
		"[wharf]\npeer-timeout = 7\npolicy = none\ntoken-file = absent\n"
		"[wharfd]\npeer-timeout = 8\nmemory = 1M\nmax-queues = 1\nmax-clients = 1\nspin = yes\n");
	out = RUN(0,
		  "WHARF_CONFIG=file WHARF_MEMORY=2M WHARF_MAX_QUEUES=2 WHARF_MAX_CLIENTS= WHARF_TOKEN_FILE=none "
		  "$WHARFD --check --memory 3M --spin=no")
		      ->out;
	EXPECT_TEXT(out, "policy = none\npeer-timeout = 8\n");
	EXPECT_TEXT(out,
		    "memory = 3145728\nmax-queues = 2\nmax-clients = 1\nfixed = no\nspin = no\n");

	write_text("other", "[wharfd]\nmemory = lots\n");
	expect_refusal(RUN(2, "WHARF_CONFIG=file $WHARFD --check --config other --memory 1M"),
		       "other:2: memory cannot be");
}

Test(settings, wharf_perf_takes_the_shared_ones)
{
	write_text("file", "[wharf]\ndev = udp,iface=from_file\n"
			   "[wharfd]\ndev = udp,iface=the_daemons\n[queue a]\n");
	expect_error(RUN(1, "$PERF --config file"), "from_file");
	expect_error(RUN(1, "WHARF_DEV=udp,iface=from_variable $PERF --config file"),
		     "from_variable");
	expect_error(
		RUN(1, "WHARF_DEV=udp,iface=from_variable WHARF_CONFIG=file $PERF --dev typed"),
		"typed");
	expect_error(RUN(2, "WHARF_POLICY=signed $PERF --op raw"), "cannot be protected");
}

Test(settings, a_bad_token_file_is_never_quoted)
{
	static const char *const mistakes[][2] = {
		{"\\357\\273\\277 \\r\\n", "is empty"},
		{"hidden\\nhidden", "several lines"},
		{"hidden\\0", "NUL"},
		{"\\377\\376hidden", "UTF-16"},
		{"hidden%01019d", "at most 1024 bytes"},
		{"hidden%09000d", "too long"},
	};

	for (size_t i = 0; i < sizeof(mistakes) / sizeof(mistakes[0]); i++) {
		struct program *run =
			RUN(2, "sh -c \"printf '%s' | $WHARFD --check --token-file /dev/stdin\"",
			    mistakes[i][0]);

		expect_refusal(run, mistakes[i][1]);
		cr_assert_null(strstr(run->err, "hidden"));
	}
}

Test(settings, names_are_escaped)
{
	static const char *const names[][2] = {
		{"caf\u00e9 \u961f \U0001f6a2", "caf\u00e9 \u961f \U0001f6a2"},
		{"\\x41\n\033\177", "\\\\x41\\x0a\\x1b\\x7f"},
		{"\xc2\x9b", "\\xc2\\x9b"},
		{"\xe2\x80\xae\xe2\x80\xac", "\\xe2\\x80\\xae\\xe2\\x80\\xac"},
		{"\xe2\x81\xa6\xe2\x81\xa9", "\\xe2\\x81\\xa6\\xe2\\x81\\xa9"},
		/* Too long a form, a surrogate, past the last character, and cut short. */
		{"\xc0\xaf", "\\xc0\\xaf"},
		{"\xed\xa0\x80", "\\xed\\xa0\\x80"},
		{"\xf4\x90\x80\x80", "\\xf4\\x90\\x80\\x80"},
		{"\xe9z\xe2\x82", "\\xe9z\\xe2\\x82"},
	};
	char longest[2 * WHARF_QUEUE_NAME_MAX] = "";
	char text[ESCAPED_NAME_MAX];

	for (size_t i = 0; i < sizeof(names) / sizeof(names[0]); i++)
		cr_assert_str_eq(escape_name(names[i][0], text), names[i][1]);
	memset(longest, 0xff, sizeof(longest) - 1);
	cr_assert_eq(strlen(escape_name(longest, text)), sizeof(text) - 1);
}
