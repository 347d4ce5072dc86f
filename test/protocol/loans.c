/* LOAN and REPAY, with the loop at either end. */
#include "core/device.h"
#include "porter.h"

#define SIZE 2048
#define LEAD 64

#define LEND(subject, number, offset, length)                                                      \
	LOAN(subject, number, offset, length, LENT(PURPOSE_LOANS, offset))
#define LONG_WRITE(number) ACCESS(WIRE_OP_WRITE, number, 0, SIZE, LEAD)
#define THE_REST(number)   LEND(SUBJECT_WRITE, number, LEAD, SIZE - LEAD)

static uint64_t
pieces(void)
{
	return wf_sim_stats(lab.network)->pieces;
}

static void
set_up_fetching(void)
{
	porter_set_up();
	/* So that a test can come between a fetch and its end. */
	wf_sim_faults(lab.network)->delay_ns = MOVE_TIME / 4;
	porter_lend(PURPOSE_LOANS);
}

TestSuite(fetching, .init = set_up_fetching, .fini = porter_tear_down);

Test(fetching, write_is_fetched_and_repaid_once)
{
	SAY(FLOW, LONG_WRITE(FIRST), LEND(SUBJECT_WRITE, FIRST, LEAD, 1000));
	SAY(FLOW, LEND(SUBJECT_WRITE, FIRST, LEAD, 1000));
	lab_run(MOVE_TIME);
	SAME(lab.near.memory, lab.story, LEAD + 1000);
	memset(lab.near.memory, BLANK, LEAD + 1000);
	SAY(FLOW, LEND(SUBJECT_WRITE, FIRST, LEAD, 1000),
	    LEND(SUBJECT_WRITE, FIRST, LEAD + 1000, SIZE - LEAD - 1000));
	lab_run(MOVE_TIME);
	SAY(FLOW, THE_REST(FIRST));
	lab_run(MOVE_TIME);
	cr_assert_eq(frames_heard(FRAME_REPAY), 2);
	HEARD(REPAY(SUBJECT_WRITE, FIRST, LEAD + 1000));
	HEARD(REPAY(SUBJECT_WRITE, FIRST, SIZE));
	ANSWERED(FIRST, RESULT_OK);
	UNTOUCHED(lab.near.memory, LEAD + 1000);
	SAME(lab.near.memory + LEAD + 1000, lab.story + LEAD + 1000, SIZE - LEAD - 1000);
	UNTOUCHED(lab.near.memory + SIZE, REGION_BYTES - SIZE);
}

Test(fetching, early_loan_waits_for_its_request_and_its_turn)
{
	SAY(FLOW, THE_REST(FIRST + 1));
	SAY(FLOW, LONG_WRITE(FIRST + 1), COUNT(FIRST + 2, SIZE - 1));
	lab_run(MOVE_TIME);
	cr_assert_eq(pieces(), 0);
	SAY(FLOW, NOP(FIRST));
	ANSWERED(FIRST + 2, NO_RESULT);
	lab_run(MOVE_TIME);
	ANSWERED(FIRST + 2, RESULT_OK);
	SAME(lab.near.memory, lab.story, SIZE - 1);
	cr_assert_eq(lab.near.memory[SIZE - 1], (uint8_t)(lab.story[SIZE - 1] + 1));
}

Test(fetching, write_that_is_refused_is_never_fetched)
{
	SAY(FLOW, ACCESS(WIRE_OP_WRITE, FIRST, REGION_BYTES - SIZE + 1, SIZE, LEAD),
	    THE_REST(FIRST));
	ANSWERED(FIRST, RESULT_BAD_BOUNDS);
	/* Its first range is good, and the loan comes before the one that is not. */
	SAY(FLOW, LISTED(WIRE_OP_WRITE, FIRST + 1, SIZE + 1, 2, 0, RANGE(0, SIZE)),
	    LEND(SUBJECT_WRITE, FIRST + 1, 64, SIZE));
	lab_run(MOVE_TIME);
	SAY(FLOW, FRAME(FRAME_MORE, 0, 0, U32(FIRST + 1), U64(32), RANGE(REGION_BYTES, 1)));
	lab_run(MOVE_TIME);
	ANSWERED(FIRST + 1, RESULT_BAD_BOUNDS);
	cr_assert_eq(pieces(), 0);
	UNTOUCHED(lab.near.memory, REGION_BYTES);
}

