/* A device that serves strangers too, and what they cannot take from those that have its key. */
#include "stage.h"

STAGE_SUITE(strangers);

static void
open_with_a_stranger(enum level far)
{
	stage_open(ROLE(PLAIN), ROLE(far));
	puppet = (struct puppet){.identity = 0x1d,
				 .id = 1,
				 .version_least = 1,
				 .version_most = 1,
				 .parameters = {USUAL_LIMITS}};
	puppet.address = elsewhere();
}

/* Each channel that ends voids some cookies, and lab.far's is on its way for a long time. */
Test(strangers, churn_of_channels_delays_no_other_hosts_handshake)
{
	EACH_LEVEL(level) {
		const ticket *write;

		open_with_a_stranger(level);
		/* With one seed in 32, two hosts share a bucket. */
		lab.near.loop->gate.seed = 1;
		wiretap_hold(&lab.far, PACKET_CONFIRM);
		write = node_write(&lab.far, 8, lab.near.region);
		wiretap_intercept(&lab.far, PACKET_CONFIRM);
		lab.far.stopped = true;
		/* One that has the key is safe even from its own host's address. */
		if (level != PLAIN)
			puppet.address = lab.far.address;
		for (puppet.address.port = 1; puppet.address.port < 3000; puppet.address.port++) {
			puppet.id++;
			puppet_connect();
			puppet_end(PACKET_CLOSE);
		}
		wiretap_let_pass();
		wiretap_deliver(wiretap_last(&lab.far, PACKET_CONFIRM));
		COUNTED(&lab.near, channels, 1);
		lab.far.stopped = false;
		WORKS(write);
	}
}

Test(strangers, leave_half_of_everything)
{
	struct ledger *ledger;
	const ticket *reads[100];

	open_with_a_stranger(ENCRYPTED);
	ledger = &lab.near.loop->ledger;
	ledger->size[RESOURCE_CHANNELS] = 16;
	ledger->size[RESOURCE_STATE] = 256 * KIB;
	for (puppet.address.ip[15] = 10; puppet.address.ip[15] < 40; puppet.address.ip[15]++) {
		puppet.remote_id = 0;
		puppet.next_packet = FIRST;
		puppet_greet(PACKET_HELLO);
		if (puppet_greet(PACKET_CONFIRM) != PACKET_ACCEPT)
			continue;
		for (uint64_t number = FIRST; number < FIRST + 300; number++)
			SAY(FLOW, ACCESS(WIRE_OP_READ, number, 0, 8, 0));
	}
	COUNTED(&lab.near, channels, 8);
	cr_assert_lt(node_stats(&lab.near).state_bytes, 128 * KIB + 8 * 4 * KIB);
	for (size_t i = 0; i < RTE_DIM(reads); i++)
		reads[i] = node_read(&lab.far, blank(8), 8, lab.near.region);
	for (size_t i = 0; i < RTE_DIM(reads); i++)
		WORKS(reads[i]);
}

Test(strangers, get_nothing_that_is_for_a_peer_with_a_policy)
{
	const struct wharf_remote secret = {.key = 1, .token = UINT64_C(0x70ce270ce270ce27)};

	for (int is_open = 0; is_open < 2; is_open++) {
		stage_open(ROLE(PLAIN), ROLE(PLAIN, NO_KEY));
		if (is_open)
			stage_converse();
		OK(wharf_peer_set_policy(lab.near.loop, lab.near.peer, WHARF_POLICY_SIGNED));
		for (int i = 0; i < 2; i++)
			stage_check_end(HERE, node_write(&lab.near, 8, secret), WHARF_STATUS_DENIED,
					is_open ? WHARF_CAUSE_POLICY : WHARF_CAUSE_AUTHENTICATION);
		cr_assert_not(wiretap_shows(&secret.token, sizeof(secret.token)));
		OK(wharf_peer_set_policy(lab.near.loop, lab.near.peer, WHARF_POLICY_PLAIN));
		stage_converse();
	}
	REFUSED(wharf_peer_set_policy(lab.far.loop, lab.far.peer, WHARF_POLICY_SIGNED), ENOKEY,
		"key");
	REFUSED(wharf_peer_set_policy(lab.near.loop, lab.near.peer, 5), EINVAL, "policy");
	REFUSED(wharf_peer_set_policy(lab.near.loop, lab.near.peer + 1, 0), ENOENT, "peer");

	stage_pair(PLAIN);
	OK(wharf_peer_set_policy(lab.near.loop, lab.near.peer, WHARF_POLICY_ENCRYPTED));
	stage_converse();
	COUNTED(&lab.far, channels_encrypted, 1);
}
