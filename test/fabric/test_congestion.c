/* What any sound congestion control does. The scenarios hold this one to tighter figures. */
#include <criterion/criterion.h>

#include "core/device.h"
#include "fabric.h"

#define WRITE_BYTES (16 * KIB)
#define DEPTH	    512
#define FRAME_BYTES (1500 + SIM_ETHERNET_OVERHEAD)

TestSuite(congestion, .fini = fabric_close, .timeout = 120);

static struct stream each[64];

/* Hosts of 100 Gb/s, and a slower port that neither marks nor drops. */
static struct wiring
bottleneck(uint64_t mbps, uint64_t rtt_us)
{
	struct wiring wiring = data_centre;

	wiring.host_mbps = data_centre.mbps;
	wiring.mbps = mbps;
	wiring.rtt_us = rtt_us;
	wiring.buffer = 64 * MIB;
	wiring.ecn = 0;
	return wiring;
}

static void
start(struct wiring wiring, uint32_t senders)
{
	fabric.wiring = wiring;
	fabric_open(1 + senders);
	streams_aim(process_open(0, PORT, 4), WRITE_BYTES);
}

static void
join(uint32_t sender, uint64_t writes)
{
	stream_start(&each[sender], process_open(1 + sender, PORT, DEPTH), writes, DEPTH);
}

static uint64_t
trips_ns(uint64_t count)
{
	return count * fabric.wiring.rtt_us * MICROSECOND;
}

/* The share of the port that is written in so many round trips. */
static double
goodput_over(uint64_t trips)
{
	streams.written_bytes = 0;
	fabric_run_for(trips_ns(trips));
	return link_share(streams.written_bytes, trips_ns(trips));
}

static const struct sim_port_stats *
port(void)
{
	return wf_sim_port_stats(fabric.hosts[0].device->link);
}

Test(congestion, delay_alone_keeps_a_queue_short)
{
	struct tally tally;

	start(bottleneck(10000, 50), 1);
	join(0, UINT64_MAX);
	fabric_run_for(trips_ns(200));
	queue_forget();
	cr_expect_gt(goodput_over(400), 0.7);
	/* The path holds 40 packets, and the receiver would let 1024 be sent. */
	cr_expect_lt(port()->found_bytes / port()->packets, 200 * FRAME_BYTES);
	cr_expect_gt(process_stats(each[0].process).slowdowns, 0);
	tally = tally_take();
	cr_expect_eq(tally.marks + tally.switch_drops + tally.socket_drops, 0);
}

/* Marks what would have queued at a quarter of the port's rate, and delays nothing. */
static void
mark_beyond_a_quarter(struct sim_datagram *datagram)
{
	static uint64_t clear_at_ns;
	uint64_t cost_ns = 4 * UINT64_C(8000) * datagram->length / fabric.wiring.mbps;

	if (host_index(&datagram->to) != 0)
		return;
	clear_at_ns = RTE_MAX(clear_at_ns, now_ns()) + cost_ns;
	clear_at_ns = RTE_MIN(clear_at_ns, now_ns() + trips_ns(2));
	datagram->marked = datagram->markable && clear_at_ns > now_ns() + trips_ns(1);
}

Test(congestion, marks_alone_slow_a_sender_for_as_long_as_they_last)
{
	double marked;

	start(bottleneck(10000, 100), 1);
	join(0, UINT64_MAX);
	fabric_run_for(trips_ns(100));
	cr_assert_gt(goodput_over(100), 0.7);

	fabric.observe = mark_beyond_a_quarter;
	fabric_run_for(trips_ns(200));
	marked = goodput_over(200);
	cr_expect(marked > 0.125 && marked < 0.375, "it sent %.2f of the port's rate", marked);

	fabric.observe = NULL;
	fabric_run_for(trips_ns(200));
	cr_expect_gt(goodput_over(100), 0.7);
	cr_expect_eq(tally_take().retransmits, 0);
}

static uint64_t longest_burst;

/* Counts what leaves within a tenth of a round trip. */
static void
measure_bursts(struct sim_datagram *datagram)
{
	static uint64_t ends_ns, packets;

	if (host_index(&datagram->to) != 0)
		return;
	if (now_ns() >= ends_ns) {
		ends_ns = now_ns() + trips_ns(1) / 10;
		packets = 0;
	}
	packets++;
	longest_burst = RTE_MAX(longest_burst, packets);
}

/* After a pause there are no acknowledgements to spread the packets out. */
Test(congestion, open_window_is_paced)
{
	uint64_t path_packets;

	start(bottleneck(1000, 4000), 1);
	path_packets = fabric.wiring.mbps * fabric.wiring.rtt_us / 8 / FRAME_BYTES;
	join(0, 1000);
	RUN_UNTIL(streams.finished == 1);
	fabric_run_for(trips_ns(1));

	fabric.observe = measure_bursts;
	stream_start(&each[0], each[0].process, 100, DEPTH);
	RUN_UNTIL(streams.finished == 2);
	cr_expect(longest_burst > 0 && longest_burst < path_packets / 2,
		  "%" PRIu64 " packets left together, on a path that holds %" PRIu64, longest_burst,
		  path_packets);
}

