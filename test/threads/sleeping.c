/* Whoever has nothing to do sleeps, and wakes when there is. */
#include <pthread.h>
#include <unistd.h>

#include "fixture.h"

SUITE(sleeping);

/* Without polling, which would keep an inline loop awake. */
static void
await_sleep(const struct side *side)
{
	uint64_t before = side_stats(side).sleeps;

	for (uint64_t end_us = now_us() + PATIENCE_US; side_stats(side).sleeps == before;) {
		CHECK(now_us() < end_us, "it never slept");
		usleep(5000);
	}
}

static struct wharf_lcore *
start_on_an_lcore(uint32_t flags)
{
	struct wharf_lcore_options options = {.size = sizeof(options), .flags = flags};
	struct wharf_lcore *lcore;

	START(.server.loop.flags = WHARF_LOOP_MANUAL);
	OK(wharf_lcore_start(&options, &lcore));
	OK(wharf_loop_move(server->loop, lcore));
	return lcore;
}

Test(sleeping, idle_lcore_wakes_for_a_packet_and_for_a_post)
{
	struct wharf_lcore *lcore = start_on_an_lcore(0);

	for (int round = 0; round < 5; round++) {
		await_sleep(server);
		SUCCEEDS(post_send(client, NULL, 0));
		await_sleep(server);
		SUCCEEDS(post_receive(server, NULL, 0));
	}
	OK(wharf_lcore_stop(lcore, NULL));
}

Test(sleeping, spinning_lcore_does_not)
{
	struct wharf_lcore *lcore = start_on_an_lcore(WHARF_LCORE_SPIN);
	uint64_t before = side_stats(server).sleeps;

	usleep(5 * A_WHILE_US);
	cr_assert_eq(side_stats(server).sleeps, before);
	EXCHANGE(client, server, 8);
	OK(wharf_lcore_stop(lcore, NULL));
}

static void *
wait_for_one(void *context)
{
	struct wharf_completion completion;

	CHECK(wharf_cq_wait(server->cq, &completion, 1, WHARF_FOREVER) == 1, "%s", wharf_error());
	CHECK(completion.status == WHARF_STATUS_OK && completion.context == context,
	      "the wrong completion came");
	return NULL;
}

Test(sleeping, waiters_wake_one_for_each_completion)
{
	pthread_t waiters[3];

	START(.server.loop.flags = WHARF_LOOP_MANUAL);
	/* Its completions are the waiters' alone. */
	server->frozen = true;
	for (int round = 0; round < 5; round++) {
		for (size_t i = 0; i < RTE_DIM(waiters); i++)
			cr_assert_eq(pthread_create(&waiters[i], NULL, wait_for_one, waiters), 0);
		for (size_t i = 0; i < RTE_DIM(waiters); i++) {
			await_sleep(server);
			OK(wharf_receive(server->endpoint, NULL, 0, waiters));
			post_send(client, NULL, 0);
			OK(wharf_loop_flush(client->loop));
		}
		for (size_t i = 0; i < RTE_DIM(waiters); i++)
			EVENTUALLY(pthread_tryjoin_np(waiters[i], NULL) == 0);
	}
}

Test(sleeping, waiter_follows_its_loop_from_place_to_place)
{
	struct wharf_lcore *lcore = start_on_an_lcore(0);
	pthread_t waiter;

	server->frozen = true;
	for (int round = 0; round < 6; round++) {
		OK(wharf_receive(server->endpoint, NULL, 0, lcore));
		cr_assert_eq(pthread_create(&waiter, NULL, wait_for_one, lcore), 0);
		await_sleep(server);
		OK(wharf_loop_move(server->loop, round % 2 ? lcore : NULL));
		post_send(client, NULL, 0);
		EVENTUALLY(pthread_tryjoin_np(waiter, NULL) == 0);
	}
	OK(wharf_lcore_stop(lcore, NULL));
}
