/* wharf queue has commands of its own. */
#include "session.h"

static const struct menu menu = {
	.name = "wharf queue",
	.head = "Usage: wharf queue COMMAND HOST:PORT/NAME [options]\n"
		"\n"
		"Works on a queue in wharfd, or in any other owner. The name is all that follows\n"
		"the first slash. An IPv6 host goes in brackets, and the port defaults to 7400.\n",
	.tail = "Examples:\n"
		"  wharf queue create node7:7400/jobs --depth 100\n"
		"  seq 1000 | wharf queue put node7:7400/jobs --lines\n"
		"  wharf queue get node7:7400/jobs --lines --follow\n",
	.commands = (const struct command *const[]){&queue_create, &queue_list, &queue_stat,
						    &queue_put, &queue_get, &queue_peek, &queue_set,
						    &queue_reset, &queue_rm, NULL},
};

static int
run(struct call *call, struct fault *fault)
{
	call->argc--;
	call->argv++;
	return command_choose(&menu, call, fault);
}

const struct command command_queue = {
	.name = "queue",
	.summary = "Make, fill, drain and look into remote queues",
	.run = run,
};
