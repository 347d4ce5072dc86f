/* Writes that tell their target: with an immediate, with a notification, and with an add. */
#include "mail.h"

#define VALUE UINT64_C(0xfedcba9876543210)

SUITE(notices);

static const size_t lengths[] = {0, 1, 1400, 5000, 3 * PULLED_BYTES};

Test(notices, immediate_follows_a_whole_write_and_takes_no_receive)
{
	struct wharf_remote remote;
	struct job *receive;
	wharf_peer_t sender;

	START();
	sender = EXCHANGE(client, server, 0).peer;
	receive = post_receive(server, blank(8), 8);
	for (size_t i = 0; i < RTE_DIM(lengths); i++) {
		size_t length = lengths[i];
		uint8_t *source = noise(length);
		uint8_t *memory = blank(length + 1);
		struct job *refused;
		struct job *write;
		struct wharf_completion done;

		remote = side_share(server, memory, length, WHARF_ACCESS_WRITE);
		refused = ASK(client, WRITE, .flags = WHARF_IMMEDIATE, .buffer = source,
			      .length = length, .remote = remote_plus(remote, 1), .value = 1);
		write = ASK(client, WRITE, .flags = WHARF_IMMEDIATE, .buffer = source,
			    .length = length, .remote = remote, .value = VALUE + i);
		done = UNASKED(server, WRITTEN);
		SAME(memory, source, length);
		UNTOUCHED(memory + length, 1);
		cr_assert(done.immediate == VALUE + i && done.flags == WHARF_COMPLETION_IMMEDIATE);
		cr_assert(done.status == WHARF_STATUS_OK && done.length == length);
		cr_assert(done.peer == sender && done.context == server);
		ENDS(refused, REMOTE_ACCESS);
		SUCCEEDS(write);
	}
	/* A write without the flag tells nobody. */
	SUCCEEDS(post_write(client, NULL, 0, remote));
	post_send(client, zeroed(8), 8);
	RECEIVES(receive, zeroed(8), 8);
	cr_assert_eq(server->unasked.count, RTE_DIM(lengths));
}

Test(notices, immediates_are_held_for_a_full_queue)
{
	enum {
		DEPTH = 4,
		WRITES = 300
	};
	uint8_t *source = noise(WRITES);
	uint8_t *memory = blank(WRITES);
	struct wharf_remote remote;

	START(.server.cq.depth = DEPTH, .server.endpoint.hold_messages = 16);
	remote = side_share(server, memory, WRITES, WHARF_ACCESS_WRITE);
	/* Its loop runs on, in the background or on its lcore, and nobody takes its completions. */
	server->frozen = true;
	for (size_t i = 0; i < WRITES; i++)
		ASK(client, WRITE, .flags = WHARF_IMMEDIATE, .buffer = source + i, .length = 1,
		    .remote = remote_plus(remote, i), .value = i);
	EVENTUALLY(client->pending <= WRITES - DEPTH);
	sides_run_for(A_WHILE_US);
	cr_assert_gt(client->pending, 0, "the sender never had to wait");

	server->frozen = false;
	for (size_t i = 0; i < WRITES; i++) {
		cr_assert_eq(UNASKED(server, WRITTEN).immediate, i);
		cr_assert_eq(memory[i], source[i]);
	}
	EVENTUALLY(client->pending == 0);
	cr_assert_eq(server->unasked.count, WRITES);
}

