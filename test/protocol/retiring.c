/* Freeing idle channels: no request fails for it, and none is carried out twice. */
#include "base/random.h"
#include "puppet.h"

#define SIZE 8

/* The number of the loop's next packet. */
static uint32_t its_next;

static void
note_its_next(void)
{
	its_next = le32(header_of(lab_last(&lab.near, PACKET_FRAMES))->number) + 1;
}

static void
settle(void)
{
	puppet_acknowledge();
	note_its_next();
	lab_forget();
}

/* Each side has had a request carried out, and nothing is owed. */
static void
set_up_used(void)
{
	const ticket *write;

	puppet_set_up_connected();
	write = node_write(&lab.near, SIZE, lab.near.region);
	SAY(FLOW, OUTCOME(RESULT_OK, FIRST, 1), COUNT(FIRST, 0));
	AWAIT(write, OK);
	settle();
}

static void
await_retire(void)
{
	lab_forget();
	lab_run(IDLE_TIMEOUT - MILLISECOND);
	cr_assert_eq(lab.logged, 0);
	for (unsigned int i = 0; i < 2000 && lab.logged == 0; i++)
		lab_run(MICROSECOND);
	cr_assert(lab.logged == 1 && lab_count(&lab.near, PACKET_RETIRE) == 1);
}

static void
set_up_asked(void)
{
	set_up_used();
	await_retire();
}

static void
retire(uint32_t number)
{
	lab_forget();
	puppet_word(PACKET_RETIRE, number, puppet.identity);
}

#define CHANNELS(open, retired) check_channels(HERE, open, retired)

static void
check_channels(const char *where, uint64_t open, uint64_t retired)
{
	const struct wharf_loop_stats stats = node_stats(&lab.near);

	cr_assert(stats.channels == open && stats.channels_retired == retired &&
			  stats.channels_failed == 0,
		  "%s: %d channels, %d retired and %d failed", where, (int)stats.channels,
		  (int)stats.channels_retired, (int)stats.channels_failed);
}

/* The message has left once, with this number. */
static void
finish_send(const ticket *send, uint64_t number)
{
	cr_assert_eq(puppet_heard(FRAMES(MESSAGE(number, SIZE))), 1);
	SAY(FLOW, OUTCOME(RESULT_OK, number, 1));
	AWAIT(send, OK);
}

/* It is a new packet, and so makes the RETIRE void. */
static void
check_kept(void)
{
	const struct sim_datagram *answer = lab_last(&lab.near, PACKET_FRAMES);

	cr_assert_eq(lab_count(&lab.near, PACKET_RESET), 0);
	cr_assert_not_null(frame_in(answer, FRAME_PING, NULL));
	cr_assert_geq(wf_ahead(le32(header_of(answer)->number), its_next), 0);
	note_its_next();
	CHANNELS(1, 0);
}

TestSuite(asking, .init = set_up_asked, .fini = lab_close);

Test(asking, names_the_packet_that_is_expected_until_it_is_answered)
{
	const struct sim_datagram *packet = lab_entry(0);

	cr_assert(packet->length == 28 && packet->bytes[0] == 0xd8);
	cr_assert_eq(le32(header_of(packet)->number), puppet.next_packet);
	cr_assert_eq(le32(header_of(packet)->receiver), puppet.id);
	cr_assert_eq(le32(header_of(packet)->sender), puppet.remote_id);
	lab_run(PEER_TIMEOUT / 2);
	cr_assert_gt(lab.logged, 8);
	for (unsigned int i = 1; i < lab.logged; i++)
		SAME(lab_entry(i)->bytes, packet->bytes, 28);
	puppet_end(PACKET_RESET);
	CHANNELS(0, 1);
	lab_forget();
	puppet_end(PACKET_RESET);
	lab_run(2 * IDLE_TIMEOUT);
	cr_assert_eq(lab.logged, 0);
	CHANNELS(0, 1);
	NO_EVENT();
}

Test(asking, is_not_answered_by_a_reset_for_other_ids)
{
	puppet.id++;
	puppet_end(PACKET_RESET);
	puppet.id--;
	puppet.remote_id++;
	puppet_end(PACKET_RESET);
	CHANNELS(1, 0);
}

