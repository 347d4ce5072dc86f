#include "core/circuit.h"

#include "base/address.h"
#include "core/flow/flow.h"
#include "core/watch.h"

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
expire(struct timer *timer)
{
	struct circuit *circuit = OWNER(timer, struct circuit, timer);
	struct wharf_loop *loop = circuit->loop;
	struct channel *channel = &circuit->channel;

	if (channel->broken) {
		wf_circuit_end(circuit, WHARF_STATUS_LOCAL_OPERATION);
	} else if (!wf_channel_expire(channel, loop->now)) {
		wf_circuit_end(circuit, WHARF_STATUS_TIMEOUT);
	} else {
		wf_timers_set(&loop->timers, timer, wf_channel_deadline(channel, loop->now));
		if (wf_channel_must_send(channel))
			wf_circuit_touch(circuit);
	}
}

struct circuit *
wf_circuit_create(struct wharf_loop *loop, const struct wharf_address *address,
		  uint32_t traffic_class)
{
	struct circuit *circuit = calloc(1, sizeof(*circuit));
	uint32_t id;

	if (circuit == NULL || !wf_timers_add(&loop->timers, &circuit->timer)) {
		free(circuit);
		return NULL;
	}
	/* Random, so that only someone on the path can speak on the channel. */
	do
		id = (uint32_t)wf_device_random(loop->device);
	while (id == 0 || wf_circuit_by_id(loop, id) != NULL);

	circuit->loop = loop;
	circuit->timer.expire = expire;
	circuit->flows.seed = loop->hash_seed;
	circuit->address = loop_of(address);
	loop->queue->ops->route_to(loop->queue, &circuit->address, &circuit->route);
	wf_channel_init(&circuit->channel, &loop->transport, id);
	circuit->channel.traffic_class = traffic_class;
	wf_circuit_reroute(circuit, &circuit->route);
	wf_list_init(&circuit->watches);
	wf_list_init(&circuit->ready_link);
	wf_list_init(&circuit->sending);
	wf_list_init(&circuit->reporting);
	wf_table_insert(&loop->circuits_by_id, &circuit->by_id, id);
	wf_table_insert(&loop->circuits_by_address, &circuit->by_address,
			wf_address_hash(&circuit->address, loop->hash_seed));
	wf_circuit_touch(circuit);
	return circuit;
}

void
wf_circuit_reroute(struct circuit *circuit, const struct route *route)
{
	struct queue *queue = circuit->loop->queue;

	circuit->route = *route;
	queue->ops->mark(queue, &circuit->route, wf_class_dscp(circuit->channel.traffic_class));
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

	if (status != WHARF_STATUS_FLUSHED && status != WHARF_STATUS_PEER_CLOSED)
		loop->stats.channels_failed++;
	TABLE_EACH(link, &circuit->flows)
		wf_flow_destroy(OWNER(link, struct flow, link), status);
	wf_watches_fail(circuit, status);
	wf_gate_ended(&loop->gate, &circuit->address, circuit->channel.traffic_class,
		      circuit->serial);

	wf_list_remove(&circuit->ready_link);
	wf_timers_remove(&loop->timers, &circuit->timer);
	wf_table_remove(&loop->circuits_by_id, &circuit->by_id);
	wf_table_remove(&loop->circuits_by_address, &circuit->by_address);
	wf_table_free(&circuit->flows);
	wf_channel_free(&circuit->channel);
	free(circuit);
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
	return circuit->channel.in_flight == 0 && circuit->channel.backlog.count == 0 &&
	       wf_list_empty(&circuit->reporting);
}
