/*
 * Draws a seed's cluster, workload and network. Each seed leaves most features
 * out and has much of the rest: a fault that needs two of them together is not
 * drowned by the others.
 */
#include <inttypes.h>

#include "scenario.h"

/* Zero, or one time in `odds` a chance between 0.1% and `most`. */
static double
level(unsigned int odds, double most)
{
	return between(1, odds) == 1 ? (double)scaled(1, (uint64_t)(most * 1000)) / 1000 : 0;
}

/* The usual value, or now and then one that is likely to be reached. */
static uint64_t
limit(uint64_t usual, uint64_t least, uint64_t most)
{
	return chance(0.35) ? scaled(least, most) : usual;
}

static void
draw_network(void)
{
	struct sim_faults *faults = wf_sim_faults(sim.network);

	faults->delay_ns = scaled(100, MILLISECOND);
	faults->jitter_ns = limit(0, 100, 2 * faults->delay_ns);
	faults->loss = chance(0.6) ? (double)scaled(5, 200) / 1000 : 0;
	faults->duplicate = level(2, 0.5);
	faults->corrupt = level(3, 0.05);
	faults->reorder = level(2, 0.5);
	faults->reorder_ns = scaled(MICROSECOND, 10 * MILLISECOND);
	faults->transmit_full = level(4, 0.5);
	faults->no_mbuf = level(4, 0.5);
	faults->bytes_per_s = limit(0, 10 * MIB, 10000 * MIB);
	faults->queue_packets = limit(0, 8, 256);
	trace("network: delay %" PRIu64 " ns + %" PRIu64 ", loss %g, duplicate %g, corrupt %g, "
	      "reorder %g by %" PRIu64 " ns, full %g, no mbuf %g, %" PRIu64 " B/s, queue %u",
	      faults->delay_ns, faults->jitter_ns, faults->loss, faults->duplicate, faults->corrupt,
	      faults->reorder, faults->reorder_ns, faults->transmit_full, faults->no_mbuf,
	      faults->bytes_per_s, faults->queue_packets);
}

static void
draw_workload(struct plan *plan)
{
	bool is_calm = chance(0.3);

	for (enum action action = ACTION_SEND; action <= ACTION_READ; action++)
		plan->weights[action] = chance(0.8) ? scaled(30, 300) : 0;
	plan->weights[ACTION_FLUSH] = 10;
	for (enum action action = ACTION_REMOVE_PEER; action < ACTION_COUNT; action++)
		plan->weights[action] = !is_calm && chance(0.35) ? scaled(2, 50) : 0;
	plan->actions = scaled(20, 400);
	plan->longest_burst = scaled(1, 32);
	plan->turn_ns = scaled(100, 5 * MICROSECOND);
	plan->pace_ns = scaled(MICROSECOND, 2 * MILLISECOND);
	plan->max_length = chance(0.08) ? scaled(MIB / 2, MAX_LENGTH) : scaled(KIB, 128 * KIB);
	plan->byte_budget = 2 * MIB + plan->max_length;
	plan->timeout_ns = scaled(SECOND, 5 * SECOND);
	plan->list_chance = chance(0.5) ? 0.3 : 0;
	plan->flaw_chance = chance(0.4) ? 0.1 : 0;
	plan->mix_chance = chance(0.3) ? 0.3 : 0;
	plan->short_chance = chance(0.5) ? 0.2 : 0;
	plan->lazy_chance = chance(0.3) ? 0.7 : 0;
	plan->long_chance = chance(0.5) ? 0.4 : 0;
	plan->lull_chance = chance(0.2) ? 0.02 : 0;
	plan->snatch_chance = !is_calm && chance(0.3) ? 0.1 : 0;
	plan->shortage_chance = is_calm ? 0 : level(4, 0.2);
}

static void
add_endpoint(struct node *node, bool has_own_cq)
{
	struct endpoint *endpoint = &sim.endpoints[sim.endpoint_count++];
	struct wharf_endpoint_options *options = &endpoint->options;

	endpoint->node = node;
	endpoint->own_cq.depth = has_own_cq ? limit(1024, 1, 16) : 0;
	endpoint->receive_cq = has_own_cq ? &endpoint->own_cq : &node->cq;
	options->size = sizeof(*options);
	options->id = node->endpoint_count++;
	options->send_depth = limit(256, 1, 32);
	options->receive_depth = limit(256, 1, 32);
	options->eager_bytes = limit(32 * KIB, 1, 256 * KIB);
	options->hold_bytes = limit(chance(0.9) ? 16 * MIB : WHARF_UNLIMITED, 1, 64 * KIB);
	options->hold_messages = limit(chance(0.9) ? 4096 : WHARF_UNLIMITED, 1, 32);
	trace("endpoint %td: node %td, id %u, depths %u and %u, eager %u, holds %" PRIu64
	      " B in %" PRIu64,
	      endpoint - sim.endpoints, node - sim.nodes, options->id, options->send_depth,
	      options->receive_depth, options->eager_bytes, options->hold_bytes,
	      options->hold_messages);
}

