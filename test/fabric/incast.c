/* Many hosts begin at the same instant to write to one. */
#include "fabric.h"

#define DEPTH 2

#define LEAST_GOODPUT	   0.90
#define MOST_RETRANSMITTED 0.01

bool
incast(void)
{
	uint32_t senders = option("senders", 256, 1, 4096);
	uint64_t size = option("size", 4 * MIB, 1, 1024 * MIB);
	uint64_t count = option("count", 1, 1, UINT32_MAX);
	struct stream *each = zeroed(senders * sizeof(*each));
	double fairness, goodput;
	struct tally tally;
	uint64_t began_ns;

	wiring_read(data_centre);
	fabric_open(1 + senders);
	streams_aim(process_open(0, PORT, DEPTH), size);
	began_ns = now_ns();
	for (uint32_t i = 0; i < senders; i++)
		stream_start(&each[i], process_open(1 + i, PORT, DEPTH), count, DEPTH);
	RUN_UNTIL(streams.finished > 0);
	fairness = fairness_take(senders);
	RUN_UNTIL(streams.finished == senders);
	goodput = link_share(streams.written_bytes, now_ns() - began_ns);
	tally = tally_take();

	printf("incast of %u: %.2f ms, goodput %.1f%% (headers leave %.1f%%), fairness %.3f",
	       senders, (double)(now_ns() - began_ns) / MILLISECOND, 100 * goodput,
	       100 * payload_share(), fairness);
	tally_print(&tally);
	queue_print();
	/* A lost acknowledgement can cost a packet too. */
	if (fabric.wiring.loss > 0)
		return verdict(tally_retransmitted(&tally) <
			       MOST_RETRANSMITTED + 2 * fabric.wiring.loss);
	return verdict(goodput >= LEAST_GOODPUT && fairness >= LEAST_FAIRNESS &&
		       tally_retransmitted(&tally) < MOST_RETRANSMITTED);
}
