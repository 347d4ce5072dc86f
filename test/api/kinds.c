/* Wrong arguments to the calls of connections, groups, states and watches. */
#include "kinds.h"

SUITE(kinds);

static uint8_t data[WHARF_EVENT_DATA_MAX + 1];

Test(kinds, null_is_refused)
{
	struct wharf_completion completion;
	struct side *caller;
	struct side *group;

	REFUSED(wharf_connect(NULL, 1, NULL, 0), EINVAL, "`endpoint`");
	REFUSED(wharf_accept(NULL, 1, NULL, 0), EINVAL, "`endpoint`");
	REFUSED(wharf_reject(NULL, 1, NULL, 0), EINVAL, "`listener`");
	REFUSED(wharf_shutdown(NULL), EINVAL, "`endpoint`");
	REFUSED(wharf_endpoint_query(NULL, NULL, NULL), EINVAL, "`endpoint`");
	REFUSED(wharf_endpoint_set_state(NULL, WHARF_STATE_READY), EINVAL, "`endpoint`");
	REFUSED(wharf_endpoint_flush(NULL, &completion, 1), EINVAL, "`endpoint`");
	REFUSED(wharf_endpoint_arm_watermark(NULL, 1), EINVAL, "`endpoint`");
	REFUSED(wharf_group_members(NULL, 1, NULL, 0), EINVAL, "`loop`");
	REFUSED(wharf_peer_watch(NULL, 1), EINVAL, "`loop`");
	REFUSED(wharf_peer_unwatch(NULL, 1), EINVAL, "`loop`");
	REFUSED(wharf_peer_set_token(NULL, 1, 1), EINVAL, "`loop`");

	START(.server.endpoint.kind = WHARF_KIND_LISTENER);
	caller = BESIDE(client, CONNECTED);
	group = BESIDE(client, GROUP);
	REFUSED(wharf_connect(caller->endpoint, client->peer, NULL, 1), EINVAL, "NULL");
	REFUSED(wharf_accept(caller->endpoint, 1, NULL, 1), EINVAL, "NULL");
	REFUSED(wharf_reject(server->endpoint, 1, NULL, 1), EINVAL, "NULL");
	REFUSED(wharf_group_add(NULL, client->endpoint), EINVAL, "`group`");
	REFUSED(wharf_group_add(group->endpoint, NULL), EINVAL, "`member`");
	REFUSED(wharf_group_remove(NULL, client->endpoint), EINVAL, "`group`");
	REFUSED(wharf_group_remove(group->endpoint, NULL), EINVAL, "`member`");
	REFUSED(wharf_group_members(client->loop, client->peer, NULL, 1), EINVAL, "`members`");
	SET_STATE(client, SUSPENDED);
	REFUSED(wharf_endpoint_flush(client->endpoint, NULL, 1), EINVAL, "`completions`");
}

