#include "device.h"

#include <arpa/inet.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include <wharf/capture.h>
#include <wharf/config.h>

#include "config/fields.h"
#include "keys.h"

const char *
device_spec(const struct config *config)
{
	return config->dev != NULL ? config->dev : WHARF_DEFAULT_DEVICE;
}

static bool
has_address(const char *spec)
{
	return wf_fields_has(spec, "ip") || wf_fields_has(spec, "iface") ||
	       wf_fields_has(spec, "name") || wf_fields_has(spec, "gid");
}

bool
device_uses_host_address(const char *spec)
{
	return wf_fields_has(spec, "udp") || wf_fields_has(spec, "verbs");
}

const char *
device_default_ip(const char *spec)
{
	return has_address(spec) || wf_fields_has(spec, "verbs") || wf_fields_has(spec, "ethdev") ?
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

static void
add_field(FILE *whole, const char *spec, const char *key, const char *text)
{
	if (text != NULL && *text != '\0' && !wf_fields_has(spec, key))
		fprintf(whole, strcmp(key, "capture") == 0 ? ",%s=[%s]" : ",%s=%s", key, text);
}

static void
add_size(FILE *whole, const char *spec, const char *key, uint64_t bytes)
{
	if (bytes != 0 && !wf_fields_has(spec, key))
		fprintf(whole, ",%s=%" PRIu64, key, bytes);
}

/* The string, with what it leaves out. NULL if there is no memory. */
static char *
complete(const struct config *config, const char *spec, const char *ip)
{
	char *text = NULL;
	size_t size;
	FILE *whole = open_memstream(&text, &size);

	if (whole == NULL)
		return NULL;
	fputs(spec, whole);
	add_field(whole, spec, "ip", ip);
	add_field(whole, spec, "capture", config->capture);
	add_size(whole, spec, "capture_limit", config->capture_limit_bytes);
	add_size(whole, spec, "capture_snap", config->capture_snap_bytes);
	add_field(whole, spec, "publish", wf_config_publishes(config) ? NULL : "0");
	if ((ferror(whole) | fclose(whole)) == 0)
		return text;
	free(text);
	return NULL;
}

/* The library was given values, and knows nothing of their lines. */
static enum config_key
find_cause(const struct config *config)
{
	if (config->key != NULL && strstr(wharf_error(), "key file") != NULL)
		return CONFIG_KEY;
	return config->capture != NULL && strstr(wharf_error(), "captur") != NULL ? CONFIG_CAPTURE :
										    CONFIG_DEV;
}

static int
blame(const struct config *config, int error, struct fault *fault)
{
	struct mistake mistake;

	if (error == -ENOKEY && config->origins[CONFIG_POLICY].line == 0)
		return fault_set(fault, EXIT_USAGE,
				 "a signed or encrypted policy needs a key: "
				 "add --key FILE, which `wharf keygen FILE` makes");
	wf_config_blame(config, find_cause(config), error, &mistake);
	if (error == -ENOKEY)
		mistake.error = -EINVAL;
	return fault_from_mistake(fault, &mistake);
}

int
device_open(const struct config *config, const char *spec, const char *ip,
	    struct wharf_device **device, struct fault *fault)
{
	const struct wharf_device_options options = {
		.size = sizeof(options),
		.key_file = config->key,
		.policy = config->policy,
	};
	char *whole = complete(config, spec, ip);
	int error;

	if (whole == NULL)
		return fault_no_memory(fault);
	error = wharf_device_open(whole, &options, device);
	free(whole);
	return error == 0 ? 0 : blame(config, error, fault);
}

int
device_rehearse(const struct config *config, const char *ip, struct wharf_device **device,
		struct fault *fault)
{
	struct wharf_device_info info = {.size = sizeof(info)};
	struct config simulated = *config;
	char room[PATH_MAX];
	char *whole = complete(config, device_spec(config), ip);
	int error;

	if (whole == NULL)
		return fault_no_memory(fault);
	error = wharf_device_preview(whole, &info);
	free(whole);
	/* A preview knows nothing of a key that is not in the string. */
	if (error != 0 && (error != -ENOKEY || config->key == NULL))
		return blame(config, error, fault);
	simulated.capture = NULL;
	simulated.key = keys_find_file(config->key, config->dev, room);
	return device_open(&simulated, "sim", "127.0.0.1", device, fault);
}

void
device_close(struct wharf_device *device)
{
	struct fault warning = {0};

	if (device != NULL && wharf_device_stop_capture(device) < 0)
		fault_from_wharf(&warning);
	fault_print(&warning);
	wharf_device_close(device);
}
