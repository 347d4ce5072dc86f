/* A queue's mbufs, in memory that the device can reach. */
#include "verbs/verbs.h"

#include <stdlib.h>

#include "base/error.h"
#include "common/pool.h"

#define SENDS_MOST 256
/* For the core: a burst on its way in, one on its way out, and raw datagrams not yet read. */
#define MBUFS_SPARE (4 * DRIVER_BURST)

_Static_assert(sizeof(struct preamble) <= RTE_PKTMBUF_HEADROOM, "it goes in the headroom");

static void
free_pool(struct verbs_queue *queue)
{
	while (queue->chunk_count > 0)
		ibv_dereg_mr(queue->chunks[--queue->chunk_count]);
	free(queue->chunks);
	wf_pool_retire(queue->pool);
	queue->chunks = NULL;
	queue->pool = NULL;
}

/* Returns an errno. */
static int
register_pool(struct verbs_queue *queue)
{
	const struct rte_mempool_memhdr *chunk;

	queue->chunks = calloc(queue->pool->nb_mem_chunks, sizeof(struct ibv_mr *));
	if (queue->chunks == NULL)
		return ENOMEM;
	STAILQ_FOREACH(chunk, &queue->pool->mem_list, next)
	{
		struct ibv_mr *mr = ibv_reg_mr(queue->link->pd, chunk->addr, chunk->len,
					       IBV_ACCESS_LOCAL_WRITE);

		if (mr == NULL)
			return errno;
		queue->chunks[queue->chunk_count++] = mr;
	}
	return 0;
}

/* A datagram that did not fit would break the queue pair, so `mtu=` does not make mbufs smaller. */
static int
make_pool(struct verbs_queue *queue)
{
	uint32_t room = wf_verbs_mtu_bytes(queue->link->port.mtu) - sizeof(struct datagram_header);

	for (uint32_t buffers = queue->link->buffers;; buffers /= 2) {
		uint32_t sends = RTE_MIN(buffers / 2, (uint32_t)SENDS_MOST);
		uint32_t count = buffers + sends + WAITING_MAX + MBUFS_SPARE;
		int error = wf_pool_create(count, room, SOCKET_ID_ANY, false, &queue->pool);
		size_t bytes;

		if (error < 0)
			return error;
		queue->receives.depth = buffers;
		queue->sends.depth = sends;
		error = register_pool(queue);
		if (error == 0)
			return 0;
		bytes = (size_t)count * queue->pool->elt_size;
		free_pool(queue);
		errno = error;
		/* A limit of 0 gives EPERM. */
		if (error != ENOMEM && error != EPERM)
			return wf_verbs_fail("register its mbufs");
		if (buffers <= BUFFERS_LEAST)
			return wf_fail(ENOMEM,
				       "a verbs loop must lock about %zu KiB of memory, which the "
				       "limit does not leave: raise `ulimit -l`",
				       bytes >> 10);
	}
}

int
wf_verbs_buffers_open(struct verbs_queue *queue)
{
	int error = make_pool(queue);

	if (error < 0)
		return error;
	queue->receives.packets = calloc(queue->receives.depth, sizeof(struct rte_mbuf *));
	queue->sends.packets = calloc(queue->sends.depth, sizeof(struct rte_mbuf *));
	if (queue->receives.packets == NULL || queue->sends.packets == NULL)
		return wf_fail_memory();
	return 0;
}

void
wf_verbs_custody_settle(struct custody *custody, uint64_t end)
{
	while (custody->done < end)
		rte_pktmbuf_free_seg(*wf_verbs_custody_at(custody, custody->done++));
}

void
wf_verbs_buffers_close(struct verbs_queue *queue)
{
	wf_verbs_custody_settle(&queue->receives, queue->receives.posted);
	wf_verbs_custody_settle(&queue->sends, queue->sends.posted);
	wf_verbs_release(&queue->queue, queue->waiting, queue->waiting_count);
	free(queue->receives.packets);
	free(queue->sends.packets);
	free_pool(queue);
}

struct rte_mbuf *
wf_verbs_allocate(struct queue *base)
{
	struct rte_mempool *pool = wf_verbs_queue(base)->pool;
	struct rte_mbuf *packet;

	wf_pool_enter(pool);
	packet = rte_pktmbuf_alloc(pool);
	wf_pool_leave();
	return packet;
}

void
wf_verbs_release(struct queue *base, struct rte_mbuf **packets, uint16_t count)
{
	wf_pool_enter(wf_verbs_queue(base)->pool);
	rte_pktmbuf_free_bulk(packets, count);
	wf_pool_leave();
}
