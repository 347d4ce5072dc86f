/* Looking at a held message, setting it aside, and dropping it. */
#include "mail.h"

#define PEEK(extra, value) ASK(server, PEEK, .flags = WHARF_TAGGED | (extra), .match.tag = (value))
#define CLAIM(value)	   SUCCEEDS(PEEK(WHARF_CLAIM, value)).claim
#define TAKE(bytes, which) RECEIVE(server, bytes, .flags = WHARF_CLAIM, .match.claim = (which))

SUITE(peek);

static void
describe(size_t length, wharf_peer_t sender, wharf_peer_t stranger)
{
	struct job *plain = SEND(client, length);
	struct job *older = SEND(client, length + 1, .flags = WHARF_TAGGED | WHARF_IMMEDIATE,
				 .match.tag = 0x15, .value = 99);
	struct job *newer = SEND(client, length + 2, TAG(0x14));
	const uint64_t pulled = side_stats(server).messages_pulled;
	struct wharf_completion seen;

	SETTLE(client);
	seen = SUCCEEDS(ASK(server, PEEK, TAG(0x10), .match.ignore = 0xf));
	cr_assert(seen.length == length + 1 && seen.peer == sender);
	cr_assert(seen.tag == 0x15 && seen.immediate == 99);
	cr_assert_eq(seen.flags, WHARF_COMPLETION_TAGGED | WHARF_COMPLETION_IMMEDIATE);
	cr_assert_eq(SUCCEEDS(ASK(server, PEEK, TAG(0x14), .peer = sender)).length, length + 2);
	seen = SUCCEEDS(ASK(server, PEEK));
	cr_assert(seen.length == length && seen.flags == 0);

	ENDS(PEEK(0, 0x16), NO_MESSAGE);
	ENDS(ASK(server, PEEK, TAG(0x14), .peer = stranger), NO_MESSAGE);
	ENDS(ASK(server, PEEK, .peer = stranger), NO_MESSAGE);

	cr_assert_eq(side_stats(server).messages_pulled, pulled);
	PAIRED(RECEIVE(server, length + 1, TAG(0x10), .match.ignore = 0xf), older);
	PAIRED(RECEIVE(server, length + 2, TAG(0x10), .match.ignore = 0xf), newer);
	PAIRED(RECEIVE(server, length), plain);
}

Test(peek, describes_what_a_receive_would_take_and_leaves_it)
{
	wharf_peer_t stranger;
	wharf_peer_t sender;

	START();
	/* None of these stays behind, to meet a later message. */
	ENDS(ASK(server, PEEK), NO_MESSAGE);
	ENDS(PEEK(WHARF_CLAIM, 0x14), NO_MESSAGE);
	ENDS(PEEK(WHARF_DISCARD, 0x14), NO_MESSAGE);

	sender = mail_handle(client);
	stranger = mail_handle(BESIDE(client, RELIABLE));
	for (size_t i = 0; i < RTE_DIM(shapes); i++)
		describe(shapes[i], sender, stranger);
}

static void
claim_two_of_three(size_t length)
{
	struct job *sends[3];
	struct job *receive;
	uint64_t claims[2];

	for (size_t i = 0; i < RTE_DIM(sends); i++)
		sends[i] = SEND(client, length, TAG(7));
	SETTLE(client);
	claims[0] = CLAIM(7);
	claims[1] = CLAIM(7);
	PAIRED(RECEIVE(server, length, TAG(7)), sends[2]);
	ENDS(PEEK(0, 7), NO_MESSAGE);

	cr_assert_eq(PAIRED(TAKE(length, claims[1]), sends[1]).tag, 7);
	ENDS(TAKE(length, claims[1]), NO_MESSAGE);
	receive = TAKE(length / 2, claims[0]);
	cr_assert_eq(ENDS(receive, TRUNCATED).length, length);
	SAME(receive->request.buffer, sends[0]->request.buffer, length / 2);
	SUCCEEDS(sends[0]);

	/* A claim that is spent does not come to mean a later message. */
	sends[0] = SEND(client, length);
	SETTLE(client);
	claims[1] = SUCCEEDS(ASK(server, PEEK, .flags = WHARF_CLAIM)).claim;
	ENDS(TAKE(length, claims[0]), NO_MESSAGE);
	PAIRED(TAKE(length, claims[1]), sends[0]);
}

Test(peek, claim_keeps_a_message_for_the_receive_that_names_it)
{
	struct job *send;
	uint64_t claim;

	START();
	ENDS(TAKE(8, UINT64_MAX), NO_MESSAGE);
	for (size_t i = 0; i < RTE_DIM(shapes); i++)
		claim_two_of_three(shapes[i]);

	/* A claim is no promise of bytes that the sender still has. */
	send = SEND(client, PULLED_BYTES, TAG(7));
	SETTLE(client);
	claim = CLAIM(7);
	OK(wharf_cancel(client->endpoint, send));
	EVENTUALLY(side_info(server).held_messages == 0);
	ENDS(TAKE(8, claim), NO_MESSAGE);

	/* Closing drops what is claimed, and the sender is told. */
	SEND(client, 8, TAG(7));
	send = SEND(client, PULLED_BYTES, TAG(7));
	SETTLE(client);
	cr_assert_neq(CLAIM(7), CLAIM(7));
	side_close_endpoint(server);
	ENDS(send, NO_ENDPOINT);
	cr_assert_eq(side_stats(server).held_messages, 0);
	cr_assert_eq(side_stats(server).held_bytes, 0);
}

static void
discard(size_t length, bool by_claim)
{
	struct job *unwanted = SEND(client, length, TAG(7));
	struct job *wanted = SEND(client, 8, TAG(7));
	struct job *dropping;

	SETTLE(client);
	if (by_claim)
		dropping = ASK(server, RECEIVE, .flags = WHARF_CLAIM | WHARF_DISCARD,
			       .match.claim = CLAIM(7));
	else
		dropping = PEEK(WHARF_DISCARD, 7);
	cr_assert_eq(SUCCEEDS(dropping).tag, 7);
	cr_assert_eq(dropping->completion.length, length);
	SUCCEEDS(unwanted);
	PAIRED(RECEIVE(server, 8, TAG(7)), wanted);
}

Test(peek, discard_drops_a_message_unread_and_its_sender_succeeds)
{
	/* With room for so few, the sender would stop if a discard kept its credit. */
	START(.server.endpoint.hold_messages = 1);
	for (size_t i = 0; i < 18; i++)
		discard(shapes[i % RTE_DIM(shapes)], i % 2);
	cr_assert_eq(side_stats(server).messages_pulled, 0);
	cr_assert_eq(side_info(server).held_messages, 0);
	cr_assert_eq(side_info(server).held_bytes, 0);
}
