/* Why a port is not there. DPDK says so only in its log, if at all. */
#include <ctype.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <rte_devargs.h>
#include <rte_kvargs.h>
#include <rte_pci.h>
#include <rte_string_fns.h>

#include "base/error.h"
#include "common/spec.h"
#include "ethdev/ethdev.h"

#define PCI_DEVICES "/sys/bus/pci/devices"

/* The last part of where one of a PCI device's links in sysfs points. */
static bool
read_pci_link(const char *device, const char *link, char *name, size_t size)
{
	char path[PATH_MAX];
	char target[PATH_MAX] = "";

	(void)snprintf(path, sizeof(path), PCI_DEVICES "/%s/%s", device, link);
	if (readlink(path, target, sizeof(target) - 1) < 0)
		return false;
	rte_strlcpy(name, basename(target), size);
	return true;
}

static int
fail_pci(const struct rte_pci_addr *address)
{
	char device[PCI_PRI_STR_SIZE];
	char driver[32] = "no driver";
	char group[16];
	char path[64];

	rte_pci_device_name(address, device, sizeof(device));
	(void)snprintf(path, sizeof(path), PCI_DEVICES "/%s", device);
	if (access(path, F_OK) != 0)
		return wf_fail(ENODEV, "this host has no PCI device %s: `lspci -D` lists them",
			       device);
	read_pci_link(device, "driver", driver, sizeof(driver));
	if (strcmp(driver, "vfio-pci") == 0 &&
	    read_pci_link(device, "iommu_group", group, sizeof(group))) {
		(void)snprintf(path, sizeof(path), "/dev/vfio/%s", group);
		if (faccessat(AT_FDCWD, path, R_OK | W_OK, AT_EACCESS) != 0 && errno == EACCES)
			return wf_fail(
				EACCES,
				"this user may not open %s, which %s needs: chown that, or run as root",
				path, device);
	}
	if (!rte_eal_has_pci())
		return wf_fail(
			ENODEV,
			"EAL was started without PCI, as Wharf's own is by default, so it lacks %s: start it with -a %s",
			device, device);
	/* Those of Mellanox share their devices with DPDK. */
	if (strstr(driver, "vfio") == NULL && strstr(driver, "uio") == NULL &&
	    strstr(driver, "mlx") == NULL)
		return wf_fail(ENODEV, "%s is bound to %s: run `dpdk-devbind.py -b vfio-pci %s`",
			       device, driver, device);
	return wf_fail(
		ENODEV,
		"EAL did not take %s: allow it with -a, and link its DPDK driver in (with --whole-archive, if static)",
		device);
}

int
wf_fail_no_port(const char *name)
{
	struct rte_pci_addr address;
	char known[160] = "";
	uint16_t id;

	if (rte_pci_addr_parse(name, &address) == 0)
		return fail_pci(&address);
	RTE_ETH_FOREACH_DEV(id) {
		char other[RTE_ETH_NAME_MAX_LEN] = "";
		size_t used = strlen(known);

		rte_eth_dev_get_name_by_port(id, other);
		(void)snprintf(known + used, sizeof(known) - used, "%s%u (%s)",
			       used > 0 ? ", " : "", id, other);
	}
	if (*known != '\0')
		return wf_fail(ENODEV, "there is no DPDK port %.40s: the ports are %s", name,
			       known);
	return wf_fail(
		ENODEV,
		"there is no DPDK port %.40s, nor any other: give EAL one with -a or --vdev, or use vdev=; port=PCI-ADDRESS says why a NIC is missing",
		name);
}

static bool
has_capability(int capability)
{
	struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {0};

	return syscall(SYS_capget, &header, sets) != 0 ||
	       (sets[CAP_TO_INDEX(capability)].effective & CAP_TO_MASK(capability)) != 0;
}

