#include "log.h"

#include <stdio.h>
#include <string.h>

#include <rdma/fi_ext.h>
#include <rdma/providers/fi_prov.h>

#include "expect.h"

static char lines[16 * KIB];
static enum fi_log_level least;

static int
is_enabled(const struct fi_provider *provider, enum fi_log_level level,
	   enum fi_log_subsys subsystem __rte_unused, uint64_t flags __rte_unused)
{
	return strcmp(provider->name, "wharf") == 0 && level <= least;
}

static int
is_ready(const struct fi_provider *provider, enum fi_log_level level, enum fi_log_subsys subsystem,
	 uint64_t flags, uint64_t *time __rte_unused)
{
	return is_enabled(provider, level, subsystem, flags);
}

static void
add(const struct fi_provider *provider __rte_unused, enum fi_log_level level __rte_unused,
    enum fi_log_subsys subsystem __rte_unused, const char *function __rte_unused,
    int line __rte_unused, const char *text)
{
	const size_t used = strlen(lines);

	snprintf(lines + used, sizeof(lines) - used, "%s", text);
}

void
log_listen(enum fi_log_level level)
{
	static struct fi_ops_log operations = {
		.enabled = is_enabled, .ready = is_ready, .log = add};
	static struct fid_logging logger = {.ops = &operations};

	least = level;
	lines[0] = '\0';
	if (logger.fid.fclass != FI_CLASS_LOG)
		WORKS(fi_import_log(FI_VERSION(1, 17), 0, &logger));
}

const char *
log_find(const char *words)
{
	return strstr(lines, words);
}
