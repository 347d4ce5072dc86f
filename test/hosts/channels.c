/* Channels that fall idle, and channels whose client is behind NAT. */
#include <inttypes.h>

#include "scene.h"

#define IDLE_US (50 * MILLISECOND_US)

HOSTS_SUITE(channels);

struct call {
	struct wharf_address address;
	uint64_t word;
};

static void
read_last_sender(void *address)
{
	OK(wharf_peer_query(server->loop, echo_last_sender(), address, NULL));
}

/* Where the server sees the client, once they have exchanged a message. */
static struct wharf_address
client_as_seen(struct process *process)
{
	struct wharf_address address = {0};

	check_echo(8);
	CALL(process, read_last_sender, &address);
	return address;
}

static void
call_client(void *argument)
{
	struct call *call = argument;

	OK(wharf_peer_insert_address(server->loop, &call->address, NULL, &server->peer));
	SUCCEEDS(post_send(server, &call->word, sizeof(call->word)));
}

static void
check_server_reaches(struct process *process, struct wharf_address address)
{
	struct call call = {address, now_us()};

	CALL(process, call_client, &call);
	RECEIVES(post_receive(client, blank(8), 8), &call.word, sizeof(call.word));
}

static void
await_no_channel(struct process *process)
{
	EVENTUALLY(side_stats(client).channels == 0);
	EVENTUALLY(server_stats(process).channels == 0);
	CHECK(side_stats(client).channels_failed + server_stats(process).channels_failed == 0,
	      "an idle channel failed");
}

/* With udp the server is the one that tires, and with ethdev the client. */
Test(channels, idle_one_is_freed_and_either_side_opens_another)
{
	struct process *process;

	hosts_route();
	process = process_fork(SERVER_HOST);
	EACH_DRIVER(driver) {
		struct wharf_address address;

		SCENE(process,
		      .server = {.driver = driver,
				 .loop.idle_timeout_us = driver == UDP ? IDLE_US : WHARF_FOREVER},
		      .client = {.driver = driver,
				 .loop.idle_timeout_us = driver == UDP ? WHARF_FOREVER : IDLE_US});
		check_traffic(PULLED_BYTES);
		await_no_channel(process);
		address = client_as_seen(process);
		await_no_channel(process);
		check_server_reaches(process, address);
		await_no_channel(process);
		CHECK(side_stats(client).channels_retired >= 3, "they were not counted");

		OK(wharf_peer_watch(client->loop, client->peer));
		check_traffic(KIB);
		sides_run_for(3 * IDLE_US);
		CHECK(server_stats(process).channels == 1, "a watched channel was freed");
		NO_EVENT(client);
	}
}

/* Nothing is awaited from it, so only the attempt to free the channel can show that it is dead. */
Test(channels, idle_one_ends_though_its_peer_was_killed)
{
	struct process *process;

	hosts_link();
	process = process_fork(SERVER_HOST);
	SCENE(process,
	      .client.loop = {.idle_timeout_us = 4 * IDLE_US, .peer_timeout_us = SHORT_TIMEOUT_US});
	check_memory(KIB);
	process_kill(process);
	EVENTUALLY(side_stats(client).channels == 0);
	NO_EVENT(client);
}

/* The pauses sweep across the moment at which both sides begin to free the channel. */
Test(channels, no_request_fails_for_meeting_the_end_of_one)
{
	const struct wharf_loop_options hasty = {.idle_timeout_us = 2 * MILLISECOND_US};
	struct process *process;

	hosts_route();
	router_filter("meta l4proto udp numgen random mod 100 < 5 drop");
	process = process_fork(SERVER_HOST);
	SCENE(process, .server.loop = hasty, .client.loop = hasty);
	for (uint64_t pause_us = 0; pause_us < 3 * hasty.idle_timeout_us; pause_us += 50) {
		check_echo(8);
		sides_run_for(pause_us);
	}
	EVENTUALLY(side_stats(client).channels_retired > 0);
}

/*
 * The router gives the client's packets its own address and this port. Each port has its own
 * zone of connection tracking, so earlier mappings are forgotten, as when a NAT restarts.
 */
static void
translate_to(unsigned int port)
{
	host_run(ROUTER_HOST,
		 "nft 'flush ruleset; table inet test {"
		 "chain zone { type filter hook prerouting priority raw; ct zone set %u; };"
		 "chain hide { type nat hook postrouting priority srcnat;"
		 "oifname to-server meta l4proto udp masquerade to :%u; }; }'",
		 port, port);
}

/* Nothing runs the client meanwhile, so the change comes in the middle of the job. */
static void
translate_during(struct job *job, unsigned int port)
{
	struct wharf_loop_stats before = side_stats(client);

	EVENTUALLY(side_stats(client).packets_received > before.packets_received + 2);
	translate_to(port);
	CHECK(!job->done, "the transfer was too short");
	SUCCEEDS(job);
}

static void
read_last_handle(void *peer)
{
	*(wharf_peer_t *)peer = echo_last_sender();
}

static void
check_behind_nat(struct process *process, enum driver_kind driver, enum family family,
		 unsigned int port)
{
	uint8_t *source = noise(REGION_BYTES);
	uint8_t *copy = blank(REGION_BYTES);
	struct wharf_loop_stats stats;
	struct wharf_address address;
	wharf_peer_t handles[2] = {0};

	translate_to(port);
	SCENE(process, .family = family, .server = {.driver = driver},
	      .client = {.driver = driver, .loop.flags = WHARF_LOOP_MANUAL});
	address = client_as_seen(process);
	CHECK(address.port == port, "the server saw port %u", address.port);
	CALL(process, read_last_handle, &handles[0]);
	check_server_reaches(process, address);

	translate_during(post_write(client, source, REGION_BYTES, server_memory), port + 1);
	translate_during(post_read(client, copy, REGION_BYTES, server_memory), port + 2);
	SAME(copy, source, REGION_BYTES);

	check_echo(PULLED_BYTES);
	CALL(process, read_last_handle, &handles[1]);
	CHECK(handles[0] == handles[1], "the client became another peer");
	stats = server_stats(process);
	CHECK(stats.channels_opened == 1 && stats.channels_moved == 2,
	      "%" PRIu64 " channels were opened, and there were %" PRIu64 " moves",
	      stats.channels_opened, stats.channels_moved);
}

Test(channels, client_behind_nat_is_followed_when_its_port_changes)
{
	struct process *process;

	hosts_route();
	process = process_fork(SERVER_HOST);
	check_behind_nat(process, UDP, IPV6, 40000);
	check_behind_nat(process, ETHDEV, IPV4, 41000);
}

Test(channels, narrow_hop_is_heard_of_after_a_move)
{
	struct process *process;

	hosts_route();
	process = process_fork(SERVER_HOST);
	translate_to(40000);
	SCENE(process);
	check_echo(8);
	translate_to(40001);
	check_echo(8);
	CHECK(server_stats(process).channels_moved == 1, "the client did not move");
	host_run(ROUTER_HOST, "ip route add %s/25 dev %s mtu 1300", host_ip(CLIENT_HOST, IPV4, 0),
		 router_port(CLIENT_HOST));
	check_traffic(PULLED_BYTES);
}
