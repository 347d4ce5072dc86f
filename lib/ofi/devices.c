#include <arpa/inet.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

#include <wharf/config.h>

#include "base/list.h"
#include "ofi/provider.h"

/* Debuggers stop ranks. */
#define USUAL_TIMEOUT_US (UINT64_C(600) * 1000000)

struct listing {
	const struct settings *settings;
	struct device *devices;
	int count;
};

/* A DPDK port can be opened once, so those who want it share it. */
struct opening {
	struct wharf_device *device;
	unsigned int users;
	struct list link;
	struct device what;
};

static pthread_mutex_t openings_lock = PTHREAD_MUTEX_INITIALIZER;
static struct list openings = {&openings, &openings};

static int
describe(struct device *device, const char *spec, const char *ip, const char *key_file)
{
	int length = snprintf(device->spec, sizeof(device->spec), "%s%s%s", spec,
			      ip != NULL ? ",ip=" : "", ip != NULL ? ip : "");
	char keyed[sizeof(device->spec) + sizeof(",key=any")];
	struct wharf_device_info *info = &device->info;
	int error;

	if (length >= (int)sizeof(device->spec))
		return -ENAMETOOLONG;
	/* A key takes room in each packet, whatever its file is called. */
	snprintf(keyed, sizeof(keyed), "%s%s", device->spec, key_file != NULL ? ",key=any" : "");
	info->size = sizeof(*info);
	error = wharf_device_preview(keyed, info);
	if (error == 0 && info->name[0] == '\0')
		memcpy(info->name, info->driver, sizeof(info->driver));
	return error;
}

/* Unless it turns out not to be usable. */
static int
add(struct listing *listing, const char *spec, const char *ip)
{
	struct device *devices =
		reallocarray(listing->devices, listing->count + 1, sizeof(*devices));

	if (devices == NULL)
		return -FI_ENOMEM;
	listing->devices = devices;
	if (describe(&devices[listing->count], spec, ip, listing->settings->key_file) == 0)
		listing->count++;
	return 0;
}

/* The interface of the default route with the lowest metric, IPv4's if there is one. */
static void
find_default_interface(char name[IF_NAMESIZE])
{
	FILE *v4 = fopen("/proc/thread-self/net/route", "re");
	FILE *v6 = fopen("/proc/thread-self/net/ipv6_route", "re");
	bool found = false;
	char line[256];
	char any[2];

	/* The kernel lists the routes to one network by their metrics. */
	while (!found && v4 != NULL && fgets(line, sizeof(line), v4) != NULL)
		found = sscanf(line, "%15[^\t*] 00000000 %*s %*s %*s %*s %*s 00000000 %1s", name,
			       any) == 2;
	while (!found && v6 != NULL && fgets(line, sizeof(line), v6) != NULL)
		found = sscanf(line, "%*s 00 %*s %*s %*s %*s %*s %*s %*s %15s", name) == 1 &&
			strcmp(name, "lo") != 0;
	if (!found)
		name[0] = '\0';
	if (v4 != NULL)
		fclose(v4);
	if (v6 != NULL)
		fclose(v6);
}

#define RANKS 6

/* The default route's, others, and loopback, each IPv4 first. -1 if no peer could use it. */
static int
rank_of(const struct ifaddrs *entry, const char *default_interface)
{
	const union name *name = (const void *)entry->ifa_addr;
	int kind = entry->ifa_flags & IFF_LOOPBACK ? 2 : 1;

	if (name == NULL || !(entry->ifa_flags & IFF_RUNNING))
		return -1;
	if (strcmp(entry->ifa_name, default_interface) == 0)
		kind = 0;
	if (name->any.sa_family == AF_INET6 && !IN6_IS_ADDR_LINKLOCAL(&name->v6.sin6_addr))
		return 2 * kind + 1;
	return name->any.sa_family == AF_INET ? 2 * kind : -1;
}

