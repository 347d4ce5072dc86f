#include "driver_rig.h"

#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

struct bare *
rig_open(const char *device, const char *keys)
{
	char spec[256];

	snprintf(spec, sizeof(spec), "%s,%s", device, keys);
	return bare_open(spec, NULL);
}

void
rig_restart(struct bare *bare)
{
	struct link *link = bare->device->link;
	const struct queue old = *bare->queue;

	link->ops->close_queue(link, bare->queue);
	OK(link->ops->open_queue(link, &old.address, &bare->queue));
	bare->queue->owner = old.owner;
	bare->queue->complain = old.complain;
}

struct verbs_queue *
rig_queue(const struct bare *bare)
{
	return wf_verbs_queue(bare->queue);
}

struct route
rig_route(const struct bare *from, struct wharf_address to)
{
	struct route route = bare_route(from, to);

	from->queue->ops->mark(from->queue, &route, 0);
	return route;
}

void
rig_turn(const struct bare *bare)
{
	struct rte_mbuf *packet;

	CHECK(bare->queue->ops->receive(bare->queue, &packet, 1) == 0, "a datagram came");
}

struct rte_mbuf *
rig_take(const struct bare *from, const struct bare *to)
{
	struct rte_mbuf *packet;

	AWAIT((rig_turn(from), to->queue->ops->receive(to->queue, &packet, 1) == 1));
	return packet;
}

void
rig_deliver(const struct bare *from, const struct bare *to)
{
	static uint64_t seed;
	struct route route = rig_route(from, to->address);
	struct rte_mbuf *packet;

	bare_send(from, &route, 100, ++seed);
	packet = rig_take(from, to);
	bare_check(packet, 100, seed);
	bare_release(to, packet);
}

void
rig_settle(const struct bare *bare)
{
	/* An event may trail the completion that it is for. */
	AWAIT((rig_turn(bare), bare->queue->ops->arm(bare->queue) && !bare_is_ready(bare, 20)));
}

void
rig_limit_locking(size_t bytes)
{
	CHECK(setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){bytes, RLIM_INFINITY}) == 0,
	      "setrlimit: %s", strerror(errno));
}
