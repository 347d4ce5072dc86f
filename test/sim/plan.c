/*
 * Draws a seed's cluster, workload and network. Each seed leaves most features
 * out and has much of the rest: a fault that needs two of them together is not
 * drowned by the others.
 */
#include "scenario.h"

#define RELIABLE_ENDPOINTS 3
#define RELIABLE_PAIRS	   6
#define LARGE_CQ	   2048
#define OFFLOAD_CHANCE	   0.14

/* What a cluster is made of. */
struct mix {
	bool has_clients;
	double patience_chance; /* That a loop has no peer timeout. */
	bool has_unreliable;
	bool has_connections;
	bool has_shared_queues;
};

static void
draw_network(void)
{
	struct sim_faults *faults = wf_sim_faults(trial.network);

	faults->delay_ns = scaled(100, MILLISECOND);
	faults->jitter_ns = limit(0, 100, 2 * faults->delay_ns);
	faults->loss = chance(0.6) ? (double)scaled(5, 200) / 1000 : 0;
	faults->duplicate = level(2, 0.5);
	faults->corrupt = level(3, 0.05);
	faults->reorder = level(2, 0.5);
	faults->reorder_ns = scaled(MICROSECOND, 10 * MILLISECOND);
	faults->mark = level(3, 0.5);
	faults->transmit_full = level(4, 0.5);
	faults->no_mbuf = level(4, 0.5);
	faults->bytes_per_s = limit(0, 10 * MIB, 10000 * MIB);
	faults->queue_packets = limit(0, 8, 256);
	trace("network: delay %" PRIu64 " ns + %" PRIu64 ", loss %g, duplicate %g, corrupt %g, "
	      "mark %g, "
	      "reorder %g by %" PRIu64 " ns, full %g, no mbuf %g, %" PRIu64 " B/s, queue %u",
	      faults->delay_ns, faults->jitter_ns, faults->loss, faults->duplicate, faults->corrupt,
	      faults->mark, faults->reorder, faults->reorder_ns, faults->transmit_full,
	      faults->no_mbuf, faults->bytes_per_s, faults->queue_packets);
}

static void
draw_features(struct plan *plan)
{
	/* Some seeds have a few features, and some have most. */
	double breadth = (double)between(20, 70) / 100;

	for (enum action action = ACTION_ATOMIC; action <= ACTION_PEEK; action++)
		plan->weights[action] = chance(breadth) ? scaled(20, 200) : 0;
	for (enum action action = ACTION_CANCEL; action <= ACTION_USE_GROUP; action++)
		plan->weights[action] = chance(breadth * 0.7) ? scaled(4, 60) : 0;
	ARRAY_EACH(flag_chance, plan->flag_chances, REQUEST_FLAGS)
		*flag_chance = chance(breadth) ? (double)scaled(5, 90) / 100 : 0;
	if (chance(0.4))
		plan->flag_chances[rte_bsf32(WHARF_TAGGED)] = 0.9;
	if (chance(0.3))
		plan->flag_chances[rte_bsf32(chance(0.7) ? WHARF_RELAXED : WHARF_UNORDERED)] = 0.9;
	if (plan->weights[ACTION_PEEK] != 0 && chance(0.5))
		plan->flag_chances[rte_bsf32(WHARF_CLAIM)] = 0.5;
	if (plan->weights[ACTION_USE_GROUP] != 0)
		plan->flag_chances[rte_bsf32(WHARF_HINTED)] = 0.5;
	plan->weights[ACTION_USE_GROUP] *= 4;
	plan->word_chance = chance(0.5) ? 0.7 : 0;
	plan->directed_chance = chance(breadth) ? 0.4 : 0;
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
	plan->has_complaints = chance(0.5);
	plan->idle_ns = chance(0.5) ? scaled(MILLISECOND, 2 * SECOND) : 0;
	plan->ambush_chance = plan->idle_ns != 0 && chance(0.7) ? 0.2 : 0;
	plan->is_plain = chance(0.3);
	if (!plan->is_plain)
		draw_features(plan);
	else if (chance(0.2))
		plan->weights[ACTION_WATERMARK] = 30;
}