Test(fetching, loan_stops_where_its_range_does)
{
	SAY(FLOW,
	    LISTED(WIRE_OP_WRITE, FIRST, SIZE, 2, 0, RANGE(REGION_BYTES - 1024, 1024),
		   RANGE(0, 1024)),
	    LOAN(SUBJECT_WRITE, FIRST, 64, SIZE, LENT(PURPOSE_LOANS, 0)));
	lab_run(MOVE_TIME);
	HEARD(REPAY(SUBJECT_WRITE, FIRST, 64 + 1024));
	SAME(lab.near.memory + REGION_BYTES - 1024, lab.story, 1024);
	UNTOUCHED(lab.near.memory, REGION_BYTES - 1024);
}

Test(fetching, loan_outside_its_stream_or_for_another_kind_is_malformed)
{
	const struct frame wrong[] = {
		LEND(SUBJECT_WRITE, FIRST, LEAD, 0),
		LEND(SUBJECT_WRITE, FIRST, LEAD, SIZE - LEAD + 1),
		LEND(SUBJECT_WRITE, FIRST, LEAD, UINT32_MAX),
		LEND(SUBJECT_WRITE, FIRST, SIZE, 1),
		LEND(SUBJECT_WRITE, FIRST, UINT64_MAX, 2),
		LEND(SUBJECT_WRITE, FIRST + 1, 31, 8),	 /* In the list of ranges. */
		LEND(SUBJECT_WRITE, FIRST + 2, LEAD, 8), /* A message. */
		LEND(SUBJECT_MEMORY, FIRST, 0, SIZE + 1),
		LEND(SUBJECT_MEMORY, FIRST, SIZE + 1, 1),
		LEND(SUBJECT_MEMORY, FIRST + 1, 0, 8), /* The loop's own write. */
		LEND(SUBJECT_WRITE + 1, FIRST, 0, 8),
	};
	uint8_t *buffer = blank(2 * SIZE);

	node_read(&lab.near, buffer, SIZE, lab.far.region);
	node_write(&lab.near, 8, lab.far.region);
	SAY(FLOW, LONG_WRITE(FIRST),
	    FOLLOWS(0, LISTED(WIRE_OP_WRITE, FIRST + 1, 8, 1, 0, RANGE(SIZE, 8))),
	    FOLLOWS(0, LONG_MESSAGE(FIRST + 2, 1000, LEAD)));
	for (size_t i = 0; i < RTE_DIM(wrong); i++) {
		SAY(FLOW, wrong[i]);
		cr_assert_eq(node_stats(&lab.near).dropped_malformed, i + 1, "case %zu", i);
	}
	lab_run(MOVE_TIME);
	cr_assert_eq(pieces(), 0);
	UNTOUCHED(buffer, 2 * SIZE);
}

Test(fetching, pull_takes_no_more_than_its_receive_holds)
{
	uint8_t *buffer = blank(REGION_BYTES);
	const ticket *receive = node_receive(&lab.near, buffer, SIZE);

	SAY(FLOW, OFFER(FIRST, REGION_BYTES));
	SAY(FLOW, LEND(SUBJECT_MESSAGE, FIRST, 0, SIZE + 1));
	cr_assert_eq(node_stats(&lab.near).dropped_malformed, 1);
	SAY(FLOW, LEND(SUBJECT_MESSAGE, FIRST, 0, SIZE));
	AWAIT(receive, TRUNCATED);
	SAME(buffer, lab.story, SIZE);
	UNTOUCHED(buffer + SIZE, REGION_BYTES - SIZE);
}

