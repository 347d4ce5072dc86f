/* What the options, the variables and the file ask of the daemon. */
#ifndef DAEMON_SETTINGS_H
#define DAEMON_SETTINGS_H

#include "keys.h"
#include "options.h"

struct settings {
	struct options options;
	const struct config *config; /* The options'. */
	bool check;
	char **tokens; /* For each of its queues, or NULL. */
	/* From --key or --dev, or NULL. It may be in one of the two that follow. */
	const char *key_file;
	char key_copy[KEYS_COPY_NAME_MAX];
	char key_room[PATH_MAX];
};

/* Returns as options_parse() does. Free them whatever it returns. */
int settings_read(struct settings *settings, int argc, char **argv, struct fault *fault);

/* Prints them by the names that the file uses, less those that are left to the library. */
void settings_print(const struct settings *settings);

/* As fault_set(), for wrong usage, after the file's name and the line of the queue's heading. */
__attribute__((cold, format(printf, 4, 5))) int settings_fault(const struct settings *settings,
							       const struct config_queue *queue,
							       struct fault *fault,
							       const char *format, ...);

void settings_free(struct settings *settings);

#endif