/* An option that only some seeds have, and no plain one. */
static bool
has_extra(double probability)
{
	return !sim.plan.is_plain && chance(probability);
}

static void
draw_receive_queue(struct wharf_endpoint_options *options)
{
	/* To drain a run takes a receive for tagged messages and one for the others. */
	options->receive_depth = limit(256, sim.plan.is_plain ? 1 : 2, 32);
	options->hold_bytes = limit(chance(0.9) ? 16 * MIB : WHARF_UNLIMITED, 1, 64 * KIB);
	options->hold_messages = limit(chance(0.9) ? 4096 : WHARF_UNLIMITED, 1, 32);
	if (options->kind == WHARF_KIND_UNRELIABLE || !has_extra(0.15))
		return;
	options->flags |= WHARF_ENDPOINT_RETRY;
	options->retry_delay_us = scaled(1, 10000);
	options->retry_limit = chance(0.2) ? WHARF_UNLIMITED : scaled(0, 20);
}

static void
draw_send_queue(struct wharf_endpoint_options *options)
{
	options->send_depth = limit(256, 1, 32);
	options->eager_bytes = limit(sim.plan.has_offload ? KIB : 32 * KIB, 1, 256 * KIB);
	options->priority = has_extra(options->kind == WHARF_KIND_CONNECTED ? 0.5 : 0.2) ?
				    between(1, WHARF_PRIORITY_MAX) :
				    0;
	/* A move is one channel's: one of another priority would look for the old port. */
	if (sim.plan.has_nat)
		options->priority = 0;
	options->flags |= has_extra(0.15) ? WHARF_ENDPOINT_SUSPEND_ON_ERROR : 0;
	options->flags |= has_extra(0.05) ? WHARF_ENDPOINT_RESET : 0;
	if (options->kind != WHARF_KIND_CONNECTED && has_extra(0.15)) {
		options->policy = WHARF_POLICY_PLAIN;
		options->token = wf_random(&trial.chance);
	}
}

static struct endpoint *
add_endpoint(struct node *node, enum wharf_kind kind)
{
	struct endpoint *endpoint = &sim.endpoints[sim.endpoint_count++];
	struct wharf_endpoint_options *options = &endpoint->options;
	/* A small one takes no receives, or they and the sends could wait for each other. */
	bool has_own_cq = node->cq.depth < LARGE_CQ || chance(sim.plan.is_plain ? 0.2 : 0.4);

	endpoint->node = node;
	endpoint->queue = endpoint;
	options->size = sizeof(*options);
	options->kind = kind;
	options->id = kind == WHARF_KIND_RECEIVE_QUEUE ? 0 : node->endpoint_count;
	node->endpoint_count++;
	if (kind == WHARF_KIND_LISTENER || kind == WHARF_KIND_GROUP) {
		options->receive_depth = limit(0, 1, 2);
	} else {
		if (has_own_cq)
			endpoint->own_cq.depth = has_extra(0.3) ?
							 between(2, 4) :
							 limit(1024, sim.plan.is_plain ? 1 : 2, 16);
		endpoint->receive_cq = has_own_cq ? &endpoint->own_cq : &node->cq;
		draw_receive_queue(options);
	}
	if (kind <= WHARF_KIND_CONNECTED)
		draw_send_queue(options);
	trace("endpoint %td: node %td, id %u, kind %u, flags %#x, priority %u, policy %u, depths %u and %u, "
	      "own cq %u, eager %u, holds %" PRIu64 " B in %" PRIu64 ", %" PRIu64
	      " retries of %" PRIu64 " us",
	      endpoint - sim.endpoints, node - sim.nodes, options->id, kind, options->flags,
	      options->priority, options->policy, options->send_depth, options->receive_depth,
	      endpoint->own_cq.depth, options->eager_bytes, options->hold_bytes,
	      options->hold_messages, options->retry_limit, options->retry_delay_us);
	return endpoint;
}

