/*
 * wharf-perf measures and verifies Wharf. docs/wharf-perf.md is its manual.
 *
 *	job ──┬── client ── lane ─────┐
 *	      │                       ├── trial ── roles
 *	      └── server ── session ──┘
 *
 * A lane or a server's worker is a thread on a station, which is one loop.
 */
#include <getopt.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include <rte_eal.h>

#include "arguments.h"
#include "eal.h"
#include "job.h"
#include "keys.h"
#include "options.h"
#include "prompt.h"
#include "stop.h"

/* getopt_long() returns a setting's id plus this. */
#define FIRST_SETTING 256

#define HELP_INDENT  24
#define HELP_COLUMNS 80

const char program_name[] = "wharf-perf";

static const char help_head[] =
	"Usage: wharf-perf [EAL options --] [options]\n"
	"\n"
	"Measures and verifies Wharf. With neither --listen nor --connect, both ends run\n"
	"in this process: on two cross-wired DPDK ring ports, or on --dev. Between\n"
	"processes the device is udp,shm=auto, unless --dev names another.\n"
	"\n";

static const char help_tail[] =
	"  --config FILE         Take --dev, --key, --policy and --peer-timeout from it\n"
	"  -i, --interactive     Take commands at a prompt\n"
	"  -h, --help            Print this\n"
	"  -V, --version         Print the version\n"
	"\n"
	"Sizes take K, M and G. Times are seconds, or take us, ms, s, m and h.\n"
	"Exit status: 0 done, 1 failed, 2 wrong usage.\n"
	"\n"
	"Examples:\n"
	"  wharf-perf --size 0:64K\n"
	"  wharf-perf --op write --test bw --size 1M --verify --impair loss=1%,reorder=1%\n"
	"  wharf-perf --op tagged --test bw --flags inline,unsignalled\n"
	"  wharf-perf --op cas --size 4:16\n"
	"  wharf-perf --op queue --test bw --size 64:1M\n"
	"  wharf-perf --listen 0.0.0.0:7400\n"
	"  wharf-perf --connect node7:7400 --op write --test bw --size 1M\n"
	"  wharf-perf --dev verbs --connect node7:7400 --op read --size 1M --direct\n"
	"  wharf keygen cluster.key && wharf-perf --key cluster.key --policy signed\n"
	"  wharf-perf -l 2-3 -a 3b:00.0 -- --dev ethdev,port=0 --listen 198.18.0.1:7400\n"
	"  wharf-perf -l 2-3 -a 3b:00.0 -- --dev ethdev,port=0,ip=198.18.0.2 \\\n"
	"      --connect 198.18.0.1:7400 --op read --test bw --size 4K:4M --json\n";

static void
print_choices(const struct setting *setting, int column)
{
	for (unsigned int i = 0; setting->choice(i) != NULL; i++) {
		column += printf("%s", i == 0 ? ": " : "|");
		if (column + strlen(setting->choice(i)) >= HELP_COLUMNS)
			column = printf("\n%*s", HELP_INDENT, "") - 1;
		column += printf("%s", setting->choice(i));
	}
}

static void
print_help(void)
{
	fputs(help_head, stdout);
	for (const struct setting *each = setting_table; each < setting_table + SETTINGS; each++) {
		bool is_switch = each->argument == NULL;
		int column = printf("  --%s %-*s%s", each->name,
				    HELP_INDENT - 5 - (int)strlen(each->name),
				    is_switch ? "" : each->argument, each->help);

		if (!is_switch && each->choice != NULL)
			print_choices(each, column);
		if (!is_switch && each->unset == NULL)
			printf(" (%s)", each->initial);
		putchar('\n');
	}
	fputs(help_tail, stdout);
}

static int
take_option(int option, const char *word, struct settings *settings, struct fault *fault)
{
	switch (option) {
	case 'h':
		print_help();
		exit(EXIT_SUCCESS);
	case 'V':
		arguments_print_version();
		exit(EXIT_SUCCESS);
	case 'i':
		settings->interactive = true;
		return 0;
	case ':':
		return fault_set(fault, EXIT_USAGE, "%s needs a value: see --help", word);
	case '?':
		return fault_set(fault, EXIT_USAGE,
				 "there is no option '%.64s': see --help, and end EAL's with --",
				 word);
	default:
		return settings_set(settings, option - FIRST_SETTING,
				    optarg != NULL ? optarg : "on", fault);
	}
}

/* What was not typed may be in a WHARF_* variable, or in the file. */
static int
inherit(struct settings *settings, const char *config, const bool typed[SETTINGS],
	struct fault *fault)
{
	const char *texts[SETTINGS] = {0};
	struct options shared;
	char timeout[32] = "never";
	int result = options_inherit(&shared, config, fault);

