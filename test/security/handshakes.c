/* Which channel two devices get, if any, and that nobody can talk either of them down. */
#include "inert.h"
#include "outsider.h"

/* Refusals that are not signed are believed after 250 ms, and greetings are 200 ms apart. */
#define DOUBTED_FOR (250 * MILLISECOND)
#define PROMPTLY    (500 * MILLISECOND)

STAGE_SUITE(handshakes);

static void
check_one_channel(enum level level)
{
	for (const struct node *node = &lab.near; node != NULL;
	     node = node == &lab.near ? &lab.far : NULL) {
		COUNTED(node, channels, 1);
		COUNTED(node, channels_opened, 1);
		COUNTED(node, channels_signed, level == SIGNED);
		COUNTED(node, channels_encrypted, level == ENCRYPTED);
		COUNTED(node, channels_failed, 0);
	}
}

static void
check_meeting(struct role near, struct role far)
{
	enum level level = RTE_MAX(near.level, far.level);
	bool has_key = near.keys[0] != '\0';
	const ticket *write;

	near.timeout_us = WHARF_FOREVER;
	stage_open(near, far);
	if (level == PLAIN || (has_key && strcmp(near.keys, far.keys) == 0)) {
		stage_converse();
		check_one_channel(level);
		return;
	}
	write = node_write(&lab.near, 8, lab.far.region);
	lab_run(near.level == PLAIN ? MILLISECOND : PROMPTLY);
	CHECK(!is_pending(write) && write->effect == WHARF_EFFECT_NONE, "it was not told in time");
	stage_check_end(HERE, write, WHARF_STATUS_DENIED,
			has_key ? WHARF_CAUSE_AUTHENTICATION : WHARF_CAUSE_POLICY);
	CHECK(strstr(wharf_completion_describe(write), "same key file") != NULL, "it has no cure");
	CHECK(node_stats(&lab.far).channels_denied > 0, "it was not counted");
	COUNTED(&lab.far, channels_opened, 0);
	COUNTED(&lab.near, channels, 0);
	CHECK(wiretap_find(&lab.near, PACKET_FRAMES) == NULL, "the request left");
}

Test(handshakes, channel_has_the_stronger_policy_or_is_denied_at_once_with_the_cause)
{
	EACH_LEVEL(level) {
		check_meeting(ROLE(PLAIN, NO_KEY), ROLE(level, "A"));
		check_meeting(ROLE(level, "A"), ROLE(PLAIN, NO_KEY));
		EACH_LEVEL(far) {
			check_meeting(ROLE(level, "A"), ROLE(far, "A"));
			check_meeting(ROLE(level, "A"), ROLE(far, "C"));
		}
	}
}

static void
open_at_once(struct role near, struct role far, uint64_t skew)
{
	const ticket *first;
	const ticket *second;

	stage_open(near, far);
	stage_title("far begins %ju ns later", (uintmax_t)skew);
	first = node_write(&lab.near, 100, lab.far.region);
	lab_run(skew);
	second = node_write(&lab.far, 100, lab.near.region);
	WORKS(first);
	WORKS(second);
	SAME(lab.near.memory, lab.story, 100);
	SAME(lab.far.memory, lab.story, 100);
	lab_run(10 * MILLISECOND);
	check_one_channel(RTE_MAX(near.level, far.level));
}

Test(handshakes, simultaneous_opens_make_one_channel_whatever_the_policies_and_key_orders)
{
	static const char *const keys[][2] = {{"A", "A"},   {"AB", "AB"}, {"AB", "BA"},
					      {"BA", "AB"}, {"A", "AB"},  {"AB", "BC"}};

	for (uint64_t skew = 0; skew <= 2 * ROUND_TRIP; skew += ONE_WAY / 2) {
		EACH_LEVEL(near) {
			EACH_LEVEL(far)
				open_at_once(ROLE(near), ROLE(far), skew);
		}
	}
	for (size_t i = 0; i < RTE_DIM(keys); i++) {
		EACH_LEVEL(near)
			open_at_once(ROLE(near, keys[i][0]), ROLE(ENCRYPTED, keys[i][1]), 0);
	}
}

