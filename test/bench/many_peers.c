/*
 * What a tagged 64-byte ping-pong costs when the server's loop has many peers.
 *
 * Each peer is a loop of its own, and so has its own channel. The client measures with one peer
 * active and the others idle, and then with each active in turn, and prints a line of JSON for
 * each. Its peers are spread over processes, since one could not have the descriptors for them all.
 */
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "must.h"

#define MESSAGE_BYTES 64
#define TAG	      1
#define DEPTH	      16
#define PEERS_MOST    100000
#define SHARD_PEERS   1000
/* Longer than an acknowledgement is delayed. A peer that left sooner would draw probes. */
#define LINGER_NS 15000
/* So many ping-pongs, at least, for each order that a shard is given. */
#define LAP_LEAST 100

struct end {
	struct wharf_loop *loop;
	struct wharf_cq *cq;
	struct wharf_endpoint *endpoint;
	wharf_peer_t server;
};

struct tally {
	uint64_t trips;
	uint64_t ns;
};

enum order {
	ONE_ACTIVE,
	ALL_IN_TURN
};

static const char usage[] = "usage: many_peers serve DEVICE HOST:PORT\n"
			    "       many_peers call DEVICE HOST:PORT PEERS ROUNDS SECONDS";

static char out[MESSAGE_BYTES];
static char in[MESSAGE_BYTES];

static void
expect(const struct end *end)
{
	must(wharf_receive_tagged(end->endpoint, WHARF_PEER_ANY, in, sizeof(in), TAG, 0, NULL));
}

static struct end
open_end(struct wharf_device *device, const char *listen, uint32_t depth)
{
	const struct wharf_loop_options loop = {.size = sizeof(loop),
						.listen = listen,
						.flags = WHARF_LOOP_MANUAL,
						.peer_timeout_us = WHARF_FOREVER,
						.idle_timeout_us = WHARF_FOREVER,
						.max_host_channels = PEERS_MOST};
	const struct wharf_cq_options cq = {.size = sizeof(cq), .depth = 2 * depth};
	const struct wharf_endpoint_options endpoint = {
		.size = sizeof(endpoint), .send_depth = depth, .receive_depth = depth};
	struct end end = {0};

	must(wharf_loop_open(device, &loop, &end.loop));
	must(wharf_cq_open(end.loop, &cq, &end.cq));
	must(wharf_endpoint_open(end.loop, end.cq, &endpoint, &end.endpoint));
	expect(&end);
	return end;
}

/* Returns the sender of a message that has come, or WHARF_PEER_ANY. */
static wharf_peer_t
poll_end(const struct end *end)
{
	struct wharf_completion done[DEPTH];
	int count = must(wharf_cq_poll(end->cq, done, DEPTH));
	wharf_peer_t sender = WHARF_PEER_ANY;

	for (int i = 0; i < count; i++) {
		if (done[i].status != WHARF_STATUS_OK)
			errx(EXIT_FAILURE, "%s", wharf_completion_describe(&done[i]));
		if (done[i].op == WHARF_OP_RECEIVE)
			sender = done[i].peer;
	}
	return sender;
}

static void
leave(int signal_number)
{
	(void)signal_number;
	_exit(EXIT_SUCCESS);
}

static _Noreturn void
serve(const char *spec, const char *address)
{
	struct wharf_device *device;
	struct end end;

	must(wharf_device_open(spec, NULL, &device));
	/* A peer that is descheduled leaves its answer unacknowledged until its next turn. */
	end = open_end(device, address, 16384);
	signal(SIGTERM, leave);
	puts("ready");
	fflush(stdout);
	for (;;) {
		wharf_peer_t sender = poll_end(&end);

		if (sender == WHARF_PEER_ANY)
			continue;
		must(wharf_send_tagged(end.endpoint, sender, out, sizeof(out), TAG, NULL));
		expect(&end);
	}
}

/* Times `trips` ping-pongs, and then stays to acknowledge the last. */
static void
take_turn(const struct end *end, unsigned int trips, struct tally *tally)
{
	const uint64_t start = wharf_loop_now(end->loop);
	uint64_t now;

	for (unsigned int i = 0; i < trips; i++) {
		must(wharf_send_tagged(end->endpoint, end->server, out, sizeof(out), TAG, NULL));
		expect(end);
		while (poll_end(end) == WHARF_PEER_ANY)
			continue;
	}
	now = wharf_loop_now(end->loop);
	tally->trips += trips;
	tally->ns += now - start;
	while (wharf_loop_now(end->loop) < now + LINGER_NS)
		poll_end(end);
	poll_end(end);
}

