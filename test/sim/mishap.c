/* What befalls the cluster, besides the network's steady faults. Most of it ends by itself. */
#include <isa-l/crc.h>

#include "scenario.h"
#include "transport/wire.h"

#define MAX_MISHAPS 4
#define KEEPSAKES   32

struct mishap {
	enum action action;
	uint64_t ends_ns; /* 0 for a free slot. */
	struct endpoint *endpoint;
	struct node *node;
	struct node *other;
	struct wharf_address from, to;
	bool is_two_way;
	bool is_for_one_class; /* Then the tap does the cutting. */
	uint8_t dscp;
};

static struct {
	struct mishap mishaps[MAX_MISHAPS];
	uint32_t to_drop;
	/* Datagrams to deliver again much later. The first half, with handshakes, stay. */
	struct sim_datagram keepsakes[KEEPSAKES];
	uint32_t keepsake_count;
} state;

static bool
is_same_loop(const struct wharf_address *a, const struct wharf_address *b)
{
	return a->port == b->port && memcmp(a->ip, b->ip, sizeof(a->ip)) == 0;
}

static bool
is_class_cut(const struct sim_datagram *datagram)
{
	ARRAY_EACH(mishap, state.mishaps, MAX_MISHAPS)
		if (mishap->ends_ns != 0 && mishap->is_for_one_class &&
		    datagram->dscp == mishap->dscp &&
		    is_same_loop(&datagram->from, &mishap->from) &&
		    is_same_loop(&datagram->to, &mishap->to))
			return true;
	return false;
}

static void
trace_datagram(const struct sim_datagram *datagram)
{
	const struct wire_header *header = (const void *)datagram->bytes;

	trace("  port %u to %u, DSCP %u: type %#x, number %#x, channel %#x to %#x, %u B",
	      datagram->from.port, datagram->to.port, datagram->dscp, header->type,
	      le32(header->number), le32(header->sender), le32(header->receiver), datagram->length);
}

static bool
tap(struct sim_datagram *datagram, void *context __rte_unused)
{
	digest(now_ns());
	digest(crc32_ieee(datagram->to.port, datagram->bytes, datagram->length));
	if (trial.traces_packets)
		trace_datagram(datagram);
	if (sim.plan.has_offload)
		offload_count_frames(datagram);
	if (!middlebox_pass(datagram))
		return false;
	if (sim.plan.weights[ACTION_REPLAY_DATAGRAM] != 0) {
		if (state.keepsake_count < KEEPSAKES)
			state.keepsakes[state.keepsake_count++] = *datagram;
		else if (chance(datagram->length < 128 ? 0.02 : 0.005))
			*ONE_OF(state.keepsakes + KEEPSAKES / 2, KEEPSAKES / 2) = *datagram;
	}
	if (state.to_drop == 0)
		return !is_class_cut(datagram);
	state.to_drop--;
	return false;
}

void
mishaps_begin(void)
{
	memset(&state, 0, sizeof(state));
	wf_sim_tap(trial.network, tap, NULL);
}

/* From a client's old port, it would be another sender's, with no order against the new one's. */
static void
replay(const struct sim_datagram *datagram)
{
	ARRAY_EACH(node, sim.nodes, sim.node_count) {
		if (memcmp(&node->address, &datagram->from, sizeof(node->address)) == 0) {
			trace("an old datagram from node %td arrives", node - sim.nodes);
			wf_sim_inject(trial.network, datagram);
		}
	}
}

static void
replay_some(void)
{
	ARRAY_EACH(datagram, state.keepsakes, state.keepsake_count)
		if (chance(0.5))
			replay(datagram);
}

void
replace_region(struct pair *pair)
{
	unsigned int index = between(0, PAIR_REGIONS - 1);

	trace("pair %td replaces region %u", pair - sim.pairs, index);
	sim.is_disturbed = true;
	region_deregister(pair, index);
	pair->regions[index] = region_open(pair);
}

static void
for_each_path(struct node *node, void (*change)(struct node *, struct node *))
{
	ARRAY_EACH(other, sim.nodes, sim.node_count)
		change(node, other);
}

/* A loop does not count the time that it was itself stopped, so only its peers can give up. */
static void
for_each_waiter(struct node *stalled, void (*change)(struct node *, struct node *))
{
	ARRAY_EACH(other, sim.nodes, sim.node_count)
		if (other != stalled && other->options.peer_timeout_us != WHARF_FOREVER)
			change(stalled, other);
}

static void
stop_node(struct mishap *mishap)
{
	const struct sim_faults *faults = wf_sim_faults(trial.network);
	struct node *node = mishap->node;
	bool is_killed = mishap->action == ACTION_KILL_LOOP;

	trace("node %td %s", node - sim.nodes, is_killed ? "is killed" : "closes");
	(is_killed ? node_kill : node_close)(node);
	for_each_path(node, outage_begin);
	/* As for a replay: what a client sent must be over before it has another port. */
	if (node->is_client)
		mishap->ends_ns += faults->delay_ns + faults->jitter_ns + faults->reorder_ns;
}

/* Picks one direction of a pair's path. */
static const struct pair *
draw_path(struct mishap *mishap)
{
	const struct pair *pair = ONE_OF(sim.pairs, sim.pair_count);
	bool is_forward = chance(0.5);

	mishap->node = (is_forward ? pair->source : pair->target)->node;
	mishap->other = (is_forward ? pair->target : pair->source)->node;
	return pair;
}