static void
check_refused_for(const struct sim_datagram *greeting, enum level needed)
{
	DROPPED(greeting, channels_denied, PACKET_REFUSE);
	cr_assert_eq(number_at(wiretap.last_muted.bytes + AT_NUMBER, 4), needed);
	cr_assert_eq(reference_is_signed(&wiretap.last_muted, "A"),
		     greeting->bytes[AT_LEVEL] != PLAIN);
}

Test(handshakes, target_refuses_a_weaker_greeting_even_with_a_good_cookie)
{
	EACH_PROTECTED(level) {
		struct sim_datagram *claim;

		outsider_enter(ROLE(level), level);
		wiretap_deliver(outsider_greeting(PACKET_HELLO));
		outsider_heed(PACKET_CHALLENGE, "A");
		for (enum level weaker = PLAIN; weaker < level; weaker++) {
			outsider.self.protection = weaker;
			check_refused_for(outsider_greeting(PACKET_HELLO), level);
			check_refused_for(outsider_greeting(PACKET_CONFIRM), level);
		}
		/* It says that it is protected, and has no signature. */
		outsider.self.protection = PLAIN;
		claim = outsider_greeting(PACKET_CONFIRM);
		claim->bytes[AT_LEVEL] = level;
		claim->length -= 4;
		reference_add_checksum(claim);
		DROPPED(claim, dropped_malformed, NO_ANSWER);

		outsider.self.protection = level;
		wiretap_deliver(outsider_greeting(PACKET_CONFIRM));
		COUNTED(&lab.near, channels_opened, 1);
	}
}

static void
answer_at_other_levels(enum level level)
{
	EACH_LEVEL(other) {
		outsider.self.protection = other;
		if (other == level)
			continue;
		FORGED(outsider_greeting(PACKET_CHALLENGE));
		FORGED(outsider_greeting(PACKET_ACCEPT));
		if (other < level)
			check_refused_for(outsider_greeting(PACKET_CONFIRM), level);
	}
	outsider.self.protection = level;
	INERT(outsider_word(PACKET_REFUSE, REFUSAL_NEEDS_SIGNED, outsider.self.identity, 0));
}

Test(handshakes, initiator_takes_no_answer_at_another_level)
{
	EACH_PROTECTED(level) {
		/* Only the endpoint asks for it, so the device would have taken less. */
		outsider_enter(ROLE(PLAIN), level);
		lab.near.endpoint = OPEN(.policy = level_policy(level));
		node_send(&lab.near, 8);
		lab_run(0);
		outsider_heed(PACKET_HELLO, "A");
		answer_at_other_levels(level);
		wiretap_deliver(outsider_greeting(PACKET_CHALLENGE));
		answer_at_other_levels(level);
		cr_assert_null(wiretap_find(&lab.near, PACKET_FRAMES));
		wiretap_deliver(outsider_greeting(PACKET_ACCEPT));
		cr_assert_eq(wiretap_last(&lab.near, PACKET_FRAMES)->bytes[AT_PROTECTION], level);
	}
}

static void
forge_refusal(enum packet_type type, uint32_t reason)
{
	struct sim_datagram packet;
	uint64_t forged = node_stats(&lab.near).dropped_forged;

	puppet = (struct puppet){.address = lab.far.address,
				 .remote_id = node_circuit(&lab.near)->channel.ids.ours};
	puppet_draft_word(&packet, type, reason, 1);
	reference_add_checksum(&packet);
	wiretap_deliver(&packet);
	COUNTED(&lab.near, dropped_forged, forged + 1);
}

/* The peer's answer is slower than refusals are doubted for. */
static void
forge_while_waiting_for(uint8_t answer, enum packet_type type, uint32_t reason, bool is_doubted)
{
	wiretap_intercept(&lab.far, answer);
	forge_refusal(type, reason);
	lab_run(is_doubted ? DOUBTED_FOR - MILLISECOND : DOUBTED_FOR + MILLISECOND);
	forge_refusal(type, reason);
	lab_run(DOUBTED_FOR / 2);
}

