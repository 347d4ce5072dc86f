/*
 * An RDMA device, through libibverbs. Each queue has a UD queue pair for its datagrams, and each
 * rail is an RC queue pair.
 *
 * A queue pair's number cannot be chosen, so an address stays an IP address and a port. A queue
 * binds a kernel UDP socket there, its directory, on which the device's monitor thread tells
 * whoever asks where the queue pair is. A queue keeps the answers that it gets as neighbours.
 */
#ifndef WHARF_VERBS_H
#define WHARF_VERBS_H

#include <sys/socket.h>

#include "base/address.h"
#include "base/list.h"
#include "base/table.h"
#include "base/thread.h"
#include "common/socket_address.h"
#include "verbs/pair.h"
#include "verbs/wire.h"

/* The most datagrams that a queue keeps for neighbours that have yet to answer. */
#define WAITING_MAX 64
/* The fewest receive buffers that a queue makes do with. */
#define BUFFERS_LEAST 64

/* A port, by one of its GIDs. */
struct verbs_port {
	char device[IBV_SYSFS_NAME_MAX];
	struct outlet outlet;
	struct wharf_address address; /* All zeros for InfiniBand without IPoIB. */
	unsigned int interface;	      /* That has the address, or 0. */
	bool is_active;
	enum ibv_mtu mtu;
	uint32_t max_message;
	uint16_t pkey_count;
	struct ibv_device_attr limits;
};

struct verbs_monitor {
	link_listener *listener; /* NULL unless the thread is running. */
	void *context;
	pthread_t thread;
	int epoll;
	int stop;
	struct lock lock; /* Held to change `queues`, and to serve one of them. */
	struct table queues;
};

struct verbs_link {
	struct link link;
	struct mover mover;
	struct ibv_context *context;
	struct ibv_pd *pd;
	struct verbs_port port; /* As it was at opening. */
	uint32_t buffers;
	uint32_t max_neighbours;
	uint16_t pkey_index;
	uint8_t ack_timeout;
	bool classic;
	bool has_windows;

	/* The monitor writes these. */
	atomic_bool down;
	atomic_bool failed;
	atomic_uint outlet_changes;
	struct lock outlet_lock;
	struct outlet outlet;
	struct verbs_monitor monitor;
};

/* What a `struct route` holds. */
struct verbs_route {
	struct wharf_address to;
	uint32_t traffic_class; /* 0 until it is marked. */
};

/* What precedes a datagram in its mbuf. */
struct preamble {
	union {
		struct ibv_grh grh; /* The device writes it. IPv4's header takes its second half. */
		struct {
			struct verbs_route route;
			uint64_t waiting_since;
		};
	};
	struct datagram_header header;
};

/* From the monitor to a queue: an answer, or with a `cause` why a question did not arrive. */
struct news {
	struct wharf_address address;
	enum wharf_cause cause;
	uint32_t qpn;
	uint64_t nonce;
	struct place place;
};

/* An address handle, for one traffic class. */
struct handle {
	struct handle *next;
	struct ibv_ah *ah;
	uint64_t needed_until; /* So many of the queue's sends are done. */
	uint32_t qpn;
	uint8_t traffic_class;
};

/* Neighbours, the least recently used first. */
struct roll {
	struct list members;
	uint32_t count;
	uint32_t most;
};

struct neighbours {
	struct table table;
	struct neighbour *latest;
	/* Apart, so that forged senders cannot push out those that have a channel. */
	struct roll peers;
	struct roll strangers;
	struct handle *retired;
	unsigned int outlet_changes;
	struct outlet outlet;
};

/* The mbufs that the device has, in the order that it was given them. Ids count up from 0. */
struct custody {
	struct rte_mbuf **packets;
	uint32_t depth; /* A power of two. */
	uint64_t posted;
	uint64_t done;
};

struct verbs_queue {
	struct queue queue;
	struct verbs_link *link;
	struct verbs_qp qp;
	struct verbs_cq receive_cq;
	struct verbs_cq send_cq;
	struct custody receives;
	struct custody sends;
	bool broken;
	uint64_t mend_at;

	struct rte_mempool *pool;
	struct ibv_mr **chunks;
	uint32_t chunk_count;

	struct neighbours neighbours;
	uint32_t waiting_count;
	struct rte_mbuf *waiting[WAITING_MAX];

	struct ibv_comp_channel *channel;
	struct list busy_rails;
	struct loopback *loopback; /* NULL until it is needed. */
	uint64_t loopback_at;	   /* No sooner. */

	/* The monitor uses these too. */
	int directory;
	int bell;
	struct rte_ring *news;
	struct table_link monitor_link;
};

