/* A flow's life. */
#include "base/address.h"
#include "core/flow/conceal.h"
#include "core/flow/outbound.h"
#include "core/offload/offload.h"
#include "core/operation/operation.h"

static struct wharf_address
remote_address(const struct flow *flow)
{
	struct wharf_address address = flow->circuit->address;

	address.endpoint = (uint32_t)flow->link.key;
	return address;
}

struct flow *
wf_flow_find(const struct circuit *circuit, uint64_t key)
{
	struct table_link *link = wf_table_find(&circuit->flows, key);

	return link == NULL ? NULL : OWNER(link, struct flow, link);
}

static void
start_numbering(struct flow *flow)
{
	flow->out.base = WIRE_FIRST_NUMBER;
	flow->out.next = WIRE_FIRST_NUMBER;
	flow->in.next = WIRE_FIRST_NUMBER;
	flow->in.reported = WIRE_FIRST_NUMBER;
	wf_credit_init(flow);
}

/* Finds or makes it. NULL if there is no memory, or the channel has all that it may. */
static struct flow *
find_or_make(struct circuit *circuit, uint64_t key)
{
	struct flow *flow = wf_flow_find(circuit, key);
	struct wharf_address address;

	if (flow != NULL)
		return flow;
	flow = circuit->flows.count < WIRE_FLOWS_MAX ? calloc(1, sizeof(*flow)) : NULL;
	if (flow == NULL)
		return NULL;
	wf_account_charge(circuit->account, RESOURCE_FLOWS, 1);
	flow->circuit = circuit;
	flow->transfers.seed = circuit->flows.seed;
	start_numbering(flow);
	wf_list_init(&flow->sending_link);
	wf_list_init(&flow->reporting_link);
	wf_list_init(&flow->endpoint_link);
	wf_list_init(&flow->sources);
	wf_list_init(&flow->in.parked);
	wf_list_init(&flow->in.held);
	wf_list_init(&flow->in.open);
	wf_list_init(&flow->in.charged);
	wf_list_init(&flow->out.late);
	wf_table_insert(&circuit->flows, &flow->link, key);
	address = remote_address(flow);
	flow->source = wf_source_of(wf_address_hash(&address, circuit->loop->hash_seed));
	return flow;
}

struct flow *
wf_flow_meet(struct circuit *circuit, uint64_t key)
{
	struct flow *flow = wf_flow_find(circuit, key);
	uint32_t count = circuit->flows.count;

	if (flow != NULL)
		return flow;
	if (count < CIRCUIT_FREE_FLOWS ||
	    (count < WIRE_FLOWS_MAX && wf_circuit_affords(circuit, RESOURCE_FLOWS, 1)))
		return find_or_make(circuit, key);
	wf_circuit_overdraw(circuit);
	return NULL;
}

struct wharf_endpoint *
wf_flow_attach(struct flow *flow)
{
	struct wharf_endpoint *endpoint = wf_endpoint_find(wf_flow_loop(flow), wf_flow_local(flow));

	if (endpoint != NULL && wf_endpoint_is_up(endpoint)) {
		flow->endpoint = endpoint;
		flow->out.paused = wf_endpoint_state(endpoint) == WHARF_STATE_SUSPENDED;
		wf_list_join(&endpoint->flows, &flow->endpoint_link);
	}
	return flow->endpoint;
}

enum wire_result
wf_flow_judge(const struct flow *flow)
{
	return wf_demand_judge(&flow->endpoint->demand, &flow->circuit->channel, ENDPOINT_KEY,
			       flow->in.token);
}

enum wire_result
wf_flow_admit(struct flow *flow)
{
	struct wharf_endpoint *endpoint = wf_flow_endpoint(flow);
	enum wire_result result;

	if (endpoint == NULL)
		return RESULT_NO_ENDPOINT;
	if (endpoint->options.kind != WHARF_KIND_RELIABLE && endpoint->connection.in != flow)
		return RESULT_WRONG_KIND;
	result = wf_flow_judge(flow);
	if (result != RESULT_OK)
		return result;
	flow->in.admitted = true;
	flow->in.queue = endpoint->queue;
	flow->in.overseen = endpoint->options.counters[WHARF_COUNTED_REMOTE_WRITES] != NULL ||
			    endpoint->options.counters[WHARF_COUNTED_REMOTE_READS] != NULL ||
			    (endpoint->options.flags &
			     (WHARF_ENDPOINT_NO_REMOTE_READ | WHARF_ENDPOINT_NO_REMOTE_WRITE));
	return RESULT_OK;
}

void
wf_flow_dismiss(struct flow *flow)
{
	flow->in.admitted = false;
	wf_leases_withdraw(flow);
}

void
wf_flow_leave(struct flow *flow)
{
	wf_held_orphan(flow);
	wf_deliveries_orphan(flow);
	wf_credit_leave(flow);
	if (flow->endpoint != NULL && flow->endpoint->last_flow == flow)
		flow->endpoint->last_flow = NULL;
	wf_list_remove(&flow->endpoint_link);
	flow->endpoint = NULL;
	flow->in.queue = NULL;
	flow->in.overseen = false;
	wf_flow_dismiss(flow);
}

