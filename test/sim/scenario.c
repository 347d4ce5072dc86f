/* A run: work under faults; heal; demand progress; fall quiet; then settle the accounts. */
#include "scenario.h"
#include "ledger.h"

/* After healing. It is long enough for a dead client to time out several times over. */
#define PATIENCE_NS (120 * SECOND)

/* Rounds of polls in which no datagram is sent. More than this is a loop that spins. */
#define MAX_BARREN_ROUNDS 200000

/* Far more than a run needs. It turns a storm into a failure in seconds. */
#define MAX_DATAGRAMS 10000000

/* The largest `hold_messages` that is worth filling. */
#define MAX_FILLED_HOLD 32

struct scenario sim;

/* Polls the loops, then moves time on to whatever is next, but not past `limit_ns`. */
static void
step(uint64_t limit_ns)
{
	uint64_t sent = wf_sim_stats(trial.network)->sent;
	uint64_t mishap_ns = mishaps_end(now_ns());
	uint64_t next_ns = cluster_poll();
	uint64_t pieces = wf_sim_stats(trial.network)->pieces;

	sim.barren_rounds = wf_sim_stats(trial.network)->sent == sent ? sim.barren_rounds + 1 : 0;
	CHECK(sim.barren_rounds < MAX_BARREN_ROUNDS, "progress",
	      "a loop is busy and sends nothing");
	CHECK(sent < MAX_DATAGRAMS, "progress", "the loops never stop sending");
	next_ns = RTE_MIN(next_ns, wf_sim_next_in_flight_ns(trial.network));
	next_ns = RTE_MIN(next_ns, mishap_ns);
	next_ns = RTE_MIN(next_ns, limit_ns);
	wf_sim_advance(trial.network, RTE_MAX(next_ns, now_ns() + sim.plan.turn_ns));
	if (wf_sim_stats(trial.network)->pieces != pieces)
		cluster_watch();
}

void
pass(uint64_t duration_ns)
{
	uint64_t until_ns = now_ns() + duration_ns;

	cluster_wake();
	while (now_ns() < until_ns)
		step(until_ns);
}

/* Waits for a long quiet to be broken. With short idle timeouts, a retirement has then begun. */
static void
lie_in_wait(void)
{
	const struct sim_stats *stats = wf_sim_stats(trial.network);
	uint64_t until_ns = now_ns() + 3 * sim.plan.idle_ns + 10 * MILLISECOND;

	cluster_wake();
	for (uint64_t quiet_ns = now_ns(); now_ns() < until_ns;) {
		uint64_t sent = stats->sent, polled_ns = now_ns();

		step(until_ns);
		if (stats->sent == sent)
			continue;
		if (polled_ns - quiet_ns > sim.plan.idle_ns / 2) {
			sim.coverage->ambushes++;
			return;
		}
		quiet_ns = polled_ns;
	}
}

/* A move is soon over, so an action would seldom meet one by chance. False if none comes. */
static bool
wait_for_move(void)
{
	const struct sim_stats *stats = wf_sim_stats(trial.network);
	uint64_t until_ns =
		now_ns() + 8 * wf_sim_faults(trial.network)->delay_ns + 100 * MICROSECOND;
	uint64_t pieces = stats->pieces + scaled(1, 16);

	cluster_wake();
	while (stats->pieces < pieces && now_ns() < until_ns)
		step(until_ns);
	return stats->pieces >= pieces;
}

static uint64_t
draw_gap_ns(void)
{
	uint64_t mishap_ns = mishaps_end(now_ns());

	/* Mishaps last far longer than requests, so skip ahead, or the run would end inside one. */
	if (mishap_ns != NEVER && chance(0.15))
		return between(0, 2 * (mishap_ns - now_ns()));
	if (sim.plan.has_offload && chance(0.5) && wait_for_move())
		return 0;
	if (chance(sim.plan.ambush_chance)) {
		lie_in_wait();
		return chance(0.5) ? 0 : between(0, 3 * wf_sim_faults(trial.network)->delay_ns);
	}
	if (chance(sim.plan.lull_chance))
		return scaled(MILLISECOND, 100 * SECOND);
	return chance(0.4) ? 0 : scaled(1, sim.plan.pace_ns);
}

