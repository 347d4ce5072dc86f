/* Receive queues that endpoints share, and the watermark of any receive queue. */
#include "mail.h"

#define MEMBERS 3

SUITE(shared_queues);

static struct side *queue;
static struct side *members[MEMBERS];
static struct side *senders[MEMBERS]; /* Each is aimed at its member. */

static void
start_sharing(void)
{
	START();
	queue = BESIDE(server, RECEIVE_QUEUE);
	for (uint32_t i = 0; i < MEMBERS; i++) {
		members[i] =
			BESIDE(server, RELIABLE, .id = 10 + i, .receive_queue = queue->endpoint);
		senders[i] = BESIDE(client, RELIABLE);
		side_aim(senders[i], members[i]);
	}
}

static void
check_came_through(const struct job *receive, const struct job *send, size_t member)
{
	struct wharf_completion completion = RECEIVES(receive, send->request.buffer, send->length);

	cr_assert_eq(completion.endpoint, 10 + member);
	cr_assert(side_knows(server, completion.peer, send->side));
	SUCCEEDS(send);
}

static struct job *
send_held(size_t member, size_t length, uint32_t flags, uint64_t tag)
{
	uint64_t held = side_info(queue).held_messages;
	struct job *send = ASK(senders[member], SEND, .buffer = noise(length), .length = length,
			       .flags = flags, .match.tag = tag);

	EVENTUALLY(side_info(queue).held_messages == held + 1);
	if (length <= EAGER_BYTES)
		SUCCEEDS(send);
	return send;
}

Test(shared_queues, serve_every_member_and_say_which)
{
	static const size_t lengths[] = {8, 5000, PULLED_BYTES};
	struct job *sends[MEMBERS];
	struct side *acceptor;
	struct side *caller;

	start_sharing();
	for (size_t i = 0; i < MEMBERS * RTE_DIM(lengths); i++) {
		size_t length = lengths[i / MEMBERS];
		struct job *receive = post_receive(queue, blank(length), length);

		check_came_through(receive, post_send(senders[i % MEMBERS], noise(length), length),
				   i % MEMBERS);
	}

	/* Held messages are taken oldest first, or by tag, whichever member they were sent to. */
	for (size_t i = 0; i < MEMBERS; i++)
		sends[i] = send_held(i, lengths[i], 0, 0);
	for (size_t i = 0; i < MEMBERS; i++)
		check_came_through(post_receive(queue, blank(lengths[i]), lengths[i]), sends[i], i);
	for (size_t i = 0; i < MEMBERS; i++)
		sends[i] = send_held(i, lengths[i], WHARF_TAGGED, i);
	cr_assert_eq(SUCCEEDS(ASK(queue, PEEK, .flags = WHARF_TAGGED, .match.tag = 1)).endpoint,
		     11);
	for (size_t i = MEMBERS; i-- > 0;)
		check_came_through(ASK(queue, RECEIVE, .buffer = blank(lengths[i]),
				       .length = lengths[i], .flags = WHARF_TAGGED, .match.tag = i),
				   sends[i], i);

	side_aim(members[1], senders[1]);
	EXCHANGE(members[1], senders[1], 8);
	caller = BESIDE(client, CONNECTED);
	acceptor = BESIDE(server, CONNECTED, .receive_queue = queue->endpoint);
	side_connect(caller, BESIDE(server, LISTENER), acceptor);
	cr_assert_eq(EXCHANGE(caller, queue, 8).endpoint, side_id(acceptor));
}

Test(shared_queues, have_their_own_completion_queue_and_limits)
{
	struct wharf_endpoint_options options = {.size = sizeof(options),
						 .kind = WHARF_KIND_RECEIVE_QUEUE,
						 .receive_depth = 1,
						 .flags = WHARF_ENDPOINT_RETRY};
	struct wharf_completion completion;
	struct wharf_endpoint *own;
	struct side *member;
	struct wharf_cq *cq;

	START();
	OK(wharf_cq_open(server->loop, NULL, &cq));
	OK(wharf_endpoint_open(server->loop, cq, &options, &own));
	member = BESIDE(server, RELIABLE, .receive_queue = own);
	side_aim(client, member);
	ENDS(post_send(client, NULL, 0), NOT_READY);

	OK(wharf_receive(own, NULL, 0, cq));
	REFUSED(wharf_receive(own, NULL, 0, NULL), EAGAIN, "full");
	SUCCEEDS(post_send(client, NULL, 0));
	cr_assert_eq(wharf_cq_wait(cq, &completion, 1, PATIENCE_US), 1);
	cr_assert(completion.context == cq && completion.endpoint == side_id(member));

	REFUSED(wharf_endpoint_close(own), EBUSY, "queue");
	side_close_endpoint(member);
	OK(wharf_endpoint_close(own));
	OK(wharf_cq_close(cq));
}