Test(congestion, latecomer_and_incumbent_share_a_bottleneck)
{
	double fairness;

	start(bottleneck(10000, 50), 2);
	join(0, UINT64_MAX);
	fabric_run_for(trips_ns(200));
	join(1, UINT64_MAX);
	fabric_run_for(trips_ns(2000));
	fairness_take(2);
	cr_expect_gt(goodput_over(2000), 0.7);
	fairness = fairness_take(2);
	cr_expect_gt(fairness, 0.9, "Jain's index is %.3f", fairness);
}

/* The receiver's window fills a third of this path, so nothing ever queues for long. */
Test(congestion, clear_path_is_never_slowed)
{
	struct wiring wiring = bottleneck(data_centre.mbps, 100);
	double best;

	wiring.window = 256;
	wiring.ecn = 512 * KIB;
	start(wiring, 1);
	best = link_share(wiring.window * FRAME_BYTES, trips_ns(1)) * payload_share();
	join(0, UINT64_MAX);
	fabric_run_for(trips_ns(30));
	cr_expect_gt(goodput_over(300), 0.8 * best);
	cr_expect_eq(process_stats(each[0].process).slowdowns, 0);
	cr_expect_eq(tally_take().retransmits, 0);
}

struct errand {
	struct handler done;
	struct wharf_endpoint *endpoint;
	uint64_t done_ns;
};

static void
note_time(struct handler *handler, const struct wharf_completion *completion __rte_unused)
{
	container_of(handler, struct errand, done)->done_ns = now_ns();
}

static void
run_errands(struct process *process, struct errand *ordinary, struct errand *urgent)
{
	wharf_peer_t peer = process_meet(process, streams.target->endpoint);

	ordinary->done_ns = urgent->done_ns = 0;
	OK(wharf_send(ordinary->endpoint, peer, "ordinary", 8, &ordinary->done));
	OK(wharf_send(urgent->endpoint, peer, "urgent", 6, &urgent->done));
	process_wake(process);
	RUN_UNTIL(ordinary->done_ns != 0 && urgent->done_ns != 0);
}

Test(congestion, urgent_message_overtakes_a_queue)
{
	const struct wharf_endpoint_options options = {.size = sizeof(options),
						       .priority = WHARF_PRIORITY_MAX};
	struct errand ordinary = {.done.completed = note_time}, urgent = ordinary;
	struct wiring wiring = bottleneck(1000, 20);
	uint64_t began_ns, queue_ns;
	struct process *process;

	wiring.priorities = true;
	start(wiring, 1 + RTE_DIM(each));
	process = process_open(1 + RTE_DIM(each), PORT, 4);
	ordinary.endpoint = process->endpoint;
	OK(wharf_endpoint_open(process->loop, process->cq, &options, &urgent.endpoint));
	run_errands(process, &ordinary, &urgent);

	/* Their first packets are a queue, whatever they do next. */
	for (uint32_t i = 0; i < RTE_DIM(each); i++)
		join(i, 4);
	RUN_UNTIL(port()->queued_bytes > RTE_DIM(each) / 2 * FRAME_BYTES || streams.finished > 0);
	began_ns = now_ns();
	queue_ns = 8000 * port()->queued_bytes / wiring.mbps;
	run_errands(process, &ordinary, &urgent);
	cr_expect_gt(ordinary.done_ns - began_ns, queue_ns);
	cr_expect_lt(urgent.done_ns - began_ns, queue_ns / 2);
}

Test(congestion, very_bad_link_still_carries_a_packet_in_a_round_trip)
{
	struct wiring wiring = data_centre;

	wiring.loss = 0.2;
	start(wiring, 1);
	join(0, UINT64_MAX);
	fabric_run_for(trips_ns(1000));
	cr_expect_gt(goodput_over(5000), 0.7 * link_share(FRAME_BYTES, trips_ns(1)));
}

Test(congestion, sustained_incast_on_a_lossy_link_finishes_with_bounded_retransmission)
{
	const uint64_t writes = SANITIZED ? 48 : 128;
	struct wiring wiring = data_centre;
	struct tally tally;
	uint64_t began_ns;

	wiring.loss = 0.01;
	start(wiring, RTE_DIM(each));
	began_ns = now_ns();
	for (uint32_t i = 0; i < RTE_DIM(each); i++)
		join(i, writes);
	RUN_UNTIL(streams.finished == RTE_DIM(each));
	tally = tally_take();
	cr_expect_eq(streams.written_bytes, RTE_DIM(each) * writes * WRITE_BYTES);
	cr_expect_gt(link_share(streams.written_bytes, now_ns() - began_ns), 0.4);
	cr_expect(tally.retransmits > 0 && tally_retransmitted(&tally) < 0.1,
		  "%.1f%% was sent again", 100 * tally_retransmitted(&tally));
}
