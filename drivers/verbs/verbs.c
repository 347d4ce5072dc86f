/* The device: its keys, its MTU and what it says of itself. */
#include "verbs/verbs.h"

#include <arpa/inet.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/error.h"
#include "common/spec.h"
#include "verbs/keys.h"

#define OFFLOAD_LEAST 1024
#define OFFLOAD_USUAL 65536

struct settings {
	uint64_t mtu;
	uint64_t service_level;
	uint64_t pkey_index;
	uint64_t buffers;
	uint64_t neighbours;
	uint64_t rails;
	uint64_t offload;
	uint64_t ack_timeout;
	uint64_t classic;
	uint64_t windows;
};

int
wf_verbs_fail(const char *doing)
{
	int error = errno != 0 ? errno : EIO;
	const char *cure = "see what `dmesg` says of the device";

	if (error == EMFILE || error == ENFILE)
		cure = "close some files, or raise `ulimit -n`";
	else if (error == ENOMEM)
		cure = "raise `ulimit -l`, or free some memory";
	else if (error == EACCES || error == EPERM || error == ENOENT)
		cure = "let this process use /dev/infiniband, and raise `ulimit -l`";
	return wf_fail(error, "the verbs driver could not %s (%s): %s", doing, strerror(error),
		       cure);
}

struct address_text
wf_verbs_ip_text(const struct wharf_address *address)
{
	bool v4 = wf_address_is_v4(address);
	struct address_text ip;

	inet_ntop(v4 ? AF_INET : AF_INET6, &address->ip[v4 ? ADDRESS_V4_AT : 0], ip.text,
		  sizeof(ip.text));
	return ip;
}

/* An MTU means what it does to the other drivers: a datagram, with headers for IP and UDP. */
static uint32_t
overhead_of(const struct verbs_port *port)
{
	return wf_address_is_v4(&port->address) ? DRIVER_IP_OVERHEAD : DRIVER_IPV6_OVERHEAD;
}

static uint32_t
most_mtu(const struct verbs_port *port)
{
	return wf_verbs_mtu_bytes(port->mtu) - sizeof(struct datagram_header) + overhead_of(port);
}

static void
describe_port(const struct verbs_port *port, struct wharf_device_info *info)
{
	bool has_ip = wf_address_is_one_host(&port->address);

	(void)snprintf(info->spec, sizeof(info->spec), "verbs,name=%.56s,port=%u%s%.45s",
		       port->device, port->outlet.port, has_ip ? ",ip=" : "",
		       has_ip ? wf_verbs_ip_text(&port->address).text : "");
	(void)snprintf(info->description, sizeof(info->description), "%s on %.32s, port %u",
		       port->outlet.is_roce ? "RoCE v2" : "InfiniBand", port->device,
		       port->outlet.port);
	(void)snprintf(info->name, sizeof(info->name), "%.31s", port->device);
	if (has_ip)
		info->address = port->address;
	info->flags = WHARF_DEVICE_MULTI_QUEUE;
	if (port->limits.atomic_cap == IBV_ATOMIC_GLOB)
		info->flags |= WHARF_DEVICE_GLOBAL_ATOMICS;
	info->max_loops =
		RTE_MIN(RTE_MIN(port->limits.max_qp, port->limits.max_cq / 2), UINT16_MAX);
}

static int
read_settings(const struct spec *spec, struct settings *settings)
{
	const struct {
		const char *key;
		uint64_t least, usual, most;
		uint64_t *value;
	} keys[] = {
		{"mtu", DRIVER_MTU_MIN, 0, DRIVER_MTU_MAX, &settings->mtu},
		{"sl", 0, 0, 15, &settings->service_level},
		{"pkey", 0, 0, UINT16_MAX, &settings->pkey_index},
		{"buffers", BUFFERS_LEAST, 512, 16384, &settings->buffers},
		{"neighbours", 4, 4096, 1 << 20, &settings->neighbours},
		{"rails", 1, 128, UINT16_MAX, &settings->rails},
		{"offload", 0, OFFLOAD_USUAL, 1 << 30, &settings->offload},
		/* 0 would wait for ever. */
		{"ack_timeout", 1, 14, 31, &settings->ack_timeout},
		{"classic", 0, 0, 1, &settings->classic},
		{"windows", 0, 1, 1, &settings->windows},
	};

	for (size_t i = 0; i < RTE_DIM(keys); i++) {
		*keys[i].value = keys[i].usual;
		if (wf_spec_number(spec, keys[i].key, keys[i].least, keys[i].most, keys[i].value) <
		    0)
			return -EINVAL;
	}
	if (settings->offload != 0 && settings->offload < OFFLOAD_LEAST)
		return wf_fail(EINVAL,
			       "offload=%" PRIu64 " is too small: give at least 1K, or 0 for none",
			       settings->offload);
	if (!rte_is_power_of_2(settings->buffers))
		return wf_fail(EINVAL, "buffers=%" PRIu64 " is wrong: give a power of two",
			       settings->buffers);
	return 0;
}

/* A rail needs RC reads, which a few devices lack. */
static bool
can_move(const struct verbs_port *port)
{
	return port->limits.max_qp_rd_atom > 0 && port->limits.max_qp_init_rd_atom > 0;
}

