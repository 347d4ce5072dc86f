/* A host's two cables: its transmit link, and the switch port that sends to it. */
#include <stdlib.h>

#include "base/error.h"
#include "network.h"

#define PS_PER_NS UINT64_C(1000)
/* Ethernet pads a shorter one. */
#define LEAST_IP_BYTES 46u

int
wf_sim_wire(struct link *link, const struct sim_host *host)
{
	struct transmit_link *transmit = &link_of(link)->transmit;

	free(transmit->ring);
	*transmit = (struct transmit_link){0};
	if (host->ring_packets != 0) {
		transmit->ring = calloc(host->ring_packets, sizeof(uint64_t));
		if (transmit->ring == NULL)
			return wf_fail_memory();
	}
	link_of(link)->host = *host;
	return 0;
}

struct sim_port_stats *
wf_sim_port_stats(struct link *link)
{
	return &link_of(link)->port.stats;
}

static uint32_t
wire_bytes(uint32_t length)
{
	return RTE_MAX(length + DRIVER_IP_OVERHEAD, LEAST_IP_BYTES) + SIM_ETHERNET_OVERHEAD;
}

/* Books a cable for a datagram that is ready by some time. Returns when it will have left. */
static uint64_t
serialise(uint64_t *free_at_ps, uint64_t ready_ns, uint32_t length, uint64_t bits_per_s)
{
	*free_at_ps = RTE_MAX(*free_at_ps, ready_ns * PS_PER_NS) +
		      SECOND * PS_PER_NS * 8 * wire_bytes(length) / bits_per_s;
	return *free_at_ps / PS_PER_NS;
}

bool
wf_link_has_room(const struct sim_link *link)
{
	const struct transmit_link *transmit = &link->transmit;

	return transmit->ring == NULL ||
	       transmit->ring[transmit->next_slot] <= link->network->virtual_ns;
}

uint64_t
wf_link_send(struct sim_link *link, uint32_t length)
{
	struct transmit_link *transmit = &link->transmit;
	uint64_t now_ns = link->network->virtual_ns;
	uint64_t left_ns;

	if (link->host.link_bits_per_s == 0)
		return 0;
	left_ns = serialise(&transmit->free_at_ps, now_ns, length, link->host.link_bits_per_s);
	if (transmit->ring != NULL) {
		transmit->ring[transmit->next_slot] = left_ns;
		transmit->next_slot = (transmit->next_slot + 1) % link->host.ring_packets;
	}
	return left_ns - now_ns;
}

/* The first parcel of the highest line, or NULL. */
static struct parcel *
dequeue(struct switch_port *port)
{
	struct parcel *parcel;
	unsigned int line;

	if (port->waiting == 0)
		return NULL;
	line = rte_fls_u64(port->waiting) - 1;
	parcel = STAILQ_FIRST(&port->lines[line]);
	STAILQ_REMOVE_HEAD(&port->lines[line], in_line);
	if (STAILQ_EMPTY(&port->lines[line]))
		port->waiting &= ~(UINT64_C(1) << line);
	port->line_bytes[line] -= wire_bytes(parcel->mbuf.data_len);
	port->stats.queued_bytes -= wire_bytes(parcel->mbuf.data_len);
	return parcel;
}

static void
enqueue(struct switch_port *port, unsigned int line, struct parcel *parcel)
{
	struct sim_port_stats *stats = &port->stats;

	if (port->line_bytes[line] == 0)
		STAILQ_INIT(&port->lines[line]);
	STAILQ_INSERT_TAIL(&port->lines[line], parcel, in_line);
	port->waiting |= UINT64_C(1) << line;
	port->line_bytes[line] += wire_bytes(parcel->mbuf.data_len);
	stats->packets++;
	stats->found_bytes += stats->queued_bytes;
	stats->queued_bytes += wire_bytes(parcel->mbuf.data_len);
	stats->most_queued_bytes = RTE_MAX(stats->most_queued_bytes, stats->queued_bytes);
}

void
wf_port_send_next(struct sim_link *link)
{
	struct parcel *parcel = dequeue(&link->port);

	link->port.leaving = parcel;
	if (parcel == NULL)
		return;
	parcel->is_switched = true;
	parcel->due_ns = serialise(&link->port.free_at_ps, parcel->due_ns, parcel->mbuf.data_len,
				   link->host.port_bits_per_s);
	wf_wire_fly(link->network, parcel);
}

void
wf_port_enter(struct sim_link *link, struct parcel *parcel)
{
	const struct sim_host *host = &link->host;
	unsigned int line = host->has_priorities ? parcel->dscp % DSCP_COUNT : 0;
	uint64_t ahead_bytes = link->port.line_bytes[line];

	if (host->buffer_bytes != 0 &&
	    ahead_bytes + wire_bytes(parcel->mbuf.data_len) > host->buffer_bytes) {
		link->network->stats.congested++;
		wf_parcel_free(parcel);
		return;
	}
	if (host->mark_bytes != 0 && ahead_bytes > host->mark_bytes && parcel->markable) {
		link->network->stats.marked++;
		parcel->marked = true;
	}
	enqueue(&link->port, line, parcel);
	if (link->port.leaving == NULL)
		wf_port_send_next(link);
}

void
wf_port_clear(struct sim_link *link)
{
	struct parcel *parcel;

	while ((parcel = dequeue(&link->port)) != NULL)
		wf_parcel_free(parcel);
}
