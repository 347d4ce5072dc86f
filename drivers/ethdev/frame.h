/* The headers of a frame: reading them, and writing those of ARP and ICMP. */
#ifndef WHARF_ETHDEV_FRAME_H
#define WHARF_ETHDEV_FRAME_H

#include <rte_ethdev.h>
#include <rte_ip.h>
#include <rte_udp.h>

#include "base/address.h"
#include "ethdev/lan.h"

#define HOP_LIMIT 64

#define IPV6_VERSION (UINT32_C(6) << 28)

/* Several fields at once, however they are aligned. */
#define WORD_AT(base, offset, type)                                                                \
	(*(type *)memcpy(&(type){0}, (const char *)(base) + (offset), sizeof(type)))

/* A plain frame is an untagged UDP datagram over IPv4, which is worth a path of its own. */
struct __attribute__((packed, aligned(2), may_alias)) plain_headers {
	struct rte_ether_hdr ether;
	struct rte_ipv4_hdr ip;
	struct rte_udp_hdr udp;
};

/* What an IP header says, of either family. */
struct ip_packet {
	union inet from;
	union inet to;
	uint16_t length; /* Of what follows the header. */
	uint8_t protocol;
	uint8_t hop_limit;
	uint8_t traffic_class;
};

enum content {
	CONTENT_FOREIGN,
	CONTENT_ARP,
	CONTENT_ICMP,	   /* Whole, with a sound checksum, and to this host or a group. */
	CONTENT_DATAGRAM,  /* Whole, and to this host. */
	CONTENT_OVERSIZED, /* The same, but with no more than its UDP header for sure. */
	CONTENT_FRAGMENT,  /* To this host, as the next is. */
	CONTENT_BAD_CHECKSUM,
};

struct frame {
	union mac sender;
	struct ip_packet ip; /* For ARP, `length` alone. */
	const void *payload; /* After the Ethernet and IP headers. */
};

static inline union inet
wf_ip_of(const struct wharf_address *address)
{
	union inet ip;

	memcpy(&ip, address->ip, sizeof(ip));
	return ip;
}

static inline struct wharf_address
wf_ip_address(union inet ip, uint16_t port)
{
	struct wharf_address address = {.port = port};

	memcpy(address.ip, &ip, sizeof(ip));
	return address;
}

static inline union inet
wf_ip_from_v4(rte_be32_t v4)
{
	return (union inet){.quarters = {0, 0, RTE_BE32(0xffff), v4}};
}

static inline bool
wf_ip_equal(union inet a, union inet b)
{
	return a.halves[0] == b.halves[0] && a.halves[1] == b.halves[1];
}

static inline bool
wf_ip_is_none(union inet ip)
{
	return (ip.halves[0] | ip.halves[1]) == 0;
}

/* For a stamp. */
static inline uint32_t
wf_ip_fold(const struct lan *lan, union inet ip)
{
	return ip.quarters[3] ^ (lan->is_v6 ? ip.quarters[0] ^ ip.quarters[1] ^ ip.quarters[2] : 0);
}

static inline union mac
wf_mac_at(const void *bytes)
{
	union mac mac = {.word = 0};

	memcpy(&mac.address, bytes, sizeof(mac.address));
	return mac;
}

static inline uint16_t
wf_ip_header_size(const struct lan *lan)
{
	return lan->is_v6 ? sizeof(struct rte_ipv6_hdr) : sizeof(struct rte_ipv4_hdr);
}

static inline uint16_t
wf_ip_overhead(const struct lan *lan)
{
	return lan->is_v6 ? DRIVER_IPV6_OVERHEAD : DRIVER_IP_OVERHEAD;
}

static inline uint16_t
wf_ether_type(const struct lan *lan)
{
	return lan->is_v6 ? RTE_ETHER_TYPE_IPV6 : RTE_ETHER_TYPE_IPV4;
}

static inline bool
wf_lan_writes_tag(const struct lan *lan)
{
	return lan->vlan != 0 && !(lan->offloads & RTE_ETH_TX_OFFLOAD_VLAN_INSERT);
}

/* rte_pktmbuf_prepend(), for an mbuf that was allocated with room for its headers. */
static inline void *
wf_frame_prepend(struct rte_mbuf *packet, uint16_t size)
{
	packet->data_off -= size;
	packet->data_len += size;
	packet->pkt_len = packet->data_len;
	return rte_pktmbuf_mtod(packet, void *);
}

/* Folds a sum of 16-bit words. */
static inline uint16_t
wf_sum_fold(uint32_t sum)
{
	sum = (sum & UINT16_MAX) + (sum >> 16);
	return (uint16_t)(sum + (sum >> 16));
}

static inline bool
wf_ipv4_checksum_holds(const void *header)
{
	uint64_t sum = 0;

	/* rte_ipv4_cksum() adds 16 bits at a time, which shows in each packet's cost. */
	for (size_t at = 0; at < sizeof(struct rte_ipv4_hdr); at += sizeof(uint32_t))
		sum += WORD_AT(header, at, uint32_t);
	return sum % UINT16_MAX == 0;
}

