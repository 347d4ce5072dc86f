/*
 * Sequences of Ethernet frames into the ethdev driver, on a ring port that it drives or that it is
 * a guest on. Its queue has no loop, and its clock moves only when the input says.
 */
#include <netinet/icmp6.h>
#include <netinet/ip_icmp.h>

#include <wharf/dpdk.h>

#include "base/clock.h"
#include "base/sanitizer.h"
#include "bytes.h"
#include "core/seat.h"
#include "ethdev/ethdev.h"
#include "ethdev/hosted.h"
#include "frames.h"
#include "steps.h"

#define VLAN  5
#define MBUFS 1023
/* A station is tended at least once in so many. */
#define POLLS 64

/* An input's first byte. */
#define SET_V6	    0x01
#define SET_VLAN    0x02
#define SET_GATEWAY 0x04
#define SET_SHARED  0x08
#define SET_OWNED   0x30 /* Both bits, so that it is seldom: making its pool is slow. */

enum step_kind {
	STEP_FRAME, /* `a` has these flags, and `b` is where a chained one is cut. */
	STEP_SEND,  /* To host `a`, which is far away if `b` is odd. */
	STEP_WAIT,  /* For 2^`a` milliseconds. */
	STEP_KINDS,
};

#define FRAME_AS_IT_IS 0x01 /* Otherwise its checksums are mended, and IP's length. */
#define FRAME_CHAINED  0x02 /* This and the next only reach a guest. */
#define FRAME_ODD      0x04
#define FRAME_STRIPPED 0x08
#define FRAME_VOUCHED  0x10
#define FRAME_BAD      0x20

/* The first of each pair is the device's. */
static uint16_t owned_ports[2], hosted_ports[2];
static struct rte_mempool *given_pool, *guest_pool;
static _Atomic uint64_t now_ns;

static struct wharf_hosted_queue *hosted; /* NULL if the device has the port to itself. */
static struct queue *queue;

static struct {
	uint64_t datagrams, complaints, sent, handed_back;
} reached;

static uint64_t
read_clock(void)
{
	return now_ns;
}

static void
note_complaint(struct queue *unused __rte_unused, const struct complaint *complaint)
{
	CHECK(complaint->cause >= WHARF_CAUSE_REFUSED && complaint->cause <= WHARF_CAUSE_MTU,
	      "a complaint has the cause %d", complaint->cause);
	reached.complaints++;
}

static void
start_port(uint16_t port)
{
	OK(rte_eth_dev_configure(port, 1, 1, &(struct rte_eth_conf){0}));
	OK(rte_eth_rx_queue_setup(port, 0, 0, SOCKET_ID_ANY, NULL, given_pool));
	OK(rte_eth_tx_queue_setup(port, 0, 0, SOCKET_ID_ANY, NULL));
	OK(rte_eth_dev_start(port));
}

static void
start_once(void)
{
	if (given_pool != NULL)
		return;
	OK(wharf_ring_pair_create(1, owned_ports));
	OK(wharf_ring_pair_create(1, hosted_ports));
	given_pool = rte_pktmbuf_pool_create("given", MBUFS, 0, 0, RTE_MBUF_DEFAULT_BUF_SIZE, 0);
	guest_pool = rte_pktmbuf_pool_create("guest", MBUFS, 0, 0, RTE_MBUF_DEFAULT_BUF_SIZE, 0);
	CHECK(given_pool != NULL && guest_pool != NULL, "no pool");
	start_port(owned_ports[1]);
	start_port(hosted_ports[0]);
}

static void
choose_dialect(uint8_t settings)
{
	dialect = (struct dialect){settings & SET_V6, settings & SET_VLAN ? VLAN : NO_TAG};
}

static struct wharf_device *
open_device(uint8_t settings)
{
	const struct wharf_hosted_options options = {
		.size = sizeof(options),
		.pool = guest_pool,
		.port = hosted_ports[0],
		.flags = settings & SET_SHARED ? WHARF_HOSTED_SHARED_IP : 0};
	const char *gateway = dialect.v6 ? ",gateway=2001:2::1" : ",gateway=198.18.0.1";
	struct wharf_device *device;
	struct seat seat;
	char keys[96], spec[128];
	struct lan *lan;

	snprintf(keys, sizeof(keys), "ip=%s%s%s", dialect.v6 ? "2001:2::2/64" : "198.18.0.2/15",
		 settings & SET_GATEWAY ? gateway : "",
		 settings & SET_VLAN ? ",vlan=" RTE_STR(VLAN) : "");
	snprintf(spec, sizeof(spec), "ethdev,port=%u,%s", owned_ports[0], keys);
	hosted = NULL;
	if ((settings & SET_OWNED) == SET_OWNED) {
		OK(wharf_device_open(spec, NULL, &device));
		lan = &container_of(device->link, struct port, link)->lan;
	} else {
		OK(wharf_hosted_open(keys, &options, &device));
		OK(wharf_hosted_queue_get(device, 0, &hosted));
		lan = &wf_hosted_of(device->link)->lan;
	}
	now_ns = SECOND;
	pthread_mutex_lock(&wf_ports_mutex);
	lan->now_ns = read_clock;
	pthread_mutex_unlock(&wf_ports_mutex);
	OK(wf_seat_open(device, ":7400", &seat));
	queue = seat.queue;
	queue->complain = note_complaint;
	return device;
}

