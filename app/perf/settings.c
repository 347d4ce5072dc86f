#include "settings.h"

#include <errno.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include <rte_common.h>
#include <rte_kvargs.h>

#include <wharf/wharf.h>

#include "base/quantity.h"
#include "config/fields.h"

static bool
parse_number(const struct setting *setting, const char *text, uint64_t *value)
{
	const char *rest = wf_scan_size(text, setting->most, value);

	return rest != NULL && *rest == '\0' && *value != 0;
}

static bool
parse_sizes(const struct setting *setting, const char *text, uint64_t *sizes)
{
	const char *rest = wf_scan_size(text, setting->most, &sizes[0]);

	sizes[1] = sizes[0];
	if (rest != NULL && *rest == ':')
		rest = wf_scan_size(rest + 1, setting->most, &sizes[1]);
	return rest != NULL && *rest == '\0' && sizes[0] <= sizes[1];
}

static bool
parse_time(const struct setting *setting __rte_unused, const char *text, uint64_t *time_us)
{
	return wf_parse_time(text, time_us) && *time_us != 0;
}

static bool
parse_choice(const struct setting *setting, const char *text, uint64_t *index)
{
	for (*index = 0; setting->choice(*index) != NULL; ++*index)
		if (strcmp(text, setting->choice(*index)) == 0)
			return true;
	return false;
}

static bool
parse_flags(const struct setting *setting __rte_unused, const char *text, uint64_t *bits)
{
	do {
		size_t length = strcspn(text, ",");
		const struct flag *flag;

		for (unsigned int i = 0; (flag = flag_at(i)) != NULL; i++)
			if (strncmp(text, flag->name, length) == 0 && flag->name[length] == '\0')
				break;
		if (flag == NULL)
			return false;
		*bits |= flag->bit;
		text += length;
	} while (*text++ != '\0');
	return true;
}

/* The rest keep only their text, and the library has the last word on it. */

static bool
parse_impairments(const struct setting *setting __rte_unused, const char *text,
		  uint64_t *value __rte_unused)
{
	static const char *const keys[] = {"loss", "dup", "reorder", "corrupt", "seed", NULL};
	struct rte_kvargs *pairs = rte_kvargs_parse(text, keys);
	bool good = pairs != NULL && pairs->count != 0;

	rte_kvargs_free(pairs);
	return good;
}

static bool
parse_address(const struct setting *setting, const char *text, uint64_t *value __rte_unused)
{
	struct wharf_address address;

	/* A name that cannot be found is no mistake of usage, and fails when it is needed. */
	return (setting->serving && *text == ':') || wharf_address_parse(text, &address) != -EINVAL;
}

static const char *
progress_name(unsigned int index)
{
	static const char *const names[] = {"auto", "inline", "lcore"};

	return index < RTE_DIM(names) ? names[index] : NULL;
}

static const char *
memory_name(unsigned int index)
{
	static const char *const names[] = {"private", "shared"};

	return index < RTE_DIM(names) ? names[index] : NULL;
}

static const char *
switch_name(unsigned int index)
{
	static const char *const names[] = {"off", "on"};

	return index < RTE_DIM(names) ? names[index] : NULL;
}

#define INTO(field)                                                                                \
	.offset = offsetof(struct settings, field),                                                \
	.bytes = RTE_SIZEOF_FIELD(struct settings, field)
#define CHOICE(field, names) .parse = parse_choice, INTO(field), .choice = (names)
#define NUMBER(field, limit) .parse = parse_number, INTO(field), .most = (limit)
#define SHARED(key, text)    .shared = &wf_config_rows[key], .initial = (text)
#define A_TIME		     "a time, such as 2, 0.5 or 250ms"

