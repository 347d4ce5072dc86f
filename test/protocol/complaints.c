/* What the network says of a path. Anyone can forge it, so it explains and never decides. */
#include "puppet.h"

#define SIZE 1400

TestSuite(complaints, .init = puppet_set_up_connected, .fini = lab_close);

static void
check_times_out(const ticket *request, enum wharf_cause cause)
{
	AWAIT(request, TIMEOUT);
	cr_assert_eq(request->cause, cause, "%s", wharf_completion_describe(request));
}

Test(complaints, give_a_timeout_its_cause_and_never_bring_it_forward)
{
	/* The first meets an open channel, and the others one that is greeting. */
	for (enum wharf_cause cause = WHARF_CAUSE_REFUSED; cause < WHARF_CAUSE_MTU; cause++) {
		const ticket *send = node_send(&lab.near, 8);

		for (unsigned int i = 0; i < 99; i++) {
			lab_run(PEER_TIMEOUT / 100);
			lab_complain(puppet.address, cause, 0);
		}
		cr_assert(is_pending(send));
		check_times_out(send, cause);
	}
	check_times_out(node_send(&lab.near, 8), WHARF_CAUSE_NONE);
}

Test(complaints, do_not_stop_a_request_from_succeeding)
{
	const ticket *send = node_send(&lab.near, 8);

	lab_complain(puppet.address, WHARF_CAUSE_REFUSED, 0);
	SAY(FLOW, OUTCOME(RESULT_OK, FIRST, 1));
	AWAIT(send, OK);
	cr_assert_eq(send->cause, WHARF_CAUSE_NONE);
}

Test(complaints, are_forgotten_at_a_new_packet)
{
	const ticket *send = node_send(&lab.near, 8);

	lab_complain(puppet.address, WHARF_CAUSE_REFUSED, 0);
	SAY(PING);
	check_times_out(send, WHARF_CAUSE_NONE);
}

Test(complaints, outlast_a_copy_and_the_latest_is_kept)
{
	const ticket *send = node_send(&lab.near, 8);

	SAY(PING);
	lab_complain(puppet.address, WHARF_CAUSE_REFUSED, 0);
	lab_complain(puppet.address, WHARF_CAUSE_UNREACHABLE, 0);
	puppet.next_packet--;
	SAY(PING);
	check_times_out(send, WHARF_CAUSE_UNREACHABLE);
}

Test(complaints, are_forgotten_with_a_channel_that_retires)
{
	const ticket *send;

	lab_complain(puppet.address, WHARF_CAUSE_REFUSED, 0);
	SAY(PING);
	lab_run(IDLE_TIMEOUT + MILLISECOND);
	send = node_send(&lab.near, 8);
	puppet_end(PACKET_RESET);
	cr_assert_eq(node_stats(&lab.near).channels_retired, 1);
	check_times_out(send, WHARF_CAUSE_NONE);
}

Test(complaints, reach_every_class_and_no_other_address)
{
	const ticket *urgent =
		POST(OPEN(.priority = WIRE_CLASS_MAX), .op = WHARF_OP_SEND, .peer = lab.near.peer);
	const ticket *send = node_send(&lab.near, 8);
	struct wharf_address other = puppet.address;

	other.port++;
	lab_run(0);
	lab_complain(puppet.address, WHARF_CAUSE_FORBIDDEN, 0);
	lab_complain(other, WHARF_CAUSE_REFUSED, 0);
	check_times_out(send, WHARF_CAUSE_FORBIDDEN);
	check_times_out(urgent, WHARF_CAUSE_FORBIDDEN);
}

static uint32_t
longest_logged(void)
{
	uint32_t longest = 0;

	for (unsigned int i = 0; i < lab.logged; i++)
		longest = RTE_MAX(longest, lab_entry(i)->length);
	return longest;
}

