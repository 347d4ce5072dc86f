/* One row of a table of options: what it takes, where that goes, and its line of --help. */
#ifndef WHARF_CONFIG_OPTION_H
#define WHARF_CONFIG_OPTION_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "config/mistake.h"

enum option_kind {
	/* Into a bool. */
	OPTION_SWITCH,
	/* Into a uint64_t. */
	OPTION_COUNT,	/* From `least` to `most`. */
	OPTION_SIZE,	/* The same, in bytes. */
	OPTION_TIME,	/* In microseconds, from `least`. */
	OPTION_TIMEOUT, /* The same, or "never" for WHARF_FOREVER. */
	OPTION_CHOICE,	/* The word's index. */
	/* Into a const char *, which is the very text that was given. */
	OPTION_TEXT,
	OPTION_LISTEN, /* HOST[:PORT], or :PORT. */
	/* The same, but "none" gives NULL. */
	OPTION_PATH,
	OPTION_DEVICE,
	OPTION_WORDS, /* Another command line's options. */
};

/* A table ends with a row of zeros. A value that is not given stays as the program set it. */
struct option_row {
	const char *name;
	const char *argument; /* As --help shows it. NULL for a switch. */
	const char *help;
	enum option_kind kind;
	size_t offset;
	uint64_t least;
	uint64_t most;				   /* 0 for INT64_MAX. */
	const char *(*choice)(unsigned int index); /* NULL past the last. */
	char letter;				   /* Its short form, if it has one. */
	bool is_written;			   /* A path at which a file is made. */
	const char *allowed;			   /* If there is more to say than its kind does. */
	const char *usual;			   /* The default, for people. */
};

/* Changes nothing if the text is wrong. `source` begins the mistake: "--depth", say. */
int wf_option_set(const struct option_row *row, void *values, const char *text, const char *source,
		  struct mistake *mistake);

bool wf_option_is_none(const char *text);

/* Whether the row takes a path, and the text is one. */
bool wf_option_is_path(const struct option_row *row, const char *text);

/* "wait or overwrite" */
void wf_option_describe_choices(const struct option_row *row, char *text, size_t size);

#endif
