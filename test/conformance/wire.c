/* Frames that the test itself puts on a ring port, or takes off it. */
#include <rte_ethdev.h>
#include <rte_ip.h>
#include <rte_udp.h>

#include "fixture.h"

struct frame {
	size_t length;
	uint16_t padding; /* So that the IP header is aligned. */
	struct rte_ether_hdr ether;
	struct rte_ipv4_hdr ip;
	struct rte_udp_hdr udp;
	uint8_t payload[1500];
};

SUITE(wire);

static struct rte_mempool *pool;

/* Takes the next frame that is on its way to a frozen side. */
static bool
intercept(enum end to, struct frame *frame)
{
	struct rte_mbuf *packet;

	if (rte_eth_rx_burst(network_ring_ports[to], 0, &packet, 1) == 0)
		return false;
	frame->length = packet->data_len;
	memcpy((uint8_t *)frame + offsetof(struct frame, ether), rte_pktmbuf_mtod(packet, void *),
	       frame->length);
	rte_pktmbuf_free(packet);
	return true;
}

/* Gives the server a frame, as if from the client's port, and lets it look. */
static void
inject(const struct frame *frame)
{
	struct rte_mbuf *packet = rte_pktmbuf_alloc(pool);

	cr_assert_not_null(packet);
	memcpy(rte_pktmbuf_append(packet, frame->length),
	       (const uint8_t *)frame + offsetof(struct frame, ether), frame->length);
	cr_assert_eq(rte_eth_tx_burst(network_ring_ports[CLIENT_END], 0, &packet, 1), 1);
	OK(wharf_loop_poll(server->loop));
}

/* Freezes both sides, and is the frame of a message that the server has not seen. */
static struct frame
start_and_capture(void)
{
	struct frame frame;

	START(.client.loop.flags = WHARF_LOOP_MANUAL, .server.loop.flags = WHARF_LOOP_MANUAL);
	pool = rte_pktmbuf_pool_create("wire", 255, 0, 0, RTE_MBUF_DEFAULT_BUF_SIZE, SOCKET_ID_ANY);
	cr_assert_not_null(pool);
	EXCHANGE(client, server, 8);
	sides_run_for(A_WHILE_US);
	side_freeze(client);
	side_freeze(server);
	post_send(client, noise(200), 200);
	EVENTUALLY(intercept(SERVER_END, &frame) && frame.length > 200);
	return frame;
}

/* Nothing took effect or was kept, and the captured message still arrives, once. */
static void
check_unharmed(uint64_t held)
{
	cr_assert_eq(side_stats(server).held_messages, held);
	side_thaw(client);
	side_thaw(server);
	EVENTUALLY(client->pending == 0);
	cr_assert_eq(SUCCEEDS(post_receive(server, blank(KIB), KIB)).length, 200);
	EXCHANGE(client, server, PULLED_BYTES);
	cr_assert_eq(rte_mempool_in_use_count(pool), 0);
}

static uint64_t
dropped(void)
{
	struct wharf_loop_stats stats = side_stats(server);

	return stats.dropped_foreign + stats.dropped_corrupt + stats.dropped_stray;
}