/* It comes last, so that it is closed after those that use it. */
static void
add_shared_queue(struct node *node)
{
	struct endpoint *queue = add_endpoint(node, WHARF_KIND_RECEIVE_QUEUE);

	ARRAY_EACH(endpoint, node->endpoints, node->endpoint_count) {
		if ((is_kind(endpoint, WHARF_KIND_RELIABLE) ||
		     is_kind(endpoint, WHARF_KIND_CONNECTED)) &&
		    chance(0.8)) {
			trace("endpoint %td shares it", endpoint - sim.endpoints);
			endpoint->queue = queue;
			endpoint->options.flags &= ~WHARF_ENDPOINT_RETRY;
			endpoint->options.retry_delay_us = endpoint->options.retry_limit = 0;
		}
	}
}

static void
add_other_kinds(struct node *node, const struct mix *mix)
{
	if (mix->has_unreliable && chance(0.7))
		add_endpoint(node, WHARF_KIND_UNRELIABLE);
	if (mix->has_connections && !node->is_client && (node == sim.nodes || chance(0.5))) {
		struct endpoint *listener = add_endpoint(node, WHARF_KIND_LISTENER);

		add_endpoint(node, WHARF_KIND_CONNECTED)->connection.listener = listener;
	}
	if (mix->has_connections && (node > sim.nodes || chance(0.2))) {
		ARRAY_EACH(callee, sim.endpoints, sim.endpoint_count) {
			if (callee->connection.listener == NULL ||
			    callee->connection.partner != NULL)
				continue;
			callee->connection.partner = add_endpoint(node, WHARF_KIND_CONNECTED);
			callee->connection.partner->connection.partner = callee;
			break;
		}
	}
	if (sim.plan.weights[ACTION_USE_GROUP] != 0 && node == sim.nodes)
		sim.group = add_endpoint(node, WHARF_KIND_GROUP);
	if (mix->has_shared_queues && chance(0.7))
		add_shared_queue(node);
}

static uint64_t
draw_idle_timeout_us(void)
{
	if (sim.plan.idle_ns == 0 || chance(0.1))
		return chance(0.7) ? 30 * SECOND / MICROSECOND : WHARF_FOREVER;
	/* Often the same on both sides, which then retire at once. */
	return sim.plan.idle_ns / MICROSECOND * (chance(0.6) ? 1 : 2);
}

static void
add_node(const struct mix *mix)
{
	struct node *node = &sim.nodes[sim.node_count];
	uint64_t timeout_us = sim.plan.timeout_ns / MICROSECOND;

	node->host = sim.node_count < sim.host_count ? &sim.hosts[sim.node_count] :
						       ONE_OF(sim.hosts, sim.host_count);
	node->is_client =
		mix->has_clients && sim.node_count > 0 && !node->host->has_client && chance(0.7);
	node->host->has_client |= node->is_client;
	node->options.size = sizeof(node->options);
	node->is_translated = node->is_client && sim.plan.has_nat;
	node->options.peer_timeout_us =
		chance(mix->patience_chance) ? WHARF_FOREVER : timeout_us * between(1, 2);
	node->options.idle_timeout_us = draw_idle_timeout_us();
	node->options.park_bytes = limit(4 * MIB, 1, 64 * KIB);
	node->cq.depth = chance(0.25) ? scaled(1, 32) : LARGE_CQ;
	node->is_counted = has_extra(sim.plan.direct_chance > 0 ? 0.1 : 0.4);
	node->endpoints = &sim.endpoints[sim.endpoint_count];
	trace("node %u: %s on host %td, timeout %" PRIu64 " us, idle %" PRIu64 " us, parks %" PRIu64
	      " B",
	      sim.node_count, node->is_client ? "client" : "listener", node->host - sim.hosts,
	      node->options.peer_timeout_us, node->options.idle_timeout_us,
	      node->options.park_bytes);
	sim.node_count++;
	for (uint64_t left = between(1, RELIABLE_ENDPOINTS); left > 0; left--)
		add_endpoint(node, WHARF_KIND_RELIABLE);
	add_other_kinds(node, mix);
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
	added->region_bytes =
		sim.pair_count == 0  ? sim.plan.max_length :
		sim.plan.has_offload ? scaled(4 * KIB, 16 * KIB) :
				       scaled(16, RTE_MIN(sim.plan.max_length, 128 * KIB));
	trace("pair %u: endpoint %td to %td, regions of %" PRIu64 " B", sim.pair_count,
	      source - sim.endpoints, target - sim.endpoints, added->region_bytes);
	sim.pair_count++;
}

