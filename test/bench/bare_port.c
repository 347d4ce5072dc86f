/*
 * The baseline: what a DPDK port does with no protocol, and no Wharf code.
 *
 * Each end copies every frame once, between its own buffer and an mbuf, as any
 * library that takes the caller's memory must. Two processes run it on the two
 * ends of a port, as ping and echo or as sink and source. Ping and sink measure,
 * print one line of JSON and tell the other end to stop.
 */
#include <getopt.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <isa-l/crc.h>
#include <rte_cycles.h>
#include <rte_eal.h>
#include <rte_ethdev.h>
#include <rte_mbuf.h>

#define PORT		0
#define BURST		32
#define DESCRIPTORS	1024
#define MBUFS		4095
#define MBUF_CACHE	256
#define FRAME_MIN	64
#define STOP_BYTES	60 /* Shorter than any other frame, which is how it is known. */
#define TURNS_PER_CLOCK 256
#define PATIENCE_S	10
#define WARM_UP_S	0.05

static const char usage[] =
	"usage: bare_port EAL-OPTIONS -- ping|echo|sink|source [--frame BYTES]\n"
	"                 [--footprint BYTES] [--checksum] [--time SECONDS]\n";

struct end {
	struct rte_mempool *pool;
	uint8_t *buffer;
	size_t footprint_bytes; /* Frames walk this much of the buffer, round and round. */
	size_t offset;
	uint16_t frame_bytes;
	uint16_t copy_bytes; /* The frame less its checksum. */
	bool checksum;
	double seconds;
	bool stopped;
};

static uint64_t
after(double seconds)
{
	return rte_rdtsc() + (uint64_t)(seconds * (double)rte_get_tsc_hz());
}

static uint8_t *
next_place(struct end *end)
{
	if (end->offset + end->copy_bytes > end->footprint_bytes)
		end->offset = 0;
	end->offset += end->copy_bytes;
	return end->buffer + end->offset - end->copy_bytes;
}

static void
build(struct end *end, struct rte_mbuf **frames, unsigned int count)
{
	if (rte_pktmbuf_alloc_bulk(end->pool, frames, count) != 0)
		rte_exit(EXIT_FAILURE, "the port keeps more than %d mbufs\n", MBUFS);
	for (unsigned int i = 0; i < count; i++) {
		uint8_t *bytes = rte_pktmbuf_mtod(frames[i], uint8_t *);

		frames[i]->pkt_len = frames[i]->data_len = end->frame_bytes;
		memcpy(bytes, next_place(end), end->copy_bytes);
		if (end->checksum) {
			uint32_t crc = crc32_iscsi(bytes, end->copy_bytes, UINT32_MAX);

			memcpy(bytes + end->copy_bytes, &crc, sizeof(crc));
		}
	}
}

static void
consume(struct end *end, const struct rte_mbuf *frame)
{
	uint8_t *bytes = rte_pktmbuf_mtod(frame, uint8_t *);

	if (unlikely(frame->data_len != end->frame_bytes)) {
		if (frame->data_len != STOP_BYTES)
			rte_exit(EXIT_FAILURE, "give both ends the same --frame\n");
		end->stopped = true;
		return;
	}
	if (end->checksum) {
		uint32_t crc = crc32_iscsi(bytes, end->copy_bytes, UINT32_MAX);

		if (memcmp(bytes + end->copy_bytes, &crc, sizeof(crc)) != 0)
			rte_exit(EXIT_FAILURE, "a wrong checksum: give both ends --checksum\n");
	}
	memcpy(next_place(end), bytes, end->copy_bytes);
}

static __rte_always_inline unsigned int
receive(struct end *end, uint16_t most)
{
	struct rte_mbuf *frames[BURST];
	uint16_t count = rte_eth_rx_burst(PORT, 0, frames, most);

	if (count == 0)
		return 0;
	for (unsigned int i = 0; i < count; i++)
		consume(end, frames[i]);
	rte_pktmbuf_free_bulk(frames, count);
	return count;
}

/* Frames that do not fit are offered again, so that none is built twice. */
static void
transmit(struct end *end, uint16_t count)
{
	struct rte_mbuf *frames[BURST];
	uint16_t sent;

	build(end, frames, count);
	sent = rte_eth_tx_burst(PORT, 0, frames, count);
	while (sent < count && !end->stopped) {
		receive(end, 1);
		sent += rte_eth_tx_burst(PORT, 0, frames + sent, count - sent);
	}
	rte_pktmbuf_free_bulk(frames + sent, count - sent);
}

/* One turn of each role. They return the frames that came. */

static unsigned int
bounce(struct end *end)
{
	unsigned int count = receive(end, 1);

	if (count != 0)
		transmit(end, 1);
	return count;
}

static unsigned int
drain(struct end *end)
{
	return receive(end, BURST);
}

static unsigned int
pour(struct end *end)
{
	for (unsigned int i = 0; i < 16; i++)
		transmit(end, BURST);
	return receive(end, 1);
}

static __rte_always_inline double
frames_per_second(struct end *end, unsigned int (*turn)(struct end *), double seconds)
{
	uint64_t start = rte_rdtsc();
	uint64_t deadline = after(seconds);
	uint64_t frames = 0;
	uint64_t now;

	do {
		for (unsigned int i = 0; i < TURNS_PER_CLOCK; i++)
			frames += turn(end);
		now = rte_rdtsc();
	} while (now < deadline);
	return (double)frames * (double)rte_get_tsc_hz() / (double)(now - start);
}