struct verbs_rail {
	struct rail rail;
	struct verbs_queue *queue;
	struct verbs_qp qp;
	struct verbs_cq cq;
	struct terms terms;
	enum wharf_status status;

	/* A borrower's. Moves are numbered from 0. */
	struct list busy_link; /* While `collect` has something to come. */
	uint64_t posted;
	uint64_t done;
	bool refused; /* The device would not take the next one. */

	/* A lender's. */
	struct verbs_window *spare_windows;
};

struct verbs_pin {
	struct pin pin;
	struct ibv_mr *mr;
	uint64_t iova; /* What the device calls its first byte. */
	bool takes_windows;
};

static inline struct verbs_link *
wf_verbs_link(struct link *link)
{
	return container_of(link, struct verbs_link, link);
}

static inline struct verbs_queue *
wf_verbs_queue(struct queue *queue)
{
	return container_of(queue, struct verbs_queue, queue);
}

static inline struct verbs_rail *
wf_verbs_rail(struct rail *rail)
{
	return container_of(rail, struct verbs_rail, rail);
}

static inline const struct verbs_pin *
wf_verbs_pin_of(const struct pin *pin)
{
	return (const struct verbs_pin *)pin;
}

static inline uint64_t
wf_verbs_iova(const struct verbs_pin *pin, const void *byte)
{
	return pin->iova + (uint64_t)((const char *)byte - pin->pin.base);
}

static inline struct verbs_route
wf_verbs_route(const struct route *route)
{
	struct verbs_route ours;

	memcpy(&ours, route, sizeof(ours));
	return ours;
}

static inline struct preamble *
wf_verbs_preamble(const struct rte_mbuf *packet)
{
	return rte_pktmbuf_mtod(packet, struct preamble *) - 1;
}

static inline uint32_t
wf_verbs_mtu_bytes(enum ibv_mtu mtu)
{
	return 128u << mtu;
}

static inline bool
wf_verbs_is_down(const struct verbs_link *link)
{
	return unlikely(atomic_load_explicit(&link->down, memory_order_relaxed));
}

static inline struct rte_mbuf **
wf_verbs_custody_at(const struct custody *custody, uint64_t id)
{
	return &custody->packets[id & (custody->depth - 1)];
}

static inline uint32_t
wf_verbs_custody_room(const struct custody *custody)
{
	return custody->depth - (uint32_t)(custody->posted - custody->done);
}

/* The key of the chunk that an mbuf is in. A pool seldom has more than one. */
static inline uint32_t
wf_verbs_key_of(const struct verbs_queue *queue, const struct rte_mbuf *packet)
{
	struct ibv_mr *const *chunk = queue->chunks;

	while (unlikely((uintptr_t)packet - (uintptr_t)(*chunk)->addr >= (*chunk)->length))
		chunk++;
	return (*chunk)->lkey;
}

/* verbs.c */

/* For a call that has failed with errno, and has no better words. */
int wf_verbs_fail(const char *doing);
/* As ip= takes it. */
struct address_text wf_verbs_ip_text(const struct wharf_address *address);

/* port.c */

/* The index-th of those that can be opened with no more said than their device and address. */
bool wf_verbs_port_at(unsigned int index, struct verbs_port *port);
/* Opens the device of the port that the string means. */
int wf_verbs_port_open(const struct spec *spec, struct verbs_port *port,
		       struct ibv_context **context);
/* Brings an outlet up to date. Returns whether the port is active, and still has its GID. */
bool wf_verbs_port_review(struct ibv_context *context, const struct verbs_port *port,
			  struct outlet *outlet);

/* monitor.c */

int wf_verbs_monitor_start(struct link *base, link_listener *listener, void *context);
void wf_verbs_monitor_stop(struct verbs_link *link);
int wf_verbs_monitor_add(struct verbs_queue *queue);
/* On return the monitor has let go of the queue. */
void wf_verbs_monitor_remove(struct verbs_queue *queue);

/* directory.c */

/* Returns the socket. */
int wf_verbs_directory_open(const struct verbs_link *link, const struct wharf_address *address);
/* Complains if the question cannot leave. */
void wf_verbs_directory_ask(struct verbs_queue *queue, const struct wharf_address *whom,
			    uint64_t nonce);
/* For the monitor: answers some questions, and passes on some answers and errors. */
void wf_verbs_directory_serve(struct verbs_queue *queue);

/* queue.c */

int wf_verbs_open_queue(struct link *link, const struct wharf_address *address,
			struct queue **opened);
