/* Routes, and putting their headers on datagrams. */
#include "ethdev/station.h"

struct __attribute__((may_alias)) lan_route {
	/* IP's and UDP's, for an empty datagram. */
	uint8_t headers[DRIVER_IPV6_OVERHEAD];
	union inet hop; /* This host, which has no shortcut, if there is no neighbour to go to. */
	const struct shortcut *shortcut;
	union mac came_from; /* Of a route back. */
	uint32_t ip_sum;     /* Of IPv4's header, without its length. */
	uint16_t pseudo_sum; /* Likewise. */
	bool local;
	bool stranger;
};

_Static_assert(sizeof(struct lan_route) <= offsetof(struct route, pipe),
	       "the core has room for it");

static void
write_ip(const struct lan *lan, struct lan_route *route, const struct ip_packet *ip)
{
	struct rte_ipv4_hdr *v4 = (struct rte_ipv4_hdr *)route->headers;

	wf_ip_write(lan, route->headers, ip);
	route->pseudo_sum = wf_ip_pseudo_sum(ip);
	if (!lan->is_v6) {
		v4->total_length = 0;
		route->ip_sum = rte_raw_cksum(v4, sizeof(*v4));
	}
}

void
wf_route_to(struct queue *queue, const struct wharf_address *to, struct route *route)
{
	struct station *station = wf_station_of(queue);
	const struct lan *lan = station->lan;
	struct lan_route *ours = (struct lan_route *)route;
	const struct rte_udp_hdr udp = {.src_port = rte_cpu_to_be_16(queue->address.port),
					.dst_port = rte_cpu_to_be_16(to->port)};
	struct ip_packet ip = {.from = lan->ip,
			       .to = wf_ip_of(to),
			       .protocol = IPPROTO_UDP,
			       .hop_limit = HOP_LIMIT};

	*ours = (struct lan_route){.local = wf_ip_equal(ip.to, lan->ip)};
	if (ours->local || !wf_lan_next_hop(lan, ip.to, &ours->hop))
		ours->hop = lan->ip;
	ours->shortcut = wf_neighbour_shortcut(&station->neighbours, ours->hop);
	/* Or the end of an IPv6 address would pass for an IPv4 one. */
	if (!wf_lan_is_host(lan, ip.to))
		ip.to = (union inet){0};
	write_ip(lan, ours, &ip);
	memcpy(ours->headers + wf_ip_header_size(lan), &udp, sizeof(udp));
}

void
wf_route_back(struct queue *queue, const struct rte_mbuf *packet, struct wharf_address *from,
	      struct route *route)
{
	const struct lan *lan = wf_station_of(queue)->lan;
	const struct rte_udp_hdr *udp = rte_pktmbuf_mtod(packet, const struct rte_udp_hdr *) - 1;
	const uint8_t *header = (const uint8_t *)udp - wf_ip_header_size(lan);
	const struct rte_ether_hdr *ether = (const struct rte_ether_hdr *)header - 1;
	struct lan_route *ours = (struct lan_route *)route;
	struct ip_packet ip;

	wf_ip_read(lan, header, &ip);
	*from = wf_ip_address(ip.from, rte_be_to_cpu_16(udp->src_port));
	wf_route_to(queue, from, route);
	ours->stranger = true;
	if (rte_is_valid_assigned_ether_addr(&ether->src_addr) && wf_lan_is_host(lan, ip.from))
		ours->came_from = wf_mac_at(&ether->src_addr);
}

struct wharf_address
wf_route_destination(struct queue *queue, const struct route *route)
{
	const struct lan *lan = wf_station_of(queue)->lan;
	const uint8_t *headers = ((const struct lan_route *)route)->headers;
	const struct rte_udp_hdr *udp = (const void *)(headers + wf_ip_header_size(lan));
	struct ip_packet ip;

	wf_ip_read(lan, headers, &ip);
	return wf_ip_address(ip.to, rte_be_to_cpu_16(udp->dst_port));
}

/* Only a channel's route is marked, so its peer is a stranger no longer. */
void
wf_route_mark(struct queue *queue, struct route *route, uint8_t dscp)
{
	const struct lan *lan = wf_station_of(queue)->lan;
	struct lan_route *ours = (struct lan_route *)route;
	struct ip_packet ip;

	wf_ip_read(lan, ours->headers, &ip);
	ip.length = 0;
	ip.traffic_class = (uint8_t)(dscp << ECN_BITS | ECN_CAPABLE);
	write_ip(lan, ours, &ip);
	ours->stranger = false;
}

/* Fills in the MAC addresses of a frame that is otherwise whole, when there is no shortcut. */
static __rte_noinline void
look_up(struct station *station, struct rte_mbuf *packet, const struct lan_route *route)
{
	if (route->local)
		memset(rte_pktmbuf_mtod(packet, void *), 0, RTE_ETHER_ADDR_LEN);
	if (route->local ||
	    !wf_neighbour_address(station, packet, route->came_from, route->stranger))
		station->detours++;
}

