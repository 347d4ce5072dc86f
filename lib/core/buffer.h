/* A request's local memory, addressed as one run of bytes however many pieces it has. */
#ifndef WHARF_CORE_BUFFER_H
#define WHARF_CORE_BUFFER_H

#include <stdint.h>
#include <sys/uio.h>

#include <rte_branch_prediction.h>

#include <wharf/request.h>

#include "base/memory.h"

/* Pieces know where they end in the whole, so that a packet that comes late finds its place. */
struct pieces {
	uint32_t count;
	uint64_t stride; /* Unless this is 0, the one piece repeats, that far apart. */
	struct piece {
		uint64_t end;
		char *base;
	} at[];
};

struct buffer {
	char *base;
	struct pieces *pieces; /* NULL if there is only `base`. */
	uint64_t length;
};

/* Checks and copies a caller's list. */
int wf_buffer_from_list(struct buffer *buffer, const struct iovec *list, uint32_t count);

/* Checks a caller's stride, which begins at an address or an offset, and gives its bytes. */
int wf_stride_check(uint64_t start, uint64_t count, uint64_t length, uint64_t stride,
		    uint64_t *total);
int wf_buffer_from_stride(struct buffer *buffer, const struct wharf_stride *stride);

/* What is left of the piece that has the byte at `offset`. */
struct iovec wf_buffer_piece(const struct buffer *buffer, uint64_t offset);

/* Checks one of a caller's buffers. */
int wf_buffer_check(const void *base, uint64_t length);

/* In an array of structs that begin with an ascending `end`, the first that ends past `offset`. */
uint32_t wf_search_ends(const void *array, uint32_t count, size_t size, uint64_t offset);

void wf_pieces_gather(const struct pieces *pieces, uint64_t offset, void *to, size_t length);
void wf_pieces_scatter(const struct pieces *pieces, uint64_t offset, const void *from,
		       size_t length);

/* In both, the bytes must be within the buffer. */

static inline void
wf_buffer_read(const struct buffer *buffer, uint64_t offset, void *to, size_t length)
{
	if (unlikely(buffer->pieces != NULL))
		wf_pieces_gather(buffer->pieces, offset, to, length);
	else if (length != 0)
		wf_copy(to, buffer->base + offset, length);
}

static inline void
wf_buffer_write(const struct buffer *buffer, uint64_t offset, const void *from, size_t length)
{
	if (unlikely(buffer->pieces != NULL))
		wf_pieces_scatter(buffer->pieces, offset, from, length);
	else if (length != 0)
		wf_copy(buffer->base + offset, from, length);
}

#endif
