#include "bare.h"

#include <poll.h>

#include "core/seat.h"

static struct bare *bares;

static void
note_complaint(struct queue *queue, const struct complaint *complaint)
{
	struct bare *bare = queue->owner;

	bare->complaint = *complaint;
	bare->complaint_count++;
}

struct bare *
bare_open(const char *spec, const char *listen)
{
	struct bare *bare = zeroed(sizeof(*bare));
	struct seat seat;

	OK(wharf_device_open(spec, NULL, &bare->device));
	OK(wf_seat_open(bare->device, listen, &seat));
	bare->queue = seat.queue;
	if (seat.hub != NULL)
		wf_hub_close(seat.hub);
	bare->address = seat.address;
	bare->queue->owner = bare;
	bare->queue->complain = note_complaint;
	bare->next = bares;
	bares = bare;
	return bare;
}

void
bares_close(void)
{
	for (; bares != NULL; bares = bares->next) {
		bares->device->link->ops->close_queue(bares->device->link, bares->queue);
		OK(wharf_device_close(bares->device));
	}
	fixture_stop();
}

struct wharf_address
address_of(const char *text)
{
	struct wharf_address address;

	OK(wharf_address_parse(text, &address));
	return address;
}

struct route
bare_route(const struct bare *bare, struct wharf_address to)
{
	struct route route;

	bare->queue->ops->route_to(bare->queue, &to, &route);
	return route;
}

struct rte_mbuf *
bare_packet(const struct bare *bare, const struct route *route, uint16_t length, uint64_t seed)
{
	struct rte_mbuf *packet = bare->queue->ops->allocate(bare->queue);

	CHECK(packet != NULL && rte_pktmbuf_append(packet, length) != NULL, "no mbuf has room");
	bytes_fill(rte_pktmbuf_mtod(packet, void *), length, seed);
	bare->queue->ops->address(bare->queue, packet, route);
	return packet;
}

void
bare_transmit(const struct bare *bare, struct rte_mbuf **packets, uint16_t count)
{
	uint16_t sent = 0;

	AWAIT((sent += bare->queue->ops->transmit(bare->queue, packets + sent, count - sent)) ==
	      count);
}

void
bare_send(const struct bare *bare, const struct route *route, uint16_t length, uint64_t seed)
{
	struct rte_mbuf *packet = bare_packet(bare, route, length, seed);

	bare_transmit(bare, &packet, 1);
}

void
bare_check(const struct rte_mbuf *packet, uint16_t length, uint64_t seed)
{
	uint8_t expected[DRIVER_MTU_MAX];

	CHECK(packet->data_len == length && packet->pkt_len == length, "%u bytes came, not %u",
	      packet->data_len, length);
	bytes_fill(expected, length, seed);
	SAME(rte_pktmbuf_mtod(packet, const void *), expected, length);
}

struct rte_mbuf *
bare_take(const struct bare *bare, uint16_t length, uint64_t seed)
{
	struct rte_mbuf *packet;

	while (bare->queue->ops->receive(bare->queue, &packet, 1) == 0)
		CHECK(bare_is_ready(bare, PATIENCE_US / MILLISECOND_US), "no datagram came");
	bare_check(packet, length, seed);
	return packet;
}

void
bare_release(const struct bare *bare, struct rte_mbuf *packet)
{
	bare->queue->ops->release(bare->queue, &packet, 1);
}

bool
bare_is_ready(const struct bare *bare, int timeout_ms)
{
	return poll(&(struct pollfd){.fd = bare->queue->descriptor, .events = POLLIN}, 1,
		    timeout_ms) == 1;
}

struct complaint
bare_await_complaint(struct bare *bare)
{
	struct rte_mbuf *packet;

	while (bare->complaint_count == 0) {
		CHECK(bare_is_ready(bare, PATIENCE_US / MILLISECOND_US), "no complaint came");
		CHECK(bare->queue->ops->receive(bare->queue, &packet, 1) == 0, "a datagram came");
	}
	bare->complaint_count = 0;
	return bare->complaint;
}
