/* The steps of a connection, in place and out of it, with the puppet at either end. */
#include "puppet.h"

#define NAME UINT64_C(0x4142434445464748)

/* Endpoint ids. The puppet's listener is its endpoint 0. */
enum {
	LISTENER = 1,
	OURS,
	THEIRS
};

#define TO_LISTENER BETWEEN(THEIRS, LISTENER)
#define TO_OURS	    BETWEEN(THEIRS, OURS)

static struct wharf_endpoint *listener, *ours;

/* The puppet's next request to each. */
static uint64_t next[THEIRS];

static void
set_up(void)
{
	puppet_set_up_connected();
	/* One host may have two of its calls. */
	listener = OPEN(.id = LISTENER, .kind = WHARF_KIND_LISTENER, .receive_depth = 4);
	ours = OPEN(.id = OURS, .kind = WHARF_KIND_CONNECTED);
	for (size_t i = 0; i < RTE_DIM(next); i++)
		next[i] = FIRST;
}

TestSuite(connection, .init = set_up, .fini = lab_close);

/* Sends a request twice, under the flow's next number. Returns its result. */
static int
ask(uint32_t endpoint, struct frame request)
{
	request.fields[0].value = next[endpoint];
	lab_forget();
	SAY(BETWEEN(THEIRS, endpoint), request, request);
	puppet_acknowledge();
	return puppet_result(next[endpoint]++);
}

static int
step(uint32_t endpoint, enum wire_op op, uint64_t name)
{
	return ask(endpoint, (struct frame)STEP(op, 0, name, op == WIRE_OP_READY ? 0 : 9));
}

static void
check_data(struct wharf_event event)
{
	cr_assert_eq(event.data_length, 9);
	SAME(event.data, lab.story, 9);
}

static uint64_t
be_called(uint64_t name)
{
	struct wharf_event event;

	cr_assert_eq(step(LISTENER, WIRE_OP_CALL, name), RESULT_OK);
	event = EVENT(CALL, OK);
	check_data(event);
	NO_EVENT();
	return event.call;
}

static void
accept_call(uint64_t name)
{
	OK(wharf_accept(ours, be_called(name), lab.story, 5));
	lab_run(0);
}

/* Returns the name that the loop chose. */
static uint64_t
call_puppet(void)
{
	const struct wire_request *call;
	rte_le64_t name;

	OK(wharf_connect(ours, lab.near.peer, lab.story, 5));
	lab_run(0);
	call = frame_in(lab_last(&lab.near, PACKET_FRAMES), FRAME_REQUEST, NULL);
	cr_assert_not_null(call);
	memcpy(&name, call + 1, sizeof(name));
	return le64(name);
}

static void
check_ended_and_renew(void)
{
	EVENT(DISCONNECTED, OK);
	EVENT(ENDPOINT_ERROR, OK);
	OK(wharf_endpoint_set_state(ours, WHARF_STATE_RESET));
	OK(wharf_endpoint_set_state(ours, WHARF_STATE_READY));
}

/* Every step with the wrong name, and all but those from `first` to `last` with the right one. */
static void
check_steps_refused(uint64_t name, enum wire_op first, enum wire_op last)
{
	for (enum wire_op op = WIRE_OP_CALL; op <= WIRE_OP_READY; op++) {
		cr_assert_eq(step(OURS, op, name + 1), RESULT_WRONG_KIND, "step %d", op);
		cr_assert_eq(step(0, op, name), RESULT_WRONG_KIND, "step %d", op);
		if (op < first || op > last)
			cr_assert_eq(step(OURS, op, name), RESULT_WRONG_KIND, "step %d", op);
		if (op != WIRE_OP_CALL)
			cr_assert_eq(step(LISTENER, op, name), RESULT_WRONG_KIND, "step %d", op);
	}
	SAY(TO_OURS, HANG_UP(1, name + 1), TO_LISTENER, HANG_UP(1, name), BETWEEN(THEIRS, 99),
	    HANG_UP(1, name));
	NO_EVENT();
}

Test(connection, acceptor_takes_each_step_in_its_place_alone)
{
	/* An endpoint that has never had a connection has no name, not even 0. */
	check_steps_refused(0, WIRE_OP_END, WIRE_OP_END);
	accept_call(NAME);
	HEARD(BETWEEN(OURS, THEIRS), STEP(9, FIRST, NAME, 5));
	check_steps_refused(NAME, WIRE_OP_READY, WIRE_OP_READY);
	cr_assert_eq(step(OURS, WIRE_OP_READY, NAME), RESULT_OK);
	EVENT(CONNECTED, OK);
	check_steps_refused(NAME, WIRE_OP_END, WIRE_OP_END);
	OK(wharf_shutdown(ours));
	lab_run(0);
	HEARD(BETWEEN(OURS, THEIRS), FRAME(0x8c, 1, 0, U64(NAME)));
	cr_assert_eq(step(OURS, WIRE_OP_READY, NAME), RESULT_NO_ENDPOINT);
}

