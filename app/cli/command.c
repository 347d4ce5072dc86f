#include "command.h"

#include <stdio.h>
#include <string.h>

#include "arguments.h"
#include "eal.h"

static void
print_help(const struct menu *menu)
{
	fputs(menu->head, stdout);
	fputs("\nCommands, each of which has a --help of its own:\n", stdout);
	for (const struct command *const *each = menu->commands; *each != NULL; each++)
		printf("  %-15s%s\n", (*each)->name, (*each)->summary);
	fputs("\n"
	      "  -h, --help     Print this\n"
	      "  -V, --version  Print the version\n"
	      "\n"
	      "Exit status: 0 done, 1 failed, 2 wrong usage.\n"
	      "\n",
	      stdout);
	fputs(menu->tail, stdout);
}

static bool
is_either(const char *word, const char *one, const char *other)
{
	return strcmp(word, one) == 0 || strcmp(word, other) == 0;
}

int
command_choose(const struct menu *menu, struct call *call, struct fault *fault)
{
	const char *word = call->argv[0];

	if (call->argc < 1)
		return fault_set(fault, EXIT_USAGE, "no command was given: see %s --help",
				 menu->name);
	for (const struct command *const *each = menu->commands; *each != NULL; each++)
		if (strcmp(word, (*each)->name) == 0)
			return (*each)->run(call, fault);
	if (is_either(word, "-h", "--help"))
		print_help(menu);
	else if (is_either(word, "-V", "--version"))
		arguments_print_version();
	else if (word[0] == '-')
		return fault_set(
			fault, EXIT_USAGE,
			"'%.64s' comes before any command: put it after one, see %s --help, "
			"and end EAL's options with --",
			word, menu->name);
	else
		return fault_set(fault, EXIT_USAGE, "there is no command '%.64s': see %s --help",
				 word, menu->name);
	return 0;
}

int
command_start_eal(struct call *call, const struct config *config, struct fault *fault)
{
	if (call->eal_argc <= 1)
		return eal_start_private(config, fault);
	if (eal_start(call->eal_argc, call->eal_argv, fault) != 0)
		return -1;
	call->eal_started = true;
	return 0;
}
