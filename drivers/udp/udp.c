/* The device: its keys, its MTU and what it says of itself. */
#include "udp/udp.h"

#include <netinet/udp.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <rte_string_fns.h>

#include "base/error.h"
#include "common/spec.h"

#define USUAL_MTU 1500
/* What 100 Gb/s delivers in a third of a millisecond, once the kernel has doubled it. */
#define USUAL_BUFFER_BYTES (UINT64_C(2) << 20)
#define LEAST_BUFFER_BYTES (UINT64_C(4) << 10)
#define MOST_BUFFER_BYTES  (UINT64_C(512) << 20)

static struct udp_link *
link_of(struct link *link)
{
	return container_of(link, struct udp_link, link);
}

static bool
discover(unsigned int index, struct wharf_device_info *info)
{
	*info = (struct wharf_device_info){
		.spec = "udp",
		.description = "Kernel UDP sockets",
		.flags = WHARF_DEVICE_MULTI_QUEUE | WHARF_DEVICE_LINK_UP,
		.mtu = USUAL_MTU,
		.max_datagram = USUAL_MTU - DRIVER_IPV6_OVERHEAD,
		.max_loops = UINT16_MAX,
	};
	return index == 0;
}

static void
describe(struct link *base, struct wharf_device_info *info)
{
	struct udp_link *link = link_of(base);

	discover(0, info);
	info->mtu = base->mtu;
	if (link->interface.index == 0)
		return;
	rte_strscpy(info->name, link->interface.name, sizeof(info->name));
	(void)snprintf(info->spec, sizeof(info->spec), "udp,iface=%s", link->interface.name);
	(void)snprintf(info->description, sizeof(info->description), "Kernel UDP sockets on %s",
		       link->interface.name);
	if (link->down)
		info->flags &= ~WHARF_DEVICE_LINK_UP;
}

static void
close_link(struct link *base)
{
	struct udp_link *link = link_of(base);

	wf_udp_monitor_stop(link);
	if (link->probe >= 0)
		close(link->probe);
	free(link);
}

static const struct link_ops link_ops = {
	.close = close_link,
	.describe = describe,
	.open_queue = wf_udp_open_queue,
	.close_queue = wf_udp_close_queue,
	.listen = wf_udp_monitor_start,
};

/* It shows as well whether the kernel has IPv6, and GSO: one without would ignore the request. */
static int
open_probe(struct udp_link *link)
{
	const int off = 0;

	link->probe = socket(AF_INET6, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	if (link->probe >= 0) {
		setsockopt(link->probe, IPPROTO_IPV6, IPV6_V6ONLY, &off, sizeof(off));
	} else {
		link->wildcard = wf_address_from_v4(INADDR_ANY, 0);
		link->probe = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	}
	if (link->probe < 0)
		return wf_udp_fail("open a socket");
	if (setsockopt(link->probe, SOL_UDP, UDP_SEGMENT, &off, sizeof(off)) < 0)
		link->gso = false;
	return 0;
}

/* `mtu` is 0 unless it was asked for. */
static int
fit_interface(struct udp_link *link, uint32_t mtu)
{
	const char *name = link->interface.name;
	struct ifreq request = {0};
	uint32_t most;

	rte_strscpy(request.ifr_name, name, sizeof(request.ifr_name));
	if (ioctl(link->probe, SIOCGIFMTU, &request) < 0)
		return wf_udp_fail("read the interface's MTU");
	most = RTE_MIN(request.ifr_mtu, DRIVER_MTU_MAX);
	if (most < DRIVER_MTU_MIN)
		return wf_fail(EINVAL, "%s has an MTU of %u: raise it to at least %d", name, most,
			       DRIVER_MTU_MIN);
	if (mtu > most)
		return wf_fail(EINVAL, "%s cannot carry mtu=%u: give at most %u, or raise its MTU",
			       name, mtu, most);
	link->link.address = link->interface.address;
	link->link.mtu = mtu != 0 ? mtu : most;
	link->link.max_datagram = link->link.mtu - wf_udp_overhead(&link->link.address);
	link->down = !link->interface.has_carrier;
	return 0;
}

/* Its loops may talk in either family, so their datagrams leave room for the larger headers. */
static void
fit_any_interface(struct udp_link *link, uint32_t mtu)
{
	link->link.address = wf_address_from_v4(htonl(INADDR_LOOPBACK), 0);
	link->link.wildcard = &link->wildcard;
	link->link.mtu = mtu != 0 ? mtu : USUAL_MTU;
	link->link.max_datagram = link->link.mtu - DRIVER_IPV6_OVERHEAD;
}

static int
open_link(const struct spec *spec, struct link **opened)
{
	uint64_t buffer_bytes = USUAL_BUFFER_BYTES;
	uint64_t gso = 1;
	uint64_t mtu = 0;
	struct udp_link *link;
	int error;

	if (wf_spec_number(spec, "mtu", DRIVER_MTU_MIN, DRIVER_MTU_MAX, &mtu) < 0 ||
	    wf_spec_number(spec, "buffer", LEAST_BUFFER_BYTES, MOST_BUFFER_BYTES, &buffer_bytes) <
		    0 ||
	    wf_spec_number(spec, "gso", 0, 1, &gso) < 0)
		return -EINVAL;
	link = calloc(1, sizeof(*link));
	if (link == NULL)
		return wf_fail_memory();
	link->link = (struct link){.ops = &link_ops, .binds_any = true};
	link->buffer_bytes = (int)buffer_bytes;
	link->gso = gso;

	error = open_probe(link);
	if (error == 0)
		error = wf_interface_find(spec, &link->interface);
	if (error == 0 && link->interface.index != 0)
		error = fit_interface(link, mtu);
	else
		fit_any_interface(link, mtu);
	if (error < 0)
		close_link(&link->link);
	else
		*opened = &link->link;
	return error;
}

/* A link without queues has bound nothing, and needs no EAL. */
static int
foresee(const struct spec *spec, struct wharf_device_info *info)
{
	struct link *link = NULL;
	int error = open_link(spec, &link);

	if (link == NULL)
		return error;
	describe(link, info);
	info->max_datagram = link->max_datagram;
	if (link->wildcard == NULL)
		info->address = link->address;
	close_link(link);
	return 0;
}

const struct driver wf_udp_driver = {
	.name = "udp",
	.keys = (const char *const[]){"iface", "buffer", "gso", NULL},
	.hub_scope = HUB_OF_HOST,
	.discover = discover,
	.foresee = foresee,
	.open = open_link,
};
