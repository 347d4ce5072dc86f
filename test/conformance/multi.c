/* One receive buffer that takes many messages. */
#include "mail.h"

SUITE(multi);

/* In each, every message but the last goes into the buffer. */
static const struct packing {
	size_t room;
	size_t least; /* The request's `value`. */
	size_t count;
	size_t lengths[5];
} packings[] = {
	/* It is full. */
	{100, 0, 4, {33, 0, 67, 0}},
	/* With just `value` left it goes on, and with less it ends. */
	{100, 30, 4, {40, 30, 1, 8}},
	/* The next does not fit. */
	{100, 0, 2, {40, 61}},
	{100, 0, 2, {40, PULLED_BYTES}},
	/* The first is longer than the whole. */
	{100, 0, 2, {101, 8}},
	{3000, 0, 2, {5000, 8}},
	{3000, 0, 2, {PULLED_BYTES, 8}},
	/* Short ones land while those before them are still being pulled. */
	{2 * PULLED_BYTES + 5003, 0, 5, {PULLED_BYTES, 3, PULLED_BYTES, 5000, 8}},
};

/* Each message's immediate is its number, since they may complete in any order. */
static void
check_message(const struct job *multi, const struct job *send, size_t offset)
{
	const size_t kept = RTE_MIN(send->length, multi->length);
	const struct wharf_completion *got = multi->messages.at;
	const struct wharf_completion *end = got + multi->messages.count;

	while (got < end && got->immediate != send->request.value)
		got++;
	CHECK(got < end, "a message has no completion");
	cr_assert_eq(got->status, kept < send->length ? WHARF_STATUS_TRUNCATED : WHARF_STATUS_OK);
	cr_assert_eq(got->length, send->length);
	cr_assert_eq(got->tag, send->request.match.tag);
	cr_assert_eq(got->peer, server->peer);
	if (kept < send->length)
		cr_assert(got->kept == kept && offset == 0);
	else
		cr_assert_eq(got->buffer, (uint8_t *)multi->request.buffer + offset);
	SAME((uint8_t *)multi->request.buffer + offset, send->request.buffer, kept);
	SUCCEEDS(send);
}

static struct job *
send_numbered(size_t number, size_t length, uint32_t tagged)
{
	return SEND(client, length, .flags = WHARF_IMMEDIATE | tagged, .value = number,
		    .match.tag = tagged ? number : 0);
}

/* The first `held` messages come before the buffer does. */
static void
pack(const struct packing *packing, uint32_t tagged, size_t held)
{
	const struct wharf_match match = {.ignore = tagged ? 0xf : 0};
	const size_t last = packing->count - 1;
	struct job **sends = zeroed(packing->count * sizeof(struct job *));
	struct job *multi;
	size_t used = 0;

	for (size_t i = 0; i < held; i++)
		sends[i] = send_numbered(i, packing->lengths[i], tagged);
	SETTLE(client);
	multi = RECEIVE(server, packing->room, .flags = WHARF_MULTI | tagged,
			.value = packing->least, .match = match);
	for (size_t i = held; i < packing->count; i++)
		sends[i] = send_numbered(i, packing->lengths[i], tagged);

	SUCCEEDS(multi);
	cr_assert_eq(multi->messages.count, last, "packing %td", packing - packings);
	for (size_t i = 0; i < last; i++) {
		check_message(multi, sends[i], used);
		used += RTE_MIN(packing->lengths[i], packing->room);
	}
	cr_assert_eq(multi->completion.length, used);
	PAIRED(RECEIVE(server, packing->lengths[last], .flags = tagged, .match = match),
	       sends[last]);
	UNTOUCHED((uint8_t *)multi->request.buffer + used, packing->room - used);
}

Test(multi, messages_are_packed_until_the_buffer_is_done)
{
	START();
	server->peer = mail_handle(client);
	/* No buffer below matches this, and it holds none of them up. */
	SEND(client, 8, TAG(0x10));
	for (size_t i = 0; i < 2 * RTE_DIM(packings); i++) {
		const struct packing *packing = &packings[i / 2];
		const uint32_t tagged = i % 2 ? WHARF_TAGGED : 0;

		pack(packing, tagged, 0);
		pack(packing, tagged, 1);
		pack(packing, tagged, packing->count);
	}
	cr_assert_eq(side_info(server).held_messages, 1);
}

