/*
 * Datagrams on kernel sockets: a socket for each queue.
 *
 * Its mbufs belong to no pool and never meet a DPDK port. They are headers on the ordinary heap,
 * so a loop takes none of EAL's fixed memory, and only the pages that its traffic touches.
 */
#ifndef WHARF_UDP_H
#define WHARF_UDP_H

#include <net/if.h>
#include <netinet/in.h>
#include <stdalign.h>
#include <sys/socket.h>

#include "base/address.h"
#include "base/thread.h"
#include "common/socket_address.h"
#include "driver.h"

/* A run goes through the kernel as one IP packet. */
#define RUN_BYTES_MAX (UINT16_MAX - DRIVER_IPV6_OVERHEAD)
/* The most parcels that one system call fetches. */
#define PARCELS 8
/* For a shorter run, two more system calls cost more than the copy that they save. */
#define LONG_RUN_BYTES 24576
/* One for each bit of `free_slots`. */
#define SLOTS 64

/* What a `struct route` holds. Two are compared as bytes. */
struct udp_route {
	union socket_address to;
	struct in6_addr from; /* With `has_from`. IPv4 is mapped. */
	uint16_t has_from;
	uint16_t traffic_class;
};

/* What one read gives: a datagram, or a run of them from one sender that GRO has joined. */
struct parcel {
	struct udp_route back;
	uint64_t arrived_ns; /* By the calendar, which is the only clock that the kernel offers. */
	uint32_t users;	     /* The mbufs that point into it, and its queue until that lets go. */
	uint32_t length;
	uint32_t segment; /* The length of each datagram but the last. */
	uint32_t taken;
	bool congested;
	alignas(struct cmsghdr) uint8_t control[192];
	alignas(RTE_CACHE_LINE_SIZE) uint8_t bytes[UINT16_MAX + 1];
};

/* A datagram that was received. */
struct piece {
	struct rte_mbuf mbuf;
	union {
		struct parcel *parcel;
		struct piece *next_free;
	};
};

/* A datagram to send. */
struct slot {
	struct rte_mbuf mbuf;
	struct udp_route route;
};

/* Pages that the kernel sends from without copying them. See reel.c. */
struct reel {
	uint8_t *bytes; /* NULL until a route has earned it. */
	struct udp_route route;
	bool is_open; /* It has a pipe. */
	int pipe[2];
	uint32_t lent;	 /* Where the last run that the kernel was lent ends. */
	uint32_t filled; /* Where the next packet goes. */
	uint64_t slots;	 /* Those whose last packet was here. */
	struct udp_route rival;
	uint64_t rival_bytes; /* In long runs that were copied, with no other route's between. */
};

struct interface {
	char name[IF_NAMESIZE];
	unsigned int index; /* 0 for none. */
	bool has_carrier;
	struct wharf_address address;
};

struct monitor {
	link_listener *listener; /* NULL unless the thread is running. */
	void *context;
	pthread_t thread;
	int netlink;
	int stop;
};

struct udp_link {
	struct link link;
	struct wharf_address wildcard;
	struct interface interface;
	atomic_bool down;
	bool gso;
	int buffer_bytes;
	/* A socket that sends nothing, for questions about routes and interfaces. */
	int probe;
	struct lock probe_lock;
	struct monitor monitor;
};

struct udp_queue {
	struct queue queue;
	struct udp_link *link;
	struct wharf_address bound;
	int socket;
	bool has_complaints; /* That did not fit in one call. */

	uint8_t parcels_wanted;
	uint8_t parcels_read;
	uint8_t parcels_done;
	uint64_t empty_at;
	struct piece *free_pieces;
	struct parcel *parcels[PARCELS];

	int sender; /* `socket`, or its stand-in while dead neighbours hold its send buffer. */
	uint64_t stand_in_until;
	uint64_t no_gso_until;
	uint64_t stalled_at;
	uint64_t impatient_until;
	uint64_t free_slots;
	struct slot slots[SLOTS];
	/* The slots' bytes, end to end, so that the kernel copies a run of full packets as one. */
	uint8_t *slot_bytes;
	struct reel reel;
};

static inline struct udp_queue *
wf_udp_queue(struct queue *queue)
{
	return container_of(queue, struct udp_queue, queue);
}

/* Either may be a `struct route`. What an IPv4 address leaves of the union is zero. */
static inline bool
wf_udp_same_route(const void *a, const void *b)
{
	return memcmp(a, b, sizeof(struct udp_route)) == 0;
}

