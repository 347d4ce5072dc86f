/* Loops change hands while threads are posting to them. */
#include "fixture.h"
#include "traffic.h"

#define ROUNDS 25

SUITE(moving);

static struct wharf_lcore *
start_lcore(void)
{
	struct wharf_lcore *lcore;

	OK(wharf_lcore_start(NULL, &lcore));
	return lcore;
}

Test(moving, inline_to_an_lcore_to_another_and_back)
{
	struct wharf_lcore *places[3];

	START();
	places[0] = start_lcore();
	places[1] = start_lcore();
	places[2] = NULL;
	traffic_start(3, 1);
	/* The two go round at different rates, so they meet in every pair of places. */
	for (int step = 0; step < 3 * ROUNDS; step++) {
		OK(wharf_loop_move(client->loop, places[step % 3]));
		OK(wharf_loop_move(server->loop, places[step / 3 % 3]));
		traffic_await(step % 2 ? 50 : 0);
	}
	traffic_stop();
	OK(wharf_lcore_stop(places[0], NULL));
	OK(wharf_lcore_stop(places[1], NULL));
}

Test(moving, stopped_lcore_leaves_its_loops_to_an_heir)
{
	START();
	traffic_start(3, 2);
	for (int round = 0; round < ROUNDS; round++) {
		struct wharf_lcore *first = start_lcore();
		struct wharf_lcore *heir = start_lcore();

		OK(wharf_loop_move(client->loop, first));
		OK(wharf_loop_move(server->loop, round % 2 ? first : heir));
		traffic_await(40);
		OK(wharf_lcore_stop(first, heir));
		traffic_await(40);
		OK(wharf_lcore_stop(heir, NULL));
		traffic_await(40);
	}
	traffic_stop();
}

Test(moving, one_lcore_and_then_its_heir_run_many_loops)
{
	struct side_options manual = {.loop = {.listen = ":0", .flags = WHARF_LOOP_MANUAL}};
	struct wharf_lcore *first;
	struct wharf_lcore *heir;
	struct side *sides[6];

	START(.spare_loops = 3);
	first = start_lcore();
	heir = start_lcore();
	for (size_t i = 0; i < RTE_DIM(sides); i++) {
		sides[i] = side_open(i % 2 ? server->device : client->device, manual);
		OK(wharf_loop_move(sides[i]->loop, first));
	}
	for (size_t i = 0; i < 2 * RTE_DIM(sides); i++) {
		struct side *from = sides[i % RTE_DIM(sides)];
		struct side *to = sides[(i + 1) % RTE_DIM(sides)];
		uint8_t *memory = blank(PULLED_BYTES);
		uint8_t *source = noise(PULLED_BYTES);

		if (i == RTE_DIM(sides))
			OK(wharf_lcore_stop(first, heir));
		/* Nothing polls the target, so only an lcore can answer. */
		to->frozen = true;
		side_aim(from, to);
		SUCCEEDS(post_write(from, source, PULLED_BYTES,
				    side_share(to, memory, PULLED_BYTES, READ_WRITE)));
		SAME(memory, source, PULLED_BYTES);
		cr_assert_eq(wharf_loop_poll(to->loop), 0);
		to->frozen = false;
	}
	/* A loop may be closed where it runs. */
	for (size_t i = 0; i < RTE_DIM(sides); i++)
		side_close(sides[i]);
	OK(wharf_lcore_stop(heir, NULL));
}