static _Noreturn void
run_shard(int orders, const char *spec, const char *address, unsigned int count)
{
	static struct end ends[SHARD_PEERS];
	struct wharf_device *device;
	enum order order;

	prctl(PR_SET_PDEATHSIG, SIGKILL);
	must(wharf_device_open(spec, NULL, &device));
	for (unsigned int i = 0; i < count; i++) {
		ends[i] = open_end(device, NULL, DEPTH);
		must(wharf_peer_insert(ends[i].loop, address, NULL, &ends[i].server));
	}
	while (read(orders, &order, sizeof(order)) == sizeof(order)) {
		struct tally tally = {0};

		if (order == ONE_ACTIVE)
			take_turn(&ends[0], 10 * LAP_LEAST, &tally);
		else
			while (tally.trips < LAP_LEAST)
				for (unsigned int i = 0; i < count; i++)
					take_turn(&ends[i], 1, &tally);
		if (write(orders, &tally, sizeof(tally)) != sizeof(tally))
			break;
	}
	_exit(EXIT_SUCCESS);
}

/* The shards take turns too, in whole laps. */
static double
half_trip_us(const int *shards, unsigned int count, enum order order, double seconds)
{
	struct tally sum = {0};

	do {
		for (unsigned int i = 0; i < count; i++) {
			struct tally tally;

			if (send(shards[i], &order, sizeof(order), MSG_NOSIGNAL) != sizeof(order) ||
			    read(shards[i], &tally, sizeof(tally)) != sizeof(tally))
				errx(EXIT_FAILURE,
				     "a process of peers has ended: see what it printed");
			sum.trips += tally.trips;
			sum.ns += tally.ns;
		}
	} while ((double)(sum.ns + (order == ALL_IN_TURN ? sum.trips * LINGER_NS : 0)) <
		 seconds * 1e9);
	return (double)sum.ns / (double)sum.trips / 2e3;
}

static void
call(const char *spec, const char *address, unsigned int peers, long rounds, double seconds)
{
	const unsigned int count = howmany(peers, SHARD_PEERS);
	int shards[howmany(PEERS_MOST, SHARD_PEERS)];

	for (unsigned int i = 0; i < count; i++) {
		int pair[2];
		pid_t child = socketpair(AF_UNIX, SOCK_SEQPACKET, 0, pair) == 0 ? fork() : -1;

		if (child < 0)
			err(EXIT_FAILURE, "a process of peers did not start");
		if (child == 0)
			run_shard(pair[1], spec, address,
				  MIN(SHARD_PEERS, peers - i * SHARD_PEERS));
		close(pair[1]);
		shards[i] = pair[0];
	}
	half_trip_us(shards, count, ALL_IN_TURN, seconds); /* Opens the channels. */
	for (long round = 0; round < rounds; round++) {
		printf("{\"by\":\"all in turn\",\"size\":%u,\"lat_mean_us\":%.4f}\n", peers,
		       half_trip_us(shards, count, ALL_IN_TURN, seconds));
		half_trip_us(shards, 1, ONE_ACTIVE, seconds / 2);
		printf("{\"by\":\"one active\",\"size\":%u,\"lat_mean_us\":%.4f}\n", peers,
		       half_trip_us(shards, 1, ONE_ACTIVE, seconds));
	}
	for (unsigned int i = 0; i < count; i++)
		shutdown(shards[i], SHUT_RDWR);
	while (wait(NULL) > 0)
		continue;
}

int
main(int argc, char **argv)
{
	const long peers = argc == 7 ? strtol(argv[4], NULL, 10) : 0;
	struct rlimit files;

	if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
		files.rlim_cur = files.rlim_max;
		setrlimit(RLIMIT_NOFILE, &files);
	}
	if (argc == 4 && strcmp(argv[1], "serve") == 0)
		serve(argv[2], argv[3]);
	if (peers < 1 || peers > PEERS_MOST || strcmp(argv[1], "call") != 0)
		errx(2, "%s", usage);
	call(argv[2], argv[3], peers, strtol(argv[5], NULL, 10), strtod(argv[6], NULL));
	return EXIT_SUCCESS;
}
