/* A queue's pool, which its loop shares with the port's driver. */
#include <pthread.h>

#include "nic.h"
#include "segment.h"

SEGMENT_SUITE(mbufs);

/* The descriptors in each of a NIC's rings. */
#define RING	1024
#define REFILLS 200

/* How a NIC's driver announces an interrupt. DPDK exports these, but not their header. */
struct rte_eth_dev *rte_eth_dev_allocated(const char *name);
int rte_eth_dev_callback_process(struct rte_eth_dev *port, enum rte_eth_event_type type,
				 void *result);

static struct rte_mbuf *hoard[8 * RING];
static atomic_bool recovered;

static void
interrupt(enum rte_eth_event_type type)
{
	char name[RTE_ETH_NAME_MAX_LEN];

	OK(rte_eth_dev_get_name_by_port(segment.ports[0], name));
	OK(rte_eth_dev_callback_process(rte_eth_dev_allocated(name), type, NULL));
}

static struct rte_mempool *
pool(void)
{
	return container_of(segment.lan, struct port, lan)->queues[0].pool;
}

/* As the loop. Returns how many it got. */
static unsigned int
take(unsigned int most)
{
	unsigned int count = 0;

	while (count < most && (hoard[count] = BERTH->queue->ops->allocate(BERTH->queue)) != NULL)
		count++;
	return count;
}

static void
give_back(unsigned int count)
{
	for (unsigned int i = 0; i < count; i++)
		BERTH->queue->ops->release(BERTH->queue, &hoard[i], 1);
}

/* Fails if another thread has any of them too, or if one is there twice. */
static void
check_own(struct rte_mbuf **packets, unsigned int count)
{
	for (unsigned int i = 0; i < count; i++)
		*(void *volatile *)packets[i]->buf_addr = &packets[i];
	for (unsigned int i = 0; i < count; i++)
		CHECK(*(void *volatile *)packets[i]->buf_addr == &packets[i],
		      "an mbuf has two owners");
}

/* What hns3 and bnxt do on a thread of their own, after a fault. */
static void *
refill_ring(void *loops_last)
{
	struct rte_mbuf *ring[RING];

	for (int round = 0; round < REFILLS; round++) {
		for (int i = 0; i < RING; i++) {
			ring[i] = rte_mbuf_raw_alloc(pool());
			CHECK(ring[i] != NULL, "the loop has kept the driver's mbufs");
			CHECK(ring[i] != loops_last, "the driver has taken from the loop's stack");
		}
		check_own(ring, RING);
		rte_pktmbuf_free_bulk(ring, RING);
	}
	recovered = true;
	return NULL;
}

Test(mbufs, driver_refills_its_ring_on_its_own_thread_whether_or_not_the_loop_runs)
{
	pthread_t driver;
	unsigned int count;

	segment_open((struct layout){0});
	/* Every mbuf goes through the loop's hands, and then it rests. */
	count = take(RTE_DIM(hoard));
	give_back(count);
	interrupt(RTE_ETH_EVENT_ERR_RECOVERING);
	cr_assert_eq(pthread_create(&driver, NULL, refill_ring, hoard[count - 1]), 0);
	pthread_join(driver, NULL);

	recovered = false;
	cr_assert_eq(pthread_create(&driver, NULL, refill_ring, NULL), 0);
	for (unsigned int round = 0; !recovered; round++) {
		count = 1 + round * 97 % (RING + RING / 2);
		CHECK(take(count) == count, "the loop found no mbuf");
		check_own(hoard, count);
		give_back(count);
	}
	pthread_join(driver, NULL);
}

Test(mbufs, port_is_not_asked_for_sent_mbufs_while_it_recovers_or_once_it_has_failed)
{
	static const struct {
		enum rte_eth_event_type type;
		unsigned int cleanups;
	} steps[] = {{RTE_ETH_EVENT_ERR_RECOVERING, 0},
		     {RTE_ETH_EVENT_RECOVERY_SUCCESS, 1},
		     {RTE_ETH_EVENT_INTR_RMV, 0}};
	uint64_t deadline = now_us() + PATIENCE_US;
	unsigned int count;

	segment_open((struct layout){0});
	count = take(RTE_DIM(hoard));
	for (size_t i = 0; i < RTE_DIM(steps); i++) {
		interrupt(steps[i].type);
		nic.cleanups = 0;
		/* It is put off while the monitor is looking at the port. */
		do
			cr_assert_null(BERTH->queue->ops->allocate(BERTH->queue));
		while (nic.cleanups < steps[i].cleanups && now_us() < deadline);
		cr_assert_eq(nic.cleanups, steps[i].cleanups);
	}
	give_back(count);
}

static void
send_to_many(uint32_t first)
{
	for (uint32_t i = first; i < first + 512; i++)
		berth_send(BERTH, node_near(i), 8);
}

Test(mbufs, receive_ring_can_be_filled_when_everything_else_is_full)
{
	const struct station *station;

	segment_open((struct layout){.queues = 2});
	station = wf_station_of(BERTH->queue);
	segment.berths[1].stalled = true;
	for (int i = 0; i < RING; i++)
		berth_send(BERTH, segment.berths[1].node, 8);
	/* Nothing reads the port, so the questions fill its ring. */
	send_to_many(1000);
	send_to_many(2000);
	/* Then what was held fills the outbox, and more is held. */
	for (uint32_t i = 1000; i < 1512; i++)
		GIVE(answer(node_near(i), SELF));
	send_to_many(3000);
	cr_assert(station->outbox_count == 512 && station->neighbours.held_count == 512);
	cr_assert_geq(rte_mempool_avail_count(pool()), RING);
}