static void
send_by(const struct route *route)
{
	struct rte_mbuf *packet = queue->ops->allocate(queue);

	CHECK(packet != NULL, "the device has kept every mbuf");
	memset(rte_pktmbuf_append(packet, 8), 0, 8);
	queue->ops->address(queue, packet, route);
	if (queue->ops->transmit(queue, &packet, 1) == 0)
		queue->ops->release(queue, &packet, 1);
}

/* Each datagram lies within its frame, and is answered. */
static void
receive(void)
{
	struct rte_mbuf *packets[DRIVER_BURST];
	const uint16_t count = queue->ops->receive(queue, packets, DRIVER_BURST);

	for (uint16_t i = 0; i < count; i++) {
		const struct rte_mbuf *packet = packets[i];
		struct wharf_address from;
		struct route route;

		CHECK(packet->nb_segs == 1 && packet->pkt_len == packet->data_len &&
			      packet->data_off + packet->data_len <= packet->buf_len,
		      "a datagram is not one segment");
		free(copy_bytes(rte_pktmbuf_mtod(packet, void *), packet->data_len));
		queue->ops->route_back(queue, packet, &from, &route);
		send_by(&route);
	}
	queue->ops->release(queue, packets, count);
	reached.datagrams += count;
}

static void
drain(void)
{
	struct rte_mbuf *packet;

	while (hosted != NULL ? wharf_hosted_drain(hosted, &packet, 1) :
				rte_eth_rx_burst(owned_ports[1], 0, &packet, 1)) {
		CHECK(packet->nb_segs == 1 && packet->data_len >= ETHER_SIZE &&
			      packet->data_len <= ETHER_SIZE + TAG_SIZE + RTE_ETHER_MTU,
		      "it sent a frame of %u bytes", packet->data_len);
		rte_pktmbuf_free(packet);
		reached.sent++;
	}
}

static void
settle(unsigned int polls)
{
	while (polls-- > 0)
		receive();
	drain();
}

/* AddressSanitizer knows nothing of pools, so it is told where the frame ends. */
static struct rte_mbuf *
make_segment(const uint8_t *bytes, uint16_t length, bool odd)
{
	struct rte_mbuf *packet = rte_pktmbuf_alloc(given_pool);

	CHECK(packet != NULL, "the device has kept every frame");
	wf_asan_unpoison(packet->buf_addr, packet->buf_len);
	packet->data_off += odd;
	memcpy(rte_pktmbuf_append(packet, length), bytes, length);
	wf_asan_poison(rte_pktmbuf_mtod_offset(packet, char *, length),
		       rte_pktmbuf_tailroom(packet));
	return packet;
}

static struct rte_mbuf *
make_packet(const struct frame *frame, const struct step *step)
{
	const bool is_chained =
		hosted != NULL && (step->a & FRAME_CHAINED) && step->b < frame->length;
	const uint16_t first = is_chained ? step->b : frame->length;
	struct rte_mbuf *packet =
		make_segment(frame->bytes, first, hosted && (step->a & FRAME_ODD));

	if (is_chained)
		rte_pktmbuf_chain(packet,
				  make_segment(frame->bytes + first, frame->length - first, false));
	packet->vlan_tci = step->b;
	if (step->a & FRAME_STRIPPED)
		packet->ol_flags |= RTE_MBUF_F_RX_VLAN | RTE_MBUF_F_RX_VLAN_STRIPPED;
	if (step->a & FRAME_VOUCHED)
		packet->ol_flags |= RTE_MBUF_F_RX_IP_CKSUM_GOOD | RTE_MBUF_F_RX_L4_CKSUM_GOOD;
	if (step->a & FRAME_BAD)
		packet->ol_flags |= RTE_MBUF_F_RX_IP_CKSUM_BAD | RTE_MBUF_F_RX_L4_CKSUM_BAD;
	return packet;
}

/* A frame that has been cut would get no further than IP. */
static void
mend(struct frame *frame)
{
	const unsigned int field = ip_at() + (dialect.v6 ? 4 : 2);
	const int room = frame->length - (dialect.v6 ? payload_at() : ip_at());

	if (room >= 0 && get16(frame, field) > room &&
	    get16(frame, ip_at() - 2) != RTE_ETHER_TYPE_ARP)
		put16(frame, field, room);
	seal(frame);
}

