#include "advice.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

/* What the udp driver asks of each socket, and the largest packet of any driver. */
#define SOCKET_BYTES (2 << 20)
#define JUMBO_MTU    9000

#define FINDING(tip, ...) snprintf((tip)->finding, sizeof((tip)->finding), __VA_ARGS__)
#define CURE(tip, ...)	  snprintf((tip)->cure, sizeof((tip)->cure), __VA_ARGS__)

static struct tip *
add(struct advice *advice, const char *topic)
{
	struct tip *tip = &advice->tips[advice->count++];

	tip->topic = topic;
	return tip;
}

static const struct wharf_device_info *
find(const struct wharf_device_info *devices, unsigned int count, const char *driver)
{
	for (unsigned int i = 0; i < count; i++)
		if (strcmp(devices[i].driver, driver) == 0)
			return &devices[i];
	return NULL;
}

static void
weigh_buffer(struct advice *advice, const char *name, int64_t bytes)
{
	struct tip *tip;

	if (bytes == HOST_UNKNOWN || bytes >= SOCKET_BYTES)
		return;
	tip = add(advice, name);
	FINDING(tip, "net.core.%s is %" PRId64 ", which limits the packets that udp has in flight",
		name, bytes);
	CURE(tip, "sysctl -w net.core.%s=%d", name, SOCKET_BYTES);
}

static void
weigh_interface(struct advice *advice, const struct host_interface *interface,
		const struct wharf_device_info *udp)
{
	const char *chosen = strchr(udp->spec, '=');
	const int usable = interface->mtu < JUMBO_MTU ? interface->mtu : JUMBO_MTU;
	struct tip *tip;

	if (interface->is_loopback || (chosen != NULL && strcmp(chosen + 1, interface->name) != 0))
		return;
	if (usable > (int)udp->mtu) {
		tip = add(advice, "iface");
		FINDING(tip, "%s carries packets of %d bytes, and the device \"%.32s\" sends %u",
			interface->name, usable, udp->spec, udp->mtu);
		CURE(tip,
		     "add iface=%s to the device's string, or listen on that interface's address",
		     interface->name);
	}
	if (usable < JUMBO_MTU) {
		tip = add(advice, "mtu");
		FINDING(tip, "%s has an MTU of %d, and large transfers cost less in jumbo frames",
			interface->name, interface->mtu);
		CURE(tip, "ip link set %s mtu %d, if the whole network carries that",
		     interface->name, JUMBO_MTU);
	}
}

static void
weigh_sharing(struct advice *advice, const struct host *host,
	      const struct wharf_device_info *devices, unsigned int count)
{
	bool shares = false;
	struct tip *tip;

	for (unsigned int i = 0; i < count; i++)
		shares |= (devices[i].flags & WHARF_DEVICE_SHARES_MEMORY) != 0;
	if (!shares && (find(devices, count, "udp") || find(devices, count, "verbs"))) {
		tip = add(advice, "shm");
		FINDING(tip, "even peers on this host are reached through the network");
		CURE(tip, "add shm=auto to the device's string, at both ends");
	}
	if (shares && host->ptrace_scope > 0) {
		tip = add(advice, "ptrace_scope");
		FINDING(tip,
			"kernel.yama.ptrace_scope is %" PRId64
			", so shm may have to copy large transfers twice",
			host->ptrace_scope);
		CURE(tip, "send them from memory that wharf_memory_allocate() gave");
	}
}

static void
weigh_memory(struct advice *advice, const struct host *host, bool has_ports, bool has_rdma)
{
	struct tip *tip;

	if (has_ports && host->hugepages == 0) {
		tip = add(advice, "hugepages");
		FINDING(tip, "there are no hugepages, which a NIC needs under DPDK");
		CURE(tip, "dpdk-hugepages.py -p 2M --setup 1G");
	}
	if (strcmp(host->transparent_hugepages, "never") == 0) {
		tip = add(advice, "transparent_hugepages");
		FINDING(tip,
			"transparent hugepages are off, so large buffers fault 4 KiB at a time");
		CURE(tip, "echo madvise >/sys/kernel/mm/transparent_hugepage/enabled");
	}
	if ((has_ports || has_rdma) && host->locked_bytes != HOST_UNKNOWN &&
	    host->locked_bytes != HOST_UNLIMITED) {
		tip = add(advice, "locked_memory");
		FINDING(tip,
			"only %" PRId64 " KiB may be locked, and a NIC reaches no other memory",
			host->locked_bytes >> 10);
		CURE(tip, "ulimit -l unlimited, or LimitMEMLOCK=infinity in a systemd unit");
	}
}

static void
weigh_cpus(struct advice *advice, const struct host *host)
{
	struct tip *tip;

	if (host->governor[0] != '\0' && strcmp(host->governor, "performance") != 0) {
		tip = add(advice, "governor");
		FINDING(tip, "the CPU governor is %s, which slows a core down between bursts",
			host->governor);
		CURE(tip, "cpupower frequency-set -g performance");
	}
	if (host->cpus == 1) {
		tip = add(advice, "cpus");
		FINDING(tip, "this process may use one CPU, so a loop and its program take turns");
		CURE(tip, "give it two or more, with taskset or the container's cpuset");
	}
}

void
advice_give(struct advice *advice, const struct host *host, const struct wharf_device_info *devices,
	    unsigned int device_count)
{
	const struct wharf_device_info *udp = find(devices, device_count, "udp");

	advice->count = 0;
	if (udp != NULL) {
		weigh_buffer(advice, "rmem_max", host->rmem_max);
		weigh_buffer(advice, "wmem_max", host->wmem_max);
		for (unsigned int i = 0; i < host->interface_count; i++)
			weigh_interface(advice, &host->interfaces[i], udp);
	}
	weigh_sharing(advice, host, devices, device_count);
	weigh_memory(advice, host, find(devices, device_count, "ethdev") != NULL,
		     find(devices, device_count, "verbs") != NULL);
	weigh_cpus(advice, host);
}
