/* What this host is set to, of the things that Wharf's speed depends on. */
#ifndef CLI_HOST_H
#define CLI_HOST_H

#include <net/if.h>
#include <stdbool.h>
#include <stdint.h>

#define HOST_INTERFACES_MAX 64

/* For a number that the host does not show. A word is then empty. */
#define HOST_UNKNOWN   (-1)
#define HOST_UNLIMITED INT64_MAX

struct host_interface {
	char name[IF_NAMESIZE];
	int mtu;
	bool is_loopback;
};

struct host {
	/* That this process may run on. */
	int cpus;
	int64_t rmem_max;
	int64_t wmem_max;
	/* Of the default size. */
	int64_t hugepage_bytes;
	int64_t hugepages;
	int64_t hugepages_free;
	int64_t locked_bytes;
	/* Yama's. Above 0, a process may not read just any other of its user's. */
	int64_t ptrace_scope;
	char transparent_hugepages[16];
	/* Of those CPUs, the first that is not "performance" if there is one. */
	char governor[32];
	/* Those that have a carrier and an address. */
	struct host_interface interfaces[HOST_INTERFACES_MAX];
	unsigned int interface_count;
};

void host_read(struct host *host);

#endif
