/* From a request that has been posted to the window of its flow. */
#include "core/flow/outbound.h"
#include "core/operation/operation.h"
#include "core/peer/name.h"

static void
bar(struct flow *flow, struct request *request)
{
	wf_request_promote(request)->work.doom = WHARF_STATUS_DENIED;
	request->flow = flow;
	/* Those that follow must not take the short way. */
	flow->endpoint->last_flow = NULL;
}

static bool
enqueue_one(struct flow *flow, struct request *request)
{
	if (wf_flow_is_barred(flow) && wf_channel_has_opened(&flow->circuit->channel))
		bar(flow, request);
	return wf_window_take(flow, request, 1, wf_work_is_message(&request->work));
}

void
wf_routes_review(struct circuit *circuit)
{
	TABLE_EACH(link, &circuit->flows) {
		struct flow *flow = OWNER(link, struct flow, link);

		if (flow->endpoint == NULL || !wf_flow_is_barred(flow))
			continue;
		flow->endpoint->last_flow = NULL;
		for (uint32_t i = 0; i < flow->out.window.count; i++)
			bar(flow, *wf_window_at(&flow->out.window, i));
	}
}

bool
wf_route_control(struct flow *flow, enum wire_op op, uint64_t word, struct buffer data)
{
	struct request *request =
		wf_request_create(flow->endpoint, OP_CONTROL + op, WHARF_TAGGED | WORK_OWNS_BUFFER);
	char *copy = data.length == 0 ? NULL : malloc(data.length);

	if (request == NULL) {
		free(copy);
		return false;
	}
	request->next = NULL;
	request->flow = flow;
	request->work.match.tag = word;
	request->work.buffer = (struct buffer){.base = copy, .length = data.length};
	if (copy != NULL)
		memcpy(copy, data.base, data.length);
	if ((copy != NULL || data.length == 0) && enqueue_one(flow, request))
		return true;
	wf_request_destroy(request);
	return false;
}

static void
require(struct flow *flow, uint8_t protection)
{
	struct circuit *circuit = flow->circuit;

	/* Until it opens, requests under a stricter handle may be waiting. */
	if (!wf_channel_has_opened(&circuit->channel) && flow->out.window.count > 0)
		protection = RTE_MAX(protection, flow->out.protection);
	flow->out.protection = protection;
	/* Any later, and a weaker channel may have been accepted. */
	if (circuit->channel.state == CHANNEL_GREETING)
		wf_circuit_insist(circuit, RTE_MAX(protection, flow->endpoint->demand.protection));
}

static struct flow *
flow_of_peer(struct wharf_endpoint *endpoint, struct peer *peer)
{
	struct flow *flow = wf_flow_to(endpoint, peer);

	/* Of two handles for one address, the flow would clear only the other's pointer. */
	if (flow != NULL && flow->peer != peer->handle)
		peer->flow = NULL;
	return flow;
}

struct flow *
wf_route_lookup(struct wharf_endpoint *endpoint, struct peer *peer)
{
	struct flow *flow = flow_of_peer(endpoint, peer);

	if (flow != NULL)
		require(flow, peer->protection);
	return flow;
}

struct flow *
wf_route_flow(struct wharf_endpoint *endpoint, struct peer *peer, const struct peer *named)
{
	const struct peer *keeper = peer->has_token ? peer : named;
	struct flow *flow = peer->flow;

	if (flow == NULL || flow->endpoint != endpoint ||
	    flow->circuit->channel.traffic_class != endpoint->options.priority)
		flow = flow_of_peer(endpoint, peer);
	if (flow == NULL)
		return NULL;
	require(flow, RTE_MAX(peer->protection, named->protection));
	if (likely(!keeper->has_token) || (flow->out.has_token && flow->out.token == keeper->token))
		return flow;
	if (!wf_route_control(flow, WIRE_OP_TOKEN, keeper->token, (struct buffer){0}))
		return NULL;
	flow->out.has_token = true;
	flow->out.token = keeper->token;
	return flow;
}

void
wf_routes_forget(struct wharf_loop *loop)
{
	TABLE_EACH(link, &loop->endpoints)
		OWNER(link, struct wharf_endpoint, link)->last_flow = NULL;
}

static bool
has_only_controls(const struct outbound *out)
{
	for (uint32_t i = 0; i < out->window.count; i++) {
		if ((*wf_window_at(&out->window, i))->work.op < OP_CONTROL)
			return false;
	}
	return true;
}