	if (shared.peer_timeout_us != WHARF_FOREVER)
		snprintf(timeout, sizeof(timeout), "%" PRIu64 "us", shared.peer_timeout_us);
	texts[SETTING_DEV] = shared.dev;
	texts[SETTING_KEY] = shared.key;
	texts[SETTING_POLICY] = policy_name(shared.policy);
	texts[SETTING_PEER_TIMEOUT] = shared.peer_timeout_us != 0 ? timeout : NULL;
	for (enum setting_id id = 0; id < SETTINGS && result == 0; id++)
		if (texts[id] != NULL && !typed[id])
			result = settings_set(settings, id, texts[id], fault);
	options_free(&shared);
	return result;
}

/* Skips argv[0]. */
static int
parse_options(int argc, char **argv, struct settings *settings, struct fault *fault)
{
	struct option options[SETTINGS + 5] = {
		[SETTINGS] = {"interactive", no_argument, NULL, 'i'},
		{"config", required_argument, NULL, 'c'},
		{"help", no_argument, NULL, 'h'},
		{"version", no_argument, NULL, 'V'},
	};
	bool typed[SETTINGS] = {0};
	const char *config = NULL;

	for (int id = 0; id < SETTINGS; id++)
		options[id] = (struct option){
			.name = setting_table[id].name,
			.has_arg = setting_table[id].argument != NULL,
			.val = FIRST_SETTING + id,
		};
	for (;;) {
		const char *word = argv[optind];
		int option = getopt_long(argc, argv, "+:ihV", options, NULL);

		if (option == -1)
			break;
		if (option >= FIRST_SETTING)
			typed[option - FIRST_SETTING] = true;
		if (option == 'c')
			config = optarg;
		else if (take_option(option, word, settings, fault) != 0)
			return -1;
	}
	if (optind < argc)
		return fault_set(fault, EXIT_USAGE, "'%.64s' belongs to no option: see --help",
				 argv[optind]);
	if (inherit(settings, config, typed, fault) != 0)
		return -1;
	/* At the prompt there is still time to put a client's settings right. */
	if (settings->interactive && !settings_has(settings, SETTING_LISTEN) && !settings->once)
		return 0;
	return settings_check(settings, fault);
}

/* Each end reads the key. */
static int
copy_key_pipe(struct settings *settings, struct fault *fault)
{
	char copy[KEYS_COPY_NAME_MAX];
	int result = keys_copy_pipe(settings_text(settings, SETTING_KEY), copy, fault);

	return result == 1 ? settings_set(settings, SETTING_KEY, copy, fault) : result;
}

struct display {
	bool json;
	bool has_rows;
	bool has_progress; /* The terminal's last line, which is to be written over. */
};

static void
erase_progress(struct display *display)
{
	if (display->has_progress)
		fputs("\r\033[K", stderr);
	display->has_progress = false;
}

static void
display_progress(const struct result *so_far, void *context)
{
	struct display *display = context;

	erase_progress(display);
	report_progress(stderr, so_far);
	display->has_progress = true;
}

static void
display_result(const struct result *result, void *context)
{
	struct display *display = context;

	erase_progress(display);
	report_result(result, !display->has_rows, display->json);
	display->has_rows = true;
}

static void
measure(const struct settings *settings, struct fault *fault)
{
	struct display display = {.json = settings->json};
	const struct observer observer = {
		.progress = isatty(STDERR_FILENO) ? display_progress : NULL,
		.finished = display_result,
		.context = &display,
	};

	job_measure(settings, &observer, fault);
	erase_progress(&display);
	if (ferror(stdout))
		fault_set(fault, EXIT_FAILURE,
			  "the results were not written: check standard output");
}

int
main(int argc, char **argv)
{
	struct settings settings;
	struct fault fault = {0};
	int divider = arguments_divider(argc, argv);
	int status = EXIT_SUCCESS;

	settings_init(&settings);
	settings.own_eal = divider > 1;
	if (parse_options(argc - divider, argv + divider, &settings, &fault) != 0 ||
	    copy_key_pipe(&settings, &fault) != 0)
		return fault_print(&fault);
	stop_on_signals();
	if (settings.own_eal && eal_start(divider, argv, &fault) != 0)
		return fault_print(&fault);

	if (settings.interactive)
		status = prompt_run(&settings);
	else if (settings_has(&settings, SETTING_LISTEN))
		job_serve(&settings, &fault);
	else
		measure(&settings, &fault);

	if (settings.own_eal)
		rte_eal_cleanup();
	return RTE_MAX(status, fault_print(&fault));
}