Test(asking, keeps_a_new_request_for_the_next_channel)
{
	const ticket *send = node_send(&lab.near, SIZE);
	const uint32_t old_id = puppet.remote_id;

	lab_run(10 * MILLISECOND);
	cr_assert_eq(lab_count(&lab.near, PACKET_RETIRE), lab.logged);
	puppet_end(PACKET_RESET);
	/* A copy must not end the channel that has taken its place. */
	puppet_end(PACKET_RESET);
	puppet_accept();
	cr_assert_neq(puppet.remote_id, old_id);
	finish_send(send, FIRST);
	CHANNELS(1, 1);

	/* The peer's numbers begin again too. */
	lab.near.memory[0] = 0;
	SAY(FLOW, COUNT(FIRST, 0));
	SAY(FLOW, COUNT(FIRST, 0));
	cr_assert_eq(lab.near.memory[0], 1);
}

Test(asking, takes_the_peers_next_channel_for_the_reset_that_was_lost)
{
	const ticket *send = node_send(&lab.near, SIZE);

	puppet.id++;
	puppet.remote_id = 0;
	puppet.next_packet = FIRST;
	cr_assert_eq(puppet_greet(PACKET_HELLO), PACKET_CHALLENGE);
	cr_assert_eq(puppet_greet(PACKET_CONFIRM), PACKET_ACCEPT);
	finish_send(send, FIRST);
	CHANNELS(1, 1);
}

Test(asking, ends_at_a_new_packet_and_not_at_an_old_one)
{
	const ticket *send = node_send(&lab.near, SIZE);

	puppet.next_packet--;
	SAY(PING);
	cr_assert_eq(lab_count(&lab.near, PACKET_FRAMES), 0);
	SAY(PING);
	finish_send(send, FIRST + 1);
	settle();
	await_retire();
	cr_assert_eq(le32(header_of(lab_entry(0))->number), puppet.next_packet);
	CHANNELS(1, 0);
}

Test(asking, gives_way_to_a_request_that_crossed_it)
{
	lab.near.memory[0] = 0;
	/* An earlier packet was lost, and this one repeats what has been done. */
	puppet.next_packet++;
	SAY(FLOW, COUNT(FIRST, 0), COUNT(FIRST + 1, 0));
	ANSWERED(FIRST + 1, RESULT_OK);
	cr_assert_eq(lab.near.memory[0], 1);
	CHANNELS(1, 0);
}

Test(asking, grants_a_retire_that_crossed_it)
{
	const ticket *send = node_send(&lab.near, SIZE);

	retire(its_next);
	cr_assert_eq(lab_count(&lab.near, PACKET_RESET), 1);
	puppet_accept();
	finish_send(send, FIRST);
	CHANNELS(1, 1);
}

/* The packet that its sender lacked may since have come, and let it send requests. */
Test(asking, refuses_a_stale_retire_that_crossed_it)
{
	const ticket *send = node_send(&lab.near, SIZE);

	retire(its_next - 1);
	check_kept();
	/* Its own may yet be granted, so it must still hold back. */
	lab_run(10 * MILLISECOND);
	cr_assert_eq(lab_count(&lab.near, PACKET_FRAMES), 1);
	cr_assert_eq(puppet_heard(FRAMES(MESSAGE(FIRST + 1, SIZE))), 0);
	cr_assert_gt(lab_count(&lab.near, PACKET_RETIRE), 0);
	SAY(FLOW, NOP(FIRST + 1));
	ANSWERED(FIRST + 1, RESULT_OK);
	finish_send(send, FIRST + 1);
}

Test(asking, a_silent_peer_fails_what_waited_with_no_effect)
{
	const ticket *send = node_send(&lab.near, SIZE);

	AWAIT(send, TIMEOUT);
	cr_assert_eq(send->effect, WHARF_EFFECT_NONE);
	cr_assert_eq(node_stats(&lab.near).channels, 0);
}

Test(asking, a_peer_that_closes_fails_what_waited_with_no_effect)
{
	const ticket *send = node_send(&lab.near, SIZE);

	puppet_end(PACKET_CLOSE);
	AWAIT(send, PEER_CLOSED);
	cr_assert_eq(send->effect, WHARF_EFFECT_NONE);
}

Test(asking, leaves_no_gap_for_a_request_that_was_cancelled_meanwhile)
{
	ticket *cancelled = node_write(&lab.near, SIZE, lab.near.region);
	const ticket *send = node_send(&lab.near, SIZE);

	OK(wharf_cancel(lab.near.endpoint, cancelled));
	AWAIT(cancelled, CANCELLED);
	cr_assert_eq(cancelled->effect, WHARF_EFFECT_NONE);
	puppet_end(PACKET_RESET);
	puppet_accept();
	finish_send(send, FIRST);
}

