/*
 * The settings in force, for the library or for a program: an option beats a WHARF_* variable,
 * which beats the file. docs/configuration.md is the manual. Every later release reads the file.
 */
#ifndef WHARF_CONFIG_CONFIG_H
#define WHARF_CONFIG_CONFIG_H

#include <wharf/device.h>
#include <wharf/loop.h>

#include "config/option.h"

enum config_key {
	CONFIG_DEV,
	CONFIG_KEY,
	CONFIG_POLICY,
	CONFIG_TOKEN_FILE,
	CONFIG_EAL,
	CONFIG_PEER_TIMEOUT,
	CONFIG_IDLE_TIMEOUT,
	CONFIG_MAX_CHANNELS,
	CONFIG_MAX_HOST_CHANNELS,
	CONFIG_MAX_FLOWS,
	CONFIG_STATE_BYTES,
	CONFIG_PARK_BYTES,
	CONFIG_CAPTURE,
	CONFIG_CAPTURE_LIMIT,
	CONFIG_CAPTURE_SNAP,
	CONFIG_PUBLISH,
	CONFIG_SHARED_KEYS,
	/* The rest are the daemon's. */
	CONFIG_LISTEN = CONFIG_SHARED_KEYS,
	CONFIG_MEMORY,
	CONFIG_MAX_QUEUES,
	CONFIG_MAX_CLIENTS,
	CONFIG_FIXED,
	CONFIG_SPIN,
	CONFIG_DRAIN_TIMEOUT,
	CONFIG_LOG_LEVEL,
	CONFIG_KEYS,
};

#define CONFIG_QUEUE_KEYS 6

/* Each beats those before it. */
enum config_source {
	SOURCE_NONE,
	SOURCE_SHARED_SECTION,
	SOURCE_DAEMON_SECTION,
	SOURCE_VARIABLE,
	SOURCE_OPTION,
};

struct config_origin {
	enum config_source source;
	unsigned int line;
	const char *text; /* The value, before it became a number. */
};

/* A [queue NAME] section. */
struct config_queue {
	struct config_queue *next;
	unsigned int line;
	uint64_t depth;
	uint64_t bytes;
	uint64_t mode; /* enum wharf_queue_mode */
	uint64_t expiry_us;
	const char *token_file; /* The very text of the shared setting, unless it has its own. */
	uint64_t policy;
	char name[];
};

/* Zero it, and say who is reading. A text that nobody gives stays NULL, and a number as it was. */
struct config {
	bool is_daemon;
	/* A library cannot know that a program with raised privileges trusts whoever ran it. */
	bool is_library;
	/* As wharf_device_preview(), with no configuration. */
	int (*preview)(const char *spec, struct wharf_device_info *info);

	bool skips_loops; /* In the library's copy for a device: its loops take none of this. */

	const char *path; /* The file's. */

	const char *dev;
	const char *key;
	uint64_t policy; /* enum wharf_policy */
	const char *token_file;
	const char *eal;
	uint64_t peer_timeout_us;
	uint64_t idle_timeout_us;
	uint64_t max_channels;
	uint64_t max_host_channels;
	uint64_t max_flows;
	uint64_t state_bytes;
	uint64_t park_bytes;
	const char *capture;
	uint64_t capture_limit_bytes;
	uint64_t capture_snap_bytes;
	bool publish; /* Ask wf_config_publishes(). */

	const char *listen;
	uint64_t memory_bytes;
	uint64_t max_queues;
	uint64_t max_clients;
	bool fixed;
	bool spin;
	uint64_t drain_timeout_us;
	uint64_t log_level; /* As wf_log_level_name() counts. */

	struct config_queue *queues; /* In the file's order. */
	size_t queue_count;

	struct config_origin origins[CONFIG_KEYS];
	struct config_block *blocks; /* All that is allocated. */
};

/* table.c. Those of queues go into a struct config_queue, and the others into a struct config. */
extern const struct option_row wf_config_rows[CONFIG_KEYS + 1];
extern const struct option_row wf_config_queue_rows[CONFIG_QUEUE_KEYS + 1];

/* The words for a choice. NULL past the last. */
const char *wf_policy_name(unsigned int index);
const char *wf_queue_mode_name(unsigned int index);
const char *wf_log_level_name(unsigned int index);

/* How many of the rows are this reader's. */
unsigned int wf_config_count(const struct config *config);

/* Takes an option. They come before the rest. */
int wf_config_set(struct config *config, enum config_key key, const char *text,
		  struct mistake *mistake);

/*
 * Takes the variables, and the file: `path`, or if that is NULL, WHARF_CONFIG's. Every line is
 * checked, whoever it is for and whatever beats it.
 */
int wf_config_read(struct config *config, const char *path, struct mistake *mistake);

/* The last step of that: the text of the file at `config->path`, which it changes. */
int wf_config_parse(struct config *config, char *text, struct mistake *mistake);

/* Whatever the others returned. The texts go with it. */
void wf_config_free(struct config *config);

struct config_name {
	char text[48];
};

/* "WHARF_PEER_TIMEOUT" */
struct config_name wf_config_variable(enum config_key key);

/* Takes a setting back, as when a device's string has its own. */
void wf_config_drop(struct config *config, enum config_key key);

/* It does, unless the setting is given and says not. */
bool wf_config_publishes(const struct config *config);

/* Fills those options that are zero. */
void wf_config_fill_loop(const struct config *config, struct wharf_loop_options *options);

/* Starts a private EAL with `config->eal`, and that much memory unless it is 0. */
int wf_config_start_eal(const struct config *config, uint64_t memory_bytes,
			struct mistake *mistake);

/* Takes wharf_error(), after the place of the setting that caused it: for -ENOKEY, the policy. */
int wf_config_blame(const struct config *config, enum config_key key, int error,
		    struct mistake *mistake);

#endif
