#include "bytes.h"

#include <stdlib.h>
#include <string.h>

#include "base/random.h"

/* Each buffer is a block of its own, so that AddressSanitizer guards its end. */
struct block {
	struct block *next;
	_Alignas(max_align_t) uint8_t bytes[];
};

static struct block *blocks;

void *
zeroed(size_t length)
{
	struct block *block = calloc(1, sizeof(*block) + length);

	CHECK(block != NULL, "no memory for %zu bytes", length);
	block->next = blocks;
	blocks = block;
	return block->bytes;
}

uint8_t *
blank(size_t length)
{
	return memset(zeroed(length), BLANK, length);
}

uint8_t *
noise(size_t length)
{
	static uint64_t seed;
	uint8_t *bytes = zeroed(length);

	bytes_fill(bytes, length, ++seed);
	return bytes;
}

void
bytes_free_all(void)
{
	while (blocks != NULL) {
		struct block *block = blocks;

		blocks = block->next;
		free(block);
	}
}

void
bytes_fill(void *bytes, size_t length, uint64_t seed)
{
	uint64_t state = wf_mix(seed);

	for (size_t at = 0; at < length; at += sizeof(uint64_t)) {
		uint64_t word = wf_random(&state);

		memcpy((uint8_t *)bytes + at, &word, RTE_MIN(sizeof(word), length - at));
	}
}

void
bytes_check_same(const char *where, const void *actual, const void *expected, size_t length)
{
	const uint8_t *have = actual;
	const uint8_t *want = expected;
	size_t at = 0;

	if (memcmp(have, want, length) == 0)
		return;
	while (at < length - 1 && have[at] == want[at])
		at++;
	check_fail(where, "byte %zu of %zu is %#x, not %#x", at, length, have[at], want[at]);
}

void
bytes_check_blank(const char *where, const void *actual, size_t length)
{
	const uint8_t *have = actual;

	for (size_t at = 0; at < length; at++)
		if (have[at] != BLANK)
			check_fail(where, "byte %zu of %zu was changed", at, length);
}
