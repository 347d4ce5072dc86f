/* The loops' address tables, with their guests, tokens and watches. */
#include "scenario.h"

static struct known_peer *
known(struct node *node, const struct endpoint *endpoint)
{
	return &node->peers[endpoint - sim.endpoints];
}

bool
peer_is_known(const struct node *node, const struct endpoint *endpoint)
{
	wharf_peer_t handle = node->peers[endpoint - sim.endpoints].handle;

	return node->loop != NULL && handle != 0 &&
	       wharf_peer_query(node->loop, handle, NULL, NULL) == 0;
}

wharf_peer_t
peer_of(struct node *node, const struct endpoint *endpoint)
{
	struct known_peer *peer = known(node, endpoint);
	struct wharf_address address = endpoint_address(endpoint);

	/* A guest may have been dropped since. */
	if (peer->is_guest && wharf_peer_query(node->loop, peer->handle, NULL, NULL) == 0) {
		sim.coverage->guest_replies++;
	} else if (peer->is_guest || peer->handle == 0) {
		MUST(wharf_peer_insert_address(node->loop, &address, NULL, &peer->handle));
		peer->is_guest = false;
		path_between(node, endpoint->node)->has_two_names |= endpoint->node->has_moved;
	}
	if (endpoint->options.policy == WHARF_POLICY_PLAIN)
		MUST(wharf_peer_set_token(node->loop, peer->handle,
					  endpoint->options.token ^
						  (peer->has_wrong_token && !sim.is_healed)));
	return peer->handle;
}

/* An id on the target's loop at which a reliable endpoint's requests find nothing to take them. */
static wharf_peer_t
wrong_peer(const struct request *request)
{
	const struct node *far = request->pair->target->node;
	struct wharf_address address = endpoint_address(request->pair->target);
	wharf_peer_t handle;

	if (far->has_moved)
		MUST(wharf_peer_query(request->endpoint->node->loop,
				      peer_of(request->endpoint->node, request->pair->target),
				      &address, NULL));
	address.endpoint += NODE_ENDPOINTS;
	ARRAY_EACH(other, far->endpoints, far->endpoint_count)
		if (request->flaw == FLAW_KIND && other->options.kind >= WHARF_KIND_UNRELIABLE &&
		    other->options.kind <= WHARF_KIND_LISTENER && chance(0.6))
			address.endpoint = other->options.id;
	MUST(wharf_peer_insert_address(request->endpoint->node->loop, &address, NULL, &handle));
	return handle;
}

void
peer_aim(struct request *request)
{
	struct endpoint *source = request->endpoint, *target = request->pair->target;

	if (is_kind(source, WHARF_KIND_CONNECTED)) {
		request->peer = state_observe(source).peer;
		return;
	}
	if (request->flaw == FLAW_ENDPOINT || request->flaw == FLAW_KIND) {
		request->peer = wrong_peer(request);
		return;
	}
	request->peer = peer_of(source->node, target);
	if (known(source->node, target)->has_wrong_token && !sim.is_healed)
		request->flaw = FLAW_ENDPOINT_TOKEN;
	if (draw_flags(WHARF_HINTED))
		group_aim(request);
}

static struct endpoint *
endpoint_at(const struct wharf_address *address)
{
	struct node *node = node_at(address);

	return node != NULL && address->endpoint < node->endpoint_count ?
		       &node->endpoints[address->endpoint] :
		       NULL;
}

static struct endpoint *
removed_as(const struct node *node, wharf_peer_t handle)
{
	ARRAY_EACH(removal, node->removals, node->removal_count)
		if (removal->handle == handle)
			return removal->endpoint;
	return NULL;
}

bool
was_removed(const struct node *node, wharf_peer_t handle)
{
	return removed_as(node, handle) != NULL;
}

