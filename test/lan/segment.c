#include "segment.h"

#include <arpa/inet.h>

#include <wharf/dpdk.h>

#include "base/clock.h"
#include "core/seat.h"
#include "nic.h"

#define FIRST_PORT 7400
#define MBUFS	   2047
/* A station is tended, and looks at vacant queues, at least once in so many. */
#define POLLS 64

#define ENSURE(condition, ...) ((condition) ? (void)0 : check_fail(where, __VA_ARGS__))

struct segment segment;

static _Atomic uint64_t now_ns = SECOND;

static uint64_t
read_clock(void)
{
	return now_ns;
}

static void
note_complaint(struct queue *queue, const struct complaint *complaint)
{
	struct berth *berth = queue->owner;

	berth->complaint = *complaint;
	berth->complaints++;
}

void
berth_open(struct berth *berth)
{
	uint16_t port = FIRST_PORT + (berth - segment.berths);
	struct seat seat;
	char listen[8];

	snprintf(listen, sizeof(listen), ":%u", port);
	*berth = (struct berth){.node = node_with_port(node_near(2), port)};
	OK(wf_seat_open(segment.device, listen, &seat));
	berth->queue = seat.queue;
	berth->queue->owner = berth;
	berth->queue->complain = note_complaint;
	memcpy(berth->node.mac, &wf_station_of(berth->queue)->mac, sizeof(berth->node.mac));
}

void
berth_close(struct berth *berth)
{
	if (berth->queue != NULL)
		segment.device->link->ops->close_queue(segment.device->link, berth->queue);
	berth->queue = NULL;
}

static void
start_far_port(void)
{
	uint16_t port = segment.ports[1];
	static struct rte_mempool *pool;

	if (pool == NULL)
		pool = rte_pktmbuf_pool_create("segment", MBUFS, 0, 0,
					       RTE_PKTMBUF_HEADROOM + sizeof(struct frame),
					       SOCKET_ID_ANY);
	CHECK(pool != NULL, "no pool");
	segment.pool = pool;
	OK(rte_eth_dev_configure(port, segment.queues, segment.queues, &(struct rte_eth_conf){0}));
	for (unsigned int i = 0; i < segment.queues; i++) {
		OK(rte_eth_rx_queue_setup(port, i, 0, SOCKET_ID_ANY, NULL, pool));
		OK(rte_eth_tx_queue_setup(port, i, 0, SOCKET_ID_ANY, NULL));
	}
	OK(rte_eth_dev_start(port));
}

void
segment_open(struct layout layout)
{
	const char *prefix = dialect.v6 ? "/64" : "/15";
	char spec[256];
	char vlan[16] = "";

	segment.queues = RTE_MAX(layout.queues, 1U);
	dialect.tag = layout.vlan != 0 ? layout.vlan : NO_TAG;
	OK(wharf_ring_pair_create(segment.queues, segment.ports));
	start_far_port();
	if (layout.vlan != 0)
		snprintf(vlan, sizeof(vlan), ",vlan=%u", layout.vlan);
	snprintf(spec, sizeof(spec), "ethdev,port=%u,queues=%u,ip=%s%s%s%s%s", segment.ports[0],
		 segment.queues, dialect.v6 ? "2001:2::2" : "198.18.0.2",
		 layout.no_prefix ? "" : prefix, vlan, layout.keys != NULL ? "," : "",
		 layout.keys != NULL ? layout.keys : "");
	OK(wharf_device_open(spec, NULL, &segment.device));
	segment.lan = &container_of(segment.device->link, struct port, link)->lan;
	pthread_mutex_lock(&wf_ports_mutex);
	segment.lan->now_ns = read_clock;
	pthread_mutex_unlock(&wf_ports_mutex);
	for (unsigned int i = 0; i < segment.queues - layout.vacant; i++)
		berth_open(&segment.berths[i]);
	if (layout.unannounced)
		return;
	segment_settle();
	segment_wait(REFRESH_MS);
	segment_drain();
}

