/* What wharf_endpoint_query() reads back. */
#include "kinds.h"

SUITE(attributes);

static void
check_options(const struct side *side, struct wharf_endpoint_options expected)
{
	struct wharf_endpoint_options options;

	memset(&options, BLANK, sizeof(options));
	options.size = expected.size = sizeof(options);
	OK(wharf_endpoint_query(side->endpoint, &options, NULL));
	SAME(&options, &expected, sizeof(options));
}

Test(attributes, are_those_given_with_the_defaults_filled_in)
{
	struct wharf_endpoint_options given = {
		.context = &given,
		.flags = WHARF_ENDPOINT_SUSPEND_ON_ERROR | WHARF_ENDPOINT_RETRY,
		.id = 77,
		.send_depth = 5,
		.eager_bytes = 3000,
		.priority = 6,
		.hold_bytes = 12345,
		.hold_messages = WHARF_UNLIMITED,
		.retry_delay_us = 250,
		.retry_limit = 9,
		.receive_depth = 11,
		.policy = WHARF_POLICY_PLAIN,
		.token = 0xfeed,
	};
	struct side *side;

	START();
	OK(wharf_cq_open(client->loop, NULL, &given.receive_cq));
	OK(wharf_counter_open(client->loop, NULL, &given.counters[WHARF_COUNTED_READS]));
	check_options(side_beside(client, given), given);

	side = BESIDE(client, CONNECTED, .flags = WHARF_ENDPOINT_RETRY);
	check_options(side, (struct wharf_endpoint_options){.context = side,
							    .kind = WHARF_KIND_CONNECTED,
							    .flags = WHARF_ENDPOINT_RETRY,
							    .retry_delay_us = MILLISECOND_US,
							    .id = 1,
							    .send_depth = 1024,
							    .eager_bytes = 32 * KIB,
							    .receive_cq = client->cq,
							    .hold_bytes = 32 * MIB,
							    .hold_messages = 4096,
							    .receive_depth = 1024,
							    .policy = WHARF_POLICY_NONE});
	for (uint32_t priority = 0; priority <= WHARF_PRIORITY_MAX; priority++)
		cr_assert_eq(side_info(BESIDE(client, RELIABLE, .priority = priority)).dscp,
			     priority == 0 ? 0 : 16 + 2 * priority);
}

#define INDICES(side, ...)                                                                         \
	do {                                                                                       \
		struct wharf_endpoint_info actual = side_info(side);                               \
		struct wharf_endpoint_info expected = {                                            \
			.size = sizeof(expected), .state = WHARF_STATE_READY, __VA_ARGS__};        \
                                                                                                   \
		SAME(&actual, &expected, sizeof(actual));                                          \
	} while (0)

Test(attributes, indices_follow_the_queues)
{
	struct job *pulled;
	struct job *tagged;

	START();
	INDICES(client);
	for (int i = 0; i < 3; i++)
		post_receive(server, blank(8), 8);
	tagged = ASK(server, RECEIVE, .flags = WHARF_TAGGED);
	INDICES(server, .receive_head = 4, .receives_waiting = 4);

	ASK(client, SEND, .flags = WHARF_UNSIGNALLED);
	for (int i = 0; i < 2; i++)
		post_send(client, NULL, 0);
	SUCCEEDS(ASK(client, SEND, .buffer = noise(100), .length = 100,
		     .flags = WHARF_ORDERED_COMPLETION));
	pulled = post_send(client, noise(PULLED_BYTES), PULLED_BYTES);
	EVENTUALLY(side_stats(server).held_messages == 2 && server->pending == 1);
	INDICES(client, .send_head = 5, .send_tail = 4);
	INDICES(server, .receive_head = 4, .receive_tail = 3, .receives_waiting = 1,
		.held_messages = 2, .held_bytes = 100);

	OK(wharf_cancel(server->endpoint, tagged));
	ENDS(tagged, CANCELLED);
	SUCCEEDS(post_receive(server, blank(100), 100));
	SUCCEEDS(post_receive(server, blank(PULLED_BYTES), PULLED_BYTES));
	SUCCEEDS(pulled);
	INDICES(client, .send_head = 5, .send_tail = 5);
	INDICES(server, .receive_head = 6, .receive_tail = 6);
}

Test(attributes, unsignalled_requests_are_counted_until_they_end)
{
	uint8_t *bytes = noise(PULLED_BYTES);
	struct wharf_request send = {.op = WHARF_OP_SEND,
				     .flags = WHARF_UNSIGNALLED,
				     .buffer = bytes,
				     .length = PULLED_BYTES};

	START();
	send.peer = client->peer;
	OK(wharf_post(client->endpoint, &send, 1));
	post_send(client, bytes, PULLED_BYTES);
	cr_assert_eq(side_info(client).unsignalled, 1);
	EVENTUALLY(side_info(server).held_messages == 2);
	cr_assert_eq(side_info(client).unsignalled, 1);
	RECEIVES(post_receive(server, blank(PULLED_BYTES), PULLED_BYTES), bytes, PULLED_BYTES);
	EVENTUALLY(side_info(client).unsignalled == 0);
}
