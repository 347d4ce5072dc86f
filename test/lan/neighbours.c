/* ARP and neighbour discovery, and the routing rule. */
#include <wharf/dpdk.h>

#include "segment.h"

SEGMENT_SUITE(neighbours);

#define PEER   node_near(9)
#define ROUTER node_near(1)
/* The peer's address, on another machine. */
#define HEIR node_behind(PEER, node_near(99))

static size_t
table_count(void)
{
	return wf_station_of(BERTH->queue)->neighbours.table.count;
}

static void
expect_announcement(void)
{
	if (dialect.v6)
		EXPECT(group_report(SELF));
	EXPECT(announcement(SELF));
	SILENCE();
}

Test(neighbours, address_is_announced_twice_at_the_start_and_when_the_link_returns)
{
	IN_EACH_FAMILY(.queues = 2, .unannounced = true) {
		for (int round = 0; round < 2; round++) {
			segment_settle();
			expect_announcement();
			segment_wait(999);
			SILENCE();
			segment_wait(1);
			expect_announcement();
			segment_set_link(false);
			segment_wait(100 * REFRESH_MS);
			SILENCE();
			segment_set_link(true);
		}
	}
}

Test(neighbours, loop_that_is_seldom_polled_announces_and_asks_on_time)
{
	const struct frame frame = datagram(PEER, node_with_port(node_near(2), 7400), 8);

	segment_open((struct layout){.unannounced = true});
	segment_settle();
	expect_announcement();
	segment_nap(1000);
	expect_announcement();

	berth_meet(BERTH, PEER);
	segment_wait(REFRESH_MS);
	berth_send(BERTH, PEER, 8);
	segment_settle();
	segment_drain();
	/* The first of these polls finds nothing, and the others each find a datagram. */
	for (int i = 0; i < 3; i++) {
		if (i > 0)
			segment_put(0, &frame, 0);
		segment_nap(WAIT_MS);
		EXPECT(question(SELF, PEER, false));
	}
	cr_assert_eq(BERTH->datagrams, 2);
}

Test(neighbours, questions_for_this_host_alone_are_answered)
{
	IN_EACH_FAMILY(0) {
		for (int direct = 0; direct < 2; direct++) {
			GIVE(question(PEER, SELF, direct));
			EXPECT(answer(SELF, PEER));
		}
		GIVE(probe(PEER, SELF));
		EXPECT(defence(SELF, PEER));
		FOREIGN(question(PEER, node_near(3), false));
		FOREIGN(probe(PEER, node_near(3)));
		if (dialect.v6) {
			GIVE(group_query(ROUTER));
			EXPECT(group_report(SELF));
		}
		/* One who has asked need not be asked. */
		berth_send(BERTH, PEER, 30);
		EXPECT(datagram(SELF, PEER, 30));
		SILENCE();
		cr_assert_eq(table_count(), 1);
	}
}

Test(neighbours, claim_to_this_address_starts_no_duel_and_answer_unasked_is_not_kept)
{
	IN_EACH_FAMILY(0) {
		GIVE(announcement(node_behind(SELF, PEER)));
		GIVE(announcement(SELF));
		GIVE(announcement(PEER));
		GIVE(answer(PEER, SELF));
		SILENCE();
		cr_assert_eq(table_count(), 0);
		berth_meet(BERTH, PEER);
	}
}

Test(neighbours, newest_packets_wait_for_the_answer_and_leave_in_order)
{
	IN_EACH_FAMILY(0) {
		for (uint16_t length = 1; length <= 40; length++)
			berth_send(BERTH, PEER, length);
		EXPECT(question(SELF, PEER, false));
		SILENCE();
		GIVE(answer(PEER, SELF));
		for (uint16_t length = 9; length <= 40; length++)
			EXPECT(datagram(SELF, PEER, length));
		berth_send(BERTH, PEER, 1000);
		EXPECT(datagram(SELF, PEER, 1000));
		SILENCE();
		cr_assert_eq(segment_dropped(DROP_UNREACHABLE), 8);
		cr_assert_eq(BERTH->complaints, 0);
		cr_assert_eq(wf_station_of(BERTH->queue)->detours, 0, "it stays off the fast path");
	}
}

