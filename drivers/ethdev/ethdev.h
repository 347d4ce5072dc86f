/*
 * The ethdev driver: UDP over IP over Ethernet, on any DPDK port. This is the half that drives the
 * port, and lan.h is the half that knows what the frames mean.
 *
 * Each loop has one of the port's queue pairs. A datagram that turns up on another
 * queue, or that is sent to this same host, reaches its loop through that loop's inbox.
 */
#ifndef WHARF_ETHDEV_H
#define WHARF_ETHDEV_H

#include <net/if.h>

#include <rte_ethdev.h>

#include "ethdev/lan.h"

#define PORT_QUEUES_MAX STATIONS_MAX
/* Mbufs are taken from the pool so many at a time. */
#define PORT_SPARES 8
/* The advice for a failure that only the port's driver can explain. */
#define SEE_LOG "see DPDK's log, which Wharf's own EAL prints if WHARF_EAL_LOG=1 is set"

struct port_queue {
	struct port *port;
	struct rte_mempool *pool;
	struct rte_flow *rule; /* That steers its loop's datagrams to it, or NULL. */
	uint16_t port_id;
	uint16_t index;
	uint16_t polls;
	uint16_t spare_count;
	struct rte_mbuf *spares[PORT_SPARES];
	struct station station;
	struct lock vacancy_lock; /* Held to poll it while vacant, and to fill the vacancy. */
	bool lacks_rule;	  /* The port refused its loop one. */
};

/* One of a port's counters, which runs from before the device opened and which others may reset. */
struct port_count {
	uint64_t read;
	_Atomic uint64_t risen;
};

/* See monitor.c. */
struct monitor {
	pthread_mutex_t mutex; /* After wf_ports_mutex. */
	link_listener *listener;
	void *context;
	uint32_t flags; /* WHARF_DEVICE_LINK_UP, _RESETTING and _FAILED. */
	union mac mac;
	bool stopping;
	bool wants_reset;
	atomic_bool has_faulted; /* So its flow rules may be gone, even if it has recovered. */
	unsigned int ticks;
	bool has_counted;
	struct port_count missed, receive_errors, send_errors, mbuf_failures;
};

struct port {
	struct link link;
	struct lan lan;
	struct queue_ops queue_ops;
	uint16_t id;
	uint16_t queue_count;
	bool started;
	bool made_here; /* A virtual port, which goes when the device does. */
	bool takes_rules;
	bool joined_groups;
	bool made_allmulticast;
	bool made_promiscuous;
	/* See interface.c. */
	int interface_socket;
	char interface[IF_NAMESIZE];
	struct wharf_device_info description; /* A port that is resetting must not be asked. */
	struct monitor monitor;
	struct port_queue queues[];
};

static inline bool
wf_port_is(const struct rte_eth_dev_info *info, const char *driver)
{
	return strcmp(info->driver_name, driver) == 0;
}

/*
 * DPDK's control calls are not safe to make from two threads, even on different ports. Callers of
 * all that follows hold this, unless it says otherwise.
 */
extern pthread_mutex_t wf_ports_mutex;

/* datapath.c */
struct queue_ops wf_port_queue_ops(const struct lan *lan);

/* setup.c */
uint32_t wf_port_usual_mtu(const struct rte_eth_dev_info *info);
uint16_t wf_port_most_queues(const struct rte_eth_dev_info *info);
/* `port` has its lan and the queues that were asked for, and its MTU if that was given. */
int wf_port_start(struct port *port, bool offloads);
/* Its first half, which changes nothing of DPDK's: the checks, the interface and the MTU. */
int wf_port_fit(struct port *port, struct rte_eth_dev_info *info);
/* What can be done of that before the port exists, with no mutex. `vdev` may be NULL. */
int wf_port_fit_unseen(struct port *port, const char *vdev);

/* filter.c: which frames the port receives, and on which queue. */
void wf_filter_open(struct port *port);
void wf_filter_close(struct port *port);
/* Where the port cannot, datagrams are passed on from whichever queue they come to. */
void wf_filter_steer(struct port_queue *queue, uint16_t udp_port);
void wf_filter_unsteer(struct port_queue *queue);
/* Whether the port steers for every loop. */
bool wf_filter_steers(const struct port *port);

/* interface.c: the kernel's interface under an af_packet port. Other ports have none. */
int wf_interface_open(struct port *port, const struct rte_eth_dev_info *info);
void wf_interface_close(struct port *port);
/* Of the one that a vdev= value names, which it notes in `port`. Otherwise UINT32_MAX. */
uint32_t wf_interface_mtu_unseen(struct port *port, const char *vdev);
/* These two have nothing against a port that has none. */
uint32_t wf_interface_mtu(const struct port *port);
bool wf_interface_is_running(const struct port *port);
bool wf_interface_join(const struct port *port, const struct rte_ether_addr *group);

/* monitor.c */
/* It takes the mutex itself. */
int wf_monitor_start(struct link *link, link_listener *listener, void *context);
/* So does this, if it needs it. */
void wf_monitor_count(struct link *link, bool fresh, struct wharf_device_stats *stats);
/* Looks at the port now, and returns the monitor's flags. */
uint32_t wf_monitor_look(struct port *port);
/* Before the port is stopped. It does nothing to a monitor that never started. */
void wf_monitor_stop(struct port *port);

/* claim.c: which port a device gets. */
/* Fails unless the string names one port. It needs no mutex. */
int wf_port_check_named(const struct spec *spec);
int wf_port_find(const char *text, uint16_t *id);
int wf_port_claim(const struct spec *spec, uint16_t *id, bool *made_here);
int wf_port_claim_id(uint16_t id);
bool wf_port_is_claimed(uint16_t id);
void wf_port_release(uint16_t id, bool stop, bool remove);

/* ring_pair.c: frees what a port sent to a partner that nobody reads, which pins its pools. */
void wf_ring_pair_discard(uint16_t id);

/* diagnose.c: each fails, with the likeliest reason why there is no such port. */
int wf_fail_no_port(const char *name);
int wf_fail_no_vdev(const char *name, const char *arguments);
/* Fails if this thread lacks a capability that a driver needs. `name` is its, or a port's. */
int wf_check_privileges(const char *name);

#endif