struct endpoint *
endpoint_named(struct node *node, wharf_peer_t handle)
{
	struct endpoint *endpoint = removed_as(node, handle);
	struct wharf_address address;
	struct known_peer *peer;

	if (endpoint != NULL)
		return endpoint;
	if (wharf_peer_query(node->loop, handle, &address, NULL) == 0)
		endpoint = endpoint_at(&address);
	CHECK(endpoint != NULL, "sender", "handle %#" PRIx64 " of node %td names nobody", handle,
	      node - sim.nodes);
	/* It is the one to reply with, unless the sender has moved since. */
	peer = known(node, endpoint);
	if (address.port == endpoint->node->address.port && (peer->handle == 0 || peer->is_guest)) {
		peer->handle = handle;
		peer->is_guest = true;
	}
	return endpoint;
}

/* A new loop has an empty address table, and a new client may have a new address. */
void
peers_forget(struct node *node)
{
	memset(node->peers, 0, sizeof(node->peers));
	memset(node->watches, 0, sizeof(node->watches));
	node->removal_count = 0;
	if (node->is_client)
		ARRAY_EACH(other, sim.nodes, sim.node_count)
			memset(known(other, node->endpoints), 0,
			       node->endpoint_count * sizeof(other->peers[0]));
}

static bool
has_table_entry(const struct pair *pair)
{
	return pair->source->node->loop != NULL && !is_kind(pair->source, WHARF_KIND_CONNECTED);
}

/* It may have been lost already, with the event unread. */
static void
end_watch(struct node *node, const struct endpoint *target)
{
	wharf_peer_t *watch = &node->watches[target - sim.endpoints];

	if (*watch == 0)
		return;
	collect(node);
	*watch = 0;
}

void
remove_peer(struct pair *pair)
{
	struct node *node = pair->source->node;
	wharf_peer_t handle;

	if (!has_table_entry(pair) || node->removal_count == MAX_REMOVALS)
		return;
	handle = peer_of(node, pair->target);
	trace("node %td removes peer %td", node - sim.nodes, pair->target - sim.endpoints);
	MUST(wharf_peer_remove(node->loop, handle));
	node->removals[node->removal_count++] = (struct removal){handle, pair->target};
	memset(known(node, pair->target), 0, sizeof(node->peers[0]));
	end_watch(node, pair->target);
}

void
change_token(struct pair *pair)
{
	if (has_table_entry(pair) && pair->target->options.policy == WHARF_POLICY_PLAIN)
		known(pair->source->node, pair->target)->has_wrong_token = chance(0.3);
}

static void
unwatch(struct node *node, const struct endpoint *target)
{
	trace("node %td unwatches peer %td", node - sim.nodes, target - sim.endpoints);
	MUST(wharf_peer_unwatch(node->loop, node->watches[target - sim.endpoints]));
	end_watch(node, target);
}

void
change_watch(struct pair *pair)
{
	struct node *node = pair->source->node;
	wharf_peer_t *watch = &node->watches[pair->target - sim.endpoints];

	if (!has_table_entry(pair) || node->is_stalled || pair->target->node->is_client)
		return;
	if (*watch == 0) {
		trace("node %td watches peer %td", node - sim.nodes, pair->target - sim.endpoints);
		*watch = peer_of(node, pair->target);
		MUST(wharf_peer_watch(node->loop, *watch));
	} else if (chance(0.3)) {
		unwatch(node, pair->target);
	}
}

void
unwatch_all(struct node *node)
{
	ARRAY_EACH(target, sim.endpoints, sim.endpoint_count)
		if (node->loop != NULL && node->watches[target - sim.endpoints] != 0)
			unwatch(node, target);
}

void
peer_lost(struct node *node, const struct wharf_event *event)
{
	const struct endpoint *peer = endpoint_named(node, event->peer);
	wharf_peer_t *watch = &node->watches[peer - sim.endpoints];

	CHECK(*watch == event->peer, "event", "node %td lost peer %td, which it did not watch",
	      node - sim.nodes, peer - sim.endpoints);
	CHECK(trouble_explains(node, peer->node, event->status, 0), "cause",
	      "nothing explains that node %td lost peer %td: %s", node - sim.nodes,
	      peer - sim.endpoints, wharf_status_name(event->status));
	*watch = 0;
}
