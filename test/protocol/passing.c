/* Requests that go ahead of earlier ones: what a target does, and what a sender asks for. */
#include "puppet.h"

#define PASSING_MAX 64

/* How many times COUNT() has been carried out on each of the first bytes, as digits. */
#define COUNTED(digits) check_counted(HERE, digits)

TestSuite(passing, .init = puppet_set_up_connected, .fini = lab_close);

static void
check_counted(const char *where, const char *digits)
{
	for (size_t i = 0; digits[i] != '\0'; i++)
		cr_assert_eq(lab.near.memory[i] - BLANK, digits[i] - '0', "%s: count %zu is %d",
			     where, i, lab.near.memory[i] - BLANK);
}

static void
check_nothing_is_kept(void)
{
	const struct wharf_loop_stats stats = node_stats(&lab.near);

	cr_assert(stats.parked_bytes == 0 && stats.transfers == 0 && stats.held_messages == 0);
	/* A channel that still awaited anything would time out. */
	SAY(PING);
	puppet_acknowledge();
	lab_run(2 * PEER_TIMEOUT);
	cr_assert_eq(node_stats(&lab.near).channels, 1);
}

Test(passing, unordered_request_is_carried_out_at_once_and_only_once)
{
	const struct frame unordered = FOLLOWS(0, COUNT(FIRST + 2, 2));

	SAY(FLOW, unordered, unordered, FOLLOWS(0, WRITE(FIRST + 3, REGION_BYTES, 8)),
	    COUNT(FIRST + 4, 4));
	COUNTED("00100");
	ANSWERED(FIRST, NO_RESULT);
	ANSWERED(FIRST + 2, RESULT_OK);
	cr_assert_eq(node_stats(&lab.near).passed, 2);

	SAY(FLOW, COUNT(FIRST, 0), unordered, MORE(FIRST + 2, 0, 1));
	COUNTED("10100");
	ANSWERED(FIRST + 1, NO_RESULT);
	SAY(FLOW, COUNT(FIRST + 1, 1), unordered);
	COUNTED("11101");
	/* The run of successes that goes by it does not cover the failure. */
	for (unsigned int i = 0; i <= 4; i++)
		ANSWERED(FIRST + i, i == 3 ? RESULT_BAD_BOUNDS : RESULT_OK);
	check_nothing_is_kept();
}

Test(passing, relaxed_run_stays_between_strong_requests)
{
	SAY(FLOW, FOLLOWS(2, COUNT(FIRST + 2, 2)), COUNT(FIRST + 5, 5));
	COUNTED("000000");
	SAY(FLOW, COUNT(FIRST, 0), FOLLOWS(4, COUNT(FIRST + 4, 4)));
	COUNTED("100010");
	/* One copy is parked, and this one passes. */
	SAY(FLOW, FOLLOWS(2, COUNT(FIRST + 2, 2)));
	COUNTED("101010");
	SAY(FLOW, COUNT(FIRST + 1, 1));
	COUNTED("111010");
	SAY(FLOW, FOLLOWS(3, COUNT(FIRST + 3, 3)));
	COUNTED("111111");
	check_nothing_is_kept();
}

Test(passing, requests_of_several_frames_pass_each_other)
{
	uint8_t *buffer = blank(16);
	const ticket *receive = node_receive(&lab.near, buffer, 16);

	SAY(FLOW, ACCESS(WIRE_OP_WRITE, FIRST, 0, 16, 8),
	    FOLLOWS(0, ACCESS(WIRE_OP_WRITE, FIRST + 1, 16, 16, 8)),
	    FOLLOWS(0, LONG_MESSAGE(FIRST + 2, 16, 8)), MORE(FIRST + 3, 8, 8),
	    FOLLOWS(0, ACCESS(WIRE_OP_WRITE, FIRST + 3, 32, 16, 8)));
	SAY(FLOW, FOLLOWS(0, LONG_MESSAGE(FIRST + 2, 16, 8)), MORE(FIRST + 2, 8, 8));
	AWAIT(receive, OK);
	ANSWERED(FIRST + 2, RESULT_OK);
	SAME(buffer + 8, lab.story, 8);
	/* The second comes to its turn when it is half here. */
	SAY(FLOW, MORE(FIRST, 8, 8));
	ANSWERED(FIRST, RESULT_OK);
	ANSWERED(FIRST + 1, NO_RESULT);
	SAY(FLOW, MORE(FIRST + 1, 8, 8));
	ANSWERED(FIRST + 1, RESULT_OK);
	ANSWERED(FIRST + 3, RESULT_OK);
	for (size_t at = 0; at < 48; at += 8)
		SAME(lab.near.memory + at, lab.story, 8);
	check_nothing_is_kept();
}