static void
narrow(struct mishap *mishap)
{
	struct narrows narrows = {.is_silent = mishap->action == ACTION_BLACK_HOLE};

	draw_path(mishap);
	narrows.max_datagram = scaled(DRIVER_MTU_MIN, mishap->node->host->mtu) - DRIVER_IP_OVERHEAD;
	trace("node %td reaches node %td with %u B at most%s", mishap->node - sim.nodes,
	      mishap->other - sim.nodes, narrows.max_datagram,
	      narrows.is_silent ? ", and is not told" : "");
	mishap->node->narrows[mishap->other - sim.nodes] = narrows;
}

static void
partition(struct mishap *mishap)
{
	const struct pair *pair = draw_path(mishap);

	mishap->from = mishap->node->address;
	mishap->to = mishap->other->inner_address;
	outage_begin(mishap->node, mishap->other);
	mishap->is_for_one_class =
		!sim.plan.is_plain && pair->source->handle != NULL && chance(0.5);
	if (mishap->is_for_one_class) {
		mishap->dscp = state_observe(pair->source).dscp;
		trace("node %td is cut off from node %td, for DSCP %u", mishap->node - sim.nodes,
		      mishap->other - sim.nodes, mishap->dscp);
		return;
	}
	mishap->is_two_way = chance(0.5);
	if (sim.plan.has_complaints)
		mishap->node->barriers[mishap->other - sim.nodes] =
			between(WHARF_CAUSE_UNREACHABLE, WHARF_CAUSE_FORBIDDEN);
	trace("node %td is cut off from node %td%s", mishap->node - sim.nodes,
	      mishap->other - sim.nodes, mishap->is_two_way ? ", both ways" : "");
	MUST(wf_sim_cut(trial.network, &mishap->from, &mishap->to));
	if (mishap->is_two_way)
		MUST(wf_sim_cut(trial.network, &mishap->to, &mishap->from));
}

static uint64_t
draw_duration_ns(void)
{
	uint64_t timeout_ns = sim.plan.timeout_ns;

	return chance(sim.plan.long_chance) ? between(timeout_ns * 9 / 10, timeout_ns * 3) :
					      scaled(MICROSECOND, timeout_ns / 4);
}

static void
begin(struct mishap *mishap, enum action action)
{
	struct endpoint *endpoint = ONE_OF(sim.endpoints, sim.endpoint_count);
	struct node *node = endpoint->node;

	if (endpoint->handle == NULL || node->is_stalled)
		return;
	*mishap = (struct mishap){.action = action, .endpoint = endpoint, .node = node};
	mishap->ends_ns = now_ns() + draw_duration_ns();
	switch (action) {
	case ACTION_CLOSE_ENDPOINT:
		if (!is_kind(endpoint, WHARF_KIND_RECEIVE_QUEUE))
			endpoint_close(endpoint);
		if (chance(0.5))
			mishap->ends_ns = now_ns();
		break;
	case ACTION_STALL_LOOP:
		trace("node %td stalls", node - sim.nodes);
		node->is_stalled = true;
		for_each_waiter(node, outage_begin);
		break;
	case ACTION_NEGLECT:
		trace("node %td takes no completions", node - sim.nodes);
		node->is_negligent = true;
		break;
	case ACTION_PARTITION:
		partition(mishap);
		break;
	case ACTION_NARROW:
	case ACTION_BLACK_HOLE:
		narrow(mishap);
		break;
	default:
		stop_node(mishap);
		break;
	}
}

static void
end(struct mishap *mishap)
{
	struct node *node = mishap->node;

	switch (mishap->action) {
	case ACTION_CLOSE_ENDPOINT:
		endpoint_open(mishap->endpoint);
		break;
	case ACTION_STALL_LOOP:
		trace("node %td goes on", node - sim.nodes);
		node->is_stalled = false;
		for_each_waiter(node, outage_end);
		break;
	case ACTION_NEGLECT:
		node->is_negligent = false;
		break;
	case ACTION_PARTITION:
		trace("node %td reaches node %td", node - sim.nodes, mishap->other - sim.nodes);
		if (!mishap->is_for_one_class)
			wf_sim_mend(trial.network, &mishap->from, &mishap->to);
		if (mishap->is_two_way)
			wf_sim_mend(trial.network, &mishap->to, &mishap->from);
		node->barriers[mishap->other - sim.nodes] = WHARF_CAUSE_NONE;
		outage_end(node, mishap->other);
		break;
	case ACTION_NARROW:
	case ACTION_BLACK_HOLE:
		trace("node %td reaches node %td with any size", node - sim.nodes,
		      mishap->other - sim.nodes);
		node->narrows[mishap->other - sim.nodes] = (struct narrows){0};
		break;
	default:
		node_open(node);
		for_each_path(node, outage_end);
		break;
	}
	mishap->ends_ns = 0;
	cluster_wake();
}

void
mishap_strike(enum action action)
{
	struct mishap *mishap = ONE_OF(state.mishaps, MAX_MISHAPS);

	if (action == ACTION_DEREGISTER)
		replace_region(ONE_OF(sim.pairs, sim.pair_count));
	else if (action == ACTION_DROP_BURST)
		state.to_drop = scaled(1, 8);
	else if (action == ACTION_REPLAY_DATAGRAM)
		replay_some();
	else if (mishap->ends_ns == 0)
		begin(mishap, action);
}

uint64_t
mishaps_end(uint64_t by_ns)
{
	uint64_t next_ns = NEVER;

	ARRAY_EACH(mishap, state.mishaps, MAX_MISHAPS) {
		if (mishap->ends_ns > by_ns)
			next_ns = RTE_MIN(next_ns, mishap->ends_ns);
		else if (mishap->ends_ns != 0)
			end(mishap);
	}
	return next_ns;
}