Test(multi, keeps_its_place_among_receives_until_it_is_done_cancelled_or_closed)
{
	struct job *before;
	struct job *multis[2];
	struct job *after;
	struct job *send;

	START(.client.loop.flags = WHARF_LOOP_MANUAL);
	before = RECEIVE(server, 8);
	multis[0] = RECEIVE(server, 100, .flags = WHARF_MULTI);
	multis[1] = RECEIVE(server, 100, .flags = WHARF_MULTI);
	after = RECEIVE(server, 8);
	PAIRED(before, SEND(client, 8));
	SEND(client, 30);
	SEND(client, 30);
	send = SEND(client, 50);
	cr_assert_eq(SUCCEEDS(multis[0]).length, 60);
	EVENTUALLY(multis[1]->messages.count == 1);

	OK(wharf_cancel(server->endpoint, multis[1]));
	ENDS(multis[1], CANCELLED);
	PAIRED(after, SEND(client, 8));
	SAME(multis[1]->request.buffer, send->request.buffer, 50);
	UNTOUCHED((uint8_t *)multis[1]->request.buffer + 50, 50);

	/* Cancelled with a message on its way, which still lands before the buffer comes back. */
	send = SEND(client, PULLED_BYTES);
	SETTLE(client);
	side_freeze(client);
	multis[0] = RECEIVE(server, MIB, .flags = WHARF_MULTI);
	OK(wharf_cancel(server->endpoint, multis[0]));
	WAITS(multis[0]);
	side_thaw(client);
	cr_assert_eq(ENDS(multis[0], CANCELLED).length, PULLED_BYTES);
	cr_assert_eq(multis[0]->messages.count, 1);
	SAME(multis[0]->request.buffer, send->request.buffer, PULLED_BYTES);
	SUCCEEDS(send);

	/* Closed with one message in it, and another on its way. */
	SEND(client, 8);
	send = SEND(client, PULLED_BYTES);
	SETTLE(client);
	side_freeze(client);
	multis[0] = RECEIVE(server, MIB, .flags = WHARF_MULTI);
	side_close_endpoint(server);
	ENDS(multis[0], FLUSHED);
	cr_assert_eq(multis[0]->messages.count, 2);
	cr_assert_eq(multis[0]->messages.at[0].status, WHARF_STATUS_OK);
	cr_assert_eq(multis[0]->messages.at[1].status, WHARF_STATUS_FLUSHED);
	side_thaw(client);
	cr_assert_neq(job_wait(HERE, send).status, WHARF_STATUS_OK);
}

static void
send_held(size_t count)
{
	for (size_t i = 0; i < count; i++)
		SEND(client, 8);
	SETTLE(client);
}

Test(multi, messages_outnumber_the_completion_queue_and_none_is_lost)
{
	const size_t count = 300;
	uint8_t *bytes = noise(8 * count);
	struct job *multi;

	START(.server = {.cq.depth = 2, .endpoint.hold_messages = 8});
	multi = RECEIVE(server, 8 * count, .flags = WHARF_MULTI);
	side_freeze(server); /* Its background thread goes on, and nobody polls. */
	for (size_t i = 0; i < count; i++)
		post_send(client, bytes + 8 * i, 8);
	EVENTUALLY(client->pending <= count - 4);
	sides_run_for(A_WHILE_US);
	cr_assert_gt(client->pending, count / 2);

	side_thaw(server);
	RECEIVES(multi, bytes, 8 * count);
	cr_assert_eq(multi->messages.count, count);
	for (size_t i = 0; i < count; i++)
		cr_assert_eq(multi->messages.at[i].buffer,
			     (uint8_t *)multi->request.buffer + 8 * i);

	/* They were all held first, and an ordered completion that has a slot stays behind them. */
	send_held(8);
	ASK(client, SEND, .flags = WHARF_ORDERED_COMPLETION);
	SETTLE(client);
	multi = RECEIVE(server, 64, .flags = WHARF_MULTI);
	SUCCEEDS(RECEIVE(server, 8));
	cr_assert_eq(multi->messages.count, 8);
	SUCCEEDS(multi);

	/* Closing gives the buffer back, and drops the messages that have no slot. */
	send_held(8);
	multi = RECEIVE(server, 100, .flags = WHARF_MULTI);
	side_close_endpoint(server);
	ENDS(multi, FLUSHED);
	cr_assert_eq(multi->messages.count, 2);
}

Test(multi, unsignalled_messages_are_only_counted_unless_they_fail)
{
	const size_t count = 50;
	struct wharf_endpoint_options options = {0};
	struct wharf_counter **counter = &options.counters[WHARF_COUNTED_RECEIVES];
	uint8_t *bytes = noise(8 * count);
	struct wharf_count counted;
	struct job *multi;

	/* If they took slots, these would soon be gone. */
	START(.server.cq.depth = 2);
	OK(wharf_counter_open(server->loop, NULL, counter));
	side_close_endpoint(server);
	side_open_endpoint(server, options);
	multi = RECEIVE(server, 8 * count, .flags = WHARF_MULTI | WHARF_UNSIGNALLED);
	for (size_t i = 0; i < count; i++)
		post_send(client, bytes + 8 * i, 8);
	cr_assert_eq(RECEIVES(multi, bytes, 8 * count).flags, WHARF_COMPLETION_LAST);
	cr_assert_eq(multi->messages.count, 0);

	multi = RECEIVE(server, 8, .flags = WHARF_MULTI | WHARF_UNSIGNALLED);
	post_send(client, bytes, 9);
	RECEIVES(multi, bytes, 8);
	cr_assert_eq(multi->messages.count, 1);
	cr_assert_eq(multi->messages.at[0].status, WHARF_STATUS_TRUNCATED);
	OK(wharf_counter_read(*counter, &counted));
	cr_assert(counted.successes == count && counted.failures == 1);
}
