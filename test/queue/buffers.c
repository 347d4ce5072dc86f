/* Entries that are gathered from lists and mbufs, and scattered to them. */
#include <rte_mbuf.h>

#include <wharf/dpdk.h>

#include "tap.h"
#include "task.h"

#define MANY 100000

QUEUE_SUITE(buffers);

struct list {
	struct iovec *pieces;
	uint32_t count;
	size_t length;
	uint8_t *memory;
	size_t span;
};

/* From the end of the memory backwards, a byte apart, unequal, and with every seventh empty. */
static struct list
list_of(uint32_t count, size_t least, uint8_t *(*fill)(size_t length))
{
	struct list list = {.pieces = zeroed(count * sizeof(struct iovec)), .count = count};
	size_t at = list.span = count * (least + 4);

	list.memory = fill(list.span);
	for (uint32_t i = 0; i < count; i++) {
		const size_t length = i % 7 == 3 ? 0 : least + i % 3;

		at -= length + 1;
		list.pieces[i] = (struct iovec){list.memory + at, length};
		list.length += length;
	}
	return list;
}

static uint8_t *
gather(const struct iovec *pieces, uint32_t count, size_t length)
{
	uint8_t *bytes = zeroed(length), *at = bytes;

	for (uint32_t i = 0; i < count; i++)
		if (pieces[i].iov_len > 0)
			at = mempcpy(at, pieces[i].iov_base, pieces[i].iov_len);
	return bytes;
}

/* Out of one list, and into another that has other joints and room to spare. */
static void
pass(struct wharf_queue *queue, uint32_t count, size_t least)
{
	const struct list source = list_of(count, least, noise);
	const struct list target = list_of(count, least + 1, blank);
	uint8_t *landed;

	EQUAL(DONE(POST(queue, ENQUEUE, .pieces = source.pieces, .piece_count = count)).length,
	      source.length);
	EQUAL(DONE(POST(queue, DEQUEUE, .pieces = target.pieces, .piece_count = count)).length,
	      source.length);
	landed = gather(target.pieces, count, target.length);
	SAME(landed, gather(source.pieces, count, source.length), source.length);
	UNTOUCHED(landed + source.length, target.length - source.length);
	for (uint32_t i = 0; i < count; i++)
		memset(target.pieces[i].iov_base, BLANK, target.pieces[i].iov_len);
	UNTOUCHED(target.memory, target.span);
	EQUAL(tap.regions_open, 0);
}

Test(buffers, lists_of_each_length_are_gathered_and_scattered)
{
	/* With the empty ones left out, these are either side of 4 pieces and of 512. */
	static const uint32_t counts[] = {1, 4, 5, 6, 513, 597, 598};
	struct wharf_queue *queue;

	OPEN();
	queue = QUEUE();
	for (size_t i = 0; i < RTE_DIM(counts); i++) {
		pass(queue, counts[i], 2);
		pass(queue, counts[i], LARGE_BYTES / counts[i]);
	}
	/* Pieces that straddle the owner's chunks. */
	pass(queue, 3, CHUNK_BYTES / 2 + 100);
	pass(queue, 70, 40 * KIB);
}

/* Is how many regions the enqueue took. */
static unsigned int
regions_for(struct wharf_queue *queue, const struct iovec *pieces, uint32_t count)
{
	const unsigned int before = tap.regions;
	const size_t length =
		DONE(POST(queue, ENQUEUE, .pieces = pieces, .piece_count = count)).length;
	const unsigned int regions = tap.regions - before;
	uint8_t *landed = blank(length);

	DONE(POST(queue, DEQUEUE, .buffer = landed, .length = length));
	SAME(landed, gather(pieces, count, length), length);
	EQUAL(tap.regions_open, 0);
	return regions;
}

Test(buffers, overlapping_and_adjacent_ones_are_registered_once)
{
	const size_t unit = 10 * KIB;
	uint8_t *at = noise(10 * unit);
	const struct iovec adjacent[] = {{at + unit, unit}, {at + 2 * unit, unit}, {at, unit}};
	const struct iovec overlapping[] = {{at + 5, unit}, {at, 2 * unit}, {at + unit, 2 * unit}};
	const struct iovec repeated[] = {{at, unit}, {NULL, 0}, {at + 9 * unit, 0}, {at, unit}};
	const struct iovec islands[] = {{at, unit}, {at + 5 * unit, unit}, {at + unit, unit}};
	const struct iovec small[] = {{at, 100}, {NULL, 0}, {at + 50, 100}, {at + unit, 100}};
	const struct iovec nothing[] = {{NULL, 0}, {at, 0}};
	struct iovec *many = zeroed(MANY * sizeof(*many));
	struct wharf_queue *queue;

	OPEN();
	queue = QUEUE();
	EQUAL(regions_for(queue, adjacent, RTE_DIM(adjacent)), 1);
	EQUAL(regions_for(queue, overlapping, RTE_DIM(overlapping)), 1);
	EQUAL(regions_for(queue, repeated, RTE_DIM(repeated)), 1);
	/* What lies between them is not the owner's to see. */
	EQUAL(regions_for(queue, islands, RTE_DIM(islands)), 2);
	EQUAL(regions_for(queue, small, RTE_DIM(small)), 0);
	EQUAL(regions_for(queue, nothing, RTE_DIM(nothing)), 0);
	for (size_t i = 0; i < MANY; i++)
		many[i] = (struct iovec){at + i * 37 % MANY, 1 + i % 3};
	/* The second is the list itself. */
	EQUAL(regions_for(queue, many, MANY), 2);
}

