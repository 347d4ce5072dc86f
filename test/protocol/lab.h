/* Two real loops on a network in virtual time, and a log of every datagram that they send. */
#ifndef TEST_LAB_H
#define TEST_LAB_H

#include <criterion/criterion.h>

#include <wharf/wharf.h>

#include "base/clock.h"
#include "bytes.h"
#include "sim/sim.h"
#include "transport/wire.h"

#define ONE_WAY	     (20 * MICROSECOND)
#define ROUND_TRIP   (2 * ONE_WAY)
#define PEER_TIMEOUT SECOND
#define IDLE_TIMEOUT (30 * SECOND) /* The default. */
#define EAGER_BYTES  2000
#define REGION_BYTES 4096

/* For the type of packet to count or find. */
#define ANY_PACKET 0

/* A request's context, which its completion overwrites. */
typedef struct wharf_completion ticket;

#define AWAIT(request, status) lab_await(HERE, request, WHARF_STATUS_##status)

/* On lab.near. Their arguments are the fields of the options, and of the request. */
#define OPEN(...)	    node_open(&lab.near, (struct wharf_endpoint_options){__VA_ARGS__})
#define POST(endpoint, ...) lab_post(endpoint, (struct wharf_request){__VA_ARGS__})
/* Takes its next event, which must be of that kind and status. */
#define EVENT(kind, status) lab_event(HERE, WHARF_EVENT_##kind, WHARF_STATUS_##status)
#define NO_EVENT()	    lab_event(HERE, 0, WHARF_STATUS_OK)

struct node {
	struct wharf_device *device;
	struct wharf_loop *loop;
	struct wharf_cq *cq;
	struct wharf_endpoint *endpoint;
	struct wharf_address address;
	wharf_peer_t peer; /* Where its requests go: at first, to the other node. */
	uint8_t *memory;   /* A blank region, between two more that are no region. */
	struct wharf_remote region;
	bool stopped;
	/* Completions that end no request: how many of each op, and the newest. */
	unsigned int unasked[WHARF_OP_EVENT + 1];
	ticket last_unasked;
};

extern struct lab {
	struct sim_network *network;
	struct node near, far;
	struct node third;    /* Only if a test starts it. */
	const uint8_t *story; /* REGION_BYTES of noise, the same in every run. */
	sim_tap *meddler;     /* Sees each datagram after the log has. */
	unsigned int logged;
} lab;

void lab_open(void);
/* The same, with an idle timeout for each loop. */
void lab_open_hasty(uint64_t near_idle_us, uint64_t far_idle_us);
/* The network alone, for a test that starts its own nodes. */
void lab_open_empty(void);
void lab_close(void);
uint64_t lab_now(void);
void lab_run(uint64_t ns);
/* Runs until the instant that the request completes. */
void lab_await(const char *where, const ticket *request, enum wharf_status status);
ticket *lab_post(struct wharf_endpoint *endpoint, struct wharf_request request);
struct wharf_event lab_event(const char *where, enum wharf_event_kind kind,
			     enum wharf_status status);

/* Empties the log. */
void lab_forget(void);
const struct sim_datagram *lab_entry(unsigned int index);
unsigned int lab_count(const struct node *from, uint8_t type);
/* The newest in the log. There must be one. */
const struct sim_datagram *lab_last(const struct node *from, uint8_t type);
/* Drops one packet of that type, after letting `skip` of them pass. */
void lab_lose(const struct node *from, uint8_t type, unsigned int skip);
/* The network complains to lab.near of what it sent to that address. */
void lab_complain(struct wharf_address to, enum wharf_cause cause, uint32_t max_datagram);
/* Sends a message from one node to the other, and checks it. */
void lab_deliver(struct node *from, struct node *to);

/* It is aimed at nobody. */
void node_start(struct node *node, const char *device, struct wharf_loop_options options);
/* It may be started again. */
void node_close(struct node *node);
struct wharf_endpoint *node_open(const struct node *node, struct wharf_endpoint_options options);
void node_open_endpoint(struct node *node);
struct wharf_loop_stats node_stats(const struct node *node);
/* Sends and writes are of the story's beginning. */
ticket *node_send(const struct node *node, size_t length);
ticket *node_write(const struct node *node, size_t length, struct wharf_remote to);
ticket *node_receive(const struct node *node, void *buffer, size_t length);
ticket *node_read(const struct node *node, void *buffer, size_t length, struct wharf_remote from);

static inline bool
is_pending(const ticket *request)
{
	return request->op == 0;
}

#endif
