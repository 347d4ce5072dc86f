#include "ethdev/frame.h"

#include <netinet/icmp6.h>

#define VLAN_ID_MASK 0x0fff
/* The one size of hop-by-hop header that is read: multicast queries have it. */
#define HOP_BY_HOP_SIZE 8

bool
wf_ip_read(const struct lan *lan, const void *header, struct ip_packet *ip)
{
	const struct rte_ipv4_hdr *v4 = header;
	const struct rte_ipv6_hdr *v6 = header;

	if (lan->is_v6) {
		uint32_t first = rte_be_to_cpu_32(v6->vtc_flow);

		memcpy(&ip->from, &v6->src_addr, sizeof(ip->from));
		memcpy(&ip->to, &v6->dst_addr, sizeof(ip->to));
		ip->length = rte_be_to_cpu_16(v6->payload_len);
		ip->protocol = v6->proto;
		ip->hop_limit = v6->hop_limits;
		ip->traffic_class = (uint8_t)(first >> RTE_IPV6_HDR_TC_SHIFT);
		return first >> 28 == IPV6_VERSION >> 28;
	}
	*ip = (struct ip_packet){.from = wf_ip_from_v4(v4->src_addr),
				 .to = wf_ip_from_v4(v4->dst_addr),
				 .length = rte_be_to_cpu_16(v4->total_length) - sizeof(*v4),
				 .protocol = v4->next_proto_id,
				 .hop_limit = v4->time_to_live,
				 .traffic_class = v4->type_of_service};
	return v4->version_ihl == RTE_IPV4_VHL_DEF &&
	       rte_be_to_cpu_16(v4->total_length) >= sizeof(*v4) &&
	       (v4->fragment_offset & ~RTE_BE16(RTE_IPV4_HDR_DF_FLAG)) == 0;
}

void
wf_ip_write(const struct lan *lan, void *header, const struct ip_packet *ip)
{
	struct rte_ipv4_hdr *v4 = header;
	struct rte_ipv6_hdr *v6 = header;

	if (lan->is_v6) {
		v6->vtc_flow = rte_cpu_to_be_32(IPV6_VERSION | (uint32_t)ip->traffic_class
								       << RTE_IPV6_HDR_TC_SHIFT);
		v6->payload_len = rte_cpu_to_be_16(ip->length);
		v6->proto = ip->protocol;
		v6->hop_limits = ip->hop_limit;
		memcpy(&v6->src_addr, &ip->from, sizeof(ip->from));
		memcpy(&v6->dst_addr, &ip->to, sizeof(ip->to));
		return;
	}
	*v4 = (struct rte_ipv4_hdr){.version_ihl = RTE_IPV4_VHL_DEF,
				    .type_of_service = ip->traffic_class,
				    .total_length = rte_cpu_to_be_16(ip->length + sizeof(*v4)),
				    .fragment_offset = RTE_BE16(RTE_IPV4_HDR_DF_FLAG),
				    .time_to_live = ip->hop_limit,
				    .next_proto_id = ip->protocol,
				    .src_addr = ip->from.quarters[3],
				    .dst_addr = ip->to.quarters[3]};
}

/* IPv4's addresses need no case of their own: their prefix, ::ffff, adds up to nothing. */
uint16_t
wf_ip_pseudo_sum(const struct ip_packet *ip)
{
	return wf_sum_fold((uint32_t)rte_raw_cksum(&ip->from, sizeof(ip->from)) +
			   rte_raw_cksum(&ip->to, sizeof(ip->to)) + rte_cpu_to_be_16(ip->length) +
			   rte_cpu_to_be_16(ip->protocol));
}

uint16_t
wf_icmp_checksum(const struct lan *lan, const struct ip_packet *ip, const void *message)
{
	uint32_t sum = lan->is_v6 ? wf_ip_pseudo_sum(ip) : 0;

	return (uint16_t)~wf_sum_fold(sum + rte_raw_cksum(message, ip->length));
}

