/* Which frames Wharf takes, and which it hands back. */
#include <netinet/in.h>

#include "frames.h"

#define PORT	   WHARF_DEFAULT_PORT
#define OTHER_IP   "198.18.0.77"
#define OTHER_IPV6 "2001:db8::77"

#define SHARED                                                                                     \
	{                                                                                          \
		.flags = WHARF_HOSTED_SHARED_IP                                                    \
	}

HOST_SUITE(ownership);

static struct rte_mbuf *
with_byte(struct rte_mbuf *packet, uint16_t offset, uint8_t value)
{
	*rte_pktmbuf_mtod_offset(packet, uint8_t *, offset) = value;
	return packet;
}

/* Each is one step from being the server's. */
static struct rte_mbuf *
foreign_frame(unsigned int number)
{
	const uint16_t ports[10] = {RTE_BE16(PORT), RTE_BE16(PORT)};

	switch (number % 12) {
	case 0:
		return frame_udp(SERVER_IP, PORT + 1);
	case 1:
		return frame_udp(SERVER_IP, 0);
	case 2:
		return frame_udp(OTHER_IP, PORT);
	case 3:
		return frame_udp("::ffff:" SERVER_IP, PORT);
	case 4:
		return frame_ip(SERVER_IP, IPPROTO_TCP, ports, sizeof(ports));
	case 5:
		return frame_tagged(frame_udp(SERVER_IP, PORT), 5);
	case 6: /* Another EtherType. */
		return with_byte(frame_udp(SERVER_IP, PORT), 12, 0x88);
	case 7: /* A fragment. */
		return with_byte(frame_udp(SERVER_IP, PORT), 21, 1);
	case 8:
		return frame_question(OTHER_IP);
	case 9:
		return frame_ping(OTHER_IP);
	case 10:
		return frame_refusal(SERVER_IP, PORT + 1);
	default:
		return frame_chained(frame_udp(SERVER_IP, PORT + 1), 20);
	}
}

Test(ownership, foreign_frames_come_back_untouched_and_in_order)
{
	/* Wharf's come singly at first, and then more than a burst in a row. */
	enum {
		FOREIGN = 36,
		ALL = 2 * FOREIGN + 70
	};
	struct rte_mbuf *foreign[FOREIGN];
	struct rte_mbuf *packets[ALL];
	uint8_t *before[FOREIGN];
	/* The buffer follows its mbuf. */
	const size_t size = sizeof(struct rte_mbuf) + RTE_MBUF_DEFAULT_BUF_SIZE;

	HOSTS();
	frames_sent_by_server();
	for (unsigned int i = 0; i < ALL; i++) {
		if (i % 2 == 0 || i / 2 >= FOREIGN) {
			packets[i] = frame_udp(SERVER_IP, PORT);
			continue;
		}
		packets[i] = foreign[i / 2] = foreign_frame(i / 2);
		before[i / 2] = memcpy(zeroed(size), packets[i], size);
	}
	cr_assert_eq(wharf_hosted_feed(server_host->queues[0], packets, ALL), FOREIGN);
	frames_sent_by_server();
	for (unsigned int i = 0; i < FOREIGN; i++) {
		cr_assert_eq(packets[i], foreign[i]);
		SAME(packets[i], before[i], size);
	}
	rte_pktmbuf_free_bulk(packets, FOREIGN);
	cr_assert_eq(host_stats(server_host, 0).taken, ALL - FOREIGN);
	cr_assert_eq(host_stats(server_host, 0).copied, 0);
	/* The loop saw all of its own, which were no packets of Wharf's, and none of the others. */
	cr_assert_eq(side_stats(server).dropped_foreign + side_stats(server).dropped_corrupt,
		     ALL - FOREIGN);
}