Test(neighbours, one_that_never_answers_is_asked_four_times_and_called_unreachable)
{
	IN_EACH_FAMILY(0) {
		berth_send(BERTH, PEER, 8);
		for (int i = 0; i < 4; i++) {
			EXPECT(question(SELF, PEER, false));
			segment_wait(WAIT_MS - 1);
			SILENCE();
			cr_assert_eq(BERTH->complaints, 0);
			segment_wait(1);
		}
		COMPLAINED(BERTH, 1, PEER, UNREACHABLE);
		cr_assert_eq(segment_dropped(DROP_UNREACHABLE), 1);
		segment_wait(REFRESH_MS);
		SILENCE();

		/* It may only be late. */
		berth_meet(BERTH, PEER);
		COMPLAINED(BERTH, 1, PEER, UNREACHABLE);
		berth_send(BERTH, PEER, 8);
		cr_assert_eq(BERTH->complaints, 0);
	}
}

Test(neighbours, old_answer_is_checked_without_holding_traffic_up)
{
	IN_EACH_FAMILY(0) {
		berth_meet(BERTH, PEER);
		for (int round = 0; round < 3; round++) {
			for (int quarter = 0; quarter < 4; quarter++) {
				berth_send(BERTH, PEER, 8);
				EXPECT(datagram(SELF, PEER, 8));
				segment_wait(REFRESH_MS / 4);
				SILENCE();
			}
			berth_send(BERTH, PEER, 8);
			segment_settle();
			EXPECT(datagram(SELF, PEER, 8));
			EXPECT(question(SELF, PEER, true));
			GIVE(answer(PEER, SELF));
		}
		/* One that is not in use is not asked, and in the end is forgotten. */
		segment_wait(29 * REFRESH_MS);
		cr_assert_eq(table_count(), 1);
		segment_wait(2 * REFRESH_MS);
		cr_assert_eq(table_count(), 0);
		SILENCE();
		berth_meet(BERTH, PEER);
	}
}

Test(neighbours, new_mac_address_is_followed_by_routes_that_exist)
{
	IN_EACH_FAMILY(.queues = 2) {
		struct berth *berth = &segment.berths[1];
		const struct node peer = PEER;
		struct route route;

		berth_meet(berth, PEER);
		berth->queue->ops->route_to(berth->queue, &peer.address, &route);
		berth_send_by(berth, &route, 8);
		EXPECT(datagram(berth->node, PEER, 8));
		GIVE(announcement(HEIR));
		berth_send_by(berth, &route, 8);
		EXPECT(datagram(berth->node, HEIR, 8));

		/* It changes back, and tells nobody. */
		segment_wait(REFRESH_MS);
		berth_send_by(berth, &route, 8);
		segment_settle();
		EXPECT(datagram(berth->node, HEIR, 8));
		EXPECT(question(SELF, HEIR, true));
		segment_wait(WAIT_MS);
		EXPECT(question(SELF, PEER, false));
		GIVE(answer(PEER, SELF));
		berth_send_by(berth, &route, 8);
		EXPECT(datagram(berth->node, PEER, 8));
		cr_assert_eq(berth->complaints, 0);
	}
}

Test(neighbours, one_that_falls_silent_keeps_its_mac_address)
{
	IN_EACH_FAMILY(.keys = "refresh_ms=80") {
		berth_meet(BERTH, PEER);
		segment_wait(80);
		berth_send(BERTH, PEER, 8);
		for (int i = 0; i < 4; i++)
			segment_wait(10);
		cr_assert_eq(segment_drain(), 1 + 4);
		berth_send(BERTH, PEER, 8);
		EXPECT(datagram(SELF, PEER, 8));
		COMPLAINED(BERTH, 1, PEER, UNREACHABLE);
	}
}

Test(neighbours, source_of_a_datagram_teaches_nothing)
{
	IN_EACH_FAMILY(0) {
		berth_meet(BERTH, PEER);
		DELIVERED(datagram(HEIR, SELF, 20), BERTH, 20);
		berth_send_by(BERTH, &BERTH->back, 8);
		EXPECT(datagram(SELF, PEER, 8));
	}
}

Test(neighbours, outside_the_subnet_a_gateway_is_needed_except_to_answer)
{
	IN_EACH_FAMILY(0) {
		const struct node far = node_behind(node_far(7), ROUTER);
		const struct node alien =
			node_with_ip(PEER, dialect.v6 ? "198.18.0.9" : "2001:2::c612:9");

		berth_send(BERTH, far, 8);
		COMPLAINED(BERTH, 1, far, UNREACHABLE);
		berth_send(BERTH, alien, 8);
		segment_wait(WAIT_MS);
		SILENCE();
		cr_assert_eq(segment_dropped(DROP_UNREACHABLE), 2);
		BERTH->complaints = 0;
		DELIVERED(datagram(far, SELF, 20), BERTH, 20);
		berth_send_by(BERTH, &BERTH->back, 8);
		EXPECT(datagram(SELF, far, 8));
		cr_assert_eq(BERTH->complaints, 0);
	}
}

