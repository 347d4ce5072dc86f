/* wharf runs one command. docs/wharf.md is its manual. */
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include <rte_eal.h>

#include "arguments.h"
#include "command.h"

const char program_name[] = "wharf";

static const struct menu menu = {
	.name = "wharf",
	.head = "Usage: wharf [EAL options --] COMMAND [options]\n",
	.tail = "Examples:\n"
		"  wharf info\n"
		"  wharf ping node7:7400\n"
		"  wharf top\n"
		"  wharf queue put node7:7400/frames frame.raw\n"
		"  wharf keygen cluster.key\n",
	.commands = (const struct command *const[]){&command_queue, &command_info, &command_ping,
						    &command_top, &command_stat, &command_config,
						    &command_keygen, NULL},
};

/*
 * A stream that was closed would become the next file to be opened, and entries would be written
 * into that. Opened the wrong way round, it goes on failing.
 */
static void
hold_closed_streams(void)
{
	for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; stream++)
		if (fcntl(stream, F_GETFD) < 0)
			open("/dev/null", stream == STDIN_FILENO ? O_WRONLY : O_RDONLY);
}

int
main(int argc, char **argv)
{
	/* After a command's name, "--" is the command's own. */
	const int divider = argc > 1 && argv[1][0] == '-' ? arguments_divider(argc, argv) : 0;
	struct call call = {
		.argc = argc - divider - 1,
		.argv = argv + divider + 1,
		.eal_argc = divider,
		.eal_argv = argv,
	};
	struct fault fault = {0};

	hold_closed_streams();
	command_choose(&menu, &call, &fault);
	fault_flush_output(&fault);
	if (call.eal_started)
		rte_eal_cleanup();
	return fault_print(&fault);
}
