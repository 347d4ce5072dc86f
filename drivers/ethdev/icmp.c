/* ICMP of both families: answering ping, and turning errors into complaints. */
#include <netinet/icmp6.h>
#include <netinet/ip_icmp.h>

#include "ethdev/station.h"

/* RFC 4443's codes that glibc has no name for. */
#define ICMP6_DST_UNREACH_POLICY 5
#define ICMP6_DST_UNREACH_REJECT 6

struct __attribute__((packed, may_alias)) icmp_header {
	uint8_t type;
	uint8_t code;
	uint16_t checksum;
	rte_be32_t detail;
};

static bool
answer_ping(struct station *station, const struct frame *frame)
{
	const struct lan *lan = station->lan;
	struct ip_packet ip = frame->ip;
	struct icmp_header *reply;
	struct rte_mbuf *packet;

	if (ip.length + wf_ip_header_size(lan) > lan->mtu || !wf_lan_is_host(lan, ip.from) ||
	    wf_ip_equal(ip.from, lan->ip) ||
	    !rte_is_valid_assigned_ether_addr(&frame->sender.address))
		return false;
	packet = wf_station_compose(station, ip.length);
	if (packet == NULL)
		return true;
	ip.to = ip.from;
	ip.from = lan->ip;
	ip.hop_limit = HOP_LIMIT;
	ip.traffic_class &= ~ECN_CONGESTED;
	reply = memcpy(rte_pktmbuf_mtod(packet, void *), frame->payload, ip.length);
	reply->type = lan->is_v6 ? ICMP6_ECHO_REPLY : ICMP_ECHOREPLY;
	reply->checksum = 0;
	reply->checksum = wf_icmp_checksum(lan, &ip, reply);

	wf_frame_add_ip(station, packet, frame->sender, ip);
	if (wf_neighbour_address(station, packet, frame->sender, true))
		wf_station_send(station, packet);
	else
		wf_neighbour_await(station, packet);
	return true;
}

static enum wharf_cause
cause_v4(const struct icmp_header *icmp)
{
	if (icmp->type != ICMP_DEST_UNREACH)
		return icmp->type == ICMP_TIME_EXCEEDED ? WHARF_CAUSE_UNREACHABLE :
							  WHARF_CAUSE_NONE;
	switch (icmp->code) {
	case ICMP_PORT_UNREACH:
		return WHARF_CAUSE_REFUSED;
	case ICMP_FRAG_NEEDED:
		return WHARF_CAUSE_MTU;
	case ICMP_NET_ANO:
	case ICMP_HOST_ANO:
	case ICMP_PKT_FILTERED:
		return WHARF_CAUSE_FORBIDDEN;
	default:
		return WHARF_CAUSE_UNREACHABLE;
	}
}

static enum wharf_cause
cause_v6(const struct icmp_header *icmp)
{
	if (icmp->type == ICMP6_PACKET_TOO_BIG)
		return WHARF_CAUSE_MTU;
	if (icmp->type != ICMP6_DST_UNREACH)
		return icmp->type == ICMP6_TIME_EXCEEDED ? WHARF_CAUSE_UNREACHABLE :
							   WHARF_CAUSE_NONE;
	switch (icmp->code) {
	case ICMP6_DST_UNREACH_NOPORT:
		return WHARF_CAUSE_REFUSED;
	case ICMP6_DST_UNREACH_ADMIN:
	case ICMP6_DST_UNREACH_POLICY:
	case ICMP6_DST_UNREACH_REJECT:
		return WHARF_CAUSE_FORBIDDEN;
	default:
		return WHARF_CAUSE_UNREACHABLE;
	}
}

/* An error quotes the headers of the packet that drew it: one that this host sent to another. */
static bool
read_error(struct station *station, const struct frame *frame, enum wharf_cause cause)
{
	const struct lan *lan = station->lan;
	const struct icmp_header *icmp = frame->payload;
	const struct rte_udp_hdr *udp = RTE_PTR_ADD(icmp + 1, wf_ip_header_size(lan));
	struct complaint complaint = {.cause = cause};
	struct ip_packet quoted;

	if (frame->ip.length < sizeof(*icmp) + wf_ip_overhead(lan) ||
	    !wf_ip_read(lan, icmp + 1, &quoted) || quoted.protocol != IPPROTO_UDP ||
	    !wf_ip_equal(quoted.from, lan->ip) || !wf_lan_is_host(lan, quoted.to) ||
	    wf_ip_equal(quoted.to, lan->ip) || udp->dst_port == 0)
		return false;
	complaint.to = wf_ip_address(quoted.to, rte_be_to_cpu_16(udp->dst_port));
	if (cause == WHARF_CAUSE_MTU) {
		uint32_t mtu =
			rte_be_to_cpu_32(icmp->detail) & (lan->is_v6 ? UINT32_MAX : UINT16_MAX);

		mtu = RTE_MAX(mtu, lan->is_v6 ? (uint32_t)RTE_IPV6_MIN_MTU : DRIVER_MTU_MIN);
		if (mtu >= lan->mtu || mtu >= (uint32_t)quoted.length + wf_ip_header_size(lan))
			return false;
		complaint.max_datagram = mtu - wf_ip_overhead(lan);
	}
	return wf_station_pass_complaint(station, udp->src_port, &complaint);
}

bool
wf_icmp_read(struct station *station, const struct frame *frame)
{
	const struct lan *lan = station->lan;
	const struct icmp_header *icmp = frame->payload;
	enum wharf_cause cause = lan->is_v6 ? cause_v6(icmp) : cause_v4(icmp);

	if (wf_ip_equal(frame->ip.to, lan->ip)) {
		if (icmp->type == (lan->is_v6 ? ICMP6_ECHO_REQUEST : ICMP_ECHO))
			return answer_ping(station, frame);
		if (cause != WHARF_CAUSE_NONE)
			return read_error(station, frame, cause);
	}
	return lan->is_v6 && wf_ndp_read(station, frame);
}
