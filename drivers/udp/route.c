/* Routes, which are made of addresses in the kernel's form. */
#include "udp/udp.h"

#include "base/error.h"

_Static_assert(sizeof(struct udp_route) <= offsetof(struct route, pipe),
	       "the core keeps it in one");

static void
give(struct route *route, const struct udp_route *ours)
{
	memset(route->words, 0, sizeof(route->words));
	memcpy(route, ours, sizeof(*ours));
}

void
wf_udp_route_to(struct queue *base, const struct wharf_address *to, struct route *route)
{
	give(route, &(struct udp_route){.to = wf_socket_address(
						to, wf_udp_queue(base)->link->interface.index)});
}

void
wf_udp_route_back(struct queue *base, const struct rte_mbuf *packet, struct wharf_address *from,
		  struct route *route)
{
	const struct udp_route *heard = &((const struct piece *)packet)->parcel->back;
	struct udp_route back = {0};

	*from = wf_socket_address_read(&heard->to.any);
	back.to = wf_socket_address(from, wf_udp_queue(base)->link->interface.index);
	if (back.to.any.sa_family == AF_INET6)
		back.to.v6.sin6_scope_id = heard->to.v6.sin6_scope_id;
	if (heard->has_from) {
		back.from = heard->from;
		back.has_from = true;
	}
	give(route, &back);
}

void
wf_udp_mark(struct queue *base, struct route *route, uint8_t dscp)
{
	struct udp_route ours;

	RTE_SET_USED(base);
	memcpy(&ours, route, sizeof(ours));
	ours.traffic_class = dscp << ECN_BITS | ECN_CAPABLE;
	give(route, &ours);
}

struct wharf_address
wf_udp_origin(const struct route *route)
{
	struct wharf_address origin = {0};
	struct udp_route ours;

	memcpy(&ours, route, sizeof(ours));
	memcpy(origin.ip, &ours.from, sizeof(origin.ip));
	return origin;
}

void
wf_udp_set_origin(struct route *route, const struct wharf_address *origin)
{
	struct udp_route ours;

	memcpy(&ours, route, sizeof(ours));
	memcpy(&ours.from, origin->ip, sizeof(origin->ip));
	ours.has_from = !IN6_IS_ADDR_UNSPECIFIED(&ours.from);
	give(route, &ours);
}

struct wharf_address
wf_udp_destination(struct queue *base, const struct route *route)
{
	RTE_SET_USED(base);
	return wf_socket_address_read(&((const struct udp_route *)route)->to.any);
}

/* What the kernel would do with a datagram. All zeros if it has no route. */
struct forecast {
	uint32_t mtu;
	struct wharf_address source;
};

/* Connecting a UDP socket finds the route, and sends nothing. */
static struct forecast
forecast(struct udp_link *link, const struct wharf_address *to)
{
	const struct sockaddr nowhere = {.sa_family = AF_UNSPEC};
	union socket_address name = wf_socket_address(to, link->interface.index);
	bool v4 = wf_address_is_v4(to);
	struct forecast found = {0};

	wf_lock(&link->probe_lock);
	if (connect(link->probe, &name.any, wf_socket_address_size(&name)) == 0) {
		getsockopt(link->probe, v4 ? IPPROTO_IP : IPPROTO_IPV6, v4 ? IP_MTU : IPV6_MTU,
			   &found.mtu, &(socklen_t){sizeof(found.mtu)});
		getsockname(link->probe, &name.any, &(socklen_t){sizeof(name)});
		found.source = wf_socket_address_read(&name.any);
	}
	/* This gives back the port and the source address that connecting took. */
	(void)connect(link->probe, &nowhere, sizeof(nowhere));
	wf_unlock(&link->probe_lock);
	return found;
}

struct wharf_address
wf_udp_source_for(struct queue *base, const struct wharf_address *to)
{
	return forecast(wf_udp_queue(base)->link, to).source;
}

uint32_t
wf_udp_path_limit(struct queue *base, const struct wharf_address *to)
{
	uint32_t mtu = forecast(wf_udp_queue(base)->link, to).mtu;

	if (mtu == 0)
		return base->max_datagram;
	return RTE_MIN(RTE_MAX(mtu, (uint32_t)DRIVER_MTU_MIN) - wf_udp_overhead(to),
		       base->max_datagram);
}

/* A missing route is not refused, since it may come before the timeout. */
int
wf_udp_check_peer(struct queue *base, const struct wharf_address *to)
{
	const struct udp_queue *queue = wf_udp_queue(base);
	union socket_address name = wf_socket_address(to, queue->link->interface.index);

	if (name.any.sa_family == AF_INET6 && IN6_IS_ADDR_LINKLOCAL(&name.v6.sin6_addr) &&
	    name.v6.sin6_scope_id == 0)
		return wf_fail(ENETUNREACH,
			       "%s is link-local: give the device this host's address on that "
			       "link, as ip=fe80::...",
			       wf_address_text(to).text);
	/* The kernel reaches each of the host's own addresses from that very one. */
	if (wf_address_is_loopback(&queue->bound) && !wf_address_is_loopback(to) &&
	    memcmp(forecast(queue->link, to).source.ip, to->ip, sizeof(to->ip)) != 0)
		return wf_fail(ENETUNREACH,
			       "the loop is on loopback, at %s, and %s is another host: listen on "
			       "0.0.0.0 or [::], or give the device iface= or ip=",
			       wf_address_text(&queue->bound).text, wf_address_text(to).text);
	return 0;
}