static inline bool
wf_port_vouches_for(const struct rte_mbuf *packet)
{
	return (packet->ol_flags & (RTE_MBUF_F_RX_VLAN_STRIPPED | RTE_MBUF_F_RX_IP_CKSUM_MASK)) ==
		       RTE_MBUF_F_RX_IP_CKSUM_GOOD &&
	       (packet->ol_flags & RTE_MBUF_F_RX_L4_CKSUM_MASK) != RTE_MBUF_F_RX_L4_CKSUM_BAD;
}

/* The destination address and port, without the source port that lies between them. */
static inline uint64_t
wf_plain_target(const struct plain_headers *headers)
{
	return WORD_AT(headers, offsetof(struct plain_headers, ip.dst_addr), uint64_t) &
	       RTE_BE64(0xffffffff0000ffff);
}

static inline bool
wf_frame_is_plain(const struct plain_headers *headers)
{
	/* IPv4 with no options; then no fragment, and UDP. */
	return (WORD_AT(headers, offsetof(struct plain_headers, ether.ether_type), uint32_t) &
		RTE_BE32(0xffffff00)) == RTE_BE32(0x08004500) &&
	       (WORD_AT(headers, offsetof(struct plain_headers, ip.fragment_offset), uint32_t) &
		RTE_BE32(0xbfff00ff)) == RTE_BE32(IPPROTO_UDP);
}

/*
 * Trims and stamps a frame if it is plain, sound and for this station, which nearly all are.
 * Any other is left as it was, for wf_station_sort().
 */
static inline bool
wf_frame_take_plain(const struct station *station, struct rte_mbuf *packet)
{
	const struct plain_headers *headers = rte_pktmbuf_mtod(packet, struct plain_headers *);
	const void *ip = rte_pktmbuf_mtod_offset(packet, void *, sizeof(headers->ether));
	uint64_t findings =
		packet->ol_flags & (RTE_MBUF_F_RX_VLAN_STRIPPED | RTE_MBUF_F_RX_IP_CKSUM_MASK |
				    RTE_MBUF_F_RX_L4_CKSUM_BAD);
	uint32_t length;

	if (unlikely(packet->data_len < sizeof(*headers) || packet->nb_segs != 1))
		return false;
	length = rte_be_to_cpu_16(headers->udp.dgram_len) - (uint32_t)sizeof(headers->udp);
	if (unlikely(!wf_frame_is_plain(headers) ||
		     wf_plain_target(headers) != station->plain_target ||
		     length > packet->data_len - (uint32_t)sizeof(*headers) ||
		     rte_be_to_cpu_16(headers->ip.total_length) != length + DRIVER_IP_OVERHEAD))
		return false;
	if (unlikely(findings == 0 ? !wf_ipv4_checksum_holds(ip) : !wf_port_vouches_for(packet)))
		return false;
	packet->data_off += sizeof(*headers);
	packet->data_len = (uint16_t)length;
	packet->pkt_len = length;
	wf_stamp(packet, headers->ip.src_addr, headers->udp.src_port,
		 (headers->ip.type_of_service & ECN_CONGESTED) == ECN_CONGESTED);
	return true;
}

/* False unless it has no IPv4 options and is no IPv4 fragment. It checks no checksum. */
bool wf_ip_read(const struct lan *lan, const void *header, struct ip_packet *ip);
/* Leaves IPv4's checksum zero. */
void wf_ip_write(const struct lan *lan, void *header, const struct ip_packet *ip);
/* The part of a UDP or ICMPv6 checksum that covers the IP header. */
uint16_t wf_ip_pseudo_sum(const struct ip_packet *ip);
/* The checksum to put in an ICMP message that has none, or zero for one whose own is sound. */
uint16_t wf_icmp_checksum(const struct lan *lan, const struct ip_packet *ip, const void *message);

/* Returns the size of the Ethernet header, or 0 if the frame is not on this lan. */
uint16_t wf_frame_read_ether(const struct lan *lan, const struct rte_mbuf *packet, uint16_t *type);
enum content wf_frame_read(const struct lan *lan, const struct rte_mbuf *packet,
			   struct frame *frame);
/* Leaves a datagram's payload, with untagged headers before it for wf_route_back(). */
void wf_frame_trim(const struct lan *lan, struct rte_mbuf *packet, const struct frame *frame);

/* Puts the Ethernet header, with the lan's tag, before what is in an mbuf. */
void wf_frame_add_ether(const struct station *station, struct rte_mbuf *packet, union mac to,
			uint16_t type);
/* Likewise an IP header, with its checksum. Its length is the mbuf's. */
void wf_frame_add_ip(const struct station *station, struct rte_mbuf *packet, union mac to,
		     struct ip_packet ip);

#endif
