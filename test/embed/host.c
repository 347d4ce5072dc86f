#include "host.h"

#include <sched.h>
#include <stdio.h>

#include <rte_eal.h>

#include "base/sanitizer.h"

#define MBUFS	    4095
#define DESCRIPTORS 1024

struct host hosts[2];
struct host *const server_host = &hosts[SERVER_END];
struct host *const client_host = &hosts[CLIENT_END];
struct rte_mempool *host_pool;
uint64_t pretended_offloads;
const char *pretended_driver;

int poll_with_frames(struct wharf_loop *loop) __asm__("__wrap_wharf_loop_poll");
int true_info(uint16_t port, struct rte_eth_dev_info *info) __asm__("__real_rte_eth_dev_info_get");
int pretended_info(uint16_t port,
		   struct rte_eth_dev_info *info) __asm__("__wrap_rte_eth_dev_info_get");

int
pretended_info(uint16_t port, struct rte_eth_dev_info *info)
{
	int result = true_info(port, info);

	info->tx_offload_capa |= pretended_offloads;
	if (pretended_driver != NULL)
		info->driver_name = pretended_driver;
	return result;
}

static void
start_eal(void)
{
	char words[][24] = {"host",	   "--no-huge",	     "-m64",	    "--no-pci",
			    "--no-shconf", "--no-telemetry", "--lcores=0@", "--log-level=*:1"};
	char *arguments[RTE_DIM(words) + 1] = {0};
	cpu_set_t cpus;

	sprintf(strchr(words[6], '@'), "@%d", sched_getcpu());
	for (size_t i = 0; i < RTE_DIM(words); i++)
		arguments[i] = words[i];
	CHECK(sched_getaffinity(0, sizeof(cpus), &cpus) == 0, "no affinity");
	CHECK(rte_eal_init(RTE_DIM(words), arguments) >= 0, "EAL: %s", rte_strerror(rte_errno));
	/* EAL has pinned this thread, and tests run side by side. */
	CHECK(sched_setaffinity(0, sizeof(cpus), &cpus) == 0, "no affinity");
}

/* ThreadSanitizer cannot see into DPDK's drivers, so it is told as an mbuf goes through one. */
static struct rte_mempool_ops unseen_ops;

static int
put_seen(struct rte_mempool *pool, void *const *mbufs, unsigned int count)
{
	for (unsigned int i = 0; i < count; i++)
		wf_tsan_release(mbufs[i]);
	return unseen_ops.enqueue(pool, mbufs, count);
}

static int
get_seen(struct rte_mempool *pool, void **mbufs, unsigned int count)
{
	int error = unseen_ops.dequeue(pool, mbufs, count);

	for (unsigned int i = 0; i < count && error == 0; i++)
		wf_tsan_acquire(mbufs[i]);
	return error;
}

static void
show_to_sanitizer(const struct rte_mempool *pool)
{
	struct rte_mempool_ops *ops = rte_mempool_get_ops(pool->ops_index);

	unseen_ops = *ops;
	ops->enqueue = put_seen;
	ops->dequeue = get_seen;
}

struct rte_mempool *
host_make_pool(unsigned int count, uint16_t data_room)
{
	static unsigned int made;
	struct rte_mempool *pool;
	char name[16];

	snprintf(name, sizeof(name), "host%u", made++);
	pool = rte_pktmbuf_pool_create(name, count, 0, 0, data_room, SOCKET_ID_ANY);
	CHECK(pool != NULL, "no pool: %s", rte_strerror(rte_errno));
	return pool;
}

void
hosts_prepare(uint16_t queues, uint16_t data_room)
{
	start_eal();
	host_pool = host_make_pool(MBUFS, data_room != 0 ? data_room : RTE_MBUF_DEFAULT_BUF_SIZE);
	show_to_sanitizer(host_pool);
	OK(wharf_ring_pair_create(queues, network_ring_ports));
	for (int end = 0; end < 2; end++)
		hosts[end] = (struct host){.port = network_ring_ports[end], .queue_count = queues};
}

void
host_start_port(const struct host *host)
{
	int error = rte_eth_dev_configure(host->port, host->queue_count, host->queue_count,
					  &(struct rte_eth_conf){0});

	for (uint16_t i = 0; i < host->queue_count; i++) {
		error |= rte_eth_rx_queue_setup(host->port, i, DESCRIPTORS, 0, NULL, host_pool);
		error |= rte_eth_tx_queue_setup(host->port, i, DESCRIPTORS, 0, NULL);
	}
	CHECK(error == 0 && rte_eth_dev_start(host->port) == 0, "port %u did not start",
	      host->port);
}

struct wharf_hosted_options
host_options(const struct host *host)
{
	return (struct wharf_hosted_options){
		.size = sizeof(struct wharf_hosted_options), .pool = host_pool, .port = host->port};
}

