/* What the user asked for. One table serves the options, --help and the prompt's `set`. */
#ifndef PERF_SETTINGS_H
#define PERF_SETTINGS_H

#include <stdbool.h>
#include <stdint.h>

#include "config/config.h"
#include "operations.h"

#define LOOPS_MAX	 16
#define SETTING_TEXT_MAX 512

enum progress {
	PROGRESS_AUTO,
	PROGRESS_INLINE,
	PROGRESS_LCORE
};

enum setting_id {
	SETTING_OP,
	SETTING_TEST,
	SETTING_SIZE,
	SETTING_FLAGS,
	SETTING_TIME,
	SETTING_COUNT,
	SETTING_WARM_UP,
	SETTING_WINDOW,
	SETTING_LOOPS,
	SETTING_PROGRESS,
	SETTING_VERIFY,
	SETTING_CHECKSUM,
	SETTING_DIRECT,
	SETTING_UNREGISTERED,
	SETTING_MEMORY,
	SETTING_IMPAIR,
	SETTING_JSON,
	SETTING_DEV,
	SETTING_KEY,
	SETTING_POLICY,
	SETTING_CONNECT,
	SETTING_LISTEN,
	SETTING_ONCE,
	SETTING_PEER_TIMEOUT,
	SETTING_MAX_MEMORY,
	SETTINGS,
};

enum size_bound {
	SIZE_LEAST,
	SIZE_MOST,
	SIZE_BOUNDS
};

/* A number that is 0 was left to the program. */
struct settings {
	uint64_t operation;
	uint64_t test;
	uint64_t sizes[SIZE_BOUNDS]; /* Read these with settings_size(). */
	uint64_t flags;
	uint64_t time_us;
	uint64_t count;
	uint64_t warm_up_us;
	uint64_t window;
	uint64_t loops;
	uint64_t progress;
	uint64_t verify;
	uint64_t checksum;
	uint64_t direct;
	uint64_t unregistered;
	uint64_t shared;
	uint64_t json;
	uint64_t policy; /* enum wharf_policy */
	uint64_t once;
	uint64_t peer_timeout_us;
	uint64_t max_memory_bytes;
	const struct config *config; /* For the shared settings that are not above. */
	bool interactive;
	bool own_eal;				/* EAL options were given. */
	char texts[SETTINGS][SETTING_TEXT_MAX]; /* As they were typed. */
};

struct setting {
	const char *name;
	const char *argument; /* NULL for a switch. */
	const char *initial;
	const char *help;
	/* False if the text is wrong. */
	bool (*parse)(const struct setting *setting, const char *text, uint64_t *value);
	size_t offset; /* Where the value goes. */
	size_t bytes;
	/* The words that it takes, by index, ending in NULL. */
	const char *(*choice)(unsigned int index);
	const char *expected; /* What it takes, if not a choice. */
	const char *unset;    /* The word for 0, or for no text. */
	uint64_t most;
	/* If all the programs have it. It then has no help or argument of its own. */
	const struct option_row *shared;
	bool serving; /* It makes a server, which has no prompt. */
};

extern const struct setting setting_table[SETTINGS];

const char *setting_argument(const struct setting *setting);
const char *setting_help(const struct setting *setting);

void settings_init(struct settings *settings);

/* Changes nothing if the text is wrong. */
int settings_set(struct settings *settings, enum setting_id id, const char *text,
		 struct fault *fault);

bool settings_has(const struct settings *settings, enum setting_id id);

/* NULL if it is unset. */
const char *settings_text(const struct settings *settings, enum setting_id id);

/* The operation's usual size, if none was given. */
uint64_t settings_size(const struct settings *settings, enum size_bound bound);

/* As much of a plan as the settings decide. */
struct plan settings_plan(const struct settings *settings, uint64_t size);

/* Refuses settings that do not go together. */
int settings_check(const struct settings *settings, struct fault *fault);

uint64_t settings_max_memory_bytes(const struct settings *settings);

#endif
