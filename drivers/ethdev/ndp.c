/*
 * IPv6's neighbour discovery, RFC 4861. Its questions go to a multicast group, which a switch that
 * snoops forwards only to hosts that say they are in it, as RFC 2710 has them do.
 */
#include <netinet/icmp6.h>

#include "ethdev/station.h"

/* What no router has passed on. */
#define DISCOVERY_HOP_LIMIT 255
#define OPTION_UNIT	    8

#define FLAG_SOLICITED 0x40
#define FLAG_OVERRIDE  0x20

/* A solicitation, an advertisement, a query or a report. */
struct __attribute__((packed, may_alias)) message {
	uint8_t type;
	uint8_t code;
	uint16_t checksum;
	uint8_t flags;
	uint8_t unused[3];
	union inet target;
};

struct __attribute__((packed, may_alias)) option {
	uint8_t type;
	uint8_t units;
	uint8_t mac[RTE_ETHER_ADDR_LEN];
};

static const union inet all_nodes = {.bytes = {0xff, 0x02, [15] = 1}};

static union inet
solicited_group(union inet ip)
{
	return (union inet){
		.bytes = {0xff, 0x02, [11] = 1, 0xff, ip.bytes[13], ip.bytes[14], ip.bytes[15]}};
}

static union mac
mac_of_group(union inet group)
{
	return (union mac){.address = {{0x33, 0x33, group.bytes[12], group.bytes[13],
					group.bytes[14], group.bytes[15]}}};
}

void
wf_lan_groups(const struct lan *lan, struct rte_ether_addr groups[LAN_GROUPS])
{
	groups[0] = mac_of_group(all_nodes).address;
	groups[1] = mac_of_group(solicited_group(lan->ip)).address;
}

/* Sends a solicitation or an advertisement, with this host's MAC address. */
static void
send_message(struct station *station, struct message message, union inet to, union mac mac)
{
	const struct ip_packet ip = {.from = station->lan->ip,
				     .to = to,
				     .length = sizeof(message) + sizeof(struct option),
				     .protocol = IPPROTO_ICMPV6,
				     .hop_limit = DISCOVERY_HOP_LIMIT};
	struct rte_mbuf *packet = wf_station_compose(station, ip.length);
	struct message *written;
	struct option *option;

	if (packet == NULL)
		return;
	written = rte_pktmbuf_mtod(packet, struct message *);
	*written = message;
	option = (struct option *)(written + 1);
	option->type = message.type == ND_NEIGHBOR_SOLICIT ? ND_OPT_SOURCE_LINKADDR :
							     ND_OPT_TARGET_LINKADDR;
	option->units = sizeof(*option) / OPTION_UNIT;
	memcpy(option->mac, &station->mac.address, sizeof(option->mac));
	written->checksum = wf_icmp_checksum(station->lan, &ip, written);
	wf_frame_add_ip(station, packet, mac.word != 0 ? mac : mac_of_group(to), ip);
	wf_station_send(station, packet);
}

static void
advertise(struct station *station, uint8_t flags, union inet to, union mac mac)
{
	const struct message message = {.type = ND_NEIGHBOR_ADVERT,
					.flags = flags | FLAG_OVERRIDE,
					.target = station->lan->ip};

	if (!station->lan->shared)
		send_message(station, message, to, mac);
}

/* From no address, since only a link-local one would do: see RFC 3590. */
static void
report_group(struct station *station)
{
	static const uint8_t router_alert[] = {IPPROTO_ICMPV6, 0, 5, 2, 0, 0, 1, 0};
	struct ip_packet ip = {.to = solicited_group(station->lan->ip),
			       .length = sizeof(struct message),
			       .protocol = IPPROTO_ICMPV6,
			       .hop_limit = 1};
	struct message report = {.type = MLD_LISTENER_REPORT, .target = ip.to};
	struct rte_mbuf *packet =
		wf_station_compose(station, sizeof(router_alert) + sizeof(report));
	uint8_t *bytes;

	if (packet == NULL)
		return;
	report.checksum = wf_icmp_checksum(station->lan, &ip, &report);
	bytes = rte_pktmbuf_mtod(packet, uint8_t *);
	memcpy(bytes, router_alert, sizeof(router_alert));
	memcpy(bytes + sizeof(router_alert), &report, sizeof(report));
	ip.protocol = IPPROTO_HOPOPTS;
	wf_frame_add_ip(station, packet, mac_of_group(ip.to), ip);
	wf_station_send(station, packet);
}

void
wf_ndp_ask(struct station *station, union inet ip, union mac mac)
{
	send_message(station, (struct message){.type = ND_NEIGHBOR_SOLICIT, .target = ip},
		     mac.word != 0 ? ip : solicited_group(ip), mac);
}

void
wf_ndp_announce(struct station *station)
{
	report_group(station);
	advertise(station, 0, all_nodes, (union mac){.word = 0});
}

/* Finds the MAC address in the option of that type, or else the frame's. False if malformed. */
static bool
read_options(const struct frame *frame, uint8_t type, union mac *mac)
{
	*mac = frame->sender;
	for (size_t at = sizeof(struct message); at < frame->ip.length;) {
		const struct option *option = RTE_PTR_ADD(frame->payload, at);
		size_t left = frame->ip.length - at;

		if (left < OPTION_UNIT || option->units == 0 || option->units > left / OPTION_UNIT)
			return false;
		if (option->type == type)
			*mac = wf_mac_at(option->mac);
		at += (size_t)option->units * OPTION_UNIT;
	}
	return rte_is_valid_assigned_ether_addr(&mac->address);
}

static bool
read_solicitation(struct station *station, const struct frame *frame, union inet target)
{
	struct sighting sighting = {.ip = frame->ip.from, .calling = true};

	if (!wf_ip_equal(target, station->lan->ip) ||
	    !read_options(frame, ND_OPT_SOURCE_LINKADDR, &sighting.mac))
		return false;
	/* It means to take this address, and is checking that nobody has it. */
	if (wf_ip_is_none(sighting.ip)) {
		advertise(station, 0, all_nodes, (union mac){.word = 0});
		return true;
	}
	if (!wf_lan_is_host(station->lan, sighting.ip))
		return false;
	advertise(station, FLAG_SOLICITED, sighting.ip, sighting.mac);
	wf_station_share(station, &sighting);
	return true;
}

bool
wf_ndp_read(struct station *station, const struct frame *frame)
{
	const struct message *message = frame->payload;
	struct sighting sighting = {0};

	if (frame->ip.length < sizeof(*message) || message->code != 0)
		return false;
	sighting.ip = message->target;
	if (message->type == MLD_LISTENER_QUERY && frame->ip.hop_limit == 1 &&
	    (wf_ip_is_none(sighting.ip) ||
	     wf_ip_equal(sighting.ip, solicited_group(station->lan->ip)))) {
		report_group(station);
		return true;
	}
	if (frame->ip.hop_limit != DISCOVERY_HOP_LIMIT)
		return false;
	if (message->type == ND_NEIGHBOR_SOLICIT)
		return read_solicitation(station, frame, sighting.ip);
	if (message->type != ND_NEIGHBOR_ADVERT ||
	    !(message->flags & (FLAG_SOLICITED | FLAG_OVERRIDE)) ||
	    !read_options(frame, ND_OPT_TARGET_LINKADDR, &sighting.mac))
		return false;
	wf_station_share(station, &sighting);
	return true;
}
