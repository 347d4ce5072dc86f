#include "core/seat.h"

#include "base/address.h"
#include "base/error.h"
#include "core/loop.h"

static bool
same_host(const struct wharf_address *a, const struct wharf_address *b)
{
	return memcmp(a->ip, b->ip, sizeof(a->ip)) == 0;
}

/* A sandbox may forbid Unix sockets, and the network then reaches this host's peers too. */
static bool
can_do_without_hub(const struct wharf_device *device, int error)
{
	return device->hub.scope != HUB_ALONE &&
	       (error == -EAFNOSUPPORT || error == -EPERM || error == -EACCES);
}

static int
open_at(struct wharf_device *device, const struct wharf_address *address, struct seat *seat)
{
	const struct link_ops *ops = device->link->ops;
	int error;

	LIST_EACH(link, &device->loops) {
		const struct queue *other = OWNER(link, struct wharf_loop, device_link)->queue;

		if (wf_address_equal(&other->address, address))
			return wf_fail(
				EADDRINUSE,
				"UDP port %u is in use by another loop: choose another, or 0 for any",
				address->port);
	}
	error = ops->open_queue(device->link, address, &seat->queue);
	seat->hub = NULL;
	if (error < 0 || device->hub.scope == HUB_NONE)
		return error;
	error = wf_hub_open(&device->hub, seat->queue, &seat->hub);
	if (can_do_without_hub(device, error))
		return 0;
	if (error < 0)
		ops->close_queue(device->link, seat->queue);
	return error;
}

/* From a random start, so that a restarted client is seldom at its old address. */
static int
open_at_any_port(struct wharf_device *device, struct wharf_address address, struct seat *seat)
{
	uint32_t count = device->port_high - device->port_low + 1u;
	uint32_t start = wf_device_random(device) % count;

	for (uint32_t i = 0; i < count; i++) {
		int error;

		address.port = device->port_low + (start + i) % count;
		error = open_at(device, &address, seat);
		if (error != -EADDRINUSE)
			return error;
	}
	return wf_fail(EADDRINUSE,
		       "every UDP port from %u to %u is in use: widen udp_ports=", device->port_low,
		       device->port_high);
}

static int
read_listen(const char *text, const struct link *link, struct wharf_address *address)
{
	int error = wf_address_parse(text, &link->address, address);

	if (error < 0)
		return error;
	if (address->endpoint != 0)
		return wf_fail(EINVAL, "a loop listens on HOST:PORT: drop the ID from \"%s\"",
			       text);
	if (!link->binds_any && !same_host(address, &link->address))
		return wf_fail(
			EADDRNOTAVAIL,
			"\"%s\" is not this device's address: listen on \":%u\", or change ip=",
			text, address->port);
	return 0;
}

/* One port is forwarded to one loop, so it goes to a listener only while no other has it. */
static struct wharf_address
advertised(const struct wharf_device *device, uint16_t own_port, bool listens)
{
	struct wharf_address address = device->advertised;
	bool keeps_own = address.port == 0 || !listens;

	LIST_EACH(link, &device->loops)
		keeps_own |=
			OWNER(link, struct wharf_loop, device_link)->address.port == address.port;
	if (keeps_own)
		address.port = own_port;
	return address;
}

int
wf_seat_open(struct wharf_device *device, const char *listen, struct seat *seat)
{
	struct wharf_address *address = &seat->address;
	const struct link *link = device->link;
	struct wharf_address wanted = link->wildcard != NULL ? *link->wildcard : link->address;
	int error = listen == NULL ? 0 : read_listen(listen, link, &wanted);

	if (error == 0)
		error = wanted.port != 0 ? open_at(device, &wanted, seat) :
					   open_at_any_port(device, wanted, seat);
	if (error < 0)
		return error;
	*address = listen != NULL ? seat->queue->address : link->address;
	address->port = seat->queue->address.port;
	if (device->advertises)
		*address = advertised(device, address->port, listen != NULL);
	return 0;
}
