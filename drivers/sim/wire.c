/* What becomes of a datagram between one loop's transmit and another's receive. */
#include <stdlib.h>

#include "base/clock.h"
#include "base/random.h"
#include "network.h"

struct parcel *
wf_parcel_create(uint16_t room)
{
	/* The bytes come last, so that they end where the block does. */
	const size_t front = sizeof(struct parcel) + _Alignof(struct parcel);
	uint8_t *block = malloc(front + room);
	struct parcel *parcel;

	if (block == NULL)
		return NULL;
	parcel = (struct parcel *)(block + (-(uintptr_t)block & (_Alignof(struct parcel) - 1)));
	*parcel = (struct parcel){.block = block};
	parcel->mbuf.buf_addr = block + front;
	parcel->mbuf.buf_len = room;
	parcel->mbuf.nb_segs = 1;
	rte_mbuf_refcnt_set(&parcel->mbuf, 1);
	return parcel;
}

void
wf_parcel_free(struct parcel *parcel)
{
	free(parcel->block);
}

static struct sim_bucket *
bucket_of(struct sim_network *network, const struct wharf_address *address)
{
	uint64_t low;

	memcpy(&low, &address->ip[8], sizeof(low));
	return &network->buckets[wf_mix(low + address->port) % SIM_BUCKETS];
}

static struct sim_queue *
find_queue(struct sim_network *network, const struct wharf_address *address)
{
	struct sim_queue *queue;

	TAILQ_FOREACH(queue, bucket_of(network, address), in_bucket)
		if (queue->queue.address.port == address->port &&
		    same_ip(&queue->queue.address, address))
			break;
	return queue;
}

bool
wf_wire_attach(struct sim_queue *queue)
{
	struct sim_network *network = queue->network;

	if (find_queue(network, &queue->queue.address) != NULL)
		return false;
	STAILQ_INIT(&queue->inbox);
	queue->next_ns = NEVER;
	TAILQ_INSERT_HEAD(bucket_of(network, &queue->queue.address), queue, in_bucket);
	TAILQ_INSERT_HEAD(&network->queues, queue, in_network);
	return true;
}

void
wf_wire_detach(struct sim_queue *queue)
{
	struct parcel *parcel;

	while ((parcel = wf_wire_take(queue, NEVER)) != NULL)
		wf_parcel_free(parcel);
	TAILQ_REMOVE(bucket_of(queue->network, &queue->queue.address), queue, in_bucket);
	TAILQ_REMOVE(&queue->network->queues, queue, in_network);
}

static void
publish_due(_Atomic uint64_t *next_ns, const struct parcel *first)
{
	/* Only a hint: whoever acts on it takes the lock. */
	atomic_store_explicit(next_ns, first != NULL ? first->due_ns : NEVER, memory_order_relaxed);
}

static bool
is_sooner(const struct parcel *a, const struct parcel *b)
{
	return a->due_ns != b->due_ns ? a->due_ns < b->due_ns : a->number < b->number;
}

/* Makes the union of two skew heaps the parcels in flight. */
static void
merge_in_flight(struct sim_network *network, struct parcel *a, struct parcel *b)
{
	struct parcel **place = &network->in_flight;

	while (a != NULL && b != NULL) {
		struct parcel *top = is_sooner(a, b) ? a : b;

		b = top == a ? b : a;
		a = top->right;
		top->right = top->left;
		*place = top;
		place = &top->left;
	}
	*place = a != NULL ? a : b;
	publish_due(&network->next_ns, network->in_flight);
}

/* Puts a copy in flight, and returns its mbuf. Without memory it is lost, as on any network. */
static struct rte_mbuf *
launch(struct sim_network *network, const struct sim_datagram *datagram, uint64_t delay_ns)
{
	struct parcel *parcel = wf_parcel_create(datagram->length);

	if (parcel == NULL)
		return NULL;
	memcpy(parcel->mbuf.buf_addr, datagram->bytes, datagram->length);
	parcel->mbuf.data_len = datagram->length;
	parcel->mbuf.pkt_len = datagram->length;
	parcel->from = datagram->from;
	parcel->from.endpoint = 0;
	parcel->to = datagram->to;
	parcel->dscp = datagram->dscp;
	parcel->due_ns = wf_sim_now_ns(network) + datagram->delay_ns + delay_ns;
	parcel->number = network->launched++;
	merge_in_flight(network, network->in_flight, parcel);
	return &parcel->mbuf;
}

static uint64_t
below(struct sim_network *network, uint64_t limit)
{
	return limit == 0 ? 0 : wf_random(&network->fault_chance) % limit;
}

