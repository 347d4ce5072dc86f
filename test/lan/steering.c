/* Several loops on one port. */
#include "nic.h"
#include "segment.h"

SEGMENT_SUITE(steering);

#define PEER node_near(9)

static bool
is_described_as(const char *words)
{
	struct wharf_device_info info = {.size = sizeof(info)};

	OK(wharf_device_query(segment.device, &info));
	return strstr(info.description, words) != NULL;
}

Test(steering, datagram_reaches_its_loop_from_any_queue_even_a_vacant_one)
{
	IN_EACH_FAMILY(.queues = 4, .vacant = 1, .vlan = 7 * family) {
		cr_assert(is_described_as("steered in software"));
		for (struct berth *berth = BERTH; berth < BERTH + 3; berth++) {
			const struct frame frame = datagram(node_far(7), berth->node, 100);

			for (uint16_t queue = 0; queue < 4; queue++) {
				segment_check_delivered(HERE, &frame, queue, 0, berth, 100);
				berth_send_by(berth, &berth->back, 8);
				EXPECT(datagram(berth->node, node_far(7), 8));
			}
		}
		FOREIGN(datagram(PEER, node_with_port(SELF, 7403), 8));
		FOREIGN(datagram(PEER, node_with_port(SELF, 0), 8));
	}
}

Test(steering, question_is_answered_once_and_every_loop_learns_from_any_queue)
{
	IN_EACH_FAMILY(.queues = 3, .vacant = 1) {
		for (uint16_t queue = 0; queue < 3; queue++) {
			const struct node peer = node_near(10 + queue);
			const struct frame frame = question(peer, SELF, false);

			segment_put(queue, &frame, 0);
			segment_settle();
			EXPECT(answer(SELF, peer));
			for (struct berth *berth = BERTH; berth < BERTH + 2; berth++) {
				berth_send(berth, peer, 8);
				EXPECT(datagram(berth->node, peer, 8));
			}
			SILENCE();
		}
	}
}

Test(steering, loops_reach_each_other_without_the_port)
{
	IN_EACH_FAMILY(.queues = 2, .vlan = 7 * family) {
		struct berth *other = &segment.berths[1];

		berth_send(BERTH, other->node, 100);
		segment_settle();
		cr_assert(other->datagrams == 1 && other->datagram.length == 100);
		berth_send_by(other, &other->back, 50);
		segment_settle();
		cr_assert(BERTH->datagrams == 1 && BERTH->from.port == 7401);
		berth_close(other);
		berth_send(BERTH, other->node, 100);
		COMPLAINED(BERTH, 1, other->node, REFUSED);
		cr_assert_eq(segment_dropped(DROP_UNREACHABLE), 1);
		SILENCE();
	}
}

Test(steering, next_loop_on_a_queue_gets_nothing_of_the_last_ones)
{
	struct berth *other = &segment.berths[1];

	segment_open((struct layout){.queues = 2});
	other->stalled = true;
	berth_send(other, PEER, 8);
	EXPECT(question(SELF, PEER, false));
	GIVE(datagram(PEER, other->node, 8));
	GIVE(answer(PEER, SELF));
	berth_close(other);
	berth_open(other);
	segment_wait(WAIT_MS);
	cr_assert_eq(other->datagrams, 0);
	SILENCE();
}

static void
flood(const struct berth *berth, unsigned int count)
{
	const struct frame frame = datagram(PEER, berth->node, 8);

	for (unsigned int i = 1; i <= count; i++) {
		segment_put(0, &frame, 0);
		if (i % DRIVER_BURST == 0)
			segment_settle();
	}
}

/* A NIC fills a queue's ring from that queue's pool, which also has to serve its transmit ring. */
Test(steering, loops_that_stall_cannot_take_all_the_mbufs_of_the_one_that_feeds_them)
{
	struct berth *last = &segment.berths[STATIONS_MAX - 1];
	unsigned int spare;
	unsigned int kept;

	segment_open((struct layout){.queues = STATIONS_MAX});
	spare = container_of(segment.lan, struct port, lan)->queues[0].pool->size - 2 * 1024;
	for (struct berth *berth = BERTH + 1; berth < last; berth++) {
		berth->stalled = true;
		flood(berth, 1024);
		kept = rte_mempool_in_use_count(segment.pool);
		cr_assert(kept >= berth->queue->window && kept <= spare, "%u of %u", kept, spare);
	}
	cr_assert_eq(kept + segment_dropped(DROP_RELAY_FULL), (STATIONS_MAX - 2) * 1024);
	flood(last, 1024);
	cr_assert_eq(last->datagrams, 1024);

	/* What was kept arrives, and then there is room again. */
	for (struct berth *berth = BERTH + 1; berth < last; berth++)
		berth->stalled = false;
	segment_settle();
	for (struct berth *berth = BERTH + 1; berth < last; berth++)
		kept -= berth->datagrams;
	cr_assert_eq(kept, 0);
	last->stalled = true;
	flood(last, last->queue->window);
	cr_assert_eq(rte_mempool_in_use_count(segment.pool), last->queue->window);
}

Test(steering, each_loop_has_a_rule_for_as_long_as_it_is_open)
{
	nic.room_for_rules = NIC_RULES;
	for (uint16_t vlan = 0; vlan <= 300; vlan += 300) {
		IN_EACH_FAMILY(.queues = 3, .vlan = vlan) {
			cr_assert(is_described_as("steered by rte_flow"));
			BERTH->stalled = true;
			for (uint16_t i = 1; i < 3; i++) {
				struct berth *berth = &segment.berths[i];
				const struct frame frame = datagram(PEER, berth->node, 100);

				cr_assert_eq(nic_queue_for(&frame), i);
				segment_check_delivered(HERE, &frame, i, 0, berth, 100);
			}
			berth_close(&segment.berths[1]);
			cr_assert_eq(nic_rule_count(), 2);
			berth_open(&segment.berths[1]);
			cr_assert_eq(nic_rule_count(), 3);
		}
		cr_assert_eq(nic_rule_count(), 0);
	}
}

Test(steering, port_that_runs_out_of_rules_is_steered_in_software_until_it_has_room)
{
	struct berth *last = &segment.berths[2];
	struct frame frame;

	nic.room_for_rules = 2;
	segment_open((struct layout){.queues = 3});
	cr_assert(is_described_as("steered in software"));
	frame = datagram(PEER, last->node, 100);
	cr_assert_eq(nic_queue_for(&frame), 0);
	DELIVERED(frame, last, 100);

	berth_close(last);
	berth_close(&segment.berths[1]);
	berth_open(&segment.berths[1]);
	cr_assert_eq(nic_rule_count(), 2);
	cr_assert(is_described_as("steered by rte_flow"));
}
