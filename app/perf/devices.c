#include "devices.h"

#include <arpa/inet.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include <rte_ethdev.h>

#include <wharf/dpdk.h>

#include "keys.h"
#include "spec.h"

/* From the range that is set aside for benchmarks. */
static const char *const own_ips[] = {[SIDE_SERVER] = "198.18.0.1", [SIDE_CLIENT] = "198.18.0.2"};

/* Enough for LOOPS_MAX at each end. Pages that are not used cost nothing. */
#define RING_PAIR_EAL_BYTES (UINT64_C(512) << 20)

static bool
is_ethdev(const char *spec)
{
	return spec_has(spec, "ethdev");
}

static bool
is_udp(const char *spec)
{
	return spec_has(spec, "udp");
}

static bool
is_verbs(const char *spec)
{
	return spec_has(spec, "verbs");
}

/* Its addresses are this host's, and not the program's to make up. */
static bool
uses_host_address(const char *spec)
{
	return is_udp(spec) || is_verbs(spec);
}

static bool
has_address(const char *spec)
{
	return spec_has(spec, "ip") || spec_has(spec, "iface") || spec_has(spec, "name") ||
	       spec_has(spec, "gid");
}

static const char *
default_ip(const char *spec)
{
	return has_address(spec) || is_verbs(spec) ? NULL : "127.0.0.1";
}

/* Opens `base`, with what the user left out: an address, and a queue for each loop. */
static int
open_device(const struct settings *settings, const char *base, const char *ip, uint64_t loops,
	    const char *impairments, struct wharf_device **device, struct fault *fault)
{
	char spec[4 * SETTING_TEXT_MAX];
	size_t used = snprintf(spec, sizeof(spec), "%s", base);

	if (ip != NULL && !spec_has(base, "ip"))
		used += snprintf(spec + used, sizeof(spec) - used, ",ip=%s", ip);
	if (is_ethdev(base) && !spec_has(base, "queues"))
		used += snprintf(spec + used, sizeof(spec) - used, ",queues=%" PRIu64, loops);
	if (impairments != NULL)
		snprintf(spec + used, sizeof(spec) - used, ",%s", impairments);
	return keys_open_device(spec, settings, device, fault);
}

/* One device damages both directions, so the server's is left sound. */
static int
open_own_end(struct devices *devices, const struct settings *settings, enum side side,
	     const char *spec, struct fault *fault)
{
	return open_device(settings, spec,
			   uses_host_address(spec) ? default_ip(spec) : own_ips[side],
			   settings->loops,
			   side == SIDE_CLIENT ? settings_text(settings, SETTING_IMPAIR) : NULL,
			   &devices->at[side], fault);
}