Test(notices, word_changes_once_and_only_after_the_data)
{
	uint64_t *words = zeroed(3 * sizeof(*words));
	uint64_t expected = 0;
	struct wharf_remote stored;
	struct wharf_remote added;

	START(.client_keys = network_is_damaged() ? NULL : "loss=5%,dup=10%,reorder=10%,seed=5");
	stored = side_share(server, words, 3 * sizeof(*words), WHARF_ACCESS_WRITE);
	added = side_share(server, words, 3 * sizeof(*words), WHARF_ACCESS_ATOMIC);
	for (size_t i = 0; i < 4 * RTE_DIM(lengths); i++) {
		size_t length = lengths[i / 4];
		uint8_t *source = noise(length);
		uint8_t *memory = blank(length);
		struct wharf_remote remote = side_share(server, memory, length, WHARF_ACCESS_WRITE);
		struct wharf_range halves[] = {
			{remote, length / 2},
			{remote_plus(remote, length / 2), length - length / 2}};
		bool add = i & 1;
		struct wharf_request request = {
			.op = WHARF_OP_WRITE,
			.flags = add ? WHARF_NOTIFY_ADD : WHARF_NOTIFY,
			.buffer = source,
			.length = length,
			.remote = remote,
			.value = VALUE + i,
			.notify = remote_plus(add ? added : stored, sizeof(*words)),
		};
		struct job *write;

		if (i & 2) {
			request.remote = (struct wharf_remote){0};
			request.ranges = halves;
			request.range_count = RTE_DIM(halves);
		}
		write = post(client, request);
		EVENTUALLY(__atomic_load_n(&words[1], __ATOMIC_ACQUIRE) != expected);
		SAME(memory, source, length);
		SUCCEEDS(write);
		expected = request.value + (add ? expected : 0);
		cr_assert(words[0] == 0 && words[1] == expected && words[2] == 0);
	}
	cr_assert_eq(server->unasked.count, 0);
}

static void
check_refusal(uint32_t flags, struct wharf_remote remote, struct wharf_remote notify,
	      enum wharf_cause cause)
{
	for (size_t i = 0; i < RTE_DIM(lengths); i++) {
		struct job *write =
			ASK(client, WRITE, .flags = flags, .buffer = zeroed(lengths[i]),
			    .length = lengths[i], .remote = remote, .notify = notify, .value = 1);

		cr_assert_eq(ENDS(write, REMOTE_ACCESS).cause, cause);
		cr_assert_eq(write->completion.effect, WHARF_EFFECT_NONE);
	}
}

Test(notices, either_address_being_bad_touches_neither)
{
	const uint32_t both = WHARF_ACCESS_WRITE | WHARF_ACCESS_ATOMIC;
	size_t size = lengths[RTE_DIM(lengths) - 1];
	uint8_t *memory = blank(size);
	uint8_t *words = blank(16);
	struct wharf_remote data;
	struct wharf_remote word;

	START();
	data = side_share(server, memory, size, WHARF_ACCESS_WRITE);
	word = side_share(server, words, 12, both);
	for (int add = 0; add < 2; add++) {
		uint32_t flags = add ? WHARF_NOTIFY_ADD : WHARF_NOTIFY;
		uint32_t other = add ? WHARF_ACCESS_WRITE : WHARF_ACCESS_ATOMIC;

		check_refusal(flags, data, (struct wharf_remote){~word.key, word.token, 0},
			      WHARF_CAUSE_KEY);
		check_refusal(flags, data, (struct wharf_remote){word.key, data.token, 0},
			      WHARF_CAUSE_TOKEN);
		check_refusal(flags, data, side_share(server, words, 8, other), WHARF_CAUSE_RIGHTS);
		check_refusal(flags, data, remote_plus(word, 8), WHARF_CAUSE_BOUNDS);
		check_refusal(flags, data, side_share(server, words + 4, 8, both),
			      WHARF_CAUSE_ALIGNMENT);
		check_refusal(flags, remote_plus(data, size + 1), word, WHARF_CAUSE_BOUNDS);
	}
	UNTOUCHED(memory, size);
	UNTOUCHED(words, 16);
}

Test(notices, only_an_empty_write_with_an_immediate_needs_no_region)
{
	START();
	SUCCEEDS(ASK(client, WRITE, .flags = WHARF_IMMEDIATE, .value = 7));
	cr_assert_eq(UNASKED(server, WRITTEN).immediate, 7);
	ENDS(ASK(client, WRITE, .flags = WHARF_IMMEDIATE, .remote.key = 1), REMOTE_ACCESS);
	ENDS(ASK(client, WRITE, .flags = WHARF_IMMEDIATE, .buffer = noise(1), .length = 1),
	     REMOTE_ACCESS);
	ENDS(ASK(client, WRITE), REMOTE_ACCESS);
}