void wf_verbs_close_queue(struct link *link, struct queue *base);
/* Brings a broken queue pair back, with the same number. Returns whether it has. */
bool wf_verbs_mend(struct verbs_queue *queue);

/* buffers.c */

/* Makes and registers the pool, and decides how many the device may have. */
int wf_verbs_buffers_open(struct verbs_queue *queue);
void wf_verbs_buffers_close(struct verbs_queue *queue);
/* Frees the mbufs that have ids below `end`. */
void wf_verbs_custody_settle(struct custody *custody, uint64_t end);
struct rte_mbuf *wf_verbs_allocate(struct queue *base);
void wf_verbs_release(struct queue *base, struct rte_mbuf **packets, uint16_t count);

/* neighbour.c */

void wf_verbs_neighbours_init(struct verbs_queue *queue);
/* No send is outstanding. */
void wf_verbs_neighbours_free(struct verbs_queue *queue);
/* Destroys the retired handles that no send needs any more. */
void wf_verbs_neighbours_sweep(struct verbs_queue *queue);
/* Follows any change of this side's LID or GID, and gives the outlet as it now is. */
const struct outlet *wf_verbs_neighbours_outlet(struct verbs_queue *queue);
/* For a datagram that is to be sent. NULL until the neighbour has answered. */
struct handle *wf_verbs_neighbour_reach(struct verbs_queue *queue, const struct verbs_route *route,
					uint64_t now);
void wf_verbs_neighbour_heard(struct verbs_queue *queue, const struct wharf_address *from,
			      const struct ibv_wc *completion);
/* Returns whether the answer is believed. */
bool wf_verbs_neighbour_learn(struct verbs_queue *queue, const struct news *answer);
/* Where to aim a rail. False if that is not known. */
bool wf_verbs_neighbour_place(struct verbs_queue *queue, const struct wharf_address *address,
			      struct place *place);

/* receive.c */

uint16_t wf_verbs_receive(struct queue *base, struct rte_mbuf **packets, uint16_t count);
/* Gives the device as many receive buffers as it has room for. */
void wf_verbs_refill(struct verbs_queue *queue);
void wf_verbs_route_back(struct queue *base, const struct rte_mbuf *packet,
			 struct wharf_address *from, struct route *route);

/* transmit.c */

void wf_verbs_route_to(struct queue *base, const struct wharf_address *to, struct route *route);
struct wharf_address wf_verbs_destination(struct queue *base, const struct route *route);
void wf_verbs_mark(struct queue *base, struct route *route, uint8_t dscp);
void wf_verbs_address(struct queue *base, struct rte_mbuf *packet, const struct route *route);
uint16_t wf_verbs_transmit(struct queue *base, struct rte_mbuf **packets, uint16_t count);
/* Frees what has been sent. */
void wf_verbs_reap(struct verbs_queue *queue);
/* Sends, or else drops, the datagrams that have been waiting for a neighbour. */
void wf_verbs_end_wait(struct verbs_queue *queue, const struct wharf_address *to, bool answered);

/* sleep.c */

/* Makes the completion channel, the bell, and the descriptor that shows both. */
int wf_verbs_sleep_open(struct verbs_queue *queue);
void wf_verbs_sleep_close(struct verbs_queue *queue);
/* Makes the descriptor readable until the next arming. Any thread calls it. */
void wf_verbs_ring(const struct verbs_queue *queue);
bool wf_verbs_arm(struct queue *base);

/* rail.c */

extern const struct mover_ops wf_verbs_mover_ops;

/* memory.c */

/* IBV_ACCESS_REMOTE_* for WHARF_ACCESS_*, as far as the device has them. */
unsigned int wf_verbs_access(const struct verbs_link *link, uint32_t rights);
int wf_verbs_pin(struct link *link, void *base, size_t length, bool writable, struct pin **pinned);
void wf_verbs_unpin(struct link *link, struct pin *pin);
int wf_verbs_open_window(struct rail *base, const struct pin *pin, void *bytes, size_t length,
			 uint32_t rights, struct window **opened);
void wf_verbs_close_window(struct rail *base, struct window *closed);
void wf_verbs_free_spare_windows(struct verbs_rail *rail);

/* loopback.c */

enum wharf_effect wf_verbs_apply(struct queue *base, const struct move *move, uint64_t *old);
void wf_verbs_loopback_close(struct verbs_queue *queue);

/* post.c */

void wf_verbs_post_moves(struct rail *base, const struct move *moves, uint32_t count);
struct tally wf_verbs_collect(struct rail *base);
/* Whether `collect` has something to say. */
bool wf_verbs_rail_is_ready(struct verbs_rail *rail);

#endif
