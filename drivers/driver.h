/*
 * What a driver gives the core. A driver moves datagrams in mbufs, and knows
 * nothing of what is in them. mover.h has what else it may offer. Both are private.
 *
 * A driver embeds `struct link` in its device and `struct queue` in its queues.
 * Control calls on one link come one at a time. Fast-path calls on one queue
 * come one at a time, from whichever thread is running its loop, while other
 * queues are in use, opening or closing.
 *
 * A call that fails returns wf_fail(), so that its sentence reaches the user.
 */
#ifndef WHARF_DRIVER_H
#define WHARF_DRIVER_H

#include <stdbool.h>
#include <string.h>

#include <rte_mbuf.h>

#include <wharf/address.h>
#include <wharf/cq.h>
#include <wharf/device.h>
#include <wharf/event.h>
#include <wharf/stats.h>

/* The most mbufs in one fast-path call, unless the queue has a `burst` of its own. */
#define DRIVER_BURST	 32
#define DRIVER_BURST_MAX 48

/* IP and UDP headers. */
#define DRIVER_IP_OVERHEAD   28
#define DRIVER_IPV6_OVERHEAD 48
#define DRIVER_MTU_MIN	     576
#define DRIVER_MTU_MAX	     9000

/* The bits of an IP header's traffic class that are ECN's. */
#define ECN_BITS      2
#define ECN_MASK      0x3
#define ECN_CAPABLE   0x2
#define ECN_CONGESTED 0x3

struct link;
struct mover;
struct pipe;
struct queue;
struct spec;

/* How to reach one address, ready-made. The core copies and drops it; only the driver reads it. */
struct route {
	uint64_t words[12];
	struct pipe *pipe; /* The core's, which a driver leaves as it is: see hub.h. */
};

/*
 * Each datagram that is received has a stamp: its sender in brief, and whether the network marked
 * it. One comparison with the last then shows that a packet has nothing new to say of its path.
 */
#define STAMP_CONGESTED UINT64_C(1)
#define STAMP_PIPED	UINT64_C(2)

/* `ip` is an IPv4 address, or the four words of an IPv6 one folded together. Any byte order. */
static inline void
wf_stamp(struct rte_mbuf *packet, uint32_t ip, uint16_t port, bool congested)
{
	uint64_t stamp = (uint64_t)ip << 32 | (uint32_t)port << 16 | congested;

	memcpy(&packet->hash, &stamp, sizeof(stamp));
}

static inline void
wf_stamp_piped(struct rte_mbuf *packet, uint64_t sender)
{
	uint64_t stamp = sender << 16 | STAMP_PIPED;

	memcpy(&packet->hash, &stamp, sizeof(stamp));
}

static inline uint64_t
wf_stamp_of(const struct rte_mbuf *packet)
{
	uint64_t stamp;

	memcpy(&stamp, &packet->hash, sizeof(stamp));
	return stamp;
}

/* What the network, or this host, has said of datagrams to one address. Anyone may have forged it.
 */
struct complaint {
	struct wharf_address to;
	enum wharf_cause cause; /* From WHARF_CAUSE_REFUSED on. */
	uint32_t max_datagram;	/* With WHARF_CAUSE_MTU. */
};

/* Why a driver dropped a packet. Each is a `dropped_` field of struct wharf_loop_stats. */
enum drop {
	DROP_OVERFLOW,
	DROP_FOREIGN,
	DROP_OVERSIZED,
	DROP_FRAGMENT,
	DROP_IP_CHECKSUM,
	DROP_RELAY_FULL,
	DROP_SEND_FULL,
	DROP_UNREACHABLE,
	DROP_PORT_DOWN,
	DROP_FORBIDDEN,
	DROP_TOO_LARGE,
	DROP_NO_MBUF,
	DROP_NO_MEMORY,
	DROP_DEVICE_ERROR,
	DROP_KINDS,
};

struct queue_ops {
	/* Takes datagrams for this queue: one segment each, trimmed to the UDP payload, stamped. */
	uint16_t (*receive)(struct queue *queue, struct rte_mbuf **packets, uint16_t count);
	/* Frees mbufs that were received, or allocated and not sent. */
	void (*release)(struct queue *queue, struct rte_mbuf **packets, uint16_t count);
	/* An empty mbuf with room for `max_datagram` bytes, or NULL for back-pressure. */
	struct rte_mbuf *(*allocate)(struct queue *queue);
	/*
	 * The same for a channel's packet on that route, while `in_flight` others may be on their
	 * way. Whatever is written in it may reach that address, even as part of an earlier packet
	 * that has been given up for lost. So it is not for encrypting in. Optional.
	 */
	struct rte_mbuf *(*allocate_for)(struct queue *queue, const struct route *route,
					 uint32_t in_flight);
	/* Addresses a finished datagram. Its bytes stay where they are, and so does its `hash`. */
	void (*address)(struct queue *queue, struct rte_mbuf *packet, const struct route *route);
	/* Returns how many it took, from the front. The rest stay the caller's. */
	uint16_t (*transmit)(struct queue *queue, struct rte_mbuf **packets, uint16_t count);