Test(shared_queues, outlive_a_member_and_keep_its_whole_messages)
{
	struct job *tagged;

	start_sharing();
	tagged = ASK(queue, RECEIVE, .buffer = blank(8), .length = 8, .flags = WHARF_TAGGED);
	for (size_t i = 0; i < 2; i++) {
		struct job *whole = send_held(i, 100, 0, 0);
		struct job *unpulled = send_held(i, PULLED_BYTES, 0, 0);

		if (i == 0)
			side_close_endpoint(members[i]);
		else
			SET_STATE(members[i], ERROR);
		ENDS(unpulled, NO_ENDPOINT);
		ENDS(post_send(senders[i], NULL, 0), NO_ENDPOINT);
		cr_assert_eq(side_info(queue).held_messages, 1);
		check_came_through(post_receive(queue, blank(100), 100), whole, i);
	}
	IN_ERROR(members[1]);
	check_came_through(
		tagged,
		ASK(senders[2], SEND, .buffer = noise(8), .length = 8, .flags = WHARF_TAGGED), 2);
}

Test(shared_queues, in_error_flush_and_take_nothing_until_reset)
{
	struct job *unpulled;
	struct job *receive;

	start_sharing();
	receive = ASK(queue, RECEIVE, .flags = WHARF_TAGGED);
	send_held(0, 8, 0, 0);
	unpulled = send_held(1, PULLED_BYTES, 0, 0);
	SET_STATE(queue, ERROR);
	UNASKED(queue, FLUSHED);
	cr_assert(receive->done && receive->turn < queue->unasked_turn);
	ENDS(receive, FLUSHED);
	/* It takes its members with it. */
	for (size_t i = 0; i < MEMBERS; i++) {
		EVENT(server, ENDPOINT_ERROR);
		UNASKED(members[i], FLUSHED);
	}
	OWN_EVENT(queue, RECEIVE_QUEUE_ERROR);
	ENDS(unpulled, NO_ENDPOINT);
	cr_assert_eq(side_stats(server).held_messages, 0);
	REFUSED(wharf_receive(queue->endpoint, NULL, 0, NULL), EPIPE, "error");

	ENDS(post_send(senders[2], NULL, 0), NO_ENDPOINT);
	SET_STATE(members[0], RESET);
	REFUSED(wharf_endpoint_set_state(members[0]->endpoint, WHARF_STATE_READY), EINVAL, "queue");
	side_revive(queue);
	SET_STATE(members[0], READY);
	cr_assert_eq(EXCHANGE(senders[0], queue, 100).endpoint, 10);
}

static void
consume_one(struct side *sender, const struct side *owner)
{
	uint32_t pending = owner->pending;

	SUCCEEDS(post_send(sender, NULL, 0));
	EVENTUALLY(owner->pending == pending - 1);
}

static void
check_watermark(struct side *from, struct side *owner)
{
	for (int i = 0; i < 5; i++)
		post_receive(owner, NULL, 0);
	OK(wharf_endpoint_arm_watermark(owner->endpoint, 4));
	consume_one(from, owner);
	NO_EVENT(owner);
	cr_assert_eq(side_info(owner).watermark, 4);
	consume_one(from, owner);
	OWN_EVENT(owner, WATERMARK);
	cr_assert_eq(side_info(owner).watermark, 0);
	consume_one(from, owner);

	OK(wharf_endpoint_arm_watermark(owner->endpoint, 2));
	OK(wharf_endpoint_arm_watermark(owner->endpoint, 0));
	consume_one(from, owner);
	NO_EVENT(owner);
	OK(wharf_endpoint_arm_watermark(owner->endpoint, 2));
	OWN_EVENT(owner, WATERMARK);
}

Test(shared_queues, watermark_gives_one_event_when_receives_run_low)
{
	start_sharing();
	check_watermark(senders[1], queue);
	check_watermark(client, server);
}

Test(shared_queues, message_of_an_old_connection_is_not_taken_for_a_new_ones)
{
	struct side *listener;
	struct side *caller;
	struct side *acceptor;
	struct job *receive;

	START();
	queue = BESIDE(server, RECEIVE_QUEUE);
	listener = BESIDE(server, LISTENER);
	for (size_t length = 1; length <= 2; length++) {
		acceptor = BESIDE(server, CONNECTED, .receive_queue = queue->endpoint);
		caller = BESIDE(client, CONNECTED);
		side_connect(caller, listener, acceptor);
		SUCCEEDS(SEND(caller, length));
		if (length == 1) {
			side_close_endpoint(caller);
			OWN_EVENT(acceptor, DISCONNECTED);
			side_close_endpoint(acceptor);
		}
	}
	receive = RECEIVE(queue, 8);
	cr_assert_eq(SUCCEEDS(receive).endpoint, side_id(acceptor));
	cr_assert_eq(receive->completion.peer, side_info(acceptor).peer);
	cr_assert_eq(receive->completion.length, 2, "it is the old connection's message");
}
