/* Endpoints with WHARF_POLICY_PLAIN, which admit only peers that have their token. */
#include "kinds.h"

#define TOKEN UINT64_C(0x8000000000000001)

#define GUARDED(kind) BESIDE(server, kind, .policy = WHARF_POLICY_PLAIN, .token = TOKEN)

SUITE(endpoint_tokens);

static void
present(const struct side *side, uint64_t token)
{
	OK(wharf_peer_set_token(side->loop, side->peer, token));
}

static void
check_turned_away(const struct job *job)
{
	struct wharf_completion completion = ENDS(job, REMOTE_ACCESS);

	cr_assert(completion.cause == WHARF_CAUSE_TOKEN && completion.effect == WHARF_EFFECT_NONE);
}

static uint64_t
token_of(const struct side *side)
{
	struct wharf_endpoint_options options = {.size = sizeof(options)};

	OK(wharf_endpoint_query(side->endpoint, &options, NULL));
	return options.token;
}

static void
check_all_turned_away(void)
{
	uint8_t *memory = blank(8);
	struct wharf_remote remote = side_share(server, memory, 8, READ_WRITE);

	check_turned_away(post_send(client, noise(8), 8));
	check_turned_away(post_send(client, noise(PULLED_BYTES), PULLED_BYTES));
	check_turned_away(post_write(client, noise(8), 8, remote));
	check_turned_away(post_read(client, blank(8), 8, remote));
	UNTOUCHED(memory, 8);
	cr_assert_eq(side_stats(server).held_messages, 0);
}

Test(endpoint_tokens, each_request_needs_the_right_one)
{
	struct wharf_remote remote;
	struct job *jobs[3];
	uint64_t token;

	START(.server.endpoint.policy = WHARF_POLICY_PLAIN);
	remote = side_share(server, blank(8), 8, READ_WRITE);
	token = token_of(server);
	cr_assert_neq(token, token_of(BESIDE(server, RELIABLE, .policy = WHARF_POLICY_PLAIN)));
	check_all_turned_away();
	present(client, token ^ UINT64_C(1) << 63);
	check_all_turned_away();

	present(client, token);
	server->peer = EXCHANGE(client, server, 8).peer;
	EXCHANGE(client, server, PULLED_BYTES);
	EXCHANGE(server, client, PULLED_BYTES);

	/* Each presents the token that was set when it was posted. */
	for (size_t i = 0; i < RTE_DIM(jobs); i++) {
		present(client, token + i % 2);
		jobs[i] = post_write(client, noise(8), 8, remote);
	}
	SUCCEEDS(jobs[0]);
	check_turned_away(jobs[1]);
	SUCCEEDS(jobs[2]);

	/* What one endpoint was shown does not open its successor. */
	side_close_endpoint(server);
	side_open_endpoint(server, (struct wharf_endpoint_options){.policy = WHARF_POLICY_PLAIN});
	check_all_turned_away();
	side_aim(client, BESIDE(server, RELIABLE));
	present(client, token);
	SUCCEEDS(post_write(client, noise(8), 8, remote));
}

static void
check_group(void)
{
	struct side *group = GUARDED(GROUP);
	wharf_peer_t handles[2];

	OK(wharf_group_add(group->endpoint, GUARDED(RELIABLE)->endpoint));
	OK(wharf_group_add(
		group->endpoint,
		BESIDE(server, RELIABLE, .policy = WHARF_POLICY_PLAIN, .token = ~TOKEN)->endpoint));
	side_aim(client, group);
	check_turned_away(ASK(client, RESOLVE));
	present(client, TOKEN);
	SUCCEEDS(ASK(client, RESOLVE));
	SUCCEEDS(ASK(client, SEND, .flags = WHARF_HINTED, .hint = 0));
	check_turned_away(ASK(client, SEND, .flags = WHARF_HINTED, .hint = 1));
	OK(wharf_group_members(client->loop, client->peer, handles, RTE_DIM(handles)));
	OK(wharf_peer_set_token(client->loop, handles[1], ~TOKEN));
	SUCCEEDS(ASK(client, SEND, .flags = WHARF_HINTED, .hint = 1));
}

static void
check_listener(void)
{
	struct side *caller = BESIDE(client, CONNECTED);
	struct side *acceptor = BESIDE(server, CONNECTED);
	struct side *listener = GUARDED(LISTENER);

	side_call(caller, listener, NULL, 0);
	cr_assert_eq(OWN_EVENT(caller, REJECTED).status, WHARF_STATUS_REMOTE_ACCESS);
	side_aim(caller, listener);
	present(caller, TOKEN);
	side_connect(caller, listener, acceptor);
	EXCHANGE(caller, acceptor, 8);
}

static void
check_unreliable(void)
{
	struct side *sender = BESIDE(client, UNRELIABLE);
	struct side *target = GUARDED(UNRELIABLE);
	struct job *receive = post_receive(target, blank(8), 8);
	uint8_t *message = noise(8);

	side_aim(sender, target);
	for (uint64_t wrong = 0; wrong < 10; wrong++) {
		SUCCEEDS(post_send(sender, noise(8), 8));
		present(sender, wrong + 2);
	}
	present(sender, TOKEN);
	EVENTUALLY((SUCCEEDS(post_send(sender, message, 8)), receive->done));
	RECEIVES(receive, message, 8);
}

Test(endpoint_tokens, guard_the_other_kinds_too)
{
	START();
	check_group();
	check_listener();
	check_unreliable();
}