/* clang-format off */
const struct setting setting_table[SETTINGS] = {
	[SETTING_OP] = {
		"op", "NAME", "send", "The operation",
		CHOICE(operation, operation_name)},
	[SETTING_TEST] = {
		"test", "KIND", "lat", "Latency, or a stream",
		CHOICE(test, test_name)},
	[SETTING_SIZE] = {
		"size", "N|MIN:MAX", "auto", "Bytes in each operation, or a sweep that doubles",
		.parse = parse_sizes, INTO(sizes), .most = WHARF_LENGTH_MAX, .unset = "auto",
		.expected = "N or MIN:MAX, rising from 0 to at most 1024G, such as 64 or 1K:4M"},
	[SETTING_FLAGS] = {
		"flags", "NAMES", "none", "Post with these flags, such as inline,unsignalled",
		.parse = parse_flags, INTO(flags), .unset = "none",
		.expected = "any of inline,unsignalled,relaxed,unordered,fence,ordered,solicited"},
	[SETTING_TIME] = {
		"time", "T", "none", "How long each size runs: 1 s, unless there is a count",
		.parse = parse_time, INTO(time_us), .unset = "none", .expected = A_TIME},
	[SETTING_COUNT] = {
		"count", "N", "none", "How many operations of each size, over all loops",
		NUMBER(count, INT64_MAX), .unset = "none", .expected = "a number from 1"},
	[SETTING_WARM_UP] = {
		"warm-up", "T", "none", "Run the first size for so long beforehand, unreported",
		.parse = parse_time, INTO(warm_up_us), .unset = "none", .expected = A_TIME},
	[SETTING_WINDOW] = {
		"window", "N", "auto", "Operations in flight on each loop of a stream",
		NUMBER(window, WINDOW_MAX), .unset = "auto",
		.expected = "a number from 1 to " RTE_STR(WINDOW_MAX)},
	[SETTING_LOOPS] = {
		"loops", "N", "1", "Loops at this end, each with a thread to drive it",
		NUMBER(loops, LOOPS_MAX), .expected = "a number from 1 to " RTE_STR(LOOPS_MAX)},
	[SETTING_PROGRESS] = {
		"progress", "WHO", "auto", "Who runs the loops",
		CHOICE(progress, progress_name)},
	[SETTING_VERIFY] = {
		"verify", NULL, "off", "Check every byte, the order, and that each came once",
		CHOICE(verify, switch_name)},
	[SETTING_CHECKSUM] = {
		"checksum", NULL, "off", "Give raw datagrams the CRC32C that all others have",
		CHOICE(checksum, switch_name)},
	[SETTING_DIRECT] = {
		"direct", NULL, "off", "Let an RDMA NIC reach the server's region by itself",
		CHOICE(direct, switch_name)},
	[SETTING_UNREGISTERED] = {
		"unregistered", NULL, "off", "Keep local buffers out of regions, on an RDMA NIC",
		CHOICE(unregistered, switch_name)},
	[SETTING_MEMORY] = {
		"memory", "KIND", "private", "Buffers from mmap(), or wharf_memory_allocate()",
		CHOICE(shared, memory_name)},
	[SETTING_IMPAIR] = {
		"impair", "KEYS", "none", "Damage packets, in both directions",
		.parse = parse_impairments, .unset = "none",
		.expected = "any of loss=1%,dup=1%,reorder=1%,corrupt=1%,seed=N"},
	[SETTING_JSON] = {
		"json", NULL, "off", "Print one JSON object for each size, and nothing else",
		CHOICE(json, switch_name)},
	[SETTING_DEV] = {"dev", SHARED(CONFIG_DEV, "none"), .unset = "none"},
	[SETTING_KEY] = {"key", SHARED(CONFIG_KEY, "none"), .unset = "none"},
	[SETTING_POLICY] = {"policy", SHARED(CONFIG_POLICY, "auto"), CHOICE(policy, wf_policy_name)},
	[SETTING_CONNECT] = {
		"connect", "HOST:PORT", "none", "Be the client of that server",
		.parse = parse_address, .unset = "none"},
	[SETTING_LISTEN] = {
		"listen", "HOST:PORT", "none", "Serve whatever tests clients ask for",
		.parse = parse_address, .unset = "none", .serving = true},
	[SETTING_ONCE] = {
		"once", NULL, "off", "Serve one client, then exit",
		CHOICE(once, switch_name), .serving = true},
	[SETTING_PEER_TIMEOUT] = {"peer-timeout", SHARED(CONFIG_PEER_TIMEOUT, "5"), INTO(peer_timeout_us)},
	[SETTING_MAX_MEMORY] = {
		"max-memory", "N", "auto", "Bytes for all tests at once: 3/4 of the machine's",
		NUMBER(max_memory_bytes, INT64_MAX), .unset = "auto",
		.expected = "a size, such as 512M"},
};
/* clang-format on */

static int
refuse(const struct setting *setting, const char *text, struct fault *fault)
{
	char choices[256] = "";
	size_t used = 0;

	if (setting->parse == parse_address)
		return fault_set(fault, EXIT_USAGE, "--%s: %s", setting->name, wharf_error());
	for (unsigned int i = 0; setting->choice != NULL && setting->choice(i) != NULL; i++) {
		const char *joint = setting->choice(i + 1) != NULL ? ", " : " or ";

		used += snprintf(choices + used, sizeof(choices) - used, "%s%s", i > 0 ? joint : "",
				 setting->choice(i));
	}
	return fault_set(fault, EXIT_USAGE, "--%s cannot be '%.64s': give %s", setting->name, text,
			 setting->choice != NULL ? choices : setting->expected);
}

static bool
is_unset(const struct setting *setting, const char *text)
{
	return setting->unset != NULL && strcasecmp(text, setting->unset) == 0;
}

