/*
 * A forwarder that also serves Wharf. It starts EAL, sets up two ports and moves every frame
 * itself, as it would without Wharf. Three more calls in its loop let peers write to its memory.
 *
 *     client --- [ inner port   forwarder   outer port ] --- sink
 *
 * To keep it in one process, each wire is a pair of ring ports. While the client writes, frames
 * that are not Wharf's go in at the client's end, and the sink must get them all, in order.
 */
#include <stdio.h>
#include <string.h>

#include <rte_eal.h>
#include <rte_ethdev.h>

#include <wharf/dpdk.h>

#include "node.h"

#define BURST	    32
#define DESCRIPTORS 512
#define MBUFS	    4095
#define WRITES	    256
#define WRITE_BYTES 4096

/* One of this program's ports, with Wharf on it. */
struct host {
	uint16_t port;
	struct wharf_device *device;
	struct wharf_hosted_queue *queue;
	struct node node;
};

/* Its EtherType is the one for experiments. */
struct numbered_frame {
	struct rte_ether_hdr ether;
	uint16_t number;
};

static struct rte_mempool *pool;

static void
start_eal(void)
{
	char words[][24] = {"embed",	   "--no-huge",	     "--no-pci",
			    "--no-shconf", "--no-telemetry", "--log-level=*:error"};
	char *arguments[RTE_DIM(words) + 1] = {0};

	for (size_t i = 0; i < RTE_DIM(words); i++)
		arguments[i] = words[i];
	if (rte_eal_init(RTE_DIM(words), arguments) >= 0)
		pool = rte_pktmbuf_pool_create("frames", MBUFS, 256, 0, RTE_MBUF_DEFAULT_BUF_SIZE,
					       SOCKET_ID_ANY);
	if (pool == NULL)
		errx(1, "cannot start EAL and make a pool: %s", rte_strerror(rte_errno));
}

static void
start_port(uint16_t port)
{
	if (rte_eth_dev_configure(port, 1, 1, &(struct rte_eth_conf){0}) < 0 ||
	    rte_eth_rx_queue_setup(port, 0, DESCRIPTORS, SOCKET_ID_ANY, NULL, pool) < 0 ||
	    rte_eth_tx_queue_setup(port, 0, DESCRIPTORS, SOCKET_ID_ANY, NULL) < 0 ||
	    rte_eth_dev_start(port) < 0)
		errx(1, "cannot start port %u", port);
}

static struct host
host_open(uint16_t port, const char *keys, const char *listen)
{
	struct wharf_hosted_options options = {.size = sizeof(options), .pool = pool, .port = port};
	struct host host = {.port = port};

	must(wharf_hosted_open(keys, &options, &host.device));
	must(wharf_hosted_queue_get(host.device, 0, &host.queue));
	host.node = node_open(host.device, listen);
	return host;
}

/* Wharf sends again what is dropped here. */
static void
transmit(uint16_t port, struct rte_mbuf **packets, uint16_t count)
{
	uint16_t sent = rte_eth_tx_burst(port, 0, packets, count);

	rte_pktmbuf_free_bulk(packets + sent, count - sent);
}

static void
host_drain(const struct host *host)
{
	struct rte_mbuf *packets[BURST];

	transmit(host->port, packets, wharf_hosted_drain(host->queue, packets, BURST));
}

/* One round of the forwarding loop. Returns how many of `packets` are left, as not Wharf's. */
static uint16_t
host_poll(const struct host *host, struct rte_mbuf *packets[BURST])
{
	uint16_t count = rte_eth_rx_burst(host->port, 0, packets, BURST);

	count = wharf_hosted_feed(host->queue, packets, count);
	must(wharf_loop_poll(host->node.loop));
	host_drain(host);
	return count;
}

static void
forward(const struct host *forwarder, uint16_t outer, const struct host *client)
{
	struct rte_mbuf *packets[BURST];

	transmit(outer, packets, host_poll(forwarder, packets));
	rte_pktmbuf_free_bulk(packets, host_poll(client, packets));
}

static void
send_numbered(uint16_t port, uint16_t number)
{
	struct rte_mbuf *packet = rte_pktmbuf_alloc(pool);
	const struct numbered_frame frame = {{.ether_type = RTE_BE16(0x88b5)}, number};

	if (packet == NULL)
		errx(1, "the pool is empty");
	memcpy(rte_pktmbuf_append(packet, sizeof(frame)), &frame, sizeof(frame));
	transmit(port, &packet, 1);
}

/* Returns the next number to expect. The client's broadcast ARP is forwarded too. */
static uint16_t
check_numbered(uint16_t sink, uint16_t expected)
{
	struct rte_mbuf *packet;

	while (rte_eth_rx_burst(sink, 0, &packet, 1) == 1) {
		const struct numbered_frame *frame = rte_pktmbuf_mtod(packet, const void *);

		if (frame->ether.ether_type != RTE_BE16(RTE_ETHER_TYPE_ARP) &&
		    (packet->pkt_len != sizeof(*frame) || frame->number != expected++))
			errx(1, "the sink got a frame of Wharf's, or one out of order");
		rte_pktmbuf_free(packet);
	}
	return expected;
}

int
main(void)
{
	static char source[WRITES][WRITE_BYTES];
	static char memory[WRITES][WRITE_BYTES];
	struct wharf_completion done;
	struct wharf_region *region;
	struct wharf_remote remote;
	uint16_t inner[2], outer[2];
	struct host forwarder, client;
	uint16_t forwarded = 0;

	start_eal();
	must(wharf_ring_pair_create(1, inner));
	must(wharf_ring_pair_create(1, outer));
	for (int end = 0; end < 2; end++) {
		start_port(inner[end]);
		start_port(outer[end]);
	}
	forwarder = host_open(inner[0], "ip=198.18.0.1/24", SERVER);
	client = host_open(inner[1], "ip=198.18.0.2/24", NULL);
	must(wharf_region_register(forwarder.device, memory, sizeof(memory), WHARF_ACCESS_WRITE,
				   NULL, &region));

	remote = wharf_region_remote(region);
	for (uint16_t i = 0; i < WRITES; i++, remote.offset += WRITE_BYTES) {
		memset(source[i], 1 + i % UINT8_MAX, WRITE_BYTES);
		must(wharf_write(client.node.endpoint, client.node.server, source[i], WRITE_BYTES,
				 remote, NULL));
		send_numbered(client.port, i);
		do
			forward(&forwarder, outer[0], &client);
		while (wharf_cq_poll(client.node.cq, &done, 1) == 0);
		if (done.status != WHARF_STATUS_OK)
			errx(1, "%s", wharf_completion_describe(&done));
		forwarded = check_numbered(outer[1], forwarded);
	}

	/* A loop has last words for its peers, and only this program can move them. */
	while (wharf_hosted_loop_close(forwarder.node.loop) == -EAGAIN)
		forward(&forwarder, outer[0], &client);
	host_drain(&forwarder);
	must(wharf_device_close(forwarder.device));
	must(wharf_device_close(client.device));

	printf("Forwarded %u frames, and took %d writes into memory\n", forwarded, WRITES);
	return forwarded != WRITES || memcmp(memory, source, sizeof(memory)) != 0;
}
