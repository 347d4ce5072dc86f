/* Cancelling. It searches, so that requests need no index that they would all pay for. */
#include "base/error.h"
#include "core/flow/outbound.h"
#include "core/peer/watch.h"

static void
cancel_listed(struct list *list, struct choice *choice)
{
	LIST_EACH(link, list) {
		struct request *request = OWNER(link, struct request, link);

		if (choice == NULL || wf_choose(choice, request)) {
			wf_list_remove(link);
			wf_request_end(request, wf_failure(WHARF_STATUS_CANCELLED, false));
		}
	}
}

static void
cancel_on_flow(struct flow *flow, struct choice *choice)
{
	struct list unstarted;

	wf_list_init(&unstarted);
	wf_outbound_give_up_started(flow, choice, WHARF_STATUS_CANCELLED);
	wf_outbound_take_unstarted(flow, choice, &unstarted);
	cancel_listed(&unstarted, NULL);
}

struct target {
	struct wharf_endpoint *endpoint;
	void *context;
	wharf_peer_t peer;
};

static int
cancel_one(struct wharf_loop *loop, void *argument)
{
	const struct target *target = argument;
	struct wharf_endpoint *endpoint = target->endpoint;
	struct choice choice = {.most = 1, .by_context = true, .context = target->context};

	RTE_SET_USED(loop);
	if (wf_posted_cancel(&endpoint->own_queue, target->context))
		return 0;
	cancel_listed(&endpoint->unhandled, &choice);
	LIST_EACH(link, &endpoint->flows) {
		if (choice.most > 0)
			cancel_on_flow(OWNER(link, struct flow, endpoint_link), &choice);
	}
	if (choice.most == 0)
		return 0;
	wf_error_point("no request with that context can be cancelled: wait for its completion");
	return -ENOENT;
}

int
wharf_cancel(struct wharf_endpoint *endpoint, void *context)
{
	WF_REQUIRE(endpoint);
	return wf_loop_call(endpoint->loop, cancel_one,
			    &(struct target){.endpoint = endpoint, .context = context});
}

static int
cancel_to(struct wharf_endpoint *endpoint, struct peer *peer)
{
	struct circuit *circuit =
		wf_circuit_find(endpoint->loop, &peer->address, endpoint->options.priority);
	struct flow *flow =
		circuit == NULL ?
			NULL :
			wf_flow_find(circuit, wf_flow_key(endpoint->id, peer->address.endpoint));
	struct choice choice = {.most = INT32_MAX, .peer = peer->handle};

	cancel_listed(&endpoint->unhandled, &choice);
	/* Some may have been posted under an earlier handle for the same address. */
	choice.peer = WHARF_PEER_ANY;
	if (flow != NULL && flow->endpoint == endpoint)
		cancel_on_flow(flow, &choice);
	return (int)(INT32_MAX - choice.most) + wf_watch_cancel(peer, endpoint);
}

static int
cancel_all(struct wharf_loop *loop, void *argument)
{
	const struct target *target = argument;
	wharf_peer_t handle =
		target->peer == WHARF_PEER_ANY ? target->endpoint->connected_to : target->peer;
	struct peer *peer = wf_peer_find(&loop->peer_slots, handle);
	int count;

	if (peer == NULL)
		return wf_fail_no_peer(target->peer);
	count = cancel_to(target->endpoint, peer);
	for (uint32_t i = 0; peer->members != NULL && i < peer->members->count; i++) {
		struct peer *member = wf_peer_find(&loop->peer_slots, peer->members->at[i]);

		if (member != NULL)
			count += cancel_to(target->endpoint, member);
	}
	return count;
}

int
wharf_cancel_peer(struct wharf_endpoint *endpoint, wharf_peer_t peer)
{
	WF_REQUIRE(endpoint);
	return wf_loop_call(endpoint->loop, cancel_all,
			    &(struct target){.endpoint = endpoint, .peer = peer});
}