static bool
strikes(struct sim_network *network, double chance, uint64_t *count)
{
	bool struck = wf_random_chance(&network->fault_chance, chance);

	*count += struck;
	return struck;
}

static void
corrupt(struct sim_network *network, struct rte_mbuf *packet)
{
	uint64_t at = below(network, packet->data_len);

	if (below(network, 4) == 0)
		rte_pktmbuf_trim(packet, packet->data_len - at);
	else
		rte_pktmbuf_mtod(packet, uint8_t *)[at] ^= 1u << below(network, 8);
}

static void
launch_with_faults(struct sim_network *network, const struct sim_datagram *datagram)
{
	const struct sim_faults *faults = &network->faults;
	uint64_t delay_ns = faults->delay_ns + below(network, faults->jitter_ns);
	struct rte_mbuf *packet;

	if (strikes(network, faults->reorder, &network->stats.reordered))
		delay_ns += below(network, faults->reorder_ns);
	packet = launch(network, datagram, delay_ns);
	if (packet != NULL && packet->data_len > 0 &&
	    strikes(network, faults->corrupt, &network->stats.corrupted))
		corrupt(network, packet);
}

void
wf_wire_send(struct sim_network *network, const struct parcel *parcel)
{
	struct sim_datagram datagram; /* Too long to clear for each packet. */

	datagram.from = parcel->from;
	datagram.to = parcel->to;
	datagram.delay_ns = 0;
	datagram.dscp = parcel->dscp;
	datagram.length = parcel->mbuf.data_len;
	memcpy(datagram.bytes, rte_pktmbuf_mtod(&parcel->mbuf, const void *), datagram.length);

	network->stats.sent++;
	if ((network->tap != NULL && !network->tap(&datagram, network->tap_context)) ||
	    wf_sim_is_cut(network, &datagram.from, &datagram.to)) {
		network->stats.cut++;
		return;
	}
	if (strikes(network, network->faults.loss, &network->stats.lost))
		return;
	launch_with_faults(network, &datagram);
	if (strikes(network, network->faults.duplicate, &network->stats.duplicated))
		launch_with_faults(network, &datagram);
}

void
wf_sim_inject(struct sim_network *network, const struct sim_datagram *datagram)
{
	launch(network, datagram, 0);
}

/* Queues a parcel behind the bottleneck, which changes when it is due. */
static void
enqueue(struct sim_queue *queue, struct parcel *parcel)
{
	uint64_t bytes_per_s = queue->network->faults.bytes_per_s;

	parcel->due_ns = RTE_MAX(parcel->due_ns, queue->busy_until_ns);
	if (bytes_per_s != 0)
		parcel->due_ns +=
			(parcel->mbuf.data_len + DRIVER_IP_OVERHEAD) * SECOND / bytes_per_s;
	queue->busy_until_ns = parcel->due_ns;
	STAILQ_INSERT_TAIL(&queue->inbox, parcel, in_inbox);
	queue->inbox_count++;
	publish_due(&queue->next_ns, STAILQ_FIRST(&queue->inbox));
}

static void
arrive(struct sim_network *network, struct parcel *parcel)
{
	struct sim_queue *queue = find_queue(network, &parcel->to);
	uint32_t room = network->faults.queue_packets;

	if (queue == NULL) {
		network->stats.unreachable++;
	} else if (parcel->mbuf.data_len > queue->max_datagram) {
		network->stats.oversize++;
	} else if (queue->inbox_count >= (room != 0 ? room : SIM_QUEUE_DEFAULT)) {
		network->stats.overflowed++;
	} else {
		enqueue(queue, parcel);
		return;
	}
	wf_parcel_free(parcel);
}

void
wf_wire_settle(struct sim_network *network, uint64_t now_ns)
{
	struct parcel *first;

	while ((first = network->in_flight) != NULL && first->due_ns <= now_ns) {
		merge_in_flight(network, first->left, first->right);
		arrive(network, first);
	}
}

struct parcel *
wf_wire_take(struct sim_queue *queue, uint64_t now_ns)
{
	struct parcel *first = STAILQ_FIRST(&queue->inbox);

	if (first == NULL || first->due_ns > now_ns)
		return NULL;
	STAILQ_REMOVE_HEAD(&queue->inbox, in_inbox);
	queue->inbox_count--;
	publish_due(&queue->next_ns, STAILQ_FIRST(&queue->inbox));
	return first;
}

uint64_t
wf_sim_next_ns(const struct sim_network *network)
{
	uint64_t next_ns = network->next_ns;
	const struct sim_queue *queue;

	TAILQ_FOREACH(queue, &network->queues, in_network)
		if (queue->next_ns < next_ns)
			next_ns = queue->next_ns;
	return RTE_MAX(next_ns, network->virtual_ns);
}
