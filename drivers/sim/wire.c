/* What becomes of a datagram between one loop's transmit and another's receive. */
#include <stdlib.h>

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

void
wf_wire_fly(struct sim_network *network, struct parcel *parcel)
{
	parcel->number = network->launched++;
	parcel->left = NULL;
	parcel->right = NULL;
	merge_in_flight(network, network->in_flight, parcel);
}

/* Puts a copy in flight. Without memory it is lost, as on any network. */
static struct parcel *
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
	parcel->markable = datagram->markable;
	parcel->marked = datagram->marked;
	parcel->is_switched = same_ip(&datagram->from, &datagram->to);
	parcel->due_ns = wf_sim_now_ns(network) + datagram->delay_ns + delay_ns;
	wf_wire_fly(network, parcel);
	return parcel;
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
	struct parcel *parcel;

	if (strikes(network, faults->reorder, &network->stats.reordered))
		delay_ns += below(network, faults->reorder_ns);
	parcel = launch(network, datagram, delay_ns);
	if (parcel == NULL)
		return;
	if (datagram->length > 0 && strikes(network, faults->corrupt, &network->stats.corrupted))
		corrupt(network, &parcel->mbuf);
	if (parcel->markable && strikes(network, faults->mark, &network->stats.marked))
		parcel->marked = true;
}

void
wf_wire_send(struct sim_link *link, const struct parcel *parcel)
{
	struct sim_network *network = link->network;
	struct sim_datagram datagram; /* Too long to clear for each packet. */
	bool passes;

	datagram.from = parcel->from;
	datagram.to = parcel->to;
	datagram.delay_ns = 0;
	datagram.dscp = parcel->dscp;
	datagram.markable = parcel->markable;
	datagram.marked = false;
	datagram.length = parcel->mbuf.data_len;
	memcpy(datagram.bytes, rte_pktmbuf_mtod(&parcel->mbuf, const void *), datagram.length);

	network->stats.sent++;
	passes = network->tap == NULL || network->tap(&datagram, network->tap_context);
	if (!same_ip(&parcel->from, &parcel->to))
		datagram.delay_ns += wf_link_send(link, parcel->mbuf.data_len);
	if (!passes || wf_sim_is_cut(network, &datagram.from, &datagram.to)) {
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

void
wf_sim_complain(struct sim_network *network, const struct wharf_address *at,
		const struct complaint *complaint, uint64_t delay_ns)
{
	struct sim_datagram datagram = {.from = *at, .to = *at, .length = sizeof(*complaint)};
	struct parcel *parcel;

	memcpy(datagram.bytes, complaint, sizeof(*complaint));
	parcel = launch(network, &datagram, delay_ns);
	if (parcel != NULL)
		parcel->is_complaint = true;
}

static void
arrive(struct sim_network *network, struct parcel *parcel)
{
	struct sim_link *link = wf_sim_find_link(network, &parcel->to);

	if (link != NULL && link->host.port_bits_per_s != 0 && !parcel->is_switched) {
		wf_port_enter(link, parcel);
		return;
	}
	if (link != NULL && link->port.leaving == parcel)
		wf_port_send_next(link);
	wf_socket_enter(network, parcel);
}

void
wf_wire_settle(struct sim_network *network, uint64_t now_ns)
{
	struct parcel *first;

	while ((first = network->in_flight) != NULL && first->due_ns <= now_ns) {
		merge_in_flight(network, first->left, first->right);
		if (first->is_piece)
			wf_piece_arrive(network, first);
		else
			arrive(network, first);
	}
}

uint64_t
wf_sim_next_in_flight_ns(const struct sim_network *network)
{
	return network->next_ns;
}

uint64_t
wf_sim_next_in_queue_ns(const struct queue *queue)
{
	const struct sim_queue *ours = (const struct sim_queue *)queue;

	return ours->rails_with_news > 0 ? ours->network->virtual_ns : ours->next_ns;
}

uint64_t
wf_sim_next_ns(const struct sim_network *network)
{
	uint64_t next_ns = network->rails_with_news > 0 ? 0 : network->next_ns;
	const struct sim_queue *queue;

	TAILQ_FOREACH(queue, &network->waiting, in_waiting)
		if (queue->next_ns < next_ns)
			next_ns = queue->next_ns;
	return RTE_MAX(next_ns, network->virtual_ns);
}
