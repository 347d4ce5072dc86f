/* Every key of the file. One that has been released stays, and so does its meaning. */
#include <rte_common.h>

#include <wharf/config.h>
#include <wharf/queue.h>

#include "config/config.h"

/* The library's limits. They are here too, so that a mistake can name the option or the line. */
#define TIMEOUT_US_LEAST    1000
#define MEMORY_BYTES_LEAST  1024
#define CAPTURE_LIMIT_LEAST 4096
#define CAPTURE_SNAP_LEAST  16
#define CLIENTS_MAX	    131072

#define AT(field)	offsetof(struct config, field)
#define QUEUE_AT(field) offsetof(struct config_queue, field)

const char *
wf_policy_name(unsigned int index)
{
	static const char *const names[] = {
		[WHARF_POLICY_DEFAULT] = "auto",	[WHARF_POLICY_NONE] = "none",
		[WHARF_POLICY_PLAIN] = "plain",		[WHARF_POLICY_SIGNED] = "signed",
		[WHARF_POLICY_ENCRYPTED] = "encrypted",
	};

	return index < RTE_DIM(names) ? names[index] : NULL;
}

const char *
wf_queue_mode_name(unsigned int index)
{
	static const char *const names[] = {
		[WHARF_QUEUE_MODE_WAIT] = "wait",
		[WHARF_QUEUE_MODE_OVERWRITE] = "overwrite",
	};

	return index < RTE_DIM(names) ? names[index] : NULL;
}

const char *
wf_log_level_name(unsigned int index)
{
	static const char *const names[] = {"auto", "error", "warning", "notice", "info", "debug"};

	return index < RTE_DIM(names) ? names[index] : NULL;
}

/* clang-format off */
const struct option_row wf_config_rows[CONFIG_KEYS + 1] = {
	[CONFIG_DEV] = {"dev", "SPEC", "The device, as DRIVER[,KEY=VALUE...]",
		OPTION_DEVICE, AT(dev), .usual = WHARF_DEFAULT_DEVICE},
	[CONFIG_KEY] = {"key", "FILE", "A file from `wharf keygen`. Implies --policy encrypted",
		OPTION_PATH, AT(key), .allowed = "a file that `wharf keygen` made, or none"},
	[CONFIG_POLICY] = {"policy", "LEAST", "Accept no less",
		OPTION_CHOICE, AT(policy), .choice = wf_policy_name},
	[CONFIG_TOKEN_FILE] = {"token-file", "FILE", "A file that holds a queue's token",
		OPTION_PATH, .offset = AT(token_file)},
	[CONFIG_EAL] = {"eal", "ARGUMENTS", "For a private EAL, if there are none before --",
		OPTION_WORDS, .offset = AT(eal)},
	[CONFIG_PEER_TIMEOUT] = {"peer-timeout", "T", "The silence after which the other end is dead",
		OPTION_TIMEOUT, AT(peer_timeout_us), .least = TIMEOUT_US_LEAST, .usual = "5"},
	[CONFIG_IDLE_TIMEOUT] = {"idle-timeout", "T", "How long an idle channel is kept",
		OPTION_TIMEOUT, AT(idle_timeout_us), .least = TIMEOUT_US_LEAST, .usual = "30"},
	[CONFIG_MAX_CHANNELS] = {"max-channels", "N", "The most that peers may open to a loop",
		OPTION_COUNT, AT(max_channels), .least = 1, .most = UINT32_MAX, .usual = "128K"},
	[CONFIG_MAX_HOST_CHANNELS] = {"max-host-channels", "N", "Of those, from one IP address",
		OPTION_COUNT, AT(max_host_channels), .least = 1, .most = UINT32_MAX, .usual = "4096"},
	[CONFIG_MAX_FLOWS] = {"max-flows", "N", "The most pairs of endpoints in a loop",
		OPTION_COUNT, AT(max_flows), .least = 1, .usual = "1M"},
	[CONFIG_STATE_BYTES] = {"state-bytes", "SIZE", "What peers' requests may make a loop keep",
		OPTION_SIZE, AT(state_bytes), .least = 1, .usual = "1G"},
	[CONFIG_PARK_BYTES] = {"park-bytes", "SIZE", "What a loop keeps of packets that follow a lost one",
		OPTION_SIZE, AT(park_bytes), .least = 1, .usual = "8M"},
	[CONFIG_CAPTURE] = {"capture", "FILE", "Record packets there, as pcapng. %p is the process id",
		OPTION_PATH, AT(capture), .is_written = true,
		.allowed = "a file's name, such as run.pcapng, or none"},
	[CONFIG_CAPTURE_LIMIT] = {"capture-limit", "SIZE", "The most that the file grows to",
		OPTION_SIZE, AT(capture_limit_bytes), .least = CAPTURE_LIMIT_LEAST, .usual = "1G"},
	[CONFIG_CAPTURE_SNAP] = {"capture-snap", "SIZE", "How much of each packet it keeps",
		OPTION_SIZE, AT(capture_snap_bytes), CAPTURE_SNAP_LEAST, UINT16_MAX, .usual = "65535",
		.allowed = "whole bytes from 16 to 65535"},
	[CONFIG_PUBLISH] = {"publish", NULL, "Show counters to `wharf top` and telemetry",
		OPTION_SWITCH, AT(publish), .usual = "yes"},

	[CONFIG_LISTEN] = {"listen", "HOST:PORT", "Where clients call. Port 0 picks one",
		OPTION_LISTEN, AT(listen), .usual = "127.0.0.1:7400"},
	[CONFIG_MEMORY] = {"memory", "SIZE", "For the entries of all queues",
		OPTION_SIZE, AT(memory_bytes), .least = MEMORY_BYTES_LEAST, .usual = "4G"},
	[CONFIG_MAX_QUEUES] = {"max-queues", "N", "The most queues",
		OPTION_COUNT, AT(max_queues), .least = 1, .most = UINT32_MAX, .usual = "65536"},
	[CONFIG_MAX_CLIENTS] = {"max-clients", "N", "The most clients at once",
		OPTION_COUNT, AT(max_clients), .least = 1, .most = CLIENTS_MAX, .usual = "4096"},
	[CONFIG_FIXED] = {"fixed", NULL, "Let no client create or destroy a queue",
		OPTION_SWITCH, .offset = AT(fixed)},
	[CONFIG_SPIN] = {"spin", NULL, "Never sleep: the least latency, for a whole core",
		OPTION_SWITCH, .offset = AT(spin)},
	[CONFIG_DRAIN_TIMEOUT] = {"drain-timeout", "T", "How long transfers may go on after SIGTERM",
		OPTION_TIMEOUT, AT(drain_timeout_us), .usual = "5"},
	[CONFIG_LOG_LEVEL] = {"log-level", "LEVEL", "The least that is logged (info)",
		OPTION_CHOICE, AT(log_level), .choice = wf_log_level_name},
};

const struct option_row wf_config_queue_rows[CONFIG_QUEUE_KEYS + 1] = {
	{"depth", .kind = OPTION_COUNT, QUEUE_AT(depth), .least = 1},
	{"bytes", .kind = OPTION_SIZE, QUEUE_AT(bytes), .least = 1},
	{"mode", .kind = OPTION_CHOICE, QUEUE_AT(mode), .choice = wf_queue_mode_name},
	{"expiry", .kind = OPTION_TIMEOUT, QUEUE_AT(expiry_us), .least = 1},
	{"token-file", .kind = OPTION_PATH, QUEUE_AT(token_file)},
	{"policy", .kind = OPTION_CHOICE, QUEUE_AT(policy), .choice = wf_policy_name},
};
/* clang-format on */
