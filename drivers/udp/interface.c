/* This host's interfaces and addresses. */
#include "udp/udp.h"

#include <ifaddrs.h>
#include <linux/if.h>

#include <rte_string_fns.h>

#include "base/error.h"
#include "common/spec.h"

#define ADDRESS_BITS 128

/* What the device string asks for. Any of it may be absent. */
struct wish {
	const char *ip_text;
	const char *iface_text;
	const char *name;
	struct wharf_address ip;
	struct wharf_address network;
	unsigned int network_bits; /* Of the IPv6 form. */
};

static bool
has_ip(const struct ifaddrs *entry)
{
	return entry->ifa_addr != NULL &&
	       (entry->ifa_addr->sa_family == AF_INET || entry->ifa_addr->sa_family == AF_INET6);
}

static bool
is_link_local(const struct wharf_address *address)
{
	return address->ip[0] == 0xfe && (address->ip[1] & 0xc0) == 0x80;
}

static bool
share_prefix(const struct wharf_address *a, const struct wharf_address *b, unsigned int bits)
{
	unsigned int whole = bits / 8;

	return memcmp(a->ip, b->ip, whole) == 0 &&
	       (bits % 8 == 0 || (a->ip[whole] ^ b->ip[whole]) >> (8 - bits % 8) == 0);
}

static int
read_wish(const struct spec *spec, struct wish *wish)
{
	uint8_t prefix = 0;

	wish->ip_text = wf_spec_text(spec, "ip");
	wish->iface_text = wf_spec_text(spec, "iface");
	if (wf_spec_ip(spec, "ip", &wish->ip, &(uint8_t){0}) < 0)
		return -EINVAL;
	if (wish->iface_text == NULL || strchr(wish->iface_text, '/') == NULL) {
		wish->name = wish->iface_text;
		return 0;
	}
	if (wf_spec_ip(spec, "iface", &wish->network, &prefix) < 0)
		return wf_fail(
			EINVAL,
			"iface=%.60s is wrong: give a name, or a network such as 10.1.0.0/16",
			wish->iface_text);
	wish->network_bits = prefix + (wf_address_is_v4(&wish->network) ? 8 * ADDRESS_V4_AT : 0);
	return 0;
}

/* The address by which an entry grants the wish, if it does. */
static bool
grants(const struct ifaddrs *entry, const struct wish *wish, struct wharf_address *address)
{
	if (!has_ip(entry) || (wish->name != NULL && strcmp(entry->ifa_name, wish->name) != 0))
		return false;
	*address = wf_socket_address_read(entry->ifa_addr);
	if (wish->ip_text != NULL) {
		unsigned int bits = ADDRESS_BITS;

		/* The whole of a loopback's IPv4 network is this host's. */
		if ((entry->ifa_flags & IFF_LOOPBACK) && wf_address_is_v4(address)) {
			struct wharf_address mask = wf_socket_address_read(entry->ifa_netmask);

			bits -= __builtin_popcount(~wf_address_v4(&mask));
		}
		if (!share_prefix(address, &wish->ip, bits))
			return false;
		*address = wish->ip;
	}
	return share_prefix(address, &wish->network, wish->network_bits);
}

/* Up before down, then IPv4 before IPv6, and link-local last. */
static int
merit(const struct ifaddrs *entry, const struct wharf_address *address)
{
	return 1 + 4 * !!(entry->ifa_flags & IFF_UP) + 2 * wf_address_is_v4(address) +
	       !is_link_local(address);
}

static int
fail_down(const char *name)
{
	return wf_fail(ENETDOWN, "the interface %s is down: run `ip link set %s up`", name, name);
}

static int
fail_wish(const struct ifaddrs *list, const struct wish *wish)
{
	/* In a new namespace it is down, and so has no address yet. */
	const char *name =
		wish->name == NULL && wf_address_is_loopback(&wish->ip) ? "lo" : wish->name;

	while (name != NULL && list != NULL && strcmp(list->ifa_name, name) != 0)
		list = list->ifa_next;
	if (name != NULL && list == NULL)
		return wf_fail(ENODEV, "there is no interface \"%.40s\": `ip link` lists them",
			       name);
	if (name != NULL && !(list->ifa_flags & IFF_UP))
		return fail_down(name);
	if (wish->ip_text != NULL)
		return wf_fail(EADDRNOTAVAIL,
			       "%s is not an address of %s%s: give one that `ip address` lists",
			       wish->ip_text,
			       wish->iface_text != NULL ? wish->iface_text : "this host",
			       wf_address_is_v4(&wish->ip) ? "" : ", or IPv6 is off");
	if (wish->name != NULL)
		return wf_fail(EADDRNOTAVAIL,
			       "the interface %s has no address: give it one with `ip address add`",
			       wish->name);
	return wf_fail(ENODEV, "no interface has an address in %s: `ip address` lists them",
		       wish->iface_text);
}

static int
choose(const struct ifaddrs *list, const struct wish *wish, struct interface *interface)
{
	const struct ifaddrs *best = NULL;

	for (const struct ifaddrs *entry = list; entry != NULL; entry = entry->ifa_next) {
		struct wharf_address address;

		if (grants(entry, wish, &address) &&
		    (best == NULL || merit(entry, &address) > merit(best, &interface->address))) {
			best = entry;
			interface->address = address;
		}
	}
	if (best == NULL)
		return fail_wish(list, wish);
	if (!(best->ifa_flags & IFF_UP))
		return fail_down(best->ifa_name);
	rte_strscpy(interface->name, best->ifa_name, sizeof(interface->name));
	interface->has_carrier = best->ifa_flags & IFF_LOWER_UP;
	interface->index = if_nametoindex(interface->name);
	return interface->index == 0 ? wf_udp_fail("find the interface") : 0;
}

int
wf_interface_find(const struct spec *spec, struct interface *interface)
{
	struct wish wish = {0};
	struct ifaddrs *list;
	int error = read_wish(spec, &wish);

	if (error < 0 || (wish.ip_text == NULL && wish.iface_text == NULL))
		return error;
	if (getifaddrs(&list) < 0)
		return wf_udp_fail("list the interfaces");
	error = choose(list, &wish, interface);
	freeifaddrs(list);
	return error;
}

/* Other hosts' reach before this one's, then IPv6 if the socket has it. 0 is of no use. */
static int
reach(const struct ifaddrs *entry, const struct wharf_address *address, uint8_t families)
{
	bool v4 = wf_address_is_v4(address);

	if (!(entry->ifa_flags & IFF_LOWER_UP) || is_link_local(address) ||
	    !(families & (v4 ? FAMILY_IPV4 : FAMILY_IPV6)))
		return 0;
	return 1 + 2 * !(entry->ifa_flags & IFF_LOOPBACK) + !v4;
}

struct wharf_address
wf_interface_likeliest(uint8_t families)
{
	struct wharf_address likeliest = wf_address_from_v4(htonl(INADDR_LOOPBACK), 0);
	struct ifaddrs *list;
	int best = 0;

	if (getifaddrs(&list) < 0)
		return likeliest;
	for (const struct ifaddrs *entry = list; entry != NULL; entry = entry->ifa_next) {
		struct wharf_address address;

		if (!has_ip(entry))
			continue;
		address = wf_socket_address_read(entry->ifa_addr);
		if (reach(entry, &address, families) > best) {
			best = reach(entry, &address, families);
			likeliest = address;
		}
	}
	freeifaddrs(list);
	return likeliest;
}
