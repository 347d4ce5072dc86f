/* Flows that join one after another, on a path that may be slow, long or lossy. */
#include "fabric.h"

/* Enough to fill the largest window of the largest packets. */
#define WRITE_BYTES (64 * KIB)
#define DEPTH	    1024

#define PHASE_TRIPS   100
#define PHASE_PACKETS 20000

/* What the headers, the loss and the receiver's window leave of the link. */
static double
best_share(uint64_t flows)
{
	const struct wiring *wiring = &fabric.wiring;
	double windows = link_share(flows * wiring->window * (wiring->mtu + SIM_ETHERNET_OVERHEAD),
				    wiring->rtt_us * MICROSECOND);

	return payload_share() * (1 - wiring->loss) * RTE_MIN(windows, 1.0);
}

static uint64_t
usual_phase_us(void)
{
	const struct wiring *wiring = &fabric.wiring;

	return RTE_MAX(PHASE_TRIPS * wiring->rtt_us,
		       wiring->mtu * 8 * PHASE_PACKETS / wiring->mbps);
}

bool
path(void)
{
	uint32_t flows = option("flows", 1, 1, 4096);
	double least = (double)option("least_percent", 80, 0, 100) / 100;
	struct stream *each = zeroed(flows * sizeof(*each));
	struct wiring usual = data_centre;
	double goodput, fairness;
	struct tally tally;
	uint64_t phase_ns;

	usual.host_mbps = data_centre.mbps;
	usual.buffer = 0;
	usual.ecn = 0;
	usual.window = SIM_QUEUE_DEFAULT;
	wiring_read(usual);
	phase_ns = option("phase_us", usual_phase_us(), 1, 1000 * SECOND_US) * MICROSECOND;
	fabric_open(1 + flows);
	streams_aim(process_open(0, PORT, 1), WRITE_BYTES);
	for (uint32_t i = 0; i < flows; i++) {
		stream_start(&each[i], process_open(1 + i, PORT, DEPTH), UINT64_MAX, DEPTH);
		fabric_run_for(phase_ns);
	}
	tally = tally_take();
	printf("path of %u: starting, goodput %.1f%% and %.2f%% retransmitted", flows,
	       100 * link_share(streams.written_bytes, flows * phase_ns),
	       100 * tally_retransmitted(&tally));

	streams.written_bytes = 0;
	fairness_take(flows);
	queue_forget();
	fabric_run_for(phase_ns);
	goodput = link_share(streams.written_bytes, phase_ns);
	fairness = fairness_take(flows);
	tally = tally_take();

	printf("; then %.1f%% (at best %.1f%%), fairness %.3f", 100 * goodput,
	       100 * best_share(flows), fairness);
	tally_print(&tally);
	queue_print();
	return verdict(goodput >= least * best_share(flows) && fairness >= LEAST_FAIRNESS);
}
