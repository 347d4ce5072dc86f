/* The program's side of a hosted port: which of its frames are Wharf's, and for which loop. */
#include <netinet/icmp6.h>
#include <netinet/ip_icmp.h>

#include <rte_arp.h>

#include "base/error.h"
#include "base/sized.h"
#include "ethdev/frame.h"
#include "ethdev/hosted.h"

/* Enough to decide on. The most is an ICMPv6 error's, tagged, up to the UDP header it quotes. */
#define HEAD_SIZE 114

/* What a copy keeps of the port's findings. */
#define FINDINGS                                                                                   \
	(RTE_MBUF_F_RX_VLAN_STRIPPED | RTE_MBUF_F_RX_IP_CKSUM_MASK | RTE_MBUF_F_RX_L4_CKSUM_MASK)

struct claim {
	struct guest *guest; /* NULL if no loop wants the frame. */
	bool whole;	     /* Otherwise it gets a copy, and the program keeps the frame. */
};

static const struct claim unclaimed;

static inline struct claim
claim_by_port(const struct hosted *hosted, rte_be16_t udp_port)
{
	struct station *station = wf_station_at(&hosted->lan, udp_port);

	return station == NULL ? unclaimed : (struct claim){wf_guest_of(&station->queue), true};
}

/* Any loop will do, since it tells the others. `ours` is for what no other address has use for. */
static struct claim
claim_for_lan(const struct wharf_hosted_queue *queue, bool ours)
{
	const struct hosted *hosted = queue->hosted;
	struct guest *guest = atomic_load_explicit(&queue->guest, memory_order_relaxed);

	for (uint16_t i = 0; guest == NULL && i < hosted->lan.station_count; i++) {
		if (!wf_station_is_vacant(&hosted->guests[i].station))
			guest = &hosted->guests[i];
	}
	return (struct claim){guest, ours && !hosted->lan.shared};
}

static struct claim
claim_arp(const struct wharf_hosted_queue *queue, const struct rte_arp_hdr *arp, uint16_t left)
{
	rte_be32_t own = queue->hosted->lan.ip.quarters[3];

	if (left < sizeof(*arp) || arp->arp_data.arp_sip == own)
		return unclaimed;
	if (arp->arp_data.arp_tip != own && arp->arp_data.arp_tip != arp->arp_data.arp_sip)
		return unclaimed;
	return claim_for_lan(queue, arp->arp_data.arp_tip == own);
}

/* An error belongs to whoever sent the packet that it quotes. */
static struct claim
claim_error(const struct hosted *hosted, const uint8_t *quote, uint16_t left)
{
	const struct lan *lan = &hosted->lan;
	const struct rte_udp_hdr *udp = (const void *)(quote + wf_ip_header_size(lan));
	struct ip_packet quoted;

	if (left < wf_ip_overhead(lan) || !wf_ip_read(lan, quote, &quoted) ||
	    quoted.protocol != IPPROTO_UDP || !wf_ip_equal(quoted.from, lan->ip))
		return unclaimed;
	return claim_by_port(hosted, udp->src_port);
}

static struct claim
claim_icmp(const struct wharf_hosted_queue *queue, const struct ip_packet *ip,
	   const uint8_t *message, uint16_t left)
{
	const struct lan *lan = &queue->hosted->lan;
	const uint8_t *body = message + sizeof(struct icmp6_hdr);
	bool direct = wf_ip_equal(ip->to, lan->ip);
	uint8_t type;

	if (left < sizeof(struct icmp6_hdr) || !(direct || (lan->is_v6 && ip->to.bytes[0] == 0xff)))
		return unclaimed;
	left -= sizeof(struct icmp6_hdr);
	type = message[0];
	/* Multicast queries come behind this header. */
	if (ip->protocol == IPPROTO_HOPOPTS)
		return direct || lan->shared || left == 0 || *body != MLD_LISTENER_QUERY ?
			       unclaimed :
			       claim_for_lan(queue, false);
	if (lan->is_v6 && type == ND_NEIGHBOR_ADVERT)
		return claim_for_lan(queue, direct);
	if (lan->is_v6 && type == ND_NEIGHBOR_SOLICIT)
		return left < sizeof(lan->ip) || memcmp(body, &lan->ip, sizeof(lan->ip)) != 0 ?
			       unclaimed :
			       claim_for_lan(queue, true);
	if (!direct)
		return unclaimed;
	if (type == (lan->is_v6 ? ICMP6_ECHO_REQUEST : ICMP_ECHO))
		return lan->shared ? unclaimed : claim_for_lan(queue, true);
	if (lan->is_v6 ? !(type & ICMP6_INFOMSG_MASK) :
			 type == ICMP_DEST_UNREACH || type == ICMP_TIME_EXCEEDED)
		return claim_error(queue->hosted, body, left);
	return unclaimed;
}