static struct endpoint *
draw_reliable(bool must_listen)
{
	struct endpoint *endpoint;

	do
		endpoint = ONE_OF(sim.endpoints, sim.endpoint_count);
	while (!is_kind(endpoint, WHARF_KIND_RELIABLE) ||
	       (must_listen && endpoint->node->is_client));
	return endpoint;
}

static void
draw_pairs(void)
{
	bool is_incast = chance(0.2);
	struct endpoint *unreliable = NULL;

	for (uint64_t left = scaled(1, RELIABLE_PAIRS); left > 0; left--) {
		struct endpoint *one = draw_reliable(false);
		struct endpoint *other = is_incast ? &sim.endpoints[0] : draw_reliable(true);

		add_pair(one, other);
		if (chance(0.6))
			add_pair(other, one);
	}
	ARRAY_EACH(endpoint, sim.endpoints, sim.endpoint_count) {
		if (endpoint->connection.partner != NULL)
			add_pair(endpoint, endpoint->connection.partner);
		if (!is_kind(endpoint, WHARF_KIND_UNRELIABLE))
			continue;
		if (unreliable != NULL) {
			add_pair(endpoint, unreliable);
			/* So that datagrams share their packets with frames that can be refused. */
			add_pair(endpoint->node->endpoints, unreliable->node->endpoints);
		} else if (!endpoint->node->is_client) {
			unreliable = endpoint;
		}
	}
}

static void
draw_cables(struct sim_host *cables)
{
	cables->link_bits_per_s = scaled(100 * MIB, 100000 * MIB);
	cables->ring_packets = scaled(4, 512);
	cables->port_bits_per_s = scaled(100 * MIB, 100000 * MIB);
	cables->buffer_bytes = scaled(32 * KIB, MIB);
	cables->mark_bytes = limit(0, KIB, cables->buffer_bytes);
	cables->has_priorities = chance(0.5);
	cables->socket_bytes = limit(0, 64 * KIB, SIM_STOCK_SOCKET_BYTES);
}

static void
draw_mover(struct host *host)
{
	host->least_offload = limit(KIB, KIB, 8 * KIB);
	host->max_rails = limit(128, 1, 4);
	host->pin_limit = chance(0.2) ? scaled(64 * KIB, 4 * MIB) : 0;
	host->nic.max_move = limit(1024 * MIB, KIB, 256 * KIB);
	host->nic.inline_bytes = between(0, 64);
	host->nic.has_atomics = chance(0.9);
	trace("host %td moves from %u B, %u at a time, with %u rails and %" PRIu64 " B of pins",
	      host - sim.hosts, host->least_offload, host->nic.max_move, host->max_rails,
	      host->pin_limit);
}

