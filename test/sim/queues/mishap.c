/* What befalls the cluster, besides the network's steady faults. */
#include "world.h"

/* No keep-alive is longer, even when sealed. */
#define IDLE_DATAGRAM_BYTES 128

static const char *const mishap_names[] = {"killed", "cut off", "deafened", "muted"};

/* To cut the owner off is to cut off each of the others, the other way round. */
static void
spring_ambush(void)
{
	static const enum mishap mirrored[] = {MISHAP_KILL, MISHAP_PARTITION, MISHAP_MUTENESS,
					       MISHAP_DEAFNESS};
	uint64_t duration_ns = 2 * world.plan.timeout_ns;
	enum mishap mishap = world.ambush.mishap;

	world.ambush.after = 0;
	if (mishap == MISHAP_KILL || world.ambush.victim != world.nodes)
		mishap_strike(world.ambush.victim, mishap, duration_ns);
	else
		ARRAY_EACH(node, world.nodes + 1, world.node_count - 1)
			mishap_strike(node, mirrored[mishap], duration_ns);
}

static bool
tap(struct sim_datagram *datagram, void *context __rte_unused)
{
	/* Not its bytes, which may hold the real time at which an entry was enqueued. */
	digest(now_ns());
	digest(datagram->length);
	if (trial.traces_packets)
		trace("  host %u to %u: %u B", datagram->from.ip[15], datagram->to.ip[15],
		      datagram->length);
	if (datagram->length > IDLE_DATAGRAM_BYTES)
		world.stirred_ns = now_ns();
	if (world.ambush.after != 0 && wf_sim_stats(trial.network)->sent > world.ambush.after)
		spring_ambush();
	return true;
}

void
mishaps_begin(void)
{
	wf_sim_tap(trial.network, tap, NULL);
}

/* At each end of whatever may cost a node its connections. */
static void
note_trouble(struct node *node)
{
	node->troubled_at = next_moment();
	world.calm_ns = now_ns() + 2 * world.plan.timeout_ns;
}

static void
kill_node(struct node *node)
{
	MUST(wf_sim_cut(trial.network, &node->host, NULL));
	MUST(wf_sim_cut(trial.network, NULL, &node->host));
	node->is_dying = true;
	note_trouble(node);
	world.coverage->owners_killed += node == world.nodes;
	ARRAY_EACH(client, world.clients, world.client_count)
		if (client->node == node && client->is_blocked)
			client->interrupt_ns = now_ns();
}

static void
cut_node(struct node *node, enum mishap mishap, uint64_t duration_ns)
{
	uint64_t timeout_ns = world.plan.timeout_ns;

	node->cut = mishap;
	node->mend_ns = now_ns() + duration_ns;
	/* A third of the timeout is enough, as the probes that follow may be slow or lost. */
	node->is_cut_long = duration_ns >= timeout_ns / 3 ||
			    (node->mended_ns != 0 && now_ns() - node->mended_ns < timeout_ns);
	if (node->is_cut_long)
		note_trouble(node);
	else
		world.coverage->short_cuts++;
	if (mishap != MISHAP_DEAFNESS)
		MUST(wf_sim_cut(trial.network, &node->host, &world.nodes->host));
	if (mishap != MISHAP_MUTENESS)
		MUST(wf_sim_cut(trial.network, &world.nodes->host, &node->host));
}

void
mishap_strike(struct node *node, enum mishap mishap, uint64_t duration_ns)
{
	if (node->loop == NULL || node->is_dying || (mishap != MISHAP_KILL && node->mend_ns != 0))
		return;
	trace("node %td is %s for %" PRIu64 " us", node - world.nodes, mishap_names[mishap],
	      duration_ns / MICROSECOND);
	world.coverage->struck_under_transfer[mishap] += world.owner.info.transfers > 0;
	if (mishap == MISHAP_KILL) {
		node->back_ns = now_ns() + duration_ns;
		kill_node(node);
	} else {
		cut_node(node, mishap, duration_ns);
	}
}

static void
mend(struct node *node)
{
	trace("node %td is mended", node - world.nodes);
	if (node->cut != MISHAP_DEAFNESS)
		wf_sim_mend(trial.network, &node->host, &world.nodes->host);
	if (node->cut != MISHAP_MUTENESS)
		wf_sim_mend(trial.network, &world.nodes->host, &node->host);
	if (node->is_cut_long)
		note_trouble(node);
	node->is_cut_long = false;
	node->mend_ns = 0;
	node->mended_ns = world.stirred_ns = now_ns();
}

uint64_t
mishaps_end(uint64_t by_ns)
{
	uint64_t next_ns = NEVER;

	ARRAY_EACH(node, world.nodes, world.node_count) {
		if (node->mend_ns > by_ns)
			next_ns = RTE_MIN(next_ns, node->mend_ns);
		else if (node->mend_ns != 0)
			mend(node);
	}
	return next_ns;
}

void
owner_drain(void)
{
	if (world.owner.api == NULL || world.owner.is_draining)
		return;
	trace("the owner drains");
	world.coverage->drained_under_transfer += world.owner.info.transfers > 0;
	world.owner.is_draining = true;
	world.owner.closes_ns = now_ns() + scaled(MICROSECOND, SECOND);
	world.nodes->is_asleep = false;
	MUST(wharf_queue_owner_drain(world.owner.api));
	census_take();
}

/* A client that is blocked is closed by a later call, once it has returned. */
static void
bury(struct node *node)
{
	if (node == world.nodes && world.owner.api != NULL)
		owner_close();
	ARRAY_EACH(client, world.clients, world.client_count)
		if (client->node == node && client->node->is_dying && client->api != NULL &&
		    !client->is_blocked)
			client_close(client);
	ARRAY_EACH(client, world.clients, world.client_count)
		if (client->node == node && client->is_blocked)
			return;
	if (!node->is_dying)
		return;
	node_close(node);
	wf_sim_mend(trial.network, &node->host, NULL);
	wf_sim_mend(trial.network, NULL, &node->host);
	node->is_dying = false;
	note_trouble(node);
}

void
tend(uint64_t by_ns)
{
	struct owner *owner = &world.owner;
	struct node *home = world.nodes;

	ARRAY_EACH(node, world.nodes, world.node_count) {
		if (node->is_dying)
			bury(node);
		if (node->loop == NULL && node->back_ns <= by_ns)
			node_open(node);
	}
	if (owner->is_draining && (owner->info.unfinished == 0 || owner->closes_ns <= by_ns)) {
		note_trouble(home);
		owner_close();
		home->back_ns = now_ns() + scaled(MICROSECOND, 10 * MILLISECOND);
	}
	if (owner->api == NULL && home->loop != NULL && !home->is_dying && home->back_ns <= by_ns) {
		note_trouble(home);
		owner_open();
	}
}
