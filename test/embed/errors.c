/* Each way of calling the hosted functions wrongly. */
#include <sys/wait.h>
#include <unistd.h>

#include "frames.h"

#define KEYS "ip=" SERVER_IP

HOST_SUITE(errors);

/* Opens with those keys, after one change to options that are right. */
#define OPEN_REFUSED(keys, change, code, words)                                                    \
	do {                                                                                       \
		struct wharf_hosted_options options = host_options(server_host);                   \
		struct wharf_device *device;                                                       \
                                                                                                   \
		(change);                                                                          \
		REFUSED(wharf_hosted_open(keys, &options, &device), code, words);                  \
	} while (0)

#define KEYS_REFUSED(keys, words) OPEN_REFUSED(keys, (void)0, EINVAL, words)

Test(errors, open_without_eal_leaves_the_program_free_to_start_it)
{
	KEYS_REFUSED(KEYS, "rte_eal_init");
	HOSTS();
}

Test(errors, keys)
{
	char *long_keys = memset(zeroed(5000), ',', 4999);

	hosts_prepare(1, 0);
	host_start_port(server_host);
	KEYS_REFUSED("", "ip=");
	KEYS_REFUSED("ip=198.18.0", "ip=");
	KEYS_REFUSED(KEYS ",colour=red", "colour");
	KEYS_REFUSED(KEYS ",colour=red", "its keys are gateway, vlan, refresh_ms, ip,");
	KEYS_REFUSED(KEYS ",colour=red",
		     "unless the port is hosted, port, vdev, queues, offloads, memory");
	KEYS_REFUSED(KEYS ",vlan=5000", "vlan");
	KEYS_REFUSED(KEYS ",port=0", "drop port=");
	KEYS_REFUSED(KEYS ",vdev=net_null0", "drop vdev=");
	KEYS_REFUSED(KEYS ",queues=1", "drop queues=");
	KEYS_REFUSED(KEYS ",offloads=0", "drop offloads=");
	KEYS_REFUSED(KEYS ",memory=64M", "drop memory=");
	KEYS_REFUSED(KEYS ",mtu=1501", "rte_eth_dev_set_mtu");
	KEYS_REFUSED("ip=" SERVER_IPV6 ",mtu=1279", "too small for IPv6");
	KEYS_REFUSED(memcpy(long_keys, KEYS, strlen(KEYS)), "too long");
	pretended_driver = "net_ice";
	KEYS_REFUSED("ip=127.0.0.1", "loopback");
}

Test(errors, options)
{
	struct rte_mempool *not_mbufs;
	struct rte_mempool *small;

	hosts_prepare(1, 0);
	host_start_port(server_host);
	not_mbufs = rte_mempool_create("bytes", 7, 4096, 0, 0, NULL, NULL, NULL, NULL, 0, 0);
	cr_assert_not_null(not_mbufs);
	small = host_make_pool(7, 1024);
	OPEN_REFUSED(KEYS, options.size = 0, EINVAL, "size");
	OPEN_REFUSED(KEYS, options.pool = NULL, EINVAL, "`pool`");
	OPEN_REFUSED(KEYS, options.pool = not_mbufs, EINVAL, "`pool`");
	OPEN_REFUSED(KEYS, options.pool = host_make_pool(7, 0), EINVAL, "data room of 0");
	OPEN_REFUSED(KEYS ",mtu=1500", options.pool = small, EINVAL, "give them 1642");
	OPEN_REFUSED("ip=" SERVER_IPV6, options.pool = small, EINVAL, "mtu=1280");
	OPEN_REFUSED(KEYS, options.flags = 2, EINVAL, "flags");
	OPEN_REFUSED(KEYS, options.depth = 31, EINVAL, "from 32 to 16383");
	OPEN_REFUSED(KEYS, options.depth = 16384, EINVAL, "from 32 to 16383");
	OPEN_REFUSED(KEYS, options.tx_offloads = RTE_ETH_TX_OFFLOAD_UDP_CKSUM, EINVAL,
		     "tx_offloads");
	OPEN_REFUSED(KEYS, options.port = 20, ENODEV, "no DPDK port 20");
	OPEN_REFUSED(KEYS, options.port = UINT16_MAX, ENODEV, "no DPDK port 65535");

	/* This one has no queue until it is configured. It makes its socket only then. */
	cr_assert_eq(rte_eal_hotplug_add("vdev", "net_memif0", "role=client"), 0);
	OPEN_REFUSED(KEYS, rte_eth_dev_get_port_by_name("net_memif0", &options.port), EINVAL,
		     "rte_eth_dev_configure");
}

