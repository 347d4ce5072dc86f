/* One loop's dealings with the network, and with the device's other loops. */
#include "ethdev/station.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/ring.h"

#define INBOX_SLOTS  1023
#define NOTICE_SLOTS 255
/* Above this, what is in the outbox matters more than ARP and ICMP do. */
#define OUTBOX_BUSY (OUTBOX_MAX / 2)
/* Polls between tendings, less one. Often is for one with siblings, or frames to send. */
#define TEND_SELDOM 0x3f
#define TEND_OFTEN  0x0f
#define TEND_PERIOD MILLISECOND
/* One inbox may have this many times what is left to lend, so that it never has all. */
#define LOAN_RATIO 4
/* In case the first is lost. */
#define ANNOUNCEMENTS 2

struct notice {
	bool is_complaint;
	union {
		struct sighting sighting;
		struct complaint complaint;
	};
};

int
wf_station_init(struct station *station, struct lan *lan, const struct queue_ops *ops)
{
	const unsigned int flags = RING_F_SP_ENQ | RING_F_SC_DEQ;

	station->queue = (struct queue){.ops = ops,
					.address = wf_ip_address(lan->ip, 0),
					.families = lan->is_v6 ? FAMILY_IPV6 : FAMILY_IPV4,
					.max_datagram = lan->mtu - wf_ip_overhead(lan),
					.descriptor = -1};
	station->lan = lan;
	station->header_size = RTE_ETHER_HDR_LEN + (wf_lan_writes_tag(lan) ? RTE_VLAN_HLEN : 0) +
			       wf_ip_overhead(lan);
	wf_neighbours_init(&station->neighbours);
	station->inbox = wf_ring_create(INBOX_SLOTS, sizeof(void *), flags);
	station->notices = wf_ring_create(NOTICE_SLOTS, sizeof(struct notice), flags);
	station->index = (uint8_t)lan->station_count;
	lan->stations[lan->station_count++] = station;
	return station->inbox == NULL || station->notices == NULL ? wf_fail_memory() : 0;
}

/* Another station may deliver just after this one has closed. */
static void
discard_deliveries(struct station *station)
{
	struct notice notice;
	void *packet;

	while (station->inbox != NULL && rte_ring_sc_dequeue(station->inbox, &packet) == 0)
		rte_pktmbuf_free(packet);
	while (station->notices != NULL &&
	       rte_ring_sc_dequeue_elem(station->notices, &notice, sizeof(notice)) == 0)
		continue;
}

void
wf_station_free(struct station *station)
{
	discard_deliveries(station);
	free(station->inbox);
	free(station->notices);
}

static void
follow_port(struct station *station)
{
	struct lan *lan = station->lan;
	/* Read first, so that what is announced is no older than this. */
	bool unannounced = atomic_load(&lan->unannounced);
	uint64_t mac = atomic_load(&lan->mac);
	bool down = atomic_load(&lan->seen_down_at) != 0;

	if (mac != station->mac.word || down != station->down)
		wf_neighbours_drop_shortcuts(&station->neighbours);
	station->mac.word = mac;
	station->detours += down - station->down;
	station->down = down;
	if (unannounced && !down && atomic_exchange(&lan->unannounced, false) && !lan->shared) {
		station->announcements_left = ANNOUNCEMENTS;
		station->announce_at = 0;
	}
}

void
wf_station_open(struct station *station, uint16_t udp_port)
{
	const struct lan *lan = station->lan;
	const struct plain_headers own = {.ip.dst_addr = lan->ip.quarters[3],
					  .udp.dst_port = rte_cpu_to_be_16(udp_port)};

	discard_deliveries(station);
	station->queue.address.port = udp_port;
	memset(station->queue.dropped, 0, sizeof(station->queue.dropped));
	station->detours = station->down;
	station->plain_target = lan->is_v6 || lan->vlan != 0 ? UINT64_MAX : wf_plain_target(&own);
	station->tend_mask = 0;
	atomic_store_explicit(&station->udp_port, own.udp.dst_port, memory_order_relaxed);
	follow_port(station);
}

void
wf_station_close(struct station *station)
{
	atomic_store_explicit(&station->udp_port, 0, memory_order_relaxed);
	discard_deliveries(station);
	wf_neighbours_free(station);
	rte_pktmbuf_free_bulk(station->outbox, station->outbox_count);
	station->outbox_count = 0;
	if (station->announcements_left == ANNOUNCEMENTS)
		atomic_store(&station->lan->unannounced, true);
	station->announcements_left = 0;
}

void
wf_station_drop(struct station *station, struct rte_mbuf *packet, enum drop why)
{
	station->queue.dropped[why]++;
	rte_pktmbuf_free(packet);
}

/* It has lent an inbox no more than that holds. */
static void
write_down_loan(struct station *station, uint16_t index, unsigned int waiting)
{
	uint16_t repaid = station->lent[index] - RTE_MIN(station->lent[index], waiting);

	station->lent[index] -= repaid;
	station->lent_total -= repaid;
}

