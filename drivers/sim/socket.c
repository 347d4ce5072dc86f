/* Where datagrams wait for a loop to receive them. */
#include "network.h"

/* What Linux keeps in one allocation with a datagram, and beside it. */
#define SOCKET_HEADROOM_BYTES	 128
#define SOCKET_SHARED_INFO_BYTES 320
#define SOCKET_SKB_BYTES	 256

uint32_t
wf_socket_charge(uint32_t length)
{
	return rte_align32pow2(SOCKET_HEADROOM_BYTES + length + SOCKET_SHARED_INFO_BYTES) +
	       SOCKET_SKB_BYTES;
}

static struct sim_queue *
find_queue(const struct sim_network *network, const struct wharf_address *address)
{
	TABLE_EACH_WITH_KEY(entry, &network->queues, place_key(address, address->port)) {
		struct sim_queue *queue = container_of(entry, struct sim_queue, in_network);

		if (queue->queue.address.port == address->port &&
		    same_ip(&queue->queue.address, address))
			return queue;
	}
	return NULL;
}

bool
wf_socket_attach(struct sim_queue *queue)
{
	const struct wharf_address *address = &queue->queue.address;

	if (find_queue(queue->network, address) != NULL)
		return false;
	STAILQ_INIT(&queue->inbox);
	queue->next_ns = NEVER;
	wf_table_insert(&queue->network->queues, &queue->in_network,
			place_key(address, address->port));
	return true;
}

void
wf_socket_detach(struct sim_queue *queue)
{
	struct parcel *parcel;

	while ((parcel = wf_socket_take(queue, NEVER)) != NULL)
		wf_parcel_free(parcel);
	wf_table_remove(&queue->network->queues, &queue->in_network);
}

/* Queues a parcel behind the faults' bottleneck, which changes when it is due. */
static void
enqueue(struct sim_queue *queue, struct parcel *parcel)
{
	struct sim_network *network = queue->network;
	uint64_t bytes_per_s = network->faults.bytes_per_s;
	uint32_t length = parcel->mbuf.data_len;

	parcel->due_ns = RTE_MAX(parcel->due_ns, queue->busy_until_ns);
	if (bytes_per_s != 0)
		parcel->due_ns += (length + DRIVER_IP_OVERHEAD) * SECOND / bytes_per_s;
	queue->busy_until_ns = parcel->due_ns;
	STAILQ_INSERT_TAIL(&queue->inbox, parcel, in_line);
	queue->inbox_bytes += wf_socket_charge(length);
	if (queue->inbox_count++ == 0)
		TAILQ_INSERT_TAIL(&network->waiting, queue, in_waiting);
	publish_due(&queue->next_ns, STAILQ_FIRST(&queue->inbox));
	if (network->doorbell != NULL)
		network->doorbell(&queue->queue, &parcel->from, length, parcel->due_ns);
}

static bool
has_room(const struct sim_queue *queue, uint32_t length)
{
	uint32_t most = queue->network->faults.queue_packets;

	if (queue->socket_bytes != 0)
		return queue->inbox_bytes + wf_socket_charge(length) <= queue->socket_bytes;
	return queue->inbox_count < (most != 0 ? most : SIM_QUEUE_DEFAULT);
}

void
wf_socket_enter(struct sim_network *network, struct parcel *parcel)
{
	struct sim_queue *queue = find_queue(network, &parcel->to);

	if (queue == NULL) {
		network->stats.unreachable++;
	} else if (parcel->mbuf.data_len > queue->queue.max_datagram) {
		network->stats.oversize++;
	} else if (!has_room(queue, parcel->mbuf.data_len)) {
		network->stats.overflowed++;
	} else {
		enqueue(queue, parcel);
		return;
	}
	wf_parcel_free(parcel);
}

struct parcel *
wf_socket_take(struct sim_queue *queue, uint64_t now_ns)
{
	struct parcel *first = STAILQ_FIRST(&queue->inbox);

	if (first == NULL || first->due_ns > now_ns)
		return NULL;
	STAILQ_REMOVE_HEAD(&queue->inbox, in_line);
	queue->inbox_bytes -= wf_socket_charge(first->mbuf.data_len);
	if (--queue->inbox_count == 0)
		TAILQ_REMOVE(&queue->network->waiting, queue, in_waiting);
	publish_due(&queue->next_ns, STAILQ_FIRST(&queue->inbox));
	return first;
}
