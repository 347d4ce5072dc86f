#include "common/pool.h"

#include <pthread.h>
#include <stdalign.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <rte_errno.h>

#include "base/error.h"
#include "base/memory.h"
#include "base/ring.h"
#include "base/thread.h"

#define OPS_NAME "wharf_queue"
/* DPDK has room for only 16 kinds of pool, and its own drivers nearly fill that. */
#define OPS_IF_NO_ROOM "ring_mt_hts"

#define RESTOCK_PERIOD 16
/* What a stack is left with when it has overflowed, and what it takes when it has run out. */
#define STACK_KEPT  (POOL_STACK_MOST / 2)
#define STACK_TAKEN 64

_Thread_local struct rte_mempool *wf_pool_entered __attribute__((tls_model("initial-exec")));

struct stock {
	struct rte_ring *returned; /* By other threads, one at a time. */
	struct lock returning;
	/* Held to use the depot, which has what the stack does not need, or to read `returned`. */
	alignas(RTE_CACHE_LINE_SIZE) struct lock taking;
	unsigned int depot_count;
	void **depot;
	alignas(RTE_CACHE_LINE_SIZE) unsigned int count;
	unsigned int gets;
	void *stack[];
};

/* A pool's private data. It has its own link, so that retiring it needs no memory. */
struct label {
	struct rte_pktmbuf_pool_private sizes;
	struct rte_mempool *next_retired;
};

static struct {
	pthread_mutex_t mutex;
	const char *ops;
	unsigned int made;
	struct rte_mempool *retired;
} pools = {.mutex = PTHREAD_MUTEX_INITIALIZER};

static void
free_stock(struct rte_mempool *pool)
{
	struct stock *stock = pool->pool_data;

	if (stock != NULL)
		free(stock->returned);
	free(stock);
}

static int
make_stock(struct rte_mempool *pool)
{
	struct stock *stock = wf_zalloc_aligned(sizeof(*stock) + 2 * sizeof(void *) * pool->size);

	if (stock == NULL)
		return -ENOMEM;
	stock->returned = wf_ring_create(pool->size, sizeof(void *), RING_F_SP_ENQ | RING_F_SC_DEQ);
	if (stock->returned == NULL) {
		free(stock);
		return -ENOMEM;
	}
	stock->depot = &stock->stack[pool->size];
	pool->pool_data = stock;
	return 0;
}

/* Moves the coldest to the depot, leaving `kept`. The caller holds `taking`. */
static void
trim(struct stock *stock, unsigned int kept)
{
	unsigned int moved = stock->count - kept;

	memcpy(&stock->depot[stock->depot_count], stock->stack, moved * sizeof(void *));
	memmove(stock->stack, &stock->stack[moved], kept * sizeof(void *));
	stock->depot_count += moved;
	stock->count = kept;
}

static __rte_noinline void
spill(struct stock *stock)
{
	wf_lock(&stock->taking);
	trim(stock, STACK_KEPT);
	wf_unlock(&stock->taking);
}

static int
put(struct rte_mempool *pool, void *const *mbufs, unsigned int count)
{
	struct stock *stock = pool->pool_data;
	void **top;

	if (unlikely(wf_pool_entered != pool)) {
		wf_lock(&stock->returning);
		rte_ring_sp_enqueue_bulk(stock->returned, mbufs, count, NULL);
		wf_unlock(&stock->returning);
		return 0;
	}
	top = &stock->stack[stock->count];
	stock->count += count;
	while (count-- > 0)
		*top++ = *mbufs++;
	if (unlikely(stock->count > POOL_STACK_MOST))
		spill(stock);
	return 0;
}

/* These two are for the holder of `taking`. */
static unsigned int
take_returned(struct stock *stock, void **mbufs)
{
	return rte_ring_sc_dequeue_burst(stock->returned, mbufs,
					 rte_ring_get_capacity(stock->returned), NULL);
}

static unsigned int
take_from_depot(struct stock *stock, void **mbufs, unsigned int most)
{
	unsigned int count = RTE_MIN(most, stock->depot_count);

	stock->depot_count -= count;
	memcpy(mbufs, &stock->depot[stock->depot_count], count * sizeof(void *));
	return count;
}

static __rte_noinline void
restock(struct stock *stock, unsigned int needed)
{
	if (stock->count >= needed && wf_ring_looks_empty(stock->returned))
		return;
	wf_lock(&stock->taking);
	stock->count += take_returned(stock, &stock->stack[stock->count]);
	if (stock->count > needed + POOL_STACK_MOST)
		trim(stock, needed + STACK_KEPT);
	else if (stock->count < needed)
		stock->count += take_from_depot(stock, &stock->stack[stock->count],
						needed - stock->count + STACK_TAKEN);
	wf_unlock(&stock->taking);
}

