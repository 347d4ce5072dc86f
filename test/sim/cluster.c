/* Opens, polls and closes the loops and their endpoints, and watches their gauges. */
#include <stdio.h>

#include "core/device.h"
#include "due.h"
#include "scenario.h"

/* That a loop is polled though it has no reason to be. */
#define RESTLESS_CHANCE 0.05

/* A region is scanned after every poll if it is this small, and less often if not. */
#define SCAN_BYTES_PER_POLL (32 * KIB)

/* What wharf_endpoint_options allows each sender over `hold_messages`. */
#define SENDER_MESSAGES 4

static void
cq_open(const struct node *node, struct cq *cq)
{
	const struct wharf_cq_options options = {.size = sizeof(options), .depth = cq->depth};

	MUST(wharf_cq_open(node->loop, &options, &cq->handle));
}

static int
cq_poll(const struct cq *cq)
{
	struct wharf_completion completions[32];
	int count = wharf_cq_poll(cq->handle, completions, between(1, RTE_DIM(completions)));
	uint32_t unposted = 0;

	MUST(count);
	sim.turn++;
	ARRAY_EACH(completion, completions, count) {
		unposted += completion->op == WHARF_OP_WRITTEN ||
			    (completion->flags & WHARF_COMPLETION_MORE);
		judge(completion);
	}
	sim.coverage->spares_exhausted += unposted >= cq->depth;
	return count;
}

static int
take_event(struct node *node)
{
	struct wharf_event event = {.size = sizeof(event)};
	int count = wharf_event_poll(node->loop, &event);

	MUST(count);
	sim.turn++;
	if (count > 0)
		event_check(node, &event);
	return count;
}

/* Only an empty send queue shows that unsignalled requests with no word have ended. */
static int
take_wordless(struct endpoint *endpoint)
{
	if (endpoint->handle != NULL) {
		struct wharf_endpoint_info info = state_observe(endpoint);

		if (info.send_head != info.send_tail)
			return 0;
	}
	while (cq_poll(&endpoint->node->cq) > 0)
		continue;
	judge_wordless(endpoint);
	return 1;
}

/* Returns how many completions and events it took. */
static int
take_some(struct node *node)
{
	int count = cq_poll(&node->cq);

	ARRAY_EACH(endpoint, node->endpoints, node->endpoint_count) {
		if (endpoint->own_cq.pending > 0 ||
		    (endpoint->own_cq.depth != 0 && !sim.plan.is_plain))
			count += cq_poll(&endpoint->own_cq);
		if (endpoint->pending_wordless > 0)
			count += take_wordless(endpoint);
	}
	if (!sim.plan.is_plain || sim.plan.weights[ACTION_WATERMARK] != 0)
		count += take_event(node);
	return count + judge_words(node);
}

void
collect(struct node *node)
{
	while (take_some(node) > 0)
		continue;
}

struct wharf_address
endpoint_address(const struct endpoint *endpoint)
{
	struct wharf_address address = endpoint->node->address;

	address.endpoint = endpoint->options.id;
	return address;
}

void
endpoint_open(struct endpoint *endpoint)
{
	struct node *node = endpoint->node;

	if (node->loop == NULL || endpoint->handle != NULL)
		return;
	if (endpoint->queue != endpoint) {
		while (endpoint->queue->state != WHARF_STATE_READY)
			state_tend(endpoint->queue);
		endpoint->options.receive_queue = endpoint->queue->handle;
	}
	trace("endpoint %td opens", endpoint - sim.endpoints);
	endpoint->options.context = endpoint;
	endpoint->options.receive_cq = endpoint->own_cq.handle;
	if (endpoint->receive_cq != NULL)
		memcpy(endpoint->options.counters, node->counters, sizeof(node->counters));
	if (endpoint->queue != endpoint)
		endpoint->options.counters[WHARF_COUNTED_RECEIVES] = NULL;
	MUST(wharf_endpoint_open(node->loop, node->cq.handle, &endpoint->options,
				 &endpoint->handle));
	endpoint->opened_ns = now_ns();
	state_forget(endpoint);
}

static void
endpoint_forget(struct endpoint *endpoint)
{
	observe_target(endpoint);
	endpoint->handle = NULL;
	endpoint->closed_ns = now_ns();
	group_leave(endpoint);
}

void
endpoint_close(struct endpoint *endpoint)
{
	trace("endpoint %td closes", endpoint - sim.endpoints);
	MUST(IN_SHORTAGE(endpoint->node, wharf_endpoint_close(endpoint->handle)));
	endpoint_forget(endpoint);
	collect(endpoint->node);
	CHECK(endpoint->pending_sends + endpoint->pending_receives == 0, "exactly once",
	      "endpoint %td closed, and some of its requests did not complete",
	      endpoint - sim.endpoints);
}

