/*
 * What the sim driver's files share: sim.c is the driver, network.c keeps the
 * networks, and wire.c carries datagrams across one.
 */
#ifndef WHARF_SIM_NETWORK_H
#define WHARF_SIM_NETWORK_H

#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/queue.h>

#include "sim.h"

#define SIM_BUCKETS 256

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
	uint64_t due_ns;
	uint64_t number;	     /* Keeps parcels that are due together in order. */
	struct parcel *left, *right; /* In flight. */
	STAILQ_ENTRY(parcel) in_inbox;
};

struct sim_link {
	struct link link;
	struct sim_network *network;
	uint32_t window;
	TAILQ_ENTRY(sim_link) in_network;
};

struct sim_queue {
	struct queue queue;
	struct sim_network *network;
	uint16_t max_datagram;
	uint32_t mbufs_out; /* Its loop's alone. The rest is under the network's lock. */
	TAILQ_ENTRY(sim_queue) in_network;
	TAILQ_ENTRY(sim_queue) in_bucket;
	STAILQ_HEAD(, parcel) inbox;
	uint32_t inbox_count;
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
	TAILQ_HEAD(, sim_link) links;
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
	TAILQ_HEAD(, sim_queue) queues;
	TAILQ_HEAD(sim_bucket, sim_queue) buckets[SIM_BUCKETS];
	struct parcel *in_flight; /* A skew heap, soonest first. */
	uint64_t launched;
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

/* Joins a network, making it in real time if need be. A link with no address gets a free one. */
int wf_sim_join(const char *name, struct sim_link *link);
void wf_sim_leave(struct sim_link *link);

/* An empty parcel, or NULL. */
struct parcel *wf_parcel_create(uint16_t room);
void wf_parcel_free(struct parcel *parcel);

/* These need the network's lock. */

bool wf_sim_is_cut(const struct sim_network *network, const struct wharf_address *from,
		   const struct wharf_address *to);

/* False if the queue's address is taken. */
bool wf_wire_attach(struct sim_queue *queue);
void wf_wire_detach(struct sim_queue *queue);

/* Sends a copy of the parcel. */
void wf_wire_send(struct sim_network *network, const struct parcel *parcel);

/* Moves what has arrived by now into inboxes. */
void wf_wire_settle(struct sim_network *network, uint64_t now_ns);

/* The inbox's first parcel, if it is through the bottleneck. */
struct parcel *wf_wire_take(struct sim_queue *queue, uint64_t now_ns);

#endif
