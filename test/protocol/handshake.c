/* Opening a channel: between two real loops, and then with a puppet on either side. */
#include "puppet.h"

#define COOKIE_LIFETIME (10 * SECOND)

static void
check_channels(const struct node *node, uint64_t now, uint64_t ever)
{
	struct wharf_loop_stats stats = node_stats(node);

	cr_assert(stats.channels == now && stats.channels_opened == ever,
		  "it has %lu channels and has opened %lu, not %lu and %lu", stats.channels,
		  stats.channels_opened, now, ever);
}

static void
check_one_channel_works(void)
{
	lab_deliver(&lab.near, &lab.far);
	lab_deliver(&lab.far, &lab.near);
	lab_run(2 * PEER_TIMEOUT);
	check_channels(&lab.near, 1, 1);
	check_channels(&lab.far, 1, 1);
}

static const struct node *
sender_of(enum packet_type type)
{
	return type == PACKET_HELLO || type == PACKET_CONFIRM ? &lab.near : &lab.far;
}

Test(opening, takes_four_packets_of_one_size, .init = lab_open, .fini = lab_close)
{
	lab_deliver(&lab.near, &lab.far);
	for (unsigned int i = 0; i < 4; i++) {
		cr_assert_eq(lab_entry(i)->bytes[0], PACKET_HELLO + i);
		cr_assert_eq(lab_entry(i)->length, 92);
	}
	cr_assert_eq(lab_entry(4)->bytes[0], PACKET_FRAMES);
}

Test(opening, survives_the_loss_of_each_packet)
{
	for (enum packet_type type = PACKET_HELLO; type <= PACKET_ACCEPT; type++) {
		lab_open();
		lab_lose(sender_of(type), type, 0);
		check_one_channel_works();
		cr_assert_eq(lab_count(sender_of(type), type), 2, "type %#x", type);
		lab_close();
	}
}

Test(opening, waits_for_the_targets_first_endpoint, .init = lab_open, .fini = lab_close)
{
	const struct wharf_loop_options options = {.size = sizeof(options), .listen = ":7400"};
	const ticket *send;

	OK(wharf_loop_close(lab.far.loop));
	send = node_send(&lab.near, 8);
	OK(wharf_loop_open(lab.far.device, &options, &lab.far.loop));
	OK(wharf_cq_open(lab.far.loop, NULL, &lab.far.cq));
	lab_run(PEER_TIMEOUT / 2);
	cr_assert(is_pending(send));
	node_open_endpoint(&lab.far);
	AWAIT(send, OK);
}

Test(opening, late_copies_leave_the_channel_alone, .init = lab_open, .fini = lab_close)
{
	lab_deliver(&lab.near, &lab.far);
	for (unsigned int i = 0; i < 4; i++) {
		wf_sim_inject(lab.network, lab_entry(i));
		check_one_channel_works();
	}
}

/* At each offset, a different pair of the two handshakes' packets cross. */
Test(opening, from_both_sides_at_once_makes_one_channel)
{
	for (uint64_t lead = 0; lead <= 2 * ROUND_TRIP; lead += ONE_WAY / 2) {
		const ticket *first;
		const ticket *second;

		lab_open();
		first = node_write(&lab.near, 8, lab.far.region);
		lab_run(lead);
		second = node_write(&lab.far, 8, lab.near.region);
		AWAIT(first, OK);
		AWAIT(second, OK);
		check_one_channel_works();
		lab_close();
	}
}

TestSuite(target, .init = puppet_set_up, .fini = lab_close);

Test(target, keeps_nothing_and_sends_no_more_than_it_got)
{
	for (unsigned int i = 0; i < 200; i++) {
		struct sim_datagram packet;

		puppet.address.port++;
		puppet.cookie = (struct wire_cookie){0};
		puppet_draft_greeting(&packet, i % 2 ? PACKET_HELLO : PACKET_CONFIRM);
		puppet_send(&packet);
		cr_assert_eq(lab_count(&lab.near, PACKET_CHALLENGE), i + 1);
		cr_assert_leq(lab_entry(i)->length, packet.length);
		check_channels(&lab.near, 0, 0);
	}
	lab_run(COOKIE_LIFETIME);
	cr_assert_eq(lab.logged, 200);
}

Test(target, is_silent_to_a_hello_that_is_cut_short)
{
	struct sim_datagram packet;

	puppet_draft_greeting(&packet, PACKET_HELLO);
	for (uint32_t length = packet.length; length-- > sizeof(struct wire_header);) {
		packet.length = length;
		puppet_send(&packet);
	}
	cr_assert_eq(lab.logged, 0);
	cr_assert_eq(node_stats(&lab.near).dropped_malformed, 72);
}

Test(target, is_silent_to_limits_that_are_out_of_range)
{
	const struct frame wrong[] = {LIMITS(511, 4, 0), LIMITS(512, 3, 0),
				      LIMITS(512, 4, 25000001), BARE(PARAMETER_LIMITS, 11),
				      BARE(0x01, 12)};

	for (size_t i = 0; i < RTE_DIM(wrong); i++) {
		puppet.parameters[0] = wrong[i];
		cr_assert_eq(puppet_greet(PACKET_HELLO), 0, "case %zu", i);
	}
	cr_assert_eq(node_stats(&lab.near).dropped_malformed, RTE_DIM(wrong));
}

