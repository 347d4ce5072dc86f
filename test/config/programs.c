/* The samples, `wharf config`, and programs under one file. test/daemon has wharfd's own keys. */
#include <signal.h>
#include <sys/stat.h>

#include "config/config.h"
#include "program.h"

TestSuite(programs, .init = scratch_enter, .fini = scratch_leave, .timeout = 240);

#define LAPTOP "WHARF_CONFIG=$SOURCE/config/laptop.conf "

/* The line must be there, whatever blanks come before its comment. */
static void
expect_setting(const struct program *run, const char *setting, const char *origin)
{
	char line[256];

	snprintf(line, sizeof(line), "\n%-40s  # %s\n", setting, origin);
	EXPECT_TEXT(run->out, line);
}

Test(programs, the_laptop_sample_runs)
{
	struct program *daemon = start(LAPTOP "$WHARFD --listen :0");
	char place[64];

	await(daemon, "listening on 127.0.0.1:");
	cr_assert_eq(sscanf(daemon->out, "listening on %63s", place), 1);
	RUN(0, LAPTOP "sh -c 'echo hello | $WHARF queue put %s/jobs'", place);
	cr_assert_str_eq(RUN(0, LAPTOP "$WHARF queue get %s/jobs", place)->out, "hello\n");
	cr_assert_str_eq(RUN(0, LAPTOP "$HELLO")->out, "Hello, remote memory\n");
	kill(daemon->pid, SIGTERM);
	EXPECT_TEXT(finish(daemon, 0)->err, "udp with shm, policy plain, memory 1073741824 bytes");
}

/* --dev stands in for hardware and networks. The file's own is still checked. */
Test(programs, the_other_samples_are_right_and_so_is_what_they_leave_in_comments)
{
	static const char *const samples[][2] = {
		{"cloud-vm", "\nkey = cluster.key\npolicy = auto\npeer-timeout = 30\n"
			     "max-host-channels = 16384\n"},
		{"dpdk-nic", "\neal = --in-memory -a 0000:3b:00.0 -l 2-3\n"},
		{"mlx5", "\neal = --in-memory -a 0000:3b:00.0\n"},
	};
	const char *dev;

	RUN(0, "$WHARF keygen cluster.key");
	for (size_t i = 0; i < sizeof(samples) / sizeof(samples[0]); i++) {
		RUN(0, "cp $SOURCE/config/%s.conf plain", samples[i][0]);
		RUN(0, "$WHARF config plain --dev sim");
		RUN(0, "sh -c \"sed '/^dev = verbs/d; s/^#\\([a-z]\\)/\\1/' plain >whole\"");
		EXPECT_TEXT(RUN(0, "$WHARFD --check --config whole --dev sim")->out, samples[i][1]);
	}
	dev = "dev = ethdev,port=0000:3b:00.0,ip=198.18.0.101/24";
	expect_setting(RUN(0, "$WHARF config whole"), dev, "whole:20");
}

Test(programs, config_says_where_each_setting_comes_from)
{
	struct program *run;

	write_text("file", "[wharf]\npeer-timeout = 1\nidle-timeout = 1\nmax-flows = 1K\n");
	run = RUN(0, "WHARF_CONFIG=absent WHARF_PEER_TIMEOUT=2 WHARF_IDLE_TIMEOUT=2 "
		     "$WHARF config file --peer-timeout 3 --eal \"$(printf -- '-\\033')\"");
	expect_setting(run, "dev = udp,shm=auto", "default");
	expect_setting(run, "eal = -?", "--eal");
	expect_setting(run, "peer-timeout = 3", "--peer-timeout");
	expect_setting(run, "idle-timeout = 2", "WHARF_IDLE_TIMEOUT");
	expect_setting(run, "max-flows = 1K", "file:4");

	write_text("file", "[wharf]\ndev = udp,iface=absent0\n");
	expect_error_from(RUN(1, "$WHARF config file"), "wharf: file:2: ", "absent0");
	expect_error_from(RUN(1, "$WHARFD --check --config file"), "wharfd: file:2: ", "absent0");
	write_text("file", "[wharf]\n\nkey = absent\n");
	expect_error_from(RUN(1, "$WHARF config file"), "wharf: file:3: ", "no key file");
}

Test(programs, each_reports_a_mistake_in_any_section)
{
	static const char *const commands[] = {"$HELLO", "$PERF", "$WHARF info", "$WHARFD"};
	static const char *const files[][2] = {
		{"[wharfd]\ndev = ethdev,prot=0\n",
		 "file:2: the ethdev driver has no key \"prot\""},
		{"[wharf]\n[queue a]\ndeep = 1\n", "file:3: [queue] has no key 'deep'"},
	};

	for (size_t i = 0; i < sizeof(files) / sizeof(files[0]); i++) {
		write_text("file", files[i][0]);
		for (size_t j = 0; j < sizeof(commands) / sizeof(commands[0]); j++) {
			struct program *run =
				RUN(j == 0 ? 1 : 2, "WHARF_CONFIG=file %s", commands[j]);

			EXPECT_TEXT(run->err, files[i][1]);
		}
	}
}

