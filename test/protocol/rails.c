/* Opening and closing rails, and where there must be none. */
#include <stdio.h>

#include "core/circuit/circuit.h"
#include "network.h"
#include "porter.h"

#define SIZE 2048

TestSuite(rails, .init = porter_set_up, .fini = porter_tear_down);

static void
check_rails(const char *where, uint64_t open, uint64_t ever)
{
	const struct wharf_loop_stats stats = node_stats(&lab.near);

	cr_assert(stats.rails == open && stats.rails_opened == ever, "%s: %lu are open, of %lu",
		  where, stats.rails, stats.rails_opened);
}

#define RAILS(open, ever) check_rails(HERE, open, ever)

/* The puppet reads so much that the loop would like a rail, and is done with it. */
static void
read_much(uint64_t number)
{
	lab_forget();
	SAY(FLOW, ACCESS(WIRE_OP_READ, number, 0, SIZE, 0));
	puppet_acknowledge();
	SAY(FLOW, RELEASE(SUBJECT_MEMORY, number));
}

Test(rails, offer_counts_only_if_it_is_the_highest_yet)
{
	const struct frame first = porter_offer(PURPOSE_LOANS);
	struct frame second;

	SAY(FLOW, first);
	cr_assert(porter.lent[PURPOSE_LOANS].is_joined);
	lab_run(2 * MILLISECOND);
	SAY(FLOW, first);
	RAILS(1, 1);
	second = porter_offer(PURPOSE_LOANS);
	SAY(FLOW, second);
	cr_assert(porter.lent[PURPOSE_LOANS].is_joined);
	lab_run(2 * MILLISECOND);
	SAY(FLOW, first, RAIL(RAIL_CLOSED, 1, PURPOSE_LOANS), RAIL(RAIL_CLOSED, 2, PURPOSE_LEASES));
	RAILS(1, 2);
	SAY(FLOW, RAIL(RAIL_CLOSED, 2, PURPOSE_LOANS), second);
	RAILS(0, 2);
}

Test(rails, offer_that_its_closing_has_overtaken_is_ignored)
{
	SAY(FLOW, RAIL(RAIL_CLOSED, 1, PURPOSE_LEASES), porter_offer(PURPOSE_LEASES));
	RAILS(0, 0);
	porter_lend(PURPOSE_LEASES);
}

Test(rails, card_that_the_device_refuses_is_useless)
{
	SAY(FLOW, RAIL(RAIL_OFFER, 1, PURPOSE_LEASES));
	HEARD(RAIL(RAIL_USELESS, 1, PURPOSE_LEASES));
	read_much(FIRST);
	SAY(FLOW, RAIL(RAIL_JOIN, 1, PURPOSE_LOANS));
	HEARD(RAIL(RAIL_CLOSED, 1, PURPOSE_LOANS));
	RAILS(0, 2);
}

Test(rails, unknown_step_or_purpose_is_malformed)
{
	SAY(FLOW, RAIL(RAIL_STEPS, 1, PURPOSE_LOANS));
	SAY(FLOW, RAIL(RAIL_QUIT, 1, PURPOSES));
	cr_assert_eq(node_stats(&lab.near).dropped_malformed, 2);
	cr_assert_eq(frames_heard(FRAME_RAIL), 0);
}

Test(rails, nothing_is_lent_until_that_very_rail_is_joined)
{
	struct frame join;

	/* With no offer to answer. */
	SAY(FLOW, RAIL(RAIL_JOIN, 0, PURPOSE_LOANS), RAIL(RAIL_JOIN, 1, PURPOSE_LOANS));
	read_much(FIRST);
	join = porter_join(PURPOSE_LOANS);
	join.fields[0].value++;
	SAY(FLOW, join);
	read_much(FIRST + 1);
	cr_assert(porter.loans == 0 && frames_heard(FRAME_DATA) > 0);
	SAY(FLOW, porter_join(PURPOSE_LOANS), porter_join(PURPOSE_LOANS));
	read_much(FIRST + 2);
	cr_assert(porter.loans == 1 && frames_heard(FRAME_DATA) == 0);
	RAILS(1, 1);
}

Test(rails, every_quit_is_answered_and_only_the_current_one_closes)
{
	read_much(FIRST);
	SAY(FLOW, RAIL(RAIL_QUIT, 0, PURPOSE_LOANS), RAIL(RAIL_QUIT, 1, PURPOSE_LEASES));
	HEARD(RAIL(RAIL_CLOSED, 0, PURPOSE_LOANS), RAIL(RAIL_CLOSED, 1, PURPOSE_LEASES));
	RAILS(1, 1);
	for (int copy = 0; copy < 2; copy++) {
		lab_forget();
		SAY(FLOW, RAIL(RAIL_QUIT, 1, PURPOSE_LOANS));
		HEARD(RAIL(RAIL_CLOSED, 1, PURPOSE_LOANS));
		RAILS(0, 1);
	}
}

Test(rails, pause_doubles_after_each_that_is_useless)
{
	uint64_t number = FIRST;

	for (uint32_t serial = 1; serial <= 6; serial++) {
		const uint64_t pause = MILLISECOND << serial;

		read_much(number++);
		RAILS(1, serial);
		SAY(FLOW, RAIL(RAIL_USELESS, serial, PURPOSE_LOANS));
		puppet_acknowledge();
		lab_run(pause / 2);
		read_much(number++);
		RAILS(0, serial);
		lab_run(pause / 2);
	}
}

Test(rails, flood_of_offers_opens_one_a_millisecond)
{
	const uint64_t began = lab_now();

	for (int i = 0; i < 500; i++) {
		lab_forget();
		SAY(FLOW, porter_offer(PURPOSE_LEASES));
		puppet_acknowledge();
	}
	cr_assert_leq(node_stats(&lab.near).rails, 1);
	cr_assert_leq(node_stats(&lab.near).rails_opened, 1 + (lab_now() - began) / MILLISECOND);
}

