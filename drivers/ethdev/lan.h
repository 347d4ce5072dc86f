/*
 * Being a host on an Ethernet: framing, routes, neighbours and ICMP.
 *
 * Nothing here touches a port. Its owner gives each frame that arrives to wf_station_sort(), passes
 * what the core sends through wf_station_detour(), sends what appears in the outbox, and calls
 * wf_station_tend() now and then.
 *
 * A `lan` is a device's place on the network. A `station` is one loop's share of it, with
 * neighbours of its own, so that sending takes no lock. What one station hears for another, it
 * passes on: a datagram through the inbox, and anything else as a notice.
 */
#ifndef WHARF_ETHDEV_LAN_H
#define WHARF_ETHDEV_LAN_H

#include <stdalign.h>
#include <stdatomic.h>

#include <rte_ether.h>

#include "base/list.h"
#include "base/table.h"
#include "base/thread.h"
#include "driver.h"

#define STATIONS_MAX 16
#define SHORTCUTS    512
#define OUTBOX_MAX   512
/* Packets that wait for their neighbours. */
#define HELD_MAX 512

/*
 * An mbuf in an inbox is on loan from the pool of the station that put it there. It may always lend
 * each station a burst, and beyond that all of them share LENT_SHARED.
 */
#define LENT_SHARED	    927
#define LENT_MOST(stations) (LENT_SHARED + (stations)*DRIVER_BURST)

/* As in struct wharf_address, so IPv4 is ::ffff:a.b.c.d. All zero is none. */
union inet {
	uint8_t bytes[16];
	uint32_t quarters[4];
	uint64_t halves[2];
};

/* Zero is none. */
union mac {
	struct rte_ether_addr address;
	uint64_t word;
};

struct lan {
	union inet ip;
	union inet mask;
	union inet gateway;
	bool is_v6;
	bool guesses_link; /* With no prefix or gateway, it takes everyone to be on the link. */
	bool shared;	   /* Another stack has the same address, and answers for it. */
	uint16_t vlan;	   /* 0 for none. */
	uint32_t mtu;
	uint64_t offloads;	  /* The RTE_ETH_TX_OFFLOAD_* that the port is set up with. */
	uint64_t refresh_ns;	  /* How long a neighbour's answer is believed. */
	uint64_t (*now_ns)(void); /* The real time, unless a test has put its own here. */
	uint16_t station_count;
	struct station *stations[STATIONS_MAX];

	/* Written by wf_lan_update(), and read when a station is tended. */
	_Atomic uint64_t mac;
	_Atomic uint64_t seen_down_at; /* Most lately. 0 while it is up. */
	atomic_bool unannounced;
};

/* The Ethernet header for a next hop that was in order when it was last looked up. */
struct shortcut {
	alignas(32) union inet hop;
	struct rte_ether_hdr ether;
};

/* See neighbour.c. */
struct neighbours {
	struct table table;
	struct list known; /* These two have the least recently used first. */
	struct list strangers;
	struct list asked; /* By when their time is up. */
	uint32_t stranger_count;
	uint32_t held_count;
	uint64_t sweep_at;
	bool has_shortcuts;
	struct shortcut shortcuts[SHORTCUTS];
};

struct station {
	struct queue queue;
	struct lan *lan;
	uint64_t plain_target; /* See wf_plain_target(). All ones if no frame can be plain. */
	uint32_t detours;      /* Packets addressed to no MAC address, and one more while `down`. */
	struct rte_ring *inbox;
	uint16_t header_size; /* All that goes before a datagram. */
	uint16_t tend_mask;   /* 0 while anything is waiting. */
	union mac mac;
	bool down;
	uint8_t announcements_left;
	uint64_t announce_at;
	uint64_t tend_by; /* However few the polls. */
	uint16_t outbox_count;
	struct rte_mbuf *outbox[OUTBOX_MAX];
	uint16_t lent[STATIONS_MAX]; /* No fewer than are in each inbox. */
	uint16_t lent_total;
	struct neighbours neighbours;

	/* Read and written by other stations. */
	alignas(RTE_CACHE_LINE_SIZE) _Atomic uint16_t udp_port; /* In network order; 0 if vacant. */
	uint8_t index;
	struct lock delivery_lock; /* Held to add to the inbox or the notices. */
	struct rte_ring *notices;
};

static inline struct station *
wf_station_of(struct queue *queue)
{
	return container_of(queue, struct station, queue);
}

static inline bool
wf_station_is_vacant(const struct station *station)
{
	return atomic_load_explicit(&station->udp_port, memory_order_relaxed) == 0;
}

