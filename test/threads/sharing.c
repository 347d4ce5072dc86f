/* Many threads on one loop, and control calls beside them. */
#include "fixture.h"
#include "traffic.h"

SUITE(sharing);

static void
run_traffic(unsigned int senders, unsigned int receivers)
{
	traffic_start(senders, receivers);
	traffic_await(5000);
	traffic_stop();
}

Test(sharing, many_senders_keep_their_order)
{
	START();
	run_traffic(TRAFFIC_THREADS_MAX, 1);
}

Test(sharing, many_senders_and_receivers)
{
	START();
	run_traffic(4, 4);
}

Test(sharing, threads_compete_for_small_queues)
{
	START(.client = {.cq.depth = 7, .endpoint.send_depth = 5},
	      .server.endpoint.hold_messages = 3);
	run_traffic(4, 2);
}

Test(sharing, endpoints_peers_and_regions_come_and_go_under_traffic)
{
	START();
	traffic_start(3, 2);
	for (uint32_t round = 0; round < 40; round++) {
		struct wharf_endpoint_options options = {.id = 1 + round % 3};
		struct side *from = side_beside(client, options);
		struct side *to = side_beside(server, options);
		struct wharf_region *region;
		struct wharf_cq *cq;
		struct job *write;

		side_aim(from, to);
		EXCHANGE(from, to, 3000);
		OK(wharf_cq_open(client->loop, NULL, &cq));
		OK(wharf_region_register(server->device, blank(PULLED_BYTES), PULLED_BYTES,
					 READ_WRITE, NULL, &region));
		write = post_write(from, noise(PULLED_BYTES), PULLED_BYTES,
				   wharf_region_remote(region));
		OK(wharf_peer_remove(client->loop, from->peer));
		OK(wharf_region_deregister(region));
		OK(wharf_cq_close(cq));

		/* It raced with the deregistration, and either may have won. */
		if (job_wait(HERE, write).status != WHARF_STATUS_OK)
			ENDS(write, REMOTE_ACCESS);
		side_close_endpoint(from);
		side_close_endpoint(to);
		traffic_await(20);
	}
	traffic_stop();
}

Test(sharing, loops_come_and_go_under_traffic)
{
	START(.spare_loops = 1);
	traffic_start(2, 1);
	for (int round = 0; round < 10; round++) {
		struct side *from = side_open(client->device, (struct side_options){0});
		struct side *to =
			side_open(server->device, (struct side_options){.loop.listen = ":0"});

		side_aim(from, to);
		EXCHANGE(from, to, PULLED_BYTES);
		side_close(from);
		side_close(to);
		traffic_await(20);
	}
	traffic_stop();
}