/* The IP and UDP headers of a datagram to or from that address. */
static inline uint32_t
wf_udp_overhead(const struct wharf_address *address)
{
	return wf_address_is_v4(address) ? DRIVER_IP_OVERHEAD : DRIVER_IPV6_OVERHEAD;
}

static inline socklen_t
wf_socket_address_size(const union socket_address *address)
{
	return address->any.sa_family == AF_INET ? sizeof(address->v4) : sizeof(address->v6);
}

/* Whether the queue depends on its device's interface, and that is down. */
static inline bool
wf_udp_port_is_down(const struct udp_queue *queue)
{
	return unlikely(atomic_load_explicit(&queue->link->down, memory_order_relaxed)) &&
	       memcmp(queue->bound.ip, queue->link->link.address.ip, sizeof(queue->bound.ip)) == 0;
}

/* interface.c */

/* The one that `ip=` and `iface=` mean. It is left alone if the string has neither. */
int wf_interface_find(const struct spec *spec, struct interface *interface);
/* The address of this host that peers are most likely to reach. */
struct wharf_address wf_interface_likeliest(uint8_t families);

/* monitor.c */

int wf_udp_monitor_start(struct link *base, link_listener *listener, void *context);
void wf_udp_monitor_stop(struct udp_link *link);

/* socket.c */

/* For a call that could not make a descriptor, or any other that has no better words. */
int wf_udp_fail(const char *doing);
/* Returns a socket that is set up and bound. */
int wf_udp_socket_open(const struct udp_link *link, const struct wharf_address *address);
/* Returns a socket that sends as the queue's does, and is given nothing to receive. Or -1. */
int wf_udp_socket_twin(const struct udp_queue *queue);

/* queue.c */

int wf_udp_open_queue(struct link *link, const struct wharf_address *address,
		      struct queue **opened);
void wf_udp_close_queue(struct link *link, struct queue *base);

/* route.c */

/* A link-local address is taken to be on the link's interface. */
void wf_udp_route_to(struct queue *base, const struct wharf_address *to, struct route *route);
void wf_udp_route_back(struct queue *base, const struct rte_mbuf *packet,
		       struct wharf_address *from, struct route *route);
void wf_udp_mark(struct queue *base, struct route *route, uint8_t dscp);
struct wharf_address wf_udp_destination(struct queue *base, const struct route *route);
struct wharf_address wf_udp_source_for(struct queue *base, const struct wharf_address *to);
uint32_t wf_udp_path_limit(struct queue *base, const struct wharf_address *to);
int wf_udp_check_peer(struct queue *base, const struct wharf_address *to);
struct wharf_address wf_udp_origin(const struct route *route);
void wf_udp_set_origin(struct route *route, const struct wharf_address *origin);

/* receive.c */

uint16_t wf_udp_receive(struct queue *base, struct rte_mbuf **packets, uint16_t count);
void wf_udp_release(struct queue *base, struct rte_mbuf **packets, uint16_t count);
void wf_udp_free_received(struct udp_queue *queue);

/* transmit.c */

struct rte_mbuf *wf_udp_allocate(struct queue *base);
void wf_udp_address(struct queue *base, struct rte_mbuf *packet, const struct route *route);
uint16_t wf_udp_transmit(struct queue *base, struct rte_mbuf **packets, uint16_t count);

/* reel.c */

struct rte_mbuf *wf_reel_allocate(struct queue *base, const struct route *route,
				  uint32_t in_flight);
/* Sends a long run, by whichever way it can. Returns as sendmsg() does. */
ssize_t wf_reel_send(struct reel *reel, int socket, const struct msghdr *run,
		     const struct udp_route *route);
void wf_reel_free(struct reel *reel);

/* complaints.c */

/* Passes on what is in a socket's error queue. */
void wf_udp_take_complaints(struct udp_queue *queue, int socket);
/* For a datagram that the kernel would not send. The error queue may say more than `error`. */
void wf_udp_explain(struct udp_queue *queue, const struct udp_route *route, int error);
/* Counts a datagram that is given up for that error. */
void wf_udp_count_unsent(struct udp_queue *queue, int error);
/* Goes by `error` alone. */
void wf_udp_complain(struct udp_queue *queue, const struct udp_route *route, int error);

#endif
