#include "common/pool.h"

#include <pthread.h>
#include <stdalign.h>
#include <stdio.h>
#include <stdlib.h>

#include <rte_errno.h>

#include "base/error.h"
#include "base/memory.h"
#include "base/ring.h"
#include "base/thread.h"

#define OPS_NAME "wharf_queue"
/* DPDK has room for only 16 kinds of pool, and its own drivers nearly fill that. */
#define OPS_IF_NO_ROOM "ring_mt_hts"

#define RESTOCK_PERIOD 16

_Thread_local struct rte_mempool *wf_pool_entered __attribute__((tls_model("initial-exec")));

struct stock {
	struct rte_ring *returned; /* By other threads, one at a time. */
	struct lock returning;
	alignas(RTE_CACHE_LINE_SIZE) unsigned int count;
	unsigned int gets;
	void *stack[];
};

struct retired {
	struct retired *next;
	struct rte_mempool *pool;
};

static struct {
	pthread_mutex_t mutex;
	const char *ops;
	unsigned int made;
	struct retired *retired;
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
	struct stock *stock = wf_zalloc_aligned(sizeof(*stock) + pool->size * sizeof(void *));

	if (stock == NULL)
		return -ENOMEM;
	stock->returned = wf_ring_create(pool->size, sizeof(void *), RING_F_SP_ENQ | RING_F_SC_DEQ);
	if (stock->returned == NULL) {
		free(stock);
		return -ENOMEM;
	}
	pool->pool_data = stock;
	return 0;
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
	return 0;
}

static __rte_noinline void
restock(struct stock *stock)
{
	stock->count += rte_ring_sc_dequeue_burst(stock->returned, &stock->stack[stock->count],
						  rte_ring_get_capacity(stock->returned), NULL);
}

/* Last in, first out, so that a loop keeps using the few mbufs that are in its cache. */
static int
get(struct rte_mempool *pool, void **mbufs, unsigned int count)
{
	struct stock *stock = pool->pool_data;
	void **top;

	/* Often, so that a ring port, whose peer frees them, does not use the whole pool. */
	if (unlikely(stock->count < count || ++stock->gets % RESTOCK_PERIOD == 0)) {
		restock(stock);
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
	count = stock->count + rte_ring_count(stock->returned);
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

static void
sweep(void)
{
	for (struct retired **place = &pools.retired; *place != NULL;) {
		struct retired *retired = *place;

		if (!rte_mempool_full(retired->pool)) {
			place = &retired->next;
			continue;
		}
		*place = retired->next;
		rte_mempool_free(retired->pool);
		free(retired);
	}
}

int
wf_pool_create(unsigned int count, uint16_t room, int socket, struct rte_mempool **pool)
{
	char name[RTE_MEMPOOL_NAMESIZE];

	pthread_mutex_lock(&pools.mutex);
	if (pools.ops == NULL)
		pools.ops = rte_mempool_register_ops(&ops) >= 0 ? OPS_NAME : OPS_IF_NO_ROOM;
	sweep();
	(void)snprintf(name, sizeof(name), "wharf_%u", pools.made++);
	*pool = rte_pktmbuf_pool_create_by_ops(name, count, 0, 0, room + RTE_PKTMBUF_HEADROOM,
					       socket, pools.ops);
	pthread_mutex_unlock(&pools.mutex);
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
	/* Without memory even for this, leaking the pool is all that is safe. */
	struct retired *retired = pool == NULL ? NULL : malloc(sizeof(*retired));

	if (retired == NULL)
		return;
	pthread_mutex_lock(&pools.mutex);
	*retired = (struct retired){.next = pools.retired, .pool = pool};
	pools.retired = retired;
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
