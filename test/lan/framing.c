/* Datagrams in frames: VLANs, sizes, marks, and frames that are malformed. */
#include <wharf/dpdk.h>

#include "nic.h"
#include "segment.h"

SEGMENT_SUITE(framing);

#define PEER   node_near(9)
#define ROUTER node_near(1)
#define KINDS  8
#define ROUNDS 30000

/* One of each frame that means something to the device, and the length that it cannot lose. */
static struct frame
sample(unsigned int kind, uint16_t *needed)
{
	const struct frame sent = datagram(SELF, PEER, 1400);
	const struct icmp_kind too_big = {dialect.v6 ? 2 : 3, dialect.v6 ? 0 : 4, 1300};
	struct frame frame = kind == 0		      ? datagram(PEER, SELF, 20) :
			     kind == 1		      ? ping(PEER, SELF, 20) :
			     kind == 2		      ? icmp_error(ROUTER, SELF, too_big, &sent) :
			     kind == 3		      ? question(PEER, SELF, false) :
			     kind == 4		      ? answer(PEER, SELF) :
			     kind == 5		      ? announcement(PEER) :
			     kind == 6 || !dialect.v6 ? probe(PEER, SELF) :
							group_query(ROUTER);

	*needed = kind >= 3 && !dialect.v6 ? ip_at() + 28 : frame.length;
	return frame;
}

static void
check_tag_is_foreign(int tag)
{
	int own = dialect.tag;
	uint16_t needed;

	dialect.tag = tag;
	for (unsigned int kind = 0; kind < KINDS; kind++)
		FOREIGN(sample(kind, &needed));
	dialect.tag = own;
}

static void
check_tag_is_accepted(int tag)
{
	int own = dialect.tag;

	dialect.tag = tag;
	DELIVERED(datagram(node_far(7), SELF, 100), BERTH, 100);
	dialect.tag = own;
	berth_send_by(BERTH, &BERTH->back, 8);
	EXPECT(datagram(SELF, node_far(7), 8));
}

Test(framing, device_on_a_vlan_tags_all_that_it_sends_and_takes_only_that_tag)
{
	for (int stripped = 0; stripped < 2; stripped++) {
		nic.rx_offloads = stripped ? RTE_ETH_RX_OFFLOAD_VLAN_STRIP : 0;
		IN_EACH_FAMILY(.vlan = 4094) {
			berth_meet(BERTH, PEER);
			berth_send(BERTH, PEER, BERTH->queue->max_datagram);
			EXPECT(datagram(SELF, PEER, dialect.v6 ? 1452 : 1472));
			check_tag_is_accepted(4094);
			check_tag_is_accepted(0xe000 | 4094);
			check_tag_is_foreign(NO_TAG);
			check_tag_is_foreign(0);
			check_tag_is_foreign(4093);
			check_tag_is_foreign(4094 & 0xff);
		}
	}
}

Test(framing, device_on_no_vlan_takes_only_tags_that_name_none)
{
	for (int stripped = 0; stripped < 2; stripped++) {
		IN_EACH_FAMILY(0) {
			/* As some ports do unasked. */
			nic.rx_enabled = stripped ? RTE_ETH_RX_OFFLOAD_VLAN_STRIP : 0;
			check_tag_is_accepted(NO_TAG);
			check_tag_is_accepted(0xa000);
			check_tag_is_foreign(1);
		}
	}
}

Test(framing, datagrams_of_every_size_cross_and_padding_is_not_part_of_one)
{
	IN_EACH_FAMILY(.keys = "mtu=9000") {
		uint32_t most = BERTH->queue->max_datagram;
		struct frame padded = datagram(PEER, SELF, 1);

		cr_assert_eq(most, dialect.v6 ? 8952 : 8972);
		berth_meet(BERTH, PEER);
		for (uint32_t length = 0; length <= most;
		     length += length < 70 || length + 97 > most ? 1 : 97) {
			DELIVERED(datagram(PEER, SELF, length), BERTH, length);
			berth_send_by(BERTH, &BERTH->back, length);
			EXPECT(datagram(SELF, PEER, length));
		}
		memset(padded.bytes + padded.length, 0, 17);
		padded.length += 17;
		DELIVERED(padded, BERTH, 1);
	}
}

