/* Putting the settings to use, in the same way for the library and the programs. */
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include <wharf/dpdk.h>

#include "config/config.h"

void
wf_config_drop(struct config *config, enum config_key key)
{
	const struct option_row *row = &wf_config_rows[key];
	void *place = (char *)config + row->offset;

	if (row->kind >= OPTION_TEXT)
		*(const char **)place = NULL;
	else if (row->kind == OPTION_SWITCH)
		*(bool *)place = false;
	else
		*(uint64_t *)place = 0;
	config->origins[key] = (struct config_origin){0};
}

bool
wf_config_publishes(const struct config *config)
{
	return config->publish || config->origins[CONFIG_PUBLISH].source == SOURCE_NONE;
}

void
wf_config_fill_loop(const struct config *config, struct wharf_loop_options *options)
{
	options->peer_timeout_us = options->peer_timeout_us ?: config->peer_timeout_us;
	options->idle_timeout_us = options->idle_timeout_us ?: config->idle_timeout_us;
	options->max_channels = options->max_channels ?: config->max_channels;
	options->max_host_channels = options->max_host_channels ?: config->max_host_channels;
	options->max_flows = options->max_flows ?: config->max_flows;
	options->state_bytes = options->state_bytes ?: config->state_bytes;
	options->park_bytes = options->park_bytes ?: config->park_bytes;
}

/* Whoever typed an option knows where it is. */
static int
place(const struct config *config, enum config_key key, struct mistake *mistake)
{
	const struct config_origin *origin = &config->origins[key];

	if (origin->source == SOURCE_VARIABLE)
		return wf_mistake_place(mistake, wf_config_variable(key).text, 0);
	return origin->line != 0 ? wf_mistake_place(mistake, config->path, origin->line) :
				   mistake->error;
}

int
wf_config_start_eal(const struct config *config, uint64_t memory_bytes, struct mistake *mistake)
{
	char *arguments;
	int error;

	/* Last, so that it beats an -m among them. */
	if (asprintf(&arguments, "%s%s%.0" PRIu64, config->eal, memory_bytes != 0 ? " -m" : "",
		     memory_bytes >> 20) < 0)
		return wf_mistake_memory(mistake);
	error = wharf_eal_start(&(struct wharf_eal_options){
		.size = sizeof(struct wharf_eal_options), .arguments = arguments});
	free(arguments);
	if (error == 0)
		return 0;
	wf_mistake(mistake, -error, "%s", wharf_error());
	return place(config, CONFIG_EAL, mistake);
}

int
wf_config_blame(const struct config *config, enum config_key key, int error,
		struct mistake *mistake)
{
	wf_mistake(mistake, -error, "%s", wharf_error());
	return place(config, error == -ENOKEY ? CONFIG_POLICY : key, mistake);
}
