/*
 * One direction of a pipe: datagrams of any length, in order, from one process to another.
 *
 * A record begins a cache line, with a word that says it is there. So the reader polls the very
 * line that brings the datagram, and no index has to cross between the cores first. Each side keeps
 * its place in its own memory. Whatever the other writes, both stay within the ring.
 */
#ifndef WHARF_PIPE_RING_H
#define WHARF_PIPE_RING_H

#include <stdalign.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <rte_branch_prediction.h>
#include <rte_common.h>

#include "base/memory.h"

#define RING_DATAGRAM_MAX 16384

/* These are the same on every processor, as both sides must agree. */
#define RING_LINE  64
#define RING_APART 128
#define RING_BYTES (UINT64_C(1) << 20)
/* The last record of a lap may run on past its end. */
#define RING_OVERHANG (RING_DATAGRAM_MAX + 4096)

/* A lap ends here unless it has a long record, so most pipes never touch the rest. */
#define RING_SHORT_LAP (RING_BYTES / 16)
#define RING_LONG      4096
/* It holds a message of over 100 bytes, with its headers. */
#define RING_SHORT_RECORD (3 * RING_LINE)
/* The reader says where it is after so many bytes. */
#define RING_TELL_EVERY (RING_SHORT_LAP / 4)

/* A record's word. Its low half is the datagram's length, which is never 0. */
#define RECORD_ENDS_LAP	 (UINT32_C(1) << 16)
#define RECORD_LAP_SHIFT 17

struct ring_signals {
	alignas(RING_APART) _Atomic uint64_t tail;
	/* The reader sets it when it stops polling, and the writer clears it as it rings. */
	alignas(RING_APART) atomic_uint asleep;
};

/* A place counts bytes from the first lap on, and each lap as RING_BYTES. */
struct ring_writer {
	uint8_t *bytes;
	uint64_t head;
	uint64_t limit; /* By the tail that was last seen. */
	uint64_t lap_end;
	struct ring_signals *signals;
};

struct ring_reader {
	const uint8_t *bytes;
	uint64_t tail;
	uint64_t told;
	struct ring_signals *signals;
};

static inline _Atomic uint32_t *
wf_record_word(const uint8_t *bytes, uint64_t place)
{
	return (_Atomic uint32_t *)&bytes[place % RING_BYTES];
}

static inline uint32_t
wf_record_lap(uint64_t place)
{
	return (uint32_t)(place / RING_BYTES) << RECORD_LAP_SHIFT;
}

static inline uint32_t
wf_record_length(uint32_t word)
{
	return (uint16_t)word;
}

static inline bool
wf_record_is_there(uint32_t word, uint64_t place)
{
	return (word ^ wf_record_lap(place)) >> RECORD_LAP_SHIFT == 0 &&
	       wf_record_length(word) != 0;
}

static inline uint64_t
wf_record_size(size_t length)
{
	return RTE_ALIGN_CEIL(sizeof(uint32_t) + length, RING_LINE);
}

static inline uint64_t
wf_ring_next_lap(uint64_t place)
{
	return (place | (RING_BYTES - 1)) + 1;
}

/* A short record is about to be written. Its lines can be taken from the reader meanwhile. */
static inline void
wf_ring_ready(const struct ring_writer *writer)
{
	const uint8_t *record = (const uint8_t *)wf_record_word(writer->bytes, writer->head);

	for (size_t at = 0; at < RING_SHORT_RECORD; at += RING_LINE)
		wf_prefetch_to_write(record + at);
}

/* Where the next datagram goes. */
static inline uint8_t *
wf_ring_claimed(const struct ring_writer *writer)
{
	return (uint8_t *)(wf_record_word(writer->bytes, writer->head) + 1);
}

/* The same, if there is room for `most` bytes. Otherwise NULL. */
static inline uint8_t *
wf_ring_claim(struct ring_writer *writer, size_t most)
{
	uint64_t end = writer->head + wf_record_size(most) + RING_LINE;

	if (unlikely(end > writer->limit)) {
		/* Pairs with the store in wf_ring_consume(). */
		writer->limit = atomic_load_explicit(&writer->signals->tail, memory_order_acquire) +
				RING_BYTES;
		if (end > writer->limit)
			return NULL;
	}
	return wf_ring_claimed(writer);
}

static inline void
wf_ring_commit(struct ring_writer *writer, size_t length)
{
	uint64_t place = writer->head;
	uint64_t next = place + wf_record_size(length);
	uint32_t word = wf_record_lap(place) | (uint32_t)length;
	_Atomic uint32_t *after = wf_record_word(writer->bytes, next);

	if (length >= RING_LONG)
		writer->lap_end = wf_ring_next_lap(place);
	if (unlikely(next >= writer->lap_end)) {
		word |= RECORD_ENDS_LAP;
		next = wf_ring_next_lap(place);
		writer->lap_end = next + RING_SHORT_LAP;
	} else if (unlikely(wf_record_is_there(atomic_load_explicit(after, memory_order_relaxed),
					       next))) {
		/* Old payload that would pass for a record. To clear it always would cost a miss.
		 */
		atomic_store_explicit(after, 0, memory_order_relaxed);
	}
	writer->head = next;
	/* Pairs with the load in wf_ring_peek(). */
	atomic_store_explicit(wf_record_word(writer->bytes, place), word, memory_order_release);
}

/* The next record's word, or 0. Its length may be more than RING_DATAGRAM_MAX. */
static inline uint32_t
wf_ring_peek(const struct ring_reader *reader)
{
	uint32_t word = atomic_load_explicit(wf_record_word(reader->bytes, reader->tail),
					     memory_order_acquire);

	return wf_record_is_there(word, reader->tail) ? word : 0;
}

/* Before a peek for a short record that is expected. Its lines then cross the cores as one. */
static inline void
wf_ring_expect(const struct ring_reader *reader)
{
	const uint8_t *record = (const uint8_t *)wf_record_word(reader->bytes, reader->tail);

	for (size_t at = RING_LINE; at < RING_SHORT_RECORD; at += RING_LINE)
		__builtin_prefetch(record + at);
}

/* The writer can change these bytes at any time. */
static inline const uint8_t *
wf_ring_datagram(const struct ring_reader *reader)
{
	return (const uint8_t *)(wf_record_word(reader->bytes, reader->tail) + 1);
}

static inline void
wf_ring_consume(struct ring_reader *reader, uint32_t word)
{
	reader->tail = unlikely(word & RECORD_ENDS_LAP) ?
			       wf_ring_next_lap(reader->tail) :
			       reader->tail + wf_record_size(wf_record_length(word));
	if (unlikely(reader->tail - reader->told >= RING_TELL_EVERY)) {
		reader->told = reader->tail;
		atomic_store_explicit(&reader->signals->tail, reader->tail, memory_order_release);
	}
}

#endif