void
node_open(struct node *node)
{
	struct wharf_loop_options options = node->options;
	char listen[sizeof(":65535")];
	wharf_peer_t unused;

	snprintf(listen, sizeof(listen), ":%u", (uint16_t)(FIRST_PORT + (node - sim.nodes)));
	options.listen = node->is_client ? NULL : listen;
	MUST(wharf_loop_open(node->host->device, &options, &node->loop));
	cq_open(node, &node->cq);
	if (node->is_counted)
		counters_open(node);
	ARRAY_EACH(endpoint, node->endpoints, node->endpoint_count)
		if (endpoint->own_cq.depth != 0)
			cq_open(node, &endpoint->own_cq);
	/* A shared queue is the last, and is needed first. */
	if (is_kind(&node->endpoints[node->endpoint_count - 1], WHARF_KIND_RECEIVE_QUEUE))
		endpoint_open(&node->endpoints[node->endpoint_count - 1]);
	ARRAY_EACH(endpoint, node->endpoints, node->endpoint_count)
		endpoint_open(endpoint);
	node->opened_at = next_moment();
	node->address = wharf_endpoint_address(node->endpoints[0].handle);
	node->inner_address = node->address;
	node->has_moved = false;
	node->knows_pin_limit = false;
	peers_forget(node);
	/* A table that has some room, or a shortage could leave a message with no sender. */
	MUST(wharf_peer_insert(node->loop, "192.0.2.1", NULL, &unused));
	trace("node %td opens on port %u", node - sim.nodes, node->address.port);
}

struct wharf_loop_stats
node_stats(const struct node *node)
{
	struct wharf_loop_stats stats = {.size = sizeof(stats)};

	MUST(wharf_loop_read_stats(node->loop, &stats));
	return stats;
}

static void
add_counters(const struct wharf_loop_stats *stats)
{
	for (size_t at = offsetof(struct wharf_loop_stats, packets_sent);
	     at < offsetof(struct wharf_loop_stats, channels); at += sizeof(uint64_t))
		*(uint64_t *)RTE_PTR_ADD(&sim.coverage->loops, at) +=
			*(const uint64_t *)RTE_PTR_ADD(stats, at);
}

void
node_close(struct node *node)
{
	struct wharf_loop_stats stats = node_stats(node);

	add_counters(&stats);
	MUST(wharf_loop_close(node->loop));
	sim.turn++;
	node->loop = NULL;
	node->closed_ns = now_ns();
	node->closes++;
	ARRAY_EACH(endpoint, node->endpoints, node->endpoint_count)
		endpoint_forget(endpoint);
	ARRAY_EACH(request, sim.requests, sim.request_count)
		if (!request->is_done && request->endpoint->node == node)
			abandon(request, WHARF_EFFECT_UNKNOWN);
}

void
node_kill(struct node *node)
{
	MUST(wf_sim_cut(trial.network, &node->address, NULL));
	node_close(node);
	wf_sim_mend(trial.network, &node->address, NULL);
}

static void
host_open(struct host *host)
{
	const struct wharf_device_options options = {.size = sizeof(options),
						     .key_file =
							     sim.plan.has_key ? key_file() : NULL,
						     .policy = host->policy};
	char mover[64] = "";
	char spec[192];

	if (host->least_offload != 0)
		snprintf(mover, sizeof(mover), ",offload=%u,rails=%u,pin_limit=%" PRIu64,
			 host->least_offload, host->max_rails,
			 host->pin_limit != 0 ? host->pin_limit : MIB * MIB);
	/* So few ports that a client often comes back on the one that it had. */
	snprintf(spec, sizeof(spec), TRIAL_DEVICE ",mtu=%u,window=%u,udp_ports=50000-50001%s",
		 host->mtu, host->window, mover);
	MUST(wharf_device_open(spec, &options, &host->device));
	MUST(wf_sim_wire(host->device->link, &host->cables));
	if (host->least_offload != 0)
		wf_sim_tune(host->device->link, &host->nic);
	host->info.size = sizeof(host->info);
	MUST(wharf_device_query(host->device, &host->info));
	if (!sim.plan.is_plain)
		cells_open(host);
}

void
cluster_open(void)
{
	ARRAY_EACH(host, sim.hosts, sim.host_count)
		host_open(host);
	ARRAY_EACH(node, sim.nodes, sim.node_count)
		node_open(node);
	ARRAY_EACH(pair, sim.pairs, sim.pair_count)
		for (size_t i = 0; i < PAIR_REGIONS; i++)
			pair->regions[i] = region_open(pair);
}

void
cluster_close(void)
{
	ARRAY_EACH(endpoint, sim.endpoints, sim.endpoint_count)
		if (endpoint->handle != NULL)
			endpoint_close(endpoint);
	ARRAY_EACH(node, sim.nodes, sim.node_count)
		if (node->loop != NULL)
			node_close(node);
	ARRAY_EACH(pair, sim.pairs, sim.pair_count)
		for (size_t i = 0; i < PAIR_REGIONS; i++)
			region_deregister(pair, i);
	ARRAY_EACH(host, sim.hosts, sim.host_count) {
		if (host->cells != NULL)
			cells_close(host);
		MUST(wharf_device_close(host->device));
	}
}

