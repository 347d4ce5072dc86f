/* A command of `wharf`. Each has a file of its own, and a row in a menu. */
#ifndef CLI_COMMAND_H
#define CLI_COMMAND_H

#include <stdbool.h>

#include "config/config.h"
#include "fault.h"

struct call {
	/* argv[0] is the command's name. */
	int argc;
	char **argv;
	/* The program's name, and what comes before "--". */
	int eal_argc;
	char **eal_argv;
	bool eal_started;
};

struct command {
	const char *name;
	const char *summary;
	/* It answers --help itself. What counts is whether it sets the fault. */
	int (*run)(struct call *call, struct fault *fault);
};

struct menu {
	const char *name; /* "wharf queue" */
	const char *head; /* --help prints these before and after the commands. */
	const char *tail;
	const struct command *const *commands; /* They end with NULL. */
};

/* Runs the command that argv[0] names, or answers --help or --version. */
int command_choose(const struct menu *menu, struct call *call, struct fault *fault);

/* Does nothing unless EAL was given options: before "--", or in the configuration. */
int command_start_eal(struct call *call, const struct config *config, struct fault *fault);

extern const struct command command_config;
extern const struct command command_info;
extern const struct command command_keygen;
extern const struct command command_ping;
extern const struct command command_queue;
extern const struct command command_stat;
extern const struct command command_top;

#endif
