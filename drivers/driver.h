/*
 * What a driver gives the core. A driver moves datagrams in mbufs, and knows
 * nothing of what is in them. This interface is private.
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

#include <rte_mbuf.h>

#include <wharf/address.h>
#include <wharf/device.h>
#include <wharf/event.h>

/* The most mbufs in one fast-path call. */
#define DRIVER_BURST 32

/* IPv4 and UDP headers. */
#define DRIVER_IP_OVERHEAD 28
#define DRIVER_MTU_MIN	   576
#define DRIVER_MTU_MAX	   9000

struct link;
struct queue;
struct spec;

/* How to reach one address, ready-made. The core stores it; only the driver reads it. */
struct route {
	uint64_t words[10];
};

struct queue_ops {
	/* Takes datagrams for this queue: one segment each, trimmed to the UDP payload. */
	uint16_t (*receive)(struct queue *queue, struct rte_mbuf **packets, uint16_t count);
	/* Frees mbufs that were received, or allocated and not sent. */
	void (*release)(struct queue *queue, struct rte_mbuf **packets, uint16_t count);
	/* An empty mbuf with room for `max_datagram` bytes, or NULL for back-pressure. */
	struct rte_mbuf *(*allocate)(struct queue *queue);
	/* Addresses a finished datagram. Its bytes stay where they are. */
	void (*address)(struct queue *queue, struct rte_mbuf *packet, const struct route *route);
	/* Returns how many it took, from the front. The rest stay the caller's. */
	uint16_t (*transmit)(struct queue *queue, struct rte_mbuf **packets, uint16_t count);

	/* The route to an address that has not been heard from. */
	void (*route_to)(struct queue *queue, const struct wharf_address *to, struct route *route);
	/* The sender of a received datagram, and the route back. */
	void (*route_back)(struct queue *queue, const struct rte_mbuf *packet,
			   struct wharf_address *from, struct route *route);
	/* Sets the DSCP, 0 to 63, of what is sent by a route. A new route has 0. */
	void (*mark)(struct queue *queue, struct route *route, uint8_t dscp);
};

struct queue {
	const struct queue_ops *ops;
	struct wharf_address address;
	/* How many packets a peer may have in flight without overrunning this queue. */
	uint32_t window;
	/* Frames that were dropped as not for this queue. */
	uint64_t dropped_foreign;
	/* Set when `receive` passes packets to another queue, which is work. The core clears it. */
	bool relayed;
};

/* Takes one of the device's events, on any thread, with any of the driver's locks held. */
typedef void link_listener(void *context, enum wharf_event_kind kind);

struct link_ops {
	void (*close)(struct link *link);
	/* Fills `spec`, `description`, `flags`, `mtu` and `max_loops`. */
	void (*describe)(struct link *link, struct wharf_device_info *info);
	/* Opens a queue on a UDP port of the link's address. */
	int (*open_queue)(struct link *link, uint16_t port, struct queue **queue);
	void (*close_queue)(struct link *link, struct queue *queue);
	/* Reports events from now until `close`. NULL for a link that has none. */
	int (*listen)(struct link *link, link_listener *listener, void *context);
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
	struct wharf_address address;	/* Its IP address alone. */
	uint32_t mtu;
};

struct driver {
	const char *name;
	/* The keys that it takes besides the common ones, ending in NULL. */
	const char *const *keys;
	/* Describes the index-th thing that it could open, if there is one. */
	bool (*discover)(unsigned int index, struct wharf_device_info *info);
	/* EAL is running by now. */
	int (*open)(const struct spec *spec, struct link **link);
};

/* Every driver, ending in NULL. */
extern const struct driver *const wf_drivers[];

#endif