Test(fetching, loan_on_another_rail_or_with_a_bad_key_is_declined)
{
	uint8_t *buffer = blank(SIZE);
	const ticket *read = node_read(&lab.near, buffer, SIZE, lab.far.region);

	SAY(FLOW, LOAN(SUBJECT_MEMORY, FIRST, 0, SIZE, WINDOW(2, 0, 0)));
	HEARD(REPAY(SUBJECT_MEMORY | REPAY_DECLINED, FIRST, 0));
	SAY(FLOW, DATA(SUBJECT_MEMORY, FIRST, 0, 1),
	    LOAN(SUBJECT_MEMORY, FIRST, 1, SIZE - 1, WINDOW(1, 0, 0)));
	lab_run(MOVE_TIME);
	HEARD(REPAY(SUBJECT_MEMORY | REPAY_DECLINED, FIRST, 1), RAIL(RAIL_QUIT, 1, PURPOSE_LOANS));
	SAY(FLOW, DATA(SUBJECT_MEMORY, FIRST, 1, 1024));
	SAY(FLOW, DATA(SUBJECT_MEMORY, FIRST, 1025, SIZE - 1025));
	AWAIT(read, OK);
}

Test(fetching, loans_past_the_limit_are_declined)
{
	OK(wf_sim_cut(lab.network, &porter.queue->address, NULL));
	SAY(FLOW, LONG_WRITE(FIRST));
	for (uint32_t i = 0; i < WIRE_LOANS_MAX + 4; i++)
		SAY(FLOW, LEND(SUBJECT_WRITE, FIRST, LEAD + i, 1));
	cr_assert_eq(frames_heard(FRAME_REPAY), 4);
	HEARD(REPAY(SUBJECT_WRITE | REPAY_DECLINED, FIRST, LEAD + WIRE_LOANS_MAX));
	puppet_acknowledge();
	lab_forget();
	lab_run(SIM_RAIL_TIMEOUT_NS + MOVE_TIME);
	cr_assert_eq(frames_heard(FRAME_REPAY), WIRE_LOANS_MAX);
	HEARD(RAIL(RAIL_USELESS, 1, PURPOSE_LOANS));
}

Test(fetching, stray_loan_does_not_outlast_its_write)
{
	SAY(FLOW, ACCESS(WIRE_OP_WRITE, FIRST, 0, 2 * LEAD, LEAD),
	    LEND(SUBJECT_WRITE, FIRST, LEAD, LEAD));
	SAY(FLOW, MORE(FIRST, LEAD, LEAD));
	ANSWERED(FIRST, RESULT_OK);
	memset(lab.near.memory, BLANK, SIZE);
	lab_run(MOVE_TIME);
	UNTOUCHED(lab.near.memory, SIZE);
}

Test(fetching, stray_loan_does_not_outlast_its_read)
{
	uint8_t *buffer = blank(LEAD);
	const ticket *read = node_read(&lab.near, buffer, LEAD, lab.far.region);

	lab_run(0);
	SAY(FLOW, LEND(SUBJECT_MEMORY, FIRST, 0, LEAD), DATA(SUBJECT_MEMORY, FIRST, 0, LEAD));
	AWAIT(read, OK);
	memset(buffer, BLANK, LEAD);
	lab_run(MOVE_TIME);
	UNTOUCHED(buffer, LEAD);
}

Test(fetching, stops_when_its_message_is_given_up)
{
	uint8_t *buffer = blank(SIZE);
	const ticket *receive = node_receive(&lab.near, buffer, SIZE);

	SAY(FLOW, OFFER(FIRST, SIZE), LEND(SUBJECT_MESSAGE, FIRST, 0, SIZE));
	SAY(FLOW, RELEASE(SUBJECT_MESSAGE, FIRST));
	AWAIT(receive, CANCELLED);
	lab_run(MOVE_TIME);
	UNTOUCHED(buffer, SIZE);
}

Test(fetching, stops_when_its_write_is_given_up)
{
	SAY(FLOW, LONG_WRITE(FIRST), THE_REST(FIRST));
	SAY(FLOW, RELEASE(SUBJECT_MEMORY, FIRST));
	lab_run(MOVE_TIME);
	UNTOUCHED(lab.near.memory + LEAD, SIZE);
}