static inline uint16_t
ipv4_checksum(const struct lan_route *route, rte_be16_t total_length)
{
	uint32_t sum = route->ip_sum + total_length;

	return (uint16_t) ~(sum + (sum >> 16));
}

/* No UDP checksum: the packet's own is stronger. */
void
wf_route_address_plain(struct queue *queue, struct rte_mbuf *packet, const struct route *route)
{
	const struct lan_route *ours = (const struct lan_route *)route;
	const struct shortcut *shortcut = ours->shortcut;
	uint16_t udp_length = packet->data_len + sizeof(struct rte_udp_hdr);
	rte_be16_t ip_length = rte_cpu_to_be_16(udp_length + sizeof(struct rte_ipv4_hdr));
	struct plain_headers *headers = wf_frame_prepend(packet, sizeof(*headers));

	/* With the shortcut's padding, which makes it one move, and is overwritten. */
	memcpy(headers, (const char *)shortcut + offsetof(struct shortcut, ether),
	       sizeof(*shortcut) - offsetof(struct shortcut, ether));
	memcpy((char *)headers + sizeof(headers->ether), ours->headers, DRIVER_IP_OVERHEAD);
	headers->ip.total_length = ip_length;
	headers->ip.hdr_checksum = ipv4_checksum(ours, ip_length);
	headers->udp.dgram_len = rte_cpu_to_be_16(udp_length);
	if (unlikely(shortcut->hop.halves[1] != ours->hop.halves[1])) {
		headers->ether.ether_type = RTE_BE16(RTE_ETHER_TYPE_IPV4);
		look_up(wf_station_of(queue), packet, ours);
	}
}

static void
finish_udp(const struct lan *lan, struct rte_mbuf *packet, const struct lan_route *route,
	   struct rte_udp_hdr *udp, uint16_t length)
{
	uint32_t sum;

	udp->dgram_len = rte_cpu_to_be_16(length);
	sum = (uint32_t)route->pseudo_sum + udp->dgram_len;
	if (lan->offloads & RTE_ETH_TX_OFFLOAD_UDP_CKSUM) {
		packet->ol_flags |= RTE_MBUF_F_TX_UDP_CKSUM |
				    (lan->is_v6 ? RTE_MBUF_F_TX_IPV6 : RTE_MBUF_F_TX_IPV4);
		udp->dgram_cksum = wf_sum_fold(sum);
	} else if (lan->is_v6 && !route->local) {
		uint16_t checksum = (uint16_t)~wf_sum_fold(sum + rte_raw_cksum(udp, length));

		udp->dgram_cksum = checksum != 0 ? checksum : UINT16_MAX;
	}
}

static void
finish_ipv4(const struct lan *lan, struct rte_mbuf *packet, const struct lan_route *route,
	    struct rte_ipv4_hdr *ip)
{
	ip->total_length = rte_cpu_to_be_16(packet->data_len);
	if (lan->offloads & RTE_ETH_TX_OFFLOAD_IPV4_CKSUM)
		packet->ol_flags |= RTE_MBUF_F_TX_IPV4 | RTE_MBUF_F_TX_IP_CKSUM;
	else
		ip->hdr_checksum = ipv4_checksum(route, ip->total_length);
}

void
wf_route_address(struct queue *queue, struct rte_mbuf *packet, const struct route *route)
{
	struct station *station = wf_station_of(queue);
	const struct lan *lan = station->lan;
	const struct lan_route *ours = (const struct lan_route *)route;
	struct rte_udp_hdr *udp = rte_pktmbuf_mtod(packet, struct rte_udp_hdr *) - 1;
	uint16_t udp_length = packet->data_len + sizeof(*udp);
	void *ip = wf_frame_prepend(packet, wf_ip_overhead(lan));

	if (lan->is_v6) {
		memcpy(ip, ours->headers, DRIVER_IPV6_OVERHEAD);
		((struct rte_ipv6_hdr *)ip)->payload_len = rte_cpu_to_be_16(udp_length);
	} else {
		memcpy(ip, ours->headers, DRIVER_IP_OVERHEAD);
		finish_ipv4(lan, packet, ours, ip);
	}
	finish_udp(lan, packet, ours, udp, udp_length);
	packet->tx_offload = rte_mbuf_tx_offload(station->header_size - wf_ip_overhead(lan),
						 wf_ip_header_size(lan), sizeof(*udp), 0, 0, 0, 0);
	wf_frame_add_ether(station, packet, wf_mac_at(&ours->shortcut->ether.dst_addr),
			   wf_ether_type(lan));
	if (unlikely(!wf_ip_equal(ours->shortcut->hop, ours->hop)))
		look_up(station, packet, ours);
}
