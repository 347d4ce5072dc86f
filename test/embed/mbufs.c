/* The program's mbufs, in whatever shape and however few. */
#include <wharf/raw.h>

#include "frames.h"

HOST_SUITE(mbufs);

#define KEPT_MAX 1024

/* Mbufs that the program has a reference to, and what was in each when it was fed. */
static struct {
	struct rte_mbuf *packet;
	uint8_t *copy;
} kept[KEPT_MAX];
static unsigned int kept_count;

static void
keep(struct rte_mbuf *packet)
{
	CHECK(kept_count < KEPT_MAX, "too many frames");
	kept[kept_count].packet = packet;
	kept[kept_count++].copy = memcpy(zeroed(packet->data_len), rte_pktmbuf_mtod(packet, void *),
					 packet->data_len);
}

static struct rte_mbuf *
chained(struct rte_mbuf *packet)
{
	static unsigned int count;

	/* In the headers and after them, by turns. */
	return frame_chained(packet, count++ * 37 % 200);
}

static struct rte_mbuf *
referenced(struct rte_mbuf *packet)
{
	rte_mbuf_refcnt_update(packet, 1);
	keep(packet);
	return packet;
}

static struct rte_mbuf *
cloned(struct rte_mbuf *packet)
{
	keep(packet);
	return rte_pktmbuf_clone(packet, host_pool);
}

static struct rte_mbuf *
misaligned(struct rte_mbuf *packet)
{
	char *start = rte_pktmbuf_mtod(packet, char *);

	memmove(start - 1, start, packet->data_len);
	packet->data_off--;
	return packet;
}

static void
free_buffer(void *buffer, void *unused)
{
	RTE_SET_USED(unused);
	free(buffer);
}

static struct rte_mbuf *
external(struct rte_mbuf *packet)
{
	uint16_t size = RTE_MBUF_DEFAULT_BUF_SIZE;
	uint16_t length = packet->data_len;
	void *buffer = memcpy(malloc(size), rte_pktmbuf_mtod(packet, void *), length);
	struct rte_mbuf_ext_shared_info *shared =
		rte_pktmbuf_ext_shinfo_init_helper(buffer, &size, free_buffer, NULL);

	rte_pktmbuf_attach_extbuf(packet, buffer, RTE_BAD_IOVA, size, shared);
	packet->data_len = length;
	return packet;
}

static struct rte_mbuf *
external_and_cloned(struct rte_mbuf *packet)
{
	return cloned(external(packet));
}

static void
check_disguise(struct rte_mbuf *(*disguise)(struct rte_mbuf *), bool copied)
{
	struct wharf_hosted_stats before = host_stats(server_host, 0);
	struct wharf_hosted_stats after;
	unsigned int handed_back = server_host->handed_back;
	uint64_t expected;
	uint64_t copies;

	server_host->disguise = disguise;
	EXCHANGE(client, server, 8);
	EXCHANGE(client, server, PULLED_BYTES);
	server_host->disguise = NULL;
	after = host_stats(server_host, 0);
	copies = after.copied - before.copied;
	expected = copied ? after.taken - before.taken : 0;
	/* What is handed back is the client's announcements, and those may be copied as well. */
	cr_assert_geq(copies, expected);
	cr_assert_leq(copies, expected + server_host->handed_back - handed_back);
	cr_assert_eq(side_stats(server).dropped_foreign + side_stats(server).dropped_corrupt, 0);
	while (kept_count > 0) {
		struct rte_mbuf *packet = kept[--kept_count].packet;

		cr_assert_eq(rte_mbuf_refcnt_read(packet), 1);
		SAME(rte_pktmbuf_mtod(packet, void *), kept[kept_count].copy, packet->data_len);
		rte_pktmbuf_free(packet);
	}
}

static void
check_disguises(void)
{
	check_disguise(NULL, false);
	check_disguise(external, false);
	check_disguise(chained, true);
	check_disguise(referenced, true);
	check_disguise(cloned, true);
	check_disguise(misaligned, true);
	check_disguise(external_and_cloned, true);
}

Test(mbufs, only_awkward_ones_are_copied)
{
	HOSTS();
	check_disguises();
}

/* Here a loop writes on the headers of a frame that is its own. */
Test(mbufs, shared_ones_are_not_written_on)
{
	HOSTS(.v6 = true, .keys = "vlan=5");
	check_disguises();
}

static unsigned int
hoard(struct rte_mempool *pool, struct rte_mbuf **packets)
{
	unsigned int count = 0;

	while ((packets[count] = rte_pktmbuf_alloc(pool)) != NULL)
		count++;
	return count;
}

