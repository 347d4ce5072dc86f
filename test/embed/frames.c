#include "frames.h"

#include <arpa/inet.h>
#include <netinet/icmp6.h>
#include <netinet/ip_icmp.h>

#include <rte_arp.h>
#include <rte_ip.h>
#include <rte_udp.h>

static const struct rte_ether_addr sender = {{0x02, 0, 0, 0, 0, 0x22}};

static bool
is_v6(const char *address)
{
	return strchr(address, ':') != NULL;
}

static void
append(struct rte_mbuf *packet, const void *bytes, uint16_t length)
{
	memcpy(rte_pktmbuf_append(packet, length), bytes, length);
}

static struct rte_mbuf *
allocate(void)
{
	struct rte_mbuf *packet = rte_pktmbuf_alloc(host_pool);

	CHECK(packet != NULL, "the pool is empty");
	return packet;
}

static struct rte_mbuf *
frame_ether(uint16_t type)
{
	const struct rte_ether_hdr ether = {
		{{0xff, 0xff, 0xff, 0xff, 0xff, 0xff}}, sender, rte_cpu_to_be_16(type)};
	struct rte_mbuf *packet = allocate();

	append(packet, &ether, sizeof(ether));
	return packet;
}

/* Returns its size. */
static uint16_t
write_ip(void *header, const char *from, const char *to, uint8_t protocol, uint16_t length)
{
	struct rte_ipv6_hdr v6 = {.vtc_flow = RTE_BE32(6u << 28),
				  .payload_len = rte_cpu_to_be_16(length),
				  .proto = protocol,
				  .hop_limits = 255};
	struct rte_ipv4_hdr v4 = {.version_ihl = RTE_IPV4_VHL_DEF,
				  .total_length = rte_cpu_to_be_16(sizeof(v4) + length),
				  .time_to_live = 64,
				  .next_proto_id = protocol};

	if (is_v6(to)) {
		inet_pton(AF_INET6, from, &v6.src_addr);
		inet_pton(AF_INET6, to, &v6.dst_addr);
		memcpy(header, &v6, sizeof(v6));
		return sizeof(v6);
	}
	v4.src_addr = inet_addr(from);
	v4.dst_addr = inet_addr(to);
	v4.hdr_checksum = rte_ipv4_cksum(&v4);
	memcpy(header, &v4, sizeof(v4));
	return sizeof(v4);
}

static const char *
client_like(const char *address)
{
	return is_v6(address) ? CLIENT_IPV6 : CLIENT_IP;
}

struct rte_mbuf *
frame_ip(const char *to, uint8_t protocol, const void *payload, uint16_t length)
{
	struct rte_mbuf *packet =
		frame_ether(is_v6(to) ? RTE_ETHER_TYPE_IPV6 : RTE_ETHER_TYPE_IPV4);
	struct rte_ipv6_hdr header;

	append(packet, &header, write_ip(&header, client_like(to), to, protocol, length));
	append(packet, payload, length);
	return packet;
}

struct rte_mbuf *
frame_udp(const char *to, uint16_t port)
{
	const struct {
		struct rte_udp_hdr udp;
		char text[120];
	} datagram = {{RTE_BE16(9), rte_cpu_to_be_16(port), RTE_BE16(sizeof(datagram)), 1}, "text"};

	return frame_ip(to, IPPROTO_UDP, &datagram, sizeof(datagram));
}

static struct rte_mbuf *
frame_icmp(const char *to, struct icmp6_hdr *message, uint16_t length)
{
	struct rte_ipv6_hdr header;

	if (!is_v6(to)) {
		message->icmp6_cksum = ~rte_raw_cksum(message, length);
		return frame_ip(to, IPPROTO_ICMP, message, length);
	}
	write_ip(&header, CLIENT_IPV6, to, IPPROTO_ICMPV6, length);
	message->icmp6_cksum = rte_ipv6_udptcp_cksum(&header, message);
	return frame_ip(to, IPPROTO_ICMPV6, message, length);
}

