/* Hosts that have two addresses, and udp loops that have every address of theirs. */
#include <inttypes.h>

#include "scene.h"

#define SECOND_NUMBER 50
#define IDLE_US	      (50 * MILLISECOND_US)

HOSTS_SUITE(aliases);

struct call {
	wharf_peer_t peer;
	uint8_t priority;
};

static struct process *
start(void)
{
	hosts_route();
	host_run(SERVER_HOST,
		 "ip address add %s/24 dev eth0 && ip address add %s/64 dev eth0 nodad",
		 host_ip(SERVER_HOST, IPV4, SECOND_NUMBER),
		 host_ip(SERVER_HOST, IPV6, SECOND_NUMBER));
	return process_fork(SERVER_HOST);
}

static wharf_peer_t
second_handle(enum family family)
{
	return peer_at(client, host_ip(SERVER_HOST, family, SECOND_NUMBER), WHARF_DEFAULT_PORT);
}

static void
read_last_sender(void *argument)
{
	struct call *call = argument;
	struct wharf_address address;

	call->peer = echo_last_sender();
	OK(wharf_peer_query(server->loop, call->peer, &address, NULL));
	CHECK(address.reserved == 0, "the address is not one that a program could give");
}

/* Returns the server's handle for the client. */
static wharf_peer_t
check_echo_from(struct process *process, wharf_peer_t peer)
{
	struct job *receive = post_receive(client, blank(8), 8);
	struct call call = {0};

	SUCCEEDS(ASK(client, SEND, .peer = peer));
	CHECK(SUCCEEDS(receive).peer == peer, "the echo came from the other address");
	CALL(process, read_last_sender, &call);
	return call.peer;
}

static void
call_client(void *argument)
{
	const struct call *call = argument;
	struct side *from =
		side_beside(server, (struct wharf_endpoint_options){.priority = call->priority});

	SUCCEEDS(ASK(from, SEND, .peer = call->peer));
}

static void
check_server_calls(struct process *process, struct call call, wharf_peer_t known_as)
{
	struct wharf_address expected, from;

	CALL(process, call_client, &call);
	OK(wharf_peer_query(client->loop, SUCCEEDS(post_receive(client, blank(8), 8)).peer, &from,
			    NULL));
	OK(wharf_peer_query(client->loop, known_as, &expected, NULL));
	SAME(from.ip, expected.ip, sizeof(from.ip));
}

static void
check_none_failed(struct process *process)
{
	uint64_t failed =
		side_stats(client).channels_failed + server_stats(process).channels_failed;

	CHECK(failed == 0, "%" PRIu64 " channels failed", failed);
}

Test(aliases, client_may_call_both_at_once)
{
	struct process *process = start();

	EACH_FAMILY(family) {
		wharf_peer_t handles[2];
		struct job *jobs[2];

		SCENE(process, .family = family, .server.everywhere = true);
		handles[0] = client->peer;
		handles[1] = second_handle(family);
		for (int i = 0; i < 2; i++)
			jobs[i] = ASK(client, WRITE, .peer = handles[i], .buffer = noise(MIB),
				      .length = MIB, .remote = server_memory);
		for (int i = 0; i < 2; i++)
			SUCCEEDS(jobs[i]);
		for (int i = 0; i < 4; i++)
			check_echo_from(process, handles[i % 2]);
		check_none_failed(process);
	}
}

/* A client drops a greeting from an address that it has not sent to. */
Test(aliases, server_calls_back_from_the_one_that_was_called)
{
	struct process *process = start();

	EACH_FAMILY(family) {
		wharf_peer_t ours[2], theirs[2];

		SCENE(process, .family = family,
		      .server = {.everywhere = true, .loop.idle_timeout_us = IDLE_US});
		ours[0] = second_handle(family);
		ours[1] = client->peer;
		for (int i = 0; i < 2; i++) {
			OK(wharf_peer_watch(client->loop, ours[i]));
			theirs[i] = check_echo_from(process, ours[i]);
			check_server_calls(process, (struct call){theirs[i], 3}, ours[i]);
		}
		for (int i = 0; i < 2; i++)
			OK(wharf_peer_unwatch(client->loop, ours[i]));
		for (int i = 0; i < 2; i++) {
			EVENTUALLY(server_stats(process).channels == 0);
			check_server_calls(process, (struct call){theirs[i], 0}, ours[i]);
		}
		EVENTUALLY(server_stats(process).channels == 0);
		CHECK(check_echo_from(process, ours[1]) == theirs[1], "it became another peer");
		check_none_failed(process);
	}
}

Test(aliases, client_outlives_the_address_that_it_began_with)
{
	struct process *process = start();

	SCENE(process);
	check_echo(8);
	host_set(CLIENT_HOST, "ipv4/conf/eth0/promote_secondaries", 1);
	host_run(CLIENT_HOST, "ip address add %s/24 dev eth0 && ip address delete %s/24 dev eth0",
		 host_ip(CLIENT_HOST, IPV4, SECOND_NUMBER),
		 host_ip(CLIENT_HOST, IPV4, KERNEL_NUMBER(CLIENT_HOST)));
	check_traffic(PULLED_BYTES);
	check_none_failed(process);
}