Test(framing, dscp_is_written_and_congestion_is_read)
{
	IN_EACH_FAMILY(0) {
		struct frame frame;

		berth_meet(BERTH, PEER);
		for (uint8_t ecn = 0; ecn < 4; ecn++) {
			frame = datagram(PEER, SELF, 8);
			frame.bytes[ip_at() + 1] = dialect.v6 ? ecn << 4 : ecn;
			seal(&frame);
			DELIVERED(frame, BERTH, 8);
			cr_assert_eq(BERTH->stamp & STAMP_CONGESTED, ecn == 3);
		}
		BERTH->queue->ops->mark(BERTH->queue, &BERTH->back, 46);
		berth_send_by(BERTH, &BERTH->back, 8);
		frame = datagram(SELF, PEER, 8);
		put16(&frame, ip_at(), dialect.v6 ? 0x6ba0 : 0x45ba);
		seal(&frame);
		EXPECT(frame);
	}
}

Test(framing, mtu_that_the_port_cannot_carry_is_refused_and_the_default_is_lowered)
{
	struct wharf_device *device;
	uint16_t ports[2];
	char spec[96];

	nic.max_mtu = 1200;
	OK(wharf_ring_pair_create(1, ports));
	snprintf(spec, sizeof(spec), "ethdev,port=%u,ip=198.18.0.2,mtu=1201", ports[0]);
	REFUSED(wharf_device_open(spec, NULL, &device), EINVAL, "mtu=1201: give at most 1200");
	snprintf(spec, sizeof(spec), "ethdev,port=%u,ip=2001:2::2,mtu=1200", ports[0]);
	REFUSED(wharf_device_open(spec, NULL, &device), EINVAL, "give at least 1280");
	snprintf(spec, sizeof(spec), "ethdev,port=%u,ip=2001:2::2", ports[0]);
	REFUSED(wharf_device_open(spec, NULL, &device), EINVAL, "IPv6 needs an MTU of 1280");
	OK(wharf_ring_pair_destroy(ports));
	segment_open((struct layout){0});
	cr_assert_eq(BERTH->queue->max_datagram, 1200 - 28);
}

Test(framing, datagram_that_the_port_cut_short_is_in_the_loops_stats)
{
	IN_EACH_FAMILY(.vacant = 1) {
		const struct node self = node_near(2);
		struct side *side =
			side_open(segment.device, (struct side_options){
							  .loop.listen = ":7400",
							  .loop.flags = WHARF_LOOP_MANUAL,
						  });
		struct frame frames[] = {datagram(PEER, self, 4000), datagram(PEER, self, 1200),
					 datagram(PEER, node_with_port(self, 53), 4000)};

		for (size_t i = 0; i < RTE_DIM(frames); i++) {
			frames[i].length = 1000;
			segment_put(0, &frames[i], 0);
		}
		EVENTUALLY(side_stats(side).dropped_foreign == 2);
		cr_assert_eq(side_stats(side).dropped_oversized, 1);
		sides_close_all();
	}
}

Test(framing, frame_of_any_kind_cut_at_any_byte_is_foreign)
{
	for (uint16_t vlan = 0; vlan < 2; vlan++) {
		IN_EACH_FAMILY(.vlan = vlan) {
			for (unsigned int kind = 0; kind < KINDS; kind++) {
				uint16_t needed;
				struct frame frame = sample(kind, &needed);
				uint64_t foreign = segment_foreign();

				/* It also leaves the rest of the frame in the mbufs. */
				frame.length = needed;
				GIVE(frame);
				cr_assert_eq(segment_foreign(), foreign, "kind %u", kind);
				segment_drain();
				while (frame.length-- > 0)
					FOREIGN(frame);
			}
		}
	}
}

