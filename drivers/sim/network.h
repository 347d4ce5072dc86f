/*
 * What the sim driver's files share: sim.c is the driver, network.c keeps the
 * networks, wire.c carries datagrams across one, and fabric.c and socket.c have the queues on the
 * way. rail.h has the rest, for the mover.
 */
#ifndef WHARF_SIM_NETWORK_H
#define WHARF_SIM_NETWORK_H

#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/queue.h>

#include "base/clock.h"
#include "base/table.h"
#include "mover.h"
#include "sim.h"

#define DSCP_COUNT 64

/*
 * A datagram, in an mbuf that belongs to no pool. It is a heap block of the exact
 * size, so AddressSanitizer sees a read past its end or after its release, and a
 * loop costs no EAL memory.
 */
struct parcel {
	struct rte_mbuf mbuf;
	void *block; /* What to free: an mbuf is aligned, and malloc() is not. */
	struct wharf_address from;
	struct wharf_address to;
	uint8_t dscp;
	bool markable;
	bool marked;
	bool is_switched;  /* It is past the switch port, or need not go through it. */
	bool is_complaint; /* Its bytes are a struct complaint. */
	bool is_piece;	   /* Of a move: see piece.c. */
	uint64_t due_ns;
	uint64_t number;	     /* Keeps parcels that are due together in order. */
	struct parcel *left, *right; /* In flight. */
	STAILQ_ENTRY(parcel) in_line;
};

STAILQ_HEAD(parcel_line, parcel);

/* A packet takes a fraction of a nanosecond more than a whole number, so these count finer. */
struct transmit_link {
	uint64_t free_at_ps;
	uint64_t *ring; /* When each slot's packet will have left. */
	uint32_t next_slot;
};

struct switch_port {
	uint64_t free_at_ps;
	const struct parcel *leaving; /* It is in flight, and the next starts when it lands. */
	uint64_t waiting;	      /* A bit for each line that is not empty. */
	struct parcel_line lines[DSCP_COUNT];
	uint64_t line_bytes[DSCP_COUNT];
	struct sim_port_stats stats;
};

struct sim_link {
	struct link link;
	struct sim_network *network;
	uint32_t window;
	struct table_link in_network;
	struct sim_host host;
	struct transmit_link transmit;
	struct switch_port port;
	struct mover mover;
	struct sim_nic nic;
	uint64_t pin_limit;
	uint64_t pinned_bytes;
	struct sim_nic_stats nic_stats;
	struct table pins;
};

struct sim_queue {
	struct queue queue;
	struct sim_network *network;
	struct sim_link *link;
	uint64_t socket_bytes;
	uint32_t mbufs_out;
	uint32_t rails; /* These two are its loop's alone. The rest is under the network's lock. */
	uint32_t rails_with_news;
	struct table_link in_network;
	TAILQ_ENTRY(sim_queue) in_waiting;
	struct parcel_line inbox;
	uint32_t inbox_count;
	uint64_t inbox_bytes;
	uint64_t busy_until_ns;
	_Atomic uint64_t next_ns; /* The inbox's first, so that an idle poll takes no lock. */
};

struct sim_cut {
	struct wharf_address from;
	struct wharf_address to;
	TAILQ_ENTRY(sim_cut) in_network;
};

struct sim_network {
	char *name;
	bool is_virtual;
	/* Under the lock of the list of networks. */
	TAILQ_ENTRY(sim_network) in_process;
	bool has_creator;

	pthread_mutex_t lock; /* Taken in real time alone. */
	uint64_t virtual_ns;
	/* Two streams, so that a loop's use of chance does not shift the faults. */
	uint64_t fault_chance;
	uint64_t loop_chance;
	struct sim_faults faults;
	struct sim_stats stats;
	sim_tap *tap;
	void *tap_context;
	TAILQ_HEAD(, sim_cut) cuts;
	sim_doorbell *doorbell;
	struct table links; /* Changed under both locks. */
	struct table queues;
	TAILQ_HEAD(, sim_queue) waiting; /* Those whose inboxes are not empty. */
	struct parcel *in_flight;	 /* A skew heap, soonest first. */
	uint64_t launched;
	struct table rails;
	uint64_t rails_opened;
	uint32_t windows_opened;
	uint32_t rails_with_news;
	_Atomic uint64_t next_ns; /* The soonest in flight, for the same reason as a queue's. */
};

static inline void
network_lock(struct sim_network *network)
{
	if (!network->is_virtual)
		pthread_mutex_lock(&network->lock);
}

static inline void
network_unlock(struct sim_network *network)
{
	if (!network->is_virtual)
		pthread_mutex_unlock(&network->lock);
}

static inline bool
same_ip(const struct wharf_address *a, const struct wharf_address *b)
{
	return memcmp(a->ip, b->ip, sizeof(a->ip)) == 0;
}

static inline struct sim_link *
link_of(struct link *link)
{
	return container_of(link, struct sim_link, link);
}

static inline uint64_t
place_key(const struct wharf_address *address, uint16_t port)
{
	uint64_t low;

	memcpy(&low, &address->ip[8], sizeof(low));
	return low + port;
}

static inline void
publish_due(_Atomic uint64_t *next_ns, const struct parcel *first)
{
	/* Only a hint: whoever acts on it takes the lock. */
	atomic_store_explicit(next_ns, first != NULL ? first->due_ns : NEVER, memory_order_relaxed);
}

/* Joins a network, making it in real time if need be. A link with no address gets a free one. */
int wf_sim_join(const char *name, struct sim_link *link);
void wf_sim_leave(struct sim_link *link);

/* Gives a link a mover. */
void wf_mover_fit(struct sim_link *link, uint32_t least_bytes, uint32_t max_rails,
		  uint64_t pin_limit);

/* An empty parcel, or NULL. */
struct parcel *wf_parcel_create(uint16_t room);
void wf_parcel_free(struct parcel *parcel);

/* These need the network's lock. */

bool wf_sim_is_cut(const struct sim_network *network, const struct wharf_address *from,
		   const struct wharf_address *to);

struct sim_link *wf_sim_find_link(const struct sim_network *network,
				  const struct wharf_address *address);

/* Sends a copy of the parcel. */
void wf_wire_send(struct sim_link *link, const struct parcel *parcel);

/* Puts a parcel in flight until it is due. */
void wf_wire_fly(struct sim_network *network, struct parcel *parcel);

/* Moves what has arrived by now into inboxes. */
void wf_wire_settle(struct sim_network *network, uint64_t now_ns);

bool wf_link_has_room(const struct sim_link *link);
/* Takes a datagram's turn on the transmit link. Returns how long it will be until it has left. */
uint64_t wf_link_send(struct sim_link *link, uint32_t length);

/* These take the parcel. */
void wf_port_enter(struct sim_link *link, struct parcel *parcel);
void wf_socket_enter(struct sim_network *network, struct parcel *parcel);
void wf_piece_arrive(struct sim_network *network, struct parcel *parcel);

/* The parcel that was leaving has left. */
void wf_port_send_next(struct sim_link *link);
void wf_port_clear(struct sim_link *link);

/* What a datagram takes of a socket's buffer. */
uint32_t wf_socket_charge(uint32_t length);
/* False if the queue's address is taken. */
bool wf_socket_attach(struct sim_queue *queue);
void wf_socket_detach(struct sim_queue *queue);
/* The inbox's first parcel, if it is through the bottleneck. */
struct parcel *wf_socket_take(struct sim_queue *queue, uint64_t now_ns);

#endif
