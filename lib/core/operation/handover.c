/*
 * Accepting a call on another loop than its listener's. The calling thread goes to one loop at a
 * time, so two that hand calls over in opposite directions cannot hold each other up.
 *
 * The acceptor sends to the address that the call's channel proved, and to none that a peer names.
 */
#include <wharf/connection.h>

#include "base/error.h"
#include "core/circuit/alias.h"
#include "core/operation/operation.h"

struct handover {
	struct wharf_endpoint *endpoint;
	uint64_t call;
	struct buffer data;

	struct wharf_address caller;
	uint64_t name;
	uint8_t needed; /* The protection of the listener, and of its device. */
	uint8_t wanted; /* That of the call's channel, which the caller may need. */
	bool was_accepted;
};

static int
set_aside(struct wharf_loop *loop, void *argument)
{
	struct handover *handover = argument;
	const struct circuit *circuit;
	struct caller_card card;

	if (wf_listener_find(loop, handover->call, &card) != 0)
		return -ENOENT;
	circuit = card.flow->circuit;
	if (!(card.name & NAME_LISTENS))
		return wf_fail(
			EHOSTUNREACH,
			"the caller's loop is a client, which no other loop can reach: open it "
			"with `listen`, or accept on the listener's loop");
	/* Someone else may have its first address by now. */
	if (circuit->called && circuit->astray.key != 0)
		return wf_fail(EHOSTUNREACH,
			       "the caller has moved to another address since its channel opened: "
			       "accept on the listener's loop");
	handover->caller = wf_alias_plain(circuit->address);
	handover->caller.endpoint = (uint32_t)card.flow->link.key;
	handover->name = card.name;
	handover->needed =
		RTE_MAX(card.flow->endpoint->demand.protection, loop->transport.least_protection);
	handover->wanted = circuit->channel.protection;
	wf_listener_set_aside(loop, handover->call);
	return 0;
}

static int
check_able(const struct wharf_loop *loop, const struct handover *handover)
{
	struct queue *queue = loop->queue;
	int error;

	if (handover->needed != PROTECTION_NONE && loop->transport.shields == NULL)
		return wf_fail(ENOKEY, "the listener's policy needs a key: open the endpoint's "
				       "device with the same key file");
	if (!wf_loop_reaches(loop, &handover->caller))
		return wf_fail(EAFNOSUPPORT,
			       "the endpoint's loop cannot reach the caller's family of addresses: "
			       "accept on one that listens in the listener's family");
	error = queue->ops->check_peer == NULL ? 0 :
						 queue->ops->check_peer(queue, &handover->caller);
	return error < 0 ? error : wf_connection_check_idle(handover->endpoint);
}

static int
accept_here(struct wharf_loop *loop, void *argument)
{
	const struct handover *handover = argument;
	int error = check_able(loop, handover);
	struct circuit *circuit;
	struct peer *peer;
	wharf_peer_t handle;

	if (error != 0)
		return error;
	peer = wf_peer_meet(loop, &handover->caller);
	if (peer == NULL)
		return wf_fail_memory();
	/* So that a guest which gets no flow is let go like any other. */
	handle = peer->handle;
	wf_peer_use(loop, handle);
	error = wf_connection_accept(handover->endpoint, handle, handover->name, handover->needed,
				     handover->data);
	wf_peer_unuse(loop, handle);
	if (error != 0)
		return error;
	circuit = handover->endpoint->connection.out->circuit;
	if (loop->transport.shields != NULL && circuit->channel.state == CHANNEL_GREETING)
		wf_circuit_protect(circuit, handover->wanted);
	return 0;
}

static int
settle(struct wharf_loop *loop, void *argument)
{
	const struct handover *handover = argument;

	wf_listener_settle(loop, handover->call, handover->was_accepted);
	return 0;
}

int
wharf_accept_from(struct wharf_endpoint *endpoint, struct wharf_endpoint *listener, uint64_t call,
		  const void *data, size_t length)
{
	struct handover handover = {.endpoint = endpoint,
				    .call = call,
				    .data = {.base = (char *)data, .length = length}};
	int error;

	WF_REQUIRE(endpoint);
	WF_REQUIRE(listener);
	if (listener->options.kind != WHARF_KIND_LISTENER)
		return wf_fail(EOPNOTSUPP, "only a listener has calls: give the one that had it");
	if (call >> 32 != listener->id)
		return wf_fail(ENOENT, "that call is another listener's: give the one that had it");
	if (listener->loop == endpoint->loop)
		return wharf_accept(endpoint, call, data, length);
	error = wf_connection_check(endpoint, data, length);
	if (error == 0)
		error = wf_loop_call(listener->loop, set_aside, &handover);
	if (error != 0)
		return error;
	error = wf_loop_call(endpoint->loop, accept_here, &handover);
	handover.was_accepted = error == 0;
	wf_loop_call(listener->loop, settle, &handover);
	return error;
}
