/* A device: a driver's link, and the loops and regions on it. */
#ifndef WHARF_CORE_DEVICE_H
#define WHARF_CORE_DEVICE_H

#include <pthread.h>

#include "base/list.h"
#include "base/table.h"
#include "base/thread.h"
#include "core/capture/capture.h"
#include "core/impair.h"
#include "core/stats/report.h"
#include "driver.h"
#include "hub.h"
#include "transport/keyring.h"

struct wharf_device {
	const struct driver *driver;
	struct link *link;
	const struct mover *mover; /* The link's, unless all its channels are protected. */
	struct hub_options hub;
	void *context;
	struct damage damage;
	uint16_t port_low;
	uint16_t port_high;
	/* What peers call its loops, if `advertises`. Port 0 leaves each its own. */
	struct wharf_address advertised;
	bool advertises;
	bool has_key;
	bool publishes;
	bool is_configured; /* Its loops take what the configuration has. */
	uint32_t policy;
	uint64_t site; /* Tells it from devices elsewhere that have the same private address. */

	/* Guards the rest, and the link's control calls. It is taken before any loop's lock. */
	pthread_mutex_t mutex;
	struct list loops;
	struct table regions; /* By key. */
	uint64_t key_state;
	struct keyring keyring;
	struct capture capture;

	/* Held as well to change `loops`, so that a driver can report without the mutex. */
	struct lock loops_lock;

	struct device_report report;
};

/* Fills in the options from the configuration. */
int wf_device_open(const struct spec *spec, struct wharf_device_options *options,
		   struct wharf_device **device);

/* As wharf_device_preview(), with no configuration. */
int wf_device_preview_alone(const char *spec, struct wharf_device_info *info);

/* Unguessable, except in a simulation. */
uint64_t wf_device_random(const struct wharf_device *device);

#endif
