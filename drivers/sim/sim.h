/*
 * A simulated network in virtual time, for tests. This interface is private.
 *
 *	wf_sim_create("lab", seed, &network);
 *	wharf_device_open("sim,net=lab", NULL, &device);
 *	do
 *		poll every loop until none has work;
 *	while (wf_sim_advance(network, the least of wf_sim_next_ns() and the loops' deadlines));
 *
 * One thread uses the network and everything on it. The same seed and the same
 * calls give the same run.
 *
 * A datagram meets, in this order: the tap, its host's transmit link, the cuts, the faults, the
 * delay, the switch port in front of its destination, and the socket of whichever loop has that
 * address by then. One that stays on its host skips the link and the port.
 *
 * With `offload=` a device also has a mover. What crosses its rails meets only the cuts, the delay
 * and the mover's own faults.
 */
#ifndef WHARF_SIM_H
#define WHARF_SIM_H

#include "driver.h"

#define SIM_DATAGRAM_MAX  (DRIVER_MTU_MAX - DRIVER_IP_OVERHEAD)
#define SIM_QUEUE_DEFAULT 4096
/* Around each IP packet: preamble, header, frame check and gap. */
#define SIM_ETHERNET_OVERHEAD 38
/* Linux's net.core.rmem_default. */
#define SIM_STOCK_SOCKET_BYTES 212992
/* How long a mover waits for an answer that will not come. */
#define SIM_RAIL_TIMEOUT_NS UINT64_C(200000000)

struct sim_network;

/* Chances are from 0 to 1, for each datagram. All zero is a perfect, instant network. */
struct sim_faults {
	double loss;
	double duplicate;
	double corrupt;	      /* A bit is flipped, or the end is cut off. */
	double reorder;	      /* It is late by up to `reorder_ns`. */
	double mark;	      /* It gets ECN's mark, if it can take one. */
	double transmit_full; /* The sender's queue takes no more of this burst. */
	double no_mbuf;	      /* The sender cannot allocate it. */
	uint64_t delay_ns;
	uint64_t jitter_ns; /* Up to this much more, so it reorders too. */
	uint64_t reorder_ns;
	/* The bottleneck in front of each loop. */
	uint64_t bytes_per_s;	/* 0 for no limit. */
	uint32_t queue_packets; /* 0 for SIM_QUEUE_DEFAULT. */
	/* A mover's: the first two for each piece of a move, and the rest for each call. */
	double rail_break; /* The borrower's end fails, with any later pieces on their way. */
	double rail_stall; /* It is late, with those behind it, by up to 25 ms. */
	double no_pin;
	double no_window;
	double no_rail; /* It cannot be opened, or joined. */
};

/* A device's mover. */
struct sim_nic {
	uint32_t max_move;     /* At least 64. */
	uint32_t inline_bytes; /* At most 64. */
	bool has_atomics;
};

/* How a device is wired to the switch, in virtual time. Each zero is no limit, or off. */
struct sim_host {
	/* Its transmit link, which its loops share. A full ring pushes back. */
	uint64_t link_bits_per_s;
	uint32_t ring_packets;
	/* The switch's port towards it. With priorities, each DSCP has such a buffer to itself. */
	uint64_t port_bits_per_s;
	uint64_t buffer_bytes;
	uint64_t mark_bytes; /* A packet that finds more than this queued gets ECN's mark. */
	bool has_priorities; /* The highest DSCP always goes next. */
	/* For each loop that opens from now on, counted as Linux does. It overrides `window=`. */
	uint64_t socket_bytes;
};

struct sim_port_stats {
	uint64_t queued_bytes; /* Now. */
	uint64_t most_queued_bytes;
	uint64_t packets;
	uint64_t found_bytes; /* The sum of the queues that those packets found. */
};

struct sim_nic_stats {
	uint64_t landings; /* Pieces that changed this host's memory. */
	/* When it last closed a rail on a move that had got somewhere, and was not collected. */
	uint64_t cut_short_ns;
};

