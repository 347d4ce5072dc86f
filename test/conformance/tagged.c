/* What a message carries beside its bytes, and which receive it meets. */
#include "mail.h"

#define ANY_TAG UINT64_MAX
#define TOP_BIT (UINT64_C(1) << 63)

SUITE(tagged);

static void
carry(uint32_t flags, size_t length, size_t room, bool held)
{
	const bool tagged = flags & WHARF_TAGGED;
	const bool immediate = flags & WHARF_IMMEDIATE;
	/* The immediate of an empty message is 0, which is a value like any other. */
	const uint64_t value = immediate ? -(uint64_t)length : 0;
	const uint64_t tag = tagged ? TOP_BIT | length : 0;
	struct wharf_request inbox = {.op = WHARF_OP_RECEIVE,
				      .flags = flags & WHARF_TAGGED,
				      .buffer = blank(length),
				      .length = room,
				      .match.tag = tag};
	struct job *receive = held ? NULL : post(server, inbox);
	struct job *send = SEND(client, length, .flags = flags, .value = value, .match.tag = tag);
	struct wharf_completion got;

	if (held) {
		SETTLE(client);
		receive = post(server, inbox);
	}
	got = room < length ? ENDS(receive, TRUNCATED) : SUCCEEDS(receive);
	SUCCEEDS(send);
	SAME(inbox.buffer, send->request.buffer, room);
	UNTOUCHED((uint8_t *)inbox.buffer + room, length - room);
	cr_assert_eq(got.length, length);
	cr_assert_eq(got.flags, (tagged ? WHARF_COMPLETION_TAGGED : 0) |
					(immediate ? WHARF_COMPLETION_IMMEDIATE : 0));
	cr_assert_eq(got.tag, tag);
	cr_assert_eq(got.immediate, value);
}

Test(tagged, tag_and_immediate_come_with_every_shape_of_message)
{
	static const uint32_t flags[] = {WHARF_IMMEDIATE, WHARF_TAGGED,
					 WHARF_TAGGED | WHARF_IMMEDIATE, 0};

	START();
	for (size_t i = 0; i < 2 * RTE_DIM(flags); i++) {
		const bool held = i % 2;

		carry(flags[i / 2], 0, 0, held);
		for (size_t shape = 0; shape < RTE_DIM(shapes); shape++) {
			carry(flags[i / 2], shapes[shape], shapes[shape], held);
			carry(flags[i / 2], shapes[shape], shapes[shape] / 2, held);
		}
		/* Each of the two takes 8 bytes from what one packet has room for. */
		for (size_t less = 0; less <= 16; less += 8) {
			size_t length = side_limits(client).max_one_packet - less;

			carry(flags[i / 2], length, length, held);
			carry(flags[i / 2], length + 1, length + 1, held);
		}
	}
}

static const struct rule {
	uint32_t sent_flags;
	uint32_t wanted_flags;
	uint64_t sent;
	uint64_t wanted;
	uint64_t ignore;
	bool matches;
} rules[] = {
	{WHARF_TAGGED, WHARF_TAGGED, 0, 0, 0, true},
	{WHARF_TAGGED, WHARF_TAGGED, UINT64_MAX, UINT64_MAX, 0, true},
	{WHARF_TAGGED, WHARF_TAGGED, 6, 7, 0, false},
	{WHARF_TAGGED, WHARF_TAGGED, TOP_BIT | 7, 7, 0, false},
	{WHARF_TAGGED, WHARF_TAGGED, TOP_BIT | 7, 7, TOP_BIT, true},
	{WHARF_TAGGED, WHARF_TAGGED, 0x1234, 0x12cb, 0xff, true},
	{WHARF_TAGGED, WHARF_TAGGED, 0x1334, 0x1234, 0xff, false},
	{WHARF_TAGGED, WHARF_TAGGED, TOP_BIT | 5, 5, ANY_TAG >> 1, false},
	{WHARF_TAGGED, WHARF_TAGGED, TOP_BIT | 5, 9, ANY_TAG, true},
	{WHARF_TAGGED, 0, 0, 0, 0, false},
	{0, WHARF_TAGGED, 0, 0, 0, false},
	{0, WHARF_TAGGED, 0, 0, ANY_TAG, false},
};

static void
try_rule(const struct rule *rule, bool held)
{
	struct wharf_request inbox = {.op = WHARF_OP_RECEIVE,
				      .flags = rule->wanted_flags,
				      .buffer = blank(8),
				      .length = 8,
				      .match = {.tag = rule->wanted, .ignore = rule->ignore}};
	struct job *receive = held ? NULL : post(server, inbox);
	struct job *send = SEND(client, 8, .flags = rule->sent_flags, .match.tag = rule->sent);

	SUCCEEDS(send);
	if (held)
		receive = post(server, inbox);
	cr_assert_eq(side_info(server).held_messages, !rule->matches, "rule %td", rule - rules);
	if (!rule->matches) {
		OK(wharf_cancel(server->endpoint, receive));
		receive = RECEIVE(server, 8, .flags = rule->sent_flags, .match.tag = rule->sent);
	}
	cr_assert_eq(PAIRED(receive, send).tag, rule->sent);
}