Test(mbufs, empty_pool_delays_a_transfer_and_fails_nothing)
{
	uint8_t *source = noise(MIB);
	uint8_t *memory = blank(MIB);
	struct rte_mbuf *hoarded[64];
	struct rte_mempool *small;
	unsigned int count;
	struct job *write;

	hosts_prepare(1, 0);
	small = host_make_pool(RTE_DIM(hoarded) - 1, RTE_MBUF_DEFAULT_BUF_SIZE);
	HOSTS(.options[CLIENT_END].pool = small);
	count = hoard(small, hoarded);
	write = post_write(client, source, MIB, side_share(server, memory, MIB, READ_WRITE));
	sides_run_for(A_WHILE_US);
	cr_assert_eq(side_stats(client).packets_sent, 0);
	cr_assert_gt(side_stats(client).dropped_no_mbuf, 0, "it could not announce itself");
	cr_assert_lt(timeout_of(client), MILLISECOND_US, "nothing else would wake it for an mbuf");

	/* A few must do for all of it. */
	rte_pktmbuf_free_bulk(hoarded, 8);
	SUCCEEDS(write);
	SAME(memory, source, MIB);
	cr_assert_gt(side_stats(client).mbuf_stalls, 0);
	rte_pktmbuf_free_bulk(hoarded + 8, count - 8);
}

static struct wharf_device_stats
server_device_stats(void)
{
	struct wharf_device_stats stats = {.size = sizeof(stats)};

	OK(wharf_device_read_stats(server->device, &stats, NULL));
	return stats;
}

Test(mbufs, frame_that_cannot_be_copied_is_dropped_or_only_handed_back)
{
	struct rte_mbuf *hoarded[64];
	struct rte_mempool *small;
	unsigned int count;

	hosts_prepare(1, 0);
	small = host_make_pool(RTE_DIM(hoarded) - 1, RTE_MBUF_DEFAULT_BUF_SIZE);
	HOSTS(.options[SERVER_END] = {.pool = small, .flags = WHARF_HOSTED_SHARED_IP});
	count = hoard(small, hoarded);
	cr_assert(frame_is_taken(frame_chained(frame_udp(SERVER_IP, WHARF_DEFAULT_PORT), 50)));
	cr_assert_not(frame_is_taken(frame_question(SERVER_IP)));
	cr_assert_eq(host_stats(server_host, 0).dropped_no_mbuf, 2);
	cr_assert_eq(server_device_stats().dropped_feed_no_mbuf, 2);
	cr_assert_eq(host_stats(server_host, 0).copied, 0);
	rte_pktmbuf_free_bulk(hoarded, count);
}

Test(mbufs, loop_that_is_not_polled_holds_no_more_than_its_depth)
{
	HOSTS(.options[SERVER_END].depth = 63);
	for (int i = 0; i < 100; i++)
		cr_assert(frame_is_taken(frame_udp(SERVER_IP, WHARF_DEFAULT_PORT)));
	cr_assert_eq(rte_mempool_in_use_count(host_pool), 63);
	cr_assert_eq(host_stats(server_host, 0).dropped_full, 100 - 63);
	cr_assert_eq(server_device_stats().dropped_feed_full, 100 - 63);
	side_close(server);
	/* It has its announcement to send, at most. */
	cr_assert_leq(rte_mempool_in_use_count(host_pool), 1);
}

Test(mbufs, queue_that_is_not_drained_holds_back_the_loop)
{
	const struct iovec datagram = {noise(8), 8};
	unsigned int sent = 0;

	HOSTS(.options[CLIENT_END].depth = 63);
	EXCHANGE(client, server, 8);
	sides_run_for(A_WHILE_US);
	client_host->resting = true;
	while (sent < 1000 && OK(wharf_raw_send(client->loop, client->peer, &datagram, 1, 0)) == 1)
		sent++;
	/* The loop has a batch of its own, too. */
	cr_assert(sent >= 63 && sent <= 63 + 64, "it took %u", sent);
	cr_assert_gt(side_stats(client).send_stalls, 0);
	cr_assert_eq(timeout_of(client), 0);

	sent += host_stats(server_host, 0).taken;
	client_host->resting = false;
	EVENTUALLY(host_stats(server_host, 0).taken >= sent);
	EXCHANGE(client, server, 8);
}

Test(mbufs, small_ones_lower_the_mtu)
{
	HOSTS(.data_room = RTE_PKTMBUF_HEADROOM + 1024, .keys = "vlan=5");
	cr_assert_eq(side_limits(server).mtu, 1024 - RTE_ETHER_HDR_LEN - RTE_VLAN_HLEN);
	server_host->disguise = chained;
	EXCHANGE(client, server, PULLED_BYTES);
}

Test(mbufs, chain_that_no_mbuf_could_hold_is_dropped)
{
	struct rte_mbuf *packet;

	HOSTS();
	packet = frame_udp(SERVER_IP, WHARF_DEFAULT_PORT);
	/* IP's and UDP's lengths, for 4 KiB more. */
	*rte_pktmbuf_mtod_offset(packet, uint8_t *, 16) += 16;
	*rte_pktmbuf_mtod_offset(packet, uint8_t *, 38) += 16;
	packet->ol_flags = RTE_MBUF_F_RX_IP_CKSUM_GOOD;
	for (int i = 0; i < 4; i++) {
		struct rte_mbuf *segment = rte_pktmbuf_alloc(host_pool);

		memset(rte_pktmbuf_append(segment, KIB), 0, KIB);
		cr_assert_eq(rte_pktmbuf_chain(packet, segment), 0);
	}
	cr_assert(frame_is_taken(packet));
	frames_sent_by_server();
	cr_assert_eq(side_stats(server).packets_received, 0);
	cr_assert_eq(rte_mempool_in_use_count(host_pool), 0);
	EXCHANGE(client, server, 8);
}