/* Peers know a loop by the address that its packets come from, so each needs just one. */
static int
add_each_address(struct listing *listing, const char *spec)
{
	char default_interface[IF_NAMESIZE];
	struct ifaddrs *list;
	int error = 0;

	if (getifaddrs(&list) < 0)
		return refuse(FI_ENODATA, "the interfaces cannot be listed: %m");
	find_default_interface(default_interface);
	for (int rank = 0; rank < RANKS; rank++) {
		for (struct ifaddrs *at = list; at != NULL && error == 0; at = at->ifa_next) {
			const union name *name = (const void *)at->ifa_addr;
			char ip[INET6_ADDRSTRLEN];

			if (rank_of(at, default_interface) != rank)
				continue;
			inet_ntop(name->any.sa_family,
				  rank % 2 == 0 ? (const void *)&name->v4.sin_addr :
						  (const void *)&name->v6.sin6_addr,
				  ip, sizeof(ip));
			error = add(listing, spec, ip);
		}
	}
	freeifaddrs(list);
	return error;
}

static int
add_rdma_devices(struct listing *listing)
{
	struct wharf_device_info info = {.size = sizeof(info)};
	int error = 0;

	for (unsigned int i = 0; error == 0 && wharf_device_discover(i, &info) == 0; i++) {
		if (strcmp(info.driver, "verbs") == 0 && (info.flags & WHARF_DEVICE_LINK_UP))
			error = add(listing, info.spec, NULL);
	}
	return error;
}

int
devices_list(const struct settings *settings, struct device **devices)
{
	const char *spec = settings->device != NULL ? settings->device : WHARF_DEFAULT_DEVICE;
	struct listing listing = {.settings = settings};
	struct device given;
	int error = describe(&given, spec, NULL, settings->key_file);

	if (error == -ENAMETOOLONG)
		return refuse(FI_EINVAL, "FI_WHARF_DEV is too long: shorten it");
	if (error < 0)
		return refuse(FI_EINVAL, "%s%s will not do: %s",
			      settings->has_own_device ? "FI_WHARF_DEV" : "the device",
			      settings->key_file != NULL ? " or FI_WHARF_KEY" : "", wharf_error());
	if (strcmp(given.info.driver, "udp") == 0)
		error = add_each_address(&listing, spec);
	/* It has its own `ip=`, or its interface has no carrier just now. */
	if (error == 0 && listing.count == 0 && !address_is_wild(&given.info.address))
		error = add(&listing, spec, NULL);
	if (error == 0 && settings->device == NULL)
		error = add_rdma_devices(&listing);
	if (error == 0 && listing.count == 0)
		error = refuse(FI_ENODATA, "no device has an address: bring an interface up, or "
					   "give FI_WHARF_DEV an ip=");
	if (error < 0) {
		free(listing.devices);
		return error;
	}
	*devices = listing.devices;
	return listing.count;
}

void
devices_prefer(struct device *devices, int count, const struct wharf_address *destination)
{
	int probe = socket(address_family(destination), SOCK_DGRAM | SOCK_CLOEXEC, 0);
	struct wharf_address source = {0};
	union name name;
	socklen_t length = name_write(destination, &name);

	if (probe < 0)
		return;
	/* It only asks the routing table: nothing is sent. */
	if (connect(probe, &name.any, length) == 0 && getsockname(probe, &name.any, &length) == 0)
		name_read(&name, length, &source);
	close(probe);
	for (int i = 0; i < count; i++) {
		struct device device = devices[i];

		if (address_same_host(&device.info.address, &source)) {
			memmove(&devices[1], &devices[0], i * sizeof(device));
			devices[0] = device;
			return;
		}
	}
}

bool
device_has(const struct device *device, const struct wharf_address *address)
{
	const struct wharf_address *own = &device->info.address;

	return address_family(own) == address_family(address) &&
	       (address_is_wild(address) || address_same_host(own, address) ||
		(address_is_loopback(own) && address_is_loopback(address)));
}

