/* The file: the forms that read the same, and the mistakes. */
#include <sys/stat.h>

#include "daemon.h"

DAEMON_SUITE(configuration);

#define CHECK_FILE "$WHARFD --check --config "

Test(configuration, the_sample_serves_its_queues_to_the_first_client)
{
	struct program *daemon = SERVE("--config $SOURCE/config/wharfd.conf");
	struct wharf_queue_client *client = CALL();
	struct wharf_queue_info jobs = query(attach(client, "jobs"));
	struct wharf_queue_info frames = query(attach(client, "frames"));
	struct wharf_queue_info telemetry = query(attach(client, "telemetry"));

	cr_assert(jobs.depth == 1024 && jobs.max_bytes == 512 << 20 &&
		  jobs.mode == WHARF_QUEUE_MODE_WAIT && !jobs.has_token);
	cr_assert(frames.depth == 16 && frames.max_bytes == 512 << 20);
	cr_assert(telemetry.depth == 10000 && telemetry.mode == WHARF_QUEUE_MODE_OVERWRITE &&
		  telemetry.expiry_us == 30000000);
	EXPECT_TEXT(stop(daemon)->err, "memory 1073741824 bytes, queues 3\n");
}

Test(configuration, other_ways_of_typing_and_saving_it_read_the_same)
{
	static const char *const forms[] = {
		"\xef\xbb\xbf[WharfD]\r\nMAX_QUEUES=2K\r\nSpin=TRUE\r\n[WHARF]\r\nPeer Timeout: 1500 MS\r\n"
		"[Queue  Big Frames ]\r\nBytes = 1 MiB\r\nMode = OverWrite\r\n[queue idle]",
		"; first\r  [ wharf ] # second\r\tpeer-timeout = '1.5' ; third\r\r[wharfd];\r\u00a0 spin\u00a0=\u00a0on\r"
		"    max-queues\t=\t\"2048\"\r [queue \"Big Frames\"]\r  bytes = 1m # 1G\r"
		"  mode = overwrite  \r[queue 'idle']\r#depth = 1\r",
	};
	const char *expected =
		"[wharfd]\npolicy = auto\npeer-timeout = 1.5\npublish = yes\nlisten = :7400\n"
		"max-queues = 2048\nfixed = no\nspin = yes\ndrain-timeout = 5\n"
		"log-level = auto\n"
		"[queue Big Frames]\nbytes = 1048576\nmode = overwrite\npolicy = auto\n"
		"[queue idle]\nmode = wait\npolicy = auto\n";

	for (size_t i = 0; i < sizeof(forms) / sizeof(forms[0]); i++) {
		write_text("file", forms[i]);
		cr_assert_str_eq(RUN(0, CHECK_FILE "file")->out, expected);
	}
}

Test(configuration, nothing_is_cut_and_paths_start_from_the_file)
{
	char text[16384];
	char part[512];
	const char *out;

	cr_assert(mkdir("etc", 0700) == 0);
	snprintf(part, sizeof(part), "etc/%0179d; #", 7);
	write_text(part, "secret");
	snprintf(
		text, sizeof(text),
		"#%09000d\n[queue %0255d]\n[queue %0255d]\ntoken-file = \"%s\"\n[queue 'a] #b']\n[queue q]\n[queue Q]\n",
		0, 1, 2, part + strlen("etc/"));
	write_text("etc/file", text);
	out = RUN(0, CHECK_FILE "etc/file")->out;
	EXPECT_TEXT(out, part);
	snprintf(part, sizeof(part), "[queue %0255d]\n", 2);
	EXPECT_TEXT(out, part);
	EXPECT_TEXT(out, "[queue a] #b]\n");
	EXPECT_TEXT(out, "[queue Q]\n");
	cr_assert_null(strstr(out, "secret"));

	snprintf(text, sizeof(text), "[queue %0256d]\n", 1);
	write_text("file", text);
	expect_refusal(RUN(2, CHECK_FILE "file"), "file:1: a queue needs a name of 1 to 255 bytes");
	snprintf(text, sizeof(text), "[queue q]\ndepth = %0191d\n", 1);
	write_text("file", text);
	expect_refusal(RUN(2, CHECK_FILE "file"), "file:2: the line is too long: keep it to 198");
}

