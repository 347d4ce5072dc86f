/* Several queues, loops and threads. */
#include <pthread.h>
#include <sched.h>

#include "frames.h"

HOST_SUITE(queues);

Test(queues, frames_find_their_loop_from_any_queue)
{
	struct side *servers[3];

	HOSTS(.queues = 4);
	servers[0] = server;
	for (int i = 1; i < 3; i++)
		servers[i] = side_open(server->device, (struct side_options){.loop.listen = ":0"});
	/* The last queue has no loop. */
	for (uint16_t queue = 0; queue < 4; queue++) {
		client_host->skew = queue;
		for (int i = 0; i < 3; i++) {
			uint64_t before = host_stats(server_host, queue).taken;

			side_aim(client, servers[i]);
			EXCHANGE(client, servers[i], PULLED_BYTES);
			cr_assert_geq(host_stats(server_host, queue).taken - before,
				      PULLED_BYTES / RTE_ETHER_MTU);
			cr_assert_eq(side_stats(servers[i]).dropped_foreign, 0);
		}
	}
}

Test(queues, loop_needs_no_help_from_the_one_whose_queue_has_its_frames)
{
	struct side *second;

	HOSTS(.queues = 2);
	second = side_open(server->device, (struct side_options){.loop.listen = ":0"});
	side_aim(client, second);
	EXCHANGE(client, second, 8);
	side_freeze(server);
	EXCHANGE(client, second, PULLED_BYTES);
	cr_assert_eq(host_stats(server_host, 1).taken, 0);
}

Test(queues, loops_of_one_device_talk_without_the_program)
{
	struct side *second;

	HOSTS(.queues = 2);
	server_host->resting = true;
	second = side_open(server->device, (struct side_options){0});
	side_aim(second, server);
	EXCHANGE(second, server, PULLED_BYTES);
}

/* Which queue the answer to a ping comes out of. */
static uint16_t
queue_of(struct wharf_loop *loop, uint16_t fed)
{
	struct rte_mbuf *packet = frame_ping(SERVER_IP);

	cr_assert_eq(wharf_hosted_feed(server_host->queues[fed], &packet, 1), 0);
	OK(poll_only(loop));
	for (uint16_t id = 0; id < server_host->queue_count; id++) {
		if (wharf_hosted_drain(server_host->queues[id], &packet, 1) == 1) {
			rte_pktmbuf_free(packet);
			host_transmit(server_host);
			return id;
		}
	}
	return UINT16_MAX;
}

Test(queues, loop_is_drained_from_the_queue_that_it_was_opened_on)
{
	struct wharf_loop *loops[3];

	HOSTS(.queues = 3);
	side_close(server);
	host_transmit(server_host);
	OK(wharf_hosted_loop_open(server_host->queues[2], NULL, &loops[2]));
	cr_assert_eq(queue_of(loops[2], 0), 2);
	REFUSED(wharf_hosted_loop_open(server_host->queues[2], NULL, &loops[0]), EBUSY, "queue 2");
	for (uint16_t id = 0; id < 2; id++) {
		OK(wharf_loop_open(server_host->device, NULL, &loops[id]));
		cr_assert_eq(queue_of(loops[id], id), id);
	}
	REFUSED(wharf_loop_open(server_host->device, NULL, &loops[0]), EBUSY, "its 3 loops");

	OK(wharf_hosted_loop_close(loops[1]));
	OK(wharf_hosted_loop_open(server_host->queues[1], NULL, &loops[1]));
	cr_assert_eq(queue_of(loops[1], 1), 1);
}

static atomic_bool stopping;

static void *
keep_receiving(void *host)
{
	while (!stopping) {
		if (host_receive(host) == 0)
			sched_yield();
	}
	return NULL;
}

static void *
keep_transmitting(void *host)
{
	while (!stopping) {
		if (host_transmit(host) == 0)
			sched_yield();
	}
	return NULL;
}

Test(queues, other_threads_feed_and_drain_while_loops_come_and_go)
{
	pthread_t threads[2];

	HOSTS(.queues = 2);
	server_host->resting = true;
	cr_assert_eq(pthread_create(&threads[0], NULL, keep_receiving, server_host), 0);
	cr_assert_eq(pthread_create(&threads[1], NULL, keep_transmitting, server_host), 0);
	for (int round = 0; round < 5; round++) {
		struct side *second =
			side_open(server->device, (struct side_options){.loop.listen = ":0"});
		struct wharf_remote remote = side_share(second, blank(MIB), MIB, READ_WRITE);

		side_aim(client, second);
		EXCHANGE(client, second, PULLED_BYTES);
		/* Its frames are still coming as it closes. */
		post_write(client, noise(MIB), MIB, remote);
		sides_turn();
		side_close(second);
		side_aim(client, server);
		EXCHANGE(client, server, PULLED_BYTES);
	}
	stopping = true;
	for (int i = 0; i < 2; i++)
		cr_assert_eq(pthread_join(threads[i], NULL), 0);
}
