/* What the scenarios measure. */
#include <malloc.h>

#include "core/device.h"
#include "fabric.h"
#include "transport/wire.h"

/* What the next tally has so far: running totals are subtracted, and will be added again. */
static struct tally pending;

static bool
carries_data(const struct sim_datagram *datagram)
{
	if (datagram->bytes[0] != PACKET_FRAMES)
		return false;
	for (size_t at = sizeof(struct wire_header); at + WIRE_CHECKSUM_SIZE < datagram->length;) {
		const struct wire_frame *frame = (const void *)&datagram->bytes[at];

		if (frame->type == FRAME_REQUEST || frame->type == FRAME_MORE ||
		    frame->type == FRAME_DATA)
			return true;
		at += le16(frame->length);
	}
	return false;
}

bool
tally_tap(struct sim_datagram *datagram, void *context __rte_unused)
{
	pending.data_packets += carries_data(datagram);
	if (fabric.observe != NULL)
		fabric.observe(datagram);
	return true;
}

void
tally_process(const struct process *process)
{
	struct wharf_loop_stats stats = process_stats(process);

	pending.retransmits += stats.retransmits;
	pending.probes += stats.probes;
}

struct tally
tally_take(void)
{
	const struct sim_stats *stats = wf_sim_stats(fabric.network);
	struct tally before = pending, tally;

	processes_visit(tally_process);
	pending.switch_drops += stats->congested;
	pending.socket_drops += stats->overflowed;
	pending.marks += stats->marked;
	tally = pending;
	pending = (struct tally){
		.retransmits = before.retransmits - tally.retransmits,
		.probes = before.probes - tally.probes,
		.switch_drops = -stats->congested,
		.socket_drops = -stats->overflowed,
		.marks = -stats->marked,
	};
	return tally;
}

double
tally_retransmitted(const struct tally *tally)
{
	return (double)tally->retransmits / (double)tally->data_packets;
}

void
tally_print(const struct tally *tally)
{
	printf(", retransmitted %.2f%% of %" PRIu64 " (%" PRIu64 " probes, %" PRIu64
	       " marks; dropped: %" PRIu64 " switch, %" PRIu64 " socket)",
	       100 * tally_retransmitted(tally), tally->data_packets, tally->probes, tally->marks,
	       tally->switch_drops, tally->socket_drops);
}

static struct sim_port_stats *
receivers_port(void)
{
	return wf_sim_port_stats(fabric.hosts[0].device->link);
}

void
queue_forget(void)
{
	*receivers_port() = (struct sim_port_stats){.queued_bytes = receivers_port()->queued_bytes};
}

void
queue_print(void)
{
	const struct sim_port_stats *port = receivers_port();

	printf(", queue mean %.0f most %.0f KiB",
	       (double)port->found_bytes / (double)port->packets / KIB,
	       (double)port->most_queued_bytes / KIB);
}

static void
trace(struct timer *timer)
{
	static uint64_t lines, last_packets;
	const struct sim_stats *stats = wf_sim_stats(fabric.network);
	const struct sim_port_stats *port = receivers_port();

	printf("%" PRIu64 "\t%" PRIu64 "\t%" PRIu64 "\t%" PRIu64 "\t%" PRIu64,
	       lines++ * fabric.wiring.trace_us, port->queued_bytes,
	       port->packets - (port->packets < last_packets ? 0 : last_packets),
	       stats->congested + stats->overflowed, stats->marked);
	last_packets = port->packets;
	for (uint32_t i = 1; i < RTE_MIN(fabric.host_count, 5U); i++)
		printf("\t%" PRIu64, fabric.hosts[i].delivered_bytes / KIB);
	printf("\n");
	wf_timers_set(&fabric.timers, timer, now_ns() + fabric.wiring.trace_us * MICROSECOND);
}

void
trace_start(void)
{
	static struct timer timer = {.expire = trace};

	printf("us\tqueue\tpackets\tdrops\tmarks\tKiB delivered by the first senders\n");
	CHECK(wf_timers_add(&fabric.timers, &timer), "out of memory");
	trace(&timer);
}

double
link_share(uint64_t bytes, uint64_t time_ns)
{
	return 8e3 * (double)bytes / (double)time_ns / (double)fabric.wiring.mbps;
}

double
payload_share(void)
{
	uint64_t mtu = fabric.wiring.mtu;

	return (double)(mtu - DRIVER_IP_OVERHEAD - WIRE_PACKET_OVERHEAD -
			sizeof(struct wire_more)) /
	       (double)(mtu + SIM_ETHERNET_OVERHEAD);
}

/* Jain's index. */
double
fairness_take(uint32_t count)
{
	double sum = 0, squares = 0;

	for (uint32_t i = 1; i <= count; i++) {
		double bytes = (double)fabric.hosts[i].delivered_bytes;

		sum += bytes;
		squares += bytes * bytes;
		fabric.hosts[i].delivered_bytes = 0;
	}
	return sum * sum / (count * squares);
}

/* A sanitizer has a heap of its own. */
/* NOLINTNEXTLINE(clang-diagnostic-reserved-identifier) */
size_t __sanitizer_get_current_allocated_bytes(void) __attribute__((weak));

size_t
heap_bytes(void)
{
	struct mallinfo2 info;

	if (__sanitizer_get_current_allocated_bytes != NULL)
		return __sanitizer_get_current_allocated_bytes();
	info = mallinfo2();
	return info.uordblks + info.hblkhd;
}

bool
verdict(bool passed)
{
	printf(": %s\n", passed ? "PASS" : "MISS");
	return passed;
}