Test(connection, caller_takes_each_step_in_its_place_alone)
{
	const uint64_t refused = call_puppet();
	uint64_t name;

	HEARD(BETWEEN(OURS, 0), STEP(8, FIRST, refused, 5));
	check_steps_refused(refused, WIRE_OP_ACCEPT, WIRE_OP_REJECT);
	SAY(BETWEEN(0, OURS), STEP(WIRE_OP_REJECT, FIRST, refused, 9));
	check_data(EVENT(REJECTED, OK));
	check_steps_refused(refused, WIRE_OP_END, WIRE_OP_END);

	name = call_puppet();
	cr_assert_eq(step(OURS, WIRE_OP_ACCEPT, refused), RESULT_WRONG_KIND);
	cr_assert_eq(step(OURS, WIRE_OP_ACCEPT, name), RESULT_OK);
	check_data(EVENT(CONNECTED, OK));
	/* It goes to the endpoint that accepted, not to the listener. */
	HEARD(STEP(11, FIRST, name, 0));
	check_steps_refused(name, WIRE_OP_END, WIRE_OP_END);
	SAY(TO_OURS, OUTCOME(RESULT_WRONG_KIND, FIRST, 1));
	check_ended_and_renew();
}

Test(connection, listener_rejects_bounds_and_drops_calls)
{
	const uint64_t call = be_called(NAME);

	be_called(NAME + 1);
	cr_assert_eq(step(LISTENER, WIRE_OP_CALL, NAME + 2), RESULT_NOT_READY);
	cr_assert_eq(ask(LISTENER, (struct frame)MESSAGE(0, 8)), RESULT_WRONG_KIND);
	OK(wharf_reject(listener, call, lab.story, 5));
	lab_run(0);
	HEARD(BETWEEN(LISTENER, THEIRS), STEP(10, FIRST, NAME, 5));
	be_called(NAME + 3);
	OK(wharf_endpoint_close(listener));
	lab_run(0);
	/* With the REJECT, which has no outcome yet. */
	HEARD(HANG_UP(0, NAME));
	HEARD(HANG_UP(0, NAME + 1));
	HEARD(HANG_UP(0, NAME + 3));
}

Test(connection, hang_up_passes_accept)
{
	const uint64_t name = call_puppet();

	SAY(TO_OURS, HANG_UP(0, name), HANG_UP(0, name));
	EVENT(REJECTED, NO_ENDPOINT);
	cr_assert_eq(step(OURS, WIRE_OP_ACCEPT, name), RESULT_WRONG_KIND);
	NO_EVENT();
	cr_assert_eq(step(OURS, WIRE_OP_ACCEPT, call_puppet()), RESULT_OK);
	EVENT(CONNECTED, OK);
}

Test(connection, hang_up_passes_ready)
{
	for (uint8_t was_connected = 0; was_connected <= 1; was_connected++) {
		const uint64_t name = NAME + was_connected;

		accept_call(name);
		SAY(TO_OURS, HANG_UP(was_connected, name), HANG_UP(was_connected, name));
		if (was_connected)
			EVENT(CONNECTED, OK);
		check_ended_and_renew();
		cr_assert_eq(step(OURS, WIRE_OP_READY, name), RESULT_WRONG_KIND);
		NO_EVENT();
	}
}

/* The caller may be watching only the channel that its call went by. */
Test(connection, hang_up_goes_by_both_channels)
{
	puppet.traffic_class = 1;
	puppet.id++;
	puppet_connect();
	accept_call(NAME);
	cr_assert_eq(lab_last(&lab.near, PACKET_FRAMES)->dscp, 0);
	OK(wharf_shutdown(ours));
	lab_run(0);
	cr_assert_eq(puppet_heard(FRAMES(BETWEEN(OURS, THEIRS), HANG_UP(0, NAME))), 1);
	cr_assert_eq(puppet_heard(FRAMES(BETWEEN(LISTENER, THEIRS), HANG_UP(0, NAME))), 1);
}

Test(connection, leftovers_of_an_earlier_one_are_kept_out)
{
	const ticket *receive;
	uint64_t late;

	accept_call(NAME);
	cr_assert_eq(step(OURS, WIRE_OP_READY, NAME), RESULT_OK);
	EVENT(CONNECTED, OK);
	cr_assert_eq(ask(OURS, (struct frame)MESSAGE(0, 1)), RESULT_OK);
	late = next[OURS];
	next[OURS] += 2;
	/* The second of these is parked, and the first is slow. */
	SAY(TO_OURS, MESSAGE(late + 1, 2), HANG_UP(1, NAME));
	check_ended_and_renew();

	receive = POST(ours, .op = WHARF_OP_RECEIVE, .buffer = blank(8), .length = 8);
	accept_call(NAME + 1);
	SAY(TO_OURS, STEP(WIRE_OP_READY, late + 2, NAME + 1, 0), MESSAGE(late + 3, 3),
	    HANG_UP(1, NAME));
	NO_EVENT();
	lab_forget();
	SAY(TO_OURS, WRITE(late, 0, 8));
	ANSWERED(late, RESULT_WRONG_KIND);
	ANSWERED(late + 1, RESULT_WRONG_KIND);
	EVENT(CONNECTED, OK);
	AWAIT(receive, OK);
	cr_assert_eq(receive->length, 3);

	/* Nor does the connection let in any other endpoint of the same loop. */
	lab_forget();
	SAY(BETWEEN(THEIRS + 1, OURS), WRITE(FIRST, 0, 8));
	ANSWERED(FIRST, RESULT_WRONG_KIND);
	/* Nor what follows its end, even in the same packet. */
	SAY(TO_OURS, HANG_UP(1, NAME + 1), WRITE(late + 4, 0, 8));
	ANSWERED(late + 4, RESULT_WRONG_KIND);
	UNTOUCHED(lab.near.memory, REGION_BYTES);
}
