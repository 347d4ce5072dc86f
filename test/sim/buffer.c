/*
 * Local memory that shows when it is touched. Once retired it is kept to the end
 * of the run, full of poison: a late write shows here, a late read shows as wrong
 * bytes at the peer, and AddressSanitizer stops either on the spot.
 */
#include "buffer.h"

#include <sanitizer/asan_interface.h>

#define GUARD_BYTES 3
#define BLANK	    0xb1
#define POISON	    0xdd

static bool
is_all(const uint8_t *bytes, size_t length, uint8_t value)
{
	return length == 0 || (bytes[0] == value && memcmp(bytes, bytes + 1, length - 1) == 0);
}

static void
buffer_allocate(struct buffer *buffer, uint64_t length, uint32_t piece_count)
{
	buffer->length = length;
	buffer->piece_count = piece_count;
	buffer->pieces = allocate(piece_count, sizeof(*buffer->pieces));
	buffer->block_size = length + (size_t)GUARD_BYTES * piece_count;
	buffer->block = allocate(buffer->block_size, 1);
	memset(buffer->block, BLANK, buffer->block_size);
}

void
buffer_create(struct buffer *buffer, uint64_t length, uint32_t piece_count)
{
	uint8_t *end;

	buffer_allocate(buffer, length, piece_count);
	/* Backwards, so that running off one piece does not reach the next. */
	end = buffer->block + buffer->block_size;
	for (uint32_t i = 0; i < piece_count; i++) {
		uint64_t part = next_part(length, piece_count - i);

		buffer->pieces[i] = (struct iovec){end - part, part};
		end -= part + GUARD_BYTES;
		length -= part;
	}
}

void
buffer_create_strided(struct buffer *buffer, uint64_t length, uint32_t piece_count)
{
	uint64_t part = length / piece_count;

	buffer_allocate(buffer, length, piece_count);
	for (uint32_t i = 0; i < piece_count; i++)
		buffer->pieces[i] = (struct iovec){
			buffer->block + GUARD_BYTES + i * (GUARD_BYTES + part), part};
}

struct wharf_stride
buffer_stride(const struct buffer *buffer)
{
	const struct iovec *first = buffer->pieces;

	return (struct wharf_stride){first->iov_base, buffer->piece_count, first->iov_len,
				     first->iov_len + GUARD_BYTES};
}

void
buffer_fill(struct buffer *buffer, const uint8_t *bytes)
{
	ARRAY_EACH(piece, buffer->pieces, buffer->piece_count) {
		memcpy(piece->iov_base, bytes, piece->iov_len);
		bytes += piece->iov_len;
	}
}

const uint8_t *
buffer_gather(const struct buffer *buffer)
{
	static uint8_t bytes[LONGEST_BUFFER];
	uint8_t *next = bytes;

	ARRAY_EACH(piece, buffer->pieces, buffer->piece_count)
		next = mempcpy(next, piece->iov_base, piece->iov_len);
	return bytes;
}

void
buffer_blank(uint8_t *bytes, uint64_t length)
{
	memset(bytes, BLANK, length);
}

bool
buffer_is_blank(const struct buffer *buffer, uint64_t from)
{
	return is_all(buffer_gather(buffer) + from, buffer->length - from, BLANK);
}

bool
buffer_retire(struct buffer *buffer)
{
	bool is_intact = true;

	if (buffer->is_retired)
		return true;
	buffer->is_retired = true;
	ARRAY_EACH(piece, buffer->pieces, buffer->piece_count)
		is_intact &= is_all((uint8_t *)piece->iov_base - GUARD_BYTES, GUARD_BYTES, BLANK);
	memset(buffer->block, POISON, buffer->block_size);
	ASAN_POISON_MEMORY_REGION(buffer->block, buffer->block_size);
	return is_intact;
}

bool
buffer_free(struct buffer *buffer)
{
	bool is_intact;

	ASAN_UNPOISON_MEMORY_REGION(buffer->block, buffer->block_size);
	is_intact = is_all(buffer->block, buffer->block_size, POISON);
	free(buffer->block);
	free(buffer->pieces);
	return is_intact;
}
