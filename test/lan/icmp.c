/* Ping, and ICMP's errors. */
#include "segment.h"

SEGMENT_SUITE(icmp);

#define PEER   node_near(9)
#define ROUTER node_near(1)
#define FAR    node_with_port(node_far(7), 5000)

#define REFUSAL	     (dialect.v6 ? (struct icmp_kind){1, 4, 0} : (struct icmp_kind){3, 3, 0})
#define TOO_BIG(mtu) (dialect.v6 ? (struct icmp_kind){2, 0, mtu} : (struct icmp_kind){3, 4, mtu})

static struct frame
error_for(struct icmp_kind kind, struct frame cause)
{
	return icmp_error(ROUTER, SELF, kind, &cause);
}

static uint16_t
overhead(void)
{
	return payload_at() - ip_at() + UDP_SIZE;
}

Test(icmp, ping_of_any_size_up_to_the_mtu_is_answered)
{
	IN_EACH_FAMILY(.keys = "mtu=9000", .vlan = 7) {
		const uint16_t lengths[] = {0, 1, 56, 1473, 9000 - overhead()};

		GIVE(ping(PEER, SELF, 8));
		EXPECT(question(SELF, PEER, false));
		GIVE(answer(PEER, SELF));
		EXPECT(pong(SELF, PEER, 8));
		for (size_t i = 0; i < RTE_DIM(lengths); i++) {
			GIVE(ping(PEER, SELF, lengths[i]));
			EXPECT(pong(SELF, PEER, lengths[i]));
		}
		FOREIGN(ping(PEER, SELF, 9001 - overhead()));
	}
}

Test(icmp, ping_to_or_from_anything_but_one_other_host_is_not)
{
	IN_EACH_FAMILY(0) {
		static const char *const crowds[2][4] = {
			{"0.0.0.0", "255.255.255.255", "224.0.0.1", "239.1.2.3"},
			{"::", "ff02::1", "ff02::1:ff00:2", "::ffff:198.18.0.9"}};
		struct node group = PEER;

		for (int i = 0; i < 4; i++) {
			FOREIGN(ping(PEER, node_with_ip(SELF, crowds[family][i]), 8));
			FOREIGN(ping(node_with_ip(PEER, crowds[family][i]), SELF, 8));
		}
		group.mac[0] |= 1;
		FOREIGN(ping(group, SELF, 8));
		FOREIGN(ping(PEER, node_behind(node_near(3), SELF), 8));
		FOREIGN(ping(node_behind(SELF, PEER), SELF, 8));
		FOREIGN(pong(PEER, SELF, 8));
	}
}

Test(icmp, error_goes_to_the_loop_that_drew_it_with_its_cause)
{
	static const struct {
		struct icmp_kind kinds[2];
		enum wharf_cause cause;
	} errors[] = {
		{{{3, 3, 0}, {1, 4, 0}}, WHARF_CAUSE_REFUSED},
		{{{3, 0, 0}, {1, 0, 0}}, WHARF_CAUSE_UNREACHABLE},
		{{{3, 1, 0}, {1, 3, 0}}, WHARF_CAUSE_UNREACHABLE},
		{{{11, 0, 0}, {3, 0, 0}}, WHARF_CAUSE_UNREACHABLE},
		{{{3, 9, 0}, {1, 1, 0}}, WHARF_CAUSE_FORBIDDEN},
		{{{3, 10, 0}, {1, 5, 0}}, WHARF_CAUSE_FORBIDDEN},
		{{{3, 13, 0}, {1, 6, 0}}, WHARF_CAUSE_FORBIDDEN},
		{{{3, 4, 1400}, {2, 0, 1400}}, WHARF_CAUSE_MTU},
	};

	IN_EACH_FAMILY(.queues = 2) {
		for (size_t i = 0; i < 2 * RTE_DIM(errors); i++) {
			struct berth *berth = &segment.berths[i % 2];

			GIVE(error_for(errors[i / 2].kinds[family],
				       datagram(berth->node, FAR, 1400)));
			berth_check_complaints(HERE, berth, 1, FAR, errors[i / 2].cause);
		}
		cr_assert_eq(BERTH->complaint.max_datagram, 1400U - overhead());
		SILENCE();
	}
}

Test(icmp, error_that_this_host_cannot_have_drawn_is_ignored)
{
	IN_EACH_FAMILY(0) {
		const struct frame real = datagram(SELF, FAR, 1400);
		const struct icmp_kind redirect = {.type = dialect.v6 ? 137 : 5};
		struct frame forged = real;

		FOREIGN(error_for(REFUSAL, datagram(PEER, FAR, 8)));
		FOREIGN(error_for(REFUSAL, datagram(node_with_port(SELF, 7401), FAR, 8)));
		FOREIGN(error_for(REFUSAL, datagram(node_with_port(SELF, 0), FAR, 8)));
		FOREIGN(error_for(REFUSAL, datagram(SELF, node_with_port(FAR, 0), 8)));
		FOREIGN(error_for(REFUSAL,
				  datagram(SELF,
					   node_with_ip(FAR, dialect.v6 ? "ff02::1" : "224.0.0.1"),
					   8)));
		/* What a loop sends to its own device never reaches the network. */
		FOREIGN(error_for(REFUSAL, datagram(SELF, node_with_port(SELF, 7401), 8)));
		FOREIGN(error_for(TOO_BIG(1280), datagram(SELF, SELF, 1400)));
		FOREIGN(icmp_error(ROUTER, node_behind(PEER, SELF), REFUSAL, &real));
		FOREIGN(error_for(redirect, real));
		forged.bytes[ip_at() + (dialect.v6 ? 6 : 9)] = IPPROTO_TCP;
		FOREIGN(error_for(REFUSAL, forged));

		/* Each quotes too little, though the rest is there in the frame's padding. */
		for (uint16_t cut = 1; cut <= overhead() + 8; cut++) {
			unsigned int field = ip_at() + (dialect.v6 ? 4 : 2);

			forged = error_for(REFUSAL, real);
			put16(&forged, field, get16(&forged, field) - cut);
			seal(&forged);
			FOREIGN(forged);
		}
	}
}

Test(icmp, too_big_lowers_no_further_than_the_least_mtu_and_never_raises)
{
	IN_EACH_FAMILY(0) {
		const struct frame full = datagram(SELF, FAR, 1500 - overhead());
		const uint32_t least = dialect.v6 ? 1280 : 576;
		const uint32_t claims[] = {0, 1, 68, least - 1, least};

		for (size_t i = 0; i < RTE_DIM(claims); i++) {
			GIVE(error_for(TOO_BIG(claims[i]), full));
			COMPLAINED(BERTH, 1, FAR, MTU);
			cr_assert_eq(BERTH->complaint.max_datagram, least - overhead());
		}
		FOREIGN(error_for(TOO_BIG(1500), full));
		FOREIGN(error_for(TOO_BIG(UINT32_MAX), full));
		FOREIGN(error_for(TOO_BIG(2000), datagram(SELF, FAR, 3000)));
		FOREIGN(error_for(TOO_BIG(1400), datagram(SELF, FAR, 1400 - overhead())));
	}
}