Test(tagged, receive_matches_in_the_bits_that_it_does_not_ignore)
{
	uint8_t *message = noise(8);
	uint8_t *inbox = blank(8);
	struct wharf_completion got;

	START();
	for (size_t i = 0; i < 2 * RTE_DIM(rules); i++)
		try_rule(&rules[i / 2], i % 2);

	/* The one-line calls. */
	OK(wharf_receive_tagged(server->endpoint, mail_handle(client), inbox, 8, 0x50, 0xf, inbox));
	OK(wharf_send_tagged(client->endpoint, client->peer, message, 8, 0x5a, message));
	OK(wharf_cq_wait(client->cq, &got, 1, PATIENCE_US));
	cr_assert(got.status == WHARF_STATUS_OK && got.context == message);
	OK(wharf_cq_wait(server->cq, &got, 1, PATIENCE_US));
	cr_assert(got.status == WHARF_STATUS_OK && got.context == inbox && got.tag == 0x5a);
	SAME(inbox, message, 8);
}

/* A send or a receive, as a matcher that searches one list would see it. */
struct entry {
	struct job *job;
	wharf_peer_t sender;
	struct entry *partner;
};

static bool
may_meet(const struct entry *one, const struct entry *other)
{
	const bool sends = one->job->request.op == WHARF_OP_SEND;
	const struct wharf_request *send = &(sends ? one : other)->job->request;
	const struct wharf_request *receive = &(sends ? other : one)->job->request;

	return send->op != receive->op && send->flags == receive->flags &&
	       ((send->match.tag ^ receive->match.tag) & ~receive->match.ignore) == 0 &&
	       (receive->peer == WHARF_PEER_ANY || one->sender == other->sender);
}

static void
pair_with_oldest(struct entry *entries, struct entry *newest)
{
	for (struct entry *old = entries; old < newest && newest->partner == NULL; old++)
		if (old->partner == NULL && may_meet(old, newest)) {
			old->partner = newest;
			newest->partner = old;
		}
}

static struct entry
post_at_random(const uint8_t *dice, bool sends, struct side *sender, wharf_peer_t handle)
{
	static const uint64_t masks[] = {0, 0, 1, 2, ANY_TAG};
	const uint32_t flags = dice[0] % 4 ? WHARF_TAGGED : 0;
	const uint64_t tag = flags ? dice[1] % 4 : 0;
	const uint64_t ignore = flags ? masks[dice[2] % RTE_DIM(masks)] : 0;
	const bool either = dice[3] % 2;
	struct entry entry = {.sender = handle};

	if (sends) {
		entry.job = SEND(sender, either ? 8 : 3000, .flags = flags, .match.tag = tag);
		SETTLE(sender);
	} else {
		entry.job = RECEIVE(server, 3000, .flags = flags,
				    .match = {.tag = tag, .ignore = ignore},
				    .peer = either ? handle : WHARF_PEER_ANY);
		/* A query waits for an lcore to take what was posted before it. */
		side_info(server);
	}
	return entry;
}

Test(tagged, oldest_is_taken_among_exact_wildcard_and_directed)
{
	struct entry entries[480] = {0};
	struct side *senders[2];
	wharf_peer_t handles[2];
	size_t pairs = 0;

	START();
	senders[0] = client;
	senders[1] = side_beside(client, (struct wharf_endpoint_options){.eager_bytes = 100});
	handles[0] = mail_handle(senders[0]);
	handles[1] = mail_handle(senders[1]);
	for (size_t i = 0; i < RTE_DIM(entries); i++) {
		/* Receives pile up, then messages drain them and pile up, and so on. */
		bool sends = (i + 40) / 80 % 2;
		const uint8_t *dice = noise(5);
		size_t who = dice[4] % 2;

		entries[i] = post_at_random(dice, sends, senders[who], handles[who]);
		pair_with_oldest(entries, &entries[i]);
	}

	for (const struct entry *entry = entries; entry < entries + RTE_DIM(entries); entry++) {
		struct wharf_completion got;

		if (entry->job->request.op == WHARF_OP_SEND || entry->partner == NULL)
			continue;
		got = PAIRED(entry->job, entry->partner->job);
		cr_assert_eq(got.peer, entry->partner->sender);
		cr_assert_eq(got.tag, entry->partner->job->request.match.tag);
		pairs++;
	}
	cr_assert_gt(pairs, RTE_DIM(entries) / 3);
	cr_assert_eq(side_info(server).receives_waiting, RTE_DIM(entries) / 2 - pairs);
	cr_assert_eq(side_info(server).held_messages, RTE_DIM(entries) / 2 - pairs);
}