Test(neighbours, without_a_prefix_a_caller_is_answered_the_way_it_came_until_it_is_found)
{
	IN_EACH_FAMILY(.no_prefix = true) {
		const struct node far = node_behind(node_far(7), ROUTER);

		GIVE(ping(far, SELF, 8));
		EXPECT(question(SELF, far, false));
		EXPECT(pong(SELF, far, 8));
		segment_wait(WAIT_MS);

		/* A channel's peer gets one round of questions, and is not blamed for its silence.
		 */
		DELIVERED(datagram(far, SELF, 20), BERTH, 20);
		BERTH->queue->ops->mark(BERTH->queue, &BERTH->back, 0);
		for (int round = 0; round < 3; round++) {
			berth_send_by(BERTH, &BERTH->back, 8);
			cr_assert_eq(segment_drain(), 1);
			for (int i = 0; i < 4; i++)
				segment_wait(WAIT_MS);
			cr_assert_eq(segment_drain(), round == 0 ? 4 : 0);
		}
		cr_assert_eq(BERTH->complaints, 0);

		/* One that is on the link is believed, rather than a datagram's source. */
		DELIVERED(datagram(HEIR, SELF, 20), BERTH, 20);
		berth_send_by(BERTH, &BERTH->back, 8);
		GIVE(answer(PEER, SELF));
		EXPECT(datagram(SELF, HEIR, 8));
		EXPECT(question(SELF, PEER, false));
		berth_send_by(BERTH, &BERTH->back, 8);
		EXPECT(datagram(SELF, PEER, 8));
	}
}

Test(neighbours, gateway_is_asked_once_for_all_behind_it)
{
	IN_EACH_FAMILY(.keys = dialect.v6 ? "gateway=fe80::1" : "gateway=198.18.0.1") {
		const struct node router = dialect.v6 ? node_with_ip(ROUTER, "fe80::1") : ROUTER;

		for (uint32_t i = 1; i <= 3; i++)
			berth_send(BERTH, node_far(i), 8);
		EXPECT(question(SELF, router, false));
		SILENCE();
		GIVE(answer(router, SELF));
		for (uint32_t i = 1; i <= 3; i++)
			EXPECT(datagram(SELF, node_behind(node_far(i), router), 8));
		berth_meet(BERTH, PEER);
	}
}

Test(neighbours, strangers_displace_only_each_other_and_draw_one_frame_each)
{
	IN_EACH_FAMILY(0) {
		const struct neighbours *neighbours = &wf_station_of(BERTH->queue)->neighbours;

		berth_meet(BERTH, PEER);
		for (uint32_t i = 1000; i < 3000; i++) {
			GIVE(question(node_near(i), SELF, false));
			EXPECT(answer(SELF, node_near(i)));
		}
		cr_assert_eq(table_count(), 1 + 1024);
		/* These never answer. Once enough replies wait, the rest go the way they came. */
		for (uint32_t i = 3000; i < 3200; i++) {
			GIVE(ping(node_near(i), SELF, 8));
			EXPECT(i < 3064 ? question(SELF, node_near(i), false) :
					  pong(SELF, node_near(i), 8));
		}
		berth_send(BERTH, PEER, 8);
		EXPECT(datagram(SELF, PEER, 8));
		berth_meet(BERTH, node_near(10));
		for (int i = 0; i < 4; i++)
			segment_wait(WAIT_MS);
		SILENCE();
		cr_assert_eq(neighbours->held_count, 0);
		cr_assert_eq(BERTH->complaints, 0);
	}
}

Test(neighbours, caller_is_a_stranger_until_its_route_is_marked)
{
	IN_EACH_FAMILY(0) {
		for (int marked = 0; marked < 2; marked++) {
			DELIVERED(datagram(PEER, SELF, 20), BERTH, 20);
			if (marked)
				BERTH->queue->ops->mark(BERTH->queue, &BERTH->back, 0);
			berth_send_by(BERTH, &BERTH->back, 8);
			for (int i = 0; i < 4; i++)
				segment_wait(WAIT_MS);
			cr_assert_eq(segment_drain(), marked ? 4 : 1);
			cr_assert_eq(table_count(), marked ? 1 : 0);
		}
	}
}

