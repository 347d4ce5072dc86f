/*
 * Stands in for all that an input could name outside the process. Whatever a fuzzer makes up, no
 * name is looked up, and no socket, file, interface or virtual port is opened.
 */
#include <arpa/inet.h>
#include <ifaddrs.h>
#include <linux/if.h>
#include <netdb.h>
#include <string.h>
#include <sys/eventfd.h>

#include "base/error.h"
#include "base/key_file.h"
#include "bytes.h"
#include "wrap.h"

union socket_address {
	struct sockaddr any;
	struct sockaddr_in v4;
	struct sockaddr_in6 v6;
};

static struct sockaddr *
fill(union socket_address *address, const char *ip)
{
	*address = (union socket_address){.any.sa_family = AF_INET};
	if (inet_pton(AF_INET, ip, &address->v4.sin_addr) != 1) {
		address->any.sa_family = AF_INET6;
		CHECK(inet_pton(AF_INET6, ip, &address->v6.sin6_addr) == 1, "%s is no address", ip);
	}
	return &address->any;
}

/* A name's length chooses its fate: a failure, or the last so many of the addresses. */
WRAP(int, getaddrinfo, const char *name, const char *service __rte_unused,
     const struct addrinfo *hints __rte_unused, struct addrinfo **answers)
{
	static const char *const ips[] = {"198.18.0.7", "198.18.0.8", "2001:2::7", "fe80::1",
					  "224.0.0.1"};
	static const int faults[] = {EAI_NONAME, EAI_AGAIN, EAI_MEMORY};
	static union socket_address addresses[RTE_DIM(ips)];
	static struct addrinfo list[RTE_DIM(ips)];
	const size_t fate = strlen(name) % (RTE_DIM(ips) + RTE_DIM(faults));

	CHECK(inet_aton(name, &(struct in_addr){0}) == 0 && strpbrk(name, ":%/ \n") == NULL,
	      "\"%s\" is no name, and was looked up", name);
	if (fate >= RTE_DIM(ips))
		return faults[fate - RTE_DIM(ips)];
	for (size_t i = 0; i < RTE_DIM(ips); i++) {
		list[i].ai_addr = fill(&addresses[i], ips[i]);
		list[i].ai_family = list[i].ai_addr->sa_family;
		list[i].ai_next = i + 1 < RTE_DIM(ips) ? &list[i + 1] : NULL;
	}
	*answers = &list[fate];
	return 0;
}

WRAP(void, freeaddrinfo, struct addrinfo *answers __rte_unused)
{
}

static struct {
	char name[8];
	unsigned int flags;
	const char *ip;
} interfaces[] = {
	{"lo", IFF_UP | IFF_LOWER_UP | IFF_LOOPBACK, "127.0.0.1"},
	{"lo", IFF_UP | IFF_LOWER_UP | IFF_LOOPBACK, "::1"},
	{"fuzz0", IFF_UP | IFF_LOWER_UP, "fe80::2"},
	{"fuzz0", IFF_UP | IFF_LOWER_UP, "2001:2::2"},
	{"fuzz0", IFF_UP | IFF_LOWER_UP, "198.18.0.2"},
	{"down0", 0, "198.19.0.2"},
	{"bare0", IFF_UP, NULL},
};

WRAP(int, getifaddrs, struct ifaddrs **first)
{
	static union socket_address addresses[RTE_DIM(interfaces)], mask;
	static struct ifaddrs list[RTE_DIM(interfaces)];

	for (size_t i = 0; i < RTE_DIM(interfaces); i++) {
		const char *ip = interfaces[i].ip;

		list[i] = (struct ifaddrs){.ifa_next = i + 1 < RTE_DIM(list) ? &list[i + 1] : NULL,
					   .ifa_name = interfaces[i].name,
					   .ifa_flags = interfaces[i].flags,
					   .ifa_addr = ip != NULL ? fill(&addresses[i], ip) : NULL,
					   .ifa_netmask = fill(&mask, "255.0.0.0")};
	}
	*first = list;
	return 0;
}

WRAP(void, freeifaddrs, struct ifaddrs *list __rte_unused)
{
}

WRAP(unsigned int, if_nametoindex, const char *name)
{
	for (size_t i = 0; i < RTE_DIM(interfaces); i++) {
		if (strcmp(name, interfaces[i].name) == 0)
			return 1 + i;
	}
	errno = ENODEV;
	return 0;
}

WRAP(int, socket, int family __rte_unused, int type __rte_unused, int protocol __rte_unused)
{
	errno = EMFILE;
	return -1;
}

/* A listener that has no name, and at which nobody ever calls. */
WRAP(int, wf_hub_listen, const void *hub __rte_unused)
{
	return eventfd(0, EFD_CLOEXEC);
}

WRAP(int, rte_eal_hotplug_add, const char *bus __rte_unused, const char *name __rte_unused,
     const char *arguments __rte_unused)
{
	return -ENODEV;
}

/* The files are "one" and "two", which have so many keys. */
WRAP(int, wf_key_file_read, const char *path, struct key_file *file)
{
	*file = (struct key_file){.count = (strcmp(path, "one") == 0) +
					   2 * (strcmp(path, "two") == 0)};
	if (file->count == 0)
		return wf_fail(ENOENT, "there is no such key file");
	bytes_fill(file->keys, file->count * KEY_BYTES, 1);
	return 0;
}
