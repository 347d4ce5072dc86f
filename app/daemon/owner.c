#include "owner.h"

#include <errno.h>
#include <inttypes.h>

#include <rte_common.h>

#include <wharf/loop.h>

#include "device.h"

/* A loop's default. */
#define HOST_CHANNELS 4096

static int
create_queue(struct owner *owner, const struct settings *settings, const struct config_queue *queue,
	     const char *token, struct fault *fault)
{
	const struct wharf_queue_options options = {
		.size = sizeof(options),
		.depth = queue->depth,
		.max_bytes = queue->bytes,
		.expiry_us = queue->expiry_us == WHARF_FOREVER ? 0 : queue->expiry_us,
		.token = token,
		.mode = queue->mode,
		.policy = queue->policy,
	};
	int error;

	if (queue->policy >= WHARF_POLICY_SIGNED && settings->key_file == NULL)
		return settings_fault(
			settings, queue, fault,
			"this queue's policy needs a key: add key = FILE under [wharf], which `wharf keygen FILE` makes");
	error = wharf_queue_owner_create(owner->queues, queue->name, &options);
	if (error == -ENOSPC)
		return settings_fault(settings, queue, fault,
				      "this queue is one too many: raise max-queues to %zu",
				      settings->config->queue_count);
	if (error != 0)
		return settings_fault(settings, queue, fault, "%s", wharf_error());
	return 0;
}

static int
open_on_device(struct owner *owner, const struct settings *settings, const char *listen,
	       struct fault *fault)
{
	const struct config *config = settings->config;
	struct wharf_loop_options loop_options = {
		.size = sizeof(loop_options),
		.listen = listen,
		.flags = WHARF_LOOP_MANUAL | (config->spin ? WHARF_LOOP_SPIN : 0),
	};
	const struct wharf_queue_owner_options options = {
		.size = sizeof(options),
		.memory_bytes = config->memory_bytes,
		.max_queues = config->max_queues,
		.max_clients = config->max_clients,
		.flags = WHARF_QUEUE_OWNER_MANUAL | (config->fixed ? WHARF_QUEUE_OWNER_FIXED : 0),
	};
	char *const *token = settings->tokens;
	int error;

	wf_config_fill_loop(config, &loop_options);
	/* They may all be on one host. */
	if (loop_options.max_host_channels == 0)
		loop_options.max_host_channels =
			RTE_MAX(config->max_clients, (uint64_t)HOST_CHANNELS);
	error = wharf_loop_open(owner->device, &loop_options, &owner->loop);
	if (error == 0)
		error = wharf_queue_owner_open(owner->loop, &options, &owner->queues);
	if (error != 0)
		return fault_from_input(fault, error);
	for (const struct config_queue *queue = config->queues; queue != NULL; queue = queue->next)
		if (create_queue(owner, settings, queue, *token++, fault) != 0)
			return -1;
	return 0;
}

int
owner_open(struct owner *owner, const struct settings *settings, struct fault *fault)
{
	*owner = (struct owner){0};
	if (options_open_listener(&settings->options, settings->config->listen, &owner->device,
				  fault) != 0)
		return -1;
	return open_on_device(owner, settings, settings->config->listen, fault);
}

int
owner_rehearse(const struct settings *settings, struct fault *fault)
{
	struct owner owner = {0};
	const struct config *config = settings->config;
	char ip[INET6_ADDRSTRLEN];
	int result = device_ip_to_listen(device_spec(config), config->listen, ip, fault);

	if (result == 0)
		result = device_rehearse(config, ip, &owner.device, fault);
	if (result == 0)
		result = open_on_device(&owner, settings, ":0", fault);
	owner_close(&owner);
	return result;
}

struct wharf_queue_owner_info
owner_info(const struct owner *owner)
{
	struct wharf_queue_owner_info info = {.size = sizeof(info)};

	wharf_queue_owner_query(owner->queues, &info);
	return info;
}

void
owner_close(struct owner *owner)
{
	wharf_queue_owner_close(owner->queues);
	wharf_loop_close(owner->loop);
	device_close(owner->device);
}
