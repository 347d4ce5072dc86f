/*
 * The ethdev driver: UDP over IPv4 over Ethernet, on any DPDK port.
 *
 * Each loop has one of the port's queue pairs. A datagram that turns up on another
 * queue, or that is sent to this same host, reaches its loop through that loop's inbox.
 */
#ifndef WHARF_ETHDEV_H
#define WHARF_ETHDEV_H

#include <stdalign.h>
#include <stdatomic.h>

#include <rte_ethdev.h>

#include "base/thread.h"
#include "driver.h"

#define PORT_QUEUES_MAX 16
/* Mbufs are taken from the pool so many at a time. */
#define PORT_SPARES 8

struct port_queue {
	struct queue queue;
	struct port *port;
	struct rte_mempool *pool;
	struct rte_ring *inbox;
	uint32_t ip; /* In network order. */
	uint16_t port_id;
	uint16_t index;
	uint16_t polls;
	bool has_local; /* A packet for this same host may be waiting to be sent. */
	uint16_t spare_count;
	struct rte_mbuf *spares[PORT_SPARES];

	/* Read and written by other queues' loops. */
	alignas(RTE_CACHE_LINE_SIZE) _Atomic uint16_t udp_port; /* In network order; 0 if vacant. */
	struct lock inbox_lock;
	struct lock vacancy_lock; /* Held to poll it while vacant, and to fill the vacancy. */
};

/* The port's MAC address, in a form that can be read while it changes. */
union mac {
	struct rte_ether_addr address;
	uint64_t word;
};

/* See monitor.c. */
struct monitor {
	pthread_mutex_t mutex; /* After wf_ports_mutex. */
	link_listener *listener;
	void *context;
	uint32_t flags; /* WHARF_DEVICE_LINK_UP, _RESETTING and _FAILED. */
	bool stopping;
	bool wants_reset;
	bool made_promiscuous;
};

struct port {
	struct link link;
	uint16_t id;
	uint16_t queue_count;
	bool started;
	bool made_here; /* A virtual port, which goes when the device does. */
	_Atomic uint64_t mac;
	struct wharf_device_info description; /* A port that is resetting must not be asked. */
	struct monitor monitor;
	struct port_queue queues[];
};

/* DPDK's control calls are not safe to make from two threads, even on different ports. */
extern pthread_mutex_t wf_ports_mutex;

/* datapath.c */
extern const struct queue_ops wf_port_queue_ops;

/* monitor.c */
int wf_monitor_start(struct link *link, link_listener *listener, void *context);
/* Looks at the port now, and returns the monitor's flags. The caller holds that mutex. */
uint32_t wf_monitor_look(struct port *port);
/* The same caller, before it stops the port. It does nothing to a monitor that never started. */
void wf_monitor_stop(struct port *port);

/* claim.c: which port a device gets. The caller holds that mutex. */
int wf_port_claim(const struct spec *spec, uint16_t *id, bool *made_here);
int wf_port_claim_id(uint16_t id);
void wf_port_release(uint16_t id, bool stop, bool remove);

#endif