static void
describe_unopened(const struct verbs_port *port, const struct settings *settings,
		  struct wharf_device_info *info)
{
	describe_port(port, info);
	info->flags |= port->is_active ? WHARF_DEVICE_LINK_UP : 0;
	info->mtu = settings->mtu != 0 ? settings->mtu : most_mtu(port);
	info->max_datagram = info->mtu - overhead_of(port);
	info->least_offload = can_move(port) ? settings->offload : 0;
}

static bool
discover(unsigned int index, struct wharf_device_info *info)
{
	struct verbs_port port;

	if (!wf_verbs_port_at(index, &port))
		return false;
	describe_unopened(&port, &(struct settings){.offload = OFFLOAD_USUAL}, info);
	info->flags |= info->least_offload != 0 ? WHARF_DEVICE_OFFLOADS : 0;
	return true;
}

static void
describe(struct link *base, struct wharf_device_info *info)
{
	struct verbs_link *link = wf_verbs_link(base);

	describe_port(&link->port, info);
	info->flags |=
		(link->down ? 0 : WHARF_DEVICE_LINK_UP) | (link->failed ? WHARF_DEVICE_FAILED : 0);
	info->mtu = base->mtu;
}

static void
close_link(struct link *base)
{
	struct verbs_link *link = wf_verbs_link(base);

	wf_verbs_monitor_stop(link);
	if (link->pd != NULL)
		ibv_dealloc_pd(link->pd);
	if (link->context != NULL)
		ibv_close_device(link->context);
	free(link);
}

static const struct link_ops link_ops = {
	.close = close_link,
	.describe = describe,
	.open_queue = wf_verbs_open_queue,
	.close_queue = wf_verbs_close_queue,
	.listen = wf_verbs_monitor_start,
};

static int
check_fit(const struct verbs_port *port, const struct settings *settings)
{
	if (most_mtu(port) < DRIVER_MTU_MIN)
		return wf_fail(EINVAL,
			       "%s has an RDMA MTU of %u, and Wharf needs 1024: raise the MTU of "
			       "its interface, or of its subnet",
			       port->device, wf_verbs_mtu_bytes(port->mtu));
	if (settings->mtu > most_mtu(port))
		return wf_fail(EINVAL,
			       "%s has an RDMA MTU of %u, and cannot carry mtu=%" PRIu64
			       ": give at most %u",
			       port->device, wf_verbs_mtu_bytes(port->mtu), settings->mtu,
			       most_mtu(port));
	if (settings->pkey_index != 0 && settings->pkey_index >= port->pkey_count)
		return wf_fail(EINVAL,
			       "pkey=%" PRIu64 " is beyond the table of %s: give an index below %u",
			       settings->pkey_index, port->device, port->pkey_count);
	return 0;
}

static int
foresee(const struct spec *spec, struct wharf_device_info *info)
{
	struct ibv_context *context;
	struct settings settings;
	struct verbs_port port;
	int error = read_settings(spec, &settings);

	if (error == 0)
		error = wf_verbs_port_open(spec, &port, &context);
	if (error != 0)
		return error;
	ibv_close_device(context);
	describe_unopened(&port, &settings, info);
	return check_fit(&port, &settings);
}

static void
apply(struct verbs_link *link, const struct settings *settings)
{
	const unsigned int type_2 = IBV_DEVICE_MEM_WINDOW_TYPE_2A | IBV_DEVICE_MEM_WINDOW_TYPE_2B;
	struct verbs_port *port = &link->port;

	link->link.address = port->address;
	link->link.mtu = settings->mtu != 0 ? settings->mtu : most_mtu(port);
	link->link.max_datagram = link->link.mtu - overhead_of(port);
	link->buffers =
		RTE_MIN((uint32_t)settings->buffers, rte_align32prevpow2(port->limits.max_qp_wr));
	link->max_neighbours = settings->neighbours;
	link->pkey_index = settings->pkey_index;
	link->ack_timeout = settings->ack_timeout;
	link->classic = settings->classic;
	link->has_windows = settings->windows && (port->limits.device_cap_flags & type_2);
	link->down = !port->is_active;
	link->outlet = port->outlet;
	link->outlet.service_level = settings->service_level;
	link->mover = (struct mover){
		.ops = &wf_verbs_mover_ops,
		.least_bytes = settings->offload,
		.max_rails = settings->rails,
		.has_atomics = port->limits.atomic_cap != IBV_ATOMIC_NONE,
		.apply = port->limits.atomic_cap == IBV_ATOMIC_HCA ? wf_verbs_apply : NULL,
	};
	if (settings->offload != 0 && can_move(port))
		link->link.mover = &link->mover;
}

static int
open_link(const struct spec *spec, struct link **opened)
{
	struct settings settings;
	struct verbs_link *link;
	int error = read_settings(spec, &settings);

	if (error < 0)
		return error;
	link = calloc(1, sizeof(*link));
	if (link == NULL)
		return wf_fail_memory();
	link->link.ops = &link_ops;
	error = wf_verbs_port_open(spec, &link->port, &link->context);
	if (error == 0)
		error = check_fit(&link->port, &settings);
	if (error == 0 && (link->pd = ibv_alloc_pd(link->context)) == NULL)
		error = wf_verbs_fail("make a protection domain");
	if (error < 0) {
		close_link(&link->link);
		return error;
	}
	apply(link, &settings);
	*opened = &link->link;
	return 0;
}

const struct driver wf_verbs_driver = {
	.name = "verbs",
	.keys = (const char *const[]){VERBS_KEYS, NULL},
	.hub_scope = HUB_OF_PORT,
	.discover = discover,
	.foresee = foresee,
	.open = open_link,
};
