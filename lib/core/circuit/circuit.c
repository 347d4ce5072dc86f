#include "core/circuit/circuit.h"

#include "base/address.h"
#include "core/circuit/alias.h"
#include "core/circuit/path.h"
#include "core/circuit/retire.h"
#include "core/offload/offload.h"
#include "core/operation/operation.h"
#include "core/peer/watch.h"
#include "core/progress/output.h"

/* How long a greeting goes unanswered before the address is in doubt. */
#define DOUBT_AFTER SECOND
/* Nothing repeats it, since the circuit is gone. Without it, the peer gets a RESET. */
#define LAST_WORD_COPIES 3

static struct wharf_address
loop_of(const struct wharf_address *address)
{
	struct wharf_address loop = *address;

	loop.endpoint = 0;
	return loop;
}

struct circuit *
wf_circuit_find(struct wharf_loop *loop, const struct wharf_address *address,
		uint32_t traffic_class)
{
	struct wharf_address sought = loop_of(address);

	TABLE_EACH_WITH_KEY(link, &loop->circuits_by_address,
			    wf_address_hash(&sought, loop->hash_seed)) {
		struct circuit *circuit = OWNER(link, struct circuit, by_address);

		if (wf_address_equal(&circuit->address, &sought) &&
		    (traffic_class == CLASS_ANY || traffic_class == circuit->channel.traffic_class))
			return circuit;
	}
	return NULL;
}

static void
give_up(struct circuit *circuit, enum packet_type type, uint32_t number, enum wharf_status status,
	enum wharf_cause cause)
{
	for (int i = 0; i < LAST_WORD_COPIES; i++)
		wf_output_end(circuit, type, number);
	wf_circuit_fail(circuit, status, cause);
}

void
wf_circuit_overdraw(struct circuit *circuit)
{
	circuit->loop->stats.over_limit += !circuit->overdrawn;
	circuit->overdrawn = true;
	circuit->channel.broken = true;
	wf_timers_no_later(&circuit->loop->timers, &circuit->timer, 0);
}

static void
set_spans_charged(struct circuit *circuit, uint32_t spans)
{
	wf_account_charge(circuit->account, RESOURCE_SPANS, spans);
	wf_account_refund(circuit->account, RESOURCE_SPANS, circuit->spans_charged);
	circuit->spans_charged = spans;
}

void
wf_circuit_charge_spans(struct circuit *circuit)
{
	const struct ledger *ledger = &circuit->loop->ledger;
	uint32_t room = wf_channel_span_room(&circuit->channel);

	/* Room that a burst left is worth keeping only while there is plenty. */
	if (ledger->used[RESOURCE_SPANS] + room > ledger->size[RESOURCE_SPANS] / 4) {
		wf_channel_shrink(&circuit->channel);
		room = wf_channel_span_room(&circuit->channel);
	}
	set_spans_charged(circuit, room > CIRCUIT_FREE_SPANS ? room : 0);
	if (room > CIRCUIT_FREE_SPANS && !wf_circuit_affords(circuit, RESOURCE_SPANS, 0))
		wf_circuit_overdraw(circuit);
}

static void
expire(struct timer *timer)
{
	struct circuit *circuit = OWNER(timer, struct circuit, timer);
	struct wharf_loop *loop = circuit->loop;
	struct channel *channel = &circuit->channel;

	if (unlikely(circuit->railway != NULL))
		wf_direct_vouch(circuit);
	if (unlikely(wf_path_is_deserted(circuit)))
		wf_connections_give_up(circuit);
	switch (wf_channel_expire(channel, loop->now)) {
	case CHANNEL_BROKEN:
		if (circuit->overdrawn)
			give_up(circuit, PACKET_REFUSE, REFUSAL_LIMIT, WHARF_STATUS_DENIED,
				WHARF_CAUSE_LIMIT);
		else
			wf_circuit_end(circuit, WHARF_STATUS_LOCAL_OPERATION);
		return;
	case CHANNEL_SILENT:
		wf_circuit_fail(circuit, WHARF_STATUS_TIMEOUT, wf_path_cause(circuit));
		return;
	case CHANNEL_TOO_LARGE:
		give_up(circuit, PACKET_TOO_LARGE, 0, WHARF_STATUS_TIMEOUT, WHARF_CAUSE_MTU);
		return;
	case CHANNEL_IDLE:
		wf_retire_ask(circuit);
		break;
	case CHANNEL_RESTING:
		set_spans_charged(circuit, 0);
		wf_retire_trim(circuit);
		break;
	case CHANNEL_BUSY:
		break;
	}
	if (!wf_channel_has_opened(channel) && loop->now >= circuit->doubt_at) {
		circuit->doubt_at = loop->now + DOUBT_AFTER;
		wf_peers_doubt(circuit);
	}
	wf_timers_set(&loop->timers, timer, wf_channel_deadline(channel, loop->now));
	if (wf_channel_must_send(channel) ||
	    (wf_channel_has_window(channel) && !wf_list_empty(&circuit->sending)))
		wf_circuit_touch(circuit);
}

