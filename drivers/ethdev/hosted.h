/*
 * A port that the program drives. The program plays the NIC: it feeds frames into a ring that a
 * loop receives from, and drains another that the loop transmits to. Feeding only chooses the ring,
 * so it needs nothing of a loop's, and the loop's station reads each frame as it would a port's.
 */
#ifndef WHARF_ETHDEV_HOSTED_H
#define WHARF_ETHDEV_HOSTED_H

#include "ethdev/lan.h"
#include "hosting.h"

/* One loop's place on a hosted port. */
struct guest {
	struct station station;
	struct hosted *hosted;
	struct rte_ring *input; /* Whole frames, added under the station's delivery_lock. */
	struct rte_ring *output;
	uint16_t polls;

	/* Read and written by those who feed it. */
	alignas(RTE_CACHE_LINE_SIZE) atomic_bool asleep;
	_Atomic uint16_t queue_id;
};

struct wharf_hosted_queue {
	struct hosted *hosted;
	struct rte_ring *output; /* It outlasts a loop, whose last words are drained from it. */
	struct guest *_Atomic guest;

	/* Written by whoever feeds it. */
	alignas(RTE_CACHE_LINE_SIZE) atomic_uint_fast64_t taken;
	atomic_uint_fast64_t copied;
	atomic_uint_fast64_t dropped_full;
	atomic_uint_fast64_t dropped_no_mbuf;
};

struct hosted {
	struct link link;
	struct lan lan;
	struct queue_ops queue_ops;
	struct wharf_hosted_options options;
	struct wharf_device *device;
	struct wharf_device_info description;
	link_listener *listener;
	union mac mac;
	uint16_t queue_count;
	/* For the loop that is opening, under the device's mutex. NULL for any that is free. */
	struct wharf_hosted_queue *chosen;
	struct guest *guests; /* As many as the lan has stations. */
	struct wharf_hosted_queue queues[];
};

static inline struct hosted *
wf_hosted_of(struct link *link)
{
	return container_of(link, struct hosted, link);
}

static inline struct guest *
wf_guest_of(struct queue *queue)
{
	return container_of(queue, struct guest, station.queue);
}

/* guest.c */

struct queue_ops wf_guest_ops(const struct lan *lan);
/* For whoever may have given one something. */
void wf_guests_wake(struct hosted *hosted);

#endif