static void
check_gauge(const struct node *node, const char *name, uint64_t value, uint64_t limit)
{
	CHECK(value <= limit, "bounded memory", "node %td has %s %" PRIu64 ", over %" PRIu64,
	      node - sim.nodes, name, value, limit);
}

static void
check_gauges(const struct node *node)
{
	struct wharf_loop_stats stats = node_stats(node);
	uint64_t bytes = 0, messages = 0;

	ARRAY_EACH(endpoint, node->endpoints, node->endpoint_count) {
		/* So that adding to WHARF_UNLIMITED does not wrap. */
		bytes += RTE_MIN(endpoint->options.hold_bytes, WHARF_LENGTH_MAX);
		messages += RTE_MIN(endpoint->options.hold_messages, WHARF_LENGTH_MAX);
	}
	/* Messages outlast their channel, and on its next one a sender counts as another. */
	ARRAY_EACH(pair, sim.pairs, sim.pair_count) {
		const struct endpoint *target = pair->target->queue;

		if (target->node != node)
			continue;
		messages +=
			SENDER_MESSAGES * (1 + pair->source->node->closes + stats.channels_failed);
		/* A sender may still have credit from the endpoint that last had this id. */
		if (target->closed_ns != 0 || pair->target->closed_ns != 0)
			messages += RTE_MIN(target->options.hold_messages, WHARF_LENGTH_MAX);
	}
	check_gauge(node, "parked_bytes", stats.parked_bytes, node->options.park_bytes);
	check_gauge(node, "held_bytes", stats.held_bytes, bytes);
	check_gauge(node, "held_messages", stats.held_messages, messages);
	offload_check_node(node, &stats);
	CHECK(stats.dropped_malformed == 0, "format", "node %td found a peer's packet malformed",
	      node - sim.nodes);
}

static void
watch_regions(const struct node *node)
{
	ARRAY_EACH(pair, sim.pairs, sim.pair_count) {
		if (pair->target->node != node)
			continue;
		pair->scan_credit_bytes += SCAN_BYTES_PER_POLL;
		if (pair->scan_credit_bytes >= pair->region_bytes && observe(pair) &&
		    chance(sim.plan.snatch_chance))
			replace_region(pair);
	}
}

void
cluster_watch(void)
{
	ARRAY_EACH(host, sim.hosts, sim.host_count) {
		uint64_t landings = wf_sim_nic_stats(host->device->link)->landings;

		if (landings == host->landings)
			continue;
		host->landings = landings;
		sim.turn++;
		ARRAY_EACH(node, sim.nodes, sim.node_count)
			if (node->host == host)
				watch_regions(node);
	}
}

/* True if there may be more to do at once. */
static bool
node_poll(struct node *node, bool leaves_completions)
{
	uint64_t received = wf_sim_stats(trial.network)->received;
	int work = IN_SHORTAGE(node, wharf_loop_poll(node->loop));

	MUST(work);
	sim.turn++;
	check_gauges(node);
	if (wf_sim_stats(trial.network)->received != received)
		watch_regions(node);
	if (node->is_negligent)
		return work > 0;
	return leaves_completions || take_some(node) > 0 || work > 0;
}

void
cluster_wake(void)
{
	ARRAY_EACH(node, sim.nodes, sim.node_count)
		node->is_asleep = false;
}

/* A loop sleeps until it is due, so that others' traffic does not hide a deadline that it forgot.
 */
uint64_t
cluster_poll(void)
{
	bool is_restless = chance(RESTLESS_CHANCE);
	uint32_t first = between(0, sim.node_count - 1);
	const struct node *lazy =
		chance(sim.plan.lazy_chance) ? ONE_OF(sim.nodes, sim.node_count) : NULL;
	uint64_t now = now_ns(), next_ns = NEVER;

	for (uint32_t i = 0; i < sim.node_count; i++) {
		struct node *node = &sim.nodes[(first + i) % sim.node_count];

		if (node->loop == NULL || node->is_stalled)
			continue;
		if (!node->is_asleep || is_restless || loop_due_ns(node->loop) <= now)
			node->is_asleep =
				!(node == lazy && chance(0.5)) && !node_poll(node, node == lazy);
	}
	/* Only now, since a later loop may have sent to an earlier one. */
	ARRAY_EACH(node, sim.nodes, sim.node_count)
		if (node->loop != NULL && !node->is_stalled)
			next_ns = RTE_MIN(next_ns, node->is_asleep ? loop_due_ns(node->loop) : now);
	return next_ns;
}
