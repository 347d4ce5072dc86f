/* A peer whose packets begin to come from elsewhere: CHECK and ECHO. */
#include "base/address.h"
#include "puppet.h"

#define SIZE 8
#define HOME 9 /* The puppet's first port. */
#define AWAY 10
/* Long enough for the loop to be willing to check again. */
#define PAUSE (2 * MILLISECOND)

TestSuite(moving, .init = puppet_set_up_connected, .fini = lab_close);

/* Returns the nonce that a PING from there draws. */
static uint64_t
appear_at(uint16_t port)
{
	const struct sim_datagram *check;

	lab_run(PAUSE);
	lab_forget();
	puppet.address.port = port;
	SAY(PING);
	check = lab_last(&lab.near, PACKET_CHECK);
	cr_assert(wf_address_equal(&check->to, &puppet.address));
	return word_of(check);
}

static void
move_to(uint16_t port)
{
	puppet_word(PACKET_ECHO, 0, appear_at(port));
}

/* The port to which the channel sends. */
static uint16_t
port_in_use(void)
{
	lab_forget();
	SAY(PING);
	return lab_last(&lab.near, PACKET_FRAMES)->to.port;
}

Test(moving, new_source_gets_only_a_nonce_until_it_has_echoed_that)
{
	const struct sim_datagram *check;

	puppet.address.port = AWAY;
	SAY(FLOW, ACCESS(WIRE_OP_READ, FIRST, 0, 1000, 0));
	lab_run(10 * MILLISECOND);
	for (unsigned int i = 0; i < lab.logged; i++)
		cr_assert_eq(lab_entry(i)->to.port, i == 0 ? AWAY : HOME);
	check = lab_entry(0);
	cr_assert(check->length == 28 && check->bytes[0] == 0xd9);
	cr_assert_eq(le32(header_of(check)->receiver), puppet.id);
	cr_assert_eq(le32(header_of(check)->sender), puppet.remote_id);

	/* It says at once what it holds, and asks what was lost on the old way. */
	puppet_word(PACKET_ECHO, 0, word_of(check));
	check = lab_last(&lab.near, PACKET_FRAMES);
	cr_assert_eq(check->to.port, AWAY);
	cr_assert(frame_in(check, FRAME_ACK, NULL) && frame_in(check, FRAME_PING, NULL));
	puppet_lose_all();
	cr_assert_not_null(frame_in(lab_entry(0), FRAME_DATA, NULL));
	cr_assert_eq(lab_entry(0)->to.port, AWAY);
	cr_assert_eq(node_stats(&lab.near).channels_moved, 1);
}

/* Its first address may be a stranger's by now. */
Test(moving, its_call_is_not_handed_to_another_loop)
{
	struct wharf_endpoint *listener = OPEN(.id = 1, .kind = WHARF_KIND_LISTENER);
	struct wharf_endpoint *acceptor;

	node_start(&lab.third, "sim,net=lab,ip=198.18.0.77", (struct wharf_loop_options){0});
	acceptor = node_open(&lab.third,
			     (struct wharf_endpoint_options){.kind = WHARF_KIND_CONNECTED});
	move_to(AWAY);
	SAY(BETWEEN(0, 1), STEP(WIRE_OP_CALL, FIRST, NAME_LISTENS, 0));
	REFUSED(wharf_accept_from(acceptor, listener, EVENT(CALL, OK).call, NULL, 0), EHOSTUNREACH,
		"moved");
}

Test(moving, peer_keeps_its_handle_and_its_numbers)
{
	const ticket *receive = node_receive(&lab.near, blank(SIZE), SIZE);

	lab.near.memory[0] = 0;
	SAY(FLOW, COUNT(FIRST, 0));
	move_to(AWAY);
	SAY(FLOW, COUNT(FIRST, 0), MESSAGE(FIRST + 1, SIZE));
	AWAIT(receive, OK);
	cr_assert_eq(receive->peer, lab.near.peer);
	cr_assert_eq(lab.near.memory[0], 1);
	move_to(HOME);
	cr_assert_eq(port_in_use(), HOME);
	cr_assert_eq(node_stats(&lab.near).channels_moved, 2);
}