#define CROWD 100000

/* One request for each word, tagged with its index. Sends count up, and receives down. */
static void
post_crowd(struct side *side, enum wharf_op op, uint64_t *words)
{
	struct job *job = zeroed(sizeof(*job));

	for (uint64_t i = 0; i < CROWD; i++) {
		const uint64_t tag = op == WHARF_OP_SEND ? i : CROWD - 1 - i;
		const struct wharf_request request = {.op = op,
						      .flags = WHARF_TAGGED | WHARF_UNSIGNALLED,
						      .buffer = &words[tag],
						      .length = sizeof(*words),
						      .match.tag = tag};
		int result;

		EVENTUALLY((result = job_try(job, side, request)) != -EAGAIN);
		OK(result);
	}
}

Test(tagged, each_of_a_hundred_thousand_finds_its_own)
{
	const size_t length = CROWD * sizeof(uint64_t);
	void *sent = noise(length);
	void *early = blank(length);
	void *late = blank(length);

	START(.server = {.cq.depth = CROWD,
			 .endpoint = {.receive_depth = CROWD, .hold_messages = WHARF_UNLIMITED}});
	post_crowd(server, WHARF_OP_RECEIVE, early);
	cr_assert_eq(side_info(server).receives_waiting, CROWD);
	post_crowd(client, WHARF_OP_SEND, sent);
	post_crowd(client, WHARF_OP_SEND, sent);
	SETTLE(client);
	cr_assert_eq(side_info(server).held_messages, CROWD);
	post_crowd(server, WHARF_OP_RECEIVE, late);
	EVENTUALLY(side_info(server).receive_tail == 2 * CROWD);
	SAME(early, sent, length);
	SAME(late, sent, length);
}

/* Posts each sort of receive that can name a peer. */
static void
post_directed(struct job *receives[4], wharf_peer_t peer)
{
	receives[0] = RECEIVE(server, 8, .peer = peer);
	receives[1] = RECEIVE(server, 8, .peer = peer, TAG(7));
	receives[2] = RECEIVE(server, 8, .peer = peer, TAG(0), .match.ignore = ANY_TAG);
	receives[3] = RECEIVE(server, 8, .peer = peer, .flags = WHARF_MULTI);
}

static void
check_directed(struct job *receives[4], enum wharf_status status)
{
	for (int i = 0; i < 4; i++)
		cr_assert_eq(job_check_status(HERE, receives[i], status).effect, WHARF_EFFECT_NONE);
}

Test(tagged, directed_receive_fails_when_its_peer_is_removed_silent_or_closed)
{
	struct job *receives[4];
	struct job *spared[2];
	struct side *leaver;
	wharf_peer_t handle;

	START(.spare_loops = 1, .server.loop.peer_timeout_us = SHORT_TIMEOUT_US,
	      .client.loop.flags = WHARF_LOOP_MANUAL);
	leaver = side_open(client->device, (struct side_options){0});
	side_aim(leaver, server);
	spared[0] = RECEIVE(server, 8, TAG(1), .peer = mail_handle(client));
	spared[1] = RECEIVE(server, 8, TAG(2));

	handle = mail_handle(leaver);
	post_directed(receives, handle);
	OK(wharf_peer_remove(server->loop, handle));
	check_directed(receives, WHARF_STATUS_CANCELLED);

	post_directed(receives, mail_handle(leaver));
	side_close(leaver);
	check_directed(receives, WHARF_STATUS_PEER_CLOSED);

	PAIRED(spared[0], SEND(client, 8, TAG(1)));
	post_directed(receives, mail_handle(client));
	side_freeze(client);
	check_directed(receives, WHARF_STATUS_TIMEOUT);
	cr_assert_not(spared[1]->done);
}

Test(tagged, completion_says_that_its_request_was_tagged)
{
	struct job *receive;

	START();
	cr_assert_eq(SUCCEEDS(SEND(client, 8, TAG(1))).flags, WHARF_COMPLETION_TAGGED);
	cr_assert_eq(SUCCEEDS(SEND(client, 8, .flags = WHARF_INLINE)).flags, 0);
	receive = RECEIVE(server, 8, TAG(2));
	OK(wharf_cancel(server->endpoint, receive));
	cr_assert_eq(ENDS(receive, CANCELLED).flags, WHARF_COMPLETION_TAGGED);
}
