/* WHARF_ENDPOINT_DRAIN: what a connection has delivered can be read after it has ended. */
#include "kinds.h"

#define START_LISTENING(...)                                                                       \
	START(.server.endpoint.kind = WHARF_KIND_LISTENER,                                         \
	      .client.endpoint.kind = WHARF_KIND_CONNECTED, __VA_ARGS__)

#define DRAINING(...) BESIDE(server, CONNECTED, .flags = WHARF_ENDPOINT_DRAIN, __VA_ARGS__)

SUITE(draining);

static uint8_t *
leave_message(struct side *from, size_t length)
{
	uint8_t *message = noise(length);

	SUCCEEDS(post_send(from, message, length));
	return message;
}

static void
hang_up_on(struct side *reader)
{
	OK(wharf_shutdown(client->endpoint));
	IN_ERROR(client);
	OWN_EVENT(reader, DISCONNECTED);
	IN_ERROR(reader);
}

Test(draining, whole_messages_are_read_in_order_after_the_peers_loop_has_gone)
{
	static const size_t lengths[] = {8, 0, 5000, 100};
	uint8_t *messages[RTE_DIM(lengths)];
	struct side *reader;

	START_LISTENING();
	reader = DRAINING();
	side_connect(client, server, reader);
	/* Its bytes stay with its sender, who is never told that it succeeded. */
	post_send(client, noise(PULLED_BYTES), PULLED_BYTES);
	for (size_t i = 0; i < RTE_DIM(lengths); i++)
		messages[i] = leave_message(client, lengths[i]);
	side_close_endpoint(client);
	side_close(client);
	OWN_EVENT(reader, DISCONNECTED);
	IN_ERROR(reader);
	EVENTUALLY(side_stats(server).channels == 0);

	cr_assert_eq(side_info(reader).held_messages, RTE_DIM(lengths));
	REFUSED(wharf_send(reader->endpoint, WHARF_PEER_ANY, NULL, 0, NULL), EPIPE, "error");
	for (size_t i = 0; i < RTE_DIM(lengths); i++) {
		cr_assert_eq(SUCCEEDS(ASK(reader, PEEK)).length, lengths[i]);
		RECEIVES(post_receive(reader, blank(5000), 5000), messages[i], lengths[i]);
	}
	ENDS(ASK(reader, PEEK), NO_MESSAGE);
	ENDS(post_receive(reader, blank(8), 8), FLUSHED);
}

Test(draining, they_stay_when_the_peer_is_lost)
{
	struct side *reader;
	uint8_t *message;

	START_LISTENING(.server.loop.peer_timeout_us = SHORT_TIMEOUT_US,
			.client.loop.flags = WHARF_LOOP_MANUAL);
	reader = DRAINING();
	side_connect(client, server, reader);
	message = leave_message(client, 100);
	side_freeze(client);
	cr_assert_eq(OWN_EVENT(reader, DISCONNECTED).status, WHARF_STATUS_TIMEOUT);
	IN_ERROR(reader);
	RECEIVES(post_receive(reader, blank(100), 100), message, 100);
	side_thaw(client);
}

Test(draining, tags_claims_and_multi_receives_work_and_a_reset_drops_the_rest)
{
	struct side *reader;
	struct job *multi;
	uint64_t claim;

	START_LISTENING();
	reader = DRAINING();
	side_connect(client, server, reader);
	for (uint64_t tag = 1; tag <= 3; tag++) {
		SUCCEEDS(ASK(client, SEND, .flags = WHARF_TAGGED, .match.tag = tag));
		leave_message(client, 8);
	}
	claim = SUCCEEDS(ASK(reader, PEEK, .flags = WHARF_TAGGED | WHARF_CLAIM, .match.tag = 1))
			.claim;
	hang_up_on(reader);

	ENDS(ASK(reader, RECEIVE, .flags = WHARF_TAGGED, .match.tag = 9), FLUSHED);
	cr_assert_eq(SUCCEEDS(ASK(reader, RECEIVE, .flags = WHARF_TAGGED, .match.tag = 3)).tag, 3);
	SUCCEEDS(ASK(reader, RECEIVE, .flags = WHARF_TAGGED | WHARF_CLAIM, .match.claim = claim));
	multi = ASK(reader, RECEIVE, .flags = WHARF_MULTI, .buffer = blank(KIB), .length = KIB);
	ENDS(multi, FLUSHED);
	cr_assert_eq(multi->messages.count, 3);

	cr_assert_eq(side_info(reader).held_messages, 1);
	side_revive(reader);
	cr_assert_eq(side_info(reader).held_messages, 0);
}

Test(draining, completions_that_wait_for_a_slot_all_come)
{
	enum {
		EACH = 12
	};
	struct wharf_remote remote;
	struct side *reader;
	struct job *multi;

	START_LISTENING(.server.cq.depth = 2);
	reader = DRAINING();
	remote = side_share(server, blank(8), 8, READ_WRITE);
	side_connect(client, server, reader);
	multi = ASK(reader, RECEIVE, .flags = WHARF_MULTI, .buffer = blank(KIB), .length = KIB);
	/* Its loop goes on, and nobody polls its completion queue. */
	server->frozen = true;
	for (uint64_t i = 0; i < EACH; i++) {
		SUCCEEDS(
			ASK(client, WRITE, .remote = remote, .flags = WHARF_IMMEDIATE, .value = i));
		leave_message(client, 8);
	}
	OK(wharf_shutdown(client->endpoint));
	EVENTUALLY(side_info(reader).state == WHARF_STATE_ERROR);
	server->frozen = false;
	for (uint64_t i = 0; i < EACH; i++)
		cr_assert_eq(UNASKED(reader, WRITTEN).immediate, i);
	ENDS(multi, FLUSHED);
	cr_assert_eq(multi->messages.count, EACH);
}

Test(draining, shared_queue_keeps_them_until_their_endpoint_is_reset_or_closed)
{
	struct side *reader;
	struct side *queue;

	START_LISTENING();
	queue = BESIDE(server, RECEIVE_QUEUE);
	reader = DRAINING(.receive_queue = queue->endpoint);
	for (int closes = 0; closes <= 1; closes++) {
		uint8_t *message;

		side_connect(client, server, reader);
		message = leave_message(client, 100);
		leave_message(client, 8);
		hang_up_on(reader);
		RECEIVES(post_receive(queue, blank(100), 100), message, 100);
		cr_assert_eq(side_info(queue).held_messages, 1);
		if (closes)
			side_close_endpoint(reader);
		else
			side_revive(reader);
		cr_assert_eq(side_info(queue).held_messages, 0);
		side_revive(client);
	}
}

Test(draining, is_for_connected_endpoints_alone)
{
	const struct wharf_endpoint_options options = {.size = sizeof(options),
						       .flags = WHARF_ENDPOINT_DRAIN};
	struct wharf_endpoint *endpoint;

	START();
	REFUSED(wharf_endpoint_open(server->loop, server->cq, &options, &endpoint), EINVAL,
		"WHARF_ENDPOINT_DRAIN");
}
