/*
 * ISA-L's, but for long runs on a processor with 512-bit carry-less multiplication. There, a copy
 * costs nothing more in the same pass, and ISA-L spends half of a packet's time on its last bytes.
 * A short packet is done a word at a time, in less than ISA-L takes to begin and end.
 */
#define WHARF_ALL_INTRINSICS
#include "transport/checksum.h"

#include <stdbool.h>
#include <string.h>

#include <isa-l/crc.h>

#include "base/memory.h"

static inline uint32_t
by_library(const void *bytes, size_t length)
{
	return ~crc32_iscsi((unsigned char *)bytes, (int)length, UINT32_MAX);
}

#ifdef __x86_64__
#include <immintrin.h>

#define WIDE	    __attribute__((target("avx512f,vpclmulqdq")))
#define BLOCK	    sizeof(__m512i)
#define LEAST_WIDE  (4 * BLOCK)
#define READ_AHEAD  2048
#define WRITE_AHEAD 1024

/* To move 128 bits D bits on: x^(D+31) and x^(D-33), modulo the polynomial and reflected. */
#define BY_1024 0x6992cea2, 0x0d3b6092
#define BY_512	0x740eef02, 0x9e4addf8
#define BY_384	0x1c291d04, 0xddc0152b
#define BY_256	0x3da6d0cb, 0xba4fc28e
#define BY_128	0xf20c0dfe, 0x493c7d27

static inline bool
is_wide(size_t length)
{
	return length >= LEAST_WIDE && __builtin_cpu_supports("vpclmulqdq") &&
	       __builtin_cpu_supports("avx512f");
}

/* In both of these, the bytes are copied too unless `to` is NULL. */

static inline uint32_t
add_narrow(uint32_t sum, char *to, const char *from, size_t at, size_t end)
{
	for (uint64_t word; end - at >= sizeof(word); at += sizeof(word)) {
		memcpy(&word, from + at, sizeof(word));
		if (to != NULL)
			memcpy(to + at, &word, sizeof(word));
		sum = _mm_crc32_u64(sum, word);
	}
	for (; at < end; at++) {
		/* Read once, since a program may be changing it. */
		char byte = *(const volatile char *)&from[at];

		if (to != NULL)
			to[at] = byte;
		sum = _mm_crc32_u8(sum, byte);
	}
	return sum;
}

static inline WIDE __m512i
take_block(char *to, const char *from, size_t at)
{
	__m512i block = _mm512_loadu_si512(from + at);

	if (to != NULL) {
		_mm512_storeu_si512(to + at, block);
		/* For the next packet. The processor's own prefetching stops at each page. */
		__builtin_prefetch(from + at + READ_AHEAD);
		wf_prefetch_to_write(to + at + WRITE_AHEAD);
	}
	return block;
}

/* Moves each 128 bits of `sum` on, by its own pair of the factors, and adds `next`. */
static inline WIDE __m512i
fold(__m512i sum, const uint64_t factors[8], __m512i next)
{
	__m512i by = _mm512_loadu_si512(factors);

	return _mm512_clmulepi64_epi128(sum, by, 0x00) ^ _mm512_clmulepi64_epi128(sum, by, 0x11) ^
	       next;
}

static inline __attribute__((always_inline)) WIDE uint32_t
add_wide(uint32_t sum, char *to, const char *from, size_t length)
{
	static const uint64_t two_blocks[] = {BY_1024, BY_1024, BY_1024, BY_1024};
	static const uint64_t one_block[] = {BY_512, BY_512, BY_512, BY_512};
	static const uint64_t to_the_last[] = {BY_384, BY_256, BY_128, 0, 0};
	__m512i even = take_block(to, from, 0) ^ _mm512_maskz_set1_epi32(1, (int)sum);
	__m512i odd = take_block(to, from, BLOCK);
	size_t at = 2 * BLOCK;

	for (; length - at >= 2 * BLOCK; at += 2 * BLOCK) {
		even = fold(even, two_blocks, take_block(to, from, at));
		odd = fold(odd, two_blocks, take_block(to, from, at + BLOCK));
	}
	even = fold(even, one_block, odd);
	if (length - at >= BLOCK) {
		even = fold(even, one_block, take_block(to, from, at));
		at += BLOCK;
	}
	even = fold(even, to_the_last, _mm512_maskz_mov_epi64(0xc0, even));
	sum = _mm_crc32_u64(0, even[0] ^ even[2] ^ even[4] ^ even[6]);
	sum = _mm_crc32_u64(sum, even[1] ^ even[3] ^ even[5] ^ even[7]);
	return add_narrow(sum, to, from, at, length);
}

static WIDE uint32_t
wide(const char *bytes, size_t length)
{
	return ~add_wide(UINT32_MAX, NULL, bytes, length);
}

static WIDE __attribute__((nonnull)) uint32_t
wide_append(char *bytes, size_t head, const char *from, size_t length)
{
	return ~add_wide(add_narrow(UINT32_MAX, NULL, bytes, 0, head), bytes + head, from, length);
}
#endif

uint32_t
wf_checksum(const void *bytes, size_t length)
{
#ifdef __x86_64__
	if (is_wide(length))
		return wide(bytes, length);
	if (length < LEAST_WIDE)
		return ~add_narrow(UINT32_MAX, NULL, bytes, 0, length);
#endif
	return by_library(bytes, length);
}

uint32_t
wf_checksum_append(void *bytes, size_t head, const void *from, size_t length)
{
#ifdef __x86_64__
	if (is_wide(length))
		return wide_append(bytes, head, from, length);
#endif
	memcpy((char *)bytes + head, from, length);
	return by_library(bytes, head + length);
}
