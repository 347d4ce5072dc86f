/* What lets a library share a loop with its program. */
#include "lab.h"

#define LISTENER 9
#define OWN	 WHARF_ENDPOINT_OWN_EVENTS

TestSuite(libraries, .init = lab_open, .fini = lab_close);

static struct wharf_event
own_event(struct wharf_endpoint *endpoint, enum wharf_event_kind kind)
{
	struct wharf_event event = {.size = sizeof(event)};

	cr_assert_eq(OK(wharf_endpoint_take_event(endpoint, &event)), kind != 0);
	cr_assert_eq(event.kind, kind);
	cr_assert_eq(event.endpoint, kind != 0 ? endpoint : NULL);
	return event;
}

static struct wharf_endpoint *
listen_far(void)
{
	return node_open(&lab.far, (struct wharf_endpoint_options){.kind = WHARF_KIND_LISTENER,
								   .flags = OWN,
								   .id = LISTENER});
}

static struct wharf_endpoint *
call_far(uint32_t flags)
{
	struct wharf_endpoint *caller = OPEN(.kind = WHARF_KIND_CONNECTED, .flags = OWN | flags);
	struct wharf_address address = lab.far.address;
	wharf_peer_t peer;

	address.endpoint = LISTENER;
	OK(wharf_peer_insert_address(lab.near.loop, &address, NULL, &peer));
	OK(wharf_connect(caller, peer, "call", 4));
	return caller;
}

static struct wharf_endpoint *
connect_to(struct wharf_endpoint *listener, uint32_t flags)
{
	struct wharf_endpoint *caller = call_far(flags);

	lab_run(MILLISECOND);
	OK(wharf_accept(
		node_open(&lab.far, (struct wharf_endpoint_options){.kind = WHARF_KIND_CONNECTED,
								    .flags = OWN}),
		own_event(listener, WHARF_EVENT_CALL).call, NULL, 0));
	lab_run(MILLISECOND);
	own_event(caller, WHARF_EVENT_CONNECTED);
	return caller;
}

Test(libraries, own_events_are_announced_and_the_loop_has_none)
{
	struct wharf_endpoint *listener = listen_far();
	struct wharf_endpoint *caller = call_far(0);
	struct wharf_event event;

	own_event(listener, 0);
	lab_run(MILLISECOND);
	cr_assert_eq(lab.far.unasked[WHARF_OP_EVENT], 1);
	cr_assert_eq(lab.far.last_unasked.endpoint, LISTENER);
	event = own_event(listener, WHARF_EVENT_CALL);
	SAME(event.data, "call", 4);
	own_event(listener, 0);

	OK(wharf_reject(listener, event.call, NULL, 0));
	lab_run(MILLISECOND);
	OK(wharf_endpoint_set_state(caller, WHARF_STATE_ERROR));
	lab_run(0);
	cr_assert_eq(lab.near.unasked[WHARF_OP_EVENT], 2);
	own_event(caller, WHARF_EVENT_REJECTED);
	/* The other is left for closing to free. */
	NO_EVENT();
	cr_assert_eq(OK(wharf_event_poll(lab.far.loop, &event)), 0);
	REFUSED(wharf_cq_close(lab.far.cq), EBUSY, "still uses");
}

Test(libraries, flags_are_refused_where_they_mean_nothing)
{
	struct wharf_endpoint_options options = {.size = sizeof(options), .flags = OWN};
	struct wharf_event event = {.size = sizeof(event)};
	struct wharf_endpoint *endpoint;

	REFUSED(wharf_endpoint_take_event(lab.near.endpoint, &event), EOPNOTSUPP, "OWN_EVENTS");
	options.kind = WHARF_KIND_LISTENER;
	REFUSED(wharf_endpoint_open(lab.near.loop, NULL, &options, &endpoint), EINVAL, "cq");
	options.kind = WHARF_KIND_GROUP;
	REFUSED(wharf_endpoint_open(lab.near.loop, lab.near.cq, &options, &endpoint), EINVAL,
		"group");
	options.kind = WHARF_KIND_RELIABLE;
	options.flags = WHARF_ENDPOINT_IMPATIENT;
	REFUSED(wharf_endpoint_open(lab.near.loop, lab.near.cq, &options, &endpoint), EINVAL,
		"connected");
}

static uint32_t
id_of(const struct wharf_endpoint *endpoint)
{
	return wharf_endpoint_address(endpoint).endpoint;
}

