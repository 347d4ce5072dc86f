/* One row of a table of options: what it takes, where that goes, and its line of --help. */
#ifndef APP_OPTION_H
#define APP_OPTION_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "fault.h"

/* The most rows in a table. */
#define OPTION_ROWS_MAX 32

#define OPTION_NO_PATH "none"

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
	OPTION_PATH,   /* OPTION_NO_PATH gives NULL. */
	OPTION_LISTEN, /* HOST[:PORT], or :PORT. */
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
	bool only_typed;			   /* It has no variable, and no key in the file. */
};

/* A row, while its value is being looked for. */
struct option_slot {
	const struct option_row *row;
	void *values;
	bool given;
};

/* Makes a slot of each row. Returns how many. */
unsigned int option_make_slots(struct option_slot slots[OPTION_ROWS_MAX],
			       const struct option_row *rows, void *values);

/* Changes nothing if the text is wrong. `source` begins the fault: "--depth", say. */
int option_set(const struct option_row *row, void *values, const char *text, const char *source,
	       struct fault *fault);

/* "NAME = VALUE" for each, in bytes and seconds, less those that hold nothing. */
void option_print_values(const struct option_row *rows, const void *values);

void option_print_help(const struct option_row *row);

#endif
