/* Every driver reaches every other, over each kind of path. */
#include <inttypes.h>

#include "scene.h"

HOSTS_SUITE(paths);

static void
check_every_pair(void)
{
	struct process *process = process_fork(SERVER_HOST);

	EACH_FAMILY(family)
		EACH_DRIVER(serving)
			EACH_DRIVER(calling) {
				SCENE(process, .family = family, .server.driver = serving,
				      .client.driver = calling);
				check_traffic(300 * KIB);
			}
}

Test(paths, every_pair_of_drivers_on_one_link)
{
	hosts_link();
	check_every_pair();
}

Test(paths, every_pair_of_drivers_through_a_router)
{
	hosts_route();
	check_every_pair();
}

static void
restore_offloads(enum host host)
{
	host_run(host, "ethtool -K eth0 tx on tx-udp-segmentation on >/dev/null");
}

Test(paths, udp_needs_no_privilege_and_no_more_than_stock_buffers)
{
	struct process *process;

	hosts_link();
	restore_offloads(SERVER_HOST);
	restore_offloads(CLIENT_HOST);
	process = process_fork(SERVER_HOST);
	process_call(process, become_nobody, NULL, 0);
	become_nobody(NULL);
	EACH_FAMILY(family) {
		struct wharf_loop_stats stats;

		SCENE(process, .family = family, .server.keys = STOCK_BUFFER,
		      .client.keys = family == IPV4 ? STOCK_BUFFER ",iface=eth0" : STOCK_BUFFER);
		check_traffic(ECHO_BYTES);
		check_memory(REGION_BYTES);

		/* Nothing on this path loses packets, unless a socket is overrun. */
		stats = side_stats(client);
		stats.retransmits += server_stats(process).retransmits;
		CHECK(stats.retransmits < stats.packets_sent / 50,
		      "%" PRIu64 " packets were sent again", stats.retransmits);
	}
}

/* Over veth its checksums are unfinished, and with GSO a run of its datagrams is one frame. */
Test(paths, kernel_sender_with_offloads_is_accepted_or_diagnosed_by_ethdev)
{
	struct process *process;

	hosts_link();
	restore_offloads(CLIENT_HOST);
	process = process_fork(SERVER_HOST);
	EACH_FAMILY(family) {
		uint8_t *source = noise(PULLED_BYTES);
		struct wharf_completion end;

		SCENE(process, .family = family, .server.driver = ETHDEV, .client.keys = "gso=0");
		check_traffic(PULLED_BYTES);

		SCENE(process, .family = family, .server.driver = ETHDEV);
		end = job_wait(HERE, post_write(client, source, PULLED_BYTES, server_memory));
		if (end.status == WHARF_STATUS_OK)
			RECEIVES(
				post_read(client, blank(PULLED_BYTES), PULLED_BYTES, server_memory),
				source, PULLED_BYTES);
		else
			CHECK(strstr(wharf_completion_describe(&end), "gso=") != NULL,
			      "it failed with: %s", wharf_completion_describe(&end));
	}
}

Test(paths, loss_is_repaired)
{
	struct process *process;

	hosts_route();
	router_filter("meta l4proto udp numgen random mod 100 < 5 drop");
	process = process_fork(SERVER_HOST);
	EACH_DRIVER(driver) {
		SCENE(process, .server.driver = driver, .client.driver = driver);
		check_traffic(300 * KIB);
		CHECK(side_stats(client).retransmits > 0 && server_stats(process).retransmits > 0,
		      "a side lost nothing");
	}
}

/*
 * Like a router over its threshold, it marks most of what says that it understands marks. Some
 * kernels ignore `ip6 ecn set`, which writes one byte, so that rule writes the version too.
 */
Test(paths, ecn_marks_reach_the_receiver_and_slow_the_sender)
{
	struct process *process;

	hosts_route();
	router_filter("iifname to-client ip ecn ect0 numgen inc mod 8 > 0 ip ecn set ce;"
		      "iifname to-client ip6 ecn ect0 numgen inc mod 8 > 0 @nh,0,16 set 0x6030");
	process = process_fork(SERVER_HOST);
	EACH_FAMILY(family)
		EACH_DRIVER(driver) {
			SCENE(process, .family = family, .server.driver = driver,
			      .client.driver = driver);
			check_memory(200 * KIB);
			CHECK(server_stats(process).congestion_marks > 0, "no mark was seen");
			CHECK(side_stats(client).congestion_marks == 0, "a mark was imagined");
			CHECK(side_stats(client).slowdowns > 0, "the sender did not slow down");
		}
}

/* Its buffer holds 20 packets. A sender that kept to the receiver's window would lose most. */
Test(paths, sender_slows_to_a_bottleneck)
{
	struct process *process;

	hosts_route();
	host_run(ROUTER_HOST, "tc qdisc add dev to-server root tbf rate 40mbit burst 4k limit 30k");
	process = process_fork(SERVER_HOST);
	EACH_DRIVER(driver) {
		struct wharf_loop_stats stats;

		SCENE(process, .server.driver = driver, .client.driver = driver);
		check_memory(2 * MIB);
		stats = side_stats(client);
		CHECK(stats.slowdowns > 0 && stats.retransmits < stats.packets_sent / 5,
		      "%" PRIu64 " slowdowns, and %" PRIu64 " of %" PRIu64 " packets sent again",
		      stats.slowdowns, stats.retransmits, stats.packets_sent);
	}
}
