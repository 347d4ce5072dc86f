#include "core/buffer.h"

#include <inttypes.h>

#include <wharf/request.h>

#include "base/error.h"

int
wf_buffer_check(const void *base, uint64_t length)
{
	if (length > WHARF_LENGTH_MAX)
		return wf_fail(EMSGSIZE,
			       "%" PRIu64 " bytes are too many for one request: the most is 2^40",
			       length);
	if (base == NULL && length != 0)
		return wf_fail(EINVAL, "a buffer of %" PRIu64 " bytes is NULL: give its address",
			       length);
	if ((uintptr_t)base + length < (uintptr_t)base)
		return wf_fail(EINVAL, "a buffer runs past the end of memory: check its length");
	return 0;
}

int
wf_buffer_from_list(struct buffer *buffer, const struct iovec *list, uint32_t count)
{
	struct pieces *pieces;
	uint64_t total = 0;

	if (count > WHARF_LIST_MAX)
		return wf_fail(E2BIG, "%u pieces are too many for one request: the most is %u",
			       count, WHARF_LIST_MAX);
	if (list == NULL)
		return wf_fail(EINVAL, "`pieces` is NULL, but `piece_count` is %u", count);
	pieces = malloc(sizeof(*pieces) + count * sizeof(pieces->at[0]));
	if (pieces == NULL)
		return wf_fail_memory();
	pieces->count = count;
	for (uint32_t i = 0; i < count; i++) {
		int error = wf_buffer_check(list[i].iov_base, list[i].iov_len);

		total += list[i].iov_len;
		if (error == 0)
			error = wf_buffer_check(pieces, total);
		if (error < 0) {
			free(pieces);
			return error;
		}
		pieces->at[i] = (struct piece){.end = total, .base = list[i].iov_base};
	}
	*buffer = (struct buffer){.pieces = pieces, .length = total};
	return 0;
}

uint32_t
wf_search_ends(const void *array, uint32_t count, size_t size, uint64_t offset)
{
	uint32_t low = 0;

	while (low < count) {
		uint32_t middle = low + (count - low) / 2;

		if (*(const uint64_t *)((const char *)array + middle * size) > offset)
			count = middle;
		else
			low = middle + 1;
	}
	return low;
}

static inline void
move(const struct pieces *pieces, uint64_t offset, char *bytes, size_t length, bool gather)
{
	uint32_t i = wf_search_ends(pieces->at, pieces->count, sizeof(pieces->at[0]), offset);

	for (; length > 0; i++) {
		const struct piece *piece = &pieces->at[i];
		size_t part = RTE_MIN(length, piece->end - offset);
		char *place;

		if (part == 0)
			continue;
		place = piece->base + (offset - (i == 0 ? 0 : piece[-1].end));
		wf_copy(gather ? bytes : place, gather ? place : bytes, part);
		offset += part;
		bytes += part;
		length -= part;
	}
}

void
wf_pieces_gather(const struct pieces *pieces, uint64_t offset, void *to, size_t length)
{
	move(pieces, offset, to, length, true);
}

void
wf_pieces_scatter(const struct pieces *pieces, uint64_t offset, const void *from, size_t length)
{
	move(pieces, offset, (char *)from, length, false);
}