/* The one that has a UDP port, or NULL. */
static inline struct station *
wf_station_at(const struct lan *lan, rte_be16_t udp_port)
{
	for (uint16_t i = 0; i < lan->station_count && udp_port != 0; i++) {
		struct station *station = lan->stations[i];

		if (atomic_load_explicit(&station->udp_port, memory_order_relaxed) == udp_port)
			return station;
	}
	return NULL;
}

/* Whether the next station to be tended will announce the port's address. */
static inline bool
wf_lan_has_news(const struct lan *lan)
{
	return atomic_load(&lan->unannounced) && atomic_load(&lan->seen_down_at) == 0;
}

/* Whether to tend it, given a count of polls. */
static inline bool
wf_station_is_due(const struct station *station, uint16_t polls)
{
	return (polls & station->tend_mask) == 0;
}

/* The same by the clock, for a poll that has nothing else to do: its loop may be napping. */
static inline bool
wf_station_is_overdue(const struct station *station)
{
	return station->lan->now_ns() >= station->tend_by;
}

/* lan.c */

/* Reads ip=, gateway=, vlan= and refresh_ms=. The caller sets `mtu` and `offloads`. */
int wf_lan_read(const struct spec *spec, struct lan *lan);
/* Refuses addresses that are of no use on a port of that DPDK driver. */
int wf_lan_check_port(const struct lan *lan, const char *driver);
/* Says what the port's address and state are now, from any one thread at a time. */
void wf_lan_update(struct lan *lan, union mac mac, bool down);
/* Who takes packets for `to`: itself, the gateway, or nobody. */
bool wf_lan_next_hop(const struct lan *lan, union inet to, union inet *hop);
/* Whether it is one host's address, of the device's family. */
bool wf_lan_is_host(const struct lan *lan, union inet ip);

/* ndp.c: the multicast groups that an IPv6 lan must receive. */
#define LAN_GROUPS 2
void wf_lan_groups(const struct lan *lan, struct rte_ether_addr groups[LAN_GROUPS]);

/* station.c: for the control path */

/* Adds a vacant station to a lan. It is all zero, and must be freed even if this fails. */
int wf_station_init(struct station *station, struct lan *lan, const struct queue_ops *ops);
void wf_station_free(struct station *station);
void wf_station_open(struct station *station, uint16_t udp_port);
void wf_station_close(struct station *station);

/* station.c: for the thread that is running its loop */

enum fate {
	FATE_MINE,    /* A datagram for this station, now trimmed and stamped. */
	FATE_RELAYED, /* A datagram for another, which has the mbuf now, or had no room for it. */
	/* These leave the frame as it was, and the caller's. */
	FATE_READ,    /* ARP or ICMP, which has been acted on. */
	FATE_DROPPED, /* It has been counted. */
};

/* Decides what a frame is, and does what it calls for. See also wf_frame_take_plain(). */
enum fate wf_station_sort(struct station *station, struct rte_mbuf *packet);
/*
 * While there are `detours`, each packet must be offered here before it is sent. Returns whether
 * it was taken: for this host, to wait for its neighbour, or for want of a route.
 */
bool wf_station_detour(struct station *station, struct rte_mbuf *packet);
/* Counts a frame, and frees it. */
void wf_station_drop(struct station *station, struct rte_mbuf *packet, enum drop why);
/* Reads notices, follows the port's state, and does what is due. */
void wf_station_tend(struct station *station);
/* When something is next due, for an owner that sleeps. */
uint64_t wf_station_deadline(const struct station *station);
/* Takes the first `count` frames out of the outbox, which are the port's now. */
void wf_station_sent(struct station *station, uint16_t count);

/* route.c: for struct queue_ops */

/* The first is right for any lan, and the second is quicker where wf_lan_is_plain(). */
void wf_route_address(struct queue *queue, struct rte_mbuf *packet, const struct route *route);
void wf_route_address_plain(struct queue *queue, struct rte_mbuf *packet,
			    const struct route *route);
void wf_route_to(struct queue *queue, const struct wharf_address *to, struct route *route);
void wf_route_back(struct queue *queue, const struct rte_mbuf *packet, struct wharf_address *from,
		   struct route *route);
struct wharf_address wf_route_destination(struct queue *queue, const struct route *route);
void wf_route_mark(struct queue *queue, struct route *route, uint8_t dscp);

static inline bool
wf_lan_is_plain(const struct lan *lan)
{
	return !lan->is_v6 && lan->vlan == 0 && lan->offloads == 0;
}

#endif