Test(moving, echo_needs_the_nonce_the_ids_and_the_source)
{
	uint32_t *ids[] = {&puppet.id, &puppet.remote_id};
	uint64_t nonce;

	/* Before any CHECK. */
	puppet.address.port = AWAY;
	puppet_word(PACKET_ECHO, 0, 0);
	nonce = appear_at(AWAY);
	for (unsigned int bit = 0; bit < 64; bit++)
		puppet_word(PACKET_ECHO, 0, nonce ^ UINT64_C(1) << bit);
	for (size_t i = 0; i < RTE_DIM(ids); i++) {
		++*ids[i];
		puppet_word(PACKET_ECHO, 0, nonce);
		--*ids[i];
	}
	puppet.address.port = AWAY + 1;
	puppet_word(PACKET_ECHO, 0, nonce);
	puppet.address.port = AWAY;
	cr_assert_eq(port_in_use(), HOME);
	puppet_word(PACKET_ECHO, 0, nonce);
	cr_assert_eq(port_in_use(), AWAY);
}

/* A driver's stamp has 32 bits for an IPv6 address, and a sender can choose two that share them. */
Test(moving, nonce_is_no_good_from_another_address_with_the_same_stamp)
{
	uint64_t nonce;

	OK(wharf_address_parse("[2001:2::1:0:7]:9", &puppet.address));
	nonce = appear_at(AWAY);
	OK(wharf_address_parse("[2001:2:0:1::7]:10", &puppet.address));
	puppet_word(PACKET_ECHO, 0, nonce);
	cr_assert_eq(port_in_use(), HOME);
	cr_assert_neq(appear_at(AWAY), nonce);
}

Test(moving, nonce_is_good_once_and_until_another_source_appears)
{
	const uint64_t first = appear_at(AWAY);
	const uint64_t second = appear_at(AWAY + 1);

	puppet_word(PACKET_ECHO, 0, first);
	puppet.address.port = AWAY;
	puppet_word(PACKET_ECHO, 0, first);
	cr_assert_eq(node_stats(&lab.near).channels_moved, 0);

	puppet.address.port = AWAY + 1;
	puppet_word(PACKET_ECHO, 0, second);
	puppet_word(PACKET_ECHO, 0, second);
	puppet_word(PACKET_ECHO, 0, 0);
	cr_assert_eq(node_stats(&lab.near).channels_moved, 1);
	move_to(HOME);
	puppet.address.port = AWAY + 1;
	puppet_word(PACKET_ECHO, 0, second);
	cr_assert_eq(port_in_use(), HOME);
}

Test(moving, checks_are_spaced_out_and_repeat_their_nonce)
{
	const uint64_t nonce = appear_at(AWAY);

	for (unsigned int i = 0; i < 8; i++)
		SAY(PING);
	cr_assert_eq(lab_count(&lab.near, PACKET_CHECK), 1);
	cr_assert_eq(appear_at(AWAY), nonce);
}

Test(moving, late_small_or_marked_packet_draws_no_check)
{
	puppet.next_packet++;
	puppet.marked = true;
	SAY(PING);
	puppet.marked = false;
	puppet.address.port = AWAY;
	/* One that was passed, and a copy. */
	puppet.next_packet = FIRST;
	SAY(PING);
	SAY(PING);
	SAY(BARE(FRAME_PING, 3));
	cr_assert_eq(lab_count(&lab.near, PACKET_CHECK), 0);
	SAY(BARE(FRAME_PING, 4));
	cr_assert_eq(lab_count(&lab.near, PACKET_CHECK), 1);
}