static void
check_own_address(bool v6)
{
	const char *own = v6 ? SERVER_IPV6 : SERVER_IP;
	const char *other = v6 ? OTHER_IPV6 : OTHER_IP;

	HOSTS(.v6 = v6);
	cr_assert_gt(frames_sent_by_server(), 0, "it did not announce itself");
	cr_assert(frame_is_taken(frame_question(own)));
	cr_assert_geq(frames_sent_by_server(), 1);
	cr_assert(frame_is_taken(frame_ping(own)));
	cr_assert_geq(frames_sent_by_server(), 1);
	cr_assert(frame_is_taken(frame_udp(own, PORT)));
	cr_assert_not(frame_is_taken(frame_udp(own, PORT + 1)));
	cr_assert_not(frame_is_taken(frame_udp(other, PORT)));
	cr_assert_not(frame_is_taken(frame_question(other)));
	cr_assert_not(frame_is_taken(frame_ping(other)));

	side_close(server);
	cr_assert_not(frame_is_taken(frame_udp(own, PORT)));
	cr_assert_not(frame_is_taken(frame_question(own)));
	cr_assert_not(frame_is_taken(frame_ping(own)));
}

Test(ownership, wharf_answers_for_its_ipv4_address_while_it_has_a_loop)
{
	check_own_address(false);
}

Test(ownership, wharf_answers_for_its_ipv6_address_while_it_has_a_loop)
{
	check_own_address(true);
}

static void
check_shared_address(bool v6)
{
	const char *own = v6 ? SERVER_IPV6 : SERVER_IP;

	HOSTS(.v6 = v6, .options[SERVER_END] = SHARED);
	cr_assert_not(frame_is_taken(frame_question(own)));
	cr_assert_not(frame_is_taken(frame_ping(own)));
	cr_assert_not(frame_is_taken(frame_udp(own, PORT + 1)));
	cr_assert_not(frame_is_taken(frame_refusal(own, PORT + 1)));
	cr_assert(frame_is_taken(frame_refusal(own, PORT)));
	cr_assert_eq(frames_sent_by_server(), 0, "it spoke for the program's address");
	cr_assert_eq(host_stats(server_host, 0).copied, 1);
}

Test(ownership, program_answers_for_a_shared_ipv4_address)
{
	check_shared_address(false);
}

Test(ownership, program_answers_for_a_shared_ipv6_address)
{
	check_shared_address(true);
}

/* The server's announcements are lost, so the client must ask. */
static void
check_learning(bool v6)
{
	HOSTS(.v6 = v6, .options[CLIENT_END] = SHARED);
	frames_sent_by_server();
	EXCHANGE(client, server, PULLED_BYTES);
	cr_assert_geq(client_host->handed_back, 1);
	cr_assert_geq(host_stats(client_host, 0).copied, 1);
}

Test(ownership, wharf_and_the_program_both_hear_an_arp_reply)
{
	check_learning(false);
}

Test(ownership, wharf_and_the_program_both_hear_an_advertisement)
{
	check_learning(true);
}

Test(ownership, icmp_error_reaches_the_loop_that_it_quotes)
{
	struct job *send;

	HOSTS(.queues = 2, .options[SERVER_END] = SHARED);
	server =
		side_open(server_host->device,
			  (struct side_options){.loop = {.listen = ":7401",
							 .peer_timeout_us = 100 * MILLISECOND_US}});
	OK(wharf_peer_insert(server->loop, CLIENT_IP ":7400", NULL, &server->peer));
	send = post_send(server, noise(8), 8);
	EVENTUALLY(frame_is_taken(frame_refusal(SERVER_IP, 7401)) && send->done);
	cr_assert_eq(ENDS(send, TIMEOUT).cause, WHARF_CAUSE_REFUSED);
}

static struct rte_mbuf *
with_stripped_tag(struct rte_mbuf *packet, uint16_t vlan, uint64_t more_flags)
{
	packet->vlan_tci = vlan;
	packet->ol_flags = RTE_MBUF_F_RX_VLAN | RTE_MBUF_F_RX_VLAN_STRIPPED | more_flags;
	return packet;
}