void
wf_circuit_protect(struct circuit *circuit, uint8_t protection)
{
	struct channel *channel = &circuit->channel;
	struct wharf_loop *loop = circuit->loop;

	if (protection <= channel->protection)
		return;
	if (channel->shield == NULL) {
		uint64_t nonce[WIRE_NONCE_SIZE / sizeof(uint64_t)];

		for (size_t i = 0; i < RTE_DIM(nonce); i++)
			nonce[i] = wf_device_random(loop->device);
		channel->shield = wf_shield_create(loop->transport.shields, (uint8_t *)nonce);
	}
	if (channel->shield != NULL)
		channel->protection = protection;
	channel->broken |= channel->shield == NULL;
	channel->probe_due = !channel->broken;
	wf_circuit_touch(circuit);
}

void
wf_circuit_insist(struct circuit *circuit, uint8_t protection)
{
	circuit->channel.least_protection = RTE_MAX(circuit->channel.least_protection, protection);
	wf_circuit_protect(circuit, protection);
}

static void
start_channel(struct circuit *circuit, uint8_t traffic_class, uint8_t protection)
{
	struct wharf_loop *loop = circuit->loop;
	struct queue *queue = loop->queue;
	uint32_t id;

	/* Random, so that only someone on the path can speak on the channel. */
	do
		id = (uint32_t)wf_device_random(loop->device);
	while (id == 0 || wf_circuit_by_id(loop, id) != NULL);
	wf_table_insert(&loop->circuits_by_id, &circuit->by_id, id);
	wf_channel_init(&circuit->channel, &loop->transport, id);
	circuit->channel.traffic_class = traffic_class;
	if (queue->ops->path_limit != NULL)
		wf_channel_narrow(&circuit->channel,
				  queue->ops->path_limit(queue, &circuit->address));
	circuit->overdrawn = false;
	circuit->serial = 0;
	circuit->mover = NULL;
	circuit->waking = WAKING_FREE;
	circuit->unheld_end = 0;
	circuit->doubt_at = wf_loop_clock(loop) + DOUBT_AFTER;
	circuit->refused_since = NEVER;
	wf_circuit_insist(circuit, protection);
	wf_circuit_touch(circuit);
}

static void
end_channel(struct circuit *circuit)
{
	const struct wharf_address address = wf_alias_plain(circuit->address);
	struct wharf_loop *loop = circuit->loop;

	if (circuit->railway != NULL)
		wf_railway_free(circuit);
	wf_gate_ended(&loop->gate, &address, &circuit->channel, circuit->serial);
	wf_table_remove(&loop->circuits_by_id, &circuit->by_id);
	wf_channel_free(&circuit->channel);
	set_spans_charged(circuit, 0);
}

