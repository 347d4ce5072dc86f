/* The devices of the ends that are in this process. */
#ifndef PERF_DEVICES_H
#define PERF_DEVICES_H

#include <wharf/address.h>
#include <wharf/device.h>

#include "operations.h"
#include "settings.h"

struct devices {
	/* NULL for an end that is elsewhere. The two may be the same. */
	struct wharf_device *at[SIDE_COUNT];
	struct wharf_address server; /* With --connect. */
	uint16_t ring_ports[SIDE_COUNT];
	bool has_ring_pair;
};

/* Call devices_close() afterwards, even if it fails. */
int devices_open(struct devices *devices, const struct settings *settings, struct fault *fault);
void devices_close(struct devices *devices);

#endif