Test(ownership, only_the_devices_vlan_is_taken)
{
	HOSTS(.keys = "vlan=5");
	EXCHANGE(client, server, PULLED_BYTES);
	cr_assert(frame_is_taken(frame_tagged(frame_udp(SERVER_IP, PORT), 5)));
	cr_assert(frame_is_taken(with_stripped_tag(frame_udp(SERVER_IP, PORT), 5, 0)));
	cr_assert_not(frame_is_taken(frame_udp(SERVER_IP, PORT)));
	cr_assert_not(frame_is_taken(frame_tagged(frame_udp(SERVER_IP, PORT), 6)));
	cr_assert_not(frame_is_taken(with_stripped_tag(frame_udp(SERVER_IP, PORT), 6, 0)));
	cr_assert_not(frame_is_taken(
		with_stripped_tag(frame_udp(SERVER_IP, PORT), 5, RTE_MBUF_F_RX_QINQ_STRIPPED)));
}

Test(ownership, two_devices_share_a_port)
{
	struct wharf_hosted_options options;
	struct wharf_device *device;
	struct side *other;

	HOSTS();
	options = host_options(server_host);
	OK(wharf_hosted_open("ip=" OTHER_IP "/24", &options, &device));
	OK(wharf_hosted_queue_get(device, 0, &server_host->second));
	other = side_open(device, (struct side_options){.loop.listen = ":7400"});
	EXCHANGE(client, server, PULLED_BYTES);
	side_aim(client, other);
	EXCHANGE(client, other, PULLED_BYTES);

	side_close(other);
	server_host->second = NULL;
	OK(wharf_device_close(device));
	REFUSED(wharf_ring_pair_destroy(network_ring_ports), EBUSY, "in use");
	side_aim(client, server);
	EXCHANGE(client, server, 8);
}

static struct rte_mbuf *
wharfs_frame(const char *own, unsigned int kind)
{
	struct rte_mbuf *packet = kind == 0 ? frame_udp(own, PORT) :
				  kind == 1 ? frame_question(own) :
					      frame_refusal(own, PORT);

	return frame_tagged(packet, 5);
}

static struct rte_mbuf *
cut(struct rte_mbuf *packet, uint16_t length)
{
	packet->data_len = length;
	packet->pkt_len = length;
	return packet;
}

/* The rest of the frame is still in the buffer, so reading past the end changes the verdict. */
static void
check_cut_frames(bool v6, const uint16_t needed[3])
{
	const char *own = v6 ? SERVER_IPV6 : SERVER_IP;

	HOSTS(.v6 = v6, .keys = "vlan=5");
	for (unsigned int kind = 0; kind < 3; kind++) {
		for (uint16_t length = 0; length <= needed[kind]; length++) {
			bool whole = length == needed[kind];

			cr_assert_eq(frame_is_taken(cut(wharfs_frame(own, kind), length)), whole,
				     "kind %u, cut to %u", kind, length);
			cr_assert_eq(frame_is_taken(frame_chained(
					     cut(wharfs_frame(own, kind), length), length / 2)),
				     whole, "kind %u, cut to %u and chained", kind, length);
			cr_assert(frame_is_taken(frame_chained(wharfs_frame(own, kind), length)),
				  "kind %u, chained at %u", kind, length);
			frames_sent_by_server();
		}
	}
}

Test(ownership, cut_ipv4_frames_are_taken_only_if_their_addresses_are_whole)
{
	check_cut_frames(false, (uint16_t[]){18 + 20 + 8, 18 + 28, 18 + 2 * (20 + 8)});
}

Test(ownership, cut_ipv6_frames_are_taken_only_if_their_addresses_are_whole)
{
	check_cut_frames(true, (uint16_t[]){18 + 40 + 8, 18 + 40 + 24, 18 + 2 * (40 + 8)});
}
