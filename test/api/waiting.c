/* What a loop does for others that are slow or silent, on a clean link. */
#include "fixture.h"

SUITE(waiting);

Test(waiting, close_is_repeated_until_it_is_answered)
{
	START(.server.loop.flags = WHARF_LOOP_MANUAL);
	EXCHANGE(client, server, 8);
	side_freeze(server);
	side_close(client);
	side_thaw(server);
	/* The first ends the channel, and the others find none. */
	EVENTUALLY(side_stats(server).channels == 0 && side_stats(server).dropped_stray >= 7);
}

Test(waiting, passing_a_packet_to_another_loop_counts_as_work)
{
	const struct side_options manual = {.loop = {.listen = ":0", .flags = WHARF_LOOP_MANUAL}};
	struct side *second;
	struct job *send;

	START(.spare_loops = 1, .server = manual);
	second = side_open(server->device, manual);
	side_aim(client, second);
	send = post_send(client, NULL, 0);
	/* The client's HELLO is on the first queue, and is the only packet there is. */
	cr_assert_eq(wharf_loop_poll(server->loop), 1);
	cr_assert_eq(side_stats(server).packets_received, 0);
	SUCCEEDS(send);
}

Test(waiting, reads_wait_while_the_target_has_their_fill_of_lists)
{
	const size_t each = 64;
	const size_t length = each * WHARF_LIST_MAX;
	struct wharf_range *ranges = zeroed(WHARF_LIST_MAX * sizeof(*ranges));
	struct wharf_request read = {.op = WHARF_OP_READ,
				     .buffer = zeroed(length),
				     .length = length,
				     .ranges = ranges,
				     .range_count = WHARF_LIST_MAX};
	struct wharf_remote remote;
	struct job *last = NULL;

	START(.server.loop.flags = WHARF_LOOP_MANUAL, .client.loop.flags = WHARF_LOOP_MANUAL);
	remote = side_share(server, noise(each), each, WHARF_ACCESS_READ);
	for (size_t i = 0; i < WHARF_LIST_MAX; i++)
		ranges[i] = (struct wharf_range){remote, each};
	for (int i = 0; i < 6; i++)
		last = post(client, read);
	/* A list takes half as long as its bytes, so without a limit they would pile up. */
	while (!last->done) {
		sides_turn();
		cr_assert_leq(side_stats(server).transfers, 2);
	}
	SUCCEEDS(last);
}

Test(waiting, arming_for_events_says_whether_there_is_one)
{
	struct wharf_event event = {.size = sizeof(event)};

	START();
	cr_assert_eq(wharf_event_arm(client->loop), 0);
	OK(wharf_endpoint_arm_watermark(client->endpoint, 1));
	cr_assert_eq(wharf_event_arm(client->loop), 1);
	cr_assert_eq(wharf_event_poll(client->loop, &event), 1);
	cr_assert_eq(wharf_event_arm(client->loop), 0);
}

Test(waiting, thread_that_is_about_to_sleep_leaves_no_post_behind)
{
	START(.client.loop.flags = WHARF_LOOP_MANUAL);
	EXCHANGE(client, server, 8);
	side_freeze(client);
	for (uint64_t round = 1; round <= 2; round++) {
		/* The second waits to share a packet. */
		post_send(client, noise(8), 8);
		post_send(client, noise(8), 8);
		OK(round == 1 ? wharf_event_arm(client->loop) : wharf_cq_arm(client->cq, 0));
		EVENTUALLY(side_stats(server).held_messages == 2 * round);
	}
	side_thaw(client);
}