/* Changes one byte, at an offset from the IP or ARP header, and mends the checksums. */
static struct frame
altered(struct frame frame, unsigned int at, uint8_t value)
{
	frame.bytes[ip_at() + at] = value;
	seal(&frame);
	return frame;
}

static struct frame
flipped(struct frame frame, unsigned int at)
{
	frame.bytes[ip_at() + at] ^= 1;
	return frame;
}

Test(framing, malformed_ipv4_and_arp_are_foreign)
{
	/* Hardware, protocol, their two sizes, the operation, and a group as the sender. */
	static const uint8_t arp[][2] = {{1, 6}, {2, 0x86}, {4, 8}, {5, 16},
					 {7, 0}, {7, 3},    {8, 1}};
	/* Version, options, lengths, the reserved flag, fragments, and the destination. */
	static const uint8_t ip[][2] = {{0, 0x65}, {0, 0x46}, {0, 0x44}, {2, 1}, {3, 19}, {3, 27},
					{6, 0x80}, {6, 0x20}, {7, 1},	 {9, 6}, {19, 3}};

	for (uint16_t vlan = 0; vlan < 2; vlan++, segment_close()) {
		segment_open((struct layout){.vlan = vlan});
		for (size_t i = 0; i < RTE_DIM(arp); i++)
			FOREIGN(altered(question(PEER, SELF, false), arp[i][0], arp[i][1]));
		for (size_t i = 0; i < RTE_DIM(ip); i++) {
			FOREIGN(altered(datagram(PEER, SELF, 20), ip[i][0], ip[i][1]));
			FOREIGN(altered(ping(PEER, SELF, 20), ip[i][0], ip[i][1]));
		}
		FOREIGN(altered(datagram(PEER, SELF, 20), 25, 27));
		FOREIGN(flipped(datagram(PEER, SELF, 20), 10));
		FOREIGN(flipped(ping(PEER, SELF, 20), 10));
		FOREIGN(flipped(ping(PEER, SELF, 20), 30));
		cr_assert(segment_dropped(DROP_FRAGMENT) == 4 &&
			  segment_dropped(DROP_IP_CHECKSUM) == 2);
		dialect.v6 = true;
		FOREIGN(datagram(PEER, SELF, 20));
		dialect.v6 = false;
	}
}

Test(framing, malformed_ipv6_and_discovery_are_foreign)
{
	/*
	 * Version, a message and an option that are cut, a fragment header, a router's hop, a code,
	 * options of no length and of too much, and a group as the MAC address.
	 */
	static const uint8_t faults[][2] = {{0, 0x40}, {5, 23}, {5, 31}, {6, 44}, {7, 254},
					    {41, 1},   {65, 0}, {65, 2}, {66, 1}};
	struct frame frame;

	dialect.v6 = true;
	segment_open((struct layout){0});
	for (size_t i = 0; i < RTE_DIM(faults); i++) {
		FOREIGN(altered(question(PEER, SELF, false), faults[i][0], faults[i][1]));
		FOREIGN(altered(answer(PEER, SELF), faults[i][0], faults[i][1]));
	}
	FOREIGN(flipped(question(PEER, SELF, false), 42));
	FOREIGN(question(node_with_ip(PEER, "ff02::1"), SELF, false));
	/* Neither asked for nor overriding. */
	FOREIGN(altered(answer(PEER, SELF), 44, 0));
	FOREIGN(altered(group_query(ROUTER), 7, 2));
	FOREIGN(altered(group_query(ROUTER), 41, 1));
	FOREIGN(altered(datagram(PEER, SELF, 20), 45, 27));
	frame = datagram(PEER, SELF, 20);
	put16(&frame, payload_at() + 6, 0);
	FOREIGN(frame);
	cr_assert(segment_dropped(DROP_FRAGMENT) == 1 && segment_dropped(DROP_IP_CHECKSUM) == 1);
	dialect.v6 = false;
	FOREIGN(question(PEER, SELF, false));
	FOREIGN(datagram(PEER, SELF, 20));
}