#define CHECK_DROPPED(real, kind, change)                                                          \
	do {                                                                                       \
		struct frame frame = (real);                                                       \
		uint64_t before = side_stats(server).dropped_##kind;                               \
                                                                                                   \
		(change);                                                                          \
		frame.ip.hdr_checksum = 0;                                                         \
		frame.ip.hdr_checksum = rte_ipv4_cksum(&frame.ip);                                 \
		inject(&frame);                                                                    \
		CHECK(side_stats(server).dropped_##kind == before + 1, "not counted: " #change);   \
	} while (0)

Test(wire, foreign_frames_are_counted_and_dropped)
{
	struct frame real = start_and_capture();

	CHECK_DROPPED(real, foreign, frame.ether.ether_type = RTE_BE16(RTE_ETHER_TYPE_ARP));
	CHECK_DROPPED(real, foreign, frame.ether.ether_type = RTE_BE16(RTE_ETHER_TYPE_IPV6));
	CHECK_DROPPED(real, foreign, frame.ether.ether_type = RTE_BE16(RTE_ETHER_TYPE_VLAN));
	CHECK_DROPPED(real, foreign, frame.ip.version_ihl = 0x65);
	CHECK_DROPPED(real, foreign, frame.ip.version_ihl = 0x4f);
	CHECK_DROPPED(real, foreign, frame.ip.next_proto_id = IPPROTO_TCP);
	CHECK_DROPPED(real, fragment, frame.ip.fragment_offset = RTE_BE16(RTE_IPV4_HDR_MF_FLAG));
	CHECK_DROPPED(real, fragment, frame.ip.fragment_offset = RTE_BE16(1));
	CHECK_DROPPED(real, foreign, frame.ip.dst_addr = frame.ip.src_addr);
	CHECK_DROPPED(real, foreign, frame.udp.dst_port = RTE_BE16(53));
	CHECK_DROPPED(real, foreign, frame.udp.dgram_len = RTE_BE16(7));
	CHECK_DROPPED(real, foreign, frame.udp.dgram_len = RTE_BE16(UINT16_MAX));
	check_unharmed(0);
}

Test(wire, frame_cut_at_any_byte_is_counted_and_dropped)
{
	struct frame frame = start_and_capture();
	size_t whole = frame.length;

	for (frame.length = 0; frame.length < whole; frame.length++)
		inject(&frame);
	cr_assert_eq(dropped(), whole);
	check_unharmed(0);
}

Test(wire, any_flipped_bit_is_counted_and_dropped)
{
	struct frame frame = start_and_capture();
	size_t bits = 8 * (rte_be_to_cpu_16(frame.udp.dgram_len) - sizeof(frame.udp));

	for (size_t bit = 0; bit < bits; bit++) {
		frame.payload[bit / 8] ^= 1 << bit % 8;
		inject(&frame);
		frame.payload[bit / 8] ^= 1 << bit % 8;
	}
	cr_assert_eq(dropped(), bits);
	cr_assert_geq(side_stats(server).dropped_corrupt, 8 * 200);
	check_unharmed(0);
}

Test(wire, garbage_is_counted_and_dropped)
{
	struct frame frame = start_and_capture();

	for (int seed = 0; seed < 1000; seed++) {
		bytes_fill(frame.payload, sizeof(frame.payload), seed);
		inject(&frame);
	}
	for (int seed = 0; seed < 1000; seed++) {
		bytes_fill((uint8_t *)&frame + offsetof(struct frame, ether), frame.length, seed);
		inject(&frame);
	}
	cr_assert_eq(dropped(), 2000);
	check_unharmed(0);
}

Test(wire, repeated_frame_takes_effect_once)
{
	struct frame frame = start_and_capture();

	for (int i = 0; i < 5; i++)
		inject(&frame);
	cr_assert_eq(side_stats(server).dropped_duplicate, 4);
	check_unharmed(1);
}

Test(wire, peer_that_restarts_unheard_is_told_from_its_old_self)
{
	struct frame frame;
	struct job *send;

	START(.client.loop.flags = WHARF_LOOP_MANUAL);
	EXCHANGE(client, server, 8);
	side_freeze(client);
	side_close(server);
	while (intercept(CLIENT_END, &frame))
		continue;
	server = side_open(server->device, (struct side_options){.loop.listen = ":7400"});
	side_thaw(client);

	send = post_send(client, noise(8), 8);
	ENDS(send, PEER_RESTARTED);
	cr_assert_eq(side_stats(server).messages_held, 0);
	EXCHANGE(client, server, 8);
}

Test(wire, message_of_max_one_packet_takes_one)
{
	struct frame frame = start_and_capture();
	uint64_t sent;

	inject(&frame);
	check_unharmed(1);
	sides_run_for(A_WHILE_US);
	sent = side_stats(client).packets_sent;
	post_send(client, noise(2 * KIB), side_limits(client).max_one_packet);
	OK(wharf_loop_flush(client->loop));
	cr_assert_eq(side_stats(client).packets_sent, sent + 1);
}

static unsigned int
dscp_of(const struct frame *frame)
{
	return frame->ip.type_of_service >> 2;
}

static unsigned int
dscp_for(uint32_t priority)
{
	return priority == 0 ? 0 : 16 + 2 * priority;
}

Test(wire, priority_is_in_the_dscp_of_each_frame)
{
	struct frame frame;

	START(.server.loop.flags = WHARF_LOOP_MANUAL);
	for (uint32_t priority = 0; priority <= WHARF_PRIORITY_MAX; priority++) {
		struct side *sender =
			side_beside(client, (struct wharf_endpoint_options){.priority = priority});
		struct job *send;

		EXCHANGE(sender, server, 8);
		side_freeze(server);
		send = post_send(sender, noise(3 * KIB), 3 * KIB);
		for (int i = 0; i < 2; i++) {
			EVENTUALLY(intercept(SERVER_END, &frame) && frame.length > KIB);
			cr_assert_eq(dscp_of(&frame), dscp_for(priority));
			cr_assert_eq(rte_raw_cksum(&frame.ip, sizeof(frame.ip)), UINT16_MAX);
		}
		side_thaw(server);
		RECEIVES(post_receive(server, blank(3 * KIB), 3 * KIB), send->request.buffer,
			 3 * KIB);
		SUCCEEDS(send);
	}
}

Test(wire, waiting_frames_leave_in_order_of_priority)
{
	static const uint32_t posted[] = {0, 3, 12, 7};
	static const uint32_t sent[] = {12, 7, 3, 0};
	struct side *senders[RTE_DIM(posted)];
	struct frame frame;

	START(.client.loop.flags = WHARF_LOOP_MANUAL, .server.loop.flags = WHARF_LOOP_MANUAL);
	for (size_t i = 0; i < RTE_DIM(posted); i++) {
		senders[i] =
			side_beside(client, (struct wharf_endpoint_options){.priority = posted[i]});
		EXCHANGE(senders[i], server, 8);
	}
	sides_run_for(A_WHILE_US);
	side_freeze(client);
	side_freeze(server);
	/* The first post after a poll leaves at once, and the rest wait for the flush. */
	post_send(client, NULL, 0);
	for (size_t i = 0; i < RTE_DIM(posted); i++)
		post_send(senders[i], noise(200), 200);
	OK(wharf_loop_flush(client->loop));
	for (size_t i = 0; i < RTE_DIM(sent); i++) {
		EVENTUALLY(intercept(SERVER_END, &frame) && frame.length > 200);
		cr_assert_eq(dscp_of(&frame), dscp_for(sent[i]));
	}
}