uint16_t
wf_frame_read_ether(const struct lan *lan, const struct rte_mbuf *packet, uint16_t *type)
{
	const struct rte_ether_hdr *ether = rte_pktmbuf_mtod(packet, const struct rte_ether_hdr *);
	const struct rte_vlan_hdr *tag = (const void *)(ether + 1);
	uint16_t size = sizeof(*ether);
	uint16_t vlan = 0;

	if (packet->data_len < sizeof(*ether) + sizeof(*tag))
		return 0;
	*type = rte_be_to_cpu_16(ether->ether_type);
	if (packet->ol_flags & RTE_MBUF_F_RX_VLAN_STRIPPED) {
		vlan = packet->vlan_tci;
	} else if (*type == RTE_ETHER_TYPE_VLAN) {
		vlan = rte_be_to_cpu_16(tag->vlan_tci);
		*type = rte_be_to_cpu_16(tag->eth_proto);
		size += sizeof(*tag);
	}
	return (vlan & VLAN_ID_MASK) == lan->vlan ? size : 0;
}

static bool
ip_checksum_holds(const struct rte_mbuf *packet, const void *header)
{
	uint64_t finding = packet->ol_flags & RTE_MBUF_F_RX_IP_CKSUM_MASK;

	if (finding == RTE_MBUF_F_RX_IP_CKSUM_UNKNOWN)
		return wf_ipv4_checksum_holds(header);
	return finding != RTE_MBUF_F_RX_IP_CKSUM_BAD;
}

/*
 * UDP's checksum is not worked out here. The packet's own is stronger, and a kernel that sends
 * over veth leaves this one unfinished. Some NICs call it bad when there is none.
 */
static enum content
read_udp(const struct lan *lan, const struct rte_mbuf *packet, const struct frame *frame,
	 uint16_t left)
{
	const struct rte_udp_hdr *udp = frame->payload;
	bool bad = (packet->ol_flags & RTE_MBUF_F_RX_L4_CKSUM_MASK) == RTE_MBUF_F_RX_L4_CKSUM_BAD;

	if (left < sizeof(*udp) || frame->ip.length < sizeof(*udp) ||
	    rte_be_to_cpu_16(udp->dgram_len) != frame->ip.length ||
	    !wf_ip_equal(frame->ip.to, lan->ip) || !wf_lan_is_host(lan, frame->ip.from))
		return CONTENT_FOREIGN;
	if (frame->ip.length > left || packet->nb_segs != 1)
		return frame->ip.length + wf_ip_header_size(lan) > lan->mtu ? CONTENT_OVERSIZED :
									      CONTENT_FOREIGN;
	return (udp->dgram_cksum == 0 ? lan->is_v6 : bad) ? CONTENT_BAD_CHECKSUM : CONTENT_DATAGRAM;
}

static enum content
read_icmp(const struct lan *lan, struct frame *frame, uint16_t left)
{
	struct ip_packet *ip = &frame->ip;
	const uint8_t *options = frame->payload;
	bool to_group = lan->is_v6 && ip->to.bytes[0] == 0xff;

	if (ip->length > left || !(to_group || wf_ip_equal(ip->to, lan->ip)))
		return CONTENT_FOREIGN;
	if (to_group && ip->protocol == IPPROTO_HOPOPTS && ip->length >= HOP_BY_HOP_SIZE &&
	    options[1] == 0) {
		ip->protocol = options[0];
		ip->length -= HOP_BY_HOP_SIZE;
		frame->payload = options + HOP_BY_HOP_SIZE;
	}
	if (ip->protocol != (lan->is_v6 ? IPPROTO_ICMPV6 : IPPROTO_ICMP) ||
	    ip->length < sizeof(struct icmp6_hdr) || wf_icmp_checksum(lan, ip, frame->payload) != 0)
		return CONTENT_FOREIGN;
	return CONTENT_ICMP;
}

/* Of an IP packet that cannot be read. */
static enum content
find_fault(const struct lan *lan, const struct rte_mbuf *packet, const struct rte_ipv4_hdr *v4,
	   const struct ip_packet *ip)
{
	if (!wf_ip_equal(ip->to, lan->ip))
		return CONTENT_FOREIGN;
	if (lan->is_v6)
		return ip->protocol == IPPROTO_FRAGMENT ? CONTENT_FRAGMENT : CONTENT_FOREIGN;
	if (v4->version_ihl != RTE_IPV4_VHL_DEF)
		return CONTENT_FOREIGN;
	if (!ip_checksum_holds(packet, v4))
		return CONTENT_BAD_CHECKSUM;
	return v4->fragment_offset & RTE_BE16(RTE_IPV4_HDR_MF_FLAG | RTE_IPV4_HDR_OFFSET_MASK) ?
		       CONTENT_FRAGMENT :
		       CONTENT_FOREIGN;
}

