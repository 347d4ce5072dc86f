/* Local memory that shows when it is touched. */
#ifndef TEST_SIM_BUFFER_H
#define TEST_SIM_BUFFER_H

#include "trial.h"

struct buffer {
	uint8_t *block;
	size_t block_size;
	struct iovec *pieces;
	uint32_t piece_count;
	uint64_t length;
	bool is_retired;
};

void buffer_create(struct buffer *buffer, uint64_t length, uint32_t piece_count);
/* The pieces are alike and evenly spaced, so their count must divide the length. */
void buffer_create_strided(struct buffer *buffer, uint64_t length, uint32_t piece_count);
struct wharf_stride buffer_stride(const struct buffer *buffer);
void buffer_fill(struct buffer *buffer, const uint8_t *bytes);
/* Its bytes in one piece, valid until the next call. */
const uint8_t *buffer_gather(const struct buffer *buffer);
void buffer_blank(uint8_t *bytes, uint64_t length);
bool buffer_is_blank(const struct buffer *buffer, uint64_t from);
/* Takes it back from Wharf. False if the bytes round its pieces were touched. */
bool buffer_retire(struct buffer *buffer);
/* False if it was touched after it was retired. */
bool buffer_free(struct buffer *buffer);

#endif