Test(asking, presents_a_token_again_on_the_next_channel)
{
	const ticket *send;

	OK(wharf_peer_set_token(lab.near.loop, lab.near.peer, 77));
	SAY(PING);
	send = node_send(&lab.near, SIZE);
	lab_run(0);
	HEARD(STEP(WIRE_OP_TOKEN, FIRST + 1, 77, 0));
	SAY(FLOW, OUTCOME(RESULT_OK, FIRST + 1, 2));
	AWAIT(send, OK);
	settle();

	await_retire();
	send = node_send(&lab.near, SIZE);
	puppet_end(PACKET_RESET);
	puppet_accept();
	HEARD(STEP(WIRE_OP_TOKEN, FIRST, 77, 0));
	SAY(FLOW, OUTCOME(RESULT_OK, FIRST, 1));
	finish_send(send, FIRST + 1);
}

TestSuite(granting, .init = set_up_used, .fini = lab_close);

Test(granting, answers_each_copy_and_takes_nothing_more_from_that_channel)
{
	struct sim_datagram confirm;

	puppet_draft_greeting(&confirm, PACKET_CONFIRM);
	for (int copy = 0; copy < 2; copy++) {
		retire(its_next);
		cr_assert(lab.logged == 1 && lab_count(&lab.near, PACKET_RESET) == 1);
		cr_assert_eq(le32(header_of(lab_entry(0))->receiver), puppet.id);
		cr_assert_eq(le32(header_of(lab_entry(0))->sender), puppet.remote_id);
		CHANNELS(0, 1);
	}
	/* Late copies of all that made the first request count. */
	lab.near.memory[0] = 0;
	puppet_send(&confirm);
	puppet.next_packet = FIRST;
	SAY(FLOW, COUNT(FIRST, 0));
	cr_assert_eq(lab.near.memory[0], 0);
	CHANNELS(0, 1);
}

Test(granting, refuses_any_other_number_and_then_that_one)
{
	static const uint32_t errors[] = {UINT32_MAX, 1, INT32_MAX, UINT32_C(1) << 31};
	const uint32_t once_right = its_next;

	for (size_t i = 0; i < RTE_DIM(errors); i++) {
		retire(its_next + errors[i]);
		check_kept();
	}
	retire(once_right);
	check_kept();
	retire(its_next);
	CHANNELS(0, 1);
}

Test(granting, asks_in_its_turn_if_only_the_number_was_wrong)
{
	retire(its_next - 1);
	check_kept();
	lab_run(2 * SECOND);
	cr_assert_gt(lab_count(&lab.near, PACKET_RETIRE), 0);
}

Test(granting, a_late_copy_leaves_the_next_channel_alone)
{
	struct sim_datagram copy;

	puppet_draft_word(&copy, PACKET_RETIRE, FIRST, puppet.identity);
	retire(its_next);
	puppet.id++;
	puppet_connect();
	puppet_send(&copy);
	CHANNELS(1, 1);
}

Test(granting, refuses_while_its_request_has_no_outcome)
{
	const ticket *send = node_send(&lab.near, SIZE);

	settle();
	retire(its_next);
	check_kept();
	SAY(FLOW, OUTCOME(RESULT_OK, FIRST + 1, 1));
	AWAIT(send, OK);
}

Test(granting, refuses_while_its_outcome_is_not_acknowledged)
{
	SAY(FLOW, NOP(FIRST + 1));
	note_its_next();
	retire(its_next);
	check_kept();
}

Test(granting, refuses_while_it_has_part_of_anything)
{
	const struct frame unfinished[] = {
		MESSAGE(FIRST, SIZE),
		OFFER(FIRST, SIZE),
		ACCESS(WIRE_OP_WRITE, FIRST, 0, 2 * SIZE, SIZE),
		ACCESS(WIRE_OP_READ, FIRST, 0, SIZE, 0),
		WRITE(FIRST + 1, 0, SIZE),
	};

	for (size_t i = 0; i < RTE_DIM(unfinished); i++) {
		puppet_end(PACKET_CLOSE);
		puppet.id++;
		puppet_connect();
		SAY(FLOW, unfinished[i]);
		settle();
		retire(its_next);
		check_kept();
	}
}

Test(granting, neither_grants_nor_asks_while_it_watches)
{
	OK(wharf_peer_watch(lab.near.loop, lab.near.peer));
	retire(its_next);
	check_kept();
	for (uint64_t end = lab_now() + 2 * IDLE_TIMEOUT; lab_now() < end;) {
		lab_forget();
		lab_run(PEER_TIMEOUT / 2);
		cr_assert_eq(lab_count(&lab.near, PACKET_RETIRE), 0);
		puppet_acknowledge();
	}
	CHANNELS(1, 0);
	NO_EVENT();
}