static void
await_link(unsigned int status)
{
	uint64_t deadline = after(PATIENCE_S);
	struct rte_eth_link link;

	while (rte_eth_link_get_nowait(PORT, &link) != 0 || link.link_status != status) {
		if (rte_rdtsc() > deadline)
			rte_exit(EXIT_FAILURE, "the other end did not start, or did not stop\n");
		rte_delay_us_sleep(1000);
	}
}

static __rte_always_inline double
measure(struct end *end, unsigned int (*turn)(struct end *))
{
	uint64_t deadline = after(PATIENCE_S);
	struct end stop = {.pool = end->pool, .buffer = end->buffer, .frame_bytes = STOP_BYTES};
	double rate;

	while (frames_per_second(end, turn, WARM_UP_S) == 0)
		if (rte_rdtsc() > deadline)
			rte_exit(EXIT_FAILURE,
				 "nothing came: pair ping with echo, sink with source\n");
	rate = frames_per_second(end, turn, end->seconds);
	transmit(&stop, 1);
	/* The other end goes first: memif would unmap its rings while it polls them. */
	await_link(RTE_ETH_LINK_DOWN);
	return rate;
}

static void
play(struct end *end, const char *role)
{
	if (strcmp(role, "ping") == 0) {
		transmit(end, 1);
		printf("{\"lat_mean_us\":%.4f}\n", 1e6 / 2 / measure(end, bounce));
	} else if (strcmp(role, "sink") == 0) {
		double rate = measure(end, drain);

		printf("{\"ops_per_s\":%.0f,\"bytes_per_s\":%.0f}\n", rate,
		       rate * end->frame_bytes);
	} else if (strcmp(role, "echo") == 0) {
		while (!end->stopped)
			bounce(end);
	} else if (strcmp(role, "source") == 0) {
		while (!end->stopped)
			pour(end);
	} else {
		rte_exit(2, "%s", usage);
	}
}

/* Packed, as Wharf's are. Without hugepages, DPDK would give each mbuf a page. */
static struct rte_mempool *
make_pool(int socket)
{
	struct rte_mempool *pool = rte_mempool_create_empty(
		"bare", MBUFS, sizeof(struct rte_mbuf) + RTE_MBUF_DEFAULT_BUF_SIZE, MBUF_CACHE,
		sizeof(struct rte_pktmbuf_pool_private), socket, RTE_MEMPOOL_F_NO_IOVA_CONTIG);

	if (pool == NULL)
		return NULL;
	rte_pktmbuf_pool_init(pool, NULL);
	if (rte_mempool_populate_default(pool) < 0)
		return NULL;
	rte_mempool_obj_iter(pool, rte_pktmbuf_init, NULL);
	return pool;
}

static void
start_port(struct end *end)
{
	const struct rte_eth_conf conf = {0};
	int socket = (int)rte_socket_id();

	end->pool = make_pool(socket);
	if (end->pool == NULL || rte_eth_dev_configure(PORT, 1, 1, &conf) != 0 ||
	    rte_eth_rx_queue_setup(PORT, 0, DESCRIPTORS, socket, NULL, end->pool) != 0 ||
	    rte_eth_tx_queue_setup(PORT, 0, DESCRIPTORS, socket, NULL) != 0 ||
	    rte_eth_dev_start(PORT) != 0)
		rte_exit(EXIT_FAILURE, "port 0 did not start: give EAL a --vdev, and -m 64\n");
	await_link(RTE_ETH_LINK_UP);
}

/* Returns the role. */
static const char *
parse(int argc, char **argv, struct end *end)
{
	static const struct option options[] = {
		{"frame", required_argument, NULL, 'f'},
		{"footprint", required_argument, NULL, 'p'},
		{"checksum", no_argument, NULL, 'c'},
		{"time", required_argument, NULL, 't'},
		{0},
	};
	uint64_t frame_bytes = 128;
	int option;

	optind = 0; /* EAL has used getopt, in another mode. */
	while ((option = getopt_long(argc, argv, "", options, NULL)) != -1) {
		if (option == 'f')
			frame_bytes = rte_str_to_size(optarg);
		else if (option == 'p')
			end->footprint_bytes = rte_str_to_size(optarg);
		else if (option == 'c')
			end->checksum = true;
		else if (option == 't')
			end->seconds = strtod(optarg, NULL);
		else
			rte_exit(2, "%s", usage);
	}
	if (optind != argc - 1 || !(end->seconds > 0))
		rte_exit(2, "%s", usage);
	if (frame_bytes < FRAME_MIN || frame_bytes > RTE_MBUF_DEFAULT_DATAROOM)
		rte_exit(2, "--frame must be %d to %d\n", FRAME_MIN, RTE_MBUF_DEFAULT_DATAROOM);
	end->frame_bytes = frame_bytes;
	end->copy_bytes = frame_bytes - (end->checksum ? sizeof(uint32_t) : 0);
	end->footprint_bytes = RTE_ALIGN(RTE_MAX(end->footprint_bytes, frame_bytes), 4096);
	return argv[optind];
}

int
main(int argc, char **argv)
{
	struct end end = {.seconds = 1};
	int taken = rte_eal_init(argc, argv);
	const char *role;

	if (taken < 0)
		rte_exit(2, "%s", usage);
	role = parse(argc - taken, argv + taken, &end);
	end.buffer = aligned_alloc(4096, end.footprint_bytes);
	if (end.buffer == NULL)
		rte_exit(EXIT_FAILURE, "no memory: lower --footprint\n");
	/* Untouched pages would all be the one zero page, which is always in cache. */
	memset(end.buffer, 0x5a, end.footprint_bytes);

	start_port(&end);
	play(&end, role);
	/* The port is left open: closing memif races with its handling of a disconnect. */
	exit(EXIT_SUCCESS);
}