static bool
may_lend(const struct station *station, const struct station *other)
{
	int lent = station->lent[other->index];

	return lent < DRIVER_BURST || lent < LOAN_RATIO * (LENT_SHARED - station->lent_total);
}

/* Other threads are writing what this reads, so it is done only before giving up. */
static void
review_loans(struct station *station)
{
	for (uint16_t i = 0; i < station->lan->station_count; i++) {
		const struct rte_ring *inbox = station->lan->stations[i]->inbox;
		uint32_t taken = __atomic_load_n(&inbox->cons.tail, __ATOMIC_ACQUIRE);

		write_down_loan(station, i,
				__atomic_load_n(&inbox->prod.tail, __ATOMIC_RELAXED) - taken);
	}
}

static bool
lend(struct station *station, struct station *other, struct rte_mbuf *packet)
{
	unsigned int room;
	unsigned int added;

	if (!may_lend(station, other))
		review_loans(station);
	if (!may_lend(station, other))
		return false;
	wf_lock(&other->delivery_lock);
	added = rte_ring_sp_enqueue_bulk(other->inbox, (void **)&packet, 1, &room);
	wf_unlock(&other->delivery_lock);
	station->lent[other->index] += added;
	station->lent_total += added;
	write_down_loan(station, other->index, INBOX_SLOTS - room);
	return added > 0;
}

static void
hand_over(struct station *station, struct station *other, struct rte_mbuf *packet)
{
	station->queue.relayed = true;
	if (!lend(station, other, packet))
		wf_station_drop(station, packet, DROP_RELAY_FULL);
}

static void
act_on(struct station *station, const struct notice *notice)
{
	if (notice->is_complaint)
		station->queue.complain(&station->queue, &notice->complaint);
	else
		wf_neighbour_seen(station, &notice->sighting);
}

/* One that does not fit is lost, as the frame that brought it might have been. */
static void
notify(struct station *station, struct station *other, struct notice notice)
{
	if (other == station) {
		act_on(station, &notice);
		return;
	}
	wf_lock(&other->delivery_lock);
	if (rte_ring_sp_enqueue_elem(other->notices, &notice, sizeof(notice)) < 0)
		station->queue.dropped[DROP_RELAY_FULL]++;
	wf_unlock(&other->delivery_lock);
}

void
wf_station_read_notices(struct station *station)
{
	struct notice notice;

	for (int i = 0; i < NOTICE_SLOTS && !wf_ring_looks_empty(station->notices); i++) {
		if (rte_ring_sc_dequeue_elem(station->notices, &notice, sizeof(notice)) == 0)
			act_on(station, &notice);
	}
}

void
wf_station_share(struct station *station, const struct sighting *sighting)
{
	const struct lan *lan = station->lan;

	if (!rte_is_valid_assigned_ether_addr(&sighting->mac.address) ||
	    !wf_lan_is_host(lan, sighting->ip) || wf_ip_equal(sighting->ip, lan->ip))
		return;
	for (uint16_t i = 0; i < lan->station_count; i++) {
		if (!wf_station_is_vacant(lan->stations[i]))
			notify(station, lan->stations[i], (struct notice){.sighting = *sighting});
	}
}

bool
wf_station_pass_complaint(struct station *station, rte_be16_t udp_port,
			  const struct complaint *complaint)
{
	struct station *other = wf_station_at(station->lan, udp_port);

	if (other != NULL)
		notify(station, other,
		       (struct notice){.is_complaint = true, .complaint = *complaint});
	return other != NULL;
}

static enum fate
reject(struct station *station, enum drop why)
{
	station->queue.dropped[why]++;
	return FATE_DROPPED;
}

enum fate
wf_station_sort(struct station *station, struct rte_mbuf *packet)
{
	struct frame frame;
	enum content content = wf_frame_read(station->lan, packet, &frame);
	struct station *other;

	if (content == CONTENT_FOREIGN)
		return reject(station, DROP_FOREIGN);
	if (content == CONTENT_FRAGMENT)
		return reject(station, DROP_FRAGMENT);
	if (content == CONTENT_BAD_CHECKSUM)
		return reject(station, DROP_IP_CHECKSUM);
	if (content == CONTENT_ARP)
		return wf_arp_read(station, &frame) ? FATE_READ : reject(station, DROP_FOREIGN);
	if (content == CONTENT_ICMP)
		return wf_icmp_read(station, &frame) ? FATE_READ : reject(station, DROP_FOREIGN);
	other = wf_station_at(station->lan, ((const struct rte_udp_hdr *)frame.payload)->dst_port);
	if (other == NULL)
		return reject(station, DROP_FOREIGN);
	if (content == CONTENT_OVERSIZED)
		return reject(station, DROP_OVERSIZED);
	wf_frame_trim(station->lan, packet, &frame);
	if (other == station)
		return FATE_MINE;
	hand_over(station, other, packet);
	return FATE_RELAYED;
}

