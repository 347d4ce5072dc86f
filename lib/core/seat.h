/* Giving a loop its address, and its queue and hub there. */
#ifndef WHARF_CORE_SEAT_H
#define WHARF_CORE_SEAT_H

#include "core/device.h"

/* What a loop has of its device. */
struct seat {
	struct queue *queue;
	struct hub *hub; /* NULL unless the device shares memory. */
	struct wharf_address address;
};

/* For a loop with that `listen` option. The caller holds the mutex. */
int wf_seat_open(struct wharf_device *device, const char *listen, struct seat *seat);

#endif