Test(kinds, wrong_steps_of_a_connection)
{
	struct side *acceptor;
	struct side *reset;
	struct side *spare;
	uint64_t call;

	START(.server.endpoint.kind = WHARF_KIND_LISTENER,
	      .client.endpoint.kind = WHARF_KIND_CONNECTED);
	acceptor = BESIDE(server, CONNECTED);
	spare = BESIDE(server, CONNECTED);
	reset = BESIDE(server, CONNECTED, .flags = WHARF_ENDPOINT_RESET);
	side_aim(reset, server);
	REFUSED(wharf_connect(BESIDE(client, RELIABLE)->endpoint, client->peer, NULL, 0),
		EOPNOTSUPP, "WHARF_KIND_CONNECTED");
	REFUSED(wharf_connect(reset->endpoint, reset->peer, NULL, 0), EPIPE, "ready");
	REFUSED(wharf_connect(client->endpoint, WHARF_PEER_ANY, NULL, 0), ENOENT, "peer");
	REFUSED(wharf_connect(client->endpoint, ~client->peer, NULL, 0), ENOENT, "peer");
	REFUSED(wharf_connect(client->endpoint, client->peer, data, sizeof(data)), EMSGSIZE, "256");
	REFUSED(wharf_shutdown(client->endpoint), ENOTCONN, "connection");
	REFUSED(wharf_send(client->endpoint, client->peer, NULL, 0, NULL), ENOTCONN, "connect");

	OK(wharf_connect(client->endpoint, client->peer, NULL, 0));
	call = EVENT(server, CALL).call;
	REFUSED(wharf_connect(client->endpoint, client->peer, NULL, 0), EISCONN, "connection");
	REFUSED(wharf_send(client->endpoint, WHARF_PEER_ANY, NULL, 0, NULL), ENOTCONN, "connect");
	REFUSED(wharf_accept(server->endpoint, call, NULL, 0), EOPNOTSUPP, "WHARF_KIND_CONNECTED");
	REFUSED(wharf_accept(reset->endpoint, call, NULL, 0), EPIPE, "ready");
	REFUSED(wharf_accept(acceptor->endpoint, ~call, NULL, 0), ENOENT, "call");
	REFUSED(wharf_accept(BESIDE(client, CONNECTED)->endpoint, call, NULL, 0), ENOENT, "call");
	REFUSED(wharf_accept(acceptor->endpoint, call, data, sizeof(data)), EMSGSIZE, "256");
	REFUSED(wharf_reject(acceptor->endpoint, call, NULL, 0), EOPNOTSUPP, "listener");
	REFUSED(wharf_reject(server->endpoint, ~call, NULL, 0), ENOENT, "call");
	REFUSED(wharf_reject(BESIDE(server, LISTENER)->endpoint, call, NULL, 0), ENOENT, "call");
	REFUSED(wharf_reject(server->endpoint, call, data, sizeof(data)), EMSGSIZE, "256");

	/* None of that used the call up. */
	OK(wharf_accept(acceptor->endpoint, call, NULL, 0));
	EVENT(client, CONNECTED);
	REFUSED(wharf_accept(spare->endpoint, call, NULL, 0), ENOENT, "call");
	REFUSED(wharf_reject(server->endpoint, call, NULL, 0), ENOENT, "call");
	REFUSED(wharf_accept(acceptor->endpoint, call, NULL, 0), EISCONN, "connection");
	REFUSED(wharf_connect(client->endpoint, client->peer, NULL, 0), EISCONN, "connection");
	REFUSED(wharf_send(client->endpoint, client->peer, NULL, 0, NULL), EINVAL, "peer");
	client->peer = WHARF_PEER_ANY;
	EXCHANGE(client, acceptor, 8);
}

Test(kinds, wrong_members_and_peers)
{
	struct side *member;
	struct side *other;

	START(.spare_loops = 1, .server.endpoint.kind = WHARF_KIND_GROUP);
	member = BESIDE(server, RELIABLE);
	other = BESIDE(server, GROUP);
	REFUSED(wharf_group_add(member->endpoint, member->endpoint), EINVAL, "group");
	for (uint32_t kind = WHARF_KIND_CONNECTED; kind <= WHARF_KIND_RECEIVE_QUEUE; kind++) {
		struct side *side =
			side_beside(server, (struct wharf_endpoint_options){.kind = kind});

		REFUSED(wharf_group_add(server->endpoint, side->endpoint), EINVAL, "reliable");
	}
	REFUSED(wharf_group_add(server->endpoint,
				side_open(server->device, (struct side_options){0})->endpoint),
		EINVAL, "listen");
	REFUSED(wharf_group_remove(server->endpoint, member->endpoint), ENOENT, "member");
	OK(wharf_group_add(server->endpoint, member->endpoint));
	REFUSED(wharf_group_add(server->endpoint, member->endpoint), EEXIST, "group");
	REFUSED(wharf_group_add(other->endpoint, member->endpoint), EEXIST, "group");
	REFUSED(wharf_group_remove(other->endpoint, member->endpoint), ENOENT, "member");
	cr_assert_eq(SUCCEEDS(ASK(client, RESOLVE)).length, 1);

	OK(wharf_peer_remove(client->loop, client->peer));
	REFUSED(wharf_group_members(client->loop, client->peer, NULL, 0), ENOENT, "peer");
	REFUSED(wharf_peer_watch(client->loop, client->peer), ENOENT, "peer");
	REFUSED(wharf_peer_unwatch(client->loop, client->peer), ENOENT, "peer");
	REFUSED(wharf_peer_set_token(client->loop, client->peer, 1), ENOENT, "peer");
}