struct sim_stats {
	uint64_t sent;
	uint64_t received;
	uint64_t cut; /* Dropped by a cut or by the tap. */
	uint64_t lost;
	uint64_t duplicated;
	uint64_t corrupted;
	uint64_t reordered;
	uint64_t marked;
	uint64_t congested;	  /* The switch's buffer was full. */
	uint64_t unreachable;	  /* No loop had the address. */
	uint64_t oversize;	  /* Longer than the receiver's MTU. */
	uint64_t overflowed;	  /* The receiver's queue was full. */
	uint64_t pushed_back;	  /* By `transmit_full` or `no_mbuf`. */
	uint64_t leaked;	  /* Mbufs that a loop still had when it closed. */
	uint64_t pieces;	  /* Of moves, and their answers, that have arrived. */
	uint64_t pieces_refused;  /* For their key, rights or bounds. */
	uint64_t pieces_orphaned; /* They changed memory after their borrower had closed its end. */
	uint64_t rails_failed;
	uint64_t rails_broken;	 /* Those that failed by `rail_break`, or for want of memory. */
	uint64_t mover_refusals; /* By `no_pin`, `no_window` or `no_rail`. */
};

/* It holds its bytes, so assignment keeps a copy that can be injected later. */
struct sim_datagram {
	struct wharf_address from;
	struct wharf_address to;
	uint64_t delay_ns; /* On top of the network's. */
	uint32_t length;
	uint8_t dscp;
	bool markable; /* ECT */
	bool marked;   /* CE */
	uint8_t bytes[SIM_DATAGRAM_MAX];
};

/* Sees each datagram as it is sent. It may change any field, and inject. False drops it. */
typedef bool sim_tap(struct sim_datagram *datagram, void *context);

/* Hears of each datagram that joins a loop's queue, and from when it can be received. */
typedef void sim_doorbell(struct queue *queue, const struct wharf_address *from, uint32_t length,
			  uint64_t due_ns);

/* Devices join it with "sim,net=NAME". -EEXIST: the name is taken. */
int wf_sim_create(const char *name, uint64_t seed, struct sim_network **network);

/* It goes once its devices have closed. */
void wf_sim_destroy(struct sim_network *network);

/* The faults, to be changed in place at any time. */
struct sim_faults *wf_sim_faults(struct sim_network *network);
const struct sim_stats *wf_sim_stats(const struct sim_network *network);

/* Wires a device that has sent nothing yet. */
int wf_sim_wire(struct link *link, const struct sim_host *host);
/* All but `queued_bytes` may be cleared at any time. */
struct sim_port_stats *wf_sim_port_stats(struct link *link);

/* Changes the mover of a device that has no loop yet. */
void wf_sim_tune(struct link *link, const struct sim_nic *nic);
const struct sim_nic_stats *wf_sim_nic_stats(struct link *link);
/* Whether its mover could touch any of these bytes. */
bool wf_sim_is_pinned(struct link *link, const void *base, size_t length);

uint64_t wf_sim_now_ns(const struct sim_network *network);

/* When anything next moves: now if it is waiting for a poll, and NEVER if there is nothing. */
uint64_t wf_sim_next_ns(const struct sim_network *network);

/*
 * To run thousands of loops, poll only those that are due. These give the same time in its parts,
 * at a constant cost: that of datagrams in flight, and that of each loop's queue.
 */
uint64_t wf_sim_next_in_flight_ns(const struct sim_network *network);
uint64_t wf_sim_next_in_queue_ns(const struct queue *queue);
void wf_sim_doorbell(struct sim_network *network, sim_doorbell *doorbell);

/* Moves the clock on to a time, unless that has passed. False, with no move, for NEVER. */
bool wf_sim_advance(struct sim_network *network, uint64_t to_ns);

/*
 * Drops whatever is sent from one address to another, in that direction alone.
 * NULL is anyone, and port 0 is any port. A loop that closes behind
 * wf_sim_cut(network, &its_address, NULL) looks as if it was killed.
 */
int wf_sim_cut(struct sim_network *network, const struct wharf_address *from,
	       const struct wharf_address *to);

/* Undoes one wf_sim_cut() that had the same arguments. */
void wf_sim_mend(struct sim_network *network, const struct wharf_address *from,
		 const struct wharf_address *to);

/* Sets the tap, or removes it if NULL. */
void wf_sim_tap(struct sim_network *network, sim_tap *tap, void *context);

/* Delivers a datagram after its own `delay_ns`, past the tap, the cuts and the faults. */
void wf_sim_inject(struct sim_network *network, const struct sim_datagram *datagram);

/* Has the driver of the loop at `at` make a complaint, after a delay. */
void wf_sim_complain(struct sim_network *network, const struct wharf_address *at,
		     const struct complaint *complaint, uint64_t delay_ns);

#endif
