/*
 * Hosts round one switch, in virtual time. A process is a loop with one endpoint. It gets a turn
 * only when a packet or a deadline is due, and is then busy for as long as its packets cost.
 */
#ifndef FABRIC_H
#define FABRIC_H

#include <inttypes.h>
#include <stdio.h>

#include <wharf/wharf.h>

#include "bytes.h"
#include "check.h"
#include "core/timers.h"
#include "options.h"
#include "sim/sim.h"

#define PORT 7400

/* Jain's index. */
#define LEAST_FAIRNESS 0.95

/* What every scenario's options can change. */
struct wiring {
	uint64_t mbps;	    /* Of each switch port. */
	uint64_t host_mbps; /* Of each transmit link. */
	uint64_t rtt_us;
	uint64_t buffer;
	uint64_t ecn;
	uint64_t priorities;
	uint64_t ring;
	uint64_t mtu;
	uint64_t window;
	uint64_t socket;
	uint64_t send_ns;
	uint64_t receive_ns;
	uint64_t trace_us;
	uint64_t seed;
	double loss;
};

struct host {
	struct wharf_device *device;
	uint64_t delivered_bytes; /* Of its datagrams, into any socket. */
};

struct process {
	struct timer timer;
	struct wharf_loop *loop;
	struct wharf_cq *cq;
	struct wharf_endpoint *endpoint;
	uint64_t busy_until_ns;
	uint64_t cycles; /* Real ones, in its turns. */
};

/* A request's context. */
struct handler {
	void (*completed)(struct handler *handler, const struct wharf_completion *completion);
	bool may_fail; /* If not, a failure ends the program. */
};

/* Since the fabric was opened, or since tally_take(). */
struct tally {
	uint64_t data_packets; /* Those that carry more than acknowledgements. */
	uint64_t retransmits;
	uint64_t probes;
	uint64_t switch_drops;
	uint64_t socket_drops;
	uint64_t marks;
};

struct fabric {
	struct wiring wiring;
	struct sim_network *network;
	struct host *hosts;
	uint32_t host_count;
	struct timers timers;
	/* Sees what is sent, and may change it, if a scenario sets it. */
	void (*observe)(struct sim_datagram *datagram);
};

extern struct fabric fabric;
/* For requests that need only succeed. */
extern struct handler ignored;

/* Runs the fabric until the condition holds. */
#define RUN_UNTIL(condition)                                                                       \
	for (uint64_t limit_ns = now_ns() + 3600 * SECOND; !(condition);)                          \
	CHECK(fabric_step(limit_ns), "never true: %s", #condition)

/* fabric.c */

/* 100 Gb/s, 10 us, a shallow buffer with ECN, and loops as fast as on DPDK. */
extern const struct wiring data_centre;

/* Reads the options of the wiring into `fabric.wiring`. */
void wiring_read(struct wiring usual);
/* Call it after the last option. */
void fabric_open(uint32_t host_count);
/* Closes the processes too. */
void fabric_close(void);

uint64_t now_ns(void);
struct wharf_address address_of(uint32_t host, uint16_t port);
uint32_t host_index(const struct wharf_address *address);

/* Does what is next, unless that is after the limit. */
bool fabric_step(uint64_t limit_ns);
void fabric_run_for(uint64_t time_ns);

/* Its queues take `depth` requests each way. With port 0 it is a client. */
struct process *process_open(uint32_t host, uint16_t port, uint32_t depth);
void process_close(struct process *process);
/* Closes it without a word to its peers. */
void process_kill(struct process *process);
/* After a post from outside its own turn. */
void process_wake(struct process *process);
wharf_peer_t process_meet(struct process *process, const struct wharf_endpoint *endpoint);
struct wharf_loop_stats process_stats(const struct process *process);
void processes_visit(void (*visit)(const struct process *process));

/* figures.c */

bool tally_tap(struct sim_datagram *datagram, void *context);
/* Before it closes. */
void tally_process(const struct process *process);
struct tally tally_take(void);
double tally_retransmitted(const struct tally *tally);
void tally_print(const struct tally *tally);

/* The queue of the port in front of host 0, where scenarios put their receiver. */
void queue_forget(void);
void queue_print(void);
void trace_start(void);

/* What share of a port's rate so many bytes are, and the most that a write's headers leave. */
double link_share(uint64_t bytes, uint64_t time_ns);
double payload_share(void);
/* Of what hosts from 1 on have delivered since the last call. */
double fairness_take(uint32_t count);
size_t heap_bytes(void);
/* Ends the line of figures. */
bool verdict(bool passed);

/* stream.c */

/* Writes, one after another. */
struct stream {
	struct handler handler;
	struct process *process;
	wharf_peer_t peer;
	uint64_t unposted;
	uint64_t in_flight;
};

struct streams {
	uint64_t size;
	uint64_t written_bytes;
	uint32_t finished;
	void *bytes;
	struct process *target;
	struct wharf_remote remote;
};

extern struct streams streams;

/* Every stream writes `size` bytes at a time to the same place, in a process of host 0. */
void streams_aim(struct process *target, uint64_t size);
void stream_start(struct stream *stream, struct process *process, uint64_t count, uint64_t depth);

/* The scenarios. Each returns whether it met its targets. */

bool incast(void);
bool priority(void);
bool idle(void);
bool all_to_all(void);
bool path(void);
bool clients(void);

#endif
