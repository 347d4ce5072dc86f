/*
 * A loop with a crowd of idle peers, beside one with none.
 *
 * The crowd is one loop, behind a translator that shows the server each of its channels as coming
 * from another host. So every peer is alive, and answers whatever the server asks of it.
 */
#include "fabric.h"

#define MESSAGE_BYTES  64
#define DEPTH	       256
#define BATCH	       64
#define ROUND_MESSAGES 20000

#define MOST_BYTES_EACH 2048
#define LEAST_RATE	0.9

enum {
	SERVER_HOST,
	ACTIVE_HOST,
	CROWD_HOST,
	HOST_COUNT,
};

struct pair {
	struct handler heard;
	struct handler sent;
	struct process *server;
	struct process *client;
	wharf_peer_t peer;
	uint64_t unposted;
	uint64_t unheard;
	bool answers;
	uint64_t best_cycles;
};

static struct pair crowded, alone;
static uint8_t inbox[MESSAGE_BYTES];
static const uint8_t message[MESSAGE_BYTES];

static void
heard(struct handler *handler, const struct wharf_completion *completion)
{
	struct pair *pair = container_of(handler, struct pair, heard);

	pair->unheard--;
	OK(wharf_receive(pair->server->endpoint, inbox, sizeof(inbox), handler));
	if (pair->answers)
		OK(wharf_send(pair->server->endpoint, completion->peer, message, sizeof(message),
			      &ignored));
}

static void
send_next(struct handler *handler, const struct wharf_completion *completion __rte_unused)
{
	struct pair *pair = container_of(handler, struct pair, sent);

	if (pair->unposted == 0)
		return;
	pair->unposted--;
	OK(wharf_send(pair->client->endpoint, pair->peer, message, sizeof(message), handler));
}

static void
pair_open(struct pair *pair, uint16_t port)
{
	*pair = (struct pair){
		.heard.completed = heard,
		.sent.completed = send_next,
		.server = process_open(SERVER_HOST, port, DEPTH),
		.client = process_open(ACTIVE_HOST, port, DEPTH),
		.best_cycles = UINT64_MAX,
	};
	pair->peer = process_meet(pair->client, pair->server->endpoint);
	for (int i = 0; i < DEPTH; i++)
		OK(wharf_receive(pair->server->endpoint, inbox, sizeof(inbox), &pair->heard));
}

static void
settle(void)
{
	fabric_run_for(MILLISECOND + 10 * fabric.wiring.rtt_us * MICROSECOND);
}

/* The best round is the one that the machine disturbed least. */
static void
stream_a_round(struct pair *pair)
{
	pair->unposted = ROUND_MESSAGES;
	pair->unheard = ROUND_MESSAGES;
	pair->server->cycles = 0;
	for (int i = 0; i < DEPTH; i++)
		send_next(&pair->sent, NULL);
	process_wake(pair->client);
	RUN_UNTIL(pair->unheard == 0);
	pair->best_cycles = RTE_MIN(pair->best_cycles, pair->server->cycles);
	settle();
}

/* Each side knows the other by the same alias, which is beyond the real hosts. */
static void
translate(struct sim_datagram *datagram)
{
	bool from_crowd = host_index(&datagram->from) == CROWD_HOST;

	if (host_index(&datagram->to) < HOST_COUNT)
		return;
	datagram->from = datagram->to;
	datagram->to = address_of(from_crowd ? SERVER_HOST : CROWD_HOST, PORT);
}

/* Each peer trades one message with the server. */
static void
gather(uint32_t peers)
{
	struct process *crowd = process_open(CROWD_HOST, PORT, 2 * BATCH);

	fabric.observe = translate;
	crowded.answers = true;
	for (uint32_t i = 0; i < peers; i++) {
		struct wharf_address alias = address_of(HOST_COUNT + i, PORT);
		wharf_peer_t peer;

		OK(wharf_peer_insert_address(crowd->loop, &alias, NULL, &peer));
		OK(wharf_receive(crowd->endpoint, inbox, sizeof(inbox), &ignored));
		OK(wharf_send(crowd->endpoint, peer, message, sizeof(message), &ignored));
		process_wake(crowd);
		if (++crowded.unheard == BATCH || i == peers - 1) {
			RUN_UNTIL(crowded.unheard == 0);
			settle();
		}
	}
	crowded.answers = false;
}

/* What closing the server gives back is its own heap, and nobody else's. */
static size_t
close_and_weigh(struct pair *pair)
{
	size_t before_bytes = heap_bytes();

	process_kill(pair->server);
	return before_bytes - heap_bytes();
}

static double
ns_each(const struct pair *pair)
{
	return (double)pair->best_cycles * SECOND / (double)rte_get_tsc_hz() / ROUND_MESSAGES;
}

bool
idle(void)
{
	uint32_t peers = option("peers", 100000, 100, 130000);
	uint64_t rounds = option("rounds", 50, 0, 1000);
	size_t bytes_each;
	double rate = 1;

	wiring_read(data_centre);
	fabric_open(HOST_COUNT);
	pair_open(&crowded, PORT);
	pair_open(&alone, PORT + 1);
	gather(peers);
	fabric_run_for(2 * SECOND);
	for (uint64_t round = 0; round < rounds; round++) {
		stream_a_round(&crowded);
		stream_a_round(&alone);
	}
	fabric_run_for(2 * SECOND);
	CHECK(process_stats(crowded.server).channels == peers + (rounds > 0),
	      "the crowd's channels are not all open");
	bytes_each = close_and_weigh(&crowded);
	bytes_each = (bytes_each - close_and_weigh(&alone)) / peers;

	printf("idle peers, %u: %zu bytes each", peers, bytes_each);
	if (rounds > 0) {
		rate = ns_each(&alone) / ns_each(&crowded);
		printf(", an active peer's message takes %.1f ns, and %.1f ns alone: rate %.3f",
		       ns_each(&crowded), ns_each(&alone), rate);
	}
	return verdict(bytes_each <= MOST_BYTES_EACH && rate >= LEAST_RATE);
}