Test(moving, check_is_echoed_along_the_channel_and_never_to_its_source)
{
	for (uint16_t port = HOME; port <= AWAY; port++) {
		lab_forget();
		puppet.address.port = port;
		puppet_word(PACKET_CHECK, 0, UINT64_MAX - port);
		cr_assert(lab.logged == 1 && lab_entry(0)->length == 28);
		cr_assert(lab_entry(0)->bytes[0] == 0xda && lab_entry(0)->to.port == HOME);
		cr_assert_eq(word_of(lab_entry(0)), UINT64_MAX - port);
	}
}

Test(moving, retire_that_is_refused_draws_a_check_too)
{
	puppet.address.port = AWAY;
	puppet_word(PACKET_RETIRE, FIRST - 1, puppet.identity);
	puppet_word(PACKET_ECHO, 0, word_of(lab_last(&lab.near, PACKET_CHECK)));
	cr_assert_eq(lab_last(&lab.near, PACKET_FRAMES)->to.port, AWAY);
}

/* Opens a channel in class 3, and returns the puppet that speaks on it. */
static struct puppet
open_urgent(uint64_t identity)
{
	const struct puppet usual = puppet;
	struct puppet urgent;

	puppet.id += 100;
	puppet.traffic_class = 3;
	puppet.identity = identity;
	puppet_connect();
	urgent = puppet;
	puppet = usual;
	return urgent;
}

static const struct sim_datagram *
send_urgently(void)
{
	lab_forget();
	POST(OPEN(.priority = 3), .op = WHARF_OP_SEND, .peer = lab.near.peer);
	lab_run(0);
	return lab_entry(0);
}

Test(moving, quiet_channel_of_another_class_goes_too)
{
	const struct puppet urgent = open_urgent(puppet.identity);
	const struct sim_datagram *packet;

	move_to(AWAY);
	packet = send_urgently();
	cr_assert_eq(le32(header_of(packet)->receiver), urgent.id);
	cr_assert(packet->to.port == AWAY && packet->dscp == 22);
	cr_assert_eq(node_stats(&lab.near).channels_moved, 2);
}

Test(moving, channel_to_another_loop_at_that_address_stays)
{
	open_urgent(puppet.identity + 1);
	move_to(AWAY);
	cr_assert_eq(send_urgently()->to.port, HOME);
}

static void
arrive_at_home(void)
{
	puppet.address.port = HOME;
	puppet.identity++;
	puppet.id++;
	puppet_connect();
}

Test(moving, newcomer_at_the_old_address_displaces_the_peer)
{
	const ticket *send = node_send(&lab.near, SIZE);
	struct puppet moved;

	move_to(AWAY);
	moved = puppet;
	arrive_at_home();
	AWAIT(send, PEER_RESTARTED);
	cr_assert_eq(port_in_use(), HOME);

	puppet = moved;
	SAY(FLOW, WRITE(FIRST, 0, SIZE));
	cr_assert_eq(lab_last(&lab.near, PACKET_RESET)->to.port, AWAY);
	UNTOUCHED(lab.near.memory, SIZE);
}

/* Or else what is sent to the newcomer with that priority would reach the other. */
Test(moving, newcomer_displaces_it_in_every_class)
{
	const struct puppet usual = puppet;
	const struct sim_datagram *packet;

	puppet = open_urgent(puppet.identity);
	move_to(AWAY);
	puppet = usual;
	arrive_at_home();
	packet = send_urgently();
	cr_assert(packet->bytes[0] == PACKET_HELLO && packet->to.port == HOME);
}

Test(moving, late_confirm_from_the_old_address_displaces_nothing)
{
	struct puppet earlier = puppet;
	struct puppet later;

	earlier.identity--;
	earlier.traffic_class = 3;
	later = puppet;
	puppet = earlier;
	cr_assert_eq(puppet_greet(PACKET_HELLO), PACKET_CHALLENGE);
	earlier = puppet;
	puppet = later;
	arrive_at_home();
	move_to(AWAY);
	later = puppet;
	puppet = earlier;
	puppet_greet(PACKET_CONFIRM);
	puppet = later;
	cr_assert_eq(port_in_use(), AWAY);
}
