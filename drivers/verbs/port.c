/* This host's RDMA devices, their ports and GIDs, and which of them a device string means. */
#include "verbs/verbs.h"

#include <ifaddrs.h>
#include <net/if.h>
#include <net/if_arp.h>
#include <netinet/in.h>
#include <netpacket/packet.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include <rte_string_fns.h>

#include "base/error.h"
#include "common/spec.h"

/* As many as fit in one of the kernel's answers. */
#define GIDS_MAX 2047
/* An IPoIB hardware address ends with its port's GUID. */
#define IPOIB_ADDRESS_BYTES 20
#define ANY		    UINT64_MAX

/* Every port that Wharf could use, once for each of its GIDs. */
struct survey {
	struct ibv_device **devices; /* Ending in NULL, or NULL. */
	struct verbs_port *ports;
	unsigned int count;
	int error; /* Why a device was left out, if one was. */
};

/* What the device string asks for. Any of it may be absent. */
struct wish {
	const char *name;
	uint64_t port;
	uint64_t gid_index;
	unsigned int interface;
	bool has_ip;
	struct wharf_address ip;
};

static bool
is_link_local(const struct wharf_address *address)
{
	return address->ip[0] == 0xfe && (address->ip[1] & 0xc0) == 0x80;
}

/* IPv4 before IPv6. One that is link-local is used only if it is asked for. */
static int
address_merit(const struct wharf_address *address)
{
	if (!wf_address_is_one_host(address) || is_link_local(address))
		return 0;
	return 1 + wf_address_is_v4(address);
}

static bool
is_ipoib_of(const struct ifaddrs *entry, const union ibv_gid *gid)
{
	const struct sockaddr_ll *hardware = (const void *)entry->ifa_addr;
	const size_t guid_bytes = sizeof(gid->global.interface_id);

	/* getifaddrs() has room for more of an address than the struct declares. */
	return hardware != NULL && hardware->sll_family == AF_PACKET &&
	       hardware->sll_hatype == ARPHRD_INFINIBAND &&
	       hardware->sll_halen == IPOIB_ADDRESS_BYTES &&
	       memcmp((const char *)hardware + offsetof(struct sockaddr_ll, sll_addr) +
			      IPOIB_ADDRESS_BYTES - guid_bytes,
		      &gid->global.interface_id, guid_bytes) == 0;
}

static void
take_best_address(struct verbs_port *port, const struct ifaddrs *list, const char *name)
{
	for (; list != NULL; list = list->ifa_next) {
		struct wharf_address address;

		if (list->ifa_addr == NULL || strcmp(list->ifa_name, name) != 0)
			continue;
		address = wf_socket_address_read(list->ifa_addr);
		if (address_merit(&address) > address_merit(&port->address)) {
			port->address = address;
			port->interface = if_nametoindex(name);
		}
	}
}

static void
find_ipoib(struct verbs_port *port)
{
	struct ifaddrs *list;

	if (getifaddrs(&list) < 0)
		return;
	for (const struct ifaddrs *entry = list; entry != NULL; entry = entry->ifa_next) {
		if (is_ipoib_of(entry, &port->outlet.place.gid))
			take_best_address(port, list, entry->ifa_name);
	}
	freeifaddrs(list);
}

/* Returns how many there are, or -errno. The caller frees the table. */
static ssize_t
read_gids(struct ibv_context *context, struct ibv_gid_entry **table)
{
	*table = malloc(GIDS_MAX * sizeof(**table));
	return *table == NULL ? -ENOMEM : ibv_query_gid_table(context, *table, GIDS_MAX, 0);
}

/* RoCE v1 has no IP header. An address handle has one byte for the index. */
static bool
is_usable(const struct ibv_gid_entry *gid)
{
	return gid->gid_type != IBV_GID_TYPE_ROCE_V1 && gid->gid_index <= UINT8_MAX;
}

/* Returns an errno. */
static int
add_port(struct survey *survey, struct ibv_context *context, const struct ibv_device_attr *limits,
	 const struct ibv_gid_entry *gid)
{
	struct ibv_port_attr state;
	struct verbs_port *port;
	int error = ibv_query_port(context, gid->port_num, &state);

	if (error != 0)
		return error;
	port = reallocarray(survey->ports, survey->count + 1, sizeof(*port));
	if (port == NULL)
		return ENOMEM;
	survey->ports = port;
	port += survey->count++;
	*port = (struct verbs_port){
		.outlet = {.place.gid = gid->gid,
			   .port = gid->port_num,
			   .gid_index = gid->gid_index,
			   .is_roce = gid->gid_type == IBV_GID_TYPE_ROCE_V2,
			   .needs_grh = state.flags & IBV_QPF_GRH_REQUIRED},
		.interface = gid->ndev_ifindex,
		.is_active = state.state == IBV_PORT_ACTIVE,
		.mtu = state.active_mtu,
		.max_message = state.max_msg_sz,
		.pkey_count = state.pkey_tbl_len,
		.limits = *limits,
	};
	rte_strscpy(port->device, ibv_get_device_name(context->device), sizeof(port->device));
	if (port->outlet.is_roce) {
		memcpy(port->address.ip, gid->gid.raw, sizeof(port->address.ip));
	} else {
		port->outlet.place.lid = state.lid;
		find_ipoib(port);
	}
	return 0;
}

