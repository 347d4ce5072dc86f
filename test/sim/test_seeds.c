/* Runs seeds: WHARF_SIM_SEEDS of them, from WHARF_SIM_SEED on. */
#include <criterion/criterion.h>

#include "scenario.h"

static uint64_t
setting(const char *name, uint64_t usual)
{
	const char *text = getenv(name);
	uint64_t value;
	char *end;

	if (text == NULL)
		return usual;
	value = strtoull(text, &end, 10);
	cr_assert(value > 0 && *text != '-' && *end == '\0',
		  "%s is \"%s\": set it to a whole number from 1 up", name, text);
	return value;
}

static void
expect_reached(uint64_t count, const char *name)
{
	cr_expect_gt(count, 0, "no seed reached %s", name);
}

#define EXPECT_REACHED(counter) expect_reached(coverage->counter, #counter)

/* Seeds that all pass say nothing if they have stopped reaching the hard parts. */
static void
expect_coverage(const struct coverage *coverage)
{
	EXPECT_REACHED(loops.retransmits);
	EXPECT_REACHED(loops.probes);
	EXPECT_REACHED(loops.dropped_corrupt);
	EXPECT_REACHED(loops.dropped_stray);
	EXPECT_REACHED(loops.dropped_duplicate);
	EXPECT_REACHED(loops.refused);
	EXPECT_REACHED(loops.frames_parked);
	EXPECT_REACHED(loops.messages_held);
	EXPECT_REACHED(loops.messages_pulled);
	EXPECT_REACHED(loops.credit_stalls);
	EXPECT_REACHED(loops.channels_failed);
	EXPECT_REACHED(statuses[WHARF_STATUS_TRUNCATED]);
	EXPECT_REACHED(statuses[WHARF_STATUS_NO_ENDPOINT]);
	EXPECT_REACHED(statuses[WHARF_STATUS_REMOTE_OPERATION]);
	EXPECT_REACHED(statuses[WHARF_STATUS_LOCAL_OPERATION]);
	EXPECT_REACHED(statuses[WHARF_STATUS_TIMEOUT]);
	EXPECT_REACHED(statuses[WHARF_STATUS_PEER_RESTARTED]);
	EXPECT_REACHED(statuses[WHARF_STATUS_PEER_CLOSED]);
	EXPECT_REACHED(statuses[WHARF_STATUS_CANCELLED]);
	EXPECT_REACHED(statuses[WHARF_STATUS_FLUSHED]);
	EXPECT_REACHED(causes[WHARF_CAUSE_KEY]);
	EXPECT_REACHED(causes[WHARF_CAUSE_TOKEN]);
	EXPECT_REACHED(causes[WHARF_CAUSE_RIGHTS]);
	EXPECT_REACHED(causes[WHARF_CAUSE_BOUNDS]);
	EXPECT_REACHED(effects[WHARF_EFFECT_NONE]);
	EXPECT_REACHED(effects[WHARF_EFFECT_UNKNOWN]);
	EXPECT_REACHED(full_queues);
	EXPECT_REACHED(guest_replies);
	EXPECT_REACHED(self_requests);
	EXPECT_REACHED(torn_writes);
	EXPECT_REACHED(overflows);
}

Test(seeds, hold_to_the_model)
{
	uint64_t first = setting("WHARF_SIM_SEED", 1);
	uint64_t count = setting("WHARF_SIM_SEEDS", getenv("WHARF_SIM_SEED") ? 1 : DEFAULT_SEEDS);
	struct coverage coverage = {0};

	for (uint64_t i = 0; i < count; i++)
		scenario_run(first + i, &coverage);
	if (count >= DEFAULT_SEEDS)
		expect_coverage(&coverage);
}

Test(seeds, replay_exactly)
{
	struct coverage coverage = {0};
	uint64_t digests[12];

	for (size_t i = 0; i < RTE_DIM(digests); i++)
		digests[i] = scenario_run(i + 1, &coverage);
	/* Backwards, so that nothing may carry over from one run to the next. */
	for (size_t i = RTE_DIM(digests); i-- > 0;)
		cr_expect_eq(scenario_run(i + 1, &coverage), digests[i], "seed %zu differed",
			     i + 1);
	cr_expect_neq(digests[0], digests[1], "the digest does not tell runs apart");
}