static int
open_ring_pair(struct devices *devices, const struct settings *settings, struct fault *fault)
{
	if (settings->own_eal && rte_eth_dev_count_avail() != 0)
		return fault_set(
			fault, EXIT_USAGE,
			"EAL has ports, and nothing says to use one: add --dev ethdev,port=0, "
			"or leave them out to run on ring ports");
	if (wharf_eal_start(RING_PAIR_EAL_BYTES) != 0 ||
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

/* As ip= takes it. */
static const char *
format_ip(const void *ip, char text[INET6_ADDRSTRLEN])
{
	struct in6_addr copy;

	memcpy(&copy, ip, sizeof(copy));
	return IN6_IS_ADDR_V4MAPPED(&copy) ?
		       inet_ntop(AF_INET, &copy.s6_addr32[3], text, INET6_ADDRSTRLEN) :
		       inet_ntop(AF_INET6, &copy, text, INET6_ADDRSTRLEN);
}

/* The address gives a udp device its interface, and so its MTU. A wildcard is on none. */
static int
open_listener(struct devices *devices, const struct settings *settings, const char *spec,
	      struct fault *fault)
{
	const char *listen = settings_text(settings, SETTING_LISTEN);
	const char *ip = is_ethdev(spec) ? NULL : default_ip(spec);
	char host[INET6_ADDRSTRLEN];
	struct wharf_address address;

	if (listen[0] != ':') {
		if (wharf_address_parse(listen, &address) != 0)
			return fault_from_wharf(fault);
		ip = format_ip(address.ip, host);
		if (strcmp(ip, "0.0.0.0") == 0 || strcmp(ip, "::") == 0)
			ip = NULL;
	}
	return open_device(settings, spec, ip, settings->loops,
			   settings_text(settings, SETTING_IMPAIR), &devices->at[SIDE_SERVER],
			   fault);
}

/* Connecting a UDP socket chooses the route's source address, and sends nothing. */
static int
find_source(const struct wharf_address *server, char text[INET6_ADDRSTRLEN])
{
	struct sockaddr_in6 v6 = {.sin6_family = AF_INET6, .sin6_port = htons(server->port)};
	struct sockaddr_in v4 = {.sin_family = AF_INET, .sin_port = v6.sin6_port};
	struct sockaddr *name = (struct sockaddr *)&v6;
	socklen_t size = sizeof(v6);
	const void *ip = &v6.sin6_addr;
	int probe;
	int error = 0;

	memcpy(&v6.sin6_addr, server->ip, sizeof(server->ip));
	if (IN6_IS_ADDR_V4MAPPED(&v6.sin6_addr)) {
		v4.sin_addr.s_addr = v6.sin6_addr.s6_addr32[3];
		name = (struct sockaddr *)&v4;
		size = sizeof(v4);
		ip = &v4.sin_addr;
	}
	probe = socket(name->sa_family, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	if (probe < 0)
		return -errno;
	if (connect(probe, name, size) != 0 || getsockname(probe, name, &size) != 0)
		error = -errno;
	inet_ntop(name->sa_family, ip, text, INET6_ADDRSTRLEN);
	close(probe);
	return error;
}

static const char *
explain_no_source(const struct wharf_address *server, int error)
{
	struct in6_addr ip;

	memcpy(&ip, server->ip, sizeof(ip));
	if (IN6_IS_ADDR_LINKLOCAL(&ip))
		return "it is link-local: give this host's address on that link, as --dev "
		       "udp,ip=fe80::...";
	if (error == -EACCES)
		return "it is a broadcast address, or a route prohibits it: give one host's";
	return "this host has no route to it: check the address and `ip route`, and that `ip link` "
	       "shows the interface up";
}

static int
open_caller(struct devices *devices, const struct settings *settings, const char *spec,
	    struct fault *fault)
{
	const char *server = settings_text(settings, SETTING_CONNECT);
	bool needs_source = uses_host_address(spec) && !has_address(spec);
	char source[INET6_ADDRSTRLEN];
	int error;

	if (wharf_address_parse(server, &devices->server) != 0)
		return fault_from_wharf(fault);
	error = needs_source ? find_source(&devices->server, source) : 0;
	if (error != 0)
		return fault_set(fault, EXIT_FAILURE, "the server at %s cannot be reached: %s",
				 server, explain_no_source(&devices->server, error));
	return open_device(settings, spec, needs_source ? source : NULL, settings->loops,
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
		spec = "udp";
	/* memif connects the fewer, says nothing, and lets the rest share the first one's ring. */
	if (settings->loops > 1 && strstr(spec, "net_memif") != NULL && !spec_has(spec, "queues"))
		return fault_set(
			fault, EXIT_USAGE,
			"both ends of a memif need as many queues: add the same queues=N to each --dev");
	if (listens)
		return open_listener(devices, settings, spec, fault);
	if (connects)
		return open_caller(devices, settings, spec, fault);
	/* A port, or a simulated address, belongs to one device: so both ends share that. */
	if (!uses_host_address(spec) && (is_ethdev(spec) || spec_has(spec, "ip"))) {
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
	if (devices->at[SIDE_CLIENT] != devices->at[SIDE_SERVER])
		wharf_device_close(devices->at[SIDE_CLIENT]);
	wharf_device_close(devices->at[SIDE_SERVER]);
	if (devices->has_ring_pair)
		wharf_ring_pair_destroy(devices->ring_ports);
}
