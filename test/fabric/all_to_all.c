/* Every process sends to every other at once, through kernel sockets of the stock size. */
#include "fabric.h"
#include "transport/wire.h"

/* About what a kernel takes for a datagram. */
#define SOCKET_COST_NS 1500

#define MOST_RETRANSMITTED 0.02

static struct {
	uint32_t per_host;
	uint32_t ranks;
	uint64_t size;
	uint64_t count;
	bool rotated;
	struct process **processes;
	wharf_peer_t *peers; /* Each rank's handle for each. */
	uint8_t *bytes;
	uint64_t unfinished;
	uint8_t *greeted; /* For each pair, a bit for each kind of handshake packet. */
	uint64_t greetings;
	uint64_t repeated_greetings;
} job;

static size_t
rank_of(const struct wharf_address *address)
{
	return host_index(address) * job.per_host + address->port - PORT;
}

static void
count_greeting(struct sim_datagram *datagram)
{
	unsigned int kind = datagram->bytes[0] - PACKET_HELLO;
	uint8_t *seen;

	if (kind > PACKET_ACCEPT - PACKET_HELLO)
		return;
	seen = &job.greeted[rank_of(&datagram->from) * job.ranks + rank_of(&datagram->to)];
	job.greetings++;
	job.repeated_greetings += *seen >> kind & 1;
	*seen |= 1 << kind;
}

static void
finished(struct handler *handler __rte_unused, const struct wharf_completion *completion)
{
	CHECK(completion->length == job.size, "a message has %" PRIu64 " bytes",
	      completion->length);
	job.unfinished--;
}

static void
post_all(uint32_t rank)
{
	static struct handler handler = {.completed = finished};
	struct process *process = job.processes[rank];

	for (uint64_t i = 0; i < job.count * (job.ranks - 1); i++)
		OK(wharf_receive(process->endpoint, job.bytes, job.size, &handler));
	for (uint32_t step = 0; step < job.ranks; step++) {
		uint32_t to = job.rotated ? (rank + step) % job.ranks : step;

		for (uint64_t i = 0; i < job.count && to != rank; i++)
			OK(wharf_send(process->endpoint, job.peers[(size_t)rank * job.ranks + to],
				      job.bytes + job.size, job.size, &handler));
	}
	process_wake(process);
}

static double
kib_each(size_t before_bytes)
{
	return (double)(heap_bytes() - before_bytes) / job.ranks / KIB;
}

static bool
exchange(const char *name, size_t before_bytes)
{
	uint64_t began_ns = now_ns();
	struct tally tally;

	job.unfinished = 2 * job.count * job.ranks * (job.ranks - 1);
	job.greetings = 0;
	job.repeated_greetings = 0;
	for (uint32_t rank = 0; rank < job.ranks; rank++)
		post_all(rank);
	RUN_UNTIL(job.unfinished == 0);
	tally = tally_take();
	printf("%s %.2f ms", name, (double)(now_ns() - began_ns) / MILLISECOND);
	tally_print(&tally);
	if (job.greetings > 0)
		printf(", %.2f%% of %" PRIu64 " handshake packets repeated",
		       100 * (double)job.repeated_greetings / (double)job.greetings, job.greetings);
	printf(", %.0f KiB a process; ", kib_each(before_bytes));
	fflush(stdout);
	return tally_retransmitted(&tally) < MOST_RETRANSMITTED;
}

static void
open_ranks(void)
{
	for (uint32_t rank = 0; rank < job.ranks; rank++)
		job.processes[rank] = process_open(rank / job.per_host, PORT + rank % job.per_host,
						   job.count * job.ranks);
	for (size_t pair = 0; pair < (size_t)job.ranks * job.ranks; pair++)
		job.peers[pair] = process_meet(job.processes[pair / job.ranks],
					       job.processes[pair % job.ranks]->endpoint);
}

bool
all_to_all(void)
{
	uint32_t hosts = option("hosts", 8, 2, 1024);
	struct wiring usual = data_centre;
	size_t before_bytes;
	bool passed;

	job.per_host = option("processes", 8, 1, 256);
	job.size = option("size", KIB, 1, 1024 * MIB);
	job.count = option("count", 1, 1, 256);
	job.rotated = option("rotated", 1, 0, 1);
	usual.socket = SIM_STOCK_SOCKET_BYTES;
	usual.send_ns = SOCKET_COST_NS;
	usual.receive_ns = SOCKET_COST_NS;
	wiring_read(usual);
	fabric_open(hosts);
	fabric.observe = count_greeting;
	job.ranks = hosts * job.per_host;
	job.processes = zeroed(job.ranks * sizeof(struct process *));
	job.peers = zeroed(sizeof(*job.peers) * job.ranks * job.ranks);
	job.greeted = zeroed((size_t)job.ranks * job.ranks);
	job.bytes = zeroed(2 * job.size);

	before_bytes = heap_bytes();
	open_ranks();
	printf("all-to-all of %ux%u: ", hosts, job.per_host);
	passed = exchange("cold", before_bytes);
	passed &= exchange("warm", before_bytes);
	fabric_run_for(2 * SECOND);
	printf("idle %.0f KiB a process", kib_each(before_bytes));
	return verdict(passed);
}