static const struct rte_udp_hdr *
udp_of(const struct station *station, const struct rte_mbuf *packet)
{
	return rte_pktmbuf_mtod_offset(packet, struct rte_udp_hdr *, station->header_size) - 1;
}

union inet
wf_station_destination(const struct station *station, const struct rte_mbuf *packet)
{
	/* In either family, the IP header ends with it. */
	const uint8_t *end = (const uint8_t *)udp_of(station, packet);
	union inet to = wf_ip_from_v4(0);

	if (station->lan->is_v6)
		memcpy(&to, end - sizeof(to), sizeof(to));
	else
		memcpy(&to.quarters[3], end - sizeof(uint32_t), sizeof(uint32_t));
	return to;
}

void
wf_station_complain(struct station *station, const struct rte_mbuf *packet, enum wharf_cause cause)
{
	const struct rte_udp_hdr *udp = udp_of(station, packet);
	struct complaint complaint = {.cause = cause};
	struct ip_packet ip;

	wf_ip_read(station->lan, RTE_PTR_SUB(udp, wf_ip_header_size(station->lan)), &ip);
	complaint.to = wf_ip_address(ip.to, rte_be_to_cpu_16(udp->dst_port));
	if (ip.protocol == IPPROTO_UDP)
		station->queue.complain(&station->queue, &complaint);
}

static void
loop_back(struct station *station, struct rte_mbuf *packet)
{
	const struct rte_udp_hdr *udp = udp_of(station, packet);
	struct station *other = wf_station_at(station->lan, udp->dst_port);

	if (other == NULL) {
		wf_station_complain(station, packet, WHARF_CAUSE_REFUSED);
		wf_station_drop(station, packet, DROP_UNREACHABLE);
		return;
	}
	rte_pktmbuf_adj(packet, station->header_size);
	wf_stamp(packet, wf_ip_fold(station->lan, station->lan->ip), udp->src_port, false);
	hand_over(station, other, packet);
}

bool
wf_station_detour(struct station *station, struct rte_mbuf *packet)
{
	union inet to;

	if (wf_mac_at(rte_pktmbuf_mtod(packet, void *)).word != 0)
		return false;
	station->detours--;
	to = wf_station_destination(station, packet);
	if (wf_ip_equal(to, station->lan->ip))
		loop_back(station, packet);
	else
		wf_neighbour_await(station, packet);
	return true;
}

struct rte_mbuf *
wf_station_compose(struct station *station, uint16_t length)
{
	struct queue *queue = &station->queue;
	bool busy = station->outbox_count >= OUTBOX_BUSY;
	struct rte_mbuf *packet = busy ? NULL : queue->ops->allocate(queue);

	if (packet == NULL) {
		queue->dropped[busy ? DROP_SEND_FULL : DROP_NO_MBUF]++;
		return NULL;
	}
	packet->data_off -= sizeof(struct rte_udp_hdr);
	packet->data_len = length;
	packet->pkt_len = length;
	return packet;
}

void
wf_station_send(struct station *station, struct rte_mbuf *packet)
{
	if (station->outbox_count == OUTBOX_MAX) {
		wf_station_drop(station, packet, DROP_SEND_FULL);
		return;
	}
	station->outbox[station->outbox_count++] = packet;
	station->tend_mask = 0;
}

void
wf_station_sent(struct station *station, uint16_t count)
{
	station->outbox_count -= count;
	memmove(station->outbox, station->outbox + count,
		station->outbox_count * sizeof(struct rte_mbuf *));
}

static void
announce(struct station *station, uint64_t now)
{
	if (station->lan->is_v6)
		wf_ndp_announce(station);
	else
		wf_arp_announce(station);
	station->announcements_left--;
	station->announce_at = now + RTE_MIN(station->lan->refresh_ns / 2, SECOND);
}

void
wf_station_tend(struct station *station)
{
	uint64_t now = station->lan->now_ns();

	follow_port(station);
	wf_station_read_notices(station);
	wf_neighbours_tend(station, now);
	if (station->announcements_left > 0 && now >= station->announce_at && !station->down)
		announce(station, now);
	/* While polls are rare, each one tends. */
	if (station->neighbours.held_count > 0 || now >= station->tend_by)
		station->tend_mask = 0;
	else if (station->outbox_count > 0 || station->lan->station_count > 1)
		station->tend_mask = TEND_OFTEN;
	else
		station->tend_mask = TEND_SELDOM;
	station->tend_by = now + TEND_PERIOD;
}

uint64_t
wf_station_deadline(const struct station *station)
{
	const struct lan *lan = station->lan;
	uint64_t deadline = wf_neighbours_deadline(&station->neighbours);

	if (station->outbox_count > 0 || wf_lan_has_news(lan))
		return 0;
	if (station->announcements_left > 0 && !station->down)
		deadline = RTE_MIN(deadline, station->announce_at);
	return deadline;
}
