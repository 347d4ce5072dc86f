#include "device.h"

#include <arpa/inet.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "spec.h"

static bool
has_address(const char *spec)
{
	return spec_has(spec, "ip") || spec_has(spec, "iface") || spec_has(spec, "name") ||
	       spec_has(spec, "gid");
}

bool
device_uses_host_address(const char *spec)
{
	return spec_has(spec, "udp") || spec_has(spec, "verbs");
}

const char *
device_default_ip(const char *spec)
{
	return has_address(spec) || spec_has(spec, "verbs") || spec_has(spec, "ethdev") ?
		       "" :
		       "127.0.0.1";
}

/* As ip= takes it. */
static void
format_ip(const void *ip, char text[INET6_ADDRSTRLEN])
{
	struct in6_addr copy;

	memcpy(&copy, ip, sizeof(copy));
	if (IN6_IS_ADDR_V4MAPPED(&copy))
		inet_ntop(AF_INET, &copy.s6_addr32[3], text, INET6_ADDRSTRLEN);
	else
		inet_ntop(AF_INET6, &copy, text, INET6_ADDRSTRLEN);
}

int
device_ip_to_listen(const char *spec, const char *listen, char ip[INET6_ADDRSTRLEN],
		    struct fault *fault)
{
	struct wharf_address address;

	snprintf(ip, INET6_ADDRSTRLEN, "%s", device_default_ip(spec));
	if (listen[0] == ':')
		return 0;
	if (wharf_address_parse(listen, &address) != 0)
		return fault_from_wharf(fault);
	format_ip(address.ip, ip);
	/* A wildcard is on no interface. */
	if (strcmp(ip, "0.0.0.0") == 0 || strcmp(ip, "::") == 0)
		ip[0] = '\0';
	return 0;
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

int
device_ip_to_call(const char *spec, const char *server, const struct wharf_address *address,
		  char ip[INET6_ADDRSTRLEN], struct fault *fault)
{
	int error;

	ip[0] = '\0';
	if (!device_uses_host_address(spec) || has_address(spec))
		return 0;
	error = find_source(address, ip);
	if (error != 0)
		return fault_set(fault, EXIT_FAILURE, "the server at %s cannot be reached: %s",
				 server, explain_no_source(address, error));
	return 0;
}

int
device_open(const char *spec, const char *ip, const char *key, uint64_t policy,
	    struct wharf_device **device, struct fault *fault)
{
	const struct wharf_device_options options = {
		.size = sizeof(options),
		.key_file = key,
		.policy = policy,
	};
	bool adds = ip[0] != '\0' && !spec_has(spec, "ip");
	char *whole;
	int error;

	if (asprintf(&whole, "%s%s%s", spec, adds ? ",ip=" : "", adds ? ip : "") < 0)
		return fault_no_memory(fault);
	error = wharf_device_open(whole, &options, device);
	free(whole);
	if (error == 0)
		return 0;
	if (error == -ENOKEY)
		return fault_set(fault, EXIT_USAGE,
				 "a signed or encrypted policy needs a key: "
				 "add --key FILE, which `wharf keygen FILE` makes");
	return fault_from_input(fault, error);
}