static void
move_request(struct request *request, struct peer *peer)
{
	struct wharf_endpoint *endpoint = request->work.endpoint;
	struct flow *flow = wf_route_flow(endpoint, peer, peer);

	request->next = NULL;
	if (flow == NULL || !enqueue_one(flow, request)) {
		wf_request_end(request, wf_failure(WHARF_STATUS_LOCAL_OPERATION, false));
		return;
	}
	request->flow = flow;
	if (request->work.op == OP_CONTROL + WIRE_OP_CALL)
		wf_connection_redirect(endpoint, flow);
}

void
wf_route_again(struct flow *flow, struct peer *peer)
{
	const struct wharf_endpoint *endpoint = flow->endpoint;
	struct choice choice = {.most = UINT32_MAX, .peer = peer->handle};
	struct list taken;

	if (endpoint == NULL || (endpoint->options.kind > WHARF_KIND_UNRELIABLE &&
				 !(endpoint->connection.phase == PHASE_CALLING &&
				   endpoint->connection.out == flow && flow->peer == peer->handle)))
		return;
	wf_list_init(&taken);
	wf_outbound_take_unstarted(flow, &choice, &taken);
	/* Requests under another handle stay, and need their token. */
	if (has_only_controls(&flow->out)) {
		choice = (struct choice){.most = UINT32_MAX, .controls = true};
		wf_outbound_take_unstarted(flow, &choice, &taken);
		flow->out.has_token = false;
	}
	LIST_EACH(link, &taken) {
		struct request *request = OWNER(link, struct request, link);

		wf_list_remove(link);
		if (request->work.op == OP_CONTROL + WIRE_OP_TOKEN)
			wf_request_end(request, ENDED_WELL);
		else
			move_request(request, peer);
	}
}

/* NULL, and why, if there is none. */
static struct flow *
find_flow(struct wharf_endpoint *endpoint, struct work *work, struct ending *why)
{
	struct peer *named = wf_peer_find(&endpoint->loop->peer_slots, work->peer);
	struct peer *peer = named;
	struct flow *flow;

	/* A guest, long gone, that was dropped while the request crossed the ring. */
	if (named == NULL) {
		why->status = WHARF_STATUS_PEER_CLOSED;
		return NULL;
	}
	if (named->members != NULL && work->op != WHARF_OP_RESOLVE) {
		peer = wf_group_pick(endpoint->loop, named->members, work);
		if (peer == NULL) {
			why->status = WHARF_STATUS_NO_ENDPOINT;
			why->cause = WHARF_CAUSE_KIND;
			return NULL;
		}
		work->peer = peer->handle;
	}
	flow = wf_route_flow(endpoint, peer, named);
	if (named->members == NULL)
		endpoint->last_flow = flow;
	return flow;
}

static void
route(struct wharf_endpoint *endpoint, struct request *request)
{
	struct ending failure = wf_failure(WHARF_STATUS_LOCAL_OPERATION, false);
	struct flow *flow = endpoint->last_flow;
	struct work *work = &request->work;

	request->next = NULL;
	if (wf_work_is_special(work))
		wf_dependency_begin(request);
	if (flow == NULL || flow->peer != work->peer) {
		/* It was accepted, and the endpoint failed while it crossed the ring. */
		if (!wf_endpoint_is_up(endpoint) || endpoint->connection.phase == PHASE_ENDED) {
			wf_list_insert_before(&endpoint->unhandled,
					      &wf_request_promote(request)->link);
			return;
		}
		if (endpoint->options.kind == WHARF_KIND_CONNECTED)
			flow = endpoint->last_flow = endpoint->connection.out;
		else
			flow = find_flow(endpoint, work, &failure);
	}
	if (flow == NULL || !enqueue_one(flow, request)) {
		wf_request_end(request, failure);
	} else if (wf_work_is_special(work)) {
		request->flow = flow;
		/* It need not wait for a channel to fail. */
		if (work->doom != WHARF_STATUS_OK)
			wf_outbound_drop_doomed(flow);
	}
}

void
wf_outbound_start(struct request *first, uint32_t count)
{
	struct wharf_endpoint *endpoint = first->work.endpoint;

	if (likely(wf_route_as_last(endpoint, first, count, first->work.op == WHARF_OP_SEND)))
		return;
	for (struct request *next; first != NULL; first = next) {
		next = first->next;
		route(endpoint, first);
	}
}

void
wf_work_start(const struct work *work)
{
	struct request *request = wf_slot_take(work->endpoint);

	request->work = *work;
	if (wf_work_is_special(work))
		wf_request_init(request);
	if (wf_side(work->op) == SIDE_RECEIVE)
		wf_receive_start(request);
	else
		route(work->endpoint, request);
}