Test(complaints, of_size_narrow_a_channel_as_far_as_512_and_never_widen_it)
{
	static const uint32_t steps[][2] = {{UINT32_MAX, 1472}, {1471, 1471}, {1000, 1000},
					    {1200, 1000},	{511, 512},   {0, 512}};

	for (size_t i = 0; i < RTE_DIM(steps); i++) {
		const ticket *write;

		lab_complain(puppet.address, WHARF_CAUSE_MTU, steps[i][0]);
		lab_forget();
		write = node_write(&lab.near, 1500, lab.near.region);
		for (int round = 0; round < 4; round++) {
			lab_run(ROUND_TRIP);
			puppet_acknowledge();
		}
		cr_assert_eq(longest_logged(), steps[i][1]);
		SAY(FLOW, OUTCOME(RESULT_OK, FIRST + i, 1));
		AWAIT(write, OK);
	}
	/* It has been dealt with, so it explains nothing. */
	lab_complain(puppet.address, WHARF_CAUSE_MTU, 512);
	check_times_out(node_send(&lab.near, 8), WHARF_CAUSE_NONE);
}

/* The whole request, which was given up for lost, may yet come among its parts. */
Test(complaints, request_that_was_split_after_it_left_is_taken_once_in_any_order)
{
	static const char *const orders[] = {"WHT", "WTH", "HWT", "HTW", "TWH", "THW"};
	const struct frame more = FRAME(FRAME_MORE, 0, 8, U32(0), U64(8), U64(0));
	uint64_t number = FIRST;

	for (size_t i = 0; i < 2 * RTE_DIM(orders); i++) {
		const bool early = i % 2;
		uint8_t *buffer = blank(24);
		const ticket *receive = node_receive(&lab.near, buffer, 24);
		const uint64_t its = number + early;

		for (const char *step = orders[i / 2]; *step != '\0'; step++) {
			struct frame frame = more;

			/* Each form gives 16 zeros, and then the story. */
			frame.fields[0].value = its;
			if (*step == 'W')
				frame = (struct frame)REQUEST(WIRE_OP_SEND, its, 0, 8, U64(0),
							      U64(0));
			if (*step == 'H')
				frame = (struct frame)REQUEST(WIRE_OP_SEND, its, REQUEST_LENGTH, 0,
							      U64(24), U64(0));
			SAY(FLOW, frame);
		}
		if (early)
			SAY(FLOW, NOP(number));
		ANSWERED(its, RESULT_OK);
		AWAIT(receive, OK);
		SAME(buffer, zeroed(16), 16);
		SAME(buffer + 16, lab.story, 8);
		cr_assert_eq(node_stats(&lab.near).held_messages, 0);
		number = its + 1;
	}
	cr_assert_eq(node_stats(&lab.near).parked_bytes, 0);
}

static bool
complain_of_size(struct sim_datagram *datagram, void *context __rte_unused)
{
	if (datagram->length <= 600)
		return true;
	wf_sim_complain(lab.network, &datagram->from,
			&(struct complaint){datagram->to, WHARF_CAUSE_MTU, 600}, ONE_WAY);
	return false;
}

Test(narrowing, sends_what_was_in_flight_again_in_parts, .init = lab_open, .fini = lab_close)
{
	uint8_t *message = blank(SIZE);
	uint8_t *copy = blank(SIZE);
	const ticket *requests[4];

	lab.meddler = complain_of_size;
	requests[0] = node_receive(&lab.far, message, SIZE);
	requests[1] = node_send(&lab.near, SIZE);
	requests[2] = node_write(&lab.near, SIZE, lab.far.region);
	requests[3] = node_read(&lab.near, copy, SIZE, lab.far.region);
	for (size_t i = 0; i < RTE_DIM(requests); i++)
		AWAIT(requests[i], OK);
	cr_assert_gt(wf_sim_stats(lab.network)->cut, 1);
	SAME(message, lab.story, SIZE);
	SAME(copy, lab.story, SIZE);
}