Test(kinds, each_refuses_what_it_has_no_queue_for)
{
	struct side *without[4];
	struct side *queue;

	START();
	queue = BESIDE(client, RECEIVE_QUEUE);
	without[0] = BESIDE(client, LISTENER);
	without[1] = BESIDE(client, GROUP);
	without[2] = BESIDE(client, RELIABLE, .receive_queue = queue->endpoint);
	without[3] = queue;
	for (size_t i = 0; i < RTE_DIM(without); i++) {
		struct wharf_endpoint *endpoint = without[i]->endpoint;

		if (i != 2)
			REFUSED(wharf_send(endpoint, client->peer, NULL, 0, NULL), EOPNOTSUPP,
				"queue");
		if (i == 3)
			continue;
		REFUSED(wharf_receive(endpoint, NULL, 0, NULL), EOPNOTSUPP, "queue");
		REFUSED(wharf_endpoint_arm_watermark(endpoint, 1), EOPNOTSUPP, "queue");
	}
	EXCHANGE(without[2], server, 8);
}

Test(kinds, unreliable_takes_plain_messages_alone)
{
	static const struct wharf_request wrong[] = {
		{.op = WHARF_OP_WRITE},
		{.op = WHARF_OP_READ},
		{.op = WHARF_OP_NOP},
		{.op = WHARF_OP_ATOMIC,
		 .length = 8,
		 .atomic = {data, NULL, WHARF_ATOMIC_ADD, WHARF_TYPE_UINT64}},
		{.op = WHARF_OP_SEND, .flags = WHARF_TAGGED},
		{.op = WHARF_OP_RECEIVE, .flags = WHARF_TAGGED},
		{.op = WHARF_OP_SEND, .flags = WHARF_INVALIDATE},
		{.op = WHARF_OP_SEND, .flags = WHARF_RELAXED},
		{.op = WHARF_OP_SEND, .flags = WHARF_FENCE},
		{.op = WHARF_OP_SEND, .flags = WHARF_DEPENDENT},
		{.op = WHARF_OP_SEND, .flags = WHARF_ORDERED_COMPLETION},
	};
	struct job job;

	START(.client.endpoint.kind = WHARF_KIND_UNRELIABLE);
	for (size_t i = 0; i < RTE_DIM(wrong); i++)
		REFUSED(job_try(&job, client, wrong[i]), EOPNOTSUPP, "unreliable");
	cr_assert_eq(side_info(client).send_head + side_info(client).receive_head, 0);
}

Test(kinds, wrong_states_and_queries)
{
	size_t known = offsetof(struct wharf_endpoint_info, held_bytes);
	struct wharf_endpoint_info *info = (void *)blank(sizeof(*info));
	struct wharf_completion completion;

	START(.client.endpoint.flags = WHARF_ENDPOINT_RESET);
	REFUSED(wharf_endpoint_flush(client->endpoint, &completion, 1), EINVAL, "suspended");
	SET_STATE(client, READY);
	REFUSED(wharf_endpoint_flush(client->endpoint, &completion, 1), EINVAL, "suspended");
	REFUSED(wharf_endpoint_set_state(client->endpoint, 0), EINVAL, "state");
	REFUSED(wharf_endpoint_set_state(client->endpoint, WHARF_STATE_ERROR + 1), EINVAL, "state");

	OK(wharf_endpoint_query(client->endpoint, NULL, NULL));
	REFUSED(wharf_endpoint_query(client->endpoint, &(struct wharf_endpoint_options){0}, NULL),
		EINVAL, "size");
	info->size = 0;
	REFUSED(wharf_endpoint_query(client->endpoint, NULL, info), EINVAL, "size");
	info->size = known;
	OK(wharf_endpoint_query(client->endpoint, NULL, info));
	cr_assert(info->size == known && info->peer == WHARF_PEER_ANY);
	UNTOUCHED(&info->held_bytes, sizeof(*info) - known);
	EXCHANGE(client, server, 8);
}
