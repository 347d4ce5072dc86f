/* Authentic packets that come again, or come back, or were meant for someone else. */
#include "base/address.h"
#include "inert.h"
#include "outsider.h"

#define IDLE_US (2 * SECOND_US)

STAGE_SUITE(replays);

/* Ends the capture, so that what follows is not added to it. */
static const struct captured *
take_recording(void)
{
	const struct captured *first = wiretap.first;

	CHECK(first != NULL, "nothing was sent");
	wiretap_forget();
	return first;
}

static void
replay_on_its_channel(const struct sim_datagram *packet, bool from_its_source)
{
	uint8_t type = packet->bytes[0];
	uint8_t answer =
		type == PACKET_CONFIRM && from_its_source ? PACKET_ACCEPT : PACKET_CHALLENGE;

	/* These two may be honest repeats, so they are answered. */
	if (type == PACKET_HELLO || type == PACKET_CONFIRM)
		CHECK(INERT(packet).answer == answer, "type %#x drew the wrong answer", type);
	else
		DROPPED(packet, dropped_duplicate, NO_ANSWER);
}

Test(replays, copies_do_nothing_from_any_source_even_after_a_rest)
{
	EACH_PROTECTED(level) {
		const struct captured *recording;

		stage_pair(level);
		stage_converse();
		recording = take_recording();
		for (int round = 0; round < 2; round++) {
			for (const struct captured *at = recording; at != NULL; at = at->next) {
				struct sim_datagram copy = at->packet;

				replay_on_its_channel(&copy, true);
				copy.from = elsewhere();
				copy.marked = true;
				replay_on_its_channel(&copy, false);
			}
			lab_run(2 * SECOND);
		}
		stage_converse();
		COUNTED(&lab.near, channels_opened, 1);
	}
}

Test(replays, copy_of_a_packet_that_was_not_held_does_nothing)
{
	EACH_PROTECTED(level) {
		const struct sim_datagram *packet;

		outsider_enter_connected(level);
		/* There is no room for a request that is so far ahead. */
		packet = outsider_frames(FRAMES(PING, FLOW, NOP(FIRST + 5000)));
		wiretap_deliver(packet);
		COUNTED(&lab.near, dropped_no_room, 1);
		lab_run(MILLISECOND);
		DROPPED(packet, dropped_duplicate, NO_ANSWER);

		packet = outsider_frames(FRAMES(PING, ACK(FIRST + 1000, 1)));
		wiretap_deliver(packet);
		COUNTED(&lab.near, dropped_malformed, 1);
		lab_run(MILLISECOND);
		DROPPED(packet, dropped_duplicate, NO_ANSWER);

		TELL(FLOW, PROVED_WRITE(FIRST, 0, 8));
		RESULT(FIRST, OK);
	}
}

static void
replay_after_its_channel(const struct captured *recording)
{
	for (const struct captured *at = recording; at != NULL; at = at->next) {
		uint8_t type = at->packet.bytes[0];
		struct reaction reaction = INERT(&at->packet);

		if (type == PACKET_HELLO || type == PACKET_CONFIRM)
			CHECK(reaction.answer == PACKET_CHALLENGE, "it was not challenged");
		else
			CHECK(reaction.dropped == 1, "type %#x was not counted", type);
	}
}

/* Each is given the ids of the channel that there is now, and its next number. */
static void
replay_relabelled(const struct captured *recording)
{
	for (const struct captured *at = recording; at != NULL; at = at->next) {
		struct sim_datagram copy = at->packet;
		const struct channel *channel =
			&node_circuit(wf_address_equal(&copy.to, &lab.near.address) ? &lab.near :
										      &lab.far)
				 ->channel;

		if (copy.bytes[0] != PACKET_FRAMES)
			continue;
		number_put(copy.bytes + AT_RECEIVER, 4, channel->ids.ours);
		number_put(copy.bytes + AT_SENDER, 4, channel->ids.theirs);
		FORGED(&copy);
	}
}

Test(replays, whole_conversation_does_nothing_once_it_has_retired_or_a_side_has_restarted)
{
	EACH_PROTECTED(level) {
		const struct role role = ROLE(level, .idle_us = IDLE_US);
		const struct captured *recording;

		stage_open(role, role);
		stage_converse();
		/* Well within the life of the cookie. */
		lab_run(3 * SECOND);
		COUNTED(&lab.far, channels, 0);
		recording = take_recording();
		for (int round = 0; round < 2; round++) {
			replay_after_its_channel(recording);
			stage_converse();
			replay_after_its_channel(recording);
			replay_relabelled(recording);

			stage_kill(&lab.far);
			stage_start(&lab.far, role);
			FAILS(node_send(&lab.near, 8), PEER_RESTARTED, NONE);
		}
	}
}

Test(replays, confirm_that_was_held_back_does_not_displace_a_later_channel)
{
	EACH_PROTECTED(level) {
		const struct sim_datagram *confirm;

		outsider_enter(ROLE(level), level);
		wiretap_deliver(outsider_greeting(PACKET_HELLO));
		outsider_heed(PACKET_CHALLENGE, "A");
		confirm = outsider_greeting(PACKET_CONFIRM);
		outsider_renew();
		outsider_connect();
		cr_assert_eq(INERT(confirm).answer, PACKET_CHALLENGE);
	}
}

