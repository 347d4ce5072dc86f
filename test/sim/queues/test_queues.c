/* Runs seeds, WHARF_SIM_SEEDS of them from WHARF_SIM_SEED on, and the sweep. */
#include <malloc.h>

#include <criterion/criterion.h>

#include "world.h"

/* Enough to reach everything several times over. A sanitizer runs fewer, of the same seeds. */
#define COVERING_SEEDS 400

#define EXPECT_REACHED(counter) expect_reached(coverage->counter, #counter)

/* Otherwise most of the time goes in faulting in the same large buffers again. */
static void
keep_heap(void)
{
	mallopt(M_MMAP_THRESHOLD, 32 * MIB);
	mallopt(M_TRIM_THRESHOLD, 256 * MIB);
}

TestSuite(seeds, .init = keep_heap);
TestSuite(sweep, .init = keep_heap);

static void
expect_traffic(const struct coverage *coverage)
{
	static const int errors[] = {EAGAIN,	   ETIMEDOUT,  EMSGSIZE,  ENOBUFS, ENOLINK,
				     ESTALE,	   ECANCELED,  EINTR,	  EIDRM,   ENOENT,
				     ECONNREFUSED, ECONNRESET, ESHUTDOWN, EACCES,  EEXIST};

	ARRAY_EACH(error, errors, RTE_DIM(errors))
		expect_reached(coverage->errors[*error], strerrorname_np(*error));
	for (enum side side = 0; side < SIDES; side++) {
		EXPECT_REACHED(events[side][WHARF_QUEUE_SUBSCRIPTION_PULL]);
		EXPECT_REACHED(events[side][WHARF_QUEUE_SUBSCRIPTION_PUSH]);
		EXPECT_REACHED(reactions[side]);
		EXPECT_REACHED(chunked[side]);
		EXPECT_REACHED(long_lists[side]);
		EXPECT_REACHED(quiet_waiters[side]);
		EXPECT_REACHED(quiet_armed[side]);
	}
	EXPECT_REACHED(last_events);
	EXPECT_REACHED(empty_entries);
	EXPECT_REACHED(overlapping);
	EXPECT_REACHED(past_carrying);
	EXPECT_REACHED(peeks);
	EXPECT_REACHED(nested_calls);
	EXPECT_REACHED(local_clients);
	EXPECT_REACHED(offloaded_bytes);
	EXPECT_REACHED(channels_signed);
	EXPECT_REACHED(channels_encrypted);
	EXPECT_REACHED(retransmits);
}

/* What a crash in mid-transfer can lead to. */
static void
expect_crashes(const struct coverage *coverage)
{
	for (enum mishap mishap = 0; mishap < MISHAP_COUNT; mishap++)
		EXPECT_REACHED(struck_under_transfer[mishap]);
	EXPECT_REACHED(owners_killed);
	EXPECT_REACHED(redelivered_unseen);
	EXPECT_REACHED(redelivered_after_commit);
	EXPECT_REACHED(retries_stored);
	EXPECT_REACHED(retries_duplicate);
}

static void
expect_races(const struct coverage *coverage)
{
	EXPECT_REACHED(cancels_too_late);
	EXPECT_REACHED(commits_out_of_order);
	EXPECT_REACHED(retries_unknown);
	EXPECT_REACHED(given_up);
	EXPECT_REACHED(overwritten_beside_claim);
	EXPECT_REACHED(overwriter_waits_for_claim);
	EXPECT_REACHED(expired);
	EXPECT_REACHED(committed_past_expiry);
	EXPECT_REACHED(released_past_expiry);
	EXPECT_REACHED(reset_under_claim);
	EXPECT_REACHED(reset_under_transfer);
	EXPECT_REACHED(destroyed_under_transfer);
	EXPECT_REACHED(drained_under_transfer);
	EXPECT_REACHED(names_reused);
	EXPECT_REACHED(quiet_for_memory);
	EXPECT_REACHED(short_cuts);
}

Test(seeds, hold_to_the_model)
{
	uint64_t first = first_seed(), count = seed_count(DEFAULT_SEEDS);
	struct coverage coverage = {0};

	for (uint64_t i = 0; i < count; i++)
		scenario_run(first + i, &coverage);
	/* Seeds that all pass say nothing if they have stopped reaching the hard parts. */
	if (count >= COVERING_SEEDS) {
		expect_traffic(&coverage);
		expect_crashes(&coverage);
		expect_races(&coverage);
	}
}

Test(seeds, replay_exactly)
{
	struct coverage coverage = {0};

	expect_replays(scenario_run, &coverage, 6);
}

static uint64_t
distance(uint64_t a, uint64_t b)
{
	return a > b ? a - b : b - a;
}

/* Each step near either end of the enqueue and of the dequeue, and a stride between. */
static bool
is_sampled(uint64_t step, struct course course, uint64_t seeds)
{
	uint64_t edge = seeds / 80, stride = course.over * 50 / seeds + 1;

	return step <= edge || distance(step, course.stored) <= edge || course.over - step < edge ||
	       step % stride == 0;
}

/* The more seeds are asked for, the more of the cases run. */
static void
sweep_shape(enum shape shape, uint64_t seeds, struct coverage *coverage)
{
	struct course course = sweep_run(sweep_case(shape, 0, 0, 0), coverage);
	bool is_long = shape == SHAPE_LARGE;

	cr_log_info("shape %d: stored after %" PRIu64 " datagrams of %" PRIu64, shape,
		    course.stored, course.over);
	for (uint64_t step = 1; step <= course.over; step++) {
		if (is_long && !is_sampled(step, course, seeds))
			continue;
		for (uint32_t turn = 0; turn < VICTIM_COUNT * MISHAP_COUNT; turn++) {
			enum victim victim = turn / MISHAP_COUNT;
			enum mishap mishap = turn % MISHAP_COUNT;
			/* Each step of the long one has every kill, and each kind of cut once. */
			bool is_wanted = !is_long || mishap == MISHAP_KILL ||
					 mishap == MISHAP_PARTITION + (step + victim) % 3;

			if (seeds < COVERING_SEEDS)
				is_wanted = turn == step * 5 % (VICTIM_COUNT * MISHAP_COUNT);
			if (is_wanted)
				sweep_run(sweep_case(shape, victim, mishap, step), coverage);
		}
	}
}

Test(sweep, crashes_at_every_step_of_a_transfer)
{
	uint64_t seeds = seed_count(DEFAULT_SEEDS);
	struct coverage coverage = {0};

	if (getenv("WHARF_SIM_SEED") != NULL) {
		sweep_run(first_seed(), &coverage);
		return;
	}
	for (enum shape shape = 0; shape < SHAPE_COUNT; shape++)
		sweep_shape(shape, seeds, &coverage);
	if (seeds >= COVERING_SEEDS)
		expect_crashes(&coverage);
}