Test(buffers, that_the_owner_cannot_reach_fail_their_request_alone)
{
	uint8_t *source = noise(LARGE_BYTES), *target = blank(LARGE_BYTES);
	const struct list list = list_of(20, KIB, noise);
	struct wharf_queue *queue;

	OPEN();
	queue = QUEUE();
	DONE(POST(queue, ENQUEUE, .buffer = source, .length = LARGE_BYTES));
	tap.withholds_rights = true;
	FAILS(POST(queue, ENQUEUE, .buffer = source, .length = LARGE_BYTES), EFAULT);
	FAILS(POST(queue, ENQUEUE, .pieces = list.pieces, .piece_count = list.count), EFAULT);
	FAILS(POST(queue, DEQUEUE, .buffer = target, .length = LARGE_BYTES), EFAULT);
	tap.withholds_rights = false;
	EQUAL(info_of(queue).bytes, LARGE_BYTES);
	DONE(POST(queue, DEQUEUE, .buffer = target, .length = LARGE_BYTES));
	SAME(target, source, LARGE_BYTES);
	IS_EMPTY(queue);
	EQUAL(owner_info().clients_accepted, 1);
}

#define SEGMENT_BYTES 2000

static struct rte_mbuf *
chain_of(struct rte_mempool *pool, unsigned int segments, const uint8_t *bytes, size_t length)
{
	struct rte_mbuf *head = NULL;

	for (unsigned int i = 0; i < segments; i++) {
		struct rte_mbuf *segment = rte_pktmbuf_alloc(pool);
		const size_t part = RTE_MIN(length, (size_t)SEGMENT_BYTES - 1);

		cr_assert_not_null(segment);
		if (part > 0) {
			memcpy(rte_pktmbuf_append(segment, part), bytes, part);
			bytes += part;
			length -= part;
		}
		if (head == NULL)
			head = segment;
		else
			cr_assert_eq(rte_pktmbuf_chain(head, segment), 0);
	}
	return head;
}

static void
pass_mbufs(struct wharf_queue *queue, struct rte_mempool *pool, size_t length)
{
	const unsigned int segments = length / (SEGMENT_BYTES - 1) + 2;
	const uint8_t *bytes = noise(length);
	struct rte_mbuf *source = chain_of(pool, segments, bytes, length);
	struct rte_mbuf *target = chain_of(pool, segments, NULL, 0);
	struct rte_mbuf *tight = chain_of(pool, 1, NULL, 0);
	size_t at = 0;

	EQUAL(DONE(POST(queue, ENQUEUE, .flags = WHARF_QUEUE_MBUF, .buffer = source)).length,
	      length);
	EQUAL(source->pkt_len, length);
	if (length > SEGMENT_BYTES) {
		FAILS(POST(queue, DEQUEUE, .flags = WHARF_QUEUE_MBUF, .buffer = tight), ENOBUFS);
		EQUAL(tight->pkt_len + tight->data_len, 0);
		REFUSED(wharf_queue_client_post(caller,
						&REQUEST(queue, DEQUEUE, .flags = WHARF_QUEUE_MBUF,
							 .buffer = source),
						1),
			EINVAL, "has data");
	}
	DONE(POST(queue, DEQUEUE, .flags = WHARF_QUEUE_MBUF, .buffer = target));
	EQUAL(target->pkt_len, length);
	for (const struct rte_mbuf *segment = target; segment != NULL; segment = segment->next) {
		EQUAL(segment->data_len, RTE_MIN(length - at, (size_t)SEGMENT_BYTES));
		SAME(rte_pktmbuf_mtod(segment, void *), bytes + at, segment->data_len);
		at += segment->data_len;
	}
	EQUAL(rte_mempool_in_use_count(pool), 2 * segments + 1);
	rte_pktmbuf_free(source);
	rte_pktmbuf_free(target);
	rte_pktmbuf_free(tight);
}

Test(buffers, mbufs_are_gathered_and_filled_and_stay_the_callers)
{
	static const size_t lengths[] = {
		0, 60, SEGMENT_BYTES, 5000, WHARF_QUEUE_SMALL_MAX + 1, LARGE_BYTES};
	struct wharf_queue *queue;
	struct rte_mempool *pool;

	OPEN();
	queue = QUEUE();
	pool = rte_pktmbuf_pool_create("entries", 127, 0, 0, RTE_PKTMBUF_HEADROOM + SEGMENT_BYTES,
				       SOCKET_ID_ANY);
	cr_assert_not_null(pool);
	for (size_t i = 0; i < RTE_DIM(lengths); i++)
		pass_mbufs(queue, pool, lengths[i]);
	rte_mempool_free(pool);
}
