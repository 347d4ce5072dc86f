#include "buffers.h"

#include <endian.h>
#include <inttypes.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>

#include <rte_common.h>

#include <wharf/memory.h>

#define CHUNK_BYTES	UINT64_C(4096)
#define BYTES_PER_POLL	(1u << 20)
#define HUGE_PAGE_BYTES (UINT64_C(2) << 20)

static atomic_uint_fast64_t reserved_bytes;

struct pattern
pattern_of(uint64_t seed, uint64_t number)
{
	/* The multipliers are odd, so they lose nothing, and they stir every byte. */
	return (struct pattern){
		.head = seed + number,
		.body = (seed + number) * UINT64_C(0xd1342543de82ef95),
		.step = UINT64_C(0x9e3779b97f4a7c15),
	};
}

int
memory_reserve(uint64_t bytes, uint64_t limit_bytes, struct fault *fault)
{
	uint_fast64_t before = reserved_bytes;

	do {
		if (bytes > limit_bytes - before)
			return fault_set(
				fault, EXIT_FAILURE,
				"the test needs %" PRIu64 " MiB and %" PRIu64
				" MiB are left: lower --size or --window, or raise --max-memory",
				bytes >> 20, (limit_bytes - before) >> 20);
	} while (!atomic_compare_exchange_weak(&reserved_bytes, &before, before + bytes));
	return 0;
}

void
memory_release(uint64_t bytes)
{
	reserved_bytes -= bytes;
}

struct buffers
buffers_lay_out(struct wharf_loop *loop, uint64_t size, uint64_t slots)
{
	return (struct buffers){
		.loop = loop,
		.size = size,
		.stride = RTE_ALIGN_CEIL(size + (size == 0), RTE_CACHE_LINE_SIZE),
		.slots = slots,
	};
}

/* The kernel aligns whole huge pages, and only then uses them. A few small ones do as well. */
static uint64_t
mapped_bytes(const struct buffers *buffers)
{
	uint64_t bytes = buffers_bytes(buffers);

	return bytes < HUGE_PAGE_BYTES / 64 ? bytes : RTE_ALIGN_CEIL(bytes, HUGE_PAGE_BYTES);
}

int
buffers_map(struct buffers *buffers, struct fault *fault)
{
	uint64_t bytes = buffers_bytes(buffers);
	void *base;

	if (bytes == 0)
		return 0;
	if (buffers->shared)
		return wharf_memory_allocate(bytes, (void **)&buffers->base) != 0 ?
			       fault_from_wharf(fault) :
			       0;
	base = mmap(NULL, mapped_bytes(buffers), PROT_READ | PROT_WRITE,
		    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (base == MAP_FAILED)
		return fault_set(fault, EXIT_FAILURE,
				 "the system refused %" PRIu64 " MiB: lower --size or --window",
				 bytes >> 20);
	madvise(base, mapped_bytes(buffers), MADV_HUGEPAGE);
	buffers->base = base;
	return 0;
}

void
buffers_unmap(struct buffers *buffers)
{
	if (buffers->shared)
		wharf_memory_free(buffers->base);
	else if (buffers->base != NULL)
		munmap(buffers->base, mapped_bytes(buffers));
}

/* Writes whole words, for which a slot's padding leaves room. Returns the bytes that count. */
static uint64_t
write_chunk(const struct buffers *buffers, uint64_t offset, struct pattern pattern, uint64_t *words)
{
	uint64_t bytes = RTE_MIN(CHUNK_BYTES, buffers->size - offset);
	uint64_t word = pattern.body + offset / sizeof(word) * pattern.step;

	if (offset % BYTES_PER_POLL == BYTES_PER_POLL - CHUNK_BYTES)
		wharf_loop_poll(buffers->loop);
	for (uint64_t i = 0; i < (bytes + sizeof(word) - 1) / sizeof(word); i++) {
		words[i] = htole64(word);
		word += pattern.step;
	}
	if (offset == 0)
		words[0] = htole64(pattern.head);
	return bytes;
}

void
buffers_fill(const struct buffers *buffers, uint64_t number, struct pattern pattern)
{
	uint8_t *slot = buffers_slot(buffers, number);

	for (uint64_t offset = 0; offset < buffers->size; offset += CHUNK_BYTES)
		write_chunk(buffers, offset, pattern, (uint64_t *)(slot + offset));
}

bool
buffers_match(const struct buffers *buffers, uint64_t number, struct pattern pattern)
{
	const uint8_t *slot = buffers_slot(buffers, number);
	uint64_t expected[CHUNK_BYTES / sizeof(uint64_t)];

	for (uint64_t offset = 0; offset < buffers->size; offset += CHUNK_BYTES) {
		uint64_t bytes = write_chunk(buffers, offset, pattern, expected);

		if (memcmp(slot + offset, expected, bytes) != 0)
			return false;
	}
	return true;
}
