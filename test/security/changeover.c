/* Keys that change while there is traffic. */
#include "audit.h"

#define IDLE_US (10 * MILLISECOND_US)

STAGE_SUITE(changeover);

static void
reload(const struct node *node, const char *keys, uint32_t flags)
{
	OK(wharf_device_reload_keys(node->device, keys_file(keys), flags));
}

/* Both sides have a write under way, and have had for `delay`. */
static void
reload_under_traffic(const struct node *node, const char *keys, uint64_t delay)
{
	const ticket *there = node_write(&lab.near, REGION_BYTES, lab.far.region);
	const ticket *back;

	lab_run(delay);
	back = node_write(&lab.far, REGION_BYTES, lab.near.region);
	reload(node, keys, 0);
	WORKS(there);
	WORKS(back);
	SAME(lab.near.memory, lab.story, REGION_BYTES);
	SAME(lab.far.memory, lab.story, REGION_BYTES);
	memset(lab.near.memory, BLANK, REGION_BYTES);
	memset(lab.far.memory, BLANK, REGION_BYTES);
}

static void
retire(void)
{
	lab_run(3 * IDLE_US * MICROSECOND);
	COUNTED(&lab.near, channels, 0);
	COUNTED(&lab.far, channels, 0);
}

/* If `reopens`, each step meets a handshake. Otherwise one channel outlives its key. */
static void
change_over(enum level level, unsigned int order, uint64_t delay, bool reopens)
{
	const struct role role = ROLE(level, .idle_us = IDLE_US);

	stage_open(role, role);
	stage_title("order %u, after %ju ns, reopens %d", order, (uintmax_t)delay, reopens);
	for (unsigned int step = 0; step < 4; step++) {
		bool is_near = (order >> step / 2 ^ step) & 1;

		reload_under_traffic(is_near ? &lab.near : &lab.far, step < 2 ? "AB" : "B", delay);
		if (reopens)
			retire();
	}
	retire();
	COUNTED(&lab.near, channels_failed, 0);
	COUNTED(&lab.far, channels_failed, 0);
	lab_deliver(&lab.near, &lab.far);
	cr_assert(reference_is_signed(wiretap_last(&lab.far, PACKET_ACCEPT), "B"));
}

Test(changeover, fails_no_request_in_any_order_or_at_any_moment)
{
	for (unsigned int order = 0; order < 4; order++) {
		EACH_PROTECTED(level)
			change_over(level, order, ONE_WAY, false);
		for (uint64_t delay = ONE_WAY / 2; delay < 3 * ROUND_TRIP; delay += ONE_WAY)
			change_over(ENCRYPTED, order, delay, true);
	}
}

/* The channel is opened under A, which `ahead` then drops. */
static void
drop_key_while_accept_is_lost(enum level level, const struct node *ahead, const struct node *behind)
{
	const ticket *write;

	stage_pair(level);
	reload(ahead, "AB", 0);
	write = node_write(&lab.near, 8, lab.far.region);
	wiretap_intercept(&lab.far, PACKET_ACCEPT);
	reload(behind, "AB", 0);
	reload(ahead, "B", 0);
	wiretap_let_pass();
	WORKS(write);
	stage_converse();
}

Test(changeover, handshake_starts_again_if_its_key_goes_while_the_accept_is_lost)
{
	EACH_PROTECTED(level) {
		drop_key_while_accept_is_lost(level, &lab.far, &lab.near);
		drop_key_while_accept_is_lost(level, &lab.near, &lab.far);
	}
}

Test(changeover, revoking_ends_only_the_channels_of_a_key_that_has_gone)
{
	EACH_PROTECTED(level) {
		const ticket *write;

		stage_open(ROLE(PLAIN, "AB"), ROLE(level, "A"));
		stage_start(&lab.third, ROLE(level, "B"));
		lab_deliver(&lab.far, &lab.near);
		lab_deliver(&lab.third, &lab.near);
		lab.near.peer = node_peer(&lab.near, lab.near.address);
		lab_deliver(&lab.near, &lab.near);
		reload(&lab.near, "BA", WHARF_KEYS_REVOKE);
		reload(&lab.near, "B", 0);
		COUNTED(&lab.near, channels, 3);

		lab.near.peer = node_peer(&lab.near, lab.far.address);
		write = node_write(&lab.near, 8, lab.far.region);
		reload(&lab.near, "B", WHARF_KEYS_REVOKE);
		FAILS(write, DENIED, AUTHENTICATION);
		COUNTED(&lab.near, channels, 2);
		/* It cannot verify the RESET, so it learns why only when it opens another. */
		FAILS(node_write(&lab.far, 8, lab.near.region), TIMEOUT, NONE);
		FAILS(node_write(&lab.far, 8, lab.near.region), DENIED, AUTHENTICATION);
		UNTOUCHED(lab.near.memory, REGION_BYTES);
		lab_deliver(&lab.third, &lab.near);
		COUNTED(&lab.near, channels_opened, 3);
	}
}

