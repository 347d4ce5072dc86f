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
#include <string.h>
#include <unistd.h>

#include <rte_eal.h>

#include <wharf/config.h>

#include "arguments.h"
#include "eal.h"
#include "job.h"
#include "keys.h"
#include "options.h"
#include "prompt.h"
#include "stop.h"

/* getopt_long() returns a setting's id, or a shared one's key, plus these. */
#define FIRST_SETTING 256
#define FIRST_SHARED  512

#define HELP_INDENT  24
#define HELP_COLUMNS 80

const char program_name[] = "wharf-perf";

static const char help_head[] =
	"Usage: wharf-perf [EAL options --] [options]\n"
	"\n"
	"Measures and verifies Wharf. With neither --listen nor --connect, both ends run\n"
	"in this process: on two cross-wired DPDK ring ports, or on --dev. Between\n"
	"processes the device is " WHARF_DEFAULT_DEVICE ", unless --dev names another.\n"
	"\n";

static const char help_tail[] =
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
		int column;

		if (each->shared != NULL)
			continue;
		column = printf("  --%s %-*s%s", each->name,
				HELP_INDENT - 5 - (int)strlen(each->name),
				is_switch ? "" : each->argument, each->help);
		if (!is_switch && each->choice != NULL)
			print_choices(each, column);
		if (!is_switch && each->unset == NULL)
			printf(" (%s)", each->initial);
		putchar('\n');
	}
	for (enum config_key key = 0; key < CONFIG_SHARED_KEYS; key++)
		option_print_help(&wf_config_rows[key]);
	option_print_help(&options_file_row);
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

/* Those that the prompt can change start as the options, the variables and the file have them. */
static int
inherit(struct settings *settings, struct fault *fault)
{
	for (enum setting_id id = 0; id < SETTINGS; id++) {
		const struct option_row *row = setting_table[id].shared;
		const char *text =
			row != NULL ? settings->config->origins[row - wf_config_rows].text : NULL;

		if (text != NULL && settings_set(settings, id, text, fault) != 0)
			return -1;
	}
	return 0;
}

/* Skips argv[0]. */
static int
parse_options(int argc, char **argv, struct settings *settings, struct options *shared,
	      struct fault *fault)
{
	struct option options[SETTINGS + CONFIG_SHARED_KEYS + 5] = {
		{"interactive", no_argument, NULL, 'i'},
		{"config", required_argument, NULL, 'c'},
		{"help", no_argument, NULL, 'h'},
		{"version", no_argument, NULL, 'V'},
	};
	struct option *next = options + 4;
	const char *path = NULL;

	for (int id = 0; id < SETTINGS; id++)
		if (setting_table[id].shared == NULL)
			*next++ = (struct option){setting_table[id].name,
						  setting_table[id].argument != NULL, NULL,
						  FIRST_SETTING + id};
	for (int key = 0; key < CONFIG_SHARED_KEYS; key++)
		*next++ = (struct option){wf_config_rows[key].name,
					  wf_config_rows[key].argument != NULL ? required_argument :
										 optional_argument,
					  NULL, FIRST_SHARED + key};
	for (;;) {
		const char *word = argv[optind];
		int option = getopt_long(argc, argv, "+:ihV", options, NULL);

		if (option == -1)
			break;
		if (option == 'c')
			path = optarg;
		else if (option >= FIRST_SHARED ? options_set(shared, option - FIRST_SHARED,
							      optarg ?: "yes", fault) :
						  take_option(option, word, settings, fault))
			return -1;
	}
	if (optind < argc)
		return fault_set(fault, EXIT_USAGE, "'%.64s' belongs to no option: see --help",
				 argv[optind]);
	if (options_finish(shared, path, fault) != 0 || inherit(settings, fault) != 0)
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
	static struct options shared;
	struct settings settings;
	struct fault fault = {0};
	int divider = arguments_divider(argc, argv);
	int status = EXIT_SUCCESS;

	options_begin(&shared);
	settings_init(&settings);
	settings.config = &shared.config;
	settings.own_eal = divider > 1;
	if (parse_options(argc - divider, argv + divider, &settings, &shared, &fault) != 0 ||
	    copy_key_pipe(&settings, &fault) != 0)
		return fault_print(&fault);
	stop_on_signals();
	if ((settings.own_eal ? eal_start(divider, argv, &fault) :
				eal_start_private(settings.config, &fault)) != 0)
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
