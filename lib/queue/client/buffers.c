/* A request's memory, and opening it to the owner for as long as the request lasts. */
#include "queue/client/client.h"

#include <rte_mbuf.h>

#include <wharf/dpdk.h>

#include "base/error.h"
#include "base/memory.h"

/* Bytes that one or more pieces cover with no gap. */
struct span {
	char *start;
	char *end;
	struct wharf_region *region;
};

struct exposure {
	struct span *spans;
	uint32_t span_count;
	struct wharf_region *list_region;
	struct letter_place list;
	struct letter_place places[];
};

static int
read_mbuf(struct buffers *buffers, struct rte_mbuf *mbuf, bool enqueue)
{
	uint32_t count = 0;

	buffers->mbuf = mbuf;
	for (const struct rte_mbuf *segment = mbuf; segment != NULL; segment = segment->next) {
		if (!enqueue && segment->data_len != 0)
			return wf_fail(EINVAL, "the mbuf to dequeue into has data: reset it first");
		count++;
	}
	if (count > 1) {
		buffers->pieces = calloc(count, sizeof(*buffers->pieces));
		buffers->is_copy = true;
		if (buffers->pieces == NULL)
			return wf_fail_memory();
	}
	for (buffers->count = 0; mbuf != NULL; mbuf = mbuf->next)
		buffers->pieces[buffers->count++] =
			(struct iovec){rte_pktmbuf_mtod(mbuf, void *),
				       enqueue ? mbuf->data_len : rte_pktmbuf_tailroom(mbuf)};
	return 0;
}

static int
measure(struct buffers *buffers)
{
	for (uint32_t i = 0; i < buffers->count; i++) {
		const struct iovec *piece = &buffers->pieces[i];

		if (piece->iov_len > WHARF_LENGTH_MAX - buffers->length)
			return wf_fail(EMSGSIZE,
				       "the buffers are too long: the most is 1 TiB in all");
		if (piece->iov_len != 0 && (intptr_t)piece->iov_base <= 0)
			return wf_fail(EINVAL, "a buffer is NULL, but its length is %zu",
				       piece->iov_len);
		buffers->length += piece->iov_len;
	}
	return 0;
}

int
wf_buffers_read(struct buffers *buffers, const struct wharf_queue_request *request)
{
	bool is_mbuf = request->flags & WHARF_QUEUE_MBUF;
	int error = 0;

	*buffers = (struct buffers){
		.one = {request->buffer, request->length}, .pieces = &buffers->one, .count = 1};
	if ((is_mbuf || request->piece_count != 0) &&
	    (request->buffer == NULL || request->length != 0 ||
	     (is_mbuf && request->piece_count != 0)))
		return wf_fail(
			EINVAL,
			"the request's memory is unclear: give a buffer and a length, or pieces and their count, or an mbuf alone");
	if (is_mbuf) {
		error = read_mbuf(buffers, request->buffer, request->op == WHARF_QUEUE_OP_ENQUEUE);
	} else if (request->piece_count != 0) {
		buffers->pieces = (struct iovec *)request->pieces;
		buffers->count = request->piece_count;
	}
	return error < 0 ? error : measure(buffers);
}

int
wf_buffers_keep(struct buffers *buffers)
{
	struct iovec *copy;

	if (buffers->is_copy || buffers->pieces == &buffers->one)
		return 0;
	copy = reallocarray(NULL, buffers->count, sizeof(*copy));
	if (copy == NULL)
		return wf_fail_memory();
	buffers->pieces = memcpy(copy, buffers->pieces, buffers->count * sizeof(*copy));
	buffers->is_copy = true;
	return 0;
}

static int
compare_starts(const void *one, const void *other)
{
	const struct span *a = one;
	const struct span *b = other;

	return (a->start > b->start) - (a->start < b->start);
}

static int
compare_within(const void *address, const void *element)
{
	const struct span *span = element;

	return ((const char *)address >= span->end) - ((const char *)address < span->start);
}

static void
find_spans(struct exposure *exposure, const struct buffers *buffers)
{
	struct span *spans = exposure->spans;
	uint32_t count = 0;

	for (uint32_t i = 0; i < buffers->count; i++) {
		char *start = buffers->pieces[i].iov_base;

		if (buffers->pieces[i].iov_len != 0)
			spans[count++] =
				(struct span){start, start + buffers->pieces[i].iov_len, NULL};
	}
	qsort(spans, count, sizeof(*spans), compare_starts);
	for (uint32_t i = 0; i < count; i++) {
		struct span *last =
			exposure->span_count > 0 ? &spans[exposure->span_count - 1] : NULL;

		if (last != NULL && spans[i].start <= last->end)
			last->end = RTE_MAX(last->end, spans[i].end);
		else
			spans[exposure->span_count++] = spans[i];
	}
}

