/* What routers do: translate clients' ports, drop packets that are too big, and complain. */
#include "scenario.h"

/* Above the clients' own ports. */
#define FIRST_PUBLIC_PORT 51000

static bool
is_at(const struct wharf_address *address, const struct wharf_address *loop)
{
	return address->port == loop->port && memcmp(address->ip, loop->ip, sizeof(loop->ip)) == 0;
}

struct node *
node_at(const struct wharf_address *address)
{
	ARRAY_EACH(node, sim.nodes, sim.node_count) {
		/* A client's port changes, but it is its host's only one outside the listeners'. */
		bool has_port = node->is_client ? address->port >= FIRST_PORT + MAX_NODES :
						  address->port == node->address.port;

		if (has_port && memcmp(address->ip, node->address.ip, sizeof(address->ip)) == 0)
			return node;
	}
	return NULL;
}

static void
complain(struct node *node, struct complaint complaint)
{
	const struct sim_faults *faults = wf_sim_faults(trial.network);
	struct node *about = node_at(&complaint.to);
	bool is_of_host = complaint.cause == WHARF_CAUSE_UNREACHABLE && chance(0.5);

	if (is_of_host)
		complaint.to.port = 0;
	ARRAY_EACH(other, sim.nodes, sim.node_count)
		if (other == about || (is_of_host && other->host == about->host))
			node->complaints[other - sim.nodes] |= 1u << complaint.cause;
	wf_sim_complain(trial.network, &node->inner_address, &complaint,
			between(0, 2 * faults->delay_ns));
}

void
forge_complaint(struct pair *pair)
{
	bool is_forward = chance(0.5);
	struct node *node = (is_forward ? pair->source : pair->target)->node;
	const struct node *about = (is_forward ? pair->target : pair->source)->node;
	struct complaint complaint = {.to = about->address, .cause = WHARF_CAUSE_MTU};

	if (chance(0.5))
		complaint.cause = between(WHARF_CAUSE_REFUSED, WHARF_CAUSE_FORBIDDEN);
	else
		complaint.max_datagram =
			chance(0.2) ? scaled(0, UINT32_MAX) : between(0, node->host->mtu);
	trace("node %td hears a lie about node %td: cause %u, %u B", node - sim.nodes,
	      about - sim.nodes, complaint.cause, complaint.max_datagram);
	complain(node, complaint);
}

void
rebind(struct node *node)
{
	if (!node->is_translated || node->loop == NULL)
		return;
	node->address.port = FIRST_PUBLIC_PORT + sim.rebindings++;
	node->has_moved = true;
	trace("node %td is now seen on port %u", node - sim.nodes, node->address.port);
}

/*
 * Only the client can show a peer its new port, and each channel must do so for itself. Until it
 * tries to, it is cut off as if by a partition.
 */
static bool
translate(struct sim_datagram *datagram, struct node *from, struct node *to)
{
	uint64_t *unheard_ns = &to->unheard_ns[from - sim.nodes][datagram->dscp];

	if (is_at(&datagram->from, &from->inner_address))
		datagram->from.port = from->address.port;
	from->unheard_ns[to - sim.nodes][datagram->dscp] = 0;
	if (!to->has_moved)
		return true;
	if (is_at(&datagram->to, &to->address)) {
		datagram->to.port = to->inner_address.port;
		return true;
	}
	if (*unheard_ns == 0)
		*unheard_ns = now_ns();
	outage_note(from, to, *unheard_ns);
	return false;
}

static bool
fits(const struct sim_datagram *datagram, struct node *from, struct node *to)
{
	const struct narrows *narrows = &from->narrows[to - sim.nodes];

	if (narrows->max_datagram == 0 || datagram->length <= narrows->max_datagram)
		return true;
	if (narrows->is_silent)
		path_between(from, to)->swallowed_ns = now_ns();
	else
		complain(from, (struct complaint){.to = datagram->to,
						  .cause = WHARF_CAUSE_MTU,
						  .max_datagram = narrows->max_datagram});
	sim.coverage->too_big++;
	return false;
}

bool
middlebox_pass(struct sim_datagram *datagram)
{
	struct node *from = node_at(&datagram->from), *to = node_at(&datagram->to);

	if (from == NULL || to == NULL)
		return true;
	if (sim.plan.has_complaints && to->loop == NULL)
		complain(from,
			 (struct complaint){.to = datagram->to, .cause = WHARF_CAUSE_REFUSED});
	else if (from->barriers[to - sim.nodes] != WHARF_CAUSE_NONE)
		complain(from, (struct complaint){.to = datagram->to,
						  .cause = from->barriers[to - sim.nodes]});
	return fits(datagram, from, to) && translate(datagram, from, to);
}