static void
give(const struct step *step)
{
	static struct frame frame, after;
	struct rte_mbuf *packet;

	memset(frame.bytes, 0, STEP_BYTES_MAX);
	memcpy(frame.bytes, step->bytes, frame.length = step->length);
	if (!(step->a & FRAME_AS_IT_IS))
		mend(&frame);
	packet = make_packet(&frame, step);
	if (hosted == NULL) {
		CHECK(rte_eth_tx_burst(owned_ports[1], 0, &packet, 1) == 1, "the ring is full");
	} else if (wharf_hosted_feed(hosted, &packet, 1) == 1) {
		CHECK(packet->pkt_len == frame.length, "the program's frame was cut");
		SAME(rte_pktmbuf_read(packet, 0, frame.length, after.bytes), frame.bytes,
		     frame.length);
		rte_pktmbuf_free(packet);
		reached.handed_back++;
	}
}

static void
take_step(const struct step *step)
{
	struct route route;
	struct node to;

	switch (step->kind % STEP_KINDS) {
	case STEP_FRAME:
		give(step);
		settle(2);
		break;
	case STEP_SEND:
		to = step->b % 2 == 0 ? node_near(step->a) : node_far(step->a);
		queue->ops->route_to(queue, &to.address, &route);
		queue->ops->mark(queue, &route, 0);
		send_by(&route);
		settle(2);
		break;
	default:
		now_ns += MILLISECOND << step->a % 18;
		settle(POLLS);
	}
}

static void
run(const uint8_t *bytes, size_t size)
{
	const uint8_t settings = size > 0 ? bytes[0] : 0;
	struct wharf_device *device;
	struct step step;

	start_once();
	choose_dialect(settings);
	device = open_device(settings);
	for (size_t at = 1; step_next(bytes, size, &at, &step);)
		take_step(&step);
	device->link->ops->close_queue(device->link, queue);
	drain();
	OK(wharf_device_close(device));
	CHECK(rte_mempool_full(given_pool) && rte_mempool_full(guest_pool), "an mbuf is lost");
}

static void
add_frame(struct script *script, struct frame frame, uint8_t flags)
{
	script_add(script, (struct step){STEP_FRAME, flags, 40, frame.length, frame.bytes});
}

static void
sow_one(struct script *script, uint8_t flags)
{
	const struct node near = node_near(3), router = node_near(1);
	const struct icmp_kind refused = {dialect.v6 ? ICMP6_DST_UNREACH : ICMP_DEST_UNREACH,
					  dialect.v6 ? ICMP6_DST_UNREACH_NOPORT : ICMP_PORT_UNREACH,
					  0};
	const struct icmp_kind narrow = {dialect.v6 ? ICMP6_PACKET_TOO_BIG : ICMP_DEST_UNREACH,
					 dialect.v6 ? 0 : ICMP_FRAG_NEEDED, 1300};
	struct node self = node_near(2);
	struct frame cause;

	/* What the driver makes up for a ring port. */
	memcpy(self.mac, (uint8_t[]){2, 0}, 2);
	memcpy(self.mac + 2, self.address.ip + 12, 4);
	cause = datagram(self, near, 1400);
	script_add(script, (struct step){.kind = STEP_SEND, .a = 3});
	script_add(script, (struct step){.kind = STEP_SEND, .a = 9, .b = 1});
	add_frame(script, answer(near, self), flags);
	add_frame(script, question(router, self, false), flags);
	add_frame(script, datagram(near, self, 30), flags);
	add_frame(script, datagram(node_behind(node_far(9), router), self, 4), flags);
	add_frame(script, datagram(near, node_with_port(self, 9), 4), flags);
	add_frame(script, ping(near, self, 16), flags);
	add_frame(script, icmp_error(near, self, refused, &cause), flags);
	add_frame(script, icmp_error(router, self, narrow, &cause), flags);
	add_frame(script, announcement(near), flags);
	add_frame(script, probe(near, self), flags);
	if (dialect.v6)
		add_frame(script, group_query(router), flags);
	script_add(script, (struct step){.kind = STEP_WAIT, .a = 11});
	script_add(script, (struct step){.kind = STEP_SEND, .a = 3});
	script_add(script, (struct step){.kind = STEP_WAIT, .a = 8});
}

static void
sow(input_taker *take)
{
	static const uint8_t extras[] = {0, SET_GATEWAY, SET_SHARED, SET_OWNED | SET_GATEWAY};
	static struct script script;

	for (unsigned int i = 0; i < 4 * RTE_DIM(extras); i++) {
		const uint8_t settings = extras[i / 4] | i % 4;

		choose_dialect(settings);
		script_start(&script, settings);
		sow_one(&script, i / 4 == 1 ? FRAME_CHAINED : 0);
		take(script.bytes, script.size);
	}
}

static void
check_depth(void)
{
	REACHED(reached.datagrams, 31);
	REACHED(reached.complaints, 31);
	REACHED(reached.sent, 100);
	REACHED(reached.handed_back, 20);
}

const struct target ethernet_target = {"ethernet", run, sow, check_depth, true};