static void
work(void)
{
	for (uint32_t left = sim.plan.actions; left > 0; left--) {
		act();
		tend(0.2);
		pass(draw_gap_ns());
	}
	pass(scaled(1, 100 * MILLISECOND));
}

static void
heal(void)
{
	struct sim_faults *faults = wf_sim_faults(trial.network);

	trace("healing");
	mishaps_end(NEVER);
	/* Half the runs must finish on their bad network. */
	if (chance(0.5))
		*faults = (struct sim_faults){.delay_ns = faults->delay_ns};
	/* The rest of a mover's faults may cost time, but no request. */
	faults->rail_break = 0;
	sim.is_healed = true;
	memset(sim.plan.flag_chances, 0, sizeof(sim.plan.flag_chances));
	sim.plan.flaw_chance = 0;
	sim.plan.snatch_chance = 0;
	sim.plan.shortage_chance = 0;
	/* They may be waiting for what will never come, where others need the room. */
	if (!sim.plan.is_plain)
		cancel_receives();
}

/* The first thing that should have finished and has not, or NULL. */
static const char *
unfinished(void)
{
	if (sim.pending > 0)
		return "a request";
	ARRAY_EACH(node, sim.nodes, sim.node_count) {
		struct wharf_loop_stats stats = node_stats(node);

		if (stats.held_messages + stats.held_bytes != 0)
			return "a held message";
		if (stats.parked_bytes != 0)
			return "a parked frame";
		if (stats.transfers != 0)
			return "a transfer";
	}
	ARRAY_EACH(endpoint, sim.endpoints, sim.endpoint_count) {
		if (endpoint->claims != NULL)
			return "a claim";
		if (!state_is_settled(endpoint))
			return "an event, a marker or a call";
	}
	ARRAY_EACH(node, sim.nodes, sim.node_count)
		if (!ledger_is_settled(node->loop))
			return "a charge to a host";
	return NULL;
}

static void
trace_stats(const struct node *node)
{
	struct wharf_loop_stats stats = node_stats(node);

	trace("node %td: sent %" PRIu64 ", retransmits %" PRIu64 ", refused %" PRIu64
	      ", channels %" PRIu64 ", parked %" PRIu64 " B, held %" PRIu64 ", transfers %" PRIu64,
	      node - sim.nodes, stats.packets_sent, stats.retransmits, stats.dropped_no_room,
	      stats.channels, stats.parked_bytes, stats.held_messages, stats.transfers);
}

/* Keeps a receive posted everywhere until nothing is left, in the model or in any gauge. */
static void
drain(void)
{
	uint64_t until_ns = now_ns() + PATIENCE_NS;
	const char *left;

	while ((left = unfinished()) != NULL && now_ns() < until_ns) {
		tend(1);
		ARRAY_EACH(pair, sim.pairs, sim.pair_count)
			provide(pair->target->queue);
		cluster_wake();
		/* The model may have the next move, when no loop has. */
		step(now_ns() + 100 * MILLISECOND);
	}
	ARRAY_EACH(node, sim.nodes, sim.node_count)
		trace_stats(node);
	ARRAY_EACH(endpoint, sim.endpoints, sim.endpoint_count)
		CHECK(state_is_settled(endpoint), "progress",
		      "endpoint %td is left in state %u and stage %u, or is owed an event",
		      endpoint - sim.endpoints, endpoint->state, endpoint->connection.stage);
	ARRAY_EACH(request, sim.requests, sim.request_count)
		CHECK(request->is_done || request->op == WHARF_OP_RECEIVE, "progress",
		      "%s never completed", describe(request));
	CHECK(left == NULL, "bounded memory", "%s is left when all is quiet", left);
}

/* A client is reached by nobody who has not just heard from it, so it only starts requests. */
static void
probe_every_pair(enum wharf_op op, bool must_succeed)
{
	uint32_t first = sim.request_count;

	ARRAY_EACH(pair, sim.pairs, sim.pair_count) {
		if (pair->target->node->is_client)
			continue;
		if (is_full(pair->source, false) || !can_post(pair->source, false))
			drain();
		post_one(pair, op);
	}
	drain();
	ARRAY_EACH(request, sim.requests + first, sim.request_count - first)
		CHECK(!must_succeed || request->op == WHARF_OP_RECEIVE || has_succeeded(request) ||
			      request->completion.status == WHARF_STATUS_NOT_READY ||
			      request->completion.status == WHARF_STATUS_LOCAL_LENGTH,
		      "progress", "%s, long after healing", describe(request));
}

