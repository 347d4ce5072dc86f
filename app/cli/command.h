/* A command of `wharf`. Each has a file of its own, and a row in main.c's table. */
#ifndef CLI_COMMAND_H
#define CLI_COMMAND_H

#include "fault.h"

struct command {
	const char *name;
	const char *summary;
	/* argv[0] is the name. It answers --help itself. Returns 0, or -1 with the fault set. */
	int (*run)(int argc, char **argv, struct fault *fault);
};

extern const struct command command_keygen;

#endif
