/* Unreliable endpoints. A damaged link may lose any message, so these send until one arrives. */
#include "kinds.h"

#define START_UNRELIABLE(...)                                                                      \
	START(.server.endpoint.kind = WHARF_KIND_UNRELIABLE,                                       \
	      .client.endpoint.kind = WHARF_KIND_UNRELIABLE, __VA_ARGS__)

SUITE(unreliable);

static void
send_and_linger(struct side *from, struct wharf_request send)
{
	send.op = WHARF_OP_SEND;
	SUCCEEDS(post(from, send));
	sides_run_for(MILLISECOND_US);
}

/* The receive is on a new endpoint, where no late copy of an earlier message can land. */
static struct job *
deliver(struct side *from, const struct side *near, struct wharf_request send, size_t room)
{
	struct side *to = BESIDE(near, UNRELIABLE);
	struct job *receive = post_receive(to, blank(room), room);

	side_aim(from, to);
	for (uint64_t deadline = now_us() + PATIENCE_US; !receive->done;) {
		cr_assert_lt(now_us(), deadline, "no message arrived");
		send_and_linger(from, send);
	}
	return receive;
}

#define DELIVER(from, near, room, ...)                                                             \
	deliver(from, near, (struct wharf_request){__VA_ARGS__}, room)

Test(unreliable, messages_arrive_whole_up_to_one_packet)
{
	uint8_t *message = noise(2 * KIB);
	struct iovec pieces[] = {{message, 10}, {message + 10, 90}};
	struct wharf_completion completion;
	struct job *receive;
	size_t most;

	START_UNRELIABLE();
	most = side_limits(client).max_one_packet;
	const size_t lengths[] = {0, 1, most - 8, most};

	for (size_t i = 0; i < RTE_DIM(lengths); i++) {
		receive = DELIVER(client, server, 2 * KIB, .buffer = message, .length = lengths[i]);
		completion = RECEIVES(receive, message, lengths[i]);
		cr_assert(completion.flags == 0 && side_knows(server, completion.peer, client));
		if (lengths[i] == most)
			continue;
		receive = DELIVER(client, server, 2 * KIB, .buffer = message, .length = lengths[i],
				  .flags = WHARF_IMMEDIATE, .value = ~i);
		completion = RECEIVES(receive, message, lengths[i]);
		cr_assert(completion.flags == WHARF_COMPLETION_IMMEDIATE &&
			  completion.immediate == ~i);
	}
	REFUSED(wharf_send(client->endpoint, client->peer, message, most + 1, NULL), EMSGSIZE,
		"unreliable");
	REFUSED(job_try(zeroed(sizeof(*receive)), client,
			(struct wharf_request){.op = WHARF_OP_SEND,
					       .flags = WHARF_IMMEDIATE,
					       .buffer = message,
					       .length = most - 7}),
		EMSGSIZE, "unreliable");

	RECEIVES(DELIVER(client, server, 100, .pieces = pieces, .piece_count = 2), message, 100);
	receive = DELIVER(client, server, 60, .buffer = message, .length = 100);
	cr_assert_eq(ENDS(receive, TRUNCATED).length, 100);
	SAME(receive->request.buffer, message, 60);
	/* The client does not listen, so this takes the channel that it opened. */
	RECEIVES(DELIVER(server, client, 100, .buffer = message, .length = 100), message, 100);
}

Test(unreliable, message_is_dropped_if_no_receive_of_its_kind_waits)
{
	uint8_t *memory = blank(8);
	struct wharf_remote remote;
	struct side *reliable[2];
	struct job *receive;

	START_UNRELIABLE();
	while (side_stats(server).dropped_unreceived == 0) {
		send_and_linger(client, (struct wharf_request){.buffer = noise(8), .length = 8});
		cr_assert_eq(side_stats(server).messages_held, 0);
	}

	reliable[0] = BESIDE(client, RELIABLE);
	reliable[1] = BESIDE(server, RELIABLE);
	receive = post_receive(reliable[1], blank(8), 8);
	side_aim(client, reliable[1]);
	for (int i = 0; i < 10; i++)
		send_and_linger(client, (struct wharf_request){.buffer = noise(8), .length = 8});
	side_aim(reliable[0], reliable[1]);
	RECEIVES(receive, post_send(reliable[0], noise(8), 8)->request.buffer, 8);
	cr_assert_eq(side_stats(server).messages_held, 0);

	side_aim(reliable[0], server);
	remote = side_share(server, memory, 8, READ_WRITE);
	post_receive(server, blank(8), 8);
	WRONG_KIND(post_send(reliable[0], noise(8), 8));
	WRONG_KIND(post_write(reliable[0], noise(8), 8, remote));
	WRONG_KIND(post_read(reliable[0], blank(8), 8, remote));
	UNTOUCHED(memory, 8);
}

