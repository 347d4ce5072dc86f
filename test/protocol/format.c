/* The bytes of a packet, how it finds its channel, and the room that is left for later versions. */
#include "puppet.h"
#include "transport/packet.h"

TestSuite(format, .init = puppet_set_up_connected, .fini = lab_close);

Test(format, checksum_is_crc32c)
{
	uint8_t bytes[13] = "123456789";

	cr_assert_eq(wf_packet_seal(bytes, 9), sizeof(bytes));
	SAME(bytes + 9, "\x83\x92\x06\xe3", 4);
}

Test(format, first_message_has_these_bytes)
{
	static const char golden[] = "\xd0\x01\x00\x00"			/* FRAMES, PUSH */
				     "\xc0\xff\xff\xff"			/* number */
				     "\x04\x03\x02\x01\x00\x00\x00\x00" /* receiver, sender */
				     "\x82\x00\x0c\x00"			/* FLOW */
				     "\x00\x00\x00\x00\x05\x00\x00\x00" /* from 0 to 5 */
				     "\x83\x01\x11\x00"			/* REQUEST, send */
				     "\xc0\xff\xff\xff\x01\x00\x00\x00" /* follows 1, no options */
				     "wharf";
	uint8_t expected[sizeof(golden) - 1 + WIRE_CHECKSUM_SIZE];
	const rte_le32_t sender = le32(puppet.remote_id);
	wharf_peer_t peer;

	OK(wharf_peer_insert(lab.near.loop, "5@198.18.0.9:9", NULL, &peer));
	OK(wharf_send(lab.near.endpoint, peer, "wharf", 5, zeroed(sizeof(ticket))));
	cr_assert_eq(lab.logged, 1);

	/* The sender's id is random, and so the checksum is too. */
	memcpy(expected, golden, sizeof(golden));
	memcpy(expected + 12, &sender, sizeof(sender));
	cr_assert_eq(lab_entry(0)->length, wf_packet_seal(expected, sizeof(golden) - 1));
	SAME(lab_entry(0)->bytes, expected, sizeof(expected));
}

Test(format, any_flipped_bit_drops_the_packet)
{
	struct sim_datagram packet;
	struct wharf_loop_stats stats;

	puppet_draft(&packet, FRAMES(FLOW, WRITE(FIRST, 0, 8)));
	packet.length = wf_packet_seal(packet.bytes, packet.length);
	for (unsigned int bit = 0; bit < packet.length * 8; bit++) {
		packet.bytes[bit / 8] ^= 1 << bit % 8;
		wf_sim_inject(lab.network, &packet);
		packet.bytes[bit / 8] ^= 1 << bit % 8;
	}
	lab_run(ROUND_TRIP);
	stats = node_stats(&lab.near);
	cr_assert_eq(stats.dropped_corrupt + stats.dropped_foreign, packet.length * 8);
	cr_assert_eq(lab.logged, 0);
	UNTOUCHED(lab.near.memory, REGION_BYTES);
}

Test(format, unknown_flags_are_ignored_but_a_key_is_not)
{
	puppet.key = 1;
	SAY(FLOW, WRITE(FIRST, 0, 8));
	cr_assert_eq(node_stats(&lab.near).dropped_malformed, 1);
	UNTOUCHED(lab.near.memory, REGION_BYTES);
	puppet.key = 0;
	puppet.flags = 0xfe;
	SAY(FLOW, WRITE(FIRST, 0, 8));
	SAME(lab.near.memory, lab.story, 8);
}

Test(format, channel_is_found_by_id_and_not_by_source)
{
	const uint16_t port = puppet.address.port;

	puppet.address.port++;
	SAY(FLOW, WRITE(FIRST, 0, 8));
	SAME(lab.near.memory, lab.story, 8);
	/* Nor does a packet from elsewhere turn the channel that way. */
	cr_assert_eq(lab_last(&lab.near, PACKET_FRAMES)->to.port, port);

	puppet.address.port = port;
	puppet.remote_id++;
	SAY(FLOW, WRITE(FIRST + 1, 8, 8));
	puppet.remote_id--;
	puppet.id++;
	SAY(FLOW, WRITE(FIRST + 1, 8, 8));
	UNTOUCHED(lab.near.memory + 8, 8);
	cr_assert_eq(node_stats(&lab.near).dropped_stray, 2);
}

Test(format, unknown_channel_draws_a_reset_unless_that_is_larger)
{
	const struct wire_header *reset;

	puppet.remote_id++;
	SAY(BARE(FRAME_PING, 3));
	cr_assert_eq(lab.logged, 0);
	SAY(BARE(FRAME_PING, 4));
	reset = header_of(lab_last(&lab.near, PACKET_RESET));
	cr_assert(le32(reset->receiver) == puppet.id && le32(reset->sender) == puppet.remote_id);
	cr_assert_eq(lab_entry(0)->length, 28);
}

/* Sends it with each id wrong, and then with both right. */
static void
check_ended_by(enum packet_type type, enum wharf_status status)
{
	uint32_t *ids[] = {&puppet.id, &puppet.remote_id};
	const ticket *send = node_send(&lab.near, 8);

	for (size_t i = 0; i < RTE_DIM(ids); i++) {
		++*ids[i];
		puppet_end(type);
		--*ids[i];
	}
	cr_assert(is_pending(send));
	puppet_end(type);
	lab_await(HERE, send, status);
	cr_assert_eq(send->effect, WHARF_EFFECT_UNKNOWN);
}