Test(programs, each_takes_every_shared_setting_as_an_option)
{
	static const char *const commands[] = {"$PERF", "$WHARF ping", "$WHARFD"};

	for (size_t i = 0; i < sizeof(commands) / sizeof(commands[0]); i++) {
		char line[1024] = "";

		for (enum config_key key = 0; key < CONFIG_SHARED_KEYS; key++) {
			const struct option_row *row = &wf_config_rows[key];

			snprintf(line + strlen(line), sizeof(line) - strlen(line), " --%s=%s",
				 row->name, row->usual ?: "none");
		}
		EXPECT_TEXT(RUN(0, "%s%s --help", commands[i], line)->out, "--state-bytes SIZE");
	}
}

Test(programs, an_option_takes_away_the_files_key_and_policy)
{
	RUN(0, "$WHARF keygen own");
	write_text("file", "[wharf]\ndev = udp,ip=127.0.0.1\nkey = absent\npolicy = signed\n");
	RUN(0, "WHARF_CONFIG=file $PERF --key none --policy auto --op raw --count 1");
	EXPECT_TEXT(RUN(0, "WHARF_CONFIG=file $WHARF info --dev udp,key=own,policy=encrypted")->out,
		    "policy         encrypted");
	expect_error_from(RUN(2, "WHARF_CONFIG=file $WHARF info --key none"),
			  "wharf: file:4: ", "needs a key");
}

Test(programs, eal_options_beat_the_files)
{
	write_text("file", "[wharf]\neal = --no-huge --no-pci --no-shconf --vdev net_null7\n");
	EXPECT_TEXT(RUN(0, "$WHARF info --config file")->out, "net_null7");
	cr_assert_null(strstr(
		RUN(0, "$WHARF --no-huge --no-pci --no-shconf --no-telemetry -- info --config file")
			->out,
		"net_null7"));
}

static off_t
size_of(const char *path)
{
	struct stat status;

	return stat(path, &status) == 0 ? status.st_size : -1;
}

Test(programs, any_program_can_be_captured)
{
	RUN(0, "WHARF_CAPTURE=whole $HELLO");
	RUN(0, "WHARF_CAPTURE=cut WHARF_CAPTURE_SNAP=16 $HELLO");
	RUN(0, "grep -q 'Hello, remote memory' whole");
	RUN(1, "grep -q 'Hello, remote memory' cut");

	write_text("file", "[wharf]\ncapture = a,b\ncapture-limit = 8K\n");
	RUN(0, "$WHARFD --check --config file");
	cr_assert_eq(size_of("a,b"), -1);
	RUN(0, "$PERF --config file --dev sim --count 1000");
	cr_assert(size_of("a,b") > 4096 && size_of("a,b") <= 8192);

	write_text("file", "[wharf]\ndev = udp\ncapture = file\n");
	expect_error_from(RUN(1, "WHARF_CONFIG=file $HELLO"), "hello: file:3: ", "capture");
	expect_error_from(RUN(1, "$WHARF info --config file"), "wharf: file:3: ", "capture");
}

Test(programs, what_is_not_meant_as_a_path_is_refused)
{
	static const char *const lines[][2] = {
		{"capture = Off", "capture cannot be 'Off': give a file's name"},
		{"capture = -", "capture cannot be '-': give a file's name"},
		{"key = ~/key", "key cannot be '~/key', since ~ is not expanded"},
	};
	char text[64];

	for (size_t i = 0; i < sizeof(lines) / sizeof(lines[0]); i++) {
		snprintf(text, sizeof(text), "[wharf]\n%s\n", lines[i][0]);
		write_text("file", text);
		expect_error_from(RUN(2, "$WHARF config ./file"), "wharf: ./file:2: ", lines[i][1]);
	}
	expect_error_from(RUN(1, "WHARF_CAPTURE=0 $HELLO"),
			  "hello: ", "WHARF_CAPTURE cannot be '0'");
	RUN(0, "$WHARF config --capture ./off");
}

Test(programs, counters_can_be_kept_from_view)
{
	static const char *const choices[] = {"", "--publish"};

	for (size_t i = 0; i < sizeof(choices) / sizeof(choices[0]); i++) {
		struct program *daemon =
			start("WHARF_PUBLISH=no $WHARFD --listen :0 %s", choices[i]);

		await(daemon, "listening on");
		RUN(i == 0 ? 1 : 0, "$WHARF stat --interval 0 %d", (int)daemon->pid);
		kill(daemon->pid, SIGTERM);
		finish(daemon, 0);
	}
}