Test(passing, past_the_limit_they_wait_their_turn)
{
	const size_t last = PASSING_MAX + 1;

	for (size_t i = 1; i <= last; i++)
		SAY(FLOW, FOLLOWS(0, ACCESS(WIRE_OP_WRITE, FIRST + i, 16 * i, 16, 8)));
	SAME(lab.near.memory + 16 * (last - 1), lab.story, 8);
	UNTOUCHED(lab.near.memory + 16 * last, 16);
	for (size_t i = last; i >= 1; i--)
		SAY(FLOW, MORE(FIRST + i, 8, 8));
	cr_assert_eq(node_stats(&lab.near).passed, PASSING_MAX);
	SAY(FLOW, WRITE(FIRST, 0, 8), WRITE(FIRST + last + 1, 8, 8));
	for (size_t i = 0; i <= last; i++) {
		ANSWERED(FIRST + i, RESULT_OK);
		SAME(lab.near.memory + 16 * i, lab.story, 8);
		SAME(lab.near.memory + 16 * i + 8, lab.story, 8);
	}
	check_nothing_is_kept();
}

Test(passing, release_frees_what_a_passer_left)
{
	const ticket *receive = node_receive(&lab.near, blank(16), 16);

	SAY(FLOW, FOLLOWS(0, ACCESS(WIRE_OP_READ, FIRST + 1, 0, 8, 0)),
	    FOLLOWS(0, LONG_MESSAGE(FIRST + 2, 16, 8)), FOLLOWS(0, OFFER(FIRST + 3, 8)));
	ANSWERED(FIRST + 3, RESULT_DEFERRED);
	cr_assert(node_stats(&lab.near).transfers == 1 && node_stats(&lab.near).held_messages == 1);
	SAY(FLOW, RELEASE(SUBJECT_MEMORY, FIRST + 1), RELEASE(SUBJECT_MESSAGE, FIRST + 2),
	    RELEASE(SUBJECT_MESSAGE, FIRST + 3), COUNT(FIRST + 4, 1));
	SAY(FLOW, COUNT(FIRST, 0));
	AWAIT(receive, CANCELLED);
	COUNTED("11");
	ANSWERED(FIRST + 2, NO_RESULT);
	ANSWERED(FIRST + 3, RESULT_DEFERRED);
	check_nothing_is_kept();
}

Test(passing, message_and_its_release_spend_one_credit)
{
	/* All in one packet, so that no more is granted. */
	SAY(FLOW, RELEASE(SUBJECT_MESSAGE, FIRST + 1), FOLLOWS(0, MESSAGE(FIRST + 1, 8)),
	    RELEASE(SUBJECT_MESSAGE, FIRST), MESSAGE(FIRST + 2, 8), MESSAGE(FIRST + 3, 8),
	    MESSAGE(FIRST + 4, 8));
	ANSWERED(FIRST + 3, RESULT_OK);
	ANSWERED(FIRST + 4, RESULT_FAILED);
}

Test(passing, request_that_is_given_up_never_lands_after_a_later_one)
{
	SAY(FLOW, FOLLOWS(0, ACCESS(WIRE_OP_WRITE, FIRST + 1, 8, 8, 0)),
	    RELEASE(SUBJECT_MEMORY, FIRST + 1), RELEASE(SUBJECT_MEMORY, FIRST + 2),
	    FOLLOWS(2, COUNT(FIRST + 4, 4)));
	COUNTED("00000");
	SAY(FLOW, COUNT(FIRST, 0), FOLLOWS(0, COUNT(FIRST + 3, 3)));
	COUNTED("10011");
	SAY(FLOW, MORE(FIRST + 1, 0, 8), FOLLOWS(0, COUNT(FIRST + 2, 2)));
	COUNTED("10011");
	UNTOUCHED(lab.near.memory + 8, 8);
	check_nothing_is_kept();
}