/* The quick path for plain frames lets these through, so it is the answer that must go nowhere. */
Test(framing, datagram_from_no_single_host_draws_no_frame)
{
	IN_EACH_FAMILY(.keys = dialect.v6 ? "gateway=2001:2::1" : "gateway=198.18.0.1") {
		static const char *const crowds[2][3] = {
			{"0.0.0.0", "255.255.255.255", "224.0.0.1"},
			{"::", "ff02::1", "::ffff:198.18.0.9"}};

		for (int i = 0; i < 3; i++) {
			BERTH->datagrams = 0;
			GIVE(datagram(node_with_ip(PEER, crowds[family][i]), SELF, 20));
			if (BERTH->datagrams > 0)
				berth_send_by(BERTH, &BERTH->back, 8);
			segment_wait(WAIT_MS);
			SILENCE();
		}
	}
}

static void
mutate(struct frame *frame, const uint8_t dice[static 12])
{
	static const uint8_t edges[] = {0, 1, 0x7f, 0x80, 0xff, 8, 17, 58};

	for (int i = 0; i <= dice[0] % 3; i++) {
		const uint8_t *roll = &dice[1 + 3 * i];
		uint8_t *byte = &frame->bytes[roll[0] % frame->length];

		*byte = roll[1] % 3 == 0 ? roll[2] :
			roll[1] % 3 == 1 ? edges[roll[2] % RTE_DIM(edges)] :
					   *byte ^ 1 << roll[2] % 8;
	}
	if (dice[10] % 8 == 0)
		frame->length = dice[11] % frame->length;
	/* Mostly, or few would get past the first check. */
	if (dice[10] / 8 % 8 != 0)
		seal(frame);
}

/* Whatever it was told, it speaks as itself, to somebody, on its VLAN, with sound checksums. */
static void
check_sound(const struct frame *frame, uint64_t seed)
{
	struct frame sealed = *frame;

	seal(&sealed);
	CHECK(memcmp(sealed.bytes, frame->bytes, frame->length) == 0 &&
		      memcmp(frame->bytes, (uint8_t[6]){0}, 6) != 0 &&
		      memcmp(frame->bytes + 6, SELF.mac, 6) == 0 &&
		      (dialect.tag == NO_TAG || get16(frame, ETHER_SIZE) == dialect.tag),
	      "an unsound frame was sent at seed %ju", (uintmax_t)seed);
}

static void
run_mutations(uint64_t first_seed)
{
	unsigned int sent = 0;
	struct frame frame;

	for (uint64_t seed = first_seed; seed < first_seed + ROUNDS / 4; seed++) {
		unsigned int datagrams = BERTH->datagrams;
		uint8_t dice[14];
		uint16_t needed;

		bytes_fill(dice, sizeof(dice), seed);
		frame = sample(dice[12] % KINDS, &needed);
		mutate(&frame, dice);
		segment_put(dice[13] % 2, &frame, 0);
		segment_wait(dice[13] / 64);
		if (BERTH->datagrams > datagrams)
			berth_send_by(BERTH, &BERTH->back, 8);
		for (; segment_take(&frame); sent++)
			check_sound(&frame, seed);
	}
	cr_assert(sent > ROUNDS / 100 && segment_foreign() > ROUNDS / 100 && BERTH->datagrams > 0 &&
		  BERTH->complaints > 0);
}

Test(framing, mutated_frames_of_every_kind_do_no_harm)
{
	const char *seed = getenv("WHARF_FUZZ_SEED");

	for (uint16_t vlan = 0; vlan < 2; vlan++) {
		IN_EACH_FAMILY(.queues = 2, .vlan = vlan) {
			run_mutations((seed != NULL ? strtoull(seed, NULL, 0) * ROUNDS : 0) +
				      (2 * vlan + family) * ROUNDS / 4);
			segment_wait(31 * REFRESH_MS);
			segment_drain();
			berth_meet(BERTH, PEER);
			DELIVERED(datagram(PEER, SELF, 20), BERTH, 20);
		}
	}
}