static int
parse_shared(const struct setting *setting, const char *text, uint64_t *value, struct fault *fault)
{
	struct option_row row = *setting->shared;
	struct mistake mistake = {0};
	const char *unused;

	row.offset = 0;
	wf_option_set(&row, row.kind >= OPTION_TEXT ? (void *)&unused : value, text, row.name,
		      &mistake);
	return fault_from_mistake(fault, &mistake);
}

int
settings_set(struct settings *settings, enum setting_id id, const char *text, struct fault *fault)
{
	const struct setting *setting = &setting_table[id];
	uint64_t values[RTE_DIM(settings->sizes)] = {0};

	if (strlen(text) >= SETTING_TEXT_MAX)
		return fault_set(fault, EXIT_USAGE, "--%s is too long: keep it under %d characters",
				 setting->name, SETTING_TEXT_MAX);
	if (setting->shared != NULL && parse_shared(setting, text, values, fault) != 0)
		return -1;
	if (setting->shared == NULL && !is_unset(setting, text) &&
	    !setting->parse(setting, text, values))
		return refuse(setting, text, fault);
	memcpy((char *)settings + setting->offset, values, setting->bytes);
	snprintf(settings->texts[id], SETTING_TEXT_MAX, "%s", text);
	return 0;
}

const char *
setting_argument(const struct setting *setting)
{
	return setting->shared != NULL ? setting->shared->argument : setting->argument;
}

const char *
setting_help(const struct setting *setting)
{
	return setting->shared != NULL ? setting->shared->help : setting->help;
}

void
settings_init(struct settings *settings)
{
	struct fault none = {0};

	memset(settings, 0, sizeof(*settings));
	for (enum setting_id id = 0; id < SETTINGS; id++)
		settings_set(settings, id, setting_table[id].initial, &none);
}

bool
settings_has(const struct settings *settings, enum setting_id id)
{
	return !is_unset(&setting_table[id], settings->texts[id]);
}

const char *
settings_text(const struct settings *settings, enum setting_id id)
{
	return settings_has(settings, id) ? settings->texts[id] : NULL;
}

uint64_t
settings_size(const struct settings *settings, enum size_bound bound)
{
	return settings_has(settings, SETTING_SIZE) ?
		       settings->sizes[bound] :
		       operation_at(settings->operation)->sizes->usual;
}

struct plan
settings_plan(const struct settings *settings, uint64_t size)
{
	return (struct plan){
		.operation = settings->operation,
		.test = settings->test,
		.verify = settings->verify,
		.shared = settings->shared,
		.checksum = settings->checksum,
		.direct = settings->direct,
		.unregistered = settings->unregistered,
		.flags = settings->flags,
		.size = size,
		.window = settings->test == TEST_LATENCY ? 1 : settings->window,
	};
}

static bool
demands_protection(const struct settings *settings)
{
	if (settings->policy != WHARF_POLICY_DEFAULT)
		return policy_protects(settings->policy);
	/* What a device string says shows in the channel. */
	return settings_has(settings, SETTING_KEY) &&
	       !wf_fields_has(settings->texts[SETTING_DEV], "policy");
}

int
settings_check(const struct settings *settings, struct fault *fault)
{
	bool listens = settings_has(settings, SETTING_LISTEN);
	bool connects = settings_has(settings, SETTING_CONNECT);
	bool raw = operation_at(settings->operation)->raw;
	const char *clash = NULL;

	if (listens && connects)
		clash = "--listen and --connect are the two ends: give each to its own process";
	else if (listens && settings->interactive)
		clash = "a server has no prompt: give -i to its client";
	else if (settings->once && !listens)
		clash = "--once is for a server: add --listen HOST:PORT";
	else if (raw && settings->verify)
		clash = "raw datagrams promise nothing to verify: drop --verify, or use --op send";
	else if (raw && settings->progress == PROGRESS_LCORE)
		clash = "raw datagrams cannot pass through an lcore: use --progress inline";
	else if (raw && demands_protection(settings))
		clash = "raw datagrams cannot be protected: use --op send, or --policy plain";
	else if (settings->direct && demands_protection(settings))
		clash = "a NIC cannot protect direct access: drop --direct, or use --policy plain";
	if (clash != NULL)
		return fault_set(fault, EXIT_USAGE, "%s", clash);
	/* A sweep doubles, so if its ends are allowed then all of it is. */
	for (enum size_bound bound = 0; bound < SIZE_BOUNDS; bound++) {
		struct plan plan = settings_plan(settings, settings_size(settings, bound));

		if (plan_check(&plan, fault) != 0)
			return -1;
	}
	return 0;
}

uint64_t
settings_max_memory_bytes(const struct settings *settings)
{
	if (settings->max_memory_bytes != 0)
		return settings->max_memory_bytes;
	return (uint64_t)sysconf(_SC_PHYS_PAGES) / 4 * 3 * (uint64_t)sysconf(_SC_PAGESIZE);
}