Test(passing, edge_of_the_window)
{
	const uint64_t edge = FIRST + WIRE_FLOW_WINDOW;

	/* The one at the edge must not be taken for FIRST, nor the one past it for the next. */
	SAY(FLOW, FOLLOWS(0, COUNT(FIRST + 1, 1)), FOLLOWS(UINT16_MAX, COUNT(edge - 1, 2)),
	    FOLLOWS(0, COUNT(edge, 3)));
	SAY(FLOW, FOLLOWS(0, COUNT(edge + 1, 4)));
	COUNTED("01100");
	cr_assert_eq(node_stats(&lab.near).dropped_no_room, 1);
	SAY(FLOW, COUNT(FIRST, 0), FOLLOWS(0, COUNT(edge + 1, 4)));
	COUNTED("11101");
	for (uint64_t number = edge - 2; number > FIRST + 1; number--) {
		lab_forget();
		SAY(FLOW, FOLLOWS(0, NOP(number)));
		ANSWERED(number, RESULT_OK);
		puppet_acknowledge();
	}
	SAY(FLOW, COUNT(edge + 2, 5));
	COUNTED("111111");
	check_nothing_is_kept();
}

static ticket *
post_nop(uint32_t flags, uint64_t number, uint16_t follows)
{
	ticket *nop =
		POST(lab.near.endpoint, .op = WHARF_OP_NOP, .peer = lab.near.peer, .flags = flags);

	lab_run(0);
	cr_assert_eq(puppet_heard(FRAMES(FOLLOWS(follows, NOP(number)))), 1, "request %d",
		     (int)(number - FIRST));
	puppet_acknowledge();
	return nop;
}

Test(passing, sender_says_what_each_request_follows)
{
	ticket *given_up;

	post_nop(WHARF_UNORDERED, FIRST, 0);
	post_nop(0, FIRST + 1, 1);
	post_nop(WHARF_RELAXED, FIRST + 2, 1);
	post_nop(WHARF_UNORDERED, FIRST + 3, 0);
	post_nop(WHARF_RELAXED, FIRST + 4, 3);
	post_nop(0, FIRST + 5, 1);
	post_nop(WHARF_RELAXED, FIRST + 6, 1);
	given_up = post_nop(WHARF_RELAXED, FIRST + 7, 2);
	post_nop(WHARF_RELAXED, FIRST + 8, 3);

	/* From here on none may pass it, since it may still be on its way. */
	OK(wharf_cancel(lab.near.endpoint, given_up));
	post_nop(WHARF_RELAXED, FIRST + 9, 2);
	post_nop(WHARF_UNORDERED, FIRST + 10, 3);
	HEARD(RELEASE(SUBJECT_MEMORY, FIRST + 7));

	/* Nor may any pass the token that it needs. */
	OK(wharf_peer_set_token(lab.near.loop, lab.near.peer, 77));
	post_nop(WHARF_UNORDERED, FIRST + 12, 1);
	post_nop(WHARF_UNORDERED, FIRST + 13, 2);
	HEARD(STEP(7, FIRST + 11, 77, 0));
}

Test(passing, outcomes_come_in_any_order)
{
	const ticket *first = post_nop(WHARF_UNORDERED, FIRST, 0);
	const ticket *second = post_nop(WHARF_UNORDERED, FIRST + 1, 0);
	const ticket *ordered = post_nop(WHARF_UNORDERED | WHARF_ORDERED_COMPLETION, FIRST + 2, 0);

	SAY(FLOW, OUTCOME(RESULT_OK, FIRST + 2, 1), OUTCOME(RESULT_FAILED, FIRST + 1, 1));
	AWAIT(second, REMOTE_OPERATION);
	cr_assert(is_pending(first) && is_pending(ordered));
	/* A request keeps the first outcome that it was given. */
	SAY(FLOW, OUTCOME(RESULT_FAILED, FIRST + 1, 2), OUTCOME(RESULT_OK, FIRST, 3));
	AWAIT(first, OK);
	AWAIT(ordered, OK);
}