struct rte_mbuf *
frame_ping(const char *to)
{
	struct icmp6_hdr ping = {.icmp6_type = is_v6(to) ? ICMP6_ECHO_REQUEST : ICMP_ECHO};

	return frame_icmp(to, &ping, sizeof(ping));
}

struct rte_mbuf *
frame_question(const char *about)
{
	struct nd_neighbor_solicit solicitation = {.nd_ns_type = ND_NEIGHBOR_SOLICIT};
	struct rte_arp_hdr arp = {
		RTE_BE16(RTE_ARP_HRD_ETHER),  RTE_BE16(RTE_ETHER_TYPE_IPV4),
		RTE_ETHER_ADDR_LEN,	      sizeof(uint32_t),
		RTE_BE16(RTE_ARP_OP_REQUEST), {.arp_sha = sender, .arp_sip = inet_addr(CLIENT_IP)}};
	struct rte_mbuf *packet;

	if (inet_pton(AF_INET6, about, &solicitation.nd_ns_target) == 1)
		return frame_icmp("ff02::1:ff00:1", &solicitation.nd_ns_hdr, sizeof(solicitation));
	arp.arp_data.arp_tip = inet_addr(about);
	packet = frame_ether(RTE_ETHER_TYPE_ARP);
	append(packet, &arp, sizeof(arp));
	return packet;
}

struct rte_mbuf *
frame_refusal(const char *to, uint16_t port)
{
	const struct rte_udp_hdr udp = {rte_cpu_to_be_16(port), RTE_BE16(WHARF_DEFAULT_PORT),
					RTE_BE16(sizeof(udp)), 0};
	struct {
		struct icmp6_hdr header;
		uint8_t quote[sizeof(struct rte_ipv6_hdr) + sizeof(udp)];
	} error = {.header = {is_v6(to) ? ICMP6_DST_UNREACH : ICMP_DEST_UNREACH,
			      is_v6(to) ? ICMP6_DST_UNREACH_NOPORT : ICMP_PORT_UNREACH,
			      0,
			      {{0}}}};
	uint16_t size = write_ip(error.quote, to, client_like(to), IPPROTO_UDP, sizeof(udp));

	memcpy(error.quote + size, &udp, sizeof(udp));
	return frame_icmp(to, &error.header, sizeof(error.header) + size + sizeof(udp));
}

struct rte_mbuf *
frame_tagged(struct rte_mbuf *packet, uint16_t vlan)
{
	packet->vlan_tci = vlan;
	CHECK(rte_vlan_insert(&packet) == 0, "no room for a tag");
	return packet;
}

struct rte_mbuf *
frame_chained(struct rte_mbuf *packet, uint16_t first)
{
	struct rte_mbuf *head = allocate();

	first = RTE_MIN(first, packet->data_len);
	append(head, rte_pktmbuf_mtod(packet, void *), first);
	rte_pktmbuf_adj(packet, first);
	CHECK(rte_pktmbuf_chain(head, packet) == 0, "too many segments");
	return head;
}

bool
frame_is_taken(struct rte_mbuf *packet)
{
	static uint8_t buffer[RTE_MBUF_DEFAULT_BUF_SIZE];
	struct rte_mbuf *fed = packet;
	struct rte_mbuf before;

	memcpy(&before, packet, sizeof(before));
	memcpy(buffer, packet->buf_addr, packet->buf_len);
	if (wharf_hosted_feed(server_host->queues[0], &fed, 1) == 0)
		return true;
	CHECK(fed == packet, "another mbuf came back");
	SAME(packet, &before, sizeof(before));
	SAME(packet->buf_addr, buffer, packet->buf_len);
	rte_pktmbuf_free(packet);
	return false;
}

unsigned int
frames_sent_by_server(void)
{
	struct rte_mbuf *packet;
	unsigned int count = 0;

	while (OK(poll_only(server->loop)) > 0)
		continue;
	for (; wharf_hosted_drain(server_host->queues[0], &packet, 1) == 1; count++)
		rte_pktmbuf_free(packet);
	return count;
}
