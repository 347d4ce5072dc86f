/* LEASE, with the loop at either end, and the order between direct requests and frames. */
#include "porter.h"

#define SIZE 256

static struct wharf_region *region;

static void
set_up_giving(void)
{
	porter_set_up();
	region = porter_share(lab.near.memory, SIZE, WHARF_ACCESS_READ | WHARF_ACCESS_WRITE,
			      WHARF_REGION_DIRECT);
}

TestSuite(giving, .init = set_up_giving, .fini = porter_tear_down);

static void
obtain(void)
{
	SAY(FLOW, WRITE(FIRST, 8, 0));
	cr_assert_eq(porter.leases, 0);
	SAY(FLOW, porter_join(PURPOSE_LEASES));
	HEARD(LEASE(WHARF_ACCESS_READ | WHARF_ACCESS_WRITE, 0, 1, RANGE(0, SIZE),
		    WINDOW(1, le32(porter.lease.window.key), le64(porter.lease.window.address))));
}

#define REACHES(window, op, offset, length, status)                                                \
	cr_assert_eq(porter_move(PURPOSE_LEASES, op, window, offset, length), WHARF_STATUS_##status)

Test(giving, lease_opens_the_region_and_no_more)
{
	obtain();
	SAY(FLOW, WRITE(FIRST + 1, 0, 0));
	cr_assert_eq(porter.leases, 1);
	REACHES(porter.lease.window, MOVE_WRITE, 0, SIZE, OK);
	SAME(lab.near.memory, lab.story, SIZE);
	REACHES(porter.lease.window, MOVE_WRITE, SIZE, 1, REMOTE_ACCESS);
}

Test(giving, lease_has_only_the_rights_of_the_region)
{
	obtain();
	REACHES(porter.lease.window, MOVE_ADD, 0, 8, REMOTE_ACCESS);
}

Test(giving, none_for_a_request_that_is_refused_or_an_ordinary_region)
{
	SAY(FLOW, WRITE(FIRST, SIZE, 1), COUNT(FIRST + 1, 0));
	lab.near.region.token++;
	SAY(FLOW, WRITE(FIRST + 2, 0, 1), ACCESS(WIRE_OP_READ, FIRST + 3, 0, 1, 0),
	    WRITE(FIRST + 4, 0, 0));
	ANSWERED(FIRST + 4, RESULT_BAD_TOKEN);
	porter_share(lab.near.memory, REGION_BYTES, ALL_RIGHTS, 0);
	SAY(FLOW, WRITE(FIRST + 5, 0, 1));
	ANSWERED(FIRST + 5, RESULT_OK);
	cr_assert_eq(frames_heard(FRAME_RAIL), 0);
}

static void
check_withdrawn(struct wire_window window)
{
	REACHES(window, MOVE_WRITE, 0, 1, REMOTE_ACCESS);
	lab_run(0);
	HEARD(LEASE(0, 0, 2, U64(0), U64(0), U64(0), U64(0), WINDOW(1, 0, 0)));
}

#define WITHDRAWN(name, deed)                                                                      \
	Test(giving, lease_is_withdrawn_when_##name)                                               \
	{                                                                                          \
		struct wire_window window;                                                         \
                                                                                                   \
		obtain();                                                                          \
		window = porter.lease.window;                                                      \
		deed;                                                                              \
		check_withdrawn(window);                                                           \
	}

WITHDRAWN(the_region_goes, OK(wharf_region_deregister(region)))
WITHDRAWN(the_token_is_renewed, OK(wharf_region_renew(region)))
WITHDRAWN(the_flow_presents_a_token, SAY(FLOW, STEP(WIRE_OP_TOKEN, FIRST + 1, 5, 0)))
WITHDRAWN(the_endpoint_fails, OK(wharf_endpoint_set_state(lab.near.endpoint, WHARF_STATE_ERROR)))

Test(giving, none_for_a_region_that_goes_before_the_rail_is_joined)
{
	SAY(FLOW, WRITE(FIRST, 0, 0));
	OK(wharf_region_deregister(region));
	SAY(FLOW, porter_join(PURPOSE_LEASES));
	cr_assert(node_stats(&lab.near).rails == 1 && porter.leases == 0);
}

Test(giving, no_more_than_the_limit)
{
	obtain();
	for (uint32_t i = 1; i < WIRE_LEASES_MAX + 8; i++) {
		lab_forget();
		SAY(BETWEEN(i, 0), WRITE(FIRST, 0, 0));
		ANSWERED(FIRST, RESULT_OK);
		puppet_acknowledge();
	}
	cr_assert_eq(porter.leases, WIRE_LEASES_MAX);
}

/* Where the puppet says that the porter's memory is. */
#define KEY   7
#define TOKEN 9
#define BASE  1000

#define AT(offset) ((struct wharf_remote){KEY, TOKEN, BASE + (offset)})
#define GIVE(rights, slot, version)                                                                \
	LEASE(rights, slot, version, U64(KEY), U64(TOKEN), U64(BASE), U64(SIZE),                   \
	      LENT(PURPOSE_LEASES, 0))

static uint64_t next_number;

static void
set_up_holding(void)
{
	porter_set_up();
	porter_lend(PURPOSE_LEASES);
	memset(porter.memory, BLANK, REGION_BYTES);
	next_number = FIRST;
}

TestSuite(holding, .init = set_up_holding, .fini = porter_tear_down);

/* The puppet answers it, if it comes as a frame. */
static bool
goes_direct(const ticket *write)
{
	bool is_direct;

	lab_run(MOVE_TIME);
	is_direct = !is_pending(write);
	if (!is_direct) {
		SAY(FLOW, OUTCOME(RESULT_OK, next_number, 1));
		next_number++;
		puppet_acknowledge();
	}
	AWAIT(write, OK);
	lab_forget();
	return is_direct;
}

#define IS_LEASED() goes_direct(node_write(&lab.near, 8, AT(0)))

Test(holding, only_what_the_lease_covers_goes_direct)
{
	SAY(FLOW, GIVE(WHARF_ACCESS_READ, 0, 1));
	cr_assert(!IS_LEASED());
	SAY(FLOW, GIVE(WHARF_ACCESS_WRITE, 0, 2));
	cr_assert(!goes_direct(node_write(&lab.near, 2, AT(SIZE - 1))));
	cr_assert(!goes_direct(node_write(&lab.near, 2, AT(-1))));
	cr_assert(!goes_direct(node_write(&lab.near, 1, AT(SIZE + 1))));
	cr_assert(!goes_direct(node_write(&lab.near, 1, (struct wharf_remote){KEY, 0, BASE})));
	cr_assert(!goes_direct(node_write(&lab.near, 1, (struct wharf_remote){0, TOKEN, BASE})));
	UNTOUCHED(porter.memory, REGION_BYTES);
	cr_assert(goes_direct(node_write(&lab.near, SIZE - 1, AT(1))));
	SAME(porter.memory + 1, lab.story, SIZE - 1);
}

Test(holding, slot_keeps_its_highest_version)
{
	SAY(FLOW, GIVE(0, 0, 2), GIVE(ALL_RIGHTS, 0, 1), GIVE(ALL_RIGHTS, 0, 2));
	cr_assert(!IS_LEASED());
	SAY(FLOW, GIVE(ALL_RIGHTS, 0, 3), GIVE(0, 0, 2), GIVE(0, 0, 3), GIVE(0, 1, 9));
	cr_assert(IS_LEASED());
	/* It has moved, and the old slot's withdrawal is late. */
	SAY(FLOW, GIVE(ALL_RIGHTS, WIRE_LEASES_MAX - 1, 1), GIVE(0, 0, 4));
	cr_assert(IS_LEASED());
	SAY(FLOW, GIVE(0, WIRE_LEASES_MAX - 1, 2));
	cr_assert(!IS_LEASED());
}

Test(holding, lease_is_for_one_flow_and_one_rail)
{
	const struct frame stale = GIVE(ALL_RIGHTS, 1, 1);

	SAY(BETWEEN(1, 0), GIVE(ALL_RIGHTS, 0, 1));
	cr_assert(!IS_LEASED());
	SAY(FLOW, stale);
	cr_assert(IS_LEASED());
	porter_lend(PURPOSE_LEASES);
	SAY(FLOW, stale);
	cr_assert(!IS_LEASED());
}

Test(holding, slot_past_the_last_is_malformed)
{
	SAY(FLOW, GIVE(ALL_RIGHTS, WIRE_LEASES_MAX, 1));
	SAY(FLOW, GIVE(ALL_RIGHTS, UINT32_MAX, 1));
	cr_assert_eq(node_stats(&lab.near).dropped_malformed, 2);
	cr_assert(!IS_LEASED());
}

Test(holding, lease_is_forgotten_when_a_token_is_presented)
{
	const ticket *write;

	SAY(FLOW, GIVE(ALL_RIGHTS, 0, 1));
	OK(wharf_peer_set_token(lab.near.loop, lab.near.peer, 5));
	write = node_write(&lab.near, 8, AT(0));
	lab_run(0);
	SAY(FLOW, OUTCOME(RESULT_OK, FIRST, 1));
	next_number++;
	cr_assert(!goes_direct(write));
}

Test(holding, direct_requests_and_frames_take_turns)
{
	const ticket *write;

	SAY(FLOW, GIVE(ALL_RIGHTS, 0, 1));
	node_send(&lab.near, 8);
	write = node_write(&lab.near, 8, AT(0));
	node_send(&lab.near, 8);
	lab_run(MOVE_TIME);
	UNTOUCHED(porter.memory, 8);
	wf_sim_faults(lab.network)->delay_ns = MOVE_TIME / 4;
	SAY(FLOW, OUTCOME(RESULT_OK, FIRST, 1));
	cr_assert(is_pending(write) && puppet_heard(FRAMES(MESSAGE(FIRST + 1, 8))) == 0);
	AWAIT(write, OK);
	HEARD(MESSAGE(FIRST + 1, 8));
}

Test(holding, after_a_frame_is_given_up_the_next_is_a_frame_too)
{
	ticket *send = node_send(&lab.near, 8);

	SAY(FLOW, GIVE(ALL_RIGHTS, 0, 1));
	OK(wharf_cancel(lab.near.endpoint, send));
	next_number++;
	cr_assert(!IS_LEASED());
	cr_assert(IS_LEASED());
}

Test(holding, after_a_write_fails_nothing_starts_until_the_lender_has_closed)
{
	ticket *write, *behind;

	SAY(FLOW, GIVE(ALL_RIGHTS, 0, 1));
	write = node_write(&lab.near, 8, AT(0));
	behind = node_write(&lab.near, 8, AT(8));
	lab_run(0);
	OK(wharf_cancel(lab.near.endpoint, write));
	AWAIT(write, CANCELLED);
	AWAIT(behind, ABORTED);
	cr_assert(write->effect == WHARF_EFFECT_UNKNOWN && behind->effect == WHARF_EFFECT_UNKNOWN);
	node_send(&lab.near, 8);
	SAY(FLOW, RAIL(RAIL_CLOSED, 0, PURPOSE_LEASES), RAIL(RAIL_CLOSED, 1, PURPOSE_LOANS));
	lab_run(MOVE_TIME);
	/* This is why. */
	SAME(porter.memory, lab.story, 8);
	cr_assert_eq(frames_heard(FRAME_REQUEST), 0);
	SAY(FLOW, RAIL(RAIL_CLOSED, 1, PURPOSE_LEASES));
	HEARD(MESSAGE(FIRST, 8));
}

Test(holding, lease_that_lies_fails_the_requests_in_flight_and_no_others)
{
	uint8_t *buffer = blank(8);
	const ticket *first, *second;

	SAY(FLOW, LEASE(UINT8_MAX, 0, 1, U64(KEY), U64(TOKEN), U64(BASE), U64(UINT64_MAX),
			LENT(PURPOSE_LEASES, 0)));
	first = node_read(&lab.near, buffer, 8, AT(REGION_BYTES));
	second = node_read(&lab.near, buffer, 8, AT(0));
	AWAIT(first, REMOTE_ACCESS);
	AWAIT(second, ABORTED);
	UNTOUCHED(buffer, 8);
	HEARD(RAIL(RAIL_QUIT, 1, PURPOSE_LEASES));
	cr_assert(!IS_LEASED());
}

Test(holding, long_queue_needs_no_word_from_the_peer)
{
	const ticket *last = NULL;

	SAY(FLOW, GIVE(ALL_RIGHTS, 0, 1));
	for (uint32_t i = 0; i < RAIL_DEPTH + 50; i++)
		last = node_write(&lab.near, SIZE - i, AT(i));
	AWAIT(last, OK);
	cr_assert_eq(node_stats(&lab.near).direct_requests, RAIL_DEPTH + 50);
	SAME(porter.memory + RAIL_DEPTH + 49, lab.story, SIZE - RAIL_DEPTH - 49);
}

Test(holding, flow_that_finds_the_rail_full_starts_when_there_is_room)
{
	struct wharf_endpoint *other = OPEN(.id = 1);
	const ticket *write;

	SAY(FLOW, GIVE(ALL_RIGHTS, 0, 1), BETWEEN(0, 1), GIVE(ALL_RIGHTS, 1, 1));
	for (uint32_t i = 0; i < RAIL_DEPTH; i++)
		node_write(&lab.near, 8, AT(0));
	lab_run(0);
	write = POST(other, .op = WHARF_OP_WRITE, .peer = lab.near.peer, .buffer = lab.near.memory,
		     .length = 8, .remote = AT(8));
	AWAIT(write, OK);
	cr_assert_eq(node_stats(&lab.near).direct_requests, RAIL_DEPTH + 1);
}

Test(holding, fenced_write_waits_for_a_direct_read)
{
	const ticket *read, *write;

	SAY(FLOW, GIVE(ALL_RIGHTS, 0, 1));
	read = node_read(&lab.near, blank(8), 8, AT(0));
	write = POST(lab.near.endpoint, .op = WHARF_OP_WRITE, .flags = WHARF_FENCE,
		     .peer = lab.near.peer, .buffer = (void *)lab.story, .length = 8,
		     .remote = AT(0));
	AWAIT(read, OK);
	UNTOUCHED(porter.memory, 8);
	AWAIT(write, OK);
	cr_assert_eq(node_stats(&lab.near).direct_requests, 2);
}