Test(changeover, failed_reload_keeps_the_keys_and_a_later_loop_has_the_new_ones)
{
	struct wharf_loop *loop;

	stage_pair(ENCRYPTED);
	stage_converse();
	REFUSED(wharf_device_reload_keys(lab.near.device, keys_text_file("no key\n"),
					 WHARF_KEYS_REVOKE),
		EBADMSG, "key file");
	REFUSED(wharf_device_reload_keys(lab.near.device, "/proc/self/none", WHARF_KEYS_REVOKE),
		ENOENT, "key file");
	REFUSED(wharf_device_reload_keys(lab.near.device, keys_file("C"), 2), EINVAL, "flags");
	stage_converse();
	COUNTED(&lab.near, channels_opened, 1);
	stage_start(&lab.third, ROLE(ENCRYPTED));
	lab_deliver(&lab.third, &lab.near);

	reload(&lab.near, "C", 0);
	OK(wharf_loop_open(lab.near.device, NULL, &loop));
	SAME(loop->transport.shields->keyring.at[0].secret, key_named('C').bytes, KEY_BYTES);
}

Test(changeover, sides_that_open_at_once_agree_whenever_one_reloads)
{
	static const char *const steps[][3] = {
		{"A", "AB", "AB"}, {"B", "BA", "BA"}, {"AB", "AB", "B"}, {"AB", "BA", "AB"}};

	for (size_t i = 0; i < RTE_DIM(steps); i++) {
		for (uint64_t delay = ONE_WAY / 2; delay < 3 * ROUND_TRIP; delay += ONE_WAY) {
			const ticket *there, *back;

			stage_open(ROLE(ENCRYPTED, steps[i][0]), ROLE(ENCRYPTED, steps[i][1]));
			stage_title("to %s after %ju ns", steps[i][2], (uintmax_t)delay);
			there = node_write(&lab.near, 8, lab.far.region);
			back = node_write(&lab.far, 8, lab.near.region);
			lab_run(delay);
			reload(&lab.near, steps[i][2], 0);
			WORKS(there);
			WORKS(back);
		}
	}
}

Test(changeover, peer_that_restarts_with_the_other_key_in_a_handshake_is_reached)
{
	const ticket *write;

	stage_open(ROLE(ENCRYPTED, "AB"), ROLE(ENCRYPTED, "A"));
	write = POST(lab.near.endpoint, .op = WHARF_OP_NOP, .peer = lab.near.peer);
	lab_run(ROUND_TRIP + ONE_WAY / 2);
	stage_kill(&lab.far);
	stage_start(&lab.far, ROLE(ENCRYPTED, "B"));
	WORKS(write);
}

Test(changeover, revoked_peer_is_told_and_a_device_shows_its_keys)
{
	struct wharf_device_info before = {.size = sizeof(before)};
	struct wharf_device_info after = before;
	const ticket *write;

	stage_open(ROLE(ENCRYPTED, "AB"), ROLE(ENCRYPTED, "A"));
	stage_converse();
	OK(wharf_device_query(lab.near.device, &before));
	write = node_write(&lab.far, 8, lab.near.region);
	reload(&lab.near, "B", WHARF_KEYS_REVOKE);
	lab_run(ROUND_TRIP);
	cr_assert_not(is_pending(write));
	FAILS(write, DENIED, AUTHENTICATION);

	OK(wharf_device_query(lab.near.device, &after));
	cr_assert(before.key_ids[0] != 0 && before.key_ids[0] != before.key_ids[1]);
	cr_assert(after.key_ids[0] == before.key_ids[1] && after.key_ids[1] == 0);
}
