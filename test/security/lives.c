/* What happens to any channel, on one whose words are signed. */
#include "audit.h"
#include "base/address.h"

static struct wharf_address outside;

STAGE_SUITE(lives);

static void
check_nothing_forged(void)
{
	COUNTED(&lab.near, dropped_forged, 0);
	COUNTED(&lab.far, dropped_forged, 0);
}

Test(lives, channel_rests_and_retires_and_the_next_is_as_strong)
{
	EACH_PROTECTED(level) {
		const struct shield *shield;

		stage_open(ROLE(level, .idle_us = 3 * SECOND_US), ROLE(PLAIN));
		stage_converse();
		lab_run(2 * SECOND);
		shield = node_circuit(&lab.near)->channel.shield;
		cr_assert(shield->keys[DIRECTION_IN].context == NULL &&
			  shield->keys[DIRECTION_OUT].context == NULL);
		stage_converse();
		COUNTED(&lab.near, channels_opened, 1);

		/* What is posted while it asks goes on the next channel, with new proofs. */
		lab_run(3 * SECOND - 10 * MILLISECOND);
		wiretap_intercept(&lab.far, PACKET_RESET);
		wiretap_let_pass();
		stage_converse();
		COUNTED(&lab.near, channels_retired, 1);
		COUNTED(&lab.far, channels_retired, 1);
		COUNTED(&lab.near, channels_failed, 0);
		check_nothing_forged();
		cr_assert_eq(audit_capture(), 4);
	}
}

/* lab.far is behind it, and seems to be at `outside`. */
static bool
translate(struct sim_datagram *packet, void *context __rte_unused)
{
	if (wf_address_equal(&packet->from, &lab.far.address)) {
		packet->from = outside;
		return true;
	}
	if (!wf_address_equal(&packet->to, &outside))
		return false;
	packet->to = lab.far.address;
	return true;
}

static void
open_behind_nat(enum level level)
{
	stage_pair(level);
	outside = elsewhere();
	wiretap.meddler = translate;
	lab.near.peer = node_peer(&lab.near, outside);
}

Test(lives, channel_follows_a_peer_behind_nat)
{
	EACH_PROTECTED(level) {
		open_behind_nat(level);
		lab_deliver(&lab.far, &lab.near);
		for (unsigned int moves = 1; moves <= 3; moves++) {
			outside.port++;
			lab_deliver(&lab.far, &lab.near);
			stage_converse();
			COUNTED(&lab.near, channels_moved, moves);
		}
		check_nothing_forged();
		cr_assert_eq(audit_capture(), 2);
	}
}

static void
restart_under(const struct node *survivor, struct node *dying, enum level level)
{
	const ticket *send;

	stage_converse();
	stage_kill(dying);
	stage_start(dying, ROLE(level));
	/* Too small to draw a RESET, so it takes a probe. */
	send = node_send(survivor, 0);
	lab_run(MILLISECOND);
	CHECK(!is_pending(send), "it was not told at once");
	FAILS(send, PEER_RESTARTED, NONE);
}

Test(lives, restart_is_seen_at_once_by_either_side_and_a_close_is_told)
{
	EACH_PROTECTED(level) {
		stage_pair(level);
		restart_under(&lab.near, &lab.far, level);
		restart_under(&lab.far, &lab.near, level);
		open_behind_nat(level);
		restart_under(&lab.near, &lab.far, level);

		stage_converse();
		OK(wharf_peer_watch(lab.near.loop, lab.near.peer));
		node_close(&lab.far);
		lab_run(ROUND_TRIP);
		EVENT(PEER_LOST, PEER_CLOSED);
		COUNTED(&lab.near, channels, 0);
		COUNTED(&lab.near, dropped_forged, 0);
	}
}

static bool
drop_large(struct sim_datagram *packet, void *context __rte_unused)
{
	return packet->length <= 1000;
}

Test(lives, path_that_drops_large_packets_ends_the_channel_on_both_sides)
{
	EACH_PROTECTED(level) {
		stage_pair(level);
		wiretap.meddler = drop_large;
		FAILS(node_write(&lab.near, REGION_BYTES, lab.far.region), TIMEOUT, MTU);
		lab_run(ROUND_TRIP);
		COUNTED(&lab.far, channels, 0);
		check_nothing_forged();
	}
}

/* It takes what lab.near sends to its own outside address back to it, from the router's. */
static bool
hairpin(struct sim_datagram *packet, void *context __rte_unused)
{
	bool answers = packet->to.port == elsewhere().port + 1;

	packet->from = elsewhere();
	packet->from.port += !answers;
	packet->to = lab.near.address;
	return true;
}

Test(lives, loop_reaches_itself_by_way_of_a_nat)
{
	stage_pair(ENCRYPTED);
	lab.near.loop->address = elsewhere();
	lab.near.peer = node_peer(&lab.near, elsewhere());
	wiretap.meddler = hairpin;
	WORKS(node_write(&lab.near, 8, lab.near.region));
	SAME(lab.near.memory, lab.story, 8);
}
