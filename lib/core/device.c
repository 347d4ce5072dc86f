#include "core/device.h"

#include <stdlib.h>

#include <rte_string_fns.h>

#include <wharf/dpdk.h>
#include <wharf/request.h>

#include "base/address.h"
#include "base/error.h"
#include "base/sized.h"
#include "common/spec.h"
#include "core/loop.h"
#include "core/region.h"

/* IANA's range for ports that nobody chose. */
#define PICKED_PORT_LOW 49152

uint64_t
wf_device_random(const struct wharf_device *device)
{
	uint64_t value;

	if (device->link->world != NULL)
		return device->link->world->random(device->link);
	arc4random_buf(&value, sizeof(value));
	return value;
}

static int
give_info(const struct driver *driver, struct wharf_device_info *ours,
	  struct wharf_device_info *theirs)
{
	rte_strscpy(ours->driver, driver->name, sizeof(ours->driver));
	ours->max_datagram = ours->mtu - DRIVER_IP_OVERHEAD;
	ours->max_one_packet = wf_message_room(ours->max_datagram);
	ours->max_list = WHARF_LIST_MAX;
	ours->max_length = WHARF_LENGTH_MAX;
	return wf_sized_out(theirs, ours, sizeof(*ours));
}

int
wharf_device_discover(unsigned int index, struct wharf_device_info *info)
{
	unsigned int found = 0;

	WF_REQUIRE(info);
	for (const struct driver *const *driver = wf_drivers; *driver != NULL; driver++) {
		for (unsigned int i = 0;; i++) {
			struct wharf_device_info ours = {0};

			if (!(*driver)->discover(i, &ours))
				break;
			if (found++ == index)
				return give_info(*driver, &ours, info);
		}
	}
	return wf_fail(ENOENT, "there is no device number %u: there are %u", index, found);
}

int
wharf_device_query(struct wharf_device *device, struct wharf_device_info *info)
{
	struct wharf_device_info ours = {0};

	WF_REQUIRE(device);
	WF_REQUIRE(info);
	pthread_mutex_lock(&device->mutex);
	device->link->ops->describe(device->link, &ours);
	pthread_mutex_unlock(&device->mutex);
	return give_info(device->driver, &ours, info);
}

static int
open_link(struct wharf_device *device, const struct spec *spec)
{
	uint64_t memory = 0;
	int error;

	device->driver = spec->driver;
	device->port_low = PICKED_PORT_LOW;
	device->port_high = UINT16_MAX;
	if (wf_spec_ports(spec, "udp_ports", &device->port_low, &device->port_high) < 0 ||
	    wf_spec_number(spec, "memory", UINT64_C(16) << 20, UINT64_C(64) << 30, &memory) < 0 ||
	    wf_damage_read(spec, &device->damage) < 0)
		return -EINVAL;
	error = wharf_eal_start(memory);
	return error < 0 ? error : spec->driver->open(spec, &device->link);
}

static void
tell_loops(void *context, enum wharf_event_kind kind)
{
	struct wharf_device *device = context;
	const struct wharf_event event = {.kind = kind, .context = device->context};

	wf_lock(&device->loops_lock);
	LIST_EACH(link, &device->loops)
		wf_event_raise(OWNER(link, struct wharf_loop, device_link), &event);
	wf_unlock(&device->loops_lock);
}

int
wharf_device_open(const char *spec, const struct wharf_device_options *options,
		  struct wharf_device **device)
{
	struct wharf_device_options settings;
	struct wharf_device *made;
	struct spec parsed;
	int error;

	WF_REQUIRE(spec);
	WF_REQUIRE(device);
	error = wf_sized_in(&settings, sizeof(settings), options);
	if (error == 0)
		error = wf_spec_parse(spec, &parsed);
	if (error != 0)
		return error;
	made = calloc(1, sizeof(*made));
	error = made == NULL ? wf_fail_memory() : open_link(made, &parsed);
	if (error < 0) {
		free(made);
		return error;
	}

	made->context = settings.context;
	made->key_state = wf_device_random(made);
	pthread_mutex_init(&made->mutex, NULL);
	wf_list_init(&made->loops);
	if (made->link->ops->listen != NULL)
		error = made->link->ops->listen(made->link, tell_loops, made);
	if (error < 0) {
		wharf_device_close(made);
		return error;
	}
	*device = made;
	return 0;
}

int
wharf_device_close(struct wharf_device *device)
{
	WF_REQUIRE_OR_DONE(device);
	LIST_EACH(link, &device->loops)
		wharf_loop_close(OWNER(link, struct wharf_loop, device_link));
	TABLE_EACH(link, &device->regions)
		wharf_region_deregister(OWNER(link, struct wharf_region, grant.link));
	wf_table_free(&device->regions);
	device->link->ops->close(device->link);
	pthread_mutex_destroy(&device->mutex);
	free(device);
	return 0;
}

void *
wharf_device_context(const struct wharf_device *device)
{
	return device->context;
}

static bool
port_in_use(struct wharf_device *device, uint16_t port)
{
	LIST_EACH(link, &device->loops) {
		if (OWNER(link, struct wharf_loop, device_link)->queue->address.port == port)
			return true;
	}
	return false;
}

/* From a random start, so that a restarted client is seldom at its old address. */
static int
pick_port(struct wharf_device *device, uint16_t *port)
{
	uint32_t count = device->port_high - device->port_low + 1u;
	uint32_t start = wf_device_random(device) % count;

	for (uint32_t i = 0; i < count; i++) {
		*port = device->port_low + (start + i) % count;
		if (!port_in_use(device, *port))
			return 0;
	}
	return wf_fail(EADDRINUSE,
		       "every UDP port from %u to %u is in use: widen udp_ports=", device->port_low,
		       device->port_high);
}

int
wf_device_open_queue(struct wharf_device *device, uint16_t port, struct queue **queue)
{
	if (port != 0 && port_in_use(device, port))
		return wf_fail(
			EADDRINUSE,
			"UDP port %u is in use by another loop: choose another, or 0 for any",
			port);
	if (port == 0 && pick_port(device, &port) < 0)
		return -EADDRINUSE;
	return device->link->ops->open_queue(device->link, port, queue);
}
