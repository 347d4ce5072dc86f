/* What a link does to packets: its MTU, and damage. */
#include "fixture.h"
#include "sizes.h"

SUITE(links);

static void
exchange_every_size_both_ways(void)
{
	server->peer = EXCHANGE(client, server, 0).peer;
	for (const size_t *size = sizes(); *size != SIZES_END; size++) {
		EXCHANGE(client, server, *size);
		EXCHANGE(server, client, *size);
	}
}

Test(links, limits_follow_the_mtu)
{
	struct wharf_device_info small;
	struct wharf_device_info usual;

	START(.client_keys = "mtu=576");
	small = side_limits(client);
	usual = side_limits(server);
	cr_assert(small.mtu == 576 && usual.mtu == 1500);
	cr_assert(small.max_datagram == 576 - 28 && usual.max_datagram == 1500 - 28);
	cr_assert_lt(small.max_one_packet, small.max_datagram);
	cr_assert_eq(usual.max_one_packet - small.max_one_packet, 1500 - 576);
	cr_assert(usual.max_list == WHARF_LIST_MAX && usual.max_length == WHARF_LENGTH_MAX);
	cr_assert_str_eq(usual.driver, network_is("sim")   ? "sim" :
				       network_is("shm")   ? "shm" :
				       network_is("udp")   ? "udp" :
				       network_is("verbs") ? "verbs" :
							     "ethdev");
	EVENTUALLY(side_limits(server).flags & WHARF_DEVICE_LINK_UP);
}

Test(links, client_has_the_smaller_mtu)
{
	START(.client_keys = "mtu=576");
	exchange_every_size_both_ways();
}

Test(links, server_has_the_smaller_mtu)
{
	START(.server_keys = "mtu=777");
	exchange_every_size_both_ways();
}

Test(links, jumbo_mtu_is_carried_or_refused)
{
	struct wharf_device *device;

	/* These two ports say that they take no more than 1500. */
	if (network_is("memif") || network_is("af_packet")) {
		network_create(1, false);
		REFUSED(network_open(SERVER_END, "mtu=9000", &device), EINVAL, "at most 1500");
		return;
	}
	/* An RDMA packet holds 4096 bytes. */
	if (network_is("verbs")) {
		REFUSED(network_open(SERVER_END, "mtu=9000", &device), EINVAL, "at most 4100");
		START(.client_keys = "mtu=4100", .server_keys = "mtu=4100");
		exchange_every_size_both_ways();
		return;
	}
	START(.client_keys = "mtu=9000", .server_keys = "mtu=9000");
	cr_assert_eq(side_limits(client).mtu, 9000);
	exchange_every_size_both_ways();
}

Test(links, damage_is_counted_and_repaired)
{
	struct wharf_loop_stats stats;

	START(.server_keys = "loss=5%,dup=5%,reorder=5%,corrupt=5%,seed=7");
	for (int i = 0; i < 20; i++)
		EXCHANGE(client, server, i % 2 ? EAGER_BYTES : PULLED_BYTES);
	stats = side_stats(server);
	cr_assert_gt(network_is_protected() ? stats.dropped_forged : stats.dropped_corrupt, 0);
	cr_assert_gt(stats.dropped_duplicate, 0);
	cr_assert_gt(side_stats(client).retransmits, 0);
}

Test(links, early_frames_are_parked_within_park_bytes)
{
	uint8_t *source = noise(MIB);
	uint8_t *memory = blank(KIB);
	struct wharf_remote remote;

	START(.server_keys = "loss=5%,seed=7", .server.loop.park_bytes = 8 * KIB);
	remote = side_share(server, memory, KIB, READ_WRITE);
	for (size_t at = 0; at < MIB; at += KIB)
		post_write(client, source + at, KIB, remote);
	for (bool done = false; !done; sides_turn()) {
		CHECK(side_stats(server).parked_bytes <= 8 * KIB, "too much is parked");
		done = client->pending == 0;
	}
	SAME(memory, source + MIB - KIB, KIB);
	cr_assert_gt(side_stats(server).frames_parked, 0);
	cr_assert_eq(side_stats(server).parked_bytes, 0);
}