/* Credit that was lost on the way shows only here, as an endpoint that holds too few messages. */
static void
fill_hold(struct pair *pair)
{
	uint64_t until_ns = now_ns() + PATIENCE_NS;
	uint64_t left;

	collect(pair->target->node);
	left = pair->target->queue->catchers[0] + pair->target->queue->options.hold_messages;
	while (left + sim.pending > 0 && now_ns() < until_ns) {
		for (; left > 0 && !is_full(pair->source, false); left--)
			post_empty_message(pair);
		cluster_wake();
		step(until_ns);
	}
	CHECK(left + sim.pending == 0, "room", "endpoint %td holds fewer messages than it may",
	      pair->target - sim.endpoints);
	drain();
}

static bool
is_worth_filling(const struct endpoint *target)
{
	const struct wharf_endpoint_options *options = &target->queue->options;

	return !target->node->is_client && options->hold_messages <= MAX_FILLED_HOLD &&
	       !(options->flags & WHARF_ENDPOINT_RETRY) && !is_kind(target, WHARF_KIND_UNRELIABLE);
}

static void
prove_progress(void)
{
	drain();
	trace("probing");
	/* The first may be how a loop learns that its idle channel has died. */
	probe_every_pair(WHARF_OP_READ, false);
	probe_every_pair(WHARF_OP_WRITE, true);
	probe_every_pair(WHARF_OP_SEND, true);
	probe_every_pair(WHARF_OP_READ, true);
	ARRAY_EACH(pair, sim.pairs, sim.pair_count)
		if (is_worth_filling(pair->target))
			fill_hold(pair);
	if (sim.plan.weights[ACTION_BLACK_HOLE] != 0)
		prove_black_hole(&sim.pairs[0]);
	else if (sim.plan.weights[ACTION_PARTITION] != 0 && sim.plan.has_complaints)
		prove_complaint(&sim.pairs[0]);
	/* Whatever is still on the wire gets its chance to do harm. */
	pass(scaled(20 * MILLISECOND, 100 * SECOND));
	drain();
}

static void
check_history(void)
{
	if (!sim.plan.is_plain)
		cancel_receives();
	ARRAY_EACH(node, sim.nodes, sim.node_count) {
		collect(node);
		if (node->is_counted)
			counters_check(node);
	}
	ARRAY_EACH(pair, sim.pairs, sim.pair_count) {
		observe(pair);
		order_check(pair);
		grants_check(pair);
		if (sim.plan.is_plain)
			plain_messages_check(pair);
	}
	if (!sim.plan.is_plain)
		matching_check();
}

static void
settle_accounts(void)
{
	const struct sim_stats *stats = wf_sim_stats(trial.network);

	cluster_close();
	regions_free();
	ARRAY_EACH(request, sim.requests, sim.request_count) {
		CHECK(buffer_free(&request->buffer), "ownership",
		      "%s was written after it completed", describe(request));
		free(request->ranges);
	}
	CHECK(stats->leaked == 0, "bounded memory", "%" PRIu64 " mbufs leaked", stats->leaked);
	CHECK(stats->oversize == 0, "format", "a datagram was too long for its receiver");
	sim.coverage->overflows += stats->overflowed;
	sim.coverage->orphaned_pieces += stats->pieces_orphaned;
}

uint64_t
scenario_run(uint64_t seed, struct coverage *coverage)
{
	static struct request requests[MAX_REQUESTS];

	sim = (struct scenario){.coverage = coverage, .requests = requests};
	trial_begin(seed, SIM_PROGRAM " --filter seeds/hold_to_the_model");
	plan_draw();
	mishaps_begin();
	cluster_open();
	work();
	heal();
	prove_progress();
	check_history();
	if (!sim.plan.is_plain)
		prove_watches(ONE_OF(sim.nodes, sim.node_count));
	prove_retirement();
	settle_accounts();
	return trial_end();
}
