/* wharf runs one command. docs/wharf.md is its manual. */
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#include "arguments.h"
#include "command.h"

const char program_name[] = "wharf";

static const struct command *const commands[] = {
	&command_keygen,
	NULL,
};

static void
print_help(void)
{
	fputs("Usage: wharf [EAL options --] COMMAND [options]\n"
	      "\n"
	      "Commands, each of which has a --help of its own:\n",
	      stdout);
	for (const struct command *const *each = commands; *each != NULL; each++)
		printf("  %-15s%s\n", (*each)->name, (*each)->summary);
	fputs("\n"
	      "  -h, --help     Print this\n"
	      "  -V, --version  Print the version\n"
	      "\n"
	      "Exit status: 0 done, 1 failed, 2 wrong usage.\n"
	      "\n"
	      "Examples:\n"
	      "  wharf keygen cluster.key\n"
	      "  wharf keygen --help\n",
	      stdout);
}

static bool
is_either(const char *word, const char *one, const char *other)
{
	return strcmp(word, one) == 0 || strcmp(word, other) == 0;
}

static int
dispatch(int argc, char **argv, struct fault *fault)
{
	if (argc < 1)
		return fault_set(fault, EXIT_USAGE, "no command was given: see wharf --help");
	for (const struct command *const *each = commands; *each != NULL; each++)
		if (strcmp(argv[0], (*each)->name) == 0)
			return (*each)->run(argc, argv, fault);
	if (is_either(argv[0], "-h", "--help"))
		print_help();
	else if (is_either(argv[0], "-V", "--version"))
		arguments_print_version();
	else if (argv[0][0] == '-')
		return fault_set(fault, EXIT_USAGE,
				 "'%.64s' comes before any command: see wharf --help, "
				 "and end EAL's options with --",
				 argv[0]);
	else
		return fault_set(fault, EXIT_USAGE, "there is no command '%.64s': see wharf --help",
				 argv[0]);
	return 0;
}

int
main(int argc, char **argv)
{
	/* After a command's name, "--" is the command's own. */
	int first = 1 + (argc > 1 && argv[1][0] == '-' ? arguments_divider(argc, argv) : 0);
	struct fault fault = {0};

	dispatch(argc - first, argv + first, &fault);
	if (fflush(stdout) != 0 || ferror(stdout))
		fault_set(&fault, EXIT_FAILURE,
			  "the output was not written: check standard output");
	return fault_print(&fault);
}