static void
draw_cluster(void)
{
	static const uint32_t mtus[] = {DRIVER_MTU_MIN, 1500, 1500, DRIVER_MTU_MAX};
	struct mix mix = {.has_clients = chance(0.4)};
	bool has_switch = chance(0.2);
	uint32_t node_count;

	sim.plan.has_nat = mix.has_clients && sim.plan.weights[ACTION_REBIND] != 0;
	/* Only a timeout ends a request to a client that has gone. */
	mix.patience_chance = mix.has_clients || chance(0.7) ? 0 : 0.6;
	mix.has_unreliable = has_extra(0.2);
	mix.has_connections = has_extra(0.3);
	mix.has_shared_queues = has_extra(0.3);
	/* Movers have nothing to do then, but to stay idle. */
	sim.plan.has_key = chance(sim.plan.has_offload ? 0.03 : 0.22);
	sim.host_count = between(1, MAX_HOSTS);
	ARRAY_EACH(host, sim.hosts, sim.host_count) {
		host->mtu = limit(*ONE_OF(mtus, RTE_DIM(mtus)), DRIVER_MTU_MIN, DRIVER_MTU_MAX);
		host->window = limit(256, 4, 1024);
		if (sim.plan.has_key)
			host->policy = between(WHARF_POLICY_SIGNED, WHARF_POLICY_ENCRYPTED);
		if (has_switch)
			draw_cables(&host->cables);
		if (sim.plan.has_offload && chance(0.95))
			draw_mover(host);
		trace("host %td: policy %u, mtu %u, window %u, port of %" PRIu64
		      " b/s, socket of %" PRIu64 " B",
		      host - sim.hosts, host->policy, host->mtu, host->window,
		      host->cables.port_bits_per_s, host->cables.socket_bytes);
	}
	node_count = between(RTE_MAX(sim.host_count, 2U), sim.host_count + 2);
	while (sim.node_count < node_count)
		add_node(&mix);
	draw_pairs();
}

/* Transfers that are long enough to lend, and much that can cut one short. */
static void
draw_offload(struct plan *plan)
{
	static const enum action hazards[] = {
		ACTION_CANCEL,	     ACTION_CANCEL_PEER, ACTION_RENEW,		ACTION_BREAK,
		ACTION_CHANGE_TOKEN, ACTION_DEREGISTER,	 ACTION_CLOSE_ENDPOINT, ACTION_PARTITION};
	struct sim_faults *faults = wf_sim_faults(trial.network);

	plan->direct_chance = chance(0.6) ? (double)between(1, 2) / 2 : 0;
	/* Huge regions take long to look at. */
	plan->actions = plan->max_length < MIB / 2 ? scaled(100, 400) : scaled(20, 60);
	if (plan->max_length < MIB / 2)
		plan->max_length = scaled(16 * KIB, 32 * KIB);
	plan->list_chance /= 3;
	plan->longest_burst = scaled(4, 32);
	plan->has_no_revokers = !plan->is_plain && chance(0.6);
	if (plan->has_no_revokers) {
		plan->flag_chances[rte_bsf32(WHARF_INVALIDATE)] = 0.6;
		plan->weights[ACTION_RENEW] = 60;
	}
	if (!plan->is_plain && plan->direct_chance > 0)
		plan->weights[ACTION_ATOMIC] = scaled(20, 200);
	/* What is left of a cancelled request gets every chance to come late. */
	if (!plan->is_plain && plan->direct_chance > 0 && chance(0.75)) {
		plan->weights[ACTION_CANCEL] = scaled(40, 200);
		plan->longest_burst = 2;
		faults->reorder = 0.4;
		faults->reorder_ns = 10 * faults->delay_ns;
	}
	ARRAY_EACH(hazard, hazards, RTE_DIM(hazards))
		if ((!plan->is_plain || *hazard >= ACTION_REMOVE_PEER) && chance(0.3))
			plan->weights[*hazard] = scaled(8, 60);
	faults->rail_break = level(3, 0.05);
	faults->rail_stall = chance(0.7) ? level(1, 0.1) : 0;
	faults->no_pin = level(5, 0.3);
	faults->no_window = level(5, 0.3);
	faults->no_rail = level(5, 0.5);
	trace("movers: direct %g, break %g, stall %g, no pin %g, no window %g, no rail %g",
	      plan->direct_chance, faults->rail_break, faults->rail_stall, faults->no_pin,
	      faults->no_window, faults->no_rail);
}

void
plan_draw(void)
{
	draw_network();
	draw_workload(&sim.plan);
	sim.plan.has_offload = chance(OFFLOAD_CHANCE);
	if (sim.plan.has_offload)
		draw_offload(&sim.plan);
	draw_cluster();
}
