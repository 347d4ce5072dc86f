/* What the options, the variables and the file ask of the daemon. */
#ifndef DAEMON_SETTINGS_H
#define DAEMON_SETTINGS_H

#include "keys.h"
#include "options.h"

/* A [queue NAME] section. A number that is 0 is left to the library. */
struct queue_settings {
	const struct config_section *section;
	uint64_t depth;
	uint64_t bytes;
	uint64_t mode; /* enum wharf_queue_mode */
	uint64_t expiry_us;
	const char *token_file;
	uint64_t policy; /* enum wharf_policy */
	char *token;
};

struct settings {
	struct options shared;
	const char *listen;
	uint64_t memory_bytes;
	uint64_t max_queues;
	uint64_t max_clients;
	uint64_t drain_timeout_us;
	uint64_t log_level; /* For log_open(). */
	bool fixed;
	bool spin;
	bool check;
	struct queue_settings *queues;
	size_t queue_count;
	/* From --key or --dev, or NULL. It may be in one of the two that follow. */
	const char *key_file;
	char key_copy[KEYS_COPY_NAME_MAX];
	char key_room[PATH_MAX];
};

/* Returns as options_parse() does. Free them whatever it returns. */
int settings_read(struct settings *settings, int argc, char **argv, struct fault *fault);

/* Prints them by the names that the file uses, less those that are left to the library. */
void settings_print(const struct settings *settings);

void settings_free(struct settings *settings);

#endif