	/* The route to an address that has not been heard from. */
	void (*route_to)(struct queue *queue, const struct wharf_address *to, struct route *route);
	/* The sender of a received datagram, and the route back. */
	void (*route_back)(struct queue *queue, const struct rte_mbuf *packet,
			   struct wharf_address *from, struct route *route);
	/*
	 * Sets the DSCP, 0 to 63, of what is sent by a route, and ECT(0). A new route has neither.
	 * Only channels' routes are given to it. So a route back that is not marked is to someone
	 * who may have made its address up, and a driver should keep little for it.
	 */
	void (*mark)(struct queue *queue, struct route *route, uint8_t dscp);
	/* The largest datagram that can reach an address, if it may be less than the queue's. */
	uint32_t (*path_limit)(struct queue *queue, const struct wharf_address *to);
	/* Fails for an address that the queue could never reach. Any thread calls it. Optional. */
	int (*check_peer)(struct queue *queue, const struct wharf_address *to);
	/* With `has_every_address`: the one that a route leaves from. Zeros let the host choose. */
	struct wharf_address (*origin)(const struct route *route);
	void (*set_origin)(struct route *route, const struct wharf_address *origin);
	/* For captures: where a route leads. NULL for a queue that sends nothing. */
	struct wharf_address (*destination)(struct queue *queue, const struct route *route);
	/* And the address that the host would choose to leave from. Optional. */
	struct wharf_address (*source_for)(struct queue *queue, const struct wharf_address *to);
	/* Before each sleep on the descriptor, if it needs that. False if there is work already. */
	bool (*arm)(struct queue *queue);
	/* Brings `dropped` up to date with what only the system knows. Optional. */
	void (*count_drops)(struct queue *queue);
};

#define FAMILY_IPV4 0x1
#define FAMILY_IPV6 0x2

struct queue {
	const struct queue_ops *ops;
	struct wharf_address address;
	uint8_t families; /* That it can reach. */
	bool has_every_address;
	uint32_t max_datagram;
	/* How many packets may be on their way to it without overrunning it. */
	uint32_t window;
	/* Up to DRIVER_BURST_MAX. One that is less than DRIVER_BURST means that. */
	uint16_t burst;
	/* Readable when `receive` has more to do, once that has returned 0. Or -1. */
	int descriptor;
	/* Whether `receive` sets `waited_ns`: how long the first of its datagrams had been here. */
	bool times_arrivals;
	uint64_t waited_ns;
	/* The core's, for the driver to call from any fast-path call. It calls nothing back. */
	void (*complain)(struct queue *queue, const struct complaint *complaint);
	void *owner;
	/* Set when `receive` has had work that it gave nothing for. The core clears it. */
	bool relayed;
	uint64_t dropped[DROP_KINDS];
};

/* Takes one of the device's events, on any thread, with any of the driver's locks held. */
typedef void link_listener(void *context, enum wharf_event_kind kind);

struct link_ops {
	void (*close)(struct link *link);
	/* Fills `spec`, `description`, `flags`, `mtu`, `max_loops` and `name`. */
	void (*describe)(struct link *link, struct wharf_device_info *info);
	/* The address is the link's, unless it takes any. After -EADDRINUSE another port is tried.
	 */
	int (*open_queue)(struct link *link, const struct wharf_address *address,
			  struct queue **queue);
	void (*close_queue)(struct link *link, struct queue *queue);
	/* Reports events from now until `close`. NULL for a link that has none. */
	int (*listen)(struct link *link, link_listener *listener, void *context);
	/*
	 * Fills in the drops that are no one queue's. Optional. Unless they are to be `fresh`, any
	 * thread calls it, and it neither waits nor asks the device.
	 */
	void (*count_drops)(struct link *link, bool fresh, struct wharf_device_stats *stats);
};

/*
 * A simulation's time and chance. Loops on a link that has them use no other,
 * never wait and get no background thread, so a run replays from its seed.
 */
struct link_world {
	uint64_t (*now_ns)(struct link *link);
	uint64_t (*random)(struct link *link);
};

struct link {
	const struct link_ops *ops;
	const struct link_world *world; /* NULL for the real one. */
	const struct mover *mover;	/* NULL unless it can move bytes by itself. */
	struct wharf_address address;	/* Its IP address alone. */
	/* What a client binds instead, if the link was given no address. Otherwise NULL. */
	const struct wharf_address *wildcard;
	uint32_t mtu;
	uint32_t max_datagram; /* 0 for what IPv4 leaves of the MTU. */
	bool binds_any;	       /* A queue may have any address of this host, or a wildcard. */
	bool hosted; /* The program moves its frames, so no thread of Wharf's may run its loops. */
};

/* What the addresses that name a driver's hubs are. */
enum hub_scope {
	HUB_NONE,    /* It can have none. */
	HUB_OF_HOST, /* The kernel's, which says whether one is this host's. */
	HUB_OF_PORT, /* A port's own, so only that very address is here. */
	HUB_ALONE,   /* Just names: there is no network to fall back on. */
};

struct driver {
	const char *name;
	/* The keys that it takes besides the common ones, ending in NULL. */
	const char *const *keys;
	enum hub_scope hub_scope;
	bool simulates; /* Its links have a world. */
	/* Describes the index-th thing that it could open, if there is one. */
	bool (*discover)(unsigned int index, struct wharf_device_info *info);
	/* Describes what `open` would give, or fails as that would. EAL may not be running. */
	int (*foresee)(const struct spec *spec, struct wharf_device_info *info);
	/* EAL is running by now. */
	int (*open)(const struct spec *spec, struct link **link);
};

/* Every driver, ending in NULL. */
extern const struct driver *const wf_drivers[];

#endif