/* It goes by addresses alone. Whether a frame is sound is for its loop to say, and to count. */
static __rte_noinline struct claim
claim_by_head(const struct wharf_hosted_queue *queue, const struct rte_mbuf *head)
{
	const struct lan *lan = &queue->hosted->lan;
	uint16_t type = 0;
	uint16_t ether_size = wf_frame_read_ether(lan, head, &type);
	const uint8_t *at = rte_pktmbuf_mtod_offset(head, const uint8_t *, ether_size);
	uint16_t left = head->data_len - ether_size;
	struct ip_packet ip;

	if (ether_size == 0 || (head->ol_flags & RTE_MBUF_F_RX_QINQ_STRIPPED))
		return unclaimed;
	if (type == RTE_ETHER_TYPE_ARP && !lan->is_v6)
		return claim_arp(queue, (const void *)at, left);
	if (type != wf_ether_type(lan) || left < wf_ip_overhead(lan) || !wf_ip_read(lan, at, &ip))
		return unclaimed;
	at += wf_ip_header_size(lan);
	left -= wf_ip_header_size(lan);
	if (ip.protocol == IPPROTO_UDP && wf_ip_equal(ip.to, lan->ip))
		return claim_by_port(queue->hosted, ((const struct rte_udp_hdr *)at)->dst_port);
	if (lan->is_v6 ? ip.protocol == IPPROTO_ICMPV6 || ip.protocol == IPPROTO_HOPOPTS :
			 ip.protocol == IPPROTO_ICMP)
		return claim_icmp(queue, &ip, at, left);
	return unclaimed;
}

/* Copies as much of a frame as there is room for. */
static bool
copy_frame(struct rte_mbuf *copy, const struct rte_mbuf *packet)
{
	uint16_t length = RTE_MIN(packet->pkt_len, (uint32_t)rte_pktmbuf_tailroom(copy));
	void *bytes = rte_pktmbuf_append(copy, length);
	const void *read = rte_pktmbuf_read(packet, 0, length, bytes);

	if (read != NULL && read != bytes)
		memcpy(bytes, read, length);
	copy->vlan_tci = packet->vlan_tci;
	copy->ol_flags |= packet->ol_flags & (FINDINGS | RTE_MBUF_F_RX_QINQ_STRIPPED);
	return read != NULL;
}

static inline bool
is_aligned(const struct rte_mbuf *packet)
{
	return rte_pktmbuf_mtod(packet, uintptr_t) % alignof(struct rte_ether_hdr) == 0;
}

static __rte_noinline struct claim
claim_awkward(const struct wharf_hosted_queue *queue, const struct rte_mbuf *packet)
{
	alignas(struct rte_ether_hdr) uint8_t bytes[HEAD_SIZE];
	struct rte_mbuf head = {.buf_addr = bytes, .buf_len = sizeof(bytes), .nb_segs = 1};

	return copy_frame(&head, packet) ? claim_by_head(queue, &head) : unclaimed;
}

static inline struct claim
claim_frame(const struct wharf_hosted_queue *queue, const struct rte_mbuf *packet)
{
	const struct lan *lan = &queue->hosted->lan;
	const struct plain_headers *headers = rte_pktmbuf_mtod(packet, struct plain_headers *);

	if (unlikely(!is_aligned(packet) || (packet->nb_segs > 1 && packet->data_len < HEAD_SIZE)))
		return claim_awkward(queue, packet);
	/* The program's own traffic comes this way too, so untagged IPv4 is soon dismissed. */
	if (packet->data_len >= sizeof(*headers) &&
	    headers->ether.ether_type == RTE_BE16(RTE_ETHER_TYPE_IPV4) &&
	    headers->ip.dst_addr != lan->ip.quarters[3])
		return unclaimed;
	return claim_by_head(queue, packet);
}