static void
add_node(bool has_clients, bool has_timeouts)
{
	struct node *node = &sim.nodes[sim.node_count];
	uint64_t timeout_us = sim.plan.timeout_ns / MICROSECOND;
	bool has_small_cq = chance(0.25);

	node->host = sim.node_count < sim.host_count ? &sim.hosts[sim.node_count] :
						       ONE_OF(sim.hosts, sim.host_count);
	node->is_client =
		has_clients && sim.node_count > 0 && !node->host->has_client && chance(0.7);
	node->host->has_client |= node->is_client;
	node->options.size = sizeof(node->options);
	node->options.peer_timeout_us = has_timeouts ? timeout_us * between(1, 2) : WHARF_FOREVER;
	node->options.park_bytes = limit(4 * MIB, 1, 64 * KIB);
	/* A small one takes no receives, or they and the sends could wait for each other. */
	node->cq.depth = has_small_cq ? scaled(1, 32) : 2048;
	node->endpoints = &sim.endpoints[sim.endpoint_count];
	trace("node %u: %s on host %td, timeout %" PRIu64 " us, parks %" PRIu64 " B",
	      sim.node_count, node->is_client ? "client" : "listener", node->host - sim.hosts,
	      node->options.peer_timeout_us, node->options.park_bytes);
	sim.node_count++;
	for (uint64_t left = between(1, NODE_ENDPOINTS); left > 0; left--)
		add_endpoint(node, has_small_cq || chance(0.2));
}

static void
add_pair(struct endpoint *source, struct endpoint *target)
{
	struct pair *added = &sim.pairs[sim.pair_count];

	ARRAY_EACH(pair, sim.pairs, sim.pair_count)
		if (pair->source == source && pair->target == target)
			return;
	added->source = source;
	added->target = target;
	/* Some are small, so that writes overlap; and only the first is huge, to save time. */
	added->region_bytes = sim.pair_count == 0 ?
				      sim.plan.max_length :
				      scaled(16, RTE_MIN(sim.plan.max_length, 128 * KIB));
	trace("pair %u: endpoint %td to %td, regions of %" PRIu64 " B", sim.pair_count,
	      source - sim.endpoints, target - sim.endpoints, added->region_bytes);
	sim.pair_count++;
}

static struct endpoint *
draw_listener(void)
{
	struct endpoint *endpoint;

	do
		endpoint = ONE_OF(sim.endpoints, sim.endpoint_count);
	while (endpoint->node->is_client);
	return endpoint;
}

static void
draw_cluster(void)
{
	static const uint32_t mtus[] = {DRIVER_MTU_MIN, 1500, 1500, DRIVER_MTU_MAX};
	bool has_clients = chance(0.4), is_incast = chance(0.2);
	/* Only a timeout ends a request to a client that has gone. */
	bool has_timeouts = has_clients || chance(0.9);
	uint32_t node_count;

	sim.host_count = between(1, MAX_HOSTS);
	ARRAY_EACH(host, sim.hosts, sim.host_count) {
		host->mtu = limit(*ONE_OF(mtus, RTE_DIM(mtus)), DRIVER_MTU_MIN, DRIVER_MTU_MAX);
		host->window = limit(256, 4, 1024);
		trace("host %td: mtu %u, window %u", host - sim.hosts, host->mtu, host->window);
	}
	node_count = between(RTE_MAX(sim.host_count, 2U), sim.host_count + 2);
	while (sim.node_count < node_count)
		add_node(has_clients, has_timeouts);
	for (uint64_t left = scaled(1, MAX_PAIRS / 2); left > 0; left--) {
		struct endpoint *one = ONE_OF(sim.endpoints, sim.endpoint_count);
		struct endpoint *other = is_incast ? &sim.endpoints[0] : draw_listener();

		add_pair(one, other);
		if (chance(0.6))
			add_pair(other, one);
	}
}

void
plan_draw(void)
{
	draw_network();
	draw_workload(&sim.plan);
	draw_cluster();
}
