/*
 * An mbuf pool for one queue.
 *
 * A mempool's own caches belong to lcores, but a loop moves between threads,
 * some of which EAL has never seen. This pool's cache belongs to the queue
 * instead: a plain stack, used by whichever thread is between wf_pool_enter() and
 * wf_pool_leave(). Any other thread may allocate and free too, under a lock, as a
 * NIC's driver does when it refills its rings after a fault.
 */
#ifndef WHARF_POOL_H
#define WHARF_POOL_H

#include <stdbool.h>

#include <rte_mbuf.h>

/* The most free mbufs that the stack keeps from other threads. */
#define POOL_STACK_MOST 1024

extern _Thread_local struct rte_mempool *wf_pool_entered __attribute__((tls_model("initial-exec")));

/*
 * `count` mbufs, each with `room` bytes after the usual headroom. Those `for_dma` may not straddle
 * pages, so without hugepages each takes a whole one.
 */
int wf_pool_create(unsigned int count, uint16_t room, int socket, bool for_dma,
		   struct rte_mempool **pool);

/* Frees the pool once its mbufs are all back: a ring port's peer may still have some. */
void wf_pool_retire(struct rte_mempool *pool);

/* Frees the retired pools whose mbufs have come back since. */
void wf_pool_sweep(void);

static inline void
wf_pool_enter(struct rte_mempool *pool)
{
	wf_pool_entered = pool;
}

static inline void
wf_pool_leave(void)
{
	wf_pool_entered = NULL;
}

#endif