Test(target, keeps_to_the_lesser_limits)
{
	puppet.parameters[0] = (struct frame)LIMITS(512, 4, 25000000);
	puppet_connect();
	node_write(&lab.near, REGION_BYTES, lab.far.region);
	lab_run(ROUND_TRIP);
	cr_assert_eq(lab.logged, 4);
	for (unsigned int i = 0; i < lab.logged; i++)
		cr_assert_leq(lab_entry(i)->length, 512);
}

/* Spoils one byte of a good CONFIRM, and puts all back afterwards. */
static void
check_cookie_refused_with(uint8_t *byte)
{
	const struct puppet honest = puppet;

	*byte ^= 1;
	cr_assert_eq(puppet_greet(PACKET_CONFIRM), PACKET_CHALLENGE, "byte %td of the puppet",
		     byte - (uint8_t *)&puppet);
	check_channels(&lab.near, 0, 0);
	puppet = honest;
}

Test(target, refuses_a_forged_cookie)
{
	lab_run(SECOND);
	puppet_greet(PACKET_HELLO);
	for (size_t i = 0; i < sizeof(puppet.cookie.bytes); i++)
		check_cookie_refused_with(&puppet.cookie.bytes[i]);
	cr_assert_eq(puppet_greet(PACKET_CONFIRM), PACKET_ACCEPT);
}

Test(target, refuses_a_cookie_that_was_made_for_another)
{
	puppet_greet(PACKET_HELLO);
	check_cookie_refused_with(&puppet.address.ip[15]);
	check_cookie_refused_with((uint8_t *)&puppet.address.port);
	check_cookie_refused_with((uint8_t *)&puppet.identity);
	check_cookie_refused_with((uint8_t *)&puppet.id);
	check_cookie_refused_with(&puppet.traffic_class);
	cr_assert_eq(puppet_greet(PACKET_CONFIRM), PACKET_ACCEPT);
}

Test(target, takes_a_cookie_for_ten_seconds)
{
	puppet_greet(PACKET_HELLO);
	lab_run(COOKIE_LIFETIME + MILLISECOND);
	cr_assert_eq(puppet_greet(PACKET_CONFIRM), PACKET_CHALLENGE);
	check_channels(&lab.near, 0, 0);
	lab_run(COOKIE_LIFETIME - MILLISECOND);
	cr_assert_eq(puppet_greet(PACKET_CONFIRM), PACKET_ACCEPT);
}

Test(target, late_confirm_does_not_reopen_an_ended_channel)
{
	puppet_connect();
	puppet_end(PACKET_CLOSE);
	check_channels(&lab.near, 0, 1);
	cr_assert_eq(puppet_greet(PACKET_CONFIRM), PACKET_CHALLENGE);
	check_channels(&lab.near, 0, 1);
}

Test(target, late_confirm_does_not_displace_a_live_channel)
{
	struct puppet earlier;
	struct puppet live;

	puppet_greet(PACKET_HELLO);
	earlier = puppet;
	puppet.identity++;
	puppet.id++;
	puppet_connect();
	live = puppet;

	puppet = earlier;
	cr_assert_eq(puppet_greet(PACKET_CONFIRM), PACKET_CHALLENGE);
	check_channels(&lab.near, 1, 1);
	puppet = live;
	SAY(FLOW, WRITE(FIRST, 0, 8));
	cr_assert_eq(puppet_result(FIRST), RESULT_OK);
}

Test(target, restarted_peer_displaces_its_old_channel)
{
	const ticket *send;

	puppet_connect();
	send = node_send(&lab.near, 8);
	puppet.identity++;
	puppet.id++;
	puppet_connect();
	AWAIT(send, PEER_RESTARTED);
	check_channels(&lab.near, 1, 2);
	lab_run(PEER_TIMEOUT);
	cr_assert_eq(lab.logged, 0, "something of the old channel was sent on the new");
}

static uint8_t
dscp_of(uint8_t traffic_class)
{
	return traffic_class == 0 ? 0 : 16 + 2 * traffic_class;
}

static uint8_t
class_in(const struct sim_datagram *greeting)
{
	return greeting->bytes[sizeof(struct wire_header) + 4];
}

Test(target, has_a_channel_for_each_class)
{
	struct puppet classes[16];

	for (size_t i = 0; i < RTE_DIM(classes); i++) {
		puppet.traffic_class = i;
		puppet.id++;
		puppet_connect();
		cr_assert_eq(puppet_greet(PACKET_CONFIRM), PACKET_ACCEPT);
		cr_assert_eq(class_in(lab_entry(0)), i);
		classes[i] = puppet;
	}
	/* Each has its own numbers, and outlives the others. */
	for (size_t i = 0; i < RTE_DIM(classes); i++) {
		check_channels(&lab.near, RTE_DIM(classes) - i, RTE_DIM(classes));
		puppet = classes[i];
		SAY(FLOW, WRITE(FIRST, 8 * i, 8));
		SAME(lab.near.memory + 8 * i, lab.story, 8);
		cr_assert_eq(lab_last(&lab.near, PACKET_FRAMES)->dscp, dscp_of(i));
		puppet_end(PACKET_CLOSE);
	}
}

