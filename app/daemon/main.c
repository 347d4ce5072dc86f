/*
 * wharfd owns queues. docs/wharfd.md is its manual.
 *
 * An lcore serves the owner, while the main thread watches for signals and the device's events.
 * To stop, the main thread takes the serving over and drains.
 */
#include <inttypes.h>
#include <malloc.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include <rte_eal.h>
#include <systemd/sd-daemon.h>

#include "arguments.h"
#include "config/config.h"
#include "drain.h"
#include "eal.h"
#include "escape.h"
#include "log.h"
#include "server.h"
#include "watch.h"

/* Beyond the drain, for closing the loop and freeing the entries. */
#define CLOSING_US UINT64_C(30000000)

const char program_name[] = "wharfd";

static void
log_start(const struct owner *owner, const struct settings *settings,
	  const struct wharf_queue_owner_info *info)
{
	struct wharf_device_info device = {.size = sizeof(device)};
	char name[ESCAPED_NAME_MAX];
	bool also_shares;

	wharf_device_query(owner->device, &device);
	also_shares =
		(device.flags & WHARF_DEVICE_SHARES_MEMORY) && strcmp(device.driver, "shm") != 0;
	log_line(RTE_LOG_INFO,
		 "version %s, driver %s%s, policy %s, memory %" PRIu64 " bytes, queues %" PRIu64,
		 wharf_version(), device.driver, also_shares ? " with shm" : "",
		 wf_policy_name(device.policy), info->memory_bytes, info->queues);
	for (const struct config_queue *queue = settings->config->queues; queue != NULL;
	     queue = queue->next)
		log_line(RTE_LOG_DEBUG, "made queue %s", escape_name(queue->name, name));
	if (settings->config->token_file != NULL && !settings->config->fixed)
		log_line(
			RTE_LOG_WARNING,
			"--token-file guards only the file's queues, and any client can make others: add --fixed, or use --key");
}

static int
announce(const struct wharf_address *address, struct fault *fault)
{
	char text[WHARF_ADDRESS_TEXT_MAX];

	wharf_address_format(address, text, sizeof(text));
	printf("listening on %s\n", text);
	if (fault_flush_output(fault) != 0)
		return -1;
	sd_notifyf(0, "READY=1\nSTATUS=Listening on %s", text);
	return 0;
}

static void
serve(const struct owner *owner, const struct settings *settings, int signals, struct fault *fault)
{
	const struct wharf_queue_owner_info info = owner_info(owner);
	const uint64_t drain_us = settings->config->drain_timeout_us;
	struct server server;

	log_start(owner, settings, &info);
	if (server_start(&server, owner->queues, fault) != 0)
		return;
	if (announce(&info.address, fault) != 0) {
		server_stop(&server, fault);
		return;
	}
	watch_until_stopped(signals, owner, settings, fault);
	/* So that the unit's own timeout need not follow --drain-timeout. */
	sd_notifyf(0, "STOPPING=1\nSTATUS=Draining\nEXTEND_TIMEOUT_USEC=%" PRIu64,
		   drain_us == WHARF_FOREVER ? INT64_MAX : drain_us + CLOSING_US);
	if (server_stop(&server, fault) == 0)
		drain(owner, drain_us, signals);
	drain_report(owner);
}

/* `divider` is where EAL's options end. */
static void
run(const struct settings *settings, int divider, char **argv, struct fault *fault)
{
	const bool own_eal = divider > 1;
	int signals = watch_take_signals(fault);
	struct owner owner;

	if (signals < 0 || (own_eal ? eal_start(divider, argv, fault) :
				      eal_start_private(settings->config, fault)) != 0)
		return;
	if (owner_open(&owner, settings, fault) == 0) {
		log_open(settings->config->log_level, own_eal);
		serve(&owner, settings, signals, fault);
	}
	owner_close(&owner);
	if (own_eal)
		rte_eal_cleanup();
	close(signals);
}

int
main(int argc, char **argv)
{
	int divider = arguments_divider(argc, argv);
	struct settings settings;
	struct fault fault = {0};

	/* Another thread's arena would grow a page at a time, with a system call for each. */
	mallopt(M_ARENA_MAX, 1);
	if (settings_read(&settings, argc - divider, argv + divider, &fault) == 0) {
		if (!settings.check)
			run(&settings, divider, argv, &fault);
		else if (owner_rehearse(&settings, &fault) == 0)
			settings_print(&settings);
	}
	fault_flush_output(&fault);
	settings_free(&settings);
	return fault_print(&fault);
}