wharf_peer_t
wf_flow_meet_peer(struct flow *flow)
{
	const struct wharf_address address = remote_address(flow);
	const struct peer *peer = wf_peer_meet(wf_flow_loop(flow), &address);

	flow->peer_slot = peer;
	flow->peer = peer == NULL ? WHARF_PEER_ANY : peer->handle;
	wf_peer_use(wf_flow_loop(flow), flow->peer);
	return flow->peer;
}

struct flow *
wf_flow_to(struct wharf_endpoint *endpoint, struct peer *peer)
{
	uint32_t priority = endpoint->options.priority;
	struct circuit *circuit = peer->flow != NULL ? peer->flow->circuit : NULL;
	struct flow *flow;

	if (circuit == NULL || circuit->channel.traffic_class != priority)
		circuit = wf_circuit_find(endpoint->loop, &peer->address, priority);
	if (circuit == NULL)
		circuit = wf_circuit_create(endpoint->loop, &peer->address, priority);
	if (circuit == NULL)
		return NULL;
	flow = find_or_make(circuit, wf_flow_key(endpoint->id, peer->address.endpoint));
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

static uint64_t
bucket_bytes(const struct flow *flow)
{
	return flow->transfers.mask * sizeof(struct table_link *);
}

void
wf_flow_index(struct flow *flow, struct table_link *link, uint64_t key)
{
	uint64_t before = bucket_bytes(flow);

	wf_table_insert(&flow->transfers, link, key);
	if (unlikely(bucket_bytes(flow) != before))
		wf_account_charge(flow->circuit->account, RESOURCE_STATE,
				  bucket_bytes(flow) - before);
}

void
wf_flow_trim(struct flow *flow)
{
	if (flow->out.window.count == 0)
		wf_deque_free(&flow->out.window);
	if (flow->transfers.count == 0) {
		wf_account_refund(flow->circuit->account, RESOURCE_STATE, bucket_bytes(flow));
		wf_table_free(&flow->transfers);
		flow->transfers.seed = flow->circuit->flows.seed;
	}
}

void
wf_transfer_add(struct flow *flow, struct table_link *link, uint64_t key)
{
	wf_flow_index(flow, link, key);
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

static void
abort_pulls(struct flow *flow, enum wharf_status status)
{
	/* The oldest is never one that has ended and only waits. */
	while (!wf_list_empty(&flow->in.open)) {
		uint64_t number = LIST_FRONT(&flow->in.open, struct request, link)->number;

		wf_sink_abort(flow, number, status);
		wf_flow_note(flow, wf_note_outcome(number, 1, RESULT_NO_ENDPOINT | RESULT_PARTIAL),
			     true);
	}
}

void
wf_flow_detach(struct flow *flow)
{
	wf_outbound_abort(flow, WHARF_STATUS_FLUSHED, &flow->endpoint->unhandled);
	abort_pulls(flow, WHARF_STATUS_FLUSHED);
	wf_sources_refuse_reads(flow);
	wf_inbound_detach(flow);
	wf_circuit_touch(flow->circuit);
}

void
wf_flow_renew(struct flow *flow)
{
	uint32_t waiting = flow->out.credit.waiting;

	wf_inbound_free(flow, WHARF_STATUS_FLUSHED);
	wf_credit_leave(flow);
	wf_list_remove(&flow->reporting_link);
	start_numbering(flow);
	flow->out.credit.waiting = waiting;
	flow->out.loose_end = 0;
	flow->out.barrier = 0;
	flow->out.hopes = false;
	flow->out.offload = 0;
	flow->in.admitted = false;
	flow->in.token = 0;
	flow->in.token_at = 0;
	/* It may have been waiting for credit. */
	wf_flow_wake(flow);
}

void
wf_flow_destroy(struct flow *flow, enum wharf_status status)
{
	struct wharf_loop *loop = wf_flow_loop(flow);
	struct peer *peer;

	if (flow->endpoint != NULL)
		wf_connection_lose(flow, status);
	wf_outbound_abort(flow, status, NULL);
	abort_pulls(flow, status);
	wf_inbound_free(flow, status);
	wf_flow_leave(flow);
	TABLE_EACH(link, &flow->transfers)
		wf_source_end(flow, link->key >> 2, SUBJECT_MEMORY);

	peer = wf_peer_find(&loop->peer_slots, flow->peer);
	if (loop->express.flow == flow)
		loop->express.flow = NULL;
	if (peer != NULL && peer->flow == flow)
		peer->flow = NULL;
	wf_peer_unuse(loop, flow->peer);
	wf_table_remove(&flow->circuit->flows, &flow->link);
	wf_list_remove(&flow->sending_link);
	wf_list_remove(&flow->reporting_link);
	wf_account_refund(flow->circuit->account, RESOURCE_STATE, bucket_bytes(flow));
	wf_account_refund(flow->circuit->account, RESOURCE_FLOWS, 1);
	wf_deque_free(&flow->out.window);
	wf_table_free(&flow->transfers);
	wf_free_secret(flow, sizeof(*flow));
}
