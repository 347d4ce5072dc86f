/*
 * Taking a peer to the new address of its name.
 *
 * It never leaves a channel that has opened, so nothing that moves has been sent, no order is
 * broken and no loss goes unreported. Another handle may be at the new address already. Both then
 * go on working, and flows take the one that the program inserted rather than a guest.
 */
#include "core/peer/name.h"

#include "core/flow/outbound.h"
#include "core/operation/operation.h"

/* An idle one is asked whether it is alive. If it is not, its end brings the name into doubt. */
static bool
has_channel(struct wharf_loop *loop, const struct wharf_address *address)
{
	bool found = false;

	for (uint32_t traffic_class = 0; traffic_class <= WIRE_CLASS_MAX; traffic_class++) {
		struct circuit *circuit = wf_circuit_find(loop, address, traffic_class);

		if (circuit == NULL || !wf_channel_has_opened(&circuit->channel))
			continue;
		if (!circuit->channel.listening) {
			wf_channel_doubt(&circuit->channel, loop->now);
			wf_circuit_touch(circuit);
		}
		found = true;
	}
	return found;
}

/* False if there is no memory. */
static bool
move_watch(struct wharf_loop *loop, struct watch *watch, const struct wharf_address *address)
{
	struct circuit *circuit = NULL;

	if (wf_watch_is_active(watch)) {
		uint8_t traffic_class = watch->circuit->channel.traffic_class;

		circuit = wf_circuit_find(loop, address, traffic_class);
		if (circuit == NULL)
			circuit = wf_circuit_create(loop, address, traffic_class);
		if (circuit == NULL)
			return false;
		watch->circuit->channel.awaited--;
		circuit->channel.awaited++;
		wf_circuit_touch(circuit);
	}
	wf_list_remove(&watch->link);
	watch->circuit = circuit;
	if (circuit != NULL)
		wf_list_insert_before(&circuit->watches, &watch->link);
	return true;
}

/* The flow looks up the handle of its other end again. */
static void
reacquaint(struct flow *flow, struct peer *known)
{
	wharf_peer_t handle = flow->peer;

	known->flow = NULL;
	wf_flow_meet_peer(flow);
	wf_peer_unuse(wf_flow_loop(flow), handle);
}

static void
displace(struct wharf_loop *loop, struct peer *guest)
{
	wharf_peer_t handle = guest->handle;

	for (uint32_t traffic_class = 0; traffic_class <= WIRE_CLASS_MAX; traffic_class++) {
		struct circuit *circuit = wf_circuit_find(loop, &guest->address, traffic_class);

		if (circuit == NULL)
			continue;
		TABLE_EACH(link, &circuit->flows) {
			if (OWNER(link, struct flow, link)->peer == handle)
				reacquaint(OWNER(link, struct flow, link), guest);
		}
	}
}

/* Those that are held from `former`, which may be the peer itself at its old address. */
static void
take_messages(struct wharf_loop *loop, struct peer *peer, const struct peer *former)
{
	TABLE_EACH(link, &loop->endpoints)
		wf_held_reassign(&OWNER(link, struct wharf_endpoint, link)->own_queue,
				 former->handle, peer);
}

static void
redirect_receives(struct peer *peer)
{
	LIST_EACH(link, &peer->watch.receives)
		wf_receive_redirect(OWNER(link, struct request, work.watch_link), peer);
}

static void
leave(struct circuit *old, struct peer *peer)
{
	struct wharf_loop *loop = old->loop;
	struct circuit *new;

	TABLE_EACH(link, &old->flows) {
		struct flow *flow = OWNER(link, struct flow, link);

		if ((uint32_t)flow->link.key == peer->address.endpoint)
			wf_route_again(flow, peer);
		if (flow->peer == peer->handle)
			reacquaint(flow, peer);
	}
	/* It is the same silence, or a name that changed at each lookup would never time out. */
	new = wf_circuit_find(loop, &peer->address, old->channel.traffic_class);
	if (new != NULL && !new->channel.listening && !wf_channel_has_opened(&new->channel) &&
	    old->channel.listening) {
		wf_channel_doubt(&new->channel, loop->now);
		new->channel.quiet_since = old->channel.quiet_since;
	}
	if (old->channel.awaited == 0)
		wf_circuit_end(old, WHARF_STATUS_FLUSHED);
}

bool
wf_peer_move(struct wharf_loop *loop, struct peer *peer, const struct wharf_address *address)
{
	const struct wharf_address old = peer->address;
	struct peer *there = wf_peer_at(loop, address);

	if (has_channel(loop, &old) || !move_watch(loop, &peer->watch, address))
		return false;
	wf_peer_readdress(loop, peer, address);
	wf_routes_forget(loop);
	take_messages(loop, peer, peer);
	if (there != NULL) {
		wharf_peer_t handle = there->handle;

		wf_peer_use(loop, handle);
		if (there->guest) {
			displace(loop, there);
			take_messages(loop, peer, there);
		}
		redirect_receives(there);
		wf_peer_unuse(loop, handle);
	}
	redirect_receives(peer);
	for (uint32_t traffic_class = 0; traffic_class <= WIRE_CLASS_MAX; traffic_class++) {
		struct circuit *circuit = wf_circuit_find(loop, &old, traffic_class);

		if (circuit != NULL)
			leave(circuit, peer);
	}
	return true;
}