Test(neighbours, table_and_waiting_packets_are_bounded)
{
	const struct neighbours *neighbours;

	segment_open((struct layout){0});
	neighbours = &wf_station_of(BERTH->queue)->neighbours;
	for (uint32_t i = 0; i < 65536 + 100; i++) {
		berth_send(BERTH, node_near(1000 + i), 0);
		CHECK(segment_drain() == 1 && neighbours->held_count <= 512, "at neighbour %u", i);
	}
	cr_assert_eq(table_count(), 65536);
	segment_wait(31 * REFRESH_MS);
	cr_assert_eq(table_count(), 0);
	cr_assert_eq(neighbours->held_count, 0);
	cr_assert_eq(segment_dropped(DROP_UNREACHABLE), 65536 + 100);
}

/* There are more of them than shortcuts, so some share one. */
Test(neighbours, each_of_many_gets_its_own_frames)
{
	IN_EACH_FAMILY(0) {
		for (uint32_t i = 1000; i < 1000 + 2 * SHORTCUTS; i++)
			berth_meet(BERTH, node_near(i));
		for (uint32_t i = 0; i < 4 * SHORTCUTS; i++) {
			const struct node neighbour = node_near(1000 + i % (2 * SHORTCUTS));

			berth_send(BERTH, neighbour, 8);
			EXPECT(datagram(SELF, neighbour, 8));
		}
	}
}

Test(neighbours, port_that_is_down_is_blamed_and_holds_up_nothing_local)
{
	IN_EACH_FAMILY(0) {
		berth_meet(BERTH, PEER);
		segment_wait(1);
		segment_set_link(false);
		berth_send(BERTH, PEER, 8);
		COMPLAINED(BERTH, 1, PEER, PORT_DOWN);
		berth_send(BERTH, node_near(10), 8);
		for (int i = 0; i < 4; i++)
			segment_wait(WAIT_MS);
		COMPLAINED(BERTH, 1, node_near(10), PORT_DOWN);
		/* A port with no link stops taking frames. */
		for (int i = 0; i < 2000; i++)
			berth_send(BERTH, PEER, 8);
		berth_send(BERTH, SELF, 8);
		segment_settle();
		cr_assert_eq(BERTH->datagrams, 1);
		cr_assert_gt(segment_dropped(DROP_PORT_DOWN), 900);

		segment_drain();
		segment_set_link(true);
		expect_announcement();
		BERTH->complaints = 0;
		berth_send(BERTH, PEER, 8);
		EXPECT(datagram(SELF, PEER, 8));
		cr_assert_eq(BERTH->complaints, 0);
		cr_assert_eq(wf_station_of(BERTH->queue)->detours, 0, "it stays off the fast path");
	}
}

static int
try_opening(uint16_t port, const char *keys)
{
	struct wharf_device *device;
	char spec[128];
	int error;

	snprintf(spec, sizeof(spec), "ethdev,port=%u,%s", port, keys);
	error = wharf_device_open(spec, NULL, &device);
	return error < 0 ? error : wharf_device_close(device);
}

Test(neighbours, ends_of_a_subnet_are_no_hosts_unless_it_has_no_others)
{
	uint16_t ports[2];

	OK(wharf_ring_pair_create(1, ports));
	REFUSED(try_opening(ports[0], "ip=198.18.0.255/24"), EINVAL, "broadcast address");
	REFUSED(try_opening(ports[0], "ip=198.18.0.0/24"), EINVAL, "own address");
	REFUSED(try_opening(ports[0], "ip=198.18.0.7/30"), EINVAL, "broadcast address");
	REFUSED(try_opening(ports[0], "ip=198.18.0.2/24,gateway=198.18.0.255"), EINVAL,
		"gateway=198.18.0.255 is the subnet's");
	OK(try_opening(ports[0], "ip=198.18.0.255/23"));
	OK(try_opening(ports[0], "ip=198.18.0.0/31,gateway=198.18.0.1"));
	OK(try_opening(ports[0], "ip=198.18.0.255/32,gateway=198.18.0.0"));
	OK(try_opening(ports[0], "ip=198.18.0.0"));
	OK(try_opening(ports[0], "ip=2001:2::ff/120"));
	OK(try_opening(ports[0], "ip=127.0.0.1"));
	OK(wharf_ring_pair_destroy(ports));
}