Test(format, reset_ends_only_the_channel_that_it_names)
{
	puppet.identity++;
	check_ended_by(PACKET_RESET, WHARF_STATUS_PEER_RESTARTED);
	cr_assert_eq(lab_count(&lab.near, PACKET_RESET), 0);
}

Test(format, close_ends_only_the_channel_that_it_names_and_is_always_answered)
{
	check_ended_by(PACKET_CLOSE, WHARF_STATUS_PEER_CLOSED);
	cr_assert_eq(lab_count(&lab.near, PACKET_RESET), 3);
}

Test(format, optional_frames_and_longer_frames_are_taken)
{
	const ticket *send = node_send(&lab.near, 8);
	struct frame *frames = FRAMES(FLOW, OUTCOME(RESULT_OK, FIRST, 1), BARE(0x7f, 9),
				      BARE(FRAME_PADDING, 0), WRITE(FIRST, 0, 8), BARE(0x01, 0));

	frames[0].payload = 5;
	frames[1].payload = 7;
	puppet_say(frames);
	cr_assert(puppet_was_acknowledged());
	AWAIT(send, OK);
	SAME(lab.near.memory, lab.story, 8);
}

Test(format, unknown_operation_or_option_is_unsupported_and_the_flow_goes_on)
{
	SAY(FLOW, REQUEST(0, FIRST, 0, 8),
	    REQUEST(WIRE_OP_END, FIRST + 1, REQUEST_LENGTH, 8, U64(100)), MORE(FIRST + 1, 8, 92),
	    REQUEST(WIRE_OP_WRITE, FIRST + 2, REQUEST_PLACE | (REQUEST_OPTIONS + 1), 8, PLACE(8)),
	    REQUEST(WIRE_OP_SEND, FIRST + 3, 0x8000, 8), WRITE(FIRST + 4, 0, 8));
	for (unsigned int i = 0; i < 4; i++)
		cr_assert_eq(puppet_result(FIRST + i), RESULT_UNSUPPORTED, "request %u", i);
	cr_assert_eq(puppet_result(FIRST + 4), RESULT_OK);
	cr_assert_eq(node_stats(&lab.near).held_messages, 0);
	SAME(lab.near.memory, lab.story, 8);
	UNTOUCHED(lab.near.memory + 8, REGION_BYTES - 8);
}

Test(format, each_result_fails_one_request_with_its_own_status)
{
	static const struct {
		uint8_t result;
		enum wharf_status status;
		enum wharf_cause cause;
	} cases[] = {
		{2, WHARF_STATUS_REMOTE_OPERATION, WHARF_CAUSE_NONE},
		{3, WHARF_STATUS_UNSUPPORTED, WHARF_CAUSE_NONE},
		{4, WHARF_STATUS_NO_ENDPOINT, WHARF_CAUSE_NONE},
		{5, WHARF_STATUS_REMOTE_ACCESS, WHARF_CAUSE_KEY},
		{6, WHARF_STATUS_REMOTE_ACCESS, WHARF_CAUSE_TOKEN},
		{7, WHARF_STATUS_REMOTE_ACCESS, WHARF_CAUSE_RIGHTS},
		{8, WHARF_STATUS_REMOTE_ACCESS, WHARF_CAUSE_BOUNDS},
		{9, WHARF_STATUS_REMOTE_ACCESS, WHARF_CAUSE_ALIGNMENT},
		{10, WHARF_STATUS_REMOTE_FAULT, WHARF_CAUSE_NONE},
		{11, WHARF_STATUS_NOT_READY, WHARF_CAUSE_NONE},
		{12, WHARF_STATUS_NO_ENDPOINT, WHARF_CAUSE_KIND},
		{RESULT_END, WHARF_STATUS_LOCAL_UNSUPPORTED, WHARF_CAUSE_NONE},
		{0x7f, WHARF_STATUS_LOCAL_UNSUPPORTED, WHARF_CAUSE_NONE},
	};

	for (size_t i = 0; i < RTE_DIM(cases); i++) {
		const ticket *refused = node_send(&lab.near, 8);
		const ticket *partial = node_send(&lab.near, 8);
		const ticket *last = node_send(&lab.near, 8);
		const uint64_t number = FIRST + 3 * i;

		lab_run(0);
		puppet_acknowledge();
		SAY(FLOW, OUTCOME(cases[i].result, number, 1),
		    OUTCOME(cases[i].result | 0x80, number + 1, 1), OUTCOME(0, number + 2, 1));
		lab_await(HERE, refused, cases[i].status);
		lab_await(HERE, partial, cases[i].status);
		AWAIT(last, OK);
		cr_assert(refused->cause == cases[i].cause && partial->cause == cases[i].cause,
			  "case %zu", i);
		cr_assert_eq(refused->effect,
			     cases[i].result < RESULT_END ? WHARF_EFFECT_NONE :
							    WHARF_EFFECT_UNKNOWN,
			     "case %zu", i);
		cr_assert_eq(partial->effect, WHARF_EFFECT_UNKNOWN, "case %zu", i);
	}
}

Test(format, request_that_is_given_up_never_lands)
{
	SAY(FLOW, WRITE(FIRST + 1, 0, 8));
	UNTOUCHED(lab.near.memory, REGION_BYTES);
	SAY(FLOW, RELEASE(SUBJECT_MEMORY, FIRST));
	SAY(FLOW, WRITE(FIRST, 4, 8));
	SAME(lab.near.memory, lab.story, 8);
	UNTOUCHED(lab.near.memory + 8, REGION_BYTES - 8);
}
