/* The calls that ask a loop, and drops that need no special link. */
#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#include "fixture.h"

SUITE(exact);

/* So that every byte goes in a packet. */
#define NO_OFFLOAD (network_is("shm") ? "offload=0" : NULL)

static struct wharf_peer_stats
peer_stats(const struct side *side)
{
	struct wharf_peer_stats stats = {.size = sizeof(stats)};

	OK(wharf_peer_read_stats(side->loop, side->peer, &stats));
	return stats;
}

static struct wharf_loop_stats
sums_of(struct wharf_device *device, uint64_t loops)
{
	struct wharf_device_stats own = {.size = sizeof(own)};
	struct wharf_loop_stats sums = {.size = sizeof(sums)};

	OK(wharf_device_read_stats(device, &own, &sums));
	cr_assert_eq(own.loops, loops);
	return sums;
}

static bool
agree(const struct side *from, const struct side *to)
{
	const struct wharf_peer_stats sender = peer_stats(from);
	const struct wharf_peer_stats receiver = peer_stats(to);

	return sender.packets_sent == receiver.packets_received &&
	       sender.bytes_sent == receiver.bytes_received;
}

/* Replies and long transfers each have a short cut, which must count as well. */
Test(exact, two_peers_agree_on_every_packet_and_byte)
{
	struct wharf_peer_stats stats;

	START(.server_keys = NO_OFFLOAD, .client_keys = NO_OFFLOAD);
	side_aim(server, client);
	cr_assert_eq(peer_stats(client).channels, 0);
	for (int i = 0; i < 50; i++) {
		EXCHANGE(client, server, 8);
		EXCHANGE(server, client, 8);
	}
	EXCHANGE(client, server, PULLED_BYTES);
	EVENTUALLY(agree(client, server) && agree(server, client));

	stats = peer_stats(client);
	cr_assert(stats.packets_sent > 50 && stats.bytes_sent > PULLED_BYTES + 50 * UINT64_C(8));
	cr_assert_lt(stats.bytes_sent, side_stats(client).bytes_sent, "which has the greetings");
	cr_assert(stats.channels == 1 && stats.connected && stats.policy == WHARF_POLICY_PLAIN);
	cr_assert_eq(stats.shared_memory, network_is("shm"));
	cr_assert_eq(stats.round_trip_ns == 0, stats.shared_memory);
	cr_assert_eq(stats.window == 0, stats.shared_memory);
	REFUSED(wharf_peer_read_stats(client->loop, client->peer + 1, &stats), ENOENT, "peer");
}

Test(exact, lost_packets_are_not_among_a_peers_received)
{
	uint64_t received;

	START(.client_keys = "loss=10%,seed=3", .server_keys = NO_OFFLOAD);
	side_aim(server, client);
	while (side_stats(client).retransmits < 20)
		EXCHANGE(client, server, PULLED_BYTES);
	cr_assert_gt(side_stats(client).dropped_injected, 0);
	EVENTUALLY(peer_stats(client).retransmits == side_stats(client).retransmits);
	/* The loop's are read last, and include the greetings. */
	received = peer_stats(server).packets_received;
	cr_assert(received > 0 && received < side_stats(server).packets_received);
}

Test(exact, a_peer_has_a_channel_for_each_priority)
{
	struct side *urgent;

	START();
	urgent = side_beside(client, (struct wharf_endpoint_options){.priority = 2});
	EXCHANGE(client, server, 8);
	EXCHANGE(urgent, server, 5000);
	cr_assert(peer_stats(client).channels == 2 && peer_stats(client).bytes_sent > 5000);
}

Test(exact, a_device_keeps_the_counts_of_its_closed_loops_and_not_their_levels)
{
	struct wharf_loop_stats sums;
	struct side *second;

	START(.spare_loops = 1);
	second = side_open(client->device, (struct side_options){0});
	side_aim(second, server);
	EXCHANGE(client, server, 1000);
	EXCHANGE(second, server, 3000);
	sums = sums_of(client->device, 2);
	cr_assert(sums.channels == 2 && sums.endpoints == 2 && sums.cqs == 2);
	side_close(second);
	sums = sums_of(client->device, 1);
	cr_assert(sums.channels == 1 && sums.endpoints == 1 && sums.cqs == 1);
	cr_assert(sums.channels_opened == 2 && sums.bytes_sent > 4000);
	OK(wharf_device_read_stats(client->device, NULL, NULL));
	REFUSED(wharf_device_read_stats(client->device, &(struct wharf_device_stats){0}, NULL),
		EINVAL, "size");
}

Test(exact, every_datagram_to_a_full_socket_is_accounted_for)
{
	const struct wharf_loop_options options = {
		.size = sizeof(options), .listen = ":0", .flags = WHARF_LOOP_MANUAL};
	struct sockaddr_in to = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
	int sender = socket(AF_INET, SOCK_DGRAM, 0);
	struct wharf_device *device;
	struct wharf_loop_stats sums;
	struct wharf_loop *loop;

	OK(wharf_device_open("udp,ip=127.0.0.1,buffer=4K", NULL, &device));
	OK(wharf_loop_open(device, &options, &loop));
	to.sin_port = htons(wharf_loop_address(loop).port);
	for (int i = 0; i < 200; i++)
		cr_assert_eq(sendto(sender, "", 1, 0, (const struct sockaddr *)&to, sizeof(to)), 1);
	EVENTUALLY((wharf_loop_poll(loop), sums = sums_of(device, 1),
		    sums.dropped_overflow + sums.dropped_foreign == 200));
	cr_assert(sums.dropped_overflow > 100 && sums.dropped_foreign == sums.packets_received);
	OK(wharf_device_close(device));
	close(sender);
}

Test(exact, greetings_to_a_name_that_nobody_has_are_unreachable)
{
	struct wharf_device *device;
	struct side *side;

	OK(wharf_device_open("shm", NULL, &device));
	side = side_open(device, (struct side_options){.loop.peer_timeout_us = A_WHILE_US});
	OK(wharf_peer_insert(side->loop, "198.18.7.7:7", NULL, &side->peer));
	ENDS(ASK(side, NOP), TIMEOUT);
	cr_assert_gt(side_stats(side).dropped_unreachable, 0);
	sides_close_all();
	OK(wharf_device_close(device));
}
