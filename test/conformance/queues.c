/* Full queues: -EAGAIN, and a completion for everything that was accepted. */
#include "fixture.h"

/* Not a power of two, which a ring might round it up to. */
#define DEPTH 5

SUITE(queues);

static struct wharf_request
message(void)
{
	return (struct wharf_request){.op = WHARF_OP_SEND, .buffer = noise(8), .length = 8};
}

static struct wharf_request
inbox(void)
{
	return (struct wharf_request){.op = WHARF_OP_RECEIVE, .buffer = blank(8), .length = 8};
}

/* Posts `count` without polling, and checks that there is no room for another. */
static void
fill(struct side *side, struct wharf_request (*make)(void), int count)
{
	struct job refused;

	for (int i = 0; i < count; i++)
		OK(job_try(zeroed(sizeof(struct job)), side, make()));
	REFUSED(job_try(&refused, side, make()), EAGAIN, "full");
}

static void
post_many(struct side *side, struct wharf_request (*make)(void), int count)
{
	for (int i = 0; i < count; i++)
		post(side, make());
}

Test(queues, full_send_queue)
{
	START(.client.endpoint.send_depth = DEPTH, .server.loop.flags = WHARF_LOOP_MANUAL);
	for (int round = 1; round <= 3; round++) {
		side_freeze(server);
		fill(client, message, DEPTH);
		side_thaw(server);
		EVENTUALLY(client->pending == 0);
		cr_assert_eq(side_stats(server).held_messages, (uint64_t)round * DEPTH);
	}
}

Test(queues, full_receive_queue)
{
	START(.server.endpoint.receive_depth = DEPTH);
	for (int round = 0; round < 3; round++) {
		fill(server, inbox, DEPTH);
		post_many(client, message, DEPTH);
		EVENTUALLY(server->pending == 0);
	}
	cr_assert_eq(side_stats(server).held_messages, 0);
}

Test(queues, full_completion_queue_is_freed_only_by_polling)
{
	struct side *other;

	START(.client.cq.depth = DEPTH);
	other = side_beside(client, (struct wharf_endpoint_options){0});
	for (int round = 1; round <= 3; round++) {
		side_freeze(client); /* Its background thread goes on. */
		fill(client, message, DEPTH);
		EVENTUALLY(side_stats(server).held_messages == (uint64_t)round * DEPTH);
		side_thaw(client);
		fill(client, message, 0);
		fill(client, inbox, 0);
		fill(other, message, 0);
		EVENTUALLY(client->pending == 0);
	}
}

Test(queues, burst_is_accepted_as_far_as_there_is_room)
{
	struct wharf_request requests[DEPTH + 3];
	struct wharf_completion completion;

	START(.client.cq.depth = DEPTH);
	for (size_t i = 0; i < RTE_DIM(requests); i++) {
		requests[i] = message();
		requests[i].peer = client->peer;
	}
	cr_assert_eq(wharf_post(client->endpoint, requests, RTE_DIM(requests)), DEPTH);
	for (int i = 0; i < DEPTH; i++) {
		cr_assert_eq(wharf_cq_wait(client->cq, &completion, 1, PATIENCE_US), 1);
		cr_assert_eq(completion.status, WHARF_STATUS_OK);
	}
	for (int i = 0; i < DEPTH; i++)
		RECEIVES(post_receive(server, blank(8), 8), requests[i].buffer, 8);
	cr_assert_eq(side_stats(server).held_messages, 0);
}

Test(queues, depth_of_one_still_flows)
{
	START(.client = {.cq.depth = 1, .endpoint.send_depth = 1},
	      .server = {.cq.depth = 1, .endpoint.receive_depth = 1});
	for (int i = 0; i < 10; i++)
		EXCHANGE(client, server, i % 2 ? 8 : PULLED_BYTES);
}

Test(queues, receives_can_complete_on_a_queue_of_their_own)
{
	struct wharf_cq *receive_cq;
	struct side *split;
	struct job *receive;

	START();
	OK(wharf_cq_open(client->loop, NULL, &receive_cq));
	split = side_beside(client, (struct wharf_endpoint_options){.receive_cq = receive_cq});
	receive = post(split, inbox());
	server->peer = EXCHANGE(split, server, 8).peer;
	SUCCEEDS(post(server, message()));
	sides_run_for(A_WHILE_US);
	cr_assert_not(receive->done);

	EVENTUALLY(jobs_collect(receive_cq) == 1);
	SUCCEEDS(receive);
	REFUSED(wharf_cq_close(receive_cq), EBUSY, "endpoint");
	side_close_endpoint(split);
	OK(wharf_cq_close(receive_cq));
}

Test(queues, full_completion_queue_grows_and_keeps_what_it_has)
{
	START(.server.cq.depth = DEPTH);
	/* Round the ring first, so that what is kept does not begin at its start. */
	for (int i = 0; i < 3 * DEPTH; i++)
		EXCHANGE(client, server, 8);
	for (uint32_t depth = DEPTH; depth < 200; depth *= 3) {
		struct job *cancelled = zeroed(depth * sizeof(*cancelled));

		for (uint32_t i = 0; i < depth; i++) {
			OK(job_try(&cancelled[i], server, inbox()));
			OK(wharf_cancel(server->endpoint, &cancelled[i]));
		}
		fill(server, inbox, 0);
		OK(wharf_cq_grow(server->cq, 1));
		fill(server, inbox, 0);
		OK(wharf_cq_grow(server->cq, 3 * depth));
		for (uint32_t i = 0; i < depth; i++)
			ENDS(&cancelled[i], CANCELLED);
	}
	REFUSED(wharf_cq_grow(server->cq, UINT32_MAX), EINVAL, "at most");
}