void
segment_close(void)
{
	if (segment.device == NULL)
		return;
	for (unsigned int i = 0; i < segment.queues; i++)
		berth_close(&segment.berths[i]);
	segment_drain();
	for (unsigned int i = 0; i < segment.queues; i++) {
		const struct port *port = container_of(segment.lan, struct port, lan);

		CHECK(rte_mempool_full(port->queues[i].pool), "queue %u has lost %u mbufs", i,
		      rte_mempool_in_use_count(port->queues[i].pool));
	}
	OK(wharf_device_close(segment.device));
	segment.device = NULL;
	OK(wharf_ring_pair_destroy(segment.ports));
	CHECK(rte_mempool_full(segment.pool), "the device kept a frame");
	bytes_free_all();
}

void
segment_put(uint16_t queue, const struct frame *frame, uint64_t flags)
{
	struct rte_mbuf *packet = rte_pktmbuf_alloc(segment.pool);

	CHECK(packet != NULL, "the device has kept every frame");
	memcpy(rte_pktmbuf_append(packet, frame->length), frame->bytes, frame->length);
	packet->ol_flags = flags;
	nic_receive(packet);
	CHECK(rte_eth_tx_burst(segment.ports[1], queue, &packet, 1) == 1, "the ring is full");
}

static bool
berth_poll(struct berth *berth)
{
	struct queue *queue = berth->queue;
	struct rte_mbuf *packets[DRIVER_BURST];
	uint16_t count;

	queue->relayed = false;
	count = queue->ops->receive(queue, packets, DRIVER_BURST);
	for (uint16_t i = 0; i < count; i++) {
		const struct rte_mbuf *packet = packets[i];

		CHECK(packet->nb_segs == 1 && packet->pkt_len == packet->data_len &&
			      packet->data_off + packet->data_len <= packet->buf_len,
		      "a datagram is not one segment");
		berth->datagrams++;
		berth->datagram.length = packet->data_len;
		memcpy(berth->datagram.bytes, rte_pktmbuf_mtod(packet, void *), packet->data_len);
		berth->stamp = wf_stamp_of(packet);
		queue->ops->route_back(queue, packet, &berth->from, &berth->back);
	}
	queue->ops->release(queue, packets, count);
	return count > 0 || queue->relayed;
}

void
segment_settle(void)
{
	for (int quiet = 0; quiet < POLLS; quiet++) {
		for (struct berth *berth = BERTH; berth < BERTH + segment.queues; berth++) {
			if (berth->queue != NULL && !berth->stalled && berth_poll(berth))
				quiet = -1;
		}
	}
}

void
segment_wait(unsigned int time_ms)
{
	now_ns += time_ms * MILLISECOND;
	segment_settle();
}

void
segment_nap(unsigned int time_ms)
{
	now_ns += time_ms * MILLISECOND;
	berth_poll(BERTH);
}

bool
segment_take(struct frame *frame)
{
	struct rte_mbuf *packet;

	for (unsigned int i = 0; i < segment.queues; i++) {
		if (rte_eth_rx_burst(segment.ports[1], i, &packet, 1) == 0)
			continue;
		frame->length = packet->data_len;
		memcpy(frame->bytes, rte_pktmbuf_mtod(packet, void *), packet->data_len);
		nic_transmit(packet, frame);
		rte_pktmbuf_free(packet);
		return true;
	}
	return false;
}

unsigned int
segment_drain(void)
{
	unsigned int count = 0;
	struct frame frame;

	while (segment_take(&frame))
		count++;
	return count;
}

void
segment_set_link(bool up)
{
	struct wharf_device_info info = {.size = sizeof(info)};

	OK(up ? rte_eth_dev_set_link_up(segment.ports[0]) :
		rte_eth_dev_set_link_down(segment.ports[0]));
	/* It has the device look at its port. */
	OK(wharf_device_query(segment.device, &info));
	segment_settle();
}

uint64_t
segment_dropped(enum drop why)
{
	uint64_t count = 0;

	for (const struct berth *berth = BERTH; berth < BERTH + segment.queues; berth++)
		count += berth->queue != NULL ? berth->queue->dropped[why] : 0;
	return count;
}