Test(libraries, high_ids_are_reused_and_leave_the_low_alone)
{
	struct wharf_endpoint *first = OPEN(.id = WHARF_ID_HIGH);

	OPEN(.id = WHARF_ID_HIGH + 2);
	cr_assert_eq(id_of(first), WHARF_ID_HIGH + 1);
	cr_assert_eq(id_of(OPEN(.id = WHARF_ID_HIGH)), WHARF_ID_HIGH + 3);
	OK(wharf_endpoint_close(first));
	cr_assert_eq(id_of(OPEN(.id = 0)), 1);
	cr_assert_eq(id_of(OPEN(.id = WHARF_ID_HIGH)), WHARF_ID_HIGH + 1);
}

Test(libraries, held_loop_keeps_itself_and_its_device_open)
{
	OK(wharf_loop_hold(lab.near.loop));
	OK(wharf_loop_hold(lab.near.loop));
	OK(wharf_loop_release(lab.near.loop));
	REFUSED(wharf_loop_close(lab.near.loop), EBUSY, "held");
	REFUSED(wharf_device_close(lab.near.device), EBUSY, "held");
	lab_deliver(&lab.near, &lab.far);
	OK(wharf_loop_release(lab.near.loop));
	REFUSED(wharf_loop_release(lab.near.loop), EINVAL, "not held");
	cr_assert_eq(wharf_loop_device(lab.near.loop), lab.near.device);
	cr_assert_eq(wharf_loop_now(lab.near.loop), lab_now());
}

Test(libraries, deferred_post_leaves_with_the_next_or_at_a_poll)
{
	const struct wharf_request deferred = {
		.op = WHARF_OP_NOP, .flags = WHARF_DEFERRED, .peer = lab.near.peer};
	const ticket *first;

	lab_deliver(&lab.near, &lab.far);
	lab_run(10 * MILLISECOND);
	lab_forget();
	first = lab_post(lab.near.endpoint, deferred);
	cr_assert_eq(lab_count(&lab.near, ANY_PACKET), 0);
	POST(lab.near.endpoint, .op = WHARF_OP_NOP, .peer = lab.near.peer);
	cr_assert_eq(lab_count(&lab.near, ANY_PACKET), 1);
	AWAIT(first, OK);

	lab_run(10 * MILLISECOND);
	AWAIT(lab_post(lab.near.endpoint, deferred), OK);
}

static void
complain_for(uint64_t ns)
{
	for (uint64_t end = lab_now() + ns; lab_now() < end; lab_run(5 * MILLISECOND))
		lab_complain(lab.far.address, WHARF_CAUSE_REFUSED, 0);
}

static void
check_refused_by_host(struct wharf_endpoint *endpoint, enum wharf_event_kind kind)
{
	struct wharf_event event = own_event(endpoint, kind);

	cr_assert(event.status == WHARF_STATUS_TIMEOUT && event.cause == WHARF_CAUSE_REFUSED);
}

Test(libraries, impatient_call_alone_gives_up_on_a_closed_port)
{
	struct wharf_endpoint *impatient;
	struct wharf_endpoint *patient;
	struct wharf_endpoint *later;

	node_close(&lab.far);
	impatient = call_far(WHARF_ENDPOINT_IMPATIENT);
	patient = call_far(0);
	complain_for(240 * MILLISECOND);
	own_event(impatient, 0);
	later = call_far(WHARF_ENDPOINT_IMPATIENT);
	complain_for(200 * MILLISECOND);
	check_refused_by_host(impatient, WHARF_EVENT_REJECTED);
	own_event(later, 0);
	complain_for(200 * MILLISECOND);
	check_refused_by_host(later, WHARF_EVENT_REJECTED);
	own_event(patient, 0);
}

Test(libraries, impatient_connection_needs_both_a_complaint_and_silence)
{
	struct wharf_endpoint *caller = connect_to(listen_far(), WHARF_ENDPOINT_IMPATIENT);

	complain_for(3 * PEER_TIMEOUT);
	lab_run(PEER_TIMEOUT);
	own_event(caller, 0);

	OK(wf_sim_cut(lab.network, &lab.far.address, NULL));
	lab_run(PEER_TIMEOUT * 4 / 10);
	wf_sim_mend(lab.network, &lab.far.address, NULL);
	lab_run(PEER_TIMEOUT);
	own_event(caller, 0);

	OK(wf_sim_cut(lab.network, &lab.far.address, NULL));
	complain_for(PEER_TIMEOUT * 7 / 10);
	check_refused_by_host(caller, WHARF_EVENT_DISCONNECTED);
}
