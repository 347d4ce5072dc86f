/* wharf keygen makes and changes key files. It needs no EAL, and is silent when it succeeds. */
#include <getopt.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>

#include <wharf/key.h>

#include "arguments.h"
#include "command.h"

/* What getopt_long() returns for a word that is no option, when it takes words in order. */
#define OPERAND 1

static const char help[] =
	"Usage: wharf keygen [--add | --drop-old] FILE\n"
	"\n"
	"Makes FILE with a new key, readable by its owner alone. It never overwrites a\n"
	"file, and never prints a key. Hosts that have the same file can open signed and\n"
	"encrypted channels to each other.\n"
	"\n"
	"  --add          Put a new key after the one that FILE has\n"
	"  --drop-old     Of FILE's two keys, keep the newer alone\n"
	"  -h, --help     Print this\n"
	"  -V, --version  Print the version\n"
	"\n"
	"Examples:\n"
	"  wharf keygen cluster.key && scp -p cluster.key node7:\n"
	"  wharf keygen --add cluster.key       # Then copy it to every host, and reload.\n"
	"  wharf keygen --drop-old cluster.key  # Then the same again.\n";

struct order {
	const char *path;
	enum wharf_key_file_action action;
};

static int
take_path(struct order *order, const char *path, struct fault *fault)
{
	if (order->path != NULL)
		return fault_set(fault, EXIT_USAGE, "keygen takes one FILE: leave '%.64s' out",
				 path);
	if (strcmp(path, "-") == 0)
		return fault_set(fault, EXIT_USAGE,
				 "keygen never prints a key: give a file's name");
	order->path = path;
	return 0;
}

static int
take_action(struct order *order, enum wharf_key_file_action action, struct fault *fault)
{
	if (order->action != WHARF_KEY_FILE_CREATE && order->action != action)
		return fault_set(fault, EXIT_USAGE,
				 "--add and --drop-old are two steps: "
				 "give every host the file between them");
	order->action = action;
	return 0;
}

/* Returns 1 if the option was all that there is to do. */
static int
take_option(struct order *order, int option, const char *word, struct fault *fault)
{
	switch (option) {
	case OPERAND:
		return take_path(order, word, fault);
	case 'a':
		return take_action(order, WHARF_KEY_FILE_ADD, fault);
	case 'd':
		return take_action(order, WHARF_KEY_FILE_DROP_OLD, fault);
	case 'h':
		fputs(help, stdout);
		return 1;
	case 'V':
		arguments_print_version();
		return 1;
	default:
		return fault_set(fault, EXIT_USAGE,
				 "keygen has no option '%.64s': see wharf keygen --help", word);
	}
}

static int
parse(int argc, char **argv, struct order *order, struct fault *fault)
{
	static const struct option options[] = {
		{"add", no_argument, NULL, 'a'},
		{"drop-old", no_argument, NULL, 'd'},
		{"help", no_argument, NULL, 'h'},
		{"version", no_argument, NULL, 'V'},
		{0},
	};
	int result = 0;

	while (result == 0) {
		const char *word = argv[optind];
		int option = getopt_long(argc, argv, "-:hV", options, NULL);

		if (option == -1)
			break;
		result = take_option(order, option, word, fault);
	}
	while (result == 0 && optind < argc)
		result = take_path(order, argv[optind++], fault);
	if (result == 0 && (order->path == NULL || order->path[0] == '\0'))
		return fault_set(fault, EXIT_USAGE, "keygen needs a FILE: see wharf keygen --help");
	return result;
}

static int
run(struct call *call, struct fault *fault)
{
	struct order order = {.action = WHARF_KEY_FILE_CREATE};
	int result = parse(call->argc, call->argv, &order, fault);

	if (result != 0)
		return result < 0 ? -1 : 0;
	/* Or `ulimit -f` would end the process before it has removed a part-written file. */
	signal(SIGXFSZ, SIG_IGN);
	return wharf_key_file_edit(order.path, order.action) == 0 ? 0 : fault_from_wharf(fault);
}

const struct command command_keygen = {
	.name = "keygen",
	.summary = "Make a key file, or change its keys",
	.run = run,
};
