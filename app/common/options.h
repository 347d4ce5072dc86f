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
 * Call options_parse(), eal_start() or eal_start_private(), one of the options_open calls,
 * and at the end options_free().
 */
#ifndef APP_OPTIONS_H
#define APP_OPTIONS_H

#include <wharf/device.h>

#include "config/config.h"
#include "fault.h"
#include "option.h"

struct options {
	/* A text that was not given is NULL, and a number 0, which is the library's default. */
	struct config config;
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
	bool is_daemon;		       /* It has the settings of [wharfd] too. */
	bool has_no_settings;	       /* It opens no device, and reads no variable or file. */
	bool takes_operands;
	bool takes_file; /* Its first operand stands for --config. */
};

/*
 * Skips argv[0], and reorders the rest. The usage's own options go to `values`. Returns 0, -1, or
 * 1 if it has answered --help or --version and there is no more to do.
 */
int options_parse(struct options *options, const struct usage *usage, void *values, int argc,
		  char **argv, struct fault *fault);

/*
 * The same in steps, for a program that reads its own arguments: begin, set each that was typed,
 * and finish with the value of --config, or NULL.
 */
extern const struct option_row options_file_row;
void options_begin(struct options *options);
int options_set(struct options *options, enum config_key key, const char *text,
		struct fault *fault);
int options_finish(struct options *options, const char *path, struct fault *fault);

/* Whatever the others returned. The texts go with it. */
void options_free(struct options *options);

/* Opens the device, for a loop that listens on HOST:PORT or :PORT. */
int options_open_listener(const struct options *options, const char *listen,
			  struct wharf_device **device, struct fault *fault);

/* Opens it for a client of HOST[:PORT], or if that is NULL, just as --dev says. */
int options_open_caller(const struct options *options, const char *server,
			struct wharf_device **device, struct fault *fault);

#endif