Test(fetching, stops_when_its_token_is_renewed)
{
	struct wharf_region *region = porter_share(lab.near.memory, SIZE, ALL_RIGHTS, 0);

	SAY(FLOW, LONG_WRITE(FIRST), THE_REST(FIRST));
	OK(wharf_region_renew(region));
	lab_run(MOVE_TIME);
	HEARD(REPAY(SUBJECT_WRITE | REPAY_DECLINED, FIRST, LEAD));
	porter_lend(PURPOSE_LOANS);
	SAY(FLOW, LEND(SUBJECT_WRITE, FIRST, LEAD + 1, SIZE - LEAD - 1));
	HEARD(REPAY(SUBJECT_WRITE | REPAY_DECLINED, FIRST, LEAD + 1));
	SAY(FLOW, MORE(FIRST, LEAD, 8));
	ANSWERED(FIRST, RESULT_BAD_TOKEN | RESULT_PARTIAL);
	UNTOUCHED(lab.near.memory + LEAD, SIZE);
}

Test(fetching, write_whose_notice_fails_says_that_it_has_landed)
{
	const struct wharf_remote data = lab.near.region;
	struct wharf_region *notices = porter_share(blank(8), 8, ALL_RIGHTS, 0);

	SAY(FLOW,
	    REQUEST(WIRE_OP_WRITE, FIRST, REQUEST_LENGTH | REQUEST_RANGES | REQUEST_NOTIFY, 0,
		    U64(SIZE), U32(1), PLACE(0), U64(1), U64(data.key), U64(data.token), U64(0),
		    U64(SIZE)),
	    LOAN(SUBJECT_WRITE, FIRST, 32, SIZE, LENT(PURPOSE_LOANS, 0)));
	OK(wharf_region_deregister(notices));
	lab_run(MOVE_TIME);
	SAME(lab.near.memory, lab.story, SIZE);
	ANSWERED(FIRST, RESULT_BAD_KEY | RESULT_PARTIAL);
}

Test(fetching, never_goes_to_a_region_that_a_message_can_revoke)
{
	porter_share(lab.near.memory, SIZE, ALL_RIGHTS | WHARF_ACCESS_INVALIDATE, 0);
	SAY(FLOW, LONG_WRITE(FIRST), THE_REST(FIRST));
	HEARD(REPAY(SUBJECT_WRITE | REPAY_DECLINED, FIRST, LEAD));
}

/* The puppet's first read makes the loop offer a rail. Its next is numbered READ. */
#define READ (FIRST + 1)

static struct wharf_region *region;

static void
set_up_lending(void)
{
	porter_set_up();
	region = porter_share(lab.near.memory, REGION_BYTES, ALL_RIGHTS, 0);
	bytes_fill(lab.near.memory, REGION_BYTES, 1);
	SAY(FLOW, ACCESS(WIRE_OP_READ, FIRST, 0, SIZE, 0));
	SAY(FLOW, porter_join(PURPOSE_LOANS), RELEASE(SUBJECT_MEMORY, FIRST));
	puppet_acknowledge();
	lab_forget();
}

TestSuite(lending, .init = set_up_lending, .fini = porter_tear_down);

static void
borrow(void)
{
	SAY(FLOW, ACCESS(WIRE_OP_READ, READ, 100, SIZE, 0));
	cr_assert(porter.loans == 1 && porter.loan.offset == 0 && le32(porter.loan.length) == SIZE);
}