Test(granting, probes_instead_of_asking_while_it_holds_a_message)
{
	uint8_t *buffer = blank(SIZE);

	SAY(FLOW, MESSAGE(FIRST + 1, SIZE));
	settle();
	lab_run(IDLE_TIMEOUT + 2 * PEER_TIMEOUT);
	cr_assert(lab.logged > 0 && lab_count(&lab.near, PACKET_FRAMES) == lab.logged);
	/* The dead peer's channel has gone, and its message has not. */
	cr_assert_eq(node_stats(&lab.near).channels, 0);
	AWAIT(node_receive(&lab.near, buffer, SIZE), OK);
	SAME(buffer, lab.story, SIZE);
}

Test(retiring, before_the_accept_has_come_starts_the_handshake_again, .init = puppet_set_up,
     .fini = lab_close)
{
	const ticket *send = node_send(&lab.near, SIZE);
	struct sim_datagram accept;

	lab_run(0);
	puppet.remote_id = le32(header_of(lab_last(&lab.near, PACKET_HELLO))->sender);
	cr_assert_eq(puppet_greet(PACKET_CHALLENGE), PACKET_CONFIRM);
	puppet_draft_greeting(&accept, PACKET_ACCEPT);
	retire(FIRST);
	cr_assert_eq(lab_count(&lab.near, PACKET_RESET), 1);
	puppet_send(&accept);
	cr_assert_eq(lab_count(&lab.near, PACKET_FRAMES), 0);
	puppet_accept();
	finish_send(send, FIRST);
}

static ticket *
count_at(const struct node *from, const struct node *to)
{
	static const uint8_t one = 1;

	return POST(from->endpoint, .op = WHARF_OP_ATOMIC, .peer = from->peer, .length = 1,
		    .remote = to->region,
		    .atomic = {&one, NULL, WHARF_ATOMIC_ADD, WHARF_TYPE_UINT8});
}

/* Two real loops, whose packets can be later than their idle timeouts. */
static void
check_counts(uint64_t near_idle_us, uint64_t far_idle_us)
{
	const unsigned int rounds = 3000;
	struct node *nodes[] = {&lab.near, &lab.far};
	uint64_t dice = near_idle_us;
	uint8_t counts[2] = {0};

	lab_open_hasty(near_idle_us, far_idle_us);
	lab.near.memory[0] = lab.far.memory[0] = 0;
	*wf_sim_faults(lab.network) = (struct sim_faults){.delay_ns = ONE_WAY,
							  .loss = 0.1,
							  .duplicate = 0.1,
							  .reorder = 0.2,
							  .reorder_ns = 3 * MILLISECOND};
	for (unsigned int round = 0; round < rounds; round++) {
		const ticket *requests[2];

		for (unsigned int i = 0; i < 2; i++) {
			lab_run(wf_random(&dice) % (4 * MILLISECOND));
			requests[i] = count_at(nodes[i], nodes[!i]);
		}
		for (unsigned int i = 0; i < 2; i++) {
			AWAIT(requests[i], OK);
			CHECK(nodes[!i]->memory[0] == ++counts[i], "round %u is miscounted", round);
		}
	}
	lab_run(2 * PEER_TIMEOUT);
	for (unsigned int i = 0; i < 2; i++) {
		const struct wharf_loop_stats stats = node_stats(nodes[i]);

		cr_assert_gt(stats.channels_retired, rounds / 10);
		cr_assert_eq(stats.channels, 0);
	}
	lab_close();
}

Test(retiring, each_request_counts_once_on_a_bad_network)
{
	check_counts(1000, WHARF_FOREVER);
	check_counts(1000, 1000);
}

/* A late copy of one RETIRE draws a PING, which would void the next if that had left already. */
Test(retiring, idle_timeout_shorter_than_a_round_trip_still_ends_the_channel)
{
	lab_open_hasty(1300, WHARF_FOREVER);
	for (unsigned int round = 0; round < 100; round++) {
		*wf_sim_faults(lab.network) = (struct sim_faults){.delay_ns = MILLISECOND,
								  .duplicate = 0.3,
								  .reorder = 0.3,
								  .reorder_ns = 3 * MILLISECOND};
		lab_deliver(&lab.near, &lab.far);
		lab_run(8 * MILLISECOND);
		*wf_sim_faults(lab.network) = (struct sim_faults){.delay_ns = MILLISECOND};
		lab_run(SECOND);
		cr_assert_eq(node_stats(&lab.near).channels, 0, "in round %u", round);
		lab_forget();
	}
	lab_close();
}
