/* The last trials of a run, which do the cluster harm. */
#include "scenario.h"

/* It takes dozens of losses to be certain, and by then the sender is at its slowest pace. */
#define BLACK_HOLE_NS (10 * SECOND)

/* A write into a black hole says so, and soon, even on a loop that has no timeout. */
void
prove_black_hole(struct pair *pair)
{
	struct node *near = pair->source->node, *far = pair->target->node;
	struct narrows *narrows = &near->narrows[far - sim.nodes];
	const struct request *write = &sim.requests[sim.request_count];
	uint64_t until_ns = now_ns() + BLACK_HOLE_NS;

	if (far->is_client || !is_kind(pair->source, WHARF_KIND_RELIABLE))
		return;
	trace("node %td reaches node %td with small packets alone", near - sim.nodes,
	      far - sim.nodes);
	*narrows = (struct narrows){DRIVER_MTU_MIN - DRIVER_IP_OVERHEAD, .is_silent = true};
	post_one(pair, WHARF_OP_WRITE);
	while (!write->is_done && now_ns() < until_ns)
		pass(100 * MILLISECOND);
	CHECK(has_succeeded(write) || write->completion.cause == WHARF_CAUSE_MTU, "black hole",
	      "%s is not told why its packets are lost", describe(write));
	*narrows = (struct narrows){0};
}

/* A write that times out behind a barrier gives the reason that the network gave. */
void
prove_complaint(struct pair *pair)
{
	struct node *near = pair->source->node, *far = pair->target->node;
	enum wharf_cause *barrier = &near->barriers[far - sim.nodes];
	const struct request *write = &sim.requests[sim.request_count];
	uint64_t until_ns = now_ns() + 3 * sim.plan.timeout_ns;

	if (far->is_client || far == near || !is_kind(pair->source, WHARF_KIND_RELIABLE) ||
	    near->options.peer_timeout_us == WHARF_FOREVER)
		return;
	*barrier = between(WHARF_CAUSE_UNREACHABLE, WHARF_CAUSE_FORBIDDEN);
	trace("node %td is barred from node %td, for cause %u", near - sim.nodes, far - sim.nodes,
	      *barrier);
	sim.is_disturbed = true;
	outage_begin(near, far);
	MUST(wf_sim_cut(trial.network, &near->address, &far->address));
	MUST(wf_sim_cut(trial.network, &far->address, &near->inner_address));
	/* Rails do not go through the NAT. */
	MUST(wf_sim_cut(trial.network, &near->inner_address, &far->address));
	post_one(pair, WHARF_OP_WRITE);
	while (!write->is_done && now_ns() < until_ns)
		pass(100 * MILLISECOND);
	CHECK(write->is_done && (write->completion.cause == *barrier || rail_explains(write)),
	      "complaint", "%s is not told of cause %u", describe(write), *barrier);
	wf_sim_mend(trial.network, &near->address, &far->address);
	wf_sim_mend(trial.network, &far->address, &near->inner_address);
	wf_sim_mend(trial.network, &near->inner_address, &far->address);
	outage_end(near, far);
	*barrier = WHARF_CAUSE_NONE;
}

/* With nothing in flight, only a watch or a connection can tell that a loop has died. */
void
prove_watches(struct node *victim)
{
	trace("node %td is killed for good", victim - sim.nodes);
	node_kill(victim);
	ARRAY_EACH(node, sim.nodes, sim.node_count)
		outage_begin(node, victim);
	pass(3 * sim.plan.timeout_ns + SECOND);
	ARRAY_EACH(node, sim.nodes, sim.node_count) {
		if (node == victim || node->options.peer_timeout_us == WHARF_FOREVER)
			continue;
		collect(node);
		ARRAY_EACH(lost, victim->endpoints, victim->endpoint_count) {
			const struct endpoint *partner = lost->connection.partner;

			CHECK(node->watches[lost - sim.endpoints] == 0 &&
				      (partner == NULL || partner->node != node ||
				       partner->connection.stage == STAGE_NONE),
			      "event", "node %td never heard that endpoint %td was lost",
			      node - sim.nodes, lost - sim.endpoints);
		}
	}
}

static bool
gives_up(const struct node *node)
{
	return node->options.peer_timeout_us != WHARF_FOREVER &&
	       node->options.idle_timeout_us != WHARF_FOREVER;
}

static const struct node *
keeper_of_channels(void)
{
	ARRAY_EACH(node, sim.nodes, sim.node_count)
		if (node->loop != NULL && gives_up(node) && node_stats(node).channels > 0)
			return node;
	return NULL;
}

/* Once nothing is posted, watched or connected, no channel lasts, whether its peer lives or not. */
void
prove_retirement(void)
{
	const struct sim_faults *faults = wf_sim_faults(trial.network);
	/* If a channel's last packet is lost, it is kept for another idle timeout. */
	unsigned int tries = faults->loss + faults->corrupt > 0 ? 6 : 1;
	const struct node *keeper;
	uint64_t idle_ns = 0;

	trace("letting go");
	ARRAY_EACH(endpoint, sim.endpoints, sim.endpoint_count)
		connection_shut_down(endpoint);
	ARRAY_EACH(node, sim.nodes, sim.node_count) {
		unwatch_all(node);
		if (gives_up(node))
			idle_ns = RTE_MAX(idle_ns, node->options.idle_timeout_us * MICROSECOND);
	}
	/* A channel may first have to give up on what it was sending. */
	do
		pass(2 * idle_ns + 5 * sim.plan.timeout_ns + SECOND);
	while ((keeper = keeper_of_channels()) != NULL && --tries > 0);
	CHECK(keeper == NULL, "retirement",
	      "node %td keeps %" PRIu64 " channels that nothing needs", keeper - sim.nodes,
	      node_stats(keeper).channels);
}