#define REACHES(op, offset, length, status)                                                        \
	cr_assert_eq(porter_move(PURPOSE_LOANS, op, porter.loan.window, offset, length),           \
		     WHARF_STATUS_##status)

Test(lending, window_has_the_bytes_and_none_after_them)
{
	borrow();
	REACHES(MOVE_READ, 0, SIZE, OK);
	SAME(porter.memory, lab.near.memory + 100, SIZE);
	REACHES(MOVE_READ, SIZE, 1, REMOTE_ACCESS);
}

Test(lending, window_has_none_before_them)
{
	borrow();
	REACHES(MOVE_READ, -1, 1, REMOTE_ACCESS);
}

Test(lending, window_is_only_for_reading)
{
	borrow();
	REACHES(MOVE_WRITE, 0, 1, REMOTE_ACCESS);
}

Test(lending, window_closes_when_it_is_repaid)
{
	borrow();
	SAY(FLOW, REPAY(SUBJECT_MEMORY, READ, SIZE));
	cr_assert_eq(node_stats(&lab.near).offloaded_bytes, SIZE);
	REACHES(MOVE_READ, 0, 1, REMOTE_ACCESS);
}

Test(lending, window_closes_when_the_token_is_renewed_and_frames_say_why)
{
	borrow();
	OK(wharf_region_renew(region));
	REACHES(MOVE_READ, 0, 1, REMOTE_ACCESS);
	SAY(FLOW, REPAY(SUBJECT_MEMORY | REPAY_DECLINED, READ, 0));
	ANSWERED(READ, RESULT_BAD_TOKEN);
	cr_assert_eq(frames_heard(FRAME_DATA), 0);
}

Test(lending, window_closes_when_its_write_is_cancelled)
{
	ticket *write = node_write(&lab.near, SIZE, lab.far.region);

	lab_run(0);
	REACHES(MOVE_READ, 0, SIZE - LEAD, OK);
	SAME(porter.memory, lab.story + LEAD, SIZE - LEAD);
	OK(wharf_cancel(lab.near.endpoint, write));
	REACHES(MOVE_READ, 0, 1, REMOTE_ACCESS);
	cr_assert(!wf_sim_is_pinned(lab.near.device->link, lab.story, SIZE));
}

Test(lending, repayment_of_any_other_loan_changes_nothing)
{
	borrow();
	SAY(FLOW, REPAY(SUBJECT_MEMORY, READ, 500));
	cr_assert(porter.loans == 2 && le64(porter.loan.offset) == 500);
	SAY(FLOW, REPAY(SUBJECT_MEMORY, READ, 500), REPAY(SUBJECT_MEMORY | REPAY_DECLINED, READ, 0),
	    REPAY(SUBJECT_MEMORY | REPAY_DECLINED, READ, 501), REPAY(SUBJECT_WRITE, READ, SIZE),
	    REPAY(SUBJECT_MEMORY, READ + 1, SIZE), REPAY(0x7f, READ, SIZE));
	SAY(BETWEEN(1, 0), REPAY(SUBJECT_MEMORY, READ, SIZE));
	cr_assert_eq(node_stats(&lab.near).dropped_malformed, 0);
	SAY(FLOW, REPAY(SUBJECT_MEMORY, READ, SIZE + 1));
	SAY(FLOW, REPAY(SUBJECT_MEMORY, READ, UINT64_MAX));
	cr_assert_eq(node_stats(&lab.near).dropped_malformed, 2);
	cr_assert(porter.loans == 2 && frames_heard(FRAME_DATA) == 0);
	REACHES(MOVE_READ, 0, SIZE - 500, OK);
}

Test(lending, waits_for_its_answer_though_the_rail_has_closed)
{
	borrow();
	SAY(FLOW, RAIL(RAIL_QUIT, 1, PURPOSE_LOANS));
	cr_assert_eq(frames_heard(FRAME_DATA), 0);
	SAY(FLOW, REPAY(SUBJECT_MEMORY | REPAY_DECLINED, READ, 0));
	cr_assert(porter.loans == 1 && frames_heard(FRAME_DATA) > 0);
}

Test(lending, lost_loan_is_sent_again)
{
	borrow();
	puppet_lose_all();
	cr_assert_eq(frames_heard(FRAME_LOAN), 1);
}

Test(lending, has_no_more_than_the_limit_and_the_rest_wait)
{
	for (uint32_t i = 0; i < WIRE_LOANS_MAX + 2; i++) {
		SAY(FLOW, ACCESS(WIRE_OP_READ, READ + i, 0, SIZE, 0));
		puppet_acknowledge();
	}
	cr_assert_eq(porter.loans, WIRE_LOANS_MAX);
	/* One that waits has nothing to repay. */
	SAY(FLOW, REPAY(SUBJECT_MEMORY, READ + WIRE_LOANS_MAX, SIZE));
	SAY(FLOW, REPAY(SUBJECT_MEMORY, READ, SIZE));
	cr_assert_eq(le64(porter.loan.number), READ + WIRE_LOANS_MAX);
	SAY(FLOW, RELEASE(SUBJECT_MEMORY, READ + 1));
	cr_assert(porter.loans == WIRE_LOANS_MAX + 2 && frames_heard(FRAME_DATA) == 0);
}
