/* The configuration file, whose format docs/configuration.md gives. Every later release reads it.
 */
#ifndef APP_CONFIG_H
#define APP_CONFIG_H

#include "option.h"

#define CONFIG_SHARED "wharf"
#define CONFIG_DAEMON "wharfd"
#define CONFIG_QUEUE  "queue"

struct config_entry {
	struct config_entry *next;
	unsigned int line;
	char *key; /* As an option's name is spelt. */
	char *value;
};

struct config_section {
	struct config_section *next;
	unsigned int line;
	const char *kind; /* CONFIG_* */
	char *name;	  /* A queue's, or else empty. */
	struct config_entry *entries;
};

struct config {
	const char *path;
	struct config_section *sections; /* In the file's order, and each of them once. */
};

/* Checks the file's form, and none of its keys. Free it even if this fails. */
int config_read(struct config *config, const char *path, struct fault *fault);

void config_free(struct config *config);

/*
 * Checks each of a section's keys, and sets those slots that are not yet given. Their texts last as
 * long as the configuration. A section is applied only once.
 */
int config_apply(const struct config *config, struct config_section *section,
		 struct option_slot *slots, unsigned int count, struct fault *fault);

/* As fault_set(), for wrong usage, after the file's name and the line. */
__attribute__((cold, format(printf, 4, 5))) int config_fault(const struct config *config,
							     unsigned int line, struct fault *fault,
							     const char *format, ...);

#endif