uint64_t
segment_foreign(void)
{
	return segment_dropped(DROP_FOREIGN) + segment_dropped(DROP_FRAGMENT) +
	       segment_dropped(DROP_IP_CHECKSUM) + segment_dropped(DROP_RELAY_FULL);
}

static unsigned int
count_effects(void)
{
	unsigned int count = 0;

	for (const struct berth *berth = BERTH; berth < BERTH + segment.queues; berth++)
		count += berth->datagrams + berth->complaints;
	return count;
}

void
segment_expect(const char *where, const struct frame *expected)
{
	struct frame frame;

	ENSURE(segment_take(&frame), "IPv%d: no frame came", dialect.v6 ? 6 : 4);
	ENSURE(frame.length == expected->length, "IPv%d: a frame of %u bytes came, not of %u",
	       dialect.v6 ? 6 : 4, frame.length, expected->length);
	bytes_check_same(where, frame.bytes, expected->bytes, frame.length);
}

void
segment_check_silence(const char *where)
{
	struct frame frame;

	ENSURE(!segment_take(&frame), "IPv%d: a frame of %u bytes came", dialect.v6 ? 6 : 4,
	       frame.length);
}

void
segment_check_foreign(const char *where, const struct frame *frame, uint64_t flags)
{
	unsigned int effects = count_effects();
	uint64_t foreign = segment_foreign();

	segment_put(0, frame, flags);
	segment_settle();
	ENSURE(segment_foreign() == foreign + 1 && count_effects() == effects,
	       "IPv%d: a frame of %u bytes was not foreign", dialect.v6 ? 6 : 4, frame->length);
	segment_check_silence(where);
}

void
segment_check_delivered(const char *where, const struct frame *frame, uint16_t queue,
			uint64_t flags, struct berth *berth, uint16_t length)
{
	unsigned int effects = count_effects();
	unsigned int datagrams = berth->datagrams;
	uint8_t expected[DRIVER_MTU_MAX];

	segment_put(queue, frame, flags);
	segment_settle();
	ENSURE(berth->datagrams == datagrams + 1 && count_effects() == effects + 1 &&
		       berth->datagram.length == length,
	       "IPv%d: a datagram of %u bytes was not delivered", dialect.v6 ? 6 : 4, length);
	bytes_fill(expected, length, length);
	bytes_check_same(where, berth->datagram.bytes, expected, length);
}

void
berth_send_by(struct berth *berth, const struct route *route, uint16_t length)
{
	struct queue *queue = berth->queue;
	struct rte_mbuf *packet = queue->ops->allocate(queue);

	CHECK(packet != NULL && rte_pktmbuf_append(packet, length) != NULL, "no mbuf has room");
	bytes_fill(rte_pktmbuf_mtod(packet, void *), length, length);
	queue->ops->address(queue, packet, route);
	CHECK(queue->ops->transmit(queue, &packet, 1) == 1, "the port is full");
}

void
berth_send(struct berth *berth, struct node to, uint16_t length)
{
	struct route route;

	berth->queue->ops->route_to(berth->queue, &to.address, &route);
	berth_send_by(berth, &route, length);
}

void
berth_meet(struct berth *berth, struct node neighbour)
{
	berth_send(berth, neighbour, 8);
	EXPECT(question(berth->node, neighbour, false));
	GIVE(answer(neighbour, berth->node));
	EXPECT(nic_checksummed(datagram(berth->node, neighbour, 8)));
}

void
berth_check_complaints(const char *where, struct berth *berth, unsigned int count,
		       struct node about, enum wharf_cause cause)
{
	const struct complaint *last = &berth->complaint;

	ENSURE(berth->complaints == count, "%u complaints, not %u", berth->complaints, count);
	ENSURE(last->cause == cause, "the cause is %d, not %d", last->cause, cause);
	ENSURE(memcmp(last->to.ip, about.address.ip, sizeof(last->to.ip)) == 0 &&
		       last->to.port == about.address.port,
	       "the complaint is of another address");
	berth->complaints = 0;
}
