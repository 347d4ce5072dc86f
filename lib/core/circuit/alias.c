#include "core/circuit/alias.h"

#include "base/address.h"
#include "core/flow/flow.h"

static bool
has_aliases(const struct wharf_loop *loop)
{
	return loop->listening && loop->queue->has_every_address;
}

static struct wharf_address
origin_of(const struct circuit *circuit)
{
	return circuit->loop->queue->ops->origin(&circuit->route);
}

/* A circuit to `address` that the peer has answered. */
static struct circuit *
answered(struct wharf_loop *loop, const struct wharf_address *address)
{
	for (uint32_t traffic_class = 0; traffic_class <= WIRE_CLASS_MAX; traffic_class++) {
		struct circuit *circuit = wf_circuit_find(loop, address, traffic_class);

		if (circuit != NULL && circuit->channel.state != CHANNEL_GREETING)
			return circuit;
	}
	return NULL;
}

struct wharf_address
wf_alias_of_caller(struct wharf_loop *loop, const struct wharf_address *caller,
		   const struct route *route, uint64_t identity)
{
	struct wharf_address second = *caller;
	struct wharf_address called, known;
	const struct circuit *first;

	if (!has_aliases(loop))
		return *caller;
	called = loop->queue->ops->origin(route);
	second.reserved = (uint16_t)(wf_address_hash(&called, loop->hash_seed) % UINT16_MAX + 1);
	if (wf_circuit_find(loop, &second, CLASS_ANY) != NULL || wf_peers_welcome(loop, &second))
		return second;
	first = answered(loop, caller);
	if (first == NULL ||
	    (wf_channel_has_opened(&first->channel) && first->channel.remote_identity != identity))
		return *caller;
	known = origin_of(first);
	return wf_address_equal(&known, &called) ? *caller : second;
}

/* Nobody knows a client by an address, so it can outlive the one that it began with. */
void
wf_alias_adopt(struct circuit *circuit)
{
	const struct wharf_loop *loop = circuit->loop;

	if (loop->queue->has_every_address && !loop->listening)
		loop->queue->ops->set_origin(&circuit->route, &(struct wharf_address){0});
}

void
wf_alias_recall(struct circuit *circuit)
{
	struct wharf_loop *loop = circuit->loop;
	struct wharf_address origin = {0};
	const struct circuit *sibling;
	struct table_link *link;

	if (!has_aliases(loop))
		return;
	sibling = answered(loop, &circuit->address);
	link = wf_table_find(&loop->peers.welcome, wf_peers_loop_key(loop, &circuit->address));
	if (sibling != NULL)
		origin = origin_of(sibling);
	else if (link != NULL)
		origin = OWNER(link, struct peer, by_loop)->origin;
	loop->queue->ops->set_origin(&circuit->route, &origin);
}

void
wf_alias_remember(struct circuit *circuit)
{
	struct wharf_loop *loop = circuit->loop;
	struct wharf_address origin = {0};

	if (!has_aliases(loop))
		return;
	/* One that got no answer may have left from an address that this host no longer has. */
	if (circuit->channel.state != CHANNEL_GREETING || circuit->address.reserved != 0)
		origin = origin_of(circuit);
	TABLE_EACH(link, &circuit->flows)
		wf_peer_welcome(loop, OWNER(link, struct flow, link)->peer);
	TABLE_EACH_WITH_KEY(link, &loop->peers.welcome, wf_peers_loop_key(loop, &circuit->address))
		OWNER(link, struct peer, by_loop)->origin = origin;
}