/* Returns an errno. */
static int
add_device(struct survey *survey, struct ibv_device *device)
{
	struct ibv_context *context = ibv_open_device(device);
	struct ibv_device_attr limits;
	struct ibv_gid_entry *gids;
	ssize_t count;
	int error;

	if (context == NULL)
		return errno;
	count = read_gids(context, &gids);
	error = count < 0 ? (int)-count : ibv_query_device(context, &limits);
	for (ssize_t i = 0; error == 0 && i < count; i++) {
		if (is_usable(&gids[i]))
			error = add_port(survey, context, &limits, &gids[i]);
	}
	free(gids);
	ibv_close_device(context);
	return error;
}

/* Of the device that has that name, or of all for NULL. */
static struct survey
take_survey(const char *name)
{
	struct survey survey = {0};

	/* Where the kernel has no RDMA, libibverbs might load modules, or print a warning. */
	if (access("/sys/class/infiniband_verbs", F_OK) == 0)
		survey.devices = ibv_get_device_list(NULL);
	for (struct ibv_device **each = survey.devices; each != NULL && *each != NULL; each++) {
		int error = 0;

		/* iWARP has no datagrams. */
		if ((*each)->transport_type == IBV_TRANSPORT_IB &&
		    (name == NULL || strcmp(name, ibv_get_device_name(*each)) == 0))
			error = add_device(&survey, *each);
		if (error != 0)
			survey.error = error;
	}
	return survey;
}

static void
free_survey(struct survey *survey)
{
	if (survey->devices != NULL)
		ibv_free_device_list(survey->devices);
	free(survey->ports);
}

static bool
is_listed(const struct verbs_port *port)
{
	return port->outlet.is_roce ? address_merit(&port->address) > 0 :
				      port->outlet.gid_index == 0;
}

bool
wf_verbs_port_at(unsigned int index, struct verbs_port *port)
{
	struct survey survey = take_survey(NULL);
	bool found = false;

	for (unsigned int i = 0; i < survey.count && !found; i++) {
		*port = survey.ports[i];
		found = is_listed(port) && index-- == 0;
	}
	free_survey(&survey);
	return found;
}

static int
read_wish(const struct spec *spec, struct wish *wish)
{
	const char *interface = wf_spec_text(spec, "iface");

	*wish = (struct wish){.name = wf_spec_text(spec, "name"),
			      .port = ANY,
			      .gid_index = ANY,
			      .has_ip = wf_spec_text(spec, "ip") != NULL};
	if (wf_spec_number(spec, "port", 1, UINT8_MAX, &wish->port) < 0 ||
	    wf_spec_number(spec, "gid", 0, UINT8_MAX, &wish->gid_index) < 0 ||
	    wf_spec_ip(spec, "ip", &wish->ip, &(uint8_t){0}) < 0)
		return -EINVAL;
	if (interface != NULL && (wish->interface = if_nametoindex(interface)) == 0)
		return wf_fail(ENODEV, "there is no interface \"%.40s\": `ip link` lists them",
			       interface);
	return 0;
}

static bool
is_at(const struct verbs_port *port, const struct wish *wish)
{
	return (wish->port == ANY || wish->port == port->outlet.port) &&
	       (wish->interface == 0 || wish->interface == port->interface);
}

/* 0 if it does not grant the wish. On InfiniBand any address will do, since it is only a name. */
static int
merit(const struct verbs_port *port, const struct wish *wish)
{
	bool has_it = wish->has_ip && wf_address_equal(&port->address, &wish->ip);

	if (!is_at(port, wish) ||
	    (wish->gid_index != ANY && wish->gid_index != port->outlet.gid_index))
		return 0;
	if (wish->has_ip ? port->outlet.is_roce && !has_it :
			   !is_listed(port) && wish->gid_index == ANY)
		return 0;
	return 1 + 8 * has_it + 4 * port->is_active + address_merit(&port->address);
}

static struct ibv_device *
find_device(const struct survey *survey, const char *name)
{
	struct ibv_device **each = survey->devices;

	while (*each != NULL && strcmp(ibv_get_device_name(*each), name) != 0)
		each++;
	return *each;
}

