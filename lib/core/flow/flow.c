/* A flow's life. */
#include "core/flow/flow.h"

struct flow *
wf_flow_lookup(struct circuit *circuit, uint64_t key)
{
	struct table_link *link = wf_table_find(&circuit->flows, key);
	struct flow *flow;

	if (link != NULL)
		return OWNER(link, struct flow, link);
	flow = circuit->flows.count < WIRE_FLOWS_MAX ? calloc(1, sizeof(*flow)) : NULL;
	if (flow == NULL)
		return NULL;
	flow->circuit = circuit;
	flow->transfers.seed = circuit->flows.seed;
	flow->out.base = WIRE_FIRST_NUMBER;
	flow->out.next = WIRE_FIRST_NUMBER;
	flow->in.next = WIRE_FIRST_NUMBER;
	flow->in.reported = WIRE_FIRST_NUMBER;
	wf_credit_init(flow);
	wf_list_init(&flow->sending_link);
	wf_list_init(&flow->reporting_link);
	wf_list_init(&flow->endpoint_link);
	wf_list_init(&flow->sources);
	wf_list_init(&flow->in.parked);
	wf_list_init(&flow->in.held);
	wf_table_insert(&circuit->flows, &flow->link, key);
	return flow;
}

struct wharf_endpoint *
wf_flow_attach(struct flow *flow)
{
	struct table_link *link =
		wf_table_find(&wf_flow_loop(flow)->endpoints, flow->link.key >> 32);

	if (link != NULL) {
		flow->endpoint = OWNER(link, struct wharf_endpoint, link);
		wf_list_join(&flow->endpoint->flows, &flow->endpoint_link);
	}
	return flow->endpoint;
}

wharf_peer_t
wf_flow_meet_peer(struct flow *flow)
{
	struct wharf_address address = flow->circuit->address;
	const struct peer *peer;

	address.endpoint = (uint32_t)flow->link.key;
	peer = wf_peer_meet(wf_flow_loop(flow), &address);
	flow->peer_slot = peer;
	flow->peer = peer == NULL ? WHARF_PEER_ANY : peer->handle;
	wf_peer_use(wf_flow_loop(flow), flow->peer);
	return flow->peer;
}

struct flow *
wf_flow_to(struct wharf_endpoint *endpoint, struct peer *peer)
{
	struct circuit *circuit = peer->flow != NULL ?
					  peer->flow->circuit :
					  wf_circuit_find(endpoint->loop, &peer->address);
	struct flow *flow;

	if (circuit == NULL)
		circuit = wf_circuit_create(endpoint->loop, &peer->address);
	if (circuit == NULL)
		return NULL;
	flow = wf_flow_lookup(circuit, wf_flow_key(endpoint->id, peer->address.endpoint));
	if (flow == NULL)
		return NULL;
	wf_flow_endpoint(flow);
	/* Through its handle the flow finds this pointer again, to clear it. */
	wf_flow_peer(flow);
	peer->flow = flow;
	return flow;
}

void
wf_flow_note(struct flow *flow, struct span note, bool urgent)
{
	/* The CLOSE that is coming fails the peer's requests, and gives the true reason. */
	if (unlikely(wf_flow_loop(flow)->closing) && note.kind == SPAN_OUTCOME &&
	    (note.code & ~RESULT_PARTIAL) == RESULT_NO_ENDPOINT)
		return;
	note.owner = flow;
	wf_channel_queue(&flow->circuit->channel, &note, urgent);
	wf_circuit_touch(flow->circuit);
}

void
wf_transfer_add(struct flow *flow, struct table_link *link, uint64_t key)
{
	wf_table_insert(&flow->transfers, link, key);
	flow->circuit->channel.awaited++;
	wf_flow_loop(flow)->stats.transfers++;
}

void
wf_transfer_remove(struct flow *flow, struct table_link *link)
{
	wf_table_remove(&flow->transfers, link);
	flow->circuit->channel.awaited--;
	wf_flow_loop(flow)->stats.transfers--;
}

/* `tell`: the channel lives on. Then so do reads, which need a region and no endpoint. */
static void
abort_transfers(struct flow *flow, enum wharf_status status, bool tell)
{
	TABLE_EACH(link, &flow->transfers) {
		uint64_t number = link->key >> 2;

		if (link->key == wf_transfer_key(number, TRANSFER_OFFER)) {
			wf_request_fail(wf_source_end(flow, number, SUBJECT_MESSAGE), status, true);
			if (tell)
				wf_flow_note(flow, wf_note_release(number, SUBJECT_MESSAGE), true);
		} else if (link->key == wf_transfer_key(number, TRANSFER_PULL)) {
			wf_sink_abort(flow, number, status);
			if (tell)
				wf_flow_note(flow,
					     wf_note_outcome(number, 1,
							     RESULT_NO_ENDPOINT | RESULT_PARTIAL),
					     true);
		} else if (!tell) {
			wf_source_end(flow, number, SUBJECT_MEMORY);
		}
	}
}

void
wf_flow_detach(struct flow *flow)
{
	bool had_messages = flow->out.credit.waiting > 0;

	wf_outbound_abort(flow, WHARF_STATUS_FLUSHED, true);
	abort_transfers(flow, WHARF_STATUS_FLUSHED, true);
	/* A recall may have left it credit for those messages, and will not be repeated. */
	if (had_messages && flow->circuit->channel.state == CHANNEL_OPEN)
		wf_credit_return(flow);
	wf_inbound_detach(flow);
	wf_circuit_touch(flow->circuit);
}

void
wf_flow_destroy(struct flow *flow, enum wharf_status status)
{
	struct wharf_loop *loop = wf_flow_loop(flow);
	struct peer *peer = wf_peer_find(&loop->peer_slots, flow->peer);

	wf_outbound_abort(flow, status, false);
	abort_transfers(flow, status, false);
	wf_inbound_free(flow, status);
	wf_messages_orphan(flow);
	wf_credit_leave(flow);

	if (flow->endpoint != NULL && flow->endpoint->last_flow == flow)
		flow->endpoint->last_flow = NULL;
	if (loop->express.flow == flow)
		loop->express.flow = NULL;
	if (peer != NULL && peer->flow == flow)
		peer->flow = NULL;
	wf_peer_unuse(loop, flow->peer);
	wf_list_remove(&flow->sending_link);
	wf_list_remove(&flow->reporting_link);
	wf_list_remove(&flow->endpoint_link);
	wf_deque_free(&flow->out.window);
	wf_table_free(&flow->transfers);
	free(flow);
}
