/* A small ping-pong of the highest priority, to a loop that is also taking bulk writes. */
#include <stdlib.h>

#include "fabric.h"

#define MESSAGE_BYTES  64
#define DEPTH	       128
#define BULK_DEPTH     64
#define UNLOADED_PINGS 20
#define SETTLING_TRIPS 200

#define MOST_SLOWDOWN 3

struct player {
	struct handler heard;
	struct process *process;
	struct wharf_endpoint *endpoint;
	wharf_peer_t peer;
	uint8_t inbox[MESSAGE_BYTES];
};

static struct player client, server;
static uint64_t *trips_ns, trips, trips_wanted, sent_ns;

static void
say(struct player *player)
{
	static const uint8_t message[MESSAGE_BYTES];

	OK(wharf_send(player->endpoint, player->peer, message, sizeof(message), &ignored));
}

static void
listen_on(struct player *player)
{
	OK(wharf_receive(player->endpoint, player->inbox, MESSAGE_BYTES, &player->heard));
}

static void
ping(void)
{
	sent_ns = now_ns();
	say(&client);
}

static void
pinged(struct handler *handler __rte_unused, const struct wharf_completion *completion __rte_unused)
{
	say(&server);
	listen_on(&server);
}

static void
ponged(struct handler *handler __rte_unused, const struct wharf_completion *completion __rte_unused)
{
	trips_ns[trips++] = now_ns() - sent_ns;
	if (trips < trips_wanted)
		ping();
	listen_on(&client);
}

static void
player_open(struct player *player, uint32_t host)
{
	const struct wharf_endpoint_options options = {.size = sizeof(options),
						       .priority = WHARF_PRIORITY_MAX};

	player->process = process_open(host, PORT, DEPTH);
	OK(wharf_endpoint_open(player->process->loop, player->process->cq, &options,
			       &player->endpoint));
	listen_on(player);
}

static int
compare(const void *a, const void *b)
{
	return (*(const uint64_t *)a > *(const uint64_t *)b) -
	       (*(const uint64_t *)a < *(const uint64_t *)b);
}

static void
play(uint64_t count)
{
	trips = 0;
	trips_wanted = count;
	ping();
	process_wake(client.process);
	RUN_UNTIL(trips == count);
	qsort(trips_ns, trips, sizeof(*trips_ns), compare);
}

static double
percentile_us(unsigned int percent)
{
	uint64_t index = trips * percent / 100;

	return (double)trips_ns[index] / MICROSECOND;
}

bool
priority(void)
{
	bool same = option("same", 1, 0, 1);
	uint32_t others = option("others", 0, !same, 4096);
	uint64_t size = option("size", 64 * KIB, 1, 1024 * MIB);
	uint64_t pings = option("pings", 1000, UNLOADED_PINGS, UINT32_MAX);
	struct stream *each = zeroed((1 + others) * sizeof(*each));
	double unloaded_us, slowdown;
	struct tally tally;
	uint64_t began_ns;

	wiring_read(data_centre);
	fabric_open(2 + others);
	trips_ns = zeroed(pings * sizeof(*trips_ns));
	server.heard.completed = pinged;
	client.heard.completed = ponged;
	player_open(&server, 0);
	player_open(&client, 1);
	server.peer = process_meet(server.process, client.endpoint);
	client.peer = process_meet(client.process, server.endpoint);
	play(UNLOADED_PINGS);
	unloaded_us = percentile_us(50);

	streams_aim(server.process, size);
	for (uint32_t i = !same; i <= others; i++)
		stream_start(&each[i], i == 0 ? client.process : process_open(1 + i, PORT, DEPTH),
			     UINT64_MAX, BULK_DEPTH);
	fabric_run_for(SETTLING_TRIPS * fabric.wiring.rtt_us * MICROSECOND);
	tally_take();
	queue_forget();
	streams.written_bytes = 0;
	began_ns = now_ns();
	play(pings);
	slowdown = percentile_us(99) / unloaded_us;
	tally = tally_take();

	printf("priority: unloaded %.1f us, median %.1f us, p99 %.1f us (%.2fx), bulk goodput %.1f%%",
	       unloaded_us, percentile_us(50), percentile_us(99), slowdown,
	       100 * link_share(streams.written_bytes, now_ns() - began_ns));
	tally_print(&tally);
	queue_print();
	return verdict(slowdown <= MOST_SLOWDOWN);
}