struct circuit *
wf_circuit_create(struct wharf_loop *loop, const struct wharf_address *address,
		  uint32_t traffic_class)
{
	struct circuit *circuit = calloc(1, sizeof(*circuit));
	struct queue *queue = loop->queue;

	if (circuit == NULL || !wf_timers_add(&loop->timers, &circuit->timer)) {
		free(circuit);
		return NULL;
	}
	circuit->account = wf_account_open(&loop->ledger, address);
	if (circuit->account == NULL) {
		wf_timers_remove(&loop->timers, &circuit->timer);
		free(circuit);
		return NULL;
	}
	circuit->loop = loop;
	circuit->timer.expire = expire;
	circuit->flows.seed = loop->hash_seed;
	circuit->address = loop_of(address);
	queue->ops->route_to(queue, &circuit->address, &circuit->route);
	circuit->route.pipe = NULL;
	queue->ops->mark(queue, &circuit->route, wf_class_dscp(traffic_class));
	wf_alias_recall(circuit);
	wf_list_init(&circuit->watches);
	wf_list_init(&circuit->ready_link);
	wf_list_init(&circuit->sending);
	wf_list_init(&circuit->reporting);
	start_channel(circuit, (uint8_t)traffic_class, loop->transport.least_protection);
	wf_table_insert(&loop->circuits_by_address, &circuit->by_address,
			wf_address_hash(&circuit->address, loop->hash_seed));
	return circuit;
}

void
wf_circuit_renew(struct circuit *circuit)
{
	uint32_t awaited = circuit->channel.awaited;

	if (circuit->railway != NULL)
		wf_railway_halt(circuit, WHARF_STATUS_FLUSHED);
	end_channel(circuit);
	start_channel(circuit, circuit->channel.traffic_class, circuit->channel.least_protection);
	circuit->channel.awaited = awaited;
}

static uint8_t
class_at(const struct list *link)
{
	return OWNER(link, struct circuit, ready_link)->channel.traffic_class;
}

void
wf_circuit_overtake(struct circuit *circuit)
{
	struct list *ready = &circuit->loop->ready;
	uint8_t own = circuit->channel.traffic_class;
	/* Among many of one class, there is nobody to pass. */
	struct list *place =
		wf_list_empty(ready) || class_at(ready->previous) >= own ? ready : ready->next;

	while (place != ready && class_at(place) >= own)
		place = place->next;
	wf_list_insert_before(place, &circuit->ready_link);
}

void
wf_circuit_end(struct circuit *circuit, enum wharf_status status)
{
	struct wharf_loop *loop = circuit->loop;

	if (status != WHARF_STATUS_FLUSHED)
		wf_peers_doubt(circuit);
	if (status != WHARF_STATUS_FLUSHED && status != WHARF_STATUS_PEER_CLOSED)
		loop->stats.channels_failed++;
	wf_alias_remember(circuit);
	wf_path_forget(circuit);
	if (circuit->railway != NULL)
		wf_railway_halt(circuit, status);
	TABLE_EACH(link, &circuit->flows)
		wf_flow_destroy(OWNER(link, struct flow, link), status);
	wf_watches_fail(circuit, status);
	end_channel(circuit);

	wf_roster_remove(circuit);
	wf_list_remove(&circuit->ready_link);
	wf_timers_remove(&loop->timers, &circuit->timer);
	wf_table_remove(&loop->circuits_by_address, &circuit->by_address);
	wf_table_free(&circuit->flows);
	wf_account_refund(circuit->account, RESOURCE_CHANNELS, circuit->called);
	wf_account_close(circuit->account);
	wf_pipe_release(circuit->route.pipe);
	free(circuit);
}

void
wf_circuit_fail(struct circuit *circuit, enum wharf_status status, enum wharf_cause cause)
{
	struct wharf_loop *loop = circuit->loop;

	loop->ending_cause = cause;
	wf_circuit_end(circuit, status);
	loop->ending_cause = WHARF_CAUSE_NONE;
}

struct circuit *
wf_circuit_lose(struct circuit *circuit, uint64_t identity)
{
	if (circuit->channel.state == CHANNEL_RETIRING)
		return wf_retire(circuit);
	wf_circuit_end(circuit, identity == circuit->channel.remote_identity ?
					WHARF_STATUS_TIMEOUT :
					WHARF_STATUS_PEER_RESTARTED);
	return NULL;
}

void
wf_circuit_hurry(struct circuit *circuit)
{
	circuit->channel.ack_due |= circuit->channel.ack_owed;
	wf_circuit_touch(circuit);
}

bool
wf_circuit_drained(const struct circuit *circuit)
{
	const struct channel *channel = &circuit->channel;

	return channel->severed || (channel->in_flight == 0 && channel->backlog.count == 0 &&
				    !channel->accept_due && wf_list_empty(&circuit->reporting));
}
