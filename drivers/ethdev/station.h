/* What the parts of a station call in each other. Its owner needs only lan.h. */
#ifndef WHARF_ETHDEV_STATION_H
#define WHARF_ETHDEV_STATION_H

#include "ethdev/frame.h"

/* That a neighbour has a MAC address. */
struct sighting {
	union inet ip;
	union mac mac;
	bool calling; /* It asked for this host, so it is about to need an answer. */
};

/* station.c */

/* Room for `length` bytes, at most the MTU's worth, after headers. NULL if none can be spared. */
struct rte_mbuf *wf_station_compose(struct station *station, uint16_t length);
/* Takes a whole frame for the outbox. */
void wf_station_send(struct station *station, struct rte_mbuf *packet);
/* Tells every station. */
void wf_station_share(struct station *station, const struct sighting *sighting);
/* Tells the one that has that UDP port, if there is one. */
bool wf_station_pass_complaint(struct station *station, rte_be16_t udp_port,
			       const struct complaint *complaint);
void wf_station_read_notices(struct station *station);
/* Complains of where one of its own frames is going, if that is a datagram. */
void wf_station_complain(struct station *station, const struct rte_mbuf *packet,
			 enum wharf_cause cause);
/* Where one of its own frames is going. */
union inet wf_station_destination(const struct station *station, const struct rte_mbuf *packet);

/* neighbour.c */

void wf_neighbours_init(struct neighbours *neighbours);
void wf_neighbours_free(struct station *station);
void wf_neighbours_tend(struct station *station, uint64_t now);
uint64_t wf_neighbours_deadline(const struct neighbours *neighbours);
void wf_neighbours_drop_shortcuts(struct neighbours *neighbours);
void wf_neighbour_seen(struct station *station, const struct sighting *sighting);
/*
 * Gives a frame its MAC addresses, by the routing rule. Returns false if it has no destination yet.
 * `came_from` is the source of the frame that it answers, if it answers one. A `stranger` is
 * someone with no channel, who may have made its address up.
 */
bool wf_neighbour_address(struct station *station, struct rte_mbuf *packet, union mac came_from,
			  bool stranger);
/* Takes a frame that has no destination MAC address, and sends it when there is one. */
void wf_neighbour_await(struct station *station, struct rte_mbuf *packet);

static inline uint64_t
wf_neighbour_key(const struct neighbours *neighbours, union inet ip)
{
	return wf_mix(wf_mix(neighbours->table.seed ^ ip.halves[0]) ^ ip.halves[1]);
}

/* The only place where a next hop's shortcut can be. It may hold another's. */
static inline struct shortcut *
wf_neighbour_shortcut(struct neighbours *neighbours, union inet hop)
{
	return &neighbours->shortcuts[wf_neighbour_key(neighbours, hop) % SHORTCUTS];
}

/* arp.c and ndp.c. A question with no `mac` goes to all who might know. */

void wf_arp_ask(struct station *station, union inet ip, union mac mac);
void wf_arp_announce(struct station *station);
void wf_ndp_ask(struct station *station, union inet ip, union mac mac);
void wf_ndp_announce(struct station *station);
/* These, and wf_icmp_read(), return whether the frame meant anything to this host. */
bool wf_arp_read(struct station *station, const struct frame *frame);
bool wf_ndp_read(struct station *station, const struct frame *frame);

/* icmp.c */

bool wf_icmp_read(struct station *station, const struct frame *frame);

#endif