Test(errors, depth_may_be_at_either_limit)
{
	HOSTS(.options = {{.depth = 32}, {.depth = 16383}});
	EXCHANGE(client, server, MIB);
}

Test(errors, arguments)
{
	struct wharf_hosted_stats stats = {.size = sizeof(stats)};
	struct wharf_hosted_options options;
	struct wharf_hosted_queue *queue;
	struct wharf_device *device;
	struct wharf_loop *loop;
	struct rte_mbuf *packet;
	uint64_t timeout_us;

	HOSTS(.queues = 2);
	options = host_options(server_host);
	REFUSED(wharf_hosted_open(NULL, &options, &device), EINVAL, "`keys`");
	REFUSED(wharf_hosted_open(KEYS, NULL, &device), EINVAL, "`options`");
	REFUSED(wharf_hosted_open(KEYS, &options, NULL), EINVAL, "`device`");
	REFUSED(wharf_hosted_queue_get(NULL, 0, &queue), EINVAL, "`device`");
	REFUSED(wharf_hosted_queue_get(server->device, 0, NULL), EINVAL, "`queue`");
	REFUSED(wharf_hosted_queue_get(server->device, 2, &queue), EINVAL, "queues 0 to 1");
	queue = server_host->queues[1];
	REFUSED(wharf_hosted_loop_open(NULL, NULL, &loop), EINVAL, "`queue`");
	REFUSED(wharf_hosted_loop_open(queue, NULL, NULL), EINVAL, "`loop`");
	REFUSED(wharf_hosted_loop_open(queue, &(struct wharf_loop_options){0}, &loop), EINVAL,
		"size");
	REFUSED(wharf_hosted_timeout(NULL, &timeout_us), EINVAL, "`loop`");
	REFUSED(wharf_hosted_timeout(server->loop, NULL), EINVAL, "`timeout_us`");
	REFUSED(wharf_hosted_update(NULL, true), EINVAL, "`device`");
	REFUSED(wharf_hosted_read_stats(NULL, &stats), EINVAL, "`queue`");
	REFUSED(wharf_hosted_read_stats(queue, NULL), EINVAL, "`stats`");
	REFUSED(wharf_hosted_read_stats(queue, &(struct wharf_hosted_stats){0}), EINVAL, "size");
	OK(wharf_hosted_loop_close(NULL));

	packet = frame_udp(SERVER_IP, WHARF_DEFAULT_PORT);
	cr_assert_eq(wharf_hosted_feed(NULL, &packet, 1), 1);
	cr_assert_eq(wharf_hosted_drain(NULL, &packet, 1), 0);
	cr_assert_eq(wharf_hosted_feed(queue, NULL, 0), 0);
	cr_assert_eq(wharf_hosted_drain(queue, NULL, 0), 0);
	rte_pktmbuf_free(packet);
}

Test(errors, device_that_is_not_hosted)
{
	struct wharf_hosted_queue *queue;
	struct wharf_device *device;
	struct wharf_loop *loop;
	uint64_t timeout_us;

	OK(wharf_device_open("sim," KEYS, NULL, &device));
	OK(wharf_loop_open(device, NULL, &loop));
	REFUSED(wharf_hosted_queue_get(device, 0, &queue), EINVAL, "wharf_hosted_open");
	REFUSED(wharf_hosted_update(device, true), EINVAL, "wharf_hosted_open");
	REFUSED(wharf_hosted_timeout(loop, &timeout_us), EINVAL, "wharf_hosted_open");
	REFUSED(wharf_hosted_loop_close(loop), EINVAL, "wharf_hosted_open");
	OK(wharf_device_close(device));
}

Test(errors, child_of_a_fork_moves_no_mbuf)
{
	struct rte_mbuf *packet;
	int status;
	pid_t child;

	HOSTS();
	OK(poll_only(server->loop));
	packet = frame_udp(SERVER_IP, WHARF_DEFAULT_PORT);
	child = fork();
	if (child == 0) {
		REFUSED(wharf_hosted_update(server->device, true), ECHILD, "fork");
		_exit(wharf_hosted_feed(server_host->queues[0], &packet, 1) != 1 ||
		      wharf_hosted_drain(server_host->queues[0], &packet, 1) != 0);
	}
	cr_assert(child > 0 && waitpid(child, &status, 0) == child);
	cr_assert_eq(status, 0);
	cr_assert(frame_is_taken(packet));
	cr_assert_gt(host_transmit(server_host), 0);
}
