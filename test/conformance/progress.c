/* Who runs a loop, and when packets leave. */
#include <unistd.h>

#include "fixture.h"

SUITE(progress);

Test(progress, wait_times_out_or_returns_what_came)
{
	struct wharf_completion completions[4];
	uint64_t start_us;

	START();
	REFUSED(wharf_cq_wait(client->cq, completions, 4, 0), ETIMEDOUT, "complet");
	start_us = now_us();
	REFUSED(wharf_cq_wait(client->cq, completions, 4, A_WHILE_US), ETIMEDOUT, "complet");
	/* Wharf's clock is the TSC, whose rate is known only so well. */
	cr_assert_geq(now_us() - start_us, A_WHILE_US * 9 / 10);

	OK(wharf_send(client->endpoint, client->peer, "a", 1, completions));
	cr_assert_eq(wharf_cq_wait(client->cq, completions, 4, WHARF_FOREVER), 1);
	cr_assert_eq(completions[0].context, completions);
	cr_assert_eq(wharf_cq_poll(client->cq, completions, 4), 0);
}

Test(progress, spinning_waiter_never_sleeps)
{
	struct wharf_completion completion;

	START(.client.loop.flags = WHARF_LOOP_MANUAL | WHARF_LOOP_SPIN);
	side_freeze(client);
	uint64_t sleeps = side_stats(client).sleeps;

	REFUSED(wharf_cq_wait(client->cq, &completion, 1, A_WHILE_US), ETIMEDOUT, "complet");
	cr_assert_eq(side_stats(client).sleeps, sleeps);
}

Test(progress, manual_loop_runs_only_when_polled)
{
	struct job *send;

	START(.server.loop.flags = WHARF_LOOP_MANUAL);
	side_freeze(server);
	send = post_send(client, noise(8), 8);
	sides_run_for(A_WHILE_US);
	cr_assert_not(send->done);
	cr_assert_eq(side_stats(server).packets_received, 0);

	EVENTUALLY(wharf_loop_poll(server->loop) == 1);
	EVENTUALLY(wharf_loop_poll(server->loop) == 0 && send->done);
	SUCCEEDS(send);
}

Test(progress, first_post_leaves_at_once_and_later_ones_share_a_packet)
{
	struct wharf_remote remote;
	uint64_t sent;

	START(.server.loop.flags = WHARF_LOOP_MANUAL);
	/* Any damage is done at the client's end, where it would change the count. */
	server->peer = EXCHANGE(client, server, 0).peer;
	remote = side_share(client, blank(8), 8, READ_WRITE);
	SUCCEEDS(post_write(server, noise(8), 8, remote));
	side_freeze(server);
	OK(wharf_loop_poll(server->loop));

	sent = side_stats(server).packets_sent;
	post_write(server, noise(8), 8, remote);
	cr_assert_eq(side_stats(server).packets_sent, sent + 1);
	for (int i = 0; i < 5; i++)
		post_write(server, noise(8), 8, remote);
	cr_assert_eq(side_stats(server).packets_sent, sent + 1);
	OK(wharf_loop_flush(server->loop));
	cr_assert_eq(side_stats(server).packets_sent, sent + 2);

	side_thaw(server);
	EVENTUALLY(server->pending == 0);
}

Test(progress, posts_that_are_never_polled_still_leave)
{
	uint64_t end_us = now_us() + PATIENCE_US;

	START();
	EXCHANGE(client, server, 8);
	for (int i = 0; i < 20; i++)
		post_send(client, noise(8), 8);
	while (side_stats(server).held_messages < 20 && now_us() < end_us)
		usleep(1000);
	cr_assert_eq(side_stats(server).held_messages, 20);
}