/* The bus for virtual devices knows a name if it has a driver whose name begins it. */
static bool
has_driver(const char *name)
{
	struct rte_devargs parsed = {0};
	bool known = rte_devargs_parse(&parsed, name) == 0;

	free(parsed.data);
	return known;
}

static bool
is_made_by(const char *name, const char *driver)
{
	return strncmp(name, driver, strlen(driver)) == 0;
}

int
wf_check_privileges(const char *name)
{
	/* Starting an af_packet port sets its interface's flags, which takes CAP_NET_ADMIN. */
	static const struct {
		const char *driver;
		bool needs_raw;
	} privileged[] = {
		{"net_af_packet", true},
		{"net_af_xdp", true},
		{"net_tap", false},
		{"net_tun", false},
	};

	for (size_t i = 0; i < RTE_DIM(privileged); i++) {
		bool raw = privileged[i].needs_raw;

		if (is_made_by(name, privileged[i].driver) &&
		    (!has_capability(CAP_NET_ADMIN) || (raw && !has_capability(CAP_NET_RAW))))
			return wf_fail(
				EPERM,
				"%s needs %sCAP_NET_ADMIN: grant that with setcap, run as root, or use the udp driver",
				privileged[i].driver, raw ? "CAP_NET_RAW and " : "");
	}
	return 0;
}

static int
check_af_packet_keys(const struct rte_kvargs *pairs)
{
	static const char *const keys[] = {"iface",    "qpairs",       "blocksz", "framesz",
					   "framecnt", "qdisc_bypass", NULL};

	for (unsigned int i = 0; i < pairs->count; i++) {
		if (!wf_spec_among(keys, pairs->pairs[i].key))
			return wf_fail(
				EINVAL,
				"net_af_packet has no argument \"%.40s\": it has iface, qpairs, blocksz, framesz, framecnt and qdisc_bypass, and Wharf's keys go outside the brackets",
				pairs->pairs[i].key);
	}
	return 0;
}

static int
check_arguments(const char *name, const struct rte_kvargs *pairs)
{
	bool borrows = is_made_by(name, "net_af_packet") || is_made_by(name, "net_af_xdp");
	bool makes = is_made_by(name, "net_tap") || is_made_by(name, "net_tun");
	const char *interface = rte_kvargs_get(pairs, "iface");
	bool exists = interface != NULL && if_nametoindex(interface) != 0;

	if (is_made_by(name, "net_af_packet") && check_af_packet_keys(pairs) < 0)
		return -EINVAL;
	if (borrows && interface == NULL)
		return wf_fail(EINVAL, "%.40s needs an interface: write vdev=[%.40s,iface=NAME]",
			       name, name);
	if (borrows && !exists)
		return wf_fail(ENODEV, "there is no interface %.40s: `ip link` lists them",
			       interface);
	if (makes && exists)
		return wf_fail(
			EEXIST,
			"%.40s makes its own interface, and there is a %s already: choose a new name, or use that one with net_af_packet",
			name, interface);
	return 0;
}

int
wf_fail_no_vdev(const char *name, const char *arguments)
{
	int length = (int)strnlen(name, 40);
	struct rte_kvargs *pairs;
	int error;

	while (length > 0 && isdigit((unsigned char)name[length - 1]))
		length--;
	if (!has_driver(name))
		return wf_fail(
			ENODEV,
			"this program has no DPDK driver %.*s: install it, or link it in (with --whole-archive, if static)",
			length, name);
	pairs = rte_kvargs_parse(arguments, NULL);
	error = wf_check_privileges(name);
	if (error == 0 && pairs != NULL)
		error = check_arguments(name, pairs);
	rte_kvargs_free(pairs);
	if (error < 0)
		return error;
	return wf_fail(ENODEV,
		       "DPDK could not make the port %.40s: check its arguments%s, or " SEE_LOG,
		       name,
		       is_made_by(name, "net_memif") ?
			       " (a server needs a socket file that is not there yet)" :
			       "");
}