static __rte_noinline int
get_from_outside(struct stock *stock, void **mbufs, unsigned int count)
{
	bool enough;

	wf_lock(&stock->taking);
	stock->depot_count += take_returned(stock, &stock->depot[stock->depot_count]);
	enough = stock->depot_count >= count;
	if (enough)
		take_from_depot(stock, mbufs, count);
	wf_unlock(&stock->taking);
	return enough ? 0 : -ENOBUFS;
}

/* Last in, first out, so that a loop keeps using the few mbufs that are in its cache. */
static int
get(struct rte_mempool *pool, void **mbufs, unsigned int count)
{
	struct stock *stock = pool->pool_data;
	void **top;

	if (unlikely(wf_pool_entered != pool))
		return get_from_outside(stock, mbufs, count);
	/* Often, so that a ring port, whose peer frees them, does not use the whole pool. */
	if (unlikely(stock->count < count || ++stock->gets % RESTOCK_PERIOD == 0)) {
		restock(stock, count);
		if (stock->count < count)
			return -ENOBUFS;
	}
	top = &stock->stack[stock->count];
	stock->count -= count;
	while (count-- > 0)
		*mbufs++ = *--top;
	return 0;
}

static unsigned int
count_free(const struct rte_mempool *pool)
{
	struct stock *stock = pool->pool_data;
	unsigned int count;

	wf_lock(&stock->returning);
	wf_lock(&stock->taking);
	count = stock->count + stock->depot_count + rte_ring_count(stock->returned);
	wf_unlock(&stock->taking);
	wf_unlock(&stock->returning);
	return count;
}

static const struct rte_mempool_ops ops = {
	.name = OPS_NAME,
	.alloc = make_stock,
	.free = free_stock,
	.enqueue = put,
	.dequeue = get,
	.get_count = count_free,
};

static struct label *
label_of(struct rte_mempool *pool)
{
	return rte_mempool_get_priv(pool);
}

static void
sweep(void)
{
	for (struct rte_mempool **place = &pools.retired; *place != NULL;) {
		struct rte_mempool *pool = *place;

		if (!rte_mempool_full(pool)) {
			place = &label_of(pool)->next_retired;
			continue;
		}
		*place = label_of(pool)->next_retired;
		rte_mempool_free(pool);
	}
}

/* DPDK's own constructor takes no flags. NULL, with rte_errno set, if it fails. */
static struct rte_mempool *
make_pool(const char *name, unsigned int count, uint16_t room, int socket, unsigned int flags)
{
	struct rte_pktmbuf_pool_private sizes = {.mbuf_data_room_size =
							 room + RTE_PKTMBUF_HEADROOM};
	struct rte_mempool *pool = rte_mempool_create_empty(
		name, count, sizeof(struct rte_mbuf) + sizes.mbuf_data_room_size, 0,
		sizeof(struct label), socket, flags);
	int error;

	if (pool == NULL)
		return NULL;
	rte_pktmbuf_pool_init(pool, &sizes);
	error = rte_mempool_set_ops_byname(pool, pools.ops, NULL);
	if (error == 0)
		error = rte_mempool_populate_default(pool);
	if (error < 0) {
		rte_mempool_free(pool);
		rte_errno = -error;
		return NULL;
	}
	rte_mempool_obj_iter(pool, rte_pktmbuf_init, NULL);
	return pool;
}

int
wf_pool_create(unsigned int count, uint16_t room, int socket, bool for_dma,
	       struct rte_mempool **pool)
{
	char name[RTE_MEMPOOL_NAMESIZE];

	pthread_mutex_lock(&pools.mutex);
	if (pools.ops == NULL)
		pools.ops = rte_mempool_register_ops(&ops) >= 0 ? OPS_NAME : OPS_IF_NO_ROOM;
	sweep();
	(void)snprintf(name, sizeof(name), "wharf_%u", pools.made++);
	*pool = make_pool(name, count, room, socket, for_dma ? 0 : RTE_MEMPOOL_F_NO_IOVA_CONTIG);
	pthread_mutex_unlock(&pools.mutex);
	/* DPDK gives each new pool that driver's ops, before those that were asked for. */
	if (*pool == NULL && rte_errno == EINVAL)
		return wf_fail(
			ENODEV,
			"this program has no DPDK driver mempool_ring: install it, or link it in (with --whole-archive, if static)");
	if (*pool == NULL)
		return wf_fail(
			ENOMEM,
			"EAL has no memory for %u mbufs (%s): raise memory= on the first device, or EAL's -m",
			count, rte_strerror(rte_errno));
	return 0;
}

void
wf_pool_retire(struct rte_mempool *pool)
{
	if (pool == NULL)
		return;
	pthread_mutex_lock(&pools.mutex);
	label_of(pool)->next_retired = pools.retired;
	pools.retired = pool;
	sweep();
	pthread_mutex_unlock(&pools.mutex);
}

void
wf_pool_sweep(void)
{
	pthread_mutex_lock(&pools.mutex);
	sweep();
	pthread_mutex_unlock(&pools.mutex);
}