static bool
is_described(const struct device *device, const struct fi_info *info,
	     const struct wharf_address *source)
{
	const char *name = info->domain_attr != NULL ? info->domain_attr->name : NULL;
	const char *driver = info->fabric_attr != NULL ? info->fabric_attr->name : NULL;
	int family = address_family(&device->info.address);

	return (name == NULL || strcmp(name, device->info.name) == 0) &&
	       (driver == NULL || strcmp(driver, device->info.driver) == 0) &&
	       info->addr_format != (family == AF_INET ? FI_SOCKADDR_IN6 : FI_SOCKADDR_IN) &&
	       (info->src_addr == NULL || device_has(device, source));
}

static int
find(const struct fi_info *info, const struct settings *settings, struct device *device,
     struct wharf_address *address)
{
	struct device *devices = NULL;
	int count;
	int i = 0;

	if (info->src_addr != NULL && !name_read(info->src_addr, info->src_addrlen, address))
		return refuse(FI_EINVAL, "src_addr is not a sockaddr_in or a sockaddr_in6");
	count = devices_list(settings, &devices);
	if (count <= 0)
		return -FI_ENODEV;
	while (i < count && !is_described(&devices[i], info, address))
		i++;
	if (i < count)
		*device = devices[i];
	free(devices);
	if (i == count)
		return refuse(FI_EINVAL, "no device has that name and address: ask fi_getinfo()");
	if (info->src_addr == NULL)
		*address = device->info.address;
	return 0;
}

/* Under the lock. */
static int
open_or_share(const struct device *what, const char *key_file, struct wharf_device **device)
{
	struct opening *opening;
	int error;

	LIST_EACH(link, &openings) {
		opening = OWNER(link, struct opening, link);
		if (strcmp(what->info.driver, "ethdev") == 0 &&
		    strcmp(what->spec, opening->what.spec) == 0) {
			opening->users++;
			*device = opening->device;
			return 0;
		}
	}
	opening = malloc(sizeof(*opening));
	if (opening == NULL)
		return -FI_ENOMEM;
	error = wharf_device_open(
		what->spec,
		&(struct wharf_device_options){.size = sizeof(struct wharf_device_options),
					       .context = opening,
					       .key_file = key_file},
		device);
	if (error < 0) {
		free(opening);
		return checked(error);
	}
	*opening = (struct opening){.device = *device, .users = 1, .what = *what};
	wf_list_insert_before(&openings, &opening->link);
	return 0;
}

int
device_open(const struct fi_info *info, const struct settings *settings,
	    struct wharf_device **opened, struct wharf_address *address)
{
	struct device what;
	int error = find(info, settings, &what, address);

	if (error < 0)
		return error;
	pthread_mutex_lock(&openings_lock);
	error = open_or_share(&what, settings->key_file, opened);
	pthread_mutex_unlock(&openings_lock);
	return error;
}

void
device_close(struct wharf_device *device)
{
	struct opening *opening = wharf_device_context(device);

	pthread_mutex_lock(&openings_lock);
	if (--opening->users == 0) {
		wf_list_remove(&opening->link);
		if (wharf_device_stop_capture(device) < 0)
			FI_WARN(&provider, FI_LOG_CORE, "%s\n", wharf_error());
		wharf_device_close(device);
		free(opening);
	}
	pthread_mutex_unlock(&openings_lock);
}

int
device_listen(struct wharf_device *device, const struct wharf_address *address,
	      const struct settings *settings, struct wharf_loop **loop)
{
	struct wharf_address place = *address;
	char text[WHARF_ADDRESS_TEXT_MAX];
	const struct wharf_loop_options options = {
		.size = sizeof(options),
		.listen = text,
		.peer_timeout_us =
			settings->timeout_us ?: (settings->leaves_timeout ? 0 : USUAL_TIMEOUT_US)};

	place.endpoint = 0;
	wharf_address_format(&place, text, sizeof(text));
	return checked(wharf_loop_open(device, &options, loop));
}
