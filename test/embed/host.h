/*
 * A DPDK application for Wharf to be a guest of. It has its own EAL and pool, and drives both
 * ports of a ring pair. Each wharf_loop_poll() in a test has a round of its work around it, so the
 * fixture's `server`, `client` and ways of waiting serve as ever.
 *
 * The teardown checks that every mbuf is back in the pool.
 */
#ifndef TEST_HOST_H
#define TEST_HOST_H

#include <rte_ethdev.h>

#include <wharf/dpdk.h>

#include "fixture.h"

#define HOST_SUITE(name) TestSuite(name, .fini = hosts_stop, .timeout = 180)

/* A hosted server, and a hosted client that is aimed at it. */
#define HOSTS(...) hosts_start((struct hosting){__VA_ARGS__})

#define SERVER_IPV6 "2001:db8::1"
#define CLIENT_IPV6 "2001:db8::2"

#define HOST_QUEUES 4
#define HOST_BURST  32

struct hosting {
	uint16_t queues;
	uint16_t data_room; /* Of the pool's mbufs. */
	bool v6;
	const char *keys;
	/* By end. The size, context and port are filled in, as is the pool unless it is given. */
	struct wharf_hosted_options options[2];
	struct side_options server;
	struct side_options client;
};

struct host {
	uint16_t port;
	uint16_t queue_count;
	struct wharf_device *device;
	struct wharf_hosted_queue *queues[HOST_QUEUES];
	/* Another device on the port, which is fed what the first leaves. */
	struct wharf_hosted_queue *second;

	/* For a test to set. */
	bool deaf;     /* It loses what it receives. */
	bool resting;  /* It moves nothing. */
	uint16_t skew; /* What is drained from queue n is sent on queue n + skew. */
	struct rte_mbuf *(*disguise)(struct rte_mbuf *packet); /* For each that it receives. */

	unsigned int handed_back;
	unsigned int receive_calls;
	unsigned int transmit_calls;
};

extern struct host hosts[2];
extern struct host *const server_host;
extern struct host *const client_host;
extern struct rte_mempool *host_pool;
/* What every port claims to have, besides its own. No ring port has a checksum offload. */
extern uint64_t pretended_offloads;
/* The name that every port gives for its driver, unless this is NULL. */
extern const char *pretended_driver;

/* The steps of hosts_start(): EAL and two ports; starting one; a device on it. */
void hosts_prepare(uint16_t queues, uint16_t data_room);
void host_start_port(const struct host *host);
void host_open(enum end end, struct hosting hosting);
void hosts_start(struct hosting hosting);
void hosts_stop(void);

struct rte_mempool *host_make_pool(unsigned int count, uint16_t data_room);
/* The options that would open a device on the host's port. */
struct wharf_hosted_options host_options(const struct host *host);

/* Each returns how many frames it moved. */
unsigned int host_receive(struct host *host);
unsigned int host_transmit(struct host *host);
/* wharf_loop_poll() itself, with no frames moved. */
int poll_only(struct wharf_loop *loop) __asm__("__real_wharf_loop_poll");

struct wharf_hosted_stats host_stats(const struct host *host, uint16_t queue);
uint64_t timeout_of(const struct side *side);

#endif
