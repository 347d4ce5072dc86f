/*
 * The options that the programs share, and a program's own. What is typed beats a WHARF_* variable,
 * which beats the configuration file: see docs/configuration.md.
 *
 *	static const struct option_row rows[] = {
 *		{"depth", "N", "The most entries (1024)", OPTION_COUNT,
 *		 offsetof(struct order, depth), .least = 1},
 *		{0},
 *	};
 *
 * Call options_parse(), eal_start() if there are options for it, one of the options_open calls,
 * and at the end options_free().
 */
#ifndef APP_OPTIONS_H
#define APP_OPTIONS_H

#include <wharf/device.h>

#include "config.h"

/* A text that was not given is NULL, and a number 0, which the library takes for its default. */
struct options {
	const char *dev;
	const char *key;
	uint64_t policy;	/* enum wharf_policy */
	const char *token_file; /* For token_read(). */
	uint64_t peer_timeout_us;
	const char *config;
	struct config file; /* What that holds. */
	/* The words that are no options, in order. */
	char **operands;
	int operand_count;
};

/* A program, or one of its commands. */
struct usage {
	const char *name; /* "wharf queue put" */
	const char *head; /* --help prints these before and after the options. */
	const char *tail;
	const struct option_row *rows; /* Its own, or NULL. */
	/* If they have variables, and keys in the file: its heading, such as CONFIG_DAEMON. */
	const char *section;
	bool takes_operands;
};

/*
 * Skips argv[0], and reorders the rest. The usage's own options go to `values`. Returns 0, -1, or
 * 1 if it has answered --help or --version and there is no more to do.
 */
int options_parse(struct options *options, const struct usage *usage, void *values, int argc,
		  char **argv, struct fault *fault);

/* The variables and the file alone, for a program that reads its own arguments. `config` may be
 * NULL. */
int options_inherit(struct options *options, const char *config, struct fault *fault);

/* As option_print_values(), for those that the file can have. */
void options_print(const struct options *options);

/* After options_parse() or options_inherit(), whatever that returned. The texts go with it. */
void options_free(struct options *options);

/* Opens the device, for a loop that listens on HOST:PORT or :PORT. */
int options_open_listener(const struct options *options, const char *listen,
			  struct wharf_device **device, struct fault *fault);

/* Opens it for a client of HOST[:PORT], or if that is NULL, just as --dev says. */
int options_open_caller(const struct options *options, const char *server,
			struct wharf_device **device, struct fault *fault);

#endif