Test(handshakes, forged_refusal_does_not_stop_a_peer_that_answers)
{
	static const struct {
		enum packet_type type;
		uint32_t reason;
		bool is_doubted; /* Rather than ignored. */
	} forgeries[] = {
		{PACKET_INCOMPATIBLE, 0, true},
		{PACKET_REFUSE, REFUSAL_KEY, true},
		{PACKET_REFUSE, REFUSAL_NEEDS_ENCRYPTED, false},
		{PACKET_REFUSE, REFUSAL_LIMIT, false},
		{PACKET_REFUSE, 99, false},
		{PACKET_RETIRE, 0, false},
	};

	EACH_PROTECTED(level) {
		for (size_t i = 0; i < RTE_DIM(forgeries); i++) {
			const ticket *write;

			stage_pair(level);
			stage_title("forgery %zu", i);
			write = node_write(&lab.near, 8, lab.far.region);
			forge_while_waiting_for(PACKET_CHALLENGE, forgeries[i].type,
						forgeries[i].reason, forgeries[i].is_doubted);
			forge_while_waiting_for(PACKET_ACCEPT, forgeries[i].type,
						forgeries[i].reason, forgeries[i].is_doubted);
			wiretap_let_pass();
			WORKS(write);
			forge_refusal(forgeries[i].type, forgeries[i].reason);
			lab_run(2 * DOUBTED_FOR);
			forge_refusal(forgeries[i].type, forgeries[i].reason);
			check_one_channel(level);
		}
	}
}

/* The puppet, with no key, from the outsider's address. */
static void
connect_stranger(uint8_t traffic_class, uint64_t identity)
{
	puppet.protection = PLAIN;
	puppet.traffic_class = traffic_class;
	puppet.identity = identity;
	puppet.id = 0x5000 + traffic_class;
	puppet_connect();
}

static void
check_outsider_works(uint32_t near_id, uint64_t request)
{
	puppet.id = outsider.self.id;
	puppet.remote_id = near_id;
	TELL(FLOW, PROVED_WRITE(request, 0, 8));
	RESULT(request, OK);
}

Test(handshakes, plain_stranger_neither_displaces_nor_diverts_a_protected_channel)
{
	EACH_PROTECTED(level) {
		struct sim_datagram confirm;
		struct wharf_address home;

		outsider_enter(ROLE(PLAIN), level);
		outsider_connect();
		home = puppet.address;
		puppet.protection = PLAIN;
		puppet.id++;
		puppet.remote_id = 0;
		cr_assert_eq(puppet_greet(PACKET_HELLO), PACKET_CHALLENGE);
		puppet_draft_greeting(&confirm, PACKET_CONFIRM);
		reference_add_checksum(&confirm);
		check_refused_for(&confirm, SIGNED);

		/* It takes the peer's identity, in another class, and moves. */
		connect_stranger(1, outsider.self.identity);
		puppet.address = elsewhere();
		SAY(PING);
		puppet_word(PACKET_ECHO, 0, word_of(lab_last(&lab.near, PACKET_CHECK)));
		COUNTED(&lab.near, channels_moved, 1);
		puppet_end(PACKET_CLOSE);
		puppet.address = home;
		check_outsider_works(outsider.near.id, FIRST);
		cr_assert_eq(wiretap_last(&lab.near, PACKET_FRAMES)->to.port, home.port);

		/* The peer moves, and the stranger comes as a newcomer at its old address. */
		puppet.address = elsewhere();
		TELL(PADDED_PING);
		wiretap_deliver(outsider_word(PACKET_ECHO, 0,
					      word_of(wiretap_last(&lab.near, PACKET_CHECK)), 0));
		COUNTED(&lab.near, channels_moved, 2);
		puppet.address = home;
		connect_stranger(2, 0xbad);
		COUNTED(&lab.near, channels, 2);
		puppet_end(PACKET_CLOSE);
		puppet.address = elsewhere();
		check_outsider_works(outsider.near.id, FIRST + 1);
	}
}
