/* Runs seeds: WHARF_SIM_SEEDS of them, from WHARF_SIM_SEED on. */
#include <criterion/criterion.h>

#include "scenario.h"

/* Enough to reach everything several times over. A sanitizer runs fewer, of the same seeds. */
#define COVERING_SEEDS 1000

#define EXPECT_REACHED(counter) expect_reached(coverage->counter, #counter)

/* These need a peer of another release, or memory that faults. */
static bool
is_out_of_reach(enum wharf_status status)
{
	return status == WHARF_STATUS_UNSUPPORTED || status == WHARF_STATUS_INCOMPATIBLE ||
	       status == WHARF_STATUS_LOCAL_UNSUPPORTED ||
	       (status >= WHARF_STATUS_RESPONSE_LENGTH && status != WHARF_STATUS_ABORTED);
}

static void
expect_every_name(const struct coverage *coverage)
{
	for (enum wharf_status status = 0; status <= LAST_STATUS; status++)
		if (!is_out_of_reach(status))
			expect_reached(coverage->statuses[status], wharf_status_name(status));
	for (enum wharf_cause cause = 0; cause <= LAST_CAUSE; cause++)
		cr_expect(coverage->causes[cause] > 0 || cause == WHARF_CAUSE_ALIGNMENT,
			  "no seed reached cause %d", cause);
	for (enum wharf_op op = WHARF_OP_SEND; op <= WHARF_OP_FLUSHED; op++)
		cr_expect(coverage->ops[op] > 0 || (op > WHARF_OP_RESOLVE && op < WHARF_OP_WRITTEN),
			  "no seed reached operation %d", op);
	for (enum wharf_event_kind kind = WHARF_EVENT_PEER_LOST; kind <= WHARF_EVENT_PIN_LIMIT;
	     kind++)
		expect_reached(coverage->events[kind], wharf_event_name(kind));
	for (size_t bit = 0; bit < REQUEST_FLAGS; bit++)
		expect_reached(coverage->flags[bit], flag_names[bit]);
}

static void
expect_offload(const struct coverage *coverage)
{
	EXPECT_REACHED(loans_taken[0]);
	EXPECT_REACHED(loans_taken[1]);
	EXPECT_REACHED(loans_taken[2]);
	EXPECT_REACHED(loans_declined);
	EXPECT_REACHED(waiting_loans);
	EXPECT_REACHED(refetched_writes);
	EXPECT_REACHED(leases_given);
	EXPECT_REACHED(leases_withdrawn);
	EXPECT_REACHED(loops.direct_requests);
	EXPECT_REACHED(loops.rails_broken);
	EXPECT_REACHED(loops.pins_refused);
	EXPECT_REACHED(direct_failures[WHARF_STATUS_ABORTED]);
	EXPECT_REACHED(direct_failures[WHARF_STATUS_REMOTE_ACCESS]);
	EXPECT_REACHED(direct_failures[WHARF_STATUS_TIMEOUT]);
	EXPECT_REACHED(orphaned_pieces);
}

/* Seeds that all pass say nothing if they have stopped reaching the hard parts. */
static void
expect_coverage(const struct coverage *coverage)
{
	EXPECT_REACHED(loops.retransmits);
	EXPECT_REACHED(loops.probes);
	EXPECT_REACHED(loops.dropped_corrupt);
	EXPECT_REACHED(loops.dropped_stray);
	EXPECT_REACHED(loops.dropped_forged);
	EXPECT_REACHED(loops.channels_signed);
	EXPECT_REACHED(loops.channels_encrypted);
	EXPECT_REACHED(loops.dropped_duplicate);
	EXPECT_REACHED(loops.dropped_no_room);
	EXPECT_REACHED(loops.frames_parked);
	EXPECT_REACHED(loops.messages_held);
	EXPECT_REACHED(loops.messages_pulled);
	EXPECT_REACHED(loops.credit_stalls);
	EXPECT_REACHED(loops.channels_failed);
	EXPECT_REACHED(loops.dropped_unreceived);
	EXPECT_REACHED(loops.passed);
	EXPECT_REACHED(loops.channels_retired);
	EXPECT_REACHED(loops.channels_moved);
	EXPECT_REACHED(loops.congestion_marks);
	EXPECT_REACHED(loops.slowdowns);
	EXPECT_REACHED(too_big);
	EXPECT_REACHED(ambushes);
	EXPECT_REACHED(effects[WHARF_EFFECT_NONE]);
	EXPECT_REACHED(effects[WHARF_EFFECT_UNKNOWN]);
	EXPECT_REACHED(full_queues);
	EXPECT_REACHED(guest_replies);
	EXPECT_REACHED(self_requests);
	EXPECT_REACHED(torn_writes);
	EXPECT_REACHED(overflows);
	EXPECT_REACHED(urgent);
	EXPECT_REACHED(guarded);
	EXPECT_REACHED(directed);
	EXPECT_REACHED(retried);
	EXPECT_REACHED(wordless);
	EXPECT_REACHED(relaxed_passes);
	EXPECT_REACHED(unordered_passes);
	EXPECT_REACHED(completion_passes);
	EXPECT_REACHED(unfenced_reads);
	EXPECT_REACHED(rival_receives);
	EXPECT_REACHED(contended_atomics);
	EXPECT_REACHED(lost_swaps);
	EXPECT_REACHED(unknown_atomics);
	EXPECT_REACHED(revoked_accesses);
	EXPECT_REACHED(spares_exhausted);
	EXPECT_REACHED(handed_back);
	EXPECT_REACHED(automatic_suspensions);
	EXPECT_REACHED(group_rounds);
	EXPECT_REACHED(counted);
	EXPECT_REACHED(kinds[WHARF_KIND_UNRELIABLE]);
	EXPECT_REACHED(kinds[WHARF_KIND_CONNECTED]);
	EXPECT_REACHED(kinds[WHARF_KIND_RECEIVE_QUEUE]);
	expect_offload(coverage);
	expect_every_name(coverage);
}

Test(seeds, hold_to_the_model)
{
	uint64_t first = first_seed(), count = seed_count(DEFAULT_SEEDS);
	struct coverage coverage = {0};

	for (uint64_t i = 0; i < count; i++)
		scenario_run(first + i, &coverage);
	if (count >= COVERING_SEEDS)
		expect_coverage(&coverage);
}

Test(seeds, replay_exactly)
{
	struct coverage coverage = {0};

	expect_replays(scenario_run, &coverage, 12);
}
