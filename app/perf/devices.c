#include "devices.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include <rte_ethdev.h>

#include <wharf/config.h>
#include <wharf/dpdk.h>

#include "config/fields.h"
#include "device.h"

/* From the range that is set aside for benchmarks. */
static const char *const own_ips[] = {[SIDE_SERVER] = "198.18.0.1", [SIDE_CLIENT] = "198.18.0.2"};

/* Enough for LOOPS_MAX at each end. Pages that are not used cost nothing. */
#define RING_PAIR_EAL_BYTES (UINT64_C(512) << 20)

/* Opens `base`, with what the user left out: an address, and a queue for each loop. */
static int
open_device(const struct settings *settings, const char *base, const char *ip, uint64_t loops,
	    const char *impairments, struct wharf_device **device, struct fault *fault)
{
	struct config config = *settings->config;
	char spec[4 * SETTING_TEXT_MAX];
	size_t used = snprintf(spec, sizeof(spec), "%s", base);

	if (wf_fields_has(base, "ethdev") && !wf_fields_has(base, "queues"))
		used += snprintf(spec + used, sizeof(spec) - used, ",queues=%" PRIu64, loops);
	if (impairments != NULL)
		snprintf(spec + used, sizeof(spec) - used, ",%s", impairments);
	config.key = settings_text(settings, SETTING_KEY);
	config.policy = settings->policy;
	/* What has been set at the prompt is on no line of the file. */
	if (settings->interactive)
		memset(config.origins, 0, sizeof(config.origins));
	return device_open(&config, spec, ip, device, fault);
}

/* One device damages both directions, so the server's is left sound. */
static int
open_own_end(struct devices *devices, const struct settings *settings, enum side side,
	     const char *spec, struct fault *fault)
{
	return open_device(settings, spec,
			   device_uses_host_address(spec) ? device_default_ip(spec) : own_ips[side],
			   settings->loops,
			   side == SIDE_CLIENT ? settings_text(settings, SETTING_IMPAIR) : NULL,
			   &devices->at[side], fault);
}

static int
open_ring_pair(struct devices *devices, const struct settings *settings, struct fault *fault)
{
	struct wharf_eal_options eal = {.size = sizeof(eal), .memory_bytes = RING_PAIR_EAL_BYTES};

	if (settings->own_eal && rte_eth_dev_count_avail() != 0)
		return fault_set(
			fault, EXIT_USAGE,
			"EAL has ports, and nothing says to use one: add --dev ethdev,port=0, "
			"or leave them out to run on ring ports");
	if (wharf_eal_start(&eal) != 0 ||
	    wharf_ring_pair_create(settings->loops, devices->ring_ports) != 0)
		return fault_from_wharf(fault);
	devices->has_ring_pair = true;
	for (enum side side = 0; side < SIDE_COUNT; side++) {
		char spec[32];

		snprintf(spec, sizeof(spec), "ethdev,port=%u", devices->ring_ports[side]);
		if (open_own_end(devices, settings, side, spec, fault) != 0)
			return -1;
	}
	return 0;
}

static int
open_listener(struct devices *devices, const struct settings *settings, const char *spec,
	      struct fault *fault)
{
	char ip[INET6_ADDRSTRLEN];

	if (device_ip_to_listen(spec, settings_text(settings, SETTING_LISTEN), ip, fault) != 0)
		return -1;
	return open_device(settings, spec, ip, settings->loops,
			   settings_text(settings, SETTING_IMPAIR), &devices->at[SIDE_SERVER],
			   fault);
}

static int
open_caller(struct devices *devices, const struct settings *settings, const char *spec,
	    struct fault *fault)
{
	const char *server = settings_text(settings, SETTING_CONNECT);
	char ip[INET6_ADDRSTRLEN];

	if (wharf_address_parse(server, &devices->server) != 0)
		return fault_from_wharf(fault);
	if (device_ip_to_call(spec, server, &devices->server, ip, fault) != 0)
		return -1;
	return open_device(settings, spec, ip, settings->loops,
			   settings_text(settings, SETTING_IMPAIR), &devices->at[SIDE_CLIENT],
			   fault);
}

int
devices_open(struct devices *devices, const struct settings *settings, struct fault *fault)
{
	const char *spec = settings_text(settings, SETTING_DEV);
	const char *impairments = settings_text(settings, SETTING_IMPAIR);
	struct wharf_device **client = &devices->at[SIDE_CLIENT];
	bool listens = settings_has(settings, SETTING_LISTEN);
	bool connects = settings_has(settings, SETTING_CONNECT);

	*devices = (struct devices){0};
	if (spec == NULL && !listens && !connects)
		return open_ring_pair(devices, settings, fault);
	if (spec == NULL)
		spec = WHARF_DEFAULT_DEVICE;
	/* memif connects the fewer, says nothing, and lets the rest share the first one's ring. */
	if (settings->loops > 1 && strstr(spec, "net_memif") != NULL &&
	    !wf_fields_has(spec, "queues"))
		return fault_set(
			fault, EXIT_USAGE,
			"both ends of a memif need as many queues: add the same queues=N to each --dev");
	if (listens)
		return open_listener(devices, settings, spec, fault);
	if (connects)
		return open_caller(devices, settings, spec, fault);
	/* A port, or a simulated address, belongs to one device: so both ends share that. */
	if (!device_uses_host_address(spec) &&
	    (wf_fields_has(spec, "ethdev") || wf_fields_has(spec, "ip"))) {
		if (open_device(settings, spec, own_ips[SIDE_SERVER], 2 * settings->loops,
				impairments, client, fault) != 0)
			return -1;
		devices->at[SIDE_SERVER] = *client;
		return 0;
	}
	if (open_own_end(devices, settings, SIDE_CLIENT, spec, fault) != 0)
		return -1;
	return open_own_end(devices, settings, SIDE_SERVER, spec, fault);
}

void
devices_close(struct devices *devices)
{
	/* The two share any capture, which is whole once the second has closed. */
	if (devices->at[SIDE_CLIENT] != devices->at[SIDE_SERVER])
		wharf_device_close(devices->at[SIDE_CLIENT]);
	device_close(devices->at[SIDE_SERVER]);
	if (devices->has_ring_pair)
		wharf_ring_pair_destroy(devices->ring_ports);
}