Test(target, skips_what_is_optional)
{
	puppet.version_most = 9;
	puppet.features = UINT64_MAX;
	memcpy(puppet.parameters, FRAMES(BARE(0x7f, 5), USUAL_LIMITS, BARE(0x01, 0)),
	       sizeof(puppet.parameters));
	puppet.parameters[1].payload = 4;
	puppet_connect();
	check_channels(&lab.near, 1, 1);
}

Test(target, answers_incompatible_to_what_it_cannot_skip)
{
	struct puppet strangers[] = {puppet, puppet, puppet, puppet, puppet};

	strangers[0].version_least = strangers[0].version_most = 2;
	strangers[1].version_least = strangers[1].version_most = 0;
	strangers[2].traffic_class = 16;
	strangers[3].protection = 3;
	strangers[4].parameters[1] = (struct frame)BARE(0x82, 0);
	for (size_t i = 0; i < RTE_DIM(strangers); i++) {
		puppet = strangers[i];
		cr_assert_eq(puppet_greet(PACKET_HELLO), PACKET_INCOMPATIBLE, "case %zu", i);
		cr_assert_eq(puppet_greet(PACKET_CONFIRM), PACKET_INCOMPATIBLE, "case %zu", i);
	}
	check_channels(&lab.near, 0, 0);
}

TestSuite(initiator, .init = puppet_set_up, .fini = lab_close);

/* Has the loop greet the puppet. */
static const ticket *
draw_hello(void)
{
	const ticket *send = node_send(&lab.near, 8);

	puppet.remote_id = le32(header_of(lab_last(&lab.near, PACKET_HELLO))->sender);
	return send;
}

Test(initiator, greets_in_the_class_of_its_endpoint)
{
	for (uint8_t priority = 0; priority <= WHARF_PRIORITY_MAX; priority++) {
		const ticket *send;

		lab.near.endpoint = OPEN(.priority = priority);
		send = draw_hello();
		cr_assert_eq(class_in(lab_last(&lab.near, PACKET_HELLO)), priority);
		cr_assert_eq(lab_last(&lab.near, PACKET_HELLO)->dscp, dscp_of(priority));
		puppet.traffic_class = priority;
		cr_assert_eq(puppet_greet(PACKET_CHALLENGE), PACKET_CONFIRM);
		cr_assert_eq(class_in(lab_entry(0)), priority);
		cr_assert_eq(puppet_greet(PACKET_ACCEPT), PACKET_FRAMES);
		cr_assert_eq(lab_entry(0)->dscp, dscp_of(priority));
		puppet.next_packet = FIRST;
		SAY(BETWEEN(0, wharf_endpoint_address(lab.near.endpoint).endpoint),
		    OUTCOME(RESULT_OK, FIRST, 1), ACK(FIRST, 1));
		AWAIT(send, OK);
	}
	check_channels(&lab.near, WHARF_PRIORITY_MAX + 1, WHARF_PRIORITY_MAX + 1);
}

Test(initiator, fails_its_requests_when_told_incompatible)
{
	const ticket *send = draw_hello();

	puppet.remote_id++;
	puppet_end(PACKET_INCOMPATIBLE);
	cr_assert(is_pending(send));
	puppet.remote_id--;
	puppet_end(PACKET_INCOMPATIBLE);
	AWAIT(send, INCOMPATIBLE);
	cr_assert_eq(send->effect, WHARF_EFFECT_NONE);
}

Test(initiator, fails_its_requests_when_no_version_is_common)
{
	const ticket *send = draw_hello();

	puppet.version_least = puppet.version_most = 2;
	puppet_greet(PACKET_CHALLENGE);
	AWAIT(send, INCOMPATIBLE);
	check_channels(&lab.near, 0, 0);
}

/* A repeated CONFIRM can be accepted by a loop, and again by the one that takes its place. */
Test(initiator, hears_only_the_acceptor_that_it_chose)
{
	const ticket *send = draw_hello();

	puppet_greet(PACKET_CHALLENGE);
	puppet_greet(PACKET_ACCEPT);
	puppet.id++;
	SAY(FLOW, OUTCOME(RESULT_OK, FIRST, 1));
	puppet_end(PACKET_CLOSE);
	cr_assert(is_pending(send));

	puppet.id--;
	puppet.next_packet--;
	SAY(FLOW, OUTCOME(RESULT_OK, FIRST, 1));
	AWAIT(send, OK);
}

Test(initiator, repeats_the_cookie_that_it_was_given)
{
	const struct wire_handshake *confirm;

	draw_hello();
	memcpy(&puppet.cookie, lab.story, sizeof(puppet.cookie));
	cr_assert_eq(puppet_greet(PACKET_CHALLENGE), PACKET_CONFIRM);
	confirm = (const void *)(lab_entry(0)->bytes + sizeof(struct wire_header));
	SAME(&confirm->cookie, lab.story, sizeof(confirm->cookie));
}