static int
fail_name(const struct survey *survey, const char *name)
{
	char known[160] = "";

	for (struct ibv_device **each = survey->devices; *each != NULL; each++)
		wf_spec_list(known, sizeof(known), ibv_get_device_name(*each));
	return wf_fail(ENODEV, "there is no RDMA device \"%.40s\": the devices are %s", name,
		       known);
}

static int
fail_wish(const struct survey *survey, const struct wish *wish)
{
	bool has_port = false;
	char known[240] = "";

	for (unsigned int i = 0; i < survey->count; i++) {
		const struct verbs_port *port = &survey->ports[i];
		char entry[128];

		has_port |= is_at(port, wish);
		(void)snprintf(entry, sizeof(entry), "%.32s port=%u gid=%u%s%.45s", port->device,
			       port->outlet.port, port->outlet.gid_index,
			       port->outlet.is_roce ? " ip=" : "",
			       port->outlet.is_roce ? wf_verbs_ip_text(&port->address).text : "");
		if (is_listed(port))
			wf_spec_list(known, sizeof(known), entry);
	}
	if (*known == '\0')
		return wf_fail(has_port ? EADDRNOTAVAIL : ENODEV,
			       "%.40s has neither InfiniBand nor an address for RoCE v2: give its "
			       "interface (`rdma link` shows it) one with `ip address add`",
			       wish->name != NULL ? wish->name : "this host's RDMA");
	return wf_fail(has_port ? EADDRNOTAVAIL : ENODEV,
		       "there is no such RDMA %s: choose from %s",
		       has_port ? "address or GID" : "port", known);
}

static int
choose(const struct spec *spec, const struct survey *survey, const struct wish *wish,
       struct verbs_port *port)
{
	int best = 0;

	if (survey->devices == NULL || survey->devices[0] == NULL)
		return wf_fail(ENODEV,
			       "this host has no RDMA device: load its kernel module and install "
			       "ibverbs-providers, or use another driver (%s)",
			       wf_spec_drivers(spec->driver).text);
	if (wish->name != NULL && find_device(survey, wish->name) == NULL)
		return fail_name(survey, wish->name);
	for (unsigned int i = 0; i < survey->count; i++) {
		if (merit(&survey->ports[i], wish) > best) {
			*port = survey->ports[i];
			best = merit(port, wish);
		}
	}
	errno = survey->error;
	if (best == 0)
		return errno != 0 ? wf_verbs_fail("open a device") : fail_wish(survey, wish);
	if (wish->has_ip)
		port->address = wish->ip;
	if (!wf_address_is_one_host(&port->address))
		return wf_fail(
			EADDRNOTAVAIL,
			"%s has no IPoIB address: give ip=, as any address of this host that "
			"peers can reach by UDP",
			port->device);
	return 0;
}

static int
open_device(struct ibv_device *device, struct verbs_port *port, struct ibv_context **context)
{
	*context = ibv_open_device(device);
	if (*context == NULL)
		return wf_verbs_fail("open the device");
	/* Events are kept for a context only from now, and the port may have changed meanwhile. */
	port->is_active = wf_verbs_port_review(*context, port, &port->outlet);
	return 0;
}

int
wf_verbs_port_open(const struct spec *spec, struct verbs_port *port, struct ibv_context **context)
{
	struct survey survey;
	struct wish wish;
	int error = read_wish(spec, &wish);

	if (error < 0)
		return error;
	survey = take_survey(wish.name);
	error = choose(spec, &survey, &wish, port);
	if (error == 0)
		error = open_device(find_device(&survey, port->device), port, context);
	free_survey(&survey);
	return error;
}

/* A RoCE address that is removed and added may get another index. InfiniBand keeps the index. */
static bool
is_same_gid(const struct ibv_gid_entry *gid, const struct verbs_port *port)
{
	if (!is_usable(gid) || gid->port_num != port->outlet.port)
		return false;
	if (!port->outlet.is_roce)
		return gid->gid_index == port->outlet.gid_index;
	return gid->ndev_ifindex == port->interface &&
	       memcmp(gid->gid.raw, port->address.ip, sizeof(port->address.ip)) == 0;
}

bool
wf_verbs_port_review(struct ibv_context *context, const struct verbs_port *port,
		     struct outlet *outlet)
{
	struct ibv_port_attr state;
	struct ibv_gid_entry *gids;
	ssize_t count = read_gids(context, &gids);
	/* If the table cannot be read, the GID is taken to be where it was. */
	bool found = count < 0;

	for (ssize_t i = 0; i < count && !found; i++) {
		found = is_same_gid(&gids[i], port);
		if (found) {
			outlet->place.gid = gids[i].gid;
			outlet->gid_index = gids[i].gid_index;
		}
	}
	free(gids);
	if (ibv_query_port(context, outlet->port, &state) != 0)
		return false;
	if (!outlet->is_roce)
		outlet->place.lid = state.lid;
	return found && state.state == IBV_PORT_ACTIVE;
}
