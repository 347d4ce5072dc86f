/*
 * Draws a seed's cluster, workload and network. Each seed leaves most features out and has much of
 * the rest: a fault that needs two of them together is not drowned by the others.
 */
#include "world.h"

/* Zero, or a chance that is worth having. */
static double
feature(double probability)
{
	return chance(probability) ? (double)between(10, 80) / 100 : 0;
}

uint64_t
draw_expiry_us(void)
{
	if (!chance(world.plan.expiry_chance))
		return 0;
	return chance(0.15) ? scaled(100000, 8000000) :
			      scaled(1, 40 * world.plan.pace_ns / MICROSECOND);
}

struct wharf_queue_options
draw_queue_options(void)
{
	struct wharf_queue_options options = {.size = sizeof(options), .max_bytes = 64 * MIB};

	options.depth = chance(0.8) ? scaled(1, 16) : 1024;
	if (chance(world.plan.budget_chance))
		options.max_bytes = scaled(world.plan.max_length / 2, 4 * world.plan.max_length);
	options.mode = chance(world.plan.overwrite_chance) ? WHARF_QUEUE_MODE_OVERWRITE :
							     WHARF_QUEUE_MODE_WAIT;
	options.expiry_us = draw_expiry_us();
	options.policy = world.plan.has_key && chance(0.5) ? WHARF_POLICY_SIGNED : 0;
	return options;
}

static void
draw_workload(struct plan *plan)
{
	bool is_calm = chance(0.35);
	uint32_t *weights = plan->weights;

	weights[ACTION_ENQUEUE] = scaled(60, 300);
	weights[ACTION_DEQUEUE] = scaled(40, 300);
	weights[ACTION_SETTLE] = scaled(10, 150);
	weights[ACTION_RETRY] = 40;
	weights[ACTION_ATTACH] = weights[ACTION_CREATE] = weights[ACTION_OPEN] = 6;
	for (enum action action = ACTION_TRANSACT; action < ACTION_RESET; action++)
		weights[action] = chance(0.5) ? scaled(4, action == ACTION_FLOOD ? 8 : 60) : 0;
	for (enum action action = ACTION_RESET; action < ACTION_COUNT; action++)
		if (chance(0.35) && (action < ACTION_CUT || !is_calm))
			weights[action] = scaled(2, action == ACTION_CUT ? 60 : 24);
	if (!is_calm && chance(0.4))
		weights[ACTION_CUT] = scaled(8, 60);
	plan->actions = scaled(30, 300);
	plan->client_count = scaled(1, 8);
	plan->handle_count = scaled(2, 12);
	plan->longest_burst = scaled(1, 12);
	plan->turn_ns = scaled(100, 5 * MICROSECOND);
	plan->pace_ns = scaled(2 * MICROSECOND, 2 * MILLISECOND);
	plan->timeout_ns = scaled(SECOND, 5 * SECOND);
	plan->max_length = chance(0.03) ? between(CHUNK_BYTES + 1, 2 * CHUNK_BYTES + MIB / 2) :
					  scaled(4 * KIB, 128 * KIB);
	plan->byte_budget = MIB + plan->max_length;
	plan->memory_bytes =
		chance(0.25) ? scaled(plan->max_length / 2, 4 * plan->max_length) : 1024 * MIB;
	plan->overwrite_chance = feature(0.4);
	plan->expiry_chance = feature(0.4);
	plan->budget_chance = feature(0.5);
	plan->list_chance = feature(0.5);
	plan->short_chance = feature(0.4) / 2;
	plan->peek_chance = feature(0.4) / 2;
	plan->claim_chance = feature(0.7);
	plan->release_chance = feature(0.7);
	plan->chain_chance = feature(0.3);
	plan->reactive_chance = feature(0.5);
	plan->lull_chance = feature(0.7) / 12;
	trace("peer timeout %" PRIu64 " us, memory %" PRIu64 " B", plan->timeout_ns / MICROSECOND,
	      plan->memory_bytes);
}

static void
draw_network(bool has_movers)
{
	struct sim_faults *faults = wf_sim_faults(trial.network);

	faults->delay_ns = scaled(100, 2 * world.plan.pace_ns);
	faults->delay_ns = RTE_MIN(faults->delay_ns, MILLISECOND);
	faults->jitter_ns = limit(0, 100, 2 * faults->delay_ns);
	faults->loss = level(2, 0.15);
	faults->duplicate = level(2, 0.5);
	faults->corrupt = level(4, 0.03);
	faults->reorder = level(2, 0.5);
	faults->reorder_ns = scaled(MICROSECOND, 10 * MILLISECOND);
	faults->transmit_full = level(5, 0.5);
	if (has_movers) {
		faults->rail_break = level(3, 0.05);
		faults->rail_stall = level(2, 0.1);
		faults->no_pin = level(5, 0.3);
	}
	trace("network: delay %" PRIu64 " ns, loss %g, duplicate %g, reorder %g, rail break %g",
	      faults->delay_ns, faults->loss, faults->duplicate, faults->reorder,
	      faults->rail_break);
}

static void
draw_cluster(bool has_movers)
{
	static const uint32_t mtus[] = {DRIVER_MTU_MIN, 1500, DRIVER_MTU_MAX, DRIVER_MTU_MAX};

	world.plan.has_key = !has_movers && chance(0.2);
	world.node_count = between(2, MAX_NODES);
	ARRAY_EACH(node, world.nodes, world.node_count) {
		node->mtu =
			world.plan.max_length > MIB ? DRIVER_MTU_MAX : *ONE_OF(mtus, RTE_DIM(mtus));
		node->window = limit(256, 4, 64);
		if (world.plan.has_key)
			node->policy = chance(0.5) ? WHARF_POLICY_SIGNED : WHARF_POLICY_ENCRYPTED;
		if (has_movers && chance(0.85))
			node->least_offload = limit(4 * KIB, KIB, 16 * KIB);
	}
	world.name_count = scaled(1, MAX_NAMES);
	ARRAY_EACH(name, world.names, world.name_count) {
		memset(name->text, 'a' + (int)(name - world.names),
		       limit(1, 2, WHARF_QUEUE_NAME_MAX));
		name->token = chance(0.3) ? "the token" : NULL;
	}
}

void
plan_draw(void)
{
	bool has_movers = chance(0.15);

	draw_workload(&world.plan);
	draw_network(has_movers);
	draw_cluster(has_movers);
}