Test(replays, answer_to_another_nonce_opens_nothing)
{
	EACH_PROTECTED(level) {
		outsider_enter(ROLE(level), level);
		node_send(&lab.near, 8);
		lab_run(0);
		outsider_heed(PACKET_HELLO, "A");
		for (size_t i = 0; i < sizeof(outsider.self.echo); i++) {
			outsider.self.echo[i] ^= 1;
			FORGED(outsider_greeting(PACKET_CHALLENGE));
			FORGED(outsider_greeting(PACKET_ACCEPT));
			outsider.self.echo[i] ^= 1;
		}
		outsider_accept();
		TOLD(MESSAGE(FIRST, 8));
	}
}

Test(replays, copies_and_forgeries_do_not_keep_a_dead_peer_alive)
{
	EACH_PROTECTED(level) {
		struct sim_datagram forged;
		const struct sim_datagram *copy;
		const ticket *write;
		uint64_t start;

		stage_pair(level);
		stage_converse();
		copy = wiretap_last(&lab.far, PACKET_FRAMES);
		forged = *copy;
		forged.bytes[AT_NUMBER]++;
		stage_kill(&lab.far);
		write = node_send(&lab.near, 8);
		for (start = lab_now(); is_pending(write); lab_run(PEER_TIMEOUT / 100)) {
			CHECK(lab_now() - start < PEER_TIMEOUT + PEER_TIMEOUT / 50, "it is late");
			DROPPED(copy, dropped_duplicate, NO_ANSWER);
			FORGED(&forged);
		}
		cr_assert_geq(lab_now() - start, PEER_TIMEOUT);
		FAILS(write, TIMEOUT, NONE);
	}
}

/* Has a loop that lacks the channel answer the packet, and passes that on as the peer's. */
static struct sim_datagram
borrow_reset(const struct sim_datagram *packet, const struct node *lender)
{
	struct sim_datagram copy = *packet;

	copy.from = packet->to;
	copy.to = lender->address;
	DROPPED(&copy, dropped_stray, PACKET_RESET);
	copy = wiretap.last_muted;
	CHECK(reference_is_signed(&copy, "A"), "it is not signed");
	copy.from = packet->to;
	copy.to = packet->from;
	return copy;
}

Test(replays, reflected_packet_does_nothing_and_nor_does_a_borrowed_reset)
{
	EACH_PROTECTED(level) {
		stage_pair(level);
		stage_start(&lab.third, ROLE(level));
		stage_converse();
		EACH_CAPTURED(at) {
			const struct sim_datagram *packet = &at->packet;
			struct sim_datagram copy = *packet;

			if (packet->bytes[0] != PACKET_FRAMES)
				continue;
			wiretap_reflect(&copy);
			memcpy(copy.bytes + AT_RECEIVER, packet->bytes + AT_SENDER, 4);
			memcpy(copy.bytes + AT_SENDER, packet->bytes + AT_RECEIVER, 4);
			FORGED(&copy);
			if (packet->length < 76)
				continue;
			copy = borrow_reset(packet, &lab.third);
			FORGED(&copy);
			copy = borrow_reset(packet,
					    wf_address_equal(&packet->from, &lab.near.address) ?
						    &lab.near :
						    &lab.far);
			FORGED(&copy);
		}
		stage_converse();
		COUNTED(&lab.near, channels_opened, 1);
	}
}

/* As two containers have, each behind its host's NAT. */
Test(replays, own_reset_does_nothing_though_the_peer_has_the_same_site)
{
	EACH_PROTECTED(level) {
		struct sim_datagram reset;

		outsider_enter_connected(level);
		outsider.self.site = outsider.near.site;
		outsider_renew();
		outsider_connect();
		node_send(&lab.near, 100);
		lab_run(0);
		reset = borrow_reset(wiretap_last(&lab.near, PACKET_FRAMES), &lab.near);
		FORGED(&reset);
	}
}

static bool
mirror(struct sim_datagram *packet, void *context __rte_unused)
{
	wiretap_reflect(packet);
	return true;
}

Test(replays, mirror_is_no_peer_and_a_loop_may_be_its_own)
{
	EACH_PROTECTED(level) {
		stage_pair(level);
		wiretap.meddler = mirror;
		FAILS(node_write(&lab.near, 8, lab.near.region), TIMEOUT, NONE);
		COUNTED(&lab.near, dropped_forged, node_stats(&lab.near).packets_sent);
		COUNTED(&lab.near, channels_opened, 0);
		UNTOUCHED(lab.near.memory, REGION_BYTES);

		wiretap.meddler = NULL;
		lab.near.peer = node_peer(&lab.near, lab.near.address);
		lab_deliver(&lab.near, &lab.near);
		WORKS(node_write(&lab.near, REGION_BYTES, lab.near.region));
		SAME(lab.near.memory, lab.story, REGION_BYTES);
		cr_assert_eq(node_circuit(&lab.near)->channel.protection, level);
	}
}

/* Its greetings come back from its own address, so that it answers them. */
static bool
mirror_as_itself(struct sim_datagram *packet, void *context __rte_unused)
{
	packet->to = packet->from;
	return true;
}

Test(replays, own_answer_does_not_pass_for_the_peers)
{
	EACH_PROTECTED(level) {
		stage_pair(level);
		wiretap.meddler = mirror_as_itself;
		FAILS(node_write(&lab.near, 8, lab.near.region), TIMEOUT, NONE);
		cr_assert_not_null(wiretap_find(&lab.near, PACKET_CHALLENGE));
		cr_assert_null(wiretap_find(&lab.near, PACKET_CONFIRM));
		COUNTED(&lab.near, dropped_forged, node_stats(&lab.near).packets_sent / 2);
	}
}