enum content
wf_frame_read(const struct lan *lan, const struct rte_mbuf *packet, struct frame *frame)
{
	uint16_t type = 0;
	uint16_t ether_size = wf_frame_read_ether(lan, packet, &type);
	const uint8_t *header = rte_pktmbuf_mtod_offset(packet, const uint8_t *, ether_size);
	uint16_t left = packet->data_len - ether_size;

	if (ether_size == 0)
		return CONTENT_FOREIGN;
	frame->sender = wf_mac_at(rte_pktmbuf_mtod_offset(packet, void *, RTE_ETHER_ADDR_LEN));
	if (type == RTE_ETHER_TYPE_ARP && !lan->is_v6) {
		frame->payload = header;
		frame->ip.length = left;
		return CONTENT_ARP;
	}
	if (type != wf_ether_type(lan) || left < wf_ip_header_size(lan))
		return CONTENT_FOREIGN;
	if (!wf_ip_read(lan, header, &frame->ip) ||
	    (lan->is_v6 ? frame->ip.protocol == IPPROTO_FRAGMENT :
			  !ip_checksum_holds(packet, header)))
		return find_fault(lan, packet, (const void *)header, &frame->ip);
	frame->payload = header + wf_ip_header_size(lan);
	left -= wf_ip_header_size(lan);
	return frame->ip.protocol == IPPROTO_UDP ? read_udp(lan, packet, frame, left) :
						   read_icmp(lan, frame, left);
}

void
wf_frame_trim(const struct lan *lan, struct rte_mbuf *packet, const struct frame *frame)
{
	const struct rte_udp_hdr *udp = frame->payload;
	uint16_t before = (const char *)(udp + 1) - rte_pktmbuf_mtod(packet, const char *);
	struct rte_ether_hdr *untagged;

	packet->data_off += before;
	packet->data_len = frame->ip.length - sizeof(*udp);
	packet->pkt_len = packet->data_len;
	untagged = rte_pktmbuf_mtod_offset(packet, struct rte_ether_hdr *,
					   -(int)(sizeof(*untagged) + wf_ip_overhead(lan)));
	untagged->src_addr = frame->sender.address;
	wf_stamp(packet, wf_ip_fold(lan, frame->ip.from), udp->src_port,
		 (frame->ip.traffic_class & ECN_CONGESTED) == ECN_CONGESTED);
}

void
wf_frame_add_ether(const struct station *station, struct rte_mbuf *packet, union mac to,
		   uint16_t type)
{
	const struct lan *lan = station->lan;
	struct rte_ether_hdr *ether;

	if (wf_lan_writes_tag(lan)) {
		struct rte_vlan_hdr *tag = wf_frame_prepend(packet, sizeof(*tag));

		tag->vlan_tci = rte_cpu_to_be_16(lan->vlan);
		tag->eth_proto = rte_cpu_to_be_16(type);
		type = RTE_ETHER_TYPE_VLAN;
	} else if (lan->vlan != 0) {
		packet->ol_flags |= RTE_MBUF_F_TX_VLAN;
		packet->vlan_tci = lan->vlan;
	}
	ether = wf_frame_prepend(packet, sizeof(*ether));
	ether->dst_addr = to.address;
	ether->src_addr = station->mac.address;
	ether->ether_type = rte_cpu_to_be_16(type);
}

void
wf_frame_add_ip(const struct station *station, struct rte_mbuf *packet, union mac to,
		struct ip_packet ip)
{
	const struct lan *lan = station->lan;
	struct rte_ipv4_hdr *header;

	ip.length = packet->data_len;
	header = wf_frame_prepend(packet, wf_ip_header_size(lan));
	wf_ip_write(lan, header, &ip);
	if (!lan->is_v6)
		header->hdr_checksum = rte_ipv4_cksum(header);
	wf_frame_add_ether(station, packet, to, wf_ether_type(lan));
}
