/* A device's place on the network, and the routing rule. */
#include <netinet/in.h>

#include "base/clock.h"
#include "base/error.h"
#include "common/spec.h"
#include "ethdev/frame.h"

#define NO_PREFIX UINT8_MAX
#define VLAN_MAX  4094
/* A neighbour that is replaced in silence is found again well within the usual peer timeout. */
#define REFRESH_MS     2000
#define REFRESH_MS_MIN 8
#define REFRESH_MS_MAX 3600000

static bool
is_on_link(const struct lan *lan, union inet ip)
{
	bool link_local = ip.bytes[0] == 0xfe && (ip.bytes[1] & 0xc0) == 0x80;

	return link_local || (((ip.halves[0] ^ lan->ip.halves[0]) & lan->mask.halves[0]) == 0 &&
			      ((ip.halves[1] ^ lan->ip.halves[1]) & lan->mask.halves[1]) == 0);
}

bool
wf_lan_is_host(const struct lan *lan, union inet ip)
{
	struct wharf_address address = wf_ip_address(ip, 0);

	return wf_address_is_v4(&address) != lan->is_v6 && wf_address_is_one_host(&address);
}

bool
wf_lan_next_hop(const struct lan *lan, union inet to, union inet *hop)
{
	*hop = is_on_link(lan, to) ? to : lan->gateway;
	return wf_lan_is_host(lan, to) && !wf_ip_is_none(*hop);
}

/* The first and last of an IPv4 subnet, unless it is too small to spare them (RFC 3021). */
static int
check_not_reserved(const struct lan *lan, const struct spec *spec, const char *key, union inet ip)
{
	uint32_t hosts = ~rte_be_to_cpu_32(lan->mask.quarters[3]);
	uint32_t host = rte_be_to_cpu_32(ip.quarters[3]) & hosts;

	if (lan->is_v6 || hosts <= 1 || (host != 0 && host != hosts))
		return 0;
	return wf_fail(EINVAL,
		       "%s=%s is the subnet's %s address: give a host's, or mend the prefix", key,
		       wf_spec_text(spec, key), host == 0 ? "own" : "broadcast");
}

static int
check_gateway(const struct lan *lan, const struct spec *spec, bool alone)
{
	const char *gateway = wf_spec_text(spec, "gateway");

	if (gateway == NULL)
		return 0;
	if (!wf_lan_is_host(lan, lan->gateway))
		return wf_fail(EINVAL, "gateway=%s is not of ip='s family: give an IPv%d address",
			       gateway, lan->is_v6 ? 6 : 4);
	if (wf_ip_equal(lan->gateway, lan->ip))
		return wf_fail(EINVAL,
			       "gateway=%s is this device itself: give the router's address",
			       gateway);
	if (!alone && !is_on_link(lan, lan->gateway))
		return wf_fail(EINVAL, "gateway=%s is outside ip=%s: mend it, or the prefix",
			       gateway, wf_spec_text(spec, "ip"));
	return check_not_reserved(lan, spec, "gateway", lan->gateway);
}

int
wf_lan_read(const struct spec *spec, struct lan *lan)
{
	struct wharf_address address = {0};
	struct wharf_address gateway = {0};
	uint8_t prefix = NO_PREFIX;
	uint64_t refresh_ms = REFRESH_MS;
	uint64_t vlan = 0;
	unsigned int bits;

	if (wf_spec_ip(spec, "ip", &address, &prefix) < 0 ||
	    wf_spec_ip(spec, "gateway", &gateway, NULL) < 0 ||
	    wf_spec_number(spec, "vlan", 1, VLAN_MAX, &vlan) < 0 ||
	    wf_spec_number(spec, "refresh_ms", REFRESH_MS_MIN, REFRESH_MS_MAX, &refresh_ms) < 0)
		return -EINVAL;
	if (wf_spec_text(spec, "ip") == NULL)
		return wf_fail(EINVAL,
			       "ethdev needs an address: add ip=, such as ip=198.18.0.1/24");
	lan->ip = wf_ip_of(&address);
	lan->gateway = wf_ip_of(&gateway);
	lan->is_v6 = !wf_address_is_v4(&address);
	lan->vlan = (uint16_t)vlan;
	lan->refresh_ns = refresh_ms * MILLISECOND;
	lan->now_ns = wf_clock_ns;
	/* With no prefix, everyone is behind the gateway if there is one, or else on the link. */
	if (prefix == NO_PREFIX)
		bits = wf_ip_is_none(lan->gateway) ? 0 : 8 * sizeof(lan->ip);
	else
		bits = prefix + (lan->is_v6 ? 0 : 8 * ADDRESS_V4_AT);
	lan->guesses_link = prefix == NO_PREFIX && wf_ip_is_none(lan->gateway);
	for (unsigned int bit = 0; bit < bits; bit++)
		lan->mask.bytes[bit / 8] |= 0x80 >> bit % 8;
	if (check_not_reserved(lan, spec, "ip", lan->ip) < 0)
		return -EINVAL;
	return check_gateway(lan, spec, bits == 8 * sizeof(lan->ip));
}

static bool
is_loopback(const struct lan *lan, union inet ip)
{
	return lan->is_v6 ? memcmp(&ip, &in6addr_loopback, sizeof(ip)) == 0 :
			    ip.bytes[ADDRESS_V4_AT] == IN_LOOPBACKNET;
}

int
wf_lan_check_port(const struct lan *lan, const char *driver)
{
	/* Their frames reach no other stack, so any address will do. */
	static const char *const private[] = {"net_ring", "net_memif", "net_null", NULL};
	bool own = is_loopback(lan, lan->ip);

	if (wf_spec_among(private, driver) || (!own && !is_loopback(lan, lan->gateway)))
		return 0;
	return wf_fail(
		EINVAL,
		"%s= is a loopback address, which other hosts drop: give it one on the port's network",
		own ? "ip" : "gateway");
}

void
wf_lan_update(struct lan *lan, union mac mac, bool down)
{
	bool changed;

	/* A ring port has none, and ARP needs one. It is locally administered. */
	if (mac.word == 0) {
		mac.address.addr_bytes[0] = RTE_ETHER_LOCAL_ADMIN_ADDR;
		memcpy(&mac.address.addr_bytes[2], &lan->ip.quarters[3], sizeof(uint32_t));
	}
	changed = atomic_exchange(&lan->mac, mac.word) != mac.word;
	changed |= (atomic_exchange(&lan->seen_down_at, down ? lan->now_ns() : 0) != 0) != down;
	if (changed)
		atomic_store(&lan->unannounced, true);
}
