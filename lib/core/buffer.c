#include "core/buffer.h"

#include <inttypes.h>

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
	pieces->stride = 0;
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

int
wf_stride_check(uint64_t start, uint64_t count, uint64_t length, uint64_t stride, uint64_t *total)
{
	uint64_t end;

	if (__builtin_mul_overflow(count, length, total) || *total > WHARF_LENGTH_MAX)
		return wf_fail(EMSGSIZE,
			       "the stride has too many bytes for one request: the most is 2^40");
	if (stride < length)
		return wf_fail(EINVAL,
			       "the stride's pieces overlap: make `stride` at least `length`");
	if (count > 0 &&
	    (__builtin_mul_overflow(count - 1, stride, &end) ||
	     __builtin_add_overflow(end, length, &end) || __builtin_add_overflow(end, start, &end)))
		return wf_fail(EINVAL, "the stride runs past the end of memory: check its count");
	return 0;
}

int
wf_buffer_from_stride(struct buffer *buffer, const struct wharf_stride *stride)
{
	struct pieces *pieces;
	uint64_t total;
	int error;

	if (stride == NULL)
		return wf_fail(EINVAL, "`stride` is NULL, but the flags say that there is one");
	error = wf_stride_check((uintptr_t)stride->base, stride->count, stride->length,
				stride->stride, &total);
	if (error == 0)
		error = wf_buffer_check(stride->base, total);
	if (error != 0)
		return error;
	pieces = malloc(sizeof(*pieces) + sizeof(pieces->at[0]));
	if (pieces == NULL)
		return wf_fail_memory();
	pieces->count = 1;
	pieces->stride = stride->stride;
	pieces->at[0] = (struct piece){.end = stride->length, .base = stride->base};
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

/* `index` is that of the piece, or of one before it, and moves on to it. */
static inline struct iovec
piece_at(const struct pieces *pieces, uint64_t offset, uint32_t *index)
{
	const struct piece *piece = &pieces->at[*index];

	if (pieces->stride != 0)
		return (struct iovec){pieces->at[0].base +
					      offset / pieces->at[0].end * pieces->stride +
					      offset % pieces->at[0].end,
				      pieces->at[0].end - offset % pieces->at[0].end};
	for (; piece->end <= offset; piece++)
		++*index;
	return (struct iovec){piece->base + (offset - (*index == 0 ? 0 : piece[-1].end)),
			      piece->end - offset};
}

static uint32_t
index_at(const struct pieces *pieces, uint64_t offset)
{
	return wf_search_ends(pieces->at, pieces->count, sizeof(pieces->at[0]), offset);
}

struct iovec
wf_buffer_piece(const struct buffer *buffer, uint64_t offset)
{
	if (buffer->pieces == NULL)
		return (struct iovec){buffer->base + offset, buffer->length - offset};
	return piece_at(buffer->pieces, offset, &(uint32_t){index_at(buffer->pieces, offset)});
}

static inline void
move(const struct pieces *pieces, uint64_t offset, char *bytes, size_t length, bool gather)
{
	uint32_t index = index_at(pieces, offset);

	while (length > 0) {
		struct iovec piece = piece_at(pieces, offset, &index);
		size_t part = RTE_MIN(length, piece.iov_len);

		wf_copy(gather ? bytes : piece.iov_base, gather ? piece.iov_base : bytes, part);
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
