/* lab.near calls a listener on lab.far, and lab.third, on another device, accepts. */
#include "lab.h"

#include "base/address.h"
#include "core/circuit/path.h"

static struct wharf_endpoint *caller, *listener, *acceptor;
static wharf_peer_t called;

static void
start(struct node *node, const char *device)
{
	node_start(node, device,
		   (struct wharf_loop_options){.listen = ":7400",
					       .peer_timeout_us = PEER_TIMEOUT / MICROSECOND});
}

static void
start_listener(void)
{
	struct wharf_address address;

	listener =
		node_open(&lab.far, (struct wharf_endpoint_options){.kind = WHARF_KIND_LISTENER});
	address = wharf_endpoint_address(listener);
	OK(wharf_peer_insert_address(lab.near.loop, &address, NULL, &called));
}

static void
open_ends(void)
{
	const struct wharf_endpoint_options options = {.kind = WHARF_KIND_CONNECTED,
						       .flags = WHARF_ENDPOINT_IMPATIENT};

	caller = node_open(&lab.near, options);
	acceptor = node_open(&lab.third, options);
}

static void
set_up(void)
{
	lab_open();
	start(&lab.third, "sim,net=lab,ip=198.18.0.3");
	start_listener();
	open_ends();
}

TestSuite(handover, .init = set_up, .fini = lab_close);

/* Runs the network until the node has an event, for up to two peer timeouts. */
static struct wharf_event
await_event(const struct node *node, enum wharf_event_kind kind, enum wharf_status status)
{
	struct wharf_event event = {.size = sizeof(event)};
	uint64_t end = lab_now() + 2 * PEER_TIMEOUT;

	for (uint64_t step = ONE_WAY; lab_now() < end && !OK(wharf_event_poll(node->loop, &event));
	     step += step / 8)
		lab_run(step);
	cr_assert(event.kind == kind && event.status == status, "\"%s\" came, with \"%s\"",
		  wharf_event_name(event.kind), wharf_status_name(event.status));
	return event;
}

#define COMES(node, kind, status) await_event(&lab.node, WHARF_EVENT_##kind, WHARF_STATUS_##status)

static uint64_t
call(void)
{
	OK(wharf_connect(caller, called, NULL, 0));
	return COMES(far, CALL, OK).call;
}

static void
hand_over(void)
{
	OK(wharf_accept_from(acceptor, listener, call(), NULL, 0));
}

static void
check_connected(void)
{
	const struct wharf_address expected = wharf_endpoint_address(acceptor);
	struct wharf_address address;

	OK(wharf_peer_query(lab.near.loop, COMES(near, CONNECTED, OK).peer, &address, NULL));
	cr_assert(wf_address_equal(&address, &expected));
	COMES(third, CONNECTED, OK);
	AWAIT(POST(caller, .op = WHARF_OP_NOP), OK);
	AWAIT(POST(acceptor, .op = WHARF_OP_NOP), OK);
}

/* Long enough for anything that was left of the call to time out. */
static void
check_lasts(void)
{
	lab_run(2 * PEER_TIMEOUT);
	NO_EVENT();
	AWAIT(POST(caller, .op = WHARF_OP_NOP), OK);
}

Test(handover, survives_loss_when_the_listeners_loop_closes_at_once)
{
	wf_sim_faults(lab.network)->loss = 0.25;
	for (int round = 0; round < 100; round++) {
		hand_over();
		node_close(&lab.far);
		check_connected();
		start(&lab.far, "sim,net=lab,ip=198.18.0.2");
		start_listener();
		open_ends();
		/* The caller finds that its channel to the last one has gone, if it had not heard.
		 */
		POST(lab.near.endpoint, .op = WHARF_OP_NOP, .peer = lab.near.peer);
		lab_run(PEER_TIMEOUT / 4);
	}
	NO_EVENT();
}

static bool
drop_listeners_frames(struct sim_datagram *datagram, void *context __rte_unused)
{
	return !wf_address_equal(&datagram->from, &lab.far.address) ||
	       datagram->bytes[0] != PACKET_FRAMES;
}

Test(handover, close_says_it_if_nothing_else_arrived)
{
	lab.meddler = drop_listeners_frames;
	hand_over();
	lab.third.stopped = true;
	node_close(&lab.far);
	lab_run(PEER_TIMEOUT / 2);
	NO_EVENT();
	lab.third.stopped = false;
	check_connected();
	check_lasts();
}

Test(handover, accept_may_pass_all_that_the_listener_says)
{
	lab.meddler = drop_listeners_frames;
	hand_over();
	check_connected();
	check_lasts();
}

Test(handover, impatient_caller_outwaits_a_listener_that_closed)
{
	hand_over();
	lab.third.stopped = true;
	lab_run(PEER_TIMEOUT / 10);
	node_close(&lab.far);
	lab_run(ROUND_TRIP);
	lab_complain(lab.far.address, WHARF_CAUSE_REFUSED, 0);
	lab_run(2 * DESERTED_FOR_MS * MILLISECOND);
	lab.third.stopped = false;
	check_connected();
	check_lasts();
}

Test(handover, impatient_caller_soon_leaves_a_process_that_was_killed)
{
	struct wharf_event event;

	hand_over();
	lab.third.stopped = true;
	lab_run(ROUND_TRIP);
	lab.far.stopped = true;
	lab_complain(lab.far.address, WHARF_CAUSE_REFUSED, 0);
	event = COMES(near, REJECTED, TIMEOUT);
	cr_assert_eq(event.cause, WHARF_CAUSE_REFUSED);
}

Test(handover, both_time_out_if_the_caller_cannot_be_reached)
{
	OK(wf_sim_cut(lab.network, &lab.third.address, NULL));
	for (int closes = 0; closes <= 1; closes++) {
		hand_over();
		if (closes)
			node_close(&lab.far);
		lab_run(PEER_TIMEOUT * 9 / 10);
		NO_EVENT();
		cr_assert_eq(COMES(near, REJECTED, TIMEOUT).peer, called);
		COMES(third, DISCONNECTED, TIMEOUT);
		COMES(third, ENDPOINT_ERROR, OK);
		OK(wharf_endpoint_set_state(acceptor, WHARF_STATE_RESET));
		OK(wharf_endpoint_set_state(acceptor, WHARF_STATE_READY));
	}
}

Test(handover, caller_may_give_up_before_or_after)
{
	uint64_t first = call();

	OK(wharf_shutdown(caller));
	OK(wharf_accept_from(acceptor, listener, first, NULL, 0));
	COMES(third, DISCONNECTED, OK);
	COMES(third, ENDPOINT_ERROR, OK);

	open_ends();
	hand_over();
	lab.third.stopped = true;
	node_close(&lab.far);
	lab_run(ROUND_TRIP);
	OK(wharf_shutdown(caller));
	lab.third.stopped = false;
	COMES(third, DISCONNECTED, OK);
	lab_run(2 * PEER_TIMEOUT);
	NO_EVENT();
}

Test(handover, acceptor_that_closes_at_once_ends_the_call)
{
	hand_over();
	OK(wharf_endpoint_close(acceptor));
	node_close(&lab.far);
	COMES(near, REJECTED, NO_ENDPOINT);
}

Test(handover, busy_acceptor_leaves_the_call_for_another)
{
	struct wharf_endpoint *busy = acceptor;
	uint64_t second;

	hand_over();
	check_connected();
	open_ends();
	second = call();
	REFUSED(wharf_accept_from(busy, listener, second, NULL, 0), EISCONN, "connection");
	OK(wharf_accept_from(acceptor, listener, second, NULL, 0));
	check_connected();
}
