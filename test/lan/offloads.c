/* What the driver asks of a NIC, and makes of its findings. The NIC is nic.c. */
#include "nic.h"
#include "segment.h"

SEGMENT_SUITE(offloads);

#define PEER node_near(9)

#define RX_ALL (RTE_ETH_RX_OFFLOAD_CHECKSUM | RTE_ETH_RX_OFFLOAD_VLAN | RTE_ETH_RX_OFFLOAD_TCP_LRO)
#define TX_USED                                                                                    \
	(RTE_ETH_TX_OFFLOAD_IPV4_CKSUM | RTE_ETH_TX_OFFLOAD_UDP_CKSUM |                            \
	 RTE_ETH_TX_OFFLOAD_VLAN_INSERT)

static void
converse(void)
{
	berth_meet(BERTH, PEER);
	for (uint16_t length = 0; length < 1450; length += 207) {
		DELIVERED(datagram(PEER, SELF, length), BERTH, length);
		berth_send_by(BERTH, &BERTH->back, length);
		EXPECT(nic_checksummed(datagram(SELF, PEER, length)));
		GIVE(ping(PEER, SELF, length));
		EXPECT(pong(SELF, PEER, length));
	}
	berth_send(BERTH, SELF, 77);
	segment_settle();
	cr_assert_eq(BERTH->datagram.length, 77);
}

Test(offloads, frames_are_right_with_any_set_of_them)
{
	nic.rx_offloads = RX_ALL;
	for (nic.tx_offloads = 0; nic.tx_offloads <= TX_USED; nic.tx_offloads++) {
		for (uint16_t vlan = 0; vlan < 2 && !(nic.tx_offloads & ~TX_USED); vlan++) {
			IN_EACH_FAMILY(.vlan = vlan) {
				uint64_t useless = (vlan ? 0 : RTE_ETH_TX_OFFLOAD_VLAN_INSERT) |
						   (family ? RTE_ETH_TX_OFFLOAD_IPV4_CKSUM : 0);

				cr_assert_eq(nic.tx_enabled, nic.tx_offloads & ~useless);
				converse();
			}
		}
	}
}

Test(offloads, can_be_turned_off_but_the_port_still_admits_the_vlan_and_the_groups)
{
	nic = (struct nic){.rx_offloads = RX_ALL, .tx_offloads = TX_USED, .filters_groups = true};
	IN_EACH_FAMILY(.keys = "offloads=0", .vlan = 7) {
		cr_assert_eq(nic.tx_enabled, 0);
		cr_assert_eq(nic.rx_enabled, RTE_ETH_RX_OFFLOAD_VLAN_FILTER);
		cr_assert_eq(nic.admitted_vlan, 7);
		cr_assert_eq(nic.group_count, dialect.v6 ? 2 : 0);
		if (dialect.v6) {
			SAME(
				&nic.groups[0], (struct frame[]) { announcement(PEER) } -> bytes,
				6);
			SAME(
				&nic.groups[1], (struct frame[]) { probe(PEER, SELF) } -> bytes, 6);
		}
		converse();
	}
	cr_assert(nic.admitted_vlan == 0 && nic.group_count == 0);
}

static void
check_verdict(const struct frame *frame, uint64_t flags, bool accepted)
{
	if (accepted)
		segment_check_delivered(HERE, frame, 0, flags, BERTH, 20);
	else
		segment_check_foreign(HERE, frame, flags);
}

/* With a tag it takes the general path, and without one the quick one. */
Test(offloads, port_is_believed_on_checksums_that_it_has_checked)
{
	const uint64_t good = RTE_MBUF_F_RX_IP_CKSUM_GOOD;

	for (uint16_t vlan = 0; vlan < 2; vlan++, segment_close()) {
		struct frame frame;

		segment_open((struct layout){.vlan = vlan});
		frame = datagram(PEER, SELF, 20);
		check_verdict(&frame, good | RTE_MBUF_F_RX_L4_CKSUM_GOOD, true);
		check_verdict(&frame, RTE_MBUF_F_RX_IP_CKSUM_BAD, false);
		/* It has no UDP checksum to be bad. */
		check_verdict(&frame, good | RTE_MBUF_F_RX_L4_CKSUM_BAD, true);
		put16(&frame, payload_at() + 6, 1);
		check_verdict(&frame, good | RTE_MBUF_F_RX_L4_CKSUM_BAD, false);
		check_verdict(&frame, RTE_MBUF_F_RX_L4_CKSUM_BAD, false);
		check_verdict(&frame, good | RTE_MBUF_F_RX_L4_CKSUM_NONE, true);
		frame.bytes[ip_at() + 10] ^= 1;
		check_verdict(&frame, RTE_MBUF_F_RX_IP_CKSUM_NONE, true);
		check_verdict(&frame, RTE_MBUF_F_RX_L4_CKSUM_GOOD, false);
		cr_assert_eq(segment_dropped(DROP_IP_CHECKSUM), 4);
	}
}

static void
expect_port_counts(uint64_t times)
{
	struct wharf_device_stats stats = {.size = sizeof(stats)};

	OK(wharf_device_read_stats(segment.device, &stats, NULL));
	cr_assert(stats.dropped_port_missed == times &&
		  stats.dropped_port_receive_error == 2 * times &&
		  stats.dropped_port_send_error == 3 * times &&
		  stats.port_mbuf_failures == 4 * times);
}

Test(offloads, ports_own_drops_count_from_the_opening_and_survive_a_reset)
{
	nic.faults = 100;
	segment_open((struct layout){0});
	expect_port_counts(0);
	nic.faults = 107;
	expect_port_counts(7);
	nic.faults = 2;
	expect_port_counts(9);
}
