/* ARP: RFC 826, with RFC 5227's probes and announcements. */
#include <rte_arp.h>

#include "ethdev/station.h"

/* Not every port pads a frame to Ethernet's least. */
#define PADDED_SIZE (RTE_ETHER_MIN_LEN - RTE_ETHER_CRC_LEN - RTE_ETHER_HDR_LEN)

static const union mac everyone = {.address = {{0xff, 0xff, 0xff, 0xff, 0xff, 0xff}}};

static void
send_arp(struct station *station, uint16_t operation, rte_be32_t ip, union mac mac)
{
	struct rte_mbuf *packet = wf_station_compose(station, PADDED_SIZE);
	struct rte_arp_hdr *arp;

	if (packet == NULL)
		return;
	arp = memset(rte_pktmbuf_mtod(packet, void *), 0, PADDED_SIZE);
	arp->arp_hardware = RTE_BE16(RTE_ARP_HRD_ETHER);
	arp->arp_protocol = RTE_BE16(RTE_ETHER_TYPE_IPV4);
	arp->arp_hlen = RTE_ETHER_ADDR_LEN;
	arp->arp_plen = sizeof(ip);
	arp->arp_opcode = rte_cpu_to_be_16(operation);
	arp->arp_data.arp_sha = station->mac.address;
	arp->arp_data.arp_sip = station->lan->ip.quarters[3];
	arp->arp_data.arp_tha = mac.address;
	arp->arp_data.arp_tip = ip;
	wf_frame_add_ether(station, packet, mac.word != 0 ? mac : everyone, RTE_ETHER_TYPE_ARP);
	wf_station_send(station, packet);
}

void
wf_arp_ask(struct station *station, union inet ip, union mac mac)
{
	send_arp(station, RTE_ARP_OP_REQUEST, ip.quarters[3], mac);
}

void
wf_arp_announce(struct station *station)
{
	wf_arp_ask(station, station->lan->ip, (union mac){.word = 0});
}

bool
wf_arp_read(struct station *station, const struct frame *frame)
{
	const struct rte_arp_hdr *arp = frame->payload;
	rte_be32_t own = station->lan->ip.quarters[3];
	struct sighting sighting;
	bool request;

	if (frame->ip.length < sizeof(*arp) || arp->arp_hardware != RTE_BE16(RTE_ARP_HRD_ETHER) ||
	    arp->arp_protocol != RTE_BE16(RTE_ETHER_TYPE_IPV4) ||
	    arp->arp_hlen != RTE_ETHER_ADDR_LEN || arp->arp_plen != sizeof(own) ||
	    !rte_is_valid_assigned_ether_addr(&arp->arp_data.arp_sha))
		return false;
	request = arp->arp_opcode == RTE_BE16(RTE_ARP_OP_REQUEST);
	if (!request && arp->arp_opcode != RTE_BE16(RTE_ARP_OP_REPLY))
		return false;
	/* Some ports show a host its own frames. To answer another's claim would start a duel. */
	if (arp->arp_data.arp_sip == own)
		return wf_mac_at(&arp->arp_data.arp_sha).word == station->mac.word;
	if (arp->arp_data.arp_tip != own && arp->arp_data.arp_tip != arp->arp_data.arp_sip)
		return false;

	sighting = (struct sighting){.ip = wf_ip_from_v4(arp->arp_data.arp_sip),
				     .mac = wf_mac_at(&arp->arp_data.arp_sha),
				     .calling = request && arp->arp_data.arp_tip == own};
	if (sighting.calling && !station->lan->shared)
		send_arp(station, RTE_ARP_OP_REPLY, arp->arp_data.arp_sip, sighting.mac);
	wf_station_share(station, &sighting);
	return true;
}