/* Pageable, since it is for one transfer, which may be far shorter. */
static int
open_region(const struct wharf_queue_client *client, void *base, size_t length, uint32_t access,
	    struct wharf_region **region)
{
	const struct wharf_region_options options = {
		.size = sizeof(options), .flags = WHARF_REGION_PAGEABLE, .policy = client->policy};

	return wharf_region_register(wharf_loop_device(client->loop), base, length, access,
				     &options, region);
}

static struct letter_place
place_in(const struct wharf_region *region, uint64_t offset, uint64_t length)
{
	struct wharf_remote remote = wharf_region_remote(region);

	return (struct letter_place){le64(remote.key), le64(remote.token), le64(offset),
				     le64(length)};
}

/* Returns how many. A piece that goes on from the one before it needs no place of its own. */
static uint32_t
fill_places(struct exposure *exposure, const struct buffers *buffers)
{
	const char *end = NULL;
	uint32_t count = 0;

	for (const struct iovec *piece = buffers->pieces; piece < buffers->pieces + buffers->count;
	     piece++) {
		const struct span *span;

		if (piece->iov_len == 0)
			continue;
		if (count > 0 && piece->iov_base == end) {
			struct letter_place *last = &exposure->places[count - 1];

			last->length = le64(le64(last->length) + piece->iov_len);
		} else {
			span = bsearch(piece->iov_base, exposure->spans, exposure->span_count,
				       sizeof(*span), compare_within);
			exposure->places[count++] =
				place_in(span->region, (char *)piece->iov_base - span->start,
					 piece->iov_len);
		}
		end = (const char *)piece->iov_base + piece->iov_len;
	}
	return count;
}

int
wf_buffers_expose(struct buffers *buffers, const struct wharf_queue_client *client, uint32_t access,
		  const struct letter_place **places, bool *listed)
{
	struct exposure *exposure =
		malloc(sizeof(*exposure) +
		       buffers->count * (sizeof(struct letter_place) + sizeof(struct span)));
	size_t list_size;
	uint32_t count;
	int error = 0;

	if (exposure == NULL)
		return wf_fail_memory();
	*exposure = (struct exposure){.spans = (void *)(exposure->places + buffers->count)};
	buffers->exposure = exposure;
	find_spans(exposure, buffers);
	for (struct span *span = exposure->spans;
	     span < exposure->spans + exposure->span_count && error == 0; span++)
		error = open_region(client, span->start, span->end - span->start, access,
				    &span->region);
	if (error < 0)
		return error;
	count = fill_places(exposure, buffers);
	*listed = count > PLACES_MAX;
	*places = *listed ? &exposure->list : exposure->places;
	if (!*listed)
		return (int)count;
	list_size = count * sizeof(struct letter_place);
	error = open_region(client, exposure->places, list_size, WHARF_ACCESS_READ,
			    &exposure->list_region);
	if (error < 0)
		return error;
	exposure->list = place_in(exposure->list_region, 0, list_size);
	return 1;
}

void
wf_buffers_gather(const struct buffers *buffers, uint8_t *to)
{
	for (uint32_t i = 0; i < buffers->count; i++) {
		wf_copy(to, buffers->pieces[i].iov_base, buffers->pieces[i].iov_len);
		to += buffers->pieces[i].iov_len;
	}
}

void
wf_buffers_scatter(const struct buffers *buffers, const uint8_t *from, size_t length)
{
	for (const struct iovec *piece = buffers->pieces; length > 0; piece++) {
		size_t part = RTE_MIN(piece->iov_len, length);

		wf_copy(piece->iov_base, from, part);
		from += part;
		length -= part;
	}
}

void
wf_buffers_filled(const struct buffers *buffers, uint64_t length)
{
	const struct iovec *piece = buffers->pieces;

	if (buffers->mbuf != NULL)
		buffers->mbuf->pkt_len = (uint32_t)length;
	for (struct rte_mbuf *segment = buffers->mbuf; segment != NULL;
	     segment = segment->next, piece++) {
		segment->data_len = (uint16_t)RTE_MIN((uint64_t)piece->iov_len, length);
		length -= segment->data_len;
	}
}

void
wf_buffers_release(struct buffers *buffers)
{
	struct exposure *exposure = buffers->exposure;

	if (exposure != NULL) {
		wharf_region_deregister(exposure->list_region);
		for (uint32_t i = 0; i < exposure->span_count; i++)
			wharf_region_deregister(exposure->spans[i].region);
		free(exposure);
	}
	if (buffers->is_copy)
		free(buffers->pieces);
}