/* A loop trims a frame where it lies, and writes on its headers. */
static inline bool
is_private(const struct rte_mbuf *packet)
{
	if (packet->nb_segs != 1 || rte_mbuf_refcnt_read(packet) != 1 || !is_aligned(packet))
		return false;
	return RTE_MBUF_DIRECT(packet) ||
	       (RTE_MBUF_HAS_EXTBUF(packet) && rte_mbuf_ext_refcnt_read(packet->shinfo) == 1);
}

/* For a counter that one thread writes. */
static inline void
add(atomic_uint_fast64_t *counter, uint64_t count)
{
	atomic_store_explicit(counter, atomic_load_explicit(counter, memory_order_relaxed) + count,
			      memory_order_relaxed);
}

/* Returns the loop's copy, or NULL. A frame that is the loop's is gone either way. */
static __rte_noinline struct rte_mbuf *
copy_for_loop(struct wharf_hosted_queue *queue, struct rte_mbuf *packet, bool whole)
{
	struct rte_mbuf *copy = rte_pktmbuf_alloc(queue->hosted->options.pool);

	add(copy != NULL ? &queue->copied : &queue->dropped_no_mbuf, 1);
	if (copy != NULL && !copy_frame(copy, packet))
		copy->pkt_len = copy->data_len = 0;
	if (whole)
		rte_pktmbuf_free(packet);
	return copy;
}

/* Frames in a row that are for one loop. */
struct run {
	struct guest *guest;
	uint16_t count;
	struct rte_mbuf *packets[DRIVER_BURST];
};

static void
deliver(struct wharf_hosted_queue *queue, struct run *run)
{
	struct station *station = &run->guest->station;
	uint16_t room = 0;

	wf_lock(&station->delivery_lock);
	/* If the loop has just closed, nothing would give the program its mbufs back. */
	if (likely(!wf_station_is_vacant(station)))
		room = rte_ring_sp_enqueue_burst(run->guest->input, (void **)run->packets,
						 run->count, NULL);
	wf_unlock(&station->delivery_lock);
	if (unlikely(room < run->count)) {
		rte_pktmbuf_free_bulk(run->packets + room, run->count - room);
		add(&queue->dropped_full, run->count - room);
	}
	run->count = 0;
}

uint16_t
wharf_hosted_feed(struct wharf_hosted_queue *queue, struct rte_mbuf **packets, uint16_t count)
{
	uint16_t left = 0;
	struct run run;

	if (unlikely(wf_forked || queue == NULL))
		return count;
	run.count = 0;
	for (uint16_t i = 0; i < count; i++) {
		struct rte_mbuf *packet = packets[i];
		struct claim claim = claim_frame(queue, packet);

		if (claim.guest == NULL || !claim.whole)
			packets[left++] = packet;
		if (claim.guest == NULL)
			continue;
		if (unlikely(!claim.whole || !is_private(packet)) &&
		    (packet = copy_for_loop(queue, packet, claim.whole)) == NULL)
			continue;
		if (run.count == RTE_DIM(run.packets) ||
		    (run.count > 0 && run.guest != claim.guest))
			deliver(queue, &run);
		run.guest = claim.guest;
		run.packets[run.count++] = packet;
	}
	if (run.count > 0) {
		deliver(queue, &run);
		wf_guests_wake(queue->hosted);
	}
	add(&queue->taken, count - left);
	return left;
}

uint16_t
wharf_hosted_drain(struct wharf_hosted_queue *queue, struct rte_mbuf **packets, uint16_t count)
{
	if (unlikely(wf_forked || queue == NULL))
		return 0;
	return rte_ring_sc_dequeue_burst(queue->output, (void **)packets, count, NULL);
}

int
wharf_hosted_read_stats(const struct wharf_hosted_queue *queue, struct wharf_hosted_stats *stats)
{
	struct wharf_hosted_stats ours = {0};

	WF_REQUIRE(queue);
	WF_REQUIRE(stats);
	ours.taken = queue->taken;
	ours.copied = queue->copied;
	ours.dropped_full = queue->dropped_full;
	ours.dropped_no_mbuf = queue->dropped_no_mbuf;
	return wf_sized_out(stats, &ours, sizeof(ours));
}