Test(configuration, each_mistake_names_its_line_and_what_is_allowed)
{
	static const char *const mistakes[][2] = {
		{"\n[server]", "file:2: there is no section 'server': give [wharf], [wharfd] or"},
		{"[queue:a]", "give [wharf], [wharfd] or [queue NAME]"},
		{"[queue]", "file:1: a queue needs a name"},
		{"[wharfd main]", "takes no name"},
		{"[queue a", "not closed: end it with ]"},
		{"[queue a] depth = 1", "'depth = 1' is left over"},
		{"[queue a]\r\n\r\n[QUEUE \"a\"]", "file:3: line 1 has the same heading"},
		{"[queue caf\xe9]", "not UTF-8"},
		{"[queue \u201ca\u201d]", "curly quote"},
		{"[wharf]\nkey = a\u00a0b", "file:2: it has a curly quote or a no-break space"},
		{"\r\n", "'file' is empty"},
		{"spin = yes", "file:1: it is in no section"},
		{"[wharfd]\nspin", "file:2: it is no setting"},
		{"[wharfd]\nlisten = :1\n  :2\n", "file:3: [wharfd] has no key ''"},
		{"[wharfd]\nlisten = \":1", "file:2: a quote is not closed"},
		{"[wharf]\nlisten = :1",
		 "no key 'listen': give one of dev, key, policy, token-file, eal, peer-timeout, "},
		{"[wharfd]\nconfig = other", "no key 'config'"},
		{"[wharfd]\ncheck = yes", "no key 'check'"},
		{"[queue a]\nsize = 1",
		 "file:2: [queue] has no key 'size': give one of depth, bytes"},
		{"[wharfd]\nmax-queues = 1\n#\nMax_Queues = 1",
		 "file:4: line 2 has set max-queues"},
		{"[wharfd]\nmemory = 1GB", "file:2: memory cannot be '1GB': give whole bytes"},
		{"[wharfd]\nmemory = # later", "memory cannot be ''"},
		{"[wharfd]\nspin = maybe", "give yes or no"},
		{"[queue a]\ndepth = 1,000", "depth cannot be '1,000'"},
		{"[queue a]\nexpiry = 0,5", "a time above 0"},
		{"[queue a]\nmode = drop", "give wait or overwrite"},
		{"[queue a]\ntoken-file = absent", "file:1: the token file 'absent' was not read"},
		{"[wharf]\ndev = udp,key=k", "file:2: dev cannot have key= here"},
		{"[wharfd]\ndev = upd", "file:2: there is no driver \"upd\": the drivers are"},
		{"[wharf]\nkey = \"a ;b\"", "file:2: a quote is not closed"},
		{"[wharf]\neal = 3b:00.0", "file:2: eal cannot be '3b:00.0': give options"},
		{"[wharf]\nspin\nspin = yes", "file:2: it is no setting"},
		/* The library is needed for these. */
		{"\n[queue a]\npolicy = signed", "file:2: this queue's policy needs a key"},
		{"[wharfd]\nmax-queues=1\n[queue a]\n[queue b]",
		 "file:4: this queue is one too many"},
	};

	for (size_t i = 0; i < sizeof(mistakes) / sizeof(mistakes[0]); i++) {
		write_text("file", mistakes[i][0]);
		expect_refusal(RUN(2, CHECK_FILE "file"), mistakes[i][1]);
	}
}

Test(configuration, what_is_no_text_file_is_refused_by_name)
{
	write_bytes("marked", "\xff\xfe[\0w\0", 6);
	expect_refusal(RUN(2, CHECK_FILE "marked"), "'marked' is UTF-16: save it as UTF-8");
	write_bytes("bare", "[\0w\0", 4);
	expect_refusal(RUN(2, CHECK_FILE "bare"), "binary or UTF-16");
	expect_refusal(RUN(1, CHECK_FILE "absent"), "No such file");
	expect_refusal(RUN(1, CHECK_FILE "."), "Is a directory");
}
