#include "host.h"

#include <ifaddrs.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <unistd.h>

/* Gives what follows `prefix` on the first line that begins with it. */
static bool
read_line(const char *path, const char *prefix, char *text, size_t size)
{
	FILE *file = fopen(path, "re");
	char line[256];
	bool found = false;

	if (file == NULL)
		return false;
	while (!found && fgets(line, sizeof(line), file) != NULL)
		found = strncmp(line, prefix, strlen(prefix)) == 0;
	fclose(file);
	if (found) {
		const char *rest = line + strlen(prefix);

		snprintf(text, size, "%.*s", (int)strcspn(rest, "\n"), rest);
	}
	return found;
}

static int64_t
read_number(const char *path, const char *prefix, int64_t unit)
{
	char text[64];

	return read_line(path, prefix, text, sizeof(text)) ? strtoll(text, NULL, 10) * unit :
							     HOST_UNKNOWN;
}

static void
read_hugepages(struct host *host)
{
	char modes[64];

	host->hugepage_bytes = read_number("/proc/meminfo", "Hugepagesize:", 1024);
	host->hugepages = read_number("/proc/meminfo", "HugePages_Total:", 1);
	host->hugepages_free = read_number("/proc/meminfo", "HugePages_Free:", 1);
	if (read_line("/sys/kernel/mm/transparent_hugepage/enabled", "", modes, sizeof(modes)))
		sscanf(modes + strcspn(modes, "["), "[%15[a-z]", host->transparent_hugepages);
}

static void
read_cpus(struct host *host)
{
	cpu_set_t cpus;

	CPU_ZERO(&cpus);
	sched_getaffinity(0, sizeof(cpus), &cpus);
	host->cpus = CPU_COUNT(&cpus);
	for (int cpu = 0; cpu < CPU_SETSIZE; cpu++) {
		char path[80];

		if (!CPU_ISSET(cpu, &cpus))
			continue;
		snprintf(path, sizeof(path),
			 "/sys/devices/system/cpu/cpu%d/cpufreq/scaling_governor", cpu);
		if (read_line(path, "", host->governor, sizeof(host->governor)) &&
		    strcmp(host->governor, "performance") != 0)
			break;
	}
}

static void
add_interface(struct host *host, const struct ifaddrs *address, int probe)
{
	struct host_interface interface = {.is_loopback = address->ifa_flags & IFF_LOOPBACK};
	struct ifreq request = {0};

	/* An address's label, as in eth0:1, is not another interface. */
	snprintf(interface.name, sizeof(interface.name), "%.*s",
		 (int)strcspn(address->ifa_name, ":"), address->ifa_name);
	for (unsigned int i = 0; i < host->interface_count; i++)
		if (strcmp(host->interfaces[i].name, interface.name) == 0)
			return;
	/* Not from /sys, which may show another network namespace. */
	memcpy(request.ifr_name, interface.name, sizeof(interface.name));
	if (host->interface_count == HOST_INTERFACES_MAX || ioctl(probe, SIOCGIFMTU, &request) != 0)
		return;
	interface.mtu = request.ifr_mtu;
	host->interfaces[host->interface_count++] = interface;
}

static void
read_interfaces(struct host *host)
{
	const int probe = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	struct ifaddrs *addresses;

	if (probe < 0)
		return;
	if (getifaddrs(&addresses) == 0) {
		for (const struct ifaddrs *each = addresses; each != NULL; each = each->ifa_next)
			if (each->ifa_addr != NULL && (each->ifa_flags & IFF_RUNNING) &&
			    (each->ifa_addr->sa_family == AF_INET ||
			     each->ifa_addr->sa_family == AF_INET6))
				add_interface(host, each, probe);
		freeifaddrs(addresses);
	}
	close(probe);
}

void
host_read(struct host *host)
{
	struct rlimit locked;

	*host = (struct host){
		.rmem_max = read_number("/proc/sys/net/core/rmem_max", "", 1),
		.wmem_max = read_number("/proc/sys/net/core/wmem_max", "", 1),
		.locked_bytes = HOST_UNKNOWN,
		.ptrace_scope = read_number("/proc/sys/kernel/yama/ptrace_scope", "", 1),
	};
	if (getrlimit(RLIMIT_MEMLOCK, &locked) == 0)
		host->locked_bytes =
			locked.rlim_cur > INT64_MAX ? HOST_UNLIMITED : (int64_t)locked.rlim_cur;
	read_hugepages(host);
	read_cpus(host);
	read_interfaces(host);
}
