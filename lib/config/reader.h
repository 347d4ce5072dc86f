/* The form of the configuration file, and none of its meaning. docs/configuration.md gives both. */
#ifndef WHARF_CONFIG_READER_H
#define WHARF_CONFIG_READER_H

#include "config/mistake.h"

/* What inih takes as it is usually built, after indentation. Comments and headings may be longer.
 */
#define READER_LINE_MAX 198

/* Each call returns 0, or sets the mistake, which the reader gives its place. Texts do not last. */
struct reader {
	/* "[kind name]". The name may be empty. */
	int (*heading)(struct reader *reader, const char *kind, const char *name);
	/* The key is in lower case, with hyphens. */
	int (*setting)(struct reader *reader, const char *key, const char *value);
	void *context;
	struct mistake *mistake;
	char *rest; /* Of the text, which it changes. */
	unsigned int line;
};

/* Stops at the first mistake. `path` is only for that. */
int wf_reader_run(struct reader *reader, const char *path);

#endif