Test(unreliable, lost_message_is_never_sent_again_and_none_comes_twice)
{
	enum {
		COUNT = 200
	};
	uint32_t *numbers = zeroed(COUNT * sizeof(*numbers));
	uint8_t *seen = zeroed(COUNT);
	struct job *receives[COUNT];
	struct side *reliable[2];
	size_t arrived = 0;

	START_UNRELIABLE(.server_keys = "loss=15%,dup=15%,seed=3");
	reliable[0] = BESIDE(client, RELIABLE);
	reliable[1] = BESIDE(server, RELIABLE);
	side_aim(reliable[0], reliable[1]);
	for (uint32_t i = 0; i < COUNT; i++)
		receives[i] = post_receive(server, &numbers[i], sizeof(numbers[i]));
	for (uint32_t i = 0; i < COUNT; i++) {
		SUCCEEDS(post_send(client, &i, sizeof(i)));
		/* These share the channel, and make it find its losses. */
		if (i % 20 == 19)
			EXCHANGE(reliable[0], reliable[1], 3000);
	}
	sides_run_for(A_WHILE_US);

	for (; arrived < COUNT && receives[arrived]->done; arrived++) {
		cr_assert_eq(SUCCEEDS(receives[arrived]).length, sizeof(uint32_t));
		cr_assert(numbers[arrived] < COUNT && seen[numbers[arrived]]++ == 0);
	}
	cr_assert(arrived > 0 && arrived < COUNT - 5, "%zu arrived", arrived);
}

Test(unreliable, message_must_fit_the_peers_packets_too)
{
	uint8_t *message = noise(2 * KIB);
	size_t most;

	START_UNRELIABLE(.server_keys = "mtu=576");
	most = side_limits(server).max_one_packet;
	cr_assert_gt(side_limits(client).max_one_packet, KIB);
	/* The first is posted before the peer's limit is known, and the second after. */
	for (int i = 0; i < 2; i++) {
		cr_assert_eq(ENDS(post_send(client, message, KIB), LOCAL_LENGTH).effect,
			     WHARF_EFFECT_NONE);
		RECEIVES(DELIVER(client, server, KIB, .buffer = message, .length = most), message,
			 most);
	}
}

/* The fixture runs a whole turn before each poll, which would hide a fault in the poll's own. */
Test(unreliable, poll_that_sends_some_gives_their_completions_later)
{
	struct job *sends[4];

	START_UNRELIABLE(.client.loop.flags = WHARF_LOOP_MANUAL);
	SUCCEEDS(post_send(client, noise(8), 8));
	/* The first leaves at once, and completes. The rest wait for the poll that takes it. */
	for (size_t i = 0; i < RTE_DIM(sends); i++)
		sends[i] = post_send(client, noise(8), 8);
	for (size_t i = 0; i < RTE_DIM(sends); i++) {
		uint64_t deadline = now_us() + PATIENCE_US;
		struct wharf_completion one = {0};

		while (OK(wharf_cq_poll(client->cq, &one, 1)) == 0)
			CHECK(now_us() < deadline, "completion %zu never came", i);
		cr_assert_eq(one.context, sends[i], "completion %zu has op %u", i, one.op);
		job_file(&one);
	}
}

Test(unreliable, buffered_endpoint_holds_as_many_as_its_depth)
{
	enum {
		DEPTH = 3
	};
	uint8_t *message = noise(100);

	START(.client.endpoint.kind = WHARF_KIND_UNRELIABLE,
	      .server.endpoint = {.kind = WHARF_KIND_UNRELIABLE,
				  .flags = WHARF_ENDPOINT_SOCKETLIKE,
				  .receive_depth = DEPTH});
	/* Twice, to show that receiving them gives their room back. */
	for (int round = 0; round < 2; round++) {
		uint64_t deadline = now_us() + PATIENCE_US;
		uint64_t dropped = side_stats(server).dropped_unreceived;

		while (side_stats(server).dropped_unreceived == dropped ||
		       side_info(server).held_messages < DEPTH) {
			cr_assert_lt(now_us(), deadline, "none was held, or none dropped");
			send_and_linger(client,
					(struct wharf_request){.buffer = message, .length = 100});
		}
		cr_assert_eq(side_info(server).held_messages, DEPTH);
		for (int i = 0; i < DEPTH && round == 0; i++)
			RECEIVES(post_receive(server, blank(100), 100), message, 100);
	}
}