Test(rails, end_with_their_channel)
{
	porter_lend(PURPOSE_LOANS);
	porter_lend(PURPOSE_LEASES);
	read_much(FIRST);
	RAILS(3, 3);
	puppet_end(PACKET_CLOSE);
	RAILS(0, 3);
	cr_assert_eq(node_stats(&lab.near).state_bytes, 0);
}

Test(few_rails, only_one_that_is_idle_gives_up_its_place, .fini = porter_tear_down)
{
	porter_set_up_with("offload=1K,rails=1");
	porter_lend(PURPOSE_LOANS);
	SAY(FLOW, porter_offer(PURPOSE_LEASES));
	HEARD(RAIL(RAIL_USELESS, 1, PURPOSE_LEASES));
	puppet_acknowledge();
	lab_run(SECOND);
	SAY(FLOW, porter_offer(PURPOSE_LEASES));
	HEARD(RAIL(RAIL_QUIT, 1, PURPOSE_LOANS));
	cr_assert(porter.lent[PURPOSE_LEASES].is_joined);
	RAILS(1, 2);
}

Test(no_mover, refuses_rails_and_loans_and_ignores_the_rest, .fini = porter_tear_down)
{
	const ticket *write;

	porter_set_up_with("mtu=1500");
	SAY(FLOW, porter_offer(PURPOSE_LOANS), porter_offer(PURPOSE_LEASES));
	HEARD(RAIL(RAIL_USELESS, 1, PURPOSE_LOANS), RAIL(RAIL_USELESS, 1, PURPOSE_LEASES));
	SAY(FLOW, ACCESS(WIRE_OP_WRITE, FIRST, 0, SIZE, 0),
	    LOAN(SUBJECT_WRITE, FIRST, 0, SIZE, LENT(PURPOSE_LOANS, 0)));
	HEARD(REPAY(SUBJECT_WRITE | REPAY_DECLINED, FIRST, 0));
	SAY(FLOW, RAIL(RAIL_JOIN, 1, PURPOSE_LOANS), RAIL(RAIL_QUIT, 1, PURPOSE_LOANS),
	    LEASE(ALL_RIGHTS, 0, 1, RANGE(0, SIZE), LENT(PURPOSE_LEASES, 0)));
	write = node_write(&lab.near, SIZE, lab.near.region);
	SAY(FLOW, REPAY(SUBJECT_WRITE, FIRST, SIZE));
	cr_assert(is_pending(write) && frames_heard(FRAME_MORE) > 0);
	cr_assert_eq(node_stats(&lab.near).dropped_malformed, 0);
}

/* As lab.far, which has the key. */
static void
say_signed(const struct frame *frames)
{
	struct channel *channel = &wf_circuit_find(lab.far.loop, &lab.near.address, 0)->channel;
	struct sim_datagram packet;

	puppet = (struct puppet){.address = lab.far.address,
				 .id = channel->ids.ours,
				 .remote_id = channel->ids.theirs,
				 .next_packet = (uint32_t)channel->next_packet};
	puppet_draft(&packet, frames);
	packet.length = wf_shield_seal(channel->shield, channel->next_packet++, packet.bytes,
				       packet.length);
	wf_sim_inject(lab.network, &packet);
	lab_run(MOVE_TIME);
}

/* Both devices would take a plain channel, and so both have their movers. */
static void
open_signed_pair(void)
{
	char spec[128];

	lab_open_empty();
	snprintf(spec, sizeof(spec), "sim,net=lab,offload=1K,key=%s,policy=plain",
		 network_key_file());
	node_start(&lab.near, spec, (struct wharf_loop_options){.listen = ":7400"});
	node_start(&lab.far, spec, (struct wharf_loop_options){.listen = ":7400"});
	OK(wharf_peer_insert_address(lab.near.loop, &lab.far.address, NULL, &lab.near.peer));
	OK(wharf_peer_insert_address(lab.far.loop, &lab.near.address, NULL, &lab.far.peer));
	OK(wharf_peer_set_policy(lab.far.loop, lab.far.peer, WHARF_POLICY_SIGNED));
}

Test(signed_rails, no_key_is_given_or_used, .init = open_signed_pair, .fini = lab_close)
{
	uint8_t *buffer = blank(SIZE);
	const ticket *read;

	porter_share(lab.near.memory, REGION_BYTES, ALL_RIGHTS, WHARF_REGION_DIRECT);
	AWAIT(node_write(&lab.far, SIZE, lab.near.region), OK);
	AWAIT(node_read(&lab.far, blank(SIZE), SIZE, lab.near.region), OK);
	lab_run(MILLISECOND);
	lab.far.stopped = true;
	OK(wf_sim_cut(lab.network, &lab.near.address, &lab.far.address));
	porter_open(lab.far.device);
	read = node_read(&lab.near, buffer, SIZE, lab.far.region);
	lab_run(0);

	say_signed(FRAMES(FLOW, porter_offer(PURPOSE_LOANS), porter_offer(PURPOSE_LEASES),
			  LOAN(SUBJECT_MEMORY, FIRST, 0, SIZE, LENT(PURPOSE_LOANS, 0))));
	HEARD(RAIL(RAIL_USELESS, 1, PURPOSE_LOANS), RAIL(RAIL_USELESS, 1, PURPOSE_LEASES),
	      REPAY(SUBJECT_MEMORY | REPAY_DECLINED, FIRST, 0));
	cr_assert(is_pending(read));
	UNTOUCHED(buffer, SIZE);
	RAILS(0, 0);
	cr_assert_eq(node_stats(&lab.far).rails_opened, 0);
	porter_close();
}