void
host_open(enum end end, struct hosting hosting)
{
	static const char *const ips[2][2] = {{SERVER_IP "/24", CLIENT_IP "/24"},
					      {SERVER_IPV6 "/64", CLIENT_IPV6 "/64"}};
	struct wharf_hosted_options options = hosting.options[end];
	struct host *host = &hosts[end];
	char keys[128];

	options.size = sizeof(options);
	options.context = host;
	options.port = host->port;
	if (options.pool == NULL)
		options.pool = host_pool;
	snprintf(keys, sizeof(keys), "ip=%s,%s", ips[hosting.v6][end],
		 hosting.keys != NULL ? hosting.keys : "");
	OK(wharf_hosted_open(keys, &options, &host->device));
	for (uint16_t i = 0; i < host->queue_count; i++)
		OK(wharf_hosted_queue_get(host->device, i, &host->queues[i]));
	hosting.server.loop.listen = ":" RTE_STR(WHARF_DEFAULT_PORT);
	if (end == SERVER_END)
		server = side_open(host->device, hosting.server);
	else
		client = side_open(host->device, hosting.client);
}

void
hosts_start(struct hosting hosting)
{
	if (host_pool == NULL)
		hosts_prepare(RTE_MAX(hosting.queues, 1), hosting.data_room);
	for (enum end end = SERVER_END; end <= CLIENT_END; end++) {
		host_start_port(&hosts[end]);
		host_open(end, hosting);
	}
	side_aim(client, server);
}

static void
check_pool_is_full(struct rte_mempool *pool, void *unused)
{
	RTE_SET_USED(unused);
	CHECK(rte_mempool_full(pool), "%u mbufs of %s are lost", rte_mempool_in_use_count(pool),
	      pool->name);
}

void
hosts_stop(void)
{
	sides_close_all();
	for (int end = 0; end < 2; end++)
		OK(wharf_device_close(hosts[end].device));
	if (host_pool != NULL) {
		OK(wharf_ring_pair_destroy(network_ring_ports));
		rte_mempool_walk(check_pool_is_full, NULL);
	}
	bytes_free_all();
}

unsigned int
host_receive(struct host *host)
{
	struct rte_mbuf *packets[HOST_BURST];
	unsigned int moved = 0;

	for (uint16_t id = 0; id < host->queue_count; id++) {
		uint16_t count = rte_eth_rx_burst(host->port, id, packets, HOST_BURST);

		host->receive_calls++;
		moved += count;
		for (uint16_t i = 0; i < count; i++) {
			wf_tsan_acquire(packets[i]);
			if (host->disguise != NULL)
				packets[i] = host->disguise(packets[i]);
		}
		if (!host->deaf) {
			count = wharf_hosted_feed(host->queues[id], packets, count);
			count = wharf_hosted_feed(host->second, packets, count);
			host->handed_back += count;
		}
		rte_pktmbuf_free_bulk(packets, count);
	}
	return moved;
}

static unsigned int
transmit(struct host *host, struct wharf_hosted_queue *queue, uint16_t id)
{
	struct rte_mbuf *packets[HOST_BURST];
	uint16_t count = wharf_hosted_drain(queue, packets, HOST_BURST);
	uint16_t sent;

	/* What RTE_ETH_TX_OFFLOAD_MBUF_FAST_FREE needs. */
	for (uint16_t i = 0; i < count; i++)
		CHECK(packets[i]->nb_segs == 1 && rte_mbuf_refcnt_read(packets[i]) == 1 &&
			      RTE_MBUF_DIRECT(packets[i]) && packets[i]->pool == packets[0]->pool,
		      "a drained mbuf is not a plain one from the device's pool");
	for (uint16_t i = 0; i < count; i++)
		wf_tsan_release(packets[i]);
	sent = rte_eth_tx_burst(host->port, (id + host->skew) % host->queue_count, packets, count);
	host->transmit_calls++;
	rte_pktmbuf_free_bulk(packets + sent, count - sent);
	return count;
}

unsigned int
host_transmit(struct host *host)
{
	unsigned int moved = transmit(host, host->second, 0);

	for (uint16_t id = 0; id < host->queue_count; id++)
		moved += transmit(host, host->queues[id], id);
	return moved;
}

static unsigned int
for_each_host(unsigned int (*move)(struct host *host))
{
	unsigned int moved = 0;

	for (struct host *host = hosts; host < hosts + 2; host++) {
		if (host->queues[0] != NULL && !host->resting)
			moved += move(host);
	}
	return moved;
}

int
poll_with_frames(struct wharf_loop *loop)
{
	unsigned int moved = for_each_host(host_receive);
	int worked = OK(poll_only(loop));

	return moved + for_each_host(host_transmit) > 0 || worked;
}

struct wharf_hosted_stats
host_stats(const struct host *host, uint16_t queue)
{
	struct wharf_hosted_stats stats = {.size = sizeof(stats)};

	OK(wharf_hosted_read_stats(host->queues[queue], &stats));
	return stats;
}

uint64_t
timeout_of(const struct side *side)
{
	uint64_t timeout_us;

	OK(wharf_hosted_timeout(side->loop, &timeout_us));
	return timeout_us;
}
