/* Many clients of one server. Each is a loop with a socket of its own. */
#include "scene.h"

#define CROWDS	    3
#define CROWD_LOOPS 100
#define SHARE_BYTES (REGION_BYTES / (CROWDS * CROWD_LOOPS))

#define QUEUES 4

HOSTS_SUITE(crowds);

struct crowd {
	struct wharf_remote memory; /* A share for each of its loops. */
	uint64_t seed;
	const char *server_ip;
};

static struct side *members[CROWD_LOOPS];

/* All at once, each member writes its share, reads it back and has it echoed. */
static void
run_crowd(void *argument)
{
	const struct crowd *crowd = argument;
	uint8_t *source = zeroed(CROWD_LOOPS * SHARE_BYTES);
	struct job *reads[CROWD_LOOPS];
	struct job *echoes[CROWD_LOOPS];
	struct wharf_device *device;

	bytes_fill(source, CROWD_LOOPS * SHARE_BYTES, crowd->seed);
	OK(wharf_device_open("udp", NULL, &device));
	for (size_t i = 0; i < CROWD_LOOPS; i++) {
		members[i] =
			side_open(device, (struct side_options){
						  .loop.peer_timeout_us = PATIENCE_US,
						  .cq.depth = 8,
						  .endpoint = {.send_depth = 4, .receive_depth = 4},
					  });
		members[i]->peer = peer_at(members[i], crowd->server_ip, WHARF_DEFAULT_PORT);
	}
	for (size_t i = 0; i < CROWD_LOOPS; i++) {
		struct wharf_remote share = remote_plus(crowd->memory, i * SHARE_BYTES);

		echoes[i] = post_receive(members[i], blank(SHARE_BYTES), SHARE_BYTES);
		post_write(members[i], source + i * SHARE_BYTES, SHARE_BYTES, share);
		reads[i] = post_read(members[i], blank(SHARE_BYTES), SHARE_BYTES, share);
		post_send(members[i], source + i * SHARE_BYTES, SHARE_BYTES);
	}
	for (size_t i = 0; i < CROWD_LOOPS; i++) {
		RECEIVES(reads[i], source + i * SHARE_BYTES, SHARE_BYTES);
		RECEIVES(echoes[i], source + i * SHARE_BYTES, SHARE_BYTES);
	}
}

static void
close_crowd(void *unused __rte_unused)
{
	sides_close_all();
	OK(wharf_device_close(members[0]->device));
}

Test(crowds, hundreds_of_clients_are_served_at_once)
{
	const struct scene scene = {.server = {.keys = STOCK_BUFFER}};
	struct process *crowds[CROWDS];
	struct process *process;
	const char *ip;

	hosts_link();
	ip = party_ip(SERVER_HOST, IPV4, scene.server);
	process = process_fork(SERVER_HOST);
	for (size_t i = 0; i < CROWDS; i++)
		crowds[i] = process_fork(CLIENT_HOST);
	scene_open_server(process, scene);
	for (size_t i = 0; i < CROWDS; i++) {
		struct crowd crowd = {remote_plus(server_memory, i * CROWD_LOOPS * SHARE_BYTES), i,
				      ip};

		process_begin(crowds[i], run_crowd, &crowd, sizeof(crowd));
	}
	for (size_t i = 0; i < CROWDS; i++)
		process_await(crowds[i], NULL, 0);
	CHECK(server_stats(process).channels == CROWDS * CROWD_LOOPS, "a client has no channel");

	for (size_t i = 0; i < CROWDS; i++)
		process_call(crowds[i], close_crowd, NULL, 0);
	EVENTUALLY(server_stats(process).channels == 0);
}

/*
 * af_packet spreads frames over its queues by a hash of their ports, and cannot be told
 * otherwise. So three in four of these channels arrive at the wrong loop, and so may ARP.
 */
Test(crowds, clients_reach_each_loop_whichever_queue_they_hash_to)
{
	struct process *process;

	hosts_route();
	process = process_fork(SERVER_HOST);
	EACH_FAMILY(family) {
		struct scene scene = {.family = family,
				      .server = {.driver = ETHDEV, .loops = QUEUES}};

		scene_open_server(process, scene);
		for (int round = 0; round < 6; round++) {
			scene_open_client(scene);
			for (unsigned int loop = 0; loop < QUEUES; loop++) {
				client->peer =
					peer_at(client, party_ip(SERVER_HOST, family, scene.server),
						WHARF_DEFAULT_PORT + loop);
				check_echo(10 * KIB);
				check_memory(10 * KIB);
			}
		}
		scene_close_client();
	}
}
